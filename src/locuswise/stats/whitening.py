"""Linear maps that make samples uncorrelated and of equal variance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import eigh, lapack

from locuswise.arrays import FloatArray
from locuswise.errors import ConvergenceError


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
        values = _scaled(values, self.before)
        return values if self.rotation is None else _multiplied(self.rotation, values)

    def transpose(self, values: FloatArray) -> FloatArray:
        """T'·values."""
        values = _scaled(values, self.after)
        return _scaled(values if self.rotation is None else _multiplied(self.rotation.T, values), self.before)


def _scaled(values: FloatArray, factors: FloatArray | None) -> FloatArray:
    return values if factors is None else (values.T * factors.astype(values.dtype)).T


def _multiplied(matrix: FloatArray, values: FloatArray) -> FloatArray:
    return (values.T.astype(matrix.dtype, copy=False) @ matrix.T).T.astype(values.dtype, copy=False)


class Kinship:
    """A kinship matrix K, to whiten by I + τK for several τ.

    With `shared`, one eigendecomposition serves every τ and every trait. That costs about as much as fifteen Cholesky
    factors, so a lone trait is quicker without.
    """

    def __init__(self, matrix: FloatArray, *, shared: bool = False) -> None:
        self.matrix = matrix
        self._shared = shared

    def whitening(self, ratio: float) -> tuple[Whitening, float]:
        """The whitening of I + ratio·K, and the trace of that matrix's inverse."""
        if self._shared:
            eigenvalues, rotation = self._spectrum
            precisions = 1 / (1 + ratio * eigenvalues)
            return Whitening(None, rotation, np.sqrt(precisions)), precisions.sum()
        covariance = (self.matrix * self.matrix.dtype.type(ratio)).T
        covariance[np.diag_indices_from(covariance)] += 1
        factorise, invert = lapack.get_lapack_funcs(("potrf", "trtri"), (covariance,))
        factor, failed = factorise(covariance, lower=True, overwrite_a=True)
        if failed:
            raise ConvergenceError("the mixed model's covariance is not positive definite; try --correction loco.")
        inverse, _ = invert(factor, lower=True, overwrite_c=True)
        return Whitening(None, inverse), np.einsum("ij,ij->j", inverse, inverse).sum(dtype=np.float64)

    @cached_property
    def _spectrum(self) -> tuple[FloatArray, FloatArray]:
        eigenvalues, eigenvectors = eigh(self.matrix, driver="evd", check_finite=False)
        return np.maximum(eigenvalues, 0, dtype=np.float64), eigenvectors.T
