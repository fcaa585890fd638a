"""Studies too large for n × n matrices: memory, growth, threads, Dask workers, and calibration among siblings.

Usage: python benchmarks/large.py [PART...] [--folder DIR]
The studies are simulated in DIR (3 GB) and kept there. Half their samples are in sibling pairs, and the trait has a
heritability of 0.8 from 200 variants on the odd chromosomes.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import chi2
from timing import LOCUSWISE, best, measure, row

import locuswise as lw
from locuswise.io import read_result
from locuswise.simulation import simulate_genome, simulate_trait

FULL, FEWER_SAMPLES, FEWER_VARIANTS = (100_000, 100_000), (10_000, 100_000), (100_000, 10_000)


def study(root, size):
    folder = root / "x".join(map(str, size))
    if not (folder / "trait.tsv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        genome = simulate_genome(*size, siblings=0.5, prefix=folder / "study", seed=21)
        options = {"heritability": 0.8, "alternate_chromosomes": True, "population": genome.population}
        trait = simulate_trait(genome.genotypes, n_causal=200, equal_effects=False, seed=22, **options)
        ids = genome.genotypes.samples.select(FID="family", IID="sample")
        ids.with_columns(y=trait.values).write_csv(folder / "trait.tsv", separator="\t")
    return folder


def ours(folder, command, *options, out="ours", memory="4G"):
    pheno = () if command == "pca" else ("--pheno", "trait.tsv")
    machine = ("--threads", 2, "--memory", memory, "--out", out, "--overwrite")
    return measure(*LOCUSWISE, command, "study.bed", *pheno, *options, *machine, cwd=folder)


def pca(root):
    folder = study(root, FULL)
    cost = ours(folder, "pca")
    row("`pca`", f"{cost.wall:.0f} s", f"heap {cost.heap:.0f} MB")
    if shutil.which("plink2"):
        peer = measure(
            "plink2", "--bfile", "study", "--pca", 10, "approx", "--threads", 2, cwd=folder, OPENBLAS_NUM_THREADS="1"
        )
        row("`plink2 --pca 10 approx`", f"{peer.wall:.0f} s", f"{peer.wall / cost.wall:.1f} times as long")


def run(root):
    folder = study(root, FULL)
    for command, options in (("run", ()), ("scan", ("--correction", "loco"))):
        cost = ours(folder, command, *options, out=command)
        record = lw.read_results(folder / command).record
        scan = read_result(folder / command / "scan.y.tsv").drop_nulls("p_value")
        p = scan.filter(pl.col("chromosome").cast(int) % 2 == 0)["p_value"].to_numpy()
        inflation = chi2.isf(np.median(p), 1) / chi2.isf(0.5, 1)
        calibration = f"inflation {inflation:.3f}, p < 1e-3 at {np.mean(p < 1e-3) / 1e-3:.2f} times nominal"
        name = f"`{command}`, `{record['correction']['name']}`"
        row(
            name,
            f"{cost.wall:.0f} s {record['timings']}",
            f"heap {cost.heap:.0f} MB; on null chromosomes, {calibration}",
        )


def growth(root):
    """With 2G, the study of 10,000 samples streams as the others do."""
    for size in (FEWER_SAMPLES, FEWER_VARIANTS):
        cost = ours(study(root, size), "run", memory="2G" if size == FEWER_SAMPLES else "4G")
        row(f"`run`, {size[0]:,} × {size[1]:,}", f"{cost.wall:.0f} s", f"heap {cost.heap:.0f} MB")


def scaling(root):
    """PCA of the full study, in process, so that starting the workers is not timed."""
    genotypes = lw.read_genotypes(study(root, FULL) / "study.bed")
    small = np.random.default_rng(0).binomial(2, 0.3, (1200, 600))
    for name, scheduler in (("threads", None), ("Dask workers", "local")):
        seconds = []
        for count in (1, 2):
            with lw.machine(threads=count, scheduler=scheduler):
                with lw.machine(memory="320M"):
                    lw.pca(small)  # streams, and so loads the kernels in each worker
                seconds.append(best(lambda: lw.pca(genotypes), 1))
        times = "{:.1f} s, {:.1f} s".format(*seconds)
        row(f"`lw.pca`, 1 and 2 {name}", times, f"{seconds[0] / seconds[1]:.2f} times as fast")


def main():
    parts = {part.__name__: part for part in (pca, run, growth, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir()) / "locuswise-large")
    arguments = parser.parse_args()
    row("Work", "Time", "Finding")
    row(*["---"] * 3)
    for part in arguments.parts:
        parts[part](arguments.folder.resolve())


if __name__ == "__main__":
    main()
