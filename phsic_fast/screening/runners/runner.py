"""A runner holds the blocks of a table and works on its tiles; `Local` does so on threads."""

import math
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, Protocol

import numpy as np

from ...engine import costs
from ...engine.devices.device import PROCESSOR, Device
from ...engine.jit.compiler import Indices
from ...engine.summarise import summary_seconds
from ...rows.feature_sets import seconds_a_column
from ...runtime.limits import require_affordable, within_memory
from ...runtime.progress import CostProgress
from ...runtime.workers import Workers
from ...tables.table import Table
from ..arrange import Arranged
from ..blocks import Block, Needs, cut_columns, require_affordable_summaries, summarise_block
from ..tiling import PANEL_BLOCKS, BlockPair, Part, TilePlan, divided, outline, plan_tiles
from .spill import SpilledBlocks

_LARGE_BLOCK = 31 << 20
_ROW_BYTES = 200  # of the features that a thread makes of one column
_LONG_ROWS = 10_000  # more may need 16 bits, and those features cannot all be kept
_BLOCK_SHARE = 1 / 12  # of what a stage may spend, for a block's cells
Work = Callable[[BlockPair, Workers], Any]
Keep = Callable[[TilePlan, Any], None]
Outlines = Generator[list[Part], None, None]


class Runner(Protocol):
    @property
    def workers(self) -> Workers:
        """Stands for the threads at hand."""

    @property
    def block_bytes(self) -> float: ...

    @property
    def device(self) -> Device: ...

    def summarise(self, table: Table, cuts: list[Indices], needs: Needs) -> Outlines:
        """Make and keep a block of each cut, and yield their outlines in any order."""

    def run(
        self, tiles: list[TilePlan], latest: Callable[[], Work], keep: Keep
    ) -> Generator[TilePlan, None, None]:
        """Do the `latest` work on each tile, `keep` its result, and yield the tile."""

    def close(self) -> None: ...


class Local:
    block_bytes = math.inf

    def __init__(self, workers: Workers, device: Device = PROCESSOR) -> None:
        self.workers, self.device = workers, device.opened()
        self._blocks: dict[int, Block] | SpilledBlocks = {}

    def summarise(self, table: Table, cuts: list[Indices], needs: Needs) -> Outlines:
        def make(number: int, workers: Workers) -> list[Part]:
            cut = cuts[number]
            block = self._blocks[number] = summarise_block(table, cut, cut, needs, workers)
            return outline(number, block, needs)

        if needs.ranks:
            _ = table.ranked  # once, rather than on each thread
        if table.raw.source.is_streamed:
            self._blocks = SpilledBlocks(table, needs)
            self.workers = within_memory(self.workers, _ROW_BYTES * table.rows)
        # A few blocks would not keep the threads busy, so then each is shared out in turn.
        seconds = math.inf if len(cuts) > 16 * self.workers.threads else 0.0
        return self.workers.map(make, range(len(cuts)), seconds)

    def run(
        self, tiles: list[TilePlan], latest: Callable[[], Work], keep: Keep
    ) -> Generator[TilePlan, None, None]:
        def run_one(tile: TilePlan, workers: Workers) -> TilePlan:
            blocks = self._blocks[tile.x_block], self._blocks[tile.y_block]
            # It is kept on this thread, so that its next tile learns.
            keep(tile, work_on(tile, latest(), *blocks, workers=workers))
            return tile

        device, source = self._blocks[0].device, self._blocks[0].table.raw.source
        fitting = min(device.room, source.spare) / max((tile.nbytes for tile in tiles), default=1)
        return self.workers.map(run_one, tiles, at_once=min(fitting, device.most_tiles, len(tiles)))

    def close(self) -> None:
        self._blocks = {}


def work_on(tile: TilePlan, work: Work, x: Block, y: Block, workers: Workers) -> Any:
    with x.device.working():
        return work(tile.sides(x, y), workers)


def prepare_tiles(
    runner: Runner, arranged: Arranged, needs: Needs, progress: bool | None, job: str, remedy: str
) -> list[TilePlan]:
    """Summarise the columns and plan the tiles, or refuse a `job` that would take too long."""
    table, split, needs = arranged.table, arranged.split, needs.on(runner.device, arranged.table)
    require_affordable_summaries(table, needs, runner.workers)
    most_bytes = min(runner.block_bytes, _BLOCK_SHARE * table.raw.source.spare)
    cuts = cut_columns(table, split, needs, runner.workers.threads, most_bytes)
    parts: list[Part] = []
    each = needs.is_exact(table) * summary_seconds(table.kernel.form, table.rows)
    each = max(each + seconds_a_column(table.model), costs.FITTING_MAP)
    with (
        CostProgress("Summarising columns", each * table.size, progress) as report,
        closing(runner.summarise(table, cuts, needs)) as outlines,
    ):
        for outlined in outlines:
            parts += outlined
            report.advance(each * len(cuts[outlined[0].block]))
    parts.sort(key=lambda part: part.block)
    tiles = plan_tiles(table, parts, split, needs, arranged.target)
    seconds = sum(tile.seconds for tile in tiles) + sum(
        part.seconds(table, needs) for part in parts
    )
    if table.has_missing.any() and any(tile.is_divisible for tile in tiles):
        remedy = f"Its pairs with missing values are computed one by one. {remedy}"
    require_affordable(seconds, runner.workers, job, remedy)
    if table.raw.source.is_streamed or table.rows > _LONG_ROWS:  # finish with a block's features
        tiles.sort(key=lambda tile: (tile.x_block // PANEL_BLOCKS, tile.y_block))
    return [piece for tile in tiles for piece in divided(tile)]


def run_tiles(
    runner: Runner,
    tiles: list[TilePlan],
    latest: Callable[[], Work],
    keep: Keep,
    label: str,
    progress: bool | None,
) -> None:
    seconds = sum(tile.seconds for tile in tiles)
    # Once glibc has seen so large a block freed, it keeps each tile's memory for the next.
    np.empty(_LARGE_BLOCK, np.uint8)
    with (
        CostProgress(label, seconds, progress) as bar,
        closing(runner.run(tiles, latest, keep)) as run,
    ):
        for tile in run:
            bar.advance(tile.seconds)
