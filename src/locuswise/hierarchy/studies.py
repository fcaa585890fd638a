"""Several studies, with their own samples and variants, on one tree (Renaux et al. 2020)."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from scipy.special import ndtr, ndtri

from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.errors import InputError, check_choice
from locuswise.hierarchy import trees
from locuswise.hierarchy.chromosome import Chromosomes
from locuswise.hierarchy.correlations import Correlations
from locuswise.hierarchy.explained import Explained
from locuswise.hierarchy.joint import Job, joint_adjustment
from locuswise.hierarchy.layout import Layout
from locuswise.hierarchy.leave_out import LeaveOut
from locuswise.hierarchy.matching import Union, match_traits, refuse_shared_samples
from locuswise.hierarchy.settings import Settings
from locuswise.hierarchy.tables import HierarchyResult, Tabulation
from locuswise.hierarchy.testing import rehearse, testable_variants
from locuswise.hierarchy.twins import Twins
from locuswise.hierarchy.walk import GroupTest
from locuswise.progress import stage
from locuswise.structure.adjustment import Adjustment
from locuswise.structure.preparation import StudyOptions, prepared
from locuswise.study import Note

Combine = Literal["tippett", "stouffer"]


def hierarchical_meta_test(
    X: Sequence[Any],
    y: Sequence[Any],
    *,
    covariates: Sequence[Any] | None = None,
    combine: Combine = "tippett",
    **options: Any,
) -> HierarchyResult:
    """`hierarchical_test`, with all its options, of several studies: `X`, `y` and `covariates` have an entry for each.

    Variants are matched on their position, or with no map on their name, and traits on their name. Each study has its
    own adjustment. A group's p-values are combined by Tippett's rule, which asks for evidence in one study, or
    Stouffer's, which adds it up. The `index` of a member counts the variants of all studies, those of the first first.
    """
    covariates = [None] * len(X) if covariates is None else covariates
    if not all(isinstance(given, list | tuple) and len(given) == len(X) for given in (X, y, covariates)):
        raise InputError("X, y and covariates must be lists with one entry for each study.")
    study = {name: options.pop(name) for name in StudyOptions.__annotations__ if name in options}
    with ExitStack() as stack:
        adjusted = [stack.enter_context(prepared(*data, **study)) for data in zip(X, y, covariates, strict=True)]
        return combine_adjusted(adjusted, combine=combine, **options)


def combine_adjusted(
    adjustments: Sequence[Adjustment], *, combine: Combine = "tippett", **options: Any
) -> HierarchyResult:
    """`hierarchical_meta_test` of adjusted studies. `options` are the fields of `Settings`."""
    settings = Settings(**options)
    check_choice("combine", combine, get_args(Combine))
    if len(adjustments) < 2:
        raise InputError("combining needs at least two studies. For one, use the hierarchical test itself.")
    name, has_map = settings.resolved_test(adjustments), all(adjustment.has_map for adjustment in adjustments)
    union = Union.of([adjustment.study.genotypes for adjustment in adjustments])
    if combine == "stouffer":
        refuse_shared_samples(union)
    layout = Layout(union.variants, settings.tree)
    tabulation = Tabulation(layout, Twins.none(len(union.variants)), settings.annotation(layout))

    traits, adjustments = match_traits(adjustments if name == "leave-out" else [*map(joint_adjustment, adjustments)])
    share = settings.share(len(traits))
    studies = [
        Chromosomes(adjustment, testable_variants(adjustment)).revised(rehome=False) for adjustment in adjustments
    ]
    pending = [
        _parts(study, columns, name, settings, share) for study, columns in zip(studies, union.columns, strict=True)
    ]
    # A chromosome goes with those that the first study to have it leaves out together.
    block_of, tested = np.zeros(len(layout.chromosomes.names), int), np.zeros(len(union.variants), bool)
    for number, (study, columns) in reversed([*enumerate(zip(studies, union.columns, strict=True))]):
        present = columns >= 0
        tested |= present & study.any_trait[columns]
        block_of[layout.chromosomes.codes[present]] = study.block_of[columns[present]].astype(int) + (number << 16)
    block_of = block_of[layout.chromosomes.codes]
    blocks = trees.partition(np.flatnonzero(tested), block_of[tested])
    tree, branches = layout.build(
        blocks, Correlations([study.matrix for study in studies], union.columns), has_map=has_map
    )

    with stage("Testing groups", len(traits)) as advance:
        for trait, having in traits.items():
            test = Combined(
                [next(pending[study]) for study in having], combine, block_of if name == "leave-out" else None
            )
            for branch in branches if name == "leave-out" else []:
                rehearse(branch, test, test.explained, settings, share)
                test.close()
            tabulation.add(trait, settings.walk(tree, test, share), test.explained)
            test.close()
            advance()
    message = f"Of the studies' {len(union.variants):,} variants, {len(union.shared):,} are in them all."
    return tabulation.result(name, [Note("variants", message)])


def _parts(study: Chromosomes, columns: IntArray, name: str, settings: Settings, share: float) -> Iterator["Part"]:
    responses, twins = study.adjustment.responses, Twins.none(study.matrix.shape[1])
    local = [LeaveOut(study, trait, settings.alpha * share) for trait in range(len(responses))]
    tests = Job(study.adjustment, local, twins, settings).tests(name)
    for test, own, response in zip(tests, local, responses, strict=True):
        yield Part(test, own, columns, len(response.rows))


@dataclass(frozen=True)
class Part:
    """One study's test. `columns` gives its index for each of the union's variants, or −1."""

    test: GroupTest
    local: LeaveOut
    columns: IntArray
    samples: int

    def own(self, members: IntArray) -> IntArray:
        columns = self.columns[members]
        return columns[(columns >= 0) & self.test.testable[columns]]


class Combined:
    """A `GroupTest` that the group has no effect in any study.

    With `block_of` each variant, the studies' plain p-values are combined within each block, and then held against the
    group's share of all variants. Otherwise each study weighs the group its own way, and adjusted ones are combined.
    """

    def __init__(self, parts: Sequence[Part], rule: Combine, block_of: IntArray | None) -> None:
        self._parts, self._rule, self._block_of = parts, rule, block_of
        self.testable: BoolArray = np.logical_or.reduce([(p.columns >= 0) & p.test.testable[p.columns] for p in parts])

    def weight(self, members: IntArray) -> FloatArray:
        if self._block_of is not None:
            return np.array([float(len(members))])
        return np.concatenate([part.test.weight(part.own(members)) for part in self._parts])

    def p_value(self, members: IntArray, share: FloatArray) -> float:
        if self._block_of is not None:
            pieces = trees.partition(members, self._block_of[members])
            return min(self._in_one_block(piece, share * len(piece) / len(members)) for piece in pieces)
        asked = zip(self._parts, np.split(share, len(self._parts)), strict=True)
        p_values = [part.test.p_value(own, usable) if len(own := part.own(members)) else 1 for part, usable in asked]
        return combine_p_values(np.array(p_values), np.array([part.samples for part in self._parts]), self._rule)

    def _in_one_block(self, members: IntArray, share: FloatArray) -> float:
        asked = [(part, own) for part in self._parts if len(own := part.own(members))]
        limit = share if self._rule == "tippett" else np.ones(1)  # only Stouffer's rule has a use for weak evidence
        relative = np.array([part.test.p_value(own, limit) for part, own in asked])
        if relative.min(initial=1) == 1:
            return 1.0
        samples = np.array([part.samples for part, _ in asked])
        return min(1.0, combine_p_values(relative * limit, samples, self._rule) / float(share[0]))

    def explained(self, members: IntArray) -> Explained:
        """The strongest lead of any study, and the studies' explained variances averaged by their sizes."""
        found = [(p.local.explained(own), p) for p in self._parts if len(own := p.own(members))]
        best, part = max(found, key=lambda pair: pair[0].chi_square)
        r_squared = np.average([each.r_squared for each, _ in found], weights=[p.samples for _, p in found])
        return best._replace(lead=int(members[part.columns[members] == best.lead][0]), r_squared=float(r_squared))

    def close(self) -> None:
        for part in self._parts:
            part.local.open.clear()


def combine_p_values(p_values: FloatArray, samples: IntArray, rule: Combine) -> float:
    """Tippett's minimum, or Stouffer's sum of normal deviates weighted by the roots of the sample sizes."""
    if rule == "tippett":
        return 1.0 if p_values.min() >= 1 else float(-np.expm1(len(p_values) * np.log1p(-p_values.min())))
    deviates = ndtri(np.clip(p_values, np.finfo(float).tiny, 1))
    return float(ndtr(np.sqrt(samples / samples.sum()) @ deviates))
