"""Every product of the `Matrix` protocol by BLAS on unpacked tiles: the portable path, and the base of each storage."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from locuswise.arrays import FloatArray, IntArray
from locuswise.matrix.protocol import Columns, Moments
from locuswise.parallel import map_blocks, slices, stream_blocks

_TILE_ENTRIES = 1 << 17  # a double-precision tile stays in a core's own cache
_MEASURED_ENTRIES = 1 << 26
_GRAM_TILE_ENTRIES = 1 << 24  # deep enough that adding up the n × n results costs little


class TiledMatrix(ABC):
    """A view of a storage's rows and columns. A storage has `_read` and `_measure`, and overrides what it can."""

    def __init__(self, n_samples: int, n_variables: int) -> None:
        self._n_stored = n_samples
        self._rows: IntArray | None = None
        self._columns: IntArray = np.arange(n_variables)

    @abstractmethod
    def _read(self, stored_columns: IntArray, dtype: DTypeLike) -> FloatArray:
        """A new C-ordered array, one row per stored column, of the samples `_rows` (None: all); NaN if missing."""

    @abstractmethod
    def _measure(self, columns: slice) -> Moments:
        """Of some of this view's columns. A constant's sum of squares must be exactly 0."""

    @property
    def _subset(self) -> tuple[IntArray, bool]:
        """`_rows` as kernels take it."""
        return np.empty(0, np.intp) if self._rows is None else self._rows, self._rows is not None

    def _stored_columns(self, columns: Columns) -> IntArray:
        return np.ascontiguousarray(self._columns[columns])

    @property
    def shape(self) -> tuple[int, int]:
        return self._n_stored if self._rows is None else len(self._rows), len(self._columns)

    @cached_property
    def moments(self) -> Moments:
        size = int(np.clip(_MEASURED_ENTRIES // max(self.shape[0], 1), 8, 16384))
        return Moments.joined(stream_blocks(self._measure, slices(self.shape[1], size)), self.shape[1])

    def take(self, *, rows: IntArray | None = None, columns: Columns | None = None) -> Self:
        view = copy(self)
        if columns is not None:
            view._columns = self._stored_columns(columns)
            if "moments" in vars(self):
                view.moments = self.moments.take(columns)
        if rows is not None and not np.array_equal(rows, np.arange(self.shape[0])):
            view._rows = np.ascontiguousarray(rows, np.intp) if self._rows is None else self._rows[rows]
            vars(view).pop("moments", None)
        return view

    def values(self, columns: Columns, dtype: DTypeLike = np.float64) -> FloatArray:
        return self._read(self._columns[columns], dtype)

    def centred(self, columns: Columns, dtype: DTypeLike = np.float64) -> FloatArray:
        tile = self.values(columns)
        tile -= self.moments.mean[columns, None]
        if np.any(self.moments.observed[columns] < self.shape[0]):
            np.copyto(tile, 0, where=np.isnan(tile))
        return tile.astype(dtype, copy=False)

    def crossprod(self, right: FloatArray, *, rough: bool = False) -> FloatArray:
        right = right.astype(np.float32 if rough else np.float64, copy=False)
        return self._by_tile(lambda tile: self.centred(tile, right.dtype) @ right, right.shape[1])

    def weighted_squares(self, weights: FloatArray) -> FloatArray:
        return self._by_tile(lambda tile: np.square(self.centred(tile)) @ weights, weights.shape[1])

    def product(self, right: FloatArray, *, rough: bool = False) -> FloatArray:
        _ = self.moments
        used, right = np.flatnonzero(right.any(axis=1)), right.astype(np.float32 if rough else np.float64, copy=False)
        tiles = [used[tile] for tile in slices(len(used), self._tile_width(right.shape[1]))]
        total = np.zeros((self.shape[0], right.shape[1]))
        for part in stream_blocks(lambda tile: self.centred(tile, right.dtype).T @ right[tile], tiles):
            total += part
        return total

    def gram(self, weights: FloatArray, dtype: DTypeLike = np.float64) -> FloatArray:
        n = self.shape[0]
        used = np.flatnonzero(weights)
        total = np.zeros((n, n), dtype)
        for part in slices(len(used), max(256, _GRAM_TILE_ENTRIES // n)):
            tile = self.centred(used[part], dtype)
            tile *= np.sqrt(weights[used[part], None]).astype(dtype)
            total += tile.T @ tile
        return total

    def _tile_width(self, right_hand_sides: int = 1) -> int:
        return max(16, min(right_hand_sides, 256), _TILE_ENTRIES // max(1, self.shape[0]))

    def _tiles(self, right_hand_sides: int = 1) -> list[slice]:
        return slices(self.shape[1], self._tile_width(right_hand_sides))

    def _by_tile(self, compute: Callable[[slice], FloatArray], width: int) -> FloatArray:
        """Stack the p × width result from its tiles."""
        _ = self.moments  # before the threads start, so that they do not each compute it
        result = np.empty((self.shape[1], width))

        def fill(tile: slice) -> None:
            result[tile] = compute(tile)

        map_blocks(fill, self._tiles(width))
        return result


def read_only(data: NDArray[Any]) -> NDArray[Any]:
    """Mapped or not, an array is then one type to Numba, and each kernel compiles once."""
    view = np.ascontiguousarray(data).view()
    view.flags.writeable = False
    return view
