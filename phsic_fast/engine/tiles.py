"""Any Gram matrix, produced one cache-sized tile at a time and never stored."""

import math
from typing import NamedTuple

import numpy as np

from .compiler import FrozenMatrix, Indices, Matrix, Vector, helper
from .points import TILE, Points, fill_squared_distances
from .simd import LANES, exponentiate, round_up, set_product
from .variable import LAPLACE, LINEAR, PRECOMPUTED
from .workers import TASK_SECONDS, spans

NO_MATRIX = np.empty((0, 0))
NO_MATRIX.flags.writeable = False


class Gram(NamedTuple):
    """The recipe for entries k(i, j) − `shift` − `offsets[i]` − `offsets[j]`."""

    kind: int
    rows: int
    points: Points
    matrix: FrozenMatrix
    order: Indices
    rate: float  # multiplies the distance in the exponent, or a precomputed entry
    shift: float
    offsets: Vector  # empty when all are zero


class Block(NamedTuple):
    """Part of the lower triangle: rows `top` to `bottom`, columns `left` to `right`."""

    top: int
    bottom: int
    left: int
    right: int


def blocks(rows: int, seconds_per_pair: float) -> list[Block]:
    """Cut the lower triangle into tasks. The cut never depends on the number of threads."""
    side = min(math.sqrt(TASK_SECONDS / seconds_per_pair), rows / 5)
    cuts = spans(rows, max(round_up(int(side), TILE), 4 * TILE))
    return [
        Block(down.start, down.stop, across.start, across.stop)
        for distance in [*range(1, len(cuts)), 0]  # the half-size blocks last, to fill the gaps
        for down, across in zip(cuts[distance:], cuts, strict=False)
    ]


def seconds_per_entry(columns: int) -> float:
    return 1e-9 + 6e-11 * columns


@helper
def tile_height(rows: int, top: int) -> int:
    return min(TILE, (rows - top + LANES - 1) // LANES * LANES)


@helper
def fill_tile(gram: Gram, top: int, left: int, tile: Matrix) -> None:
    """Fill `tile` with the entries below the diagonal, and zeros elsewhere."""
    rows = min(TILE, gram.rows - top)
    if gram.kind == PRECOMPUTED:
        for i in range(rows):
            for j in range(min(TILE, gram.rows - left)):
                tile[i, j] = gram.rate * gram.matrix[gram.order[top + i], gram.order[left + j]]
    elif gram.kind == LINEAR:
        panels = gram.points.plain
        set_product(tile, panels[top // LANES :], panels[left // LANES :], panels.shape[1])
    else:
        fill_squared_distances(gram.points, top, left, tile)
        if gram.kind == LAPLACE:
            for i in range(rows):
                for j in range(tile.shape[1]):
                    tile[i, j] = math.sqrt(tile[i, j])
        exponentiate(tile, tile.size, gram.rate, gram.shift)
    if gram.offsets.size:
        others = gram.offsets[left : left + TILE]
        for i in range(rows):
            own = gram.offsets[top + i]
            for j in range(others.size):
                tile[i, j] -= own + others[j]
    mask_tile(tile, rows, top == left, 0.0)


@helper
def mask_tile(tile: Matrix, rows: int, on_diagonal: bool, value: float) -> None:
    for i in range(0 if on_diagonal else rows, len(tile)):
        line = tile[i][i if i < rows else 0 :]
        for j in range(line.size):
            line[j] = value
