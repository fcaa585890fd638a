import numpy as np
import pytest
from scipy.stats import false_discovery_control

from locuswise.stats.multiplicity import adjust_p_values, aggregate_splits


def test_family_wise_adjustments_follow_the_textbook_and_skip_gaps():
    p = np.array([0.04, np.nan, 0.01, 0.03, 0.5])
    np.testing.assert_allclose(adjust_p_values(p, "holm"), [0.09, np.nan, 0.04, 0.09, 0.5])
    np.testing.assert_allclose(adjust_p_values(p, "bonferroni"), [0.16, np.nan, 0.04, 0.12, 1])


@pytest.mark.parametrize("method", ["bh", "by"])
def test_false_discovery_rates_equal_scipy(method):
    p = np.random.default_rng(0).random(200) ** 4
    np.testing.assert_allclose(adjust_p_values(p, method), false_discovery_control(p, method=method))


def test_aggregation_is_the_best_scaled_quantile_or_twice_the_median():
    p = np.random.default_rng(1).random((37, 6)) ** np.array([1, 2, 4, 8, 16, 32])
    levels = np.arange(5, 101) / 100
    expected = np.minimum(1, (1 - np.log(0.05)) * (np.quantile(p, levels, axis=0) / levels[:, None]).min(axis=0))
    np.testing.assert_allclose(aggregate_splits(p), expected)
    assert aggregate_splits(p[:, 3]) == pytest.approx(expected[3])
    np.testing.assert_allclose(aggregate_splits(p, rule="median"), np.minimum(1, 2 * np.median(p, axis=0)))
