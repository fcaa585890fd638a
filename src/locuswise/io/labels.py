"""The tables that label a matrix's samples and variants."""

from collections.abc import Sequence

import polars as pl

from locuswise.errors import InputError
from locuswise.io.limits import check_limit

Texts = Sequence[str | None] | pl.Series

VARIANT_SCHEMA = pl.Schema(
    {
        "variant": pl.String(),
        "chromosome": pl.String(),
        "base_pair_location": pl.Int64(),
        "effect_allele": pl.String(),
        "other_allele": pl.String(),
        "note": pl.String(),
    }
)
_SEXES = {"1": 1, "2": 2, "m": 1, "f": 2, "male": 1, "female": 2}


def sample_labels(source: object, ids: Texts, family: Texts | None = None, sex: Texts | None = None) -> pl.DataFrame:
    """The `samples` of `Genotypes`."""
    if not len(ids):
        raise InputError(f"{source} has no samples. Check that it is the right file.")
    check_limit("samples", len(ids), source)
    unknown = [None] * len(ids)
    sexes = pl.Series(unknown if sex is None else sex, dtype=pl.String).str.to_lowercase()
    return pl.DataFrame(
        {
            "family": pl.Series(unknown if family is None else family, dtype=pl.String),
            "sample": pl.Series(ids, dtype=pl.String),
            "sex": sexes.replace_strict(_SEXES, default=None, return_dtype=pl.Int8),
        }
    )


def variant_labels(source: object, known: pl.DataFrame) -> pl.DataFrame:
    """The `variants` of `Genotypes`, with nulls in the columns that are not `known`."""
    if known.is_empty():
        raise InputError(f"{source} has no variants. Check that it is the right file, and not truncated.")
    check_limit("variants", len(known), source)
    # A constant column takes no memory until it is taken out of the frame.
    columns = {name: pl.col(name) if name in known else pl.lit(None) for name in VARIANT_SCHEMA}
    return known.with_columns(**{name: columns[name].cast(dtype) for name, dtype in VARIANT_SCHEMA.items()}).select(
        *VARIANT_SCHEMA
    )


def refuse_totals(source: object, *last: str) -> None:
    """Stop if the last label of a table's rows or columns shows that a spreadsheet's totals were left in."""
    if any(label.casefold() in ("total", "totals", "sum", "grand total", "mean", "average") for label in last):
        raise InputError(f"{source} ends in a row or a column of totals. Remove it.")
