"""The leading eigenpairs of a large symmetric matrix."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from locuswise.arrays import FloatArray
from locuswise.errors import ConvergenceError
from locuswise.parallel import slices
from locuswise.stats.lapack import symmetric_eigen

SPARE = 22  # vectors iterated beyond those wanted: convergence depends on the gap to the last of them

_TOLERANCE = 1e-3  # bounds each vector's angle to the true leading subspace
_BLOCKS_BEFORE_RESTART = 10
_BULK = 1.2  # times the last eigenvalue of the block


class Spectrum(NamedTuple):
    """Eigenvalues in descending order, and their eigenvectors as columns."""

    values: FloatArray
    vectors: FloatArray

    def leading(self, count: int) -> "Spectrum":
        """The first `count` pairs in double precision, but none whose eigenvalue is 0 up to rounding."""
        noise = 100 * np.finfo(self.values.dtype).eps * self.values[:1].sum()
        count = min(count, int(np.sum(self.values > noise)))
        vectors = self.vectors[:, :count].astype(np.float64)
        largest = vectors[np.argmax(np.abs(vectors), axis=0), np.arange(count)]
        return Spectrum(self.values[:count].astype(np.float64), vectors * np.sign(largest))


def leading_eigenpairs(matrix: FloatArray, count: int, start: FloatArray | None = None, width: int = 0) -> Spectrum:
    """At least `count` converged pairs (or all n), then rougher ones up to `width`, which make a good `start`."""
    n, width = len(matrix), max(width, count + SPARE)
    if n > 2 * _BLOCKS_BEFORE_RESTART * width:
        if start is None:
            start = np.random.default_rng(0).standard_normal((n, width))
        return block_lanczos(lambda rows: rows @ matrix, start.astype(matrix.dtype), count)
    values, vectors = symmetric_eigen(matrix)
    return Spectrum(values, vectors.T)


def block_lanczos(
    multiply: Callable[[FloatArray], FloatArray], start: FloatArray, count: int, *, rough: bool = False
) -> Spectrum:
    """Thick-restart block Lanczos with full reorthogonalisation. `multiply` maps vectors, one in each row.

    `rough` is for dear products. It stops at the first restart if the pairs that are still moving lie in the bulk of
    the spectrum, where they are noise that no correction depends on.
    """
    n, width = start.shape
    capacity = _BLOCKS_BEFORE_RESTART * width
    basis, images = np.empty((2, capacity, n), start.dtype)
    projected = np.empty((capacity, capacity), start.dtype)
    rng = np.random.default_rng(0)
    block, size = _orthonormal_rows(start.T, basis[:0], rng), 0
    for step in range(1, 1000):
        new, size = slice(size, size + width), size + width
        basis[new], images[new] = block, multiply(block)
        projected[new, :size] = images[new] @ basis[:size].T
        block = _orthonormal_rows(images[new] - projected[new, :size] @ basis[:size], basis[:size], rng)
        if size < capacity and step % (2 if rough else 4):
            continue
        values, mixing = symmetric_eigen(projected[:size, :size])
        residuals = mixing[:count] @ images[:size] - values[:count, None] * (mixing[:count] @ basis[:size])
        allowed = _TOLERANCE * (values[:count] - values[width - 1]) + 30 * np.finfo(start.dtype).eps * values[0]
        in_bulk = (rough and size == capacity) & (values[:count] < _BULK * values[width - 1])
        if np.all((np.linalg.norm(residuals, axis=1) <= allowed * (10 if rough else 1)) | in_bulk):
            return Spectrum(values[:width], (mixing[:width] @ basis[:size]).T)
        if size == capacity:
            size = 2 * width
            basis[:size], images[:size] = mixing[:size] @ basis, mixing[:size] @ images
            projected[:size, :size] = np.diag(values[:size])
    raise ConvergenceError("the principal components did not converge; try fewer with --pcs.")


def _orthonormal_rows(rows: FloatArray, basis: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Orthonormal rows that are orthogonal to `basis`. Random ones replace directions that `rows` has run out of."""
    parts = slices(rows.shape[1], 2048)  # in double precision, within the cache
    for _ in range(4):
        squares, directions = np.linalg.eigh(sum(wide @ wide.T for wide in (rows[:, s].astype(float) for s in parts)))
        spent = squares <= 1e-12 * squares[-1]
        mixing, before, rows = (
            (directions / np.sqrt(np.where(spent, 1, squares))).T,
            rows,
            np.empty_like(rows, order="C"),
        )
        for part in parts:
            rows[:, part] = mixing @ before[:, part]
        rows[spent] = rng.standard_normal((spent.sum(), rows.shape[1]))
        overlap = rows @ basis.T
        rows -= overlap @ basis
        if squares[0] > 1e-8 * squares[-1] and np.abs(overlap).max(initial=0) < 1e-4:
            break
    return rows
