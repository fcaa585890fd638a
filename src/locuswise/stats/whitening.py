"""Linear maps that make samples uncorrelated and of equal variance."""

from dataclasses import dataclass

import numpy as np

from locuswise.arrays import FloatArray
from locuswise.stats.lapack import inverse_cholesky, symmetric_eigen, times_triangle


@dataclass(frozen=True, eq=False)
class Whitening:
    """`T = diag(after) · rotation · diag(before)`, with T'T the inverse covariance up to σ². None is the identity.

    The rotation is the inverse of a Cholesky factor, or, if there is an `after`, a kinship's eigenvectors as rows.
    """

    before: FloatArray | None = None
    rotation: FloatArray | None = None
    after: FloatArray | None = None

    def apply(self, values: FloatArray) -> FloatArray:
        """T·values, for n or n × m values, in their precision."""
        return _scaled(self.rotate(values), self.after)

    def rotate(self, values: FloatArray) -> FloatArray:
        """`apply` without its last scaling: the costly part, which traits with one eigendecomposition share."""
        return self._rotated(_scaled(values, self.before), transpose=False)

    def transpose(self, values: FloatArray) -> FloatArray:
        """T'·values."""
        return _scaled(self._rotated(_scaled(values, self.after), transpose=True), self.before)

    def _rotated(self, values: FloatArray, *, transpose: bool) -> FloatArray:
        if self.rotation is None:
            return values
        if self.after is None:
            rows = times_triangle(self.rotation, values.T, transpose=transpose)
        else:
            rows = values.T.astype(self.rotation.dtype, copy=False) @ (self.rotation if transpose else self.rotation.T)
        return rows.T.astype(values.dtype, copy=False)


class Tile:
    """Vectors, one in each row, to be whitened for several traits. Those that share a rotation share its cost."""

    def __init__(self, rows: FloatArray) -> None:
        self._rows, self._rotated, self._last = rows, rows, Whitening()

    def whitened(self, whitening: Whitening) -> FloatArray:
        """Read-only, in the tile's precision."""
        return _scaled(self.rotated(whitening).T, whitening.after).T

    def rotated(self, whitening: Whitening) -> FloatArray:
        """The same without the last scaling."""
        if whitening.rotation is not self._last.rotation or whitening.before is not self._last.before:
            self._rotated, self._last = whitening.rotate(self._rows.T).T, whitening
        return self._rotated


def _scaled(values: FloatArray, factors: FloatArray | None) -> FloatArray:
    return values if factors is None else (values.T * factors.astype(values.dtype)).T


class Kinship:
    """A kinship matrix K, to whiten by I + τK for several τ.

    With `shared`, one eigendecomposition serves every τ and every trait. That costs about as much as five Cholesky
    factors, and makes each product twice as dear, so a lone trait is quicker without.
    """

    def __init__(self, matrix: FloatArray, *, shared: bool = False) -> None:
        self.matrix = matrix
        self._eigenvalues: FloatArray | None = None
        self.eigenvectors: FloatArray | None = None
        if shared:
            self._eigenvalues, self.eigenvectors = symmetric_eigen(matrix)

    def whitening(self, ratio: float) -> tuple[Whitening, float]:
        """The whitening of I + ratio·K, and the trace of its inverse. If shared, it follows the `eigenvectors`."""
        if self._eigenvalues is not None:
            precisions = 1 / (1 + ratio * np.maximum(self._eigenvalues, 0, dtype=np.float64))
            return Whitening(None, None, np.sqrt(precisions)), float(precisions.sum())
        covariance = self.matrix * self.matrix.dtype.type(ratio)
        covariance[np.diag_indices_from(covariance)] += 1
        inverse = inverse_cholesky(covariance)
        return Whitening(None, inverse), float(np.einsum("ij,ij->i", inverse, inverse).sum(dtype=np.float64))
