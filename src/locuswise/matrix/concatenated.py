"""Several matrices of the same samples, side by side."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from locuswise.arrays import FloatArray, IntArray
from locuswise.matrix.protocol import Columns, Matrix, Moments


class ConcatenatedMatrix:
    """Leaves every product to its parts, so that each keeps its own fast path and nothing is copied.

    Column j is column `order[j]` of the parts laid end to end.
    """

    def __init__(self, parts: Sequence[Matrix], order: IntArray | None = None) -> None:
        self._parts = parts
        self._starts = np.cumsum([0, *(part.shape[1] for part in parts)])
        self._order = np.arange(self._starts[-1]) if order is None else order

    @property
    def shape(self) -> tuple[int, int]:
        return self._parts[0].shape[0], len(self._order)

    @cached_property
    def moments(self) -> Moments:
        return Moments.joined((part.moments for part in self._parts), self._starts[-1]).take(self._order)

    def take(self, *, rows: IntArray | None = None, columns: Columns | None = None) -> Matrix:
        if columns is None:
            return ConcatenatedMatrix([part.take(rows=rows) for part in self._parts], self._order)
        pieces = list(self._pieces(columns)) or [(self._parts[0], np.arange(0), np.arange(0))]
        parts = [part.take(rows=rows, columns=own) for part, own, _ in pieces]
        if len(parts) == 1:
            return parts[0]
        return ConcatenatedMatrix(parts, np.argsort(np.concatenate([places for _, _, places in pieces]), kind="stable"))

    def values(self, columns: Columns, dtype: DTypeLike = np.float64) -> FloatArray:
        return self._gather(columns, dtype, lambda part, own: part.values(own, dtype))

    def centred(self, columns: Columns, dtype: DTypeLike = np.float64) -> FloatArray:
        return self._gather(columns, dtype, lambda part, own: part.centred(own, dtype))

    def crossprod(self, right: FloatArray, *, rough: bool = False) -> FloatArray:
        return np.concatenate([part.crossprod(right, rough=rough) for part in self._parts])[self._order]

    def weighted_squares(self, weights: FloatArray) -> FloatArray:
        return np.concatenate([part.weighted_squares(weights) for part in self._parts])[self._order]

    def product(self, right: FloatArray, *, rough: bool = False) -> FloatArray:
        total = np.zeros((self.shape[0], right.shape[1]))
        for part, share in self._shares(right):
            total += part.product(share, rough=rough)
        return total

    def gram(self, weights: FloatArray, dtype: DTypeLike = np.float64) -> FloatArray:
        grams = (part.gram(share, dtype) for part, share in self._shares(weights))
        if (total := next(grams, None)) is None:
            return np.zeros((self.shape[0],) * 2, dtype)
        for gram in grams:
            total += gram
        return total

    def _pieces(self, columns: Columns) -> Iterator[tuple[Matrix, IntArray, IntArray]]:
        """Each part that holds some of `columns`, their numbers there, and their places among `columns`."""
        wanted = self._order[columns]
        owners = np.searchsorted(self._starts, wanted, side="right") - 1
        for owner in np.flatnonzero(np.bincount(owners)).tolist():
            places = np.flatnonzero(owners == owner)
            yield self._parts[owner], wanted[places] - self._starts[owner], places

    def _gather(self, columns: Columns, dtype: DTypeLike, read: Callable[[Matrix, IntArray], FloatArray]) -> FloatArray:
        pieces = list(self._pieces(columns))
        if len(pieces) == 1:
            return read(*pieces[0][:2])
        tile = np.empty((len(self._order[columns]), self.shape[0]), dtype)
        for part, own, places in pieces:
            tile[places] = read(part, own)
        return tile

    def _shares(self, by_column: FloatArray) -> Iterator[tuple[Matrix, FloatArray]]:
        """Deal out an array with a row for each column, skipping the parts that get only zeros."""
        laid_out = np.empty_like(by_column)
        laid_out[self._order] = by_column
        shares = np.split(laid_out, self._starts[1:-1])
        return ((part, share) for part, share in zip(self._parts, shares, strict=True) if share.any())
