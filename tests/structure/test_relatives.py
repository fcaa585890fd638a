"""Close pairs, and the mixed model's allowance for what families share."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2

import locuswise as lw
from locuswise.io import as_study
from locuswise.simulation import simulate_genome, simulate_trait
from locuswise.structure import adjust, population, relatives


@pytest.fixture(scope="module")
def families():
    return simulate_genome(600, 3000, chromosomes=5, siblings=0.8, sibship_size=4, missing=0.01, seed=1)


def test_the_close_pairs_are_the_siblings(families):
    kinship = adjust(as_study(families.genotypes)).structure.relatives.kinship.toarray()
    siblings = np.equal.outer(families.family, families.family)
    assert (kinship[siblings] > 0).mean() > 0.99
    assert (kinship[~siblings] > 0).mean() < 1e-3
    assert kinship[siblings & ~np.eye(600, dtype=bool)].mean() / np.diag(kinship).mean() == pytest.approx(0.5, abs=0.05)


def test_some_samples_relatives_stand_for_all(monkeypatch, families):
    def total():
        return adjust(as_study(families.genotypes)).structure.relatives.kinship.sum()

    whole = total()
    monkeypatch.setattr(relatives, "_ANCHORS", 300)
    assert total() == pytest.approx(whole, rel=0.05)


def test_the_factor_is_the_ratio_of_quadratic_form_to_trace(families):
    y = simulate_trait(families.genotypes, n_causal=0, family=families.family, family_variance=0.4, seed=1).values
    adjustment = adjust(as_study(families.genotypes, y))
    block, phi = adjustment.blocks[0], adjustment.structure.relatives.kinship.toarray()
    null, design = adjustment.null(adjustment.responses[0], block), adjustment.design(np.arange(600), block)
    inverse = np.linalg.inv(np.eye(600) + null.ratio * adjustment.structure.kinship(block))
    P = inverse - inverse @ design @ np.linalg.solve(design.T @ inverse @ design, design.T @ inverse)
    expected = (P @ y) @ phi @ (P @ y) / (y @ P @ y / null.dof) / np.trace(P @ phi)
    assert expected > 1.1
    assert adjustment.structure.relatives.distant < 0.1
    assert null.inflation == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("distribution", ["normal", "binary"])
def test_a_shared_environment_inflates_only_the_textbook_test(monkeypatch, families, distribution, streamed):
    monkeypatch.setattr(population, "_MOST_STORED", 0 if streamed else 10_000)
    options = {"n_causal": 0, "family": families.family, "family_variance": 0.7, "distribution": distribution}
    traits = pl.DataFrame({str(i): simulate_trait(families.genotypes, seed=i, **options).values for i in range(4)})
    guarded, textbook = (
        chi2.isf(lw.scan(families.genotypes, traits, transform=transform).table["p_value"].drop_nulls(), 1).mean()
        for transform in ("auto", "none")
    )
    assert textbook > 1.1
    assert guarded == pytest.approx(1, abs=0.08)


def test_the_mice_have_distant_relatives_too(shared):
    found = adjust(as_study(lw.read_genotypes(shared / "data/mice/mice.bed"))).structure.relatives
    assert 0.15 < found.distant < 0.4
