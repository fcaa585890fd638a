"""Textbook versions of the single-variant tests."""

import numpy as np
from scipy import optimize, stats
from scipy.special import expit


def impute(X):
    return np.where(np.isnan(X), np.nanmean(X, axis=0), X)


def leading_pcs(X, k):
    return np.linalg.svd(X, full_matrices=False)[0][:, :k]


def least_squares(y, design, x):
    """The estimate, standard error and p-value of x."""
    full = np.column_stack([design, x])
    coefficients, squares, rank, _ = np.linalg.lstsq(full, y)
    error = np.sqrt(squares[0] / (len(y) - rank) * np.linalg.inv(full.T @ full)[-1, -1])
    return coefficients[-1], error, 2 * stats.t.sf(abs(coefficients[-1] / error), len(y) - rank)


def reml_gls(y, design, x, kinship, tested_kinship=None):
    """Heritability by REML without x, then generalised least squares, under `tested_kinship` if it is given."""

    def whitened(h, kinship, *arrays):
        factor = np.linalg.cholesky(h * kinship + (1 - h) * np.eye(len(y)))
        return factor, *(np.linalg.solve(factor, array) for array in arrays)

    def deviance(h):
        factor, wy, wd = whitened(h, kinship, y, design)
        log_determinants = 2 * np.log(np.diag(factor)).sum() + np.linalg.slogdet(wd.T @ wd)[1]
        return log_determinants + (len(y) - design.shape[1]) * np.log(np.linalg.lstsq(wd, wy)[1][0])

    h = optimize.minimize_scalar(deviance, bounds=(1e-3, 0.999), method="bounded").x
    return least_squares(*whitened(h, kinship if tested_kinship is None else tested_kinship, y, design, x)[1:])


def logistic(y, design, *, firth=False):
    """The coefficients and their covariance, by a general optimiser."""

    def information(coefficients):
        mean = expit(design @ coefficients)
        return design.T * (mean * (1 - mean)) @ design

    def loss(coefficients):
        predictor = design @ coefficients
        penalty = np.linalg.slogdet(information(coefficients))[1] / 2 if firth else 0
        return np.logaddexp(0, predictor).sum() - y @ predictor - penalty

    coefficients = optimize.minimize(loss, np.zeros(design.shape[1]), method="BFGS", jac="3-point", tol=1e-7).x
    return coefficients, np.linalg.inv(information(coefficients))
