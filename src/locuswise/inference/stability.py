"""Stability selection (Meinshausen & Bühlmann 2010)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.inference.model import JointModel
from locuswise.inference.splitting import draw_halves
from locuswise.lasso import first_to_enter


@dataclass(frozen=True, eq=False)
class Stability:
    """The first `size` variables to enter the lasso on each half-sample, and the `bound` on false selections."""

    entries: list[IntArray]
    size: int
    bound: float

    @classmethod
    def of(
        cls, model: JointModel, count: int, expected_false: float, threshold: float, rng: np.random.Generator
    ) -> "Stability":
        """Take the largest size that keeps the expected number of false selections in bounds, but at least 1."""
        p = len(model.design.variables)
        size = max(1, int(np.sqrt(expected_false * p * (2 * threshold - 1))))
        design, response = (model.design, model.response) if model.cases is None else (model.plain, model.cases)
        halves = [half for half, _ in draw_halves(model, count, rng)]
        entries = first_to_enter(
            design, response, halves, size, logistic=model.cases is not None, label="Half-samples", name=model.key
        )
        return cls(entries, size, size**2 / (p * (2 * threshold - 1)))

    def frequencies(self, p: int) -> FloatArray:
        """How often each of the p variables entered."""
        return np.asarray(np.bincount(self._entered[0], minlength=p) / len(self.entries))

    def path(self, variable: int) -> FloatArray:
        """How often a variable was among the first 1, 2, ... to enter."""
        variables, ranks = self._entered
        return np.cumsum(np.bincount(ranks[variables == variable], minlength=ranks.max() + 1)) / len(self.entries)

    @cached_property
    def _entered(self) -> tuple[IntArray, IntArray]:
        return np.concatenate(self.entries), np.concatenate([np.arange(len(entry)) for entry in self.entries])
