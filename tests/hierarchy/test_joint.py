"""The group tests that rest on the lasso, on data with no map."""

import numpy as np
import pytest

import locuswise as lw
from locuswise import io
from locuswise.hierarchy import test_adjusted
from locuswise.structure import adjust

TESTS = ["multi-split", "desparsified", "ridge"]


def sets(result):
    return sorted(map(sorted, result.members.group_by("group").agg("index")["index"].to_list()))


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("binary", [False, True])
def test_a_lone_cause_is_found_alone_and_one_with_copies_or_close_proxies_together_with_those(test, binary):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400, 120))
    X[:, 5], X[:, 10] = -2 * X[:, 50], X[:, 80] + 0.02 * rng.standard_normal(400)
    y = X[:, [20, 50, 80]].sum(axis=1) + rng.standard_normal(400)
    result = lw.hierarchical_test(X, y > 0 if binary else y, test=test, n_splits=20, alpha=0.001)
    assert [group for group in sets(result) if 20 in group or 50 in group] == [[5, 50], [20]]
    assert all({10, 80} <= set(group) for group in sets(result) if not {20, 50} & set(group))
    assert len(result.groups) == 3 or test != "multi-split"  # a maximum test can miss the pair
    assert result.groups["chromosome"].is_null().all()


def test_studies_with_no_map_are_matched_on_their_names():
    rng = np.random.default_rng(1)
    X = [rng.standard_normal((150, size)) for size in (40, 60)]
    y = [X[0][:, 3] + rng.standard_normal(150), X[1][:, 55] + rng.standard_normal(150)]
    result = lw.hierarchical_meta_test(X, y, n_splits=20)
    assert result.test == "multi-split"
    assert sets(result) == [[3], [55]]


def test_riboflavin_shows_the_known_gene(shared):
    folder = shared / "data/riboflavin"
    result = test_adjusted(adjust(io.read_study(folder / "expression.csv.gz", pheno=folder / "production.csv")))
    assert result.test == "multi-split"
    assert result.groups["lead_variant"].to_list() == ["YXLD_at"]
