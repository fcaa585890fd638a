"""Scores adjusted for the PCs of every variant but the tested one (Mai & Alquier's CPC)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.association.scores import Scores, scores
from locuswise.matrix import Matrix
from locuswise.stats.null import NullModel
from locuswise.structure.downdate import Downdate, LeftOut
from locuswise.structure.downdate_kernels import nested_projections


class Nested(NamedTuple):
    """Score, information and residual sum of squares: a row for each variant, and a column for 0, 1, 2, ... PCs."""

    score: FloatArray
    information: FloatArray
    residual_squares: FloatArray


class PcRegression:
    """Regress one trait on a variant and on PCs that differ from variant to variant.

    All those PCs lie in the span of the variant and of `downdate.vectors`, so products with these are all it takes.
    `null` has the covariates but no PC, and may have weights; `rows` are its samples.
    """

    def __init__(self, downdate: Downdate, rows: IntArray, null: NullModel) -> None:
        self.downdate, self.null = downdate, null
        vectors = downdate.vectors[rows]
        whitened = null.whiten(vectors.T)
        self.gram, self._with_trait = whitened @ whitened.T, whitened @ null.residual
        self._projected = null.whitening.transpose(whitened.T)
        # With every sample and no weights, projecting changes the vectors by a low-rank term only.
        plain = len(rows) == len(downdate.vectors) and null.whitening.before is None
        self._along_basis = null.basis.T @ vectors if plain else None

    def products(self, view: Matrix, with_vectors: FloatArray) -> FloatArray:
        """x'P·vectors for the variants of `view`, given X'·vectors in all samples."""
        if self._along_basis is None:
            return view.crossprod(self._projected)
        return with_vectors - view.crossprod(self.null.basis) @ self._along_basis

    def nested(self, plain: Scores, products: FloatArray, pcs: LeftOut) -> Nested:
        """`plain` is `scores(view, [null])`."""
        score, information = plain.score[0][:, None], plain.information[0][:, None]
        head, own = pcs
        with_head = (head @ products[:, :, None])[:, :, 0]
        with_variant = with_head + own * information
        with_trait = head @ self._with_trait + own * score
        flat = head.reshape(-1, head.shape[2])
        if self._along_basis is None:
            image = flat @ self.gram
        else:
            image = flat - (flat @ self._along_basis.T) @ self._along_basis
        grams = image.reshape(head.shape) @ head.transpose(0, 2, 1)
        grams += own[:, :, None] * with_variant[:, None, :] + with_head[:, :, None] * own[:, None, :]
        along = np.stack([with_variant, with_trait], axis=2)
        nested_projections(grams, along)
        x, y = np.pad(along, ((0, 0), (1, 0), (0, 0))).transpose(2, 0, 1)
        total = self.null.residual @ self.null.residual
        return Nested(score - np.cumsum(x * y, 1), information - np.cumsum(x * x, 1), total - np.cumsum(y * y, 1))


def common_pcs(downdate: Downdate, n_variants: int) -> LeftOut:
    """The PCs of all variants, which PSC uses, in the form of those of CPC."""
    head = np.eye(downdate.n_pcs, downdate.vectors.shape[1])
    return LeftOut(np.broadcast_to(head, (n_variants, *head.shape)), np.zeros((n_variants, downdate.n_pcs)))


def tile_width(downdate: Downdate, count: int | None = None) -> int:
    """Variants whose left-out PCs fit the cache together."""
    return max(8, 2**19 // (max(1, count or downdate.n_pcs) * len(downdate.poles)))
