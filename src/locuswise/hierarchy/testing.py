"""The hierarchical test of one study, from its adjustment to its tables."""

from collections.abc import Callable
from functools import partial
from typing import Any, Unpack

import numpy as np

from locuswise.arrays import BoolArray, IntArray
from locuswise.checkpoints import Arrays
from locuswise.errors import InputError
from locuswise.hierarchy import trees
from locuswise.hierarchy.answers import as_arrays, take_in
from locuswise.hierarchy.chromosome import Chromosomes
from locuswise.hierarchy.correlations import Correlations
from locuswise.hierarchy.explained import Explained
from locuswise.hierarchy.joint import Job, joint_adjustment
from locuswise.hierarchy.layout import Layout, Tree
from locuswise.hierarchy.leave_out import LeaveOut
from locuswise.hierarchy.settings import SPLITS, AdjustOver, Settings
from locuswise.hierarchy.tables import HierarchyResult, Tabulation
from locuswise.hierarchy.twins import Twins
from locuswise.hierarchy.walk import GroupTest, Procedure
from locuswise.io.genes import Genes
from locuswise.io.text import PathLike
from locuswise.stats.response import group_by_rows
from locuswise.structure.adjustment import Adjustment
from locuswise.structure.preparation import StudyOptions, prepared
from locuswise.study import Note


def hierarchical_test(
    X: Any,
    y: Any,
    *,
    covariates: Any = None,
    test: str = "auto",
    alpha: float = 0.05,
    adjust_over: AdjustOver = "study",
    procedure: Procedure = "inheritance",
    tree: Tree = "ld",
    genes: PathLike | Genes | None = None,
    n_splits: int = SPLITS,
    textbook: bool = False,
    seed: int = 0,
    **study: Unpack[StudyOptions],
) -> HierarchyResult:
    """Find the smallest groups of variables that are associated with each trait given all the other variables.

    `X` is n × p: `Genotypes`, an array, a data frame or a sparse matrix. `y` is one trait or several. The chance of any
    false group is at most `alpha`, over all traits together or for each (`adjust_over`). `test` is the group test:
    by default leave-out for genotypes with a map, and multi-split otherwise. `tree` is "ld", "position", a SciPy
    linkage of the variables, or their labels with a column for each level from the coarsest, such as pathway and gene.
    `genes` is a GFF3, GTF or BED file. `textbook` makes multi-split the published test, which errs in strong LD.
    `study` are the options of `scan`, from `correction` to `threads`.
    """
    walking = {"alpha": alpha, "adjust_over": adjust_over, "procedure": procedure, "tree": tree, "genes": genes}
    with prepared(X, y, covariates, **study) as adjustment:
        return test_adjusted(adjustment, test=test, n_splits=n_splits, textbook=textbook, seed=seed, **walking)


def test_adjusted(adjustment: Adjustment, **options: Any) -> HierarchyResult:
    """`hierarchical_test` of every trait of an adjusted study. `options` are the fields of `Settings`."""
    settings = Settings(**options)
    name, genotypes = settings.resolved_test([adjustment]), adjustment.study.genotypes
    layout = Layout(genotypes.variants, settings.tree)
    genes, notes = settings.annotation(layout), []
    if name != "leave-out" and (plain := joint_adjustment(adjustment)) is not adjustment:
        adjustment = plain
        notes.append(
            Note("model", "The hierarchical test took no principal components: its model holds the variables.")
        )

    testable = testable_variants(adjustment)
    tested = np.logical_or.reduce(testable)
    in_order = np.concatenate(
        [layout.in_map_order(block.columns[tested[block.columns]]) for block in adjustment.blocks]
    )
    twins = Twins.none(len(tested)) if layout.is_users else Twins.find(genotypes.matrix, in_order)
    chromosomes = Chromosomes(adjustment, [mask & twins.distinct for mask in testable]).revised()
    adjustment = chromosomes.adjustment
    layout, ld = layout.anchored(chromosomes.anchors), Correlations([genotypes.matrix])
    tree, branches = layout.build(chromosomes.columns, ld, has_map=adjustment.has_map)

    share = settings.share(len(testable))
    local = [LeaveOut(chromosomes, trait, settings.alpha * share) for trait in range(len(testable))]
    if name == "leave-out" and branches:
        _ = chromosomes.elsewhere  # before the threads start
        job = partial(_rehearse_block, chromosomes, layout, settings, share)
        for found in adjustment.stream_job(job, range(len(branches)), label="Testing groups", name="groups"):
            take_in(found, ld.splits, [own.answers for own in local])

    tabulation = Tabulation(layout, twins, genes, adjustment.blocks)
    for response, test, own in zip(
        adjustment.responses, Job(adjustment, local, twins, settings).tests(name), local, strict=True
    ):
        tabulation.add(response.name, settings.walk(tree, test, share), own.explained)
        own.open.clear()
    copies = Note("variants", "Variants identical to another were tested as one with it.", int(np.sum(~twins.distinct)))
    return tabulation.result(name, notes + [copies] * bool(copies.count))


test_adjusted.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it wherever it is imported


def testable_variants(adjustment: Adjustment) -> list[BoolArray]:
    """For each trait, the variants that pass the filters in its samples."""
    masks: dict[int, BoolArray] = {}
    for traits in group_by_rows(adjustment.responses):
        masks |= dict.fromkeys(traits, adjustment.testable(adjustment.responses[traits[0]]))
    if not any(mask.any() for mask in masks.values()):
        raise InputError("no variant varies and passes the filters.\nLower --maf, or raise --max-missing.")
    return [masks[trait] for trait in range(len(masks))]


def rehearse(
    branch: trees.Node, test: GroupTest, explained: Callable[[IntArray], Explained], settings: Settings, share: float
) -> None:
    """Walk one chromosome alone, with its part of the trait's `share`, before the whole tree.

    The real walk then finds its answers remembered, and only a few chromosomes' models are ever in memory.
    """
    if size := np.count_nonzero(test.testable[branch.members]):
        for outcome in settings.walk(branch, test, share * size / np.count_nonzero(test.testable)).descendants():
            if outcome.smallest:
                explained(outcome.members)


def _rehearse_block(chromosomes: Chromosomes, layout: Layout, settings: Settings, share: float, block: int) -> Arrays:
    """For all traits, which share each pass over the block. Returns the tree's splits, and the traits' answers."""
    ld, answers = Correlations([chromosomes.matrix]), {}
    branch = layout.branch(chromosomes.columns[block], ld)
    for trait, chromosome in chromosomes.build(block, range(len(chromosomes.testable)), share):
        test = LeaveOut(chromosomes, trait, settings.alpha * share)
        test.open[block], answers[trait] = chromosome, test.answers
        rehearse(branch, test, test.explained, settings, share)
    return as_arrays(ld.splits, answers)
