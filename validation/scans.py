"""Calibration of the single-variant scan under its defaults.

Every causal variant is on an odd chromosome, and the trait's mean differs between the true populations (for the mice,
between clusters of relatives). On the even chromosomes a cell passes if the genomic inflation lies in 0.9 to 1.1, and
the share of p < 1e-4 is at most twice nominal.
"""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import polars as pl
from calibration import DATA, Table, as_it_is, seed_of
from scipy.cluster import hierarchy
from scipy.stats import chi2

import locuswise as lw
from locuswise.association import scan_adjusted
from locuswise.io import as_study
from locuswise.simulation import null_chromosomes, simulate_genome, simulate_trait
from locuswise.structure import adjust

TRAITS = {
    "normal": {},
    "log-normal": {"distribution": "log-normal"},
    "spread 1.5 times in one population": {"spread": 1.5},
    "families explain 30%": {"family_variance": 0.3},
    "binary, 1 case to 2 controls": {"distribution": "binary", "prevalence": 1 / 3},
    "binary, 1 case to 50 controls": {"distribution": "binary", "prevalence": 1 / 51},
}


def simulated(n_variants, seed, **options):
    genome = simulate_genome(3000, n_variants, min_frequency=0.01, seed=seed, **options)
    return genome.genotypes, genome.population, genome.family


def mice(seed):
    """The data has no pedigree. By Ward's method, five clusters of the genotypes are the populations, and 180 clusters
    of those on the odd chromosomes are the families.
    """
    genotypes = lw.read_genotypes(DATA / "mice/mice.bed")
    sex = pl.read_csv(DATA / "mice/covariates.csv")["sex"].replace_strict({"M": 1, "F": 2})
    population, family = (
        hierarchy.fcluster(hierarchy.linkage(genotypes.matrix.centred(columns).T, "ward"), count, "maxclust")
        for columns, count in ((slice(0, 10_000, 5), 5), (np.flatnonzero(~null_chromosomes(genotypes))[::3], 180))
    )
    return replace(genotypes, samples=genotypes.samples.with_columns(sex=sex)), population, family


SAMPLES = {
    "unrelated": partial(simulated, 44_000, x_chromosome=True),
    "siblings": partial(simulated, 22_000, siblings=0.5),
    "siblings, few variants": partial(simulated, 6000, siblings=0.5),
    "mice": mice,
}


@lru_cache(1)
def study(name, streamed, seed):
    genotypes, population, family = SAMPLES[name](seed_of(name, seed))
    with lw.machine(memory="400M" if streamed else None):  # too little for n × n matrices
        return adjust(as_study(genotypes)), population, family


def row(name, streamed, trait, replicates, seed):
    """Half the traits have 20 causal variants, and half 500."""
    adjustment, population, family = study(name, streamed, seed)
    genotypes, options = adjustment.study.genotypes, TRAITS[trait]
    options = options | {"heritability": 0.4, "alternate_chromosomes": True, "population": population}
    options |= {"family": family} if "family_variance" in options else {}
    traits = [
        simulate_trait(genotypes, n_causal=(20, 500)[i % 2], name=str(i), seed=seed_of(trait, seed, i), **options).trait
        for i in range(replicates)
    ]
    null = null_chromosomes(genotypes)
    tables = [scan.table.filter(null).drop_nulls("p_value") for scan in scan_adjusted(adjustment.with_traits(traits))]
    p, frequency = pl.concat(tables).select("p_value", "effect_allele_frequency").to_numpy().T
    rare = np.minimum(frequency, 1 - frequency) < 0.02
    inflation, tail = chi2.isf(np.median(p), 1) / chi2.isf(0.5, 1), np.mean(p < 1e-4) / 1e-4
    return {
        "Correction": f"`{adjustment.correction}`",
        "Traits": replicates,
        "Null tests": f"{len(p):,}",
        "Inflation": f"{inflation:.3f}",
        "p < 1e-4 over nominal": f"{tail:.2f}",
        "The same, below 2%": f"{np.mean(p[rare] < 1e-4) / 1e-4:.2f}" if rare.sum() > 20_000 else "",
        "Passes": "yes" if 0.9 <= inflation <= 1.1 and tail <= 2 else "NO",
    }


def hits_on_x(name, seed, replicates=20):
    """Of traits that depend on sex alone, how many have a variant on X past the genome's Bonferroni threshold."""
    genotypes, cells = SAMPLES[name](seed_of(name, seed))[0], {}
    male = (genotypes.samples["sex"] == 1).to_numpy()
    traits = 2 * male[:, None] + np.random.default_rng(seed).normal(size=(len(male), replicates))
    unknown = genotypes.samples.with_columns(sex=pl.lit(None, pl.Int8))
    for heading, samples in ("Sex stated", genotypes.samples), ("Sex not stated", unknown):
        tables = [scan.table for scan in lw.scan(replace(genotypes, samples=samples), traits).traits.values()]
        smallest = [table.filter(chromosome="X")["p_value"].min() for table in tables]
        hits = None if None in smallest else sum(p < 0.05 / len(tables[0]) for p in smallest)
        cells[heading] = "X is skipped" if hits is None else f"{hits} of {replicates}"
    return cells


STREAMED = [trait for trait in TRAITS if trait.startswith(("log", "families", "binary"))]
ROWS = [("unrelated", False, trait, 50) for trait in TRAITS if "families" not in trait]
ROWS += [("mice", False, trait, 50) for trait in TRAITS]
for name, replicates in ("siblings", 24), ("siblings, few variants", 72), ("mice", 24):
    ROWS += [(name, True, trait, replicates) for trait in STREAMED]
TABLES = {
    "scans": Table({f"{each[0]}{', streamed' * each[1]}; {each[2]}": partial(row, *each) for each in ROWS}, as_it_is),
    "sex": Table({name: partial(hits_on_x, name) for name in ("unrelated", "mice")}, as_it_is),
}
