"""From a variant's score to its effect, standard error and p-value."""

from typing import NamedTuple

import numpy as np

from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.matrix import Matrix
from locuswise.parallel import slices
from locuswise.stats.logistic import fit_logistic, mean_and_weight
from locuswise.stats.logistic_kernels import refit_rows
from locuswise.stats.null import SADDLEPOINT_FROM, NullModel
from locuswise.stats.tails import log_p_values

_ONE_STEP_ERROR = 0.01  # standard errors
_SEPARATED = 100  # a standard error of this many log odds means that the likelihood has no maximum


class Effects(NamedTuple):
    """For each variant. `log_p` is a natural logarithm; `firth` marks estimates that needed Firth's penalty."""

    beta: FloatArray
    standard_error: FloatArray
    log_p: FloatArray
    firth: BoolArray

    @staticmethod
    def empty(size: int) -> "Effects":
        return Effects(np.full(size, np.nan), np.full(size, np.nan), np.full(size, np.nan), np.zeros(size, bool))

    def put(self, place: slice | IntArray, other: "Effects") -> None:
        self.beta[place], self.standard_error[place], self.log_p[place], self.firth[place] = other


def linear_effects(
    score: FloatArray,
    information: FloatArray,
    residual_squares: FloatArray | float,
    dof: int,
    share: FloatArray | float = 0.0,
    inflation: float = 1.0,
) -> Effects:
    """The t-test of one more variable, after a null model with `dof` degrees of freedom.

    `share` is τ, if the null model's covariance holds τxx' of the tested variant itself. Taking that out leaves the
    estimate and the residuals as they are, and lowers the variance by τ. `inflation` is the null model's.
    """
    beta = score / information
    left = np.maximum(residual_squares - beta * score, 1e-16 * np.abs(residual_squares) + 1e-300)
    standard_error = np.sqrt(left * (inflation / (dof - 1)) * np.maximum(1 / information - share, 1e-16 / information))
    return Effects(beta, standard_error, log_p_values(beta / standard_error, dof - 1), np.zeros(beta.shape, bool))


def logistic_effects(
    matrix: Matrix,
    null: NullModel,
    score: FloatArray,
    information: FloatArray,
    ploidy: int | None,
    share: FloatArray | float = 0.0,
) -> Effects:
    """The score test, by saddlepoint in its tails, and the log odds ratio: in one step where that is close enough.

    `score` is NaN for variants that are not tested. `share` is as in `linear_effects`.
    """
    assert null.predictor is not None
    stretch = 1 / np.maximum(1 - share * information, 1e-6)  # Px grows so when x leaves the covariance
    score, information = score * stretch, information * stretch
    beta, standard_error = score / information, np.sqrt(null.inflation / information)
    z = np.abs(beta) / standard_error
    effects = Effects(beta, standard_error, log_p_values(z), np.zeros(len(z), bool))
    # The one-step error is about z²κ₃/2 + z³κ₄/6, and the largest move of any sample's log odds bounds those cumulants.
    mean, weight = mean_and_weight(null.predictor)
    move = z * standard_error * (np.maximum(matrix.moments.mean, ploidy - matrix.moments.mean) if ploidy else 1e9)
    skew = np.sqrt(weight @ (1 - 2 * mean) ** 2 / weight.sum())
    error = np.maximum(z, 1) * (move * skew / 2 + move**2 / 6)
    doubtful = np.flatnonzero((error > _ONE_STEP_ERROR) | (z > SADDLEPOINT_FROM))
    for part in slices(len(doubtful), min(128, max(8, 2**21 // matrix.shape[0]))):
        chosen = doubtful[part]
        own = matrix.take(columns=chosen)
        effects.put(chosen, full_fits(null, own, score[chosen], information[chosen], stretch[chosen]))
    return effects


def full_fits(
    null: NullModel, matrix: Matrix, score: FloatArray, information: FloatArray, stretch: FloatArray | None = None
) -> Effects:
    """For a few variants: maximum likelihood, or Firth's estimate where there is no maximum.

    Under a mixed model the random effect follows the variant's to first order, and the estimate is always Firth's.
    """
    assert null.cases is not None and null.predictor is not None and null.whitening.before is not None
    mixed, whitened = null.ratio > 0, null.whiten(matrix.centred(slice(None), np.float32))
    if mixed and stretch is not None:
        whitened *= stretch[:, None]
    directions = null.directions(whitened)
    covariates = null.basis[:, : 0 if mixed else None] / null.whitening.before[:, None]
    firth = np.zeros(len(score), bool)
    cases, predictor, rows = (np.ascontiguousarray(a, np.float32) for a in (null.cases, null.predictor, covariates.T))
    fits = refit_rows(cases, predictor, rows, directions, score, information, mixed)
    for j in np.flatnonzero(np.isnan(fits[:, 0])):
        variant = directions[j] if mixed else matrix.centred(slice(j, j + 1))[0]
        reach, fit = np.ptp(variant), None
        design = np.column_stack([covariates, variant / reach])
        of_cases, of_controls = variant[null.cases == 1], variant[null.cases == 0]
        if not mixed and of_cases.max() > of_controls.min() and of_controls.max() > of_cases.min():
            fit = fit_logistic(null.cases, design, offset=null.predictor)
        if fit is None or fit.standard_error > _SEPARATED:
            fit, firth[j] = fit_logistic(null.cases, design, offset=null.predictor, firth=True), not mixed
        fits[j] = fit.estimate / reach, fit.standard_error / reach
    log_p = null.directed_log_p(directions, score, information)
    return Effects(fits[:, 0], fits[:, 1] * np.sqrt(null.inflation), log_p, firth)
