"""Read a whole study from its files."""

import re
from collections.abc import Sequence
from os import PathLike as OsPathLike
from pathlib import Path

import numpy as np

from locuswise.errors import InputError
from locuswise.io.assemble import assemble, check_options
from locuswise.io.genotypes import read_genotypes, resolve
from locuswise.io.plink import companion, read_fam
from locuswise.io.samples import Sheet, join_samples
from locuswise.io.table import Table, read_table
from locuswise.io.text import PathLike, as_list, preview, suffix
from locuswise.io.variables import Variable, read_variable
from locuswise.study import MAX_MISSING, Note, Study

Names = str | Sequence[str] | None
_UNNAMED = re.compile(r"(PHENO|COVAR)\d+", re.IGNORECASE)  # known only once the IDs show that there is no header


def read_study(
    paths: PathLike | Sequence[PathLike],
    *,
    pheno: PathLike | None = None,
    trait: Names = None,
    trait_type: str | None = None,
    id_column: str | None = None,
    missing: Names = None,
    covar: PathLike | None = None,
    covar_name: Names = None,
    categorical: Names = None,
    sample: PathLike | None = None,
    map: PathLike | None = None,
    keep: PathLike | None = None,
    extract: PathLike | None = None,
    chr: Names = None,
    dosage: bool = False,
    maf: float | None = None,
    max_missing: float = MAX_MISSING,
    with_traits: bool = True,
) -> Study:
    """Read genotypes, traits and covariates, and join them on ID. The options are those of the command line.

    Without `pheno`, the traits are those of the .fam or .psam. Without `with_traits`, the study has none.
    """
    check_options(trait_type, maf, max_missing)
    files = [resolve(path) for path in ([paths] if isinstance(paths, str | OsPathLike) else paths)]
    # The small files come first, so that a slip in one of them shows before a long read.
    tables = {Path(path): read_table(Path(path)) for path in dict.fromkeys((pheno, covar)) if path is not None}
    from_sample_file = pheno is None and (with_traits or (covar is None and bool(covar_name)))
    trait_table = _sample_file(files) if from_sample_file else None if pheno is None else tables[Path(pheno)]
    covariate_table = tables[Path(covar)] if covar is not None else trait_table if covar_name else None
    if categorical and covariate_table is None:
        raise InputError("--categorical marks a covariate. Give the covariates with --covar or --covar-name.")
    for table, names, option in ((trait_table, trait, "--trait"), (covariate_table, covar_name, "--covar-name")):
        _named(table, [name for name in as_list(names) if not _UNNAMED.fullmatch(name)], option)
    hint = next((table.cells.head(1_000_000) for table in tables.values()), None)
    genotypes = read_genotypes(
        *files, sample=sample, map=map, keep=keep, extract=extract, chr=chr, dosage=dosage, sample_ids=hint
    )

    def join(table: Table) -> Sheet:
        named = id_column if id_column and (table is trait_table or table.find(id_column) is not None) else None
        return join_samples(
            table,
            genotypes.samples,
            files[0].name,
            id_column=named,
            on_purpose=keep is not None,
            unnamed="PHENO" if table is trait_table else "COVAR",
        )

    marks, notes = as_list(missing), list[Note]()
    covariates: list[Variable] = []
    traits = None
    one_sheet = covariate_table is trait_table
    if covariate_table is not None:
        sheet = join(covariate_table)
        coded = _named(sheet.table, categorical, "--categorical")
        columns = _covariate_columns(sheet, covar_name, trait if one_sheet else None, one_sheet and with_traits)
        covariates = [
            read_variable(sheet, column, marks, role="covariate", categorical=column in coded)
            for column in dict.fromkeys(columns + coded)
        ]
        notes += sheet.notes
    if with_traits and trait_table is not None:
        sheet = join(trait_table)
        excluded = {sheet.table.find("SEX") if from_sample_file else None}
        repeated = _covariates_among(sheet, covariates, marks, one_sheet)
        named = _named(sheet.table, trait, "--trait")
        if both := [sheet.table.name(column) for column in repeated if column in named]:
            raise InputError(f"{preview(both)} is both a trait and a covariate. Name the covariates with --covar-name.")
        if repeated and not named:
            shown = preview((sheet.table.name(column) for column in repeated), 20)
            notes.append(Note("traits", f"not analysed as traits, being covariates: {shown}", len(repeated)))
        columns = named or [column for column in sheet.columns if column not in excluded and column not in repeated]
        traits = [read_variable(sheet, column, marks, role="trait") for column in columns]
        notes += sheet.notes
    return assemble(
        genotypes,
        traits,
        covariates,
        list(dict.fromkeys(notes)),
        trait_type=trait_type,
        plink_coding=from_sample_file,
        maf=maf,
        max_missing=max_missing,
    )


def _named(table: Table | None, names: Names, option: str) -> list[int]:
    return [] if table is None else list(dict.fromkeys(table.require(name, option) for name in as_list(names)))


def _sample_file(files: Sequence[Path]) -> Table:
    extensions = {".bed": [".fam"], ".pgen": [".psam", ".fam"]}.get(suffix(files[0]) if files else "")
    if extensions is None:
        raise InputError("these genotypes hold no traits. Give a table of traits with --pheno.")
    return read_fam(companion(files[0], *extensions))


def _covariate_columns(sheet: Sheet, covar_name: Names, trait: Names, holds_traits: bool) -> list[int]:
    if covar_name:
        return _named(sheet.table, covar_name, "--covar-name")
    if holds_traits and not trait:
        raise InputError(f"{sheet.table.source} holds both traits and covariates. Name the latter with --covar-name.")
    traits = _named(sheet.table, trait, "--trait")
    return [column for column in sheet.columns if column not in traits]


def _covariates_among(sheet: Sheet, covariates: Sequence[Variable], marks: Sequence[str], one_sheet: bool) -> list[int]:
    """The columns of the trait table that are covariates. Across two files, a name such as V1 does not prove it."""
    by_name = {covariate.name: covariate for covariate in covariates}

    def is_same(column: int, covariate: Variable) -> bool:
        if one_sheet or covariate.levels is not None:
            return True
        values = sheet.align(sheet.table.numbers(column, marks).values)
        return not (np.abs(values - covariate.values) > 1e-3 * np.abs(values)).any()

    namesakes = ((column, by_name.get(sheet.table.name(column))) for column in sheet.columns)
    return [column for column, covariate in namesakes if covariate and is_same(column, covariate)]
