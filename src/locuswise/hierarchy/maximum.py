"""Group tests by the largest statistic of the de-sparsified lasso or of ridge projection."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.hierarchy.correlations import Key
from locuswise.hierarchy.joint import Job
from locuswise.hierarchy.leave_out import Guarded
from locuswise.hierarchy.trees import fingerprint
from locuswise.hierarchy.twins import Twins
from locuswise.hierarchy.walk import GroupTest
from locuswise.inference.methods import Desparsified, Ridge
from locuswise.inference.scores import ScoreVectors


def _tests(method: type[Desparsified | Ridge], job: Job) -> Iterator[GroupTest]:
    shared, seed = list[ScoreVectors](), job.settings.seed
    for model, local in job.models():
        projection = method(seed=seed).project(model, shared)
        yield Guarded(Maximum(local.testable, job.twins, partial(projection.group_p, seed=seed)), local)


desparsified_tests, ridge_tests = partial(_tests, Desparsified), partial(_tests, Ridge)


@dataclass(frozen=True)
class Maximum:
    """A `GroupTest` by the largest statistic in the group, whose plain p-value `group_p` gives."""

    testable: BoolArray
    twins: Twins
    group_p: Callable[[IntArray], float]
    _p_values: dict[Key, float] = field(default_factory=dict)

    def weight(self, members: IntArray) -> FloatArray:
        return np.array([float(len(members))])

    def p_value(self, members: IntArray, share: FloatArray) -> float:
        if (key := fingerprint(members)) not in self._p_values:
            self._p_values[key] = self.group_p(self.twins.expand(members))
        return min(1.0, self._p_values[key] / float(share[0]))
