"""The principal components of X without one column, for every column, from one eigendecomposition."""

from typing import NamedTuple

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.structure.downdate_kernels import downdated_vectors
from locuswise.structure.eigen import leading_eigenpairs
from locuswise.structure.grams import Grams

_EXACT_UP_TO = 800  # samples


class LeftOut(NamedTuple):
    """PC i without variant j is `vectors @ head[j, i] + own[j, i] · x_j`, where x_j is on the input's scale."""

    head: FloatArray
    own: FloatArray


class Downdate:
    """The leading eigenpairs of XX' exactly, and the rest of its spectrum as one more eigenvalue.

    Removing x turns PC i by about (x'u_i)·(λ_i − XX')⁻¹x. Far from λ_i that inverse is nearly constant, and the turn
    is along x itself. Its size falls as n / p, so the more variants there are, the fewer exact pairs are needed.
    """

    def __init__(self, grams: Grams, n_pcs: int) -> None:
        self._grams = grams
        total = grams.total
        n, p = len(total), np.count_nonzero(grams.weights)
        wanted = n if n <= _EXACT_UP_TO else min(n, 4 * n_pcs + 20 + int(n * n / p))
        values, self.vectors = leading_eigenpairs(total, wanted).leading(wanted)
        self.n_pcs = min(n_pcs, len(values) - 1)
        rest = np.trace(total, dtype=np.float64) - values.sum()
        self.exact = wanted == n or len(values) < wanted
        # The mean of the other eigenvalues, each weighted by how much of the columns lies along it.
        squares = sum(float(np.dot(row, row)) for row in total) - values @ values
        last = 0.0 if self.exact else np.clip(squares / rest, rest / (n - len(values)), values[-1])
        # Ties are parted by less than their rounding error.
        self.poles = np.append(values, last) - 4e-15 * values[0] * np.arange(len(values) + 1)

    def left_out(self, columns: IntArray, count: int | None = None, products: FloatArray | None = None) -> LeftOut:
        """The first `count` (default: `n_pcs`) PCs without each of `columns`. `products` is X'·vectors, if at hand."""
        matrix, roots = self._grams.matrix.take(columns=columns), np.sqrt(self._grams.weights[columns])
        _, mean, squares = matrix.moments
        head = matrix.crossprod(self.vectors) if products is None else products
        if self._grams.raw:
            head, squares = head + np.outer(mean, self.vectors.sum(axis=0)), squares + matrix.shape[0] * mean**2
        outside = np.sqrt(np.maximum(squares - np.einsum("ij,ij->i", head, head), 0)) * (not self.exact)
        loadings = np.column_stack([head, outside]) * roots[:, None]
        floor = 1e-20 * np.sqrt(self.poles[0])
        loadings[np.abs(loadings) < floor] = floor
        vectors = np.empty((len(columns), self.n_pcs if count is None else count, len(self.poles)))
        downdated_vectors(self.poles, loadings, vectors)
        # The last coordinate is along (x − vectors @ head) / outside.
        own = vectors[:, :, -1] / np.where(outside * roots > floor, outside, np.inf)[:, None]
        return LeftOut(vectors[:, :, :-1] - own[:, :, None] * head[:, None, :], own)
