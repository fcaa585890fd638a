"""What a binary trait needs for each variant beyond its score: the saddlepoint tail, and the full fit.

Both move the null model's linear predictor along a *direction*, the variant with the adjustment taken out. Under a
mixed model part of the score is due to the random effect, and is Gaussian with variance `information − Σ w direction²`.
Arrays over samples are single precision.
"""

import math

import numpy as np

from locuswise.arrays import FloatArray
from locuswise.jit import kernel
from locuswise.stats.tails import log_p_value

_F = np.float32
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
    return (larger if predictor > 0 else odds * larger), odds * larger * larger  # type: ignore[return-value]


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
def saddlepoint_log_p(predictor: FloatArray, direction: FloatArray, score: float, information: float) -> float:
    """log P(|S| ≥ |score|) for S = Σ direction·(y − μ) plus the Gaussian part, by Barndorff-Nielsen's r*."""
    origin, drift, variance = _cumulants(predictor, direction, 0.0)
    gaussian = max(information - variance, 0.0)
    observed = mirrored = 0.0
    hopeless = math.inf
    for sign in (math.copysign(1.0, score), -math.copysign(1.0, score)):
        low, high, t = 0.0, math.inf, abs(score) / information
        exponent = curvature = 0.0
        for _ in range(100):
            value, slope, curvature = _cumulants(predictor, direction, sign * t)
            curvature += gaussian
            exponent = t * abs(score) - (value - origin - sign * t * drift + gaussian * t * t / 2)
            excess = sign * (slope - drift) + gaussian * t - abs(score)
            if excess * excess < 1e-6 * curvature or exponent > hopeless:
                break
            low, high = (low, t) if excess > 0 else (t, high)
            newton = min(t - excess / curvature, 2 * t)
            t = newton if low < newton < high else (low + high) / 2
        root = math.sqrt(2 * max(exponent, 1e-12))
        deviate = root + math.log(t * math.sqrt(curvature) / root) / root
        # At the edge of the score's range r* fails, and Chernoff's bound is exact.
        tail = min(log_p_value(max(deviate, 0.0), math.inf) - math.log(2), -exponent)
        observed, mirrored = mirrored, tail
        hopeless = 30 - tail  # past this, the other tail adds nothing, or lies outside the score's range
    return min(max(observed, mirrored) + math.log1p(math.exp(-abs(observed - mirrored))), 0.0)


@kernel
def refit(
    cases: FloatArray,
    predictor: FloatArray,
    covariates: FloatArray,
    direction: FloatArray,
    score: float,
    information: float,
    firth: bool,
) -> tuple[float, float]:
    """The variant's log odds ratio and standard error in the full model, or NaN if the iteration does not settle.

    `covariates` has a row for each, orthonormal under the null weights. Newton's method keeps their block of the
    information at the identity, and so costs three passes over them. `firth` penalises the variant's own information.
    """
    n, q = len(cases), len(covariates)
    moved, residual, weighted = predictor.copy(), np.empty(n, _F), np.empty(n, _F)
    gradient, cross, shift = np.zeros(q), np.zeros(q), np.zeros(q)
    _, drift, variance = _cumulants(predictor, direction, 0.0)
    gaussian = max(information - variance, 0.0)
    reach = _F(0)
    for i in range(n):
        reach = max(reach, abs(direction[i]))
    estimate, step, limit = 0.0, score / information, 3.0 / reach
    for _ in range(200 if firth else 15):
        step = min(max(step, -limit), limit)  # type: ignore[type-var]
        estimate += step
        for c in range(q):
            amount, row = _F(shift[c]), covariates[c]
            for i in range(n if amount else 0):
                moved[i] += amount * row[i]
        first = second = third = _F(0)
        for i in range(n):
            moved[i] += _F(step) * direction[i]
            mean, weight = _mean_and_weight(moved[i])
            residual[i], weighted[i] = cases[i] - mean, weight * direction[i]
            first += mean * direction[i]
            second += weighted[i] * direction[i]
            third += weighted[i] * direction[i] * direction[i] * (_F(1) - _F(2) * mean)
        slope, curvature = score - (first - drift) - gaussian * estimate, second + gaussian
        slope += third / (2 * curvature) if firth else 0.0
        remaining = 0.0
        for c in range(q):
            row, with_residual, with_variant = covariates[c], _F(0), _F(0)
            for i in range(n):
                with_residual += row[i] * residual[i]
                with_variant += row[i] * weighted[i]
            gradient[c], cross[c] = with_residual, with_variant
            slope -= cross[c] * gradient[c]
            curvature -= cross[c] ** 2
            remaining += gradient[c] ** 2
        if not curvature > 0:
            break
        if step * slope < 0:
            limit = abs(step) / 2
        step = slope / curvature
        for c in range(q):
            shift[c] = gradient[c] - cross[c] * step
        # The second condition fails under separation, where the likelihood is flat but the steps do not shrink.
        if step * slope + remaining < 1e-4 and abs(step) * reach < 0.005:
            # An effect that moves the weights much also moves the covariates' block, and needs the exact fit.
            return (estimate + step, curvature**-0.5) if curvature > 0.98 * second else (math.nan, math.nan)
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
    out: FloatArray,
) -> None:
    """`refit` for each row of `directions`, into the rows of `out`."""
    for j in range(len(scores)):
        out[j, 0], out[j, 1] = refit(cases, predictor, covariates, directions[j], scores[j], information[j], firth)


@kernel
def saddlepoint_rows(
    predictor: FloatArray, directions: FloatArray, scores: FloatArray, information: FloatArray
) -> FloatArray:
    """`saddlepoint_log_p` for each row of `directions`."""
    out = np.empty(len(scores))
    for j in range(len(scores)):
        out[j] = saddlepoint_log_p(predictor, directions[j], scores[j], information[j])
    return out
