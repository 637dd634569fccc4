"""The best rows so far. A row whose key is above its bar cannot get in."""

import math
from typing import Any

import numpy as np

from ..engine.jit.compiler import Flags, IndexMatrix, Indices, Matrix, Vector
from .ranking import NO_ROWS, Rows, ranking_order
from .tiling import Sides

Bar = float | Vector  # one for all pairs, or one for the column at each position


class Leaderboard:
    """The best `capacity` rows of all; with None, every row that reaches the bar."""

    def __init__(self, capacity: int | None, bar: Bar = math.inf) -> None:
        self.capacity, self.size, self._fresh, self._parts = capacity, 0, 0, [NO_ROWS]
        self.bar: Any = bar

    def bars_of(self, x: Indices, y: Indices) -> Any:
        """Return the bars of the pairs of these positions, or what broadcasts to them."""
        return self.bar

    def bars_in(self, sides: Sides) -> Any:
        return self.bars_of(sides.x.positions[:, None], sides.y.positions)

    def cutoffs(self, promise: Matrix, share: float) -> Any:
        """Return the promise that puts a pair of a sample among the best `share` of its rivals."""
        return np.quantile(promise, max(1 - share, 0.0))

    def urgency(self, promise: Matrix, sides: Sides) -> Matrix:
        """The pairs that score highest here raise the bars soonest."""
        return promise

    def add(self, rows: Rows) -> None:
        if np.min(self.bar) < math.inf:
            rows = rows.take(np.flatnonzero(rows.key <= self.bars_of(*rows.pairs.T)))
        self._parts.append(rows)
        self.size += len(rows.key)
        self._fresh += len(rows.key)
        if self.capacity and 16 * self._fresh >= self.capacity:
            self.raise_bar()

    def raise_bar(self) -> None:
        """Drop the rows that are beaten, if there are enough to fill the board."""
        if self.capacity and self.size >= self.capacity:
            rows = self.unranked()
            self.bar = float(np.partition(rows.key, self.capacity - 1)[self.capacity - 1])
            kept = np.flatnonzero(rows.key <= self.bar)
            self._keep(self.ranked() if len(kept) > 2 * self.capacity else rows.take(kept))

    def unranked(self) -> Rows:
        self._parts = [Rows(*map(np.concatenate, zip(*self._parts, strict=True)))]
        return self._parts[0]

    def ranked(self) -> Rows:
        rows = self.unranked()
        return rows.take(ranking_order(rows)[: self.capacity])

    def _keep(self, rows: Rows) -> None:
        self._parts, self.size, self._fresh = [rows], len(rows.key), 0


class ColumnBoard(Leaderboard):
    """The best `each` rows of every column. A pair need only reach the bar of one of its two."""

    def __init__(self, each: int, columns: int, bar: Vector) -> None:
        super().__init__(each * columns, bar)
        self.each = each

    def bars_of(self, x: Indices, y: Indices) -> Any:
        return np.maximum(self.bar[x], self.bar[y])

    def cutoffs(self, promise: Matrix, share: float) -> Any:
        level = max(1 - share / 2, 0.0)  # each side fills half of the board
        return np.minimum(*(np.quantile(promise, level, axis, keepdims=True) for axis in (0, 1)))

    def urgency(self, promise: Matrix, sides: Sides) -> Matrix:
        """Return by how much a pair promises to be among the best of one of its columns."""
        own = np.nan_to_num(promise, nan=-1e300, posinf=1e300, neginf=-1e300)
        if sides.is_diagonal:
            own[np.tri(len(own), dtype=bool)] = -1e300
            own = np.maximum(own, own.T)

        def last_place(lines: Matrix) -> Vector:
            place = max(lines.shape[1] - self.each, 0)
            return np.partition(lines, place)[:, place]

        return np.asarray(own - np.minimum.outer(last_place(own), last_place(own.T.copy())))

    def raise_bar(self) -> None:
        rows = self.unranked()
        rows = rows.take(ranking_order(rows))
        places = places_by_column(rows.pairs)
        at, side = np.nonzero(places == self.each - 1)
        self.bar = self.bar.copy()  # tiles may still hold the old one
        np.minimum.at(self.bar, rows.pairs[at, side], rows.key[at])
        is_kept = (places < self.each) & (rows.key[:, None] <= self.bar[rows.pairs])
        self._keep(rows.take(np.flatnonzero(is_kept.any(axis=1))))

    def ranked(self) -> Rows:
        self.raise_bar()
        return self.unranked()


def places_by_column(pairs: IndexMatrix) -> IndexMatrix:
    """Count, for both columns of each pair, the earlier pairs that have that column."""
    ends = pairs.ravel()
    order, counts = np.argsort(ends, kind="stable"), np.bincount(ends)
    places = np.empty(len(ends), np.int64)
    places[order] = np.arange(len(ends)) - (counts.cumsum() - counts).repeat(counts)
    return places.reshape(-1, 2)


def are_among_best(pairs: IndexMatrix, each: int) -> Flags:
    """Say which of some ranked pairs are among the first `each` of one of their columns."""
    return np.asarray((places_by_column(pairs) < each).any(axis=1))
