"""One trait's joint model, y = Cδ + Xβ + ε, whitened so that every method can treat it as least squares."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.errors import InputError
from locuswise.lasso import Design
from locuswise.stats.null import NullModel
from locuswise.stats.response import Response
from locuswise.structure import Adjustment, adjust
from locuswise.structure.sex import MALE, UNKNOWN, has_sex_covariate

_FEWEST_DOF = 8


@dataclass(frozen=True, eq=False)
class JointModel:
    """`design` and `response` are whitened by the `null` model: for a binary trait, that is its working response.

    `plain` is the design before whitening. Perfectly correlated variables are in it once, as the first of them, which
    `originals` names for each variable. `passed` marks the variables that passed the filters. `segments` are the
    design's variables on each chromosome in the order of the map, and None if they are not mapped genotypes.
    `key` tells its checkpoints from those of every other model in the run.
    """

    name: str
    key: str
    plain: Design
    design: Design
    null: NullModel
    originals: IntArray
    passed: BoolArray
    genotypes: bool
    segments: tuple[IntArray, ...] | None

    @property
    def response(self) -> FloatArray:
        return self.null.residual

    @property
    def cases(self) -> FloatArray | None:
        """The 0/1 trait, if its model is a plain logistic regression. With a random effect there is only `response`."""
        return None if self.null.ratio else self.null.cases

    def whole_sets(self, variables: IntArray) -> IntArray:
        """The design's variables that a group holds together with all their copies, as only those belong to it."""
        held, counts = np.unique(self.originals[np.unique(variables)], return_counts=True)
        return np.asarray(held[(counts == self.copies[held]) & (self.design.scale[held] > 0)])

    @cached_property
    def copies(self) -> IntArray:
        """For each variable, how many variables it stands for."""
        return np.bincount(self.originals, minlength=len(self.originals))


def with_pcs_as_covariates(adjustment: Adjustment) -> Adjustment:
    """The same joint models without the samples' Gram matrices, which are large, unless the mixed model needs them."""
    if adjustment.kind.mixed or not adjustment.kind.pcs:
        return adjustment
    study, pcs = adjustment.study, adjustment.structure.pcs()
    names = (*study.covariate_names, *(f"PC{k + 1}" for k in range(pcs.shape[1])))
    study = replace(study, covariates=np.column_stack([study.covariates, pcs]), covariate_names=names)
    return adjust(study, correction="none", transform=adjustment.transform)


def joint_models(adjustment: Adjustment) -> Iterator[JointModel]:
    """Each trait's model, with the PCs as covariates. Consecutive traits on the same samples share their design."""
    rows, genotypes = None, adjustment.study.genotypes.ploidy is not None
    for response in adjustment.responses:
        sex = _sex_covariates(adjustment, response)
        if rows is None or not np.array_equal(rows, response.rows):
            rows, passed = response.rows, adjustment.testable(response)
            covariates = adjustment.design(rows) if sex is None else np.column_stack([adjustment.design(rows), sex])
            plain = Design.of(adjustment.study.genotypes.matrix.take(rows=rows), covariates, passed)
            originals = plain.originals()
            plain = Design(plain.matrix, plain.scale * (originals == np.arange(len(originals))), plain.covariates)
            segments = _segments(adjustment, plain)
        if not len(plain.variables):
            raise InputError(
                f"no variable can be tested for {response.name}: each is constant, filtered out or explained by the "
                "covariates.\nCheck --maf, --max-missing and --pcs."
            )
        if plain.dof < _FEWEST_DOF:
            raise InputError(
                f"{response.name} has {len(rows)} samples, and a joint model needs {_FEWEST_DOF} more than its "
                f"{len(rows) - plain.dof} covariates and principal components.\nLower --pcs, or leave the trait out."
            )
        null = adjustment.joint_null(response, sex)
        unwhitened = null.whitening.before is None and null.whitening.rotation is None
        design = plain if unwhitened else plain.whitened(null.whitening)
        key = f"{adjustment.structure.name} {adjustment.correction} {response.name}"
        yield JointModel(response.name, key, plain, design, null, originals, passed, genotypes, segments)


def _sex_covariates(adjustment: Adjustment, response: Response) -> FloatArray | None:
    """A model that holds a sex chromosome must hold sex too."""
    if has_sex_covariate(adjustment.study) or not any(block.kind in ("X", "Y", "W") for block in adjustment.blocks):
        return None
    return np.equal.outer(adjustment.sex[response.rows], [MALE, UNKNOWN]).astype(float)


def _segments(adjustment: Adjustment, design: Design) -> tuple[IntArray, ...] | None:
    genotypes = adjustment.study.genotypes
    placed = genotypes.variants.select("chromosome", "base_pair_location").with_row_index("index")[design.variables]
    if genotypes.ploidy is None or 2 * (placed["base_pair_location"].fill_null(0) > 0).sum() < len(placed):
        return None
    groups = placed.sort("base_pair_location", maintain_order=True).group_by("chromosome", maintain_order=True)
    return tuple(indices.to_numpy().astype(np.intp) for indices in groups.agg("index")["index"])
