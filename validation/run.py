"""Every table of error rates and power in docs/validation.

    python validation/run.py [TABLE...] [--seed N] [--results FOLDER] [--write]

Rows run side by side, each on one core. With --results, finished rows are kept there and not run again. With --write,
the tables in the docs are replaced. The exit status is 1 if a study fails. Real data is read from ../shared/data.
"""

import argparse
import json
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import bias_aware
import hierarchy
import joint_genomes
import joint_inference
import joint_riboflavin
import precision
import scans

import locuswise as lw

MODULES = hierarchy, scans, joint_inference, joint_genomes, joint_riboflavin, bias_aware, precision
TABLES = {name: table for module in MODULES for name, table in module.TABLES.items()}
SEED = 2027


def row(table, name, seed, folder):
    file = folder and folder / str(seed) / table / f"{name}.json"
    if file and file.exists():
        return json.loads(file.read_bytes())
    start = time.process_time()
    with lw.machine(threads=1):
        cells = TABLES[table].rows[name](seed)
    print(f"{table}: {name}: {cells}, {time.process_time() - start:.0f} s", file=sys.stderr)
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(cells))
    return cells


def write(table, text):
    """Replace what lies between the table's marks."""
    marks = re.compile(rf"(<!-- {re.escape(table)} -->\n).*?(<!-- end -->)", re.DOTALL)
    for page in (Path(__file__).parents[1] / "docs/validation").glob("*.md"):
        page.write_text(marks.sub(lambda found: f"{found[1]}{text}\n{found[2]}", page.read_text("utf-8")), "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=", ".join(TABLES))
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--results", type=Path)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--processes", type=int)
    given, passed = parser.parse_args(), True
    with ProcessPoolExecutor(given.processes, get_context("spawn")) as pool:
        pending = {
            table: {name: pool.submit(row, table, name, given.seed, given.results) for name in TABLES[table].rows}
            for table in given.tables
        }
        for table, rows in pending.items():
            text, verdict = TABLES[table].judge({name: future.result() for name, future in rows.items()})
            print(f"## {table}\n\n{text}\n", flush=True)
            passed &= verdict
            if given.write:
                write(table, text)
    raise SystemExit(not passed)


if __name__ == "__main__":
    main()
