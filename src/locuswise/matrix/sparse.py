"""Mostly zeros, in SciPy's compressed columns."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from locuswise.arrays import FloatArray, IntArray
from locuswise.matrix.tiled import TiledMatrix


class SparseMatrix(TiledMatrix):
    """An n × p SciPy sparse matrix. An absent entry is 0, and a stored NaN is missing."""

    def __init__(self, values: Any) -> None:
        super().__init__(*values.shape)
        self._by_column = values.T.tocsr().astype(np.float64)
        self._complete = not np.isnan(self._by_column.data).any()

    def _read(self, stored_columns: IntArray, dtype: DTypeLike) -> FloatArray:
        tile: FloatArray = self._by_column[stored_columns].toarray()
        if self._rows is not None:
            tile = tile.take(self._rows, axis=1)
        return tile.astype(dtype, copy=False)

    def crossprod(self, right: FloatArray, *, rough: bool = False) -> FloatArray:
        if not self._complete:
            return super().crossprod(right, rough=rough)
        # Centring R instead of X gives the same product, and keeps X sparse.
        spread = np.zeros((self._n_stored, right.shape[1]))
        spread[slice(None) if self._rows is None else self._rows] = right - right.mean(axis=0)
        product: FloatArray = self._by_column[self._columns] @ spread
        product[self.moments.sum_squares == 0] = 0
        return product
