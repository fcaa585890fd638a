"""Any real values, held in an array."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from locuswise.arrays import FloatArray, IntArray
from locuswise.matrix import dense_kernels as kernels
from locuswise.matrix.protocol import Columns, Moments
from locuswise.matrix.tiled import TiledMatrix, read_only
from locuswise.parallel import map_blocks, slices


class StoredValues(TiledMatrix):
    """`data` is p × n. A value of 1 is stored as `steps`, and a missing one as NaN or as `gap`."""

    def __init__(self, data: NDArray[Any], steps: float = 1.0, gap: float = np.nan) -> None:
        super().__init__(data.shape[1], len(data))
        self._data, self._steps, self._gap = read_only(data), float(steps), float(gap)

    def centred(self, columns: Columns, dtype: DTypeLike = np.float64) -> FloatArray:
        _, mean, squares = self.moments.take(columns)
        out, units = np.empty((len(mean), self.shape[0]), dtype), (squares > 0) / self._steps
        kernels.centre(
            self._data, self._stored_columns(columns), *self._subset, self._gap, mean * self._steps, units, out
        )
        return out

    def _read(self, stored_columns: IntArray, dtype: DTypeLike) -> FloatArray:
        stored = (
            self._data[stored_columns] if self._rows is None else self._data[stored_columns].take(self._rows, axis=1)
        )
        tile: FloatArray = stored.astype(dtype, copy=False)
        if not np.isnan(self._gap):
            tile /= self._steps
            np.copyto(tile, np.nan, where=stored == self._gap)
        return tile

    def _measure(self, columns: slice) -> Moments:
        out = np.empty((3, columns.stop - columns.start))
        kernels.measure(self._data, self._columns[columns], *self._subset, self._gap, out)
        return Moments(out[0].astype(np.int64), out[1] / self._steps, out[2] / self._steps**2)


class DenseMatrix(StoredValues):
    """An n × p array with NaN for missing values. Floats in Fortran order are not copied, so they may be mapped."""

    def __init__(self, values: NDArray[Any]) -> None:
        dtype = np.dtype(np.float32 if np.can_cast(values.dtype, np.float32) else np.float64)
        data = values.T
        if data.dtype != dtype or not data.flags.c_contiguous:
            data = np.empty(data.shape, dtype)

            def transpose(columns: slice) -> None:
                for rows in slices(len(values), 256):  # within the cache
                    data[columns, rows] = values[rows, columns].T

            map_blocks(transpose, slices(len(data), 256))
        super().__init__(data)
