"""PLINK 1 files: .bed, .bim and .fam."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from locuswise.arrays import ByteArray
from locuswise.errors import InputError
from locuswise.io.labels import sample_labels, variant_labels
from locuswise.io.limits import check_limit
from locuswise.io.table import Table, read_table
from locuswise.io.text import PathLike, reading
from locuswise.matrix import PackedMatrix
from locuswise.study import Genotypes

MAGIC = b"\x6c\x1b\x01"
_FAM = ("FID", "IID", "PAT", "MAT", "SEX")
_BIM = ("chromosome", "variant", "centimorgans", "base_pair_location", "effect_allele", "other_allele")


def companion(path: Path, *extensions: str) -> Path:
    """The file of the same name with the first of the extensions that exists, in either case."""
    names = [path.with_name(path.stem + case(each)) for each in extensions for case in (str.lower, str.upper)]
    return next((name for name in names if name.exists()), names[0])


def read_bed(path: Path) -> Genotypes:
    """Map a .bed file. The allele of the .bim's fifth column is counted."""
    with reading(path, "a PLINK .bed file"), path.open("rb") as file:
        magic, size = file.read(3), path.stat().st_size
    if magic != MAGIC:
        cause = "is in the old sample-major layout" if magic == b"\x6c\x1b\x00" else "is not a PLINK .bed file"
        raise InputError(f"{path} {cause if size else 'is empty'}. Write it again with plink2 --make-bed.")
    samples = listed_in(read_fam(companion(path, ".fam")))
    width = -(-len(samples) // 4)
    check_limit("variants", size // width, path)
    variants = read_bim(companion(path, ".bim"))
    if size != (expected := len(MAGIC) + len(variants) * width):
        raise InputError(
            f"{path} has {size:,} bytes, but the {len(samples):,} samples of its .fam and the "
            f"{len(variants):,} variants of its .bim need {expected:,}. "
            "One of the three is truncated or from another data set: copy them again."
        )
    return Genotypes(
        PackedMatrix(map_bed(path, len(samples), len(variants)), len(samples)), samples, variants, ploidy=2
    )


def map_bed(path: Path, n_samples: int, n_variants: int) -> ByteArray:
    return np.asarray(np.memmap(path, np.uint8, "r", len(MAGIC), (n_variants, -(-n_samples // 4))))


def read_fam(path: Path) -> Table:
    """A .fam, or a .psam, with PLINK 2's column names."""
    table = read_table(path, plain=True)
    if table.header[0].upper() in ("#FID", "#IID"):
        return table
    if len(table.header) < len(_FAM):
        raise InputError(
            f"{path}, line {table.header_line}: {len(table.header)} fields, but a .fam has six: family, sample, "
            "father, mother, sex and trait. Write it again with plink2 --make-bed."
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
        table = read_table(path, plain=True, rows_are="variants")
        if len(table.header) != len(_BIM):
            raise InputError(
                f"{path}, line {table.header_line}: {len(table.header)} fields, but a .bim has six: chromosome, ID, "
                "centimorgans, position and two alleles. Write it again with plink2 --make-bed."
            )
        table = table.headerless(_BIM)
        frame = pl.DataFrame({name: table.column(at) for at, name in enumerate(_BIM)})
        frame = frame.with_columns(base_pair_location=table.positions(3))
    # By PLINK's convention, a negative position excludes a variant.
    excluded = pl.when(pl.col("base_pair_location") < 0).then(pl.lit("excluded by a negative position"))
    return variant_labels(path, frame.with_columns(note=excluded))


def _read_regular_bim(path: Path) -> pl.DataFrame | None:
    """Read a .bim as programs write it, with one separator throughout. None leaves the file to the general reader."""
    with reading(path, "a .bim file"):
        text = path.read_bytes()
    if b"\t" in text and b" " in text:
        return None
    separator = "\t" if b"\t" in text else " "
    schema = {name: pl.Int64 if name == "base_pair_location" else pl.String for name in _BIM}
    try:
        frame = pl.read_csv(text, has_header=False, separator=separator, quote_char=None, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    return None if any(column.has_nulls() for column in frame) else frame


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
            pl.col(name).cast(pl.String).fill_null(default).str.replace_all(r"\s|^$", "_")
            if name in frame
            else pl.lit(default).alias(name)
            for name, default in defaults.items()
        ]
        with bed.with_suffix(extension).open("wb") as file:
            frame.select(fields).write_csv(file, separator="\t", include_header=False, quote_style="never")
    return bed
