"""Select on one half of the samples, and test on the other (Meinshausen, Meier & Bühlmann 2009).

The halves are of the *whitened* samples. Under the mixed model those are independent, while relatives who fall into
different halves of the raw samples are not.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import stdtr

from locuswise.arrays import FloatArray, IntArray
from locuswise.checkpoints import Arrays
from locuswise.inference.model import JointModel
from locuswise.inference.proxies import Doubt, doubts
from locuswise.lasso import Problem, cross_validate, first_to_enter, fit_lasso
from locuswise.parallel import map_blocks, stream_job
from locuswise.stats.linear import orthonormal_basis
from locuswise.stats.logistic import fit_logistic, mean_and_weight
from locuswise.stats.multiplicity import SplitRule, aggregate_splits
from locuswise.stats.tails import SMALLEST_P


class Split(NamedTuple):
    """The `variables` that were selected on one half, and the `rows` of the other, among the trait's samples.

    `coefficients` are the lasso's, where it was cross-validated.
    """

    rows: IntArray
    variables: IntArray
    coefficients: FloatArray | None = None


def draw_halves(model: JointModel, count: int, rng: np.random.Generator) -> list[tuple[IntArray, IntArray]]:
    """Random splits into a half to select on, and a half to test on. Cases are shared equally."""
    orders = [rng.permutation(model.design.shape[0]) for _ in range(count)]
    if (cases := model.null.cases) is not None:
        # The roll lets an odd case fall into either half.
        orders = [np.roll(order[np.argsort(cases[order], kind="stable")], rng.integers(2)) for order in orders]
    return [(np.sort(order[1::2]), np.sort(order[::2])) for order in orders]


def first_to_enter_splits(model: JointModel, count: int, size: int, rng: np.random.Generator) -> list[Split]:
    """Splits that select the first `size` variables to enter the lasso."""
    halves = draw_halves(model, count, rng)
    selected = first_to_enter(
        model.design, model.response, [half for half, _ in halves], size, label="Sample splits", name=model.key
    )
    return [Split(rows, variables) for (_, rows), variables in zip(halves, selected, strict=True)]


def cross_validated_splits(model: JointModel, count: int, rng: np.random.Generator) -> list[Split]:
    """Splits that select by the cross-validated lasso. The variables come largest first."""
    halves = draw_halves(model, count, rng)
    work = partial(_select, model, [half for half, _ in halves], rng.spawn(count))
    selected = stream_job(work, range(count), name=f"splits {model.key}", label="Sample splits")
    return [Split(rows, *own) for (_, rows), own in zip(halves, selected, strict=True)]


def _select(model: JointModel, halves: list[IntArray], folds: list[np.random.Generator], split: int) -> Arrays:
    problem = Problem(model.design.take(halves[split]), model.response[halves[split]])
    (fit,) = fit_lasso([problem], cross_validate([problem], folds[split]).one_standard_error)
    order = np.argsort(-np.abs(fit.coefficients))
    return [fit.variables[order], fit.coefficients[order]]


@dataclass(frozen=True, eq=False)
class MultiSplit:
    """The fits on the test halves: one row per split and one column for each of the `variables` ever tested.

    An entry is NaN where the split did not test the variable. Estimates are per standard deviation. `priors` are the
    lasso's coefficients on the other half, and None for the textbook's equal shares of the level.
    """

    model: JointModel
    variables: IntArray
    estimates: FloatArray
    standard_errors: FloatArray
    dofs: FloatArray
    priors: FloatArray | None
    rule: SplitRule
    doubts: dict[int, Doubt]

    @classmethod
    def of(
        cls, model: JointModel, count: int, rule: SplitRule, rng: np.random.Generator, *, textbook: bool
    ) -> "MultiSplit":
        """Select and test on `count` splits, and, unless `textbook`, check the findings against their proxies."""
        splits = cross_validated_splits(model, count, rng)
        refits = map_blocks(lambda split: _refit(model, split), splits)
        variables = np.unique(
            np.concatenate([split.variables[tested] for split, (tested, *_) in zip(splits, refits, strict=True)])
        )
        estimates, errors, dofs, priors = np.full((4, count, len(variables)), np.nan)
        for row, (split, (tested, *values)) in enumerate(zip(splits, refits, strict=True)):
            columns = np.searchsorted(variables, split.variables[tested])
            estimates[row, columns], errors[row, columns], dofs[row, columns] = values
            priors[row, columns] = np.asarray(split.coefficients)[tested]
        fitted = cls(model, variables, estimates, errors, dofs, None if textbook else priors, rule, {})
        if textbook:
            return fitted
        # Measurements, unlike genotypes, seldom have close proxies by the dozen.
        candidates = variables[fitted._aggregate(fitted.split_p) < 1]
        return replace(fitted, doubts=doubts(model, candidates, rng, lenient=not model.genotypes))

    @cached_property
    def split_p(self) -> FloatArray:
        """Each split's own p-values."""
        return np.asarray(np.maximum(2 * stdtr(self.dofs, -np.abs(self.estimates / self.standard_errors)), SMALLEST_P))

    def p_values(self) -> FloatArray:
        """Aggregated over the splits."""
        return np.maximum(self._aggregate(self.split_p), self._floors)

    def adjusted(self) -> FloatArray:
        """The family-wise p-values. Each split shares its level among its variables before they are aggregated.

        The selecting half is independent of the test, so it may set the shares, and the side on which each is spent.
        """
        shared = self.split_p * np.count_nonzero(~np.isnan(self.split_p), axis=1, keepdims=True)
        if self.priors is not None:
            shares = np.abs(self.priors) / np.nansum(np.abs(self.priors), axis=1, keepdims=True)
            shared = np.where(self.priors * self.estimates > 0, self.split_p / 2 / shares, 1)
        aggregated = self._aggregate(shared)
        adjusted = np.maximum(aggregated, self.p_values())
        # Any finding could be a proxy, so the check pays for their number.
        return np.minimum(1, np.maximum(adjusted, self._floors * max(1, int(np.sum(aggregated < 1)))))

    def group_p(self, variables: IntArray) -> float:
        """The p-value of the hypothesis that none of these columns has an effect, by Bonferroni in each split."""
        members = self.model.whole_sets(variables)
        p = self.split_p[:, np.isin(self.variables, members)]
        combined = float(self._aggregate(np.fmin.reduce(p, axis=1, initial=np.nan) * np.sum(~np.isnan(p), axis=1)))
        held = [self.doubts[j] for j in self.doubts.keys() & set(members.tolist())]
        floor = min((0 if np.isin(doubt.rivals, members).all() else doubt.p for doubt in held), default=0)
        return min(1.0, max(combined, floor * len(held)))

    @cached_property
    def _floors(self) -> FloatArray:
        return np.array([self.doubts[j].p if j in self.doubts else 0.0 for j in self.variables])

    def interval(self, alpha: float) -> tuple[FloatArray, FloatArray]:
        """The values that the aggregated test rejects from neither side. Seldom selected variables have no limits."""
        bounded = self._aggregate(0 * self.split_p) <= alpha
        # The upper limits are the lower limits of the negated estimates.
        estimates = np.hstack([self.estimates[:, bounded], -self.estimates[:, bounded]])
        errors, dofs = np.tile(self.standard_errors[:, bounded], 2), np.tile(self.dofs[:, bounded], 2)
        tested, p = ~np.isnan(estimates), np.ones(estimates.shape)
        centre, unit = np.fmax.reduce(estimates, axis=0), np.fmin.reduce(errors, axis=0)
        low, high = np.zeros(len(centre)), np.full(len(centre), 20.0)  # the limit is centre − unit · sinh(this)
        for _ in range(22):
            middle = (low + high) / 2
            statistics = (estimates - centre + unit * np.sinh(middle)) / errors
            p[tested] = 2 * stdtr(dofs[tested], -statistics[tested])
            rejected = self._aggregate(p) <= alpha
            low, high = np.where(rejected, low, middle), np.where(rejected, middle, high)
        limits = np.full((2, len(self.variables)), -np.inf)
        limits[:, bounded] = (centre - unit * np.sinh(high)).reshape(2, -1)
        ends = np.array([limits[0], -limits[1], np.where(self._floors > alpha, 0, np.nan)])
        return np.fmin.reduce(ends), np.fmax.reduce(ends)

    def _aggregate(self, p_values: FloatArray) -> FloatArray:
        return aggregate_splits(np.fmin(p_values, 1), rule=self.rule)


def _refit(model: JointModel, split: Split) -> tuple[IntArray, FloatArray, FloatArray, float]:
    """Least squares or Firth's regression: the tested variables' places, estimates, standard errors, and the dof."""
    cases = model.cases
    design = model.design if cases is None else model.plain
    covariates = orthonormal_basis(design.covariates[split.rows])
    free, room = covariates.shape[1], len(split.rows) - covariates.shape[1]
    variables = split.variables[: max(0, 2 * room // 3 if cases is None else room // 3)]
    columns = np.column_stack([covariates, design.columns(variables).T[split.rows]])
    # A variable that this half can't tell from the others is not tested, though one of them stays in the model.
    basis, triangle = np.linalg.qr(columns)
    kept = np.abs(np.diag(triangle)) > 1e-6 * np.linalg.norm(columns, axis=0).clip(1e-3)
    distinct = np.ones(len(kept), bool)
    if not kept.all():
        basis, triangle = np.linalg.qr(columns[:, kept])
        distinct = np.abs(solve_triangular(triangle, basis.T @ columns[:, ~kept])).max(axis=1) < 1e-6
    if cases is None:
        response, dof = model.response[split.rows], float(len(basis) - len(triangle))
        fitted = response @ basis
        inverse = np.linalg.inv(triangle)
        errors = np.linalg.norm(inverse, axis=1) * np.linalg.norm(response - basis @ fitted) / np.sqrt(max(dof, 1))
    else:
        predictor, dof = fit_logistic(cases[split.rows], basis, firth=True).predictor, 1e12
        fitted, inverse = predictor @ basis, np.linalg.inv(triangle)
        covariance = np.linalg.inv(basis.T * mean_and_weight(predictor)[1] @ basis)
        errors = np.sqrt(np.einsum("ij,ij->i", inverse @ covariance, inverse))
    tested = distinct[free:]
    return np.flatnonzero(kept[free:])[tested], (inverse @ fitted)[free:][tested], errors[free:][tested], dof
