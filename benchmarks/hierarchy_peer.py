"""Power and time beside the R package hierinf, on 2,000 x 22,000 with 20 causal variants that explain 25%.

hierinf needs minutes for each trait, so its results are kept and used again. Both sides get one thread.
"""

import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats
from timing import Row

import locuswise as lw
from locuswise.simulation import simulate_genome, simulate_trait

SEEDS = range(1, 13)


def simulate():
    genome = simulate_genome(2000, 22_000, seed=501)
    settings = {"n_causal": 20, "heritability": 0.25, "alternate_chromosomes": True, "population": genome.population}
    return genome, [simulate_trait(genome.genotypes, **settings, name=f"trait{i}", seed=i) for i in SEEDS]


def hierinf(bench, genome, traits):
    """For each trait its CPU seconds, tree included, and its groups. The true populations are its covariates."""
    folder = bench.place("slow peers/hierinf")
    results = [folder / f"{trait.trait.name}.txt" for trait in traits]
    if not all(path.exists() for path in results):
        check = ["Rscript", "-e", "library(hierinf)"]
        if not bench.slow or not shutil.which("Rscript") or subprocess.run(check, capture_output=True).returncode:
            return []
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


def oracle(genome, trait):
    """How many causes pass Bonferroni's threshold for one who knows the populations and all the other causes."""
    matrix = genome.genotypes.matrix
    design = np.column_stack([matrix.centred(trait.causal).T, np.equal.outer(genome.population, range(3))])
    (estimates, (squares,), *_), dof = np.linalg.lstsq(design, trait.values), len(design) - design.shape[1]
    t = estimates / np.sqrt(squares / dof * np.diag(np.linalg.inv(design.T @ design)))
    return int(np.sum(2 * stats.t.sf(np.abs(t[: len(trait.causal)]), dof) < 0.05 / matrix.shape[1]))


def found(runs, traits):
    true = [[np.isin(g, t.causal).any() for g in groups] for (_, groups), t in zip(runs, traits, strict=True)]
    size, false = np.median([len(g) for _, groups in runs for g in groups]), sum(len(t) - sum(t) for t in true)
    return f"{sum(map(sum, true))} true groups of median size {size:g}, and {false} false"


def beside_hierinf(bench):
    genome, traits = simulate()
    theirs, small = hierinf(bench, genome, traits), simulate_genome(2000, 1000, seed=1)
    peer = np.mean([seconds for seconds, _ in theirs]) if theirs else None
    remarks = {
        "multi-split": f"; hierinf has {found(theirs, traits)}" if theirs else "",
        "leave-out": f"; knowing the other causes, {sum(oracle(genome, t) for t in traits)} can be found",
    }
    for test, remark in remarks.items():
        ours(small, simulate_trait(small.genotypes), test)  # loads the compiled kernels
        runs = [ours(genome, trait, test) for trait in traits]
        seconds = np.mean([seconds for seconds, _ in runs])
        yield Row(
            f"`{test}`, 2,000 × 22,000, one thread", seconds, "hierinf", peer, finding=found(runs, traits) + remark
        )
