"""<A, B> = ‖ΦᵀG‖², for any scalar x in boxes and a scalar y that has few features G.

Only x is expanded, so the rows enter through the moments of G in each of x's boxes. Once y's
features are made, a pair costs a third of what the whole expansion does.
"""

import numpy as np

from ..jit.compiler import IndexMatrix, Indices, Matrix, Stack, Vector, helper, kernel
from ..jit.simd import LANES, add_product, copy_line, set_product
from ..jit.vectors import dot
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
    powers, moved = np.ones((TERMS, _CHUNK), np.float64), np.empty((_CHUNK, most), np.float64)
    moments = np.empty((TERMS, most), np.float64)
    window = np.zeros((2 * FEATURES, most), np.float64)
    flat = window.reshape(window.size)
    for k in range(len(pairs)):
        order, place, g = orders[pairs[k, 0]], places[pairs[k, 0]], features[pairs[k, 1]]
        large, width = widths[pairs[k, 1], 0], widths[pairs[k, 1], 1]
        start, total = 0, 0.0
        while start < order.size:
            box, first = np.rint(place[start]), start
            while start < order.size and np.rint(place[start]) == box:
                n = _gather(order[start:], place[start:], box, g, width, powers, moved)
                for lane in range(0, width, LANES):
                    terms = moments[: TERMS if lane < large else TERMS // 2, lane : lane + LANES]
                    if start == first:
                        set_product(terms, powers, moved[:, lane:], n)
                    else:
                        add_product(terms, powers, moved[:, lane:], n)
                start += n
            for lane in range(0, width, LANES):
                basis = polynomials[0 if lane < large else TERMS :].T
                count = TERMS if lane < large else TERMS // 2
                add_product(window[:FEATURES, lane : lane + LANES], basis, moments[:, lane:], count)
            step = np.rint(place[start]) - box if start < order.size else WINDOW
            total += _slide(flat, most, BLOCK * int(min(step, WINDOW)))
        out[k] = total


@helper
def _gather(
    order: Indices, place: Vector, box: float, g: Matrix, width: int, powers: Matrix, moved: Matrix
) -> int:
    """Copy the features of the next rows in a box, write their powers, and count them."""
    n = 0
    while n < min(_CHUNK, order.size) and np.rint(place[n]) == box:
        powers[1, n], source, target = place[n] - box, g[np.uint64(order[n])], moved[n]
        for lane in range(np.uint64(0), np.uint64(width), np.uint64(LANES)):
            copy_line(target[lane:], source[lane:])
        n += 1
    for k in range(2, TERMS):
        for row in range(n):
            powers[k, row] = powers[k - 1, row] * powers[1, row]
    return n


@helper
def _slide(window: Vector, width: int, rows: int) -> float:
    """Drop the first rows of ΦᵀG, which no later box reaches, and return their squares."""
    gone = window[: rows * width]
    total = dot(gone, gone)
    for at in range(0, FEATURES * width, LANES):
        copy_line(window[at:], window[at + gone.size :])
    return total
