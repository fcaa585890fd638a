"""Right-hand sides as signed bytes, or *limbs*, in the orders in which the byte dot products read them."""

import numpy as np

from locuswise.arrays import ByteArray, FloatArray
from locuswise.jit import inline_kernel, kernel, leaf_kernel
from locuswise.matrix.simd import LANES


@kernel
def units_of(right: FloatArray, limbs: int) -> FloatArray:
    """What 1 stands for in each column."""
    largest = np.full(right.shape[1], 1e-290)
    for i in range(len(right)):
        for c in range(len(largest)):
            largest[c] = max(largest[c], abs(right[i, c]))
    largest /= 1 << 8 * limbs - 2
    return largest


@inline_kernel
def _limb(integer: int, place: int) -> int:
    """Adding and then flipping the top bits does the carrying."""
    return ((integer + 0x80808080) ^ 0x80808080) >> 8 * place & 255


@kernel
def lay_out_samples(
    right: FloatArray, units: FloatArray, limbs: int, tiled: ByteArray, single: ByteArray, rounded: FloatArray
) -> None:
    """Round a row for each sample. The last columns go to `single`, for `dot_row`, and the others to `tiled`.

    `tiled` is [vector, i % 4, i // 16, lane, i // 4 % 4], and `single` is [column, i // 256, i % 4, limb, i // 4 % 64].
    `rounded` is [panel, sample, column in the panel], with a last row for the sums; it may have only that.
    """
    n, width = right.shape
    n_tiled, panel = width - len(single), rounded.shape[2]
    integers = np.empty(256, np.int64)
    for top in range(0, n, 256):
        for c in range(width):
            values, column, total = rounded[c // panel], np.uint64(c % panel), 0
            for i in range(np.uint64(top), np.uint64(top + 256)):
                integer = int(np.rint(right[i, np.uint64(c)] / units[c]))
                total, integers[i & np.uint64(255)] = total + integer, integer
                if len(values) > 1:
                    values[i, column] = integer * units[c]
            values[len(values) - 1, column] += total * units[c]
            for place in range(limbs):
                vector, lane = divmod(c * limbs + place, LANES)
                for first in range(4):
                    if c < n_tiled:
                        words = tiled[vector, first, top // 16 :]
                        for word in range(16):
                            for byte in range(4):
                                words[word, np.uint64(lane), byte] = _limb(
                                    integers[16 * word + 4 * byte + first], place
                                )
                    else:
                        line = single[c - n_tiled, top // 256, first, place]
                        for byte in range(64):
                            line[byte] = _limb(integers[4 * byte + first], place)


@leaf_kernel
def lay_out_variants(right: FloatArray, units: FloatArray, limbs: int, digits: ByteArray) -> None:
    """Round a row for each variant in place. `digits` is [vector, j // 4, lane, j % 4]."""
    for j in range(len(right)):
        for c in range(len(units)):
            integer = int(np.rint(right[j, c] / units[c]))
            right[j, c] = integer * units[c]
            for place in range(limbs):
                lane = np.uint64(c * limbs + place)
                digits[lane // np.uint64(LANES), j >> 2, lane % np.uint64(LANES), j & 3] = _limb(integer, place)
