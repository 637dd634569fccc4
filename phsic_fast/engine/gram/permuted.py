"""<A₀, B₀> with the rows of y reordered, many times over."""

import numpy as np

from ..jit.compiler import IndexMatrix, Stack, Vector, kernel
from ..jit.simd import LANES
from ..jit.vectors import dot
from .points import TILE, Points, tile_height
from .tiles import Gram, GramBlock, fill_tile


@kernel
def cross_block(a: Gram, b: Gram, block: GramBlock, orders: IndexMatrix) -> Vector:
    """Each tile of A₀ is made once; each order gathers the two tiles' worth of rows it needs."""
    out, buffer = np.zeros(len(orders), np.float64), np.empty((2, TILE, TILE), np.float64)
    flat = buffer.reshape(2, TILE * TILE)
    values = b.points.rows
    panels: Stack = np.zeros((2 * TILE // LANES, values.shape[1], LANES), np.float64)
    points = Points(values, panels, out[:0], panels[:0])
    order, offsets = np.zeros(2 * TILE, np.int64), np.zeros(2 * TILE, np.float64)
    for top in range(block.top, block.bottom, TILE):
        height, rows = tile_height(a.rows, top), min(TILE, a.rows - top)
        for left in range(block.left, min(block.right, top + 1), TILE):
            fill_tile(a, top, left, buffer[0][:height])
            lower = 0 if top == left else TILE
            moved = Gram(
                b.entries, lower + rows, points, b.matrix, order, b.scale, b.shift, offsets
            )
            for k in range(len(orders)):
                for i in range(lower + rows):
                    row = orders[k, left + i if i < lower else top + i - lower]
                    offsets[i], order[i] = b.offsets[row], b.order[row] if b.order.size else 0
                    for c in range(panels.shape[1]):
                        panels[i // LANES, c, i % LANES] = values[row, c]
                fill_tile(moved, lower, 0, buffer[1][:height])
                out[k] += 2 * dot(flat[0][: height * TILE], flat[1])
    return out
