"""Fit each trait's null model for each block, sharing between traits and blocks what can be shared."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.checkpoints import remembered
from locuswise.progress import stage
from locuswise.stats.linear import residualise
from locuswise.stats.null import NullModel, Start, fit_null
from locuswise.stats.response import Response, group_by_rows
from locuswise.stats.whitening import Kinship
from locuswise.structure.genome import Block
from locuswise.structure.relatives import FactorOfModels, Relatives
from locuswise.structure.streamed_equations import equations_of
from locuswise.structure.streamed_mixed import Setting, Solution, calibrated_null, fit_streamed

if TYPE_CHECKING:
    from locuswise.structure.adjustment import Adjustment

_TRAITS_TO_SHARE_EIGENVECTORS = 4


class Nulls:
    """Least squares or logistic regression on the adjustment's design."""

    def __init__(self, adjustment: "Adjustment") -> None:
        self._adjustment = adjustment

    def prepare(self) -> float:
        """Compute what all blocks share, and return the bytes that work on one block needs."""
        return 2000 * len(self._adjustment.study.covariates)

    def exact(self) -> "Nulls":
        """Models whose whitening is right for any combination of variants, and not only for each alone."""
        return self

    def fit(
        self, responses: Sequence[Response], block: Block | None, extras: Sequence[FloatArray | None]
    ) -> list[NullModel]:
        models: dict[int, NullModel] = {}
        for members in group_by_rows(responses):
            design, plain = self._adjustment.design(responses[members[0]].rows, block), None
            for i in members:
                response, extra = responses[i], extras[i]
                simple = response.kind == "quantitative" and response.weights is None and extra is None
                if plain and simple:
                    models[i] = replace(plain, residual=residualise(response.values, plain.basis))
                    continue
                models[i] = self._fit(response, design if extra is None else np.column_stack([design, extra]), block)
                if simple and not models[i].ratio:
                    plain = models[i]
        return [models[i] for i in range(len(responses))]

    def _fit(self, response: Response, design: FloatArray, block: Block | None) -> NullModel:
        return fit_null(response.values, design, kind=response.kind, weights=response.weights)


def _relatives(adjustment: "Adjustment") -> Relatives | None:
    return adjustment.structure.relatives if adjustment.allows_for_relatives else None


class _Shared(NamedTuple):
    """What the traits with the samples `rows` share on one block."""

    block: Block | None
    rows: IntArray
    kinship: Kinship
    factor: FactorOfModels | None


class MixedNulls(Nulls):
    """The mixed model, by factorising the kinship."""

    def __init__(self, adjustment: "Adjustment") -> None:
        super().__init__(adjustment)
        self._last_of_thread: dict[int, _Shared] = {}

    def prepare(self) -> float:
        _ = self._starts, _relatives(self._adjustment)
        self._last_of_thread.clear()
        return 20 * len(self._adjustment.study.covariates) ** 2

    def _fit(self, response: Response, design: FloatArray, block: Block | None) -> NullModel:
        return self._fit_from(self._starts.get(response.name), response, design, block)

    def _fit_from(self, start: Start | None, response: Response, design: FloatArray, block: Block | None) -> NullModel:
        _, _, kinship, factor = self._shared(response.rows, block)
        model = fit_null(
            response.values, design, kind=response.kind, weights=response.weights, kinship=kinship, start=start
        )
        return replace(model, inflation=factor(model)) if factor else model

    @cached_property
    def _starts(self) -> dict[str, Start]:
        """The fits with all variants. From there a block's takes a step or two, and depends on no other block's."""
        responses, starts = self._adjustment.responses, {}
        for response in (responses[i] for members in group_by_rows(responses) for i in members):
            model = self._fit_from(None, response, self._adjustment.design(response.rows), None)
            starts[response.name] = Start(model.ratio, model.predictor)
        return starts

    def _shared(self, rows: IntArray, block: Block | None) -> _Shared:
        """Each thread keeps its last, with its eigenvectors, as it goes through the traits of one block."""
        thread = threading.get_ident()
        last = self._last_of_thread.pop(thread, None)
        if last is None or last.block is not block or not np.array_equal(last.rows, rows):
            last, matrix = None, self._adjustment.structure.kinship(block)
            if len(rows) < len(matrix):
                matrix = matrix.take(rows, axis=0).take(rows, axis=1)
            users = sum(r.kind == "quantitative" and np.array_equal(r.rows, rows) for r in self._adjustment.responses)
            kinship = Kinship(matrix, shared=users >= _TRAITS_TO_SHARE_EIGENVECTORS)
            relatives = _relatives(self._adjustment) if block else None
            last = _Shared(block, rows, kinship, FactorOfModels(relatives, rows) if relatives else None)
        self._last_of_thread[thread] = last
        return last


class StreamedMixedNulls(Nulls):
    """The mixed model by conjugate gradients, in which all of a trait's blocks share each pass over the genotypes."""

    def prepare(self) -> float:
        _ = self._solutions
        return super().prepare()

    def exact(self) -> Nulls:
        return MixedNulls(self._adjustment)

    def _fit(self, response: Response, design: FloatArray, block: Block | None) -> NullModel:
        return calibrated_null(response, design, self._solutions[response.name][block])

    @cached_property
    def _solutions(self) -> dict[str, dict[Block | None, Solution]]:
        return {response.name: self._solve(response) for response in self._adjustment.responses}

    def _solve(self, response: Response) -> dict[Block | None, Solution]:
        adjustment, structure = self._adjustment, self._adjustment.structure
        subsets = {
            block: own for block in (None, *adjustment.blocks) if (own := adjustment.restricted(response, block))
        }

        def fit() -> list[FloatArray]:
            testable, settings = adjustment.testable(response), []
            for block, own in subsets.items():
                columns = np.empty(0, np.intp) if block is None else block.columns[testable[block.columns]]
                design = partial(adjustment.design, own.rows, block)
                settings.append(Setting(own, design, structure.kinship_factors(block), columns))
            with stage(f"Mixed model of {response.name}") as advance:
                solutions = fit_streamed(equations_of(structure, advance), settings, _relatives(adjustment))
            return [np.hstack(solution) for solution in solutions]

        saved = remembered(f"mixed model {structure.name} {response.name}", fit)
        return {block: Solution(own[0], own[1], own[2], own[3:]) for block, own in zip(subsets, saved, strict=True)}


def mixed_nulls(adjustment: "Adjustment") -> Nulls:
    """The mixed model, by the algorithm that the study's size allows."""
    return StreamedMixedNulls(adjustment) if adjustment.structure.streamed else MixedNulls(adjustment)
