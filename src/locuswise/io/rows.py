"""The one table reader: find a file's separator and header, and stream its rows with tabs between their cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from locuswise.arrays import IntArray
from locuswise.errors import InputError
from locuswise.io.text import lines, opened, reading, suffix

BLANKS = " "  # as a separator: any run of spaces and tabs
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_SEPARATORS = ("\t", ";", ",", BLANKS, "|")
FEWEST_ROWS = 4  # in a batch, however long they are
_HEAD_ROWS = 60
_BATCH_CHARACTERS = 1 << 20
_NUMBER = re.compile(r"[-+−]?[\d.,]+(e[-+]?\d+)?", re.IGNORECASE)
_REMARKS = ("##", "# ", "sep=", "```")
_SHEET_TYPES: tuple[Literal["string"], Literal["float"]] = ("string", "float")

Row = tuple[int, str]  # a line's number, and its cells with tabs between them


class Batch(NamedTuple):
    """Some rows of a table, each with as many cells as the header."""

    lines: IntArray
    texts: Sequence[str]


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
        tabs, size = len(self.header) - 1, 0
        numbers, texts = [], []
        for number, text in self.body:
            numbers.append(number)
            texts.append(text if text.count("\t") == tabs else self._fit(number, text.split("\t")))
            size += len(text)
            if size >= _BATCH_CHARACTERS and len(texts) >= FEWEST_ROWS:
                yield Batch(np.array(numbers), texts)
                numbers, texts, size = [], [], 0
        if numbers:
            yield Batch(np.array(numbers), texts)

    def _fit(self, number: int, row: list[str]) -> str:
        width = len(self.header)
        if len(row) < width or _extent(row) > width:
            raise InputError(
                f"{self.path}, line {number}: {len(row):,} fields, but line {self.header_line} has {width:,}. "
                "Check that the file is not truncated, remove any notes, write NA where a value is missing, "
                "and quote values that hold the separator."
            )
        return "\t".join(row[:width])


def open_rows(path: Path, *, plain: bool = False) -> Rows:
    """Start reading a text table, a workbook's first table or a Parquet file.

    A `plain` file is as PLINK's are: split at blanks, with no quotes and no title.
    """
    separator = None
    if suffix(path) in WORKBOOKS:
        rows = _sheet_rows(path)
    elif suffix(path) == ".parquet":
        rows = _parquet_rows(path)
    else:
        numbered = enumerate(lines(path), 1)
        first = _first(numbered)
        separator = BLANKS if plain else _find_separator([line for _, line in first])
        rows = _split(chain(first, numbered), separator, path, quoted=not plain)
    rows = (row for row in rows if row[1].strip() and not row[1].startswith(("##", "```")))
    head = _first(rows)
    if not head:
        raise InputError(f"{path} is empty. Copy or export it again.")
    cells = [[cell.strip() for cell in text.split("\t")] for _, text in head]
    start = 0 if plain else _find_header([number for number, _ in head], cells)
    header = cells[0] if plain else _fit_header(cells[start], cells[start + 1 :])
    return Rows(path, separator, header, head[start][0], chain(head[start + 1 :], rows))


def cells_of(texts: Sequence[str]) -> pl.Series:
    """The cells of some rows, row after row, without padding."""
    text = "\t".join(texts)
    cells = pl.Series([text]).str.split("\t").explode()
    return cells if text.isascii() and not any(blank in text for blank in " \n\r\v\f") else cells.str.strip_chars()


def _first(rows: Iterator[Row]) -> list[Row]:
    first, size = [], 0
    for row in rows:
        first.append(row)
        size += len(row[1])
        if len(first) >= _HEAD_ROWS or (size > _BATCH_CHARACTERS and len(first) >= 8):
            break
    return first


def _split(numbered: Iterator[Row], separator: str, path: Path, *, quoted: bool) -> Iterator[Row]:
    for number, line in numbered:
        if quoted and '"' in line:
            yield number, _unquote(number, line, (more for _, more in numbered), separator, path)
        elif separator == BLANKS:
            yield number, "\t".join(line.split())
        elif separator == "\t":
            yield number, line.rstrip("\n")
        else:
            yield number, line.rstrip("\n").replace("\t", " ").replace(separator, "\t")


def _unquote(number: int, line: str, following: Iterable[str], separator: str, path: Path) -> str:
    """One row with quotes, which may go on in the following lines."""
    used = []

    def text() -> Iterator[str]:
        for each in chain([line], following):
            used.append(each)
            yield each.replace("\t", " ").strip() + "\n" if separator == BLANKS else each

    with suppress(csv.Error):
        row = next(csv.reader(text(), delimiter=separator, skipinitialspace=True))
        # A stray quote swallows whole rows, up to the next one or to the end of the file.
        whole = sum(each.count(separator) >= len(row) - 1 for each in used if separator != BLANKS)
        if len(used) == 1 or (whole < 2 and "".join(used).count('"') % 2 == 0):
            joined = "\t".join(row)
            if joined.count("\t") >= len(row):
                joined = "\t".join(cell.replace("\t", " ") for cell in row)
            return joined.replace("\n", " ")
    raise InputError(f"{path}, line {number}: a quote is opened and not closed. Remove or close it.")


def _find_separator(first: Sequence[str]) -> str:
    """The separator that cuts most lines into the same number of fields."""
    unquoted = re.sub(r'"[^"]*"', "x", "".join(line for line in first if not line.startswith(_REMARKS))).split("\n")
    unquoted = [line for line in unquoted if line.strip()]
    if unquoted and re.match(r"#?FID +IID", unquoted[0], re.IGNORECASE):
        return BLANKS

    def agreement(separator: str) -> float:
        counts = [len(line.split()) - 1 if separator == BLANKS else line.count(separator) for line in unquoted]
        usual, agreeing = max(Counter(filter(None, counts)).items(), key=lambda item: item[::-1], default=(0, 0))
        if 2 * agreeing < len(counts):
            return agreeing / 100
        # R leaves the column of row names out of the header.
        return agreeing + 0.5 * (usual > 1 and counts[0] == usual - 1) + 0.25 * (separator == "\t")

    best = max(_SEPARATORS, key=agreement)
    # In a list of IDs, a few hold a space or a comma.
    return (
        best if agreement(best) >= 1 else "\t" if sum(best in line for line in unquoted) * 2 <= len(unquoted) else best
    )


def _extent(row: Sequence[str]) -> int:
    """The number of cells up to the last that is filled."""
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell.strip()), 0)


def _find_header(numbers: Sequence[int], rows: Sequence[list[str]]) -> int:
    """Look past titles, export details and names of groups of columns, which fill fewer cells than a header does."""
    filled = [len(row) - row.count("") for row in rows]
    usual = sorted(filled)[len(filled) // 2]
    # Export details are pairs of a key and a value, set off by an empty line: as full as a narrow table's rows.
    gap = next((at for at in range(1, min(len(rows) - 1, 12)) if numbers[at] > numbers[at - 1] + 1), 0)
    details = gap and max(filled[:gap]) <= 2 and _wordy(rows[gap]) and not _wordy(rows[gap + 1])
    for at in range(gap if details else 0, len(rows) - 1):
        row, below = rows[at], rows[at + 1]
        if row[0].startswith(_REMARKS) and not (filled[at] >= usual and not _wordy(below)):
            continue
        # A header may leave its corner empty, and R writes no cell there at all.
        corner = not row[0] or (len(row) == len(below) - 1 and not _wordy(below))
        misfit = filled[at + 1] > filled[at] or len(row) > len(below) == len(rows[-1])
        outdone = misfit and _wordy(below) and not _wordy(rows[-1])
        if not outdone and (filled[at] + corner >= usual or (filled[at] > 1 and not _wordy(below))):
            return at
    return 0


def _wordy(row: Sequence[str]) -> bool:
    """Whether a row could be a header: after its first cell it holds words, and neither numbers nor gaps."""
    return not any(_NUMBER.fullmatch(cell) or cell in ("", "NA") for cell in row[1 : _extent(row)])


def _fit_header(header: list[str], body: Sequence[list[str]]) -> list[str]:
    if body and all(len(row) == len(header) + 1 for row in body) and any(row[-1] for row in body):
        return ["", *header]
    return header[: max(map(_extent, [header, *body]))]


def _frame_rows(frame: pl.DataFrame, first_line: int) -> Iterator[Row]:
    text = pl.all().cast(pl.String).fill_null("").str.replace_all(r"[\t\r\n]", " ")
    return enumerate(frame.select(pl.concat_str(text, separator="\t")).to_series() if frame.width else (), first_line)


def _sheet_rows(path: Path) -> Iterator[Row]:
    import fastexcel

    with reading(path, "a workbook", fastexcel.FastExcelError, pl.exceptions.PolarsError):
        book = fastexcel.read_excel(path.read_bytes())
        # A cover or a sheet of remarks may come before the table.
        sheets = (book.load_sheet(at, header_row=None, dtypes="string") for at in range(len(book.sheet_names)))
        tables = (sheet.name for sheet in sheets if sheet.visible == "visible" and sheet.width > 1 and sheet.height > 4)
        chosen = next(tables, 0) if len(book.sheet_names) > 1 else 0
        frame, numbers = (
            book.load_sheet(chosen, header_row=None, skip_rows=0, dtypes=dtype).to_polars() for dtype in _SHEET_TYPES
        )
        frame = pl.DataFrame([_exact(*pair) for pair in zip(frame, numbers, strict=True)])
        # A table need not start in the first column.
        start = next((at for at, column in enumerate(frame) if column.count()), 0)
        yield from _frame_rows(frame[:, start:], 1)


def _exact(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Read as text, a sheet's numbers are rounded to nine decimals; read as numbers, 007 would be 7."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, text).alias(text.name)


def _parquet_rows(path: Path) -> Iterator[Row]:
    with opened(path, "a Parquet file") as file:
        frame = pl.read_parquet(file)
        yield 1, "\t".join(name.replace("\t", " ") for name in frame.columns)
        yield from _frame_rows(frame, 2)
