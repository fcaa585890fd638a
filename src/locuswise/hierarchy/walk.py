"""The one walk down a tree, and the three ways in which it shares out the level.

Meinshausen (2008) gives each group a share in proportion to its weight. Shaffer's improvement lets a group whose only
sibling is a single variable use the share of both. Inheritance (Goeman & Finos 2012) adds that a branch in which
everything is rejected leaves its share to its nearest relatives.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Literal, Protocol

import numpy as np

from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.hierarchy.trees import Node

Procedure = Literal["inheritance", "shaffer", "meinshausen"]


class GroupTest(Protocol):
    """Tests, for one trait, that no variable in a group has an effect given all the others."""

    @property
    def testable(self) -> BoolArray:
        """Marks the variables that groups may hold."""

    def weight(self, members: IntArray) -> FloatArray:
        """The group's claim on the level, which adds up over its parts: its size, or a count for each sample split."""

    def p_value(self, members: IntArray, share: FloatArray) -> float:
        """The group's p-value divided by its share of the level, and at most 1. `share` is shaped like a weight."""


@dataclass(eq=False)
class Outcome:
    """A tested group. `p_value` is adjusted over the whole tree; only a rejected group has tested children."""

    node: Node
    members: IntArray
    weight: FloatArray
    p_value: float = 1.0
    rejected: bool = False
    children: list["Outcome"] = field(default_factory=list)
    extinct: bool = False
    share: FloatArray = field(init=False)

    @property
    def smallest(self) -> bool:
        """Whether this is rejected and none of its parts is."""
        return self.rejected and not any(child.rejected for child in self.children)

    def descendants(self) -> Iterator["Outcome"]:
        """This group and all those tested below it, each before its children."""
        stack = [self]
        while stack:
            yield (outcome := stack.pop())
            stack.extend(reversed(outcome.children))


def walk(tree: Node, test: GroupTest, *, alpha: float, procedure: Procedure, share: float = 1.0) -> Outcome:
    """Test from the top, with `share` of the level, and go down only where the parent is rejected.

    Groups are rejected in the order of their p-values, as in Holm's procedure, so the adjusted p-value of a rejected
    group is the smallest level at which it would be.
    """
    queue: list[tuple[float, int, Outcome]] = []
    tickets, parents = count(), dict[Outcome, Outcome]()

    def offer(outcome: Outcome, usable: FloatArray) -> None:
        outcome.p_value = test.p_value(outcome.members, usable)
        heapq.heappush(queue, (outcome.p_value, next(tickets), outcome))

    def distribute(ancestor: Outcome) -> None:
        for parent in ancestor.descendants():
            heirs = [child for child in parent.children if not (child.extinct and procedure == "inheritance")]
            total = np.maximum(sum(heir.weight for heir in heirs), np.finfo(float).tiny)
            for heir in heirs:
                heir.share = parent.share * heir.weight / total
                if not heir.rejected:
                    siblings = [other for other in parent.children[:3] if other is not heir]
                    implied = procedure != "meinshausen" and len(siblings) == 1 and len(siblings[0].members) == 1
                    offer(heir, parent.share if implied else heir.share)

    members = tree.members[test.testable[tree.members]]
    root = Outcome(tree, members, test.weight(members))
    root.share = np.full(len(root.weight), share)
    offer(root, root.share)
    level = 0.0
    while queue and queue[0][0] <= alpha:
        p_value, _, outcome = heapq.heappop(queue)
        if outcome.rejected:
            continue
        outcome.rejected = True
        outcome.p_value = level = max(level, p_value)
        outcome.children = _children(outcome, test)
        parents |= dict.fromkeys(outcome.children, outcome)
        while outcome in parents and all(child.extinct for child in outcome.children):
            outcome.extinct = True
            outcome = parents[outcome]
        distribute(outcome)
    return root


def _children(outcome: Outcome, test: GroupTest) -> list[Outcome]:
    """The nearest split below the group that parts its testable members."""
    parts = [(outcome.node, outcome.members)]
    while len(parts) == 1 and len(outcome.members) > 1:
        parts = [(node, node.members[test.testable[node.members]]) for node in parts[0][0].children]
        parts = [(node, members) for node, members in parts if len(members)]
    return [Outcome(node, members, test.weight(members)) for node, members in parts if len(parts) > 1]
