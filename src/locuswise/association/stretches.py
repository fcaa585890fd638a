"""From the pieces of a pass over the genotypes to consecutive rows of the input, which need not be kept."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from locuswise.arrays import ByteArray, FloatArray, IntArray
from locuswise.parallel import slices
from locuswise.structure import filters

ROWS = 16384  # of a stretch


class Tests(NamedTuple):
    """One trait's results for some variants."""

    beta: FloatArray
    standard_error: FloatArray
    log_p: FloatArray
    status: ByteArray
    frequency: FloatArray
    observed: IntArray

    def take(self, rows: IntArray) -> "Tests":
        return Tests._make(field[rows] for field in self)

    @staticmethod
    def joined(parts: Iterable["Tests"]) -> "Tests":
        return Tests._make(map(np.concatenate, zip(*parts, strict=True)))


class Piece(NamedTuple):
    """`tests` of some variants, with one row for each trait.

    Traits with the same samples have the same `frequency` and `observed`, which only the row `source[trait]` holds.
    The system gives no memory to the rows that stay untouched.
    """

    tests: Tests
    source: IntArray

    @staticmethod
    def empty(traits: int, variants: int) -> "Piece":
        """`source` is −1 until a trait is tested."""
        dtypes = float, float, float, np.uint8, float, np.int32
        return Piece(Tests._make(np.zeros((traits, variants), dtype) for dtype in dtypes), np.full(traits, -1))

    def of(self, trait: int, run: slice) -> Tests:
        rows = [trait] * 4 + [self.source[trait]] * 2
        return Tests._make(field[row, run] for field, row in zip(self.tests, rows, strict=True))


class Stretch(NamedTuple):
    """The input's `rows`. Each of `parts` is a piece, a run of its variants, and their places among the rows."""

    rows: slice
    parts: list[tuple[Piece, slice, IntArray]]

    def samples(self, trait: int) -> Hashable:
        """Equal for traits that have the same frequencies and counts."""
        return tuple(piece.source[trait] for piece, _, _ in self.parts)

    def tests(self, trait: int) -> Tests:
        """Read-only."""
        size = self.rows.stop - self.rows.start
        tested = [(piece, run, places) for piece, run, places in self.parts if piece.source[trait] >= 0]
        if len(tested) == 1 and len(tested[0][2]) == size:
            return tested[0][0].of(trait, tested[0][1])
        beta, error, log_p, frequency = np.full((4, size), np.nan)
        tests = Tests(beta, error, log_p, np.full(size, filters.SKIPPED, np.uint8), frequency, np.zeros(size, np.int32))
        for _, _, places in self.parts:
            tests.status[places] = filters.NO_SEX
        for piece, run, places in tested:
            for target, values in zip(tests, piece.of(trait, run), strict=True):
                target[places] = values
        return tests


def in_input_order(columns: Sequence[IntArray], pieces: Iterable[Piece], n_variants: int) -> Iterator[Stretch]:
    """Each piece has its ascending `columns`, and they come in the order of their first. Most files have their
    chromosomes in one run each, and a piece is then let go as soon as the next comes.
    """
    held: list[tuple[IntArray, Piece]] = []
    start = 0
    for own, piece, stop in zip(columns, pieces, [*(int(own[0]) for own in columns[1:]), n_variants], strict=True):
        held.append((own, piece))
        for part in slices(stop - start, ROWS):
            rows, parts = slice(start + part.start, start + part.stop), []
            for places, kept in held:
                run = slice(*np.searchsorted(places, [rows.start, rows.stop]))
                parts += [(kept, run, places[run] - rows.start)] * int(run.stop > run.start)
            yield Stretch(rows, parts)
        held, start = [pair for pair in held if pair[0][-1] >= stop], stop
