"""Read a whole study from its files."""

from collections.abc import Sequence
from os import PathLike as OsPathLike
from pathlib import Path

from locuswise.errors import InputError
from locuswise.io.assemble import assemble, check_options
from locuswise.io.genotypes import read_genotypes, resolve
from locuswise.io.plink import companion, read_fam
from locuswise.io.samples import Sheet, join_samples
from locuswise.io.table import Table, read_table
from locuswise.io.text import PathLike, as_list, preview, suffix
from locuswise.io.variables import read_variable
from locuswise.study import MAX_MISSING, Note, Study

Names = str | Sequence[str] | None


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

    marks, notes, covariates, traits = as_list(missing), list[Note](), [], None
    if covariate_table is not None:
        sheet = join(covariate_table)
        if covariate_table is trait_table and with_traits and not covar_name and not trait:
            raise InputError(
                f"{sheet.table.source} holds both traits and covariates. Name the covariates with --covar-name."
            )
        if not covar_name:
            shared = _named(sheet.table, trait, "--trait") if covariate_table is trait_table else []
            covariate_columns = [column for column in sheet.columns if column not in shared]
        else:
            covariate_columns = _named(sheet.table, covar_name, "--covar-name")
        coded = _named(sheet.table, categorical, "--categorical")
        covariate_columns += [column for column in coded if column not in covariate_columns]
        covariates = [
            read_variable(sheet, column, marks, role="covariate", categorical=column in coded)
            for column in covariate_columns
        ]
        notes += sheet.notes
    if with_traits and trait_table is not None:
        sheet = join(trait_table)
        used = {covariate.name for covariate in covariates}
        trait_columns = _trait_columns(sheet, trait, used, notes, from_sample_file)
        traits = [read_variable(sheet, column, marks, role="trait") for column in trait_columns]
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


def _trait_columns(sheet: Sheet, trait: Names, covariates: set[str], notes: list[Note], sample_file: bool) -> list[int]:
    table = sheet.table
    if named := _named(table, trait, "--trait"):
        if both := [table.name(column) for column in named if table.name(column) in covariates]:
            raise InputError(
                f"{preview(both)} is both a trait and a covariate. Choose the covariates with --covar-name."
            )
        return named
    if both := [table.name(column) for column in sheet.columns if table.name(column) in covariates]:
        notes.append(Note("traits", f"not analysed as traits, being covariates: {preview(both, 20)}", len(both)))
    sex = table.find("SEX") if sample_file else None
    return [column for column in sheet.columns if column != sex and table.name(column) not in covariates]
