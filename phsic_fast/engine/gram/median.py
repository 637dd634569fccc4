"""The exact median distance between rows of several columns, in O(m) memory.

A sample of pairs brackets the median (Floyd and Rivest 1975). One tiled pass then counts the pairs
below the bracket and collects those inside. If they are too many, what is kept narrows the bracket.
"""

import math

import numpy as np

from ...runtime.workers import Workers
from .. import costs
from ..jit.compiler import Indices, Matrix, Vector, kernel
from ..jit.simd import count_bits, mask_below
from .points import TILE, Points, fill_squared_distances, sample_squared_distances
from .tiles import Block, blocks, mask_tile, tile_height

_KEPT_PER_ROW = 128
_KEPT_AT_LEAST = 1 << 18
_SMALLEST = 5e-324
_MARGIN = 2.0  # times √n, which is four standard errors of a sample's rank


def median_distance(points: Matrix, panels: Points, workers: Workers) -> float:
    """Return the median of the positive distances, or 1 if there are none."""
    m = len(points)
    pairs = m * (m - 1) // 2
    room = max(_KEPT_PER_ROW * m, _KEPT_AT_LEAST)
    low, high, margin = 0.0, math.inf, _MARGIN
    if pairs > 20_000:
        sample = sample_squared_distances(points, min(int(pairs ** (2 / 3)), room))
        low, high = _narrow(sample[sample > 0], 0.5, margin, low, high)
    while True:
        (zeros, below, to_low, inside, to_high), kept = _scan(m, panels, low, high, room, workers)
        if zeros == pairs:
            return 1.0
        ranks = ((pairs + zeros - 1) // 2, (pairs + zeros) // 2)
        wanted = [rank - to_low for rank in ranks if to_low <= rank < to_low + inside]
        if ranks[0] < below or (ranks[1] >= to_high and high < math.inf):
            low, high, margin, room = 0.0, math.inf, 2 * margin, 2 * room
        elif wanted and len(kept) < inside:
            low, high = _narrow(kept, wanted[0] / inside, margin, low, high)
        else:
            middle = [low] * sum(rank < to_low for rank in ranks)
            if wanted:
                kept.partition(wanted[-1])
                middle += [kept[: place + 1].max() for place in wanted]
            return sum(map(math.sqrt, [*middle, high, high][:2])) / 2


def _narrow(
    sample: Vector, quantile: float, margin: float, low: float, high: float
) -> tuple[float, float]:
    spread = margin * math.sqrt(len(sample)) + 1
    lower, upper = int(quantile * len(sample) - spread), int(quantile * len(sample) + spread)
    if upper < len(sample):
        sample.partition(upper)
        sample, high = sample[:upper], float(sample[upper])
    if lower > 0:
        sample.partition(lower)
        low = float(sample[lower])
    return low, high


def _scan(
    m: int, panels: Points, low: float, high: float, room: int, workers: Workers
) -> tuple[list[int], Vector]:
    """Count the pairs around (`low`, `high`), and keep those inside, thinned to fit `room`."""

    def scan(block: Block, _: Workers) -> tuple[Indices, Vector]:
        counts = np.zeros(5, np.int64)
        inside = np.empty((block.bottom - block.top + TILE) * (block.right - block.left + TILE))
        _scan_block(panels, m, block, low, high, counts, inside)
        return counts, inside[: counts[3]].copy()

    seconds = costs.tile_entry(panels.plain.shape[1])
    totals, share, size = np.zeros(5, np.int64), 1.0, 0
    kept: list[Vector] = []
    for counts, inside in workers.map(scan, blocks(m, seconds), seconds * m * m / 2):
        totals += counts
        kept.append(_thinned(inside, share))
        size += len(kept[-1])
        if size > room:
            kept, share = [_thinned(np.concatenate(kept), 0.5)], share / 2
            size = len(kept[0])
    return totals.tolist(), np.concatenate(kept)


def _thinned(values: Vector, share: float) -> Vector:
    # At random: every k-th value would keep the same few rows of each tile.
    if share == 1:
        return values
    return values[np.random.default_rng(len(values)).random(len(values), np.float32) < share]


@kernel
def _scan_block(
    panels: Points, m: int, block: Block, low: float, high: float, counts: Indices, inside: Vector
) -> None:
    """Count the squared distances that are 0, below `low`, up to it, inside, and up to `high`."""
    buffer = np.empty((TILE, TILE), np.float64)
    zeros = below = at_low = at_high = kept = 0
    one, past_high = np.uint64(1), np.nextafter(high, math.inf)
    for top in range(block.top, block.bottom, TILE):
        tile = buffer[: tile_height(m, top)]
        for left in range(block.left, min(block.right, top + 1), TILE):
            fill_squared_distances(panels, top, left, tile)
            mask_tile(tile, min(TILE, m - top), top == left, math.nan)
            for i in range(len(tile)):
                line = tile[i]
                under = mask_below(line, max(low, _SMALLEST))
                zeros += count_bits(mask_below(line, _SMALLEST))
                below += count_bits(under)
                hits = mask_below(line, past_high) & ~under
                while hits:
                    value = inside[kept] = line[count_bits(~hits & (hits - one))]
                    at_low += value == low
                    at_high += (value == high) & (value != low)
                    kept += (value != low) & (value != high)
                    hits &= hits - one
    counts[0], counts[1], counts[2] = zeros, below, below + at_low
    counts[3], counts[4] = kept, below + at_low + kept + at_high
