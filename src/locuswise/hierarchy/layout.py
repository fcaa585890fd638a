"""Where the variables lie, and the tree over them that the user chose."""

import os
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from locuswise.arrays import FloatArray, IntArray
from locuswise.errors import InputError
from locuswise.hierarchy import trees
from locuswise.hierarchy.correlations import Correlations
from locuswise.hierarchy.trees import Node
from locuswise.io.cells import is_missing
from locuswise.io.table import read_table
from locuswise.io.text import PathLike, preview
from locuswise.structure.genome import natural_key

Tree = Literal["ld", "position"] | PathLike | Any


class Layout:
    """`tree` is "ld", "position", a SciPy linkage, or nested labels in a frame, array, mapping or file.

    In the tree, each variant takes the place of its entry in `anchors`: its own, unless the map is wrong about it.
    """

    def __init__(self, variants: pl.DataFrame, tree: Tree) -> None:
        self.variants, self.tree = variants, tree
        self.anchors: IntArray = np.arange(len(variants))
        if self.kind == "position" and np.isnan(self.positions).all():
            raise InputError("--tree position needs the variants' positions. Give a --map, or use --tree ld.")
        if self.kind == "linkage":
            _ = self._linked
        _ = self.labels, self.positions, self.chromosomes

    def anchored(self, anchors: IntArray) -> "Layout":
        layout = copy(self)
        layout.anchors = anchors
        return layout

    @cached_property
    def kind(self) -> str:
        if isinstance(self.tree, str | os.PathLike):
            if str(self.tree) not in ("ld", "position") and not Path(self.tree).exists():
                raise InputError(f"--tree must be ld, position or a table of labels, and {self.tree} does not exist.")
            return str(self.tree) if str(self.tree) in ("ld", "position") else "labels"
        is_linkage = isinstance(self.tree, np.ndarray) and self.tree.shape[1:] == (4,) and self.tree.dtype.kind == "f"
        return "linkage" if is_linkage and len(self.tree) != len(self.variants) else "labels"

    @property
    def is_users(self) -> bool:
        return self.kind in ("linkage", "labels")

    @cached_property
    def positions(self) -> FloatArray:
        return self.variants["base_pair_location"].cast(pl.Float64).to_numpy()

    @cached_property
    def chromosomes(self) -> "Labels":
        return Labels.of(self.variants["chromosome"])

    @cached_property
    def labels(self) -> list["Labels"]:
        """The user's levels, from the coarsest."""
        return [*map(Labels.of, _label_columns(self.tree, self.variants["variant"]))] if self.kind == "labels" else []

    def in_map_order(self, members: IntArray) -> IntArray:
        anchors = self.anchors[members]
        return members[np.lexsort((self.positions[anchors], self.chromosomes.codes[anchors]))]

    def build(self, blocks: Sequence[IntArray], ld: Correlations, *, has_map: bool) -> tuple[Node, list[Node]]:
        """The tree over some blocks of variables, and its branch for each block if it has those."""
        if self.kind == "linkage":
            return self._linked, []
        if self.kind == "labels" or not (has_map or self.kind == "position"):
            levels, below = [labels.codes for labels in self.labels], partial(self._below, ld, has_map)
            return trees.from_labels(self.in_map_order(np.concatenate(blocks)), levels, below), []
        branches = [self.branch(block, ld) for block in blocks]
        return trees.join(branches), branches

    def branch(self, block: IntArray, ld: Correlations) -> Node:
        """The tree of one chromosome, or of some scaffolds."""
        return trees.from_labels(self.in_map_order(block), [self._places[0]], partial(self._below, ld, True))

    def _below(self, ld: Correlations, has_map: bool, members: IntArray) -> Node:
        if self.kind == "position":
            return trees.by_position(members, self._places[1])
        on_one = has_map and self.chromosomes.shared(self.anchors[members]) is not None
        return trees.by_ld(members, ld) if on_one else trees.by_correlation(members, ld)

    @cached_property
    def _places(self) -> tuple[IntArray, FloatArray]:
        return self.chromosomes.codes[self.anchors], self.positions[self.anchors]

    @cached_property
    def _linked(self) -> Node:
        return trees.from_linkage(np.arange(len(self.variants)), np.asarray(self.tree))


@dataclass(frozen=True)
class Labels:
    """A name or None for each variable, as codes that follow the names' natural order."""

    names: list[str | None]
    codes: IntArray

    @classmethod
    def of(cls, column: pl.Series) -> "Labels":
        names = sorted(column.drop_nulls().unique(), key=lambda name: (natural_key(name), name))
        codes = column.cast(pl.Enum(names)).to_physical().cast(pl.Int32).fill_null(len(names))
        return cls([*names, None], codes.to_numpy())

    def shared(self, members: IntArray) -> str | None:
        """The name that all members have, if there is one."""
        codes = self.codes[members]
        return self.names[codes[0]] if len(codes) and codes.min() == codes.max() else None


def _label_columns(tree: Tree, variants: pl.Series) -> list[pl.Series]:
    """Labels with a `variant` column are joined on it, and variants that they omit have none. Others are in order."""
    if isinstance(tree, str | os.PathLike):
        table = read_table(Path(tree), rows_are="variants")
        key = table.find("variant", "snp", "rsid", "id", "marker", "variable")
        if key is None or len(table.header) < 2:
            raise InputError(
                f"{tree} needs a header, with a column named variant and a column for each level of the tree from the "
                f"coarsest, such as pathway and gene. It has: {preview(table.header)}"
            )
        columns = {"variant" if at == key else str(at): table.column(at) for at in range(len(table.header))}
    else:
        if isinstance(tree, pl.DataFrame):
            tree = tree.to_dict()
        elif not isinstance(tree, Mapping) and not hasattr(tree, "columns"):
            tree = dict(enumerate(np.atleast_2d(np.asarray(tree, object).T)))
        columns = {
            str(name): pl.Series(["" if cell is None else str(cell) for cell in column], dtype=pl.String)
            for name, column in tree.items()
        }
    ids = columns.pop("variant", None)
    if not columns or {len(column) for column in columns.values()} != {len(variants if ids is None else ids)}:
        raise InputError(
            f"the tree's labels need a row for each of the {len(variants):,} variables, or a column named variant, and "
            "a column for each level from the coarsest."
        )
    levels = pl.DataFrame({name: c.clone().scatter(np.flatnonzero(is_missing(c)), None) for name, c in columns.items()})
    if ids is None:
        return levels.get_columns()
    listed = (
        levels.with_columns(variant=ids).unique(maintain_order=True).filter(pl.col("variant").is_in(variants.implode()))
    )
    if listed.is_empty():
        raise InputError(
            f"none of the tree's variants ({preview(ids)}) is among the genotypes' ({preview(variants)}).\n"
            "Use the same IDs."
        )
    if len(repeated := listed["variant"].filter(listed["variant"].is_duplicated()).unique(maintain_order=True)):
        raise InputError(
            f"the tree puts {preview(repeated)} in several groups. Groups can't overlap: keep one row each."
        )
    return variants.to_frame().join(listed, "variant", "left", maintain_order="left").drop("variant").get_columns()
