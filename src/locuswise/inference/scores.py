"""Score vectors z_j: what is left of each variable once the others are projected out as far as they can be."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from locuswise.arrays import FloatArray, IntArray
from locuswise.lasso import Design
from locuswise.parallel import map_blocks, slices

NEIGHBOURS = 100  # a variant's LD window, on each side
_BLOCK = 256


class ScoreVectors(Protocol):
    """`norms` are ‖z_j‖ and `alignments` z_j'x_j. Both are NaN for a variable whose own effect can't be told."""

    @property
    def norms(self) -> FloatArray: ...

    @property
    def alignments(self) -> FloatArray: ...

    def dot(self, tile: FloatArray) -> FloatArray:
        """z_j'v for each row v of `tile` and each variable: m × p."""

    def vectors(self, variables: IntArray) -> FloatArray:
        """z_j itself, one row per variable."""


@dataclass(frozen=True, eq=False)
class NodewiseScores:
    """The residuals of the nodewise lassos, Z = XΘ' with the covariates projected out, held as the sparse Θ.

    They depend on the design alone, so they serve every trait that has it. `places` are the variables' rows of `theta`,
    and `penalty` is the λ that they share, if any.
    """

    design: Design
    theta: csr_array
    places: IntArray
    norms: FloatArray
    alignments: FloatArray
    penalty: float | None

    def dot(self, tile: FloatArray) -> FloatArray:
        if self._table is not None:
            return tile @ self._table.T
        return np.asarray(self.theta @ self.design.crossprod(self.design.adjusted(tile)).T)[self.places].T

    def vectors(self, variables: IntArray) -> FloatArray:
        if self._table is not None:
            return self._table[variables]
        rows = self.theta[self.places[variables]]
        used = np.unique(rows.indices)
        return self.design.adjusted(rows[:, used] @ self.design.columns(used))

    def suits(self, design: Design) -> bool:
        """Whether these are the scores of that design."""
        if design is self.design or design.shape != self.design.shape:
            return design is self.design
        return np.allclose(design.fingerprints(), self.design.fingerprints(), rtol=0, atol=1e-7)

    @cached_property
    def _table(self) -> FloatArray | None:
        return (
            None if self.design.table is None else self.design.adjusted(self.theta[self.places] @ self.design.table.T)
        )


def map_vectors(
    function: Callable[[IntArray, FloatArray], FloatArray], scores: ScoreVectors, variables: IntArray
) -> FloatArray:
    """`function(some variables, their score vectors)` over blocks of the `variables`, joined along the last axis."""
    blocks = [variables[part] for part in slices(len(variables), _BLOCK)]
    return np.concatenate(map_blocks(lambda block: function(block, scores.vectors(block)), blocks), axis=-1)
