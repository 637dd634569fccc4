"""Any Gram matrix, produced one cache-sized tile at a time and never stored."""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.workers import TASK_SECONDS, spans
from ..jit.compiler import FrozenMatrix, Indices, Matrix, Vector, frozen, helper
from ..jit.simd import round_up
from ..variable import LINEAR, PRECOMPUTED
from .entries import Entries, apply_profile
from .points import TILE, Points, fill_products, fill_squared_distances

NO_MATRIX = frozen(np.empty((0, 0)))


class Gram(NamedTuple):
    """All that is needed to compute the entries k(i, j) − `shift` − `offsets[i]` − `offsets[j]`."""

    entries: Entries
    rows: int
    points: Points
    matrix: FrozenMatrix
    order: Indices
    scale: float  # multiplies a distance, or a precomputed entry
    shift: float
    offsets: Vector  # empty when all are zero

    @property
    def columns(self) -> int:
        """Those that each tile is computed from, which are none if it is fetched."""
        return int(self.points.panels.shape[1])


class GramBlock(NamedTuple):
    """Part of the lower triangle: rows `top` to `bottom`, columns `left` to `right`."""

    top: int
    bottom: int
    left: int
    right: int


def blocks(rows: int, seconds_per_pair: float) -> list[GramBlock]:
    """Cut the lower triangle into tasks. The cut never depends on the number of threads."""
    side = min(math.sqrt(TASK_SECONDS / seconds_per_pair), rows / 5)
    cuts = spans(rows, max(round_up(int(side), TILE), 4 * TILE))
    return [
        GramBlock(down.start, down.stop, across.start, across.stop)
        for distance in [*range(1, len(cuts)), 0]  # the half-size blocks last, for idle threads
        for down, across in zip(cuts[distance:], cuts, strict=False)
    ]


@helper
def fill_tile(gram: Gram, top: int, left: int, tile: Matrix) -> None:
    """Fill `tile` with the entries below the diagonal, and zeros elsewhere."""
    rows = min(TILE, gram.rows - top)
    if gram.entries.code == PRECOMPUTED:
        for i in range(rows):
            for j in range(min(TILE, gram.rows - left)):
                tile[i, j] = gram.scale * gram.matrix[gram.order[top + i], gram.order[left + j]]
    elif gram.entries.code == LINEAR:
        fill_products(gram.points, top, left, tile)
    else:
        fill_squared_distances(gram.points, top, left, tile)
        apply_profile(gram.entries, tile, tile.size, True, gram.scale, gram.shift)
    if gram.offsets.size:
        others = gram.offsets[left : left + TILE]
        for i in range(rows):
            offset = gram.offsets[top + i]
            for j in range(others.size):
                tile[i, j] -= offset + others[j]
    mask_tile(tile, rows, top == left, 0.0)


@helper
def mask_tile(tile: Matrix, rows: int, on_diagonal: bool, value: float) -> None:
    for i in range(0 if on_diagonal else rows, len(tile)):
        line = tile[i][i if i < rows else 0 :]
        for j in range(line.size):
            line[j] = value
