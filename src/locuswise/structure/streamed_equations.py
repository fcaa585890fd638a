"""The mixed model's equations, (I + τZZ')r = v, solved by passes over the genotypes.

With far more variants than samples, ZZ' is close to I and they need few steps as they are. Otherwise LD spreads its
eigenvalues, the more so the more samples there are. They are then solved for the variants' effects,
r = v − τZ(I + τZ'Z)⁻¹Z'v, where local LD is a good preconditioner, and the steps no longer grow with the samples.
"""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from locuswise.arrays import FloatArray, IntArray
from locuswise.parallel import map_blocks
from locuswise.progress import Advance
from locuswise.stats.krylov import conjugate_gradients, restricted_ratio
from locuswise.stats.linear import residualise
from locuswise.stats.null import RATIO_BOUNDS
from locuswise.structure.local_ld import LocalLd
from locuswise.structure.population import Structure
from locuswise.structure.streamed_grams import StreamedGrams
from locuswise.study import TraitType

_VARIANTS_PER_SAMPLE = 3  # up to which the unknowns are the variants' effects
_PROBE_ENTRIES, _FEWEST_PROBES, _MOST_PROBES = 500_000, 3, 23
_LD_LEFT = 0.4  # the share of local LD that the rest of the genome does not absorb; 0.2 to 1 need the same steps


@dataclass(frozen=True)
class System:
    """ZZ' is S K S with `basis` projected out. S is `scale` on the samples `rows`, and K has the parts' `factors`.

    `values` is the response times `roots`, with the basis projected out too.
    """

    rows: IntArray
    roots: FloatArray
    scale: FloatArray | float
    basis: FloatArray
    values: FloatArray
    factors: FloatArray

    @property
    def dof(self) -> int:
        return int(len(self.rows) - self.basis.shape[1])


class Solved(NamedTuple):
    """r for each system. `unknowns` has a row for each, from which similar equations can start."""

    residuals: list[FloatArray]
    unknowns: FloatArray


class OverSamples:
    """The unknowns are r itself. `advance` is called after each pass over the genotypes."""

    def __init__(self, grams: StreamedGrams, advance: Advance) -> None:
        self.grams, self._advance = grams, advance
        self._systems: Sequence[System] = ()

    def solve(
        self,
        systems: Sequence[System],
        ratio: float,
        vectors: Sequence[FloatArray],
        tolerance: float,
        start: FloatArray | None = None,
    ) -> Solved:
        """For each system and its v, with the basis projected out, until the error is `tolerance` times as long."""
        own, targets = self._of(systems), tolerance**2 * np.array([vector @ vector for vector in vectors])
        start = None if start is None else own._admissible(start)
        unknowns = conjugate_gradients(own, ratio, own._right(vectors), targets / self._error_scale(ratio), start)
        return Solved(own._residuals(vectors, unknowns, ratio), unknowns)

    def estimate_ratio(self, system: System, kind: TraitType) -> tuple[float, FloatArray]:
        """τ by REML, and rough unknowns for the system's values."""
        count = int(np.clip(_PROBE_ENTRIES // len(system.rows), _FEWEST_PROBES, _MOST_PROBES))
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(system.rows), count))
        vectors = [system.values, *residualise(signs, system.basis).T]
        own, totals = self._of([system] * len(vectors)), np.array([vector @ vector for vector in vectors])
        return restricted_ratio(
            own,
            own._right(vectors),
            lambda nodes, weights: self._spectrum(nodes, weights, totals),
            system.dof,
            RATIO_BOUNDS[kind],
            known_dispersion=kind == "binary",
        )

    def multiply(self, rows: FloatArray, numbers: IntArray) -> FloatArray:
        own = self._among(numbers)
        spread = own._spread([row[system.rows] for row, system in zip(rows, own._systems, strict=True)])
        images = self.grams.times(spread.T, np.column_stack([system.factors for system in own._systems]), rough=True)
        self._advance()
        return own._right(own._gathered(images))

    def precondition(self, rows: FloatArray, numbers: IntArray, ratio: float) -> FloatArray:
        return rows

    def _of(self, systems: Sequence[System]) -> Self:
        own = copy(self)
        own._systems = systems
        return own

    def _among(self, numbers: IntArray) -> Self:
        return self._of([self._systems[i] for i in numbers])

    def _right(self, vectors: Sequence[FloatArray]) -> FloatArray:
        return self._scattered(vectors, np.float64)

    def _scattered(self, vectors: Iterable[FloatArray], dtype: DTypeLike) -> FloatArray:
        """One row for each vector over all the study's samples, with zeros outside its system's."""
        rows = np.zeros((len(self._systems), self.grams.matrix.shape[0]), dtype)
        for row, system, vector in zip(rows, self._systems, vectors, strict=True):
            row[system.rows] = vector
        return rows

    def _residuals(self, vectors: Sequence[FloatArray], unknowns: FloatArray, ratio: float) -> list[FloatArray]:
        return [own[system.rows] for system, own in zip(self._systems, unknowns, strict=True)]

    def _admissible(self, start: FloatArray) -> FloatArray:
        pairs = zip(start, self._systems, strict=True)
        return self._right([residualise(own[system.rows], system.basis) for own, system in pairs])

    def _error_scale(self, ratio: float) -> float:
        """The squared error in r, for each unit of that in the unknowns."""
        return 1.0

    def _spectrum(self, nodes: FloatArray, weights: FloatArray, totals: FloatArray) -> tuple[FloatArray, FloatArray]:
        return nodes, weights

    def _spread(self, vectors: Sequence[FloatArray]) -> FloatArray:
        """S·v, over all the study's samples."""
        scaled = (vector * system.scale for system, vector in zip(self._systems, vectors, strict=True))
        return self._scattered(scaled, np.float32)

    def _gathered(self, images: FloatArray) -> list[FloatArray]:
        """S times each column, with the basis projected out."""
        pairs = list(zip(np.array(images.T, np.float64, order="C"), self._systems, strict=True))
        return map_blocks(lambda pair: residualise(pair[0][pair[1].rows] * pair[1].scale, pair[1].basis), pairs)


class OverVariants(OverSamples):
    """The unknowns are the effects of the variants `columns`, which are in map order."""

    def __init__(self, grams: StreamedGrams, advance: Advance, columns: IntArray, ld: LocalLd) -> None:
        super().__init__(grams, advance)
        self._columns, self._part_of, self._weights = columns, grams.part_of[columns], np.sqrt(grams.weights[columns])
        self._ld = ld

    def multiply(self, rows: FloatArray, numbers: IntArray) -> FloatArray:
        own = self._among(numbers)
        self._advance()
        return own._right(own._fitted(rows))

    def precondition(self, rows: FloatArray, numbers: IntArray, ratio: float) -> FloatArray:
        first = self._systems[0]
        samples = len(first.rows) * np.mean(np.square(first.scale))
        solved = self._ld.solve(rows, _LD_LEFT * ratio * samples * first.factors.max())
        return self._among(numbers)._admissible(solved)

    def _right(self, vectors: Sequence[FloatArray]) -> FloatArray:
        """Z'v."""
        loadings = self.grams.loadings(self._columns, self._spread(vectors).T)
        return np.multiply(loadings.T, self._roots(), order="C")

    def _fitted(self, effects: FloatArray) -> list[FloatArray]:
        """Z·effects."""
        return self._gathered(self.grams.combined(self._columns, (effects * self._roots()).T))

    def _residuals(self, vectors: Sequence[FloatArray], unknowns: FloatArray, ratio: float) -> list[FloatArray]:
        return [vector - ratio * fitted for vector, fitted in zip(vectors, self._fitted(unknowns), strict=True)]

    def _admissible(self, start: FloatArray) -> FloatArray:
        return start * np.array([system.factors > 0 for system in self._systems])[:, self._part_of]

    def _error_scale(self, ratio: float) -> float:
        return ratio

    def _spectrum(self, nodes: FloatArray, weights: FloatArray, totals: FloatArray) -> tuple[FloatArray, FloatArray]:
        """ZZ' has the eigenvalues of Z'Z, and the rest of v lies in its null space."""
        weights = weights / nodes
        return np.pad(nodes, ((0, 0), (0, 1))), np.column_stack([weights, totals - weights.sum(axis=1)])

    def _roots(self) -> FloatArray:
        return np.sqrt([system.factors for system in self._systems])[:, self._part_of] * self._weights


def equations_of(structure: Structure, advance: Advance) -> OverSamples:
    """In the form that needs fewer steps."""
    grams = structure.standardised
    assert isinstance(grams, StreamedGrams)
    if structure.n_used > _VARIANTS_PER_SAMPLE * grams.matrix.shape[0]:
        return OverSamples(grams, advance)
    return OverVariants(grams, advance, structure.in_map_order, structure.local_ld)
