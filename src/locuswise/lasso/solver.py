"""The one lasso solver. It advances many problems along their paths, and they share each pass over the matrix."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from locuswise.arrays import FloatArray
from locuswise.errors import ConvergenceError
from locuswise.lasso import working_kernels as kernels
from locuswise.lasso.design import Design
from locuswise.lasso.gram_kernels import quadratic
from locuswise.lasso.working_kernels import ACTIVE, FILLED, FREE, Path, WorkingSet
from locuswise.parallel import map_blocks, slices, thread_count

TOLERANCE = 1e-7
_TABLE_SPARE = 64
_SPARE = 192
_BATCH_BYTES = 1 << 29

# A run yields residuals, one per row, and is sent their products with every column.
_Run = Generator[FloatArray, FloatArray, Path]


@dataclass(frozen=True)
class Problem:
    """Minimise the weighted mean of (y − Cδ − Xβ)²/2, or of the logistic loss, plus λ‖β‖₁.

    `response` and `weights` have one entry per sample of the design. The variable `excluded`, if any, stays out.
    No optimality condition fails by more than `tolerance` × λ, which keeps the duality gap below
    about 2 × `tolerance` of the objective.
    """

    design: Design
    response: FloatArray
    weights: FloatArray | None = None
    logistic: bool = False
    excluded: int = -1
    tolerance: float = TOLERANCE


class _Fit:
    """One problem, and where its solver stands. It starts at the model with the covariates alone."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.design = problem, problem.design
        n, p = self.design.shape
        free = self.design.covariates.shape[1]
        response = np.ascontiguousarray(problem.response, np.float64)
        weights = np.full(n, 1 / n) if problem.weights is None else problem.weights / problem.weights.sum()
        self.rounding = 1e-12 * (1.0 if problem.logistic else float(np.sqrt(response @ response / n)))
        self.gradient: FloatArray | None = None
        self.stride, self.spare = 2, _SPARE
        slots = free + min(p, 2 * _SPARE if self.design.table is None else n + _TABLE_SPARE)
        slotted = quadratic(slots), np.full(slots, -1), np.empty((slots, n)), np.array([free, free, 0])
        self.work = WorkingSet(*slotted, response, weights, np.empty(n), np.empty(n), np.empty(n), problem.logistic)
        self.work.columns[:free] = self.design.covariates.T
        kernels.rebuild(self.work)
        self._solve(np.inf, 100 * self.rounding)

    def _solve(self, penalty: float, slack: float) -> None:
        if not kernels.solve(self.work, penalty, slack):
            raise ConvergenceError(f"The lasso did not converge at the penalty {penalty:.3g}.")

    def _empty_path(self, penalties: FloatArray) -> Path:
        shape = len(penalties), len(self.work.variables)
        return Path(penalties, np.full(shape, -1), np.zeros(shape), np.empty((shape[0], self.design.shape[0])))

    def _slacks(self, penalties: FloatArray) -> FloatArray:
        return self.problem.tolerance / 2 * penalties + self.rounding

    def trace(self, penalties: FloatArray, max_entered: int) -> Path:
        """The path of a design that is in memory."""
        table, path = self.design.table, self._empty_path(penalties)
        assert table is not None
        options = *self.design.screen, self.problem.excluded, _TABLE_SPARE
        done = kernels.trace(self.work, table, *options, path, self._slacks(penalties), max_entered)
        if done < 0:
            raise ConvergenceError(f"The lasso did not converge on its way to the penalty {penalties[-1]:.3g}.")
        return path.head(done)

    def run(self, penalties: FloatArray, max_entered: int) -> _Run:
        """The path of a large design: solve a stretch on the working set, and keep what the other variables allow."""
        parts: list[Path] = []
        if max_entered < self.design.shape[0]:
            self._reserve(self.work.counts[FREE] + 3 * max_entered // 2 + 2 * _SPARE, 1)
        done = failures = 0
        entered: set[int] = set()
        while done < len(penalties) and len(entered) < max_entered:
            stretch = penalties[done : done + self.stride]
            self._refresh(stretch[0])
            path, slacks, residuals = self._empty_path(stretch), self._slacks(stretch), []
            for row, penalty in enumerate(stretch):
                self._solve(penalty, slacks[row])
                kernels.record(self.work, path, row)
                residuals.append(self.work.residual.copy())
                if self.work.counts[ACTIVE] - self.work.counts[FREE] >= max_entered:
                    break
            gradients = np.abs((yield np.array(residuals)))
            self._exclude(gradients)
            inside = self.work.variables[self.work.counts[FREE] : self.work.counts[FILLED]]
            held, gradients[:, inside] = gradients[:, inside], 0
            passed = gradients.max(axis=1) <= (stretch + 2 * slacks)[: len(gradients)]
            gradients[:, inside] = held
            good = len(passed) if passed.all() else int(passed.argmin())
            self.gradient = gradients[-1].copy()
            if good < len(passed):
                self.gradient = np.max(gradients[good:] / stretch[good : len(passed), None], axis=0) * stretch[good]
            if good:
                parts.append(path.head(good))
                entered.update(path.variables[:good][path.variables[:good] >= 0].tolist())
            done, failures = done + good, 0 if good else failures + 1
            self.stride = min(16, self.stride + 1 + self.stride // 4) if passed.all() else max(1, good)
            self.spare = _SPARE << max(0, min(failures - 1, 3))
            if failures > 200:
                raise ConvergenceError(f"The lasso did not converge at the penalty {stretch[0]:.3g}.")
        return join_paths(parts)

    def _exclude(self, gradients: FloatArray) -> None:
        if self.problem.excluded >= 0:
            gradients[..., self.problem.excluded] = 0

    def _refresh(self, penalty: float) -> None:
        """Bring the variables of largest gradient into the working set."""
        assert self.gradient is not None
        active = int(self.work.counts[ACTIVE])
        spare = self.spare + active // 2
        self._reserve(active + spare, 1.4)
        slots, _ = kernels.choose(self.work, self.gradient, spare, penalty)
        self.work.columns[slots] = self.design.columns(self.work.variables[slots])
        kernels.admit(self.work, slots)

    def _reserve(self, needed: int, factor: float) -> None:
        """If there are fewer slots than `needed`, make `factor` times as many."""
        most = self.work.counts[FREE] + self.design.shape[1]
        if min(needed, most) <= len(self.work.variables):
            return
        slots = min(most, int(factor * needed))
        old, held = self.work, self.work.counts[FILLED]
        new = old._replace(
            problem=quadratic(slots), variables=np.full(slots, -1), columns=np.empty((slots, self.design.shape[0]))
        )
        new.variables[:held], new.columns[:held] = old.variables[:held], old.columns[:held]
        for target, source in zip(new.problem, old.problem, strict=True):
            target[(slice(held),) * source.ndim] = source[(slice(held),) * source.ndim]
        self.work = new


class Solver:
    """Problems that advance together. Each call continues from the last one's solutions."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        self._fits = [_Fit(problem) for problem in problems]
        self._in_memory = all(fit.design.table is not None for fit in self._fits)

    def largest_penalties(self) -> FloatArray:
        """For each problem, the smallest λ at which its model is empty: 0 if the covariates leave nothing to fit.

        Ask before the first `advance`.
        """
        self._differentiate()
        largest = np.array([np.abs(fit.gradient).max() for fit in self._fits if fit.gradient is not None])
        return np.where(largest > [1000 * fit.rounding for fit in self._fits], largest, 0)

    def advance(self, penalties: FloatArray, *, max_entered: int | None = None) -> list[Path]:
        """Solve at positive penalties: one row for each problem, or one for all. Descending rows are the quickest.

        A path ends early once `max_entered` variables have been in its model.
        """
        grids = np.array(np.broadcast_to(penalties, (len(self._fits), penalties.shape[-1])), np.float64, order="C")
        limit = np.iinfo(np.int64).max if max_entered is None else int(max_entered)
        if self._in_memory:
            return [fit.trace(grid, limit) for fit, grid in zip(self._fits, grids, strict=True)]
        self._differentiate()
        runs = [fit.run(grid, limit) for fit, grid in zip(self._fits, grids, strict=True)]
        paths: dict[int, Path] = {}

        def resume(item: tuple[int, FloatArray | None]) -> FloatArray | None:
            index, gradients = item
            try:
                return next(runs[index]) if gradients is None else runs[index].send(gradients)
            except StopIteration as end:
                paths[index] = end.value
                return None

        pending: dict[int, FloatArray | None] = dict.fromkeys(range(len(runs)))
        while pending:
            replies = zip(pending, map_blocks(resume, list(pending.items())), strict=True)
            residuals = {index: reply for index, reply in replies if reply is not None}
            pending = dict(zip(residuals, self._products(residuals), strict=True))
        return [paths[index] for index in range(len(runs))]

    def _differentiate(self) -> None:
        residuals = {i: fit.work.residual[None] for i, fit in enumerate(self._fits) if fit.gradient is None}
        for index, gradients in zip(residuals, self._products(residuals), strict=True):
            self._fits[index]._exclude(gradients)
            self._fits[index].gradient = np.ascontiguousarray(gradients[0])

    def _products(self, residuals: dict[int, FloatArray]) -> list[FloatArray]:
        """Each problem's residuals times its design, with one pass over each distinct matrix."""
        designs = {index: self._fits[index].design for index in residuals}
        if self._in_memory:
            return [designs[index].crossprod(tile) for index, tile in residuals.items()]
        products = {}
        for matrix in {id(design.matrix): design.matrix for design in designs.values()}.values():
            sharing = [index for index, design in designs.items() if design.matrix is matrix]
            stacked = matrix.crossprod(np.vstack([designs[i].pull_back(residuals[i]) for i in sharing]).T)
            ends = np.cumsum([len(residuals[index]) for index in sharing])
            for index, part in zip(sharing, np.split(stacked, ends[:-1], axis=1), strict=True):
                products[index] = np.multiply(part.T, designs[index].scale, order="C")
        return [products[index] for index in residuals]


def join_paths(parts: Sequence[Path]) -> Path:
    """Consecutive stretches as one path."""
    width = max(part.variables.shape[1] for part in parts)

    def padded(rows: NDArray[Any]) -> NDArray[Any]:
        return rows if rows.shape[1] == width else np.pad(rows, ((0, 0), (0, width - rows.shape[1])))

    return Path(
        np.concatenate([part.penalties for part in parts]),
        np.vstack([padded(part.variables) for part in parts]),
        np.vstack([padded(part.coefficients) for part in parts]),
        np.vstack([part.predictions for part in parts]),
    )


def batches(count: int, design: Design, active: int) -> list[slice]:
    """Cut `count` problems on designs like this one into batches that fit in memory, given their models' size."""
    if design.table is not None:
        return slices(count, max(1, min(16, count // thread_count(), _BATCH_BYTES // (2 * design.table.nbytes))))
    n, p = design.shape
    slots = min(p, 2 * (active + _SPARE))
    each = 8 * (slots * (n + 2 * slots) + 3 * 6 * p)
    return slices(count, max(thread_count(), _BATCH_BYTES // each))
