"""Cut the pairs of a table into tiles, and estimate their cost, from outlines of the blocks."""

import functools
import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine import costs
from ..engine.batch import Shape
from ..engine.jit.compiler import IndexMatrix, Indices
from ..engine.planner import alone_seconds, tile_seconds
from ..engine.variable import Form
from ..runtime.limits import require_affordable
from ..runtime.workers import TASK_SECONDS, Workers
from .blocks import Block
from .pruning import TYPICAL_TOLERANCE, pruned_features, pruned_seconds
from .table import Table

_GAP_TILE_CELLS = 1 << 20


class Part(NamedTuple):
    """Columns of a block that are all multiplied in the same way."""

    block: int
    chosen: Indices
    first_position: int
    form: Form
    shapes: tuple[tuple[Shape, int | None], ...]  # by group, with its pruned features; none if gaps


class TilePlan(NamedTuple):
    """All pairs of two parts; on the diagonal, those above it."""

    x_block: int
    xs: Indices
    y_block: int
    ys: Indices
    is_diagonal: bool
    seconds: float

    def sides(self, x: Block, y: Block) -> "Sides":
        left = x.take(self.xs)
        return Sides(left, left if self.is_diagonal else y.take(self.ys), self.is_diagonal)


class Sides(NamedTuple):
    x: Block
    y: Block
    is_diagonal: bool

    @property
    def has_gaps(self) -> bool:
        return not (self.x.batches and self.y.batches)

    def mask(self) -> NDArray[np.bool_]:
        every = np.ones((len(self.x.columns), len(self.y.columns)), bool)
        return np.triu(every, 1) if self.is_diagonal else every

    def positions(self, i: Indices, j: Indices) -> IndexMatrix:
        return np.column_stack([self.x.positions[i], self.y.positions[j]])


def count_pairs(size: int, split: int | None) -> int:
    """Count all pairs of `size` columns, or those across `split`."""
    return size * (size - 1) // 2 if split is None else split * (size - split)


def outline(number: int, block: Block) -> list[Part]:
    """Part a block's columns that have factors from any that would slow them down."""
    is_factored = np.ones(len(block.columns), bool)
    for groups in block.batches + (block.ranked.batches if block.ranked else []):
        for batch in groups:
            is_factored &= batch.factors.exist | (batch.factors.tails.size == 0)
    parts = []
    for chosen in filter(len, map(np.flatnonzero, (~is_factored, is_factored))):
        groups = block.take(chosen).batches[0] if block.batches else []
        shapes = tuple((own.shape, pruned_features(own, TYPICAL_TOLERANCE)) for own in groups)
        parts.append(Part(number, chosen, int(block.positions[0]), block.form, shapes))
    return parts


def require_affordable_gaps(
    table: Table, split: int | None, repeats: int, workers: Workers
) -> None:
    whole = ~table.has_gaps
    count = count_pairs(table.size, split) - count_pairs(
        int(whole.sum()), None if split is None else int(whole[:split].sum())
    )
    forms = {kernel.form for kernel in set(table.kernels)}
    require_affordable(
        count * repeats * max(_pair_seconds(table.group_sizes, form, form) for form in forms),
        workers,
        f"{table.has_gaps.sum():,} columns have missing values, so {count:,} pairs each need "
        "their own rows and bandwidths. That",
        "Drop or fill in the incomplete rows or columns, or screen against a target.",
    )


def plan_tiles(table: Table, parts: list[Part], split: int | None, pruning: bool) -> list[TilePlan]:
    if split is None:
        meetings = itertools.combinations_with_replacement(range(len(parts)), 2)
    else:
        left = sum(part.first_position < split for part in parts)
        meetings = itertools.product(range(left), range(left, len(parts)))  # type: ignore[assignment]
    tiles = []
    for a, b in meetings:
        x, y = parts[a], parts[b]
        if x.shapes and y.shapes:
            seconds = _tile_seconds(table, x, y, pruning) / (2 if a == b else 1)
            tiles.append(TilePlan(x.block, x.chosen, y.block, y.chosen, a == b, seconds))
        else:
            tiles += _gap_tiles(table, x, y, a == b)
    # Half tiles go last, where they fill the threads' idle time.
    return sorted(tiles, key=lambda tile: tile.is_diagonal)


def _tile_seconds(table: Table, x: Part, y: Part, pruning: bool) -> float:
    seconds = costs.SCREENED_TILE + costs.SCREENED_PAIR * len(x.chosen) * len(y.chosen)
    groups = zip(table.group_sizes, x.shapes, y.shapes, strict=True)
    for rows, (a, a_pruned), (b, b_pruned) in groups:
        pruned = pruned_seconds(rows, a.size + b.size, a_pruned if pruning else None, b_pruned)
        seconds += min(tile_seconds(rows, a, b), pruned)
    return seconds


def _gap_tiles(table: Table, x: Part, y: Part, is_diagonal: bool) -> list[TilePlan]:
    """Pairs with gaps are slow, so their tiles are small."""
    each = _pair_seconds(table.group_sizes, x.form, y.form)
    pairs = max(1, min(int(5 * TASK_SECONDS / each), _GAP_TILE_CELLS // table.rows))
    down = min(len(x.chosen), max(int(pairs**0.5), 0 if is_diagonal else pairs // len(y.chosen)))
    left = np.array_split(x.chosen, -(-len(x.chosen) // down))
    right = left if is_diagonal else np.array_split(y.chosen, -(-len(y.chosen) // (pairs // down)))
    tiles = []
    for (i, xs), (j, ys) in itertools.product(enumerate(left), enumerate(right)):
        if not (is_diagonal and j < i):
            is_half = is_diagonal and i == j
            seconds = each * len(xs) * len(ys) / (2 if is_half else 1)
            tiles.append(TilePlan(x.block, xs, y.block, ys, is_half, seconds))
    return tiles


@functools.lru_cache(8)
def _pair_seconds(group_sizes: tuple[int, ...], x: Form, y: Form) -> float:
    return sum(alone_seconds(rows, x, y) for rows in group_sizes)
