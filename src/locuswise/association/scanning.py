"""Test every variant against every trait, in one pass over the genotypes."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.association.common_null import CommonNullTest
from locuswise.association.cpc import CpcTest
from locuswise.association.effects import Effects
from locuswise.association.stretches import ROWS, Piece, Stretch, Tests, in_input_order
from locuswise.matrix import Matrix
from locuswise.memory import allowance
from locuswise.parallel import map_blocks, slices, thread_count
from locuswise.stats.response import Response, group_by_rows
from locuswise.structure import Adjustment, Block, filters
from locuswise.structure.sex import MALE

VariantTest = Callable[[IntArray, Matrix, BoolArray], list[Effects]]

_BYTES_PER_RESULT = 37
_MOST_RESULT_BYTES = 1.5e9


class _Group(NamedTuple):
    """Traits, by their place in the batch, that have the same samples and so one test."""

    traits: list[int]
    rows: IntArray
    test: VariantTest


def trait_batches(adjustment: Adjustment, more_bytes: int = 0) -> list[Sequence[Response]]:
    """The traits that can share a pass, if each result were held, with `more_bytes` besides."""
    each = (_BYTES_PER_RESULT + more_bytes) * adjustment.study.genotypes.matrix.shape[1]
    size = max(1, int(allowance(0.4, _MOST_RESULT_BYTES) / each))
    return [adjustment.responses[batch] for batch in slices(len(adjustment.responses), size)]


def scan_stretches(adjustment: Adjustment, responses: Sequence[Response]) -> Iterator[Stretch]:
    """The results of some traits, in the input's order, while the pass goes on."""
    scanner, name = _Scanner(adjustment, responses), f"scan {[response.name for response in responses]}"
    found = adjustment.stream_job(scanner, scanner.tasks, label="Scan", name=name)
    pieces = (Piece(Tests(*fields), source) for *fields, source in found)
    columns = [scanner.blocks[block].columns[part] for block, part in scanner.tasks]
    return in_input_order(columns, pieces, adjustment.study.genotypes.matrix.shape[1])


class _Scanner:
    """A job of `tasks`: a whole block where each is left out in turn, and otherwise chunks that share their tests."""

    def __init__(self, adjustment: Adjustment, responses: Sequence[Response]) -> None:
        self._adjustment, self.responses = adjustment, responses
        whole = adjustment.kind.leaves_out == "chromosome"
        self.blocks = adjustment.blocks if whole else adjustment.merged_blocks
        # A mixed model holds n × n matrices, so only one group's are alive at a time.
        self._one_by_one = adjustment.kind.mixed and not adjustment.structure.streamed
        sizes = [len(block.columns) for block in self.blocks]
        self.tasks = [(i, part) for i, size in enumerate(sizes) for part in slices(size, size if whole else ROWS)]
        self.tasks.sort(key=lambda task: self.blocks[task[0]].columns[task[1].start])
        self._shared = {} if whole else {i: list(self._groups(block)) for i, block in enumerate(self.blocks)}

    def __call__(self, task: tuple[int, slice]) -> list[NDArray[Any]]:
        block = self.blocks[task[0]]
        columns = block.columns[task[1]]
        piece = Piece.empty(len(self.responses), len(columns))
        groups = self._shared[task[0]] if self._shared else self._groups(block)
        chunks = slices(len(columns), min(ROWS, max(512, -(-len(columns) // thread_count()))))
        for group in groups:
            piece.source[group.traits] = group.traits[0]
            map_blocks(partial(self._test, block, group, columns, piece.tests), chunks)
        return [*piece.tests, piece.source]

    def _groups(self, block: Block) -> Iterator[_Group]:
        adjustment = self._adjustment
        each_left_out = (
            adjustment.kind.leaves_out == "variant"
            and adjustment.structure.n_pcs
            and adjustment.structure.downdate.n_pcs
        )
        subsets = [(i, own) for i, trait in enumerate(self.responses) if (own := adjustment.restricted(trait, block))]
        for members in group_by_rows([own for _, own in subsets]):
            alone = [[subsets[i]] for i in members if self._one_by_one and subsets[i][1].kind == "binary"]
            together = [subsets[i] for i in members if [subsets[i]] not in alone]
            for group in filter(None, [together, *alone]):
                test = (CpcTest if each_left_out else CommonNullTest)(adjustment, [own for _, own in group], block)
                yield _Group([i for i, _ in group], group[0][1].rows, test)

    def _test(self, block: Block, group: _Group, columns: IntArray, tests: Tests, chunk: slice) -> None:
        study = self._adjustment.study
        view = study.genotypes.matrix.take(rows=group.rows, columns=columns[chunk])
        status = filters.filter_variants(view, study)
        tests.frequency[group.traits[0], chunk] = _frequency(self._adjustment, block, group.rows, view)
        tests.observed[group.traits[0], chunk] = view.moments.observed
        passed = status == filters.TESTED
        for i, effects in zip(group.traits, group.test(columns[chunk], view, passed), strict=True):
            tests.beta[i, chunk], tests.standard_error[i, chunk], tests.log_p[i, chunk], firth = effects
            explained = passed & np.isnan(effects.beta)
            tests.status[i, chunk] = (
                status + explained * np.uint8(filters.EXPLAINED) + (firth & ~explained) * np.uint8(filters.FIRTH)
            )


def _frequency(adjustment: Adjustment, block: Block, rows: IntArray, view: Matrix) -> FloatArray:
    """Of the effect allele. On X a male's call of 0 or 2 stands for one chromosome."""
    observed, mean, _ = view.moments
    copies, chromosomes = observed * mean, observed * float(adjustment.study.genotypes.ploidy or np.nan)
    if block.kind == "X" and adjustment.study.genotypes.ploidy == 2:
        males = view.take(rows=np.flatnonzero(adjustment.sex[rows] == MALE)).moments
        copies, chromosomes = copies - males.observed * males.mean / 2, chromosomes - males.observed
    return copies / np.where(chromosomes > 0, chromosomes, np.nan)
