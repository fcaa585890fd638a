"""Mai & Alquier's theorems, the bias-aware test, and the estimates of the noise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scan_oracles import leading_pcs
from scipy import stats

import locuswise as lw
from locuswise.simulation import simulate_design

DESIGNS = ["independent", "toeplitz", "binary", "structured"]


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("correction", ["psc", "cpc"])
def test_replicates_have_the_theorems_bias_and_variance(design, correction):
    data, replicates = simulate_design(design, 120, 60, seed=1), 400
    X = data.X - data.X.mean(axis=0)
    traits = (X @ data.coefficients)[:, None] + 2 * np.random.default_rng(2).normal(size=(120, replicates))
    scans = lw.scan(X, traits, correction=correction, n_pcs=5, scale="center").traits.values()
    errors = np.array([scan.table["beta"][0] for scan in scans]) - 1
    theorem = lw.cpc_bias_variance if correction == "cpc" else lw.psc_bias_variance
    bias, variance = theorem(X, data.coefficients, 2, 5)
    assert errors.mean() == pytest.approx(bias, abs=3.5 * np.sqrt(variance / replicates))
    assert errors.var() == pytest.approx(variance, rel=3.5 * np.sqrt(2 / replicates))


@given(st.integers(0, 2**32), st.integers(4, 30), st.integers(4, 30), st.sampled_from(DESIGNS))
def test_cpc_never_has_the_larger_variance(seed, n, p, design):
    rng = np.random.default_rng(seed)
    X = simulate_design(design, n, p, n_causal=1, seed=seed).X * rng.lognormal(size=p)
    ks = np.arange(np.linalg.matrix_rank(X) - 1)
    assert np.all(lw.cpc_variance_ratio(X, ks, variant=int(rng.integers(p))) <= 1 + 1e-6)


def test_psc_goes_wrong_on_the_structured_design_and_cpc_does_not():
    errors = []
    for seed in range(20):
        data = simulate_design("structured", seed=seed)
        row = lw.compare_corrections(data.X, data.y, n_pcs=10, scale="center").row(0, named=True)
        errors.append([row["psc_beta"] - 1, row["cpc_beta"] - 1])
    psc, cpc = np.sqrt(np.mean(np.square(errors), axis=0))
    assert cpc < 0.1
    assert psc > 10 * cpc


@pytest.mark.parametrize("p", [30, 90])
def test_bias_bounds_equal_the_textbook(p):
    rng = np.random.default_rng(p)
    X, y, covariate = stats.zscore(rng.normal(size=(60, p)), ddof=1), rng.normal(size=60), rng.normal(size=60)
    options = {"covariates": covariate, "correction": "cpc", "n_pcs": 4, "bias_bound": 1.5, "noise": 0.7}
    sharp, paper = (lw.scan(X, y, bias_form=form, **options).table for form in ("sharp", "paper"))
    for j in (0, 7):
        vectors = leading_pcs(np.delete(X, j, axis=1), min(59, p - 1))
        design = np.column_stack([np.ones(60), covariate, vectors[:, :4]])
        left = X[:, j] - design @ np.linalg.lstsq(design, X[:, j])[0]
        assert sharp["max_bias"][j] == pytest.approx(1.5 * np.abs(left @ vectors[:, 4:]).max() / (left @ left))
        assert paper["max_bias"][j] == pytest.approx(1.5 * np.linalg.norm(X[:, j]) / (left @ left))
        margin = sharp["max_bias"][j] + stats.norm.isf(0.025) * 0.7 / np.linalg.norm(left)
        assert sharp["bias_aware_ci_high"][j] == pytest.approx(sharp["beta"][j] + margin)


def test_bias_aware_test_keeps_its_level_at_the_worst_bias_that_the_bound_allows():
    rng = np.random.default_rng(0)
    X = stats.zscore(simulate_design("toeplitz", 80, 40, seed=0).X, ddof=1)
    omitted = leading_pcs(X[:, 1:], 39)[:, 3:]
    worst = omitted[:, np.argmax(np.abs(X[:, 0] @ omitted))]
    traits = 8 * worst[:, None] + rng.normal(size=(80, 300))
    first = lw.scan(X, traits, correction="cpc", n_pcs=3, bias_bound=8, noise=1.0).table[::40]
    assert (first["p_value"] < 0.05).mean() > 0.2
    assert 0 < (first["bias_aware_p_value"] < 0.05).mean() <= 0.05


@pytest.mark.parametrize(("method", "n_causal"), [("scaled-lasso", 3), ("dicker", 200), ("eigenprism", 200)])
@pytest.mark.parametrize("p", [200, 450])
def test_noise_estimates_find_sigma(method, n_causal, p):
    noise = np.sqrt(n_causal)
    runs = (simulate_design("independent", 300, p, n_causal=n_causal, noise=noise, seed=seed) for seed in range(8))
    estimates = [lw.noise_level(data.X, data.y, method=method) for data in runs]
    assert np.mean(estimates) == pytest.approx(noise, rel=0.1)


def test_bias_bound_needs_cpc():
    with pytest.raises(lw.InputError, match="--correction cpc"):
        lw.scan(np.eye(20), np.arange(20.0), correction="psc", n_pcs=1, bias_bound=1)
