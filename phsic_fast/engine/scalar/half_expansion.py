"""<A, B> = ‖ΦᵀG‖², for any scalar x in boxes and a scalar y that has few features G.

Only x is expanded, so the rows enter through the moments of G in each of x's boxes. Once y's
features are made, a pair costs a third of what the whole expansion does.
"""

from typing import Any

import numpy as np

from ..jit.compiler import IndexMatrix, Indices, Matrix, Stack, Vector, helper, kernel
from ..jit.lanes import WIDTH, clear, in_lanes
from ..jit.simd import LANES, add_product, add_wide_product, copy_line
from ..jit.vectors import dot, zero_strips
from .boxes import BLOCK, FEATURES, TERMS, WINDOW, Axes, feature_polynomials

SHORT_SHARE = 2e-6  # of ‖B₀‖: half as many terms are enough for a smaller feature
POLYNOMIALS = np.concatenate([feature_polynomials(TERMS), feature_polynomials(TERMS // 2)])
_CHUNK, _HALF = 160, TERMS // 2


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


@kernel
def cross_features(
    orders: IndexMatrix,
    places: Matrix,
    features: Stack,
    widths: IndexMatrix,
    pairs: IndexMatrix,
    polynomials: Matrix,
    out: Vector,
) -> None:
    """`features` is [y, row, feature]; `widths` counts each y's large features, then all."""
    most = features.shape[2]
    powers = zero_strips(TERMS, _CHUNK)
    moments, room = zero_strips(TERMS, most), zero_strips(2 * FEATURES, most).reshape(-1)
    for k in range(len(pairs)):
        order, place, g = orders[pairs[k, 0]], places[pairs[k, 0]], features[pairs[k, 1]]
        large, width = widths[pairs[k, 1], 0], widths[pairs[k, 1], 1]
        window, start, total = room[: 2 * FEATURES * width].reshape(2 * FEATURES, width), 0, 0.0
        while start < order.size:
            box, stop = np.rint(place[start]), start + 1
            while stop < order.size and np.rint(place[stop]) == box:
                stop += 1
            clear(moments)
            for top in range(start, stop, _CHUNK):
                rows = order[top : min(top + _CHUNK, stop)]
                _fill_powers(place[top : top + rows.size], box, powers)
                _add(moments[:_HALF, :width], powers, g, rows)
                _add(moments[_HALF:, :large], powers[_HALF:], g, rows)
            _add(window[:FEATURES, :large], polynomials[:TERMS].T, moments, TERMS)
            _add(window[:FEATURES, large:], polynomials[TERMS:].T, moments[:, large:], _HALF)
            start, step = stop, np.rint(place[stop]) - box if stop < order.size else WINDOW
            total += _slide(room, width, BLOCK * int(min(step, WINDOW)))
        out[k] = total


@helper
def _add(out: Matrix, a: Matrix, b: Matrix, rows: Any) -> None:
    wide = out.shape[1] & -2 * LANES
    add_wide_product(out[:, :wide], a, b, rows)
    add_product(out[:, wide:], a, b[:, wide:], rows)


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
