"""The leave-out group test, and the guard that it lends to the other tests."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.hierarchy.answers import Answers
from locuswise.hierarchy.chromosome import Chromosome, Chromosomes
from locuswise.hierarchy.explained import Explained, explain
from locuswise.hierarchy.trees import fingerprint, partition
from locuswise.hierarchy.walk import GroupTest

_BALANCED = 0.2  # how far from a half the share of cases may be


class LeaveOut:
    """A `GroupTest` of one trait. It remembers its answers, so a chromosome need only be `open` for new questions.

    `level` is the p-value at which a single variant is significant.
    """

    def __init__(self, chromosomes: Chromosomes, trait: int, level: float) -> None:
        self._chromosomes, self._trait = chromosomes, trait
        self.testable = chromosomes.testable[trait]
        self._sizes = chromosomes.sizes[trait]
        self._level = level / max(1, self._sizes.sum())
        self.open: dict[int, Chromosome] = {}
        self.answers = Answers()

    def weight(self, members: IntArray) -> FloatArray:
        return np.array([float(len(members))])

    def p_value(self, members: IntArray, share: FloatArray) -> float:
        """A group on several chromosomes takes its best part, by Bonferroni's rule weighted with their sizes."""
        limits = [(*part, share[0] * len(part[1]) / len(members)) for part in self._parts(members)]
        return min([1.0, *(self._part_p_value(block, part, limit) / limit for block, part, limit in limits)])

    def guard(self, members: IntArray, share: FloatArray) -> float:
        """The p-value where the group's lead has a proxy outside it, or a binary trait needs it; otherwise 0."""
        adjustment = self._chromosomes.adjustment
        response = adjustment.responses[self._trait]
        if response.kind == "binary" and (adjustment.kind.mixed or abs(response.values.mean() - 0.5) > _BALANCED):
            return self.p_value(members, share)
        if all(len(part) == self._sizes[block] for block, part in self._parts(members)):
            return 0.0
        lead = self.explained(members).lead
        block, part = next(part for part in self._parts(members) if lead in part[1])
        chromosome = self._chromosome(block)
        r_squared = chromosome.search.r_squared(chromosome.search.start, int(chromosome.places(np.array(lead))))
        closest = np.delete(r_squared, chromosome.places(part)).max(initial=0)
        return self.p_value(members, share) if closest > chromosome.evidence.thresholds[-1] else 0.0

    def explained(self, members: IntArray) -> Explained:
        parts = []
        for block, part in self._parts(members):
            if (key := fingerprint(part)) not in self.answers.explained:
                self.answers.explained[key] = explain(self._chromosome(block), part, self._level)
            parts.append(self.answers.explained[key])
        best, *others = sorted(parts, reverse=True)
        return best._replace(r_squared=min(1, best.r_squared + sum(p.r_squared for p in others if p.significant)))

    def _parts(self, members: IntArray) -> Iterator[tuple[int, IntArray]]:
        block_of = self._chromosomes.block_of
        for part in partition(members, block_of[members]):
            yield int(block_of[part[0]]), part

    def _part_p_value(self, block: int, members: IntArray, limit: float) -> float:
        """A part is never more significant for its size than its chromosome, so the null ones need not stay open."""
        fraction = len(members) / self._sizes[block]
        bound = self.answers.at_least.get(block, 0.0) * fraction
        if bound >= limit:
            return np.inf
        key = fingerprint(members)
        p_value, searched = self.answers.p_values.get(key, (np.inf, 0.0))
        if p_value == np.inf and limit > searched * (1 + 1e-9):
            p_value = self._chromosome(block).p_value(members, limit)
            self.answers.p_values[key] = p_value, limit
            if fraction == 1 and p_value >= limit:
                self.answers.at_least[block] = limit * (1 + 1e-9)
                del self.open[block]
        return p_value

    def _chromosome(self, block: int) -> Chromosome:
        if block not in self.open:
            [(_, self.open[block])] = self._chromosomes.build(block, [self._trait])
        return self.open[block]


@dataclass(frozen=True)
class Guarded:
    """A test that must also rule out the proxies of a group's lead.

    The lasso takes one of several variants in strong LD, often the wrong one, and the tests built on it then find
    that variant significant given the rest of the model. The guard keeps the walk from parting it from the cause.

    Least squares on a binary trait also errs when cases are rare, and among relatives, whose resemblance the logistic
    mixed model underestimates by a little in each of many directions. There the guard checks every group.
    """

    test: GroupTest
    local: LeaveOut

    @property
    def testable(self) -> BoolArray:
        return self.local.testable

    def weight(self, members: IntArray) -> FloatArray:
        return np.append(self.test.weight(members), len(members))

    def p_value(self, members: IntArray, share: FloatArray) -> float:
        p_value = self.test.p_value(members, share[:-1])
        return max(p_value, self.local.guard(members, share[-1:])) if p_value < 1 else 1.0
