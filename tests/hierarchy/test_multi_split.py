import numpy as np
import polars as pl
import pytest

import locuswise as lw
from locuswise.hierarchy.multi_split import HalfFit, SplitTest
from locuswise.stats.null import fit_null


def fit(X, y, design, selected):
    null = fit_null(y, design)
    return HalfFit.fit(selected, null.whiten(X[:, selected].T), null.residual, null.dof)


def test_p_values_equal_hierinfs_on_its_splits(shared):
    data = pl.read_csv(shared / "data/simgwas/genotypes.csv.gz")
    X = data.drop("sample").to_numpy().astype(float)
    for name in "status", "covariates":
        data = data.join(pl.read_csv(shared / f"data/simgwas/{name}.csv"), "sample", maintain_order="left")
    y, design = data["status"].to_numpy().astype(float), np.c_[np.ones(len(X)), data.select("sex", "age").to_numpy()]
    splits = []
    for _, samples, variants in pl.read_csv(shared / "reference/simgwas_splits.tsv", separator="\t").rows():
        rows = data["sample"].is_in(samples.split(",")).to_numpy()
        selected = np.array([int(name.removeprefix("SNP.")) - 1 for name in variants.split(",")])
        splits.append(fit(X[rows], y[rows], design[rows], selected))
    test = SplitTest(np.ones(1000, bool), splits, textbook=True)
    for first, last, expected in pl.read_csv(shared / "reference/simgwas_group_p_values.tsv", separator="\t").rows():
        group = np.arange(first - 1, last)
        assert test.p_value(group, test.weight(group) / test.weight(np.arange(1000))) == pytest.approx(
            expected, rel=1e-6
        )


def test_variables_that_are_equal_in_the_test_half_count_only_together():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 4))
    X[:, 1], X[:, 3] = X[:, 0], 0
    test = SplitTest(np.ones(4, bool), [fit(X, X[:, 0] + rng.standard_normal(100), np.ones((100, 1)), np.arange(4))])
    alone, both, constant = (test.p_value(np.array(group), np.ones(1)) for group in ([0], [0, 1], [3]))
    assert alone == constant == 1
    assert both < 1e-8


def test_nested_statistics_drop_the_group_s_later_variables():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((80, 8)) + rng.standard_normal((80, 1))
    y, group = X[:, 1] + rng.standard_normal(80), [1, 2, 5, 7]

    def squares(columns):
        return np.linalg.lstsq(np.c_[np.ones(80), X[:, columns]], y)[1][0]

    others = [0, 3, 4, 6]
    gains = [squares(others) - squares(others + group[:size]) for size in range(1, 5)]
    expected = np.array(gains) / (squares(list(range(8))) / 71)
    np.testing.assert_allclose(fit(X, y, np.ones((80, 1)), np.arange(8)).wald(np.array(group)), expected, rtol=1e-6)


def test_one_effect_is_not_drowned_by_the_variables_that_entered_after_it():
    data = lw.simulate_design("independent", 600, 1500, n_causal=1, noise=3.2, seed=1)
    nested, textbook = (lw.hierarchical_test(data.X, data.y, test="multi-split", textbook=t) for t in (False, True))
    assert nested.members["index"].to_list() == [0]
    assert textbook.nodes["p_value"][0] > 10 * nested.nodes["p_value"][0]
