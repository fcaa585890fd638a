"""The search on a Gram matrix against least squares on the samples."""

import numpy as np
import pytest
from scipy import stats

from locuswise.hierarchy.conditioning import Evidence, Regression, Search, forward_selection
from locuswise.hierarchy.explained import non_centrality


def problem(seed, n=1200, m=30):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, m))
    for j in range(1, m):
        X[:, j] = 0.85 * X[:, j - 1] + 0.53 * X[:, j]
    y = X[:, [7, 20]] @ [0.3, 0.12] + rng.standard_normal(n)
    return X, y, Evidence(X.T @ y, np.sum(X**2, axis=0), lambda j: X.T @ X[:, j], y @ y, n)


def residuals(values, given):
    return values - given @ np.linalg.lstsq(given, values)[0]


def t_test(X, y, variant, given):
    design = X[:, [*given, variant]]
    estimates, squares, *_ = np.linalg.lstsq(design, y)
    dof = len(y) - design.shape[1]
    return 2 * stats.t.sf(
        abs(estimates[-1]) / np.sqrt(squares[0] / dof * np.linalg.inv(design.T @ design)[-1, -1]), dof
    )


def textbook_leave_out(X, y, group):
    given, worst = [], 0
    while True:
        outside = [j for j in range(X.shape[1]) if j not in (*group, *given)]
        rivals = [t_test(X, y, j, given) for j in outside]
        if min(rivals) < 1e-3:
            given.append(outside[np.argmin(rivals)])
            continue
        inside = np.array([t_test(X, y, j, given) for j in group])
        worst = max(worst, stats.false_discovery_control(inside).min())
        left = residuals(X[:, [group[inside.argmin()], *outside]], X[:, given])
        r_squared = (left[:, 0] @ left[:, 1:]) ** 2 / np.sum(left[:, 1:] ** 2, axis=0) / np.sum(left[:, 0] ** 2)
        if r_squared.max() <= 0.2:
            return worst
        given.append(outside[r_squared.argmax()])


@pytest.mark.parametrize("group", [[7], [8], [5, 6, 7, 8, 9], list(range(15, 30))])
@pytest.mark.parametrize("seed", range(3))
def test_leave_out_equals_its_definition(seed, group):
    X, y, evidence = problem(seed)
    expected = textbook_leave_out(X, y, group)
    assert Search(evidence).leave_out(np.array(group), 1.0).p_value == pytest.approx(expected, rel=2e-3)
    assert Search(evidence).leave_out(np.array(group), 1.01 * expected).p_value == pytest.approx(expected, rel=2e-3)
    assert Search(evidence).leave_out(np.array(group), 0.99 * expected).p_value > 0.99 * expected


def test_t_tests_given_other_variants_are_exact():
    X, y, evidence = problem(0)
    regression, given = Regression.of(evidence), list(range(0, 30, 3))
    for variant in given:
        regression = regression.given(variant)
    for variant in 7, 20, 29:
        assert regression.simes(np.array([variant]), 1.0) == pytest.approx(t_test(X, y, variant, given), rel=1e-8)
    assert regression.simes(np.array([3]), 1.0) == 1


def test_forward_selection_takes_only_candidates():
    _, _, evidence = problem(1)
    assert next(iter(forward_selection(evidence, np.ones(30, bool), 25).added)) == 7
    assert next(iter(forward_selection(evidence, np.arange(30) != 7, 25).added)) in (6, 8)


def test_chance_rivals_on_a_long_chromosome_do_not_use_up_a_small_sample():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((20_000, 150), np.float32)
    y = X[0] + rng.standard_normal(150, np.float32)
    evidence = Evidence(X @ y, np.sum(X**2, axis=1), lambda j: X @ X[j], float(y @ y), 150)
    verdict = Search(evidence).leave_out(np.array([0]), 1.0)
    assert verdict.p_value < 1e-12
    assert len(verdict.given) < 5


@pytest.mark.parametrize("mean", [5, 5.5, 6.5, 9])
def test_the_winners_curse_is_removed(mean):
    z = np.linspace(5.3, 16, 2000)
    estimates = [non_centrality(value**2, 5.3**2) for value in z]
    assert np.average(estimates, weights=stats.norm.pdf(z, mean)) == pytest.approx(mean**2, rel=0.07)


@pytest.mark.parametrize(("strong", "weak", "expected"), [(0, 0, 0.2), (20, 0, 0.2), (20, 1.5, 0.05)])
def test_weaker_proxies_count_only_where_weak_effects_abound(strong, weak, expected):
    """A thousand independent variants, of which a tenth may be strong, and all weak."""
    rng = np.random.default_rng(0)
    score = rng.normal(size=1000) * np.hypot(1, weak) + strong * (np.arange(1000) < 100)
    evidence = Evidence(score, np.ones(1000), np.eye(1000).__getitem__, None, 10_000)
    assert Search(evidence).proxy == pytest.approx(expected, rel=0.2)
