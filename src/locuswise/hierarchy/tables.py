"""The result of a hierarchical test: the smallest significant groups, their members, and every tested node."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl

from locuswise import columns
from locuswise.arrays import IntArray
from locuswise.display import Tables
from locuswise.hierarchy.explained import Explained
from locuswise.hierarchy.layout import Layout
from locuswise.hierarchy.twins import Twins
from locuswise.hierarchy.walk import Outcome
from locuswise.io.genes import Genes
from locuswise.io.text import preview
from locuswise.stats.tails import SMALLEST_P
from locuswise.structure.genome import Block
from locuswise.study import Note

_NODES = ("node", "parent", "depth", "trait", "chromosome", "start", "end", "size", "p_value", "significant", "group")
_TYPES: dict[str, Any] = dict.fromkeys(("trait", "chromosome", "lead_variant", "genes", "label"), pl.String)
_TYPES |= {"p_value": pl.Float64, "r_squared": pl.Float64, "significant": pl.Boolean}


@dataclass(frozen=True)
class HierarchyResult(Tables):
    """With probability 1 − α, each of `groups` holds a variable that is associated with its trait given all others.

    `members` lists their variables. `nodes` has every group that was tested, below node 0, which is everything.
    P-values are adjusted over the whole hierarchy. `test` names the group test.
    """

    tables: ClassVar[tuple[str, ...]] = ("groups", "members", "nodes")

    groups: pl.DataFrame
    members: pl.DataFrame
    nodes: pl.DataFrame
    test: str
    notes: tuple[Note, ...]


class Tabulation:
    """Takes each trait's walk as it ends, so that only its rows are kept."""

    def __init__(self, layout: Layout, twins: Twins, genes: Genes | None, blocks: Iterable[Block] = ()) -> None:
        self._layout, self._twins, self._genes = layout, twins, genes
        self._placed = np.ones(len(layout.variants), bool)
        for block in blocks:
            self._placed[block.columns] = block.kind != "unplaced"
        self._nodes: list[dict[str, Any]] = [{"node": 0, "depth": 0, "size": 0, "p_value": 1.0, "significant": False}]
        self._groups: list[dict[str, Any]] = []
        self._members: list[IntArray] = []
        self._notes: list[Note] = []

    def add(self, trait: str, root: Outcome, explained: Callable[[IntArray], Explained]) -> None:
        everything, first = self._nodes[0], len(self._nodes)
        parents, reported = {root: everything}, []
        for outcome in root.descendants():
            parent = parents[outcome]
            members = self._twins.expand(outcome.members)
            row = self._locate(outcome, members) | {
                "node": len(self._nodes),
                "parent": parent["node"],
                "depth": parent["depth"] + 1,
                "trait": trait,
                "p_value": max(outcome.p_value, parent["p_value"] if outcome is not root else SMALLEST_P),
                "significant": outcome.rejected,
            }
            self._nodes.append(row)
            parents |= dict.fromkeys(outcome.children, row)
            if outcome.smallest:
                reported.append((self._layout.in_map_order(members), row, outcome.members))
        for name, best in ("size", max), ("p_value", min), ("significant", max):
            everything[name] = best(everything[name], self._nodes[first][name])
        reported.sort(
            key=lambda group: (
                self._layout.chromosomes.codes[self._layout.anchors[group[0][0]]],
                group[1].get("start", 0),
                group[0][0],
            )
        )
        for members, row, tested in reported:
            self._report(members, row, tested, explained(tested))

    def result(self, test: str, notes: Iterable[Note]) -> HierarchyResult:
        labelled = ("label",) if self._layout.labels else ()
        groups = _frame(self._groups, (*columns.GROUPS, "lead_index", "node", *labelled))
        index = np.concatenate([np.empty(0, np.int64), *self._members])
        members = groups.select("trait", "group")[np.repeat(np.arange(len(groups)), groups["size"].to_numpy())]
        members = members.with_columns(variant=self._layout.variants["variant"].gather(index), index=index)
        members = members.select(columns.GROUP_MEMBERS)
        return HierarchyResult(groups, members, _frame(self._nodes, (*_NODES, *labelled)), test, (*notes, *self._notes))

    def _report(self, members: IntArray, row: dict[str, Any], tested: IntArray, explained: Explained) -> None:
        row["group"], lead = len(self._groups) + 1, explained.lead
        layout = self._layout
        name, genes = layout.variants["variant"][lead], None
        if self._genes and row["chromosome"] and "start" in row:
            centre = int(np.nan_to_num(self._layout.positions[lead]))
            genes = self._genes.describe(row["chromosome"], row["start"], row["end"], centre)
        self._groups.append(
            row | {"lead_variant": name, "lead_index": lead, "genes": genes, "r_squared": explained.r_squared}
        )
        self._members.append(members)
        if row["chromosome"] is None and (home := layout.chromosomes.shared(layout.anchors[tested])):
            where = preview(layout.variants["chromosome"].gather(members).unique(maintain_order=True))
            message = f"{row['trait']}: the group of {name} was tested on chromosome {home}, and lies on {where}"
            self._notes.append(Note("variants", f"{message}. Check the map, as its variants are in strong LD."))

    def _locate(self, outcome: Outcome, members: IntArray) -> dict[str, Any]:
        """A reported group lies where all its placed members do. Any other node lies where it was tested."""
        layout = self._layout
        placed = members[self._placed[members]] if outcome.smallest else layout.anchors[outcome.members]
        placed = placed if len(placed) else members
        label = "/".join(name for level in layout.labels if (name := level.shared(members))) or None
        place: dict[str, Any] = {"chromosome": layout.chromosomes.shared(placed), "size": len(members), "label": label}
        if (place["chromosome"] or layout.chromosomes.names == [None]) and not np.isnan(layout.positions[placed]).all():
            place |= {
                "start": int(np.nanmin(layout.positions[placed])),
                "end": int(np.nanmax(layout.positions[placed])),
            }
        return place


def _frame(rows: list[dict[str, Any]], names: tuple[str, ...]) -> pl.DataFrame:
    return pl.DataFrame(
        [pl.Series(name, [row.get(name) for row in rows], _TYPES.get(name, pl.Int64)) for name in names]
    )
