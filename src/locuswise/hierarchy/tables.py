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
from locuswise.stats.tails import SMALLEST_P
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

    def __init__(self, layout: Layout, twins: Twins, genes: Genes | None) -> None:
        self._layout, self._twins, self._genes = layout, twins, genes
        self._nodes: list[dict[str, Any]] = [{"node": 0, "depth": 0, "size": 0, "p_value": 1.0, "significant": False}]
        self._groups: list[dict[str, Any]] = []
        self._members: list[IntArray] = []
        self._notes: list[Note] = []

    def add(self, trait: str, root: Outcome, explained: Callable[[IntArray], Explained]) -> None:
        everything = self._nodes[0]
        rows: dict[Outcome | None, dict[str, Any]] = {None: everything}
        reported = []
        for outcome in root.descendants():
            parent = rows[outcome.parent]
            members = self._twins.expand(outcome.members)
            rows[outcome] = row = self._locate(members, None if outcome.smallest else outcome.members) | {
                "node": len(self._nodes),
                "parent": parent["node"],
                "depth": parent["depth"] + 1,
                "trait": trait,
                "p_value": max(outcome.p_value, parent["p_value"] if outcome.parent else SMALLEST_P),
                "significant": outcome.rejected,
            }
            self._nodes.append(row)
            if outcome.smallest:
                reported.append((self._layout.in_map_order(members), row, explained(outcome.members)))
        for name, best in ("size", max), ("p_value", min), ("significant", max):
            everything[name] = best(everything[name], rows[root][name])
        reported.sort(
            key=lambda group: (self._layout.chromosomes.codes[group[0][0]], group[1].get("start", 0), group[0][0])
        )
        for members, row, lead in reported:
            self._report(members, row, lead)

    def result(self, test: str, notes: Iterable[Note]) -> HierarchyResult:
        labelled = ("label",) if self._layout.labels else ()
        groups = _frame(self._groups, (*columns.GROUPS, "lead_index", "node", *labelled))
        index = np.concatenate([np.empty(0, np.int64), *self._members])
        members = groups.select("trait", "group")[np.repeat(np.arange(len(groups)), groups["size"].to_numpy())]
        members = members.with_columns(variant=self._layout.variants["variant"].gather(index), index=index)
        return HierarchyResult(groups, members, _frame(self._nodes, (*_NODES, *labelled)), test, (*notes, *self._notes))

    def _report(self, members: IntArray, row: dict[str, Any], explained: Explained) -> None:
        row["group"], lead = len(self._groups) + 1, explained.lead
        name, genes = self._layout.variants["variant"][lead], None
        if self._genes and row["chromosome"] and "start" in row:
            centre = int(np.nan_to_num(self._layout.positions[lead]))
            genes = self._genes.describe(row["chromosome"], row["start"], row["end"], centre)
        self._groups.append(
            row | {"lead_variant": name, "lead_index": lead, "genes": genes, "r_squared": explained.r_squared}
        )
        self._members.append(members)
        if len(np.unique(self._layout.chromosomes.codes[self._twins.expand(np.array([lead]))])) > 1:
            message = (
                f"{row['trait']}: {name} has an identical variant on another chromosome, so its group has no place."
            )
            self._notes.append(Note("variants", message))

    def _locate(self, members: IntArray, anchors: IntArray | None) -> dict[str, Any]:
        """With `anchors`, the place is theirs: a copy elsewhere should not rob a whole chromosome of its name."""
        layout = self._layout
        chromosome = layout.chromosomes.shared(members if anchors is None else anchors)
        label = "/".join(name for level in layout.labels if (name := level.shared(members))) or None
        place: dict[str, Any] = {"chromosome": chromosome, "size": len(members), "label": label}
        if chromosome is not None:
            members = members[layout.chromosomes.codes[members] == layout.chromosomes.codes[members[0]]]
        if (chromosome is not None or layout.chromosomes.names == [None]) and len(members):
            positions = layout.positions[members]
            if not np.isnan(positions).all():
                place |= {"start": int(np.nanmin(positions)), "end": int(np.nanmax(positions))}
        return place


def _frame(rows: list[dict[str, Any]], names: tuple[str, ...]) -> pl.DataFrame:
    return pl.DataFrame(
        [pl.Series(name, [row.get(name) for row in rows], _TYPES.get(name, pl.Int64)) for name in names]
    )
