"""Join a table of samples to the genotypes, on ID."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from locuswise.arrays import FloatArray, IntArray
from locuswise.errors import InputError
from locuswise.io.cells import parse_numbers
from locuswise.io.labels import sample_labels
from locuswise.io.table import Table
from locuswise.io.text import preview, shorten
from locuswise.study import Note

FAMILY = ("FID", "ID_1")
INDIVIDUAL = ("IID", "ID_2")
ID_WORDS = ("sample", "samples", "sample_id", "sample_name", "ID", "individual_id", "taxa")
_JOINT = "\t"  # between a family's ID and an individual's


@dataclass(frozen=True)
class Sheet:
    """A table whose rows are matched to the genotyped samples: `rows[i]` is sample i's row, or -1."""

    table: Table
    rows: IntArray
    columns: Sequence[int]  # all but the IDs
    notes: tuple[Note, ...] = ()

    def align(self, values: FloatArray) -> FloatArray:
        """From a value for each row to a value for each sample."""
        return np.append(values, np.nan)[self.rows]


def join_samples(
    table: Table,
    samples: pl.DataFrame,
    source: str,
    *,
    id_column: str | None = None,
    on_purpose: bool = False,
    unnamed: str = "PHENO",
) -> Sheet:
    """Match `table` to the `samples` of the genotypes in `source`. `on_purpose` allows a small overlap.

    The columns of a table with no header are `unnamed` and a number, as in PLINK 2.
    """
    table, family, individual = _identify(table, samples, id_column, unnamed)
    ours, theirs = shared_keys(samples, _ids(table, family, individual))
    parents = [table.find("PAT"), table.find("MAT")]  # alone, MAT is more likely a temperature
    labels = {family, individual, table.find("SID"), *(() if None in parents else parents), *_row_numbers(table)}
    columns = [column for column in range(len(table.header)) if column not in labels]
    if ours.equals(theirs) and ours.n_unique() == len(ours):
        return Sheet(table, np.arange(len(ours)), columns)
    rows = locate(ours, theirs)
    matched, distinct = int(np.count_nonzero(rows >= 0)), theirs.n_unique()
    strangers = theirs.filter(~theirs.is_in(ours.implode()))
    if not matched or (2 * matched < min(len(samples), distinct) and not on_purpose):
        raise InputError(
            f"{f'only {matched:,}' if matched else 'none'} of the {distinct:,} samples in {table.source} "
            f"{'are' if matched > 1 else 'is'} in {source}.\n"
            f'  {table.source}, column "{shorten(table.name(individual))}":  {_show(strangers)}\n'
            f"  {source}:  {_show(ours.filter(rows < 0))}\n"
            "Name the column that holds the sample IDs with --id-column, or state a subset with --keep."
        )
    if (twice := ours.is_duplicated().to_numpy() & (rows >= 0)).any():
        raise InputError(
            f'{source} has the sample "{_show(ours.filter(twice).head(1))}" more than once, and {table.source} '
            "can't tell them apart. Give FID and IID in both files, or make the IDs unique."
        )
    repeats = _count_repeats(table, theirs, ours)
    counted = [
        (distinct - matched, f"samples in {table.source} have no genotypes", strangers),
        (len(samples) - matched, f"genotyped samples are not in {table.source}", ours.filter(rows < 0)),
        (repeats, f"rows of {table.source} repeat an earlier one", theirs.filter(~theirs.is_first_distinct())),
    ]
    notes = [
        Note("samples", f"{count:,} {what}, and are left out: {_show(which)}", count)
        for count, what, which in counted
        if count
    ]
    return Sheet(table, rows, columns, tuple(notes))


def listed_samples(table: Table, samples: pl.DataFrame, source: str) -> tuple[IntArray, int]:
    """The samples that a list names, by ID or by FID and IID, and how many of the list have no genotypes."""
    table, family, individual = _identify(table, samples)
    ours, theirs = shared_keys(samples, _ids(table, family, individual))
    kept = np.flatnonzero(locate(ours, theirs) >= 0)
    if not len(kept):
        raise InputError(
            f"none of the samples in {table.source} is in {source}.\n  {table.source}:  {_show(theirs)}\n"
            f"  {source}:  {_show(ours)}\nList one ID, or an FID and an IID, on each line."
        )
    return kept, int(np.count_nonzero(locate(theirs.unique(), ours) < 0))


def shared_keys(left: pl.DataFrame, right: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """A key for each sample of two files: FID and IID where both have both, else the IID.

    VCF and BGEN have one ID, which converters make as FID_IID, so that is tried too.
    """
    if _has_families(left) and _has_families(right):
        return left["family"] + _JOINT + left["sample"], right["family"] + _JOINT + right["sample"]
    plain = left["sample"], right["sample"]
    if plain[0].is_in(plain[1].implode()).all() and not plain[0].is_duplicated().any():
        return plain
    pairs = [plain, *((plain[0], key) for key in _glued(right)), *((key, plain[1]) for key in _glued(left))]
    return max(pairs, key=lambda pair: pair[0].is_in(pair[1].implode()).sum())


def locate(keys: pl.Series, among: pl.Series) -> IntArray:
    """Where each key first occurs in `among`, or -1."""
    first = among.arg_unique()
    return keys.replace_strict(among[first], first, default=-1, return_dtype=pl.Int64).to_numpy()


def _ids(table: Table, family: int | None, individual: int) -> pl.DataFrame:
    if not len(table):
        raise InputError(f"{table.source} has a header but no samples. Export it again.")
    return sample_labels(table.source, table.column(individual), None if family is None else table.column(family))


def _has_families(ids: pl.DataFrame) -> bool:
    """Converters fill a missing FID with 0 or with the IID, which says nothing."""
    family = ids["family"]
    return not family.has_nulls() and not (family == "0").all() and not (family == ids["sample"]).all()


def _glued(ids: pl.DataFrame) -> list[pl.Series]:
    sample = ids["sample"]
    return [
        sample + "_" + sample,
        "0_" + sample,
        *([] if ids["family"].has_nulls() else [ids["family"] + "_" + sample]),
    ]


def _show(keys: pl.Series) -> str:
    return preview(keys.head(4).str.replace(_JOINT, " "), 3)


def _identify(
    table: Table, samples: pl.DataFrame, id_column: str | None = None, unnamed: str | None = None
) -> tuple[Table, int | None, int]:
    """The table, with names if it had no header, and its columns of family and individual IDs.

    Without `unnamed`, it is a list of samples, which needs no column of values.
    """
    family = table.find(*FAMILY)
    individual = table.find(*INDIVIDUAL) if id_column is None else table.require(id_column, "--id-column")
    if individual is not None:
        return table, None if family == individual else family, individual
    # A converter may have made each genotyped ID from an FID and an IID.
    known = pl.concat([samples["sample"], samples["sample"].str.extract(r"^[^_]*_(.+)$").drop_nulls()]).implode()
    bare = table.headerless(table.header)
    width, in_first = len(table.header), _matches(bare, 0, known)
    paired = width > 1 + bool(unnamed) and table.header[0] != "" and _are_pairs(bare, samples, in_first)
    count = 1 + (paired or (width > 1 + bool(unnamed) and _matches(bare, 1, known) >= max(1, in_first)))
    if table.find(*ID_WORDS) is None and _starts_with_data(table, count, known):
        values = [f"{unnamed}{number + 1}" for number in range(width - count)]
        return replace(bare, header=["FID", "IID"][-count:] + values), 0 if count == 2 else None, count - 1
    if paired:
        return table, 0, 1
    individual = _best_match(table, known, min(len(table), len(samples)))
    return table, None if family == individual else family, individual


def _are_pairs(table: Table, samples: pl.DataFrame, alone: int) -> bool:
    """Whether the first two columns match the samples' FID and IID at least as well as the first does `alone`."""
    known = (samples["family"] + _JOINT + samples["sample"]).implode()
    pairs = (table.column(0) + _JOINT + table.column(1)).unique().is_in(known).sum()
    return bool(pairs >= max(1, alone) or (alone and table.column(0)[1:].equals(table.column(1)[1:])))


def _starts_with_data(table: Table, count: int, known: pl.Series) -> bool:
    """Whether the first row is a sample's, as in PLINK's form: `count` IDs, then values like those below them."""
    first = pl.Series(table.header, dtype=pl.String)
    if first.is_in(known)[count - 1]:
        return True
    values, words = parse_numbers(first[count:])
    years = len(values) and np.all((values > 1900) & (values < 2100))
    alike = all((table.column(count + int(at)) == first[count + int(at)]).any() for at in np.flatnonzero(words))
    return count == 2 and table.header[0] != "" and alike and not years


def _matches(table: Table, column: int, known: pl.Series) -> int:
    return int(table.column(column).unique().is_in(known).sum())


def _best_match(table: Table, known: pl.Series, possible: int) -> int:
    """The column of IDs in a table that does not call it IID."""
    width = len(table.header)
    hits = table.cells.is_in(known).to_numpy().reshape(-1, width).sum(axis=0)
    matches = {int(at): _matches(table, int(at), known) for at in np.flatnonzero(hits)}
    named = table.find(*ID_WORDS)
    if named is not None and (2 * matches.get(named, 0) >= possible or _counts_rows(table, 0)):
        return named
    likely = [at for at, count in matches.items() if 2 * count >= possible]
    if not likely:
        return named or 0
    best = max(likely, key=matches.__getitem__)
    # Small whole numbers match numeric IDs by chance, but repeat.
    rivals = [at for at in likely if 10 * matches[at] >= 9 * matches[best] or matches[at] == hits[at]]
    if any(not table.column(at).equals(table.column(best)) for at in rivals):
        raise InputError(
            f"{table.source} has several columns that could hold the sample IDs: {preview(map(table.name, rivals))}. "
            "Name the right one with --id-column."
        )
    return best


def _counts_rows(table: Table, column: int) -> bool:
    steps = np.diff(parse_numbers(table.column(column)).values)
    return bool((steps == 1).all())


def _row_numbers(table: Table) -> list[int]:
    """R and pandas write row labels in a first column that has no name."""
    return [0] if table.header[0] in ("", "Unnamed: 0", "...1") else []


def _count_repeats(table: Table, keys: pl.Series, genotyped: pl.Series) -> int:
    """Rows that repeat a genotyped sample must be identical."""
    first = locate(keys, keys)
    repeats = np.flatnonzero((first != np.arange(len(keys))) & keys.is_in(genotyped.implode()).to_numpy())
    differ = (table.take(repeats).cells != table.take(first[repeats]).cells).to_numpy().reshape(-1, len(table.header))
    if len(conflicts := np.nonzero(np.delete(differ, _row_numbers(table), axis=1))[0]):
        row = int(repeats[conflicts[0]])
        raise InputError(
            f'{table.source} has the sample "{_show(keys[row : row + 1])}" twice, with different values, '
            f"on lines {table.lines[first[row]]} and {table.lines[row]}. Keep one row for each sample, or, if they are "
            "different samples, give FID and IID in both files."
        )
    return len(repeats)
