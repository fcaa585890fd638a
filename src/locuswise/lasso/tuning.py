"""Ways to choose how far down the path to go: a given penalty, a model size, the noise level, or cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.checkpoints import remembered
from locuswise.errors import ConvergenceError
from locuswise.lasso.design import Design
from locuswise.lasso.solver import Problem, Solver, batches
from locuswise.lasso.working_kernels import Path
from locuswise.parallel import map_blocks, slices
from locuswise.progress import stage

Result = TypeVar("Result")

_GRID_RATIO = 0.88
_MOST_LEVERAGE = 0.8  # on the covariates; to predict such a sample from the others would only extrapolate
_PATIENCE = 7  # steps of the grid without progress, after which cross-validation stops


class Fit(NamedTuple):
    """The lasso at one penalty: its variables, ascending, their coefficients per standard deviation, and Cδ + Xβ."""

    penalty: float
    variables: IntArray
    coefficients: FloatArray
    prediction: FloatArray

    @classmethod
    def at(cls, path: Path, row: int = -1) -> "Fit":
        """One row of a path."""
        return cls(float(path.penalties[row]), *path.solution(row), path.predictions[row].copy())


def in_batches(
    solve: Callable[[slice], list[Result]], count: int, design: Design, active: int, label: str | None = None
) -> list[Result]:
    """Solve `count` problems batch by batch. Small designs take a thread for each batch; large ones share them."""
    parts = batches(count, design, active)
    if design.table is not None:
        return [result for part in map_blocks(solve, parts, label=label) for result in part]
    results = []
    with stage(label, len(parts)) as advance:
        for part in parts:
            results += solve(part)
            advance()
    return results


def _descent(ratio: float, smallest: float) -> FloatArray:
    return ratio ** np.arange(round(np.log(smallest) / np.log(ratio)) + 1.0)


def _starts(solver: Solver) -> FloatArray:
    """The largest penalties, as a column. Where there is nothing to fit, any penalty gives the empty model."""
    largest = solver.largest_penalties()
    return np.where(largest > 0, largest, 1)[:, None]


def lasso_paths(problems: Sequence[Problem], penalties: FloatArray | None = None) -> list[Path]:
    """Each problem's solutions at the `penalties`; by default at 100, down to a hundredth of its largest."""
    solver = Solver(problems)
    return solver.advance(_starts(solver) * np.geomspace(1, 0.01, 100) if penalties is None else penalties)


def fit_lasso(problems: Sequence[Problem], penalties: FloatArray | float) -> list[Fit]:
    """Each problem's solution at its penalty."""
    column = np.broadcast_to(penalties, len(problems))[:, None]

    def solve(part: slice) -> list[Fit]:
        return [Fit.at(path) for path in Solver(problems[part]).advance(column[part])]

    return in_batches(solve, len(problems), problems[0].design, problems[0].design.shape[0] // 10)


def first_to_enter(
    design: Design,
    response: FloatArray,
    subsets: Sequence[IntArray],
    size: int,
    *,
    logistic: bool = False,
    ratio: float = 0.93,
    label: str | None = None,
    name: str | None = None,
) -> list[IntArray]:
    """For each subset of the samples, the first `size` variables to enter its lasso path, in order of entry.

    The path is solved at penalties that fall by `ratio`, and variables that enter in the same step are ranked by their
    coefficients. A path that first falls to a hundredth of its largest penalty gives fewer variables.
    With a `name` that no other such call in the run has, a large design's batches are saved for resuming.
    """

    def solve(part: slice) -> list[IntArray]:
        solver = Solver([Problem(design.take(rows), response[rows], logistic=logistic) for rows in subsets[part]])
        paths = solver.advance(_starts(solver) * _descent(ratio, 0.01)[1:], max_entered=size)
        return [_order_of_entry(path)[:size] for path in paths]

    if design.table is not None:  # one subset at a time, whose table then stays in cache
        return [entries[0] for entries in map_blocks(solve, slices(len(subsets), 1), label=label)]

    def resumed(part: slice) -> list[IntArray]:
        return list(remembered(f"entries {name} {part}", partial(solve, part)))

    return in_batches(resumed if name else solve, len(subsets), design, size, label)


def _order_of_entry(path: Path) -> IntArray:
    rows, slots = np.nonzero((path.coefficients != 0) & (path.variables >= 0))
    variables, first = np.unique(path.variables[rows, slots], return_index=True)
    rows, slots = rows[first], slots[first]
    return np.asarray(variables[np.lexsort((-np.abs(path.coefficients[rows, slots]), rows))])


def scaled_lasso(problems: Sequence[Problem], level: float | None = None) -> list[tuple[Fit, float]]:
    """The lasso whose penalty is `level` times its own noise estimate σ̂, and that estimate (Sun & Zhang 2012).

    σ̂² is the residual sum of squares over the samples that the covariates leave. `level` is √(2 log p / n) by default.
    """
    design = problems[0].design
    n, free = design.covariates.shape
    share = level or np.sqrt(2 * np.log(max(2, len(design.variables))) / n)

    def solve(part: slice) -> list[tuple[Fit, float]]:
        solver, responses = Solver(problems[part]), np.array([problem.response for problem in problems[part]])
        start = _starts(solver)[:, 0]
        tried, last = start**2, None
        for _ in range(200):
            paths = solver.advance(np.sqrt(tried)[:, None])
            variance = np.square(responses - [path.predictions[0] for path in paths]).sum(axis=1) / (n - free)
            wanted = np.maximum(share**2 * variance, (1e-4 * start) ** 2)  # a perfect fit has no fixed point but 0
            if np.all(np.abs(wanted - tried) <= 1e-6 * tried):
                return [(Fit.at(path), float(np.sqrt(v))) for path, v in zip(paths, variance, strict=True)]
            # The variance is piecewise linear in λ², so a secant on the right piece lands on the fixed point.
            slope = 0 if last is None else (wanted - last[1]) / np.where(tried == last[0], 1, tried - last[0])
            step = (wanted - tried) / (1 - np.clip(slope, 0, 0.9))
            last, tried = (tried, wanted), np.maximum(tried + step, wanted / 2)
        raise ConvergenceError("The scaled lasso did not converge.")

    return in_batches(solve, len(problems), design, n // 20)


class CrossValidation(NamedTuple):
    """The held-out loss at each penalty that was tried, with its standard error over the folds."""

    penalties: FloatArray
    loss: FloatArray
    standard_error: FloatArray

    @property
    def best(self) -> float:
        """The penalty of least loss."""
        return float(self.penalties[self.loss.argmin()])

    @property
    def one_standard_error(self) -> float:
        """The largest penalty whose loss is within one standard error of the least."""
        least = self.loss.argmin()
        return float(self.penalties[np.argmax(self.loss <= self.loss[least] + self.standard_error[least])])


def cross_validate(
    problems: Sequence[Problem], rng: np.random.Generator, *, folds: int = 10, penalties: FloatArray | None = None
) -> CrossValidation:
    """Cross-validate one penalty for all the problems, which share their samples: usually there is one.

    The loss is the squared error or the deviance. The search stops once the loss is clearly past its minimum. On
    a large design it also stops once a model holds 300 variables and one for every ten samples, which bounds memory.
    """
    first = problems[0]
    design, n = first.design, first.design.shape[0]
    order = rng.permutation(n)
    if np.count_nonzero(ordinary := design.leverages[order] < _MOST_LEVERAGE) > n // 2:
        order = order[ordinary]
    if first.logistic:  # spread the cases over the folds
        order = order[np.argsort(first.response[order], kind="stable")]
    folds = min(folds, len(order))
    held_out = np.zeros((folds, n))
    held_out[np.arange(len(order)) % folds, order] = 1
    if penalties is None:
        penalties = _starts(Solver(problems)).max() * _descent(_GRID_RATIO, 1e-4)
    # Held-out losses are noisy, so the folds need less precision than a fit that is reported.
    solver = Solver([replace(each, weights=1 - held, tolerance=1e-4) for each in problems for held in held_out])
    responses = np.array([problem.response for problem in problems])[:, None, None]

    sizes, losses = held_out.sum(axis=1), np.empty((folds, 0))
    for stretch in slices(len(penalties), 1 if design.table is None else 8):
        paths = solver.advance(penalties[stretch])
        predictions = np.array([path.predictions for path in paths])
        eta = predictions.reshape(len(problems), folds, -1, n)
        errors = 2 * (np.logaddexp(0, eta) - responses * eta) if first.logistic else np.square(responses - eta)
        losses = np.hstack([losses, np.einsum("pfln,fn->fl", errors, held_out / sizes[:, None]) / len(problems)])
        if _past_minimum(losses) or (design.table is None and len(paths[0].solution()[0]) > max(300, n // 10)):
            break
    loss = sizes @ losses / len(order)
    standard_error = np.sqrt(sizes @ np.square(losses - loss) / len(order) / (folds - 1))
    return CrossValidation(penalties[: len(loss)], loss, standard_error)


def _past_minimum(losses: FloatArray) -> bool:
    """Whether the loss has stopped falling, or has risen from its least by three paired standard errors."""
    mean = losses.mean(axis=0)
    if (
        len(mean) > _PATIENCE
        and mean[-_PATIENCE:].min() > 0.98 * mean[:-_PATIENCE].min()
        and mean[-1] > 0.99 * mean[-3]
    ):
        return True
    least = int(mean.argmin())
    rise = losses[:, -1] - losses[:, least]
    return len(mean) - least > 2 and bool(rise.mean() > 3 * rise.std(ddof=1) / np.sqrt(len(rise)))
