from functools import partial

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage, to_tree
from scipy.spatial.distance import pdist

from locuswise.errors import InputError
from locuswise.hierarchy import trees
from locuswise.hierarchy.correlations import Correlations
from locuswise.matrix import DenseMatrix


def groups(tree, smallest=1):
    """Every node's members, checking on the way that children part their parent."""
    found, stack = set(), [tree]
    while stack:
        node = stack.pop()
        found.add(frozenset(node.members.tolist()))
        if len(node.members) > smallest:
            assert len(node.children) > 1
            assert sorted(np.concatenate([child.members for child in node.children])) == sorted(node.members)
            stack.extend(node.children)
    return found


def clumps(count, size, n=150, noise=0.2):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((n, count)).repeat(size, axis=1) + noise * rng.standard_normal((n, count * size))
    truth = {frozenset(range(start, start + size)) for start in range(0, count * size, size)}
    return values * rng.choice([-1, 1], count * size), truth


def reader(values):
    return Correlations([DenseMatrix(values)])


@pytest.mark.parametrize("build", [trees.by_ld, trees.by_correlation])
def test_a_small_tree_is_scipys_average_linkage_on_one_minus_r_squared(build):
    values, _ = clumps(8, 5, noise=1)
    merges = linkage(1 - (1 - pdist(values.T, "correlation")) ** 2, "average")
    expected = {frozenset(node.pre_order()) for node in to_tree(merges, rd=True)[1]}
    assert groups(build(np.arange(40), reader(values))) == expected
    assert groups(trees.from_linkage(np.arange(40), merges)) == expected


def test_a_long_chromosome_is_cut_between_its_ld_blocks():
    values, truth = clumps(90, 23)
    assert truth <= groups(trees.by_ld(np.arange(values.shape[1]), reader(values)))


def test_many_unmapped_variables_keep_their_clumps_without_a_large_correlation_matrix():
    values, truth = clumps(1200, 5, noise=0.1)
    asked = []

    class Watched(Correlations):
        def r_squared(self, members):
            asked.append(len(members))
            return super().r_squared(members)

    found = groups(
        trees.by_correlation(np.random.default_rng(1).permutation(6000), Watched([DenseMatrix(values)])), smallest=5
    )
    assert len(truth & found) > 0.99 * len(truth)
    assert max(asked) <= 1024


def test_positions_are_cut_at_wide_gaps_and_evenly_when_tied():
    assert frozenset({0, 1, 2}) in groups(trees.by_position(np.arange(8), np.array([1.0, 2, 3, 50, 51, 52, 53, 54])))
    assert frozenset(range(4)) in groups(trees.by_position(np.arange(8), np.full(8, np.nan)))


def test_nested_labels_come_before_the_clusters():
    pathway, gene = np.array([0, 1, 0, 1, 0, 0]), np.array([5, 6, 5, 5, 7, 7])
    tree = trees.from_labels(np.arange(6), [pathway, gene], partial(trees.by_position, positions=np.arange(6.0)))
    assert {g for g in groups(tree) if 1 < len(g) < 6} == {*map(frozenset, [(0, 2, 4, 5), (1, 3), (0, 2), (4, 5)])}


@pytest.mark.parametrize("merges", [[[0, 1, 1, 2]], [[0, 1, 1, 2], [1, 3, 1, 3]], [[0, 3, 1, 2], [1, 2, 1, 2]]])
def test_a_broken_linkage_is_refused(merges):
    with pytest.raises(InputError, match="not a linkage of the 3 variables"):
        trees.from_linkage(np.arange(3), np.array(merges, float))
