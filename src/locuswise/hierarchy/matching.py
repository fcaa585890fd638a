"""Match the variants and traits of several studies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import polars as pl

from locuswise.arrays import IntArray
from locuswise.errors import InputError
from locuswise.hierarchy.correlations import profiles
from locuswise.io.genes import chromosome_key
from locuswise.io.text import preview
from locuswise.structure.adjustment import Adjustment
from locuswise.study import Genotypes

_PLACE = ("chromosome", "base_pair_location")


@dataclass(frozen=True)
class Union:
    """Every study's `variants`, each once. For each study, `columns` gives its index of each, or −1."""

    studies: Sequence[Genotypes]
    variants: pl.DataFrame
    columns: list[IntArray]

    @classmethod
    def of(cls, studies: Sequence[Genotypes]) -> "Union":
        """Variants match on their place if all studies have places, and otherwise on their name.

        Alleles count only where one place has several variants, since studies may report different strands.
        """
        stacked = pl.concat(
            study.variants.with_columns(study=number, column=pl.int_range(pl.len()))
            for number, study in enumerate(studies)
        )
        spelling: dict[str, str] = {}
        labels = stacked["chromosome"].drop_nulls().unique(maintain_order=True)
        stacked = stacked.with_columns(
            pl.col("chromosome").replace({label: spelling.setdefault(chromosome_key(label), label) for label in labels})
        )
        key = pl.col("variant")
        if all(study.variants["base_pair_location"].null_count() < len(study.variants) for study in studies):
            _refuse_other_assemblies(stacked)
            alleles = pl.concat_list("effect_allele", "other_allele").list.sort().list.join("/")
            crowded = (pl.len().over("study", *_PLACE) > 1).any().over(_PLACE)
            place = pl.concat_str(*_PLACE, pl.when(crowded).then(alleles).otherwise(pl.lit("")), separator="\t")
            key = pl.when(pl.col("base_pair_location") > 0).then(place).fill_null(key)
        stacked = stacked.with_columns(key=key).with_columns(repeat=pl.int_range(pl.len()).over("study", "key"))
        first = stacked.with_row_index().select(pl.col("index").min().over("key", "repeat"))["index"].to_numpy()
        kept, index = np.unique(first, return_inverse=True)
        columns = np.full((len(studies), len(kept)), -1)
        columns[stacked["study"].to_numpy(), index] = stacked["column"].to_numpy()
        union = cls(studies, stacked[kept].select(studies[0].variants.columns), list(columns))
        if stacked["chromosome"].is_null().all() and len(kept) == len(stacked):
            names = "\n".join(f"  study {i}:  {preview(s.variants['variant'])}" for i, s in enumerate(studies, 1))
            raise InputError(f"the studies have no variant in common, and no map.\n{names}\nUse the same names in all.")
        return union

    @cached_property
    def shared(self) -> IntArray:
        """The variants that every study has."""
        return np.flatnonzero(np.min(self.columns, axis=0) >= 0)


def _refuse_other_assemblies(stacked: pl.DataFrame) -> None:
    named = stacked.filter(pl.len().over("study", "variant") == 1, pl.col("base_pair_location") > 0)
    places = named.group_by("variant", maintain_order=True).agg(pl.len(), places=pl.struct(_PLACE).n_unique())
    moved = places.filter(pl.col("places") > 1)["variant"]
    if len(moved) > (places["len"] > 1).sum() / 10:
        raise InputError(
            f"{len(moved):,} variants, such as {preview(moved, 3)}, have different positions in different studies.\n"
            "Put all studies on one assembly."
        )


def refuse_shared_samples(union: Union) -> None:
    """Stouffer's rule needs independent studies. Equal IDs may be chance, but equal genotypes are not."""
    for (i, one), (j, other) in combinations(enumerate(union.studies), 2):
        ids = (study.samples.select("sample").with_row_index().unique("sample") for study in (one, other))
        pairs = next(ids).join(next(ids), "sample").sort("index")
        both = np.flatnonzero((union.columns[i] >= 0) & (union.columns[j] >= 0))
        if len(pairs) < 10 or not len(both):
            continue
        both = both[:: -(-len(both) // 500)]
        first, second = (
            profiles(study.matrix.take(columns=columns[both]).take(rows=rows.to_numpy()), np.arange(len(both)))
            for study, columns, rows in (
                (one, union.columns[i], pairs["index"]),
                (other, union.columns[j], pairs["index_right"]),
            )
        )
        if np.median(np.square(np.einsum("ij,ij->i", first, second))) > 0.5:
            raise InputError(
                f"studies {i + 1} and {j + 1} share {len(pairs):,} samples, such as {preview(pairs['sample'], 3)}, and "
                "Stouffer's rule would count them twice.\nKeep them in one study, or use --combine tippett."
            )


def match_traits(adjustments: Sequence[Adjustment]) -> tuple[dict[str, list[int]], list[Adjustment]]:
    """The studies that have each trait, and the studies with their traits in that order.

    Traits match on their name, or whatever their names if each study has only one.
    """
    if all(len(adjustment.study.traits) == 1 for adjustment in adjustments):
        name = adjustments[0].study.traits[0].name
        adjustments = [each.with_traits([replace(each.study.traits[0], name=name)]) for each in adjustments]
    having: dict[str, list[int]] = {}
    for study, adjustment in enumerate(adjustments):
        for response in adjustment.responses:
            having.setdefault(response.name, []).append(study)
    if all(len(studies) == 1 for studies in having.values()):
        raise InputError(f"the studies have no trait in common: {preview(having, 10)}.\nUse the same names in all.")
    order = {name: place for place, name in enumerate(having)}
    return having, [
        each.with_traits(sorted((t for t in each.study.traits if t.name in order), key=lambda t: order[t.name]))
        for each in adjustments
    ]
