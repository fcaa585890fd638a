"""PLINK 1 files: .bed, .bim and .fam."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from locuswise.arrays import ByteArray
from locuswise.errors import InputError
from locuswise.io.cells import parse_numbers
from locuswise.io.labels import sample_labels, variant_labels
from locuswise.io.limits import check_limit
from locuswise.io.rows import BLANKS
from locuswise.io.table import Table, read_table
from locuswise.io.text import PathLike, reading
from locuswise.matrix import PackedMatrix
from locuswise.study import Genotypes

MAGIC = b"\x6c\x1b\x01"
_FAM = ("FID", "IID", "PAT", "MAT", "SEX")
_BIM = ("chromosome", "variant", "centimorgans", "base_pair_location", "effect_allele", "other_allele")


def companion(path: Path, extension: str) -> Path:
    """The file of the same name with another extension, in the same case."""
    return path.with_suffix(extension.upper() if path.suffix.isupper() else extension)


def read_bed(path: Path) -> Genotypes:
    """Map a .bed file. The allele of the .bim's fifth column is counted."""
    with reading(path, "a PLINK .bed file"), path.open("rb") as file:
        magic, size = file.read(3), path.stat().st_size
    if magic != MAGIC:
        cause = "is in the old sample-major layout" if magic == b"\x6c\x1b\x00" else "is not a PLINK .bed file"
        raise InputError(f"{path} {cause if size else 'is empty'}. Write it again with plink2 --make-bed.")
    samples = listed_in(read_fam(companion(path, ".fam")))
    variants = read_bim(companion(path, ".bim"))
    shape = len(variants), -(-len(samples) // 4)
    if size != (expected := len(MAGIC) + shape[0] * shape[1]):
        raise InputError(
            f"{path} has {size:,} bytes, but the {len(samples):,} samples of its .fam and the {len(variants):,} variants "
            f"of its .bim need {expected:,}. One of the three is truncated or from another data set: copy them again."
        )
    data = np.asarray(np.memmap(path, np.uint8, "r", len(MAGIC), shape))
    return Genotypes(PackedMatrix(data, len(samples)), samples, variants, ploidy=2)


def read_fam(path: Path) -> Table:
    """A .fam, or a .psam, with PLINK 2's column names."""
    table = read_table(path, BLANKS)
    if table.header[0].upper() in ("#FID", "#IID"):
        return table
    if len(table.header) < len(_FAM):
        raise InputError(
            f"{path}, line {table.header_line}: {len(table.header)} fields, but a .fam has six: family, sample, father, "
            "mother, sex and trait. Write it again with plink2 --make-bed."
        )
    return table.headerless([*_FAM, *(f"PHENO{number + 1}" for number in range(len(table.header) - len(_FAM)))])


def listed_in(table: Table) -> pl.DataFrame:
    """The samples of a .fam, .psam or .sample file."""
    ids, family, sex = (
        None if column is None else table.column(column)
        for column in (table.find("IID", "ID_2"), table.find("FID", "ID_1"), table.find("SEX"))
    )
    if ids is None:
        ids, family = table.column(0), None
    return sample_labels(table.source, ids, family, sex)


def read_bim(path: Path) -> pl.DataFrame:
    """The variants of a .bim."""
    frame = _read_regular_bim(path)
    if frame is None:
        table = read_table(path, BLANKS, rows_are="variants")
        if len(table.header) != len(_BIM):
            raise InputError(
                f"{path}, line {table.header_line}: {len(table.header)} fields, but a .bim has six: chromosome, ID, "
                "centimorgans, position and two alleles. Write it again with plink2 --make-bed."
            )
        table = table.headerless(_BIM)
        frame = pl.DataFrame({name: table.column(at) for at, name in enumerate(_BIM)})
        frame = frame.with_columns(base_pair_location=positions(replace(table, separator=None), 3))
    # By PLINK's convention, a negative position excludes a variant.
    excluded = pl.when(pl.col("base_pair_location") < 0).then(pl.lit("excluded by a negative position"))
    return variant_labels(path, frame.with_columns(note=excluded))


def positions(table: Table, column: int) -> pl.Series:
    """A column of whole numbers, which R may have written as 1e+05."""
    values, words = parse_numbers(table.column(column))
    if (wrong := words | (np.abs(values) > 2**53) | (np.abs(values - np.round(values)) > 0)).any():
        raise table.error(int(np.argmax(wrong)), column, "is not a position. Write a whole number of base pairs.")
    return pl.Series(values, nan_to_null=True).cast(pl.Int64)


def _read_regular_bim(path: Path) -> pl.DataFrame | None:
    """Read a .bim as programs write it, with one separator throughout. None leaves the file to the general reader."""
    with reading(path, "a .bim file"), path.open("rb") as file:
        separator = "\t" if b"\t" in file.readline(1000) else " "
    check_limit("variants", path.stat().st_size // 1000, path)
    schema = {name: pl.Int64 if name == "base_pair_location" else pl.String for name in _BIM}
    try:
        frame = pl.read_csv(path, has_header=False, separator=separator, quote_char=None, schema=schema, glob=False)
    except pl.exceptions.PolarsError:
        return None
    frame = frame.drop("centimorgans")
    padded = frame.select(pl.any_horizontal(pl.col(pl.String).str.contains(" ", literal=True).any())).item()
    return None if padded or any(column.has_nulls() for column in frame) else frame


def write_plink(prefix: PathLike, samples: pl.DataFrame, variants: pl.DataFrame, blocks: Iterable[ByteArray]) -> Path:
    """Write PREFIX.bed, .bim and .fam, and return the path of the first.

    `samples` and `variants` are as in `Genotypes`; the optional sample columns `father`, `mother` and `trait` fill the
    .fam's. `blocks` are consecutive variants, as `matrix.packed.pack` returns them.
    """
    bed = Path(f"{prefix}.bed")
    with bed.open("wb") as file:
        file.write(MAGIC)
        for block in blocks:
            file.write(np.ascontiguousarray(block).data)
    fam = {"family": "0", "sample": "0", "father": "0", "mother": "0", "sex": "0", "trait": "-9"}
    bim = dict(zip(_BIM, ("0", ".", "0", "0", "1", "2"), strict=True))
    for extension, frame, defaults in ((".fam", samples, fam), (".bim", variants, bim)):
        fields = [
            pl.col(name).cast(pl.String).fill_null(default) if name in frame else pl.lit(default).alias(name)
            for name, default in defaults.items()
        ]
        frame.select(fields).write_csv(
            f"{prefix}{extension}", separator="\t", include_header=False, quote_style="never"
        )
    return bed
