"""Two-sided tail probabilities as natural logarithms, which stay exact where the probability underflows."""

import math
from functools import lru_cache

import numpy as np

from locuswise.arrays import FloatArray
from locuswise.jit import kernel

SMALLEST_P = float(np.finfo(float).tiny)

_KNOTS_PER_UNIT = 128
_TABLE_REACH = 8


def log_p_values(statistics: FloatArray, dof: float = math.inf) -> FloatArray:
    """log P(|T| ≥ |t|) for Student's T, or a normal one by default, to about 1e-10. NaN stays NaN."""
    flat = np.abs(statistics, dtype=np.float64).ravel()
    # Close to the normal deviate with the same tail, so that log p is nearly a parabola in it.
    deviates = flat if dof == math.inf else np.sqrt(dof * np.log1p(flat**2 / dof))
    return _interpolate(flat, deviates, float(dof), _table(float(dof))).reshape(np.shape(statistics))


def p_values(log_p: FloatArray) -> FloatArray:
    """The probabilities themselves, but never 0."""
    return np.maximum(np.exp(log_p), SMALLEST_P)


@lru_cache(maxsize=256)
def _table(dof: float) -> FloatArray:
    deviates = np.arange(_TABLE_REACH * _KNOTS_PER_UNIT + 4) / _KNOTS_PER_UNIT
    statistics = deviates if dof == math.inf else np.sqrt(dof * np.expm1(deviates**2 / dof))
    return _interpolate(statistics, np.full_like(deviates, np.inf), dof, deviates)


@kernel
def _interpolate(statistics: FloatArray, deviates: FloatArray, dof: float, table: FloatArray) -> FloatArray:
    """Cubic interpolation within the table's reach, and the exact value beyond."""
    out = np.empty(len(statistics))
    for i in range(len(out)):
        if deviates[i] < _TABLE_REACH:
            knot = max(int(deviates[i] * _KNOTS_PER_UNIT) - 1, 0)
            s = deviates[i] * _KNOTS_PER_UNIT - knot
            a, b, c, d = table[knot], table[knot + 1], table[knot + 2], table[knot + 3]
            out[i] = a + s * (b - a + (s - 1) / 2 * (c - 2 * b + a + (s - 2) / 3 * (d - 3 * (c - b) - a)))
        else:
            out[i] = log_p_value(statistics[i], dof)
    return out


@kernel
def log_p_value(statistic: float, dof: float) -> float:
    """`log_p_values` for one statistic, for use in kernels."""
    square = statistic * statistic
    if not 0 < square < math.inf:
        return -square
    if dof == math.inf:
        if square < 1200:
            return math.log(math.erfc(math.sqrt(square / 2)))
        series = 1 - (1 - 3 * (1 - 5 / square) / square) / square
        return math.log(series) - (square + math.log(math.pi * square / 2)) / 2
    # The tail is the incomplete beta function I_x(dof / 2, 1 / 2) at x = dof / (dof + t²).
    half, share = dof / 2, square / (dof + square)
    front = math.lgamma(half + 0.5) - math.lgamma(half) - half * math.log1p(square / dof)
    front += math.log(share / math.pi) / 2
    if square < 3:
        return math.log1p(-2 * math.exp(front) * _beta_fraction(0.5, half, share))
    return front + math.log(_beta_fraction(half, 0.5, dof / (dof + square)) / half)


@kernel
def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function (DLMF 8.17.22), by Lentz's method."""
    value, upper, lower = 1.0, math.inf, 1.0
    for step in range(1, 100_000):
        m = step // 2
        term = -(a + m) * (a + b + m) if step % 2 else m * (b - m)
        term *= x / ((a + step - 1) * (a + step))
        upper, lower = 1 + term / upper, 1 / (1 + term * lower)
        value *= upper * lower
        if step % 2 and abs(upper * lower - 1) < 1e-15:
            break
    return value
