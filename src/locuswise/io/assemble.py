"""Put genotypes, traits and covariates together, by the same rules for files and for arrays."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from locuswise.errors import InputError
from locuswise.io.covariates import CovariateMatrix, build_design
from locuswise.io.text import preview
from locuswise.io.traits import code_trait
from locuswise.io.variables import Variable
from locuswise.study import MAX_MISSING, Genotypes, Note, Study, Trait, TraitType

_SPARE_SAMPLES = 3  # beyond the covariates: the tested variant, and two degrees of freedom


def assemble(
    genotypes: Genotypes,
    traits: Sequence[Variable] | None,
    covariates: Sequence[Variable],
    notes: Sequence[Note] = (),
    *,
    trait_type: str | None = None,
    plink_coding: bool = False,
    maf: float | None = None,
    max_missing: float = MAX_MISSING,
) -> Study:
    """A study from aligned columns. With `traits` None it has no traits; otherwise at least one must be usable."""
    kind = check_options(trait_type, maf, max_missing)
    notes = [*genotypes.notes, *notes]
    coded = []
    for name, count in Counter(variable.name for variable in traits or ()).items():
        if count > 1:
            raise InputError(f'{count} traits are named "{name}". Give each column a name of its own.')
    for variable in traits or ():
        trait, remarks = code_trait(variable, kind, plink_coding=plink_coding)
        coded += [trait] if trait else []
        notes += remarks
    analysed = np.full(len(genotypes.samples), traits is None)
    for trait in coded:
        analysed |= ~np.isnan(trait.values)
    design = build_design(covariates, analysed)
    notes += design.notes
    usable = tuple(kept for trait in coded if (kept := _restrict(trait, design, covariates, notes)))
    if traits is not None and not usable:
        reasons = [f"\n  {note.message}" for note in notes if " is skipped: " in note.message]
        raise InputError(
            f"there is no trait to analyse.{''.join(reasons[:10])}\n"
            "Give a table with a column of sample IDs and a column of values that vary, with --pheno."
        )
    min_frequency = genotypes.default_min_frequency if maf is None else maf
    return Study(genotypes, usable, design.values, design.names, min_frequency, max_missing, tuple(notes))


def check_options(trait_type: str | None, maf: float | None, max_missing: float) -> TraitType | None:
    """Refuse options that are out of range, and return the kind of trait that was asked for."""
    if maf is not None and not 0 <= maf <= 0.5:
        raise InputError(f"--maf is a minor allele frequency, from 0 to 0.5, not {maf}.")
    if not 0 <= max_missing <= 1:
        raise InputError(f"--max-missing is a share of the samples, from 0 to 1, not {max_missing}.")
    kinds: dict[str | None, TraitType | None] = {
        None: None,
        "auto": None,
        "quantitative": "quantitative",
        "binary": "binary",
    }
    if trait_type not in kinds:
        raise InputError(f'--trait-type is auto, quantitative or binary, not "{trait_type}".')
    return kinds[trait_type]


def _restrict(trait: Trait, design: CovariateMatrix, covariates: Sequence[Variable], notes: list[Note]) -> Trait | None:
    """The trait in the samples that have every covariate, or None if that leaves nothing to test."""
    observed = ~np.isnan(trait.values)
    lost = int(np.count_nonzero(observed & ~design.complete))
    if lost:
        lacking = preview(each.name for each in covariates if np.isnan(each.values[observed]).any())
        if 2 * lost > observed.sum():
            raise InputError(
                f'{lost:,} of the {observed.sum():,} samples with the trait "{trait.name}" lack a covariate '
                f"({lacking}). Fill in the values, choose other columns with --covar-name, "
                "or state a subset with --keep."
            )
        notes.append(Note("samples", f"{trait.name}: {lost:,} samples are left out for lack of {lacking}", lost))
    values = trait.values[observed & design.complete]
    if len(values) < len(design.names) + _SPARE_SAMPLES:
        reason = f"{len(values):,} samples have a value, too few for the model"
    elif values.min() == values.max():
        reason = "it is constant"
    else:
        if gaps := len(observed) - int(observed.sum()):
            notes.append(Note("samples", f"{trait.name}: {gaps:,} genotyped samples have no value", gaps))
        return Trait(trait.name, np.where(design.complete, trait.values, np.nan), trait.kind)
    notes.append(Note("traits", f"{trait.name} is skipped: {reason}", 1))
    return None
