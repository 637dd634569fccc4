"""A tile with missing values. Each pair is centred and summarised on the rows that it shares."""

import functools
from typing import Any

import numpy as np

from ..engine import costs
from ..engine.jit.compiler import Indices, Matrix, Stack
from ..engine.routes.route import Tile, adjacent_pairs
from ..engine.shared_rows import cross_shared, shared_seconds, shared_variables
from ..engine.sketch.overlap import overlaps
from ..engine.summaries import joined
from ..engine.variable import Variable
from ..null.gap_bounds import LAW, add_group
from ..null.score import Null, Sample
from ..runtime.workers import Workers
from .crossing import Crossing, Limits


class Gappy(Crossing):
    has_gaps = True

    def limits(self) -> Limits:
        return _BoundedLimits(self.shape)

    def pair_seconds(self, tiles: list[Tile]) -> float:
        return costs.FINISHED_PAIR + sum(
            shared_seconds(t.x.rows, t.x.shape, t.y.shape) for t in tiles
        )

    def finish(
        self, i: Indices, j: Indices, for_pvalues: bool, workers: Workers, known: Any = None
    ) -> Sample:
        pairs, statistics, parts = np.column_stack([i, j]), np.zeros(len(i)), []
        for tile in self.tiles:
            summaries, terms = cross_shared(tile, pairs, for_pvalues, workers)
            statistics += terms[:, 0] / summaries["rows"][::2].clip(1)
            parts.append(summaries)

        def read(group: int, chosen: Indices) -> list[Variable]:
            needed, places = np.unique(chosen // 2, return_inverse=True)
            variables = shared_variables(self.tiles[group], pairs[needed])
            return [variables[at] for at in 2 * places + chosen % 2]

        grouped, forms = joined(parts).reshape(len(parts), -1), (self.x.form, self.y.form)
        is_swapped = self.is_swapped(i, j)
        return Sample(grouped, adjacent_pairs(2 * len(i)), statistics, forms, read, is_swapped)


class _BoundedLimits(Limits):
    are_exact = False

    def __init__(self, shape: tuple[int, int]) -> None:
        self._laws = np.zeros(shape, LAW)
        self.rows = self._laws["rows"]

    @functools.cached_property
    def norms(self) -> Matrix:
        return np.asarray(np.sqrt(self._laws["x_norm"] * self._laws["y_norm"]).clip(1e-300))

    def chance(self) -> Matrix:
        return self._laws["chance"]

    def needed(self, null: Null, log_levels: Any) -> Matrix:
        return null.needed_with_gaps(self._laws, log_levels)

    def add_group(self, tile: Tile, is_far: bool, workers: Workers) -> Stack:
        xs = overlaps(tile.x, tile.y, workers)
        ys = xs if tile.is_symmetric else overlaps(tile.y, tile.x, workers)
        terms = np.zeros((3, *xs.shape))
        add_group(xs, ys, self._laws, is_far, terms)
        return terms
