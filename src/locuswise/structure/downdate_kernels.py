"""The eigenvectors of Λ − zz', which are those of XX' without one column x, in the eigenbasis of XX'."""

import math

import numpy as np

from locuswise.arrays import FloatArray
from locuswise.jit import kernel


@kernel
def _others(offsets: FloatArray, squares: FloatArray, delta: float) -> tuple[float, float]:
    """Σ z² / (offset − δ) − 1, and its derivative."""
    value, slope = -1.0, 0.0
    for pole in range(len(offsets)):
        inverse = 1 / (offsets[pole] - delta)
        value += squares[pole] * inverse
        slope += squares[pole] * inverse * inverse
    return value, slope


@kernel
def downdated_vectors(poles: FloatArray, loadings: FloatArray, out: FloatArray) -> None:
    """Fill `out[j, i]` with the i-th eigenvector for z = `loadings[j]`, of unit length.

    `poles` descend strictly, and no loading is 0. Root i of Σ z² / (λ − μ) = 1 lies between poles i and i + 1. It is
    found as an offset δ from the nearer one, so that it keeps its precision however close it is; that pole's term is
    solved exactly, and the others are linearised.
    """
    offsets, squares = np.empty(len(poles)), np.empty(len(poles))
    for j in range(len(loadings)):
        z = loadings[j]
        for pole in range(len(poles)):
            squares[pole] = z[pole] ** 2
        for i in range(out.shape[1]):
            half = (poles[i] - poles[i + 1]) / 2
            for pole in range(len(poles)):
                offsets[pole] = poles[pole] - poles[i]
            upper = _others(offsets, squares, -half)[0] < 0
            near = i if upper else i + 1
            for pole in range(len(poles)):
                offsets[pole] = poles[pole] - poles[near]
            own, offsets[near] = squares[near], math.inf
            low, high = (-half, 0.0) if upper else (0.0, half)
            delta = 0.0
            for _ in range(200):
                value, slope = _others(offsets, squares, delta)
                if delta:
                    low, high = (delta, high) if value < own / delta else (low, delta)
                # The roots of slope·δ² + linear·δ − own have opposite signs; this form of them does not cancel.
                linear = value - slope * delta
                q = -(linear + math.copysign(math.sqrt(linear**2 + 4 * slope * own), linear)) / 2
                proposal = q / slope if (q < 0) == upper else -own / q
                converged = abs(proposal - delta) <= 1e-7 * abs(proposal)  # convergence is quadratic
                delta = proposal if converged or low < proposal < high else (low + high) / 2
                if converged or high - low <= 1e-15 * abs(delta):
                    break
            offsets[near] = 0.0
            vector, length = out[j, i], 0.0
            for pole in range(len(poles)):
                vector[pole] = z[pole] / (offsets[pole] - delta)
                length += vector[pole] ** 2
            for pole in range(len(poles)):
                vector[pole] /= math.sqrt(length)


@kernel
def nested_projections(grams: FloatArray, products: FloatArray) -> None:
    """Turn `products[j, i, :]`, of some vectors with column i, into those with it made orthonormal to the earlier.

    `grams[j]` is the Gram matrix of the columns, each at most about 1 long. One that the earlier explain gives zeros.
    """
    k = grams.shape[1]
    factor = np.zeros((k, k))
    for j in range(len(grams)):
        for i in range(k):
            for earlier in range(i + 1):
                rest = grams[j, i, earlier]
                for c in range(earlier):
                    rest -= factor[i, c] * factor[earlier, c]
                if earlier < i:
                    factor[i, earlier] = rest * factor[earlier, earlier]
                    for v in range(products.shape[2]):
                        products[j, i, v] -= factor[i, earlier] * products[j, earlier, v]
                else:  # the diagonal holds reciprocals
                    factor[i, i] = 1 / math.sqrt(rest) if rest > 1e-12 else 0.0
            for v in range(products.shape[2]):
                products[j, i, v] *= factor[i, i]
