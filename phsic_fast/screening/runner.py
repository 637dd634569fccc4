"""A runner holds the blocks of a table and works on its tiles; `Local` does so on threads."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import Any, Protocol

from ..engine.jit.compiler import Indices
from ..runtime.progress import Progress
from ..runtime.workers import Workers
from .blocks import Block, Needs, cut_columns, require_affordable_summaries, summarise_block
from .table import Table
from .tiling import Part, Sides, TilePlan, outline, plan_tiles

Work = Callable[[Sides, Workers], Any]


class Runner(Protocol):
    @property
    def workers(self) -> Workers:
        """Stands for the threads at hand."""

    @property
    def block_bytes(self) -> float: ...

    def summarise(self, table: Table, cuts: list[Indices], needs: Needs) -> Iterator[list[Part]]:
        """Make and keep a block of each cut, and yield their outlines in any order."""

    def run(
        self, tiles: list[TilePlan], latest: Callable[[], Work], keep: Callable[[Any], None]
    ) -> Generator[TilePlan, None, None]:
        """Do the `latest` work on each tile, `keep` its result, and yield the tile."""

    def close(self) -> None: ...


class Local:
    block_bytes = math.inf

    def __init__(self, workers: Workers) -> None:
        self.workers = workers
        self._blocks: list[Block] = []

    def summarise(self, table: Table, cuts: list[Indices], needs: Needs) -> Iterator[list[Part]]:
        for number, cut in enumerate(cuts):
            self._blocks.append(summarise_block(table, cut, cut, needs, self.workers))
            yield outline(number, self._blocks[-1])

    def run(
        self, tiles: list[TilePlan], latest: Callable[[], Work], keep: Callable[[Any], None]
    ) -> Generator[TilePlan, None, None]:
        def run_one(tile: TilePlan, workers: Workers) -> TilePlan:
            # The result is kept on this thread, so that its next tile can learn from it.
            keep(
                latest()(
                    tile.sides(self._blocks[tile.x_block], self._blocks[tile.y_block]), workers
                )
            )
            return tile

        return self.workers.map(run_one, tiles)

    def close(self) -> None:
        self._blocks.clear()


def prepare_tiles(
    runner: Runner, table: Table, split: int | None, needs: Needs, progress: bool | None
) -> list[TilePlan]:
    require_affordable_summaries(table, needs, runner.workers)
    cuts = cut_columns(table, split, needs, runner.workers.threads, runner.block_bytes)
    parts: list[Part] = []
    with Progress("Summarising columns", table.size, progress) as report:
        for found in runner.summarise(table, cuts, needs):
            parts += found
            report.advance(len(cuts[found[0].block]))
    return plan_tiles(table, sorted(parts, key=lambda part: part.block), split, needs.pruning)


def run_tiles(
    runner: Runner,
    tiles: list[TilePlan],
    latest: Callable[[], Work],
    keep: Callable[[Any], None],
    label: str,
    progress: bool | None,
) -> None:
    seconds = sum(tile.seconds for tile in tiles)
    with (
        Progress(label, seconds, progress) as report,
        closing(runner.run(tiles, latest, keep)) as run,
    ):
        for tile in run:
            report.advance(tile.seconds)
