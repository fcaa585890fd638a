import numpy as np
import pytest

from locuswise import InputError
from locuswise.simulation import null_chromosomes, simulate_design, simulate_genome, simulate_trait


def calls(genome):
    return genome.genotypes.matrix.values(slice(None))


@pytest.fixture(scope="module")
def genome():
    return simulate_genome(1500, 3000, chromosomes=4)


def test_ld_decays_with_distance_and_ends_at_chromosomes():
    genome = simulate_genome(1000, 2000, chromosomes=2, populations=1)
    r_squared = np.corrcoef(calls(genome)) ** 2
    by_lag = [np.diag(r_squared, lag).mean() for lag in (1, 20, 200)]
    assert by_lag[0] > 2 * by_lag[1] > 10 * by_lag[2]
    second = null_chromosomes(genome.genotypes)
    assert r_squared[second][:, ~second].mean() == pytest.approx(1 / 1000, rel=0.1)
    assert 0.1 < np.mean((r_squared - np.eye(2000)).max(axis=1) > 0.8) < 0.5


def test_rare_variants_outnumber_common_ones(genome):
    frequency = calls(genome).mean(axis=1) / 2
    counts = np.histogram(np.minimum(frequency, 1 - frequency), [0, 0.1, 0.2, 0.5])[0]
    assert counts[0] > counts[1] > counts[2] / 3 > 100


def test_populations_differ_by_the_fst_asked_for(genome):
    a, b = (calls(genome)[:, genome.population == k].mean(axis=1) / 2 for k in (0, 1))
    hudson = np.sum((a - b) ** 2 - (a * (1 - a) + b * (1 - b)) / 999) / np.sum(a * (1 - b) + b * (1 - a))
    assert hudson == pytest.approx(0.05, rel=0.2)


def test_admixed_genomes_follow_their_ancestry():
    genome = simulate_genome(400, 6000, populations=2, admixed=0.5, fst=0.1)
    share, x = genome.ancestry[:, 0], calls(genome)
    score = (x[:, share == 1].mean(axis=1) - x[:, share == 0].mean(axis=1)) @ x
    mixed = (share > 0) & (share < 1)
    assert mixed.mean() == pytest.approx(0.5, abs=0.1)
    assert np.corrcoef(score[mixed], share[mixed])[0, 1] > 0.9


def test_siblings_share_half_their_genome():
    genome = simulate_genome(400, 4000, populations=1, siblings=0.5, sibship_size=4)
    x = calls(genome)
    x = (x - x.mean(axis=1, keepdims=True))[x.std(axis=1) > 0]
    kinship, pairs = np.corrcoef(x.T), ~np.eye(400, dtype=bool)
    related = genome.family[:, None] == genome.family
    assert np.sum(related & pairs) == 200 * 3
    assert kinship[related & pairs].mean() == pytest.approx(0.5, abs=0.03)
    assert abs(kinship[~related].mean()) < 0.01


def test_males_are_never_heterozygous_on_x_and_calls_go_missing():
    genome = simulate_genome(300, 1000, chromosomes=2, x_chromosome=True, siblings=0.5, missing=0.03)
    on_x = calls(genome)[(genome.genotypes.variants["chromosome"] == "X").to_numpy()]
    male = (genome.genotypes.samples["sex"] == 1).to_numpy()
    assert not np.any(on_x[:, male] == 1)
    assert np.mean(on_x[:, ~male] == 1) > 0.1
    assert np.isnan(calls(genome)).mean() == pytest.approx(0.03, rel=0.1)


def test_plink_files_hold_the_same_genome(tmp_path):
    in_memory, on_disk = (simulate_genome(33, 200, missing=0.1, prefix=prefix) for prefix in (None, tmp_path / "a"))
    np.testing.assert_array_equal(calls(in_memory), calls(on_disk))
    assert in_memory.genotypes.variants.equals(on_disk.genotypes.variants)


def test_causal_variants_explain_the_heritability(genome):
    trait = simulate_trait(genome.genotypes, n_causal=15, heritability=0.4, alternate_chromosomes=True)
    genetic = trait.effects @ calls(genome)[trait.causal]
    assert genetic.var() == pytest.approx(0.4)
    assert (trait.values - genetic).var() == pytest.approx(0.6)
    assert set(genome.genotypes.variants["chromosome"][trait.causal]) == {"1", "3"}


def test_traits_have_the_distribution_asked_for(genome):
    normal, skewed, binary = (
        simulate_trait(genome.genotypes, distribution=name, prevalence=0.02, missing=0.1).values
        for name in ("normal", "log-normal", "binary")
    )
    np.testing.assert_allclose(np.log(skewed), normal)
    assert np.nanmean(binary) == pytest.approx(0.02, abs=0.003)
    assert np.isnan(normal).mean() == pytest.approx(0.1, abs=0.03)


def test_mean_and_spread_follow_the_true_population(genome):
    values = simulate_trait(genome.genotypes, n_causal=0, population=genome.population, spread=2).values
    parts = [values[genome.population == k] for k in range(3)]
    assert np.var([part.mean() for part in parts]) == pytest.approx(0.1, rel=0.4)
    assert parts[0].std() / parts[1].std() == pytest.approx(2, rel=0.15)


def test_shares_of_variance_above_one_are_refused(genome):
    with pytest.raises(InputError, match="add up"):
        simulate_trait(genome.genotypes, heritability=0.95, population=genome.population)


def test_the_papers_designs_have_their_moments():
    data = {name: simulate_design(name, 20_000, 5, n_causal=3) for name in ("toeplitz", "binary", "structured")}
    lags = np.abs(np.subtract.outer(range(5), range(5)))
    np.testing.assert_allclose(np.cov(data["toeplitz"].X.T), 0.5**lags, atol=0.04)
    assert set(np.unique(data["binary"].X)) == {-1, 1}
    clusters = data["structured"].X[:, :2].reshape(2, -1, 2)
    np.testing.assert_allclose(clusters.mean(axis=1), [[-2, 1], [2, 1]], atol=0.04)
    np.testing.assert_allclose(clusters.var(axis=1), [[1 / 2, 1], [1, 1 / 3]], atol=0.04)
    for one in data.values():
        assert one.coefficients[0] == 1
        assert np.abs(one.coefficients).sum() == 3
        assert np.std(one.y - one.X @ one.coefficients) == pytest.approx(1, abs=0.02)
