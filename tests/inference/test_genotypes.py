from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import locuswise as lw
from locuswise.inference.model import joint_models
from locuswise.inference.nodewise import nodewise_scores
from locuswise.inference.ridge import ridge_scores
from locuswise.io import as_study
from locuswise.lasso import Problem, fit_lasso
from locuswise.structure import adjust


@pytest.fixture(scope="module")
def genome():
    return lw.simulate_genome(500, 2400, chromosomes=2, missing=0.01, seed=1)


@pytest.fixture(scope="module")
def model(genome):
    (model,) = joint_models(adjust(as_study(genome.genotypes, np.random.default_rng(0).normal(size=500))))
    return model


def test_window_scores_are_the_lasso_residuals_on_the_neighbours(model):
    design, segment = model.design, model.segments[0]
    scores = nodewise_scores(design, model, 0.05)
    for place in (0, 500, min(1000, len(segment) - 2), len(segment) - 1):
        j, window = segment[place], segment[max(0, place - 100) : place + 101]
        local = replace(design, scale=design.scale * np.isin(np.arange(2400), window))
        column = design.adjusted(design.columns(np.array([j])))[0]
        expected = column - fit_lasso([Problem(local, column, excluded=int(j))], 0.05)[0].prediction
        np.testing.assert_allclose(scores.vectors(np.array([j]))[0], expected, atol=1e-3)
        assert scores.norms[j] == pytest.approx(np.linalg.norm(expected), rel=1e-3)
        assert scores.alignments[j] == pytest.approx(expected @ column, rel=1e-3)
        assert scores.dot(model.response[None])[0, j] == pytest.approx(expected @ model.response, abs=0.01)


def test_ridge_in_windows_is_close_to_ridge_on_all_pairs(model, monkeypatch):
    exact = ridge_scores(model.design, model.segments, 1.0)
    monkeypatch.setattr("locuswise.inference.ridge.MOST_WORK", 0)
    windowed = ridge_scores(model.design, model.segments, 1.0)
    np.testing.assert_allclose(windowed.norms, exact.norms)
    assert np.nanquantile(windowed.overlaps / exact.overlaps, 0.01) > 0.9


def test_a_cause_is_found_per_copy_and_the_populations_are_not(genome):
    rng, calls = np.random.default_rng(1), genome.genotypes.matrix.centred(slice(None))
    errors = lw.desparsified_lasso(genome.genotypes, rng.normal(size=500)).table["standard_error"]
    cause = errors.arg_min()
    y = 0.8 * calls[cause] + 2.0 * genome.population + rng.normal(size=500)
    for method, options in (lw.desparsified_lasso, {}), (lw.ridge_projection, {}), (lw.multi_split, {"n_splits": 4}):
        table = method(genome.genotypes, y, **options).table
        assert np.flatnonzero((table["p_adjusted"] <= 0.05).fill_null(False)).tolist() == [cause]
        assert table["ci_low"][cause] < 0.8 < table["ci_high"][cause]


def test_families_call_for_the_mixed_model_and_give_no_findings():
    genome = lw.simulate_genome(400, 1500, chromosomes=10, siblings=1.0, sibship_size=20, seed=2)
    rng = np.random.default_rng(2)
    y = 1.5 * rng.normal(size=400)[np.unique(genome.family, return_inverse=True)[1]] + rng.normal(size=400)
    traits = pl.DataFrame({"amount": y, "case": y > 0})
    for method, options in (lw.desparsified_lasso, {}), (lw.ridge_projection, {}), (lw.multi_split, {"n_splits": 6}):
        fit = method(genome.genotypes, traits, **options)
        assert fit.correction == "lmm"
        assert fit.table["p_adjusted"].min() > 0.05


@pytest.fixture(scope="module")
def siblings():
    genotypes = lw.simulate_genome(300, 1200, chromosomes=4, siblings=1.0, sibship_size=5, seed=3).genotypes
    traits = [lw.simulate_trait(genotypes, n_causal=3, heritability=0.6, seed=seed).values for seed in range(4)]
    return genotypes, np.column_stack(traits)


def test_a_trait_s_result_under_the_mixed_model_does_not_depend_on_the_other_traits(siblings):
    genotypes, traits = siblings
    alone, together = (lw.desparsified_lasso(genotypes, y, correction="lmm").table for y in (traits[:, 0], traits))
    np.testing.assert_allclose(together["estimate"][:1200], alone["estimate"], atol=1e-8)


def test_a_streamed_study_is_whitened_by_its_kinship_too_if_that_fits(siblings, monkeypatch):
    genotypes, traits = siblings
    stored = lw.ridge_projection(genotypes, traits[:, 0], correction="lmm", n_pcs=2).table
    monkeypatch.setattr("locuswise.structure.population._MOST_STORED", 0)
    streamed = lw.ridge_projection(genotypes, traits[:, 0], correction="lmm", n_pcs=2).table
    assert ((streamed["estimate"] - stored["estimate"]) / stored["standard_error"]).abs().max() < 0.05
    with lw.machine(memory=303e6), pytest.raises(lw.InputError, match="the kinship of 300 samples"):
        lw.ridge_projection(genotypes, traits[:, 0], correction="lmm", n_pcs=2)
