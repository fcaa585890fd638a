"""Loops over vectors, for kernels in which a call of BLAS would cost more than its work."""

from locuswise.arrays import FloatArray
from locuswise.jit import leaf_kernel


@leaf_kernel
def subtract(target: FloatArray, multiple: float, source: FloatArray) -> None:
    for i in range(len(target)):
        target[i] -= multiple * source[i]


@leaf_kernel
def dot(left: FloatArray, right: FloatArray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total
