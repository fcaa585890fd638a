"""A trait fitted without the variant under test: linear or logistic, with or without a random effect."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from locuswise.arrays import FloatArray
from locuswise.errors import ConvergenceError
from locuswise.stats import logistic_kernels
from locuswise.stats.linear import orthonormal_basis, residualise
from locuswise.stats.logistic import fit_logistic, mean_and_weight
from locuswise.stats.tails import log_p_values
from locuswise.stats.whitening import Kinship, Whitening
from locuswise.study import TraitType

SADDLEPOINT_FROM = 2.0  # nearer the centre than this many standard deviations, the normal tail is as good

RATIO_BOUNDS = {"quantitative": (1e-3, 1e3), "binary": (1e-2, 50.0)}
_CLOSE_ENOUGH = 0.05  # standard errors of the variance ratio


@dataclass(frozen=True, eq=False)
class NullModel:
    """After whitening, every model is least squares: a variant x has the score `whiten(x) @ residual`, and the
    information `‖whiten(x)‖²`, in units of the residual variance, which is 1 for a binary trait.

    `basis` spans the whitened design. `ratio` is τ, the variance of the random effect over that of the residual.
    `cases` and `predictor` (log odds, with the random effect) exist for a binary trait only.
    `inflation` is a factor on the variance of every score, for what the model gets wrong about relatives.
    """

    whitening: Whitening
    basis: FloatArray
    residual: FloatArray
    ratio: float = 0.0
    cases: FloatArray | None = field(default=None, repr=False)
    predictor: FloatArray | None = field(default=None, repr=False)
    known_squares: float | None = None
    inflation: float = 1.0

    @classmethod
    def whitened(cls, values: FloatArray, design: FloatArray, whitening: Whitening, ratio: float = 0.0) -> Self:
        """Generalised least squares."""
        both = whitening.apply(np.column_stack([design, values]))
        basis = orthonormal_basis(both[:, :-1])
        return cls(whitening, basis, residualise(both[:, -1], basis), ratio)

    @property
    def kind(self) -> TraitType:
        return "quantitative" if self.cases is None else "binary"

    @property
    def dof(self) -> int:
        """n − rank(design). The t-test of one more variable has one fewer."""
        return int(self.basis.shape[0] - self.basis.shape[1])

    @property
    def residual_squares(self) -> float:
        """y'Py. A model that only approximates the whitening knows it better than its residual does."""
        return float(self.residual @ self.residual) if self.known_squares is None else self.known_squares

    @property
    def dispersion(self) -> float:
        """σ², the residual variance."""
        return 1.0 if self.kind == "binary" else self.residual_squares / self.dof

    def whiten(self, tile: FloatArray) -> FloatArray:
        """Whiten variants, one in each row, and project the design out. The precision is the tile's."""
        return residualise(self.whitening.apply(tile.T), self.basis).T

    def directions(self, whitened: FloatArray) -> FloatArray:
        """For a binary trait: how the linear predictor moves per unit effect of each row of `whitened`."""
        return np.ascontiguousarray(self._to_directions.transpose(whitened.T).T, np.float32)

    @cached_property
    def _to_directions(self) -> Whitening:
        """Its transpose gives W⁻¹Px."""
        assert self.whitening.before is not None and self.predictor is not None
        return replace(self.whitening, before=self.whitening.before / mean_and_weight(self.predictor)[1])

    def score_log_p(self, whitened: FloatArray, scores: FloatArray, information: FloatArray) -> FloatArray:
        """For a binary trait: log p of the score test of each row of `whitened`, by saddlepoint in the tails."""
        return self.directed_log_p(self.directions(whitened), scores, information)

    def directed_log_p(self, directions: FloatArray, scores: FloatArray, information: FloatArray) -> FloatArray:
        """`score_log_p`, where the `directions` are at hand."""
        assert self.predictor is not None
        scores, information = scores.astype(np.float64) / np.sqrt(self.inflation), information.astype(np.float64)
        statistics = scores / np.sqrt(information)
        log_p, far = log_p_values(statistics), np.abs(statistics) > SADDLEPOINT_FROM
        predictor = self.predictor.astype(np.float32)
        log_p[far] = logistic_kernels.saddlepoint_rows(predictor, directions[far], scores[far], information[far])
        return log_p


class Start(NamedTuple):
    """Where a mixed model's iteration begins: best at a similar model's `ratio` and `predictor`."""

    ratio: float = 0.5
    predictor: FloatArray | None = None


def fit_null(
    values: FloatArray,
    design: FloatArray,
    *,
    kind: TraitType = "quantitative",
    weights: FloatArray | None = None,
    kinship: Kinship | None = None,
    start: Start | None = None,
) -> NullModel:
    """Fit a trait on a design that includes the intercept; redundant columns do no harm.

    `weights` are a quantitative trait's inverse variances, up to a factor. With a `kinship`, the variance ratio τ is
    estimated by REML from `start`; for a binary trait on the working response (Breslow & Clayton 1993).
    """
    before = None if weights is None else np.sqrt(weights)
    start = start or Start()
    if kind == "quantitative":
        if kinship is None:
            return NullModel.whitened(values, design, Whitening(before))
        return _fit_linear_mixed(values, orthonormal_basis(design), before, kinship, start.ratio)
    design = orthonormal_basis(design)
    predictor = fit_logistic(values, design).predictor
    if kinship is not None:
        if start.predictor is not None and len(start.predictor) == len(values):
            predictor = start.predictor
        return _fit_logistic_mixed(values, design, predictor, kinship, start.ratio)
    working, roots = working_response(values, predictor)
    return replace(NullModel.whitened(working, design, Whitening(roots)), cases=values, predictor=predictor)


def working_response(cases: FloatArray, predictor: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The response of a weighted least-squares step from `predictor`, and the roots of its weights."""
    mean, weight = mean_and_weight(predictor)
    return predictor + (cases - mean) / weight, np.sqrt(weight)


def _fit_linear_mixed(
    values: FloatArray, design: FloatArray, before: FloatArray | None, kinship: Kinship, ratio: float
) -> NullModel:
    """Newton's method in h = τ / (1 + τ), inside a shrinking bracket."""
    both = np.column_stack([design, residualise(values, design)])  # a large mean would cost single precision its digits
    both = Whitening(before, kinship.eigenvectors, np.ones(len(both))).apply(both)
    smallest, largest = (bound / (1 + bound) for bound in RATIO_BOUNDS["quantitative"])
    low, high, share = 0.0, 1.0, float(np.clip(ratio / (1 + ratio), smallest, largest))
    for _ in range(100):
        ratio = share / (1 - share)
        whitening, trace = kinship.whitening(ratio)
        model = NullModel.whitened(both[:, -1], both[:, :-1], whitening, ratio)
        slope, information = _restricted_likelihood_slope(model, trace)
        low, high = (share, high) if slope > 0 else (low, share)
        proposal = float(np.clip(share + slope / information * (1 - share) ** 2, smallest, largest))
        if slope**2 < _CLOSE_ENOUGH**2 * information or proposal == share or high - low < 1e-4:
            rotation = whitening.rotation if kinship.eigenvectors is None else kinship.eigenvectors
            return replace(model, whitening=Whitening(before, rotation, whitening.after))
        share = proposal if low < proposal < high else (low + high) / 2
    raise ConvergenceError("the mixed model's heritability did not converge; try --correction loco.")


def _fit_logistic_mixed(
    cases: FloatArray, design: FloatArray, predictor: FloatArray, kinship: Kinship, ratio: float
) -> NullModel:
    """Penalised quasi-likelihood: each factorisation updates both the linear predictor and τ."""
    smallest, largest = RATIO_BOUNDS["binary"]
    ratio, limit, last_step = float(np.clip(ratio, smallest, largest)), np.log(4), 0.0
    for _ in range(200):
        working, roots = working_response(cases, predictor)
        factors = roots.astype(kinship.matrix.dtype)
        whitening, trace = Kinship(kinship.matrix * factors * factors[:, None]).whitening(ratio)
        model = NullModel.whitened(working, design, replace(whitening, before=roots), ratio)
        change = working - whitening.transpose(model.residual) / roots - predictor
        change[roots < 1e-4] = 0  # samples that the covariates separate stay where they are
        distance = float(np.abs(change).max())
        predictor = predictor + change * min(1, 3 / max(distance, 3))
        model = replace(model, cases=cases, predictor=predictor)
        slope, information = _restricted_likelihood_slope(model, trace)
        step = np.log(np.clip(ratio + slope / information, smallest, largest) / ratio)
        limit /= 2 if step * last_step < 0 else 1
        settled = slope**2 < _CLOSE_ENOUGH**2 * information or min(abs(step), limit) < 1e-3
        if settled and distance < 0.05:
            return model
        if not settled:
            last_step = float(np.clip(step, -limit, limit))
            ratio *= float(np.exp(last_step))
    raise ConvergenceError("the logistic mixed model did not converge; try --correction loco.")


def _restricted_likelihood_slope(model: NullModel, trace: float) -> tuple[float, float]:
    """REML's derivative in τ, and its average information (Gilmour et al. 1995).

    V = I + τK has the derivative (V − I) / τ, so both follow from the whitening alone. `trace` is that of V⁻¹.
    """
    whitening, residual = replace(model.whitening, before=None), model.residual
    solved = whitening.transpose(np.column_stack([residual, model.basis]))
    trace_of_projection = trace - np.sum(solved[:, 1:] ** 2)
    moved = residual - residualise(whitening.apply(solved[:, 0]), model.basis)
    dispersion, explained, information = model.dispersion, float(moved @ residual), float(moved @ moved)
    if model.kind == "quantitative":
        information -= explained**2 / model.residual_squares
    slope = (explained / dispersion - (model.dof - trace_of_projection)) / (2 * model.ratio)
    return float(slope), max(float(information / (2 * dispersion * model.ratio**2)), 1e-12)
