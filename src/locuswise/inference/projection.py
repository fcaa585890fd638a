"""Estimates by projection, b_j = β̂_j + z_j'(y − Xβ̂) / z_j'x_j: the de-sparsified lasso and ridge projection."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import ndtri_exp, stdtrit

from locuswise.arrays import FloatArray, IntArray
from locuswise.checkpoints import remembered
from locuswise.errors import InputError
from locuswise.inference.maxima import maximum_test
from locuswise.inference.model import JointModel
from locuswise.inference.ridge import RidgeScores
from locuswise.inference.scores import ScoreVectors, map_vectors
from locuswise.lasso import Design, Fit, Problem, cross_validate, fit_lasso, scaled_lasso
from locuswise.stats.linear import orthonormal_basis
from locuswise.stats.logistic import fit_logistic, mean_and_weight
from locuswise.stats.null import NullModel
from locuswise.stats.tails import log_p_values, p_values
from locuswise.stats.whitening import Whitening

Initial = Literal["cv", "scaled"] | float | FloatArray

_SADDLEPOINT_FROM = 2.5


@dataclass(frozen=True, eq=False)
class InitialFit:
    """The initial `fit` of a least-squares problem: for a binary trait, of the working response at that fit.

    `binary` is then the model whose saddlepoint gives the tails. `sigma` is the noise level, if the fit has its own.
    `flattening` is the factor by which the shrinkage of a logistic fit may have made log odds too small.
    """

    design: Design
    response: FloatArray
    fit: Fit
    binary: NullModel | None = None
    sigma: float | None = None
    flattening: float = 1.0


def start(model: JointModel, initial: Initial, rng: np.random.Generator) -> InitialFit:
    """Fit the lasso: cross-validated by the one-standard-error rule, scaled, at a penalty, or as given."""
    cases, sigma = model.cases, None
    problem = Problem(model.design, model.response) if cases is None else Problem(model.plain, cases, logistic=True)
    if isinstance(initial, np.ndarray):
        fit = _given(problem, initial)
    elif initial == "scaled":
        if cases is not None:
            raise InputError(f"the scaled lasso estimates a noise level, which the binary {model.name} does not have.")
        fit, sigma = scaled_lasso([problem])[0]
    elif initial == "cv":
        name = f"initial penalty {model.key}"
        (penalty,) = remembered(name, lambda: [np.array(cross_validate([problem], rng).one_standard_error)])
        (fit,) = fit_lasso([problem], penalty)
    else:
        (fit,) = fit_lasso([problem], initial)
    if cases is None:
        return InitialFit(model.design, model.response, fit, None if model.null.cases is None else model.null, sigma)
    mean, weight = mean_and_weight(fit.prediction)
    whitening = Whitening(roots := np.sqrt(weight))
    binary = replace(model.null, whitening=whitening, predictor=fit.prediction)
    flattening, fit = _flattening(problem, fit), fit._replace(prediction=roots * fit.prediction)
    return InitialFit(
        model.plain.whitened(whitening), fit.prediction + (cases - mean) / roots, fit, binary, None, flattening
    )


def _flattening(problem: Problem, fit: Fit) -> float:
    """A step from the lasso divides the score by its mean weight, which is too large: it is less sure than the truth.

    Firth's fit of its leading variables is not shrunk, and stands for the truth.
    """
    design, cases = problem.design, problem.response
    most = int(min(cases.sum(), len(cases) - cases.sum())) // 3
    leading = fit.variables[np.argsort(-np.abs(fit.coefficients))[:most]]
    if not len(leading):
        return 1.0
    basis = orthonormal_basis(np.column_stack([design.covariates, design.columns(leading).T]))
    shrunk, free = (mean_and_weight(p)[1] for p in (fit.prediction, fit_logistic(cases, basis, firth=True).predictor))
    return max(1.0, float(shrunk.mean() / free.mean()))


def _given(problem: Problem, coefficients: FloatArray) -> Fit:
    design = problem.design
    if coefficients.shape != design.scale.shape or not np.isfinite(coefficients).all():
        raise InputError(f"the initial coefficients must be {len(design.scale)} finite numbers, one for each variable.")
    variables = design.variables[coefficients[design.variables] != 0]
    values = coefficients[variables] / design.scale[variables]
    signal = values @ design.columns(variables)
    if problem.logistic:
        return Fit(
            np.nan, variables, values, fit_logistic(problem.response, design.covariates, offset=signal).predictor
        )
    return Fit(np.nan, variables, values, problem.response - design.adjusted(problem.response - signal))


@dataclass(frozen=True)
class Errors:
    """How standard errors are found. `sigma` is a known noise level.

    A lasso with k variables has taken k of the m degrees of freedom from its residual. Bellec & Zhang (2022) show that
    the variance is then m / (m − k) times larger, which covers the lasso's own error, and that the correction is too
    small by that factor. The `dof_adjustment` takes their variance, with Student's tails. It lets the larger correction
    only widen the interval, as in the estimate it raises the family-wise error on real designs.
    """

    sigma: float | None = None
    robust: bool = False
    dof_adjustment: bool = True


def project(
    design: Design, scores: ScoreVectors, responses: FloatArray, fits: Sequence[Fit], errors: Errors
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """For each row of `responses`: the estimates per standard deviation, their standard errors, and σ̂."""
    residuals = responses - [fit.prediction for fit in fits]
    left = np.maximum(design.dof - np.array([[len(fit.variables)] for fit in fits]), 1)
    inflation = design.dof / left if errors.dof_adjustment else np.ones_like(left)
    sigma = np.linalg.norm(residuals, axis=1, keepdims=True) / np.sqrt(left)
    sigma = np.full_like(sigma, errors.sigma) if errors.sigma else sigma
    estimates = scores.dot(residuals) / scores.alignments
    for row, fit in zip(estimates, fits, strict=True):
        row[fit.variables] += fit.coefficients
    if not errors.robust:
        return estimates, sigma * np.sqrt(inflation) * (scores.norms / scores.alignments), sigma[:, 0]

    def centred_norms(_: IntArray, vectors: FloatArray) -> FloatArray:
        squares = np.square(residuals) @ np.square(vectors).T - np.square(residuals @ vectors.T) / design.shape[0]
        return np.asarray(np.sqrt(np.maximum(squares, 0)))

    spread = np.full_like(estimates, np.nan)
    spread[:, design.variables] = map_vectors(centred_norms, scores, design.variables)
    return estimates, spread * inflation / scores.alignments, sigma[:, 0]


@dataclass(frozen=True, eq=False)
class Projection:
    """One trait's estimates, per standard deviation and NaN where there is none, with their tests.

    `allowances` are the bounds Δ_j on the bias, in standard errors, which only ridge projection has.
    """

    model: JointModel
    start: InitialFit
    scores: ScoreVectors
    errors: Errors
    estimates: FloatArray
    standard_errors: FloatArray
    sigma: float
    allowances: FloatArray

    @classmethod
    def of(cls, model: JointModel, start: InitialFit, scores: ScoreVectors, errors: Errors) -> "Projection":
        """Correct the initial fit with the scores of its design."""
        design, fit = start.design, start.fit
        if errors.sigma is None and not errors.dof_adjustment:
            errors = replace(errors, sigma=1.0 if start.binary else start.sigma)
        if errors.sigma is None and start.binary:
            # A shrunken fit is less sure of itself than it should be, so its Pearson residuals can look too small.
            # The standard error never falls below the binomial one.
            left = max(design.dof - len(fit.variables), 1)
            observed = np.linalg.norm(start.response - fit.prediction) / np.sqrt(left)
            errors = replace(errors, sigma=float(max(observed, np.sqrt(left / design.dof))))
        estimates, spread, sigma = (part[0] for part in project(design, scores, start.response[None], [fit], errors))
        allowances = np.zeros(len(estimates))
        if isinstance(scores, RidgeScores):
            rate = (np.log(max(2, len(design.variables))) / design.shape[0]) ** 0.45
            allowances = sigma * scores.overlaps * rate / (scores.alignments * spread)
            if errors.dof_adjustment:  # the lasso errs further between variables that are nearly alike
                allowances /= np.sqrt(np.maximum(1 - scores.likeness**2, 1e-12))
            else:
                estimates += scores.shrinkage(fit.coefficients @ design.columns(fit.variables)) / scores.alignments
        return cls(model, start, scores, errors, estimates, spread, float(sigma), allowances)

    @property
    def dof(self) -> float:
        """Of the reference distribution."""
        return max(self.start.design.dof - len(self.start.fit.variables), 1) if self.errors.dof_adjustment else np.inf

    @cached_property
    def log_p(self) -> FloatArray:
        """For a binary trait, a tail is the saddlepoint's wherever that is the heavier, as it is with few cases."""
        statistics = np.sign(self.estimates) * np.maximum(
            np.abs(self.estimates) / self.standard_errors - self.allowances, 0
        )
        log_p, binary = log_p_values(statistics, self.dof), self.start.binary
        far = np.flatnonzero(np.abs(statistics) > _SADDLEPOINT_FROM)
        if binary is not None and len(far):

            def saddlepoint(variables: IntArray, vectors: FloatArray) -> FloatArray:
                return binary.score_log_p(
                    vectors / self.scores.norms[variables, None], statistics[variables], np.ones(len(variables))
                )

            log_p[far] = np.fmax(log_p[far], map_vectors(saddlepoint, self.scores, far))
        return log_p

    @property
    def p_values(self) -> FloatArray:
        return p_values(self.log_p)

    @cached_property
    def deviates(self) -> FloatArray:
        """The absolute normal statistics that have these p-values."""
        return np.asarray(np.abs(ndtri_exp(self.log_p - np.log(2))))

    def interval(self, alpha: float) -> tuple[FloatArray, FloatArray]:
        """The confidence limits at the level 1 − `alpha`."""
        half = (self.allowances - stdtrit(min(self.dof, 1e12), alpha / 2)) * self.standard_errors
        return self.widened(self.estimates - half, self.estimates + half)

    def widened(self, low: FloatArray, high: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Stretch limits by the part of Bellec and Zhang's correction that the estimate leaves out, and away from 0 by
        the start's `flattening`.
        """
        fit, correction = self.start.fit, self.estimates.copy()
        correction[fit.variables] -= fit.coefficients
        missing = correction * len(fit.variables) / self.dof
        missing[missing * self.estimates < 0] = 0  # the lasso shrinks, so the truth is further from 0, not nearer
        low, high = low + np.minimum(missing, 0), high + np.maximum(missing, 0)
        positive, factor = self.estimates > 0, self.start.flattening
        return np.where(positive, low, np.minimum(low, factor * low)), np.where(
            positive, np.maximum(high, factor * high), high
        )

    def group_p(self, variables: IntArray, *, draws: int = 10_000, seed: int = 0) -> float:
        """The p-value, by the largest statistic, of the hypothesis that none of these columns has an effect.

        The textbook's ridge projection adds Δ_j inside the null maximum. Otherwise each statistic pays for its own Δ_j,
        so that one pair of nearly equal variables can't mask the whole group.
        """
        members = self.model.whole_sets(variables)
        members = members[~np.isnan(self.log_p[members])]
        if not len(members):
            return 1.0
        statistics, shifts = self.deviates[members], np.zeros_like(self.allowances[members])
        if self.allowances[members].any() and not self.errors.dof_adjustment:
            statistics, shifts = np.abs(self.estimates / self.standard_errors)[members], self.allowances[members]
        largest = float(statistics.max())
        bound = min(1.0, float(p_values(log_p_values(np.maximum(largest - shifts, 0))).sum()))
        return maximum_test(self.scores, members, self.start.design.shape[0], largest, shifts, bound, draws, seed)
