"""Calls of 0, 1 or 2 copies at two bits each, in PLINK's layout."""

import numpy as np
from numpy.typing import DTypeLike

from locuswise.arrays import ByteArray, FloatArray, IntArray
from locuswise.matrix.tiled import TiledMatrix


class PackedMatrix(TiledMatrix):
    """`data` is p × ⌈n/4⌉ bytes, low bits first: 0 is two copies, 1 missing, 2 one copy and 3 none. It may be mapped.

    With `haploid`, code 0 counts as one copy, which suits presence/absence; code 2 then does not occur.
    """

    def __init__(self, data: ByteArray, n_samples: int, *, haploid: bool = False) -> None:
        super().__init__(n_samples, len(data))
        self._data = data
        self._unit = 0.5 if haploid else 1.0

    def _read(self, stored_columns: IntArray, dtype: DTypeLike) -> FloatArray:
        codes = (self._data[stored_columns][:, :, None] >> np.array([0, 2, 4, 6], np.uint8)) & 3
        codes = codes.reshape(len(stored_columns), 4 * self._data.shape[1])[:, : self._n_stored]
        if self._rows is not None:
            codes = codes.take(self._rows, axis=1)
        return (np.array([2, np.nan, 1, 0]) * self._unit).astype(dtype)[codes]


def pack(calls: np.typing.NDArray[np.generic]) -> ByteArray:
    """Pack p × n calls, one row per variant. Anything but 0, 1 and 2 is missing."""
    codes = np.ones((len(calls), -(-calls.shape[1] // 4) * 4), np.uint8)
    codes[:, calls.shape[1] :] = 0
    for copies, code in enumerate((3, 2, 0)):
        codes[:, : calls.shape[1]][calls == copies] = code
    return codes[:, ::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6
