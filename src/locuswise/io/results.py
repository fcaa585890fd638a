"""Write result tables that are safe to open in a spreadsheet, and read them back."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from locuswise.io.text import PathLike, reading

# A spreadsheet runs a cell that starts like a formula, and NA is our missing value. An apostrophe keeps both as text.
_UNSAFE = r"'*(?:\s*[=@]|\s*[-+][\s\S]|[\t\r]|NA$)"
_TEXT_COLUMNS = {
    *("chromosome", "effect_allele", "other_allele", "variant", "note", "trait", "lead_variant", "genes"),
    *("variable", "sample", "family"),
}
_REAL_COLUMNS = {"beta", "standard_error", "effect_allele_frequency", "p_value", "neg_log_10_p_value", "r_squared"}
_MOST_NAME_BYTES = 120


def write_table(frame: pl.DataFrame, path: PathLike) -> None:
    """Write tab-separated text with NA for nulls and NaN."""
    text = pl.col(pl.String)
    frame = frame.cast({pl.Categorical: pl.String, pl.Enum: pl.String})
    frame = frame.with_columns(text.str.replace(f"^({_UNSAFE})", "'$1"), pl.col(pl.Float32, pl.Float64).fill_nan(None))
    frame.write_csv(path, separator="\t", null_value="NA")


def read_result(path: PathLike, columns: Sequence[str] | None = None) -> pl.DataFrame:
    """Read a table of `write_table`, or only some of its `columns`."""
    with reading(Path(path), "a result table", pl.exceptions.PolarsError):
        frame = pl.read_csv(path, separator="\t", null_values="NA", infer_schema=False, columns=columns, glob=False)
    return pl.DataFrame([_restore(column) for column in frame])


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
    if column.name not in _TEXT_COLUMNS:
        for dtype in (pl.Int64, pl.Float64) if column.name not in _REAL_COLUMNS else (pl.Float64,):
            if (numbers := column.cast(dtype, strict=False)).null_count() == column.null_count():
                return numbers
        if column.drop_nulls().is_in(["true", "false"]).all():
            return column == "true"
    return column.str.replace(f"^'({_UNSAFE})", "$1")
