"""Tests by the largest of many correlated statistics, whose null distribution is drawn."""

from collections.abc import Iterator

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.inference.scores import ScoreVectors
from locuswise.parallel import slices
from locuswise.stats.multiplicity import adjust_p_values

_DRAWN_ENTRIES = 1 << 22  # held at a time
_GROUP_WORK = 1 << 20  # variables times rank


def draw_batches(draws: int, width: int) -> list[slice]:
    """Cut the draws so that a batch of them, each `width` long, is small."""
    return slices(draws, max(16, _DRAWN_ENTRIES // width))


def normal_draws(scores: ScoreVectors, n: int, draws: int, rng: np.random.Generator) -> Iterator[FloatArray]:
    """Batches of z_j'ε / ‖z_j‖ for ε ~ N(0, I), one row per draw."""
    for part in draw_batches(draws, max(n, len(scores.norms))):
        yield scores.dot(rng.standard_normal((part.stop - part.start, n))) / scores.norms


def simulated_p(exceedances: IntArray, draws: int, bound: FloatArray) -> FloatArray:
    """A simulated p-value is never 0: past the reach of the draws, a `bound` stands in."""
    return np.where(exceedances > 0, (exceedances + 1) / (draws + 1), np.minimum(1 / (draws + 1), bound))


class StepDown:
    """Westfall and Young's step-down adjustment. Statistics are absolute values, and NaN where there is no test."""

    def __init__(self, statistics: FloatArray) -> None:
        self._order = np.argsort(statistics)[: np.count_nonzero(~np.isnan(statistics))]
        self._sorted = statistics[self._order]
        self._exceedances, self._draws = np.zeros(len(self._order), int), 0

    def add(self, draws: FloatArray) -> None:
        """Count a batch of null statistics, one row per draw."""
        maxima = np.maximum.accumulate(np.abs(draws[:, self._order]), axis=1)
        self._exceedances += np.count_nonzero(maxima >= self._sorted, axis=0)
        self._draws += len(draws)

    def adjusted(self, p_values: FloatArray) -> FloatArray:
        """The family-wise p-values, given the single ones."""
        adjusted = adjust_p_values(p_values)
        simulated = simulated_p(self._exceedances, self._draws, adjusted[self._order])
        adjusted[self._order] = np.maximum.accumulate(simulated[::-1])[::-1]
        return np.maximum(adjusted, p_values)


def maximum_test(
    scores: ScoreVectors,
    variables: IntArray,
    n: int,
    statistic: float,
    shifts: FloatArray,
    bound: float,
    draws: int,
    seed: int,
) -> float:
    """P(max_j |z_j'ε| / ‖z_j‖ + shift_j ≥ statistic) over a group, at most the Bonferroni `bound`.

    The bound stands alone where the draws could not beat it, and for groups too large to draw.
    """
    size = len(variables)
    if size == 1 or bound < 1 / draws or size * min(size, n) > _GROUP_WORK:
        return bound
    factor = scores.vectors(variables) / scores.norms[variables, None]
    if size < n:
        factor = np.transpose(np.linalg.qr(factor.T, mode="r"))
    rng, single, exceedances = np.random.default_rng(seed), factor.T.astype(np.float32), 0
    for part in slices(draws, 500):
        drawn = np.abs(rng.standard_normal((part.stop - part.start, len(single)), np.float32) @ single)
        exceedances += int(np.count_nonzero((drawn >= (statistic - shifts).astype(np.float32)).any(axis=1)))
        if exceedances > 1000:  # the p-value is known to 3%
            return min(bound, exceedances / part.stop)
    return min(bound, (exceedances + 1) / (draws + 1))
