"""Σ(A∘B)² off the diagonal, which lingam's null variance needs."""

import math

import numpy as np

from ...runtime.workers import Workers
from .. import costs
from ..jit.compiler import kernel
from .direct import Centred
from .points import TILE
from .tiles import Block, Gram, blocks, fill_tile, tile_height


def sum_squared_products(x: Centred, y: Centred, workers: Workers) -> float:
    m = x.gram.rows
    # Off the diagonal, A is A₀ − tr A/(m(m − 1)).
    a, b = (
        side.gram._replace(offsets=side.gram.offsets + side.trace / (2 * m * (m - 1)))
        for side in (x, y)
    )
    seconds = costs.tile_entry(a.columns) + costs.tile_entry(b.columns)
    tasks = blocks(m, costs.SUMS_ENTRY + seconds)
    return 2 * math.fsum(
        workers.map(lambda at, _: _sum_block(a, b, at), tasks, seconds * m * m / 2)
    )


@kernel
def _sum_block(a: Gram, b: Gram, block: Block) -> float:
    buffer = np.empty((2, TILE, TILE), np.float64)
    flat = buffer.reshape(2, TILE * TILE)
    total = 0.0
    for top in range(block.top, block.bottom, TILE):
        height = tile_height(a.rows, top)
        for left in range(block.left, min(block.right, top + 1), TILE):
            for side in range(2):
                fill_tile(b if side else a, top, left, buffer[side][:height])
            for k in range(height * TILE):
                product = flat[0, k] * flat[1, k]
                total += product * product
    return total
