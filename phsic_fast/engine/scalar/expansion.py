"""The cross term of two Gaussian scalars in O(m), exact to rounding.

It is kin to the fast Gauss transform (Greengard and Strain 1991). With the features of `boxes`,
<A, B> = ‖M‖², where M = ΦᵀΨ − abᵀ/m and a, b are the column sums. The rows in one cell of the
(x, y) plane enter only through 16 × 16 moments. M is never stored: a sweep along y keeps eight of
its block rows, and only the blocks that some cell touches.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.workers import Workers, spans
from .. import costs
from ..jit.compiler import (
    IndexMatrix,
    Matrix,
    Stack,
    Vector,
    allocating_helper,
    as_helper,
    elementwise,
    helper,
    kernel,
)
from ..jit.lanes import Lanes, in_lanes, lane_numbers
from ..jit.scalars import select
from ..jit.simd import LANES, add_line, add_product, set_product
from .boxes import BLOCK, FEATURES, POLYNOMIALS, TERMS, WINDOW, Axes, Axis, axis_of

STRIP_BLOCKS = 4096  # bounds the memory of the sweep
_CELL_ROWS = 8192  # a fuller cell is cut in pieces, to share it between threads
_FEW_ROWS = LANES // 2  # a cell of so few is quicker without moments
_BATCH_CELLS = 2048
_SQUARES, _DIAGONALS, _UNTOUCHED, _UNSWEPT, _CURSOR = 0, 1, 2, 3, 5  # _UNSWEPT has two limbs


class _Sweep(NamedTuple):
    window: Matrix
    is_touched: IndexMatrix
    touched: IndexMatrix  # each row lists blocks, after their count
    totals: Vector
    start: int  # the strip of x blocks that this sweep owns
    stop: int
    mass: Vector


def centred_cross(x: Axis, y: Axis, workers: Workers) -> tuple[float, float]:
    """Return <A, B> and diag A₀ · diag B₀ of one long pair, in steps that threads can share."""
    if len(x.sums) > len(y.sums):
        x, y = y, x
    m, x_blocks = len(x.places), len(x.masses)
    moved, cells = np.empty((4, m)), np.empty((m, 4), np.int64)
    cells = cells[: _gather_cells(x, y, moved, cells)]
    x, y = x._replace(places=moved[0]), y._replace(places=moved[1])

    strips = spans(x_blocks, STRIP_BLOCKS)
    by_x = np.argsort(cells[:, 2]) if len(strips) > 1 else None
    x_boxes = cells[by_x, 2] if by_x is not None else None

    def sweep(strip: slice, workers: Workers) -> Vector:
        reaching = cells
        if by_x is not None and x_boxes is not None:
            low, high = np.searchsorted(x_boxes, [strip.start - WINDOW + 1, strip.stop])
            reaching = cells[np.sort(by_x[low:high])]
        return _sweep_strip(x, y, reaching, strip, y_mass, workers)

    y_mass = y.masses.sum(axis=0)
    whole, diagonals = sum(workers.map(sweep, strips), np.zeros(2)).tolist()
    return whole, diagonals


def _terms(state: _Sweep, m: float) -> tuple[float, float]:
    totals, mass = state.totals, state.mass[0] + state.mass[1]
    untouched = (totals[_UNTOUCHED] + (totals[_UNSWEPT] + totals[_UNSWEPT + 1]) * mass) / m
    return totals[_SQUARES] + untouched / m, 4 * (totals[_DIAGONALS] - untouched) / m / m


def _sweep_strip(
    x: Axis, y: Axis, cells: IndexMatrix, strip: slice, y_mass: Vector, workers: Workers
) -> Vector:
    width = strip.stop - strip.start + 2 * WINDOW
    state = _Sweep(
        np.zeros((FEATURES, BLOCK * width)),
        np.zeros((WINDOW, width), np.int64),
        np.zeros((WINDOW, width), np.int64),
        np.array([0.0, 0.0, 0.0, *y_mass, 0.0]),
        strip.start,
        strip.stop,
        x.masses[strip].sum(axis=0),
    )
    for batch in spans(len(cells), _BATCH_CELLS):
        moments = _moments(x, y, cells[batch], workers)
        _spread(x, y, cells[batch], moments, POLYNOMIALS, state, batch.stop == len(cells))
    return np.array(_terms(state, len(x.places)))


def _moments(x: Axis, y: Axis, cells: IndexMatrix, workers: Workers) -> Stack:
    moments = np.empty((len(cells), TERMS, TERMS))
    rows = min(len(x.places), len(cells) * _CELL_ROWS)
    workers.split(
        lambda span: _add_moments(x.places, y.places, cells[span], moments[span]),
        len(cells),
        costs.MOMENTS_ROW * rows / len(cells) + costs.MOMENTS_CELL,
    )
    return moments


@helper
def _box(axis: Axis, row: int) -> int:
    return int(np.rint(axis.places[row])) - axis.first_box


@kernel
def _gather_cells(x: Axis, y: Axis, moved: Matrix, cells: IndexMatrix) -> int:
    """Put both sides' places in the first rows of `moved`, cell after cell, and list the cells."""
    m, x_blocks = x.places.size, len(x.masses)
    at_once = x_blocks * len(y.masses) <= max(m, 4096)
    for step in range(1 if at_once else 0, 2):
        u, v = moved[2 - 2 * step][:m], moved[3 - 2 * step][:m]
        _sort_into_cells(x, y, 1 if at_once else 1 - step, x_blocks if at_once else step, u, v)
        x, y = Axis(u, x.first_box, x.sums, x.masses), Axis(v, y.first_box, y.sums, y.masses)
    return _list_cells(x, y, cells)


@allocating_helper
def _sort_into_cells(x: Axis, y: Axis, x_step: int, y_step: int, u: Vector, v: Vector) -> None:
    """Copy the places, in a stable order of `x_step`·(x box) + `y_step`·(y box)."""
    ends = np.zeros(x_step * len(x.masses) + y_step * len(y.masses), np.int64)
    keys = np.empty(u.size, np.uint32)
    for row in range(u.size):
        keys[row] = x_step * _box(x, row) + y_step * _box(y, row)
    counts = ends[1:]
    for row in range(u.size):
        counts[keys[row]] += 1
    for key in range(1, ends.size):
        ends[key] += ends[key - 1]
    for row in range(u.size):
        key = keys[row]
        at = np.uint64(ends[key])
        ends[key], u[at], v[at] = at + np.uint64(1), x.places[row], y.places[row]


@helper
def _list_cells(x: Axis, y: Axis, cells: IndexMatrix) -> int:
    """Write the first row, last row + 1, x box and y box of each cell; return their number."""
    count = start = 0
    while start < x.places.size:
        x_box, y_box, stop = _box(x, start), _box(y, start), start + 1
        limit = min(start + _CELL_ROWS, x.places.size)
        step = 1
        while step:  # doubles while the cell goes on, and halves when it does not
            last = stop + step - 1
            is_inside = last < limit and _box(x, last) == x_box and _box(y, last) == y_box
            stop, step = (last + 1, 2 * step) if is_inside else (stop, step // 2)
        cells[count, 0], cells[count, 1] = start, stop
        cells[count, 2], cells[count, 3] = x_box, y_box
        count, start = count + 1, stop
    return count


@kernel
def _add_moments(u: Vector, v: Vector, cells: IndexMatrix, moments: Stack) -> None:
    chunk = 96
    u_powers = np.empty((chunk, TERMS), np.float64)
    v_powers = np.empty((TERMS, chunk), np.float64)
    for cell in range(len(cells)):
        if cells[cell, 1] - cells[cell, 0] <= _FEW_ROWS:
            continue
        for start in range(cells[cell, 0], cells[cell, 1], chunk):
            n = min(chunk, cells[cell, 1] - start)
            us, vs, fractions = u[start:], v[start:], v_powers[1]
            for row in range(n):
                v_powers[0, row], fractions[row] = 1.0, vs[row] - np.rint(vs[row])
            for k in range(2, TERMS):
                for row in range(n):
                    v_powers[k, row] = v_powers[k - 1, row] * fractions[row]
            for row in range(n):
                in_lanes(u_powers)[row] = _powers(us[row] - np.rint(us[row]))
            if start == cells[cell, 0]:
                set_product(moments[cell], v_powers, u_powers, n)
            else:
                add_product(moments[cell], v_powers, u_powers, n)


@elementwise
def _powers(value: float) -> Lanes:
    """Return the first TERMS, from the bits of their exponents."""
    exponents, square = lane_numbers(), value * value
    factors, powers = (square * square * square * square, square * square, square, value), 1.0
    for k in range(4):
        is_set = exponents >= 8 >> k
        powers *= select(is_set, factors[k], 1.0)
        exponents -= select(is_set, 8 >> k, 0.0)
    return powers


@kernel
def _spread(
    x: Axis,
    y: Axis,
    cells: IndexMatrix,
    moments: Stack,
    polynomials: Matrix,
    state: _Sweep,
    last: bool,
) -> None:
    """Add each cell's part of ΦᵀΨ to the window, closing the block rows that it leaves behind."""
    half = np.empty((TERMS, FEATURES), np.float64)
    part = np.empty((FEATURES, FEATURES), np.float64)
    cursor, powers = int(state.totals[_CURSOR]), np.ones((TERMS, LANES), np.float64)
    for cell in range(len(cells) + last):
        y_box = cells[cell, 3] if cell < len(cells) else cursor + WINDOW
        for y_block in range(cursor, min(y_box, cursor + WINDOW)):
            _close_row(x, y, y_block, state)
        cursor = y_box
        if cell == len(cells):
            break
        first, rows = cells[cell, 0], cells[cell, 1] - cells[cell, 0]
        if rows > _FEW_ROWS:
            set_product(half, moments[cell], polynomials, TERMS)
            set_product(part, polynomials.T, half, TERMS)
        else:
            for row in range(rows):
                u, v = x.places[first + row], y.places[first + row]
                powers[1, row], powers[1, _FEW_ROWS + row] = u - np.rint(u), v - np.rint(v)
            for k in range(2, TERMS):
                for lane in range(LANES):
                    powers[k, lane] = powers[k - 1, lane] * powers[1, lane]
            set_product(half[:LANES], powers.T, polynomials, TERMS)
            set_product(part, half[_FEW_ROWS:].T, half, rows)
        left = cells[cell, 2] - state.start + WINDOW
        for row in range(FEATURES):
            line = state.window[(BLOCK * y_box + row) % FEATURES][BLOCK * left :]
            for column in range(0, FEATURES, LANES):
                add_line(line[column:], part[row][column:])
        for slot in range(WINDOW):
            for block in range(left, left + WINDOW):
                if not state.is_touched[slot, block]:
                    state.is_touched[slot, block] = 1
                    state.touched[slot, 0] += 1
                    state.touched[slot, state.touched[slot, 0]] = block
    state.totals[_CURSOR] = cursor


@helper
def _close_row(x: Axis, y: Axis, y_block: int, state: _Sweep) -> None:
    """Add a finished block row of M to the totals. Where no cell reached, M is just −abᵀ/m."""
    slot, share = y_block % WINDOW, 1 / x.places.size
    coarse, fine, squares, diagonals = state.mass[0], state.mass[1], 0.0, 0.0
    lines, b = state.window[BLOCK * slot :], y.sums[BLOCK * y_block :]
    for k in range(state.touched[slot, 0]):
        block = state.touched[slot, k + 1]
        x_block = block - WINDOW + state.start
        state.is_touched[slot, block] = 0
        if state.start <= x_block < state.stop:
            coarse -= x.masses[x_block, 0]
            fine -= x.masses[x_block, 1]
            a = x.sums[np.uint64(BLOCK * x_block) :]
            for row in range(BLOCK):
                line, square, leaning = lines[row][np.uint64(BLOCK * block) :], 0.0, 0.0
                for column in range(BLOCK):
                    entry = line[column] - a[column] * (b[row] * share)
                    square, leaning = square + entry * entry, leaning + entry * a[column]
                squares, diagonals = squares + square, diagonals + leaning * b[row]
        for row in range(BLOCK):
            for column in range(BLOCK):
                lines[row, np.uint64(BLOCK * block + column)] = 0.0
    state.touched[slot, 0] = 0
    totals = state.totals
    totals[_SQUARES] += squares
    totals[_DIAGONALS] += diagonals
    totals[_UNTOUCHED] += (y.masses[y_block, 0] + y.masses[y_block, 1]) * (coarse + fine)
    totals[_UNSWEPT] -= y.masses[y_block, 0]
    totals[_UNSWEPT + 1] -= y.masses[y_block, 1]


_inner_axis, _inner_terms = allocating_helper(axis_of), helper(_terms)
_inner_gather = as_helper(_gather_cells)
_inner_moments, _inner_spread = as_helper(_add_moments), as_helper(_spread)


@kernel
def cross_pairs(axes: Axes, pairs: IndexMatrix, polynomials: Matrix, out: Matrix) -> None:
    """Write what `centred_cross` returns, for short pairs in which one side is one strip."""
    longest, width = axes.places.shape[1], 0
    for k in range(len(pairs)):
        a, b = _inner_axis(axes, pairs[k, 0]), _inner_axis(axes, pairs[k, 1])
        width = max(width, min(len(a.masses), len(b.masses)) + 2 * WINDOW)
    moved, cells = np.empty((4, longest), np.float64), np.empty((longest, 4), np.int64)
    moments, mass = np.empty((64, TERMS, TERMS), np.float64), np.empty(2, np.float64)
    window = np.zeros((FEATURES, BLOCK * width), np.float64)  # a sweep leaves these three clear
    is_touched, touched = np.zeros((WINDOW, width), np.int64), np.zeros((WINDOW, width), np.int64)
    for k in range(len(pairs)):
        a, b = _inner_axis(axes, pairs[k, 0]), _inner_axis(axes, pairs[k, 1])
        a, b = (b, a) if len(a.masses) > len(b.masses) else (a, b)
        m, count = a.places.size, _inner_gather(a, b, moved, cells)
        x = Axis(moved[0][:m], a.first_box, a.sums, a.masses)
        y = Axis(moved[1][:m], b.first_box, b.sums, b.masses)
        totals = np.zeros(_CURSOR + 1, np.float64)
        mass[0], mass[1] = _total_mass(x)
        totals[_UNSWEPT], totals[_UNSWEPT + 1] = _total_mass(y)
        state = _Sweep(window, is_touched, touched, totals, 0, len(x.masses), mass)
        for top in range(0, count, len(moments)):
            batch = cells[top : min(top + len(moments), count)]
            _inner_moments(x.places, y.places, batch, moments)
            _inner_spread(x, y, batch, moments, polynomials, state, top + len(batch) == count)
        out[k, 0], out[k, 1] = _inner_terms(state, float(m))


@helper
def _total_mass(axis: Axis) -> tuple[float, float]:
    coarse = fine = 0.0
    for block in range(len(axis.masses)):
        coarse, fine = coarse + axis.masses[block, 0], fine + axis.masses[block, 1]
    return coarse, fine
