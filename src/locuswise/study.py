"""Genotypes, traits and covariates aligned on samples, with a record of what was dropped."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from locuswise.arrays import FloatArray, IntArray
from locuswise.matrix import Matrix

TraitType = Literal["quantitative", "binary"]

MIN_FREQUENCY = 0.01
MAX_MISSING = 0.1


@dataclass(frozen=True)
class Note:
    """One thing that was dropped, recoded or decided, for the log, `run.json` and the report."""

    subject: Literal["samples", "variants", "traits", "covariates", "model"]
    message: str
    count: int | None = None


@dataclass(frozen=True)
class Genotypes:
    """A matrix of n samples by p variants, with its labels, in the input's order.

    `samples` has the columns `family` (text or null), `sample` (text) and `sex` (1 male, 2 female, null unknown).
    `variants` has `variant`, `chromosome`, `effect_allele`, `other_allele` (text), `base_pair_location` (integer) and
    `note` (why the reader skipped the variant); all but `variant` may be null.
    `ploidy` is the largest allele count, and None when the values are measurements, not genotypes.
    `default_min_frequency` is 0 for tables and arrays. Samples that are not `labelled` are only numbered.
    """

    matrix: Matrix
    samples: pl.DataFrame
    variants: pl.DataFrame
    ploidy: int | None
    notes: tuple[Note, ...] = ()
    default_min_frequency: float = MIN_FREQUENCY
    labelled: bool = True


@dataclass(frozen=True)
class Trait:
    """One value per sample of the study; NaN where the trait or a covariate is missing. Binary traits are 0/1."""

    name: str
    values: FloatArray
    kind: TraitType

    @property
    def rows(self) -> IntArray:
        """The samples that this trait uses."""
        return np.flatnonzero(~np.isnan(self.values))


@dataclass(frozen=True)
class Study:
    """What every analysis starts from.

    `genotypes` holds all kept genotyped samples, whether or not they have a trait, and every input variant.
    `covariates` is n by q with the intercept first and independent columns; a sample that lacks one is a row of zeros,
    and NaN in every trait. `min_frequency` and `max_missing` are the variant filters, to apply on each trait's samples.
    """

    genotypes: Genotypes
    traits: tuple[Trait, ...]
    covariates: FloatArray
    covariate_names: tuple[str, ...]
    min_frequency: float
    max_missing: float
    notes: tuple[Note, ...] = field(default=())
