import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from locuswise.errors import ConvergenceError
from locuswise.lasso import Design, Problem, cross_validate, first_to_enter, fit_lasso, lasso_paths, scaled_lasso
from locuswise.matrix import DenseMatrix, PackedMatrix
from locuswise.matrix.packed import pack
from locuswise.stats.whitening import Whitening


@pytest.fixture(params=["in memory", "streamed"], scope="module")
def either_driver(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "streamed":
            patch.setattr("locuswise.lasso.design.TABLE_ENTRIES", 0)
            patch.setattr("locuswise.lasso.solver._SPARE", 16)
        yield


def correlated(rng, n, p, effects=5):
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    return x, x[:, :effects].sum(axis=1) + rng.normal(size=n)


def dense(path, row, p):
    coefficients = np.zeros(p)
    variables, values = path.solution(row)
    coefficients[variables] = values
    return coefficients


@given(
    seed=st.integers(0, 10_000),
    n=st.integers(8, 70),
    p=st.integers(1, 250),
    storage=st.sampled_from(["dense", "duplicated", "packed"]),
    logistic=st.booleans(),
    covariates=st.integers(0, 2),
)
def test_every_solution_meets_the_optimality_conditions(either_driver, seed, n, p, storage, logistic, covariates):
    rng = np.random.default_rng(seed)
    x, y = correlated(rng, n, p)
    if storage == "duplicated":
        x = x[:, rng.integers(p, size=p) // 3]
    if storage == "packed":
        x = np.where(rng.random((n, p)) < 0.05, np.nan, (x > 0.5) + 1.0 * (x > 2))
    y = 1.0 * (y > np.median(y)) if logistic or storage == "packed" else y
    matrix = PackedMatrix(pack(x.T), n) if storage == "packed" else DenseMatrix(x)
    design, weights = Design.of(matrix, rng.normal(size=(n, covariates))), rng.uniform(0.5, 2, n)
    (path,) = lasso_paths([Problem(design, y, weights, logistic)])

    columns = matrix.centred(slice(None)) * design.scale[:, None]
    for row, penalty in enumerate(path.penalties):
        eta, beta = path.predictions[row], dense(path, row, p)
        residual = weights / weights.sum() * (y - (expit(eta) if logistic else eta))
        gradient, slack = columns @ residual, 1e-7 * penalty + 1e-11
        assert np.all(np.abs(gradient) <= penalty + slack)
        np.testing.assert_allclose(gradient[beta != 0], penalty * np.sign(beta[beta != 0]), atol=slack, rtol=0)
        np.testing.assert_allclose(residual @ design.covariates, 0, atol=slack)
        rest = eta - beta @ columns
        np.testing.assert_allclose(design.covariates @ (rest @ design.covariates) / n, rest, atol=1e-8)


def test_path_equals_scikit_learn(either_driver):
    from sklearn.linear_model import lasso_path

    x, y = correlated(np.random.default_rng(0), 60, 150)
    (path,) = lasso_paths([Problem(Design.of(DenseMatrix(x)), y)])
    standard = (x - x.mean(0)) / x.std(0, ddof=1)
    expected = lasso_path(standard, y - y.mean(), alphas=path.penalties, tol=1e-13, max_iter=10**6)[1]
    np.testing.assert_allclose([dense(path, row, 150) for row in range(100)], expected.T, atol=1e-7)


def test_logistic_fit_equals_scikit_learn(either_driver):
    from sklearn.linear_model import LogisticRegression

    x, y = correlated(np.random.default_rng(1), 80, 30)
    y, standard = 1.0 * (y > 1), (x - x.mean(0)) / x.std(0, ddof=1)
    (path,) = lasso_paths([Problem(Design.of(DenseMatrix(x)), y, logistic=True)], np.array([0.02]))
    peer = LogisticRegression(C=1 / (80 * 0.02), l1_ratio=1, solver="saga", tol=1e-11, max_iter=10**5, random_state=0)
    np.testing.assert_allclose(dense(path, 0, 30), peer.fit(standard, y).coef_[0], atol=1e-5)


def test_first_to_enter_follows_the_exact_path_of_each_subset(either_driver):
    from sklearn.linear_model import lars_path

    rng = np.random.default_rng(2)
    x, y = correlated(rng, 90, 200)
    subsets = [np.sort(rng.permutation(90)[:45]) for _ in range(3)]
    found = first_to_enter(Design.of(DenseMatrix(x)), y, subsets, 15, ratio=0.998)
    for rows, variables in zip(subsets, found, strict=True):
        half = (x[rows] - x[rows].mean(0)) / x.std(0, ddof=1)
        entered = lars_path(half, y[rows] - y[rows].mean(), method="lasso")[2] != 0
        order = np.argsort(np.where(entered.any(axis=1), entered.argmax(axis=1), 10**6))
        assert set(variables) == set(order[:15])
        assert list(variables[:3]) == list(order[:3])


@pytest.mark.parametrize("shape", [(40,), (40, 40)])
def test_whitening_equals_a_fit_to_whitened_data(either_driver, shape):
    rng = np.random.default_rng(3)
    x, y = correlated(rng, 40, 90)
    whitening, rows = rng.uniform(0.5, 2, shape) - (len(shape) - 1), np.arange(5, 35)
    whitening = whitening if len(shape) == 1 else np.tril(whitening)
    design = (
        Design.of(DenseMatrix(x))
        .whitened(Whitening(whitening) if len(shape) == 1 else Whitening(None, whitening))
        .take(rows)
    )
    (fit,) = fit_lasso([Problem(design, design.whiten(y))], 0.1)
    operator = (np.diag(whitening) if len(shape) == 1 else whitening)[rows]
    gradient = (operator @ (x / x.std(0, ddof=1))).T @ (operator @ y - fit.prediction) / 30
    assert len(fit.variables) > 3
    np.testing.assert_allclose(gradient[fit.variables], 0.1 * np.sign(fit.coefficients), atol=1e-7)
    assert np.abs(gradient).max() < 0.1 + 1e-7


def test_scaled_lasso_is_a_fixed_point_near_the_true_noise(either_driver):
    rng = np.random.default_rng(4)
    x = rng.normal(size=(300, 500))
    responses = [3 * x[:, 0] + sigma * rng.normal(size=300) for sigma in (0.5, 2)]
    design = Design.of(DenseMatrix(x))
    results = scaled_lasso([Problem(design, y) for y in responses])
    for (fit, sigma), y, truth in zip(results, responses, (0.5, 2), strict=True):
        assert sigma == pytest.approx(np.linalg.norm(y - fit.prediction) / np.sqrt(299))
        assert fit.penalty == pytest.approx(sigma * np.sqrt(2 * np.log(500) / 300), rel=1e-5)
        assert sigma == pytest.approx(truth, rel=0.15)


def test_leave_one_out_loss_equals_refitting(either_driver):
    from sklearn.linear_model import Lasso
    from sklearn.model_selection import LeaveOneOut, cross_val_predict

    x, y = correlated(np.random.default_rng(5), 25, 40)
    found = cross_validate([Problem(Design.of(DenseMatrix(x)), y)], np.random.default_rng(0), folds=25)
    for index in (3, 12):
        peer = Lasso(found.penalties[index], tol=1e-10, max_iter=10**5)
        errors = np.square(y - cross_val_predict(peer, x / x.std(0, ddof=1), y, cv=LeaveOneOut()))
        assert found.loss[index] == pytest.approx(errors.mean(), rel=1e-3)
        assert found.standard_error[index] == pytest.approx(errors.std(ddof=1) / 5, rel=1e-3)
    assert found.one_standard_error > found.best


def test_a_response_that_the_covariates_explain_gives_the_empty_model(either_driver):
    x, y = correlated(np.random.default_rng(6), 30, 50)
    (path,) = lasso_paths([Problem(Design.of(DenseMatrix(x), y[:, None]), 3 * y + 1)])
    assert len(path.solution()[0]) == 0


def test_failing_to_converge_is_an_error(either_driver):
    x, y = correlated(np.random.default_rng(7), 30, 10)
    with pytest.raises(ConvergenceError):
        fit_lasso([Problem(Design.of(DenseMatrix(x)), y, tolerance=-1)], 0.1)


def test_a_sample_that_alone_determines_a_covariate_does_not_steer_cross_validation():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 200))
    y, nearly_one_sample = 2 * X[:, 0] + rng.normal(size=100), np.eye(100)[0] + 1e-4 * rng.normal(size=100)
    problems = [Problem(Design.of(DenseMatrix(X), covariates), y) for covariates in (None, nearly_one_sample[:, None])]
    plain, awkward = (cross_validate([problem], rng).loss.min() for problem in problems)
    assert awkward == pytest.approx(plain, rel=0.2)
