"""Nodewise regressions of variants on their neighbours, from a banded Gram matrix."""

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.jit import leaf_kernel
from locuswise.lasso.gram_kernels import Quadratic, minimise

MOST_LEAK = 0.5
_SMALLEST_PENALTY = 1e-7  # a variable that is still not set apart here is a combination of others


@leaf_kernel
def regress_on_neighbours(
    problem: Quadratic,
    targets: IntArray,
    reach: int,
    size: int,
    n: int,
    penalty: float,
    bound: float,
    slots: IntArray,
    values: FloatArray,
    summary: FloatArray,
) -> bool:
    """Regress each target on the slots within `reach`, lowering the `penalty` until its score is nearly unbiased.

    That is when Zhang and Zhang's bias factor nλ / ‖z‖ is below `bound`, and the leak is small.
    An infinite bound keeps λ as it is.

    `problem.gram` is X'X/n on `size` slots. A row of `slots` and `values` receives a row of Θ, and a row of `summary`
    its length, ‖z‖ and z'x; those are NaN if no penalty is low enough. Returns whether every regression converged.
    """
    gram, gradient, coefficients = problem.gram, problem.gradient, problem.coefficients
    none = int(np.int64(0))  # not a literal, which compiles anew
    for row, target in enumerate(targets):
        start, stop = max(0, target - reach), min(size, target + reach + 1)
        for slot in range(start, stop):
            gradient[slot], coefficients[slot] = gram[target, slot], 0.0
        gradient[target] = np.nan
        k, current = none, penalty
        while True:
            k = minimise(problem, k, none, start, stop, current, 1e-4 * current)
            if k < 0:
                return False
            alignment, excess = gram[target, target], 0.0
            for slot in problem.active[:k]:
                alignment -= coefficients[slot] * gram[target, slot]
                excess += coefficients[slot] * gradient[slot]
            norm = np.sqrt(n * max(alignment - excess, 1e-300))
            room = min(bound * norm / n, MOST_LEAK * alignment) / current
            settled = room >= 1 or k == 0 or bound == np.inf
            if settled or current < _SMALLEST_PENALTY:
                break
            current *= max(min(room, 0.6), 0.03)  # both measures fall at most in proportion to λ
        slots[row, 0], values[row, 0] = target, 1.0
        for i in range(k):
            slots[row, i + 1], values[row, i + 1] = problem.active[i], -coefficients[problem.active[i]]
        resolved = 1.0 if settled else np.nan
        summary[row, 0], summary[row, 1], summary[row, 2] = k + 1, resolved * norm, resolved * n * alignment
    return True
