"""Joint inference and the lasso beside hdi, hidimstat, glmnet, adelie and skglm: CPU seconds, on one thread."""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scans import study
from timing import DATA, Row

import locuswise as lw
from locuswise.lasso import Design, Problem, lasso_paths
from locuswise.matrix import DenseMatrix
from locuswise.parallel import using_threads

HERE = Path(__file__).parent
GAP = 1e-4
TOLERANCES = {
    "glmnet": 10.0 ** -np.arange(7, 19),
    "adelie": 10.0 ** -np.arange(7, 19),
    "skglm": 10.0 ** -np.arange(3, 12),
}


@using_threads(1)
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


def peer(name, bench, settings=(0,)):
    """Yield the peer's seconds on the saved problem at each setting, or nothing if it is absent."""
    python = name in ("adelie", "skglm", "hidimstat")
    program = (bench.peer_python, HERE / "joint_peers.py") if python else ("Rscript", HERE / "joint_peers.R")
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    try:
        with subprocess.Popen([*program, name, bench.place("joint")], env=environment, **pipes) as process:
            for setting in settings:
                print(setting, file=process.stdin, flush=True)
                yield float(process.stdout.readline())
    except (OSError, ValueError):
        print(f"skipped {name}, which is absent or failed", file=sys.stderr)


def riboflavin(genes=None):
    table = pl.read_csv(DATA / "riboflavin/expression.csv.gz").join(
        pl.read_csv(DATA / "riboflavin/production.csv"), on="sample"
    )
    x, y = table.drop("sample", "log_production").to_numpy(), table["log_production"].to_numpy()
    x = x[:, np.sort(np.argsort(-x.var(axis=0))[:genes])]
    return (x - x.mean(axis=0)) / x.std(axis=0, ddof=1), y - y.mean()


def hdi(name, method, bench, genes=None):
    save(bench.place("joint"), *(data := riboflavin(genes)))
    time_peer = partial(next, peer(name, bench), None)
    other = bench.once("hdi", time_peer) if (name, genes) == ("desparsified", None) else time_peer()
    yield Row(f"`{name}`, riboflavin, 71 × {data[0].shape[1]:,}", ours(lambda: method(*data)), "hdi", other)


def hidimstat(bench):
    """It copies a p × p matrix for each column, so all the genes would flatter us."""
    save(bench.place("joint"), *(data := riboflavin(1000)))
    seconds = ours(lambda: lw.desparsified_lasso(*data, initial=0.06, nodewise_penalty=0.035))
    other = next(peer("hidimstat", bench, [0.035]), None)
    yield Row("`desparsified` at fixed penalties, 71 × 1,000", seconds, "hidimstat", other)


def duality_gap(x, y, penalties, coefficients):
    """The largest on the path, as a share of the empty model's objective."""
    n, residuals = len(y), y - coefficients @ x.T
    duals = residuals * np.minimum(1, n * penalties / np.abs(residuals @ x).max(axis=1))[:, None]
    primal = np.square(residuals).sum(axis=1) + 2 * n * penalties * np.abs(coefficients).sum(axis=1)
    return np.max(primal - y @ y + np.square(y - duals).sum(axis=1)) / (y @ y)


def path(bench, work, matrix, y, depth, calls=False):
    """Each peer's tolerance is tightened tenfold until it reaches the gap or is hopeless; ours stays as it is."""
    x, y = Design.of(matrix).columns(slice(None)).T, y - y.mean()
    penalties = np.abs(y @ x).max() / len(y) * np.geomspace(1, depth, 100)

    def solve():
        return lasso_paths([Problem(Design.of(matrix.take(columns=slice(None))), y)], penalties)[0]

    seconds, found, coefficients = ours(solve), solve(), np.zeros((100, x.shape[1]))
    for step, (variables, values) in enumerate(map(found.solution, range(100))):
        coefficients[step, variables] = values
    finding = f"{len(variables)} variables at the end; our gap is {duality_gap(x, y, penalties, coefficients):.0e}"
    save(bench.place("joint"), x, y, penalties)
    if calls:
        np.save(bench.place("joint") / "calls.npy", matrix.values(slice(None)).T.astype(np.int8))
    times = {}
    for name, tolerances in TOLERANCES.items():
        for other in peer(name, bench, tolerances):
            times[name] = other
            gap = duality_gap(x, y, penalties, np.fromfile(bench.place("joint") / "solution").reshape(100, -1))
            if gap <= GAP or other > max(10 * seconds, 1):
                break
    fastest = min(times, key=times.get, default="")
    return [Row(f"Lasso path, {work}", seconds, fastest, times.get(fastest), finding=finding)]


def small_path(bench):
    x, y = riboflavin()
    return path(bench, "riboflavin", DenseMatrix(x), y, 0.01)


def dense_path(bench):
    drawn = lw.simulate_design("toeplitz", 1000, 10_000, n_causal=50, noise=3)
    return path(bench, "dense, 1,000 × 10,000", DenseMatrix(drawn.X), drawn.y, 0.05)


def genotype_path(bench):
    genotypes = lw.simulate_genome(2000, 22_000).genotypes
    varying = genotypes.matrix.take(columns=np.flatnonzero(genotypes.matrix.moments.sum_squares))
    return path(
        bench, "genotypes, 2,000 × 22,000", varying, lw.simulate_trait(genotypes, n_causal=20).values, 0.15, True
    )


def genome(bench):
    cost = bench.ours(study(bench), "infer", "study.bed", "--pheno", "one.tsv")
    yield Row("`locuswise infer`, 4,700 × 380,000, wall time on two threads", cost.wall, megabytes=cost.resident)


PARTS = {
    "desparsified": partial(hdi, "desparsified", lw.desparsified_lasso),
    "few-genes": partial(hdi, "desparsified", lw.desparsified_lasso, genes=300),
    "hidimstat": hidimstat,
    "multi-split": partial(hdi, "multi-split", lw.multi_split),
    "ridge": partial(hdi, "ridge", lw.ridge_projection),
    "stability": partial(hdi, "stability", lw.stability_selection),
    "small-path": small_path,
    "dense-path": dense_path,
    "genotype-path": genotype_path,
    "genome": genome,
}
