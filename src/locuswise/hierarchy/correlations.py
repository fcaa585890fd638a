"""Correlations between a few variables at a time, in one study or pooled over several."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.matrix import Matrix
from locuswise.parallel import slices

Key = tuple[int, int]  # stands for a group

_SAMPLES = 5000  # enough to know a correlation to two digits


@dataclass(frozen=True)
class Correlations:
    """Of several `matrices`, `columns` gives each one's index of every variable, or −1.

    In `splits`, trees keep how they split each group: unlike a tree, that can be sent to another process.
    """

    matrices: Sequence[Matrix]
    columns: Sequence[IntArray] | None = None
    splits: dict[Key, FloatArray] = field(default_factory=dict)

    def r_squared(self, members: IntArray, reach: int | None = None) -> FloatArray:
        """For each pair, the mean over the studies that have both, weighted by their sizes; 0 if none has.

        With a `reach`, only the entries up to that far above the diagonal can be relied on.
        """
        parts = list(self._profiles(members))
        if len(parts) == 1:
            return np.square(_products(parts[0], reach))
        typed = np.array([part.any(axis=1) * np.sqrt(part.shape[1]) for part in parts])
        return np.asarray(
            sum(np.square(_products(p, reach)) * p.shape[1] for p in parts) / np.maximum(typed.T @ typed, 1)
        )

    def profiles(self, members: IntArray) -> FloatArray:
        """A row for each member, over all studies' samples, such that correlated variables have rows alike."""
        return np.hstack(list(self._profiles(members)))

    def _profiles(self, members: IntArray) -> Iterator[FloatArray]:
        if self.columns is None:
            return (profiles(matrix, members) for matrix in self.matrices)
        own = zip(self.matrices, (columns[members] for columns in self.columns), strict=True)
        return (profiles(matrix, np.maximum(columns, 0)) * (columns >= 0)[:, None] for matrix, columns in own)


def _products(rows: FloatArray, reach: int | None) -> FloatArray:
    if reach is None:
        return rows @ rows.T
    band = np.zeros((len(rows), len(rows)), rows.dtype)
    for part in slices(len(rows), reach // 2):
        band[part, part.start : part.stop + reach] = rows[part] @ rows[part.start : part.stop + reach].T
    return band


def profiles(matrix: Matrix, members: IntArray) -> FloatArray:
    """A row for each member, such that the rows' inner products are correlations. A constant's row is zero."""
    n = matrix.shape[0]
    rows = np.arange(0, n, -(-n // _SAMPLES))
    return unit_rows(matrix.take(columns=members).take(rows=rows).centred(slice(None), np.float32))


def unit_rows(rows: FloatArray) -> FloatArray:
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    rows /= np.where(lengths > 0, lengths, 1)[:, None]
    return rows
