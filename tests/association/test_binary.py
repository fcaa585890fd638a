"""Scans of case/control traits."""

import numpy as np
import pytest
from scan_oracles import impute, leading_pcs, logistic
from scipy import optimize, stats
from scipy.special import expit

import locuswise as lw
from locuswise.io import read_result
from locuswise.pipeline import commands
from locuswise.simulation import simulate_genome, simulate_trait
from locuswise.stats.logistic_kernels import saddlepoint_rows
from locuswise.stats.null import fit_null
from locuswise.stats.whitening import Kinship


@pytest.fixture(scope="module")
def study():
    genome = simulate_genome(400, 150, chromosomes=3, missing=0.01, min_frequency=0.1, seed=1)
    y = simulate_trait(genome.genotypes, n_causal=2, distribution="binary", prevalence=0.3, seed=2).values
    return genome.genotypes, impute(genome.genotypes.matrix.values(slice(None)).T), y


@pytest.mark.parametrize("correction", ["none", "psc", "cpc", "loco"])
def test_effects_equal_the_full_logistic_fit(study, correction):
    genotypes, X, y = study
    table = lw.scan(genotypes, y, correction=correction, n_pcs=3, maf=0).table
    Z, chromosome = stats.zscore(X, ddof=1), genotypes.variants["chromosome"].to_numpy()
    assert table["p_value"].min() < 1e-5
    for j in [*range(0, 150, 8), table["p_value"].arg_min()]:
        others = {"cpc": np.arange(150) != j, "loco": chromosome != chromosome[j]}.get(correction, slice(None))
        pcs = 20 * leading_pcs(Z[:, others], 0 if correction == "none" else 3)
        coefficients, covariance = logistic(y, np.column_stack([np.ones(400), pcs, X[:, j]]))
        error = np.sqrt(covariance[-1, -1])
        assert table["beta"][j] == pytest.approx(coefficients[-1], abs=0.01 * error)
        assert table["standard_error"][j] == pytest.approx(error, rel=0.01)


def test_separation_gives_firths_estimate_and_a_sound_p_value():
    rng = np.random.default_rng(0)
    y, covariate = np.repeat([1.0, 0.0], [30, 270]), rng.normal(size=300)
    X = np.zeros((300, 3))
    X[:6, 0], X[100:120, 1], X[:30, 2] = 1, 1, 1  # only cases; only controls; exactly the cases
    table = lw.scan(X, y, covariates=covariate, correction="none").table
    assert table["note"].to_list() == ["Firth estimate"] * 3
    for j in range(3):
        expected, _ = logistic(y, np.column_stack([np.ones(300), covariate, X[:, j]]), firth=True)
        assert table["beta"][j] == pytest.approx(expected[-1], abs=2e-3)
    fisher = stats.fisher_exact([[6, 0], [24, 270]]).pvalue
    assert fisher / 10 < table["p_value"][0] < fisher * 10
    assert table["p_value"][2] < 1e-35


def test_saddlepoint_follows_the_exact_tail_where_the_normal_one_fails():
    rng = np.random.default_rng(0)
    predictor, x = rng.normal(-3, 0.5, 18), rng.normal(1, 0.4, 18)
    outcomes = (np.arange(2**18)[:, None] >> np.arange(18)) & 1
    mean = expit(predictor)
    chances, scores = np.exp(outcomes @ predictor) * np.prod(1 - mean), (outcomes - mean) @ x
    variance = x**2 @ (mean * (1 - mean))
    for z in (4, 6, 8):
        exact = chances[np.abs(scores) >= z * np.sqrt(variance)].sum()
        (found,) = saddlepoint_rows(
            np.float32(predictor), np.float32([x]), z * np.sqrt([variance]), np.array([variance])
        )
        assert np.exp(found) == pytest.approx(exact, rel=0.15)
        assert 2 * stats.norm.sf(z) < exact / 20


def test_logistic_mixed_model_solves_the_penalised_quasi_likelihood():
    genome = simulate_genome(300, 600, siblings=1, sibship_size=10, populations=1, seed=3)
    y = simulate_trait(genome.genotypes, n_causal=100, heritability=0.8, distribution="binary", seed=4).values
    X = genome.genotypes.matrix.values(slice(None)).T
    Z = stats.zscore(X[:, X.std(axis=0) > 0])
    kinship, ones = Z @ Z.T / Z.shape[1], np.ones((300, 1))
    null = fit_null(y, ones, kind="binary", kinship=Kinship(kinship))
    mean = expit(null.predictor)
    assert np.ptp(null.predictor - null.ratio * kinship @ (y - mean)) < 0.02  # what is left is the intercept
    weight = mean * (1 - mean)
    working = null.predictor + (y - mean) / weight

    def deviance(ratio):
        inverse = np.linalg.inv(np.diag(1 / weight) + ratio * kinship)
        fitted = (inverse @ working).sum() ** 2 / inverse.sum()
        return working @ inverse @ working - fitted + np.log(inverse.sum()) - np.linalg.slogdet(inverse)[1]

    assert null.ratio == pytest.approx(optimize.minimize_scalar(deviance, bounds=(0.01, 20)).x, rel=0.03)


def test_albino_peaks_on_chromosome_7(shared, tmp_path):
    mice = shared / "data/mice"
    commands.scan(mice / "mice.bed", pheno=mice / "traits.csv", trait="albino", out=tmp_path / "out")
    table = read_result(tmp_path / "out/scan.albino.tsv").drop_nulls("p_value")
    assert table.top_k(10, by="neg_log_10_p_value")["chromosome"].unique().to_list() == ["7"]
    assert table["standard_error"].is_finite().all()
