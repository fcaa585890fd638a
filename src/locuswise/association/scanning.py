"""Test every variant against every trait, in one pass over the genotypes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from locuswise import columns as names
from locuswise.arrays import BoolArray, ByteArray, FloatArray, IntArray
from locuswise.association.common_null import CommonNullTest
from locuswise.association.cpc import CpcTest
from locuswise.association.effects import Effects
from locuswise.display import Tables
from locuswise.matrix import Matrix
from locuswise.memory import allowance
from locuswise.parallel import map_blocks, slices, thread_count
from locuswise.stats.response import Response, group_by_rows
from locuswise.stats.tails import p_values
from locuswise.structure import Adjustment, Block, filters
from locuswise.structure.sex import MALE
from locuswise.study import Note

VariantTest = Callable[[IntArray, Matrix, BoolArray], list[Effects]]

_BYTES_PER_RESULT = 37
_MOST_RESULT_BYTES = 1.5e9
_CHUNK = 16384  # variants that every trait is tested on before the next are read


@dataclass(frozen=True)
class TraitScan(Tables):
    """One trait's scan. `inflation` is the median χ² over its expectation, or None if nothing was tested."""

    trait: str
    table: pl.DataFrame = field(repr=False)
    inflation: float | None
    notes: tuple[Note, ...]


class _Piece(NamedTuple):
    """Results for some variants, with one row for each trait."""

    beta: FloatArray
    standard_error: FloatArray
    log_p: FloatArray
    frequency: FloatArray
    observed: IntArray
    status: ByteArray

    @staticmethod
    def empty(shape: tuple[int, ...], status: int) -> "_Piece":
        beta, error, log_p, frequency = np.full((4, *shape), np.nan)
        return _Piece(beta, error, log_p, frequency, np.zeros(shape, np.int32), np.full(shape, status, np.uint8))


class _Group(NamedTuple):
    """Traits, by their place in the batch, that have the same samples and so one test."""

    traits: list[int]
    rows: IntArray
    test: VariantTest


def scan_traits(adjustment: Adjustment) -> Iterator[TraitScan]:
    """Yield each trait's scan. As many traits as fit in memory share a pass."""
    variants = adjustment.study.genotypes.variants
    per_pass = allowance(0.4, _MOST_RESULT_BYTES) / (_BYTES_PER_RESULT * len(variants))
    for batch in slices(len(adjustment.responses), max(1, int(per_pass))):
        scanner = _Scanner(adjustment, adjustment.responses[batch])
        name = f"scan {[response.name for response in scanner.responses]}"
        pieces = list(adjustment.stream_job(scanner, scanner.tasks, label="Scan", name=name))
        places = [_as_slice(scanner.blocks[block].columns[part]) for block, part in scanner.tasks]
        for trait, response in enumerate(scanner.responses):
            whole = _Piece.empty((len(variants),), filters.SKIPPED)
            for place, piece in zip(places, pieces, strict=True):
                for target, source in zip(whole, piece, strict=True):
                    target[place] = source[trait]
            if response is scanner.responses[-1]:
                pieces.clear()
            yield _tabulate(response.name, variants, whole)


def _as_slice(columns: IntArray) -> slice | IntArray:
    """A slice is several times quicker to assign to, and in most files a block's variants are consecutive."""
    return slice(columns[0], columns[-1] + 1) if columns[-1] - columns[0] < len(columns) else columns


class _Scanner:
    """A job of `tasks`: a whole block where each is left out in turn, and otherwise chunks that share their tests."""

    def __init__(self, adjustment: Adjustment, responses: Sequence[Response]) -> None:
        self._adjustment, self.responses = adjustment, responses
        whole = adjustment.correction in ("loco", "lmm")
        self.blocks = adjustment.blocks if whole else adjustment.merged_blocks
        # A mixed model holds n × n matrices, so only one group's are alive at a time.
        self._one_by_one = adjustment.correction == "lmm" and not adjustment.structure.streamed
        sizes = [len(block.columns) for block in self.blocks]
        self.tasks = [(i, part) for i, size in enumerate(sizes) for part in slices(size, size if whole else _CHUNK)]
        self._shared = {} if whole else {i: list(self._groups(block)) for i, block in enumerate(self.blocks)}

    def __call__(self, task: tuple[int, slice]) -> list[NDArray[Any]]:
        block = self.blocks[task[0]]
        columns = block.columns[task[1]]
        piece = _Piece.empty((len(self.responses), len(columns)), filters.NO_SEX)
        groups = self._shared[task[0]] if self._shared else self._groups(block)
        chunks = slices(len(columns), min(_CHUNK, max(512, -(-len(columns) // thread_count()))))
        for group in groups:
            map_blocks(partial(self._test, block, group, columns, piece), chunks)
        return list(piece)

    def _groups(self, block: Block) -> Iterator[_Group]:
        adjustment = self._adjustment
        each_left_out = (
            adjustment.correction == "cpc" and adjustment.structure.n_pcs and adjustment.structure.downdate.n_pcs
        )
        subsets = [(i, own) for i, trait in enumerate(self.responses) if (own := adjustment.restricted(trait, block))]
        for members in group_by_rows([own for _, own in subsets]):
            alone = [[subsets[i]] for i in members if self._one_by_one and subsets[i][1].kind == "binary"]
            together = [subsets[i] for i in members if [subsets[i]] not in alone]
            for group in filter(None, [together, *alone]):
                test = (CpcTest if each_left_out else CommonNullTest)(adjustment, [own for _, own in group], block)
                yield _Group([i for i, _ in group], group[0][1].rows, test)

    def _test(self, block: Block, group: _Group, columns: IntArray, piece: _Piece, chunk: slice) -> None:
        study = self._adjustment.study
        view = study.genotypes.matrix.take(rows=group.rows, columns=columns[chunk])
        status = filters.filter_variants(view, study)
        piece.frequency[group.traits, chunk] = _frequency(self._adjustment, block, group.rows, view)
        piece.observed[group.traits, chunk] = view.moments.observed
        for i, effects in zip(group.traits, group.test(columns[chunk], view, status == filters.TESTED), strict=True):
            piece.beta[i, chunk], piece.standard_error[i, chunk], piece.log_p[i, chunk], firth = effects
            outcome = np.where(np.isnan(effects.beta), filters.EXPLAINED, firth * filters.FIRTH)
            piece.status[i, chunk] = np.where(status == filters.TESTED, outcome, status)


def _frequency(adjustment: Adjustment, block: Block, rows: IntArray, view: Matrix) -> FloatArray:
    """Of the effect allele. On X a male's call of 0 or 2 stands for one chromosome."""
    observed, mean, _ = view.moments
    copies, chromosomes = observed * mean, observed * float(adjustment.study.genotypes.ploidy or np.nan)
    if block.kind == "X" and adjustment.study.genotypes.ploidy == 2:
        males = view.take(rows=np.flatnonzero(adjustment.sex[rows] == MALE)).moments
        copies, chromosomes = copies - males.observed * males.mean / 2, chromosomes - males.observed
    return copies / np.where(chromosomes > 0, chromosomes, np.nan)


def _tabulate(trait: str, variants: pl.DataFrame, results: _Piece) -> TraitScan:
    beta, standard_error, log_p = results[:3]
    numbers = {
        "beta": beta,
        "standard_error": standard_error,
        "effect_allele_frequency": results.frequency,
        "p_value": p_values(log_p),
        "neg_log_10_p_value": 0.0 - log_p / np.log(10),
        "n": results.observed,
    }
    reasons = pl.Series(filters.NOTES).gather(results.status.astype(np.uint32))
    table = variants.with_columns(
        *(pl.Series(name, values, nan_to_null=True) for name, values in numbers.items()),
        note=pl.col("note").fill_null(reasons),
    ).select(names.SCAN)
    counts = np.bincount(results.status, minlength=len(filters.NOTES))
    notes = tuple(
        Note("variants", f"{trait}: variants not tested: {filters.NOTES[status]}.", int(counts[status]))
        for status in range(filters.FIRTH + 1, filters.SKIPPED)
        if counts[status]
    )
    tested, normal = numbers["p_value"][results.status <= filters.FIRTH], NormalDist()
    median = float(np.median(tested, overwrite_input=True)) if len(tested) else None
    inflation = (normal.inv_cdf(median / 2) / normal.inv_cdf(0.25)) ** 2 if median else None
    return TraitScan(trait, table, inflation, notes)
