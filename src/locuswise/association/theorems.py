"""Mai & Alquier's Theorems 1 to 3: what the two corrections do to one coefficient of y = Xβ + ε.

As in the paper, X is used as it is given: nothing is centred or scaled, and there is no intercept.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from locuswise.arrays import FloatArray
from locuswise.errors import InputError


class BiasVariance(NamedTuple):
    """Of the least-squares estimate, with the shape of `k`."""

    bias: FloatArray
    variance: FloatArray


def cpc_bias_variance(X: ArrayLike, beta: ArrayLike, sigma: float, k: ArrayLike, *, variant: int = 0) -> BiasVariance:
    """Theorem 1: adjusted for the k leading left singular vectors of X without the column `variant`."""
    matrix = _matrix(X)
    return _bias_variance(matrix, np.delete(matrix, variant, axis=1), beta, sigma, k, variant)


def psc_bias_variance(X: ArrayLike, beta: ArrayLike, sigma: float, k: ArrayLike, *, variant: int = 0) -> BiasVariance:
    """Theorem 2: adjusted for those of all of X. This follows the paper's appendix; its statement has a wrong sign."""
    matrix = _matrix(X)
    return _bias_variance(matrix, matrix, beta, sigma, k, variant)


def cpc_variance_ratio(X: ArrayLike, k: ArrayLike, *, variant: int = 0) -> FloatArray:
    """Theorem 3: CPC's variance over PSC's, which is at most 1 and depends on neither β nor σ."""
    beta = np.zeros(_matrix(X).shape[1])
    cpc, psc = (theorem(X, beta, 1, k, variant=variant) for theorem in (cpc_bias_variance, psc_bias_variance))
    return cpc.variance / psc.variance


def _matrix(X: ArrayLike) -> FloatArray:
    matrix = np.asarray(X, np.float64)
    if matrix.ndim != 2 or not np.isfinite(matrix).all():
        raise InputError("X must be a matrix of finite numbers.")
    return matrix


def _bias_variance(
    matrix: FloatArray, source: FloatArray, beta: ArrayLike, sigma: float, k: ArrayLike, variant: int
) -> BiasVariance:
    """bias = x'(I − P)X₋₁β₋₁ / D and variance = σ² / D, with D = x'(I − P)x and P on the PCs of `source`."""
    beta, k, most = np.asarray(beta, np.float64), np.asarray(k), min(matrix.shape) - 1
    if beta.shape != matrix.shape[1:]:
        raise InputError(f"beta must have one entry for each of the {matrix.shape[1]} columns of X.")
    if k.dtype.kind not in "iu" or k.min() < 0 or k.max() > most:
        raise InputError(f"k must be a whole number from 0 to {most}.")
    x = matrix[:, variant]
    both = np.column_stack([x, matrix @ beta - x * beta[variant]])
    along = np.linalg.svd(source, full_matrices=False)[0].T @ both
    removed = np.vstack([np.zeros(2), np.cumsum(along[:, :1] * along, axis=0)])
    left, confounded = np.moveaxis(x @ both - removed[k], -1, 0)
    return BiasVariance(confounded / left, sigma**2 / left)
