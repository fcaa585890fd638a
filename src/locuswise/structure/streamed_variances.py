"""The variance of the streamed mixed model's scores, from a few variants and random vectors.

A block's x'Px is taken as a constant times what it would be with no random effect. The constant grows a little with the
share of the kinship that the block leaves out, and random vectors measure that trend.
"""

from collections.abc import Sequence

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.stats.linear import residualise
from locuswise.structure.relatives import SMALLEST_FACTOR, Relatives, random_signs
from locuswise.structure.streamed_equations import OverSamples, System
from locuswise.study import TraitType

_SOLVED = 5e-2  # a quadratic form's error is the square of its solution's
_VARIANTS = 12  # at first; with as many random vectors they are one panel of the kernels
_KNOWN_WITHIN = 0.005  # a constant's standard error, above which twice as many variants more are taken


class Variances:
    """For `systems` that test their `columns`. The first system leaves nothing out, and tests none."""

    def __init__(
        self,
        equations: OverSamples,
        systems: Sequence[System],
        columns: Sequence[IntArray],
        ratio: float,
        relatives: Relatives | None,
    ) -> None:
        self._equations, self._systems, self._columns, self._ratio = equations, systems, columns, ratio
        self._relatives, self._rng = relatives, np.random.default_rng(0)
        # Sex chromosomes and MT are inherited otherwise, and each has a constant of its own.
        apart = np.array([len(own) and not equations.grams.weights[own].any() for own in columns], bool)
        sizes = np.array([len(own) for own in columns]) * ~apart
        evenly = np.searchsorted(sizes.cumsum(), sizes.sum() * (np.arange(_VARIANTS) + 0.5) / _VARIANTS)
        groups = [(~apart, evenly)] if sizes.any() else []
        groups += [(np.arange(len(systems)) == i, np.full(_VARIANTS, i)) for i in np.flatnonzero(apart)]

        self._signs = random_signs(len(systems[0].rows))
        self._turns = np.resize([i * (len(systems[i].rows) == len(systems[0].rows)) for i in evenly], len(self._signs))
        self._turns[1::4] = 0  # so that the trend need not be extrapolated to the first system
        owners = np.array([i for _, drawn in groups for i in drawn], int)
        probes = [
            residualise(z * systems[i].roots, systems[i].basis) for z, i in zip(self._signs, self._turns, strict=True)
        ]
        variants = self._variants(owners)
        solved = self._solve(np.r_[self._turns, owners], probes + variants)
        self._images = np.array([own * systems[i].roots for own, i in zip(solved, self._turns, strict=False)])
        self._trend = self._fitted_trend(_shrinkage(probes, solved[: len(probes)]))

        self.calibrations = np.ones(len(systems))
        first = (_shrinkage(variants, solved[len(probes) :]) / self._trend[owners]).reshape(-1, _VARIANTS)
        for (members, drawn), found in zip(groups, first, strict=True):
            self.calibrations[members] = np.minimum(self._constant(drawn, found) * self._trend[members], 1)

    def inflations(self, pulled: Sequence[FloatArray], kind: TraitType) -> FloatArray:
        """Each system's `variance_factor`, from its Py / σ.

        All have the first one's τ, although a block with large effects leaves them to the residual. For a quantitative
        trait, only the first is therefore raised to 1, or set to 1 with no `relatives`, and the others move with it.
        """
        if kind == "binary" and not self._relatives:
            return np.ones(len(pulled))
        rows, scale = self._systems[0].rows, self._trend / self._trend[self._turns].sum()
        relatives = self._relatives or Relatives.none(self._equations.grams.matrix.shape[0])
        expected, independent = (np.vdot(self._images, z) for z in (relatives.times(rows, self._signs), self._signs))
        factors = np.empty(len(pulled))
        for i, own in enumerate(pulled):
            if len(own) < len(rows):
                factors[i] = factors[0]
            else:
                observed = own @ relatives.times(rows, own[None])[0]
                factors[i] = relatives.variance_factor(observed, expected * scale[i], independent * scale[i])
        if kind == "quantitative" and (factors[0] < 1 or not self._relatives):
            factors += 1 - factors[0]
        factors[0] = 1
        return np.maximum(factors, SMALLEST_FACTOR["binary"])

    def _fitted_trend(self, shrinkages: FloatArray) -> FloatArray:
        """Each system's tr(P) over the mean of those probed. It is drawn to 1 where its slope is within chance."""
        traces = self._equations.grams.traces
        shares = np.array([traces[system.factors == 0].sum() for system in self._systems]) / traces.sum()
        shares -= shares[self._turns].mean()
        x, y = shares[self._turns], shrinkages / shrinkages.mean() - 1
        if x @ x < 1e-12 or not x @ y:
            return np.ones(len(shares))
        slope = x @ y / (x @ x)
        noise = np.sum((y - slope * x) ** 2) / (len(x) - 2) / (x @ x)
        return np.asarray(np.exp(slope * max(1 - noise / slope**2, 0) * shares))

    def _constant(self, drawn: IntArray, found: FloatArray) -> float:
        """Where it varies between variants, it is raised to keep the far tail right.

        A relative spread s in the variance multiplies the tail at χ² = 30 by exp(112 s²), which 7.5 s² more undoes.
        """
        if not np.std(found) <= _KNOWN_WITHIN * np.sqrt(len(found)) * np.mean(found):
            variants = self._variants(drawn := np.tile(drawn, 2))
            found = np.r_[found, _shrinkage(variants, self._solve(drawn, variants)) / self._trend[drawn]]
        found = found[~np.isnan(found)]
        return float(found.mean() + 7.5 * found.var() / found.mean()) if len(found) else np.inf

    def _variants(self, owners: IntArray) -> list[FloatArray]:
        """A random one of each of these systems', whitened."""
        variants, matrix = [], self._equations.grams.matrix
        for i in owners:
            system = self._systems[i]
            view = matrix.take(columns=self._rng.choice(self._columns[i], 1)).take(rows=system.rows)
            variants.append(residualise(view.centred(slice(None))[0] * system.roots, system.basis))
        return variants

    def _solve(self, owners: IntArray, vectors: list[FloatArray]) -> list[FloatArray]:
        return self._equations.solve([self._systems[i] for i in owners], self._ratio, vectors, _SOLVED).residuals


def _shrinkage(vectors: Sequence[FloatArray], solved: Sequence[FloatArray]) -> FloatArray:
    """v'Pv / v'v, or NaN where the design explains v."""
    return np.array([v @ own / (v @ v) if v @ v > 1e-9 else np.nan for v, own in zip(vectors, solved, strict=True)])
