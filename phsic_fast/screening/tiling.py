"""Cut the pairs of a table into tiles, and estimate their cost, from outlines of the blocks."""

import itertools
from typing import NamedTuple

import numpy as np

from ..engine import costs
from ..engine.batch import Shape
from ..engine.devices.device import Array, Device
from ..engine.jit.compiler import IndexMatrix, Indices
from ..engine.planner import selected_seconds, tile_seconds
from ..engine.routes.route import TOLERANCE, Job, Tile
from ..engine.shared_rows import shared_seconds, shared_tile_seconds
from ..engine.summarise import summary_seconds
from ..engine.variable import GAUSSIAN, MIN_ROWS
from ..kernels import Delta
from ..pairs.against_map import Coordinates
from ..pairs.pairing import Crossing, Pairing, Traits
from ..pairs.target import WithTarget
from ..pairs.tiles import Complete, WithMissing
from ..rows.feature_sets import seconds_a_column
from ..rows.model import RowModel
from ..runtime.workers import spans
from ..tables.table import Table
from .blocks import Block, Needs
from .targets.wide import WideTarget

PANEL_BLOCKS = 3  # of a streamed table, whose features are kept while they meet all others
_SLOW_SECONDS = 1.0
_COUNTED_ROWS = 4096
_HIGH_RANK = 32


class BlockPair(NamedTuple):
    """The two sides of a tile. On the diagonal, only the pairs above it count."""

    x: Block
    y: Block
    is_diagonal: bool
    scored: Indices | None = None  # the places that an earlier visit dealt with
    target: WideTarget | None = None  # for which y stands

    @property
    def device(self) -> Device:
        return self.x.device

    @property
    def has_missing(self) -> bool:
        return self.x.has_missing or self.y.has_missing

    @property
    def coordinates(self) -> Coordinates | None:
        """Those of the target, if x holds numbers."""
        are_numbers = not isinstance(self.x.table.kernels[self.x.columns[0]], Delta)
        return self.target.coordinates if self.target and are_numbers else None

    def pairing(self, multiscale: bool) -> Pairing:
        y = self.target.operand if self.target else self.y
        model = self.x.table.model
        return Pairing(self.x, y, self._crossing, model, multiscale, self.is_diagonal, self.device)

    def _crossing(self) -> Crossing:
        if self.target:
            return WithTarget(self.x.batches, self.target.groups)
        kind = WithMissing if self.has_missing else Complete
        return kind(self.tiles(), self.x.positions, self.y.positions)

    def tiles(self) -> list[Tile]:
        groups = zip(self.x.batches, self.y.batches, strict=True)
        return [Tile(x, y, self.is_diagonal, device=self.device) for x, y in groups]

    def share_enough(self) -> Array:
        """Say which pairs have enough rows in some group, or under covariates in all together."""
        table, shape = self.x.table, (len(self.x.columns), len(self.y.columns))
        device = self.device
        if not self.has_missing:
            return ~device.zeros(shape, np.bool_)
        enough = device.zeros(shape, np.bool_)
        for x, y in zip(self.x.batches, self.y.batches, strict=False):
            if x.summaries["rows"].min() + y.summaries["rows"].min() - x.rows >= MIN_ROWS:
                return ~enough
        groups = [slice(0, table.rows)] if table.model.residualiser else table.spans
        for group in groups:
            counts = device.zeros(shape, np.float32)
            for part in spans(group.stop - group.start, _COUNTED_ROWS):
                rows = slice(group.start + part.start, group.start + part.stop)
                sides = (side.table.columns.read(side.columns, rows) for side in (self.x, self.y))
                u, v = (device.put(values == values).astype(np.float32) for values in sides)
                counts += u @ v.T
                if counts.min() >= MIN_ROWS:
                    return counts >= MIN_ROWS
            enough |= counts >= MIN_ROWS
        return enough

    def are_counted(self) -> Array:
        i, j = (np.arange(len(side.columns), dtype=np.int32) for side in (self.x, self.y))
        if self.is_diagonal:
            return self.device.put(i[:, None]) < j
        return ~self.device.zeros((len(i), len(j)), np.bool_)

    def open_pairs(self) -> tuple[Array, int]:
        """Return the pairs to test, and how many others share too few rows."""
        is_open, skipped = self.are_counted(), 0
        if self.has_missing:
            enough = self.share_enough()
            skipped = int(np.count_nonzero(is_open & ~enough))
            is_open &= enough
        if self.scored is None:
            return is_open, skipped
        is_open.ravel()[self.scored] = False
        return is_open, 0

    def positions(self, i: Indices, j: Indices) -> IndexMatrix:
        return np.column_stack([self.x.positions[i], self.y.positions[j]])

    def locate(self, pairs: IndexMatrix) -> tuple[Indices, Indices]:
        """Undo `positions`."""
        return self.x.positions.searchsorted(pairs[:, 0]), self.y.positions.searchsorted(
            pairs[:, 1]
        )

    def columns(self, i: Indices, j: Indices) -> IndexMatrix:
        return np.column_stack([self.x.columns[i], self.y.columns[j]])


class TilePlan(NamedTuple):
    x_block: int
    xs: Indices
    y_block: int
    ys: Indices
    is_diagonal: bool
    seconds: float
    nbytes: int  # of the device's memory, at the peak
    is_divisible: bool = False
    scored: Indices | None = None

    @property
    def pairs(self) -> int:
        return len(self.xs) * (len(self.ys) - self.is_diagonal) // (1 + self.is_diagonal)

    def sides(self, x: Block, y: Block) -> BlockPair:
        left = x.take(self.xs)
        return BlockPair(
            left, left if self.is_diagonal else y.take(self.ys), self.is_diagonal, self.scored
        )


class Part(NamedTuple):
    """Columns of a block that are all multiplied in the same way."""

    block: int
    chosen: Indices
    first_position: int
    has_missing: bool
    shapes: list[Shape]  # in each group
    traits: Traits

    def seconds(self, table: Table, needs: Needs) -> float:
        """Estimate what summarising them took."""
        sizes, has_features = table.group_sizes, bool(needs.accuracy(table))
        seconds = sum(
            summary_seconds(shape.form, rows, shape.nodes)
            + has_features * (costs.FITTING_MAP + costs.ROUNDING_ROW * rows)
            for rows, shape in zip(sizes, self.shapes, strict=False)
        )
        return len(self.chosen) * (seconds + seconds_a_column(table.model))


def outline(number: int, block: Block, needs: Needs) -> list[Part]:
    """Part a block's columns where some would slow the others down, or need another test."""
    classes = np.zeros(len(block.columns), np.int64)
    if block.feature_sets:
        classes += 4 * block.feature_sets.are_autocorrelated
    if needs.scored_share == 1:
        for batch in block.batches + (block.ranked.batches if block.ranked else []):
            is_long = (batch.maps.ranks > _HIGH_RANK) & (needs.tolerance > TOLERANCE)
            classes |= ~batch.maps.are_accurate + 2 * is_long
    parts = []
    for chosen in (np.flatnonzero(classes == kind) for kind in np.unique(classes)):
        side = block.take(chosen)
        shapes = [batch.shape for batch in side.batches]
        parts.append(
            Part(number, chosen, int(block.positions[0]), block.has_missing, shapes, side.traits)
        )
    return parts


def plan_tiles(
    table: Table, parts: list[Part], split: int | None, needs: Needs, target: WideTarget | None
) -> list[TilePlan]:
    if split is None:
        meetings = list(itertools.combinations_with_replacement(parts, 2))
    else:
        left = sum(part.first_position < split for part in parts)
        meetings = list(itertools.product(parts[:left], parts[left:]))
    tiles, can_prune = [], needs.scored_share < 1 and bool(needs.accuracy(table))
    pair_bytes, column_bytes = needs.device_bytes(table)
    for x, y in meetings:
        if target and x.shapes:
            each = sum(group.seconds(x.shapes[0].form, x.has_missing) for group in target.groups)
            is_divisible = not target.coordinates or target.coordinates.needs_kernel
            if not is_divisible:  # only the selected columns meet the kernel, best all at once
                each = needs.scored_share * each + costs.MORAN_ROW * table.rows
            seconds = each * len(x.chosen)
        else:
            seconds, is_divisible = _tile_seconds(table, x, y, needs, can_prune)
        if table.raw.source.is_streamed and can_prune:  # y's features last for only one panel
            seconds += len(y.chosen) * table.rows * costs.ROUNDING_ROW / PANEL_BLOCKS
        seconds = (seconds + needs.multiscale * _fine_seconds(table, x, y)) / (1 + (x is y))
        sides, (down, across) = (
            (x.block, x.chosen, y.block, y.chosen),
            map(len, (x.chosen, y.chosen)),
        )
        nbytes = pair_bytes * down * across + column_bytes * (down + across)
        tiles.append(TilePlan(*sides, x is y, seconds, nbytes, is_divisible))
    # Half tiles go last, where they fill the threads' idle time.
    return sorted(tiles, key=lambda tile: tile.is_diagonal)


def _tile_seconds(
    table: Table, x: Part, y: Part, needs: Needs, can_prune: bool
) -> tuple[float, bool]:
    """Also say whether the tile's pairs are scored one by one, so that it may be cut up."""
    count, has_missing = len(x.chosen) * len(y.chosen), x.has_missing or y.has_missing
    share, seconds, is_divisible = needs.scored_share, 0.0, False
    discount = needs.device.discount
    if needs.associating:
        seconds = 2 * count * costs.explaining(table.rows)
        if share < 1:
            return seconds + share * count * 2 * costs.scalar_summary(table.rows), False
    if x.traits.needs_adjusted_test(y.traits, table.model):
        seconds += count * adjusted_seconds(table.model, needs)
        if table.model.adjusts_every_pair:
            return seconds, share == 1
    for _ in range(1 + needs.ranks):
        scoring = needs.for_pvalues * share * costs.SCORED_PAIR * len(table.spans)
        seconds += costs.SCREENED_TILE + count * (costs.SCREENED_PAIR * discount + scoring)
        for rows, a, b in zip(table.group_sizes, x.shapes, y.shapes, strict=True):
            each = (shared_seconds if has_missing else selected_seconds)(rows, a, b)
            if can_prune and a.form.code == b.form.code == GAUSSIAN:
                bounding = costs.bounded_pair(rows, a.nodes, b.nodes, has_missing)
                seconds += count * (discount * bounding + share * each)
            elif has_missing:
                whole = count * each if needs.for_pvalues else shared_tile_seconds(rows, a, b)
                seconds, is_divisible = seconds + whole, is_divisible or whole == count * each
            else:
                seconds += tile_seconds(Job(rows, a, b, count, needs.tolerance, needs.device))
    return seconds, is_divisible


def _fine_seconds(table: Table, x: Part, y: Part) -> float:
    down, across = len(x.chosen), len(y.chosen)
    looks = 2 * down * across * (2 * table.model.lags + 1)
    return (
        looks * costs.fine_look(table.rows) + (down + across) * table.rows * costs.FINE_RANKING_ROW
    )


def adjusted_seconds(model: RowModel, needs: Needs) -> float:
    """Estimate the time for one pair."""
    rows, share = model.places.rows, needs.scored_share
    components = 1 + bool(model.structure)
    bounding = costs.BOUNDED_ROW * needs.device.discount * (2 * model.lags + 1) * (share < 1)
    bounding /= 1 if model.lags else 2  # 8 bits mostly do
    comparing = costs.COMPARED_ROW * (1 if share < 1 else 1 + model.lags)
    measuring = float(costs.LAGGED_PAIR + 2 * costs.scalar_summary(rows)) * (model.lags > 0)
    return components * rows * (bounding + share * comparing) + share * (
        costs.SCORED_PAIR + measuring
    )


def divided(tile: TilePlan) -> list[TilePlan]:
    """Cut a slow tile into pieces that threads can share and a progress bar can count."""
    if not tile.is_divisible or tile.seconds <= _SLOW_SECONDS:
        return [tile]
    each = tile.seconds * (1 + tile.is_diagonal) / (len(tile.xs) * len(tile.ys))
    pairs = max(1, int(_SLOW_SECONDS / each))
    down = min(len(tile.xs), max(int(pairs**0.5), 0 if tile.is_diagonal else pairs // len(tile.ys)))
    return _in_pieces(tile, down, pairs // down)


def _in_pieces(tile: TilePlan, most_down: int, most_across: int) -> list[TilePlan]:
    left = np.array_split(tile.xs, -(-len(tile.xs) // most_down))
    right = left if tile.is_diagonal else np.array_split(tile.ys, -(-len(tile.ys) // most_across))
    pieces = []
    for (i, xs), (j, ys) in itertools.product(enumerate(left), enumerate(right)):
        if not (tile.is_diagonal and j < i):
            is_half = tile.is_diagonal and i == j
            share = len(xs) * len(ys) / (len(tile.xs) * len(tile.ys))
            seconds = share * tile.seconds * (1 + tile.is_diagonal) / (1 + is_half)
            sizes = seconds, int(share * tile.nbytes), tile.is_divisible
            pieces.append(TilePlan(tile.x_block, xs, tile.y_block, ys, is_half, *sizes))
    return pieces
