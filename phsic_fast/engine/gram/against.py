"""<A₀, B₀> for many scalars against one variable, whose tiles are made once for them all.

B₀ is centred and has no trace, so each scalar's plain entries will do.
"""

import math

import numpy as np

from ...runtime.workers import Workers
from .. import costs
from ..jit.compiler import Matrix, Vector, kernel
from ..jit.simd import round_up
from ..jit.vectors import dot
from ..summaries import Summaries
from ..variable import LINEAR, Form
from .direct import Centred
from .entries import Entries, apply_profile, entries_of
from .points import TILE, tile_height
from .tiles import Gram, GramBlock, blocks, fill_tile


def cross_against(
    form: Form, values: Matrix, summaries: Summaries, other: Centred, workers: Workers
) -> Vector:
    count, m = values.shape
    padded = np.zeros((count, round_up(m, TILE)))
    padded[:, :m] = values
    scales, means = summaries["scale"].copy(), 1 - summaries["trace"] / (m - 1)
    seconds = costs.tile_entry(other.gram.columns) + count * costs.TILE_ENTRY

    def cross(block: GramBlock, _: Workers) -> Vector:
        return _cross_block(entries_of(form), padded, scales, means, other.gram, block)

    on_diagonal = np.square(values) @ other.diagonal if form.code == LINEAR else np.zeros(count)
    return sum(workers.map(cross, blocks(m, seconds), seconds * m * m / 2), on_diagonal)


@kernel
def _cross_block(
    entries: Entries, values: Matrix, scales: Vector, means: Vector, other: Gram, block: GramBlock
) -> Vector:
    out, buffer = np.zeros(len(values), np.float64), np.empty((2, TILE, TILE), np.float64)
    flat = buffer.reshape(2, TILE * TILE)
    for top in range(block.top, block.bottom, TILE):
        height = tile_height(other.rows, top)
        for left in range(block.left, min(block.right, top + 1), TILE):
            fill_tile(other, top, left, buffer[0][:height])
            for v in range(len(values)):
                down, across, tile = values[v][top:], values[v][left:], buffer[1]
                for i in range(height):
                    value, scale = down[i], scales[v]
                    for j in range(tile.shape[1]):
                        distance = math.fabs(value - across[j]) * scale
                        tile[i, j] = value * across[j] if entries.code == LINEAR else distance
                if entries.code != LINEAR:
                    apply_profile(entries, tile, height * TILE, False, 1.0, means[v])
                out[v] += 2 * dot(flat[0][: height * TILE], flat[1])
    return out
