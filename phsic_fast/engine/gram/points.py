"""Rows of several columns, laid out so that a tile of their distances is one SIMD loop."""

import math
from typing import NamedTuple

import numpy as np

from ..jit.compiler import Indices, Matrix, Stack, Vector, helper, kernel
from ..jit.simd import LANES, round_up, set_product, set_squared_distances

TILE = 64

_PRODUCT_FROM_COLUMNS = 16
_TRUSTED_SHARE = 1e-3  # of the largest squared length: a product then keeps 12 digits or more


class Points(NamedTuple):
    """`left`·`right` is ‖x‖² + ‖y‖² − 2x·y, half the arithmetic of the differences.

    It cancels for close rows, so a tile with any result under `floor` is redone from `plain`.
    """

    plain: Stack
    left: Stack
    right: Stack
    floor: float  # infinite when the product is not used


_EMPTY = np.empty((0, 0, 0))
NO_POINTS = Points(_EMPTY, _EMPTY, _EMPTY, math.inf)


def lay_out_points(rows: Matrix, *, for_distances: bool = True) -> Points:
    plain = _to_panels(rows)
    is_wide = for_distances and rows.shape[1] >= _PRODUCT_FROM_COLUMNS
    if is_wide and max(rows.max(), -rows.min()) < 1e150:
        centred = rows - rows.mean(axis=0)
        lengths = np.einsum("ij,ij->i", centred, centred)
        floor = _TRUSTED_SHARE * float(lengths.max())
        if sample_squared_distances(rows, 2048).min() > floor:  # so few tiles are redone
            left = _to_panels(np.column_stack([centred, lengths, np.ones(len(rows))]))
            right = -2 * left
            right[:, -2], right[:, -1] = left[:, -1], left[:, -2]
            return Points(plain, left, right, floor)
    return NO_POINTS._replace(plain=plain)


def _to_panels(rows: Matrix) -> Stack:
    (m, columns), whole = rows.shape, len(rows) // LANES
    panels = np.zeros((round_up(m, TILE) // LANES, columns, LANES))
    by_row = panels.transpose(0, 2, 1)
    by_row[:whole] = rows[: whole * LANES].reshape(whole, LANES, columns)
    by_row[whole : whole + 1, : m % LANES] = rows[whole * LANES :]
    return panels


@helper
def fill_squared_distances(points: Points, top: int, left: int, tile: Matrix) -> None:
    down, across = top // LANES, left // LANES
    if points.floor < math.inf and top != left:
        set_product(tile, points.left[down:], points.right[across:], points.left.shape[1])
        close = 0
        for i in range(len(tile)):
            for j in range(tile.shape[1]):
                close += tile[i, j] < points.floor
        if not close:
            return
    set_squared_distances(tile, points.plain[down:], points.plain[across:], points.plain.shape[1])


def sample_squared_distances(rows: Matrix, count: int) -> Vector:
    out = np.empty(count)
    _sample(rows, np.random.default_rng(0).integers(1, len(rows), count), out)
    return out


@kernel
def _sample(rows: Matrix, steps: Indices, out: Vector) -> None:
    for k in range(out.size):
        i = k * len(rows) // out.size
        a, b = rows[i], rows[i - steps[k]]  # a negative index wraps round
        total = 0.0
        for column in range(a.size):
            total += (a[column] - b[column]) * (a[column] - b[column])
        out[k] = total
