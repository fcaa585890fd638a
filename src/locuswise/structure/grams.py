"""The samples' Gram matrix XX', in all and without each block of variants."""

from functools import cached_property

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.matrix import Matrix
from locuswise.parallel import slices
from locuswise.progress import stage

_DOUBLE_PRECISION_WORK = 4e9  # n²p up to which double precision costs no noticeable time
_CACHE_BYTES = 600e6  # for the parts' own matrices; the rest are computed again when they are left out
_STRIP = 256


class Grams:
    """`Σ_j weights_j x_j x_j'` over `parts`, which are disjoint sets of columns. With `raw`, x is not centred."""

    def __init__(self, matrix: Matrix, weights: FloatArray, parts: list[IntArray], *, raw: bool, keep: bool) -> None:
        """`keep` says that parts will be left out, so that their matrices are worth keeping."""
        self.matrix, self.weights, self.raw = matrix, weights, raw
        self._parts, self._keep = parts, keep
        n, p = matrix.shape
        self._dtype = np.float64 if raw or n * n * p <= _DOUBLE_PRECISION_WORK else np.float32
        self._kept: dict[int, list[FloatArray]] = {}

    @property
    def total(self) -> FloatArray:
        """Read-only."""
        return self._sums[0]

    @property
    def half(self) -> FloatArray:
        """The sum over every other part. Read-only."""
        return self._sums[1]

    @property
    def trace(self) -> float:
        return float(np.trace(self.total, dtype=np.float64))

    def without(self, part: int) -> FloatArray:
        """A new matrix."""
        total = self.total
        if part not in self._kept:
            own = self._of(self._parts[part])
            return np.subtract(total, own, out=own)
        rest = np.empty_like(total)
        for rows, strip in zip(slices(len(total), _STRIP), self._kept[part], strict=True):
            np.subtract(total[rows, : rows.stop], strip, out=rest[rows, : rows.stop])
            for columns in slices(rows.start, _STRIP):
                rest[columns, rows] = rest[rows, columns].T
        return rest

    @cached_property
    def _sums(self) -> tuple[FloatArray, FloatArray]:
        n = self.matrix.shape[0]
        sums = [np.zeros((n, n), self._dtype) for _ in range(2)]
        room = int(_CACHE_BYTES / (sums[0].nbytes * (n + _STRIP) / (2 * n))) if self._keep else 0
        largest = np.argsort([-len(columns) for columns in self._parts], kind="stable")[:room]
        with stage("Kinship", len(self._parts)) as advance:
            for part, columns in enumerate(self._parts):
                own = self._of(columns)
                sums[part % 2] += own
                if part in largest:
                    self._kept[part] = [own[rows, : rows.stop].copy() for rows in slices(n, _STRIP)]
                advance()
        sums[0] += sums[1]
        for matrix in sums:
            matrix.flags.writeable = False
        return sums[0], sums[1]

    def _of(self, columns: IntArray) -> FloatArray:
        matrix, weights = self.matrix.take(columns=columns), self.weights[columns]
        gram = matrix.gram(weights, self._dtype)
        if self.raw:
            mean = matrix.moments.mean
            shift = matrix.product((weights * mean)[:, None]) + weights @ mean**2 / 2
            gram += shift + shift.T
        return gram
