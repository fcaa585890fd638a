"""Regression on a variant and on the PCs of every *other* variant (Mai & Alquier's CPC), for any number of PCs."""

from typing import NamedTuple

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.association.scores import Scores, scores
from locuswise.matrix import Matrix
from locuswise.stats.null import NullModel
from locuswise.structure.downdate import Downdate, LeftOut
from locuswise.structure.downdate_kernels import nested_projections


class Products(NamedTuple):
    """For each variant, with the covariates but no PC projected out: x'Py, x'Px, `Scores.total`, and x'P·vectors."""

    score: FloatArray
    information: FloatArray
    total: FloatArray
    with_vectors: FloatArray

    def take(self, variants: slice | IntArray) -> "Products":
        return Products(*(field[variants] for field in self))


class Nested(NamedTuple):
    """A row for each variant, and a column for 0, 1, 2, ... PCs. Information is NaN where they explain the variant."""

    score: FloatArray
    information: FloatArray
    residual_squares: FloatArray


class PcRegression:
    """All left-out PCs lie in the span of the variant and of `downdate.vectors`, so products with those suffice.

    `null` has the covariates but no PC, and may have weights; `rows` are its samples.
    """

    def __init__(self, downdate: Downdate, rows: IntArray, null: NullModel) -> None:
        self.null = null
        vectors = downdate.vectors[rows]
        whitened = null.whiten(vectors.T)
        self._with_trait = whitened @ null.residual
        # With every sample and no weights, projecting changes the orthonormal vectors by a low-rank term only.
        self._plain = len(rows) == len(downdate.vectors) and null.whitening.before is None
        if self._plain:
            self._along_basis = null.basis.T @ vectors
        else:
            self._gram, self._projected = whitened @ whitened.T, null.whitening.transpose(whitened.T)

    def products(self, view: Matrix, in_all_samples: FloatArray) -> Products:
        """For the variants of `view`, given X'·vectors in all samples."""
        with_vectors: FloatArray
        if self._plain:
            with_vectors = in_all_samples - view.crossprod(self.null.basis) @ self._along_basis
        else:
            with_vectors = view.crossprod(self._projected)
        score, information, total = scores(view, [self.null])
        return Products(score[0], information[0], total[0], with_vectors)

    def times_gram(self, head: FloatArray) -> FloatArray:
        """`head @ vectors'·P·vectors`."""
        flat = head.reshape(-1, head.shape[-1])
        image = flat - (flat @ self._along_basis.T) @ self._along_basis if self._plain else flat @ self._gram
        return image.reshape(head.shape)

    def orthonormalised(self, products: Products, pcs: LeftOut, *more: FloatArray) -> FloatArray:
        """[variant, PC, ·]: the products of x, y and `more` with each PC, made orthonormal to the earlier ones."""
        head, own = pcs
        with_head = (head @ products.with_vectors[:, :, None])[:, :, 0]
        with_variant = with_head + own * products.information[:, None]
        with_trait = head @ self._with_trait + own * products.score[:, None]
        grams = self.times_gram(head) @ head.transpose(0, 2, 1)
        grams += own[:, :, None] * with_variant[:, None, :] + with_head[:, :, None] * own[:, None, :]
        along = np.concatenate([with_variant[:, :, None], with_trait[:, :, None], *more], axis=2)
        nested_projections(grams, along)
        return along

    def nested(self, products: Products, pcs: LeftOut) -> Nested:
        x, y = np.pad(self.orthonormalised(products, pcs), ((0, 0), (1, 0), (0, 0))).transpose(2, 0, 1)
        score = products.score[:, None] - np.cumsum(x * y, axis=1)
        information = products.information[:, None] - np.cumsum(x * x, axis=1)
        information[~Scores(score, information, products.total[:, None]).informative] = np.nan
        return Nested(score, information, self.null.residual @ self.null.residual - np.cumsum(y * y, axis=1))
