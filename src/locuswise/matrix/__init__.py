"""The `Matrix` protocol and its storages."""

from locuswise.matrix.dense import DenseMatrix
from locuswise.matrix.packed import PackedMatrix
from locuswise.matrix.protocol import Matrix, Moments

__all__ = ["DenseMatrix", "Matrix", "Moments", "PackedMatrix"]
