"""The walk against the papers' definitions, applied by brute force to random small trees."""

import numpy as np
import pytest

from locuswise.hierarchy.trees import Node
from locuswise.hierarchy.walk import walk

PROCEDURES = ("meinshausen", "shaffer", "inheritance")


class Table:
    """Random p-values for every group, in each of some splits that select some variables; combined by their median."""

    def __init__(self, groups, size, splits, rng):
        self.testable = np.ones(size, bool)
        self.selected = rng.random((splits, size)) < (0.8 if splits > 1 else 1)
        self.raw = {group: 10 ** rng.uniform(-4, -1.2, splits) for group in groups}

    def weight(self, members):
        return self.selected[:, list(members)].sum(axis=1).astype(float)

    def p_value(self, members, share):
        usable = self.weight(members) > 0
        adjusted = np.where(usable, self.raw[frozenset(members)] / np.where(usable, share, 1), 1)
        return min(1, np.median(adjusted))


def random_tree(members, rng, children):
    cuts = rng.choice(np.arange(1, len(members)), min(len(members) - 1, rng.choice([1, 1, 2])), replace=False)
    parts = [random_tree(part, rng, children) for part in np.split(members, np.sort(cuts))] if len(cuts) else []
    children[frozenset(members)] = [frozenset(part.members) for part in parts]
    return Node(members, lambda: parts)


def oracle(children, table, alpha, procedure):
    """Sequential rejection (Goeman & Solari 2010), with the factors of Mandozzi & Bühlmann (2016)."""
    root = max(children, key=len)
    rejected = set()

    def share(group):
        ancestors = [other for other in children if group < other]
        weight = table.weight(group)
        if ancestors:
            siblings = [other for other in children[min(ancestors, key=len)] if other != group]
            single = len(siblings) == 1 and len(siblings[0]) == 1
            if single and (procedure == "shaffer" or (procedure == "inheritance" and siblings[0] not in rejected)):
                weight = weight + table.weight(siblings[0])
        result = weight / table.weight(root)
        for ancestor in ancestors if procedure == "inheritance" else []:
            alive = [c for c in children[ancestor] if any(g <= c and g not in rejected for g in children)]
            result = result * table.weight(ancestor) / sum(map(table.weight, alive))
        return result

    while True:
        ready = [g for g in children if g not in rejected and all(a in rejected for a in children if g < a)]
        with np.errstate(invalid="ignore", divide="ignore"):
            new = {group for group in ready if table.p_value(group, share(group)) <= alpha}
        if not new:
            return rejected
        rejected |= new


def problem(seed, splits):
    rng = np.random.default_rng(seed)
    children = {}
    tree = random_tree(rng.permutation(rng.integers(1, 10)), rng, children)
    table = Table(children, len(tree.members), splits, rng)
    table.selected[:, tree.members[0]] = True
    return tree, children, table


def rejections(tree, table, alpha, procedure):
    outcomes = walk(tree, table, alpha=alpha, procedure=procedure).descendants()
    return {frozenset(outcome.members): outcome.p_value for outcome in outcomes if outcome.rejected}


@pytest.mark.parametrize("splits", [1, 3])
@pytest.mark.parametrize("procedure", PROCEDURES)
def test_rejections_equal_the_oracle_and_p_values_are_the_smallest_levels_that_reject(procedure, splits):
    for seed in range(60):
        tree, children, table = problem(seed, splits)
        found = rejections(tree, table, 0.05, procedure)
        assert set(found) == oracle(children, table, 0.05, procedure)
        for level in set(found.values()):
            for alpha in level * (1 + 1e-9), level * (1 - 1e-9):
                assert {g for g, p in found.items() if p <= alpha} == oracle(children, table, alpha, procedure)


@pytest.mark.parametrize("splits", [1, 3])
def test_each_procedure_rejects_at_least_what_the_one_before_does_and_sometimes_more(splits):
    gains = np.zeros(2)
    for seed in range(200):
        tree, _, table = problem(seed, splits)
        plain, shaffer, inheritance = (set(rejections(tree, table, 0.05, procedure)) for procedure in PROCEDURES)
        assert plain <= shaffer <= inheritance
        gains += plain < shaffer, shaffer < inheritance
    assert gains.all()


def test_variables_that_are_not_testable_leave_the_tree():
    leaves = [Node(np.array([i]), list) for i in range(3)]
    tree = Node(np.arange(3), lambda: [Node(np.arange(2), lambda: leaves[:2]), leaves[2]])
    table = Table([frozenset(g) for g in ({0, 1}, {0}, {1})], 3, 1, np.random.default_rng(0))
    table.testable[2] = False
    assert set(rejections(tree, table, 0.5, "meinshausen")) == set(table.raw)
