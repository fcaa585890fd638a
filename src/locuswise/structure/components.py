"""Principal components as a result of their own, with advice on how many to use."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from locuswise.arrays import FloatArray
from locuswise.display import Tables
from locuswise.errors import InputError
from locuswise.io import as_study
from locuswise.parallel import using_threads
from locuswise.structure.adjustment import adjust
from locuswise.structure.population import RELATED, Scale, Structure
from locuswise.study import MAX_MISSING, Study


@dataclass(frozen=True)
class Components(Tables):
    """`table` has each sample's PCs, which are of unit length.

    `eigenvalues` has, for each PC: its eigenvalue of XX'/p, its share of the variance, and the `relatedness` that is
    left after it. `suggested_pcs` is the fewest that leave none, or None if these do not suffice, as with families.
    """

    tables = ("table", "eigenvalues")

    table: pl.DataFrame = field(repr=False)
    eigenvalues: pl.DataFrame = field(repr=False)
    suggested_pcs: int | None

    @property
    def advice(self) -> str:
        if self.suggested_pcs is None:
            return (
                f"{len(self.eigenvalues)} principal components do not remove the structure. If relatedness is still "
                "falling, try more; otherwise there are relatives, and --correction auto takes the mixed model."
            )
        return f"The structure is removed by {self.suggested_pcs} or more principal components."


def pca(
    genotypes: Any,
    *,
    n_pcs: int = 10,
    scale: Scale = "standardize",
    maf: float | None = None,
    max_missing: float = MAX_MISSING,
    threads: int | None = None,
) -> Components:
    """The samples' leading principal components, from the autosomal variants that pass the filters."""
    with using_threads(threads):
        return study_components(as_study(genotypes, maf=maf, max_missing=max_missing), n_pcs, scale)


def study_components(study: Study, n_pcs: int, scale: Scale) -> Components:
    """`pca` for a study that has been read."""
    if n_pcs < 1:
        raise InputError(f"--pcs must be at least 1, not {n_pcs}.")
    return components(study, adjust(study, correction="psc", n_pcs=n_pcs, scale=scale).structure)


def components(study: Study, structure: Structure, relatedness: FloatArray | None = None) -> Components:
    """Tabulate a structure's PCs. `relatedness` is `Adjustment.relatedness`, if that is at hand."""
    values, vectors = structure.spectrum
    relatedness = structure.relatedness(study.covariates) if relatedness is None else relatedness
    names = [f"PC{i + 1}" for i in range(len(values))]
    eigenvalues = {
        "pc": np.arange(1, len(values) + 1),
        "eigenvalue": values / structure.n_used,
        "variance_explained": values / structure.grams.traces.sum(),
        "relatedness": relatedness[1:],
    }
    enough = np.flatnonzero(relatedness <= RELATED)
    table = study.genotypes.samples.select("sample").with_columns(**dict(zip(names, vectors.T, strict=True)))
    return Components(table, pl.DataFrame(eigenvalues), int(enough[0]) if len(enough) else None)
