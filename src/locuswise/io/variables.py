"""A column of a trait or covariate table, as numbers or as labels."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from locuswise.arrays import FloatArray
from locuswise.io.cells import CODES, is_missing
from locuswise.io.samples import Sheet
from locuswise.io.text import preview

MOST_CODED_LEVELS = 20
_INITIALS = ("m", "f", "y", "n", "no")


@dataclass(frozen=True)
class Variable:
    """A value for each genotyped sample, NaN where missing. With `levels`, the values number those labels."""

    name: str
    values: FloatArray
    levels: Sequence[str] | None = None
    remarks: tuple[tuple[str, int], ...] = ()  # what was recoded, and how many times

    @staticmethod
    def from_labels(name: str, labels: pl.Series) -> "Variable":
        levels = labels.drop_nulls().unique().sort()
        values = labels.cast(pl.Enum(levels)).to_physical().cast(pl.Float64).to_numpy()
        return Variable(name, values, levels.to_list())


def read_variable(
    sheet: Sheet, column: int, missing: Sequence[str], *, role: str, categorical: bool = False
) -> Variable:
    """Read a column as numbers, unless it is plainly text. Marks given in `missing` replace the guess about -9."""
    table, name = sheet.table, sheet.table.name(column)
    if categorical:
        return _labels(sheet, column, missing, as_typed=True)
    values, words = table.numbers(column, missing)
    if not words.any():
        values, remarks = (values, ()) if missing else resolve_codes(values)
        return Variable(name, sheet.align(values), None, remarks)
    cells = table.column(column)
    numbers = values[~np.isnan(values) & ~np.isin(values, CODES)]
    strays = cells.filter(words).unique()
    # Numbers with a unit, a bound or a separator, such as "12 kg", "<0.1" or "1,234.5", are no labels either.
    dressed = strays.str.contains(r"^[^\p{L}\d]{0,3}\d[\d.,'’\s]*([^\d\s:/-]{0,6}|-)$").sum()
    if len(numbers) >= words.sum() or len(np.unique(numbers)) > len(strays) or dressed > MOST_CODED_LEVELS:
        remedy = "mark the column with --categorical" if role == "covariate" else "choose other columns with --trait"
        problem = f"is not a plain number. Correct it, declare it with --missing, or {remedy}."
        raise table.error(int(np.argmax(words)), column, problem)
    return _labels(sheet, column, missing)


def _labels(sheet: Sheet, column: int, missing: Sequence[str], *, as_typed: bool = False) -> Variable:
    cells = sheet.table.column(column)
    coded = np.zeros(len(cells), bool) if missing else cells.is_in([str(code) for code in CODES]).to_numpy()
    cells = cells.scatter(np.flatnonzero(is_missing(cells, missing) | coded), None)
    spellings = {} if as_typed else _spellings(cells)
    variable = Variable.from_labels(sheet.table.name(column), cells.replace(spellings))
    remarks = [(f"-9 or -999 is read as missing in {coded.sum():,} rows", int(coded.sum()))] if coded.any() else []
    if spellings:
        merged = preview(f'"{odd}" as "{usual}"' for odd, usual in spellings.items())
        remarks.append((f"labels that differ only in spelling are merged: {merged}", len(spellings)))
    return Variable(variable.name, sheet.align(variable.values), variable.levels, tuple(remarks))


def _spellings(labels: pl.Series) -> dict[str, str]:
    """The commonest form of each label that is typed in several cases or Unicode forms, or with a full stop."""
    usual: dict[str, str] = {}
    spellings = {}
    for label, _ in sorted(labels.drop_nulls().alias("label").value_counts().rows(), key=lambda row: (-row[1], row[0])):
        key = " ".join(unicodedata.normalize("NFKC", label).rstrip(".").split())
        # Case tells short codes apart, such as the genotypes Aa and aa.
        if key.casefold() in _INITIALS or (
            len(key) > 2 and key in (key.lower(), key.upper(), key.title(), key.capitalize())
        ):
            key = key.casefold()
        if usual.setdefault(key, label) != label:
            spellings[label] = usual[key]
    return spellings


def resolve_codes(values: FloatArray) -> tuple[FloatArray, tuple[tuple[str, int], ...]]:
    """-9 and -999 are missing unless they lie among the other values."""
    remarks = []
    for code in CODES:
        if count := int(np.count_nonzero(values == code)):
            others = values[~np.isnan(values) & ~np.isin(values, CODES)]
            if _is_code(code, others):
                values = np.where(values == code, np.nan, values)
                remarks.append(
                    (f"{code} is read as missing in {count:,} rows; --missing NA keeps it as a value", count)
                )
            else:
                remarks.append(
                    (f"{code} is read as a value in {count:,} rows; --missing={code} makes it missing", count)
                )
    return values, tuple(remarks)


def _is_code(code: int, others: FloatArray) -> bool:
    if not len(others) or others.min() >= 0:
        return True
    gap = max(others.min() - code, code - others.max())
    # Just past the end of the others, a round number is plausible only if they are round too.
    return bool(gap > max(others.std(), 1) or (gap > 0 and np.mean(others == np.round(others)) < 0.05))
