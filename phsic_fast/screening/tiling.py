"""Cut the pairs of a table into tiles, and estimate their cost, from outlines of the blocks."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine import costs
from ..engine.batch import Shape
from ..engine.jit.compiler import IndexMatrix, Indices
from ..engine.planner import listed_seconds, tile_seconds
from ..engine.shared_rows import shared_seconds, shared_tile_seconds
from ..engine.summarise import summary_seconds
from ..inputs.options import MIN_ROWS
from ..null.score import ONE_SCALE
from ..runtime.workers import spans
from .blocks import Block, Needs, Traits
from .pruning import pruned_seconds, pruning_rank
from .table import Table

_SLOW_SECONDS = 1.0
_COUNTED_ROWS = 4096


class Part(NamedTuple):
    """Columns of a block that are all multiplied in the same way."""

    block: int
    chosen: Indices
    first_position: int
    has_gaps: bool
    shapes: list[list[tuple[Shape, float | None]]]  # [narrowing][group], with its `pruning_rank`
    traits: Traits

    def seconds(self, table: Table) -> float:
        """Estimate what summarising them took."""
        viewing = table.adjustment.column_seconds if table.adjustment else 0.0
        return len(self.chosen) * viewing + len(self.chosen) * sum(
            summary_seconds(shape.form, rows, shape.nodes)
            + (rank is not None) * (costs.FACTORISING + costs.SKETCH_ROW * rows)
            for groups in self.shapes
            for rows, (shape, rank) in zip(table.group_sizes, groups, strict=True)
        )


class TilePlan(NamedTuple):
    """All pairs of two parts; on the diagonal, those above it."""

    x_block: int
    xs: Indices
    y_block: int
    ys: Indices
    is_diagonal: bool
    seconds: float
    is_divisible: bool = False
    finished: Indices | None = None  # the places that an earlier visit dealt with

    def sides(self, x: Block, y: Block) -> "Sides":
        left = x.take(self.xs)
        right = left if self.is_diagonal else y.take(self.ys)
        return Sides(left, right, self.is_diagonal, self.finished)


class Sides(NamedTuple):
    x: Block
    y: Block
    is_diagonal: bool
    finished: Indices | None = None

    @property
    def has_gaps(self) -> bool:
        return self.x.has_gaps or self.y.has_gaps

    @property
    def has_time(self) -> bool:
        return bool(self.x.traits.rungs or self.y.traits.rungs)

    @property
    def meet_time(self) -> bool:
        """Whether just one side is the time itself."""
        return bool(self.x.traits.rungs) != bool(self.y.traits.rungs)

    def share_enough(self) -> NDArray[np.bool_]:
        """Say which pairs have enough rows in some group, or under covariates in all together."""
        table, enough = (
            self.x.table,
            np.full((len(self.x.columns), len(self.y.columns)), not self.has_gaps),
        )
        is_pooled = table.adjustment and table.adjustment.clearing
        for group in ([slice(0, table.rows)] if is_pooled else table.spans) * self.has_gaps:
            counts = np.zeros(enough.shape)
            for part in spans(group.stop - group.start, _COUNTED_ROWS):
                rows = slice(group.start + part.start, group.start + part.stop)
                u, v = (~np.isnan(side.table.cells.read(side.columns, rows)) for side in self[:2])
                counts += u.astype(np.float32) @ v.astype(np.float32).T
            enough |= counts >= MIN_ROWS
        return enough

    def mask(self) -> NDArray[np.bool_]:
        every = np.ones((len(self.x.columns), len(self.y.columns)), bool)
        if self.finished is not None:
            every.ravel()[self.finished] = False
        return np.triu(every, 1) if self.is_diagonal else every

    def positions(self, i: Indices, j: Indices) -> IndexMatrix:
        return np.column_stack([self.x.positions[i], self.y.positions[j]])

    def locate(self, pairs: IndexMatrix, lags: Indices) -> tuple[Indices, Indices, Indices]:
        """Undo `positions` for listed pairs, which may be swapped; and so may be their lags."""
        x, y = self.x.positions, self.y.positions
        is_swapped = ~(np.isin(pairs[:, 0], x) & np.isin(pairs[:, 1], y))
        first, second = np.where(is_swapped[:, None], pairs[:, ::-1], pairs).T
        return (
            np.searchsorted(x, first),
            np.searchsorted(y, second),
            np.where(is_swapped, -lags, lags),
        )

    def columns(self, i: Indices, j: Indices) -> IndexMatrix:
        return np.column_stack([self.x.columns[i], self.y.columns[j]])


def count_pairs(size: int, split: int | None) -> int:
    """Count all pairs of `size` columns, or those across `split`."""
    return size * (size - 1) // 2 if split is None else split * (size - split)


def outline(number: int, block: Block) -> list[Part]:
    """Part a block's columns that have exact factors from any that would slow them down.

    Also part those with memory from the others.
    """
    is_factored = np.ones(len(block.columns), bool)
    for groups in block.batches + (block.ranked.batches if block.ranked else []):
        for batch in groups:
            is_factored &= batch.factors.exist | ~batch.factors.exist.any()
    parts, classes = [], is_factored + 2 * (block.views.has_memory if block.views else 0)
    for chosen in (np.flatnonzero(classes == own) for own in np.unique(classes)):
        side = block.take(chosen)
        shapes = [[(own.shape, pruning_rank(own)) for own in groups] for groups in side.batches]
        parts.append(
            Part(number, chosen, int(block.positions[0]), block.has_gaps, shapes, side.traits)
        )
    return parts


def plan_tiles(table: Table, parts: list[Part], split: int | None, needs: Needs) -> list[TilePlan]:
    if split is None:
        meetings = itertools.combinations_with_replacement(range(len(parts)), 2)
    else:
        left = sum(part.first_position < split for part in parts)
        meetings = itertools.product(range(left), range(left, len(parts)))  # type: ignore[assignment]
    tiles = []
    for a, b in meetings:
        x, y = parts[a], parts[b]
        seconds, is_divisible = _tile_seconds(table, x, y, needs)
        seconds /= 2 if a == b else 1
        tiles.append(TilePlan(x.block, x.chosen, y.block, y.chosen, a == b, seconds, is_divisible))
    # Half tiles go last, where they fill the threads' idle time.
    return sorted(tiles, key=lambda tile: tile.is_diagonal)


def _tile_seconds(table: Table, x: Part, y: Part, needs: Needs) -> tuple[float, bool]:
    """Also say whether the tile's pairs are finished one by one, so that it may be cut up."""
    count, has_gaps = len(x.chosen) * len(y.chosen), x.has_gaps or y.has_gaps
    share = min(1.5 * needs.listed / needs.partners, 1.0) if needs.pruning else 1.0
    seconds, is_divisible = 0.0, False
    if needs.associating:
        seconds = 2 * count * costs.explaining(table.rows)
        if needs.viewed_share < 1:
            return seconds + needs.viewed_share * count * 2 * costs.scalar_summary(
                table.rows
            ), False
    if table.adjustment and x.traits.meet_by_views(y.traits, table.adjustment):
        seconds += count * table.adjustment.pair_seconds(needs.viewed_share)
        if needs.only_views:
            return seconds, needs.viewed_share == 1
    for i, j in [*x.traits.scales(y.traits, needs.narrowings > 1), *ONE_SCALE * needs.ranks]:
        scoring = needs.for_pvalues * share * costs.FINISHED_PAIR * len(table.spans)
        seconds += costs.SCREENED_TILE + count * (costs.SCREENED_PAIR + scoring)
        for rows, (a, a_rank), (b, b_rank) in zip(
            table.group_sizes, x.shapes[i], y.shapes[j], strict=True
        ):
            each = (shared_seconds if has_gaps else listed_seconds)(rows, a, b)
            pruned = pruned_seconds(
                rows, a, b, (a_rank if needs.pruning else None, b_rank), has_gaps
            )
            if has_gaps:
                whole = count * each if needs.for_pvalues else shared_tile_seconds(rows, a, b)
                is_divisible |= whole == count * each and pruned == np.inf
            else:
                whole = tile_seconds(rows, a, b)
            seconds += min(whole, pruned + share * count * each)
    return seconds, is_divisible


def divided(tile: TilePlan) -> list[TilePlan]:
    """Cut a slow tile into pieces that threads can share and a progress bar can count."""
    if not tile.is_divisible or tile.seconds <= _SLOW_SECONDS:
        return [tile]
    each = tile.seconds * (1 + tile.is_diagonal) / (len(tile.xs) * len(tile.ys))
    pairs = max(1, int(_SLOW_SECONDS / each))
    down = min(len(tile.xs), max(int(pairs**0.5), 0 if tile.is_diagonal else pairs // len(tile.ys)))
    left = np.array_split(tile.xs, -(-len(tile.xs) // down))
    right = (
        left if tile.is_diagonal else np.array_split(tile.ys, -(-len(tile.ys) // (pairs // down)))
    )
    tiles = []
    for (i, xs), (j, ys) in itertools.product(enumerate(left), enumerate(right)):
        if not (tile.is_diagonal and j < i):
            is_half = tile.is_diagonal and i == j
            seconds = each * len(xs) * len(ys) / (1 + is_half)
            tiles.append(tile._replace(xs=xs, ys=ys, is_diagonal=is_half, seconds=seconds))
    return tiles
