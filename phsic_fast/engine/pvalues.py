"""The laws behind the default p-value, from two summaries and a strength.

Summaries come as a stack indexed [group, variable]. Rows are paired at random within each
group, so the groups' variances and third moments add; a plain test has one group.
"""

import math

import numpy as np

from . import summary as s
from .compiler import IndexMatrix, Stack, Vector, helper, kernel
from .tails import log_gamma_tail, log_pearson_tail, log_spectrum_tail

SPECTRUM_ABOVE_ROWS = 40


@helper
def _moments_in_group(a: Vector, b: Vector) -> tuple[float, float]:
    """Return the variance and third moment of the strength over all pairings; its mean is 0.

    These are the formulas of Kazi-Aoual, Hitier, Sabatier and Lebreton (1995) for matrices of
    zero trace and unit norm.
    """
    n = a[s.ROWS]
    a_diagonal = n * (n + 1) * a[s.DIAGONAL_SQUARES] - 2 * (n - 1)
    b_diagonal = n * (n + 1) * b[s.DIAGONAL_SQUARES] - 2 * (n - 1)
    falling = n * (n - 1) * (n - 2) * (n - 3)
    variance = (2 * n * (n - 1) * (n - 3) + a_diagonal * b_diagonal) / ((n + 1) * falling)

    t, e, u = a[s.TRACE_CUBED], a[s.ENTRY_CUBES], a[s.DIAGONAL_CUBES]
    r, f = a[s.DIAGONAL_ROWS], a[s.DIAGONAL_FORM]
    t2, e2, u2 = b[s.TRACE_CUBED], b[s.ENTRY_CUBES], b[s.DIAGONAL_CUBES]
    r2, f2 = b[s.DIAGONAL_ROWS], b[s.DIAGONAL_FORM]
    quadratic = 3 * n * (n - 5)
    third = (
        n * n * (n + 1) * (n * (n + 15) - 4) * u * u2
        + 4 * (n * (n * (n * (n - 8) + 19) - 4) - 16) * e * e2
        + 6 * (n * (n * (n * (n - 8) + 21) - 6) - 24) * f * f2
        + 12 * (n * (n * (n * (n - 1) - 8) + 36) - 48) * r * r2
        + 8 * (n * (n * (n - 9) + 26) - 22) * t * t2
        + 24 * (n * (n - 1) - 4) * (e * f2 + f * e2)
        + 24 * (n * (n * (n - 3) - 2) + 8) * (r * e2 + e * r2)
        + 24 * (n * (n * (n - 2) - 3) + 12) * (r * f2 + f * r2)
        - 2 * n * (n - 1) * (n * (n - 1) + 4) * ((2 * e + 3 * f) * u2 + (2 * e2 + 3 * f2) * u)
        - 12 * n * (n - 1) * (n - 1) * (n + 4) * (r * u2 + u * r2)
        + 16 * n * (n - 1) * (n - 2) * (t * u2 + u * t2)
        - 8 * (quadratic + 16) * (t * e2 + e * t2)
        - 8 * (quadratic + 24) * (t * f2 + f * t2 + (n - 2) * (t * r2 + r * t2))
    )
    return variance, third / (falling * (n - 4) * (n - 5))


@helper
def null_moments(summaries: Stack, x: int, y: int) -> tuple[float, float, float]:
    """Return the null deviation and skewness of the strength, and the rows of a typical group.

    The deviation is 0 if every pairing scores the same.
    """
    x_norm = y_norm = variance = third = floor = rows = 0.0
    for group in range(len(summaries)):
        a, b = summaries[group, x], summaries[group, y]
        if a[s.ROWS] > 0:
            share = 1 / a[s.ROWS]
            x_norm += a[s.NORM] * a[s.NORM] * share
            y_norm += b[s.NORM] * b[s.NORM] * share
            weight = a[s.NORM] * b[s.NORM] * share
            if weight > 0:
                own_variance, own_third = _moments_in_group(a, b)
                variance += weight * weight * own_variance
                third += weight * weight * weight * own_third
                floor += weight * weight * share * share
                rows += weight * weight * share
    if not variance > 1e-10 * floor:
        return 0.0, 0.0, 0.0
    deviation = math.sqrt(variance)
    return deviation / math.sqrt(x_norm * y_norm), third / variance / deviation, rows / floor


@helper
def _multiply_spectra(summaries: Stack, x: int, y: int, weights: Vector, counts: Vector) -> int:
    size, largest = 0, 0.0
    for group in range(len(summaries)):
        a, b = summaries[group, x], summaries[group, y]
        if a[s.NORM] * b[s.NORM] > 0:
            # Under the null, <A, B>/n is a sum of χ² terms with the weights λμ/n².
            scale = a[s.NORM] * b[s.NORM] / (a[s.ROWS] * a[s.ROWS])
            largest = max(largest, scale * a[s.SPECTRUM] * b[s.SPECTRUM])
            for i in range(s.LEADING + 1):
                repeats = a[s.REST_COUNT] if i == s.LEADING else 1.0
                for j in range(s.LEADING + 1):
                    weights[size] = scale * a[s.SPECTRUM + i] * b[s.SPECTRUM + j]
                    counts[size] = repeats * (b[s.REST_COUNT] if j == s.LEADING else 1.0)
                    size += 1
    for k in range(size):
        weights[k] = min(weights[k] / largest, 1.0)
    return size


@kernel
def log_tails(summaries: Stack, pairs: IndexMatrix, strengths: Vector, out: Vector) -> None:
    """Write the log of the larger of the Pearson III tail and the spectrum's tail."""
    terms = len(summaries) * (s.LEADING + 1) * (s.LEADING + 1)
    weights, counts = np.empty(terms, np.float64), np.empty(terms, np.float64)
    for k in range(len(pairs)):
        deviation, skewness, rows = null_moments(summaries, pairs[k, 0], pairs[k, 1])
        out[k] = 0.0
        if deviation > 0:
            z = strengths[k] / deviation
            out[k] = log_pearson_tail(z, skewness)
            if rows > SPECTRUM_ABOVE_ROWS + 0.5:
                size = _multiply_spectra(summaries, pairs[k, 0], pairs[k, 1], weights, counts)
                out[k] = max(out[k], log_spectrum_tail(z, weights[:size], counts))


@kernel
def log_gamma_pvalue(statistic: float, mean: float, variance: float) -> float:
    return log_gamma_tail(mean * mean / variance, statistic * mean / variance)
