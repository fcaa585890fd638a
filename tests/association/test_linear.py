"""Scans of quantitative traits against least squares with explicit PCs."""

import numpy as np
import polars as pl
import pytest
from scan_oracles import impute, leading_pcs, least_squares, reml_gls

import locuswise as lw
from locuswise.simulation import simulate_genome, simulate_trait
from locuswise.structure import downdate


@pytest.fixture(scope="module")
def study():
    genome = simulate_genome(150, 240, chromosomes=3, siblings=0.6, sibship_size=5, missing=0.02, seed=1)
    trait = simulate_trait(genome.genotypes, n_causal=30, heritability=0.6, seed=2).values
    covariates = np.random.default_rng(3).normal(size=(150, 2))
    return genome.genotypes, genome.genotypes.matrix.values(slice(None)).T, trait, covariates


def statistics(table):
    return table.select("beta", "standard_error", "p_value").to_numpy()


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("correction", ["none", "psc", "cpc", "loco", "lmm"])
def test_scan_equals_the_textbook(study, correction, gaps):
    genotypes, X, y, covariates = study
    y = np.where(gaps & (np.arange(150) % 7 == 0), np.nan, y)
    rows, chromosome = ~np.isnan(y), genotypes.variants["chromosome"].to_numpy()
    options = {"correction": correction, "n_pcs": 3, "transform": "none", "maf": 0}
    found = statistics(lw.scan(genotypes, y, covariates=covariates, **options).table)
    full = impute(X)
    varies = full.std(axis=0) > 0
    Z = (full - full.mean(axis=0)) / np.where(varies, full.std(axis=0, ddof=1), 1)
    tested = np.flatnonzero(np.isfinite(found[:, 0]))
    assert len(tested) > 200
    for j in tested[::9]:
        others = {"cpc": np.arange(240) != j, "psc": varies}.get(correction, chromosome != chromosome[j]) & varies
        pcs = leading_pcs(Z[:, others], 0 if correction == "none" else 3)
        design = np.column_stack([np.ones(150), covariates, pcs])[rows]
        x = impute(X[rows])[:, j]
        if correction == "lmm":
            kinship = (Z[:, others] @ Z[:, others].T / others.sum())[np.ix_(rows, rows)]
            expected, tolerance = reml_gls(y[rows], design, x, kinship), 0.02
        else:
            expected, tolerance = least_squares(y[rows], design, x), 1e-3 if gaps else 1e-6
        np.testing.assert_allclose(found[j, :2], expected[:2], atol=tolerance * expected[1])
        np.testing.assert_allclose(found[j, 2], expected[2], rtol=5 * tolerance)


def test_mixed_model_with_no_map_leaves_the_variant_out(study):
    _, X, y, _ = study
    X = impute(X)[:, np.nanstd(X, axis=0) > 0]
    result = lw.scan(X, y, correction="lmm", n_pcs=0, transform="none")
    Z = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    kinship = Z @ Z.T / Z.shape[1]
    for j in (0, 50, 100):
        without = kinship - np.outer(Z[:, j], Z[:, j]) / Z.shape[1]
        expected = reml_gls(y, np.ones((150, 1)), X[:, j], kinship, without)
        np.testing.assert_allclose(statistics(result.table)[j, :2], expected[:2], atol=0.02 * expected[1])


@pytest.mark.parametrize("correction", ["psc", "cpc", "loco", "lmm"])
def test_traits_together_equal_traits_alone_at_any_threads(study, correction):
    genotypes, _, y, _ = study
    rng = np.random.default_rng(0)
    traits = {f"t{i}": y + rng.normal(size=150) for i in range(4)}
    traits["skewed"], traits["case"] = np.exp(y), (y > 0.3).astype(float)
    traits["gaps"] = np.where(rng.random(150) < 0.2, np.nan, y)
    together = lw.scan(genotypes, pl.DataFrame(traits), correction=correction, n_pcs=2, threads=3)
    for name, values in traits.items():
        alone = lw.scan(genotypes, values, correction=correction, n_pcs=2).table
        np.testing.assert_allclose(statistics(together.traits[name].table), statistics(alone), rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("scale", ["raw", "standardize"])
def test_wheat_equals_the_reference_and_the_paper(shared, scale):
    genotypes = lw.read_genotypes(shared / "data/wheat/markers.csv.gz")
    y = pl.read_csv(shared / "data/wheat/yield.csv")["yield_env1"].to_numpy()
    reference = pl.read_csv(shared / "reference/wheat_psc_cpc.tsv", separator="\t")
    for correction in ("psc", "cpc"):
        found = statistics(lw.scan(genotypes, y, correction=correction, scale=scale, transform="none").table)
        expected = reference.select(f"{scale}_{correction}_{name}" for name in ("beta", "se", "p")).to_numpy()
        assert np.max(np.abs(found - expected)[:, :2] / expected[:, 1:2]) < 1e-6
        np.testing.assert_allclose(found[:, 2], expected[:, 2], rtol=1e-5)
    relative = lw.compare_corrections(genotypes, y, scale=scale, transform="none")["relative_difference"]
    assert ((relative > 0.5).sum(), (relative > 1).sum()) == {"raw": (55, 33), "standardize": (52, 28)}[scale]


def test_cpc_survives_tied_eigenvalues_and_variants_that_load_on_none():
    rng = np.random.default_rng(0)
    orthogonal = np.linalg.qr(np.column_stack([np.ones(40), rng.normal(size=(40, 12))]))[0][:, 1:]
    X, y = orthogonal * [9, 9, 9, 5, 2, 2, 2, 2, 1, 1, 1, 1], rng.normal(size=40)
    found = statistics(lw.scan(X, y, correction="cpc", n_pcs=3, scale="center").table)
    for j in (0, 1, 2, 3, 7, 11):
        design = np.column_stack([np.ones(40), leading_pcs(np.delete(X, j, axis=1), 3)])
        np.testing.assert_allclose(found[j], least_squares(y, design, X[:, j]), rtol=1e-6)


@pytest.mark.parametrize("n_variants", [1500, 12_000])
def test_cpc_with_a_summarised_spectrum_is_within_a_hundredth_of_exact(monkeypatch, n_variants):
    genome = simulate_genome(500, n_variants, seed=4)
    y = simulate_trait(genome.genotypes, population=genome.population, seed=5).values
    exact = statistics(lw.scan(genome.genotypes, y, correction="cpc", n_pcs=5).table)
    monkeypatch.setattr(downdate, "_EXACT_UP_TO", 0)
    assert downdate.exact_pairs(500, n_variants, 5) < 450
    summarised = statistics(lw.scan(genome.genotypes, y, correction="cpc", n_pcs=5).table)
    assert np.nanmax(np.abs(summarised - exact)[:, :2] / exact[:, 1:2]) < 0.01


def test_estimates_by_pcs_equal_one_scan_for_each_number(study):
    genotypes, _, y, covariates = study
    paths = lw.estimates_by_pcs(genotypes, y, [20, 5], covariates=covariates, max_pcs=6, transform="none")
    assert len(paths) == 2 * 2 * 6
    for correction, k in (("psc", 1), ("cpc", 4), ("cpc", 6)):
        table = lw.scan(genotypes, y, covariates=covariates, correction=correction, n_pcs=k, transform="none").table
        found = paths.filter(correction=correction, n_pcs=k)
        np.testing.assert_allclose(statistics(found), statistics(table)[[20, 5]], rtol=1e-5)


@pytest.mark.parametrize("correction", ["auto", "none", "psc", "cpc", "lmm"])
@pytest.mark.parametrize("shape", [(20, 1), (20, 2), (20, 5), (200, 3)], ids=str)
def test_fewer_variants_than_pcs_and_a_perfect_fit_give_finite_results(correction, shape):
    X = np.random.default_rng(0).binomial(2, 0.3, shape)
    table = lw.scan(X, 2.5 * X[:, 0] + 0.1, correction=correction, trait_type="quantitative").table
    assert table["beta"][0] == pytest.approx(2.5, rel=1e-3)
    assert 0 < table["p_value"][0] < 1e-10
