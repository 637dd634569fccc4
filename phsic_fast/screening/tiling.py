"""Cut the pairs of a table into tiles whose sides each hold one kind of column."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine import triangles
from ..engine.compiler import IndexMatrix, Indices
from ..engine.limits import require_affordable
from ..engine.workers import Workers
from . import gaps
from .crossing import tile_seconds
from .profile import Profile
from .pruning import TOLERANCES, pruned_seconds
from .table import Table

_FACTOR_SIDE = 1024
_GAP_TILE_SECONDS = 0.05
_GAP_TILE_CELLS = 1 << 20


class Tile(NamedTuple):
    """All pairs of `xs` and `ys`; if `xs is ys`, those above the diagonal."""

    xs: Indices
    ys: Indices
    has_gaps: bool

    @property
    def size(self) -> int:
        count = len(self.xs)
        return count * (count - 1) // 2 if self.xs is self.ys else count * len(self.ys)

    def mask(self) -> NDArray[np.bool_]:
        every = np.ones((len(self.xs), len(self.ys)), bool)
        return np.triu(every, 1) if self.xs is self.ys else every

    def pairs(self, i: Indices, j: Indices) -> IndexMatrix:
        """Return the columns at some places of the tile, the earlier one first."""
        x, y = self.xs[i], self.ys[j]
        return np.column_stack([np.minimum(x, y), np.maximum(x, y)])


def count_pairs(size: int, split: int | None) -> int:
    """Count all pairs of `size` columns, or those across `split`."""
    return size * (size - 1) // 2 if split is None else split * (size - split)


def partners(size: int, split: int | None) -> float:
    return count_pairs(size, split) / size


def require_affordable_gaps(
    table: Table, split: int | None, repeats: int, workers: Workers
) -> None:
    complete = ~table.has_gaps
    count = count_pairs(table.size, split) - count_pairs(
        int(complete.sum()), None if split is None else int(complete[:split].sum())
    )
    require_affordable(
        count * repeats * gaps.seconds_each(table, set(table.kinds.tolist())),
        workers,
        f"{table.has_gaps.sum():,} columns have missing values, so {count:,} pairs each need "
        "their own rows and bandwidths. That",
        "Drop or fill in the incomplete rows or columns, or screen against a target.",
    )


def plan_tiles(profiles: list[Profile], split: int | None, threads: int) -> list[Tile]:
    table, groups = profiles[0].table, [group for profile in profiles for group in profile.groups]
    # Columns in one class are multiplied the same way; class −1 has gaps.
    factored = np.ones(table.size, bool)
    for group in groups:
        if group.wants_factors:
            factored &= group.has_features.reshape(-1, table.size).all(axis=0)
    classes = np.where(table.has_gaps, -1, 2 * table.kinds + factored)
    columns = np.arange(table.size)
    sides = [columns] if split is None else [columns[:split], columns[split:]]
    members = [[side[classes[side] == c] for c in np.unique(classes[side])] for side in sides]

    widest = _FACTOR_SIDE if any(g.wants_factors for g in groups) else triangles.MAX_COLUMNS
    if table.rows > 1000:  # a side's coarse features take about 12 bytes a cell
        widest = min(widest, max(64, int(table.bytes_per_row / 16)))
    width = min(widest, max(64, -(-table.size // max(3, int((4 * threads) ** 0.5)))))
    each = gaps.seconds_each(table, set(table.kinds.tolist()))
    gap_pairs = max(1, min(int(_GAP_TILE_SECONDS / each), _GAP_TILE_CELLS // table.rows))

    tiles = []
    for position, xs in enumerate(members[0]):
        for ys in members[1] if split is not None else members[0][position:]:
            has_gaps = bool(table.has_gaps[xs[0]] or table.has_gaps[ys[0]])
            if not has_gaps:
                steps = width, width
            elif xs is ys:
                steps = (int(gap_pairs**0.5),) * 2
            else:
                down = min(len(xs), max(int(gap_pairs**0.5), gap_pairs // len(ys)))
                steps = down, gap_pairs // down
            left = np.array_split(xs, -(-len(xs) // steps[0]))
            right = left if xs is ys else np.array_split(ys, -(-len(ys) // steps[1]))
            tiles += [
                Tile(a, b, has_gaps)
                for k, a in enumerate(left)
                for b in right[k if xs is ys else 0 :]
            ]
    # Half tiles go last, where they fill the threads' idle time.
    return sorted(tiles, key=lambda tile: tile.xs is tile.ys)


def tile_costs(profile: Profile, tiles: list[Tile], pruning: bool) -> list[float]:
    """Estimate each tile's core-seconds, from one tile of each shape and class."""
    table, known = profile.table, {}

    def cost(tile: Tile) -> float:
        if tile.has_gaps:
            return gaps.seconds_each(table, set(table.kinds.tolist())) * tile.size
        seconds = 3e-8 * tile.size
        for group in profile.groups:
            exact = min(tile_seconds(group, tile.xs, tile.ys).values())
            pruned = pruned_seconds(group, tile.xs, tile.ys, TOLERANCES[3]) if pruning else np.inf
            seconds += min(exact, pruned) / (2 if tile.xs is tile.ys else 1)
        return seconds

    costs = []
    for tile in tiles:
        ends = [tile.xs[0], tile.ys[0]]
        kinds = (*table.kinds[ends].tolist(), *profile.groups[0].has_features[ends].tolist())
        shape = (len(tile.xs), len(tile.ys), tile.xs is tile.ys, tile.has_gaps, kinds)
        if shape not in known:
            known[shape] = cost(tile) + 1e-4
        costs.append(known[shape])
    return costs
