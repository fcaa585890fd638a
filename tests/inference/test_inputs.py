from functools import partial

import numpy as np
import polars as pl
import pytest

import locuswise as lw
from locuswise import columns

TESTS = {
    "desparsified": lw.desparsified_lasso,
    "ridge": lw.ridge_projection,
    "bootstrap": partial(lw.desparsified_bootstrap, n_draws=60),
    "multi-split": partial(lw.multi_split, n_splits=8),
}
METHODS = TESTS | {"stability": partial(lw.stability_selection, n_splits=10)}
each_test = pytest.mark.parametrize("method", TESTS.values(), ids=TESTS)
each_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def data(n=60, p=40, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    return x, 2 * x[:, 0] + 2 * x[:, 1] + rng.normal(size=n)


def found(table, alpha=0.05):
    return np.flatnonzero(table["selected"] if "selected" in table else (table["p_adjusted"] <= alpha).fill_null(False))


@each_test
def test_constant_and_copied_columns_are_named_and_change_nothing_else(method):
    x, y = data()
    clean, fit = method(x, y).table, method(np.column_stack([x, np.full(60, 7.0), 1 - 3 * x[:, 0]]), y)
    table = fit.table
    assert tuple(table.columns[:8]) == columns.COEFFICIENTS
    np.testing.assert_allclose(table["p_adjusted"][1:40], clean["p_adjusted"][1:], rtol=1e-5)
    assert table["p_value"][40] is None
    assert "constant" in table["note"][40]
    assert table["p_value"][[0, 41]].to_list() == [1, 1]
    assert table["p_adjusted_together"][41] == pytest.approx(clean["p_adjusted"][0], rel=1e-4)
    assert fit.group_test([0, 41]) < 1e-4
    assert fit.group_test([0]) == 1


@pytest.mark.parametrize("method", [lw.desparsified_lasso, lw.ridge_projection])
def test_a_sum_of_other_columns_has_no_effect_of_its_own(method):
    x, y = data(200, 10)
    table = method(np.column_stack([x, x[:, 0] + x[:, 1]]), y).table
    assert table["p_value"][10] == 1
    assert "combination" in table["note"][10]


@each_method
@pytest.mark.parametrize(("n", "p"), [(20, 200), (20, 5), (200, 2), (50, 1)])
@pytest.mark.parametrize("binary", [False, True])
def test_small_shapes_find_nothing_false(method, n, p, binary):
    rng = np.random.default_rng(n + p)
    x = rng.normal(size=(n, p))
    y = 3 * x[:, 0] + rng.normal(size=n)
    table = method(x, y > 0 if binary else y).table
    assert set(found(table, 0.005)) <= {0}
    assert n < 200 or 0 in found(table)
    assert "p_value" not in table or table["p_value"].is_between(0, 1, closed="right").all()


@each_method
def test_an_empty_lasso_model_finds_nothing(method):
    x, _ = data()
    assert not len(found(method(x, np.random.default_rng(3).normal(size=60)).table))


@each_test
@pytest.mark.parametrize("cases", [1, 3])
def test_very_few_cases_find_nothing(method, cases):
    assert not len(found(method(data()[0], np.arange(60) < cases).table))


def test_a_lone_case_makes_nothing_stable():
    assert lw.stability_selection(data()[0], np.arange(60) < 1).table["selection_frequency"].max() < 0.65


@each_method
def test_a_trait_with_no_noise_finds_its_causes(method):
    x, _ = data()
    assert found(method(x, x[:, 0] + x[:, 1]).table).tolist() == [0, 1]


@each_method
def test_a_gap_drops_the_sample_and_traits_together_equal_traits_alone(method):
    x, y = data()
    gappy = np.where(np.arange(60) < 5, np.nan, y)
    together = method(x, pl.DataFrame({"whole": y, "gappy": gappy}), threads=2).table.filter(trait="gappy")
    alone = method(x[5:], y[5:], threads=1).table
    np.testing.assert_allclose(together[:, 2], alone[:, 2], rtol=1e-6)


@pytest.mark.parametrize("where", ["X", "y", "covariates"])
def test_infinity_is_an_error(where):
    x, y = data()
    inputs = {"X": x, "y": y, "covariates": x[:, 0] ** 2}
    inputs[where][3] = np.inf
    with pytest.raises(lw.InputError, match=r"(?i)inf"):
        lw.desparsified_lasso(**inputs)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        (lw.desparsified_lasso, {"alpha": 5}),
        (lw.desparsified_lasso, {"adjust": "sidak"}),
        (lw.desparsified_lasso, {"initial": [1.0, 2.0]}),
        (lw.desparsified_lasso, {"nodewise_penalty": -1}),
        (lw.desparsified_lasso, {"scores": np.eye(3)}),
        (lw.ridge_projection, {"sigma": 0}),
        (lw.desparsified_bootstrap, {"n_draws": 10}),
        (lw.multi_split, {"n_splits": 0}),
        (lw.stability_selection, {"threshold": 0.5}),
    ],
)
def test_a_bad_option_is_named(method, options):
    with pytest.raises(lw.InputError, match=next(iter(options)).removeprefix("n_")):
        method(*data(), **options)


def test_a_bad_group_is_explained():
    fit = lw.ridge_projection(*data())
    for group, message in (["nope"], "nope"), ([40], "0 to 39"), ([], "at least one"):
        with pytest.raises(lw.InputError, match=message):
            fit.group_test(group)


def test_too_many_unmapped_variables_are_refused_with_a_remedy(monkeypatch):
    monkeypatch.setattr("locuswise.inference.nodewise.MOST_WORK", 1000)
    with pytest.raises(lw.InputError, match="multi-split"):
        lw.desparsified_lasso(*data())


@each_method
def test_the_selector_works_in_a_pipeline(method):
    from sklearn.base import clone
    from sklearn.linear_model import LinearRegression
    from sklearn.pipeline import make_pipeline

    x, y = data()
    x[:, 7] = x[:, 0]
    pipeline = clone(make_pipeline(lw.SignificanceSelector(method), LinearRegression())).fit(x, y)
    assert pipeline[0].get_support(indices=True).tolist() == [0, 1]
    assert pipeline.score(x, y) > 0.8
