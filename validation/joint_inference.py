"""Family-wise error, power and coverage of every method of joint inference, with its defaults, on fixed designs.

    python validation/joint_inference.py RIBOFLAVIN_FOLDER [--runs 200] [--methods ...] [--cache FOLDER]

Toeplitz (0.9^|i−j|) and equicorrelated (0.8) designs have 100 × 500 entries, and riboflavin keeps its 500 most variable
genes. Each run draws new positions and sizes, uniform on (0, 2) per standard deviation, for its effects. The noise is
standard normal, or the trait is binary with the signal as log odds.
"""

import argparse
import json
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from calibration import Cell, report

import locuswise as lw

SEED = 2024
METHODS = {
    "desparsified": lw.desparsified_lasso,
    "ridge": lw.ridge_projection,
    "stability": lw.stability_selection,
    "bootstrap": lw.desparsified_bootstrap,
    "multi-split": lw.multi_split,
}


def read_riboflavin(folder: Path) -> tuple[pl.DataFrame, np.ndarray]:
    both = pl.read_csv(folder / "expression.csv.gz").join(
        pl.read_csv(folder / "production.csv"), on="sample", maintain_order="left"
    )
    return both.drop("sample", "log_production"), both["log_production"].to_numpy()


def designs(riboflavin: Path) -> dict[str, np.ndarray]:
    rng, genes = np.random.default_rng(SEED), read_riboflavin(riboflavin)[0].to_numpy()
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
    counts = {"runs": len(truth), "errors": int(false.any(axis=1).sum()), "Power": share(found[truth != 0])}
    if "selected" in table:
        return counts | {"False selections per run": f"{false.sum() / len(truth):.2f}"}
    covered, tested = (column("ci_low") <= truth) & (truth <= column("ci_high")), ~np.isnan(column("p_value"))
    zeros, others = covered[tested & (truth == 0)], covered[tested & (truth != 0)]
    return counts | {"Coverage of zeros": share(zeros), "Coverage of effects": share(others)}


def share(flags: np.ndarray) -> str:
    return f"{flags.mean():.1%}" if len(flags) else ""


def cached_cell(cache: Path | None, method: str, name: str, compute: Callable[[], dict]) -> Cell:
    """A cell is saved as soon as it is known, so that a long study can be resumed."""
    file = cache and cache / f"{method}, {name}.json"
    counts = json.loads(file.read_text()) if file and file.exists() else compute()
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(counts))
    return Cell(name, counts.pop("runs"), counts.pop("errors"), counts)


def parser(description: str, runs: int) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("data", type=Path)
    options.add_argument("--runs", type=int, default=runs)
    options.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    options.add_argument("--options", type=json.loads, default={}, help="keywords for the methods, as JSON")
    options.add_argument("--seed", type=int, default=SEED)
    options.add_argument("--cache", type=Path, help="keep each finished cell here")
    return options


def main() -> None:
    given = parser(__doc__, 200).parse_args()
    fixed, passed = designs(given.data), True
    for method in given.methods:
        cells = []
        for binary, design, effects in product((False, True), fixed, (3, 15)):

            def compute(x=fixed[design], effects=effects, binary=binary, method=method) -> dict:
                truth, traits = simulate(x, effects, binary, given.runs, given.seed)
                return score(METHODS[method](x, traits, **given.options).table, truth)

            name = f"{design}, {effects} effects, {'binary' if binary else 'Gaussian'}"
            cells.append(cached_cell(given.cache, method, name, compute))
        print(f"### {method}\n")
        passed &= report(cells)
    raise SystemExit(not passed)


if __name__ == "__main__":
    main()
