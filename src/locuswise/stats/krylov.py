"""Solve and fit the mixed model when the kinship K can only be multiplied by. Every product serves many columns."""

from collections.abc import Callable

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.errors import ConvergenceError

Multiply = Callable[[FloatArray, IntArray], FloatArray]  # K times each row, given the number of each row's system

_MOST_STEPS = 500
_LARGEST_RATIO = 50  # the steps grow as its root, and a heritability above 0.98 changes no test


def conjugate_gradients(
    multiply: Multiply, ratio: float, right: FloatArray, tolerance: float, start: FloatArray | None = None
) -> FloatArray:
    """Solve (I + ratio·K) x = each row of `right`, until the residual is `tolerance` times as long as that row."""
    solution = np.zeros_like(right) if start is None else start
    residual = right.copy() if start is None else right - start - ratio * multiply(start, np.arange(len(right)))
    direction, squares = residual.copy(), np.einsum("ij,ij->i", residual, residual)
    targets = tolerance**2 * np.einsum("ij,ij->i", right, right)
    for _ in range(_MOST_STEPS):
        active = np.flatnonzero(squares > targets)
        if not len(active):
            return solution
        for row, image in zip(active, multiply(direction[active], active), strict=True):
            image = direction[row] + ratio * image
            step, before = squares[row] / (direction[row] @ image), squares[row]
            solution[row] += step * direction[row]
            residual[row] -= step * image
            squares[row] = residual[row] @ residual[row]
            direction[row] = residual[row] + squares[row] / before * direction[row]
    raise ConvergenceError("the mixed model's equations did not converge; try more --pcs.")


def restricted_ratio(
    multiply: Multiply,
    values: FloatArray,
    probes: FloatArray,
    dof: int,
    bounds: tuple[float, float],
    *,
    known_dispersion: bool,
) -> float:
    """The τ in I + τK that maximises the restricted likelihood. `values` and `probes` have the design projected out.

    One Lanczos run gives Gauss quadratures for y'(I + τK)⁻¹y and, from random probes, for the log determinant, which
    hold for every τ at once (Border & Becker 2019).
    """
    ratios = np.geomspace(bounds[0], min(bounds[1], _LARGEST_RATIO), 2000)
    current = np.vstack([values, probes])
    current /= np.linalg.norm(current, axis=1)[:, None]
    previous, rows = np.zeros_like(current), np.arange(len(current))
    diagonals, couplings, last_best, last_squares = [], [np.zeros(len(current))], np.intp(0), np.zeros(len(ratios))
    for _ in range(_MOST_STEPS):
        image = multiply(current, rows) - couplings[-1][:, None] * previous
        diagonals.append(np.einsum("ij,ij->i", image, current))
        image -= diagonals[-1][:, None] * current
        nodes, weights = _quadrature(np.transpose(diagonals), np.transpose(couplings)[:, 1:])
        spreads = 1 + ratios[:, None, None] * np.maximum(nodes, 0)
        squares = values @ values * (weights[0] / spreads[:, 0]).sum(axis=1)
        determinant = dof * (weights[1:] * np.log(spreads[:, 1:])).sum(axis=2).mean(axis=1)
        best = np.argmin(determinant + (squares if known_dispersion else dof * np.log(squares)))
        # Too few nodes favour the largest τ, so the quadrature must have settled there as well as the estimate.
        if abs(best - last_best) <= 2 and abs(squares[best] - last_squares[best]) < 1e-3 * squares[best]:
            return float(ratios[best])
        last_best, last_squares = best, squares
        couplings.append(np.linalg.norm(image, axis=1))
        previous, current = current, image / np.maximum(couplings[-1], 1e-300)[:, None]
    raise ConvergenceError("the mixed model's heritability did not converge; try more --pcs.")


def _quadrature(diagonals: FloatArray, couplings: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Nodes and weights from tridiagonal matrices, one in each row."""
    steps = np.arange(diagonals.shape[1])
    matrices = np.zeros((len(diagonals), len(steps), len(steps)))
    matrices[:, steps, steps], matrices[:, steps[1:], steps[:-1]] = diagonals, couplings
    nodes, vectors = np.linalg.eigh(matrices)
    return nodes, vectors[:, 0] ** 2
