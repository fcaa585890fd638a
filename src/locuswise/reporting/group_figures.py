"""Figures of the hierarchical test."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.reporting import wording
from locuswise.reporting.marks import BLUE, GREY, VERMILION, Axis, Lines, Plot, Points

_MOST_NODES = 3000


def tree(nodes: pl.DataFrame, *, named: int | None = None) -> Plot:
    """One trait's tested groups, each at the height of its size, so that a branch ends where resolution stopped.

    With more nodes than can be `named`, or told apart, it keeps to the significant branches and their ends.
    """
    nodes = nodes.filter(pl.col("trait").is_not_null()).sort("depth", maintain_order=True)
    crowded = len(nodes) > min(named or _MOST_NODES, _MOST_NODES)
    if crowded:
        ends = nodes["node"].filter(nodes["group"].is_not_null()).to_list()
        nodes = nodes.filter(pl.col("significant") | pl.col("parent").is_in([nodes["node"][0], *ends]))
    rows = nodes.to_dicts()
    row_of = {node["node"]: row for row, node in enumerate(rows)}
    parent = np.array([row_of.get(node["parent"], row) for row, node in enumerate(rows)], int)
    significant = np.array([node["significant"] for node in rows], bool)
    reported = np.array([node["group"] is not None for node in rows], bool)
    x, y = _places(parent, significant), np.log10([node["size"] for node in rows])

    def branches(chosen: BoolArray, colour: str, width: float) -> Lines:
        up = parent[chosen]
        return Lines(np.c_[x[up], x[chosen], x[chosen]], np.c_[y[up], y[up], y[chosen]], colour, width)

    def dots(chosen: BoolArray, colour: str, size: float, label: str) -> Points:
        names = [_describe(rows[row]) for row in np.flatnonzero(chosen & (reported | (not crowded)))]
        return Points(x[chosen], y[chosen], colour, size, names, label)

    layers: list[Points | Lines] = [
        branches(~significant, GREY, 0.7),
        branches(significant, BLUE, 1.3),
        dots(~significant, GREY, 4, "not significant"),
        dots(significant & ~reported, BLUE, 4, "significant, and so is a part of it"),
        dots(reported, VERMILION, 8, "smallest significant group"),
    ]
    tops = [row for row in np.argsort(x) if parent[row] == 0 != row and rows[row]["chromosome"]]
    ticks = list(zip(x[tops], wording.clipped((rows[row]["chromosome"] for row in tops), 12), strict=True))
    top = max(y.max(initial=0), 1)
    sizes = Axis("Size of the group", -0.05 * top, 1.04 * top, [(k, f"{10**k:,}") for k in range(int(top) + 1)])
    x_axis = Axis("Chromosome" if ticks else "", 0, x.max(initial=0) + 0.5, ticks)
    return Plot("Tree of tested groups", x_axis, sizes, layers, wide=True, height=260)


def groups_per_trait(groups: pl.DataFrame, traits: Sequence[str] = ()) -> Plot:
    """A bar for each trait of `groups`, and for any of `traits` that has none."""
    tally = Counter(dict.fromkeys(traits, 0))
    tally.update(groups["trait"])
    counts = dict(tally.most_common())
    y, x = -np.arange(len(counts)), np.array(list(counts.values()))
    y_axis = Axis("", 0.4 - len(counts), 0.6, list(zip(y, wording.clipped(counts, 18), strict=True)))
    names = [f"{trait}: {wording.counted(count, 'group')}" for trait, count in counts.items()]
    layers: list[Points | Lines] = [Lines(np.c_[0 * x, x], y[:, None], BLUE, 3), Points(x, y, BLUE, 9, names)]
    x_axis = Axis.over("Significant groups", 0, 1, x, whole=True)
    return Plot("Significant groups per trait", x_axis, y_axis, layers, height=20 + 16 * len(counts))


def _places(parent: IntArray, significant: BoolArray) -> FloatArray:
    """Horizontal places for nodes listed from the root down. Significant branches get most of the room."""
    width = np.zeros(len(parent))
    children: dict[int, list[int]] = defaultdict(list)
    for row in reversed(range(1, len(parent))):
        width[row] = max(width[row], 0.5 if significant[row] or parent[row] == 0 else 0.08)
        width[parent[row]] += width[row]
        children[parent[row]].insert(0, row)
    left = np.full(len(parent), 0.25)
    for row in range(len(parent)):
        below = width[children[row]]
        left[children[row]] = left[row] + (width[row] - below.sum()) / 2 + below.cumsum() - below
    return np.asarray(left + width / 2)


def _describe(node: dict[str, Any]) -> str:
    name = f"group {node['group']}: " if node["group"] is not None else ""
    return f"{name}size {node['size']:,}, {wording.p_is(node['p_value'])}"
