import polars as pl
import pytest

import locuswise as lw
from locuswise.cli import execute

HOSTILE = "<script>"


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """A small genome with two traits, the first named like a tag, and variants named like markup."""
    folder = lw.simulate(
        "genome",
        out=tmp_path_factory.mktemp("study"),
        samples=400,
        variants=1200,
        chromosomes=3,
        causal=3,
        heritability=0.5,
        traits=2,
        covariates=1,
    ).folder
    traits = pl.read_csv(folder / "traits.tsv", separator="\t")
    traits.rename({"trait1": HOSTILE}).write_csv(folder / "traits.tsv", separator="\t")
    (folder / "study.bim").write_text((folder / "study.bim").read_text().replace("snp", "<b>'$\\snp$&"))
    return folder


@pytest.fixture(scope="session")
def arguments(study):
    """The command line's inputs for `study`."""
    return [str(study / "study.bed"), "--pheno", str(study / "traits.tsv"), "--covar", str(study / "covariates.tsv")]


@pytest.fixture(scope="session")
def results(arguments, tmp_path_factory):
    """`run` on `study`. Tests must not change its folder."""
    out = tmp_path_factory.mktemp("results")
    assert execute(["run", *arguments, "--out", str(out), "--quiet"]) == 0
    return lw.read_results(out)
