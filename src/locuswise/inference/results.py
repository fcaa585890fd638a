"""Tables of joint inference, on the input's scale."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from locuswise.arrays import FloatArray, IntArray
from locuswise.columns import COEFFICIENTS, STABILITY
from locuswise.display import Tables
from locuswise.errors import InputError
from locuswise.inference.model import JointModel
from locuswise.inference.scores import NodewiseScores
from locuswise.study import Note

_PER_DEVIATION = ("estimate", "standard_error", "ci_low", "ci_high", "simultaneous_low", "simultaneous_high")


@dataclass(frozen=True, eq=False)
class TraitFit:
    """One trait's result. `columns` have an entry for each variable; effects in them are per standard deviation.

    `tuning` is what the method chose. `group_p` tests a group of columns, given by their indices. `paths` maps a
    variable to how often it was among the first 1, 2, ... to enter.
    """

    model: JointModel
    columns: dict[str, NDArray[Any]]
    tuning: dict[str, float | None]
    group_p: Callable[[IntArray], float] | None = None
    scores: NodewiseScores | None = None
    paths: dict[int, FloatArray] = field(default_factory=dict)

    def table(self, variants: pl.DataFrame) -> pl.DataFrame:
        """One row per input variable, labelled from `variants`."""
        model, columns = self.model, dict(self.columns)
        usable, copied = model.design.scale[model.originals] > 0, model.copies[model.originals] > 1
        if "p_value" in columns:
            together = np.where(copied, columns["p_adjusted"][model.originals], np.nan)
            combination = usable & np.isnan(columns["p_value"])
            for name, values in columns.items():
                # The data say nothing of the effect of one copy, or of a combination of other variables.
                unknown = 1.0 if name.startswith("p_") else {"low": -np.inf, "igh": np.inf}.get(name[-3:], np.nan)
                values = (
                    values * np.where(usable & ~copied, model.design.scale, 1) if name in _PER_DEVIATION else values
                )
                columns[name] = np.where(usable, np.where(copied | combination, unknown, values), np.nan)
            columns["p_adjusted_together"] = together
        else:
            combination = np.zeros(len(usable), bool)
        note = (
            pl.when(pl.Series(copied))
            .then("one of the perfectly correlated copies of " + variants["variant"].gather(model.originals))
            .when(pl.Series(combination))
            .then(pl.lit("a combination of other variables"))
            .when(pl.Series(model.passed & ~usable))
            .then(pl.lit("explained by the covariates"))
            .when(pl.Series(~usable))
            .then(pl.col("note").fill_null("constant or filtered out"))
        )
        mapped = ["chromosome", "base_pair_location", "effect_allele"] if variants["chromosome"].count() else []
        series = [pl.Series(name, values, nan_to_null=True) for name, values in columns.items()]
        table = variants.select(*series, *mapped, trait=pl.lit(model.name), variable="variant", note=note)
        first = COEFFICIENTS if "p_value" in columns else STABILITY
        return table.select(*first, pl.exclude(first))

    def path_table(self, variants: pl.DataFrame) -> pl.DataFrame:
        """The stability paths, a variable at a time."""
        names = variants["variant"].gather(pl.Series(list(self.paths), dtype=pl.Int64))
        frequencies = np.array(list(self.paths.values()))
        size = frequencies.shape[-1]
        return pl.DataFrame(
            {
                "variable": names.gather(np.arange(len(names)).repeat(size)),
                "size": np.tile(np.arange(1, size + 1), len(names)),
                "selection_frequency": frequencies.ravel(),
            }
        ).select(pl.lit(self.model.name).alias("trait"), pl.all())


@dataclass(frozen=True, eq=False, repr=False)
class JointResult(Tables):
    """`table` has a row for each trait and variable, in the input's order.

    `tuning` gives, for each trait, what the method chose. `correction` is the correction for structure, and `notes`
    say what was dropped or decided. `scores` are the de-sparsified lasso's, to pass to a later call on the same design.
    """

    tables: ClassVar[tuple[str, ...]] = ("table", "stability_paths")

    table: pl.DataFrame
    stability_paths: pl.DataFrame
    tuning: dict[str, dict[str, float | None]]
    correction: str
    notes: tuple[Note, ...]
    scores: NodewiseScores | None
    _names: pl.Series
    _group_tests: dict[str, Callable[[IntArray], float] | None]

    @classmethod
    def of(
        cls, fits: Sequence[TraitFit], variants: pl.DataFrame, correction: str, notes: tuple[Note, ...]
    ) -> "JointResult":
        """Join the traits' results."""
        return cls(
            pl.concat(fit.table(variants) for fit in fits),
            pl.concat(fit.path_table(variants) for fit in fits),
            {fit.model.name: fit.tuning for fit in fits},
            correction,
            notes,
            fits[0].scores,
            variants["variant"],
            {fit.model.name: fit.group_p for fit in fits},
        )

    def __repr__(self) -> str:
        return f"JointResult.table\n{self.table}"

    def group_test(self, variables: Iterable[Any] | str | int, *, trait: str | None = None) -> float:
        """The p-value of the hypothesis that none of the `variables` has an effect, given all the others.

        They are names, column indices from 0, or a mask. Choose the group before looking at the results.
        """
        if trait is None and len(self._group_tests) == 1:
            (trait,) = self._group_tests
        if trait not in self._group_tests:
            raise InputError(f"name the trait to test, one of {', '.join(self._group_tests)}.")
        if (test := self._group_tests[trait]) is None:
            raise InputError("stability selection gives no p-values; test groups with another method.")
        return test(self._indices(variables))

    def _indices(self, variables: Iterable[Any] | str | int) -> IntArray:
        given = np.array([variables] if isinstance(variables, str | int | np.integer) else list(variables))
        p = len(self._names)
        if given.ndim != 1 or not len(given):
            raise InputError("a group is a list of at least one variable.")
        if given.dtype.kind == "U":
            if unknown := sorted(set(given.tolist()) - set(self._names)):
                raise InputError(f"there is no variable named {', '.join(unknown[:5])}.")
            return np.flatnonzero(self._names.is_in(given.tolist()))
        if given.dtype.kind == "b" and len(given) == p:
            return np.flatnonzero(given)
        if given.dtype.kind not in "iu" or given.min() < 0 or given.max() >= p:
            raise InputError(f"give a group as names, as column indices from 0 to {p - 1}, or as a mask of {p}.")
        return given
