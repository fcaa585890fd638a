"""Start-up, compilation and the simulator, as whole commands."""

import sys
import tempfile

from timing import LOCUSWISE, Row, measure


def start_up(bench):
    with tempfile.TemporaryDirectory() as folder:
        cache = {"cwd": folder, "NUMBA_CACHE_DIR": folder}
        tiny = "scan locuswise-demo/study --pheno locuswise-demo/traits.tsv --correction none --out scan --overwrite"
        yield Row("`--help`", measure(*LOCUSWISE, "--help", repeats=5).wall)
        yield Row(
            "Importing NumPy, polars and Numba alone",
            measure(sys.executable, "-c", "import numpy, polars, numba", repeats=5).wall,
        )
        yield Row("First `demo`, with compilation", measure(*LOCUSWISE, "demo", **cache).wall)
        yield Row("Second `demo`", measure(*LOCUSWISE, "demo", **cache).wall)
        yield Row("`scan --correction none` of its study", measure(*LOCUSWISE, *tiny.split(), repeats=5, **cache).wall)
        yield Row("`report` of that scan", measure(*LOCUSWISE, "report", "scan", repeats=2, **cache).wall)


def simulator(bench):
    cost = bench.ours(bench.place("simulated"), "simulate", "genome", "--samples", 4700, "--variants", 380_000)
    yield Row("`simulate genome`, 4,700 × 380,000", cost.wall, megabytes=cost.heap)


PARTS = {"start-up": start_up, "simulator": simulator}
