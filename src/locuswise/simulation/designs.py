"""The four designs of Mai & Alquier, "Understanding the population structure correction regression", section 4."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from locuswise.arrays import FloatArray
from locuswise.errors import InputError

Design = Literal["independent", "toeplitz", "binary", "structured"]


@dataclass(frozen=True)
class SimulatedRegression:
    """`y = X @ coefficients + noise`."""

    X: FloatArray
    y: FloatArray
    coefficients: FloatArray


def simulate_design(
    design: Design,
    n_samples: int = 1000,
    n_variables: int = 100,
    *,
    n_causal: int = 20,
    noise: float = 1.0,
    seed: int = 0,
) -> SimulatedRegression:
    """One data set. The first coefficient is 1; `n_causal` − 1 others, at random, are ±1. `noise` is σ.

    `independent` is standard normal, `toeplitz` has correlations 0.5^|i−j|, and `binary` is ±1. In `structured` the
    first two columns form two clusters, which makes the first column a leading principal component of the unscaled X.
    """
    if design not in _DESIGNS:
        raise InputError(f"there is no design {design!r}; choose from {', '.join(_DESIGNS)}.")
    if min(n_samples, n_variables) < 2 or not 1 <= n_causal <= n_variables:
        raise InputError("a design needs two samples, two variables, and between one and all of them causal.")
    rng = np.random.default_rng(seed)
    X = _DESIGNS[design](rng.standard_normal((n_samples, n_variables)))
    coefficients = np.eye(1, n_variables)[0]
    coefficients[1 + rng.choice(n_variables - 1, n_causal - 1, replace=False)] = rng.choice([-1, 1], n_causal - 1)
    return SimulatedRegression(X, X @ coefficients + noise * rng.standard_normal(n_samples), coefficients)


def _toeplitz(X: FloatArray) -> FloatArray:
    for column in range(1, X.shape[1]):
        X[:, column] = 0.5 * X[:, column - 1] + np.sqrt(0.75) * X[:, column]
    return X


def _structured(X: FloatArray) -> FloatArray:
    half = len(X) // 2
    X[:half, :2] = X[:half, :2] * np.sqrt([1 / 2, 1]) + [-2, 1]
    X[half:, :2] = X[half:, :2] * np.sqrt([1, 1 / 3]) + [2, 1]
    return X


# Each turns standard normal columns into the design.
_DESIGNS: dict[str, Callable[[FloatArray], FloatArray]] = {
    "independent": lambda X: X,
    "toeplitz": _toeplitz,
    "binary": np.sign,
    "structured": _structured,
}
