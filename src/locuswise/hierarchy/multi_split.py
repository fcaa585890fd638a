"""The multi-split group test (Mandozzi & Bühlmann 2016): select on one half, and F-test groups on the other.

The paper tests all of a group's selected variables together, and hundreds that entered by chance then drown one that
has an effect. If the group has no effect, any of its variables may leave the model, so the first 1, 4, 16, ... to have
entered are F-tested as well. Their order comes from the other half, and Bonferroni's rule pays for the number of tests.
"""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import fdtrc

from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.hierarchy.correlations import Key
from locuswise.hierarchy.joint import Job
from locuswise.hierarchy.leave_out import Guarded
from locuswise.hierarchy.trees import fingerprint
from locuswise.hierarchy.twins import Twins
from locuswise.hierarchy.walk import GroupTest
from locuswise.inference.model import JointModel
from locuswise.inference.splitting import Split, first_to_enter_splits
from locuswise.parallel import map_blocks
from locuswise.stats.linear import orthonormal_basis, residualise
from locuswise.stats.multiplicity import aggregate_splits

# Selected variables may be collinear in the other half. This much ridge lets each of them count for nothing given the
# rest, while a group that holds them all keeps its evidence.
_RIDGE = 1e-10


def multi_split_tests(job: Job) -> Iterator[GroupTest]:
    """The textbook's test has only the F-test of all of a group's selected variables, and no guard."""
    settings = job.settings
    for model, local in job.models():
        # A sixth of the samples, as long as the test half keeps a third of its degrees of freedom.
        n = model.design.shape[0]
        size = max(1, min(n // 6, 2 * (model.design.dof - n // 2) // 3))
        splits = first_to_enter_splits(model, settings.n_splits, size, np.random.default_rng(settings.seed))
        test = SplitTest(
            local.testable, map_blocks(partial(_fit, model, job.twins), splits), textbook=settings.textbook
        )
        yield test if settings.textbook else Guarded(test, local)


def _fit(model: JointModel, twins: Twins, split: Split) -> "HalfFit":
    basis = orthonormal_basis(model.design.covariates[split.rows])
    whitened = residualise(model.design.columns(split.variables).take(split.rows, axis=1).T, basis).T
    residual = residualise(model.response[split.rows], basis)
    return HalfFit.fit(twins.representative[split.variables], whitened, residual, len(basis) - basis.shape[1])


class HalfFit(NamedTuple):
    """Least squares on the `selected` variables, in their order of entry, in one test half that leaves `dof`."""

    selected: IntArray
    estimates: FloatArray
    covariance: FloatArray
    dof: int

    @classmethod
    def fit(cls, selected: IntArray, whitened: FloatArray, residual: FloatArray, dof: int) -> "HalfFit":
        """`whitened` has a row for each selected variable. It and `residual` are free of the covariates, on `dof`."""
        if not 0 < len(selected) < dof:
            return cls(selected[:0], np.empty(0), np.empty((0, 0)), 1)
        gram = whitened @ whitened.T
        norms = np.sqrt(np.maximum(np.diag(gram), _RIDGE * gram.max() + np.finfo(float).tiny))
        gram /= norms * norms[:, None]
        np.fill_diagonal(gram, 1 + _RIDGE)
        factor, _ = lapack.dpotrf(gram, lower=True)
        estimates, _ = lapack.dpotrs(factor, whitened @ residual / norms, lower=True)
        inverse, _ = lapack.dpotri(factor, lower=True)
        left = residual - (estimates / norms) @ whitened
        dof -= len(selected)
        return cls(selected, estimates, inverse * max(left @ left, _RIDGE * (residual @ residual)) / dof, dof)

    def wald(self, places: IntArray) -> FloatArray:
        """For the first 1, 2, ... variables at these ascending places: their partial F statistic, given the variables
        at all other places, times their number.
        """
        last_first = places[::-1]
        lower = self.covariance[last_first, last_first[:, None]]  # transposed, as only the lower triangle is filled
        factor, failed = lapack.dpotrf(lower, lower=True, clean=False)
        if failed:
            return np.zeros(len(places))
        return np.asarray(np.square(lapack.dtrtrs(factor, self.estimates[last_first], lower=True)[0])[::-1].cumsum())


class SplitTest:
    """A `GroupTest` whose weights are the numbers of a group's variables that each split selected."""

    def __init__(self, testable: BoolArray, splits: Sequence[HalfFit], *, textbook: bool = False) -> None:
        self.testable, self._splits, self._textbook = testable, splits, textbook
        self._ever = np.unique(np.concatenate([split.selected for split in splits]))
        self._is_ever = np.bincount(self._ever, minlength=len(testable)) > 0
        self._place = np.full((len(self._ever), len(splits)), -1, np.int32)
        for number, split in enumerate(splits):
            self._place[np.searchsorted(self._ever, split.selected), number] = np.arange(len(split.selected))
        self._p_values: dict[Key, FloatArray] = {}

    def weight(self, members: IntArray) -> FloatArray:
        return np.asarray(np.count_nonzero(self._places(members) >= 0, axis=0), float)

    def p_value(self, members: IntArray, share: FloatArray) -> float:
        if (key := fingerprint(members)) not in self._p_values:
            self._p_values[key] = self._f_tests(np.sort(self._places(members), axis=0).T)
        adjusted = np.divide(self._p_values[key], share, out=np.ones(len(share)), where=self._p_values[key] < share)
        return float(aggregate_splits(adjusted))

    def _places(self, members: IntArray) -> IntArray:
        """Where each split has each of the members that any selected, or −1."""
        return self._place[np.searchsorted(self._ever, members[self._is_ever[members]])]

    def _f_tests(self, places: IntArray) -> FloatArray:
        p_values = np.ones(len(places))
        for number, (split, own) in enumerate(zip(self._splits, places, strict=True)):
            if count := np.count_nonzero(own >= 0):
                sizes = np.array([count]) if self._textbook else _nested_sizes(count)
                statistics = split.wald(own[-count:])[sizes - 1]
                p_values[number] = min(1, len(sizes) * fdtrc(sizes, split.dof, statistics / sizes).min())
        return p_values


@cache
def _nested_sizes(count: int) -> IntArray:
    return np.array([*(size for size in 4 ** np.arange(8) if 2 * size <= count), count])
