"""The exact median distance between rows of several columns, in O(m) memory.

A sample of pairs brackets the median. One tiled pass then counts the pairs below the bracket and
collects those inside. If they are too many to keep, what is kept narrows the bracket.
"""

import math

import numpy as np

from .compiler import Indices, Matrix, Stack, Vector, kernel
from .simd import LANES, set_squared_distances, to_bits
from .tiles import TILE, Block, blocks, mask_tile, seconds_per_entry, tile_height
from .workers import Workers

_KEPT_PER_ROW = 128
_KEPT_AT_LEAST = 1 << 18
_MARGIN = 2.0  # times √n, which is four standard errors of a sample's rank


def sample_squared_distances(points: Matrix, count: int) -> Vector:
    sample = np.empty(count)
    _sample(points, sample)
    return sample


def median_distance(points: Matrix, panels: Stack, workers: Workers) -> float:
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
        if ranks[0] < below or ranks[1] >= to_high:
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
    m: int, panels: Stack, low: float, high: float, room: int, workers: Workers
) -> tuple[list[int], Vector]:
    """Count the pairs around (`low`, `high`), and keep those inside, thinned to fit `room`."""

    def scan(block: Block, _: Workers) -> tuple[Indices, Vector]:
        counts = np.zeros(5, np.int64)
        inside = np.empty((block.bottom - block.top + TILE) * (block.right - block.left + TILE))
        _scan_block(panels, m, block, low, high, counts, inside)
        return counts, inside[: counts[3]].copy()

    seconds = seconds_per_entry(panels.shape[1])
    totals, stride, size = np.zeros(5, np.int64), 1, 0
    kept: list[Vector] = []
    for counts, inside in workers.map(scan, blocks(m, seconds), seconds * m * m / 2):
        totals += counts
        kept.append(inside[::stride].copy() if stride > 1 else inside)
        size += len(kept[-1])
        if size > room:
            kept, stride = [np.concatenate(kept)[::2].copy()], 2 * stride
            size = len(kept[0])
    return totals.tolist(), np.concatenate(kept)


@kernel
def _sample(points: Matrix, out: Vector) -> None:
    m, state, i = len(points), 1, 0
    for k in range(out.size):
        state = (state * 6364136223846793005 + 1442695040888963407) & 0x7FFFFFFFFFFFFFFF
        i = i + 1 if i + 1 < m else 0
        j = (state >> 32) * (m - 1) >> 31
        j += j >= i
        total = 0.0
        for column in range(points.shape[1]):
            difference = points[i, column] - points[j, column]
            total += difference * difference
        out[k] = total


@kernel
def _scan_block(
    panels: Stack, m: int, block: Block, low: float, high: float, counts: Indices, inside: Vector
) -> None:
    """Count the squared distances that are 0, < low, ≤ low, strictly inside, and ≤ high."""
    buffer = np.empty((TILE, TILE), np.float64)
    zeros = below = to_low = to_high = 0
    # Positive doubles order like their bits, so one unsigned comparison tests both ends.
    first = to_bits(low) + np.uint64(1)
    width, kept = to_bits(high) - first if high > low else np.uint64(0), np.uint64(0)
    for top in range(block.top, block.bottom, TILE):
        tile = buffer[: tile_height(m, top)]
        for left in range(block.left, min(block.right, top + 1), TILE):
            a, b = panels[top // LANES :], panels[left // LANES :]
            set_squared_distances(tile, a, b, panels.shape[1])
            mask_tile(tile, min(TILE, m - top), top == left, math.nan)
            values = tile.reshape(tile.size)
            for k in range(values.size):
                zeros += values[k] == 0
                below += values[k] < low
                to_low += values[k] <= low
                to_high += values[k] <= high
            for k in range(values.size):
                inside[kept] = values[k]
                kept += np.uint64(to_bits(values[k]) - first < width)
    counts[0], counts[1], counts[2], counts[3], counts[4] = zeros, below, to_low, kept, to_high
