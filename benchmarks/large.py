"""Studies too large for n × n matrices: memory, growth, threads, Dask workers, and calibration among siblings.

Half the samples are in sibling pairs, and the trait has a heritability of 0.8 from 200 variants on the odd chromosomes.
Memory is the heap.
"""

from functools import partial

import numpy as np
import polars as pl
from scipy.stats import chi2
from timing import Row, best

import locuswise as lw
from locuswise.io import read_result
from locuswise.simulation import simulate_genome, simulate_trait

FULL, FEWER_SAMPLES, FEWER_VARIANTS = (100_000, 100_000), (10_000, 100_000), (100_000, 10_000)


def study(bench, size):
    folder = bench.place("large/{}x{}".format(*size))
    if not (folder / "trait.tsv").exists():
        genome = simulate_genome(*size, siblings=0.5, prefix=folder / "study", seed=21)
        options = {"heritability": 0.8, "alternate_chromosomes": True, "population": genome.population}
        trait = simulate_trait(genome.genotypes, n_causal=200, equal_effects=False, seed=22, **options)
        ids = genome.genotypes.samples.select(FID="family", IID="sample")
        ids.with_columns(y=trait.values).write_csv(folder / "trait.tsv", separator="\t")
    return folder


def pca(bench):
    folder = study(bench, FULL)
    cost = bench.ours(folder, "pca", "study.bed", "--memory", "4G")
    peer = bench.plink(folder, "--bfile", "study", "--pca", 10, "approx", within=4 * cost.wall)
    limit = bench.limit(byte_products=10 * 2 * 48 * 1e10)  # ten steps of two products with 24 vectors of two bytes
    finding = "PLINK was stopped unfinished" if peer and peer >= 4 * cost.wall else ""
    yield Row("`pca`, 100,000 × 100,000", cost.wall, "`plink2 --pca approx`", peer, cost.heap, limit, finding)


def analysis(bench, size, command, *options, memory="4G"):
    folder = study(bench, size)
    cost = bench.ours(folder, command, "study.bed", "--pheno", "trait.tsv", *options, "--memory", memory)
    correction = lw.read_results(folder / "ours").record["correction"]["name"]
    scan = read_result(folder / "ours/scan.y.tsv").drop_nulls("p_value")
    p = scan.filter(pl.col("chromosome").cast(int) % 2 == 0)["p_value"].to_numpy()
    inflation = chi2.isf(np.median(p), 1) / chi2.isf(0.5, 1)
    finding = f"inflation {inflation:.2f}; p < 0.001 at {np.mean(p < 1e-3) / 1e-3:.2f} times nominal"
    if command == "run":
        chromosomes = lw.read_results(folder / "ours").groups["chromosome"].cast(int)
        finding += f"; {(chromosomes % 2 == 0).sum()} of {len(chromosomes)} groups"
    work = f"`{command}` with `{correction}`, {size[0]:,} × {size[1]:,}"
    return Row(work, cost.wall, megabytes=cost.heap, finding=finding)


def run(bench):
    """With 2G, the study of 10,000 samples streams as the others do."""
    yield analysis(bench, FULL, "scan", "--correction", "loco")
    yield (full := analysis(bench, FULL, "run"))
    for size, memory in (FEWER_SAMPLES, "2G"), (FEWER_VARIANTS, "4G"):
        tenth = analysis(bench, size, "run", memory=memory)
        yield tenth._replace(finding=f"the full study takes {full.seconds / tenth.seconds:.1f} times as long")


def scaling(name, scheduler, bench):
    """PCA of the full study, in process, so that starting the workers is not timed."""
    path, small, seconds = study(bench, FULL) / "study.bed", np.random.default_rng(0).binomial(2, 0.3, (1200, 600)), []
    for count in (1, 2):
        with lw.machine(threads=count, scheduler=scheduler):
            with lw.machine(memory="320M"):
                lw.pca(small)  # streams, and so loads the kernels in each worker
            seconds.append(best(partial(lw.pca, lw.read_genotypes(path)), 2))
    yield Row(f"`lw.pca` on two {name}s", seconds[1], f"one {name}", seconds[0])


PARTS = {
    "pca": pca,
    "run": run,
    "threads": partial(scaling, "thread", None),
    "workers": partial(scaling, "Dask worker", "local"),
}
