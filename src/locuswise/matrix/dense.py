"""Any real values, held in an array."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from locuswise.arrays import FloatArray, IntArray
from locuswise.matrix.tiled import TiledMatrix


class DenseMatrix(TiledMatrix):
    """An n × p array with NaN for missing values. It is not copied if it is in Fortran order, so it may be mapped."""

    def __init__(self, values: NDArray[Any]) -> None:
        super().__init__(*values.shape)
        self._by_column = np.ascontiguousarray(values.T)

    def _read(self, stored_columns: IntArray, dtype: DTypeLike) -> FloatArray:
        tile = self._by_column[stored_columns]
        if self._rows is not None:
            tile = tile.take(self._rows, axis=1)
        return tile.astype(dtype, copy=False)
