"""Power and time beside the R package hierinf, on 2,000 x 22,000 with 20 causal variants that explain 25%.

    python benchmarks/hierarchy_peer.py FOLDER

hierinf needs minutes for each trait, so its results stay in FOLDER and are used again. Both sides get one thread.
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

import locuswise as lw
from locuswise.simulation import simulate_genome, simulate_trait


def simulate():
    genome = simulate_genome(2000, 22_000, seed=501)
    settings = {"n_causal": 20, "heritability": 0.25, "alternate_chromosomes": True, "population": genome.population}
    return genome, [simulate_trait(genome.genotypes, **settings, name=f"trait{i}", seed=i) for i in (1, 2, 3)]


def hierinf(folder, genome, traits):
    """For each trait its CPU seconds, tree included, and its groups. The true populations are its covariates."""
    results = [folder / f"{trait.trait.name}.txt" for trait in traits]
    if not all(path.exists() for path in results):
        check = ["Rscript", "-e", "library(hierinf)"]
        if not shutil.which("Rscript") or subprocess.run(check, capture_output=True).returncode:
            print("hierinf is not installed: skipped.")
            return []
        folder.mkdir(parents=True, exist_ok=True)
        genome.genotypes.matrix.values(slice(None), np.float32).astype(np.uint8).tofile(folder / "calls.bin")
        (folder / "chromosomes.txt").write_text("\n".join(genome.genotypes.variants["chromosome"]) + "\n")
        table = {"population": genome.population} | {trait.trait.name: trait.values for trait in traits}
        pl.DataFrame(table).write_csv(folder / "table.tsv", separator="\t")
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), folder], check=True)
    lines = [path.read_text().splitlines() for path in results]
    return [(float(first), [np.array(line.split(), int) for line in rest]) for first, *rest in lines]


def ours(genome, trait, test):
    """CPU seconds from the genotypes in memory, with PCs, the choice of correction and the tree, and the groups."""
    start = time.process_time()
    members = lw.hierarchical_test(genome.genotypes, trait.values, test=test, threads=1).members
    return time.process_time() - start, [group.to_numpy() for group in members.group_by("group").agg("index")["index"]]


def main():
    genome, traits = simulate()
    results = {"hierinf": hierinf(Path(sys.argv[1]), genome, traits)}
    small = simulate_genome(2000, 1000, seed=1)
    for test in "multi-split", "leave-out":
        ours(small, simulate_trait(small.genotypes), test)  # loads the compiled kernels
        results[test] = [ours(genome, trait, test) for trait in traits]
    print("| Test | CPU seconds | True groups | False groups | Median size |\n|---|---|---|---|---|")
    for name, runs in results.items():
        if runs:
            true = [[np.isin(g, t.causal).any() for g in groups] for (_, groups), t in zip(runs, traits, strict=True)]
            cells = [f"{seconds:.1f}" for seconds, _ in runs], [sum(t) for t in true], [len(t) - sum(t) for t in true]
            size = np.median([len(group) for _, groups in runs for group in groups])
            print(f"| {name} | {' | '.join(', '.join(map(str, cell)) for cell in cells)} | {size:g} |", flush=True)


if __name__ == "__main__":
    main()
