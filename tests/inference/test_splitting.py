import numpy as np
import pytest
from scipy import stats

import locuswise as lw
from locuswise.inference.model import joint_models
from locuswise.inference.splitting import cross_validated_splits
from locuswise.io import as_study
from locuswise.stats.multiplicity import aggregate_splits
from locuswise.structure import adjust


def test_the_textbook_procedure_equals_least_squares_on_each_half():
    rng = np.random.default_rng(0)
    x, covariate = rng.normal(size=(90, 60)), rng.normal(size=90)
    y = x[:, 0] + 0.5 * x[:, 1] + covariate + rng.normal(size=90)
    table = lw.multi_split(x, y, covariates=covariate, n_splits=12, textbook=True).table
    (model,) = joint_models(adjust(as_study(x, y, covariates=covariate), correction="none"))
    splits = cross_validated_splits(model, 12, np.random.default_rng(0))

    def split_p(value):
        p = np.ones((12, 60))
        for row, (rows, variables, _) in zip(p, splits, strict=True):
            design = np.column_stack([x[:, variables], covariate, np.ones(90)])[rows]
            (estimates, rss), dof = np.linalg.lstsq(design, y[rows])[:2], len(rows) - design.shape[1]
            errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * rss / dof)
            row[variables] = 2 * stats.t.sf(np.abs(estimates - value) / errors, dof)[:-2]
        return p

    sizes = np.array([[max(1, len(split.variables))] for split in splits])
    np.testing.assert_allclose(table["p_value"], aggregate_splits(split_p(0)), rtol=1e-6)
    np.testing.assert_allclose(table["p_adjusted"], aggregate_splits(np.minimum(1, sizes * split_p(0))), rtol=1e-6)
    for end in ("ci_low", "ci_high"):
        assert aggregate_splits(split_p(table[end][0]))[0] == pytest.approx(0.05, rel=1e-3)


def test_proxies_that_the_textbook_reports_are_not_reported():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(100, 30))
    x[:, 1] = x[:, 0] + 0.12 * x[:, 1]
    y = x[:, [0]] + x[:, [5]] + rng.normal(size=(100, 12))
    fits = [lw.multi_split(x, y, n_splits=10, textbook=textbook) for textbook in (True, False)]
    textbook, default = (fit.table["p_adjusted"].to_numpy().reshape(12, 30) <= 0.05 for fit in fits)
    assert textbook[:, 1].sum() >= 3
    assert default[:, 1].sum() <= 1
    assert default[:, 5].all()
    assert max(fits[1].group_test([0, 1], trait=name) for name in fits[1].tuning) < 0.01


def test_stability_selection_finds_the_effects_within_its_bound():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(160, 300))
    signal = x[:, :3].sum(axis=1)
    for y in (signal + rng.normal(size=160), 2 * signal > rng.logistic(size=160)):
        fit = lw.stability_selection(x, y)
        assert np.flatnonzero(fit.table["selected"]).tolist() == [0, 1, 2]
        assert fit.tuning["y"] == {"size": 12, "expected_false": pytest.approx(144 / 150)}
        assert fit.table["selection_frequency"].sum() == pytest.approx(12)
        last = fit.stability_paths.filter(size=12).join(fit.table, on="variable")
        np.testing.assert_allclose(last["selection_frequency"], last["selection_frequency_right"])
