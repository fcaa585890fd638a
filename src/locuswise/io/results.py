"""Write result tables that are safe to open in a spreadsheet, and read them back."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from locuswise.arrays import ByteArray, IntArray
from locuswise.io import format_kernels as kernels
from locuswise.io.text import PathLike, opened
from locuswise.parallel import map_blocks, slices, stream_blocks

# A spreadsheet runs a cell that starts like a formula, and NA is our missing value. An apostrophe keeps both as text.
_UNSAFE = r"'*(?:\s*[=@]|\s*[-+][\s\S]|[\t\r]|NA$)"
_SUSPECT = rf'^(?:{_UNSAFE}|$)|[\t\r\n"]'
_TEXT_COLUMNS = {
    *("chromosome", "effect_allele", "other_allele", "variant", "note", "trait", "lead_variant", "genes"),
    *("variable", "sample", "family"),
}
_REAL_COLUMNS = {"beta", "standard_error", "effect_allele_frequency", "p_value", "neg_log_10_p_value", "r_squared"}
_MOST_NAME_BYTES = 120
_CHUNK_CELLS = 1 << 17
_MOST_REMEMBERED_BYTES = 1 << 25


class _Text(NamedTuple):
    """Cells as they are written, end to end, and where each starts."""

    data: ByteArray
    bounds: IntArray


class TableWriter:
    """Writes tab-separated text, with NA for nulls and NaN. It encodes once the text that successive tables share."""

    def __init__(self) -> None:
        self._encoded: dict[str, tuple[pl.Series, _Text]] = {}

    def write(self, frame: pl.DataFrame, path: PathLike) -> None:
        chunks = slices(len(frame), max(1, _CHUNK_CELLS // max(1, frame.width)))
        is_text = [not _is_number(column) for column in frame]
        kinds = np.array(
            [
                kernels.TEXT if text else kernels.REAL if dtype.is_float() else kernels.WHOLE
                for text, dtype in zip(is_text, frame.dtypes, strict=True)
            ]
        )
        labels = [column for column, text in zip(frame, is_text, strict=True) if text]
        texts = map_blocks(lambda column: self._shared(column, chunks), labels)
        numbers = [column.to_numpy() for column, text in zip(frame, is_text, strict=True) if not text]

        def render(index: int) -> ByteArray:
            rows = chunks[index]
            count = rows.stop - rows.start
            encoded = [text(index) for text in texts]
            text = np.concatenate([*(data for data, _ in encoded), np.zeros(kernels.SLACK, np.uint8)])
            offsets, start = np.empty((len(encoded), count + 1), np.int64), 0
            for row, (data, bounds) in zip(offsets, encoded, strict=True):
                np.add(bounds, start, out=row, dtype=np.int64)
                start += len(data)
            values = np.array([column[rows] for column in numbers], np.float64).reshape(-1, count)
            out = np.empty(len(text) + count * len(kinds) * kernels.WIDEST_NUMBER, np.uint8)
            return out[: kernels.format_rows(kinds, values, text, offsets, out)]

        with Path(path).open("wb") as file:
            file.write(("\t".join(_escape(pl.Series(frame.columns, dtype=pl.String))) + "\n").encode())
            for rendered in stream_blocks(render, range(len(chunks))):
                file.write(rendered.data)

    def _shared(self, column: pl.Series, chunks: list[slice]) -> Callable[[int], _Text]:
        """How to get a column's chunks: from memory, unless the column is too large to hold twice."""
        if column.estimated_size() > _MOST_REMEMBERED_BYTES:
            return lambda index: _encode(column[chunks[index]])
        known = self._encoded.get(column.name)
        if known is None or not known[0].equals(column, check_dtypes=True):
            known = self._encoded[column.name] = column.clone(), _encode(column)
        data, bounds = known[1]

        def part(index: int) -> _Text:
            own = bounds[chunks[index].start : chunks[index].stop + 1]
            return _Text(data[own[0] : own[-1]], own - own[0])

        return part


def write_table(frame: pl.DataFrame, path: PathLike) -> None:
    """Write one table. For several with the same variants, a `TableWriter` is quicker."""
    TableWriter().write(frame, path)


def read_result(path: PathLike, columns: Sequence[str] | None = None) -> pl.DataFrame:
    """Read a table of `write_table`, or only some of its `columns`."""
    with opened(Path(path), "a result table") as file:
        frame = pl.read_csv(file, separator="\t", null_values="NA", infer_schema=False, columns=columns)
    names = _unescape(pl.Series(frame.columns, dtype=pl.String))
    return pl.DataFrame([_restore(column.alias(name)) for column, name in zip(frame, names, strict=True)])


def file_stems(names: Iterable[str]) -> list[str]:
    """A part of a file name for each trait: safe on every system, and distinct even where case is ignored."""
    stems: dict[str, str] = {}
    for name in names:
        plain = re.sub(r"[^\w.+-]|\.(?=\.)", "_", unicodedata.normalize("NFC", name))
        stem = base = plain.encode()[:_MOST_NAME_BYTES].decode(errors="ignore").strip(".") or "trait"
        copy = 1
        while stem.casefold() in stems:
            copy += 1
            stem = f"{base}_{copy}"
        stems[stem.casefold()] = stem
    return list(stems.values())


def _is_number(column: pl.Series) -> bool:
    """Whether doubles hold the column exactly."""
    if column.dtype.is_integer():
        return column.is_between(-(2**53), 2**53).all() if column.dtype in (pl.Int64, pl.UInt64) else True
    return column.dtype.is_float()


def _escape(text: pl.Series) -> pl.Series:
    if text.str.contains(_SUSPECT).any():
        text = text.str.replace(f"^({_UNSAFE})", "'$1")
        quoted = '"' + text.str.replace_all('"', '""', literal=True) + '"'
        text = quoted.zip_with(text.str.contains(r'[\t\r\n"]|^$'), text)
    return text.fill_null("NA")


def _encode(column: pl.Series) -> _Text:
    text = _escape(column.cast(pl.String)) if not column.dtype.is_numeric() else column.cast(pl.String).fill_null("NA")
    bounds = np.concatenate([np.zeros(1, np.uint32), text.str.len_bytes().cum_sum().to_numpy()])
    return _Text(np.frombuffer(text.str.join("").cast(pl.Binary).item(), np.uint8), bounds)


def _restore(column: pl.Series) -> pl.Series:
    if column.name not in _TEXT_COLUMNS:
        for dtype in (pl.Int64, pl.Float64) if column.name not in _REAL_COLUMNS else (pl.Float64,):
            if (numbers := column.cast(dtype, strict=False)).null_count() == column.null_count():
                return numbers
        if column.drop_nulls().is_in(["true", "false"]).all():
            return column == "true"
    return _unescape(column)


def _unescape(text: pl.Series) -> pl.Series:
    return text.str.replace(f"^'({_UNSAFE})", "$1") if text.str.starts_with("'").any() else text
