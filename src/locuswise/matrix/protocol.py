"""What every method may ask of its variables, whatever stores them."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import DTypeLike

from locuswise.arrays import FloatArray, IntArray

Columns = slice | IntArray


class Moments(NamedTuple):
    """For each column: its observed values' count and mean, and their sum of squares about that mean."""

    observed: IntArray
    mean: FloatArray
    sum_squares: FloatArray

    def take(self, columns: Columns) -> "Moments":
        return Moments(self.observed[columns], self.mean[columns], self.sum_squares[columns])

    @staticmethod
    def joined(parts: "Iterable[Moments]", size: int) -> "Moments":
        """The moments of several sets of columns, `size` in all, side by side."""
        whole, start = Moments(np.empty(size, np.int64), np.empty(size), np.empty(size)), 0
        for part in parts:
            for target, values in zip(whole, part, strict=True):
                target[start : start + len(values)] = values
            start += len(part.mean)
        return whole


@runtime_checkable
class Matrix(Protocol):
    """A read-only n × p matrix of samples by variables.

    In every product, X is the *centred* matrix: each column minus the mean of its observed values, with 0 where a
    value is missing. Products are threaded, and return double precision unless they take a `dtype`.
    """

    @property
    def shape(self) -> tuple[int, int]:
        """Samples and variables."""

    @property
    def moments(self) -> Moments:
        """Computed once. A column with no observed value has mean 0."""

    def take(self, *, rows: IntArray | None = None, columns: Columns | None = None) -> "Matrix":
        """A view of distinct rows and of some columns, in the given order, centred on its own rows."""

    def values(self, columns: Columns, dtype: DTypeLike = np.float64) -> FloatArray:
        """The values as stored, NaN where missing, in a new array with one *row* per column asked for."""

    def centred(self, columns: Columns, dtype: DTypeLike = np.float64) -> FloatArray:
        """`X[:, columns].T`, in a new C-ordered array."""

    def crossprod(self, right: FloatArray, *, rough: bool = False) -> FloatArray:
        """X'R, p × m, for R of n × m. Each column of R may be rounded to 2⁻³⁰ of its largest entry.

        `rough` allows 2⁻¹⁴, and a result in single precision, at up to twice the speed. That is for iterations
        whose tolerance is far coarser.
        """

    def weighted_squares(self, weights: FloatArray) -> FloatArray:
        """(X ∘ X)'W, p × m, for W of n × m."""

    def product(self, right: FloatArray, *, rough: bool = False) -> FloatArray:
        """XV, n × m, for V of p × m, which may be rounded likewise."""

    def gram(self, weights: FloatArray, dtype: DTypeLike = np.float64) -> FloatArray:
        """X diag(weights) X', n × n, for p weights that are not negative.

        Single precision lets a storage round each weight, by at most 0.1%.
        """
