"""Figures of joint inference."""

import numpy as np
import polars as pl

from locuswise.reporting.marks import BLUE, GREY, INK, VERMILION, Axis, Lines, Plot, Points
from locuswise.reporting.wording import clipped

_SHOWN = 20


def informative(coefficients: pl.DataFrame) -> pl.DataFrame:
    """The variables of which the data say anything, from the most significant or the most often selected."""
    if "selection_frequency" in coefficients:
        return coefficients.filter(pl.col("selection_frequency") > 0).sort(
            "selection_frequency", descending=True, maintain_order=True
        )
    bounded = pl.col("ci_low", "ci_high").cast(pl.Float64).is_finite()
    return coefficients.filter(pl.any_horizontal(bounded, pl.col("p_value") < 1)).sort(
        "p_adjusted", "p_value", maintain_order=True
    )


def intervals(coefficients: pl.DataFrame, *, alpha: float = 0.05) -> Plot:
    """Estimates and confidence intervals of the variables with the smallest p-values."""
    best = informative(coefficients).head(_SHOWN)
    estimate, low, high = (best[name].cast(pl.Float64).to_numpy() for name in ("estimate", "ci_low", "ci_high"))
    y, significant = -np.arange(len(best)), best["p_adjusted"].to_numpy() <= alpha
    x_axis = Axis.over("Effect", 0, estimate, low, high)
    y_axis = Axis("", 0.4 - max(len(best), 1), 0.6, list(zip(y, clipped(best["variable"], 18), strict=True)))
    ends = np.clip(np.c_[low, high], x_axis.low, x_axis.high)  # an unbounded interval runs to the edge
    layers: list[Points | Lines] = [Lines(0, [y_axis.low, y_axis.high], INK, 1, dashed=True)]
    for rows, colour, label in (significant, VERMILION, "significant"), (~significant, BLUE, "not significant"):
        if rows.any():
            names = clipped(best["variable"].filter(rows))
            layers.append(Lines(ends[rows], y[rows, None], colour, 2))
            layers.append(Points(estimate[rows], y[rows], colour, 8, names, f"{label} after adjustment"))
    return Plot("Confidence intervals", x_axis, y_axis, layers, wide=True, height=20 + 17 * len(best))


def stability_paths(paths: pl.DataFrame, *, threshold: float = 0.75) -> Plot:
    """How often each variable is among the first to enter the lasso, as more are let in."""
    sizes = np.unique(paths["size"].to_numpy())
    x_axis = Axis.over("Variables entered", sizes, whole=True)
    frequency = paths["selection_frequency"].to_numpy().reshape(-1, max(len(sizes), 1))
    names = np.array(clipped(paths["variable"][:: frequency.shape[1]]))
    selected = frequency[:, -1] >= threshold
    layers: list[Points | Lines] = []
    for rows, colour, label in (~selected, GREY, "not selected"), (selected, VERMILION, "selected"):
        if rows.any():
            layers.append(Lines(sizes, frequency[rows], colour, 1.5, label=label))
            layers.append(Points(np.full(rows.sum(), sizes[-1]), frequency[rows, -1], colour, 6, names[rows].tolist()))
    layers.append(Lines([x_axis.low, x_axis.high], threshold, INK, 1, dashed=True, label="threshold"))
    return Plot("Stability paths", x_axis, Axis.over("Selection frequency", 0, 1), layers, wide=True)
