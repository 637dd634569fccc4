"""Radial kernels on few rows, where one triangle of entries fits in cache and is kept.

This spares the passes and the Python of the tiled path, which would cost more than the sums.
A triangle lies row after row, each padded with zeros to whole vectors.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...runtime.workers import Workers
from .. import costs
from ..jit.compiler import Matrix, SingleMatrix, Stack, Vector, allocating_helper, helper, kernel
from ..jit.lanes import WIDTH, Lanes, filled, lane_numbers, load, store, total
from ..jit.scalars import bits_of, select
from ..jit.simd import LANES, count_bits, mask_below, set_squared_distances
from ..jit.vectors import dot, zero_strips
from ..summaries import SUMMARY, Summaries, Summary, normalise, set_norm
from ..ties import log_ties
from ..variable import Variable
from .entries import Entries, apply_profile, entries_of
from .invariants import Powers, set_entry_sums
from .points import KEPT_FROM_COLUMNS, NO_POINTS, TILE, lay_out_points, place_of
from .spectrum import leading_eigenvalues, trace_cubed

MAX_ROWS = 640
_SECANT_STEPS = 16  # then plain bisection, which bounds the worst case


class _Side(NamedTuple):
    entries: Entries
    points: Matrix
    kept: Stack  # see `Points`
    scale: float
    by_median: bool
    for_pvalues: bool


def cross_stored(
    variables: Sequence[Variable], for_pvalues: Sequence[bool], workers: Workers
) -> tuple[Summaries, Matrix]:
    """Summarise one variable or two. Of two, also return <A₀, B₀> and diag A₀ · diag B₀."""
    rows = [variable.data.reshape(len(variable.data), -1) for variable in variables]
    kept = [NO_POINTS.kept] * len(rows)
    m, cells = len(rows[0]), rows[0].size + rows[-1].size
    if m >= TILE and cells >= 2 * KEPT_FROM_COLUMNS * m:  # fewer rows would be mostly padding
        seconds = (costs.PREPARED_CELL + costs.MULTIPLY * m) * cells / 2
        kept = [points.kept for points in workers.map(lay_out_points, rows, seconds)]
    sides = [
        _Side(entries_of(v.form), rows[at], kept[at], v.scale, v.by_median, for_pvalues[at])
        for at, v in enumerate(variables)
    ]
    summaries, terms = np.zeros(len(sides), SUMMARY), np.zeros((1, 2))
    if tied := _cross(sides[0], sides[-1], summaries, terms):
        for at, variable in enumerate(variables):
            if tied >> at & 1:
                summaries["log_ties"][at] = log_ties(variable, workers)
    return summaries, terms


@kernel
def _cross(x: _Side, y: _Side, summaries: Summaries, terms: Matrix) -> int:
    """Return a bit for each side whose p-values must allow for equal rows."""
    m, tied = len(x.points), 0
    # An odd number of cache lines a row spreads the rows over all cache sets.
    rows, width = (m + LANES - 1) & -LANES, (m + WIDTH - 1) & -WIDTH | WIDTH
    size = _start(rows)
    # One allocation, which the C library then keeps for the next call.
    room = np.empty(2 * size + rows * width // 2 + LANES, np.float64)
    room = room[-np.int64(room.ctypes.data) // 8 % LANES :]
    singles = room[2 * size :].view(np.float32)[: rows * width].reshape(rows, width)
    e = zero_strips(np.int64(2), m)
    for at in range(len(summaries)):
        side, triangle, summary = y if at else x, room[at * size : (at + 1) * size], summaries[at]
        summary.rows, summary.unit = m, 1.0
        _fill_squared_distances(side.points, side.kept, triangle)
        pairs, shift = _fill_entries(side, triangle, summary)
        tied += (side.for_pvalues and pairs < m * (m - 1) // 2) << at
        _summarise(triangle, shift, side.for_pvalues, singles, e[at], summary)
    if summaries[0].norm and summaries[-1].norm:
        share = (m - 2) / m
        diagonals = share * dot(e[0], e[1])
        below = dot(room[: _start(m)], room[size * (len(summaries) - 1) :])
        terms[0, 0], terms[0, 1] = 2 * below + diagonals, share * diagonals
    return tied


@helper
def _start(row: int) -> int:
    top = row & -WIDTH
    return (top + WIDTH) * (row - top // 2)


@helper
def _head(values: Lanes, count: int) -> Lanes:
    return select(lane_numbers() < count, values, 0.0)


@allocating_helper
def _fill_squared_distances(points: Matrix, kept: Stack, triangle: Vector) -> None:
    m, columns = len(points), 0 if kept.size else points.shape[1]
    panels = np.zeros((m // LANES + 2, columns, LANES), np.float64)
    for i in range(m):
        for column in range(columns):
            panels[i >> 3, column, i & 7] = points[i, column]
    for top in range(0, m, LANES):
        left = top & -WIDTH
        strip = triangle[_start(top) : _start(top + LANES)].reshape(LANES, left + WIDTH)
        set_squared_distances(strip, panels[top >> 3 :], panels, columns)
        for i in range(top, top + LANES):
            row = strip[i - top]
            for j in range(0, row.size if kept.size else 0, WIDTH):
                store(row, j, load(kept[place_of(i, j), i % TILE], j % TILE))
            store(row, left, _head(load(row, left), i - left))
    for at in range(_start(m), triangle.size):
        triangle[at] = 0.0


@allocating_helper
def _fill_entries(side: _Side, triangle: Vector, summary: Summary) -> tuple[int, float]:
    """Take squared distances. Return how many were positive, and what the entries now lack."""
    pairs, largest, logs = 0, 0, 0
    for at in range(triangle.size):
        bits = bits_of(triangle[at])  # bits sort alike, and vectorise
        pairs, largest, logs = pairs + (bits > 0), max(largest, bits), logs + (bits >> 32)
    scale = side.scale
    if side.by_median and pairs:
        scale /= _median_root(triangle, pairs, logs // pairs << 32, largest)
    # Under a very wide kernel every entry is near 1, and only the differences matter.
    summary.scale, shift = scale, 1.0 * (_root(largest) * scale <= 1)
    apply_profile(side.entries, triangle, triangle.size, True, scale, shift)
    return pairs, shift


@helper
def _root(bits: int) -> float:
    return math.sqrt(np.int64(bits).view(np.float64))


@allocating_helper
def _median_root(squares: Vector, positive: int, trial: int, high: int) -> float:
    """Search on their bits by the secant method; once few are left, search only among those."""
    size = squares.size
    middle, low, below, to_high = size - 0.5 * positive, 1, size - positive, size
    values, dropped, steps = squares, 0, 0
    last_trial, last_miss = trial - (1 << 52), -0.35 * positive
    while low < high:
        count, within, beyond = dropped, low, high
        for at in range(values.size):
            bits = bits_of(values[at])
            count += bits <= trial
            within = max(within, bits if bits <= trial else low)
            beyond = min(beyond, high if bits <= trial else bits)
        miss = count - middle
        if not miss:
            return 0.5 * (_root(within) + _root(beyond))
        if miss > 0:
            high, to_high = within, count
        else:
            low, below = beyond, count
        if values.size == size and 24 * (to_high - below) < size:
            values, dropped = _between(squares, low, high, to_high - below), below
        guess = trial - 1.2 * miss * (trial - last_trial) / (
            miss - last_miss
        )  # past it, to close in
        last_trial, last_miss, steps = trial, miss, steps + 1
        is_inside = low < guess < high and steps < _SECANT_STEPS
        trial = min(max(int(guess), low), high - 1) if is_inside else low + (high - low) // 2
    return _root(high)


@allocating_helper
def _between(values: Vector, low: int, high: int, count: int) -> Vector:
    out, one, count = np.empty(count, np.float64), np.uint64(1), 0
    least, past = np.int64(low).view(np.float64), np.int64(high + 1).view(np.float64)
    for at in range(0, values.size, 64):
        block = values[at:]
        hits = ~mask_below(block, least)
        if past == past:  # or else `high` is infinite
            hits &= mask_below(block, past)
        while hits:
            out[count] = block[count_bits(~hits & (hits - one))]
            hits, count = hits & (hits - one), count + 1
    return out


@allocating_helper
def _summarise(
    triangle: Vector,
    shift: float,
    for_pvalues: bool,
    singles: SingleMatrix,
    e: Vector,
    summary: Summary,
) -> None:
    """Turn the entries into those of U, and write e; see `invariants`."""
    m = int(summary.rows)
    whole = e_squares = e_cubes = 0.0
    for i in range(m):
        start, sums, left = _start(i), filled(0.0), i & -WIDTH
        for j in range(0, left, WIDTH):
            line = load(triangle, start + j)
            store(e, j, load(e, j) + line)
            sums += line
        line = _head(load(triangle, start + left), i - left)
        row = total(sums + line)
        store(e, left, load(e, left) + select(lane_numbers() == i - left, row, line))
        whole += 2 * row
    mean = whole / (m * (m - 1))
    for i in range(m):
        value = e[i] = (whole / m - e[i]) * (2 / (m - 2))
        e_squares, e_cubes = e_squares + value * value, e_cubes + value * value * value
    level = 1 - shift - mean
    summary.trace, stretch = level * (m - 1), 1 / level

    squares = cubes = rows = form = filled(0.0)
    for i in range(len(singles)):
        start, own, count = _start(i), e[i], i if i < m else 0
        for j in range(0, i + 1, WIDTH):
            others = load(e, j)
            ends = others + own
            line = _head(load(triangle, start + j) - mean + 0.5 * ends, count - j)
            store(triangle, start + j, line)
            square = line * line
            squares += square
            if for_pvalues:
                store(singles[i], j, line * stretch)
                cubes, rows = cubes + square * line, rows + square * ends
                form += line * others * own
    if not (set_norm(summary, 2 * total(squares) + (m - 2) / m * e_squares) and for_pvalues):
        return
    powers = Powers(e_squares, e_cubes, 2 * total(cubes), total(rows), 2 * total(form))
    set_entry_sums(summary, powers)
    with_e = 3 * powers.rows - 3 * powers.form / m + (m - 3) / m * e_cubes
    summary.trace_cubed = trace_cubed(singles) * level * level * level + with_e
    diagonal = np.empty(m, np.float64)
    for i in range(m):
        diagonal[i] = e[i] + level
    of_a = summary.trace_cubed + level * (3 * summary.norm * summary.norm + level * summary.trace)
    leading_eigenvalues(singles, level, diagonal, of_a, summary.spectrum)
    normalise(summary)
