"""Calibration of the single-variant scan under its defaults: `python validation/scans.py [PART...]`.

Every causal variant is on an odd chromosome, and the trait's mean differs between the true populations (for the mice,
between clusters of relatives). On the even chromosomes a cell passes if the genomic inflation lies in 0.9 to 1.1, and
the share of p < 1e-4 is at most twice nominal.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from calibration import markdown
from scipy.cluster import hierarchy
from scipy.stats import chi2

import locuswise as lw
from locuswise.association import scan_adjusted
from locuswise.io import as_study
from locuswise.simulation import null_chromosomes, simulate_genome, simulate_trait
from locuswise.structure import adjust

SEED = 7_000
TRAITS = {
    "normal": {},
    "log-normal": {"distribution": "log-normal"},
    "spread 1.5 times in one population": {"spread": 1.5},
    "binary, 1 case to 2 controls": {"distribution": "binary", "prevalence": 1 / 3},
    "binary, 1 case to 50 controls": {"distribution": "binary", "prevalence": 1 / 51},
}


def unrelated():
    genome = simulate_genome(3000, 44_000, min_frequency=0.01, x_chromosome=True, seed=SEED)
    return genome.genotypes, genome.population


def siblings():
    genome = simulate_genome(3000, 22_000, min_frequency=0.01, siblings=0.5, seed=SEED)
    return genome.genotypes, genome.population


def mice(folder):
    """The data has no pedigree, so the populations are five clusters of the genotypes, by Ward's method."""
    genotypes = lw.read_genotypes(folder / "mice/mice.bed")
    sex = pl.read_csv(folder / "mice/covariates.csv")["sex"].replace_strict({"M": 1, "F": 2})
    tree = hierarchy.linkage(genotypes.matrix.centred(slice(0, 10_000, 5)).T, "ward")
    return replace(genotypes, samples=genotypes.samples.with_columns(sex=sex)), hierarchy.fcluster(tree, 5, "maxclust")


def cell(adjustment, population, options, replicates, seed):
    """Half the traits have 20 causal variants, and half 500."""
    genotypes = adjustment.study.genotypes
    common = {"heritability": 0.4, "alternate_chromosomes": True, "population": population} | options
    traits = [
        simulate_trait(genotypes, n_causal=(20, 500)[i % 2], name=str(i), seed=seed + i, **common).trait
        for i in range(replicates)
    ]
    null = null_chromosomes(genotypes)
    tables = [scan.table.filter(null).drop_nulls("p_value") for scan in scan_adjusted(adjustment.with_traits(traits))]
    p, frequency = pl.concat(tables).select("p_value", "effect_allele_frequency").to_numpy().T
    rare = np.minimum(frequency, 1 - frequency) < 0.02
    inflation, tail = chi2.isf(np.median(p), 1) / chi2.isf(0.5, 1), np.mean(p < 1e-4) / 1e-4
    rare_tail = f"{np.mean(p[rare] < 1e-4) / 1e-4:.2f}" if rare.sum() > 20_000 else ""
    passed = 0.9 <= inflation <= 1.1 and tail <= 2
    return replicates, f"{len(p):,}", f"{inflation:.3f}", f"{tail:.2f}", rare_tail, "yes" if passed else "NO"


def hits_on_x(genotypes, replicates):
    """Of traits that depend on sex alone, how many have a variant on X past the genome's Bonferroni threshold."""
    male = (genotypes.samples["sex"] == 1).to_numpy()
    traits = 2 * male[:, None] + np.random.default_rng(SEED).normal(size=(len(male), replicates))
    for samples in (genotypes.samples, genotypes.samples.with_columns(sex=pl.lit(None, pl.Int8))):
        tables = [scan.table for scan in lw.scan(replace(genotypes, samples=samples), traits).traits.values()]
        smallest = [table.filter(chromosome="X")["p_value"].min() for table in tables]
        yield (
            "X is skipped"
            if None in smallest
            else f"{sum(p < 0.05 / len(tables[0]) for p in smallest)} of {replicates}"
        )


def print_cells(name, genotypes, population, traits, replicates):
    adjustment = adjust(as_study(genotypes))
    for trait in traits:
        row = cell(adjustment, population, TRAITS[trait], replicates, SEED + 1000 * list(TRAITS).index(trait))
        print(f"| {name}, `{adjustment.correction}` | {trait} | " + " | ".join(map(str, row)) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["stored", "streamed", "sex"], help="stored, streamed, sex")
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/data")
    arguments = parser.parse_args()
    samples = {"unrelated": unrelated(), "mice": mice(arguments.data)}
    headings = ["Samples", "Trait", "Traits", "Null tests", "Inflation", "p < 1e-4 over nominal", "The same, below 2%"]
    print(markdown([*headings, "Passes"], []))
    for name, (genotypes, population) in samples.items() if "stored" in arguments.parts else ():
        print_cells(name, genotypes, population, TRAITS, 50)
    if "streamed" in arguments.parts:
        with lw.machine(memory="400M"):  # too little for their n × n matrices
            for name, (genotypes, population) in {"siblings": siblings(), "mice": samples["mice"]}.items():
                print_cells(f"{name}, streamed", genotypes, population, ["log-normal", *list(TRAITS)[3:]], 16)
    if "sex" in arguments.parts:
        rows = [[name, *hits_on_x(genotypes, 20)] for name, (genotypes, _) in samples.items()]
        print("\n" + markdown(["Traits that follow sex, with a hit on X", "Sex stated", "Sex not stated"], rows))


if __name__ == "__main__":
    main()
