"""The one table reader: find a file's separator and header, and stream its cells as text."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from locuswise.arrays import IntArray
from locuswise.errors import InputError
from locuswise.io.text import lines, reading, suffix

BLANKS = " "  # as a separator: any run of spaces and tabs
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_SEPARATORS = ("\t", ";", ",", BLANKS, "|")
_HEAD_LINES, _HEAD_CHARACTERS = 60, 1 << 22
_BATCH_CELLS = 1 << 18
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?", re.IGNORECASE)

Row = tuple[int, list[str]]  # a line number and its cells


class Batch(NamedTuple):
    """Some rows of a table: their line numbers, and their cells row after row, without padding."""

    lines: IntArray
    cells: pl.Series


@dataclass(frozen=True)
class Rows:
    """A table that is being read. `header` is its first full row, and has a cell for each column."""

    path: Path
    separator: str | None
    header: list[str]
    header_line: int
    body: Iterator[Row]

    def batches(self) -> Iterator[Batch]:
        """The rows below the header, a few at a time."""
        numbers: list[int] = []
        cells: list[str] = []
        for number, row in self.body:
            numbers.append(number)
            cells += row if len(row) == len(self.header) else self._fit(number, row)
            if len(cells) >= _BATCH_CELLS:
                yield _batch(numbers, cells)
                numbers, cells = [], []
        if numbers:
            yield _batch(numbers, cells)

    def _fit(self, number: int, row: list[str]) -> list[str]:
        width = len(self.header)
        if len(row) < width or _extent(row) > width:
            raise InputError(
                f"{self.path}, line {number}: {len(row):,} fields, but line {self.header_line} has {width:,}. Check that "
                "the file is not truncated, remove any notes, write NA where a value is missing, and quote values "
                "that hold the separator."
            )
        return row[:width]


def open_rows(path: Path, separator: str | None = None) -> Rows:
    """Start reading a text table, a workbook's first sheet or a Parquet file.

    A format that fixes its `separator` has no title above its first row.
    """
    fixed = separator is not None
    if suffix(path) in WORKBOOKS:
        rows = _sheet_rows(path)
    elif suffix(path) == ".parquet":
        rows = _parquet_rows(path)
    else:
        text = lines(path)
        first = _first_lines(text)
        separator = separator or _find_separator(first)
        rows = _split(chain(first, text), separator, path, quoted=not fixed)
    rows = (row for row in rows if any(map(str.strip, row[1])) and not (fixed and row[1][0].startswith("##")))
    head = _first_rows(rows)
    if not head:
        raise InputError(f"{path} is empty. Copy or export it again.")
    start = 0 if fixed else _find_header(head)
    number, header = head[start]
    body = head[start + 1 :]
    return Rows(path, separator, header if fixed else _fit_header(header, body), number, chain(body, rows))


def _batch(numbers: list[int], cells: list[str]) -> Batch:
    return Batch(np.array(numbers), pl.Series(cells, dtype=pl.String).str.strip_chars())


def _first_lines(text: Iterator[str]) -> list[str]:
    first, size = [], 0
    for line in text:
        first.append(line)
        size += len(line)
        if len(first) >= _HEAD_LINES or (size > _HEAD_CHARACTERS and len(first) >= 8):
            break
    return first


def _first_rows(rows: Iterator[Row]) -> list[Row]:
    first, size = [], 0
    for row in rows:
        first.append(row)
        size += len(row[1])
        if len(first) >= _HEAD_LINES or (size > _BATCH_CELLS and len(first) >= 8):
            break
    return first


def _split(text: Iterable[str], separator: str, path: Path, *, quoted: bool) -> Iterator[Row]:
    if separator == BLANKS:
        text = (line.replace("\t", " ").strip() for line in text)
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, quoting=quoting)  # type: ignore[arg-type]
    start = 1
    with reading(path, "a table", csv.Error):
        for row in reader:
            # A quote that is never closed would swallow the rows below it.
            if reader.line_num > start and any(cell.count(separator) >= max(2, len(row) - 1) * 2 for cell in row):
                raise InputError(f"{path}, line {start}: a quote is opened and not closed. Remove or close it.")
            yield start, row
            start = reader.line_num + 1


def _find_separator(first: Sequence[str]) -> str:
    """The separator that cuts most lines into the same number of fields."""
    unquoted = [line for line in re.sub(r'"[^"]*"', "x", "".join(first)).split("\n") if line.strip()]
    if unquoted and re.match(r"#?FID +IID", unquoted[0], re.IGNORECASE):
        return BLANKS

    def agreement(separator: str) -> float:
        counts = [len(line.split()) - 1 if separator == BLANKS else line.count(separator) for line in unquoted]
        usual, agreeing = max(Counter(filter(None, counts)).items(), key=lambda item: item[::-1], default=(0, 0))
        # R leaves the column of row names out of the header.
        return agreeing + 0.5 * (usual > 0 and counts[0] == usual - 1) if 2 * agreeing >= len(counts) else agreeing / 2

    best = max(_SEPARATORS, key=agreement)
    return best if agreement(best) else "\t"


def _extent(row: Sequence[str]) -> int:
    """The number of cells up to the last that is filled."""
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell.strip()), 0)


def _find_header(head: Sequence[Row]) -> int:
    """Look past titles and export details, which fill fewer cells than the table does."""
    filled = [sum(1 for cell in row if cell.strip()) for _, row in head]
    usual = sorted(filled)[len(filled) // 2]
    for index, (number, row) in enumerate(head[:-1]):
        next_number, next_row = head[index + 1]
        # A header may leave its corner empty. R writes no cell there at all.
        corner = not row[0].strip() or (len(row) == len(next_row) - 1 and not _wordy(next_row))
        if row[0].startswith(("##", "# ", "sep=")) or filled[index] + corner < min(usual, filled[index + 1]):
            continue
        gap = next((at for at in range(index + 1, len(head)) if head[at][0] > head[at - 1][0] + 1), None)
        details = gap is not None and gap + 1 < len(head) and max(filled[index:gap]) <= 2
        if gap is not None and details and _wordy(head[gap][1]) and not _wordy(head[-1][1]) and gap <= 10:
            continue
        if filled[index] + corner >= usual or (next_number == number + 1 and not _wordy(next_row)):
            return index
    return 0


def _wordy(row: Sequence[str]) -> bool:
    """Whether a row could be a header: it holds words, and neither numbers nor gaps."""
    return not any(_NUMBER.fullmatch(cell.strip()) or cell.strip() in ("", "NA") for cell in row[1 : _extent(row)])


def _fit_header(header: list[str], body: Sequence[Row]) -> list[str]:
    header = [" ".join(cell.split()) for cell in header]
    if body and all(len(row) == len(header) + 1 for _, row in body) and any(row[-1].strip() for _, row in body):
        return ["", *header]
    return header[: max(_extent(header), *(_extent(row) for _, row in body), 0)]


def _frame_rows(frame: pl.DataFrame, first_line: int) -> Iterator[Row]:
    for part in frame.iter_slices(max(1, _BATCH_CELLS // max(1, frame.width))):
        yield from enumerate(map(list, part.cast(pl.String).fill_null("").iter_rows()), first_line)
        first_line += part.height


def _sheet_rows(path: Path) -> Iterator[Row]:
    import fastexcel

    with reading(path, "a workbook", fastexcel.FastExcelError, pl.exceptions.PolarsError):
        sheet = fastexcel.read_excel(path).load_sheet(0, header_row=None, skip_rows=0, dtypes="string")
        yield from _frame_rows(sheet.to_polars(), 1)


def _parquet_rows(path: Path) -> Iterator[Row]:
    with reading(path, "a Parquet file", pl.exceptions.PolarsError, pl.exceptions.PanicException):
        frame = pl.read_parquet(path, glob=False)
        yield 1, frame.columns
        yield from _frame_rows(frame, 2)
