"""The samples' Gram matrix XX' of weighted columns, in all and without each part of the genome."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from locuswise.arrays import FloatArray, IntArray
from locuswise.matrix import Matrix
from locuswise.structure.eigen import Spectrum


class Halves(NamedTuple):
    """Of the Gram matrices K₁ and K₂ of alternate parts: each times a basis, and tr(K₁K₂)."""

    images: FloatArray
    overlap: float


class Grams(ABC):
    """`Σ_j weights_j x_j x_j'` over `parts`, which are disjoint sets of columns. With `raw`, x is not centred."""

    def __init__(self, matrix: Matrix, weights: FloatArray, parts: list[IntArray], *, raw: bool) -> None:
        self.matrix, self.weights, self.parts, self.raw = matrix, weights, parts, raw

    @cached_property
    def traces(self) -> FloatArray:
        """Of each part."""
        _, mean, squares = self.matrix.moments
        shares = self.weights * (squares + self.matrix.shape[0] * mean**2 if self.raw else squares)
        return np.array([shares[columns].sum() for columns in self.parts])

    @abstractmethod
    def leading(self, count: int, width: int = 0) -> Spectrum:
        """At least `count` eigenpairs, and then rougher ones. Asking for a `width` of those asks for full accuracy."""

    @abstractmethod
    def leading_without(self, parts: list[int], count: int, start: Spectrum) -> list[FloatArray]:
        """`count` leading eigenvectors without each of `parts`, given the result of `leading`."""

    @abstractmethod
    def halves(self, basis: FloatArray, threshold: float) -> Halves:
        """An estimate of the overlap need only tell on which side of `threshold` `Structure.relatedness` lies."""

    @abstractmethod
    def mean_of_rest(self, leading: Spectrum) -> float:
        """The mean of the other eigenvalues, each weighted by itself, as that much of the columns lies along it."""
