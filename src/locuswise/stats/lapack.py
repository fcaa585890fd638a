"""The few LAPACK routines that our threads run side by side. SciPy's own wrappers of them hold the GIL.

LAPACK sees a C-ordered array transposed, so our lower triangle is its upper one.
"""

import ctypes

import numpy as np
from numba.extending import get_cython_function_address

from locuswise.arrays import FloatArray, IntArray
from locuswise.errors import ConvergenceError


def _call(library: str, name: str, dtype: np.dtype, *arguments: bytes | int | FloatArray | IntArray) -> None:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", {"f": "s", "d": "d"}[dtype.char] + name)
    pointers = [
        ctypes.byref(ctypes.c_int(a)) if isinstance(a, int) else a if isinstance(a, bytes) else a.ctypes.data
        for a in arguments
    ]
    ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(pointers))(address)(*pointers)


def _lapack(name: str, dtype: np.dtype, *arguments: bytes | int | FloatArray | IntArray) -> None:
    status = np.zeros(1, np.intc)
    _call("lapack", name, dtype, *arguments, status)
    if status[0]:
        raise ConvergenceError(f"a matrix could not be factorised (LAPACK's {name} returned {status[0]}).")


def inverse_cholesky(matrix: FloatArray) -> FloatArray:
    """The lower triangular L⁻¹, where LL' is `matrix`, which it may overwrite."""
    matrix, n = np.ascontiguousarray(matrix), len(matrix)
    _lapack("potrf", matrix.dtype, b"U", n, matrix, n)
    _lapack("trtri", matrix.dtype, b"U", b"N", n, matrix, n)
    matrix *= np.tri(n, dtype=bool)
    return matrix


def times_triangle(lower: FloatArray, rows: FloatArray, *, transpose: bool = False) -> FloatArray:
    """L·x, or L'·x, for each row x, in L's precision and at half the cost of a general product."""
    result, n = np.array(rows, lower.dtype, order="C"), len(lower)
    form = (b"L", b"U", b"N" if transpose else b"T", b"N")
    _call("blas", "trmm", lower.dtype, *form, n, result.size // n, np.ones(1, lower.dtype), lower, n, result, n)
    return result


def symmetric_eigen(matrix: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Descending eigenvalues, and eigenvectors as *rows*, from the lower triangle and in its precision."""
    vectors, n = np.array(matrix, order="C"), len(matrix)
    values, work, indices = (
        np.empty(n, matrix.dtype),
        np.empty(2 * n * n + 70 * n + 1, matrix.dtype),
        np.empty(5 * n + 3, np.intc),
    )
    _lapack("syevd", matrix.dtype, b"V", b"U", n, vectors, n, values, work, len(work), indices, len(indices))
    del work
    return values[::-1], vectors[::-1].copy()
