"""Columns as the bytes of tab-separated rows that are safe to open in a spreadsheet, with NA for nulls and NaN."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from locuswise.arrays import ByteArray, IntArray
from locuswise.io import format_kernels as kernels

# A spreadsheet runs a cell that starts like a formula, and NA is our missing value. An apostrophe keeps both as text.
_UNSAFE = r"'*(?:\s*[=@]|\s*[-+][\s\S]|[\t\r]|NA$)"
_SUSPECT = rf'^(?:{_UNSAFE}|$)|[\t\r\n"]'


class Cells(NamedTuple):
    """Rows of one or more cells as they are written, end to end, and where each row starts."""

    data: ByteArray
    bounds: IntArray


Column = pl.Series | NDArray[Any] | Cells


def cells(*columns: Column) -> Cells:
    """Neighbouring columns as one, to be used in several tables."""
    return _format(columns, whole_lines=False)


def lines(*columns: Column) -> ByteArray:
    """The rows of a table."""
    return _format(columns, whole_lines=True).data


def header(names: Sequence[str]) -> bytes:
    """The first line of a table."""
    return ("\t".join(_escape(pl.Series(names, dtype=pl.String))) + "\n").encode()


def unescape(text: pl.Series) -> pl.Series:
    """Text as it was before it was made safe."""
    return text.str.replace(f"^'({_UNSAFE})", "$1") if text.str.starts_with("'").any() else text


def _format(columns: Sequence[Column], *, whole_lines: bool) -> Cells:
    plain = [_plain(column) if isinstance(column, pl.Series) else column for column in columns]
    texts = [column for column in plain if isinstance(column, Cells)]
    numbers = [column for column in plain if not isinstance(column, Cells)]
    count = len(numbers[0]) if numbers else len(texts[0].bounds) - 1
    kinds = np.array([_kind(column) for column in plain])
    text = np.concatenate([*(data for data, _ in texts), np.zeros(kernels.SLACK, np.uint8)])
    offsets, start = np.empty((len(texts), count + 1), np.int64), 0
    for row, (data, bounds) in zip(offsets, texts, strict=True):
        np.add(bounds, start, out=row, dtype=np.int64)
        start += len(data)
    values = np.array(numbers, np.float64).reshape(len(numbers), count)
    size = len(text) + count * (len(texts) + len(numbers) * kernels.WIDEST_NUMBER)
    out = Cells(np.empty(size, np.uint8), np.zeros(count + 1, np.int64))
    kernels.format_rows(kinds, values, text, offsets, whole_lines, *out)
    return out._replace(data=out.data[: out.bounds[-1]])


def _kind(column: NDArray[Any] | Cells) -> int:
    return kernels.TEXT if isinstance(column, Cells) else kernels.REAL if column.dtype.kind == "f" else kernels.WHOLE


def _plain(column: pl.Series) -> NDArray[Any] | Cells:
    """Numbers where doubles hold them exactly, and otherwise text."""
    if column.dtype.is_float():
        return column.to_numpy()
    if column.dtype.is_integer() and not column.has_nulls():
        values = column.to_numpy()
        if values.min(initial=0) >= -(2**53) and values.max(initial=0) <= 2**53:
            return values
    if column.null_count() == len(column):
        return Cells(np.frombuffer(b"NA" * len(column), np.uint8), np.arange(0, 2 * len(column) + 1, 2))
    text = column.cast(pl.String)
    if column.dtype.is_numeric():
        return _joined(text.fill_null("NA"))
    if not text.has_nulls() and kernels.surely_plain(*(joined := _joined(text))):
        return joined
    return _joined(_escape(text))


def _joined(text: pl.Series) -> Cells:
    bounds = np.zeros(len(text) + 1, np.int64)
    np.cumsum(text.str.len_bytes().to_numpy(), out=bounds[1:])
    return Cells(np.frombuffer(text.str.join("").cast(pl.Binary).item(), np.uint8), bounds)


def _escape(text: pl.Series) -> pl.Series:
    if text.str.contains(_SUSPECT).any():
        text = text.str.replace(f"^({_UNSAFE})", "'$1")
        quoted = '"' + text.str.replace_all('"', '""', literal=True) + '"'
        text = quoted.zip_with(text.str.contains(r'[\t\r\n"]|^$'), text)
    return text.fill_null("NA")
