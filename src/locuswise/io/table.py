"""A table that is small enough to hold whole: traits, covariates, samples or a map."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from locuswise.arrays import IntArray
from locuswise.errors import InputError
from locuswise.io.cells import DecimalMark, Numbers, is_grouped, parse_numbers, proven_mark, ungroup
from locuswise.io.limits import Quantity, check_limit
from locuswise.io.rows import cells_of, open_rows
from locuswise.io.text import preview, shorten


@dataclass(frozen=True)
class Table:
    """Cells as text, row after row. Columns are known by number, as their names may be empty or repeated."""

    source: str
    header: Sequence[str]
    cells: pl.Series
    lines: IntArray
    header_line: int = 0
    separator: str | None = None

    @staticmethod
    def named(header: Sequence[str]) -> "Table":
        """A table with no rows, to look among its names."""
        return Table("", header, pl.Series(dtype=pl.String), np.arange(0))

    def __len__(self) -> int:
        return len(self.lines)

    def column(self, column: int) -> pl.Series:
        return self.cells.gather_every(len(self.header), column)

    def name(self, column: int) -> str:
        return self.header[column] or f"column{column + 1}"

    def take(self, rows: IntArray) -> "Table":
        width = len(self.header)
        cells = self.cells.gather((rows[:, None] * width + np.arange(width)).ravel())
        return replace(self, cells=cells, lines=self.lines[rows])

    def headerless(self, names: Sequence[str]) -> "Table":
        """The table of a file whose first row was data."""
        cells = pl.concat([pl.Series(self.header, dtype=pl.String), self.cells], rechunk=True)
        return replace(self, header=names, cells=cells, lines=np.insert(self.lines, 0, self.header_line))

    def find(self, *names: str) -> int | None:
        """The column with the first of these names that is there, whatever its case, spaces and punctuation."""
        return next((self._plain_names.index(name) for name in map(_plain, names) if name in self._plain_names), None)

    def require(self, name: str, option: str) -> int:
        """The column that the user named in `option`."""
        found = [at for at, known in enumerate(self.header) if known == name]
        found = found or [at for at, known in enumerate(self._plain_names) if known == _plain(name)]
        if len(found) != 1:
            raise InputError(
                f'{self.source} has {len(found) or "no"} columns named "{shorten(name)}". '
                f"Give {option} one of: {preview(self.header, 20)}"
            )
        return found[0]

    def numbers(self, column: int | None, missing: Sequence[str] = ()) -> Numbers:
        """The numbers in a column, or in all cells, with the decimal mark that they or else the other columns show."""
        cells = self.cells if column is None else self.column(column)
        numbers = parse_numbers(cells, ".", missing)
        if not numbers.words.any() and not self._may_mark_thousands:
            return numbers
        cells = ungroup(cells)
        return parse_numbers(cells, proven_mark(cells) or self._unproven_mark(column, cells), missing)

    def positions(self, column: int) -> pl.Series:
        """A column of whole numbers, which may be written as 1e+05 or as 1,250,000."""
        values, words = parse_numbers(self.column(column))
        if words.any():
            values, words = parse_numbers(ungroup(self.column(column)))
        if (wrong := words | (np.abs(values) > 2**53) | (np.abs(values - np.round(values)) > 0)).any():
            problem = "is not a position. Write a whole number of base pairs; multiply centimorgans by a million."
            raise self.error(int(np.argmax(wrong)), column, problem)
        return pl.Series(values, nan_to_null=True).cast(pl.Int64)

    def error(self, at: int, column: int | None, problem: str) -> InputError:
        """An error that points at one cell of a column, or of all cells."""
        row, column = divmod(at, len(self.header)) if column is None else (at, column)
        name, cell = shorten(self.name(column)), shorten(self.cells[row * len(self.header) + column])
        return InputError(f'{self.source}, line {self.lines[row]}, column "{name}": "{cell}" {problem}')

    def _unproven_mark(self, column: int | None, cells: pl.Series) -> DecimalMark:
        points, commas = is_grouped(cells, "."), is_grouped(cells, ",")
        if not points.any() and not commas.any():
            return "."
        seen: DecimalMark = "." if points.any() else ","
        # Where numbers have three decimals, all of them do; where thousands are marked, small numbers have no mark.
        mixed = cells.str.contains(r"^-?[1-9]\d{0,2}$").any()
        usual = "," if self.separator == ";" and (mixed or seen == ",") else "."
        if seen != (self._mark or usual) or (seen == "," and mixed and self._mark is None and self.separator != ";"):
            problem = "could be a decimal or a number of thousands. Save the table with no thousands separators."
            raise self.error(int(np.argmax(points | commas)), column, problem)
        return seen

    @cached_property
    def _may_mark_thousands(self) -> bool:
        """Whether a point could be anything but the decimal mark."""
        return self.separator == ";" or (
            self.separator is not None and self.cells.str.contains(",", literal=True).any()
        )

    @cached_property
    def _mark(self) -> DecimalMark | None:
        return proven_mark(ungroup(self.cells.head(100_000)))

    @cached_property
    def _plain_names(self) -> list[str]:
        return [_plain(name) for name in self.header]


def read_table(path: Path, *, plain: bool = False, rows_are: Quantity = "samples") -> Table:
    """Read a whole table. Its first full row is taken as the header; see `Table.headerless`."""
    rows = open_rows(path, plain=plain)
    check_limit("columns", len(rows.header), path)
    lines: list[IntArray] = [np.arange(0)]
    cells, count = [pl.Series(dtype=pl.String)], 0
    for batch in rows.batches():
        count += len(batch.lines)
        check_limit(rows_are, count, path)
        lines.append(batch.lines)
        cells.append(cells_of(batch.texts))
    whole = pl.concat(cells, rechunk=True)
    return Table(str(path), rows.header, whole, np.concatenate(lines), rows.header_line, rows.separator)


def _plain(name: str) -> str:
    return re.sub(r"[\s_.#<>()-]", "", name).casefold()
