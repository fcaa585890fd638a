"""The group tests that rest on a fit of the whole joint model: multi-split, and the projections' maximum tests."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.hierarchy.correlations import Key
from locuswise.hierarchy.multi_split import MultiSplit, Split
from locuswise.hierarchy.trees import fingerprint
from locuswise.hierarchy.twins import Twins
from locuswise.hierarchy.walk import GroupTest
from locuswise.inference import splitting
from locuswise.inference.methods import Desparsified, Method, Ridge
from locuswise.inference.model import JointModel, joint_models
from locuswise.inference.scores import Scores
from locuswise.parallel import map_blocks
from locuswise.stats.linear import orthonormal_basis, residualise
from locuswise.structure import Adjustment, adjust


def joint_adjustment(adjustment: Adjustment) -> Adjustment:
    """The adjustment, unless `auto` chose it for measurements or a few variants, whose PCs are part of the model."""
    if adjustment.relatedness is None or Method().correction(adjustment.study, "auto") == "auto":
        return adjustment
    return adjust(adjustment.study, correction="none", transform=adjustment.transform)


def joint_tests(
    name: str, adjustment: Adjustment, testable: Sequence[BoolArray], twins: Twins, n_splits: int, seed: int
) -> Iterator[GroupTest]:
    """Each trait's test in turn. Every trait starts from the `seed`, whatever traits come with it."""
    shared: list[Scores] = []
    for model, mask in zip(joint_models(adjustment), testable, strict=True):
        if name == "multi-split":
            # A sixth of the samples, as long as the test half keeps a third of its degrees of freedom.
            n = model.design.shape[0]
            size = max(1, min(n // 6, 2 * (model.design.dof - n // 2) // 3))
            splits = splitting.first_to_enter_splits(model, n_splits, size, np.random.default_rng(seed))
            yield MultiSplit(mask, map_blocks(partial(_fit, model, twins), splits))
        else:
            projection = (Ridge if name == "ridge" else Desparsified)(seed=seed).project(model, shared)
            yield Maximum(mask, twins, partial(projection.group_p, seed=seed))


def _fit(model: JointModel, twins: Twins, split: splitting.Split) -> Split:
    basis = orthonormal_basis(model.design.covariates[split.rows])
    whitened = residualise(model.design.columns(split.variables).take(split.rows, axis=1).T, basis).T
    residual = residualise(model.response[split.rows], basis)
    return Split.fit(twins.representative[split.variables], whitened, residual, len(basis) - basis.shape[1])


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
