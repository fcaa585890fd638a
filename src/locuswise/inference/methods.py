"""The methods of joint inference, each as its options and a `fit` of one trait."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral, Real
from typing import ClassVar, Literal, get_args

import numpy as np

from locuswise.arrays import FloatArray
from locuswise.errors import InputError
from locuswise.inference.bootstrap import Resampling, bootstrap
from locuswise.inference.maxima import StepDown, normal_draws
from locuswise.inference.model import JointModel, joint_models
from locuswise.inference.nodewise import FEW_VARIABLES, NodewisePenalty, nodewise_scores
from locuswise.inference.projection import Errors, Initial, InitialFit, Projection, start
from locuswise.inference.proxies import doubts
from locuswise.inference.results import TraitFit
from locuswise.inference.ridge import RidgeScores, ridge_scores
from locuswise.inference.scores import NodewiseScores, ScoreVectors
from locuswise.inference.splitting import MultiSplit
from locuswise.inference.stability import Stability
from locuswise.stats.multiplicity import Multiplicity, SplitRule, adjust_p_values
from locuswise.structure import Adjustment
from locuswise.study import Study

Adjust = Literal["holm", "bonferroni", "bh", "by", "covariance"]

_PATHS_SHOWN = 50


@dataclass(frozen=True, kw_only=True)
class Method:
    """`alpha` is the error rate of the intervals. Each trait starts from the `seed`, whatever traits come with it."""

    # Up to this many variables, their own PCs are no correction but a large part of the model itself.
    few: ClassVar[int] = 100

    alpha: float = 0.05
    seed: int = 0

    def __post_init__(self) -> None:
        _check("alpha", self.alpha, below=1)
        _check("seed", self.seed, least=0)

    def correction(self, study: Study, asked: str) -> str:
        """`auto` corrects genotypes only, and only where there are enough of them to show the structure."""
        n, p = study.genotypes.matrix.shape
        few = p - np.count_nonzero(study.genotypes.matrix.moments.sum_squares == 0) <= min(self.few, n)
        return "none" if asked == "auto" and (study.genotypes.ploidy is None or few) else asked

    def fit(self, model: JointModel, shared: list[ScoreVectors]) -> TraitFit:
        """One trait's result. `shared` holds the last scores, which the next trait may be able to use."""
        raise NotImplementedError

    def fit_traits(self, adjustment: Adjustment, scores: ScoreVectors | None = None) -> Iterator[TraitFit]:
        """Each trait's result in turn."""
        shared = [] if scores is None else [scores]
        return (self.fit(model, shared) for model in joint_models(adjustment))


@dataclass(frozen=True, kw_only=True)
class _Projecting(Method):
    few = FEW_VARIABLES

    initial: Initial = "cv"
    sigma: float | None = None
    dof_adjustment: bool | None = None
    robust: bool = False
    adjust: Adjust = "holm"
    n_draws: int = 10_000

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.initial, np.ndarray):
            _check("initial", self.initial, choices=("cv", "scaled"), number=True)
        if self.sigma is not None:
            _check("sigma", self.sigma)
        _check("adjust", self.adjust, choices=get_args(Adjust), number=False)
        _check("n_draws", self.n_draws, least=1)

    def scores(self, model: JointModel, begun: InitialFit, last: ScoreVectors | None) -> ScoreVectors:
        raise NotImplementedError

    def project(self, model: JointModel, shared: list[ScoreVectors]) -> Projection:
        """Fit the lasso, and correct it."""
        begun = start(model, self.initial, np.random.default_rng(self.seed))
        shared[:] = [self.scores(model, begun, shared[0] if shared else None)]
        fixed = self.sigma is not None and not isinstance(self.initial, str)
        errors = Errors(self.sigma, self.robust, not fixed if self.dof_adjustment is None else self.dof_adjustment)
        return Projection.of(model, begun, shared[0], errors)

    def fit(self, model: JointModel, shared: list[ScoreVectors]) -> TraitFit:
        return self.summarise(self.project(model, shared))

    def summarise(self, projection: Projection) -> TraitFit:
        """The tests and intervals of a projection."""
        scores, fit = projection.scores, projection.start.fit
        nodewise = scores if isinstance(scores, NodewiseScores) else None
        columns = {"estimate": projection.estimates, "standard_error": projection.standard_errors}
        columns |= self.tests(projection, np.random.default_rng([self.seed, 1]))
        if nodewise is None:
            columns["bias_allowance"] = projection.allowances
        tuning = {
            "penalty": None if np.isnan(fit.penalty) else fit.penalty,
            "selected": len(fit.variables),
            "sigma": projection.sigma,
        } | ({"nodewise_penalty": nodewise.penalty} if nodewise else {})
        return TraitFit(
            projection.model, columns, tuning, partial(projection.group_p, draws=self.n_draws, seed=self.seed), nodewise
        )

    def tests(self, projection: Projection, rng: np.random.Generator) -> dict[str, FloatArray]:
        p, (low, high) = projection.p_values, projection.interval(self.alpha)
        multiplicity: Multiplicity = "holm" if self.adjust == "covariance" else self.adjust
        adjusted = adjust_p_values(p, multiplicity)
        if self.adjust == "covariance":
            step_down = StepDown(projection.deviates)
            for draws in normal_draws(projection.scores, projection.start.design.shape[0], self.n_draws, rng):
                step_down.add(draws)
            adjusted = np.minimum(adjusted, step_down.adjusted(p))
        return {"ci_low": low, "ci_high": high, "p_value": p, "p_adjusted": adjusted}


@dataclass(frozen=True, kw_only=True)
class Desparsified(_Projecting):
    """The options of `desparsified_lasso`."""

    nodewise_penalty: NodewisePenalty = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        _check("nodewise_penalty", self.nodewise_penalty, choices=("auto", "cv", "zhang-zhang"))

    def scores(self, model: JointModel, begun: InitialFit, last: ScoreVectors | None) -> ScoreVectors:
        if isinstance(last, NodewiseScores) and last.suits(begun.design):
            return replace(last, design=begun.design) if last.design is not begun.design else last
        return nodewise_scores(begun.design, model, self.nodewise_penalty)


@dataclass(frozen=True, kw_only=True)
class Bootstrapped(Desparsified):
    """The options of `desparsified_bootstrap`."""

    resampling: Resampling = "residual"
    n_draws: int = 1000

    def __post_init__(self) -> None:
        super().__post_init__()
        _check("resampling", self.resampling, choices=get_args(Resampling), number=False)
        if self.adjust not in ("holm", "covariance"):
            raise InputError("the bootstrap adjusts by Westfall and Young's rule; leave --adjust out.")
        if self.alpha * (self.n_draws + 1) < 2:
            raise InputError(f"{self.n_draws} draws are too few for alpha = {self.alpha}; take {2 / self.alpha:.0f}.")
        if isinstance(self.initial, np.ndarray):
            raise InputError("the bootstrap refits the lasso, so initial must be 'cv', 'scaled' or a penalty.")

    def tests(self, projection: Projection, rng: np.random.Generator) -> dict[str, FloatArray]:
        return bootstrap(projection, self.resampling, self.n_draws, self.alpha, rng)


@dataclass(frozen=True, kw_only=True)
class Ridge(_Projecting):
    """The options of `ridge_projection`."""

    ridge_penalty: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _check("ridge_penalty", self.ridge_penalty)

    def scores(self, model: JointModel, begun: InitialFit, last: ScoreVectors | None) -> ScoreVectors:
        if isinstance(last, RidgeScores) and last.design is begun.design:
            return last
        return ridge_scores(begun.design, model.segments, self.ridge_penalty)


@dataclass(frozen=True, kw_only=True)
class Splitting(Method):
    """The options of `multi_split`."""

    n_splits: int = 100
    aggregate: SplitRule = "quantile"
    textbook: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        _check("n_splits", self.n_splits, least=1)
        _check("aggregate", self.aggregate, choices=get_args(SplitRule), number=False)

    def fit(self, model: JointModel, shared: list[ScoreVectors]) -> TraitFit:
        rng = np.random.default_rng(self.seed)
        fitted = MultiSplit.of(model, self.n_splits, self.aggregate, rng, textbook=self.textbook)
        low, high = fitted.interval(self.alpha)
        known = {
            "estimate": (np.nanmedian(fitted.estimates, axis=0), np.nan),
            "standard_error": (np.nanmedian(fitted.standard_errors, axis=0), np.nan),
            "ci_low": (low, -np.inf),
            "ci_high": (high, np.inf),
            "p_value": (fitted.p_values(), 1.0),
            "p_adjusted": (fitted.adjusted(), 1.0),
            "split_frequency": (np.mean(~np.isnan(fitted.estimates), axis=0), 0.0),
        }
        columns = {name: np.full(model.design.shape[1], rest) for name, (_, rest) in known.items()}
        for name, (values, _) in known.items():
            columns[name][fitted.variables] = values
        selected = float(columns["split_frequency"].sum())
        return TraitFit(model, columns, {"selected": selected}, fitted.group_p)


@dataclass(frozen=True, kw_only=True)
class StabilitySelection(Method):
    """The options of `stability_selection`."""

    expected_false: float = 1.0
    threshold: float = 0.75
    n_splits: int = 100
    textbook: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        _check("expected_false", self.expected_false)
        _check("n_splits", self.n_splits, least=1)
        if not 0.5 < self.threshold <= 1:
            raise InputError(f"threshold must be above 0.5 and at most 1, not {self.threshold}.")

    def fit(self, model: JointModel, shared: list[ScoreVectors]) -> TraitFit:
        rng, p = np.random.default_rng(self.seed), model.design.shape[1]
        found = Stability.of(model, self.n_splits, self.expected_false, self.threshold, rng)
        frequency = found.frequencies(p)
        selected = frequency >= self.threshold
        if not self.textbook:
            checked = doubts(model, np.flatnonzero(selected), rng, lenient=False)
            selected[[j for j, doubt in checked.items() if doubt.p * len(checked) > self.alpha]] = False
        shown = np.argsort(-frequency, kind="stable")[: min(_PATHS_SHOWN, np.count_nonzero(frequency))]
        return TraitFit(
            model,
            {"selection_frequency": frequency, "selected": selected},
            {"size": found.size, "expected_false": found.bound},
            paths={int(variable): found.path(variable) for variable in shown},
        )


def _check(
    name: str,
    value: object,
    *,
    choices: tuple[str, ...] = (),
    number: bool = True,
    least: int | None = None,
    below: float = np.inf,
) -> None:
    """An option is one of the `choices`, a positive `number` under `below`, or a whole number from `least`."""
    if least is not None:
        valid, wanted = isinstance(value, Integral) and int(value) >= least, [f"a whole number from {least}"]
    else:
        valid = (
            value in choices
            if isinstance(value, str)
            else number and isinstance(value, Real) and 0 < float(value) < below
        )
        wanted = [*map(repr, choices), *[f"between 0 and {below}" if below < np.inf else "a positive number"] * number]
    if not valid:
        raise InputError(f"{name} must be {' or '.join(wanted)}, not {value!r}.")
