"""Write scan.<trait>.tsv a stretch of variants at a time, keeping only what sums it up."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from locuswise.arrays import BoolArray, ByteArray, FloatArray, IntArray
from locuswise.association import tables
from locuswise.association.stretches import Stretch, Tests
from locuswise.columns import SCAN
from locuswise.io.formatting import Cells, cells, header, lines
from locuswise.parallel import map_blocks, stream_lazily, thread_count
from locuswise.stats.tails import p_values
from locuswise.structure import filters

_MOST_PEAKS = 25


class SharedText:
    """The cells of one stretch that several traits' files have in common."""

    def __init__(self, variants: pl.DataFrame, stretch: Stretch) -> None:
        self.stretch, self._variants = stretch, variants[stretch.rows]
        self.place, self.name = cells(*map(self._variants.get_column, SCAN[:4])), cells(self._variants["variant"])
        self.runs = self._variants["chromosome"].rle().struct.field("len").to_numpy().astype(int)
        self._notes: dict[bytes, Cells] = {}
        self._counts: dict[Hashable, tuple[Cells, Cells]] = {}

    def counts(self, trait: int, tests: Tests) -> tuple[Cells, Cells]:
        """The frequency; and n with the note."""
        status = tests.status.tobytes()
        if status not in self._notes:
            self._notes[status] = cells(tables.reasons(self._variants, tests.status))
        if (key := (self.stretch.samples(trait), status)) not in self._counts:
            self._counts[key] = cells(tests.frequency), cells(tests.observed, self._notes[status])
        return self._counts[key]


class Lines(NamedTuple):
    """A stretch of a file, with its `count_statuses` and the rows and results of its strongest variants."""

    text: ByteArray
    statuses: IntArray
    strong: tuple[IntArray, Tests]


class ScanFile:
    """The file of the trait that is number `trait` in its pass. `more` are further columns, for all variants.

    It keeps `log_p` for every variant, and the whole results of a few strong ones.
    """

    def __init__(self, path: Path, trait: int, n_variants: int, more: dict[str, FloatArray], alpha: float) -> None:
        self._path, self._trait, self._more, self._alpha = path, trait, more, alpha
        self.log_p, self.statuses = np.empty(n_variants), np.zeros(len(filters.NOTES), int)
        self._strong: list[tuple[IntArray, Tests]] = []
        path.write_bytes(header([*SCAN, *more]))

    @property
    def tested(self) -> int:
        return int(self.statuses[: filters.FIRTH + 1].sum())

    @property
    def threshold(self) -> float:
        """Bonferroni's."""
        return self._alpha / max(self.tested, 1)

    def format(self, shared: SharedText) -> Lines:
        """Of any stretch, on any thread."""
        rows, tests = shared.stretch.rows, shared.stretch.tests(self._trait)
        beta, error, p_value, strength = tables.statistics(tests).values()
        frequency, count_and_note = shared.counts(self._trait, tests)
        more = (column[rows] for column in self._more.values())
        text = lines(shared.place, beta, error, frequency, p_value, shared.name, strength, count_and_note, *more)
        self.log_p[rows] = tests.log_p
        strong = _contenders(tests.log_p, p_value <= self.threshold, shared.runs)
        return Lines(text, tables.count_statuses(tests.status), (rows.start + strong, tests.take(strong)))

    def append(self, formatted: Lines) -> None:
        """The next stretch."""
        with self._path.open("ab") as file:
            file.write(formatted.text.data)
        self.statuses += formatted.statuses
        self._strong.append(formatted.strong)

    def summary(self) -> dict[str, float | None]:
        """For `run.json`."""
        near = self.log_p[self.log_p < np.log(2 * self.threshold)]
        return {
            "tested": self.tested,
            "threshold": self.threshold,
            "significant": int(np.count_nonzero(p_values(near) <= self.threshold)),
            "inflation": tables.genomic_inflation(self.log_p),
        }

    def peaks(self, variants: pl.DataFrame, has_map: bool) -> pl.DataFrame:
        """The strongest significant row of each chromosome, or with no map the strongest few; at least the best one."""
        rows, tests = zip(*self._strong, strict=True)
        chosen = np.concatenate(rows)
        more = {name: column[chosen] for name, column in self._more.items()}
        table = tables.scan_table(variants[chosen], Tests.joined(tests), more)
        table = table.sort("neg_log_10_p_value", descending=True, maintain_order=True)
        peaks = table.filter(
            (table["p_value"] <= self.threshold) & (table["chromosome"].is_first_distinct() | (not has_map))
        )
        return peaks.head(_MOST_PEAKS) if len(peaks) else table.head(1)


def write_stretches(files: Sequence[ScanFile], variants: pl.DataFrame, stretches: Iterator[Stretch]) -> None:
    """Threads take a file each, or, with fewer files than threads, a stretch each."""

    def format_all(stretch: Stretch) -> list[Lines]:
        shared = SharedText(variants, stretch)
        return [file.format(shared) for file in files]

    def add(shared: SharedText, file: ScanFile) -> None:
        file.append(file.format(shared))

    if len(files) < thread_count():
        for formatted in stream_lazily(format_all, stretches):
            for file, own in zip(files, formatted, strict=True):
                file.append(own)
    else:
        for stretch in stretches:
            (shared := SharedText(variants, stretch)).counts(0, stretch.tests(0))
            map_blocks(partial(add, shared), files)


def _contenders(log_p: FloatArray, significant: BoolArray, runs: IntArray) -> IntArray:
    """The rows of a stretch that could be among the peaks. `runs` are the lengths of its runs of one chromosome."""
    best = log_p == np.repeat(np.fmin.reduceat(log_p, np.cumsum(runs) - runs), runs)
    if np.count_nonzero(significant) > _MOST_PEAKS:
        significant &= best | (log_p <= np.partition(log_p[significant], _MOST_PEAKS)[_MOST_PEAKS])
    return np.flatnonzero(significant) if significant.any() else np.flatnonzero(log_p == np.fmin.reduce(log_p))[:1]
