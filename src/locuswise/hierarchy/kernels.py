"""Loops over a chromosome's variants, which the walk runs for every group."""

import numpy as np

from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.jit import kernel


@kernel
def largest_among(values: FloatArray, chosen: BoolArray) -> int:
    """Where the largest of the chosen values first is. None may be negative, and if all are 0 the answer is 0."""
    bits, largest = values.view(np.int64), 0  # as integers they keep their order, and their maximum vectorises
    for i in range(len(bits)):
        largest = max(largest, bits[i] * chosen[i])
    first = len(bits)
    for i in range(len(bits)):
        first = min(first, i if bits[i] * chosen[i] == largest else len(bits))
    return first


@kernel
def set_hash(members: IntArray) -> tuple[int, int]:
    """128 bits that tell a set of indices from any other: two sums of well-mixed words."""
    first = second = np.uint64(0)
    for i in range(len(members)):
        word = np.uint64(members[i] + 1) * np.uint64(0x9E3779B97F4A7C15)
        word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        first += word ^ word >> np.uint64(31)
        word = (word ^ word >> np.uint64(33)) * np.uint64(0xFF51AFD7ED558CCD)
        second += word ^ word >> np.uint64(33)
    return np.int64(first), np.int64(second)  # type: ignore[return-value]


@kernel
def leaf_spans(pairs: IntArray) -> tuple[IntArray, IntArray]:
    """Where each leaf, and then each cluster that a row of `pairs` merges, starts in the dendrogram; and its size."""
    count = len(pairs) + 1
    start, size = np.zeros(2 * count - 1, np.intp), np.ones(2 * count - 1, np.intp)
    for merge in range(count - 1):
        size[count + merge] = size[pairs[merge, 0]] + size[pairs[merge, 1]]
    for merge in range(count - 2, -1, -1):
        start[pairs[merge, 0]] = start[count + merge]
        start[pairs[merge, 1]] = start[count + merge] + size[pairs[merge, 0]]
    return start, size
