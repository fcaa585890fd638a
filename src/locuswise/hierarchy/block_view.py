"""The passes over one block's genotypes: scores for many traits at once, and rows of their Gram matrices."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from locuswise.arrays import BoolArray, FloatArray
from locuswise.association.scores import Scores, scores
from locuswise.hierarchy.conditioning import Evidence, Regression
from locuswise.matrix import Matrix
from locuswise.stats.linear import orthonormal_basis, residualise
from locuswise.stats.null import NullModel
from locuswise.stats.whitening import Tile

_CACHED_ENTRIES = 1 << 23  # of a Gram matrix
_SLACK = 0.8  # the least share of a variant's information that variants on other chromosomes are taken to leave


class BlockView:
    """A block's variants in some samples, shared by the traits that have those."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self._tile = lru_cache(1)(lambda dtype: Tile(matrix.centred(slice(None), dtype)))

    def evidence(
        self, nulls: Sequence[NullModel], design: FloatArray, testable: Sequence[BoolArray], limits: Sequence[float]
    ) -> Iterator[Evidence]:
        """Under null models that each add a few variants of their own to one `design`.

        Unweighted ones share the design's products. What their own variants take from the information is worked out
        only if the block's p-value might be under its limit; left in, it makes the evidence slightly weaker.
        """
        common, everything = orthonormal_basis(design), np.arange(self.matrix.shape[1])
        plain = [null.whitening.before is None and null.whitening.rotation is None for null in nulls]
        scored = scores(self.matrix, [replace(n, basis=common) if p else n for n, p in zip(nulls, plain, strict=True)])

        def of(i: int, slack: float = 1) -> Evidence:
            usable = testable[i] & Scores(*(part[i] for part in scored)).informative
            score, information = scored.score[i] * usable, scored.information[i] * usable
            rows = lru_cache(max(16, _CACHED_ENTRIES // len(score)))(partial(self._gram_row, nulls[i]))
            return Evidence.of(nulls[i], score, slack * information, rows)

        def promising(i: int) -> bool:
            return limits[i] >= 1 or Regression.of(of(i, _SLACK)).simes(everything, limits[i]) <= limits[i]

        own = {i: null.basis[:, common.shape[1] :] for i, null in enumerate(nulls) if plain[i]}
        if own := {i: basis for i, basis in own.items() if basis.size and promising(i)}:
            products = self.matrix.crossprod(np.hstack(list(own.values())))
            ends = np.cumsum([basis.shape[1] for basis in own.values()])
            for i, along in zip(own, np.split(products, ends[:-1], axis=1), strict=True):
                scored.information[i] -= np.einsum("ij,ij->i", along, along)
        return map(of, range(len(nulls)))

    def _gram_row(self, null: NullModel, variant: int) -> FloatArray:
        """X'Px, for one variant x."""
        whitening, (n, m) = null.whitening, self.matrix.shape
        if whitening.after is None or whitening.before is not None or whitening.rotation is None or m > n:
            whitened = null.whiten(self.matrix.centred(slice(variant, variant + 1)))
            return self.matrix.crossprod(whitening.transpose(whitened.T))[:, 0]
        # Many traits share this rotation, and the rotated variants are fewer numbers than it is.
        rotated = self._tile(whitening.rotation.dtype).rotated(whitening)
        whitened = residualise(rotated[variant] * whitening.after, null.basis)
        return np.asarray(rotated @ (whitened * whitening.after).astype(rotated.dtype))
