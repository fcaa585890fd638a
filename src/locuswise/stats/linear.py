"""Projecting covariates out."""

import numpy as np

from locuswise.arrays import FloatArray

_TALL = 2000  # rows
_DEPENDENT = 1e-10  # the share of a column's norm that must lie outside the earlier columns


def orthonormal_basis(design: FloatArray) -> FloatArray:
    """An orthonormal basis, n × rank, built column by column. A column that the earlier ones explain adds nothing."""
    norms = np.linalg.norm(design, axis=0)
    columns = np.asarray(design, np.float64)[:, norms > 0] / norms[norms > 0]
    if len(columns) > _TALL and (basis := _by_cholesky(columns)) is not None:
        return basis
    while True:
        basis, triangle = np.linalg.qr(columns)
        dependent = np.flatnonzero(np.abs(np.diag(triangle)) < _DEPENDENT)
        if not len(dependent):
            return basis
        columns = np.delete(columns, dependent[0], axis=1)


def _by_cholesky(columns: FloatArray) -> FloatArray | None:
    """As good as Householder's when done twice, and far quicker, unless the unit columns are nearly dependent."""
    for _ in range(2):
        gram = columns.T @ columns
        if not np.linalg.eigvalsh(gram).min(initial=1) > 1e-8:
            return None
        columns = (np.linalg.inv(np.linalg.cholesky(gram)) @ columns.T).T
    return columns


def residualise(values: FloatArray, basis: FloatArray) -> FloatArray:
    """`(I − P) values`, for n or n × m values and the projection P on an orthonormal basis, in values' precision."""
    basis = basis.astype(values.dtype, copy=False)
    # Transposed, so that a tile with one row per variant, passed as `tile.T`, keeps its layout.
    return (values.T - (values.T @ basis) @ basis.T).T
