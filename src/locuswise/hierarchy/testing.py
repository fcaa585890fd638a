"""The hierarchical test of one study, from its adjustment to its tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, get_args

import numpy as np

from locuswise.arrays import BoolArray, IntArray
from locuswise.checkpoints import Arrays
from locuswise.errors import InputError
from locuswise.hierarchy import trees
from locuswise.hierarchy.answers import as_arrays, take_in
from locuswise.hierarchy.chromosome import Chromosomes
from locuswise.hierarchy.correlations import Correlations
from locuswise.hierarchy.explained import Explained
from locuswise.hierarchy.joint import joint_adjustment, joint_tests
from locuswise.hierarchy.layout import Layout, Tree
from locuswise.hierarchy.leave_out import Guarded, LeaveOut
from locuswise.hierarchy.tables import HierarchyResult, Tabulation
from locuswise.hierarchy.twins import Twins
from locuswise.hierarchy.walk import GroupTest, Outcome, Procedure, walk
from locuswise.io.arrays import as_study
from locuswise.io.genes import Genes, read_genes
from locuswise.io.text import PathLike
from locuswise.parallel import using_threads
from locuswise.stats.response import group_by_rows
from locuswise.structure.adjustment import Adjustment, Correction, Transform, adjust
from locuswise.structure.population import Scale
from locuswise.study import MAX_MISSING, Note

Test = Literal["auto", "leave-out", "multi-split", "desparsified", "ridge"]
AdjustOver = Literal["study", "trait"]

SPLITS = 50


def hierarchical_test(
    X: Any,
    y: Any,
    *,
    covariates: Any = None,
    test: Test = "auto",
    alpha: float = 0.05,
    adjust_over: AdjustOver = "study",
    procedure: Procedure = "inheritance",
    tree: Tree = "ld",
    genes: PathLike | Genes | None = None,
    n_splits: int = SPLITS,
    seed: int = 0,
    correction: Correction = "auto",
    n_pcs: int = 10,
    scale: Scale = "standardize",
    transform: Transform = "auto",
    trait_type: str | None = None,
    maf: float | None = None,
    max_missing: float = MAX_MISSING,
    threads: int | None = None,
) -> HierarchyResult:
    """Find the smallest groups of variables that are associated with each trait given all the other variables.

    `X` is n × p: `Genotypes`, an array, a data frame or a sparse matrix. `y` is one trait or several. The chance of any
    false group is at most `alpha`, over all traits together or for each (`adjust_over`). `test` is the group test:
    by default leave-out for genotypes with a map, and multi-split otherwise. `tree` is "ld", "position", a SciPy
    linkage of the variables, or their labels with a column for each level from the coarsest, such as pathway and gene.
    `genes` is a GFF3, GTF or BED file. The options from `correction` on are those of `scan`.
    """
    with using_threads(threads):
        study = as_study(X, y, covariates=covariates, trait_type=trait_type, maf=maf, max_missing=max_missing)
        return test_adjusted(
            adjust(study, correction=correction, n_pcs=n_pcs, scale=scale, transform=transform),
            test=test,
            alpha=alpha,
            adjust_over=adjust_over,
            procedure=procedure,
            tree=tree,
            genes=genes,
            n_splits=n_splits,
            seed=seed,
        )


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `hierarchical_test` that come after the adjustment."""

    test: Test = "auto"
    alpha: float = 0.05
    adjust_over: AdjustOver = "study"
    procedure: Procedure = "inheritance"
    tree: Tree = "ld"
    genes: PathLike | Genes | None = None
    n_splits: int = SPLITS
    seed: int = 0

    def __post_init__(self) -> None:
        for name, kind in ("test", Test), ("adjust_over", AdjustOver), ("procedure", Procedure):
            if (value := getattr(self, name)) not in get_args(kind):
                raise InputError(
                    f"--{name.replace('_', '-')} must be one of {', '.join(get_args(kind))}, not {value!r}."
                )
        if not 0 < self.alpha < 1:
            raise InputError(f"--alpha must lie between 0 and 1, not {self.alpha}.")
        if self.n_splits < 1 or self.seed < 0:
            raise InputError("the number of splits must be at least 1, and --seed at least 0.")

    def resolved_test(self, adjustments: Sequence[Adjustment]) -> Test:
        mapped = all(adjustment.has_map for adjustment in adjustments)
        if self.test == "leave-out" and not mapped:
            raise InputError(
                "--test leave-out needs variants on at least two autosomes.\nGive a --map, or use --test auto."
            )
        if self.test != "auto":
            return self.test
        genotypes = all(adjustment.study.genotypes.ploidy for adjustment in adjustments)
        return "leave-out" if mapped and genotypes else "multi-split"

    def share(self, traits: int) -> float:
        """Each trait's share of the level."""
        return 1 / traits if self.adjust_over == "study" else 1.0

    def walk(self, tree: trees.Node, test: GroupTest, share: float) -> Outcome:
        return walk(tree, test, alpha=self.alpha, procedure=self.procedure, share=share)

    def annotation(self, layout: Layout) -> Genes | None:
        if self.genes is None:
            return None
        genes = read_genes(self.genes)
        genes.check_covers(name for name in layout.chromosomes.names if name)
        return genes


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
        adjustment.responses, group_tests(name, adjustment, local, twins, settings), local, strict=True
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


def group_tests(
    name: Test, adjustment: Adjustment, local: list[LeaveOut], twins: Twins, settings: Settings
) -> Iterator[GroupTest]:
    """A test for each trait, made when its turn comes."""
    if name == "leave-out":
        return iter(local)
    masks = [own.testable for own in local]
    return map(Guarded, joint_tests(name, adjustment, masks, twins, settings.n_splits, settings.seed), local)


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
