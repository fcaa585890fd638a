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
    """Results for some variants, with one row for each trait."""

    beta: FloatArray
    standard_error: FloatArray
    log_p: FloatArray
    frequency: FloatArray
    observed: IntArray
    status: ByteArray

    @staticmethod
    def empty(shape: tuple[int, ...], status: int) -> "Piece":
        beta, error, log_p, frequency = np.full((4, *shape), np.nan)
        return Piece(beta, error, log_p, frequency, np.zeros(shape, np.int32), np.full(shape, status, np.uint8))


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
        name, whole = self._traits[trait], Piece.empty((len(self._variants),), filters.SKIPPED)
        for place, piece in zip(self._places, self._pieces, strict=True):
            for target, source in zip(whole, piece, strict=True):
                target[place] = source[trait]
        if len(self._traits) == 1:
            self._pieces.clear()
        numbers = {
            "beta": whole.beta,
            "standard_error": whole.standard_error,
            "effect_allele_frequency": whole.frequency,
            "p_value": p_values(whole.log_p),
            "neg_log_10_p_value": 0.0 - whole.log_p / np.log(10),
            "n": whole.observed,
        }
        columns = self._variants.to_dict() | {"note": self._notes(whole.status)}
        columns |= {key: pl.Series(key, values, nan_to_null=True) for key, values in numbers.items()}
        counts = np.bincount(whole.status, minlength=len(filters.NOTES))
        notes = tuple(
            Note("variants", f"{name}: variants not tested: {filters.NOTES[status]}.", int(counts[status]))
            for status in range(filters.FIRTH + 1, filters.SKIPPED)
            if counts[status]
        )
        inflation = _inflation(numbers["p_value"][whole.status <= filters.FIRTH])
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
