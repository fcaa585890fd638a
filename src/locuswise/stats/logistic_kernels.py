"""What a binary trait needs for each variant beyond its score: the saddlepoint tail, and the full fit.

Both move the null model's linear predictor along a *direction*, the variant with the adjustment taken out. Under a
mixed model part of the score is due to the random effect, and is Gaussian with variance `information − Σ w direction²`.
Arrays over samples are single precision.
"""

import math
from typing import Any

import numpy as np

from locuswise.arrays import FloatArray
from locuswise.jit import kernel
from locuswise.stats.tails import log_p_value

_F: Any = np.float32
_CHUNK = 512  # samples summed in single precision; also, 2⁵¹² does not overflow


@kernel
def _exp_of_negative(magnitude: float) -> float:
    """exp(−magnitude) to single precision, in operations that vectorise."""
    exponent = max(_F(-magnitude), _F(-60)) * _F(math.log2(math.e))
    whole = np.floor(exponent + _F(0.5))
    x = (exponent - whole) * _F(math.log(2))
    series = _F(1 / 120) + x * (_F(1 / 720) + x * _F(1 / 5040))
    series = _F(1) + x * (_F(1) + x * (_F(1 / 2) + x * (_F(1 / 6) + x * (_F(1 / 24) + x * series))))
    return series * np.int32((np.int32(whole) + 127) << 23).view(_F)  # type: ignore[no-any-return]


@kernel
def _mean_and_weight(predictor: float) -> tuple[float, float]:
    odds = _exp_of_negative(abs(predictor))
    larger = _F(1) / (_F(1) + odds)
    return (larger if predictor > 0 else odds * larger), odds * larger * larger


@kernel
def _cumulants(predictor: FloatArray, direction: FloatArray, t: float) -> tuple[float, float, float]:
    """Σ log(1 + exp(predictor + t·direction)), and its first two derivatives in t."""
    value = slope = curvature = 0.0
    for start in range(0, len(predictor), _CHUNK):
        base, along = predictor[start : start + _CHUNK], direction[start : start + _CHUNK]
        product, first, second = 1.0, _F(0), _F(0)
        for i in range(len(base)):
            moved = base[i] + _F(t) * along[i]
            mean, weight = _mean_and_weight(moved)
            value += max(moved, _F(0))
            product *= 1.0 + _exp_of_negative(abs(moved))
            first += mean * along[i]
            second += weight * along[i] * along[i]
        value, slope, curvature = value + math.log(product), slope + float(first), curvature + float(second)
    return value, slope, curvature


@kernel
def _null_means(predictor: FloatArray) -> FloatArray:
    means = np.empty((2, len(predictor)), _F)
    for i in range(len(predictor)):
        means[0, i], means[1, i] = _mean_and_weight(predictor[i])
    return means


@kernel
def _null_cumulants(means: FloatArray, direction: FloatArray) -> tuple[float, float, float]:
    """The first three cumulants of Σ direction·y."""
    first = second = third = _F(0)
    for i in range(len(direction)):
        spread = means[1, i] * direction[i] * direction[i]
        first += means[0, i] * direction[i]
        second += spread
        third += spread * direction[i] * (_F(1) - _F(2) * means[0, i])
    return float(first), float(second), float(third)


@kernel
def _first_guess(score: float, information: float, third: float) -> float:
    """Where the expected score is `score`, to second order."""
    return score / information / min(max(1 + third * score / (2 * information**2), 0.5), 4.0)


@kernel
def _log_tail(
    predictor: FloatArray, direction: FloatArray, score: float, t: float, null: tuple[float, float, float], floor: float
) -> float:
    """The log of the one-sided tail beyond `score` by Barndorff-Nielsen's r*, or a bound once it is below `floor`.

    `t` is a guess at the saddlepoint; `null` is `_cumulants`' value and slope at 0, and the Gaussian part's variance.
    """
    origin, drift, gaussian = null
    sign, score, t = math.copysign(1.0, score), abs(score), abs(t)
    low, high, exponent, curvature = 0.0, math.inf, 0.0, 0.0
    for _ in range(100):
        value, slope, curvature = _cumulants(predictor, direction, sign * t)
        curvature += gaussian
        exponent = t * score - (value - origin - sign * t * drift + gaussian * t * t / 2)
        step = (score - sign * (slope - drift) - gaussian * t) / curvature
        if -exponent < floor:
            return -exponent
        if abs(step) < 0.004 * t and step * step * curvature < 0.01:
            t, exponent = t + step, exponent + step * step * curvature / 2
            break
        if curvature * t * t < 1e-3:  # the score is at the edge of its range, where Chernoff's bound is exact
            return -exponent
        low, high = (t, high) if step > 0 else (low, t)
        t = min(t + step, 2 * t) if low < t + step < high else (low + high) / 2
    root = math.sqrt(2 * max(exponent, 1e-12))
    deviate = root + math.log(t * math.sqrt(curvature) / root) / root
    return min(log_p_value(max(deviate, 0.0), math.inf) - math.log(2), -exponent)


@kernel
def saddlepoint_rows(
    predictor: FloatArray, directions: FloatArray, scores: FloatArray, information: FloatArray
) -> FloatArray:
    """log P(|S| ≥ |score|) for each row, where S = Σ direction·(y − μ) plus the Gaussian part."""
    out, means, origin = np.empty(len(scores)), _null_means(predictor), _cumulants(predictor, predictor, 0.0)[0]
    for j in range(len(scores)):
        drift, variance, third = _null_cumulants(means, directions[j])
        null = (origin, drift, max(information[j] - variance, 0.0))
        total = -math.inf
        for score in (scores[j], -scores[j]):  # the second may add nothing, or lie outside the range of S
            tail = _log_tail(
                predictor, directions[j], score, _first_guess(score, information[j], third), null, total - 20
            )
            total = max(total, tail) + math.log1p(math.exp(-abs(total - tail)))
        out[j] = min(total, 0.0)
    return out


@kernel
def _add_rows(target: FloatArray, amounts: FloatArray, rows: FloatArray) -> None:
    for c in range(len(rows)):
        amount, row = _F(amounts[c]), rows[c]
        for i in range(len(target)):
            target[i] += amount * row[i]


@kernel
def _refit(
    cases: FloatArray,
    moved: FloatArray,
    covariates: FloatArray,
    direction: FloatArray,
    score: float,
    information: float,
    null: tuple[float, float, float],
    firth: bool,
    work: FloatArray,
) -> tuple[float, float]:
    """`moved` starts as the null predictor, `null` is `_null_cumulants`, and `work` has three rows to write on."""
    n, q = len(cases), len(covariates)
    residual, weights, weighted = work[0], work[1], work[2]
    gradient, cross = np.zeros(q), np.zeros(q)
    drift, variance, third = null
    gaussian, largest = max(information - variance, 0.0), np.int32(0)
    for bits in direction.view(np.int32):  # as integers, magnitudes keep their order and their maximum vectorises
        largest = max(largest, np.int32(bits & 0x7FFFFFFF))
    reach = np.int32(largest).view(_F)
    estimate, step, limit = 0.0, _first_guess(score, information, third), 3.0 / reach
    for _ in range(200 if firth else 15):
        step = min(max(step, -limit), limit)
        estimate += step
        first = second = skew = _F(0)
        for i in range(n):
            moved[i] += _F(step) * direction[i]
            mean, weight = _mean_and_weight(moved[i])
            residual[i], weights[i], weighted[i] = cases[i] - mean, weight, weight * direction[i]
            first += mean * direction[i]
            second += weight * direction[i] * direction[i]
            skew += weight * direction[i] * direction[i] * direction[i] * (_F(1) - _F(2) * mean)
        slope = score - (first - drift) - gaussian * estimate + (skew / (2 * (second + gaussian)) if firth else 0.0)
        remaining = shared = 0.0
        for c in range(q):
            row, with_residual, with_variant = covariates[c], _F(0), _F(0)
            for i in range(n):
                with_residual += row[i] * residual[i]
                with_variant += row[i] * weighted[i]
            gradient[c], cross[c] = with_residual, with_variant
            slope -= cross[c] * gradient[c]
            shared += cross[c] ** 2
            remaining += gradient[c] ** 2
        curvature = second + gaussian - shared
        if not curvature > 0:
            break
        if step * slope < 0:
            limit = abs(step) / 2
        step = slope / curvature
        # The second condition fails under separation, where the likelihood is flat but the steps do not shrink.
        if step * slope + remaining < 2e-3 and abs(step) * reach < 0.005:
            if shared > 0.15 * second:
                break
            if shared > 0.01 * second:  # the identity is then too rough along `cross`, so measure the block there
                for i in range(n):
                    residual[i] = 0
                _add_rows(residual, cross, covariates)
                along = 0.0
                for i in range(n):
                    along += weights[i] * residual[i] * residual[i]
                curvature += shared - shared**2 / along
            return estimate + step, curvature**-0.5
        for c in range(q):
            gradient[c] -= cross[c] * step
        _add_rows(moved, gradient, covariates)
    return math.nan, math.nan


@kernel
def refit_rows(
    cases: FloatArray,
    predictor: FloatArray,
    covariates: FloatArray,
    directions: FloatArray,
    scores: FloatArray,
    information: FloatArray,
    firth: bool,
) -> FloatArray:
    """Each variant's log odds ratio and standard error in the full model, or NaN where this shortcut is not enough.

    `covariates` has a row for each, orthonormal under the null weights. Newton's method keeps their block of the
    information at the identity, and so costs two passes over them. `firth` penalises the variant's own information.
    """
    out, means, work = np.empty((len(scores), 2)), _null_means(predictor), np.empty((3, len(cases)), _F)
    for j in range(len(scores)):
        null = _null_cumulants(means, directions[j])
        out[j, 0], out[j, 1] = _refit(
            cases, predictor.copy(), covariates, directions[j], scores[j], information[j], null, firth, work
        )
    return out
