"""A tile with no gaps, at one scale, in every group."""

import numpy as np

from ..engine.jit.compiler import Indices, Vector
from ..engine.planner import cross_listed
from ..engine.routes.route import Tile
from ..engine.summaries import joined
from ..engine.variable import Variable
from ..null.score import Sample
from ..runtime.workers import Workers
from .blocks import Block


class Crossing:
    def __init__(self, x: Block, y: Block, scale: tuple[int, int], is_diagonal: bool) -> None:
        self._blocks, self.size = (x, y), len(x.columns)
        groups = zip(x.batches[scale[0]], y.batches[scale[1]], strict=True)
        self.tiles = [Tile(a, b, is_diagonal and scale[0] == scale[1]) for a, b in groups]
        sides = [side.summaries for tile in self.tiles for side in (tile.x, tile.y)]
        self._summaries = joined(sides).reshape(len(self.tiles), -1)
        self.xs, self.ys = (own.copy() for own in np.hsplit(self._summaries, [self.size]))

    def exact(
        self, i: Indices, j: Indices, workers: Workers, tiles: list[Tile] | None = None
    ) -> Vector:
        """Return Σ <A₀, B₀>/n at some places, over the groups in `tiles`; by default, all."""
        pairs, tiles = np.column_stack([i, j]), self.tiles if tiles is None else tiles
        return sum((cross_listed(t, pairs, workers) / t.x.rows for t in tiles), np.zeros(len(i)))

    def sample(self, i: Indices, j: Indices, statistics: Vector) -> Sample:
        (x, y), pairs = self._blocks, np.column_stack([i, j + self.size])
        is_swapped = x.positions[i] > y.positions[j]
        return Sample(self._summaries, pairs, statistics, (x.form, y.form), self._read, is_swapped)

    def _read(self, group: int, chosen: Indices) -> list[Variable]:
        tile, is_x = self.tiles[group], chosen < self.size
        xs, ys = (
            tile.x.take(chosen[is_x]).variables(),
            tile.y.take(chosen[~is_x] - self.size).variables(),
        )
        sides = iter(ys), iter(xs)
        return [next(sides[own]) for own in is_x.tolist()]
