"""The mixed model for too many samples to factorise the kinship: a calibrated score test, as in BOLT-LMM and SAIGE.

Conjugate gradients give Py without each block, and so every variant's exact score x'Py. Its variance x'Px is taken as a
constant times what it would be with no random effect, and that constant is measured on a few variants.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.errors import ConvergenceError
from locuswise.stats.linear import orthonormal_basis, residualise
from locuswise.stats.logistic import fit_logistic, mean_and_weight
from locuswise.stats.null import NullModel, working_response
from locuswise.stats.response import Response
from locuswise.stats.whitening import Whitening
from locuswise.structure.relatives import Relatives
from locuswise.structure.streamed_equations import OverSamples, System
from locuswise.structure.streamed_variances import Variances

_SOLVED = 5e-3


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


def _system(setting: Setting, predictor: FloatArray | None = None) -> System:
    response = setting.response
    values, roots = response.values, _roots(response)
    if predictor is not None:
        values, roots = working_response(values, predictor)
    basis = orthonormal_basis(setting.design() * roots[:, None])
    scale = 1.0 if predictor is None else roots
    return System(response.rows, roots, scale, basis, residualise(values * roots, basis), setting.factors)


def _roots(response: Response) -> FloatArray:
    return np.ones(len(response.rows)) if response.weights is None else np.sqrt(response.weights)


def fit_streamed(equations: OverSamples, settings: Sequence[Setting], relatives: Relatives | None) -> list[Solution]:
    """One trait in all its settings. The first leaves nothing out, and gives τ and a start for all."""
    whole = settings[0]
    pulled: list[FloatArray]
    if whole.response.kind == "binary":
        start = fit_logistic(whole.response.values, orthonormal_basis(whole.design())).predictor
        ratio, _, (start,), unknowns = _quasi_likelihood(equations, [whole], [start], None)
        starts = [start[np.isin(whole.response.rows, setting.response.rows)] for setting in settings]
        known = ratio, np.tile(unknowns, (len(settings), 1))
        _, systems, fitted, _ = _quasi_likelihood(equations, settings, starts, known)
        pulled = [
            setting.response.values - mean_and_weight(own)[0] for setting, own in zip(settings, fitted, strict=True)
        ]
    else:
        systems = [_system(setting) for setting in settings]
        ratio, unknowns = equations.estimate_ratio(systems[0], "quantitative")
        values = [system.values for system in systems]
        solved = equations.solve(systems, ratio, values, _SOLVED, np.tile(unknowns, (len(settings), 1))).residuals
        fitted = [system.roots * own for system, own in zip(systems, solved, strict=True)]
        pulled = [
            own * np.sqrt(system.dof / (residual @ system.values))
            for system, own, residual in zip(systems, fitted, solved, strict=True)
        ]
    variances = Variances(equations, systems, [setting.columns for setting in settings], ratio, relatives)
    inflations = variances.inflations(pulled, whole.response.kind)
    return [Solution(ratio, *own) for own in zip(variances.calibrations, inflations, fitted, strict=True)]


def _quasi_likelihood(
    equations: OverSamples,
    settings: Sequence[Setting],
    predictors: list[FloatArray],
    known: tuple[float, FloatArray] | None,
) -> tuple[float, list[System], list[FloatArray], FloatArray]:
    """Iterate on the working response. Unless τ and some unknowns to start from are `known`, estimate τ as well."""
    ratio, unknowns = known or (0.0, np.empty(0))
    for step in range(100):
        systems = [_system(*pair) for pair in zip(settings, predictors, strict=True)]
        if not known and step < 10:
            ratio, own = equations.estimate_ratio(systems[0], "binary")
            unknowns = own[None]
        solved, unknowns = equations.solve(systems, ratio, [system.values for system in systems], _SOLVED / 2, unknowns)
        distance = 0.0
        for i, (setting, system) in enumerate(zip(settings, systems, strict=True)):
            working = working_response(setting.response.values, predictors[i])[0]
            change = working - solved[i] / system.roots - predictors[i]
            change[system.roots < 1e-4] = 0  # samples that the covariates separate stay where they are
            distance = max(distance, np.sqrt(np.average(change**2, weights=system.roots**2)))
            predictors[i] = predictors[i] + np.clip(change, -3, 3)
        if distance < 0.02 and (known or step):
            return ratio, systems, predictors, unknowns
    raise ConvergenceError("the logistic mixed model did not converge; try --correction loco.")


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
