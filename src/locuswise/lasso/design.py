"""The columns that a lasso sees: standardised, perhaps whitened, perhaps on some of the samples."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.matrix import Matrix
from locuswise.matrix.protocol import Columns

_TABLE_ENTRIES = 1 << 20  # a design this small stays in cache, and is solved without returning to Python
_EXPLAINED = 1e-8  # a column that keeps less of its variance than this is a combination of the covariates


def orthonormal_basis(columns: FloatArray) -> FloatArray:
    """A basis of the span of some columns, which may be dependent, zero, and in any units."""
    norms = np.linalg.norm(columns, axis=0)
    vectors, values, _ = np.linalg.svd(columns / np.where(norms > 0, norms, 1), full_matrices=False)
    return vectors[:, values > 1e-9]


@dataclass(frozen=True)
class Design:
    """The centred `matrix`, each column times its `scale`, then `whitening` on the left, then the `rows`.

    A variable of scale 0 never enters a model. `covariates` are never penalised; they have one row per sample of the
    design and are already whitened. `whitening` is a matrix, or a vector that stands for a diagonal one.
    Views keep the scale of the whole sample, which depends on no trait.
    """

    matrix: Matrix
    scale: FloatArray
    covariates: FloatArray
    whitening: FloatArray | None = None
    rows: IntArray | None = None
    parent: "Design | None" = None

    @classmethod
    def of(cls, matrix: Matrix, covariates: FloatArray | None = None, usable: BoolArray | None = None) -> "Design":
        """Scale each column to unit variance given the intercept and the covariates.

        Columns that are constant, or that the covariates explain, are left out with those that are not `usable`.
        """
        n = matrix.shape[0]
        basis = orthonormal_basis(np.ones((n, 1)) if covariates is None else np.column_stack([np.ones(n), covariates]))
        left = total = matrix.moments.sum_squares
        if basis.shape[1] > 1:
            left = total - np.square(matrix.crossprod(basis)).sum(axis=1)
        kept = (left > _EXPLAINED * total) & (True if usable is None else usable)
        return cls(matrix, kept * np.sqrt((n - 1) / np.where(kept, left, 1)), basis * np.sqrt(n))

    @property
    def shape(self) -> tuple[int, int]:
        """Samples and variables."""
        return len(self.covariates), len(self.scale)

    def whiten(self, tile: FloatArray) -> FloatArray:
        """Map vectors over the matrix's samples, one per row, to the design's samples."""
        if self.whitening is not None and self.whitening.ndim == 2:
            whitening = self.whitening if self.rows is None else self.whitening[self.rows]
            return tile @ whitening.T.astype(tile.dtype, copy=False)
        tile = tile if self.whitening is None else tile * self.whitening.astype(tile.dtype, copy=False)
        return tile if self.rows is None else tile.take(self.rows, axis=-1)

    def pull_back(self, tile: FloatArray) -> FloatArray:
        """The transpose of `whiten`: vectors over the design's samples, one per row, to the matrix's samples."""
        if self.rows is not None:
            spread = np.zeros((len(tile), self.matrix.shape[0]))
            spread[:, self.rows] = tile
            tile = spread
        if self.whitening is None:
            return tile
        return tile @ self.whitening if self.whitening.ndim == 2 else tile * self.whitening

    def whitened(self, whitening: FloatArray) -> "Design":
        """The same variables and covariates, with a whitening."""
        covariates = replace(self, whitening=whitening).whiten(self.covariates.T).T
        return Design(self.matrix, self.scale, orthonormal_basis(covariates) * np.sqrt(len(covariates)), whitening)

    def take(self, rows: IntArray) -> "Design":
        """Some of the samples, such as one half of a split."""
        whole = self.parent or self
        rows = rows if self.rows is None else self.rows[rows]
        return replace(whole, covariates=whole.covariates[rows], rows=rows, parent=whole)

    def columns(self, variables: Columns, dtype: type = np.float64) -> FloatArray:
        """One row per variable."""
        if "table" in vars(self) and self.table is not None:
            return np.array(self.table[:, variables].T, dtype, order="C")
        tile = self.whiten(self.matrix.centred(variables, dtype))
        tile *= self.scale[variables, None].astype(dtype)
        return tile

    def crossprod(self, tile: FloatArray) -> FloatArray:
        """The products of vectors over the design's samples, one per row, with every column: m × p."""
        if self.table is not None:
            return tile @ self.table
        return self.matrix.crossprod(self.pull_back(tile).T).T * self.scale

    @cached_property
    def table(self) -> FloatArray | None:
        """The whole design, n × p, if it is small."""
        if self.matrix.shape[0] * self.matrix.shape[1] > _TABLE_ENTRIES:
            return None
        if self.parent is not None and self.parent.table is not None:
            return self.parent.table[self.rows]
        return np.ascontiguousarray(self.columns(slice(None)).T)

    @cached_property
    def longest(self) -> float:
        """The largest norm of a column of the table."""
        assert self.table is not None
        return float(np.sqrt(np.einsum("ij,ij->j", self.table, self.table).max()))
