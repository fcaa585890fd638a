"""Write result tables that are safe to open in a spreadsheet, and read them back."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from locuswise.io.formatting import header, lines, unescape
from locuswise.io.text import PathLike, opened
from locuswise.parallel import slices, stream_blocks

_TEXT_COLUMNS = {
    *("chromosome", "effect_allele", "other_allele", "variant", "note", "trait", "lead_variant", "genes"),
    *("variable", "sample", "family"),
}
_REAL_COLUMNS = {"beta", "standard_error", "effect_allele_frequency", "p_value", "neg_log_10_p_value", "r_squared"}
_MOST_NAME_BYTES = 120
_CHUNK_CELLS = 1 << 17


def write_table(frame: pl.DataFrame, path: PathLike, *, append: bool = False) -> None:
    """Write tab-separated text, or `append` rows to a table with the same columns."""
    chunks = slices(len(frame), max(1, _CHUNK_CELLS // max(1, frame.width)))
    with Path(path).open("ab" if append else "wb") as file:
        file.write(b"" if append else header(frame.columns))
        for text in stream_blocks(lambda rows: lines(*frame[rows]), chunks):
            file.write(text.data)


def read_result(path: PathLike, columns: Sequence[str] | None = None) -> pl.DataFrame:
    """Read a table of `write_table`, or only some of its `columns`."""
    with opened(Path(path), "a result table") as file:
        first = file.readline().decode().rstrip("\n").split("\t")
        known: dict[str, Any] = {name: pl.Float64 for name in first if name in _REAL_COLUMNS}
        known |= {name: pl.Int64 for name in first if name == "base_pair_location"}
        file.seek(0)
        frame = pl.read_csv(
            file, separator="\t", null_values="NA", infer_schema=False, schema_overrides=known, columns=columns
        )
    names = unescape(pl.Series(frame.columns, dtype=pl.String))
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


def _restore(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column
    if column.name not in _TEXT_COLUMNS:
        for dtype in pl.Int64, pl.Float64:
            if (numbers := column.cast(dtype, strict=False)).null_count() == column.null_count():
                return numbers
        if column.drop_nulls().is_in(["true", "false"]).all():
            return column == "true"
    return unescape(column)
