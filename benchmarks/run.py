"""Every table in docs/performance.md, on Linux, with two threads on each side.

    python benchmarks/run.py [TABLE or TABLE:PART ...] [--slow] [--folder DIR] [--write]

Inputs are simulated in DIR (10 GB) and kept there, and so is each part's last result. A peer that is not installed is
skipped. Peers that take over ten minutes run only with --slow, and their times are then kept in DIR and used again.
With --write, the tables in the docs are replaced. Real data is read from ../shared/data.
"""

import argparse
import json
import re
import sys
import tempfile
from pathlib import Path

import formats
import hierarchy
import joint_inference
import large
import scans
import shapes
import start_up
from timing import Bench, Row

TABLES = {
    "scans": scans.PARTS,
    "shapes": shapes.PARTS,
    "groups": hierarchy.PARTS,
    "joint": joint_inference.PARTS,
    "formats": formats.PARTS,
    "large": large.PARTS,
    "start-up": start_up.PARTS,
}


def seconds(value):
    return "" if value is None else f"{value:,.0f} s" if value >= 100 else f"{value:.3g} s"


def markdown(rows):
    columns = {
        "Work": [row.work for row in rows],
        "locuswise": [seconds(row.seconds) for row in rows],
        "Memory": [f"{row.megabytes / 1000:.2f} GB" if row.megabytes else "" for row in rows],
        "Machine's limit": [seconds(row.limit and float(f"{row.limit:.2g}")) for row in rows],
        "Peer": [row.peer if row.peer_seconds else "" for row in rows],
        "Its time": [seconds(row.peer_seconds) for row in rows],
        "Times as fast": [
            f"{float(f'{row.peer_seconds / row.seconds:.3g}'):g}" if row.peer_seconds else "" for row in rows
        ],
        "Finding": [row.finding for row in rows],
    }
    lines = zip(*([heading, "---", *cells] for heading, cells in columns.items() if any(cells)), strict=True)
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(TABLES), help=", ".join(TABLES))
    parser.add_argument("--slow", action="store_true")
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir()) / "locuswise-benchmarks")
    parser.add_argument("--peer-python", default=sys.executable, help="one that has adelie, skglm and hidimstat")
    parser.add_argument("--write", action="store_true")
    given = parser.parse_args()
    bench, page = (
        Bench(given.folder.resolve(), given.slow, given.peer_python),
        Path(__file__).parents[1] / "docs/performance.md",
    )
    for table in dict.fromkeys(name.partition(":")[0] for name in given.parts):
        rows = []
        for name, part in TABLES[table].items():
            file = bench.place("results") / f"{table} {name}.json"
            if {table, f"{table}:{name}"} & {*given.parts}:
                file.write_text(json.dumps(list(part(bench))))
            rows += map(Row._make, json.loads(file.read_bytes()) if file.exists() else [])
        print(f"## {table}\n\n{(text := markdown(rows))}\n", flush=True)
        if given.write:
            before, mark, after = page.read_text("utf-8").partition(f"<!-- {table} -->\n")
            page.write_text(
                before + mark + text + "\n" + re.sub(r"^.*?(?=<!-- end)", "", after, count=1, flags=re.S), "utf-8"
            )


if __name__ == "__main__":
    main()
