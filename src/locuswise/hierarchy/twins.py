"""Variables that are perfectly correlated. No test can tell them apart, so each set is tested as one variable."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from locuswise.arrays import BoolArray, IntArray
from locuswise.lasso import Design
from locuswise.matrix import Matrix


@dataclass(frozen=True)
class Twins:
    """`representative` names the variable that stands for each: itself, unless it is a copy."""

    representative: IntArray

    @classmethod
    def none(cls, size: int) -> "Twins":
        return cls(np.arange(size))

    @classmethod
    def find(cls, matrix: Matrix, variables: IntArray) -> "Twins":
        """Among some variables, of which the first of each set stands for it."""
        representative = np.arange(matrix.shape[1])
        sets = Design.of(matrix, usable=np.isin(representative, variables, kind="table")).originals()
        _, first, which = np.unique(sets[variables], return_index=True, return_inverse=True)
        representative[variables] = variables[first[which]]
        return cls(representative)

    @cached_property
    def distinct(self) -> BoolArray:
        """False for the copies."""
        return np.equal(self.representative, np.arange(len(self.representative)))

    def expand(self, members: IntArray) -> IntArray:
        """The members, and then their copies."""
        copies, counts, ends = self._copies
        copied = members[counts[members] > 0]
        places = np.arange(counts[copied].sum()) + np.repeat(ends[copied] - np.cumsum(counts[copied]), counts[copied])
        return np.concatenate([members, copies[places]])

    @cached_property
    def _copies(self) -> tuple[IntArray, IntArray, IntArray]:
        """The copies in the order of their representatives; and for each variable, how many are its, and their end."""
        copies = np.flatnonzero(~self.distinct)
        counts = np.bincount(self.representative[copies], minlength=len(self.representative))
        return copies[np.argsort(self.representative[copies], kind="stable")], counts, np.cumsum(counts)
