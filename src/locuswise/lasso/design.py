"""The columns that a lasso sees: standardised, perhaps whitened, perhaps on some of the samples."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.matrix import Matrix
from locuswise.matrix.protocol import Columns
from locuswise.stats.linear import orthonormal_basis, residualise
from locuswise.stats.whitening import Whitening

TABLE_ENTRIES = 1 << 20  # a design this small stays in cache, and is solved without returning to Python
_FEW_COLUMNS, _TALL_TABLE_ENTRIES = 192, 1 << 24  # so few would all be in a working set anyway
_EXPLAINED = 1e-8  # a column that keeps less of its variance than this is a combination of the covariates


@dataclass(frozen=True, eq=False)
class Design:
    """The centred `matrix`, each column times its `scale`, then `whitening` on the left, then the `rows`.

    A variable of scale 0 never enters a model. `covariates` are never penalised; they have one row per sample of the
    design and are already whitened. Views keep the scale of the whole sample, which depends on no trait.
    """

    matrix: Matrix
    scale: FloatArray
    covariates: FloatArray
    whitening: Whitening | None = None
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
        return cls(matrix, np.sqrt((n - 1) / np.where(kept, left, np.inf)), basis * np.sqrt(n))

    @property
    def shape(self) -> tuple[int, int]:
        """Samples and variables."""
        return len(self.covariates), len(self.scale)

    def whiten(self, tile: FloatArray) -> FloatArray:
        """Map vectors over the matrix's samples, one per row, to the design's samples."""
        tile = tile if self.whitening is None else self.whitening.apply(tile.T).T
        return tile if self.rows is None else tile.take(self.rows, axis=-1)

    def pull_back(self, tile: FloatArray) -> FloatArray:
        """The transpose of `whiten`: vectors over the design's samples, one per row, to the matrix's samples."""
        if self.rows is not None:
            spread = np.zeros((len(tile), self.matrix.shape[0]))
            spread[:, self.rows] = tile
            tile = spread
        return tile if self.whitening is None else self.whitening.transpose(tile.T).T

    def whitened(self, whitening: Whitening) -> "Design":
        """The same variables and covariates, with a whitening."""
        basis = orthonormal_basis(whitening.apply(self.covariates))
        return Design(self.matrix, self.scale, basis * np.sqrt(len(basis)), whitening)

    def adjusted(self, tile: FloatArray) -> FloatArray:
        """Vectors over the design's samples, one per row, with the covariates projected out."""
        return residualise(tile.T, self._basis).T

    @cached_property
    def _basis(self) -> FloatArray:
        return orthonormal_basis(self.covariates)

    @cached_property
    def leverages(self) -> FloatArray:
        """Of each sample on the covariates."""
        return np.asarray(np.einsum("ij,ij->i", self._basis, self._basis))

    @property
    def dof(self) -> int:
        """The samples that the covariates leave."""
        return int(self._basis.shape[0] - self._basis.shape[1])

    @cached_property
    def variables(self) -> IntArray:
        """Those that may enter a model."""
        return np.flatnonzero(self.scale)

    def fingerprints(self) -> FloatArray:
        """Two numbers for each column, 2 × p, that in practice identify it given the covariates."""
        n = self.shape[0]
        return self.crossprod(self.adjusted(np.random.default_rng(0).standard_normal((2, n)) / np.sqrt(n)))

    def originals(self) -> IntArray:
        """For each variable, the first one with which it is perfectly correlated given the covariates: often itself."""
        labels = np.zeros(len(self.variables), np.intp)
        for key in np.abs(self.fingerprints()[:, self.variables]):
            order = np.lexsort((key, labels))
            labels[order[1:]], labels[order[:1]] = (
                np.cumsum((np.diff(labels[order]) > 0) | (np.diff(key[order]) > 3e-8)),
                0,
            )
        originals = np.arange(self.shape[1])
        originals[self.variables] = self.variables[np.unique(labels, return_index=True)[1][labels]]
        return originals

    def take(self, rows: IntArray) -> "Design":
        """Some of the samples, such as one half of a split."""
        whole = self.parent or self
        rows = rows if self.rows is None else self.rows[rows]
        return replace(whole, covariates=whole.covariates[rows], rows=rows, parent=whole)

    def columns(self, variables: Columns) -> FloatArray:
        """One row per variable."""
        if "table" in vars(self) and self.table is not None:
            return np.ascontiguousarray(self.table[:, variables].T)
        tile = self.whiten(self.matrix.centred(variables))
        tile *= self.scale[variables, None]
        return tile

    def crossprod(self, tile: FloatArray) -> FloatArray:
        """The products of vectors over the design's samples, one per row, with every column: m × p."""
        if self.table is not None:
            return tile @ self.table
        return self.matrix.crossprod(self.pull_back(tile).T).T * self.scale

    @cached_property
    def table(self) -> FloatArray | None:
        """The whole design, n × p, if it is small."""
        n, p = self.matrix.shape
        if n * p > (TABLE_ENTRIES if p > _FEW_COLUMNS else _TALL_TABLE_ENTRIES):
            return None
        if self.parent is not None and self.parent.table is not None:
            return self.parent.table[self.rows]
        return np.ascontiguousarray(self.columns(slice(None)).T)

    @cached_property
    def screen(self) -> tuple[FloatArray, float]:
        """The table in single precision, and the largest norm of its columns."""
        assert self.table is not None
        single = self.table.astype(np.float32)
        return single, float(np.sqrt(np.einsum("ij,ij->j", single, single).max())) * (1 + 1e-4)
