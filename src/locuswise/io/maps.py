"""Place variants on chromosomes, and choose among them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from locuswise.arrays import BoolArray
from locuswise.errors import InputError
from locuswise.io.cells import parse_numbers
from locuswise.io.samples import locate
from locuswise.io.table import Table, read_table
from locuswise.io.text import preview
from locuswise.study import Genotypes, Note

VARIANT = ("variant", "variant_id", "SNP", "SNP_id", "SNP_name", "marker", "marker_name", "rs", "rsid", "gene", "probe")
CHROMOSOME = ("chromosome", "chrom", "chr")
POSITION = ("position", "base_pair_location", "pos", "bp", "position_bp", "pos_bp")
NOT_SELECTED = "not selected"
# Headerless maps by their width: ours, PLINK's .map and its .bim.
_LAYOUTS = {
    3: ("variant", "chr", "pos"),
    4: ("chr", "variant", "cM", "pos"),
    6: ("chr", "variant", "cM", "pos", "", ""),
}


def place(genotypes: Genotypes, path: Path) -> Genotypes:
    """Give the variants the chromosomes and positions of a map, joined on their names."""
    table, names = read_table(path, rows_are="variants"), genotypes.variants["variant"]
    if table.find(*CHROMOSOME) is None and len(table.header) in _LAYOUTS:
        layout = _LAYOUTS[len(table.header)]
        if not parse_numbers(pl.Series([table.header[layout.index("pos")]])).words.any():
            table = table.headerless(layout)
        elif len(layout) == 3 and table.find(*POSITION) in (None, 2):
            table = replace(table, header=layout)
    chromosome, position = table.find(*CHROMOSOME), table.find(*POSITION)
    if chromosome is None or position is None or len(table.header) < 3:
        raise InputError(
            f"{path} has the columns {preview(table.header)}. Name three: variant, chromosome and position."
        )
    others = [column for column in range(len(table.header)) if column not in (chromosome, position)]
    keys = table.column(max(others, key=lambda column: _rank(table, column, names)))
    places = pl.DataFrame(
        {
            "chromosome": table.column(chromosome).str.strip_suffix(".0").replace(["", "NA"], None),
            "base_pair_location": table.positions(position),
        }
    )
    rows = locate(names, keys)
    if not (rows >= 0).any():
        raise InputError(
            f"none of the variants in {path} is among the genotypes.\n  {path}:  {preview(keys, 3)}\n"
            f"  genotypes:  {preview(names, 3)}\nGive both the same names."
        )
    distinct = places.with_columns(key=keys).filter(keys.is_in(names.implode())).unique(maintain_order=True)["key"]
    if distinct.is_duplicated().any():
        twice = preview(distinct.filter(distinct.is_duplicated())[:1])
        raise InputError(f'{path} gives the variant "{twice}" two places. Keep one, or make the names unique.')
    at = pl.Series(rows).replace(-1, None)
    placed = [column.gather(at).zip_with(at.is_not_null(), genotypes.variants[column.name]) for column in places]
    lost = int(np.count_nonzero(rows < 0))
    notes = [Note("variants", f"{lost:,} variants are not in {path}: {preview(names.filter(rows < 0), 3)}", lost)]
    return replace(genotypes, variants=genotypes.variants.with_columns(placed), notes=(*genotypes.notes, *notes[:lost]))


def select(genotypes: Genotypes, extract: Path | None, chromosomes: Sequence[str]) -> Genotypes:
    """Mark the variants that are not in the list `extract`, or not on `chromosomes`. They keep their rows."""
    variants, notes = genotypes.variants, []
    chosen = np.ones(len(variants), bool)
    if extract is not None:
        table = read_table(extract, rows_are="variants")
        column = table.find(*VARIANT, "ID")
        listed = (table.headerless(table.header).cells if column is None else table.column(column)).unique()
        chosen &= variants["variant"].is_in(listed.implode()).to_numpy()
        if absent := int((~listed.is_in(variants["variant"].implode())).sum()):
            notes.append(Note("variants", f"{absent:,} names in {extract} are not among the variants", absent))
    if chromosomes:
        chosen &= _on_chromosomes(variants["chromosome"], chromosomes)
    if not chosen.any():
        raise InputError(
            f"no variant is left by {extract}. List one name on each line, such as: {preview(variants['variant'], 3)}"
        )
    if count := int(np.count_nonzero(~chosen)):
        notes.append(Note("variants", f"{count:,} variants are left out by --extract or --chr", count))
    note = pl.when(pl.Series(chosen)).then("note").otherwise(pl.lit(NOT_SELECTED))
    return replace(genotypes, variants=variants.with_columns(note=note), notes=(*genotypes.notes, *notes))


def _rank(table: Table, column: int, names: pl.Series) -> tuple[bool, int]:
    return column == table.find(*VARIANT), int(table.column(column).unique().is_in(names.implode()).sum())


def _on_chromosomes(labels: pl.Series, wanted: Sequence[str]) -> BoolArray:
    """`wanted` are labels, with or without "chr", lists such as 1,2 or ranges such as 1-22."""
    known = labels.drop_nulls().unique(maintain_order=True).to_list()
    if not known:
        raise InputError("--chr needs chromosomes, and these variants have none. Place them with --map.")
    bare = {label: label.casefold().removeprefix("chr") for label in known}
    chosen = []
    for name in (part.strip() for each in wanted for part in ([each] if each in bare else each.split(","))):
        found = (
            [name] if name in bare else [label for label in known if bare[label] == name.casefold().removeprefix("chr")]
        )
        if not found and (span := re.fullmatch(r"(\d{1,9})-(\d{1,9})", name)):
            found = [
                label
                for label in known
                if bare[label].isdecimal() and int(span[1]) <= float(bare[label]) <= int(span[2])
            ]
        if not found:
            raise InputError(f'no variant is on chromosome "{name}". Give --chr one of: {preview(known, 25)}')
        chosen += found
    return labels.is_in(chosen).fill_null(False).to_numpy()
