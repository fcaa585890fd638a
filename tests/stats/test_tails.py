import numpy as np
import pytest
from scipy import special, stats

from locuswise.stats.tails import log_p_values, p_values


@pytest.mark.parametrize("dof", [1, 3, 20, 600, 5000, 500_000, np.inf])
def test_log_p_equals_scipys(dof):
    statistics = np.r_[np.linspace(-12, 12, 2001), 20, 35]
    expected = np.log(2 * stats.t.sf(np.abs(statistics), dof))
    np.testing.assert_allclose(log_p_values(statistics, dof), expected, atol=1e-8)


def test_tails_below_the_smallest_float_stay_exact():
    far = np.array([40.0, 300.0])
    np.testing.assert_allclose(log_p_values(far), np.log(2) + special.log_ndtr(-far), rtol=1e-12)
    steps = np.linspace(0, 30, 300_001)
    integral = special.logsumexp(stats.t.logpdf(80 + steps + 5e-5, 1000)) + np.log(2e-4)
    assert log_p_values(np.array([80.0]), 1000)[0] == pytest.approx(integral, abs=1e-5)
    assert p_values(log_p_values(far)).min() > 0
    assert np.isnan(log_p_values(np.array([np.nan]), 10)[0])
