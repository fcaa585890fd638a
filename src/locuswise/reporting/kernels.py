"""The loop that thins a genome's dots."""

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.jit import kernel

Grid = tuple[float, float, int]  # an axis's ends, and its number of cells


@kernel
def highest_in_cells(x: FloatArray, y: FloatArray, across: Grid, up: Grid) -> IntArray:
    """The first of the highest points in each cell that has any. All points must lie on the grid."""
    tops = np.full((across[2] + 1) * (up[2] + 1), -1)
    for i in range(len(x)):
        column = int((x[i] - across[0]) / (across[1] - across[0]) * across[2])
        cell = column * (up[2] + 1) + int((y[i] - up[0]) / (up[1] - up[0]) * up[2])
        if tops[cell] < 0 or y[i] > y[tops[cell]]:
            tops[cell] = i
    return tops[tops >= 0]
