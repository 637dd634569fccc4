"""<A, B> = ‖ΦᵀG‖², for any scalar x in boxes and a scalar y that has few features G.

Only x is expanded, so the rows enter through the moments of G in each of x's boxes. Once y's
features are made, a pair costs a third of what the whole expansion does.
"""

from typing import NamedTuple

import numpy as np

from ..features.maps import CHUNK_ROWS, MAX_RANK, FeatureMaps, fill_feature_rows
from ..jit.compiler import IndexMatrix, Indices, Matrix, Vector, helper, kernel
from ..jit.simd import LANES, add_product, copy_line, set_product
from ..jit.vectors import dot, zero_strips
from ..jit.wide import WIDTH, in_lanes
from .boxes import BLOCK, FEATURES, TERMS, WINDOW, Axes, feature_polynomials

SHORT_SHARE = 2e-6  # of ‖B₀‖: half as many terms are enough for a smaller feature
POLYNOMIALS = np.concatenate([feature_polynomials(TERMS), feature_polynomials(TERMS // 2)])
_CHUNK = 64


def order_by_box(axes: Axes, chosen: Indices) -> tuple[IndexMatrix, Matrix]:
    """List the rows of some variables box after box, with their places."""
    orders, places = np.empty(axes.places.shape, np.int64), np.empty(axes.places.shape)
    fill_box_orders(axes, chosen, orders, places)
    return orders, places


@kernel
def fill_box_orders(axes: Axes, chosen: Indices, orders: IndexMatrix, places: Matrix) -> None:
    for v in chosen:
        place, first = axes.places[v], axes.first_boxes[v]
        ends = np.zeros(axes.starts[v + 1] - axes.starts[v] + 1, np.int64)
        for row in range(place.size):
            ends[int(np.rint(place[row])) - first + 1] += 1
        for box in range(1, ends.size):
            ends[box] += ends[box - 1]
        for row in range(place.size):
            box = int(np.rint(place[row])) - first
            orders[v, ends[box]], places[v, ends[box]] = row, place[row]
            ends[box] += 1


class Featured(NamedTuple):
    """The y sides."""

    values: Matrix
    columns: Indices  # the row of `values` that each is in
    scales: Vector
    widths: IndexMatrix  # each one's large features, then all, in whole cache lines


@kernel
def cross_features(
    orders: IndexMatrix,
    places: Matrix,
    ys: Featured,
    maps: FeatureMaps,
    pairs: IndexMatrix,
    polynomials: Matrix,
    out: Vector,
) -> None:
    """The pairs of one y should come together, as its features are made anew for each run."""
    most, rows = 0, -(-orders.shape[1] // CHUNK_ROWS) * CHUNK_ROWS
    for y in pairs[:, 1]:
        most = max(most, ys.widths[y, 1])
    basis, room = zero_strips(MAX_RANK + 2, CHUNK_ROWS), zero_strips(1, rows * most)[0]
    powers, moved = zero_strips(TERMS, _CHUNK), zero_strips(_CHUNK, most)
    moments, windows = zero_strips(TERMS, most), zero_strips(2 * FEATURES, most).reshape(-1)
    for k in range(len(pairs)):
        order, place, y = orders[pairs[k, 0]], places[pairs[k, 0]], pairs[k, 1]
        large, width = ys.widths[y, 0], ys.widths[y, 1]
        g, window = room[: rows * width], windows[: 2 * FEATURES * width]
        if k == 0 or y != pairs[k - 1, 1]:
            features = g.reshape(rows, width)
            fill_feature_rows(ys.values[ys.columns[y]], ys.scales[y], maps, y, basis, features)
        work = powers, moved, moments, window.reshape(-1, width)
        out[k] = _cross(order, place, g, large, polynomials, work)


@helper
def _cross(
    order: Indices,
    place: Vector,
    g: Vector,
    large: int,
    polynomials: Matrix,
    work: tuple[Matrix, Matrix, Matrix, Matrix],
) -> float:
    powers, moved, moments, window = work
    start, total, width = 0, 0.0, window.shape[1]
    while start < order.size:
        box, stop = np.rint(place[start]), start + 1
        while stop < order.size and np.rint(place[stop]) == box:
            stop += 1
        for top in range(start, stop, _CHUNK):
            n = min(_CHUNK, stop - top)
            _gather(order[top : top + n], g, width, moved)
            _fill_powers(place[top : top + n], box, powers)
            for lane in range(0, width, LANES):
                terms = moments[: TERMS if lane < large else TERMS // 2, lane : lane + LANES]
                if top == start:
                    set_product(terms, powers, moved[:, lane:], n)
                else:
                    add_product(terms, powers, moved[:, lane:], n)
        for lane in range(0, width, LANES):
            basis = polynomials[0 if lane < large else TERMS :].T
            count = TERMS if lane < large else TERMS // 2
            add_product(window[:FEATURES, lane : lane + LANES], basis, moments[:, lane:], count)
        start, step = stop, np.rint(place[stop]) - box if stop < order.size else WINDOW
        total += _slide(window.reshape(-1), width, BLOCK * int(min(step, WINDOW)))
    return total


@helper
def _gather(order: Indices, g: Vector, width: int, moved: Matrix) -> None:
    for lane in range(np.uint64(0), np.uint64(width), np.uint64(LANES)):
        source = g[lane:]
        for row in range(np.uint64(order.size)):
            copy_line(moved[row][lane:], source[np.uint64(order[row] * width) :])


@helper
def _fill_powers(place: Vector, box: float, powers: Matrix) -> None:
    for row in range(place.size):
        powers[1, row] = place[row] - box
    lines, step = in_lanes(powers.reshape(-1, WIDTH)), _CHUNK // WIDTH
    for part in range((place.size + WIDTH - 1) // WIDTH):
        lines[part] = 1.0
        power = first = lines[step + part]
        for k in range(2, TERMS):
            power *= first
            lines[k * step + part] = power


@helper
def _slide(window: Vector, width: int, rows: int) -> float:
    """Drop the first rows of ΦᵀG, which no later box reaches, and return their squares."""
    gone = window[: rows * width]
    total = dot(gone, gone)
    for at in range(0, FEATURES * width, LANES):
        copy_line(window[at:], window[at + gone.size :])
    return total
