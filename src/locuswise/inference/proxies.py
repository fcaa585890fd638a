"""Tell a variable with an effect from one that only stands in for it.

Sample splitting assumes that the lasso never misses a variable with an effect. In correlated data it often takes a
neighbour instead, which the other half then finds highly significant. The check here can only raise p-values.
"""

from typing import NamedTuple

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.inference.model import JointModel
from locuswise.lasso import Problem, cross_validate, fit_lasso
from locuswise.parallel import slices
from locuswise.stats.linear import orthonormal_basis, residualise
from locuswise.stats.tails import log_p_values

_RIVAL, _TWIN = 0.6, 0.99  # correlations
_MOST_RIVALS = 50
_DOMINANCE = 1.5


class Doubt(NamedTuple):
    """`p` is a floor for a variable's p-value, on account of its `rivals`."""

    p: float
    rivals: IntArray


def doubts(model: JointModel, candidates: IntArray, rng: np.random.Generator, *, lenient: bool) -> dict[int, Doubt]:
    """Test each candidate in all the samples, given the lasso's variables and, in turn, each one correlated with it.

    If `lenient`, a candidate also passes if the lasso gives it clearly more weight than all its rivals together.
    """
    if not len(candidates):
        return {}
    design, problem = model.design, Problem(model.design, model.response)
    (fit,) = fit_lasso([problem], cross_validate([problem], rng).best)
    weights = np.zeros(design.shape[1])
    weights[fit.variables] = np.abs(fit.coefficients)
    chosen = fit.variables[np.argsort(-weights[fit.variables])[: design.dof // 2]]
    columns = design.adjusted(design.columns(chosen))

    found = {}
    for part in slices(len(candidates), 32):
        tile = design.adjusted(design.columns(candidates[part]))
        for j, column, products in zip(candidates[part], tile, np.abs(design.crossprod(tile)), strict=True):
            products[j] = 0
            close = np.flatnonzero(products > _RIVAL * column @ column)
            rivals = close[np.argsort(-products[close])[:_MOST_RIVALS]]
            dominant = weights[j] > _DOMINANCE * weights[close].sum() and products.max() < _TWIN * column @ column
            p = 0.0
            if len(rivals) and not (lenient and dominant):
                others = orthonormal_basis(columns[chosen != j].T)
                tested = np.vstack([model.response, column, design.adjusted(design.columns(rivals))])
                p = _weakest(residualise(tested.T, others).T, design.dof - others.shape[1] - 2)
            found[int(j)] = Doubt(p, rivals)
    return found


def _weakest(tested: FloatArray, dof: int) -> float:
    """The largest p-value of row 1 in the regression of row 0, with each further row as a covariate in turn."""
    response, column, rivals = tested[0], tested[1], tested[2:]
    # A rival that is in the model already has nothing left, and changes nothing.
    rivals = rivals / np.maximum(np.linalg.norm(rivals, axis=1, keepdims=True), 1e-5)
    along, explained = rivals @ column, rivals @ response
    spread = np.maximum(column @ column - along**2, 1e-9 * len(column))
    score = np.maximum(np.sign(column @ response) * (column @ response - along * explained), 0)
    variance = np.maximum(response @ response - explained**2 - score**2 / spread, 1e-16 * response @ response) / dof
    return float(np.exp(log_p_values(score / np.sqrt(spread * variance), dof).max()))
