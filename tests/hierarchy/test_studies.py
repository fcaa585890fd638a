from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

import locuswise as lw
from locuswise.hierarchy.matching import Union
from locuswise.hierarchy.studies import combine_p_values

MODEL = {"n_pcs": 2, "correction": "psc"}


def part(genotypes, rows, columns):
    matrix = genotypes.matrix.take(rows=rows, columns=columns)
    return replace(genotypes, matrix=matrix, samples=genotypes.samples[rows], variants=genotypes.variants[columns])


@pytest.fixture(scope="module")
def studies():
    """Both have variants 100 and 500; only the first has 301. The second spells chromosomes and names its own way."""
    genotypes = lw.simulate_genome(900, 600, chromosomes=3, min_frequency=0.2, seed=2).genotypes
    causes = genotypes.matrix.centred(np.array([100, 301, 500]))
    y = 0.8 * (causes / causes.std(axis=1, keepdims=True)).sum(axis=0) + np.random.default_rng(0).standard_normal(900)
    first = part(genotypes, np.arange(500), np.flatnonzero(np.arange(600) % 7 != 6))
    second = part(genotypes, np.arange(500, 900), np.flatnonzero(np.arange(600) % 10 != 1)[::-1])
    renamed = second.variants.with_columns(chromosome="chr" + pl.col("chromosome"), variant="b_" + pl.col("variant"))
    second = replace(second, variants=renamed)
    return [first, second], [y[:500], y[500:]]


@pytest.mark.parametrize("rule", ["tippett", "stouffer"])
def test_the_rules_equal_scipys(rule):
    p_values, samples = np.array([1e-5, 0.3, 0.02]), np.array([100, 400, 900])
    expected = stats.combine_pvalues(p_values, rule, weights=np.sqrt(samples) if rule == "stouffer" else None).pvalue
    assert combine_p_values(p_values, samples, rule) == pytest.approx(expected)


def test_variants_match_on_their_place_whatever_they_are_called(studies):
    union = Union.of(studies[0])
    assert len(union.variants) == len(
        {*studies[0][0].variants["variant"], *studies[0][1].variants["variant"].str.slice(2)}
    )
    assert union.variants["chromosome"].n_unique() == 3
    names = [
        study.variants["variant"].gather(columns[union.shared])
        for study, columns in zip(studies[0], union.columns, strict=True)
    ]
    assert len(union.shared) > 400
    assert ("b_" + names[0]).to_list() == names[1].to_list()


@pytest.mark.parametrize("options", [{"combine": "tippett", "tree": "position"}, {"combine": "stouffer"}])
def test_causes_are_found_in_both_studies_or_one(studies, options):
    result = lw.hierarchical_meta_test(*studies, **MODEL, **options)
    assert {"snp101", "snp302", "snp501"} <= set(result.members["variant"])
    assert result.groups["size"].min() < 20


def test_stouffers_rule_gains_on_each_study_alone(studies):
    together = lw.hierarchical_meta_test(*studies, **MODEL, combine="stouffer").nodes["p_value"][0]
    assert together < 1e-3 * min(
        lw.hierarchical_test(*study, **MODEL).nodes["p_value"][0] for study in zip(*studies, strict=True)
    )


def test_traits_match_on_their_names(studies):
    genotypes, (first, second) = studies
    noise = np.random.default_rng(1).standard_normal(500)
    result = lw.hierarchical_meta_test(genotypes, [{"a": noise, "b": first}, {"b": second, "a": noise[:400]}], **MODEL)
    assert set(result.groups["trait"]) == {"b"}
    with pytest.raises(lw.InputError, match="no trait in common"):
        lw.hierarchical_meta_test(genotypes, [{"a": noise, "b": first}, {"c": second}], **MODEL)


def test_studies_that_cannot_be_combined_are_refused(studies):
    (first, _), (y, _) = studies
    moved = replace(first, variants=first.variants.with_columns(pl.col("base_pair_location") + 5))
    with pytest.raises(lw.InputError, match="one assembly"):
        lw.hierarchical_meta_test([first, moved], [y, y], **MODEL)
    with pytest.raises(lw.InputError, match="share 500 samples"):
        lw.hierarchical_meta_test([first, first], [y, y], **MODEL, combine="stouffer")
    with pytest.raises(lw.InputError, match="at least two studies"):
        lw.hierarchical_meta_test([first], [y], **MODEL)
    with pytest.raises(lw.InputError, match="one entry for each study"):
        lw.hierarchical_meta_test([first, first], y)
