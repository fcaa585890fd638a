"""The principal components of X without one column, for every column, from one eigendecomposition."""

from typing import NamedTuple

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.parallel import slices
from locuswise.structure.downdate_kernels import downdated_vectors
from locuswise.structure.eigen import Spectrum
from locuswise.structure.grams import Grams

_EXACT_UP_TO = 800  # samples


def exact_pairs(n: int, p: int, n_pcs: int, streamed: bool = False) -> int:
    """How many eigenpairs keep CPC within 0.01 standard errors of exact."""
    if streamed:  # a variant then has too little of each PC for the rest of the spectrum to matter
        return 4 * n_pcs + 20
    return n if n <= _EXACT_UP_TO else min(n, 4 * n_pcs + 20 + n * n // p)


class LeftOut(NamedTuple):
    """PC i without variant j is `vectors @ head[j, i] + own[j, i] · x_j`, where x_j is on the input's scale."""

    head: FloatArray
    own: FloatArray


class Downdate:
    """The leading eigenpairs of XX' exactly, and the rest of its spectrum as one more eigenvalue.

    Removing x turns PC i by about (x'u_i)·(λ_i − XX')⁻¹x. Far from λ_i that inverse is nearly constant, and the turn
    is along x itself. Its size falls as n / p, so the more variants there are, the fewer exact pairs are needed.
    """

    def __init__(self, grams: Grams, pairs: Spectrum, wanted: int, n_pcs: int) -> None:
        """The first `wanted` of `pairs` are kept."""
        self._grams, n = grams, grams.matrix.shape[0]
        values, self.vectors = leading = pairs.leading(wanted)
        self.n_pcs = min(n_pcs, len(values) - 1)
        self.exact = wanted == n or len(values) < wanted
        last = 0.0 if self.exact else np.clip(grams.mean_of_rest(leading), 0, values[-1])
        # Ties are parted by less than their rounding error.
        self.poles = np.append(values, last) - 4e-15 * values[0] * np.arange(len(values) + 1)

    def tiles(self, n_variants: int) -> list[slice]:
        """Runs of variants whose left-out PCs fit the cache together."""
        return slices(n_variants, max(8, 2**18 // (max(1, self.n_pcs) * len(self.poles))))

    def common(self, n_variants: int) -> LeftOut:
        """The PCs of all variants, which PSC uses, in the same form."""
        head = np.eye(self.n_pcs, self.vectors.shape[1])
        return LeftOut(np.broadcast_to(head, (n_variants, *head.shape)), np.zeros((n_variants, self.n_pcs)))

    def left_out(self, columns: IntArray, products: FloatArray) -> LeftOut:
        """The PCs without each of `columns`, given X'·vectors for those."""
        return self._left_out(columns, products, self.n_pcs)

    def all_left_out(self, column: int, products: FloatArray) -> FloatArray:
        """If `exact`: the coordinates of every singular vector of X without a column, one in each row."""
        head: FloatArray = self._left_out(np.array([column]), products[None], self.vectors.shape[1]).head[0]
        loadings = products * np.sqrt(self._grams.weights[column])
        # The last is none if the column lay outside the span of the others.
        last = head[-1] ** 2 @ self.poles[:-1] - (head[-1] @ loadings) ** 2
        return head if self._grams.raw or last > 1e-9 * self.poles[0] else head[:-1]

    def _left_out(self, columns: IntArray, head: FloatArray, count: int) -> LeftOut:
        matrix, roots = self._grams.matrix, np.sqrt(self._grams.weights[columns])
        mean, squares = matrix.moments.mean[columns], matrix.moments.sum_squares[columns]
        if self._grams.raw:
            head, squares = head + np.outer(mean, self.vectors.sum(axis=0)), squares + matrix.shape[0] * mean**2
        outside = np.sqrt(np.maximum(squares - np.einsum("ij,ij->i", head, head), 0)) * (not self.exact)
        loadings = np.column_stack([head, outside]) * roots[:, None]
        floor = 1e-20 * np.sqrt(self.poles[0])
        loadings[np.abs(loadings) < floor] = floor
        vectors = np.empty((len(columns), count, len(self.poles)))
        downdated_vectors(self.poles, loadings, vectors)
        # The last coordinate is along (x − vectors @ head) / outside.
        own = vectors[:, :, -1] / np.where(outside * roots > floor, outside, np.inf)[:, None]
        return LeftOut(vectors[:, :, :-1] - own[:, :, None] * head[:, None, :], own)
