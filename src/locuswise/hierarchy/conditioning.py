"""Regression on a few variants at a time, from scores and rows of a Gram matrix alone, and the leave-out search."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import daxpy
from scipy.special import chdtrc, ndtri, stdtr, stdtrit

from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.hierarchy.kernels import largest_among
from locuswise.stats.null import NullModel

RIVAL_P_VALUE = 1e-3  # χ² = 10.8
PROXY_R_SQUARED = 0.2
POLYGENIC_PROXY_R_SQUARED = 0.05
EXPLAINED = 1e-5  # a variant with less of its variance left is a combination of those conditioned on

_MEDIAN_CHI_SQUARE = 0.455
_KEPT_ENTRIES = 1 << 20  # regressions × variants
_STACKED = 16  # rows of a factor that make one matrix
_HANDED_DOWN = 8  # rivals that a group must find for its parts to start from them


@dataclass(frozen=True)
class Evidence:
    """For m variants X and a trait y, both whitened and with the design projected out.

    `score` is X'y, `information` the diagonal of X'X (0 for a variant to ignore), and `gram_row(j)` its j-th row.
    `sum_squares` is y'y on `dof` degrees of freedom, or None where the variance is known to be 1: for a binary trait.
    `inflation` divides every χ².
    """

    score: FloatArray
    information: FloatArray
    gram_row: Callable[[int], FloatArray]
    sum_squares: float | None
    dof: int
    inflation: float = 1.0

    @classmethod
    def of(
        cls, null: NullModel, score: FloatArray, information: FloatArray, gram_row: Callable[[int], FloatArray]
    ) -> "Evidence":
        sum_squares = None if null.kind == "binary" else null.residual_squares
        return cls(score, information, gram_row, sum_squares, null.dof, null.inflation)

    @cached_property
    def floor(self) -> FloatArray:
        return EXPLAINED * self.information

    def critical(self, p_value: float) -> float:
        """The χ² or t² with this two-sided p-value."""
        return float(ndtri(p_value / 2) if self.sum_squares is None else stdtrit(self.dof - 1, p_value / 2)) ** 2

    def entry(self, count: int) -> float:
        """The χ² from which one of `count` variants enters a forward selection: that of p = 1 / count.

        With few samples it is higher, since each chance entry then shifts the residual enough to bring on another.
        """
        return self.critical(min(1, self.dof / 1000) / count)

    @cached_property
    def thresholds(self) -> tuple[float, float, float, float]:
        """The χ² that makes any variant a rival, and the lower one for a variant in LD with the lead; then the r² that
        counts as LD, being more than chance gives any of the variants, and the r² of a proxy.
        """
        count = max(2, int(np.count_nonzero(self.information)))
        rival, chance = self.critical(RIVAL_P_VALUE), 3 * np.log(count) / self.dof
        return max(rival, self.entry(count)), rival, chance, max(PROXY_R_SQUARED, chance)


class Regression:
    """The evidence for each variant given those `added`, which are mapped to their χ² on entry.

    `gain` is the sum of squares that each variant would explain. `factor` has the rows of a Cholesky factor, in
    stacks that regressions share.
    """

    def __init__(
        self,
        evidence: Evidence,
        added: dict[int, float],
        factor: tuple[FloatArray, ...],
        score: FloatArray,
        information: FloatArray,
        sum_squares: float | None,
    ) -> None:
        self._evidence, self.added, self._factor = evidence, added, factor
        self._score, self._information, self._sum_squares = score, information, sum_squares
        self._precision = (information > evidence.floor) / np.maximum(information, 1e-200)
        self.gain = np.multiply(score * score, self._precision, dtype=np.float64)

    @classmethod
    def of(cls, evidence: Evidence) -> "Regression":
        """With no variant added."""
        return cls(evidence, {}, (), evidence.score, evidence.information, evidence.sum_squares)

    @property
    def dof(self) -> int:
        """Of the t-test of one more variant."""
        return self._evidence.dof - len(self.added) - 1

    @property
    def saturated(self) -> bool:
        """Whether half of the degrees of freedom are spent."""
        return len(self.added) >= self.dof

    def given(self, variant: int) -> "Regression":
        """With one more variant added."""
        row = self._partial_row(variant)
        pivot = np.sqrt(max(row[variant], self._evidence.floor[variant]))
        row /= pivot
        loading = self._score[variant] / pivot
        information = self._information - row * row
        information[variant] = 0
        factor = (*self._factor, row)
        if (len(self.added) + 1) % _STACKED == 0:
            factor = (*factor[:-_STACKED], np.array(factor[-_STACKED:]))
        return Regression(
            self._evidence,
            self.added | {variant: float(self.chi_square(self.gain[variant]))},
            factor,
            self._score - loading * row,
            information,
            None if self._sum_squares is None else self._sum_squares - loading**2,
        )

    def strongest(self, candidates: BoolArray) -> tuple[int, float]:
        """The candidate most associated with the trait, and its χ²."""
        best = largest_among(self.gain, candidates)
        return best, float(self.chi_square(self.gain[best] * candidates[best]))

    def r_squared(self, variant: int) -> FloatArray:
        """Every variant's squared partial correlation with this one."""
        shared: FloatArray = np.square(self._partial_row(variant)) * self._precision * self._precision[variant]
        return shared

    def chi_square(self, gain: FloatArray) -> FloatArray:
        """The square of the t or z statistic of a variant that explains `gain`."""
        if self._sum_squares is None or self._evidence.sum_squares is None:
            return gain / self._evidence.inflation
        # The floor keeps a perfect fit's rounding errors from passing for evidence.
        left: FloatArray = np.maximum(self._sum_squares - gain, EXPLAINED * self._evidence.sum_squares)
        return gain * (self.dof / self._evidence.inflation) / left

    def inflation(self) -> float:
        """The median χ² of the variants that are left, over its expectation with no effect."""
        left = self.gain[self._precision > 0]
        return float(self.chi_square(np.median(left, keepdims=True))[0]) / _MEDIAN_CHI_SQUARE if len(left) else 1.0

    def simes(self, group: IntArray, limit: float) -> float:
        """Simes' p-value for the group's variants: exact up to `limit`, and otherwise some value above that."""
        count = int(np.count_nonzero(self._precision[group]))
        if not count:
            return 1.0
        chi_square = self.chi_square(self.gain[group])
        bonferroni = min(1.0, count * float(self._tail(chi_square.max())))
        # The p-value that decides is no larger than the result, and most are too large to be worth computing.
        deciding = chi_square[chi_square >= ndtri(min(limit, bonferroni) / 2) ** 2]
        return min(bonferroni, simes(self._tail(deciding), count)) if len(deciding) > 1 else bonferroni

    def _tail(self, chi_square: FloatArray) -> FloatArray:
        p: FloatArray = chdtrc(1, chi_square) if self._sum_squares is None else 2 * stdtr(self.dof, -(chi_square**0.5))
        return p

    def _partial_row(self, variant: int) -> FloatArray:
        row = np.array(self._evidence.gram_row(variant), np.float64)
        for earlier in self._factor:
            row = daxpy(earlier, row, a=-earlier[variant]) if earlier.ndim == 1 else row - earlier[:, variant] @ earlier
        return row


class Verdict(NamedTuple):
    """A group's p-value, with the regression's `added` and `gain` when it was reached."""

    p_value: float
    given: dict[int, float]
    gain: FloatArray


def simes(smallest: FloatArray, count: int) -> float:
    """Simes' combination of `count` p-values, from the smallest of them."""
    return float((np.sort(smallest) * count / np.arange(1, len(smallest) + 1)).min(initial=1))


def forward_selection(evidence: Evidence, candidates: BoolArray, entry: float) -> Regression:
    """Add the strongest candidate for as long as its χ² exceeds `entry`."""
    regression = Regression.of(evidence)
    while not regression.saturated:
        best, chi_square = regression.strongest(candidates)
        if chi_square <= entry:
            break
        regression = regression.given(best)
    return regression


class Search:
    """The leave-out search on one chromosome. Nested groups mostly take the same steps, so recent ones are kept."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.start = evidence, Regression.of(evidence)
        size = max(2, min(256, _KEPT_ENTRIES // len(evidence.score)))
        self._given, self.r_squared = lru_cache(size)(Regression.given), lru_cache(size)(Regression.r_squared)
        self._handed_down: list[tuple[BoolArray, Regression]] = []

    @cached_property
    def proxy(self) -> float:
        """The r² from which a variant is conditioned on, lest the group tag an effect of it that is too weak to select.

        It is lower where many such effects inflate what forward selection leaves on the chromosome.
        """
        entry, _, chance, usual = self.evidence.thresholds
        inflation = max(forward_selection(self.evidence, self.evidence.information > 0, entry).inflation(), 1)
        return max(usual / inflation**2, POLYGENIC_PROXY_R_SQUARED, chance)

    def leave_out(self, group: IntArray, limit: float) -> Verdict:
        """The least significant that the group looks, given the variants outside it that could explain it.

        Those are added one at a time: a rival, which is associated with the trait, or else a proxy, which is correlated
        with the group's lead. The search stops once the p-value is above `limit`.

        A group that has many rivals hands them down to its parts, or the work would grow as their number squared.
        """
        anywhere, nearby, chance, _ = self.evidence.thresholds
        outside = self.evidence.information > 0
        outside[group] = False
        inherited = (own for others, own in reversed(self._handed_down) if not others[group].any())
        regression = start = next(inherited, self.start)
        worst = Verdict(-1.0, {}, regression.gain)
        while not regression.saturated:
            chosen, chi_square = regression.strongest(outside)
            if chi_square <= anywhere:
                if worst.p_value < 0 and len(regression.added) >= len(start.added) + _HANDED_DOWN:
                    self._handed_down.append((outside, regression))
                if (p_value := regression.simes(group, limit)) > worst.p_value:
                    worst = Verdict(p_value, regression.added, regression.gain)
                if p_value > limit or not outside.any():
                    return worst
                r_squared = self.r_squared(regression, int(group[regression.gain[group].argmax()])) * outside
                if chi_square > nearby:
                    chosen, chi_square = regression.strongest(r_squared > chance)
                if chi_square <= nearby and r_squared[chosen := int(r_squared.argmax())] <= self.proxy:
                    return worst
            regression = self._given(regression, chosen)
        return Verdict(1.0, {}, regression.gain)
