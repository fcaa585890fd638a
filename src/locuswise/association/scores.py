"""Every variant's score and information, under many null models at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from locuswise.arrays import BoolArray, FloatArray
from locuswise.matrix import Matrix
from locuswise.parallel import map_blocks, slices
from locuswise.stats.linear import residualise
from locuswise.stats.null import NullModel
from locuswise.stats.whitening import Tile

_EXPLAINED = 1e-6  # a variant with less of its variance left than this is only rounding error
_MIXED_TILE = 512


class Scores(NamedTuple):
    """x'Py and x'Px, one row per null model and one column per variant. `total` is x'Px with no design."""

    score: FloatArray
    information: FloatArray
    total: FloatArray

    @property
    def informative(self) -> BoolArray:
        """False for a variant that is constant, or that the design explains."""
        return self.information > _EXPLAINED * self.total


def scores(matrix: Matrix, nulls: Sequence[NullModel]) -> Scores:
    """One pass over `matrix`, whose rows are the samples of every one of `nulls`."""
    result = Scores(*np.empty((3, len(nulls), matrix.shape[1])))
    mixed = [i for i, null in enumerate(nulls) if null.whitening.rotation is not None]
    if mixed:
        _ = matrix.moments
        tiles = slices(matrix.shape[1], _MIXED_TILE)
        map_blocks(lambda tile: _mixed_scores(matrix, tile, {i: nulls[i] for i in mixed}, result), tiles)
    if len(mixed) < len(nulls):
        _independent_scores(matrix, {i: null for i, null in enumerate(nulls) if i not in mixed}, result)
    return result


def _independent_scores(matrix: Matrix, nulls: dict[int, NullModel], out: Scores) -> None:
    """x'Px = Σ w x² − ‖Q'√w x‖² needs only products with a few columns, which traits with one basis Q share."""
    sharing: dict[int, list[int]] = {}
    for i, null in nulls.items():
        sharing.setdefault(id(null.basis), []).append(i)
    parts = []
    for members in sharing.values():
        first = nulls[members[0]]
        # Unweighted, the first column is the intercept, to which a centred variant is orthogonal.
        basis = first.basis[:, 1:] if first.whitening.before is None else first.basis
        parts.append(first.whitening.transpose(np.column_stack([*(nulls[i].residual for i in members), basis])))
    products = np.split(matrix.crossprod(np.hstack(parts)), np.cumsum([part.shape[1] for part in parts])[:-1], axis=1)
    weights = {i: null.whitening.before**2 for i, null in nulls.items() if null.whitening.before is not None}
    out.total[list(nulls)] = matrix.moments.sum_squares
    if weights:
        squares = matrix.weighted_squares(np.column_stack(list(weights.values()))).T
        out.total[list(weights)] = np.where(matrix.moments.sum_squares > 0, squares, np.inf)
    for members, product in zip(sharing.values(), products, strict=True):
        along = product[:, len(members) :]
        for part in slices(len(product), max(256, 2**15 // len(members))):  # transposed within the cache
            out.score[members, part] = product[part, : len(members)].T
        out.information[members] = out.total[members[0]] - np.einsum("ij,ij->i", along, along)


def _mixed_scores(matrix: Matrix, part: slice, nulls: dict[int, NullModel], out: Scores) -> None:
    dtype = np.result_type(*(null.whitening.rotation for null in nulls.values() if null.whitening.rotation is not None))
    tile = Tile(matrix.centred(part, dtype))
    for i, null in nulls.items():
        whitened = tile.whitened(null.whitening)
        out.total[i, part] = np.einsum("ij,ij->i", whitened, whitened)
        left = residualise(whitened.T, null.basis).T
        out.score[i, part] = left @ null.residual.astype(dtype)
        out.information[i, part] = np.einsum("ij,ij->i", left, left)
