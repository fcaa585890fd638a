"""With too many samples for n × n matrices, results agree with those from the matrices."""

import numpy as np
import pytest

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
