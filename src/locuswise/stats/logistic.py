"""Logistic regression on a few columns, by maximum likelihood or with Firth's penalty."""

from typing import NamedTuple

import numpy as np

from locuswise.arrays import FloatArray
from locuswise.errors import ConvergenceError

_SMALLEST_WEIGHT = 1e-12  # of samples that the covariates separate


class LogisticFit(NamedTuple):
    """The linear predictor, and the estimate and standard error of the design's last column."""

    predictor: FloatArray
    estimate: float
    standard_error: float


def mean_and_weight(predictor: FloatArray) -> tuple[FloatArray, FloatArray]:
    """μ and μ(1 − μ) at a linear predictor."""
    odds = np.exp(-np.abs(predictor))
    larger = 1 / (1 + odds)
    return np.where(predictor > 0, larger, odds * larger), np.maximum(odds * larger**2, _SMALLEST_WEIGHT)


def fit_logistic(
    cases: FloatArray, design: FloatArray, *, offset: FloatArray | None = None, firth: bool = False
) -> LogisticFit:
    """Newton's method with step halving, for 0/1 `cases` and independent columns.

    Under separation, maximum likelihood stops once the likelihood no longer grows, with a huge standard error.
    With `firth`, the likelihood gains ½ log det(information) (Firth 1993), and the standard error is that of the
    equivalent data with 1 + leverage observations of each sample.
    """
    predictor = np.zeros(len(cases)) if offset is None else offset
    coefficients, step = np.zeros((2, design.shape[1]))
    best = -np.inf
    for _ in range(300):
        trial = predictor + design @ step
        mean, weight = mean_and_weight(trial)
        information = design.T * weight @ design
        objective = cases @ trial - np.sum(np.maximum(trial, 0) + np.log1p(np.exp(-np.abs(trial))))
        objective += firth * np.linalg.slogdet(information)[1] / 2
        if not objective > best - 1e-9:
            step = step / 2
            continue
        predictor, coefficients, best = trial, coefficients + step, objective
        residual = cases - mean
        if firth:
            leverage = weight * np.einsum("ij,ij->i", design @ np.linalg.inv(information), design)
            residual += leverage * (0.5 - mean)
            information = design.T * (weight * (1 + leverage)) @ design
        covariance, gradient = np.linalg.inv(information), residual @ design
        step = covariance @ gradient
        if gradient @ step < 1e-8:
            return LogisticFit(predictor + design @ step, (coefficients + step)[-1], np.sqrt(covariance[-1, -1]))
        step *= min(1, 5 / np.abs(design @ step).max())
    raise ConvergenceError("a logistic regression did not converge; the covariates may all but determine the trait.")
