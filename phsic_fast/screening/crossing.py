"""A tile at one scale, in every group."""

import functools
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ..engine.jit.compiler import Indices, Matrix, Stack
from ..engine.planner import cross_listed, listed_seconds
from ..engine.routes.route import Tile
from ..engine.summaries import GroupSummaries, joined
from ..engine.variable import Variable
from ..null.score import Null, Sample, chance_statistics, pooled_norms
from ..runtime.workers import Workers
from .blocks import Block


class Limits(ABC):
    """What is known of a tile's pairs before their statistics, as matrices or what broadcasts."""

    rows: Any
    are_exact: bool  # or else `norms` and `chance` are lower bounds

    @property
    @abstractmethod
    def norms(self) -> Matrix:
        """The statistic at a strength of 1."""

    @abstractmethod
    def chance(self) -> Matrix:
        """Return the statistic at a PHSIC of 0."""

    @abstractmethod
    def needed(self, null: Null, log_levels: Any) -> Matrix:
        """Bound from below the statistic at which each pair reaches a level."""

    def add_group(self, tile: Tile, is_far: bool, workers: Workers) -> Stack | None:
        """Return the `gaps` of `add_bounds`, if there are any."""
        return None


class Crossing(ABC):
    has_gaps: bool

    def __init__(self, x: Block, y: Block, scale: tuple[int, int], is_diagonal: bool) -> None:
        self.x, self.y, self._scale = x, y, scale
        self.shape = len(x.columns), len(y.columns)
        groups = zip(x.batches[scale[0]], y.batches[scale[1]], strict=True)
        self.tiles = [Tile(a, b, is_diagonal and scale[0] == scale[1]) for a, b in groups]

    def take(self, i: Indices, j: Indices) -> "Crossing":
        return type(self)(self.x.take(i), self.y.take(j), self._scale, False)

    def units(self) -> Matrix:
        return np.outer(*(side.summaries["unit"] for side in self.tiles[0][:2]))

    def is_swapped(self, i: Indices, j: Indices) -> Any:
        return self.x.positions[i] > self.y.positions[j]

    @abstractmethod
    def limits(self) -> Limits:
        """Those of a tile with gaps are filled in as its groups are added."""

    @abstractmethod
    def pair_seconds(self, tiles: list[Tile]) -> float:
        """Estimate the time to finish one pair in some groups."""

    @abstractmethod
    def finish(
        self, i: Indices, j: Indices, for_pvalues: bool, workers: Workers, known: Any = None
    ) -> Sample:
        """Cross some pairs. `known` is their statistic in some groups, with the other groups."""


class Complete(Crossing):
    has_gaps = False

    @functools.cached_property
    def _summaries(self) -> GroupSummaries:
        sides = [side.summaries for tile in self.tiles for side in (tile.x, tile.y)]
        return joined(sides).reshape(len(self.tiles), -1)

    def limits(self) -> Limits:
        return _ExactLimits(*(own.copy() for own in np.hsplit(self._summaries, self.shape[:1])))

    def pair_seconds(self, tiles: list[Tile]) -> float:
        return sum(listed_seconds(tile.x.rows, tile.x.shape, tile.y.shape) for tile in tiles)

    def finish(
        self, i: Indices, j: Indices, for_pvalues: bool, workers: Workers, known: Any = None
    ) -> Sample:
        statistics, tiles = known or (np.zeros(len(i)), self.tiles)
        for tile in tiles:
            statistics += cross_listed(tile, np.column_stack([i, j]), workers) / tile.x.rows
        pairs, forms = np.column_stack([i, j + self.shape[0]]), (self.x.form, self.y.form)
        return Sample(self._summaries, pairs, statistics, forms, self._read, self.is_swapped(i, j))

    def _read(self, group: int, chosen: Indices) -> list[Variable]:
        tile, is_x = self.tiles[group], chosen < self.shape[0]
        xs = tile.x.take(chosen[is_x]).variables()
        ys = tile.y.take(chosen[~is_x] - self.shape[0]).variables()
        sides = iter(ys), iter(xs)
        return [next(sides[own]) for own in is_x.tolist()]


class _ExactLimits(Limits):
    are_exact = True

    def __init__(self, xs: GroupSummaries, ys: GroupSummaries) -> None:
        self._xs, self._ys, self.rows = xs, ys, xs["rows"][:, 0].sum()

    @functools.cached_property
    def norms(self) -> Matrix:
        return np.outer(pooled_norms(self._xs).clip(1e-150), pooled_norms(self._ys).clip(1e-150))

    def chance(self) -> Matrix:
        return chance_statistics(self._xs, self._ys)

    def needed(self, null: Null, log_levels: Any) -> Matrix:
        return null.needed_statistics(self._xs, self._ys, log_levels)


def shared_rows_of(sample: Sample) -> Indices:
    return np.asarray(sample.summaries["rows"].sum(axis=0)[sample.pairs[:, 0]], np.int64)
