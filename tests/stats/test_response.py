import numpy as np
import pytest
from scipy import stats

from locuswise.stats.response import Response, stabilise

N = 2000
GROUP = np.arange(N) < N / 5
DESIGN = np.column_stack([np.ones(N), GROUP, np.random.default_rng(9).normal(size=N)])


def stabilised(values):
    return stabilise(Response("y", "quantitative", np.arange(N), values), DESIGN)


def residual(values):
    return values - DESIGN @ np.linalg.lstsq(DESIGN, values)[0]


def test_a_normal_trait_is_left_alone():
    values = np.random.default_rng(0).normal(size=N) + 3 * GROUP
    response = stabilised(values)
    assert response.weights is None
    np.testing.assert_array_equal(response.values, values)


def test_a_trait_of_mostly_zeros_becomes_normal():
    values = np.maximum(np.random.default_rng(0).normal(size=N) + DESIGN @ [-1.3, 0.5, 0.3], 0)
    assert stats.normaltest(residual(stabilised(values).values)).pvalue > 0.001


def test_a_skewed_trait_becomes_normal_and_keeps_its_scale_and_fit():
    values = np.exp(np.random.default_rng(0).normal(size=N)) + 3 * GROUP
    response = stabilised(values)
    assert response.rank_normalised
    assert abs(stats.skew(residual(response.values))) < 0.2
    assert residual(response.values).std() == pytest.approx(residual(values).std(), rel=0.05)
    assert response.values[GROUP].mean() == pytest.approx(values[GROUP].mean(), abs=0.1)


def test_weights_are_inverse_variances():
    weights = stabilised(np.random.default_rng(0).normal(size=N) * np.where(GROUP, 2, 1)).weights
    assert weights[~GROUP].mean() / weights[GROUP].mean() == pytest.approx(4, rel=0.2)


def test_effects_that_multiply_come_to_add_up():
    latent = np.random.default_rng(0).normal(size=N) + DESIGN @ [0, 0.8, 0.5]
    response = stabilised(np.exp(latent))
    assert (response.rank_normalised, response.weights) == ("trait", None)
    assert np.corrcoef(response.values, latent)[0, 1] > 0.999
    assert residual(response.values).std() == pytest.approx(residual(np.exp(latent)).std())
