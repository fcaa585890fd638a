"""The multi-split group test (Mandozzi & Bühlmann 2016): select on one half, and F-test groups on the other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import fdtrc

from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.hierarchy.correlations import Key
from locuswise.hierarchy.trees import fingerprint
from locuswise.stats.multiplicity import aggregate_splits

# Selected variables may be collinear in the other half. This much ridge lets each of them count for nothing given the
# rest, while a group that holds them all keeps its evidence.
_RIDGE = 1e-10


class Split(NamedTuple):
    """Least squares on the `selected` variables in one test half, on `dof` residual degrees of freedom."""

    selected: IntArray
    estimates: FloatArray
    covariance: FloatArray
    dof: int

    @classmethod
    def fit(cls, selected: IntArray, whitened: FloatArray, residual: FloatArray, dof: int) -> "Split":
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

    def wald(self, places: IntArray) -> float:
        """The partial F statistic of the variables at these ascending places, times their number."""
        estimates = self.estimates[places]
        _, solved, failed = lapack.dposv(self.covariance[places[:, None], places], estimates, lower=True)
        return 0.0 if failed else float(estimates @ solved)


class MultiSplit:
    """A `GroupTest` whose weights are the numbers of a group's variables that each split selected."""

    def __init__(self, testable: BoolArray, splits: Sequence[Split]) -> None:
        self.testable, self._splits = testable, splits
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
        counts = np.count_nonzero(places >= 0, axis=1)
        used = np.flatnonzero(counts).tolist()
        statistics = np.array([self._splits[i].wald(places[i, -counts[i] :]) for i in used])
        p_values = np.ones(len(places))
        p_values[used] = fdtrc(counts[used], [self._splits[i].dof for i in used], statistics / counts[used])
        return p_values
