"""For each chromosome, the variants on the others that a trait clearly depends on."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from locuswise.arrays import BoolArray, FloatArray, IntArray
from locuswise.hierarchy.conditioning import Evidence, Regression, forward_selection
from locuswise.matrix import Matrix
from locuswise.memory import allowance
from locuswise.stats.null import NullModel
from locuswise.structure.genome import Block

_CANDIDATES = 1024
_LINKED_R_SQUARED = 0.5
_MAJOR_SHARE = 0.2


class Elsewhere(NamedTuple):
    """`picks` has the variants to adjust each block for. `strays` maps variants that are in strong LD with a locus on
    another block to a variant of that locus. `major` are the variants that each explain much of the trait.
    """

    picks: list[IntArray]
    strays: dict[int, int]
    major: IntArray


def rough_chi_squares(matrix: Matrix, nulls: Sequence[NullModel]) -> FloatArray:
    """A cheap screen, one row for each null model: each score over its variance if the samples were exchangeable."""
    pulled = np.column_stack([null.whitening.transpose(null.residual) for null in nulls])
    rough = np.square(matrix.crossprod(pulled * np.sqrt(len(pulled)) / np.linalg.norm(pulled, axis=0))).T
    return np.divide(rough, np.maximum(matrix.moments.sum_squares, 1e-200), out=rough)


def select_elsewhere(
    matrix: Matrix, blocks: Sequence[Block], block_of: IntArray, null: NullModel, rough: FloatArray, testable: BoolArray
) -> Elsewhere:
    """Forward selection among the *other* blocks alone, for each block.

    Selecting once and dropping a block's own picks won't do: the others were chosen to suit those.
    """
    count = int(np.count_nonzero(testable))
    candidates = np.flatnonzero(testable & (rough > 0.75 * np.log(max(count, 1))))
    candidates = candidates[np.array([block.kind not in ("Y", "W") for block in blocks])[block_of[candidates]]]
    most = min(_CANDIDATES, max(64, int(allowance(0.05) / (16 * matrix.shape[0]))))
    candidates = candidates[np.argsort(-rough[candidates], kind="stable")[:most]]
    if not len(candidates):
        return Elsewhere([candidates] * len(blocks), {}, candidates)
    tile = null.whiten(matrix.centred(candidates, np.float32))
    evidence = Evidence.of(
        null,
        (tile @ null.residual.astype(np.float32)).astype(float),
        np.einsum("ij,ij->i", tile, tile).astype(float),
        lru_cache(None)(lambda variant: tile @ tile[variant]),
    )
    own, entry = block_of[candidates], evidence.entry(count)
    everywhere = list(forward_selection(evidence, own >= 0, entry).added)
    # Where none of a block's variants is picked, leaving it out changes no step.
    picks = [
        list(forward_selection(evidence, own != i, entry).added) if i in own[everywhere] else everywhere
        for i in range(len(blocks))
    ]

    strays: dict[int, int] = {}
    start, placed = Regression.of(evidence), np.array([block.kind != "unplaced" for block in blocks])[own]
    for pick in everywhere:
        linked = start.r_squared(pick) > max(_LINKED_R_SQUARED, evidence.thresholds[-1])
        if (linked & placed).any():
            home = np.bincount(own[linked & placed]).argmax()
            anchor = int(candidates[np.argmax(linked & (own == home))])
            strays |= dict.fromkeys(candidates[linked & (own != home)].tolist(), anchor)
    major = [pick for pick in everywhere if start.gain[pick] > _MAJOR_SHARE * null.residual_squares]
    return Elsewhere([candidates[chosen] for chosen in picks], strays, candidates[major])
