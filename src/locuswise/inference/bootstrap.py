"""The bootstrap of the whole de-sparsified lasso (Dezeure, Bühlmann & Zhang 2017)."""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from locuswise.arrays import FloatArray
from locuswise.checkpoints import Arrays, remembered
from locuswise.inference.maxima import StepDown, draw_batches, simulated_p
from locuswise.inference.projection import Projection, project
from locuswise.lasso import Design, Fit, Problem, fit_lasso
from locuswise.progress import stage

Resampling = Literal["residual", "wild"]


def bootstrap(
    projection: Projection, resampling: Resampling, draws: int, alpha: float, rng: np.random.Generator
) -> dict[str, FloatArray]:
    """Add resampled residuals to the lasso's fit, refit at the same penalty, and studentise each estimate's error.

    Returns the columns of intervals and p-values. Only the tails of the draws are kept, which saves memory.
    """
    design, fit = projection.start.design, projection.start.fit
    tail = int(alpha / 2 * (draws + 1))
    n, p = design.shape
    residual = projection.start.response - fit.prediction
    residual = residual * np.sqrt(n / max(design.dof - len(fit.variables), 1))
    # The lasso's fit is sparser than the truth, so the draws lack the error that the dof adjustment allows for.
    # Leaving it out of them keeps that allowance in the result.
    truth, errors = np.zeros(p), replace(projection.errors, sigma=None, dof_adjustment=False)
    truth[fit.variables] = fit.coefficients

    observed = projection.estimates / projection.standard_errors
    # The wild bootstrap's noise is normal, which would hide the heavy tails of a binary trait's scores.
    observed = np.minimum(np.abs(observed), projection.deviates) if projection.start.binary else np.abs(observed)
    step_down, exceedances = StepDown(observed), np.zeros(p, int)
    tails, maxima = np.empty((p, 0), np.float32), []
    batches = draw_batches(draws, max(n, p))
    with stage("Bootstrap", len(batches)) as advance:
        for part in batches:
            shape = (part.stop - part.start, n)
            noise = (
                residual * rng.standard_normal(shape)
                if resampling == "wild"
                else rng.choice(residual - residual.mean(), shape)
            )
            responses = fit.prediction + noise
            saved = remembered(
                f"bootstrap {projection.model.key} {part}", partial(_refits, design, responses, fit.penalty)
            )
            fits = [Fit(fit.penalty, *saved[at : at + 3]) for at in range(0, len(saved), 3)]
            estimates, spread, _ = project(design, projection.scores, responses, fits, errors)
            pivots = (estimates - truth) / spread
            step_down.add(pivots)
            exceedances += np.count_nonzero(np.abs(pivots) >= observed, axis=0)
            maxima.append(np.fmax.reduce(np.abs(pivots), axis=1))
            tails = np.sort(np.hstack([tails, pivots.T.astype(np.float32)]), axis=1)
            tails = np.delete(tails, slice(tail, -tail), axis=1)
            advance()

    estimate, error, analytic = projection.estimates, projection.standard_errors, projection.p_values
    single = np.where(np.isnan(observed), np.nan, simulated_p(exceedances, draws, analytic))
    critical = np.sort(np.concatenate(maxima))[-int(alpha * (draws + 1))]
    low, high = projection.widened(estimate - tails[:, -tail] * error, estimate - tails[:, tail - 1] * error)
    # The draws lack the effects that the lasso missed, and a binary trait's curvature: alone they cover too seldom.
    limits = projection.interval(alpha)
    low, high = np.minimum(low, limits[0]), np.maximum(high, limits[1])
    simultaneous = projection.widened(estimate - critical * error, estimate + critical * error)
    return {
        "ci_low": low,
        "ci_high": high,
        "p_value": single,
        "p_adjusted": np.maximum(step_down.adjusted(analytic), single),
        "simultaneous_low": simultaneous[0],
        "simultaneous_high": simultaneous[1],
    }


def _refits(design: Design, responses: FloatArray, penalty: float) -> Arrays:
    fits = fit_lasso([Problem(design, response) for response in responses], penalty)
    return [array for fit in fits for array in (fit.variables, fit.coefficients, fit.prediction)]
