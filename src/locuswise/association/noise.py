"""The standard deviation of the noise in y = Cδ + Xβ + ε, when X has too many columns for least squares."""

from typing import Literal

import numpy as np

from locuswise.arrays import FloatArray
from locuswise.errors import InputError
from locuswise.stats.lapack import symmetric_eigen
from locuswise.stats.linear import orthonormal_basis, residualise
from locuswise.stats.response import Response
from locuswise.structure import Adjustment

NoiseMethod = Literal["scaled-lasso", "dicker", "eigenprism"]


def estimate_noise(adjustment: Adjustment, response: Response, method: NoiseMethod) -> float:
    """The scaled lasso (Sun & Zhang 2012) assumes few effects. The other two allow many, but are noisier."""
    covariates = adjustment.design(response.rows, pcs=False)
    if method == "scaled-lasso":
        from locuswise.lasso import Design, Problem, scaled_lasso

        matrix = adjustment.study.genotypes.matrix.take(rows=response.rows)
        design = Design.of(matrix, covariates, adjustment.testable(response))
        return scaled_lasso([Problem(design, response.values)])[0][1]
    if method not in ("dicker", "eigenprism"):
        raise InputError(f"the noise estimate must be scaled-lasso, dicker or eigenprism, not {method!r}.")
    basis = orthonormal_basis(covariates)
    kinship = adjustment.structure.kinship()[np.ix_(response.rows, response.rows)]
    kinship, values = residualise(residualise(kinship, basis).T, basis), residualise(response.values, basis)
    estimator = dicker_variance if method == "dicker" else eigenprism_variance
    variance = estimator(kinship, values, len(basis) - basis.shape[1])
    if not variance > 0:
        raise InputError(f"the {method} estimate of {response.name}'s noise variance is negative; use scaled-lasso.")
    return float(np.sqrt(variance))


def dicker_variance(kinship: FloatArray, values: FloatArray, n: int) -> float:
    """Dicker's (2014) method of moments for an unknown covariance, from K = XX'/p; both have `n` degrees of freedom."""
    first = np.trace(kinship, dtype=np.float64) / n
    second = np.sum(np.square(kinship, dtype=np.float64)) / n - first**2
    squares = values @ values / n
    return float(squares + n / (n + 1) * first / second * (first * squares - values @ kinship @ values / n))


def eigenprism_variance(kinship: FloatArray, values: FloatArray, n: int) -> float:
    """Σ wᵢ (uᵢ'y)², with the weights that are unbiased and minimise max(Σ w², Σ w²λ²) (Janson et al. 2017)."""
    eigenvalues, vectors = symmetric_eigen(kinship)
    eigenvalues = eigenvalues[:n].astype(np.float64)
    constraints = np.array([np.ones(n), eigenvalues])  # Σ w = 1 and Σ wλ = 0
    low, high = 0.0, 1.0
    for _ in range(40):  # the best mixture of the two norms makes them equal
        mixture = (low + high) / 2
        scaled = constraints / (mixture + (1 - mixture) * eigenvalues**2)
        weights = np.linalg.solve(scaled @ constraints.T, [1, 0]) @ scaled
        low, high = (mixture, high) if weights**2 @ (1 - eigenvalues**2) > 0 else (low, mixture)
    # The covariates' directions have eigenvalue 0, and may have mixed with others that do.
    squares = (vectors @ values) ** 2
    return float(weights @ squares[:n] + weights[-1] * squares[n:].sum())
