"""The public functions of joint inference."""

from typing import Any, Unpack

import numpy as np

from locuswise.errors import InputError
from locuswise.inference.bootstrap import Resampling
from locuswise.inference.methods import (
    Adjust,
    Bootstrapped,
    Desparsified,
    Method,
    Ridge,
    Splitting,
    StabilitySelection,
)
from locuswise.inference.model import with_pcs_as_covariates
from locuswise.inference.nodewise import NodewisePenalty
from locuswise.inference.projection import Initial
from locuswise.inference.results import JointResult
from locuswise.inference.scores import NodewiseScores
from locuswise.stats.multiplicity import SplitRule
from locuswise.structure.preparation import StudyOptions, prepared


def desparsified_lasso(
    X: Any,
    y: Any,
    *,
    covariates: Any = None,
    alpha: float = 0.05,
    adjust: Adjust = "holm",
    robust: bool = False,
    initial: Initial = "cv",
    sigma: float | None = None,
    nodewise_penalty: NodewisePenalty = "auto",
    dof_adjustment: bool | None = None,
    scores: NodewiseScores | None = None,
    n_draws: int = 10_000,
    seed: int = 0,
    **study: Unpack[StudyOptions],
) -> JointResult:
    """An estimate, an interval and a p-value for each variable's effect given all the others.

    `X` is n × p: `Genotypes`, an array, a data frame or a sparse matrix. `y` is one trait or several, quantitative or
    binary. The method assumes that few variables have an effect (Zhang & Zhang 2014; van de Geer et al. 2014).

    `adjust` is "holm", "bonferroni", "bh", "by", or "covariance", which takes `n_draws` draws, as a group test does.
    `robust` allows for unequal variances. `initial` is the first fit: "cv", "scaled", a penalty for standardised
    columns, or coefficients on the input's scale. `sigma` is a known noise level. `nodewise_penalty` is "auto", "cv",
    "zhang-zhang" or a number. `dof_adjustment` is Bellec & Zhang's; it is on unless both `initial` and `sigma` are
    fixed. `scores` from an earlier result save the nodewise regressions, wherever the design is the same.
    `study` are the options of `scan`, from `correction` to `threads`.
    """
    method = Desparsified(
        alpha=alpha,
        adjust=adjust,
        robust=robust,
        initial=_as_initial(initial),
        sigma=sigma,
        nodewise_penalty=nodewise_penalty,
        dof_adjustment=dof_adjustment,
        n_draws=n_draws,
        seed=seed,
    )
    return _infer(method, X, y, covariates, scores, **study)


def desparsified_bootstrap(
    X: Any,
    y: Any,
    *,
    covariates: Any = None,
    alpha: float = 0.05,
    resampling: Resampling = "residual",
    n_draws: int = 1000,
    robust: bool | None = None,
    initial: Initial = "cv",
    nodewise_penalty: NodewisePenalty = "auto",
    scores: NodewiseScores | None = None,
    seed: int = 0,
    **study: Unpack[StudyOptions],
) -> JointResult:
    """The de-sparsified lasso with bootstrap intervals, simultaneous intervals and Westfall–Young p-values.

    `resampling` is "residual", or "wild" for unequal variances, which also turns `robust` on. The other options are
    those of `desparsified_lasso`. Source: Dezeure, Bühlmann & Zhang (2017).
    """
    method = Bootstrapped(
        alpha=alpha,
        resampling=resampling,
        n_draws=n_draws,
        robust=resampling == "wild" if robust is None else robust,
        initial=_as_initial(initial),
        nodewise_penalty=nodewise_penalty,
        seed=seed,
    )
    return _infer(method, X, y, covariates, scores, **study)


def ridge_projection(
    X: Any,
    y: Any,
    *,
    covariates: Any = None,
    alpha: float = 0.05,
    adjust: Adjust = "holm",
    robust: bool = False,
    initial: Initial = "cv",
    sigma: float | None = None,
    ridge_penalty: float = 1.0,
    dof_adjustment: bool | None = None,
    n_draws: int = 10_000,
    seed: int = 0,
    **study: Unpack[StudyOptions],
) -> JointResult:
    """Ridge estimates, corrected by the lasso, with tests that allow for the bias that is left (Bühlmann 2013).

    It is quicker and more conservative than `desparsified_lasso`, whose options it shares. `ridge_penalty` is λ in
    (X'X + λI)⁻¹X' for standardised columns.
    """
    method = Ridge(
        alpha=alpha,
        adjust=adjust,
        robust=robust,
        initial=_as_initial(initial),
        sigma=sigma,
        ridge_penalty=ridge_penalty,
        dof_adjustment=dof_adjustment,
        n_draws=n_draws,
        seed=seed,
    )
    return _infer(method, X, y, covariates, **study)


def multi_split(
    X: Any,
    y: Any,
    *,
    covariates: Any = None,
    alpha: float = 0.05,
    n_splits: int = 100,
    aggregate: SplitRule = "quantile",
    textbook: bool = False,
    seed: int = 0,
    **study: Unpack[StudyOptions],
) -> JointResult:
    """Select by the lasso on one half of the samples, test on the other, and aggregate over many splits.

    It assumes that the lasso finds every variable with an effect (Meinshausen, Meier & Bühlmann 2009). `aggregate` is
    "quantile", the best scaled quantile, or "median", twice the median. `textbook` leaves out the check against
    proxies, and shares each split's level equally; its error rate is too high on correlated data.
    The rest is as in `desparsified_lasso`.
    """
    method = Splitting(alpha=alpha, n_splits=n_splits, aggregate=aggregate, textbook=textbook, seed=seed)
    return _infer(method, X, y, covariates, **study)


def stability_selection(
    X: Any,
    y: Any,
    *,
    covariates: Any = None,
    expected_false: float = 1.0,
    threshold: float = 0.75,
    n_splits: int = 100,
    textbook: bool = False,
    seed: int = 0,
    **study: Unpack[StudyOptions],
) -> JointResult:
    """Select the variables that are among the first to enter the lasso on at least `threshold` of many half-samples.

    `expected_false` bounds the expected number of false selections (Meinshausen & Bühlmann 2010). Unless `textbook`, a
    stable variable is not selected if a correlated one could explain it. The rest is as in `desparsified_lasso`.
    """
    method = StabilitySelection(
        expected_false=expected_false, threshold=threshold, n_splits=n_splits, textbook=textbook, seed=seed
    )
    return _infer(method, X, y, covariates, **study)


def _as_initial(initial: Any) -> Initial:
    return np.asarray(initial, float) if np.ndim(initial) else initial


def _infer(
    method: Method, X: Any, y: Any, covariates: Any, scores: NodewiseScores | None = None, **study: Unpack[StudyOptions]
) -> JointResult:
    if not isinstance(scores, NodewiseScores | None):
        raise InputError("scores must be the .scores of an earlier result of the de-sparsified lasso.")
    with prepared(X, y, covariates, method.correction, **study) as adjustment:
        correction, notes = adjustment.correction, adjustment.study.notes + adjustment.notes
        adjustment = with_pcs_as_covariates(adjustment)
        fits = list(method.fit_traits(adjustment, scores))
    return JointResult.of(fits, adjustment.study.genotypes.variants, correction, notes)
