"""PCA and scans beside PLINK 2 and GEMMA, as whole commands with two threads.

Usage: python benchmarks/scans.py [PART...] [--folder DIR] [--data SHARED_DATA]
The study is simulated in DIR and kept there. A part whose peer is not on PATH is skipped.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse.linalg import svds
from timing import LOCUSWISE, best, measure, row

import locuswise as lw
from locuswise.simulation import simulate_genome, simulate_trait

THREADS = ("--threads", 2)


def make_study(folder):
    """4,700 unrelated samples of three populations by 380,000 variants, with ten covariates and 20 causes a trait."""
    genome = simulate_genome(4700, 380_000, prefix=folder / "study", seed=11)
    ids = genome.genotypes.samples.select(FID="family", IID="sample")
    covariates = np.random.default_rng(0).normal(size=(4700, 10))

    def write(name, count, offset=0, **options):
        options |= {"n_causal": 20, "heritability": 0.25, "population": genome.population, "covariates": covariates}
        traits = {f"y{i}": simulate_trait(genome.genotypes, seed=i, **options).values + offset for i in range(count)}
        ids.with_columns(**traits).fill_nan(None).write_csv(folder / name, separator="\t", null_value="NA")

    write("one.tsv", 1)
    write("many.tsv", 79)
    write("gaps.tsv", 79, missing=0.05)
    write("cases.tsv", 1, offset=1, distribution="binary", prevalence=0.37)
    ids.hstack(pl.DataFrame(covariates)).write_csv(folder / "covariates.tsv", separator="\t")


def emptier(folder):
    """Each run starts with no earlier output, of either program, in the page cache."""

    def empty():
        for name in ("ours", "plink"):
            shutil.rmtree(folder / name, ignore_errors=True)
            (folder / name).mkdir()

    return empty


def ours(folder, command, *options, repeats=1):
    command = (*LOCUSWISE, command, "study.bed", *options, "--out", "ours", *THREADS)
    return measure(*command, repeats=repeats, cwd=folder, before=emptier(folder))


def plink(folder, *options, repeats=1):
    """BLAS threads inside PLINK's own would slow its scans, while its PCA has no others."""
    blas = "2" if "--pca" in options else "1"
    command = ("plink2", "--bfile", "study", *options, *THREADS, "--out", "plink/out")
    return measure(*command, repeats=repeats, cwd=folder, before=emptier(folder), OPENBLAS_NUM_THREADS=blas).wall


def compare(work, seconds, peer, peer_seconds, resident=None):
    memory = f"{resident / 1000:.2f} GB" if resident else ""
    row(work, f"{seconds:.2f} s", memory, peer, f"{peer_seconds:.2f} s", f"{peer_seconds / seconds:.1f}")


def scan(folder, work, pheno, repeats=1):
    files = ("--pheno", pheno, "--covar", "covariates.tsv")
    cost = ours(folder, "scan", *files, "--correction", "none", repeats=repeats)
    peer = plink(folder, *files, "--glm", "omit-ref", "hide-covar", repeats=repeats)
    compare(work, cost.wall, "PLINK 2", peer, cost.resident)


def structure(folder):
    components = plink(folder, "--pca", 10)
    shutil.copy(folder / "plink/out.eigenvec", folder / "pcs.tsv")
    both = components + plink(folder, "--pheno", "one.tsv", "--covar", "pcs.tsv", "--glm", "omit-ref", "hide-covar")
    cost = ours(folder, "pca")
    compare("Ten PCs", cost.wall, "PLINK 2", components, cost.resident)
    for correction in ("psc", "loco"):
        cost = ours(folder, "scan", "--pheno", "one.tsv", "--correction", correction)
        compare(f"PCA and scan, `{correction}`", cost.wall, "PLINK 2, two steps", both, cost.resident)
    cost = ours(folder, "run", "--pheno", "one.tsv")
    compare("`run`: with groups and report", cost.wall, "PLINK 2, two steps", both, cost.resident)


def cpc(folder):
    files = ("--pheno", "one.tsv", "--covar", "covariates.tsv")
    psc, cost = (ours(folder, "scan", *files, "--correction", correction) for correction in ("psc", "cpc"))
    compare("PCA and scan, `cpc`", cost.wall, "our `psc`", psc.wall, cost.resident)


def wheat(data):
    """The paper's method takes one truncated SVD for each marker; it is timed on every tenth."""
    X = lw.read_genotypes(data / "wheat/markers.csv.gz").matrix.values(slice(None)).T
    y = pl.read_csv(data / "wheat/yield.csv")["yield_env1"].to_numpy()
    markers = range(0, X.shape[1], 10)

    def one_by_one():
        for j in markers:
            np.linalg.lstsq(np.column_stack([np.ones(len(y)), X[:, j], svds(np.delete(X, j, axis=1), 10)[0]]), y)

    seconds = best(lambda: lw.scan(X, y, correction="cpc", scale="raw", transform="none", threads=2), 5)
    with lw.machine(threads=1):  # it is quicker with one than with two
        compare(
            "`cpc` on wheat, in process", seconds, "SciPy's `svds`", best(one_by_one, 1) * X.shape[1] / len(markers)
        )


def mice(folder, data):
    """GEMMA's time covers each kinship and each chromosome's scan, but not cutting the files for it."""
    prefix, peer = data / "mice/mice", 0
    traits = pl.read_csv(data / "mice/traits.csv", null_values="NA")
    traits.select("bmi").write_csv(folder / "bmi.txt", include_header=False, null_value="NA")
    for chromosome in range(1, 20):
        for name, choice in (("others", ("--not-chr", f"{chromosome},X")), ("own", ("--chr", chromosome))):
            measure("plink2", "--bfile", prefix, *choice, "--make-bed", "--out", name, cwd=folder)
        for step in (("others", "-gk", 2), ("own", "-k", "output/bmi.sXX.txt", "-lmm", 1)):
            peer += measure(
                "gemma", "-p", "bmi.txt", "-o", "bmi", "-bfile", *step, cwd=folder, OPENBLAS_NUM_THREADS="2"
            ).wall
    options = ("--pheno", data / "mice/traits.csv", "--trait", "bmi", "--correction", "lmm", "--overwrite", *THREADS)
    cost = measure(*LOCUSWISE, "scan", f"{prefix}.bed", *options, "--out", folder / "ours", repeats=2)
    compare("`lmm` on the mice, with kinship and PCs", cost.wall, "GEMMA", peer, cost.resident)


PARTS = {
    "structure": ("plink2", lambda folder, data: structure(folder)),
    "linear": ("plink2", lambda folder, data: scan(folder, "Linear scan, one trait", "one.tsv", 5)),
    "many": ("plink2", lambda folder, data: scan(folder, "Linear scan, 79 traits", "many.tsv", 2)),
    "gaps": ("plink2", lambda folder, data: scan(folder, "Linear scan, 79 traits with 5% gaps", "gaps.tsv")),
    "logistic": ("plink2", lambda folder, data: scan(folder, "Logistic scan", "cases.tsv")),
    "cpc": (None, lambda folder, data: cpc(folder)),
    "wheat": (None, lambda folder, data: wheat(data)),
    "mice": ("gemma", mice),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir()) / "locuswise-scans")
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/data")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    folder.mkdir(exist_ok=True)
    if not (folder / "covariates.tsv").exists():
        make_study(folder)
    row("Work", "locuswise", "Peak memory", "Peer", "Peer's time", "Times as fast")
    row(*["---"] * 6)
    for part in arguments.parts:
        peer, run = PARTS[part]
        if peer is None or shutil.which(peer):
            run(folder, arguments.data.resolve())


if __name__ == "__main__":
    main()
