"""Upper tails in logarithms, which stay finite and ordered where SciPy's underflow."""

import math

from ..engine.jit.compiler import Vector, helper

_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
MIN_SKEWNESS = 0.01


@helper
def log_gamma_tail(shape: float, x: float) -> float:
    """Return log Q(shape, x), by its series below the mean and its continued fraction above."""
    if x <= 0:
        return 0.0
    if shape > 1e4:  # Stirling's form, as the plain one cancels
        excess = (x - shape) / shape
        log_density = shape * (math.log1p(excess) - excess) + 0.5 * math.log(shape)
        log_density -= _HALF_LOG_TWO_PI + 1 / (12 * shape)
    else:
        log_density = shape * math.log(x) - x - math.lgamma(shape)
    step = 0.0
    if x < shape + 1:
        term = total = 1 / shape
        while term > 1e-16 * total:
            step += 1
            term *= x / (shape + step)
            total += term
        return math.log1p(-min(total * math.exp(log_density), 1 - 1e-16))
    denominator = x + 1 - shape
    upper, lower, change = 1e300, 1 / denominator, 0.0
    fraction = lower
    while abs(change - 1) > 1e-14:
        step += 1
        numerator = step * (shape - step)
        denominator += 2
        lower = 1 / (denominator + numerator * lower)
        upper = denominator + numerator / upper
        change = lower * upper
        fraction *= change
    return log_density + math.log(fraction)


@helper
def log_pearson_tail(z: float, skewness: float) -> float:
    root = 2 / max(skewness, MIN_SKEWNESS)
    return log_gamma_tail(root * root, root * (root + z))


@helper
def log_spectrum_tail(z: float, weights: Vector, counts: Vector) -> float:
    """Return the tail of Σ weight·χ²(count) at `z` standard deviations, by the saddlepoint.

    The form is Barndorff-Nielsen's (1986), as Kuonen (1999) used it. The largest weight is 1.
    """
    mean = squares = cubes = 0.0
    for k in range(weights.size):
        mean += counts[k] * weights[k]
        squares += counts[k] * weights[k] * weights[k]
        cubes += counts[k] * weights[k] * weights[k] * weights[k]
    deviation = math.sqrt(2 * squares)
    x = mean + z * deviation
    if x <= 1e-9 * mean:  # 0 but for rounding, where the saddlepoint runs off to infinity
        return 0.0
    if abs(z) < 1e-4:  # the limit of the formula below, which is 0/0 at the mean
        return _log_normal_tail(z + 4 * cubes / (3 * deviation * deviation * deviation))

    # Solve K′(t) = x for v = 1 − 2t. As 1/K′ is concave in v, Newton's method on it converges.
    v, curvature = 1.0, 0.0
    for _ in range(100):
        slope = curvature = 0.0
        for k in range(weights.size):
            tilted = weights[k] / (1 - weights[k] + v * weights[k])
            slope += counts[k] * tilted
            curvature += counts[k] * tilted * tilted
        previous, v = v, max(v + slope * (slope - x) / (x * curvature), 0.5 / x)
        if abs(v - previous) <= 1e-9 * min(v, abs(1 - v)):
            break
    deviance = 0.0
    for k in range(weights.size):
        r = (1 - v) * weights[k] / (1 - weights[k] + v * weights[k])
        if abs(r) < 0.01:  # r − log(1 + r), without the cancellation
            series = 1 / 4 - r * (1 / 5 - r * (1 / 6 - r * (1 / 7 - r / 8)))
            deviance += counts[k] * r * r * (1 / 2 - r * (1 / 3 - r * series))
        else:
            deviance += counts[k] * (r - math.log1p(r))
    w = math.copysign(math.sqrt(deviance), z)
    u = (1 - v) * math.sqrt(0.5 * curvature)
    return _log_normal_tail(w + math.log(u / w) / w)


@helper
def _log_normal_tail(z: float) -> float:
    if z < 30:
        return math.log(0.5 * math.erfc(z * math.sqrt(0.5)))
    r = 1 / (z * z)
    series = 1 - r * (1 - 3 * r * (1 - 5 * r * (1 - 7 * r)))
    return -0.5 * z * z - _HALF_LOG_TWO_PI + math.log(series / z)
