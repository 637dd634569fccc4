"""The best pairs so far. A pair whose key is above its threshold cannot get in."""

import math
from typing import Any

import numpy as np

from ..engine.devices.device import Array
from ..engine.jit.compiler import Flags, IndexMatrix, Indices, Vector
from .ranking import NO_PAIRS, PairList
from .tiling import BlockPair


class TopK:
    """The best `capacity` pairs of all; with None, every pair."""

    def __init__(self, capacity: int | None, threshold: Any = math.inf) -> None:
        self.capacity, self.threshold = capacity, threshold
        self._parts, self._fresh = [NO_PAIRS], 0

    def thresholds_of(self, x: Indices, y: Indices) -> Any:
        """Return the thresholds of the pairs of these positions, or one for all."""
        return self.threshold

    def thresholds_in(self, tile: BlockPair) -> Any:
        return self.threshold

    def urgency(self, promise: Array, tile: BlockPair) -> Array:
        """The pairs that score highest here tighten the thresholds soonest."""
        return promise

    def add(self, listed: PairList) -> None:
        if np.min(self.threshold) < math.inf:
            listed = listed.take(listed.key <= self.thresholds_of(*listed.pairs.T))
        self._parts.append(listed)
        self._fresh += len(listed.key)
        if self.capacity and 16 * self._fresh >= self.capacity:
            self.tighten()

    def tighten(self) -> None:
        """Drop the pairs that are beaten."""
        if self.capacity and self._fresh:
            self._parts, self._fresh = [self._unbeaten(self.unranked(), self.capacity)], 0

    def _unbeaten(self, listed: PairList, capacity: int) -> PairList:
        if len(listed.key) < capacity:
            return listed
        self.threshold = float(np.partition(listed.key, capacity - 1)[capacity - 1])
        kept = np.flatnonzero(listed.key <= self.threshold)
        return self.ranked() if len(kept) > 2 * capacity else listed.take(kept)

    def key_at(self, place: int) -> float:
        keys = self.unranked().key
        return float(np.partition(keys, place - 1)[place - 1]) if place <= len(keys) else math.inf

    def unranked(self) -> PairList:
        if len(self._parts) > 1:
            self._parts = [PairList.join(self._parts)]
        return self._parts[0]

    def ranked(self) -> PairList:
        return self.unranked().ranked().take(slice(self.capacity))


class TopKPerColumn(TopK):
    """The best `each` pairs of every column. A pair need only reach the threshold of one end."""

    def __init__(self, each: int, columns: int, thresholds: Vector) -> None:
        super().__init__(each * columns, thresholds)
        self.each = each

    def thresholds_of(self, x: Indices, y: Indices) -> Any:
        return np.maximum(self.threshold[x], self.threshold[y])

    def thresholds_in(self, tile: BlockPair) -> Array:
        down = tile.device.put(self.threshold[tile.x.positions, None])
        return np.maximum(down, self.threshold[tile.y.positions])

    def urgency(self, promise: Array, tile: BlockPair) -> Array:
        """Return by how much a pair promises to be among the best of one of its columns."""
        finite = np.nan_to_num(promise, nan=-1e30, posinf=1e30, neginf=-1e30)
        if tile.is_diagonal:
            np.putmask(finite, ~tile.are_counted(), -1e30)
            finite = np.maximum(finite, finite.T)

        def last_place(lines: Array) -> Array:
            place = max(lines.shape[1] - self.each, 0)
            return np.partition(lines, place)[:, place]

        return finite - np.minimum(last_place(finite)[:, None], last_place(finite.T.copy()))

    def _unbeaten(self, listed: PairList, capacity: int) -> PairList:
        listed = listed.ranked()
        places = places_by_column(listed.pairs)
        at, side = np.nonzero(places == self.each - 1)
        thresholds = self.threshold.copy()  # tiles may still hold the old ones
        np.minimum.at(thresholds, listed.pairs[at, side], listed.key[at])
        self.threshold = thresholds
        is_kept = (places < self.each) & (listed.key[:, None] <= thresholds[listed.pairs])
        return listed.take(is_kept.any(axis=1))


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
