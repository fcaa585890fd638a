"""Variables that are perfectly correlated. No test can tell them apart, so each set is tested as one variable."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from locuswise.arrays import BoolArray, IntArray
from locuswise.matrix import Matrix


@dataclass(frozen=True)
class Twins:
    """Each of `copies` is represented by the variable at the same place in `originals`, which is sorted."""

    size: int
    originals: IntArray
    copies: IntArray

    @classmethod
    def none(cls, size: int) -> "Twins":
        return cls(size, np.empty(0, np.intp), np.empty(0, np.intp))

    @classmethod
    def find(cls, matrix: Matrix, variables: IntArray) -> "Twins":
        """The first of each set in `variables` represents it. Twins agree in their correlations with random vectors."""
        probes = np.random.default_rng(0).integers(-(2**20), 2**20, (matrix.shape[0], 2)).astype(float)
        keys = np.abs(matrix.crossprod(probes)[variables]) / np.sqrt(matrix.moments.sum_squares[variables, None])
        packed = keys.astype(np.float32, order="C").view(np.uint64)[:, 0]
        _, first, which = np.unique(packed, return_index=True, return_inverse=True)
        originals = variables[first[which]]
        copied = np.flatnonzero(originals != variables)
        copied = copied[np.argsort(originals[copied], kind="stable")]
        return cls(matrix.shape[1], originals[copied], variables[copied])

    @cached_property
    def distinct(self) -> BoolArray:
        """False for the copies."""
        return np.bincount(self.copies, minlength=self.size) < 1

    def expand(self, members: IntArray) -> IntArray:
        """The members, and then their copies."""
        copied = members[self._copied[members]]
        start, stop = np.searchsorted(self.originals, copied), np.searchsorted(self.originals, copied, "right")
        places = np.arange((stop - start).sum()) + np.repeat(stop - np.cumsum(stop - start), stop - start)
        return np.concatenate([members, self.copies[places]])

    @cached_property
    def _copied(self) -> BoolArray:
        return np.bincount(self.originals, minlength=self.size) > 0
