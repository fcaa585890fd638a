"""A scan's results as rows of a table, and summed up."""

import math
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np
import polars as pl

from locuswise.arrays import ByteArray, FloatArray, IntArray
from locuswise.association.stretches import Tests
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


def statistics(tests: Tests) -> dict[str, FloatArray]:
    """The columns that no two traits share."""
    return {
        "beta": tests.beta,
        "standard_error": tests.standard_error,
        "p_value": p_values(tests.log_p),
        "neg_log_10_p_value": strength(tests.log_p),
    }


def strength(log_p: FloatArray) -> FloatArray:
    """−log₁₀ p."""
    return 0.0 - log_p / math.log(10)


def reasons(variants: pl.DataFrame, status: ByteArray) -> pl.Series:
    """The reader's note on each variant, or else the scan's."""
    if not status.any():
        return variants["note"]
    return variants["note"].fill_null(pl.Series(filters.NOTES).gather(status.astype(np.uint32)))


def scan_table(variants: pl.DataFrame, tests: Tests, more: dict[str, FloatArray]) -> pl.DataFrame:
    """A row for each of `variants`, with any `more` columns last."""
    numbers = statistics(tests) | {"effect_allele_frequency": tests.frequency, "n": tests.observed} | more
    columns = variants.to_dict() | {"note": reasons(variants, tests.status)}
    columns |= {name: pl.Series(name, values, nan_to_null=True) for name, values in numbers.items()}
    return pl.DataFrame([columns[name] for name in (*SCAN, *more)])


def count_statuses(status: ByteArray) -> IntArray:
    """How many variants have each of `filters.NOTES`."""
    counts = np.bincount(status[status != filters.TESTED], minlength=len(filters.NOTES))
    counts[filters.TESTED] = len(status) - counts.sum()
    return counts


def untested(trait: str, counts: IntArray) -> tuple[Note, ...]:
    """From `count_statuses`."""
    return tuple(
        Note("variants", f"{trait}: variants not tested: {filters.NOTES[status]}.", int(counts[status]))
        for status in range(filters.FIRTH + 1, filters.SKIPPED)
        if counts[status]
    )


def genomic_inflation(log_p: FloatArray) -> float | None:
    """Of the variants that were tested, if there are any."""
    tested = log_p[~np.isnan(log_p)]
    if not len(tested):
        return None
    normal, middle = NormalDist(), len(tested) // 2
    tested.partition(middle)
    median = p_values(np.array([tested[middle], tested[: middle + len(tested) % 2].max()])).mean()
    return (normal.inv_cdf(median / 2) / normal.inv_cdf(0.25)) ** 2
