"""Genotypes or measurements in a table of numbers, with the samples in rows or in columns. Rtab is one such table."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from locuswise.arrays import ByteArray, IntArray
from locuswise.errors import InputError
from locuswise.io.cells import is_missing, parse_numbers
from locuswise.io.labels import refuse_totals, sample_labels, variant_labels
from locuswise.io.limits import check_limit
from locuswise.io.maps import CHROMOSOME, POSITION, VARIANT
from locuswise.io.rows import FEWEST_ROWS, Rows, cells_of
from locuswise.io.samples import FAMILY, ID_WORDS, INDIVIDUAL
from locuswise.io.store import Store, are_coded_calls, block_size, blocks_of, coded_calls_note
from locuswise.io.table import Table
from locuswise.io.text import opened, preview, suffix
from locuswise.parallel import slices
from locuswise.study import MIN_FREQUENCY, Genotypes, Note

_EFFECT, _OTHER = ("effect_allele", "counted"), ("other_allele",)
# Columns that may come before the numbers, as in PLINK's .raw and .traw.
_OF_SAMPLES = (*FAMILY, *INDIVIDUAL, "PAT", "MAT", "SEX", "PHENOTYPE")
_OF_VARIANTS = (*VARIANT, *CHROMOSOME, *POSITION, *_EFFECT, *_OTHER, "cM", "ALT", "REF")
_MOST_TEXT_COLUMNS = 12


class _Grid(NamedTuple):
    """A table as it is laid out: the labels down its side, the names across its top, and its values row by row."""

    labels: Table
    names: Sequence[str]
    store: Store


def read_numeric(rows: Rows, sample_ids: pl.Series | None) -> Genotypes:
    """Read a text table or a sheet. `sample_ids`, which may hold other text too, tell which side has the samples."""
    batches = rows.batches()
    first = list(islice(batches, 1))
    described = _label_columns(rows, first[0].texts if first else [])
    names = [name for column, name in enumerate(rows.header) if column not in described]
    if not names:
        raise InputError(
            f"{rows.path} is not in a known genotype format: as a table, it has no columns of numbers. Give a .bed, "
            ".pgen, VCF, BCF, BGEN, HapMap or k-mer file, or a table with a header and IDs in its first column."
        )
    check_limit("variants", len(names), rows.path)
    store = Store(len(names), "reals")
    lines: list[IntArray] = [np.arange(0)]
    labels, count = [pl.Series(dtype=pl.String)], 0
    for batch in chain(first, batches):
        parts = [text.split("\t", described[-1] + 1) for text in batch.texts]
        labels.append(cells_of([cell for part in parts for cell in [part.pop(at) for at in described[::-1]][::-1]]))
        lines.append(batch.lines)
        check_limit("variants", count := count + len(parts), rows.path)
        tails = ["\t".join(part) for part in parts]
        if (calls := _single_digits(tails, len(names))) is not None:
            store.add(calls)
            continue
        table = Table(str(rows.path), names, cells_of(tails), batch.lines, separator=rows.separator)
        values, words = table.numbers(None)
        if words.any():
            problem = "is not a number. Correct it, or write NA if the value is missing."
            raise table.error(int(np.argmax(words)), None, problem)
        store.add(values.reshape(-1, len(names)))
    header = [rows.header[column] for column in described]
    table = Table(str(rows.path), header, pl.concat(labels, rechunk=True), np.concatenate(lines))
    return _orient(rows.path, _Grid(table, names, store), sample_ids)


def read_parquet(path: Path, sample_ids: pl.Series | None) -> Genotypes:
    """Read a Parquet table, a few columns at a time."""
    with opened(path, "a Parquet file") as file:
        schema = pl.read_parquet_schema(file)
        header = sorted(schema, key=lambda name: name != "__index_level_0__")  # pandas puts its index last
        count = _count_labels(header)
        file.seek(0)
        labels = pl.read_parquet(file, columns=header[:count]).cast(pl.String).fill_null("")
        names, store = header[count:], Store(len(labels), "reals")
        if words := [
            name for name in names if not schema[name].is_numeric() and schema[name] not in (pl.Boolean, pl.Null)
        ]:
            raise InputError(f"{path} has columns that are not numbers: {preview(words)}. Only the first may hold IDs.")
        # Each read parses the footer again, which is long in a wide file.
        for part in slices(len(names), max(16 * block_size(len(labels)), len(names) // 16)):
            file.seek(0)
            frame = pl.read_parquet(file, columns=names[part])
            for block in slices(frame.width, block_size(len(labels))):
                values = frame[:, block].to_numpy().T.astype(np.float64)
                if np.isinf(values).any():
                    raise InputError(f"{path} holds an infinite value. Correct it, or make it null.")
                store.add(values)
    cells = pl.Series(labels.to_numpy().ravel().tolist(), dtype=pl.String)
    table = Table(str(path), header[:count], cells, np.arange(len(labels)) + 1)
    return _orient(path, _Grid(table, names, store), sample_ids, by_column=True)


def _label_columns(rows: Rows, texts: Sequence[str]) -> list[int]:
    """The columns that are not values: those that lead, and a few that hold only text in the first rows."""
    leading, width = list(range(_count_labels(rows.header))), len(rows.header)
    if len(texts) < FEWEST_ROWS:
        return leading
    cells = cells_of(texts[: max(FEWEST_ROWS, 100_000 // width)])
    numeric = cells.str.contains(r"^[^\p{L}]*\d([^\p{L}]|[eE][-+]?\d)*$").to_numpy().reshape(-1, width)
    filled = ~is_missing(cells).reshape(-1, width)
    text = [int(at) for at in np.flatnonzero(filled.any(axis=0) & ~numeric.any(axis=0)) if at not in leading]
    if not text or len(text) > min(_MOST_TEXT_COLUMNS, width // 2):
        return leading
    unnamed = rows.header[0] and Table.named(rows.header[:1]).find(*ID_WORDS, *_OF_SAMPLES, *_OF_VARIANTS) is None
    ids_come_later = Table.named([rows.header[at] for at in text]).find(*ID_WORDS, *INDIVIDUAL, *VARIANT) is not None
    return text if unnamed and ids_come_later and numeric[:, 0].any() and text[-1] == width - 1 else leading + text


def _count_labels(header: Sequence[str]) -> int:
    """How many columns come before the numbers."""
    first = [Table.named([name]) for name in header[:8]]
    # R and pandas may write row numbers before the IDs.
    start = int(len(first) > 1 and not header[0] and first[1].find(*ID_WORDS, *INDIVIDUAL, *VARIANT) is not None)
    if not first or (first[start].find(*_OF_SAMPLES) is None and first[start].find(*_OF_VARIANTS, "ID") is None):
        return start + 1
    words = _OF_SAMPLES if first[start].find(*_OF_SAMPLES) is not None else _OF_VARIANTS
    return next((at for at in range(start + 1, len(first)) if first[at].find(*words) is None), len(first))


def _single_digits(tails: Sequence[str], width: int) -> ByteArray | None:
    """The fast path for rows of 0, 1, 2 and NA."""
    text = np.frombuffer(("\t".join(tails).replace("NA", ".") + "\t").encode(), np.uint8)
    if len(text) != 2 * width * len(tails):
        return None
    calls = text[::2] - ord("0")
    # The rows hold one tab for each cell, so these can only be in the other places.
    return calls.reshape(-1, width) if ((calls <= 2) | (text[::2] == ord("."))).all() else None


def _orient(path: Path, grid: _Grid, sample_ids: pl.Series | None, *, by_column: bool = False) -> Genotypes:
    """Label the matrix. With `by_column`, the store has a "variant" for each of the names instead."""
    labels, names, store = grid
    if not len(labels) or not names:
        raise InputError(f"{path} has a header but no values. Export it again.")
    column = labels.find(*INDIVIDUAL, *VARIANT, *ID_WORDS) or 0
    down, across = labels.column(column), pl.Series(names, dtype=pl.String)
    refuse_totals(path, down[-1], names[-1])
    rtab = suffix(path) == ".rtab"
    samples_down = not rtab and _samples_are_rows(labels, down, across, sample_ids)
    if samples_down:
        samples = sample_labels(path, down, _optional(labels, FAMILY), _optional(labels, ("SEX",)))
        variants = pl.DataFrame({"variant": across})
    else:
        if (
            sample_ids is not None
            and labels.header[0]
            and labels.header[0] in sample_ids
            and labels.find(*_OF_VARIANTS) is None
            and not _numbers(across)
        ):
            raise InputError(
                f'{path} starts with the sample "{labels.header[0]}". Add a first column that names the variants.'
            )
        samples, variants = sample_labels(path, across), _describe(labels, down)
    if rtab:
        variants = variants.with_columns(effect_allele=pl.lit("present"), other_allele=pl.lit("absent"))
    _check_ids(path, samples)
    store, notes = _without_codes(store if samples_down == by_column else store.transposed())
    if len(labels.header) > 1:
        notes += (Note("variants", f"these columns of {path} are labels, not values: {preview(labels.header, 20)}"),)
    ploidy = None if not store.calls_only else 2 if store.has_two else 1
    genotypes = Genotypes(store.finish(), samples, variant_labels(path, variants), ploidy, notes)
    return replace(genotypes, default_min_frequency=MIN_FREQUENCY if rtab else 0.0)


def _samples_are_rows(labels: Table, down: pl.Series, across: pl.Series, sample_ids: pl.Series | None) -> bool:
    named_variants = labels.find(*VARIANT, *CHROMOSOME) is not None
    if sample_ids is None:
        return not named_variants
    in_rows, in_columns = (int(side.unique().is_in(sample_ids.implode()).sum()) for side in (down, across))
    if 2 * min(in_rows, in_columns) < max(in_rows, in_columns) and (
        not in_rows or not in_columns or not _numbers(down, across)
    ):
        return in_rows > in_columns
    if not in_rows + in_columns or named_variants or labels.find(*INDIVIDUAL, *ID_WORDS) is not None:
        return not named_variants
    raise InputError(
        f"{labels.source} has sample IDs both in its header and in its first column, so the samples could be either. "
        'Name the first column "sample" or "variant".'
    )


def _numbers(*sides: pl.Series) -> bool:
    """Whether all labels are numbers, which match each other by chance."""
    return not any(parse_numbers(side).words.any() for side in sides)


def _optional(labels: Table, names: Sequence[str]) -> pl.Series | None:
    return None if (column := labels.find(*names)) is None else labels.column(column)


def _describe(labels: Table, names: pl.Series) -> pl.DataFrame:
    """What the columns before the numbers say of each variant."""
    position = labels.find(*POSITION)
    counted = _optional(labels, _EFFECT)
    return pl.DataFrame(
        {
            "variant": names,
            "chromosome": _optional(labels, CHROMOSOME),
            "base_pair_location": None if position is None else labels.positions(position),
            "effect_allele": counted,
            "other_allele": None if counted is None else _optional(labels, (*_OTHER, "ALT")),
        }
    )


def _check_ids(path: Path, samples: pl.DataFrame) -> None:
    if (samples["sample"] == "").any():
        raise InputError(f"{path} has a sample with no ID. Name it, or remove its row or column.")
    if len(twice := samples.filter(samples.select("family", "sample").is_duplicated())):
        raise InputError(
            f'{path} has the sample "{preview(twice["sample"][:1])}" more than once. '
            "The first column and the header must hold the IDs of the samples and variants, each sample once."
        )


def _without_codes(store: Store) -> tuple[Store, tuple[Note, ...]]:
    """Among nothing but calls, -9 and -999 mark missing ones."""
    if store.calls_only or not all(map(are_coded_calls, blocks_of(coded := store.finish()))):
        return store, ()
    calls = Store(coded.shape[0], "reals")
    for block in blocks_of(coded):
        calls.add(np.where(block < 0, np.nan, block))
    return calls, coded_calls_note(blocks_of(coded))
