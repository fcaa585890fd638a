"""Time start-up, the simulator, the demo and the report as whole commands, and weigh the report."""

import argparse
import json
import tempfile
from pathlib import Path

from timing import LOCUSWISE, measure, row

SIZE = "--samples 1525 --variants 500000 --causal 10 --heritability 0.5"


def seconds(arguments, folder, repeats=1, **environment):
    return measure(*LOCUSWISE, *arguments.split(), repeats=repeats, cwd=folder, **environment).wall


def start_up(folder):
    yield "`--help`", f"{seconds('--help', folder, 5):.2f} s"
    cache = {"NUMBA_CACHE_DIR": str(folder / "cache")}
    yield "first `demo`, with compilation", f"{seconds('demo', folder, **cache):.1f} s"
    yield "second `demo`", f"{seconds('demo', folder, **cache):.1f} s"
    tiny = "scan locuswise-demo/study --pheno locuswise-demo/traits.tsv --correction none --out scan --overwrite"
    yield "`scan --correction none` of the demo's study", f"{seconds(tiny, folder, 5, **cache):.2f} s"


def simulator(folder):
    cost = measure(*LOCUSWISE, "simulate", "genome", "--samples", 4700, "--variants", 380_000, "--out", folder / "big")
    yield "`simulate genome`, 4,700 × 380,000", f"{cost.wall:.1f} s; {cost.heap:.0f} MB of heap"


def report(folder, traits):
    seconds(f"simulate genome {SIZE} --traits {traits} --out study --overwrite", folder)
    total = seconds("run study/study --pheno study/traits.tsv --out results --overwrite", folder)
    record = json.loads((folder / "results" / "run.json").read_bytes())
    own, size = record["timings"]["report"], (folder / "results" / "report.html").stat().st_size
    groups = sum(trait["groups"] for trait in record["traits"])
    yield (
        f"report of 1,525 × 500,000, traits: {traits}, groups: {groups}",
        f"{size / 1e6:.1f} MB; {own:.2f} s, {own / total:.0%} of `run`'s {total:.1f} s",
    )


PARTS = {
    "start-up": start_up,
    "simulator": simulator,
    "one-trait": lambda folder: report(folder, 1),
    "79-traits": lambda folder: report(folder, 79),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS)
    print("| Work | Measured |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for part in parser.parse_args().only or PARTS:
            for work, measured in PARTS[part](Path(folder)):
                row(work, measured)


if __name__ == "__main__":
    main()
