"""From covariate columns to a design matrix with independent columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from locuswise.arrays import BoolArray, FloatArray
from locuswise.errors import InputError
from locuswise.io.limits import check_limit
from locuswise.io.text import preview
from locuswise.io.variables import Variable
from locuswise.study import Note

_COLLINEAR = 1e-12  # the share of a column's variance that the earlier ones leave


class CovariateMatrix(NamedTuple):
    """n × q values with the intercept first. A sample that is not `complete` is a row of zeros."""

    values: FloatArray
    names: tuple[str, ...]
    complete: BoolArray
    notes: list[Note]


def build_design(variables: Sequence[Variable], analysed: BoolArray) -> CovariateMatrix:
    """Expand labels into indicators, and drop the columns that are redundant among the `analysed` samples."""
    notes = [
        Note("covariates", f"{each.name}: {remark}", count) for each in variables for remark, count in each.remarks
    ]
    complete = np.ones(len(analysed), bool)
    for variable in variables:
        complete &= ~np.isnan(variable.values)
    used = complete & analysed
    columns: list[tuple[str, FloatArray]] = [("intercept", np.ones(len(used)))]
    for variable in variables if used.any() else ():
        columns += [(variable.name, variable.values)] if variable.levels is None else _indicators(variable, used, notes)
        check_limit("covariates", len(columns), "The model")
    names = np.array([name for name, _ in columns], object)
    values = np.where(complete[:, None], np.column_stack([column for _, column in columns]), 0.0)
    independent = _independent(values[used])
    notes += [
        Note("covariates", f"{name} is dropped: it is constant, or the other covariates determine it", 1)
        for name in names[~independent]
    ]
    return CovariateMatrix(np.ascontiguousarray(values[:, independent]), tuple(names[independent]), complete, notes)


def _indicators(variable: Variable, used: BoolArray, notes: list[Note]) -> list[tuple[str, FloatArray]]:
    labels = variable.levels or ()
    present = np.unique(variable.values[used]).astype(int)
    if len(present) == 1:
        return [(variable.name, np.zeros(len(used)))]
    check_limit("covariates", len(present), f'The covariate "{variable.name}"')
    if 2 * len(present) > max(used.sum(), 20):
        raise InputError(
            f'the covariate "{variable.name}" has {len(present):,} different labels among {used.sum():,} samples '
            f"({preview(labels, 3)}). Write it as plain numbers, or choose other columns with --covar-name."
        )
    shown = preview(labels[level] for level in present)
    notes.append(Note("covariates", f"{variable.name} is categorical, with {len(present):,} levels: {shown}"))
    return [(f"{variable.name}={labels[level]}", (variable.values == level).astype(float)) for level in present[1:]]


def _independent(values: FloatArray) -> BoolArray:
    """Keep the intercept, and each column that the kept ones before it do not determine."""
    keep: BoolArray = np.arange(values.shape[1]) == 0
    if not len(values):
        return keep
    centred = values - values[0]  # exactly 0 for a constant
    centred -= centred.mean(axis=0)
    centred /= np.maximum(np.abs(centred).max(axis=0), np.finfo(float).tiny)
    basis = np.empty((values.shape[1], len(values)))
    rank = 0
    for at, column in enumerate(centred.T):
        rest = column - (basis[:rank] @ column) @ basis[:rank]
        rest -= (basis[:rank] @ rest) @ basis[:rank]
        if rest @ rest > _COLLINEAR * (column @ column):
            keep[at], basis[rank] = True, rest / np.linalg.norm(rest)
            rank += 1
    return keep
