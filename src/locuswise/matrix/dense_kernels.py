"""Kernels on stored values, one row of `data` for each variable. A value is missing if it is NaN or `gap`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from locuswise.arrays import FloatArray, IntArray
from locuswise.jit import kernel, leaf_kernel


@leaf_kernel
def _gather(row: NDArray[Any], rows: IntArray, subset: bool, out: FloatArray) -> None:
    if subset:
        for i in range(len(out)):
            out[i] = row[np.uint64(rows[i])]
    else:
        for i in range(len(out)):
            out[i] = row[i]


@leaf_kernel
def _sums(values: FloatArray, gap: float, origin: float) -> tuple[float, float, float]:
    """Of the powers 0, 1 and 2 of the observed values' distances from `origin`."""
    count = total = squares = 0.0
    for i in range(len(values)):
        seen = (values[i] == values[i]) & (values[i] != gap)
        distance = values[i] - origin if seen else 0.0
        count += 1.0 if seen else 0.0
        total += distance
        squares += distance * distance
    return count, total, squares


@kernel
def measure(data: NDArray[Any], columns: IntArray, rows: IntArray, subset: bool, gap: float, out: FloatArray) -> None:
    """Each column's count, mean and sum of squares about it, in the samples `rows` if `subset`, else in all."""
    values = np.empty(len(rows) if subset else data.shape[1])
    for j in range(len(columns)):
        _gather(data[columns[j]], rows, subset, values)
        shift = 0.0  # by one of the values, which keeps a constant's sum of squares at exactly 0
        for value in values:
            if value == value and value != gap:
                shift = value
                break
        count, total, _ = _sums(values, gap, shift)
        mean = shift + total / max(count, 1.0)
        out[0, j], out[1, j], out[2, j] = count, mean, _sums(values, gap, mean)[2]


@kernel
def centre(
    data: NDArray[Any],
    columns: IntArray,
    rows: IntArray,
    subset: bool,
    gap: float,
    means: FloatArray,
    units: FloatArray,
    out: FloatArray,
) -> None:
    """`out[j] = units[j] · (values − means[j])`, and 0 where missing."""
    values = np.empty(out.shape[1])
    for j in range(len(columns)):
        _gather(data[columns[j]], rows, subset, values)
        target, mean, unit = out[j], means[j], units[j]
        for i in range(len(values)):
            target[i] = unit * (values[i] - mean) if (values[i] == values[i]) & (values[i] != gap) else 0.0
