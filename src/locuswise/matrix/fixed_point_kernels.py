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


@leaf_kernel
def lay_out_samples(
    right: FloatArray, units: FloatArray, limbs: int, tiled: ByteArray, single: ByteArray, rounded: FloatArray
) -> None:
    """Round a row for each sample. The last columns go to `single`, for `dot_row`, and the others to `tiled`.

    `tiled` is [vector, i % 4, i // 16, lane, i // 4 % 4], and `single` is [column, i // 256, i % 4, limb, i // 4 % 64].
    `rounded` is [panel, sample, column in the panel], with a last row for the sums.
    """
    n, width = right.shape
    n_tiled, panel = width - len(single), rounded.shape[2]
    for c in range(width):
        values, column, total = rounded[c // panel], np.uint64(c % panel), 0
        for i in range(n):
            integer = int(np.rint(right[i, c] / units[c]))
            values[np.uint64(i), column], total = integer * units[c], total + integer
            for place in range(limbs):
                if c < n_tiled:
                    lane = np.uint64(c * limbs + place)
                    tiled[lane // np.uint64(LANES), i & 3, i >> 4, lane % np.uint64(LANES), i >> 2 & 3] = _limb(
                        integer, place
                    )
                else:
                    single[c - n_tiled, i >> 8, i & 3, place, i >> 2 & 63] = _limb(integer, place)
        values[n, column] = total * units[c]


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
