"""The distributions behind the default p-value, from two summaries and a strength.

Rows are paired at random within each group, so the groups' variances and third moments add; a
plain test has one group.
"""

import math
from typing import Any

import numpy as np

from ..engine.jit.compiler import IndexMatrix, Vector, elementwise, helper, kernel
from ..engine.summaries import LEADING, GroupSummaries, Summary
from .tails import log_pearson_tail, log_spectrum_tail
from .ties import log_table_ceiling

SPECTRUM_ABOVE_ROWS = 40


@helper
def moment_coefficients(a: Summary) -> tuple[float, float, float, float, float, float, float]:
    """Return the null moments of the strength as linear forms in the other variable's invariants.

    The variance is the first plus the second times Σd². The third moment is the other five times
    the invariants of third order, in the summary's order. These are the formulas of Kazi-Aoual,
    Hitier, Sabatier and Lebreton (1995) for matrices of zero trace and unit norm.
    """
    n = a.rows
    falling = n * (n - 1) * (n - 2) * (n - 3)
    diagonal = n * (n + 1) * a.diagonal_squares - 2 * (n - 1)
    share = 1 / (falling * (n - 4) * (n - 5))
    t, e, u = share * a.trace_cubed, share * a.entry_cubes, share * a.diagonal_cubes
    r, f = share * a.diagonal_rows, share * a.diagonal_form

    (tt, te, tu, tr, tf), (_, ee, eu, er, ef), (_, _, uu, ur, uf), (_, _, _, rr, rf), last = (
        third_moment_form(n)
    )
    return (
        2 * (n - 1) * (n * (n - 3) - diagonal) / ((n + 1) * falling),
        n * diagonal / falling,
        tt * t + te * e + tu * u + tr * r + tf * f,
        te * t + ee * e + eu * u + er * r + ef * f,
        tu * t + eu * e + uu * u + ur * r + uf * f,
        tr * t + er * e + ur * u + rr * r + rf * f,
        tf * t + ef * e + uf * u + rf * r + last[4] * f,
    )


@elementwise
def third_moment_form(n: Any) -> Any:
    """Return a symmetric matrix, with an entry for each two invariants of third order."""
    tt, te, tf = 8 * (n * (n * (n - 9) + 26) - 22), -24 * n * (n - 5) - 128, -24 * n * (n - 5) - 192
    tu, tr = 16 * n * (n - 1) * (n - 2), (n - 2) * tf
    ee, ef = 4 * (n * (n * (n * (n - 8) + 19) - 4) - 16), 24 * (n * (n - 1) - 4)
    eu, er = -4 * n * (n - 1) * (n * (n - 1) + 4), 24 * (n * (n * (n - 3) - 2) + 8)
    uu, ur = n * n * (n + 1) * (n * (n + 15) - 4), -12 * n * (n - 1) * (n - 1) * (n + 4)
    rr, rf = 12 * (n * (n * (n * (n - 1) - 8) + 36) - 48), 24 * (n * (n * (n - 2) - 3) + 12)
    ff, uf = 6 * (n * (n * (n * (n - 8) + 21) - 6) - 24), 1.5 * eu
    return (
        (tt, te, tu, tr, tf),
        (te, ee, eu, er, ef),
        (tu, eu, uu, ur, uf),
        (tr, er, ur, rr, rf),
        (tf, ef, uf, rf, ff),
    )


@helper
def _null_moments(summaries: GroupSummaries, x: int, y: int) -> tuple[float, float, float]:
    """Return the null deviation and skewness of the strength, and the rows of a typical group.

    The deviation is 0 if every pairing scores the same.
    """
    x_norm = y_norm = variance = third = floor = rows = 0.0
    for group in range(len(summaries)):
        a, b = summaries[group, x], summaries[group, y]
        x_norm += a.norm * a.norm / max(a.rows, 1.0)
        y_norm += b.norm * b.norm / max(a.rows, 1.0)
    unit = math.sqrt(x_norm) * math.sqrt(y_norm)  # or the cubes of a flat kernel would underflow
    for group in range(len(summaries)):
        a, b = summaries[group, x], summaries[group, y]
        if a.norm * b.norm > 0:
            form, share = moment_coefficients(a), 1 / a.rows
            weight = a.norm * b.norm * share / unit
            variance += weight * weight * (form[0] + form[1] * b.diagonal_squares)
            cubic = form[2] * b.trace_cubed + form[3] * b.entry_cubes
            cubic += form[4] * b.diagonal_cubes + form[5] * b.diagonal_rows
            third += weight * weight * weight * (cubic + form[6] * b.diagonal_form)
            floor += weight * weight * share * share
            rows += weight * weight * share
    if not variance > 1e-10 * floor:
        return 0.0, 0.0, 0.0
    deviation = math.sqrt(variance)
    return deviation, third / variance / deviation, rows / floor


@helper
def _multiply_spectra(
    summaries: GroupSummaries, x: int, y: int, weights: Vector, counts: Vector
) -> int:
    size, largest = 0, 0.0
    for group in range(len(summaries)):
        a, b = summaries[group, x], summaries[group, y]
        if a.norm * b.norm > 0:
            # Under the null, <A, B>/n is a sum of χ² terms with the weights λμ/n².
            scale = a.norm * b.norm / (a.rows * a.rows)
            largest = max(largest, scale * a.spectrum[0] * b.spectrum[0])
            for i in range(LEADING + 1):
                repeats = a.rest_count if i == LEADING else 1.0
                for j in range(LEADING + 1):
                    weights[size] = scale * a.spectrum[i] * b.spectrum[j]
                    counts[size] = repeats * (b.rest_count if j == LEADING else 1.0)
                    size += 1
    for k in range(size):
        weights[k] = min(weights[k] / largest, 1.0)
    return size


@kernel
def fill_log_tails(
    summaries: GroupSummaries, pairs: IndexMatrix, strengths: Vector, out: Vector, ceilings: Vector
) -> int:
    """Write the log of the larger of the Pearson III tail and the spectrum's tail.

    Return how many are under their `ceilings`, which bound the log chance of their table of ties.
    """
    under, terms = 0, len(summaries) * (LEADING + 1) * (LEADING + 1)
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
        ceilings[k] = log_table_ceiling(summaries, pairs[k, 0], pairs[k, 1])
        under += out[k] < ceilings[k]
    return under


def log_weighted_chi2_tail(statistic: float, weights: Vector) -> float:
    """Return the log of the chance that Σ weight·χ²₁ is above `statistic`."""
    z = (statistic - weights.sum()) / math.sqrt(2 * (weights * weights).sum())
    return min(_spectrum_tail(z, weights / weights.max(), np.ones(len(weights))), 0.0)


@kernel
def _spectrum_tail(z: float, weights: Vector, counts: Vector) -> float:
    return log_spectrum_tail(z, weights, counts)
