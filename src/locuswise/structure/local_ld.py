"""A preconditioner for equations with one unknown for each variant, from the LD between neighbours.

Each window of variants is regressed on the window before it. That gives a banded inverse Cholesky factor (Vecchia
1988), which is positive definite whatever the LD, and, unlike a block diagonal, cuts through none.
"""

from functools import partial

import numpy as np

from locuswise.arrays import FloatArray
from locuswise.matrix import Matrix
from locuswise.parallel import map_blocks, slices
from locuswise.stats.linear import orthonormal_basis, residualise

_WINDOW = 32  # variants; twice as many saved no step
_SAMPLES = 4096  # nor did more of these
_WINDOWS_AT_ONCE = 64


class LocalLd:
    """Roughly Z'Z / n. Z has the columns of `matrix` times `roots`, with `pcs` projected out."""

    def __init__(self, matrix: Matrix, roots: FloatArray, pcs: FloatArray) -> None:
        n, p = matrix.shape
        rows = np.sort(np.random.default_rng(0).permutation(n)[:_SAMPLES])
        basis, sample = orthonormal_basis(np.column_stack([np.ones(n), pcs])[rows]), matrix.take(rows=rows)

        def grams(part: slice) -> FloatArray:
            """Of each window with the one before."""
            start = _WINDOW * (part.start - 1)
            columns = slice(max(start, 0), min(_WINDOW * part.stop, p))
            tile = np.zeros((_WINDOW * part.stop - start, len(rows)), np.float32)
            values = sample.values(columns, np.float32) - matrix.moments.mean[columns, None].astype(np.float32)
            np.copyto(values, 0, where=np.isnan(values))
            values *= (roots[columns, None] / np.sqrt(len(rows))).astype(np.float32)
            tile[columns.start - start : columns.stop - start] = residualise(values.T, basis).T
            pairs = (tile[first : first + 2 * _WINDOW] for first in range(0, len(tile) - _WINDOW, _WINDOW))
            return np.array([pair @ pair.T for pair in pairs])

        _ = matrix.moments
        self._grams = map_blocks(grams, slices(-(-p // _WINDOW), _WINDOWS_AT_ONCE))
        self._factor, self._strength = np.empty(0), 0.0

    def solve(self, rows: FloatArray, strength: float) -> FloatArray:
        """Roughly (I + strength·Z'Z / n)⁻¹ times each row. The last strength serves within a factor of two."""
        if not self._strength / 2 < strength < 2 * self._strength:
            self._factor = np.concatenate(map_blocks(partial(_inverse_factors, strength), self._grams))
            self._strength = strength
        padded = np.zeros((_WINDOW * (len(self._factor) + 1), len(rows)), np.float32)
        padded[_WINDOW : _WINDOW + rows.shape[1]] = rows.T
        windows = padded.reshape(-1, _WINDOW, len(rows))
        innovations = self._factor[:, :, :_WINDOW] @ windows[:-1] + self._factor[:, :, _WINDOW:] @ windows[1:]
        earlier, own = np.split(self._factor.transpose(0, 2, 1) @ innovations, 2, axis=1)
        own[:-1] += earlier[1:]
        return np.array(own.reshape(-1, len(rows))[: rows.shape[1]].T, np.float64, order="C")


def _inverse_factors(strength: float, grams: FloatArray) -> FloatArray:
    """For each pair of windows, the second one's rows. The ridge outweighs the rounding of the products."""
    ridges = 1 + 1e-6 * strength * np.trace(grams, axis1=1, axis2=2)
    factors = np.linalg.cholesky(strength * grams.astype(float) + ridges[:, None, None] * np.eye(2 * _WINDOW))
    return np.linalg.inv(factors)[:, _WINDOW:].astype(np.float32)
