"""The options of a hierarchical test."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from locuswise.errors import InputError, check_alpha, check_choice
from locuswise.hierarchy import trees
from locuswise.hierarchy.layout import Layout, Tree
from locuswise.hierarchy.walk import GroupTest, Outcome, Procedure, walk
from locuswise.io.genes import Genes, read_genes
from locuswise.io.text import PathLike
from locuswise.registry import GROUP_TESTS
from locuswise.structure import Adjustment

AdjustOver = Literal["study", "trait"]
SPLITS = 50


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `hierarchical_test` that come after the adjustment."""

    test: str = "auto"
    alpha: float = 0.05
    adjust_over: AdjustOver = "study"
    procedure: Procedure = "inheritance"
    tree: Tree = "ld"
    genes: PathLike | Genes | None = None
    n_splits: int = SPLITS
    textbook: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("test", self.test, ("auto", *GROUP_TESTS))
        check_choice("adjust-over", self.adjust_over, get_args(AdjustOver))
        check_choice("procedure", self.procedure, get_args(Procedure))
        if self.textbook and self.test != "multi-split":
            raise InputError('textbook is an option of test="multi-split".')
        check_alpha(self.alpha)
        if self.n_splits < 1 or self.seed < 0:
            raise InputError("the number of splits must be at least 1, and --seed at least 0.")

    def resolved_test(self, adjustments: Sequence[Adjustment]) -> str:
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
