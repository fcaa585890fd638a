"""Decide what kind of trait a column holds, and which level is the case."""

import numpy as np

from locuswise.arrays import FloatArray
from locuswise.errors import InputError
from locuswise.io.text import preview
from locuswise.io.variables import Variable
from locuswise.study import Note, Trait, TraitType

_CASES = {"case", "cases", "yes", "y", "true", "t", "affected", "positive", "resistant", "wahr", "vrai", "verdadero"}
_CONTROLS = {"control", "controls", "ctrl", "no", "n", "false", "f", "unaffected", "negative", "susceptible"}
_CONTROLS |= {"sensitive", "falsch", "faux", "falso"}


def code_trait(variable: Variable, kind: TraitType | None, *, plink_coding: bool) -> tuple[Trait | None, list[Note]]:
    """The trait in a column, or None if it can't be one. `plink_coding` reads 0 as missing beside 1 and 2."""
    name = variable.name
    notes = [Note("traits", f"{name}: {remark}", count) for remark, count in variable.remarks]
    values, labels = variable.values, None
    if variable.levels is not None:
        if (coded := _code_labels(variable, kind)) is None:
            return None, [Note("traits", f"{name} is skipped: it holds text ({preview(variable.levels, 3)})", 1)]
        values, labels = coded
    levels = _few_levels(values)
    if kind != "quantitative" and labels is None and 0 in levels and {0, 1, 2} >= set(levels):
        if plink_coding and 2 in levels:
            count = int(np.count_nonzero(values == 0))
            values, levels = _without_zero(values), levels[1:]
            notes.append(Note("traits", f"{name}: 0 is read as missing in {count:,} rows, as in PLINK", count))
        elif len(levels) == 3 and kind == "binary":
            return code_trait(variable, kind, plink_coding=True)
        elif len(levels) == 3:
            raise InputError(
                f'the trait "{name}" holds only 0, 1 and 2, which is ambiguous. Give --trait-type binary if 1 is a '
                "control, 2 a case and 0 missing, or --trait-type quantitative if they are amounts."
            )
    if kind == "binary" and len(levels) > 2:
        raise InputError(
            f'the trait "{name}" has more than two values, so it is not binary. '
            "Choose the binary traits with --trait, or leave out --trait-type."
        )
    if len(levels) != 2 or (kind == "quantitative" and labels is None):
        return Trait(name, values, "quantitative"), notes
    control, case = labels or [f"{level:g}" for level in levels]
    values = np.where(np.isnan(values), np.nan, values == levels[1])
    counts = (
        f"{np.count_nonzero(values == 1):,} cases ({case}) and {np.count_nonzero(values == 0):,} controls ({control})"
    )
    return Trait(name, values, kind or "binary"), [*notes, Note("traits", f"{name} has {counts}")]


def _without_zero(values: FloatArray) -> FloatArray:
    return np.where(values == 0, np.nan, values)


def _few_levels(values: FloatArray) -> list[float]:
    """The distinct values in order, or at least four of them."""
    observed = values[~np.isnan(values)]
    first = np.unique(observed[:64])
    return [float(level) for level in (first if len(first) > 3 else np.unique(observed))[:4]]


def _code_labels(variable: Variable, kind: TraitType | None) -> tuple[FloatArray, list[str]] | None:
    """0/1 values, and the names of the control and the case."""
    levels = list(variable.levels or ())
    words = [level.casefold() for level in levels]
    cases = [at for at, word in enumerate(words) if word in _CASES]
    controls = [at for at, word in enumerate(words) if word in _CONTROLS]
    if cases and controls and len(cases) + len(controls) < len(levels):
        if len(levels) > 2 * (len(cases) + len(controls)) or len(words[cases[0]]) == 1:
            return None
        odd = [level for level in levels if level.casefold() not in _CASES | _CONTROLS]
        raise InputError(
            f'the trait "{variable.name}" holds "{preview(odd)}" beside "{levels[cases[0]]}" and '
            f'"{levels[controls[0]]}". Correct it, or declare it with --missing.'
        )
    if not (cases and controls):
        if len(levels) != 2 or kind != "binary":
            return None
        controls, cases = ([1], [0]) if cases == [0] or controls == [1] else ([0], [1])
    values = np.where(np.isnan(variable.values), np.nan, np.isin(variable.values, cases))
    return values, [levels[controls[0]], levels[cases[0]]]
