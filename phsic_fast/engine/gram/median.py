"""The exact median distance between rows of several columns, in O(m) memory.

A sample of pairs brackets the median (Floyd and Rivest 1975). One tiled pass then counts the pairs
below the bracket and collects those inside. If they are too many, what is kept narrows the bracket.
On a plane the rows are first put in compact tiles, so that most tiles lie wholly outside it.
"""

import math

import numpy as np

from ...runtime.limits import require_affordable, require_quadratic
from ...runtime.workers import Workers, spans
from .. import costs
from ..jit.compiler import Indices, Matrix, Stack, Vector, helper, kernel
from ..jit.simd import LANES, count_bits, mask_below
from ..jit.vectors import zero_strips
from .points import (
    TILE,
    Points,
    fill_squared_distances,
    lay_out_points,
    sample_squared_distances,
    tile_height,
)
from .tiles import GramBlock, blocks, mask_tile

_KEPT_PER_ROW = 128
_KEPT_AT_LEAST, _KEPT_AT_MOST = 1 << 18, 1 << 25
_COMPACT_FROM = 3000
_SMALLEST = 5e-324
_HITS_AT_ONCE = 4
_MARGIN = 2.0  # times √n, which is four standard errors of a sample's rank


def median_distance(points: Matrix, workers: Workers, panels: Points | None = None) -> float:
    """Return the median of the positive distances, or 1 if there are none."""
    m = len(points)
    boxes: Stack = np.empty((0, 2, 0))
    if points.shape[1] <= 2 and m > _COMPACT_FROM:
        seconds = costs.PLANE_MEDIAN * m**1.5 + costs.SKIPPED_TILE * (m / TILE) ** 2
        job = f"Finding the median distance between {m:,} rows"
        require_affordable(seconds, workers, job, "Pass a bandwidth, or a sample of the rows.")
        points, panels = _in_compact_tiles(points), None
        tiles = np.arange(0, m, TILE)
        boxes = np.stack([end.reduceat(points, tiles) for end in (np.minimum, np.maximum)], axis=1)
    else:
        require_quadratic(m, costs.tile_entry(points.shape[1]), workers)
    panels = panels or lay_out_points(points, workers)
    pairs = m * (m - 1) // 2
    room = min(max(_KEPT_PER_ROW * m, _KEPT_AT_LEAST), _KEPT_AT_MOST)
    low, high, margin = 0.0, math.inf, _MARGIN
    if pairs > 20_000:
        sample = sample_squared_distances(panels, min(int(pairs ** (2 / 3)), room))
        low, high = _narrow(sample[sample > 0], 0.5, margin, low, high)
    while True:
        counts, kept = _scan(m, panels, boxes, low, high, room, workers)
        zeros, below, to_low, inside, to_high = counts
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


def _in_compact_tiles(points: Matrix) -> Matrix:
    """Sort into strips by one column, and each strip by the other (Leutenegger et al. 1997)."""
    points = points[np.lexsort(points.T[::-1])]
    for strip in spans(len(points), TILE * math.isqrt(len(points) // TILE)):
        points[strip] = points[strip][np.lexsort(points[strip].T)]
    return np.asarray(points)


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
    m: int, panels: Points, boxes: Stack, low: float, high: float, room: int, workers: Workers
) -> tuple[list[int], Vector]:
    """Count the pairs around (`low`, `high`), and keep those inside, thinned to fit `room`."""

    def scan(block: GramBlock, _: Workers) -> tuple[Indices, Vector]:
        counts = np.zeros(5, np.int64)
        inside = np.empty((block.bottom - block.top + TILE) * (block.right - block.left + TILE))
        _scan_block(panels, boxes, m, block, low, high, counts, inside)
        return counts, inside[: counts[3]].copy()

    seconds = costs.tile_entry(panels.panels.shape[1])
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
    panels: Points,
    boxes: Stack,
    m: int,
    block: GramBlock,
    low: float,
    high: float,
    counts: Indices,
    inside: Vector,
) -> None:
    """Count the squared distances that are 0, below `low`, up to it, inside, and up to `high`."""
    buffer = zero_strips(TILE, TILE)
    zeros = below = at_low = at_high = kept = 0
    one, past_high = np.uint64(1), np.nextafter(high, math.inf)
    for top in range(block.top, block.bottom, TILE):
        tile = buffer[: tile_height(m, top)]
        for left in range(block.left, min(block.right, top + 1), TILE):
            if len(boxes) and top != left:
                least, most = _squared_range(boxes[top // TILE], boxes[left // TILE])
                count = min(TILE, m - top) * TILE
                if _is_point(boxes[top // TILE]) and _is_point(boxes[left // TILE]):
                    fill_squared_distances(panels, top, left, buffer[:LANES])
                    least = most = buffer[0, 0]
                    if most in (0.0, low, high):
                        zeros, below = zeros + count * (most == 0), below + count * (most == 0)
                        at_low += count * (most == low and most > 0)
                        at_high += count * (most == high and most != low)
                        continue
                if least > high or (least > _SMALLEST and most < low):
                    below += count * (most < low)
                    continue
            fill_squared_distances(panels, top, left, tile)
            mask_tile(tile, min(TILE, m - top), top == left, math.nan)
            for i in range(len(tile)):
                line = tile[i]
                under = mask_below(line, max(low, _SMALLEST))
                zeros += count_bits(mask_below(line, _SMALLEST))
                below += count_bits(under)
                hits = mask_below(line, past_high) & ~under
                # Most lines have a hit or two, and a branch for each would often be mispredicted.
                place, kept = kept, kept + count_bits(hits)
                while True:
                    for _ in range(_HITS_AT_ONCE):
                        inside[place] = line[count_bits(~hits & (hits - one)) & (TILE - 1)]
                        place, hits = place + 1, hits & (hits - one)
                    if not hits:
                        break
    found, kept = kept, 0
    for at in range(found):
        value = inside[kept] = inside[at]
        at_low += value == low
        at_high += (value == high) & (value != low)
        kept += (value != low) & (value != high)
    counts[0], counts[1], counts[2] = zeros, below, below + at_low
    counts[3], counts[4] = kept, below + at_low + kept + at_high


@helper
def _is_point(box: Matrix) -> bool:
    return bool(box[0, 0] == box[1, 0] and box[0, -1] == box[1, -1])


@helper
def _squared_range(a: Matrix, b: Matrix) -> tuple[float, float]:
    """Bound the squared distances between two boxes, with room for rounding."""
    least = most = 0.0
    for column in range(a.shape[1]):
        near = max(a[0, column] - b[1, column], b[0, column] - a[1, column], 0.0)
        far = max(a[1, column] - b[0, column], b[1, column] - a[0, column])
        least, most = least + near * near, most + far * far
    return least * (1 - 1e-12), most * (1 + 1e-12)
