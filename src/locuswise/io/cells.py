"""Cells as numbers: missing values, decimal commas and stray words."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from locuswise.arrays import BoolArray, FloatArray

MISSING = ("", "na", "nan", ".", "#n/a", "n/a", "<na>", "null", "#nv")
CODES = (-9, -999)  # missing, unless they lie among the values

DecimalMark = Literal[".", ","]
_GROUPED = r"^[-+]?[1-9]\d{0,2}%s\d{3}$"  # 1.234 and 1,234 mean different numbers in different countries
_DECIMAL = r"^[-+−]?\d*%s\d+([eE][-+]?\d+)?$"


class Numbers(NamedTuple):
    """`values` is NaN where a cell is missing, and where it is one of the `words`: anything but a finite number."""

    values: FloatArray
    words: BoolArray


def is_missing(cells: pl.Series, missing: Sequence[str] = ()) -> BoolArray:
    """Which cells hold one of the usual marks of a missing value, or one of the user's."""
    return cells.str.to_lowercase().is_in([*MISSING, *(mark.lower() for mark in missing)]).fill_null(True).to_numpy()


def proven_mark(cells: pl.Series) -> DecimalMark | None:
    """The decimal mark of most cells that can be read in only one way."""
    points, commas = (
        (cells.str.contains(_DECIMAL % mark) & ~cells.str.contains(_GROUPED % mark)).sum() for mark in (r"\.", ",")
    )
    return "," if commas > points else "." if points else None


def is_grouped(cells: pl.Series, mark: DecimalMark) -> BoolArray:
    """Which cells could hold `mark` as a separator of thousands."""
    return cells.str.contains(_GROUPED % f"[{mark}]").to_numpy()


def ungroup(cells: pl.Series) -> pl.Series:
    """Remove separators of thousands, where some cell shows what they are, as 1,234.5 and 1 234 do."""
    for separator, mark in ((r"[\s'’]", "[.,]"), (",", r"\."), (r"\.", ",")):
        grouped = cells.str.contains(rf"^[-+−]?[1-9]\d{{0,2}}({separator}\d{{3}})+({mark}\d+)?$")
        if (grouped & ~cells.str.contains(_GROUPED % "[.,]")).any():
            cells = cells.str.replace_all(separator, "").zip_with(grouped, cells)
    return cells


def parse_numbers(cells: pl.Series, mark: DecimalMark = ".", missing: Sequence[str] = ()) -> Numbers:
    """Read cells whose decimal mark is `mark`. A number among `missing` is missing however it is spelled."""
    if mark == ",":
        cells = cells.str.replace_many({",": ".", ".": ","}).replace(",", "")
        missing = [code.replace(",", ".") for code in missing]
    values = cells.cast(pl.Float64, strict=False).to_numpy(writable=True)
    odd, words = np.flatnonzero(~np.isfinite(values)), np.zeros(len(values), bool)
    if len(odd) and not (cells[odd] == "NA").all():
        retried = cells[odd].str.normalize("NFKC").str.replace("−", "-", literal=True).cast(pl.Float64, strict=False)
        values[odd] = np.where(retried.is_finite().fill_null(False), retried, np.nan)
        words[odd] = np.isnan(values[odd]) & ~is_missing(cells[odd], missing)
    if missing:
        values[np.isin(values, pl.Series(missing).cast(pl.Float64, strict=False).to_numpy())] = np.nan
    return Numbers(values, words)
