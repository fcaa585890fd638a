"""Gram matrices as n × n arrays."""

from functools import cached_property
from typing import Any

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.checkpoints import remembered
from locuswise.matrix import Matrix
from locuswise.memory import allowance
from locuswise.parallel import map_blocks, slices, stream_job
from locuswise.progress import stage
from locuswise.structure.eigen import Spectrum, leading_eigenpairs
from locuswise.structure.grams import Grams, Halves

_DOUBLE_PRECISION_WORK = 4e9  # n²p up to which double precision costs no noticeable time
_CACHE_BYTES = 550e6  # for the parts' own matrices; the rest are computed again when they are left out
_STRIP = 256


class StoredGrams(Grams):
    """`keep` says that parts will be left out, so that their own matrices are worth keeping. `name` is for
    checkpoints.
    """

    def __init__(
        self, matrix: Matrix, weights: FloatArray, parts: list[IntArray], *, raw: bool, keep: bool, name: str
    ) -> None:
        super().__init__(matrix, weights, parts, raw=raw)
        n, p = matrix.shape
        self._dtype = np.float64 if raw or n * n * p <= _DOUBLE_PRECISION_WORK else np.float32
        self._keep, self._name = keep, name
        self._kept: dict[int, list[FloatArray]] = {}
        self.travels = False  # whether Dask workers need the total

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "_sums"} | {"_kept": {}, "_keep": False}
        if not self.travels:
            state.pop("total", None)
        return state

    @cached_property
    def total(self) -> FloatArray:
        """Read-only."""
        return self._sums[0]

    def without(self, part: int) -> FloatArray:
        """A new matrix."""
        total = self.total
        if part not in self._kept:
            own = self._of(part)
            return np.subtract(total, own, out=own)
        rest = np.empty_like(total)
        for rows, strip in zip(slices(len(total), _STRIP), self._kept[part], strict=True):
            np.subtract(total[rows, : rows.stop], strip, out=rest[rows, : rows.stop])
            for columns in slices(rows.start, _STRIP):
                rest[columns, rows] = rest[rows, columns].T
        return rest

    def release_parts(self) -> None:
        """Free the memory that only leaving parts out needs."""
        self._kept.clear()

    def leading(self, count: int, width: int = 0) -> Spectrum:
        total = self.total
        with stage("Principal components"):
            return leading_eigenpairs(total, count, width=width)

    def leading_without(self, parts: list[int], count: int, start: Spectrum) -> list[FloatArray]:
        def solve(part: int) -> FloatArray:
            return leading_eigenpairs(self.without(part), count, start.vectors).leading(count).vectors

        return map_blocks(solve, parts, label="Components without each chromosome", footprint=2 * self.total.nbytes)

    def halves(self, basis: FloatArray, threshold: float) -> Halves:
        total, second = self._sums
        narrow = basis.astype(total.dtype)
        image = (second @ narrow).astype(np.float64)
        overlap = sum(float(np.dot(both - own, own)) for both, own in zip(total, second, strict=True))
        return Halves(np.array([total @ narrow - image, image]), overlap)

    def mean_of_rest(self, leading: Spectrum) -> float:
        squares = sum(float(np.dot(row, row)) for row in self.total) - leading.values @ leading.values
        return float(squares / (self.traces.sum() - leading.values.sum()))

    @cached_property
    def _sums(self) -> tuple[FloatArray, FloatArray]:
        """Over all parts, and over every other one."""
        total, second = remembered(f"kinship {self._name}", self._add_parts)
        total.flags.writeable = second.flags.writeable = False
        return total, second

    def _add_parts(self) -> list[FloatArray]:
        n = self.matrix.shape[0]
        sums = [np.zeros((n, n), self._dtype) for _ in range(2)]
        room = int(allowance(0.25, _CACHE_BYTES) / (sums[0].nbytes * (n + _STRIP) / (2 * n))) if self._keep else 0
        largest = np.argsort([-len(columns) for columns in self.parts], kind="stable")[:room]
        # One part at a time, on all threads, unless the matrices are small.
        footprint = np.inf if n > 1000 else 0
        for part, own in enumerate(stream_job(self._of, range(len(self.parts)), label="Kinship", footprint=footprint)):
            sums[part % 2] += own
            if part in largest:
                self._kept[part] = [own[rows, : rows.stop].copy() for rows in slices(n, _STRIP)]
        sums[0] += sums[1]
        return sums

    def _of(self, part: int) -> FloatArray:
        """In runs of variants whose labels and weights take no more memory than the result."""
        columns = self.parts[part]
        first, *others = slices(len(columns), max(1 << 15, self.matrix.shape[0] ** 2 // 64)) or [slice(0)]
        gram = self._of_columns(columns[first])
        for run in others:
            gram += self._of_columns(columns[run])
        return gram

    def _of_columns(self, columns: IntArray) -> FloatArray:
        matrix, weights = self.matrix.take(columns=columns), self.weights[columns]
        gram = matrix.gram(weights, self._dtype)
        if self.raw:
            mean = matrix.moments.mean
            shift = np.full((len(gram), 1), weights @ mean**2 / 2)
            for tile in slices(len(mean), 1024):  # in full precision, as the means dwarf the rest
                shift += matrix.centred(tile).T @ (weights * mean)[tile, None]
            gram += shift + shift.T
        return gram
