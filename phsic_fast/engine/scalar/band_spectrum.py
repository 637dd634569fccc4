"""tr A₀³ and the leading eigenvalues of A, from the band of a scalar's nodes.

With W the weights, A has the spectrum of PW½KW½P, where P projects out q = √(w/m). Taking one
Cholesky step at the anchor node first gives A = PSP + ggᵀ with S banded and no larger than A,
so the traces lose no digits even when nearly all rows are equal.
"""

import math

import numpy as np

from ..jit.compiler import Matrix, Vector, allocating_helper, helper
from ..jit.simd import LANES, set_product
from ..jit.tridiagonal import diagonalise
from ..jit.vectors import add_multiple, dot
from ..summaries import LEADING, Summary, normalise
from .band import Band, multiply_band

_STEPS = 24
# Rows of the workspace, after the Lanczos vectors.
_DIAGONAL, _Q, _G, _ONCE, _TWICE, _ALPHA, _BETA = range(_STEPS + 1, _STEPS + 8)


@allocating_helper
def add_spectrum(band: Band, summary: Summary) -> None:
    """Add the rest to a summary that has its sums of entries. This overwrites the band."""
    work = np.empty((_BETA + 1, band.weights.size), np.float64)
    m = summary.rows
    _split_at_anchor(band, m, work)
    level = summary.trace / (m - 1)
    identity_part = level * (3 * summary.norm * summary.norm + level * level * (m - 1))
    summary.trace_cubed = _trace_cubed(band, work) - identity_part
    _leading_eigenvalues(band, work, summary)
    normalise(summary)


@helper
def _split_at_anchor(band: Band, m: float, work: Matrix) -> None:
    diagonal, q, g, away, roots = work[_DIAGONAL], work[_Q], work[_G], work[_ONCE], work[_TWICE]
    to_expm1, mean = band.shift - 1, 0.0
    for i in range(q.size):
        low, high = min(i, band.anchor), max(i, band.anchor)
        away[i] = 0.0 if low == high else 1.0  # 1 − k(i, anchor)
        if band.first[high] <= low < high:
            away[i] = -to_expm1 - band.entries[band.start[high] + low - band.first[high]]
        roots[i] = math.sqrt(band.weights[i])
        mean += band.weights[i] * away[i] / m
    for i in range(q.size):
        own, root, first = away[i], roots[i], band.first[i]
        q[i], g[i] = root / math.sqrt(m), root * (own - mean)
        diagonal[i] = band.weights[i] * own * (2 - own)
        row, others, scales = band.entries[band.start[i] :], away[first:i], roots[first:i]
        for j in range(others.size):
            row[j] = (row[j] + to_expm1 + own + others[j] * (1 - own)) * root * scales[j]


@helper
def _multiply_projected(band: Band, work: Matrix, vector: Vector, out: Vector) -> float:
    """Set `out` to PS·vector, and return qᵀS·vector."""
    diagonal, q = work[_DIAGONAL], work[_Q]
    multiply_band(band, vector, out)
    along = 0.0
    for i in range(out.size):
        out[i] += diagonal[i] * vector[i]
        along += q[i] * out[i]
    add_multiple(out, -along, q)
    return along


@allocating_helper
def _band_cubed(band: Band, diagonal: Vector) -> float:
    """Return tr S³. With L below the diagonal, it needs <L, LLᵀ>, in panels of LANES rows."""
    n, count = diagonal.size, (diagonal.size + LANES - 1) // LANES
    zeros, size = np.empty(count, np.int64), 0  # where each panel's column 0 would be
    for panel in range(count):
        first = band.first[panel * LANES] // LANES * LANES
        zeros[panel], size = size - first, size + (panel + 1) * LANES - first
    panels, shared = np.zeros((size, LANES), np.float64), np.empty((LANES, LANES), np.float64)
    total = 0.0
    for i in range(n):
        own, first = diagonal[i], band.first[i]
        row, others = band.entries[band.start[i] :], diagonal[first:i]
        column = panels[zeros[i // LANES] + first :, i % LANES]
        total += own * own * own
        for j in range(others.size):
            column[j] = row[j]
            total += 3 * row[j] * row[j] * (own + others[j])
    for down in range(count):
        first = band.first[down * LANES]
        for across in range(first // LANES, down + 1):
            a, b = panels[zeros[across] + first :], panels[zeros[down] + first :]
            set_product(shared, a.T, b, (across + 1) * LANES - first)
            block = panels[zeros[down] + across * LANES :]
            for j in range(LANES):
                for i in range(LANES):
                    total += 6 * shared[j, i] * block[j, i]
    return total


@allocating_helper
def _trace_cubed(band: Band, work: Matrix) -> float:
    diagonal, g, once, twice = work[_DIAGONAL], work[_G], work[_ONCE], work[_TWICE]
    total = _band_cubed(band, diagonal)
    along = _multiply_projected(band, work, work[_Q], once)
    _multiply_projected(band, work, once, twice)
    total -= along * along * along + 3 * along * dot(once, once) + 3 * dot(once, twice)

    _multiply_projected(band, work, g, once)
    length = dot(g, g)
    return total + 3 * dot(once, once) + 3 * length * dot(g, once) + length * length * length


@helper
def _leading_eigenvalues(band: Band, work: Matrix, summary: Summary) -> None:
    """Run Lanczos (1950) on A/tr A, reorthogonalising in full and restarting for repeats."""
    q, g, alpha, beta = work[_Q], work[_G], work[_ALPHA], work[_BETA]
    trace, unexplained = summary.trace, 1.0
    steps, length, state = 0, 0.0, 1
    while steps < min(_STEPS, q.size - 1) and unexplained > 1e-5:
        vector, following = work[steps], work[steps + 1]
        if length < 1e-9:
            for i in range(q.size):
                state = state * 48271 % 2147483647
                vector[i] = state / 2147483647 - 0.5
            _orthogonalise(vector, work, steps)
            length = _orthogonalise(vector, work, steps)
        for i in range(q.size):
            vector[i] /= length
        _multiply_projected(band, work, vector, following)
        add_multiple(following, dot(g, vector), g)
        for i in range(q.size):
            following[i] /= trace
        alpha[steps] = dot(vector, following)
        unexplained -= alpha[steps]
        add_multiple(following, -alpha[steps], vector)
        if steps > 0:
            add_multiple(following, -beta[steps - 1], work[steps - 1])
        length = beta[steps] = _orthogonalise(following, work, steps + 1)
        steps += 1
    diagonalise(alpha, beta, work[_ONCE], steps)
    for k in range(min(LEADING, steps)):
        summary.spectrum[k] = trace * alpha[steps - 1 - k]


@helper
def _orthogonalise(vector: Vector, work: Matrix, count: int) -> float:
    for k in range(count + 1):
        other = work[k if k < count else _Q]
        add_multiple(vector, -dot(vector, other), other)
    return math.sqrt(dot(vector, vector))
