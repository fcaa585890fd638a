"""Joint inference on genotypes, where LD, populations, families and rare cases all work against it.

The simulated genomes have 500 samples and 2,000 variants; the mice keep 800 samples and chromosomes 16 to 19; wheat
has no map. With few causes, finding any other variant is an error, however tight its LD with a cause. With many, the
causes lie on alternate chromosomes, and finding a variant on the others is an error.
"""

from functools import cache, partial

import numpy as np
from calibration import DATA, Table, seed_of
from joint_inference import FEWER_DRAWS, METHODS, judge, score

import locuswise as lw
from locuswise.simulation import null_chromosomes
from locuswise.study import Genotypes

FEW = {"n_causal": 3, "heritability": 0.4}
MANY = {"n_causal": 150, "heritability": 0.6, "alternate_chromosomes": True}
QUICKER = FEWER_DRAWS | {"multi-split": {"n_splits": 20}, "stability": {"n_splits": 20}}
NAMES = ["populations, 3 causes", "populations, 150 causes", "populations, no cause, 5% cases", "families, 150 causes"]
NAMES += ["mice, 3 causes", "mice, 150 causes", "wheat, 3 causes"]


@cache
def settings(seed):
    unrelated = lw.simulate_genome(500, 2000, chromosomes=10, seed=seed)
    families = lw.simulate_genome(500, 2000, chromosomes=10, siblings=1.0, sibship_size=10, seed=seed)
    mice = lw.read_genotypes(DATA / "mice/mice.bed")
    kept = np.flatnonzero(mice.variants["chromosome"].is_in(["16", "17", "18", "19"]))
    mice = Genotypes(mice.matrix.take(rows=np.arange(800), columns=kept), mice.samples[:800], mice.variants[kept], 2)
    populations = {"population": unrelated.population}
    rare = {"n_causal": 0, "heritability": 0, "distribution": "binary", "prevalence": 0.05}
    studies = [(unrelated.genotypes, genetics | populations) for genetics in (FEW, MANY, rare)]
    studies += [(families.genotypes, MANY | {"family": families.family}), (mice, FEW), (mice, MANY)]
    studies += [(lw.read_genotypes(DATA / "wheat/markers.csv.gz"), FEW)]
    return dict(zip(NAMES, studies, strict=True))


def row(method, name, seed):
    (genotypes, options), runs = settings(seed)[name], 20 if method == "bootstrap" else 40
    traits = [lw.simulate_trait(genotypes, seed=seed_of(name, seed, run), **options) for run in range(runs)]
    truth = np.zeros((runs, genotypes.matrix.shape[1]))
    for own, trait in zip(truth, traits, strict=True):
        own[trait.causal] = trait.effects
    fit = METHODS[method](genotypes, np.column_stack([trait.values for trait in traits]), **QUICKER.get(method, {}))
    null = null_chromosomes(genotypes) if options.get("alternate_chromosomes") else None
    return score(fit.table, truth, null) | {"Correction": f"`{fit.correction}`"}


TABLES = {
    f"{method} on genotypes": Table({name: partial(row, method, name) for name in NAMES}, judge(method))
    for method in METHODS
}
