"""The cross term of two Gaussian scalars in O(m), exact to rounding.

It is kin to the fast Gauss transform (Greengard and Strain 1991).
A Gaussian is the convolution of two narrower ones, and the trapezoid rule makes that K = ΦΦᵀ,
where each row of Φ has 32 features on a grid of four points a box. Then <A, B> = ‖M‖², with
M = ΦᵀΨ − abᵀ/m and a, b the column sums. Inside a box every feature is a polynomial, so the rows
in one cell of the (x, y) plane enter only through 16 × 16 moments. M is never stored: a sweep
along y keeps eight of its block rows, and only the blocks that some cell touches.
"""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.workers import Workers, spans
from .. import costs
from ..jit.compiler import IndexMatrix, Matrix, Stack, Vector, helper, kernel
from ..jit.simd import add_product, set_product
from ..jit.vectors import add_multiple
from .nodes import BOX_WIDTH, ORIGIN, POSITION, WEIGHT, median_node

_TERMS = 16
_BLOCK = 4  # features in a block; box b reaches blocks b to b + 7
_WINDOW = 8
_FEATURES = _BLOCK * _WINDOW
_CELL_ROWS = 8192  # a fuller cell is listed in pieces, to share it between threads
_BATCH_CELLS = 2048
_STRIP_BLOCKS = 4096  # bounds the memory of the sweep
_SQUARES, _DIAGONALS, _UNTOUCHED, _SWEPT, _CURSOR = 0, 1, 2, 3, 5  # _SWEPT has two limbs


def _feature_polynomials() -> Matrix:
    points = 0.5 * np.cos(np.pi * (np.arange(_TERMS) + 0.5) / _TERMS)
    grid = (np.arange(_FEATURES) - (_FEATURES - 1) / 2) / _BLOCK
    height = math.sqrt(2 * BOX_WIDTH / _BLOCK / math.sqrt(math.pi))
    features = height * np.exp(-2 * (BOX_WIDTH * (points[:, None] - grid)) ** 2)
    coefficients = np.linalg.solve(np.vander(2 * points, increasing=True), features)
    return np.ascontiguousarray(coefficients * 2.0 ** np.arange(_TERMS)[:, None])


_POLYNOMIALS = _feature_polynomials()


class Axis(NamedTuple):
    """A scalar laid out in boxes, with the gaps between its runs closed up."""

    places: Vector  # of the rows, in boxes
    first_box: int
    sums: Vector  # of each feature over the rows
    masses: Matrix  # of each block: its squared sums, in two limbs so that totals are exact


class _Sweep(NamedTuple):
    window: Matrix
    is_touched: IndexMatrix
    touched: IndexMatrix  # each row lists blocks, after their count
    totals: Vector
    start: int  # the strip of x blocks that this sweep owns
    stop: int
    mass: Vector


def lay_out(values: Vector, scale: float, nodes: Matrix) -> Axis:
    places = np.empty(len(values))
    sums, first_box = _place(values, scale, nodes, _POLYNOMIALS, places)
    masses = np.empty((2, len(sums) // _BLOCK))
    mass = np.square(sums).reshape(-1, _BLOCK).sum(axis=1)
    coarse = 2.0 ** (2 * len(values).bit_length() + 1)  # more than the total mass
    masses[0] = (mass + coarse) - coarse
    masses[1] = mass - masses[0]
    return Axis(places, first_box, sums, masses)


def centred_cross(x: Axis, y: Axis, workers: Workers) -> tuple[float, float]:
    """Return <A, B> and diag A₀ · diag B₀."""
    if len(x.sums) > len(y.sums):
        x, y = y, x
    m, x_blocks, y_blocks = len(x.places), x.masses.shape[1], y.masses.shape[1]
    keys = [(1, x_blocks)] if x_blocks * y_blocks <= max(m, 4096) else [(1, 0), (0, 1)]
    for x_step, y_step in keys:
        u, v = np.empty(m), np.empty(m)
        _sort_into_cells(x, y, x_step, y_step, u, v)
        x, y = x._replace(places=u), y._replace(places=v)
    cells = np.empty((m, 4), np.int64)
    cells = cells[: _list_cells(x, y, cells)]

    strips = spans(x_blocks, _STRIP_BLOCKS)
    by_x = np.argsort(cells[:, 2]) if len(strips) > 1 else None
    x_boxes = cells[by_x, 2] if by_x is not None else None

    def sweep(strip: slice, workers: Workers) -> Vector:
        reaching = cells
        if by_x is not None and x_boxes is not None:
            low, high = np.searchsorted(x_boxes, [strip.start - _WINDOW + 1, strip.stop])
            reaching = cells[np.sort(by_x[low:high])]
        return _sweep_strip(x, y, reaching, strip, y_mass, workers)

    y_mass = y.masses.sum(axis=1)
    squares, diagonals, untouched = sum(workers.map(sweep, strips), np.zeros(3)).tolist()
    return squares + untouched / m**2, 4 * (diagonals - untouched / m) / m**2


def _sweep_strip(
    x: Axis, y: Axis, cells: IndexMatrix, strip: slice, y_mass: Vector, workers: Workers
) -> Vector:
    width = strip.stop - strip.start + 2 * _WINDOW
    state = _Sweep(
        np.zeros((_FEATURES, _BLOCK * width)),
        np.zeros((_WINDOW, width), np.int64),
        np.zeros((_WINDOW, width), np.int64),
        np.zeros(_CURSOR + 1),
        strip.start,
        strip.stop,
        x.masses[:, strip].sum(axis=1),
    )
    for batch in spans(len(cells), _BATCH_CELLS):
        moments = _moments(x, y, cells[batch], workers)
        _spread(x, y, cells[batch], moments, _POLYNOMIALS, state, batch.stop == len(cells))
    totals = state.totals
    totals[_UNTOUCHED] += (y_mass - totals[_SWEPT:_CURSOR]).sum() * state.mass.sum()
    return totals[:_SWEPT]


def _moments(x: Axis, y: Axis, cells: IndexMatrix, workers: Workers) -> Stack:
    moments = np.zeros((len(cells), _TERMS, _TERMS))
    rows = min(len(x.places), len(cells) * _CELL_ROWS)
    workers.split(
        lambda span: _add_moments(x.places, y.places, cells[span], moments[span]),
        len(cells),
        costs.MOMENTS_ROW * rows / len(cells) + costs.MOMENTS_CELL,
    )
    return moments


@kernel
def _place(
    values: Vector, scale: float, nodes: Matrix, polynomials: Matrix, places: Vector
) -> tuple[Vector, int]:
    n = nodes.shape[1]
    origins, positions, weights = nodes[ORIGIN], nodes[POSITION], nodes[WEIGHT]
    bases = np.empty(n, np.int64)
    bases[0] = 0
    for i in range(1, n):
        bases[i] = bases[i - 1]
        if origins[i] != origins[i - 1]:
            bases[i] += int(positions[i - 1] / BOX_WIDTH) + _WINDOW + 2
    # Places count from the run of the median, where most rows are and digits matter most.
    main = median_node(weights, float(values.size))
    zero, after = bases[main], main
    while after < n and origins[after] == origins[main]:
        after += 1
    main_start, main_stop = origins[main], origins[after] if after < n else math.inf

    for row in range(values.size):
        value, low = values[row], main
        if not main_start <= value < main_stop:
            low, high = 0, n - 1
            while low < high:
                middle = (low + high + 1) // 2
                low, high = (middle, high) if origins[middle] <= value else (low, middle - 1)
        places[row] = (bases[low] - zero) + _in_boxes((value - origins[low]) * scale)

    blocks = bases[n - 1] + int(positions[n - 1] / BOX_WIDTH) + _WINDOW + 2
    sums, powers = np.zeros(_BLOCK * blocks, np.float64), np.zeros(_TERMS, np.float64)
    for i in range(n):
        place = (bases[i] - zero) + _in_boxes(positions[i])
        box, power = np.rint(place), weights[i]
        for k in range(_TERMS):
            powers[k] += power
            power *= place - box
        if i + 1 == n or np.rint((bases[i + 1] - zero) + _in_boxes(positions[i + 1])) != box:
            for k in range(_TERMS):
                add_multiple(
                    sums[_BLOCK * (int(box) + zero) :][:_FEATURES], powers[k], polynomials[k]
                )
                powers[k] = 0.0
    return sums, -zero


@helper
def _in_boxes(position: float) -> float:
    return position * (1 / BOX_WIDTH)


@helper
def _box(axis: Axis, row: int) -> int:
    return int(np.rint(axis.places[row])) - axis.first_box


@kernel
def _sort_into_cells(x: Axis, y: Axis, x_step: int, y_step: int, u: Vector, v: Vector) -> None:
    """Copy the places, in a stable order of `x_step`·(x box) + `y_step`·(y box)."""
    ends = np.zeros(x_step * x.masses.shape[1] + y_step * y.masses.shape[1], np.int64)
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


@kernel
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
        cells[count, 0], cells[count, 1], cells[count, 2], cells[count, 3] = (
            start,
            stop,
            x_box,
            y_box,
        )
        count, start = count + 1, stop
    return count


@kernel
def _add_moments(u: Vector, v: Vector, cells: IndexMatrix, moments: Stack) -> None:
    chunk = 96
    u_powers, v_powers = (
        np.empty((chunk, _TERMS), np.float64),
        np.empty((_TERMS, chunk), np.float64),
    )
    for cell in range(len(cells)):
        for start in range(cells[cell, 0], cells[cell, 1], chunk):
            n = min(chunk, cells[cell, 1] - start)
            us, vs, fractions = u[start:], v[start:], v_powers[1]
            for row in range(n):
                v_powers[0, row], fractions[row] = 1.0, vs[row] - np.rint(vs[row])
            for k in range(2, _TERMS):
                for row in range(n):
                    v_powers[k, row] = v_powers[k - 1, row] * fractions[row]
            for row in range(n):
                fraction, power = us[row] - np.rint(us[row]), 1.0
                for k in range(_TERMS):
                    u_powers[row, k] = power
                    power *= fraction
            add_product(moments[cell], v_powers, u_powers, n)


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
    half, part = (
        np.empty((_TERMS, _FEATURES), np.float64),
        np.empty((_FEATURES, _FEATURES), np.float64),
    )
    cursor = int(state.totals[_CURSOR])
    for cell in range(len(cells) + last):
        y_box = cells[cell, 3] if cell < len(cells) else cursor + _WINDOW
        for y_block in range(cursor, min(y_box, cursor + _WINDOW)):
            _close_row(x, y, y_block, state)
        cursor = y_box
        if cell == len(cells):
            break
        set_product(half, moments[cell], polynomials, _TERMS)
        set_product(part, polynomials.T, half, _TERMS)
        left = cells[cell, 2] - state.start + _WINDOW
        for row in range(_FEATURES):
            line = state.window[(_BLOCK * y_box + row) % _FEATURES][_BLOCK * left :]
            for column in range(_FEATURES):
                line[column] += part[row, column]
        for slot in range(_WINDOW):
            for block in range(left, left + _WINDOW):
                if not state.is_touched[slot, block]:
                    state.is_touched[slot, block] = 1
                    state.touched[slot, 0] += 1
                    state.touched[slot, state.touched[slot, 0]] = block
    state.totals[_CURSOR] = cursor


@helper
def _close_row(x: Axis, y: Axis, y_block: int, state: _Sweep) -> None:
    """Add a finished block row of M to the totals. Where no cell reached, M is just −abᵀ/m."""
    slot, share = y_block % _WINDOW, 1 / x.places.size
    coarse, fine, squares, diagonals = state.mass[0], state.mass[1], 0.0, 0.0
    for k in range(state.touched[slot, 0]):
        block = state.touched[slot, k + 1]
        x_block = block - _WINDOW + state.start
        state.is_touched[slot, block] = 0
        owned = state.start <= x_block < state.stop
        if owned:
            coarse -= x.masses[0, x_block]
            fine -= x.masses[1, x_block]
        for row in range(_BLOCK):
            line = state.window[_BLOCK * slot + row][_BLOCK * block :]
            for column in range(_BLOCK):
                if owned:
                    outer = y.sums[_BLOCK * y_block + row] * x.sums[_BLOCK * x_block + column]
                    entry = line[column] - outer * share
                    squares += entry * entry
                    diagonals += entry * outer
                line[column] = 0.0
    state.touched[slot, 0] = 0
    totals = state.totals
    totals[_SQUARES] += squares
    totals[_DIAGONALS] += diagonals
    totals[_UNTOUCHED] += (y.masses[0, y_block] + y.masses[1, y_block]) * (coarse + fine)
    totals[_SWEPT] += y.masses[0, y_block]
    totals[_SWEPT + 1] += y.masses[1, y_block]
