"""PCs, kinship, the choice of a correction, and sex chromosomes."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scan_oracles import impute, leading_pcs
from scipy import stats

import locuswise as lw
from locuswise.io import as_study
from locuswise.simulation import simulate_genome, simulate_trait
from locuswise.structure import adjust, stored_grams
from locuswise.structure.eigen import leading_eigenpairs
from locuswise.structure.genome import split_genome


def relabelled(genotypes, chromosomes):
    return replace(genotypes, variants=genotypes.variants.with_columns(chromosome=chromosomes))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rank", [5, 40, 900])
def test_lanczos_finds_the_leading_subspace(dtype, rank):
    X = np.random.default_rng(rank).normal(size=(700, rank)) * np.r_[30, 30, np.ones(rank - 2)]
    values, vectors = leading_eigenpairs((X @ X.T).astype(dtype), 8).leading(8)
    k = min(8, rank)
    np.testing.assert_allclose(values, np.linalg.svd(X, compute_uv=False)[:k] ** 2, rtol=1e-3)
    assert np.linalg.svd(vectors.T @ leading_pcs(X, k), compute_uv=False).min() > 1 - 1e-4


def test_single_precision_moves_no_statistic_by_a_hundredth(monkeypatch):
    genome = simulate_genome(800, 6000, chromosomes=4, missing=0.02, seed=1)
    y = simulate_trait(genome.genotypes, population=genome.population, seed=2).values
    exact = lw.scan(genome.genotypes, y, correction="loco").table
    monkeypatch.setattr(stored_grams, "_DOUBLE_PRECISION_WORK", 0)
    monkeypatch.setattr(stored_grams, "_CACHE_BYTES", 4e6)  # room for two of the four chromosomes
    quick = lw.scan(genome.genotypes, y, correction="loco").table
    assert 0 < ((quick["beta"] - exact["beta"]).abs() / exact["standard_error"]).max() < 0.01


@pytest.mark.parametrize("scale", ["standardize", "center", "raw"])
def test_pca_equals_the_svd(scale):
    genotypes = simulate_genome(90, 300, missing=0.03, min_frequency=0.2, seed=1).genotypes
    X = impute(genotypes.matrix.values(slice(None)).T)
    X = {"standardize": stats.zscore(X, ddof=1), "center": X - X.mean(axis=0), "raw": X}[scale]
    result = lw.pca(genotypes, n_pcs=4, scale=scale, max_missing=1)
    np.testing.assert_allclose(
        np.abs(result.table.drop("sample").to_numpy().T @ leading_pcs(X, 4)), np.eye(4), atol=1e-8
    )
    squares = np.linalg.svd(X, compute_uv=False) ** 2
    np.testing.assert_allclose(result.eigenvalues["variance_explained"], squares[:4] / squares.sum())


def test_pca_suggests_one_component_fewer_than_there_are_populations():
    assert lw.pca(simulate_genome(300, 6000, populations=4, seed=1).genotypes).suggested_pcs == 3
    assert lw.pca(simulate_genome(300, 6000, siblings=1, seed=1).genotypes).suggested_pcs is None


@pytest.mark.parametrize(("siblings", "expected"), [(0, "loco"), (0.8, "lmm")])
def test_auto_sees_relatives(siblings, expected):
    genotypes = simulate_genome(300, 5000, siblings=siblings, seed=1).genotypes
    assert adjust(as_study(genotypes)).correction == expected


def test_with_no_map_auto_takes_cpc_and_loco_stops():
    study = as_study(np.random.default_rng(0).binomial(2, 0.3, (100, 2000)))
    assert adjust(study).correction == "cpc"
    with pytest.raises(lw.InputError, match="two autosomes"):
        adjust(study, correction="loco")


def test_relatedness_of_the_mice_and_of_wheat(shared):
    for path, expected in (("mice/mice.bed", 4.4), ("wheat/markers.csv.gz", 3.9)):
        adjustment = adjust(as_study(lw.read_genotypes(shared / "data" / path)))
        assert adjustment.correction == "lmm"
        assert adjustment.relatedness[-1] == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize("label", ["X", "chrX", "23"])
@pytest.mark.parametrize("sex_from", ["file", "covariate", "heterozygosity"])
def test_a_trait_that_follows_sex_gives_no_hit_on_x(label, sex_from):
    genotypes = simulate_genome(400, 4000, chromosomes=3, x_chromosome=True, seed=1).genotypes
    male = (genotypes.samples["sex"] == 1).to_numpy()
    X, on_x = genotypes.matrix.values(slice(None)).T, (genotypes.variants["chromosome"] == "X").to_numpy()
    X[np.ix_(male, np.flatnonzero(on_x)[::20])] = 0  # calls that differ between the sexes, as artefacts on X do
    genotypes = replace(genotypes, matrix=as_study(X).genotypes.matrix)
    genotypes = relabelled(genotypes, pl.col("chromosome").replace("X", label))
    if sex_from != "file":
        genotypes = replace(genotypes, samples=genotypes.samples.with_columns(sex=pl.lit(None, pl.Int8)))
    covariates = pl.DataFrame({"Sex": np.where(male, "m", "f")}) if sex_from == "covariate" else None
    y = 3 * male + np.random.default_rng(0).normal(size=400)
    table = lw.scan(genotypes, y, covariates=covariates).table.filter(on_x)
    assert table["p_value"].count() > 0.9 * len(table)
    assert table["p_value"].min() > 0.01 / len(table)
    copies = X[~male][:, on_x].sum(axis=0) + X[male][:, on_x].sum(axis=0) / 2
    np.testing.assert_allclose(table["effect_allele_frequency"], copies / (800 - male.sum()))


def test_x_is_skipped_where_heterozygosity_does_not_part_the_sexes(shared):
    """A third of the male mice look female, as their X has imputed heterozygous calls."""
    genotypes = lw.read_genotypes(shared / "data/mice/mice.bed")
    sex = pl.read_csv(shared / "data/mice/covariates.csv").select("sex")
    y = 2 * (sex["sex"] == "M").to_numpy() + np.random.default_rng(0).normal(size=1814)
    assert lw.scan(genotypes, y, correction="none").table.filter(chromosome="X")["p_value"].count() == 0
    assert lw.scan(genotypes, y, covariates=sex, correction="none").table.filter(chromosome="X")["p_value"].min() > 1e-4


def test_y_is_tested_in_males_and_x_is_skipped_if_sex_cannot_be_had():
    rng = np.random.default_rng(0)
    genotypes = as_study(2 * rng.binomial(1, 0.4, (100, 40))).genotypes
    genotypes = relabelled(genotypes, pl.Series(np.repeat(["1", "2", "X", "Y"], 10)))
    y = rng.normal(size=100)
    table = lw.scan(genotypes, y, n_pcs=2).table
    assert table["p_value"].is_null().to_list() == [False] * 20 + [True] * 20
    assert "sex" in table["note"][20]
    sexed = replace(genotypes, samples=genotypes.samples.with_columns(sex=pl.Series([1] * 60 + [2] * 40)))
    assert lw.scan(sexed, y, n_pcs=2).table["n"].to_list() == [100] * 30 + [60] * 10


def test_blocks_pool_scaffolds_and_tell_autosomes_from_sex_chromosomes():
    genotypes = simulate_genome(100, 3000, seed=0).genotypes

    def blocks(labels):
        return split_genome(relabelled(genotypes, pl.Series(np.repeat(labels, 3000 // len(labels)))))

    pooled = blocks([f"scaffold_{i}" for i in range(1500)])
    assert len(pooled) == 20
    assert sorted(np.concatenate([block.columns for block in pooled])) == list(range(3000))
    assert {block.kind for block in blocks(["I", "IX", "X", "XI"])} == {"autosome"}
    assert {block.kind for block in blocks(["21", "22", "23", "24"])} == {"autosome"}
    assert [block.kind for block in blocks(["0", "chr10", "chr2", "MT"])] == ["autosome", "autosome", "MT", "unplaced"]
