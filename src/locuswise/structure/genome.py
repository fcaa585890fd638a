"""Cut the variants into the blocks that are left out in turn: chromosomes, or pools of small scaffolds."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from locuswise.arrays import IntArray
from locuswise.errors import InputError
from locuswise.structure.sex import sex_from_heterozygosity
from locuswise.study import Genotypes

Kind = Literal["autosome", "unplaced", "X", "Z", "PAR", "Y", "W", "MT"]

_MOST_CHROMOSOMES = 50  # beyond this many, small ones are pooled
_POOLS = 20
_KINDS: dict[str, Kind] = {"X": "X", "Z": "Z", "Y": "Y", "W": "W", "M": "MT", "MT": "MT"}
_KINDS |= {"XY": "PAR", "PAR1": "PAR", "PAR2": "PAR"}
_KINDS |= {"0": "unplaced", "UN": "unplaced", "U": "unplaced", "NA": "unplaced", ".": "unplaced", "": "unplaced"}
_HUMAN_CODES = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}


@dataclass(frozen=True, eq=False)
class Block:
    """Variants, by their ascending index in the input, that share an adjustment.

    Only autosomes enter PCs and kinship: an unplaced variant may lie on the very chromosome that is left out.
    """

    label: str
    columns: IntArray
    kind: Kind = "autosome"

    @property
    def sexed(self) -> bool:
        """Whether its variants differ between the sexes. Those of a pseudoautosomal region can, near its boundary."""
        return self.kind in ("X", "Z", "PAR", "Y", "W")


def natural_key(label: str) -> list[str | int]:
    """Sorts `chr2` before `chr10`."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", label))]


def split_genome(genotypes: Genotypes) -> tuple[Block, ...]:
    """Blocks that cover the variants that the reader kept, autosomes first. With no map, those are one block."""
    members = _by_chromosome(genotypes.variants)
    kinds = _classify(members, genotypes)
    blocks = [Block(label, members[label], kinds[label]) for label in members]
    autosomes = [block for block in blocks if block.kind == "autosome"]
    unplaced = [block for block in blocks if block.kind == "unplaced"]
    others = [block for block in blocks if block.kind not in ("autosome", "unplaced")]
    if len(autosomes) < 2 or _size(unplaced) > _size(autosomes):
        label = autosomes[0].label if len(autosomes) == 1 and not unplaced else ""
        return (merge(autosomes + unplaced, label), *others) if autosomes or unplaced else tuple(others)
    return (*_pool(autosomes), *others, *unplaced)


def _by_chromosome(variants: pl.DataFrame) -> dict[str, IntArray]:
    """The variants that the reader kept, for each label in natural order. Most files have one run of each label."""
    runs = variants["chromosome"].rle().struct.unnest().fill_null("")
    labels = sorted(runs["value"].unique(), key=lambda label: (natural_key(label), label))
    dropped, ends = variants["note"].is_not_null().to_numpy(), runs["len"].cast(pl.Int64).cum_sum().to_numpy()
    if dropped.all():
        raise InputError("every variant was skipped or excluded.\nCheck --chr, --extract and a VCF's FILTER column.")
    if len(runs) == len(labels):
        starts = dict(zip(runs["value"], zip(ends - runs["len"].to_numpy(), ends, strict=True), strict=True))
        ordered = [np.arange(*starts[label]) for label in labels]
    else:
        codes = np.repeat(runs["value"].cast(pl.Enum(labels)).to_physical().to_numpy(), runs["len"].to_numpy())
        ordered = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    if dropped.any():
        ordered = [columns[~dropped[columns]] for columns in ordered]
    return {label: columns for label, columns in zip(labels, ordered, strict=True) if len(columns)}


def merge(blocks: list[Block], label: str = "") -> Block:
    """One autosomal block of several."""
    if len(blocks) == 1:
        return Block(label, blocks[0].columns)
    return Block(label, np.sort(np.concatenate([block.columns for block in blocks]), kind="stable"))


def _size(blocks: list[Block]) -> int:
    return sum(len(block.columns) for block in blocks)


def _classify(members: dict[str, IntArray], genotypes: Genotypes) -> dict[str, Kind]:
    names = {label: label.upper().removeprefix("CHR").lstrip("_") for label in members}
    by_name = {name: members[label] for label, name in names.items()}
    # PLINK writes the human X as 23, which in cattle is an autosome. On an X, some samples are never heterozygous.
    if "23" in by_name and not {"X", "27"} & by_name.keys():
        sex = sex_from_heterozygosity(genotypes, by_name["23"])
        if np.mean(sex == 1) > 0.05 and np.mean(sex == 0) < 0.05:
            names = {label: _HUMAN_CODES.get(name, name) for label, name in names.items()}
    special = dict(_KINDS)
    if {"IX", "XI"} <= by_name.keys():  # Roman numerals, as in yeast
        del special["X"]
    return {label: special.get(name, "autosome") for label, name in names.items()}


def _pool(autosomes: list[Block]) -> list[Block]:
    if len(autosomes) <= _MOST_CHROMOSOMES:
        return autosomes
    target = _size(autosomes) / _POOLS
    pooled = [block for block in autosomes if len(block.columns) >= target / 2]
    small = [block for block in autosomes if len(block.columns) < target / 2]
    pool_of = np.cumsum([0] + [len(block.columns) for block in small])[:-1] // target
    for pool in np.unique(pool_of):
        chosen = [small[i] for i in np.flatnonzero(pool_of == pool)]
        pooled.append(merge(chosen, f"{chosen[0].label}..{chosen[-1].label}") if len(chosen) > 1 else chosen[0])
    return pooled
