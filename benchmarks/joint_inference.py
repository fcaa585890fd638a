"""Joint inference and the lasso beside hdi, hidimstat, glmnet, adelie and skglm: CPU seconds in process, on one thread.

Usage: python benchmarks/joint_inference.py RIBOFLAVIN_FOLDER [PART...] [--peer-python PYTHON]
A peer that is not installed is skipped. The part `genome` times whole commands on --study and --pheno.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from timing import LOCUSWISE, measure, row

import locuswise as lw
from locuswise.lasso import Design, Problem, lasso_paths
from locuswise.matrix import DenseMatrix
from locuswise.parallel import using_threads

HERE = Path(__file__).parent
GAPS = (1e-4, 1e-6)
TOLERANCES = {
    "glmnet": 10.0 ** -np.arange(7, 19),
    "adelie": 10.0 ** -np.arange(7, 19),
    "skglm": 10.0 ** -np.arange(3, 12),
}


def ours(function):
    function()
    seconds = []
    while sum(seconds) < 1 and len(seconds) < 5:
        start = time.process_time()
        function()
        seconds.append(time.process_time() - start)
    return min(seconds)


def save(folder, x, y, penalties=(0.06,)):
    (folder / "calls.npy").unlink(missing_ok=True)
    for name, values in ("x", x.T), ("y", y), ("penalties", penalties):
        np.ascontiguousarray(values, float).tofile(folder / name)


def peer(name, given, settings=(0,)):
    """Yield the peer's seconds on the saved problem at each setting, or nothing if it is absent."""
    python = name in ("adelie", "skglm", "hidimstat")
    program = (given.peer_python, HERE / "joint_peers.py") if python else ("Rscript", HERE / "joint_peers.R")
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    try:
        with subprocess.Popen([*program, name, given.folder], env=environment, **pipes) as process:
            for setting in settings:
                print(setting, file=process.stdin, flush=True)
                yield float(process.stdout.readline())
    except (OSError, ValueError):
        print(f"skipped {name}, which is absent or failed", file=sys.stderr)


def compare(work, seconds, name, other):
    if other:
        row(work, f"{seconds:.3g} s", name, f"{other:.3g} s", f"{other / seconds:.3g}")


def riboflavin(given, genes=None):
    table = pl.read_csv(given.data / "expression.csv.gz").join(pl.read_csv(given.data / "production.csv"), on="sample")
    x, y = table.drop("sample", "log_production").to_numpy(), table["log_production"].to_numpy()
    x = x[:, np.sort(np.argsort(-x.var(axis=0))[:genes])]
    return (x - x.mean(axis=0)) / x.std(axis=0, ddof=1), y - y.mean()


def hdi(given, name, method, genes=None):
    save(given.folder, *(data := riboflavin(given, genes)))
    compare(f"{name}, {data[0].shape[1]:,} genes", ours(lambda: method(*data)), "hdi", next(peer(name, given), None))


def hidimstat(given):
    """It copies a p × p matrix for each column, so all the genes would flatter us."""
    save(given.folder, *(data := riboflavin(given, 1000)))
    seconds = ours(lambda: lw.desparsified_lasso(*data, initial=0.06, nodewise_penalty=0.035))
    compare(
        "desparsified, 1,000 genes, equal penalties",
        seconds,
        "hidimstat",
        next(peer("hidimstat", given, [0.035]), None),
    )


def duality_gap(x, y, penalties, coefficients):
    """The largest on the path, as a share of the empty model's objective."""
    n, residuals = len(y), y - coefficients @ x.T
    duals = residuals * np.minimum(1, n * penalties / np.abs(residuals @ x).max(axis=1))[:, None]
    primal = np.square(residuals).sum(axis=1) + 2 * n * penalties * np.abs(coefficients).sum(axis=1)
    return np.max(primal - y @ y + np.square(y - duals).sum(axis=1)) / (y @ y)


def path(given, work, matrix, y, depth, calls=False):
    """Each peer's tolerance is tightened tenfold until it reaches each gap. Ours stays at its default."""
    x, y = Design.of(matrix).columns(slice(None)).T, y - y.mean()
    penalties = np.abs(y @ x).max() / len(y) * np.geomspace(1, depth, 100)

    def solve():
        return lasso_paths([Problem(Design.of(matrix.take(columns=slice(None))), y)], penalties)[0]

    seconds, found, coefficients = ours(solve), solve(), np.zeros((100, x.shape[1]))
    for step, (variables, values) in enumerate(map(found.solution, range(100))):
        coefficients[step, variables] = values
    gap = duality_gap(x, y, penalties, coefficients)
    print(f"{work}: {seconds:.3g} s, {len(variables)} variables at the end, gap {gap:.0e}", file=sys.stderr)
    save(given.folder, x, y, penalties)
    if calls:
        np.save(given.folder / "calls.npy", matrix.values(slice(None)).T.astype(np.int8))
    for name in given.solvers:
        wanted = list(GAPS)
        for other in peer(name, given, TOLERANCES[name]):
            gap = duality_gap(x, y, penalties, np.fromfile(given.folder / "solution").reshape(100, -1))
            while wanted and gap <= wanted[0]:
                compare(f"{work}, gap {wanted.pop(0):.0e}", seconds, name, other)
            if wanted and other > 10 * seconds and other > 1:
                compare(f"{work}, stopped at the gap {gap:.0e}", seconds, name, other)
                break
            if not wanted:
                break


def small_path(given):
    x, y = riboflavin(given)
    path(given, "riboflavin", DenseMatrix(x), y, 0.01)


def dense_path(given):
    drawn = lw.simulate_design("toeplitz", 1000, 10_000, n_causal=50, noise=3)
    path(given, "dense, 1,000 × 10,000", DenseMatrix(drawn.X), drawn.y, 0.05)


def genotype_path(given):
    genotypes = lw.simulate_genome(2000, 22_000).genotypes
    varying = genotypes.matrix.take(columns=np.flatnonzero(genotypes.matrix.moments.sum_squares))
    path(given, "genotypes, 2,000 × 22,000", varying, lw.simulate_trait(genotypes, n_causal=20).values, 0.15, True)


def genome(given):
    for command, options in ("pca", ()), ("infer", ("--pheno", given.pheno)):
        cost = measure(*LOCUSWISE, command, given.study, *options, "--out", given.folder / command)
        row(command, f"{cost.wall:.1f} s", f"{cost.cpu:.1f} CPU s", f"{cost.resident / 1000:.2f} GB")


PARTS = {
    "desparsified-300": lambda given: hdi(given, "desparsified", lw.desparsified_lasso, 300),
    "desparsified": lambda given: hdi(given, "desparsified", lw.desparsified_lasso),
    "hidimstat": hidimstat,
    "multi-split": lambda given: hdi(given, "multi-split", lw.multi_split),
    "ridge": lambda given: hdi(given, "ridge", lw.ridge_projection),
    "stability": lambda given: hdi(given, "stability", lw.stability_selection),
    "small-path": small_path,
    "dense-path": dense_path,
    "genotype-path": genotype_path,
    "genome": genome,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS)[:-1], help=", ".join(PARTS))
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--solvers", nargs="*", default=list(TOLERANCES))
    parser.add_argument("--study", type=Path)
    parser.add_argument("--pheno", type=Path)
    given = parser.parse_args()
    row("Work", "locuswise", "Peer", "Its time", "Ratio")
    row(*["---"] * 5)
    with tempfile.TemporaryDirectory() as folder, using_threads(1):
        given.folder = Path(folder)
        for part in given.parts:
            PARTS[part](given)


if __name__ == "__main__":
    main()
