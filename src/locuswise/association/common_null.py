"""Testing variants against one null model for each trait, which is every correction but CPC."""

from collections.abc import Sequence

import numpy as np

from locuswise.arrays import BoolArray, IntArray
from locuswise.association.effects import Effects, linear_effects, logistic_effects
from locuswise.association.scores import scores
from locuswise.matrix import Matrix
from locuswise.stats.response import Response
from locuswise.structure import Adjustment, Block


class CommonNullTest:
    """The test of a block's variants, for traits that have the same samples."""

    def __init__(self, adjustment: Adjustment, responses: Sequence[Response], block: Block) -> None:
        self.nulls = adjustment.nulls(responses, block)
        self._ploidy = adjustment.study.genotypes.ploidy
        inside_kinship = adjustment.kind.mixed and not adjustment.structure.leaves_out(block)
        self._shares = adjustment.structure.kinship_shares if inside_kinship else None

    def __call__(self, columns: IntArray, view: Matrix, passed: BoolArray) -> list[Effects]:
        """`view` holds the input's `columns` in the traits' samples. What was not `passed` or tested is NaN."""
        found = scores(view, self.nulls)
        informations = np.where(found.informative & passed, found.information, np.nan)
        results = []
        for null, score, information in zip(self.nulls, found.score, informations, strict=True):
            share = 0.0 if self._shares is None else null.ratio * self._shares(columns)
            if null.kind == "binary":
                results.append(logistic_effects(view, null, score, information, self._ploidy, share))
            else:
                results.append(
                    linear_effects(score, information, null.residual_squares, null.dof, share, null.inflation)
                )
        return results
