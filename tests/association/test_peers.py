"""The scan beside PLINK 2 and GEMMA."""

import os
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest

from locuswise.io import read_result
from locuswise.pipeline import commands
from locuswise.simulation import simulate_genome, simulate_trait


def run(program, *arguments, cwd):
    if shutil.which(program) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([program, *map(str, arguments)], cwd=cwd, env=environment, check=True, capture_output=True)


def simulated_files(folder, trait_options, **genome_options):
    genotypes = simulate_genome(600, 900, chromosomes=3, prefix=folder / "study", seed=1, **genome_options).genotypes
    covariates = np.random.default_rng(0).normal(size=(600, 3))
    y = simulate_trait(genotypes, covariates=covariates, seed=2, **trait_options).values
    ids = genotypes.samples.select(FID="family", IID="sample")
    ids.with_columns(y=y + 1).write_csv(folder / "y.tsv", separator="\t")
    ids.hstack(pl.DataFrame(covariates, ["a", "b", "c"])).write_csv(folder / "covariates.tsv", separator="\t")
    return folder / "study", folder / "y.tsv", folder / "covariates.tsv"


def beside_plink(folder, prefix, pheno, covar, trait, *options):
    """Our table joined to PLINK's."""
    files = ("--bfile", prefix, "--pheno", pheno, "--pheno-name", trait, "--covar", covar, "--out", "plink")
    run("plink2", *files, "--glm", "omit-ref", "hide-covar", "cols=+beta", *options, cwd=folder)
    theirs = pl.read_csv(next(folder.glob(f"plink.{trait}.glm.*")), separator="\t", null_values="NA")
    options = {"correction": "none", "transform": "none", "maf": 0, "out": folder / "out"}
    commands.scan(f"{prefix}.bed", pheno=pheno, covar=covar, trait=trait, **options)
    both = read_result(folder / f"out/scan.{trait}.tsv").hstack(theirs).drop_nulls("BETA")
    assert (both["effect_allele"] == both["A1"].cast(pl.String)).all()
    assert len(both) > 0.9 * len(theirs)
    return both


def distance(both):
    """The largest difference in the estimate or its standard error, in standard errors.

    PLINK changed the standard error of Firth's estimate after Debian's release, and ours is the later one.
    """
    ordinary = both.filter(pl.col("note").is_null())
    errors = (ordinary["standard_error"] / ordinary["SE"] - 1).abs()
    return max(((both["beta"] - both["BETA"]).abs() / both["SE"]).max(), errors.max())


def test_linear_scan_equals_plinks(tmp_path):
    both = beside_plink(tmp_path, *simulated_files(tmp_path, {}), "y")
    assert distance(both) < 1e-4
    np.testing.assert_allclose(both["p_value"], both["P"], rtol=1e-4)


@pytest.mark.parametrize("prevalence", [0.4, 0.08])
def test_logistic_scan_equals_plinks(tmp_path, prevalence):
    both = beside_plink(tmp_path, *simulated_files(tmp_path, {"distribution": "binary", "prevalence": prevalence}), "y")
    assert (both["FIRTH?"] == "Y").any() or prevalence > 0.1
    assert distance(both) < 0.02


@pytest.mark.parametrize("trait", ["Y1", "Y2"])
def test_logistic_scan_equals_plinks_on_regenies_example(shared, tmp_path, trait):
    data = shared / "data/regenie"
    both = beside_plink(
        tmp_path, data / "example", data / "phenotype_bin_wNA.txt", data / "covariates.txt", trait, "--1"
    )
    assert distance(both) < 0.02


def test_mixed_model_agrees_with_gemma(tmp_path):
    prefix, pheno, _ = simulated_files(tmp_path, {"n_causal": 100, "heritability": 0.6}, siblings=1, sibship_size=6)
    commands.scan(f"{prefix}.bed", pheno=pheno, correction="lmm", pcs=0, transform="none", out=tmp_path / "out")
    pl.read_csv(pheno, separator="\t").select("y").write_csv(tmp_path / "y.txt", include_header=False)
    run("plink2", "--bfile", prefix, "--not-chr", 1, "--make-bed", "--out", "others", cwd=tmp_path)
    run("gemma", "-bfile", "others", "-p", "y.txt", "-gk", 2, "-o", "others", cwd=tmp_path)
    run("gemma", "-bfile", prefix, "-p", "y.txt", "-k", "output/others.sXX.txt", "-lmm", 1, "-o", "y", cwd=tmp_path)
    theirs = pl.read_csv(tmp_path / "output/y.assoc.txt", separator="\t", columns=["rs", "p_wald"])
    both = (
        read_result(tmp_path / "out/scan.y.tsv").filter(chromosome="1").join(theirs, left_on="variant", right_on="rs")
    )
    assert len(both) > 250
    assert np.corrcoef(both["neg_log_10_p_value"], -np.log10(both["p_wald"]))[0, 1] > 0.999
