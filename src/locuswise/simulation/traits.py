"""Traits with known causal variants, on any genotypes."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import NDArray

from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.errors import InputError
from locuswise.study import Genotypes, Trait

Distribution = Literal["normal", "log-normal", "binary"]


@dataclass(frozen=True)
class SimulatedTrait:
    """A trait and its truth: the indices of the `causal` variants, and their `effects` per allele on the liability."""

    trait: Trait
    causal: IntArray
    effects: FloatArray

    @property
    def values(self) -> FloatArray:
        """One value per sample, NaN where missing."""
        return self.trait.values


def simulate_trait(
    genotypes: Genotypes,
    *,
    n_causal: int = 10,
    heritability: float = 0.3,
    alternate_chromosomes: bool = False,
    equal_effects: bool = True,
    min_frequency: float = 0.05,
    distribution: Distribution = "normal",
    prevalence: float = 0.5,
    population: NDArray[Any] | None = None,
    population_variance: float = 0.1,
    spread: float = 1.0,
    family: NDArray[Any] | None = None,
    family_variance: float = 0.1,
    covariates: FloatArray | None = None,
    covariate_variance: float = 0.1,
    missing: float = 0.0,
    name: str = "trait",
    seed: int = 0,
) -> SimulatedTrait:
    """Add genetic, population, family and covariate effects to normal noise, for a liability of variance about 1.

    The trait is the liability, its exponential (`log-normal`), or whether it is in the top `prevalence` (`binary`).
    Causal variants have a minor allele frequency of at least `min_frequency`, and explain equal shares or normal ones.
    With `alternate_chromosomes` they avoid `null_chromosomes(genotypes)`. `population` and `family` are labels, one per
    sample; each `*_variance` counts only if its labels or covariates are given. The first population's noise is
    `spread` times the others'. A share `missing` of the values is NaN.
    """
    rng = np.random.default_rng(seed)
    n = genotypes.matrix.shape[0]
    eligible = _common(genotypes, min_frequency)
    if alternate_chromosomes:
        eligible &= ~null_chromosomes(genotypes)
    if not 0 <= n_causal <= eligible.sum():
        raise InputError(f"can't plant {n_causal:,} causal variants among the {eligible.sum():,} that are eligible.")
    if not (0 < prevalence < 1 and 0 <= missing < 1):
        raise InputError("the prevalence and the share of missing values must lie between 0 and 1.")
    causal = np.sort(rng.choice(np.flatnonzero(eligible), n_causal, replace=False))
    effects = rng.choice([-1.0, 1.0], n_causal) if equal_effects else rng.standard_normal(n_causal)
    noise = rng.standard_normal(n)
    parts: list[tuple[FloatArray, float]] = []
    if n_causal:
        effects /= np.sqrt(genotypes.matrix.moments.sum_squares[causal])
        genetic = genotypes.matrix.take(columns=causal).product(effects[:, None])[:, 0]
        effects *= np.sqrt(max(heritability, 0)) / genetic.std()
        parts.append((genetic, heritability))
    if population is not None:
        parts.append((_label_effects(population, rng), population_variance))
        noise[population == np.unique(population)[0]] *= spread
    if family is not None:
        parts.append((_label_effects(family, rng), family_variance))
    if covariates is not None:
        columns = np.column_stack([_standardized(column) for column in np.reshape(covariates, (n, -1)).T])
        parts.append((columns @ rng.standard_normal(columns.shape[1]), covariate_variance))
    parts.append((noise, 1 - sum(share for _, share in parts)))
    if min(share for _, share in parts) < 0:
        raise InputError("the heritability and the other shares of variance can't be negative or add up to over 1.")
    values = np.sum([np.sqrt(share) * _standardized(part) for part, share in parts], axis=0)
    if distribution == "log-normal":
        values = np.exp(values)
    elif distribution == "binary":
        values = (values > np.quantile(values, 1 - prevalence)).astype(float)
    values[rng.random(n) < missing] = np.nan
    return SimulatedTrait(
        Trait(name, values, "binary" if distribution == "binary" else "quantitative"), causal, effects
    )


def simulate_covariates(genotypes: Genotypes, count: int, *, seed: int = 0) -> pl.DataFrame:
    """Independent standard normal covariates, named `covariate1` and so on, with a row for each sample."""
    # A stream of its own, or the covariates would repeat the noise of a trait with the same seed.
    values = np.random.default_rng([seed, 1]).standard_normal((count, genotypes.matrix.shape[0]))
    return pl.DataFrame({f"covariate{number + 1}": column for number, column in enumerate(values)})


def null_chromosomes(genotypes: Genotypes) -> BoolArray:
    """Marks the variants of every second chromosome in the input's order, where `alternate_chromosomes` plants none."""
    chromosome = genotypes.variants["chromosome"]
    return chromosome.is_in(chromosome.unique(maintain_order=True).to_list()[1::2]).fill_null(False).to_numpy()


def _common(genotypes: Genotypes, min_frequency: float) -> BoolArray:
    moments = genotypes.matrix.moments
    if genotypes.ploidy is None:
        return moments.sum_squares > 0
    return (moments.sum_squares > 0) & (0.5 - np.abs(moments.mean / genotypes.ploidy - 0.5) >= min_frequency)


def _label_effects(labels: NDArray[Any], rng: Generator) -> FloatArray:
    levels, level = np.unique(labels, return_inverse=True)
    return rng.standard_normal(len(levels))[level]


def _standardized(values: FloatArray) -> FloatArray:
    return (values - float(values.mean())) / (float(values.std()) or 1)
