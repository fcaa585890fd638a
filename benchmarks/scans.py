"""PCA and scans of 4,700 × 380,000 and of real data, beside PLINK 2 and GEMMA."""

import shutil
from functools import partial

import numpy as np
import polars as pl
from scipy.sparse.linalg import svds
from timing import DATA, Row, best, measure

import locuswise as lw
from locuswise.simulation import simulate_genome, simulate_trait

N, P = 4700, 380_000
GLM = "--glm", "omit-ref", "hide-covar"


def make_study(folder):
    """4,700 unrelated samples of three populations by 380,000 variants, with ten covariates and 20 causes a trait."""
    genome = simulate_genome(N, P, prefix=folder / "study", seed=11)
    ids = genome.genotypes.samples.select(FID="family", IID="sample")
    covariates = np.random.default_rng(0).normal(size=(N, 10))

    def write(name, count, offset=0, **options):
        options |= {"n_causal": 20, "heritability": 0.25, "population": genome.population, "covariates": covariates}
        traits = {f"y{i}": simulate_trait(genome.genotypes, seed=i, **options).values + offset for i in range(count)}
        ids.with_columns(**traits).fill_nan(None).write_csv(folder / name, separator="\t", null_value="NA")

    write("one.tsv", 1)
    write("many.tsv", 79)
    write("gaps.tsv", 79, missing=0.05)
    write("cases.tsv", 1, offset=1, distribution="binary", prevalence=0.37)
    ids.hstack(pl.DataFrame(covariates)).write_csv(folder / "covariates.tsv", separator="\t")


def study(bench):
    if not ((folder := bench.place("scans")) / "covariates.tsv").exists():
        make_study(folder)
    return folder


def scan_limit(bench, folder, calls, columns):
    """Four byte products for each call and column, and writing what the last run wrote."""
    written = sum(path.stat().st_size for path in (folder / "ours").iterdir())
    return bench.limit(read=calls / 4, byte_products=4 * calls * columns, written=written)


def scan(work, pheno, columns, repeats, bench):
    folder, files = study(bench), ("--pheno", pheno, "--covar", "covariates.tsv")
    cost = bench.ours(folder, "scan", "study.bed", *files, "--correction", "none", repeats=repeats)
    limit = scan_limit(bench, folder, N * P, columns)
    peer = bench.plink(folder, "--bfile", "study", *files, *GLM, repeats=repeats)
    yield Row(work, cost.wall, "PLINK 2", peer, cost.resident, limit)


def structure(bench):
    folder, limit = study(bench), bench.limit(byte_products=N * N * P / 2)
    both = components = bench.plink(folder, "--bfile", "study", "--pca", 10)
    if components:
        shutil.copy(folder / "plink/out.eigenvec", folder / "pcs.tsv")
        both += bench.plink(folder, "--bfile", "study", "--pheno", "one.tsv", "--covar", "pcs.tsv", *GLM)
    cost = bench.ours(folder, "pca", "study.bed")
    yield Row("Ten PCs", cost.wall, "PLINK 2", components, cost.resident, limit)
    for work, *arguments in (
        ("PCA and scan, `psc`", "scan", "--correction", "psc"),
        ("PCA and scan, `loco`", "scan", "--correction", "loco"),
        ("`run`, with groups and report", "run"),
    ):
        cost = bench.ours(folder, *arguments, "study.bed", "--pheno", "one.tsv")
        yield Row(work, cost.wall, "PLINK 2, PCA and scan", both, cost.resident, limit)


def cpc(bench):
    arguments = "scan", "study.bed", "--pheno", "one.tsv", "--covar", "covariates.tsv", "--correction"
    psc, cost = (bench.ours(study(bench), *arguments, correction) for correction in ("psc", "cpc"))
    limit = bench.limit(byte_products=N * N * P / 2)
    yield Row("PCA and scan, `cpc`", cost.wall, "our own `psc`", psc.wall, cost.resident, limit)


def wheat(bench):
    """The paper's method takes one truncated SVD for each marker; it is timed on every tenth."""
    X = lw.read_genotypes(DATA / "wheat/markers.csv.gz").matrix.values(slice(None)).T
    y = pl.read_csv(DATA / "wheat/yield.csv")["yield_env1"].to_numpy()
    markers = range(0, X.shape[1], 10)

    def one_by_one():
        for j in markers:
            np.linalg.lstsq(np.column_stack([np.ones(len(y)), X[:, j], svds(np.delete(X, j, axis=1), 10)[0]]), y)

    seconds = best(lambda: lw.scan(X, y, correction="cpc", scale="raw", transform="none", threads=2), 10)
    with lw.machine(threads=1):  # it is quicker with one than with two
        peer = best(one_by_one, 1) * X.shape[1] / len(markers)
    yield Row("`cpc` on wheat, 599 × 1,279, in process", seconds, "SciPy's `svds` for each marker", peer)


def gemma(folder, prefix):
    """Each kinship and each chromosome's scan, but not cutting the files for it."""
    traits, seconds = pl.read_csv(DATA / "mice/traits.csv", null_values="NA"), 0
    traits.select("bmi").write_csv(folder / "bmi.txt", include_header=False, null_value="NA")
    for chromosome in range(1, 20):
        for name, choice in (("others", ("--not-chr", f"{chromosome},X")), ("own", ("--chr", chromosome))):
            measure("plink2", "--bfile", prefix, *choice, "--make-bed", "--out", name, cwd=folder)
        for step in (("others", "-gk", 2), ("own", "-k", "output/bmi.sXX.txt", "-lmm", 1)):
            command = "gemma", "-p", "bmi.txt", "-o", "bmi", "-bfile", *step
            seconds += measure(*command, cwd=folder, OPENBLAS_NUM_THREADS="2").wall
    return seconds


def mice(bench):
    folder, prefix = bench.place("scans"), DATA / "mice/mice"
    options = "--pheno", DATA / "mice/traits.csv", "--trait", "bmi", "--correction", "lmm"
    cost = bench.ours(folder, "scan", prefix, *options, repeats=2)
    peer = gemma(folder, prefix) if shutil.which("gemma") and shutil.which("plink2") else None
    limit = bench.limit(singles=19 * 1814**3 / 3 + 1814**2 * 10_346 / 2)
    yield Row("`lmm` on the mice, 1,814 × 10,346, with kinship", cost.wall, "GEMMA", peer, cost.resident, limit)


PARTS = {
    "linear": partial(scan, "Linear scan, one trait", "one.tsv", 11, 5),
    "many": partial(scan, "Linear scan, 79 traits", "many.tsv", 89, 3),
    "gaps": partial(scan, "The same, each with 5% of gaps", "gaps.tsv", 79 * 11, 1),
    "logistic": partial(scan, "Logistic scan", "cases.tsv", 14, 1),
    "structure": structure,
    "cpc": cpc,
    "wheat": wheat,
    "mice": mice,
}
