"""Dosages and polyploid calls, at 16 bits each."""

import numpy as np
from numpy.typing import NDArray

from locuswise.arrays import FloatArray
from locuswise.jit import leaf_kernel
from locuswise.matrix.dense import StoredValues
from locuswise.matrix.tiled import read_only

# Steps per diploid copy: a multiple of 255, 100 and 12, so that BGEN's usual probabilities, dosages with two decimals
# and the calls of common polyploids are exact. Anything else is within 2e-5.
STEPS = 30_600
MISSING = np.iinfo(np.uint16).max


class DosageMatrix(StoredValues):
    """`data` is p × n, as `quantise` makes it, and may be mapped. The largest value stands for `ploidy` copies."""

    def __init__(self, data: NDArray[np.uint16], *, ploidy: int = 2) -> None:
        super().__init__(data, 2 * STEPS / ploidy, MISSING)


def quantise(dosages: FloatArray) -> NDArray[np.uint16]:
    """Encode dosages from 0 to 2, with NaN where missing."""
    values = read_only(dosages).reshape(-1)
    steps = np.empty(dosages.shape, np.uint16)
    _round_to_steps(values, steps.reshape(-1))
    return steps


@leaf_kernel
def _round_to_steps(dosages: FloatArray, out: NDArray[np.uint16]) -> None:
    for i in range(len(out)):
        out[i] = np.int32(np.rint(dosages[i] * np.float32(STEPS))) if dosages[i] == dosages[i] else MISSING
