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
        count = total = squares = 0.0
        for i in range(len(values)):
            seen = (values[i] == values[i]) & (values[i] != gap)
            values[i] = values[i] - shift if seen else np.nan
            count, total = count + seen, total + (values[i] if seen else 0.0)
        mean = total / max(count, 1.0)
        for i in range(len(values)):
            squares += (values[i] - mean) ** 2 if values[i] == values[i] else 0.0
        out[0, j], out[1, j], out[2, j] = count, mean + shift, squares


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
