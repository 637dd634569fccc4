"""Summarise weighted nodes from the band of their Gram matrix that is not zero to rounding.

Row i of the band holds the columns `first[i]` to i − 1, from `entries[start[i]]` on.
"""

from typing import NamedTuple

import numpy as np

from ..jit.compiler import Indices, Matrix, Vector, allocating_helper, helper
from ..jit.simd import EXP_BLOCK, exponentiate
from ..summaries import Summary, set_norm
from .nodes import ORIGIN, POSITION, WEIGHT, median_node

_REACH = 6.5  # exp(−6.5²) is 4e-19


class Band(NamedTuple):
    entries: Vector  # the kernel minus `shift`
    first: Indices
    start: Indices
    weights: Vector
    shift: float
    anchor: int  # the median node; the band holds every pair of nodes within its reach


@allocating_helper
def build_band(nodes: Matrix, n: int, rows: float) -> Band:
    origins, positions, weights = nodes[ORIGIN], nodes[POSITION], nodes[WEIGHT][:n]
    anchor = median_node(weights, rows)
    first, start = np.empty(n, np.int64), np.empty(n + 1, np.int64)
    start[0] = j = 0
    for i in range(n):
        while origins[j] != origins[i] or positions[i] - positions[j] > _REACH:
            j += 1
        first[i] = first[anchor] if j <= anchor < i else j
        start[i + 1] = start[i] + i - first[i]

    entries = np.empty(start[n] + EXP_BLOCK, np.float64)
    _fill_squared_gaps(entries, first, start, positions)
    # Under a very wide kernel every entry is near 1, and only the differences matter.
    shift = 1.0 if first[n - 1] == 0 and positions[n - 1] < 1 else 0.0
    exponentiate(entries, start[n], 1.0, shift)
    return Band(entries, first, start, weights, shift, anchor)


@helper
def _fill_squared_gaps(entries: Vector, first: Indices, start: Indices, positions: Vector) -> None:
    for i in range(first.size):
        row, others, position = entries[start[i] :], positions[first[i] : i], positions[i]
        for j in range(others.size):
            row[j] = (position - others[j]) * (position - others[j])


@helper
def multiply_band(band: Band, vector: Vector, out: Vector) -> None:
    """Set `out` to the symmetric band, without its diagonal, times `vector`."""
    for i in range(band.first.size):
        first = band.first[i]
        row, others, sums = band.entries[band.start[i] :], vector[first:i], out[first:i]
        factor, total = vector[i], 0.0
        for j in range(others.size):
            total += row[j] * others[j]
            sums[j] += row[j] * factor
        out[i] = total


@helper
def sum_entries(band: Band, offsets: Vector, summary: Summary) -> bool:
    """Fill in all that is a sum over the entries of A₀, and say whether A₀ is not zero.

    Each entry is centred before it is raised to a power, so nothing cancels. Off the diagonal
    it is k − uᵢ − uⱼ, with u the `offsets`; on it, `level` − 2uᵢ.
    """
    weights, m, alike = band.weights, summary.rows, 1 - band.shift
    multiply_band(band, weights, offsets)
    total = 0.0
    for i in range(weights.size):
        offsets[i] += (weights[i] - 1) * alike
        total += weights[i] * offsets[i]
    level = total / (m * (m - 1))
    half = 0.5 * level * (m - 2) / m
    for i in range(weights.size):
        offsets[i] = offsets[i] / m - half
    summary.trace = (alike - level) * (m - 1)

    # Left of the band k is 0, so the mass, mean and central moments of u there are enough.
    passed, mass, mean, second, third = 0, 0.0, 0.0, 0.0, 0.0
    squared_norm = 0.0
    for i in range(weights.size):
        while passed < band.first[i]:
            added, step = weights[passed], offsets[passed] - mean
            share = added / (mass + added)
            spread = step * step * mass * share
            third += step * (spread * (mass - added) / (mass + added) - 3 * second * share)
            second += spread
            mean += step * share
            mass += added
            passed += 1

        offset, weight = offsets[i], weights[i]
        far, far_diagonal = -offset - mean, level - 2 * mean
        squares = mass * far * far + second
        cubes = far * (mass * far * far + 3 * second) - third
        against_diagonal = mass * far_diagonal * far + 2 * second
        squares_against_diagonal = far_diagonal * squares + 4 * far * second - 2 * third

        row, others, masses = band.entries[band.start[i] :], offsets[passed:i], weights[passed:i]
        for j in range(others.size):
            entry = row[j] - offset - others[j]
            weighted = masses[j] * entry
            leaning = weighted * (level - 2 * others[j])
            squares += weighted * entry
            cubes += weighted * entry * entry
            against_diagonal += leaning
            squares_against_diagonal += leaning * entry

        d, twin, twins = level - 2 * offset, alike - 2 * offset, weight - 1
        inside = twins * twin * twin + d * d
        squared_norm += weight * (2 * squares + inside)
        summary.entry_cubes += weight * (2 * cubes + twins * twin * twin * twin + d * d * d)
        summary.diagonal_squares += weight * d * d
        summary.diagonal_cubes += weight * d * d * d
        summary.diagonal_rows += weight * (d * (squares + inside) + squares_against_diagonal)
        summary.diagonal_form += weight * d * (2 * against_diagonal + d * (twins * twin + d))
    return set_norm(summary, squared_norm)
