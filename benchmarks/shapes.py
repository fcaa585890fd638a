"""Inputs that nothing was tuned to: other shapes, storages and CPUs. Scans have ten covariates and no correction."""

import shutil
from functools import partial

import numpy as np
import polars as pl
from scans import GLM, scan_limit, study
from scipy import sparse
from timing import DATA, LOCUSWISE, Row, best, measure

import locuswise as lw

FILES = "--pheno", "trait.tsv", "--covar", "covariates.tsv"
WITHOUT_AVX_512 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+bmi,+bmi2,+fma,+popcnt",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def simulated(bench, n, p, **options):
    if not ((folder := bench.place(f"shapes/{n} {p} {options}")) / "half.txt").exists():
        genome = lw.simulate_genome(n, p, prefix=folder / "study", seed=n, **options)
        ids, y = genome.genotypes.samples.select(FID="family", IID="sample"), lw.simulate_trait(genome.genotypes).values
        tables = {
            "trait.tsv": ids.with_columns(y=y),
            "rare.tsv": ids.with_columns(y=1 + (y > np.quantile(y, 0.98))),
            "covariates.tsv": ids.hstack(pl.DataFrame(np.random.default_rng(0).normal(size=(n, 10)))),
            "half.txt": ids[::2],
        }
        for name, table in tables.items():
            table.write_csv(folder / name, separator="\t")
    return folder


def scan(work, n, p, bench, *, files=FILES, repeats=3, **options):
    folder = simulated(bench, n, p, **options)
    cost = bench.ours(folder, "scan", "study.bed", *files, "--correction", "none", "--maf", 0, repeats=repeats)
    limit, peer = scan_limit(bench, folder, n * p, 11), bench.plink(folder, "--bfile", "study", *files, *GLM)
    yield Row(f"{work}, {n:,} × {p:,}", cost.wall, "PLINK 2", peer, limit=limit)


def scaffolds(bench):
    folder = simulated(bench, 2000, 100_000, chromosomes=10)
    variants = pl.read_csv(folder / "study.bim", has_header=False, separator="\t")
    names = pl.Series(variants.columns[0], [f"scaffold{i // 25}" for i in range(len(variants))])
    variants.with_columns(names).write_csv(folder / "study.bim", include_header=False, separator="\t")
    cost = bench.ours(folder, "scan", "study.bed", "--pheno", "trait.tsv", repeats=2)
    source = "--bfile", "study", "--allow-extra-chr"
    if peer := bench.plink(folder, *source, "--pca", 10):
        peer += bench.plink(folder, *source, *FILES, *GLM)
    limit = bench.limit(byte_products=2000**2 * 100_000 / 2)
    yield Row(
        "PCA and `loco` on 4,000 scaffolds, 2,000 × 100,000",
        cost.wall,
        "PLINK 2, PCA and scan",
        peer,
        limit=limit,
    )


def other_formats(bench):
    """PLINK 2 writes the files, and reads them as they are."""
    if not shutil.which("plink2"):
        return
    folder = simulated(bench, 4000, 100_000)
    for work, path, export, source in (
        ("`.pgen`", "own.pgen", ["--make-pgen"], ["--pfile", "own"]),
        (
            "`.bgen`",
            "own.bgen",
            ["--export", "bgen-1.2", "bits=8"],
            ["--bgen", "own.bgen", "ref-last", "--sample", "own.sample"],
        ),
    ):
        if not (folder / path).exists():
            measure("plink2", "--bfile", "study", *export, "--out", "own", cwd=folder)
        cost = bench.ours(folder, "scan", path, *FILES, "--correction", "none", repeats=2)
        peer = bench.plink(folder, *source, *FILES, *GLM)
        yield Row(f"Scan of a {work} file, 4,000 × 100,000", cost.wall, "PLINK 2", peer)


def dosages(bench):
    if not shutil.which("plink2"):
        return
    folder, files = bench.place("shapes/dosages"), ("--covar", "covariates.tsv")
    if not (folder / "kept.npy").exists():
        measure("plink2", "--dummy", 4000, 100_000, "dosage-freq=0.5", "scalar-pheno", "--out", "study", cwd=folder)
        ids = pl.read_csv(folder / "study.psam", separator="\t")
        ids.select("#IID", y="PHENO1").write_csv(folder / "trait.tsv", separator="\t")
        covariates = pl.DataFrame(np.random.default_rng(0).normal(size=(4000, 10)))
        ids.select("#IID").hstack(covariates).write_csv(folder / "covariates.tsv", separator="\t")
        measure(*LOCUSWISE, "convert", "study.pgen", "--out", "kept", cwd=folder)
    cost = bench.ours(folder, "scan", "kept.npy", *FILES, "--correction", "none", repeats=3)
    peer, limit = bench.plink(folder, "--pfile", "study", *files, *GLM), bench.limit(read=8e8, singles=2 * 11 * 4e8)
    yield Row("Converted dosages, 4,000 × 100,000", cost.wall, "PLINK 2, its own dosages", peer, limit=limit)


def small(bench):
    folder, prefix = bench.place("shapes"), DATA / "mice/mice"
    traits = pl.read_csv(DATA / "mice/traits.csv", null_values="NA").select(IID="mouse", bmi="bmi")
    ids = lw.read_genotypes(prefix).samples.select(FID="family", IID="sample")
    ids.join(traits, on="IID").write_csv(folder / "bmi.tsv", separator="\t", null_value="NA")
    cost = bench.ours(folder, "scan", prefix, "--pheno", "bmi.tsv", "--correction", "none", repeats=3)
    peer = bench.plink(folder, "--bfile", prefix, "--pheno", "bmi.tsv", "--glm", "omit-ref", "allow-no-covars")
    yield Row("Small: the mice, no covariates", cost.wall, "PLINK 2", peer)


def without_avx_512(bench):
    """The first run of each compiles its kernels for that CPU."""
    folder, peer = study(bench), {"OPENBLAS_CORETYPE": "Haswell"}
    for work, pheno, repeats in ("one trait", "one.tsv", 3), ("79 traits", "many.tsv", 2):
        files = "--pheno", pheno, "--covar", "covariates.tsv"
        cost = bench.ours(
            folder, "scan", "study.bed", *files, "--correction", "none", repeats=repeats, **WITHOUT_AVX_512
        )
        seconds = bench.plink(folder, "--bfile", "study", *files, *GLM, **peer)
        yield Row(f"AVX2 only: {work}, 4,700 × 380,000", cost.wall, "PLINK 2", seconds)
    folder, rare = simulated(bench, 4000, 100_000), ("--pheno", "rare.tsv", *FILES[2:])
    cost = bench.ours(
        folder, "scan", "study.bed", *rare, "--correction", "none", "--maf", 0, repeats=2, **WITHOUT_AVX_512
    )
    seconds = bench.plink(folder, "--bfile", "study", *rare, *GLM, **peer)
    yield Row("AVX2 only: 2% cases, 4,000 × 100,000", cost.wall, "PLINK 2", seconds)
    cost = bench.ours(folder, "pca", "study.bed", repeats=2, **WITHOUT_AVX_512)
    seconds = bench.plink(folder, "--bfile", "study", "--pca", 10, **peer)
    yield Row("AVX2 only: ten PCs, 4,000 × 100,000", cost.wall, "PLINK 2", seconds)


def arrays(bench):
    """Public functions in process, with their defaults, on data with no map."""
    rng, genotypes = np.random.default_rng(0), lw.simulate_genome(1500, 30_000, seed=5).genotypes
    calls, y = genotypes.matrix.values(slice(None)).T, lw.simulate_trait(genotypes, n_causal=5).values
    inputs = {
        "calls as `int8`": np.ascontiguousarray(calls, np.int8),
        "dense reals": calls + rng.standard_normal(calls.shape),
        "sparse, 1% filled": sparse.random_array(calls.shape, density=0.01, rng=rng),
    }
    work = [(lw.scan, name) for name in inputs] + [(lw.hierarchical_test, "calls as `int8`")]
    work += [(function, "calls as `int8`") for function in (lw.compare_corrections, lw.noise_level)]
    with lw.machine(threads=2):
        for function, name in work:
            seconds = best(partial(function, inputs[name], y), 2)
            yield Row(f"`lw.{function.__name__}`, {name}, 1,500 × 30,000", seconds)
        tall = rng.standard_normal((50_000, 50))
        for function in lw.desparsified_lasso, lw.ridge_projection, lw.stability_selection, lw.multi_split:
            seconds = best(partial(function, tall, tall[:, 0] + rng.standard_normal(50_000)), 2)
            yield Row(f"`lw.{function.__name__}`, dense reals, 50,000 × 50", seconds)


def other_functions(bench):
    """The public functions that no other table times."""
    genotypes = lw.simulate_genome(1500, 30_000, seed=5).genotypes
    y, design = lw.simulate_trait(genotypes, n_causal=5).values, lw.simulate_design("toeplitz", 600, 1000)
    small, scanned = lw.simulate_design("toeplitz", 100, 500, n_causal=3), lw.scan(genotypes, y)
    calls = {
        "`lw.simulate_genome`, 1,500 × 30,000": partial(lw.simulate_genome, 1500, 30_000),
        "`lw.simulate_trait`, the same": partial(lw.simulate_trait, genotypes),
        "`lw.pca`, the same": partial(lw.pca, genotypes),
        "`lw.estimates_by_pcs` of ten variants, the same": partial(lw.estimates_by_pcs, genotypes, y, range(10)),
        "`lw.hierarchical_meta_test` of two such studies": partial(lw.hierarchical_meta_test, [genotypes] * 2, [y] * 2),
        "`lw.plot` of such a scan": partial(lw.plot, scanned, "manhattan"),
        "`lw.simulate_design`, 600 × 1,000": partial(lw.simulate_design, "toeplitz", 600, 1000),
        "`lw.cpc_bias_variance`, the same": partial(lw.cpc_bias_variance, design.X, design.coefficients, 1, 10),
        "`lw.psc_bias_variance`, the same": partial(lw.psc_bias_variance, design.X, design.coefficients, 1, 10),
        "`lw.cpc_variance_ratio`, the same": partial(lw.cpc_variance_ratio, design.X, 10),
        "`lw.desparsified_bootstrap`, 100 × 500": partial(lw.desparsified_bootstrap, small.X, small.y),
    }
    with lw.machine(threads=2):
        yield from (Row(work, best(call, 2)) for work, call in calls.items())


PARTS = {
    "tall": partial(scan, "Tall", 80_000, 20_000),
    "wide": partial(scan, "Wide", 500, 2_000_000),
    "missing": partial(scan, "2% of calls missing", 6000, 200_000, missing=0.02),
    "subset": partial(scan, "`--keep` half", 6000, 200_000, files=(*FILES, "--keep", "half.txt"), missing=0.02),
    "rare": partial(scan, "2% cases", 4000, 100_000, files=("--pheno", "rare.tsv", *FILES[2:]), repeats=1),
    "scaffolds": scaffolds,
    "dosages": dosages,
    "formats": other_formats,
    "small": small,
    "avx2": without_avx_512,
    "arrays": arrays,
    "functions": other_functions,
}
