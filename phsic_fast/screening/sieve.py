"""Decide which pairs of a tile to finish next, and how finely to bound the others."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from ..engine.jit.compiler import Indices, Matrix, Vector
from ..null.score import pooled_norms
from .pruning import TOLERANCES, Estimate
from .ranking import Leaderboard

_SAMPLE_SIDE = 64


class Sieve:
    """It has an estimate for each scale. A place is a flat index into the tile."""

    def __init__(
        self,
        estimates: list[Estimate],
        is_open: NDArray[np.bool_],
        tolerance: float | None,
        monotone: Matrix | None,
    ) -> None:
        self._estimates, self._is_open, self._monotone = estimates, is_open, monotone
        self._tolerance = tolerance or 0.0
        self.best_tolerance: float | None = None  # known once there is a bar

    def candidates(
        self, board: Leaderboard, needed_now: Callable[[], list[Matrix]]
    ) -> Iterator[tuple[Indices, Indices]]:
        """Yield batches of pairs, for the caller to add to `board`, until none can reach it."""
        batch = max(board.capacity, 256) if board.capacity else self._is_open.size
        planned = refined = all(estimate.is_exact for estimate in self._estimates)
        while True:
            bar, needed = board.bar, needed_now()
            if not planned and bar < math.inf:
                planned, self.best_tolerance = True, self._plan(needed)
            places = self._reaching(needed)
            if planned and not refined and len(places) > 2 * batch:
                refined = True
                self._refine(places, needed)
                places = self._reaching(needed)
            # Finishing the likeliest pairs first raises the bar for the others.
            while len(places) and board.bar == bar:
                if len(places) > 1.5 * batch:
                    order = np.argpartition(-self._promise(places, needed, bar), batch)
                    now, places, batch = places[order[:batch]], places[order[batch:]], 2 * batch
                else:
                    now, places = places, places[:0]
                self._is_open.ravel()[now] = False
                yield self._pairs(np.sort(now))
            if not len(places):
                return

    def _pairs(self, places: Indices) -> tuple[Indices, Indices]:
        return np.divmod(places, self._is_open.shape[1])

    def _reaching(self, needed: list[Matrix]) -> Indices:
        reaches = [own.upper >= bar for own, bar in zip(self._estimates, needed, strict=True)]
        return np.flatnonzero(np.logical_or.reduce(reaches) & self._is_open)

    def _promise(self, places: Indices, needed: list[Matrix], bar: float) -> Vector:
        """Guess which places will rank best."""
        (i, j), guesses = self._pairs(places), []
        for estimate, own in zip(self._estimates, needed, strict=True):
            norms = pooled_norms(estimate.crossing.xs)[i] * pooled_norms(estimate.crossing.ys)[j]
            guess = (estimate.lower[i, j] - np.nan_to_num(own[i, j], neginf=0.0)) / (norms + 1e-300)
            if self._monotone is not None and bar == math.inf:
                guess -= np.nan_to_num(self._monotone[i, j], nan=2.0)
            guesses.append(guess)
        return np.asarray(np.max(guesses, axis=0))

    def _plan(self, needed: list[Matrix]) -> float:
        """Return the cheapest tolerance for such a tile, and redo this one at it if that pays."""
        i, j = (np.arange(0, size, -(-size // _SAMPLE_SIDE)) for size in self._is_open.shape)
        grid, seconds = np.ix_(i, j), np.zeros((len(TOLERANCES), 2))
        for estimate, bar in zip(self._estimates, needed, strict=True):
            if not estimate.is_exact:
                shortfall = np.where(self._is_open[grid], bar[grid] - estimate.lower[grid], np.inf)
                seconds += [
                    estimate.seconds(tolerance, shortfall, i, j) for tolerance in TOLERANCES
                ]
        best = int(seconds.sum(axis=1).argmin())
        if seconds[best].sum() < seconds[TOLERANCES.index(self._tolerance), 1]:
            self._tolerance = TOLERANCES[best]
            for estimate in self._estimates:
                estimate.bound_at(self._tolerance)
        return float(TOLERANCES[best])

    def _refine(self, places: Indices, needed: list[Matrix]) -> None:
        i, j = self._pairs(places)
        for estimate, bar in zip(self._estimates, needed, strict=True):
            doubtful = np.flatnonzero(estimate.upper[i, j] >= bar[i, j])
            if len(doubtful) and not estimate.is_exact:
                estimate.refine(i[doubtful], j[doubtful], self._tolerance)
