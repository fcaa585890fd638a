"""The one lasso engine: Gaussian and logistic, with unpenalised covariates, on any `Matrix`."""

from locuswise.lasso.design import Design
from locuswise.lasso.solver import Problem, Solver
from locuswise.lasso.tuning import Fit, cross_validate, first_to_enter, fit_lasso, lasso_paths, scaled_lasso
from locuswise.lasso.working_kernels import Path

__all__ = [
    "Design",
    "Fit",
    "Path",
    "Problem",
    "Solver",
    "cross_validate",
    "first_to_enter",
    "fit_lasso",
    "lasso_paths",
    "scaled_lasso",
]
