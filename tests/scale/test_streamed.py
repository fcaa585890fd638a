"""With too many samples for n × n matrices, results agree with those from the matrices."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2

import locuswise as lw
from locuswise.io import as_study
from locuswise.simulation import simulate_genome, simulate_trait
from locuswise.structure import adjust, population


@pytest.fixture(scope="module")
def unrelated():
    return simulate_genome(1200, 6000, chromosomes=6, missing=0.01, x_chromosome=True, seed=1)


@pytest.fixture(scope="module")
def related():
    return simulate_genome(1200, 6000, chromosomes=6, siblings=0.8, x_chromosome=True, seed=2)


def on_both_sides(monkeypatch, function):
    stored = function()
    monkeypatch.setattr(population, "_MOST_STORED", 0)
    return stored, function()


def z_scores(result):
    table = result.table.drop_nulls("beta")
    return (table["beta"] / table["standard_error"]).to_numpy()


@pytest.mark.parametrize("scale", ["standardize", "raw"])
def test_components_agree(monkeypatch, unrelated, scale):
    stored, streamed = on_both_sides(monkeypatch, lambda: lw.pca(unrelated.genotypes, n_pcs=5, scale=scale))
    np.testing.assert_allclose(streamed.eigenvalues["eigenvalue"], stored.eigenvalues["eigenvalue"], rtol=2e-3)
    np.testing.assert_allclose(streamed.table["PC1"], stored.table["PC1"], atol=1e-4)
    np.testing.assert_allclose(streamed.eigenvalues["relatedness"], stored.eigenvalues["relatedness"], atol=0.03)


@pytest.mark.parametrize(("correction", "tolerance"), [("psc", 0.02), ("cpc", 0.02), ("loco", 0.4)])
def test_scans_agree(monkeypatch, unrelated, correction, tolerance):
    y = simulate_trait(unrelated.genotypes, population=unrelated.population, missing=0.1, seed=3).values
    stored, streamed = on_both_sides(
        monkeypatch, lambda: z_scores(lw.scan(unrelated.genotypes, y, correction=correction))
    )
    assert np.abs(stored - streamed).max() < tolerance
    assert np.corrcoef(stored, streamed)[0, 1] > 0.998


@pytest.mark.parametrize("distribution", ["normal", "log-normal", "binary"])
def test_mixed_models_agree(monkeypatch, related, distribution):
    options = {"n_causal": 300, "heritability": 0.7, "distribution": distribution, "missing": 0.05}
    y = simulate_trait(related.genotypes, population=related.population, seed=3, **options).values
    stored, streamed = on_both_sides(monkeypatch, lambda: lw.scan(related.genotypes, y, n_pcs=2))
    assert stored.correction == streamed.correction == "lmm"
    assert np.corrcoef(z_scores(stored), z_scores(streamed))[0, 1] > 0.995
    assert z_scores(streamed).std() == pytest.approx(z_scores(stored).std(), rel=0.03)
    assert streamed.table["standard_error"].median() == pytest.approx(stored.table["standard_error"].median(), rel=0.03)


def test_groups_agree(monkeypatch, related):
    y = simulate_trait(related.genotypes, n_causal=4, heritability=0.3, seed=4)
    stored, streamed = on_both_sides(monkeypatch, lambda: lw.hierarchical_test(related.genotypes, y.values))
    for result in (stored, streamed):
        assert len(result.groups) == 4
        assert set(y.causal) <= set(result.members["index"])


def test_the_budget_picks_the_algorithm_and_refuses_what_cannot_fit(unrelated):
    study = as_study(unrelated.genotypes)
    assert not adjust(study, correction="psc").structure.streamed
    with lw.machine(memory=330e6):
        assert adjust(study, correction="psc").structure.streamed
    with lw.machine(memory=301e6), pytest.raises(lw.InputError, match=r"1,200 samples .* needs about 0.3G"):
        adjust(study)
    with pytest.raises(lw.InputError, match="with its unit"), lw.machine(memory="4"):
        pass


@pytest.mark.parametrize("transform", ["auto", "none"])
@pytest.mark.parametrize("n_variants", [2000, 9000])
def test_null_variants_are_calibrated_on_and_off_the_chromosomes_with_the_causes(monkeypatch, transform, n_variants):
    """Each chromosome is two that are inherited independently. Only the first halves of the first two have causes."""
    genotypes = simulate_genome(2000, n_variants, chromosomes=8, siblings=0.5, seed=5).genotypes
    half = genotypes.variants["chromosome"].cast(int).to_numpy()

    def labelled(labels):
        return replace(genotypes, variants=genotypes.variants.with_columns(chromosome=pl.Series(labels.astype(str))))

    causal, options = labelled(~np.isin(half, [1, 3])), {"heritability": 0.8, "alternate_chromosomes": True}
    traits = np.column_stack([simulate_trait(causal, n_causal=40, seed=i, **options).values for i in range(3)])
    joined = labelled((half + 1) // 2)
    results = on_both_sides(
        monkeypatch, lambda: lw.scan(joined, traits, correction="lmm", n_pcs=2, transform=transform)
    )
    stored, streamed = (
        np.array([chi2.isf(scan.table["p_value"], 1) for scan in result.traits.values()]) for result in results
    )
    for null in np.isin(half, [2, 4]), half > 4:
        assert np.nanmean(streamed[:, null]) == pytest.approx(np.nanmean(stored[:, null]), rel=0.06)


def test_a_study_of_x_alone_streams_where_some_sexes_are_unknown(monkeypatch, related):
    genotypes = related.genotypes
    columns = np.flatnonzero(genotypes.variants["chromosome"] == "X")
    samples = genotypes.samples.with_columns(sex=pl.when(pl.int_range(pl.len()) >= 50).then("sex"))
    only_x = replace(genotypes, matrix=genotypes.matrix.take(columns=columns), variants=genotypes.variants[columns])
    y = simulate_trait(genotypes, n_causal=0, family=related.family, seed=1).values
    stored, streamed = on_both_sides(
        monkeypatch, lambda: z_scores(lw.scan(replace(only_x, samples=samples), y, correction="lmm", n_pcs=0))
    )
    assert np.corrcoef(stored, streamed)[0, 1] > 0.95
