"""Make a quantitative trait fit for a t-test in the far tail, where skew and unequal variances break it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.stats.linear import orthonormal_basis, residualise
from locuswise.study import TraitType

_CLEAR = 3.0  # standard errors by which a moment must be off before the trait is touched
_HEAVY_TIES = 0.1  # of the samples with one value, as in counts with many zeros
_LARGEST_LOG_WEIGHT = np.log(50)


@dataclass(frozen=True, eq=False)
class Response:
    """A trait as it is tested: on the study's samples `rows`, with inverse variances `weights` if they differ."""

    name: str
    kind: TraitType
    rows: IntArray
    values: FloatArray
    weights: FloatArray | None = None
    rank_normalised: Literal["trait", "residuals"] | None = None


def group_by_rows(responses: Sequence[Response]) -> list[list[int]]:
    """The indices of traits that have the same samples."""
    groups: dict[bytes, list[int]] = {}
    for i, response in enumerate(responses):
        groups.setdefault(response.rows.tobytes(), []).append(i)
    return list(groups.values())


def stabilise(response: Response, design: FloatArray) -> Response:
    """Weight samples where the variance depends on the design, and rank-normalise clearly non-normal residuals.

    The fitted part and the residuals' scale are kept, so effects stay in the trait's units. Outliers hide unequal
    variances, and unequal variances look like outliers, so both checks are repeated.

    The trait itself is tried first. Where effects multiply, as in a log-normal trait, only that makes them add up.
    """
    basis = orthonormal_basis(design)
    if (whole := _normalised_whole(response.values, basis)) is not None:
        return Response(response.name, response.kind, response.rows, whole, None, "trait")
    values, roots, weighted = response.values, np.ones(len(basis)), basis
    normalised: Literal["trait", "residuals"] | None = None
    for _ in range(3):
        if np.any((spread := _spread(residualise(values * roots, weighted), basis)) != 1):
            roots = roots / spread
            weighted = orthonormal_basis(basis * roots[:, None])
        residual = residualise(values * roots, weighted)
        if _is_normal(residual):
            break
        if np.unique(values, return_counts=True)[1].max() > _HEAVY_TIES * len(values):
            # Tied samples' residuals differ only by the fit, which adjusting again would take out. Part them first.
            values, normalised = values.mean() + values.std() * _normal_scores(values - values.mean()), "trait"
            roots, weighted = np.ones(len(basis)), basis
            continue
        scores = residualise(_normal_scores(residual), weighted)
        scores *= np.linalg.norm(residual) / np.linalg.norm(scores)
        values, normalised = values + (scores - residual) / roots, "residuals"
    weights = None if np.all(roots == 1) else roots**2 * np.mean(roots**-2)
    return Response(response.name, response.kind, response.rows, values, weights, normalised)


def _normalised_whole(values: FloatArray, basis: FloatArray) -> FloatArray | None:
    """The trait's normal scores, if it needs them and they leave normal residuals of equal spread."""
    residual = residualise(values, basis)
    if _is_normal(residual):
        return None
    scores = _normal_scores(values - values.mean())
    left = residualise(scores, basis)
    if not _is_normal(left) or np.any(_spread(left, basis) != 1):
        return None
    return np.asarray(values.mean() + scores * (np.linalg.norm(residual) / np.linalg.norm(left)))


def _is_normal(residual: FloatArray) -> bool:
    """Light tails are no danger, so only skew and heavy tails count."""
    n, standard = len(residual), residual / np.sqrt(np.mean(residual**2))
    squares = standard**2
    skew, kurtosis = squares @ standard / n, squares @ squares / n - 3
    return bool(abs(skew) < _CLEAR * np.sqrt(6 / n) and kurtosis < _CLEAR * np.sqrt(24 / n))


def _normal_scores(residual: FloatArray) -> FloatArray:
    """Blom's scores. Ties fall in a fixed shuffled order, as scores that they shared would stay skewed."""
    from scipy.special import ndtri

    n = len(residual)
    order = np.lexsort((np.random.default_rng(0).permutation(n), np.round(residual / residual.std(), 9)))
    scores = np.empty(n)
    scores[order] = ndtri((np.arange(n) + 0.625) / (n + 0.25))
    return scores


def _spread(residual: FloatArray, basis: FloatArray) -> FloatArray:
    """Each sample's standard deviation, up to a factor: log-linear in the columns on which it clearly depends.

    Absolute residuals, unlike squares, are not ruled by a few outliers. `basis` starts with the intercept.
    """
    n = len(residual)
    size = np.abs(residual) / np.sqrt(np.maximum(1 - np.sum(basis**2, axis=1), 0.1))
    size /= size.mean()
    clear = np.abs((size - 1) @ basis) > _CLEAR * size.std() + 1e-9
    if not clear.any():
        return np.ones(n)
    chosen, log_spread = basis[:, clear | (np.arange(len(clear)) == 0)], np.zeros(n)
    for _ in range(50):  # Fisher scoring of a gamma regression; any weights are valid, so it need not converge
        step = chosen @ ((size * np.exp(-log_spread) - 1) @ chosen)
        log_spread += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-8:
            break
    return np.exp(np.clip(log_spread, -_LARGEST_LOG_WEIGHT / 2, _LARGEST_LOG_WEIGHT / 2))
