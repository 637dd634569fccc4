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
def moment_coefficients(a: Vector) -> tuple[float, float, float, float, float, float, float]:
    """Return the null moments of the strength as linear forms in the other variable's invariants.

    The variance is the first plus the second times Σd². The third moment is the other five times
    the invariants of third order, as the summary lists them. These are the formulas of Kazi-Aoual,
    Hitier, Sabatier and Lebreton (1995) for matrices of zero trace and unit norm.
    """
    n = a[s.ROWS]
    falling = n * (n - 1) * (n - 2) * (n - 3)
    diagonal = n * (n + 1) * a[s.DIAGONAL_SQUARES] - 2 * (n - 1)
    share = 1 / (falling * (n - 4) * (n - 5))
    t, e, u = share * a[s.TRACE_CUBED], share * a[s.ENTRY_CUBES], share * a[s.DIAGONAL_CUBES]
    r, f = share * a[s.DIAGONAL_ROWS], share * a[s.DIAGONAL_FORM]

    # A symmetric matrix, with an entry for each two of those five.
    tt, te, tf = 8 * (n * (n * (n - 9) + 26) - 22), -24 * n * (n - 5) - 128, -24 * n * (n - 5) - 192
    tu, tr = 16 * n * (n - 1) * (n - 2), (n - 2) * tf
    ee, ef = 4 * (n * (n * (n * (n - 8) + 19) - 4) - 16), 24 * (n * (n - 1) - 4)
    eu, er = -4 * n * (n - 1) * (n * (n - 1) + 4), 24 * (n * (n * (n - 3) - 2) + 8)
    uu, ur = n * n * (n + 1) * (n * (n + 15) - 4), -12 * n * (n - 1) * (n - 1) * (n + 4)
    rr, rf = 12 * (n * (n * (n * (n - 1) - 8) + 36) - 48), 24 * (n * (n * (n - 2) - 3) + 12)
    ff, uf = 6 * (n * (n * (n * (n - 8) + 21) - 6) - 24), 1.5 * eu
    return (
        2 * (n - 1) * (n * (n - 3) - diagonal) / ((n + 1) * falling),
        n * diagonal / falling,
        tt * t + te * e + tu * u + tr * r + tf * f,
        te * t + ee * e + eu * u + er * r + ef * f,
        tu * t + eu * e + uu * u + ur * r + uf * f,
        tr * t + er * e + ur * u + rr * r + rf * f,
        tf * t + ef * e + uf * u + rf * r + ff * f,
    )


@helper
def _null_moments(summaries: Stack, x: int, y: int) -> tuple[float, float, float]:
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
                form = moment_coefficients(a)
                variance += weight * weight * (form[0] + form[1] * b[s.DIAGONAL_SQUARES])
                for k in range(5):
                    third += weight * weight * weight * form[2 + k] * b[s.TRACE_CUBED + k]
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
        deviation, skewness, rows = _null_moments(summaries, pairs[k, 0], pairs[k, 1])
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


def log_weighted_chi2_tail(statistic: float, weights: Vector) -> float:
    """Return the log of the chance that Σ weight·χ²₁ is above `statistic`."""
    z = (statistic - weights.sum()) / math.sqrt(2 * (weights * weights).sum())
    return min(_spectrum_tail(z, weights / weights.max(), np.ones(len(weights))), 0.0)


@kernel
def _spectrum_tail(z: float, weights: Vector, counts: Vector) -> float:
    return log_spectrum_tail(z, weights, counts)
