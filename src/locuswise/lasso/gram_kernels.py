"""The lasso on a Gram matrix, solved exactly by a primal active-set method (Osborne, Presnell & Turlach 2000).

Variables enter by a coordinate step, and Newton steps on the active set then go as far as the signs allow. Every step
lowers the objective, so ties and duplicate columns can't make it cycle, and any start is a warm start.
"""

from typing import NamedTuple

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.jit import leaf_kernel
from locuswise.stats.vector_kernels import dot, subtract

# A dependent column gets this share of its squared norm as pivot. The next Newton step then runs along the null
# direction until a coefficient reaches zero, which swaps the column in.
_SMALLEST_PIVOT = 1e-11


class Quadratic(NamedTuple):
    """β'Gβ/2 − c'β + λ‖β‖₁ at the point `coefficients`, where `gradient` is c − Gβ.

    `factor` is the upper Cholesky factor of G on the slots `active[:k]`, and `scratch` has three rows.
    """

    gram: FloatArray
    gradient: FloatArray
    coefficients: FloatArray
    active: IntArray
    factor: FloatArray
    scratch: FloatArray


def quadratic(slots: int) -> Quadratic:
    """An empty problem with room for `slots` variables."""
    square = (slots, slots)
    vectors = np.zeros(slots), np.zeros(slots), np.zeros(slots, np.int64)
    return Quadratic(np.empty(square), *vectors, np.empty(square), np.empty((3, slots)))


@leaf_kernel
def _forward(factor: FloatArray, k: int, vector: FloatArray) -> None:
    for i in range(k):
        vector[i] /= factor[i, i]
        subtract(vector[i + 1 : k], vector[i], factor[i, i + 1 : k])


@leaf_kernel
def append(problem: Quadratic, k: int, slot: int) -> bool:
    """Make `slot` the active variable number k. False if it depends on the others."""
    gram, factor, column = problem.gram, problem.factor, problem.scratch[0]
    for i in range(k):
        column[i] = gram[slot, problem.active[i]]
    _forward(factor, k, column)
    for i in range(k):
        factor[i, k] = column[i]
    pivot, floor = gram[slot, slot] - dot(column[:k], column), _SMALLEST_PIVOT * max(gram[slot, slot], 1e-6)
    factor[k, k] = np.sqrt(max(pivot, floor))
    problem.active[k] = slot
    return bool(pivot > floor)


@leaf_kernel
def _remove(factor: FloatArray, k: int, position: int) -> None:
    """Delete a column of the factor, and restore its triangle by Givens rotations."""
    for i in range(k):
        row = factor[i, max(position, i - 1) : k]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for i in range(position, k - 1):
        upper, lower = factor[i, i : k - 1], factor[i + 1, i : k - 1]
        length = np.sqrt(upper[0] ** 2 + lower[0] ** 2)
        cosine, sine = upper[0] / length, lower[0] / length
        for j in range(len(upper)):
            upper[j], lower[j] = cosine * upper[j] + sine * lower[j], cosine * lower[j] - sine * upper[j]


@leaf_kernel
def _newton(problem: Quadratic, k: int, free: int, start: int, stop: int) -> int:
    """Cancel the active gradient's excess over the penalty, `scratch[1]`, dropping variables that reach zero."""
    factor, active, coefficients = problem.factor, problem.active, problem.coefficients
    step, excess, moved = problem.scratch[0], problem.scratch[1], problem.scratch[2]
    gradient = problem.gradient[start:stop]
    for i in range(k):
        moved[i] = 0.0
    while True:
        for i in range(k):
            step[i] = excess[i]
        _forward(factor, k, step)
        for i in range(k - 1, -1, -1):
            step[i] = (step[i] - dot(step[i + 1 : k], factor[i, i + 1 : k])) / factor[i, i]
        length, blocker = 1.0, -1
        for i in range(free, k):
            value = coefficients[active[i]]
            if value * (value + length * step[i]) <= 0:
                length, blocker = -value / step[i] if value else 0.0, i
        for i in range(k):
            coefficients[active[i]] += length * step[i]
            moved[i] += length * step[i]
            excess[i] *= 1 - length
        if blocker < 0:
            break
        coefficients[active[blocker]] = 0.0
        subtract(gradient, moved[blocker], problem.gram[active[blocker], start:stop])
        _remove(factor, k, blocker)
        k -= 1
        for i in range(blocker, k):
            active[i], excess[i], moved[i] = active[i + 1], excess[i + 1], moved[i + 1]
    for i in range(k):
        subtract(gradient, moved[i], problem.gram[active[i], start:stop])
    return k


@leaf_kernel
def active_excess(problem: Quadratic, k: int, free: int, penalty: float) -> float:
    """How far the active variables are from optimal, at worst. Each one's excess is left in `scratch[1]`."""
    worst = 0.0
    for i in range(k):
        slot = problem.active[i]
        pull = 0.0 if i < free else penalty if problem.coefficients[slot] > 0 else -penalty
        problem.scratch[1, i] = problem.gradient[slot] - pull
        worst = max(worst, abs(problem.scratch[1, i]))
    return worst


@leaf_kernel
def worst_inactive(problem: Quadratic, start: int, stop: int, level: float) -> int:
    """The slot at zero whose gradient is largest and above `level`, or -1."""
    gradient, coefficients = problem.gradient[start:stop], problem.coefficients[start:stop]
    worst = -1
    for i in range(len(gradient)):
        if abs(gradient[i]) > level and coefficients[i] == 0:
            worst, level = start + i, abs(gradient[i])
    return worst


@leaf_kernel
def minimise(problem: Quadratic, k: int, free: int, start: int, stop: int, penalty: float, slack: float) -> int:
    """Solve over the slots from `start` to `stop`, until no optimality condition fails by more than `slack`.

    The first `free` of the k active variables are not penalised. A slot whose gradient is NaN never enters.
    Returns the new number of active variables, or -1 if the iterations ran out.
    """
    gradient = problem.gradient
    for _ in range(200 + 20 * (stop - start)):
        if active_excess(problem, k, free, penalty) > slack:
            k = _newton(problem, k, free, start, stop)
        before = k
        for _ in range(2 + k // 4):
            slot = worst_inactive(problem, max(start, free), stop, penalty + slack)
            if slot < 0:
                break
            value = (gradient[slot] - np.copysign(penalty, gradient[slot])) / problem.gram[slot, slot]
            problem.coefficients[slot] = value
            subtract(gradient[start:stop], value, problem.gram[slot, start:stop])
            k += 1
            if not append(problem, k - 1, slot):
                break
        if k == before and active_excess(problem, k, free, penalty) <= slack:
            return k
    return -1
