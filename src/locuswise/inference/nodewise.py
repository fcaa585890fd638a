"""The lasso of each variable on the others (Zhang & Zhang 2014; van de Geer et al. 2014).

A score's *leak*, max |z_j'x_k| / z_j'x_j = nλ / z_j'x_j, is the share of the lasso's error in another coefficient that
passes into this estimate. The lasso errs most between variables that are nearly alike, and just there a shared λ gives
a leak near 1, so that the wrong one of a pair is found significant. The default keeps the leak in bounds.
"""

from functools import partial
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import csr_array

from locuswise.arrays import FloatArray, IntArray
from locuswise.errors import ConvergenceError, InputError
from locuswise.inference.model import JointModel
from locuswise.inference.scores import NEIGHBOURS, NodewiseScores
from locuswise.inference.window_kernels import MOST_LEAK, regress_on_neighbours
from locuswise.lasso import Design, Problem, cross_validate, fit_lasso
from locuswise.lasso.design import TABLE_ENTRIES
from locuswise.lasso.gram_kernels import quadratic
from locuswise.parallel import slices, stream_job

NodewisePenalty = float | Literal["auto", "cv", "zhang-zhang"]

FEW_VARIABLES = 1000  # so few are regressed on all the others, map or no map
MOST_WORK = 4e12  # n p², for anything that compares every pair of variables

_LEADING = 0.2  # of the largest coefficient
_ZHANG_VARIANCE = 1.25
_WINDOW_BIAS = 1.5
_BLOCK, _CHUNK, _BAND_ROWS = 128, 1000, 50


_tuned: WeakKeyDictionary[Design, dict[str, float]] = WeakKeyDictionary()


class _Rows(NamedTuple):
    """Rows of Θ, one after the other."""

    variables: IntArray
    lengths: IntArray
    columns: IntArray
    values: FloatArray
    norms: FloatArray
    alignments: FloatArray


def nodewise_scores(design: Design, model: JointModel, penalty: NodewisePenalty) -> NodewiseScores:
    """Regress each variable on all others, or, on a genome, on its LD window. `design` is the model's, whitened."""
    segments, reach, count = model.segments, NEIGHBOURS, len(design.variables)
    by_gram = segments is not None and count > FEW_VARIABLES
    if count <= min(design.shape[0] // 2, 2 * FEW_VARIABLES) and penalty not in ("cv", "zhang-zhang"):
        segments, reach, by_gram = (design.variables,), count, True  # with samples to spare, one window holds them all
    if by_gram and segments:
        if penalty in ("cv", "zhang-zhang"):
            raise InputError("on a genome, the nodewise penalty is 'auto' or a number.")
        shared = None if isinstance(penalty, str) else penalty
        chunks = [(segment, part) for segment in segments for part in slices(len(segment), _CHUNK)]
        count, regress = len(chunks), partial(_windows, design, chunks, reach, shared)
    else:
        require_pairwise(design, "The de-sparsified lasso")
        shared = _shared_penalty(design, model.plain, penalty) if isinstance(penalty, str) else penalty
        count, regress = -(-count // _BLOCK), partial(_regress_block, design, shared, penalty == "auto")
    parts = list(stream_job(regress, range(count), name=f"nodewise {model.key}", label="Nodewise regressions"))

    p = design.shape[1]
    rows = _Rows(*map(np.concatenate, zip(*parts, strict=True)))
    del parts
    # Variables outside the design take the empty row at the end.
    place = np.full(p, len(rows.variables))
    place[rows.variables] = np.arange(len(rows.variables))
    starts = np.cumsum(np.r_[0, rows.lengths, 0])
    starts = starts.astype(np.int32 if starts[-1] < 2**31 else np.int64)
    theta = csr_array((rows.values, rows.columns, starts), shape=(len(starts) - 1, p))
    norms, alignments = (np.append(values, np.nan)[place] for values in (rows.norms, rows.alignments))
    return NodewiseScores(design, theta, place, norms, alignments, shared)


def require_pairwise(design: Design, method: str) -> None:
    """Refuse a design that is too large to compare every pair of its variables."""
    n, p = design.shape[0], len(design.variables)
    if n * p**2 > MOST_WORK:
        raise InputError(
            f"{method} compares every pair of variables that have no map. With {n:,} samples it takes up to "
            f"{int(np.sqrt(MOST_WORK / n)):,} of them, not {p:,}.\nGive genotypes a --map, or use --method multi-split."
        )


def _problems(design: Design, variables: IntArray) -> list[Problem]:
    targets = design.adjusted(design.columns(variables))
    return [Problem(design, target, excluded=int(j)) for target, j in zip(targets, variables, strict=True)]


def _shared_penalty(design: Design, plain: Design, rule: str) -> float:
    """Sample weights only rescale the penalty, so traits with weights of their own share one tuning."""
    if design.whitening is not None and design.whitening.rotation is not None:
        return _tune(design, rule)
    known = _tuned.setdefault(plain, {})
    if rule not in known:
        known[rule] = _tune(plain, rule)
    return known[rule] * float(np.mean(np.square(design.whiten(np.ones(design.shape[0])))))


def _tune(design: Design, rule: str) -> float:
    """Cross-validate on a sample of columns. Zhang and Zhang then trade a quarter more variance for less bias."""
    variables, rng = design.variables, np.random.default_rng(0)
    n, p = design.shape
    count = 24 if n * p <= TABLE_ENTRIES else 6 if n < 2000 else 2  # ten folds of each are in memory
    sample = np.sort(rng.choice(variables, min(len(variables), count), replace=False))
    penalty = cross_validate(_problems(design, sample), rng).best
    if rule != "zhang-zhang":
        return penalty
    variances: list[float] = []
    for trial in penalty * 0.9 ** np.arange(40):
        rows = _regress(design, sample, trial, guard=False)
        variances.append(float(np.nanmean(np.square(rows.norms / rows.alignments))))
        if variances[-1] >= _ZHANG_VARIANCE * variances[0]:
            break
    return float(trial)


def _regress_block(design: Design, penalty: float, guard: bool, block: int) -> _Rows:
    return _regress(design, design.variables[_BLOCK * block :][:_BLOCK], penalty, guard=guard)


def _regress(design: Design, variables: IntArray, penalty: float, *, guard: bool) -> _Rows:
    """Regress some variables on all others. With `guard`, a score that leaks is cleared of its leading regressors."""
    n, problems = design.shape[0], _problems(design, variables)
    fits = fit_lasso(problems, penalty)
    targets = np.array([problem.response for problem in problems])
    scores = targets - [fit.prediction for fit in fits]
    leaks = n * penalty / np.einsum("ij,ij->i", scores, targets)
    for fit, score, leak in zip(fits, scores, leaks, strict=True):
        if guard and leak > MOST_LEAK and len(fit.variables):
            leading = np.abs(fit.coefficients) >= _LEADING * np.abs(fit.coefficients).max()
            columns = design.adjusted(design.columns(fit.variables[leading]))
            step = np.linalg.lstsq(columns.T, score)[0]
            score -= step @ columns
            fit.coefficients[leading] += step
    alignments = np.einsum("ij,ij->i", scores, targets)
    resolved = np.where(alignments > 1e-9 * n, 1, np.nan)
    return _Rows(
        variables,
        np.array([len(fit.variables) + 1 for fit in fits]),
        np.concatenate([part for j, fit in zip(variables, fits, strict=True) for part in ([j], fit.variables)]),
        np.concatenate([part for fit in fits for part in ([1.0], -fit.coefficients)]),
        resolved * np.linalg.norm(scores, axis=1),
        resolved * alignments,
    )


def _windows(
    design: Design, chunks: list[tuple[IntArray, slice]], reach: int, penalty: float | None, chunk: int
) -> _Rows:
    """Regress a stretch of a chromosome's variants on their neighbours."""
    segment, part = chunks[chunk]
    n, first = design.shape[0], max(0, part.start - reach)
    variables = segment[first : part.stop + reach]
    size, targets = len(variables), np.arange(part.start, part.stop) - first
    problem, tile = quadratic(size), np.empty((size, n))
    for rows in slices(size, _BAND_ROWS):  # the band is filled while these rows are still in cache
        tile[rows] = design.adjusted(design.columns(variables[rows]))
        band = slice(max(0, rows.start - 2 * reach), rows.stop)
        products = tile[band] @ tile[rows].T / n
        problem.gram[band, rows], problem.gram[rows, band] = products, products.T
    # Whitening changes the columns' common scale, which the bias factor must not follow.
    scale = np.sqrt(np.median(np.diag(problem.gram))) if design.whitening else 1.0
    start, bound = (
        (0.7 * _WINDOW_BIAS * scale**2 / np.sqrt(n), _WINDOW_BIAS * scale) if penalty is None else (penalty, np.inf)
    )
    slots, summary = np.empty((len(targets), 2 * reach + 1), np.int64), np.empty((len(targets), 3))
    values = np.empty(slots.shape)
    if not regress_on_neighbours(problem, targets, reach, size, n, start, bound, slots, values, summary):
        raise ConvergenceError("A nodewise lasso did not converge.")
    lengths = summary[:, 0].astype(np.intp)
    filled = np.arange(slots.shape[1]) < lengths[:, None]
    return _Rows(variables[targets], lengths, variables[slots[filled]].astype(np.int32), values[filled], *summary.T[1:])
