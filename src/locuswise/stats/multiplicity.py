"""Adjust p-values for their number, and combine those of many sample splits."""

from typing import Literal

import numpy as np

from locuswise.arrays import FloatArray

Multiplicity = Literal["holm", "bonferroni", "bh", "by"]
SplitRule = Literal["quantile", "median"]


def adjust_p_values(p_values: FloatArray, method: Multiplicity = "holm") -> FloatArray:
    """Holm's and Bonferroni's family-wise p-values, or the false discovery rates of Benjamini & Hochberg and of
    Benjamini & Yekutieli. NaN stays NaN, and does not count as a test.
    """
    count = np.count_nonzero(~np.isnan(p_values))
    order, rank = np.argsort(p_values)[:count], np.arange(1, count + 1)
    if method in ("holm", "bonferroni"):
        scaled = np.maximum.accumulate(p_values[order] * (rank[::-1] if method == "holm" else count))
    else:
        dependence = np.sum(1 / rank) if method == "by" else 1
        scaled = np.minimum.accumulate((p_values[order] * dependence * count / rank)[::-1])[::-1]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(1, scaled)
    return adjusted


def aggregate_splits(p_values: FloatArray, *, rule: SplitRule = "quantile", min_quantile: float = 0.05) -> FloatArray:
    """Combine dependent p-values, one row per sample split, into one valid p-value per column.

    Meinshausen, Meier & Bühlmann (2009): the best scaled quantile, paying for the search over quantiles; or twice the
    median. A vector gives one value.
    """
    if rule == "median":
        return np.asarray(np.minimum(1, 2 * np.median(p_values, axis=0)))
    levels = np.arange(round(100 * min_quantile), 101) / 100
    ordered, position = np.sort(p_values, axis=0).T, levels * (len(p_values) - 1)
    below = position.astype(int)
    low, high = ordered[..., below], ordered[..., np.minimum(below + 1, len(p_values) - 1)]
    scaled = (low + (position - below) * (high - low)) / levels
    return np.asarray(np.minimum(1, (1 - np.log(min_quantile)) * scaled.min(axis=-1)))
