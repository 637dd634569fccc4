"""tr A₀³ and the leading eigenvalues of A, from the band of a scalar's nodes.

With W the weights, A has the spectrum of PW½KW½P, where P projects out q = √(w/m). Taking one
Cholesky step at the anchor node first gives A = PSP + ggᵀ with S banded and no larger than A,
so the traces lose no digits even when nearly all rows are equal.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit.compiler import IndexMatrix, Matrix, Vector, allocating_helper, helper
from ..jit.simd import LANES, STRIP, add_product, add_rows, set_product
from ..jit.tridiagonal import diagonalise
from ..jit.vectors import add_multiple, dot, zero_strips
from ..summaries import LEADING, Summary, normalise
from .band import Band

_STEPS = 24
# Rows of the workspace: q, the Lanczos vectors, then the rest.
_Q, _G, _ONCE, _TWICE, _ALPHA, _BETA = 0, *range(_STEPS + 2, _STEPS + 7)


class _Strips(NamedTuple):
    """S, cut into strips of columns."""

    lines: Matrix
    spans: IndexMatrix  # of each strip: the line that its row 0 would be, its first row and its end


@allocating_helper
def add_spectrum(band: Band, summary: Summary) -> None:
    """Add the rest to a summary that has its sums of entries."""
    n, m = band.weights.size, summary.rows
    spans, size, end = np.empty(((n + STRIP - 1) // STRIP, 3), np.int64), 0, 0
    for s in range(len(spans)):
        first = band.first[s * STRIP] // LANES * LANES
        while end < n and band.first[end] < (s + 1) * STRIP:
            end += LANES
        spans[s, 0], spans[s, 1], spans[s, 2] = size - first, first, end
        size += end - first
    strips, work = (
        _Strips(zero_strips(size + LANES, np.int64(STRIP)), spans),
        zero_strips(np.int64(_BETA + 1), n),
    )
    _split_at_anchor(band, m, strips, work)
    level = summary.trace / (m - 1)
    identity_part = level * (3 * summary.norm * summary.norm + level * level * (m - 1))
    q, g, once, twice, bent = work[_Q], work[_G], work[_ONCE], work[_TWICE], work[_ALPHA]
    along = _multiply_projected(strips, q, q, once)
    _multiply_projected(strips, q, once, twice)
    _multiply_projected(strips, q, g, bent)
    length, mixed = dot(g, g), 0.0
    for i in range(n):
        mixed += bent[i] * (bent[i] + length * g[i]) - once[i] * (along * once[i] + twice[i])
    added = 3 * mixed + length * length * length - along * along * along  # tr A³ − tr S³
    summary.trace_cubed = _band_cubed(band, strips, strips.lines[size:]) + added - identity_part
    _leading_eigenvalues(strips, n, work, summary)
    normalise(summary)


@helper
def _split_at_anchor(band: Band, m: float, strips: _Strips, work: Matrix) -> None:
    q, g, aways, roots = work[_Q], work[_G], work[_ONCE], work[_TWICE]
    (lines, spans), to_expm1, mean = strips, band.shift - 1, 0.0
    for i in range(band.first.size):
        low, high = min(i, band.anchor), max(i, band.anchor)
        aways[i] = 0.0 if low == high else 1.0  # 1 − k(i, anchor)
        if band.first[high] <= low < high:
            aways[i] = -to_expm1 - band.entries[band.start[high] + low - band.first[high]]
        roots[i] = math.sqrt(band.weights[i])
        mean += band.weights[i] * aways[i] / m
    for i in range(band.first.size):
        away, root, first = aways[i], roots[i], band.first[i]
        q[i], g[i] = root / math.sqrt(m), root * (away - mean)
        row, column = (
            band.entries[band.start[i] :],
            lines[spans[i // STRIP, 0] + first :, i % STRIP],
        )
        column[i - first] = band.weights[i] * away * (2 - away)
        for k in range(i - first):
            j = np.uint32(first + k)
            entry = column[k] = (row[k] + to_expm1 + away + aways[j] * (1 - away)) * root * roots[j]
            lines[np.uint64(spans[j // STRIP, 0] + i), j % STRIP] = entry


@helper
def _multiply_projected(strips: _Strips, q: Vector, vector: Vector, out: Vector) -> float:
    """Set `out` to PS·vector, and return qᵀS·vector."""
    for i in range(out.size):
        out[i] = 0.0
    for s in range(len(strips.spans)):
        zero, first, end = strips.spans[s, 0], strips.spans[s, 1], strips.spans[s, 2]
        part = out[s * STRIP : (s + 1) * STRIP]
        add_rows(part, vector[first:], strips.lines[zero + first :], end - first)
    along = dot(q, out)
    add_multiple(out, -along, q)
    return along


@helper
def _band_cubed(band: Band, strips: _Strips, blocks: Matrix) -> float:
    """Return tr S³, from each ascending triple of blocks times the number of its orders."""
    (lines, spans), shared = strips, blocks[:, 3 * LANES :]
    for down in range(0, band.first.size, LANES):
        first = band.first[down] // LANES * LANES
        for across in range(first, down + 1, LANES):
            for is_twin in range(2):
                start = across if is_twin else first
                a = lines[spans[across // STRIP, 0] + start :, across % STRIP :]
                b = lines[spans[down // STRIP, 0] + start :, down % STRIP :]
                set_product(shared, a.T, b, LANES if is_twin else across - first)
                at = LANES * (is_twin + (across == down))
                add_product(blocks[:, at : at + LANES], shared.T, b[across - start :], LANES)
    total = 0.0
    for i in range(LANES):
        total += 6 * blocks[i, i] + 3 * blocks[i, LANES + i] + blocks[i, 2 * LANES + i]
    return total


@helper
def _leading_eigenvalues(strips: _Strips, n: int, work: Matrix, summary: Summary) -> None:
    """Run Lanczos (1950) on A/tr A, reorthogonalising in full and restarting for repeats."""
    q, g, alpha, beta = work[_Q], work[_G], work[_ALPHA], work[_BETA]
    trace, unexplained = summary.trace, 1.0
    steps, length, state = 0, 0.0, 1
    while steps < min(_STEPS, n - 1) and unexplained > 1e-5:
        vector, following = work[steps + 1], work[steps + 2]
        if length < 1e-9:
            for i in range(n):
                state = state * 48271 % 2147483647
                vector[i] = state / 2147483647 - 0.5
            _orthogonalise(work, steps + 1)
            length = _orthogonalise(work, steps + 1)
        inverse, along, entry = 1 / length, 0.0, 0.0
        for i in range(q.size):
            vector[i] *= inverse
            along += g[i] * vector[i]
        _multiply_projected(strips, q, vector, following)
        coupling = beta[steps - 1] if steps else 0.0
        for i in range(q.size):
            following[i] = (following[i] + along * g[i]) * (1 / trace) - coupling * work[steps, i]
            entry += vector[i] * following[i]
        alpha[steps], unexplained = entry, unexplained - entry
        add_multiple(following, -entry, vector)
        length = beta[steps] = _orthogonalise(work, steps + 2)
        steps += 1
    diagonalise(alpha, beta, work[_ONCE], steps)
    for k in range(min(LEADING, steps)):
        summary.spectrum[k] = trace * alpha[steps - 1 - k]


@helper
def _orthogonalise(work: Matrix, row: int) -> float:
    """Take the earlier rows out of one, and return its length."""
    vector, shares = work[row], work[_ONCE]
    for k in range(row):
        shares[k] = -dot(vector, work[k])
    add_rows(vector, shares, work, row)
    return math.sqrt(dot(vector, vector))
