"""Test every variant against every trait, in one pass over the genotypes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import NormalDist

import numpy as np
import polars as pl

from locuswise import columns as names
from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.association.common_null import CommonNullTest
from locuswise.association.cpc import CpcTest
from locuswise.association.effects import Effects
from locuswise.display import Tables
from locuswise.matrix import Matrix
from locuswise.parallel import map_blocks, slices, thread_count
from locuswise.stats.response import Response
from locuswise.stats.tails import p_values
from locuswise.structure import Adjustment, Block, filters
from locuswise.structure.adjustment import group_by_rows
from locuswise.structure.sex import MALE
from locuswise.study import Note

VariantTest = Callable[[IntArray, Matrix, BoolArray], list[Effects]]
MakeTest = Callable[[Adjustment, Sequence[Response], Block], VariantTest]

_RESULTS_PER_PASS = 4e7  # traits × variants held at once, at about 35 bytes each
_CHUNK = 16384  # variants that every trait is tested on before the next are read


@dataclass(frozen=True)
class TraitScan(Tables):
    """One trait's scan. `inflation` is the median χ² over its expectation, or None if nothing was tested."""

    trait: str
    table: pl.DataFrame = field(repr=False)
    inflation: float | None
    notes: tuple[Note, ...]


class _Results:
    """One trait's results for every input variant."""

    def __init__(self, n_variants: int) -> None:
        self.effects = Effects.empty(n_variants)
        self.status = np.full(n_variants, filters.SKIPPED, np.uint8)
        self.frequency = np.full(n_variants, np.nan)
        self.observed = np.zeros(n_variants, np.int32)


def scan_traits(adjustment: Adjustment) -> Iterator[TraitScan]:
    """Yield each trait's scan."""
    leave_each_out = adjustment.correction == "cpc" and adjustment.structure.n_pcs > 0
    make_test = CpcTest if leave_each_out else CommonNullTest
    variants = adjustment.study.genotypes.variants
    for batch in slices(len(adjustment.responses), max(1, int(_RESULTS_PER_PASS / len(variants)))):
        responses = adjustment.responses[batch]
        results = [_Results(len(variants)) for _ in responses]
        work = partial(_scan_block, adjustment, make_test, responses, results)
        if adjustment.correction in ("loco", "lmm"):
            adjustment.map_blocks(work, adjustment.blocks, "Scan")
        else:
            for block in adjustment.merged_blocks:
                work(block)
        for response in responses:
            yield _tabulate(response.name, variants, results.pop(0))


def _scan_block(
    adjustment: Adjustment, make_test: MakeTest, responses: Sequence[Response], results: list[_Results], block: Block
) -> None:
    study = adjustment.study
    pairs = []
    for response, result in zip(responses, results, strict=True):
        result.status[block.columns] = filters.NO_SEX
        if subset := adjustment.restricted(response, block):
            pairs.append((subset, result))
    groups = [[pairs[i] for i in members] for members in group_by_rows([subset for subset, _ in pairs])]

    def prepare(group: list[tuple[Response, _Results]]) -> tuple[IntArray, VariantTest, list[_Results]]:
        return group[0][0].rows, make_test(adjustment, [subset for subset, _ in group], block), [r for _, r in group]

    def scan_chunk(tests: list[tuple[IntArray, VariantTest, list[_Results]]], chunk: slice) -> None:
        columns = block.columns[chunk]
        # A slice is several times quicker to assign to, and blocks are consecutive in most files.
        place = slice(columns[0], columns[-1] + 1) if columns[-1] - columns[0] < len(columns) else columns
        for rows, test, own_results in tests:
            view = study.genotypes.matrix.take(rows=rows, columns=columns)
            status = filters.filter_variants(view, study)
            frequency = _frequency(adjustment, block, rows, view)
            for result, effects in zip(own_results, test(columns, view, status == filters.TESTED), strict=True):
                outcome = np.where(np.isnan(effects.beta), filters.EXPLAINED, effects.firth * filters.FIRTH)
                result.effects.put(place, effects)
                result.status[place] = np.where(status == filters.TESTED, outcome, status)
                result.frequency[place], result.observed[place] = frequency, view.moments.observed

    chunks = slices(len(block.columns), min(_CHUNK, max(512, -(-len(block.columns) // thread_count()))))
    # A mixed model holds an n × n matrix, so only a few are alive at a time.
    passes = [[part] for group in groups for part in _few(group)] if adjustment.correction == "lmm" else [groups]
    for together in passes:
        tests = [prepare(group) for group in together]
        map_blocks(
            partial(scan_chunk, tests), chunks, label=None if adjustment.correction in ("loco", "lmm") else "Scan"
        )


def _few(group: list[tuple[Response, _Results]]) -> list[list[tuple[Response, _Results]]]:
    """Quantitative traits share their matrix; each binary one has its own."""
    quantitative = [pair for pair in group if pair[0].kind == "quantitative"]
    return [[pair] for pair in group if pair[0].kind == "binary"] + [quantitative] * bool(quantitative)


def _frequency(adjustment: Adjustment, block: Block, rows: IntArray, view: Matrix) -> FloatArray:
    """Of the effect allele. On X a male's call of 0 or 2 stands for one chromosome."""
    observed, mean, _ = view.moments
    copies, chromosomes = observed * mean, observed * float(adjustment.study.genotypes.ploidy or np.nan)
    if block.kind == "X" and adjustment.study.genotypes.ploidy == 2:
        males = view.take(rows=np.flatnonzero(adjustment.sex[rows] == MALE)).moments
        copies, chromosomes = copies - males.observed * males.mean / 2, chromosomes - males.observed
    return copies / np.where(chromosomes > 0, chromosomes, np.nan)


def _tabulate(trait: str, variants: pl.DataFrame, results: _Results) -> TraitScan:
    beta, standard_error, log_p, _ = results.effects
    numbers = {
        "beta": beta,
        "standard_error": standard_error,
        "effect_allele_frequency": results.frequency,
        "p_value": p_values(log_p),
        "neg_log_10_p_value": 0.0 - log_p / np.log(10),
        "n": results.observed,
    }
    reasons = pl.Series(filters.NOTES).gather(results.status)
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
    median = table["p_value"].median()
    normal = NormalDist()
    inflation = (normal.inv_cdf(median / 2) / normal.inv_cdf(0.25)) ** 2 if isinstance(median, float) else None
    return TraitScan(trait, table, inflation, notes)
