import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import locuswise as lw


def toeplitz(seed, n=80, p=120, effects=(2.0, -1.5), correlation=0.5):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) @ np.linalg.cholesky(correlation ** np.abs(np.subtract.outer(range(p), range(p)))).T
    return x, x[:, : 10 * len(effects) : 10] @ effects + rng.normal(size=n)


@pytest.fixture(scope="module")
def riboflavin(shared):
    genes = pl.read_csv(shared / "data/riboflavin/expression.csv.gz")
    return genes, pl.read_csv(shared / "data/riboflavin/production.csv")


def test_fixed_tuning_equals_hdi(shared, riboflavin):
    expected = pl.read_csv(shared / "reference/riboflavin_fixed_tuning.tsv", separator="\t")
    genes = riboflavin[0].select("sample", *expected["variable"])
    deviations, fixed = genes.drop("sample").std().to_numpy()[0], {"initial": 0.08, "sigma": 0.3}

    def check(values, name, unit):
        assert (
            np.max(np.abs(values.to_numpy() * deviations - expected[name].to_numpy()) / expected[unit].to_numpy())
            < 1e-4
        )

    plain = lw.desparsified_lasso(genes, riboflavin[1], nodewise_penalty=0.1, **fixed)
    check(plain.table["estimate"], "desparsified", "desparsified_se")
    check(plain.table["standard_error"], "desparsified_se", "desparsified_se")
    np.testing.assert_allclose(plain.table["p_value"], expected["desparsified_p"], rtol=1e-3)
    np.testing.assert_allclose(plain.table["p_adjusted"], expected["desparsified_holm"], rtol=1e-3)
    given_start = expected["lasso"].to_numpy() / deviations
    robust = lw.desparsified_lasso(
        genes, riboflavin[1], scores=plain.scores, robust=True, initial=given_start, sigma=0.3
    )
    check(robust.table["estimate"], "desparsified", "desparsified_se")
    check(robust.table["standard_error"], "robust_se", "desparsified_se")
    ridge = lw.ridge_projection(genes, riboflavin[1], **fixed).table
    check(ridge["estimate"], "ridge", "ridge_se")
    check(ridge["standard_error"], "ridge_se", "ridge_se")
    np.testing.assert_allclose(ridge["bias_allowance"], 0.3 * expected["ridge_delta"], rtol=1e-6)


def test_riboflavin_is_led_by_the_published_genes(riboflavin):
    table = lw.desparsified_lasso(*riboflavin).table.sort("p_value")
    assert table["variable"][0] in ("YOAB_at", "YXLD_at")
    assert (table["p_adjusted"] <= 0.05).sum() <= 3
    found = [lw.multi_split(*riboflavin, seed=seed).table.filter(pl.col("p_adjusted") <= 0.05) for seed in range(5)]
    assert sum(table["variable"].to_list() == ["YXLD_at"] for table in found) >= 3


@pytest.mark.parametrize(
    ("method", "options"),
    [
        (lw.desparsified_lasso, {}),
        (lw.desparsified_lasso, {"initial": "scaled", "robust": True, "adjust": "covariance", "n_draws": 200}),
        (lw.ridge_projection, {}),
        (lw.desparsified_bootstrap, {"n_draws": 50}),
        (lw.multi_split, {"n_splits": 4}),
    ],
)
@settings(max_examples=4)
@given(seed=st.integers(0, 1000), power=st.integers(-9, 9))
def test_no_p_value_changes_with_units(method, options, seed, power):
    x, y = toeplitz(seed, 40, 50)
    units = 10 ** np.random.default_rng(seed).uniform(-6, 6, 50)
    before = method(x, y, **options).table
    after = method((x + 3) * units, (y - 100) * 10.0**power, **options).table
    for name in ("p_value", "p_adjusted"):
        np.testing.assert_allclose(after[name], before[name], rtol=1e-4)
    np.testing.assert_allclose(after["estimate"] * units / 10.0**power, before["estimate"], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("method", [lw.desparsified_lasso, lw.ridge_projection])
def test_with_many_samples_the_result_is_that_of_least_squares(method):
    x, y = toeplitz(0, 2000, 12)
    covariate = x[:, 0] + np.random.default_rng(1).normal(size=2000)
    y, design = y + 3 * covariate, np.column_stack([x, covariate, np.ones(2000)])
    estimates, rss = np.linalg.lstsq(design, y)[:2]
    errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * rss / 1986)[:12]
    table = method(x, y, covariates=covariate).table
    np.testing.assert_allclose((table["estimate"] - estimates[:12]) / errors, 0, atol=0.5)
    np.testing.assert_allclose(table["standard_error"], errors, rtol=0.06)


def test_a_binary_trait_gives_log_odds():
    x, _ = toeplitz(1, 3000, 15)
    y = 0.8 * x[:, 0] - 1 > np.random.default_rng(2).logistic(size=3000)
    for method in (lw.desparsified_lasso, lw.ridge_projection, lw.multi_split):
        table = method(x, y, **({"n_splits": 10} if method is lw.multi_split else {})).table
        assert table["estimate"][0] == pytest.approx(0.8, abs=0.12)
        assert np.flatnonzero(table["p_adjusted"] <= 0.05).tolist() == [0]


def test_rare_cases_and_skewed_variables_raise_no_false_alarms():
    rng = np.random.default_rng(3)
    x, y = rng.random((600, 60)) < 0.02, rng.random((600, 30)) < 0.03
    table = lw.ridge_projection(x, y, trait_type="binary").table
    assert table.filter(pl.col("p_adjusted") <= 0.05)["trait"].n_unique() <= 4


def test_null_p_values_are_uniform_and_effects_are_covered():
    x, _ = toeplitz(4, 150, 200)
    y = x[:, [0]] + np.random.default_rng(4).normal(size=(150, 60))
    table = lw.desparsified_lasso(x, y).table.with_row_index()
    effect, null = table.filter(pl.col("index") % 200 == 0), table.filter(pl.col("index") % 200 > 5)
    assert 0.03 < (null["p_value"] < 0.05).mean() < 0.06
    assert ((effect["ci_low"] < 1) & (effect["ci_high"] > 1)).mean() > 0.85


@pytest.mark.parametrize("method", [lw.desparsified_lasso, lw.ridge_projection])
def test_the_wrong_one_of_a_close_pair_is_not_found(method):
    rng = np.random.default_rng(5)
    x = rng.normal(size=(100, 150))
    x[:, 1] = x[:, 0] + 0.1 * x[:, 1]
    table = method(x, 1.5 * x[:, [0]] + rng.normal(size=(100, 40))).table
    assert np.sum(table["p_adjusted"].to_numpy()[1::150] <= 0.05) <= 2


def test_robust_errors_follow_unequal_variances():
    rng = np.random.default_rng(6)
    x = rng.normal(size=(1500, 10))
    y = x[:, 0] * rng.normal(size=1500)
    plain, robust = (lw.desparsified_lasso(x, y, robust=robust).table["standard_error"] for robust in (False, True))
    np.testing.assert_allclose((robust / plain)[:2], [np.sqrt(3), 1], rtol=0.15)
    wild = lw.desparsified_bootstrap(x, y, resampling="wild", n_draws=200).table
    assert wild["ci_high"][0] - wild["ci_low"][0] == pytest.approx(2 * 1.96 * np.sqrt(3 / 1500), rel=0.25)


def test_the_bootstrap_agrees_with_normal_theory_where_that_holds():
    x, y = toeplitz(7, 400, 30)
    theory, drawn = lw.desparsified_lasso(x, y).table, lw.desparsified_bootstrap(x, y).table
    np.testing.assert_allclose(drawn["p_value"], theory["p_value"], atol=0.08)
    widths = [(table["ci_high"] - table["ci_low"]).to_numpy() for table in (theory, drawn)]
    np.testing.assert_allclose(*widths, rtol=0.15)
    critical = (drawn["simultaneous_high"] - drawn["estimate"]) / drawn["standard_error"]
    np.testing.assert_allclose(critical, stats.norm.isf(0.025 / 30), atol=0.2)
    assert 0 < drawn["p_adjusted"][0] < 1e-20


def test_group_tests_and_the_covariance_adjustment_use_the_joint_normal_law():
    x, y = toeplitz(8, 300, 8, effects=(0.0,), correlation=0.9)
    fit = lw.desparsified_lasso(x, y, adjust="covariance", n_draws=20_000)
    z = fit.scores.vectors(np.arange(8))
    largest = np.full(8, stats.norm.isf(fit.table["p_value"].min() / 2))
    expected = 1 - stats.multivariate_normal(cov=np.corrcoef(z), seed=0, abseps=1e-3).cdf(largest, lower_limit=-largest)
    assert fit.table["p_adjusted"].min() == pytest.approx(expected, abs=0.01)
    assert fit.group_test(range(8)) == pytest.approx(expected, abs=0.04)
    assert fit.group_test(fit.table["variable"][3]) == pytest.approx(fit.table["p_value"][3], rel=1e-6)


def test_scores_are_reused_for_the_same_design_only():
    x, y = toeplitz(9)
    first = lw.desparsified_lasso(x, y)
    again = lw.desparsified_lasso(x, y**2, scores=first.scores)
    assert again.scores.theta is first.scores.theta
    np.testing.assert_allclose(again.table["p_value"], lw.desparsified_lasso(x, y**2).table["p_value"])
    other = lw.desparsified_lasso(x[::-1], y, scores=first.scores)
    np.testing.assert_allclose(other.table["p_value"], lw.desparsified_lasso(x[::-1], y).table["p_value"])


def test_zhang_and_zhangs_penalty_adds_a_quarter_to_the_variance():
    x, y = toeplitz(10, 60, 200, correlation=0.9)
    usual, lower = (lw.desparsified_lasso(x, y, nodewise_penalty=rule).table for rule in ("cv", "zhang-zhang"))
    assert (lower["standard_error"] ** 2).mean() / (usual["standard_error"] ** 2).mean() == pytest.approx(1.28, abs=0.1)


def test_intervals_cover_large_log_odds():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((150, 200))
    traits = 1.0 * (X[:, :2].sum(axis=1, keepdims=True) * 2.5 > rng.logistic(size=(150, 20)))
    table = lw.desparsified_lasso(X, traits).table.filter(pl.col("variable").is_in(["0", "1"]))
    assert ((table["ci_low"] < 2.5) & (table["ci_high"] > 2.5)).mean() >= 0.85
    assert (table["ci_low"] > 0).all()
