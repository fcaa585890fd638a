"""From the pieces of a pass over the genotypes to each trait's table."""

from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from locuswise.arrays import ByteArray, FloatArray, IntArray
from locuswise.columns import SCAN
from locuswise.display import Tables
from locuswise.stats.tails import p_values
from locuswise.structure import filters
from locuswise.study import Note


@dataclass(frozen=True)
class TraitScan(Tables):
    """One trait's scan. `inflation` is the median χ² over its expectation, or None if nothing was tested."""

    trait: str
    table: pl.DataFrame = field(repr=False)
    inflation: float | None
    notes: tuple[Note, ...]


class Piece(NamedTuple):
    """Results for some variants, with one row for each trait.

    Traits with the same samples have the same `frequency` and `observed`, which only the row `source[trait]` holds.
    The system gives no memory to the rows that stay untouched.
    """

    beta: FloatArray
    standard_error: FloatArray
    log_p: FloatArray
    status: ByteArray
    frequency: FloatArray
    observed: IntArray
    source: IntArray

    @staticmethod
    def empty(traits: int, variants: int) -> "Piece":
        """`source` is −1 until a trait is tested."""
        shape = (traits, variants)
        beta, error, log_p, frequency = (np.zeros(shape) for _ in range(4))
        return Piece(
            beta, error, log_p, np.zeros(shape, np.uint8), frequency, np.zeros(shape, np.int32), np.full(traits, -1)
        )


class Tabulator:
    """Makes the table of one trait at a time. `pieces` are `Piece`s of the input's columns `places`."""

    def __init__(
        self, variants: pl.DataFrame, places: list[IntArray], pieces: list[list[NDArray[Any]]], traits: list[str]
    ) -> None:
        self._variants, self._places, self._pieces, self._traits = (
            variants,
            list(map(_as_slice, places)),
            pieces,
            traits,
        )
        self._last_notes: tuple[ByteArray, pl.Series] | None = None

    def __call__(self, trait: int) -> TraitScan:
        name, size = self._traits[trait], len(self._variants)
        beta, error, log_p, frequency = (np.full(size, np.nan) for _ in range(4))
        statuses, observed = np.full(size, filters.SKIPPED, np.uint8), np.zeros(size, np.int32)
        for place, piece in zip(self._places, map(Piece._make, self._pieces), strict=True):
            if (source := piece.source[trait]) < 0:
                statuses[place] = filters.NO_SEX
                continue
            beta[place], error[place], log_p[place], statuses[place] = (own[trait] for own in piece[:4])
            frequency[place], observed[place] = piece.frequency[source], piece.observed[source]
        if len(self._traits) == 1:
            self._pieces.clear()
        numbers = {
            "beta": beta,
            "standard_error": error,
            "effect_allele_frequency": frequency,
            "p_value": p_values(log_p),
            "neg_log_10_p_value": 0.0 - log_p / np.log(10),
            "n": observed,
        }
        columns = self._variants.to_dict() | {"note": self._notes(statuses)}
        columns |= {key: pl.Series(key, values, nan_to_null=True) for key, values in numbers.items()}
        counts = np.bincount(statuses, minlength=len(filters.NOTES))
        notes = tuple(
            Note("variants", f"{name}: variants not tested: {filters.NOTES[status]}.", int(counts[status]))
            for status in range(filters.FIRTH + 1, filters.SKIPPED)
            if counts[status]
        )
        inflation = _inflation(numbers["p_value"][statuses <= filters.FIRTH])
        return TraitScan(name, pl.DataFrame([columns[key] for key in SCAN]), inflation, notes)

    def _notes(self, status: ByteArray) -> pl.Series:
        """The reader's note, or else the scan's. Traits with the same samples mostly have the same ones."""
        last = self._last_notes
        if last is None or not np.array_equal(last[0], status):
            reasons = pl.Series(filters.NOTES).gather(status.astype(np.uint32))
            last = self._last_notes = status, self._variants["note"].fill_null(reasons)
        return last[1]


def _as_slice(columns: IntArray) -> slice | IntArray:
    """A slice is several times quicker to assign to, and in most files a block's variants are consecutive."""
    return slice(columns[0], columns[-1] + 1) if columns[-1] - columns[0] < len(columns) else columns


def _inflation(p_values: NDArray[Any]) -> float | None:
    if not len(p_values):
        return None
    normal, middle = NormalDist(), len(p_values) // 2
    p_values.partition(middle)
    median = p_values[middle] if len(p_values) % 2 else (p_values[middle] + p_values[:middle].max()) / 2
    return (normal.inv_cdf(median / 2) / normal.inv_cdf(0.25)) ** 2
