"""The genotypes of the hierarchy's studies, each with the true labels that confound its traits."""

from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import polars as pl
from calibration import DATA, seed_of
from scipy.cluster.hierarchy import fcluster, linkage

from locuswise import io
from locuswise.matrix.packed import PackedMatrix, pack
from locuswise.simulation import simulate_genome
from locuswise.study import Genotypes

SIBSHIPS = {"chromosomes": 4, "siblings": 0.8, "sibship_size": 4}


class Sample(NamedTuple):
    genotypes: Genotypes
    confounders: dict


def subset(genotypes, rows, columns):
    matrix = genotypes.matrix.take(rows=rows, columns=columns)
    return replace(genotypes, matrix=matrix, samples=genotypes.samples[rows], variants=genotypes.variants[columns])


def simulated(n, p, seed, shared=None, **options):
    """`shared` is the share of a trait's variance that the families explain, if it is not a tenth."""
    genome = simulate_genome(n, p, seed=seed, **options)
    confounders = {"population": genome.population} | ({"family": genome.family} if "siblings" in options else {})
    return Sample(genome.genotypes, confounders | ({"family_variance": shared} if shared else {}))


def perfect_ld(n, p, **options):
    """A quarter of the variants copy one up to 40 places before: half of them exactly, half in all but one sample."""
    genotypes, confounders = simulated(n, p, **options)
    rng, calls = np.random.default_rng(0), genotypes.matrix.values(slice(None))
    for copy in range(40, p, 4):
        calls[copy] = 2 - calls[copy - rng.integers(1, 41)]
        if copy % 8:
            calls[copy, rng.choice(np.flatnonzero(calls[copy] != 1))] = 1
    return Sample(replace(genotypes, matrix=PackedMatrix(pack(calls), n)), confounders)


def unmapped_families(seed):
    """Forty large sibships, which explain 40% of each trait, from three distant populations, which explain 20%."""
    genotypes, confounders = simulated(400, 1200, fst=0.2, siblings=1.0, sibship_size=10, seed=seed)
    variants = genotypes.variants.with_columns(chromosome=pl.lit(None, str), base_pair_location=pl.lit(None, int))
    return Sample(
        replace(genotypes, variants=variants), confounders | {"family_variance": 0.4, "population_variance": 0.2}
    )


def mice(n=None, chromosomes=None, seed=None):
    genotypes = io.read_genotypes(DATA / "mice" / "mice.bed")
    if n:
        columns = np.flatnonzero(genotypes.variants["chromosome"].is_in(chromosomes))
        genotypes = subset(genotypes, np.arange(n), columns)
    return Sample(genotypes, {})


def wheat(family_variance=0.0, seed=None):
    """The lines come with no pedigree, so their families are 40 clusters of their markers."""
    genotypes = io.read_genotypes(DATA / "wheat" / "markers.csv.gz")
    family = fcluster(linkage(genotypes.matrix.values(slice(None)).T, "ward"), 40, "maxclust")
    return Sample(genotypes, {"family": family, "family_variance": family_variance} if family_variance else {})


def kinds(suffix, n, p, chromosomes, n_related, p_related):
    size = {"chromosomes": chromosomes}
    return {
        "unrelated" + suffix: partial(simulated, n, p, **size),
        "admixed" + suffix: partial(simulated, n, p, **size, admixed=0.7),
        "related" + suffix: partial(simulated, n_related, p_related, **SIBSHIPS),
        "perfect LD" + suffix: partial(perfect_ld, n, p, **size),
        "some mice" + suffix: partial(mice, n_related, ["16", "17", "18", "19"]),
    }


SAMPLES = {
    "populations": partial(simulated, 2000, 22_000),
    "mice": mice,
    "wheat": wheat,
    "wheat families": partial(wheat, 0.5),
    "unmapped families": unmapped_families,
    **kinds("", 800, 8000, 8, 500, 12_000),
    **kinds(", small", 300, 3000, 4, 300, 2000),
    "related, few markers": partial(simulated, 500, 2000, **SIBSHIPS),
    "related, 40% shared": partial(simulated, 500, 4000, shared=0.4, **SIBSHIPS),
    "related, streamed": partial(simulated, 2000, 4000, **SIBSHIPS | {"chromosomes": 8}),
    "dense causes": partial(simulated, 2000, 4000, chromosomes=8),
    "many signals": partial(simulated, 6000, 3000, chromosomes=2, populations=1),
    "tiny": partial(simulated, 120, 200, chromosomes=2, populations=1),
}


@cache
def sample(name, seed):
    return SAMPLES[name](seed=seed_of(name, seed))
