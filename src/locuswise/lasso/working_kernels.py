"""A working set: the few variables that a lasso problem holds in memory, with their Gram matrix."""

from typing import NamedTuple

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.jit import kernel, leaf_kernel
from locuswise.lasso.gram_kernels import (
    Quadratic,
    active_excess,
    append,
    minimise,
    worst_inactive,
)
from locuswise.stats.vector_kernels import dot, subtract

FREE, FILLED, ACTIVE = range(3)  # the entries of `counts`
_NEWTON_STEPS = 500


class WorkingSet(NamedTuple):
    """Slot i holds the column `columns[i]` of variable `variables[i]`. The first slots hold the covariates, as -1.

    `weights` sum to 1. `curvature` are the sample weights of the Gram matrix, which for the logistic loss may lag
    behind the fit. `prediction` is the linear predictor, and `residual` the weighted residual.
    """

    problem: Quadratic
    variables: IntArray
    columns: FloatArray
    counts: IntArray
    response: FloatArray
    weights: FloatArray
    curvature: FloatArray
    prediction: FloatArray
    residual: FloatArray
    logistic: bool


class Path(NamedTuple):
    """Solutions, one row per penalty. A row of `coefficients` belongs to the variables in that row of `variables`.

    Rows are padded with zeros. Covariates have the variable -1. `predictions` are the linear predictors of all the
    design's samples, whatever their weight.
    """

    penalties: FloatArray
    variables: IntArray
    coefficients: FloatArray
    predictions: FloatArray

    def head(self, rows: int) -> "Path":
        """The first solutions."""
        return Path(self.penalties[:rows], self.variables[:rows], self.coefficients[:rows], self.predictions[:rows])

    def solution(self, row: int = -1) -> tuple[IntArray, FloatArray]:
        """The variables in the model at one penalty, ascending, and their coefficients."""
        slots = np.flatnonzero((self.coefficients[row] != 0) & (self.variables[row] >= 0))
        slots = slots[np.argsort(self.variables[row, slots])]
        return self.variables[row, slots], self.coefficients[row, slots]


@leaf_kernel
def predict(work: WorkingSet) -> float:
    """Bring the prediction and the residual up to date, and return the loss."""
    prediction, coefficients = work.prediction, work.problem.coefficients
    for i in range(len(prediction)):
        prediction[i] = 0.0
    for slot in range(work.counts[FILLED]):
        if coefficients[slot] != 0:
            subtract(prediction, -coefficients[slot], work.columns[slot])
    loss = 0.0
    for i in range(len(prediction)):
        mean = eta = prediction[i]
        if work.logistic:
            odds = np.exp(-abs(eta))
            mean = (1 if eta > 0 else odds) / (1 + odds)
            loss += work.weights[i] * (np.log1p(odds) + max(eta, 0.0) - work.response[i] * eta)
        else:
            loss += work.weights[i] * (work.response[i] - eta) ** 2 / 2
        work.residual[i] = work.weights[i] * (work.response[i] - mean)
    return loss


@leaf_kernel
def _differentiate(work: WorkingSet) -> None:
    for slot in range(work.counts[FILLED]):
        work.problem.gradient[slot] = dot(work.columns[slot], work.residual)


@kernel
def _fill_gram(work: WorkingSet, slots: IntArray) -> None:
    filled, gram = work.counts[FILLED], work.problem.gram
    weighted = np.empty((len(slots), len(work.curvature)))
    for i in range(len(slots)):
        for sample in range(len(work.curvature)):
            weighted[i, sample] = work.columns[slots[i], sample] * work.curvature[sample]
    products = np.dot(weighted, work.columns[:filled].T)
    for i in range(len(slots)):
        for other in range(filled):
            gram[slots[i], other] = products[i, other]
    for other in range(filled):
        for i in range(len(slots)):
            gram[other, slots[i]] = products[i, other]


@kernel
def rebuild(work: WorkingSet) -> None:
    """Compute everything that follows from the columns and the coefficients."""
    predict(work)
    _differentiate(work)
    for i in range(len(work.weights)):
        odds = np.exp(-abs(work.prediction[i]))
        work.curvature[i] = work.weights[i] * (max(odds / (1 + odds) ** 2, 1e-12) if work.logistic else 1.0)
    if work.counts[FILLED]:
        _fill_gram(work, np.arange(work.counts[FILLED]))
    work.counts[ACTIVE] = 0
    for slot in range(work.counts[FILLED]):
        if slot < work.counts[FREE] or work.problem.coefficients[slot] != 0:
            append(work.problem, work.counts[ACTIVE], slot)
            work.counts[ACTIVE] += 1


@kernel
def admit(work: WorkingSet, slots: IntArray) -> None:
    """Take in the columns that the caller has written to the slots from `choose`."""
    if len(slots):
        _fill_gram(work, slots)
    for slot in slots:
        work.problem.gradient[slot] = dot(work.columns[slot], work.residual)


@leaf_kernel
def _count_above(values: FloatArray, level: float) -> int:
    count = 0
    for i in range(len(values)):
        count += values[i] > level
    return count


@kernel
def choose(work: WorkingSet, gradient: FloatArray, spare: int, penalty: float) -> tuple[IntArray, float]:
    """Give slots to the inactive variables of largest gradient, at most `spare` of them. `gradient` is overwritten.

    Returns the slots that changed hands, and a bound on the gradients of all variables left outside.
    """
    free, filled, coefficients = work.counts[FREE], work.counts[FILLED], work.problem.coefficients
    spare = min(spare, len(work.variables) - work.counts[ACTIVE])
    tilt = 1e-9 / len(gradient)  # ties go to the first variable
    for j in range(len(gradient)):
        gradient[j] = abs(gradient[j]) * (1 - tilt * j)
    for slot in range(free, filled):
        if coefficients[slot] != 0:
            gradient[work.variables[slot]] = 0.0
    low, level = 0.0, penalty
    while _count_above(gradient, level) > spare:
        low, level = level, 2 * level
    for _ in range(60):
        count = _count_above(gradient, (low + level) / 2)
        if count > spare:
            low = (low + level) / 2
            continue
        level = (low + level) / 2
        if 4 * count >= 3 * spare or level < 1e-3 * penalty:
            break

    vacant, n_vacant = np.empty(len(work.variables), np.int64), 0
    for slot in range(filled, work.counts[ACTIVE] + spare):
        vacant[n_vacant], n_vacant = slot, n_vacant + 1
    for slot in range(free, filled):
        if coefficients[slot] == 0 and gradient[work.variables[slot]] <= level:
            vacant[n_vacant], n_vacant = slot, n_vacant + 1
        gradient[work.variables[slot]] = 0.0
    taken = 0
    for j in range(len(gradient)):
        if gradient[j] > level:
            work.variables[vacant[taken]] = j
            work.counts[FILLED] = max(work.counts[FILLED], vacant[taken] + 1)
            taken += 1
    return vacant[:taken], level * (1 + 1e-9)


@leaf_kernel
def _objective(work: WorkingSet, penalty: float) -> float:
    total = predict(work)
    for slot in range(work.counts[FREE], work.counts[FILLED]):
        total += penalty * abs(work.problem.coefficients[slot])
    return total


@kernel
def solve(work: WorkingSet, penalty: float, slack: float) -> bool:
    """Solve on the working set, and say whether that converged. The logistic loss takes proximal Newton steps."""
    problem, counts = work.problem, work.counts
    free, filled, first = counts[FREE], counts[FILLED], int(np.int64(0))  # not a literal, which compiles anew
    if not work.logistic:
        counts[ACTIVE] = minimise(problem, counts[ACTIVE], free, first, filled, penalty, slack)
        predict(work)
        return bool(counts[ACTIVE] >= 0)

    objective, previous = _objective(work, penalty), np.inf
    for _ in range(_NEWTON_STEPS):
        error = active_excess(problem, counts[ACTIVE], free, penalty)
        entrant = worst_inactive(problem, free, filled, penalty)
        error = max(error, abs(problem.gradient[entrant]) - penalty) if entrant >= 0 else error
        if error <= slack:
            return True
        if error > 0.4 * previous:  # old weights serve for as long as they make good progress
            rebuild(work)
        before, previous, bound = problem.coefficients.copy(), error, objective * (1 + 1e-12) + 1e-15
        counts[ACTIVE] = minimise(problem, counts[ACTIVE], free, first, filled, penalty, max(slack / 2, error / 100))
        if counts[ACTIVE] < 0:
            return False
        objective = _objective(work, penalty)
        if objective <= bound:
            _differentiate(work)
            continue
        for _ in range(50):
            for slot in range(filled):
                problem.coefficients[slot] = (problem.coefficients[slot] + before[slot]) / 2
            objective = _objective(work, penalty)
            if objective <= bound:
                break
        rebuild(work)
    return False


@leaf_kernel
def record(work: WorkingSet, path: Path, row: int) -> None:
    """Write the present solution into a row of the path."""
    for i in range(work.counts[ACTIVE]):
        slot = work.problem.active[i]
        path.variables[row, i], path.coefficients[row, i] = work.variables[slot], work.problem.coefficients[slot]
    for i in range(len(work.prediction)):
        path.predictions[row, i] = work.prediction[i]


@kernel
def trace(
    work: WorkingSet,
    design: FloatArray,
    screen: FloatArray,
    longest: float,
    excluded: int,
    spare: int,
    path: Path,
    slacks: FloatArray,
    max_entered: int,
) -> int:
    """Fill the path for a design that is in memory, n × p, and return the rows done; -1 if one did not converge.

    Variables outside the working set are looked at only when they might enter: if the residual is r = αr₀ + e, and
    their gradients were below g at r₀, they are now below |α|g + ‖e‖ times the `longest` column. The design's
    single-precision copy, `screen`, picks the candidates, and double precision judges them.
    """
    reference, level = np.zeros(len(work.residual)), 0.0
    gradient, entered, count = np.empty(design.shape[1]), np.zeros(design.shape[1], np.bool_), 0
    rounded, screened = np.empty(len(reference), np.float32), np.empty(len(gradient), np.float32)
    for row in range(len(path.penalties)):
        penalty, slack, settled = path.penalties[row], slacks[row], False
        for _ in range(100 + 10 * len(gradient)):
            if not solve(work, penalty, slack):
                return -1
            along = dot(work.residual, reference)
            alpha = along / max(dot(reference, reference), 1e-300)
            across = np.sqrt(max(dot(work.residual, work.residual) * (1 + 1e-14) - alpha * along, 0.0))
            settled = abs(alpha) * level + longest * across <= penalty
            if settled:
                break
            norm = np.sqrt(dot(work.residual, work.residual))
            for i in range(len(reference)):
                reference[i], rounded[i] = work.residual[i], work.residual[i] / norm
            np.dot(rounded, screen, screened)
            for j in range(len(gradient)):
                gradient[j] = norm * screened[j]
            if excluded >= 0:
                gradient[excluded] = 0.0
            slots, level = choose(work, gradient, spare, penalty)
            level += 1e-6 * longest * norm
            for slot in slots:
                for i in range(len(reference)):
                    work.columns[slot, i] = design[i, work.variables[slot]]
            admit(work, slots)
            settled = worst_inactive(work.problem, work.counts[FREE], work.counts[FILLED], penalty + slack) < 0
            if settled:
                break
        if not settled:
            return -1
        record(work, path, row)
        for variable in path.variables[row, work.counts[FREE] : work.counts[ACTIVE]]:
            count += not entered[variable]
            entered[variable] = True
        if count >= max_entered:
            return row + 1
    return len(path.penalties)
