"""One trait on one chromosome, with whatever lies elsewhere removed: the first step of the leave-out test."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.hierarchy.block_view import BlockView
from locuswise.hierarchy.conditioning import EXPLAINED, Evidence, Search, Verdict, simes
from locuswise.hierarchy.elsewhere import Elsewhere, rough_chi_squares, select_elsewhere
from locuswise.hierarchy.major_loci import given_major_loci
from locuswise.matrix import Matrix
from locuswise.parallel import map_blocks, slices
from locuswise.stats.linear import orthonormal_basis, residualise
from locuswise.stats.null import NullModel
from locuswise.stats.response import Response, group_by_rows
from locuswise.structure.adjustment import Adjustment
from locuswise.structure.genome import Block

_BATCH_ENTRIES = 1 << 20  # traits × variants scored in one pass
_LINEAR_CHI_SQUARE = 20  # up to here, one step from the null model fits a variant's effect on a binary trait
_SADDLEPOINTS = 32


class Chromosomes:
    """Builds each `Chromosome` of a study's traits. `testable` has a mask over the variants for each trait.

    Each variant is tested on the block of its entry in `anchors`, by default itself. `columns` has each block's.
    """

    def __init__(self, adjustment: Adjustment, testable: Sequence[BoolArray], anchors: IntArray | None = None) -> None:
        self.adjustment, self.testable = adjustment, testable
        self.matrix = adjustment.study.genotypes.matrix
        self.block_of = np.empty(self.matrix.shape[1], np.int16)
        for index, block in enumerate(adjustment.blocks):
            self.block_of[block.columns] = index
        self.anchors = np.arange(len(self.block_of)) if anchors is None else anchors
        self.block_of = self.block_of[self.anchors]
        self.sizes = [np.bincount(self.block_of[mask], minlength=len(adjustment.blocks)) for mask in testable]
        self.any_trait = np.logical_or.reduce(testable)
        self.columns = [np.flatnonzero(self.any_trait & (self.block_of == i)) for i in range(len(adjustment.blocks))]
        self._place_of = np.zeros(len(self.block_of), np.intp)
        for columns in self.columns:
            self._place_of[columns] = np.arange(len(columns))

    def build(
        self, block_index: int, traits: Sequence[int], share: float = np.inf
    ) -> Iterator[tuple[int, "Chromosome"]]:
        """One block for each of these traits that has a variant to test there.

        With the traits' `share` of the level, a block that is far from significant may understate its evidence.
        """
        adjustment, block = self.adjustment, self.adjustment.blocks[block_index]
        columns = self.columns[block_index]
        responses = {
            trait: response
            for trait in traits
            if self.testable[trait][columns].any()
            and (response := adjustment.restricted(adjustment.responses[trait], block))
        }
        for batch in self._batches(responses, len(columns)):
            chosen = [responses[trait] for trait in batch]
            view = BlockView(self.matrix.take(columns=columns).take(rows=chosen[0].rows))
            extras = [self._covariates(self.elsewhere[trait].picks[block_index], chosen[0].rows) for trait in batch]
            nulls = adjustment.nulls(chosen, block, extras)
            testable = [self.testable[trait][columns] for trait in batch]
            limits = [share * self.sizes[trait][block_index] / self.sizes[trait].sum() for trait in batch]
            found = view.evidence(nulls, adjustment.design(chosen[0].rows, block), testable, limits)
            for trait, response, extra, null, evidence in zip(batch, chosen, extras, nulls, found, strict=True):
                model = _Model(adjustment, response, block, extra, null)
                yield trait, Chromosome(columns, self._place_of, view.matrix, model, evidence)

    @cached_property
    def elsewhere(self) -> dict[int, Elsewhere]:
        """For each trait."""
        adjustment, found = self.adjustment, dict[int, Elsewhere]()
        if not adjustment.has_map:
            none = np.empty(0, np.intp)
            return dict.fromkeys(range(len(self.testable)), Elsewhere([none] * len(adjustment.blocks), {}, none))
        for batch in self._batches(dict(enumerate(adjustment.responses)), self.matrix.shape[1]):
            responses = [adjustment.responses[trait] for trait in batch]
            matrix, nulls = self.matrix.take(rows=responses[0].rows), adjustment.nulls(responses)
            jobs = zip(nulls, rough_chi_squares(matrix, nulls), (self.testable[trait] for trait in batch), strict=True)
            arguments = [(matrix, adjustment.blocks, self.block_of, *job) for job in jobs]
            found.update(zip(batch, map_blocks(lambda job: select_elsewhere(*job), arguments), strict=True))
        return found

    def revised(self, *, rehome: bool = True) -> "Chromosomes":
        """After a first look at the traits' loci: prepare each trait given its major ones, and bring strays home.

        An unplaced or misplaced variant is tested with the locus that it is in strong LD with. On different blocks,
        each would be adjusted for the other, and the locus would be found on neither.
        """
        before = self.adjustment.responses
        after = [given_major_loci(self.adjustment, one, self.elsewhere[i].major) for i, one in enumerate(before)]
        strays = {
            stray: anchor for found in self.elsewhere.values() for stray, anchor in found.strays.items() if rehome
        }
        anchors = self.anchors.copy()
        for stray, anchor in strays.items():
            anchors[stray] = anchors[anchor]
        adjustment = self.adjustment if after == list(before) else self.adjustment.with_responses(after)
        return Chromosomes(adjustment, self.testable, anchors) if strays or adjustment is not self.adjustment else self

    def _covariates(self, variants: IntArray, rows: IntArray) -> FloatArray | None:
        return self.matrix.take(columns=variants).take(rows=rows).centred(slice(None)).T if len(variants) else None

    def _batches(self, responses: dict[int, Response], width: int) -> Iterator[list[int]]:
        """Traits with the same samples. A mixed model whose whitening is its own comes alone, as that is n × n."""
        traits, mixed = list(responses), self.adjustment.kind.mixed
        for places in group_by_rows(list(responses.values())):
            alone = [traits[i] for i in places if mixed and responses[traits[i]].kind == "binary"]
            together = [traits[i] for i in places if traits[i] not in alone]
            entries = max(width, 4 * len(responses[traits[places[0]]].rows))
            size = max(8, _BATCH_ENTRIES * (4 if mixed else 1) // entries)  # each batch rotates the variants anew
            yield from (together[part] for part in slices(len(together), size))
            yield from ([trait] for trait in alone)


@dataclass(frozen=True)
class _Model:
    """A null model, and what it takes to fit it again with more covariates."""

    adjustment: Adjustment
    response: Response
    block: Block
    extra: FloatArray | None
    null: NullModel

    def extended(self, more: FloatArray) -> NullModel:
        extra = more if self.extra is None else np.column_stack([self.extra, more])
        return self.adjustment.null(self.response, self.block, extra)


class Chromosome:
    """The evidence on one block's variants `columns` for one trait."""

    def __init__(
        self, columns: IntArray, place_of: IntArray, matrix: Matrix, model: _Model, evidence: Evidence
    ) -> None:
        self.columns, self._place_of, self.matrix, self.evidence = columns, place_of, matrix, evidence
        self.response, self.search = model.response, Search(evidence)
        self._null_given = lru_cache(4)(partial(_null_given, model, matrix))

    def places(self, members: IntArray) -> IntArray:
        """Where some of the study's variants are among this block's."""
        return self._place_of[members]

    def p_value(self, members: IntArray, limit: float) -> float:
        """The leave-out test of a group of this block's variants, or infinity if the p-value is above `limit`."""
        group = self.places(members)
        verdict = self.search.leave_out(group, limit)
        if verdict.p_value > limit:
            return np.inf
        return self._by_saddlepoint(group, verdict) if self.response.kind == "binary" else verdict.p_value

    def _by_saddlepoint(self, group: IntArray, verdict: Verdict) -> float:
        """The search takes a binary trait's scores as normal, and effects as small. Redo its deciding test without."""
        strong = tuple(sorted(j for j, chi_square in verdict.given.items() if chi_square > _LINEAR_CHI_SQUARE))
        weak = np.array([j for j in verdict.given if j not in strong], np.intp)
        group = group[verdict.gain[group] > 0]
        leaders = group[np.argsort(-verdict.gain[group])[:_SADDLEPOINTS]]
        null = self._null_given(strong)
        whitened = null.whiten(self.matrix.centred(np.r_[weak, leaders]))
        basis = orthonormal_basis(whitened[: len(weak)].T)
        left = residualise(whitened[len(weak) :].T, basis).T
        information = np.einsum("ij,ij->i", left, left)
        kept = information > EXPLAINED * self.evidence.information[leaders]
        return simes(np.exp(null.score_log_p(left[kept], left[kept] @ null.residual, information[kept])), len(group))


def _null_given(model: _Model, matrix: Matrix, variants: tuple[int, ...]) -> NullModel:
    return model.extended(matrix.centred(np.array(variants)).T) if variants else model.null
