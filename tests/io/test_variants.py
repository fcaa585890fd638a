"""Awkward variants, from the file to the scan."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import scipy.stats
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import locuswise as lw
from locuswise.io import as_study, read_result, write_table
from locuswise.simulation import simulate_genome, simulate_trait
from locuswise.structure import adjust

N = 200
TEXTBOOK = {"correction": "none", "transform": "none"}


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def from_bed(plink):
    """Genotypes from a .bed with these calls (NaN if missing), chromosomes, positions and names."""

    def read(calls, chromosomes=None, positions=None, names=None):
        count = len(calls)
        labels = (
            chromosomes or ["1"] * count,
            names or [f"v{at}" for at in range(count)],
            positions or range(1, count + 1),
        )
        bim = "".join(
            f"{chromosome} {name} 0 {position} A G\n" for chromosome, name, position in zip(*labels, strict=True)
        )
        rows = [[None if call != call else int(call) for call in row] for row in calls]
        fam = [f"f s{at} 0 0 {1 + at % 2} -9" for at in range(len(rows[0]))]
        return lw.read_genotypes(plink(fam, rows, bim=bim))

    return read


def test_missing_calls_take_the_mean_of_the_analysed_samples(from_bed, random):
    calls, y = random.binomial(2, 0.3, (2, N)).astype(float), random.normal(size=N)
    calls[0, :10] = calls[1, :40] = y[150:] = np.nan
    calls[0, 150:] = 2
    imputed, sparse = lw.scan(from_bed(calls), y, **TEXTBOOK).table.rows(named=True)
    x = calls[0, :150]
    expected = scipy.stats.linregress(np.where(np.isnan(x), np.nanmean(x), x), y[:150])
    assert_allclose(
        [imputed["beta"], imputed["effect_allele_frequency"]], [expected.slope, np.nanmean(x) / 2], rtol=1e-6
    )
    assert (imputed["n"], sparse["n"], sparse["beta"]) == (140, 110, None)
    assert "missing" in sparse["note"]


def test_variants_that_are_constant_or_rare_in_the_analysed_samples_get_a_reason(from_bed, random):
    calls, y = random.binomial(2, 0.3, (3, N)), random.normal(size=N)
    calls[:2, :100], calls[1, 0], y[100:] = 0, 1, np.nan
    table = lw.scan(from_bed(calls), y, **TEXTBOOK).table
    assert table["p_value"].is_null().to_list() == table["note"].is_not_null().to_list() == [True, True, False]
    assert table["effect_allele_frequency"][:2].to_list() == [0, 0.005]
    assert table["note"][0] != table["note"][1]


@pytest.mark.parametrize("binary", [False, True])
def test_a_variant_that_the_covariates_explain_has_no_effect(from_bed, random, binary):
    calls, y = random.binomial(2, 0.3, (2, N)), random.normal(size=N)
    table = lw.scan(from_bed(calls), y > 0 if binary else y, covariates=3.1 * calls[0] + 7, **TEXTBOOK).table
    assert table["beta"].is_null().to_list() == table["note"].is_not_null().to_list() == [True, False]


def test_traits_scanned_together_equal_traits_scanned_alone(from_bed, random):
    genotypes = from_bed(random.binomial(2, 0.3, (60, N)), list("123") * 20)
    traits = {name: np.where(random.random(N) < 0.2, np.nan, random.normal(size=N)) for name in "yz"}
    together = lw.scan(genotypes, traits, n_pcs=2)
    for name, values in traits.items():
        assert_frame_equal(together.traits[name].table, lw.scan(genotypes, values, n_pcs=2).table)


def test_identical_variants_with_one_name_and_position_end_in_one_group(from_bed, random):
    calls = random.binomial(2, 0.3, (80, N))
    calls[[11, 12]] = calls[10]
    genotypes = from_bed(calls, ["1"] * 40 + ["2"] * 40, [1000 * (at // 5) + 1 for at in range(80)], ["."] * 80)
    y = calls[10] + random.normal(size=N)
    result = lw.hierarchical_test(genotypes, y, n_pcs=0)
    assert result.groups["size"].to_list() == [3]
    assert result.members.sort("index")["variant", "index"].rows() == [(".", 10), (".", 11), (".", 12)]
    assert lw.scan(genotypes, y, n_pcs=0).table["variant"].to_list() == ["."] * 80


def test_chromosome_labels_are_text_sorted_naturally(from_bed, random):
    labels = ["chr10", "scaffold_12", "1A", "X", "MT", "0", "chr2", "scaffold_2"]
    calls = random.binomial(2, 0.3, (160, N))
    genotypes = from_bed(calls, [label for label in labels for _ in range(20)])
    y = calls[[5, 25, 125, 145]].sum(axis=0) + 0.5 * random.normal(size=N)
    table = lw.scan(genotypes, y, n_pcs=0).table
    assert table["chromosome"].unique(maintain_order=True).to_list() == labels
    assert not table["p_value"].has_nulls()
    groups = lw.hierarchical_test(genotypes, y, n_pcs=0).groups
    assert groups["chromosome"].to_list() == ["chr2", "chr10", "scaffold_2", "scaffold_12"]


def test_thousands_of_scaffolds_are_pooled(from_bed, random):
    genotypes = from_bed(random.binomial(2, 0.3, (2000, 40)), [f"scaffold_{at}" for at in range(2000)])
    blocks = adjust(as_study(genotypes, random.normal(size=40)), correction="loco", n_pcs=2).blocks
    assert 2 <= len(blocks) <= 50
    assert sum(len(block.columns) for block in blocks) == 2000


def test_variants_out_of_order_give_the_sorted_result(random):
    genotypes = simulate_genome(300, 600, chromosomes=3, populations=1, seed=3).genotypes
    y = simulate_trait(genotypes, n_causal=3, heritability=0.6, seed=3).values
    order = random.permutation(600)
    shuffled = replace(genotypes, matrix=genotypes.matrix.take(columns=order), variants=genotypes.variants[order])
    assert_frame_equal(
        *(lw.scan(shuffled, y, n_pcs=2).table, lw.scan(genotypes, y, n_pcs=2).table[order]), abs_tol=1e-3
    )
    groups, expected = (lw.hierarchical_test(each, y, n_pcs=2).groups for each in (shuffled, genotypes))
    assert len(expected) >= 2
    assert_frame_equal(groups.drop("lead_index"), expected.drop("lead_index"), rel_tol=1e-2)


def test_one_chromosome_never_falls_back_in_silence(from_bed, random):
    genotypes, y = from_bed(random.binomial(2, 0.3, (100, N))), random.normal(size=N)
    result = lw.scan(genotypes, y, n_pcs=2)
    assert result.correction in ("cpc", "lmm")
    assert result.reason
    with pytest.raises(lw.InputError, match="loco needs"):
        lw.scan(genotypes, y, correction="loco")


def test_a_p_value_below_the_smallest_double_is_exact_in_its_logarithm_and_never_zero(from_bed, random, tmp_path):
    calls = random.binomial(2, 0.3, (1, N))
    y = calls[0] + 0.001 * random.normal(size=N)
    write_table(lw.scan(from_bed(calls), y, **TEXTBOOK).table, tmp_path / "scan.tsv")
    row = read_result(tmp_path / "scan.tsv").row(0, named=True)
    fit, half = scipy.stats.linregress(calls[0], y), (N - 2) / 2
    # The leading term of the incomplete beta function, whose next is a millionth of it here.
    log_p = half * np.log(1 - fit.rvalue**2) - np.log(half) - scipy.special.betaln(half, 0.5)
    assert row["neg_log_10_p_value"] > 400
    assert_allclose(row["neg_log_10_p_value"], -log_p / np.log(10), rtol=1e-5)
    assert 0 < row["p_value"] < 1e-300


def test_separation_gives_firths_estimate_and_a_p_value_near_the_exact_one(from_bed):
    carrier, case = np.arange(N) < 8, np.arange(N) < 50
    row = lw.scan(from_bed([carrier.astype(int)]), case, **TEXTBOOK).table.row(0, named=True)
    # In a two-by-two table, Firth's estimate adds a half to each cell.
    assert_allclose(row["beta"], np.log(8.5 * 150.5 / (0.5 * 42.5)), rtol=1e-3)
    assert 0.1 < row["p_value"] / scipy.stats.fisher_exact([[8, 0], [42, 150]]).pvalue < 10


def test_clones_get_the_mixed_model(from_bed, random):
    calls = np.repeat(random.binomial(2, 0.3, (400, N // 4)), 4, axis=1)
    assert lw.scan(from_bed(calls, list("1234") * 100), random.normal(size=N)).correction == "lmm"


def test_a_component_that_is_one_long_region_does_not_erase_its_signal(from_bed, random):
    calls = random.binomial(2, 0.3, (900, N))
    inversion = random.binomial(2, 0.4, N)
    calls[:100] = np.where(random.random((100, N)) < 0.97, inversion, calls[:100])
    genotypes, y = from_bed(calls, [str(1 + at // 150) for at in range(900)]), inversion + random.normal(size=N)
    assert lw.scan(genotypes, y, correction="psc").table["p_value"][:100].min() > 1e-5
    assert lw.scan(genotypes, y).table["p_value"][:100].median() < 1e-8
    assert lw.hierarchical_test(genotypes, y).groups["chromosome"].to_list() == ["1"]


def test_variants_that_are_not_selected_change_nothing(from_bed, random, tmp_path):
    calls, y = random.binomial(2, 0.3, (90, N)), random.normal(size=N)
    labels = [name for name in "123" for _ in range(30)]
    expected = lw.scan(from_bed(calls[:60], labels[:60]), y, n_pcs=2).table
    from_bed(calls, labels)
    table = lw.scan(lw.read_genotypes(tmp_path / "g.bed", chr="1-2"), y, n_pcs=2).table
    assert_frame_equal(table[:60], expected)
    assert table[60:].select(pl.col("beta").count(), pl.col("note").unique()).rows() == [(0, "not selected")]
