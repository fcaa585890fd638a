"""Mostly zeros, in SciPy's compressed columns."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from locuswise.arrays import FloatArray, IntArray
from locuswise.matrix.protocol import Moments
from locuswise.matrix.tiled import TiledMatrix

_SPARSE_COST = 300  # of one product in a sparse Gram matrix, against one in BLAS


class SparseMatrix(TiledMatrix):
    """An n × p SciPy sparse matrix. An absent entry is 0, and a stored NaN is missing.

    With none missing, centring the other operand or the result gives the same products, and keeps X sparse.
    """

    def __init__(self, values: Any) -> None:
        super().__init__(*values.shape)
        self._by_column = values.T.tocsr().astype(np.float64)
        self._complete = not np.isnan(self._by_column.data).any()

    def crossprod(self, right: FloatArray, *, rough: bool = False) -> FloatArray:
        if not self._complete:
            return super().crossprod(right, rough=rough)
        return np.asarray(self._varying() @ (right - right.mean(axis=0, dtype=np.float64)))

    def product(self, right: FloatArray, *, rough: bool = False) -> FloatArray:
        if not self._complete:
            return super().product(right, rough=rough)
        combined = self._varying().T @ right
        return np.asarray(combined - combined.mean(axis=0))

    def gram(self, weights: FloatArray, dtype: DTypeLike = np.float64) -> FloatArray:
        view = self._varying() if self._complete else None
        if view is None or _SPARSE_COST * np.mean(np.square(np.diff(view.indptr) / self.shape[0])) > 1:
            return super().gram(weights, dtype)
        gram = (view.T @ view.multiply(weights[:, None])).toarray()
        gram -= gram.mean(axis=0)
        return np.ascontiguousarray(gram - gram.mean(axis=1, keepdims=True), dtype)

    def _measure(self, columns: slice) -> Moments:
        view = self._view(self._columns[columns])
        stored, seen = np.diff(view.indptr), ~np.isnan(view.data)
        column, values = np.repeat(np.arange(len(stored)), stored)[seen], view.data[seen]
        zeros, counts = self.shape[0] - stored, np.bincount(column, minlength=len(stored))
        # Shifting a column with no zeros by one of its values keeps a constant's sum of squares at exactly 0.
        shift = np.zeros(len(stored))
        shift[column] = values * (zeros == 0)[column]
        values = values - shift[column]
        mean = np.bincount(column, values, len(stored)) / np.maximum(zeros + counts, 1)
        squares = np.bincount(column, np.square(values - mean[column]), len(stored)) + zeros * mean**2
        return Moments((zeros + counts).astype(np.int64), mean + shift, squares)

    def _read(self, stored_columns: IntArray, dtype: DTypeLike) -> FloatArray:
        return np.asarray(self._view(stored_columns).toarray(), dtype)

    def _view(self, stored_columns: IntArray) -> Any:
        view = self._by_column[stored_columns]
        return view if self._rows is None else view[:, self._rows]

    def _varying(self) -> Any:
        """This view, one row for each column, with constants as exact zeros."""
        view = self._view(self._columns)
        view.data *= np.repeat(self.moments.sum_squares > 0, np.diff(view.indptr))
        return view
