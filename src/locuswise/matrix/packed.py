"""Calls of 0, 1 or 2 copies at two bits each, in PLINK's layout."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from locuswise.arrays import ByteArray, FloatArray, IntArray
from locuswise.matrix import byte_products, simd
from locuswise.matrix import packed_kernels as kernels
from locuswise.matrix.protocol import Columns, Moments
from locuswise.matrix.tiled import TiledMatrix, read_only

_FEWEST_FOR_BYTES = 256  # variants in a combination
_COPIES = np.array([2, np.nan, 1, 0])


class PackedMatrix(TiledMatrix):
    """`data` is p × ⌈n/4⌉ bytes, low bits first: 0 is two copies, 1 missing, 2 one copy and 3 none. It may be mapped.

    With `haploid`, code 0 counts as one copy, which suits presence/absence; code 2 then does not occur.
    """

    def __init__(self, data: ByteArray, n_samples: int, *, haploid: bool = False) -> None:
        super().__init__(n_samples, len(data))
        if data.shape[1] != -(-n_samples // 4):
            raise ValueError(f"{n_samples} samples do not pack into {data.shape[1]} bytes")
        self._data, self._unit = read_only(data), 0.5 if haploid else 1.0

    def centred(self, columns: Columns, dtype: DTypeLike = np.float64) -> FloatArray:
        tables = self._unit * _COPIES - self.moments.mean[columns, None]
        tables[:, 1] = 0
        return self._unpack(self._columns[columns], tables.astype(dtype))

    def crossprod(self, right: FloatArray, *, rough: bool = False) -> FloatArray:
        if not self._bytes_pay_off():
            return super().crossprod(right, rough=rough)
        mean = self.moments.mean
        return self._sum_over_samples(right, -mean, np.full_like(mean, self._unit), rough=rough)

    def weighted_squares(self, weights: FloatArray) -> FloatArray:
        if not self._bytes_pay_off():
            return super().weighted_squares(weights)
        mean = self.moments.mean
        return self._sum_over_samples(weights, mean**2, -2 * self._unit * mean, np.full_like(mean, self._unit**2))

    def product(self, right: FloatArray, *, rough: bool = False) -> FloatArray:
        used = np.flatnonzero(right.any(axis=1))
        if len(used) < _FEWEST_FOR_BYTES or not simd.VNNI or not self._bytes_pay_off():
            return super().product(right, rough=rough)
        observed, mean, _ = self.moments.take(used)
        right = right[used]
        operands = (self._unit * right, mean / self._unit, observed < self.shape[0])
        sums = byte_products.sum_over_variants(self._data, self._columns[used], self._mask(), *operands, rough=rough)
        return sums[: self._n_stored] if self._rows is None else sums[self._rows]

    def gram(self, weights: FloatArray, dtype: DTypeLike = np.float64) -> FloatArray:
        # The byte kernel covers every stored sample, and is about four times as fast as BLAS.
        if not simd.VNNI or np.dtype(dtype) != np.float32 or 2 * self.shape[0] < self._n_stored:
            return super().gram(weights, dtype)
        used = np.flatnonzero(weights)
        copies = self.moments.mean[used] / self._unit
        gram = byte_products.uncentred_gram(
            self._data, self._n_stored, self._columns[used], copies, weights[used] * self._unit**2
        )
        kernels.centre_and_mirror(gram)
        if self._rows is not None:
            gram = gram[np.ix_(self._rows, self._rows)]
            kernels.centre_and_mirror(gram)
        return gram

    def _measure(self, columns: slice) -> Moments:
        counts = np.empty((3, columns.stop - columns.start), np.int64)
        kernels.count_codes(self._data, self._columns[columns], self._mask(), counts)
        missing, single, double = counts
        observed, total = self.shape[0] - missing, single + 2 * double
        divisor = np.maximum(observed, 1)
        sum_squares = ((single + 4 * double) * observed - total**2) / divisor
        return Moments(observed, self._unit * total / divisor, self._unit**2 * sum_squares)

    def _read(self, stored_columns: IntArray, dtype: DTypeLike) -> FloatArray:
        return self._unpack(stored_columns, np.tile((self._unit * _COPIES).astype(dtype), (len(stored_columns), 1)))

    def _unpack(self, stored_columns: IntArray, tables: FloatArray) -> FloatArray:
        out = np.empty((len(stored_columns), self.shape[0]), tables.dtype)
        kernels.unpack(self._data, stored_columns, *self._subset, tables, out)
        return out

    def _bytes_pay_off(self) -> bool:
        """The byte kernels cover every stored sample, so unpacking a small subset is quicker."""
        return simd.AVX2 and 16 * self.shape[0] >= self._n_stored

    def _stored(self, values: NDArray[Any]) -> NDArray[Any]:
        """Put rows where their samples are stored, with zeros elsewhere, up to a whole number of vectors."""
        stored = np.zeros((-(-self._n_stored // 256) * 256, *values.shape[1:]), values.dtype)
        stored[slice(self._n_stored) if self._rows is None else self._rows] = values
        return stored

    def _mask(self) -> IntArray:
        """The low bit of each of this view's samples."""
        pairs = self._stored(np.ones(self.shape[0], "<u2"))
        return np.packbits(pairs.view(np.uint8), bitorder="little").view(np.uint64)

    def _sum_over_samples(self, right: FloatArray, *factors: FloatArray, rough: bool = False) -> FloatArray:
        """`factors` are each variant's coefficients of a polynomial in the number of copies."""
        operands = self._data, self._columns, self._mask(), self._stored(right), np.column_stack(factors)
        complete = self.moments.observed.min(initial=self.shape[0]) == self.shape[0]
        return byte_products.sum_over_samples(*operands, complete=complete, rough=rough)


class Packed(NamedTuple):
    """Packed values, whether they were all calls or NaN, and whether any was 2."""

    data: ByteArray
    calls_only: bool
    has_two: bool


def pack_checked(values: NDArray[Any]) -> Packed:
    """Pack p × n values, one row per variant. Anything but 0, 1 and 2 is missing."""
    dtype = values.dtype if values.dtype in (np.uint8, np.int8, np.float32) else np.float64
    data = np.empty((len(values), -(-values.shape[1] // 4)), np.uint8)
    return Packed(data, *kernels.pack_rows(read_only(values.astype(dtype, order="C", copy=False)), data))


def pack(calls: NDArray[Any]) -> ByteArray:
    """`pack_checked` for what is known to be calls."""
    return pack_checked(calls).data
