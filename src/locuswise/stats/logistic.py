"""Logistic regression on a few columns, by maximum likelihood or with Firth's penalty."""

import math
from typing import NamedTuple

import numpy as np

from locuswise.arrays import FloatArray
from locuswise.errors import ConvergenceError
from locuswise.jit import kernel
from locuswise.stats.vector_kernels import dot

_SMALLEST_WEIGHT = 1e-12  # of samples that the covariates separate


class LogisticFit(NamedTuple):
    """The linear predictor, and the estimate and standard error of the design's last column."""

    predictor: FloatArray
    estimate: float
    standard_error: float


def mean_and_weight(predictor: FloatArray) -> tuple[FloatArray, FloatArray]:
    """μ and μ(1 − μ) at a linear predictor."""
    mean, weight = np.empty((2, len(predictor)))
    _log_partition(np.ascontiguousarray(predictor, np.float64), mean, weight)
    return mean, weight


def fit_logistic(
    cases: FloatArray, design: FloatArray, *, offset: FloatArray | None = None, firth: bool = False
) -> LogisticFit:
    """Newton's method with step halving, for 0/1 `cases` and independent columns.

    Under separation, maximum likelihood stops once the likelihood no longer grows, with a huge standard error.
    With `firth`, the likelihood gains ½ log det(information) (Firth 1993), and the standard error is that of the
    equivalent data with 1 + leverage observations of each sample.
    """
    predictor = np.zeros(len(cases)) if offset is None else np.array(offset, np.float64)
    estimate, variance = _newton(
        np.array(cases, np.float64), np.ascontiguousarray(design.T, np.float64), predictor, firth
    )
    if math.isnan(variance):
        raise ConvergenceError("a logistic regression did not converge; the covariates may determine the trait.")
    return LogisticFit(predictor, estimate, math.sqrt(variance))


@kernel
def _log_partition(predictor: FloatArray, mean: FloatArray, weight: FloatArray) -> float:
    """Σ log(1 + exp(predictor)), with its derivatives into `mean` and `weight`."""
    total, product = 0.0, 1.0
    for i in range(len(predictor)):
        odds = math.exp(-abs(predictor[i]))
        larger = 1 / (1 + odds)
        mean[i] = larger if predictor[i] > 0 else odds * larger
        weight[i] = max(odds * larger * larger, _SMALLEST_WEIGHT)
        total, product = total + max(predictor[i], 0.0), product * (1 + odds)
        if product > 1e100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@kernel
def _inverse_root(columns: FloatArray, weight: FloatArray, work: FloatArray) -> FloatArray:
    """L⁻¹, where LL' = columns · diag(weight) · columns'."""
    q, n = columns.shape
    for c in range(q):
        for i in range(n):
            work[c, i] = columns[c, i] * weight[i]
    information, inverse = np.dot(work, columns.T), np.zeros((q, q))
    for r in range(q):  # Gram–Schmidt on the unit vectors, in the inner product that the information defines
        inverse[r, r], left = 1.0, information[r, r]
        for earlier in range(r):
            along = dot(inverse[earlier], information[r])
            left -= along**2
            for c in range(earlier + 1):
                inverse[r, c] -= along * inverse[earlier, c]
        for c in range(r + 1):
            inverse[r, c] /= math.sqrt(max(left, 1e-14 * information[r, r]))
    return inverse


@kernel
def _newton(cases: FloatArray, columns: FloatArray, predictor: FloatArray, firth: bool) -> tuple[float, float]:
    """Move `predictor` to the fit, and return the last coefficient and its variance, or NaN."""
    q, n = columns.shape
    mean, weight, residual, move, work = np.empty(n), np.empty(n), np.empty(n), np.zeros(n), np.empty((q, n))
    estimate, step, decrement, best, gradient = 0.0, 0.0, 0.0, -1e300, np.empty(q)
    for _ in range(50_000):  # near separation, Firth's likelihood can have a plateau that takes thousands of steps
        objective = dot(cases, predictor) - _log_partition(predictor, mean, weight)
        inverse = _inverse_root(columns, weight, work)
        for c in range(q if firth else 0):
            objective -= math.log(inverse[c, c])
        share = -0.5  # a step that lost ground is half taken back
        if objective > best - 1e-9 * (1 + abs(best)):
            best = objective
            for i in range(n):
                residual[i] = move[i] = 0.0
            if firth:
                np.dot(inverse, columns, work)
                for c in range(q):
                    for i in range(n):
                        residual[i] += weight[i] * work[c, i] ** 2
                for i in range(n):
                    weight[i] *= 1 + residual[i]
                inverse = _inverse_root(columns, weight, work)
            for i in range(n):
                residual[i] = cases[i] - mean[i] + residual[i] * (0.5 - mean[i])  # it held the leverage
            for c in range(q):
                gradient[c] = dot(columns[c], residual)
            steps, decrement, reach = np.zeros(q), 0.0, 5.0
            for r in range(q):
                along = dot(inverse[r], gradient)
                decrement += along**2
                for c in range(q):
                    steps[c] += along * inverse[r, c]
            for c in range(q):
                for i in range(n):
                    move[i] += steps[c] * columns[c, i]
            for i in range(n):
                reach = max(reach, abs(move[i]))
            share, step = 5 / reach, steps[q - 1]
        estimate += share * step
        step *= abs(share)
        for i in range(n):
            predictor[i] += share * move[i]
            move[i] *= abs(share)
        if share > 0 and decrement < 1e-8:
            return estimate, inverse[q - 1, q - 1] ** 2
    return math.nan, math.nan
