"""Family-wise error, power and coverage of every method of joint inference, with its defaults, on fixed designs.

Toeplitz (0.9^|i−j|) and equicorrelated (0.8) designs have 100 × 500 entries, and riboflavin keeps its 500 most variable
genes. Each run draws new positions and sizes, uniform on (0, 2) per standard deviation, for its effects. The noise is
standard normal, or the trait is binary with the signal as log odds.
"""

from functools import partial
from itertools import product

import numpy as np
import polars as pl
from calibration import DATA, Table, as_it_is, error_rates

import locuswise as lw

FEWER_DRAWS = {"bootstrap": {"n_draws": 199}}
METHODS = {
    "desparsified": lw.desparsified_lasso,
    "ridge": lw.ridge_projection,
    "stability": lw.stability_selection,
    "bootstrap": lw.desparsified_bootstrap,
    "multi-split": lw.multi_split,
}


def read_riboflavin() -> tuple[pl.DataFrame, np.ndarray]:
    both = pl.read_csv(DATA / "riboflavin/expression.csv.gz").join(
        pl.read_csv(DATA / "riboflavin/production.csv"), on="sample", maintain_order="left"
    )
    return both.drop("sample", "log_production"), both["log_production"].to_numpy()


def designs(seed: int) -> dict[str, np.ndarray]:
    rng, genes = np.random.default_rng(seed), read_riboflavin()[0].to_numpy()
    toeplitz = 0.9 ** np.abs(np.subtract.outer(range(500), range(500)))
    drawn = {
        "Toeplitz": rng.standard_normal((100, 500)) @ np.linalg.cholesky(toeplitz).T,
        "equicorrelated": 0.2**0.5 * rng.standard_normal((100, 500)) + 0.8**0.5 * rng.standard_normal((100, 1)),
        "riboflavin": genes[:, np.argsort(-genes.var(axis=0))[:500]],
    }
    return {name: (x - x.mean(axis=0)) / x.std(axis=0, ddof=1) for name, x in drawn.items()}


def simulate(x: np.ndarray, effects: int, binary: bool, runs: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients, one row per run, and the traits, one column per run."""
    rng, (n, p) = np.random.default_rng([seed, effects, binary]), x.shape
    truth = np.zeros((runs, p))
    for row in truth:
        row[rng.choice(p, effects, replace=False)] = rng.uniform(0, 2, effects)
    signal = x @ truth.T
    return truth, 1.0 * (signal > rng.logistic(size=(n, runs))) if binary else signal + rng.standard_normal((n, runs))


def score(table: pl.DataFrame, truth: np.ndarray, null: np.ndarray | None = None) -> dict[str, float]:
    """Count a result against the truth. A rejection is an error where `null` holds: by default, at every zero."""

    def column(name: str) -> np.ndarray:
        return table[name].to_numpy().reshape(truth.shape)

    found = column("selected") if "selected" in table else column("p_adjusted") <= 0.05
    false = found & (truth == 0 if null is None else null)
    power = {"Power": share(found[truth != 0])}
    if "selected" in table:
        mean = false.sum() / len(truth)
        shown = {
            "Runs": len(truth),
            "False selections per run": f"{mean:.2f}",
            "Runs with any": share(false.any(axis=1)),
        }
        return shown | power | {"Passes": "yes" if mean <= 1 else "NO"}
    counts = {"runs": len(truth), "errors": int(false.any(axis=1).sum())} | power
    covered, tested = (column("ci_low") <= truth) & (truth <= column("ci_high")), ~np.isnan(column("p_value"))
    zeros, others = covered[tested & (truth == 0)], covered[tested & (truth != 0)]
    return counts | {"Coverage of zeros": share(zeros), "Coverage of effects": share(others)}


def share(flags: np.ndarray) -> str:
    return f"{flags.mean():.1%}" if len(flags) else ""


def judge(method: str):
    """Stability selection promises at most one false selection in a run on average, and no family-wise error rate."""
    return as_it_is if method == "stability" else error_rates


def row(method: str, design: str, effects: int, binary: bool, seed: int) -> dict:
    x, runs = designs(seed)[design], 100 if method in ("multi-split", "bootstrap") else 200
    truth, traits = simulate(x, effects, binary, runs, seed)
    return score(METHODS[method](x, traits, **FEWER_DRAWS.get(method, {})).table, truth)


TABLES = {
    method: Table(
        {
            f"{design}, {effects} effects, {'binary' if binary else 'Gaussian'}": partial(
                row, method, design, effects, binary
            )
            for binary, design, effects in product((False, True), ("Toeplitz", "equicorrelated", "riboflavin"), (3, 15))
        },
        judge(method),
    )
    for method in METHODS
}
