"""The hierarchical test at full scale, as whole commands.

Usage: python benchmarks/hierarchy.py [cases] [splits] [one] [many] [unmapped] [--threads N] [--folder DIR]
The studies are simulated in DIR and kept there; the case/control study is that of scans.py.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
from scans import make_study
from timing import LOCUSWISE, measure, row

from locuswise.hierarchy import trees
from locuswise.hierarchy.correlations import Correlations
from locuswise.parallel import using_threads
from locuswise.simulation import simulate_genome

CASES = ("study.bed", "--pheno", "cases.tsv")
WIDE = ("wide/study.bed", "--pheno", "wide/traits.tsv")
SIMULATE_WIDE = "simulate genome --samples 1525 --variants 500000 --traits 79 --causal 10 --heritability 0.3 --out wide"
COMMANDS = {
    "cases": ("`run`, case/control, 4,700 × 380,000", ("run", *CASES)),
    "splits": ("`hier --test multi-split`, the same", ("hier", *CASES, "--test", "multi-split")),
    "one": ("`run`, one trait, 1,525 × 500,000", ("run", *WIDE, "--trait", "trait1")),
    "many": ("`run`, 79 traits, the same", ("run", *WIDE)),
}


def command(folder, threads, work, arguments):
    if arguments[1] == CASES[0] and not (folder / "covariates.tsv").exists():
        make_study(folder)
    if arguments[1] == WIDE[0] and not (folder / "wide").exists():
        measure(*LOCUSWISE, *SIMULATE_WIDE.split(), cwd=folder)
    with tempfile.TemporaryDirectory() as out:
        cost = measure(*LOCUSWISE, *arguments, "--out", out, "--threads", threads, cwd=folder)
        record = json.loads((Path(out) / "run.json").read_bytes())
    share = record["timings"]["hierarchy"] / record["timings"]["total"]
    groups = sum(trait["groups"] for trait in record["traits"])
    row(work, f"{cost.wall:.1f} s", f"{cost.cpu:.1f} s", f"{share:.0%}", f"{cost.resident / 1000:.2f} GB", groups)


def unmapped(threads):
    """The sketch of all variants, and the splits on the way to one of them."""
    matrix = simulate_genome(500, 2_000_000).genotypes.matrix
    start, cpu = time.perf_counter(), time.process_time()
    with using_threads(threads):
        node = trees.by_correlation(np.arange(matrix.shape[1]), Correlations([matrix]))
        while node.children:
            node = node.children[0]
    seconds = f"{time.perf_counter() - start:.1f} s", f"{time.process_time() - cpu:.1f} s"
    row("Tree of 500 × 2,000,000 with no map, down to one leaf", *seconds, "", "", "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*COMMANDS, "unmapped"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir()) / "locuswise-scans")
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    row("Work", "Time", "CPU time", "In the hierarchy", "Peak memory", "Groups")
    row(*["---"] * 6)
    for part in arguments.parts:
        if part == "unmapped":
            unmapped(arguments.threads)
        else:
            command(arguments.folder.resolve(), arguments.threads, *COMMANDS[part])


if __name__ == "__main__":
    main()
