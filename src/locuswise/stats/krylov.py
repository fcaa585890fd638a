"""Solve (I + τA)x = b and estimate τ, when A can only be multiplied by. Every product serves many right-hand sides."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.errors import ConvergenceError

_MOST_STEPS = 500
_LARGEST_RATIO = 50  # the steps grow as its root, and a heritability above 0.98 changes no test


class Operator(Protocol):
    """Several matrices A. Each row of `rows` belongs to the one with its entry in `numbers`."""

    def multiply(self, rows: FloatArray, numbers: IntArray) -> FloatArray:
        """A times each row."""

    def precondition(self, rows: FloatArray, numbers: IntArray, ratio: float) -> FloatArray:
        """Roughly (I + ratio·A)⁻¹ times each row, by a positive definite matrix."""


def conjugate_gradients(
    operator: Operator, ratio: float, right: FloatArray, targets: FloatArray, start: FloatArray | None = None
) -> FloatArray:
    """Solve for each row of `right`, until the residual times its preconditioned self is within the row's target."""
    active = np.arange(len(right))
    solution = np.zeros_like(right) if start is None else start.copy()
    residual = right.copy() if start is None else right - start - ratio * operator.multiply(start, active)
    direction, squares = np.zeros_like(right), np.ones(len(right))
    for _ in range(_MOST_STEPS):
        for row, guess in zip(active, operator.precondition(residual[active], active, ratio), strict=True):
            before, squares[row] = squares[row], residual[row] @ guess
            direction[row] = guess + squares[row] / before * direction[row]
        if not len(active := np.flatnonzero(squares > targets)):
            return solution
        for row, image in zip(active, operator.multiply(direction[active], active), strict=True):
            image = direction[row] + ratio * image
            step = squares[row] / (direction[row] @ image)
            solution[row] += step * direction[row]
            residual[row] -= step * image
    raise ConvergenceError("the mixed model's equations did not converge; try more --pcs.")


class _Subspaces:
    """For each right-hand side b, orthonormal directions in which its equations are solved for every τ at once.

    With no preconditioner they are Lanczos's. `nodes` are A's eigenvalues there, and `loadings` b's coordinates.
    """

    def __init__(self, operator: Operator, right: FloatArray) -> None:
        self._operator, self._right, self._numbers = operator, right, np.arange(len(right))
        self._directions: list[FloatArray] = []
        self._images: list[FloatArray] = []
        self._projected, self._along = np.empty((len(right), 0, 0)), np.empty((len(right), 0))
        self.nodes, self.loadings, self._vectors = self._along, self._along, self._projected

    def grow(self, ratio: float) -> None:
        """By the preconditioned residuals at this τ."""
        residual = self._right - self.solution(ratio) - ratio * self._combined(self._images, ratio)
        new = self._operator.precondition(residual, self._numbers, ratio)
        before = np.linalg.norm(new, axis=1)
        for direction in self._directions * 2:
            new -= np.einsum("ij,ij->i", direction, new)[:, None] * direction
        lengths = np.linalg.norm(new, axis=1)
        new /= np.where(lengths > 1e-4 * before, lengths, np.inf)[:, None]  # a subspace may have run out of room
        image = self._operator.multiply(new, self._numbers)
        self._directions.append(new.astype(np.float32))
        self._images.append(image.astype(np.float32))
        self._projected = np.pad(self._projected, ((0, 0), (0, 1), (0, 1)))
        self._projected[:, -1] = np.transpose([np.einsum("ij,ij->i", each, image) for each in self._directions])
        self._along = np.column_stack([self._along, np.einsum("ij,ij->i", new, self._right)])
        nodes, self._vectors = np.linalg.eigh(self._projected)
        self.nodes, self.loadings = np.maximum(nodes, 1e-9), np.einsum("ij,ijk->ik", self._along, self._vectors)

    def solution(self, ratio: float) -> FloatArray:
        return self._combined(self._directions, ratio)

    def _combined(self, vectors: list[FloatArray], ratio: float) -> FloatArray:
        total = np.zeros_like(self._right)
        mixing = np.einsum("ijk,ik->ji", self._vectors, self.loadings / (1 + ratio * self.nodes))
        for weights, each in zip(mixing, vectors, strict=True):
            total += weights[:, None] * each
        return total


def restricted_ratio(
    operator: Operator,
    right: FloatArray,
    spectrum: Callable[[FloatArray, FloatArray], tuple[FloatArray, FloatArray]],
    dof: int,
    bounds: tuple[float, float],
    *,
    known_dispersion: bool,
) -> tuple[float, FloatArray]:
    """The τ in I + τK that maximises the restricted likelihood, and the first row's solution there.

    The first row of `right` stands for the trait, and the others for random probes. `spectrum` turns each one's nodes
    and weights under A into those of the trait or probe under K. They are quadratures for y'(I + τK)⁻¹y and for the log
    determinant, which hold for every τ at once (Border & Becker 2019).
    """
    ratios = np.geomspace(bounds[0], min(bounds[1], _LARGEST_RATIO), 2000)
    subspaces, last_best, last_squares = _Subspaces(operator, right), np.searchsorted(ratios, 1), np.zeros(len(ratios))
    for _ in range(_MOST_STEPS):
        subspaces.grow(ratios[last_best])
        nodes, weights = spectrum(subspaces.nodes, subspaces.loadings**2)
        spreads = ratios[:, None, None] * nodes
        squares = np.maximum((weights[0] / (1 + spreads[:, 0])).sum(axis=1), 1e-9 * weights[0].sum())
        determinant = dof * (weights[1:] * np.log1p(spreads[:, 1:])).sum(axis=(1, 2)) / weights[1:].sum()
        best = np.argmin(determinant + (squares if known_dispersion else dof * np.log(squares)))
        # Too few nodes favour the largest τ, so the quadrature must have settled there as well as the estimate.
        if abs(best - last_best) <= 2 and abs(squares[best] - last_squares[best]) < 1e-3 * squares[best]:
            return float(ratios[best]), subspaces.solution(ratios[best])[0]
        last_best, last_squares = best, squares
    raise ConvergenceError("the mixed model's heritability did not converge; try more --pcs.")
