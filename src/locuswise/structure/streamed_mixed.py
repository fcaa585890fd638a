"""The mixed model for too many samples to factorise the kinship: a calibrated score test, as in BOLT-LMM and SAIGE.

Conjugate gradients give Py without each block, and so every variant's exact score x'Py. Its variance x'Px is taken as a
constant times what it would be with no random effect, and that constant is measured on a few variants.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.errors import ConvergenceError
from locuswise.parallel import map_blocks
from locuswise.progress import Advance
from locuswise.stats.krylov import Multiply, conjugate_gradients, restricted_ratio
from locuswise.stats.linear import orthonormal_basis, residualise
from locuswise.stats.logistic import fit_logistic, mean_and_weight
from locuswise.stats.null import RATIO_BOUNDS, NullModel, working_response
from locuswise.stats.response import Response
from locuswise.stats.whitening import Whitening
from locuswise.structure.relatives import Relatives, random_signs
from locuswise.structure.streamed_grams import StreamedGrams

_PROBES = 23
_SOLVED, _ROUGHLY_SOLVED = 5e-3, 5e-2  # a quadratic form's error is the square of its solution's
_CALIBRATION_VARIANTS = 24


class Setting(NamedTuple):
    """A trait as one block tests it. `factors` turn the parts' Gram matrices into the kinship without the block.

    The design is made when it is needed, as all blocks' together would be the largest thing in memory.
    """

    response: Response
    design: Callable[[], FloatArray]
    factors: FloatArray
    columns: IntArray


class Solution(NamedTuple):
    """A setting's fit: τ, x'Px over its value with no random effect, the null model's `inflation`, and Py or, for a
    binary trait, the predictor.
    """

    ratio: float
    calibration: float
    inflation: float
    fitted: FloatArray


@dataclass(frozen=True)
class _System:
    """(I + τ·S K S) on the whitened response, with the whitened design projected out. S is `scale` on `rows`."""

    rows: IntArray
    roots: FloatArray
    scale: FloatArray | float
    basis: FloatArray
    values: FloatArray
    factors: FloatArray

    @classmethod
    def of(cls, setting: Setting, predictor: FloatArray | None) -> "_System":
        response = setting.response
        values, roots = response.values, _roots(response)
        if predictor is not None:
            values, roots = working_response(values, predictor)
        basis = orthonormal_basis(setting.design() * roots[:, None])
        scale = 1.0 if predictor is None else roots
        return cls(response.rows, roots, scale, basis, residualise(values * roots, basis), setting.factors)


def _roots(response: Response) -> FloatArray:
    return np.ones(len(response.rows)) if response.weights is None else np.sqrt(response.weights)


def _expected_solution(setting: Setting, system: _System, predictor: FloatArray) -> FloatArray:
    """At convergence the solution for a binary trait is its Pearson residual, which makes a good start."""
    pearson = (setting.response.values - mean_and_weight(predictor)[0]) / system.roots
    return residualise(pearson, system.basis)


class StreamedMixedModel:
    """Fits one trait in all its settings. `advance` is called after each pass over the genotypes."""

    def __init__(self, grams: StreamedGrams, advance: Advance) -> None:
        self._grams, self._advance, self._n = grams, advance, grams.matrix.shape[0]

    def fit(self, settings: Sequence[Setting], relatives: Relatives | None) -> list[Solution]:
        """The first setting leaves nothing out, and gives τ for all."""
        whole = settings[0]
        if whole.response.kind == "binary":
            start = fit_logistic(whole.response.values, orthonormal_basis(whole.design())).predictor
            ratio, _, (start,) = self._quasi_likelihood([whole], [start], None)
            starts = [start[np.isin(whole.response.rows, setting.response.rows)] for setting in settings]
            _, systems, fitted = self._quasi_likelihood(settings, starts, ratio)
        else:
            systems = [_System.of(setting, None) for setting in settings]
            ratio = self._ratio(systems[0], whole.response)
            solved = self._solve(systems, ratio, [system.values for system in systems], _SOLVED)
            fitted = [system.roots * own for system, own in zip(systems, solved, strict=True)]
        calibrations = self._calibrate(settings, systems, ratio)
        inflation = self._inflation(relatives, settings, systems, ratio, fitted) if relatives else 1.0
        inflations = [1.0] + [inflation] * (len(settings) - 1)
        return [Solution(ratio, *own) for own in zip(calibrations, inflations, fitted, strict=True)]

    def _quasi_likelihood(
        self, settings: Sequence[Setting], predictors: list[FloatArray], ratio: float | None
    ) -> tuple[float, list[_System], list[FloatArray]]:
        """Iterate on the working response. With no `ratio`, estimate it as well."""
        estimate = ratio is None
        for step in range(100):
            systems = [_System.of(*pair) for pair in zip(settings, predictors, strict=True)]
            last = ratio
            if ratio is None or (estimate and step < 10):
                ratio = self._ratio(systems[0], settings[0].response)
            start = (
                [_expected_solution(*job) for job in zip(settings, systems, predictors, strict=True)] if step else None
            )
            solved = self._solve(systems, ratio, [system.values for system in systems], _SOLVED / 2, start)
            distance = 0.0
            for i, (setting, system) in enumerate(zip(settings, systems, strict=True)):
                change = (
                    working_response(setting.response.values, predictors[i])[0]
                    - solved[i] / system.roots
                    - predictors[i]
                )
                change[system.roots < 1e-4] = 0  # samples that the covariates separate stay where they are
                distance = max(distance, np.sqrt(np.average(change**2, weights=system.roots**2)))
                predictors[i] = predictors[i] + np.clip(change, -3, 3)
            if distance < 0.02 and last is not None:
                return ratio, systems, predictors
        raise ConvergenceError("the logistic mixed model did not converge; try --correction loco.")

    def _ratio(self, system: _System, response: Response) -> float:
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(system.rows), _PROBES))
        probes = self._scattered([system] * _PROBES, list(residualise(signs, system.basis).T))
        return restricted_ratio(
            self._multiplier([system] * (_PROBES + 1)),
            self._scattered([system], [system.values])[0],
            probes,
            len(system.rows) - system.basis.shape[1],
            RATIO_BOUNDS[response.kind],
            known_dispersion=response.kind == "binary",
        )

    def _calibrate(self, settings: Sequence[Setting], systems: Sequence[_System], ratio: float) -> list[float]:
        """One constant for the autosomes. Where it varies between variants, it is raised to keep the far tail right.

        A relative spread s in the variance multiplies the tail at χ² = 30 by exp(112 s²), which 7.5 s² more undoes.
        Sex chromosomes and MT are inherited otherwise, and each has a constant of its own.
        """
        rng, sizes = np.random.default_rng(0), np.array([len(setting.columns) for setting in settings])
        apart = np.array([not np.any(self._grams.weights[setting.columns]) for setting in settings]) & (sizes > 0)
        groups = [[i] for i in np.flatnonzero(apart)] + [list(np.flatnonzero(~apart))]
        chosen: list[tuple[int, int]] = []
        variants = []
        for group, members in enumerate(groups):
            if total := sizes[members].sum():
                for i in rng.choice(
                    members, _CALIBRATION_VARIANTS // (2 if apart[members[0]] else 1), p=sizes[members] / total
                ):
                    view = self._grams.matrix.take(columns=rng.choice(settings[i].columns, 1)).take(
                        rows=systems[i].rows
                    )
                    variants.append(residualise(view.centred(slice(None))[0] * systems[i].roots, systems[i].basis))
                    chosen.append((group, i))
        solved = self._solve([systems[i] for _, i in chosen], ratio, variants, _ROUGHLY_SOLVED)
        calibrations = np.ones(len(settings))
        for group, members in enumerate(groups):
            own = [
                x @ s / (x @ x)
                for (g, _), x, s in zip(chosen, variants, solved, strict=True)
                if g == group and x @ x > 1e-9
            ]
            if own:
                calibrations[members] = min(np.mean(own) + 7.5 * np.var(own) / np.mean(own), 1)
        return list(calibrations)

    def _inflation(
        self,
        relatives: Relatives,
        settings: Sequence[Setting],
        systems: Sequence[_System],
        ratio: float,
        fitted: Sequence[FloatArray],
    ) -> float:
        """One `variance_factor` for all blocks, from the autosomes, which take turns with the random vectors."""
        response = settings[0].response
        autosomes = [i for i, setting in enumerate(settings) if not setting.factors.all()] or [0]
        signs = random_signs(len(response.rows))
        turns = list(islice(cycle(autosomes), len(signs)))
        if response.kind == "binary":
            pulled = np.array([response.values - mean_and_weight(fitted[i])[0] for i in turns])
        else:
            dof, centred = len(response.rows) - systems[0].basis.shape[1], response.values - response.values.mean()
            pulled = np.array([fitted[i] * np.sqrt(dof / (fitted[i] @ centred)) for i in turns])
        right = [residualise(z * systems[i].roots, systems[i].basis) for z, i in zip(signs, turns, strict=True)]
        solved = self._solve([systems[i] for i in turns], ratio, right, _ROUGHLY_SOLVED)
        images = np.array([own * systems[i].roots for own, i in zip(solved, turns, strict=True)])
        times = partial(relatives.times, response.rows)
        pairs = (pulled, times(pulled)), (images, times(signs)), (images, signs)
        observed, expected, independent = (float(np.vdot(*pair)) for pair in pairs)
        return relatives.variance_factor(observed, expected, independent, response.kind)

    def _solve(
        self,
        systems: Sequence[_System],
        ratio: float,
        right: Sequence[FloatArray],
        tolerance: float,
        start: Sequence[FloatArray] | None = None,
    ) -> list[FloatArray]:
        begun = None if start is None else self._scattered(systems, start)
        solved = conjugate_gradients(
            self._multiplier(systems), ratio, self._scattered(systems, right), tolerance, begun
        )
        return [own[system.rows] for system, own in zip(systems, solved, strict=True)]

    def _scattered(self, systems: Sequence[_System], vectors: Sequence[FloatArray]) -> FloatArray:
        """One row for each vector over all the study's samples, with zeros outside its system's."""
        rows = np.zeros((len(systems), self._n))
        for row, system, vector in zip(rows, systems, vectors, strict=True):
            row[system.rows] = vector
        return rows

    def _multiplier(self, systems: Sequence[_System]) -> Multiply:
        def multiply(rows: FloatArray, numbers: IntArray) -> FloatArray:
            active = [systems[i] for i in numbers]
            scaled = self._scattered(active, [row[own.rows] * own.scale for row, own in zip(rows, active, strict=True)])
            factors = np.column_stack([own.factors for own in active])
            images = np.array(self._grams.times(scaled.T, factors, rough=True).T, np.float64, order="C")
            self._advance()
            pairs = list(zip(images, active, strict=True))
            return self._scattered(
                active,
                map_blocks(lambda pair: residualise(pair[0][pair[1].rows] * pair[1].scale, pair[1].basis), pairs),
            )

        return multiply


def calibrated_null(response: Response, design: FloatArray, solution: Solution) -> NullModel:
    """A null model whose whitening only scales each sample, and whose scores are those of the mixed model.

    `design` may hold more than the fit had, such as variants to condition on.
    """
    ratio, calibration, inflation, fitted = solution
    solved: FloatArray
    if response.kind == "binary":
        predictor = fit_logistic(response.values, orthonormal_basis(design), offset=fitted).predictor
        mean, weight = mean_and_weight(predictor)
        roots, solved = np.sqrt(calibration * weight), response.values - mean
    else:
        roots, solved = np.sqrt(calibration) * _roots(response), fitted
    model = replace(NullModel.whitened(solved / roots**2, design, Whitening(roots), ratio), inflation=inflation)
    if response.kind == "binary":
        return replace(model, cases=response.values, predictor=predictor)
    explained = np.sum((solved / roots) ** 2) - model.residual_squares
    return replace(model, known_squares=float((response.values - response.values.mean()) @ solved - explained))
