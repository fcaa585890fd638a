"""Joint inference on genotypes, where LD, populations, families and rare cases all work against it.

    python validation/joint_genomes.py MICE_PREFIX [--runs 100] [--methods ...] [--cache FOLDER]

The simulated genomes have 500 samples and 2,000 variants; the mice keep 800 samples and chromosomes 16 to 19. With few
causes, finding any other variant is an error, however tight its LD with a cause. With many, the causes lie on alternate
chromosomes, and finding a variant on the others is an error.
"""

import numpy as np
from calibration import report
from joint_inference import METHODS, cached_cell, parser, score

import locuswise as lw
from locuswise.simulation import null_chromosomes
from locuswise.study import Genotypes

FEW = {"n_causal": 3, "heritability": 0.4}
MANY = {"n_causal": 150, "heritability": 0.6, "alternate_chromosomes": True}


def settings(mice_prefix, seed):
    unrelated = lw.simulate_genome(500, 2000, chromosomes=10, seed=seed)
    families = lw.simulate_genome(500, 2000, chromosomes=10, siblings=1.0, sibship_size=10, seed=seed)
    mice = lw.read_genotypes(mice_prefix)
    kept = np.flatnonzero(mice.variants["chromosome"].is_in(["16", "17", "18", "19"]))
    mice = Genotypes(mice.matrix.take(rows=np.arange(800), columns=kept), mice.samples[:800], mice.variants[kept], 2)
    populations = {"population": unrelated.population}
    rare = {"n_causal": 0, "heritability": 0, "distribution": "binary", "prevalence": 0.05}
    return {
        "populations, 3 causes": (unrelated.genotypes, FEW | populations),
        "populations, 150 causes": (unrelated.genotypes, MANY | populations),
        "populations, no cause, 5% cases": (unrelated.genotypes, rare | populations),
        "families, 150 causes": (families.genotypes, MANY | {"family": families.family}),
        "mice, 3 causes": (mice, FEW),
        "mice, 150 causes": (mice, MANY),
    }


def main() -> None:
    given = parser(__doc__, 100).parse_args()
    studies, passed = settings(given.data, given.seed), True
    for method in given.methods:
        cells = []
        for name, (genotypes, options) in studies.items():

            def compute(genotypes=genotypes, options=options, method=method) -> dict:
                traits = [lw.simulate_trait(genotypes, seed=given.seed + run, **options) for run in range(given.runs)]
                truth = np.zeros((given.runs, genotypes.matrix.shape[1]))
                for row, trait in zip(truth, traits, strict=True):
                    row[trait.causal] = trait.effects
                fit = METHODS[method](genotypes, np.column_stack([trait.values for trait in traits]), **given.options)
                null = null_chromosomes(genotypes) if options.get("alternate_chromosomes") else None
                return score(fit.table, truth, null) | {"Correction": fit.correction}

            cells.append(cached_cell(given.cache, method, name, compute))
        print(f"### {method}\n")
        passed &= report(cells)
    raise SystemExit(not passed)


if __name__ == "__main__":
    main()
