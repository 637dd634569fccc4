"""The work of a screen on one tile. It is plain data, so it can go to a cluster."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..engine.jit.compiler import Matrix
from ..null.score import ONE_SCALE, Null, Scales, pool, score
from ..runtime.workers import Workers, spans
from .crossing import Crossing
from .gaps import Shared
from .pruning import FIRST_TOLERANCE, Estimate
from .ranking import NO_ROWS, Leaderboard, Rows, make_rows, needed_statistics
from .sieve import Sieve
from .spearman import squared_correlations
from .tiling import Sides

_FINISHED_AT_ONCE = 1 << 16


class Found(NamedTuple):
    rows: Rows
    skipped: int = 0  # pairs that share too few rows
    tolerance: float | None = None  # that would have been cheapest


@dataclass(frozen=True)
class Search:
    by: str
    scales: Scales
    null: Null
    capacity: int | None  # how many rows to rank; None for all
    # What the tiles so far have taught: the key to beat, and how coarse pruning may be.
    bar: float = math.inf
    tolerance: float = FIRST_TOLERANCE

    def __call__(self, sides: Sides, workers: Workers) -> Found:
        return self._with_gaps(sides, workers) if sides.has_gaps else self._pruned(sides, workers)

    def _with_gaps(self, sides: Sides, workers: Workers) -> Found:
        i, j = np.nonzero(sides.mask())
        shared = Shared.read(sides, i, j)
        if not len(shared.i):
            return Found(NO_ROWS, len(i))
        excess = shared.excess(workers) if sides.x.ranked else None
        scores = score(shared.samples(self.scales, True, workers), self.null, workers)
        positions, n = sides.positions(shared.i, shared.j), shared.used.sum(axis=1)
        return Found(make_rows(self.by, positions, n, scores, excess), len(i) - len(n))

    def _pruned(self, sides: Sides, workers: Workers) -> Found:
        """Finish only the pairs that can reach the leaderboard."""
        x, y, is_diagonal = sides
        board, is_open = Leaderboard(self.capacity, self.bar), sides.mask()
        scored = deciding = [Crossing(x, y, scale, is_diagonal) for scale in self.scales]
        monotone = None
        if x.ranked and y.ranked:
            deciding = [Crossing(x.ranked, y.ranked, ONE_SCALE[0], is_diagonal)]
            monotone = squared_correlations(x.ranked, y.ranked, workers)
        prunes = self.capacity and (self.bar < math.inf or is_open.sum() > 4 * self.capacity)
        tolerance = self.tolerance if prunes else None
        estimates = [Estimate(crossing, tolerance, workers) for crossing in deciding]

        def needed() -> list[Matrix]:
            is_corrected = self.by == "pvalue" and board.bar < 0  # for the choice of scale
            bar = board.bar - math.log(len(deciding)) * is_corrected
            return [needed_statistics(self.by, bar, own, self.null, monotone) for own in deciding]

        sieve = Sieve(estimates, is_open, tolerance, monotone)
        for i, j in sieve.candidates(board, needed):
            statistics, excess = [estimate.exact(i, j) for estimate in estimates], None
            if monotone is not None:
                excess = pool(deciding[0].sample(i, j, statistics[0]))[1] - monotone[i, j]
                statistics = [crossing.exact(i, j, workers) for crossing in scored]
            for span in spans(len(i), max(_FINISHED_AT_ONCE // len(x.table.spans), 1024)):
                workers.check()
                at = i[span], j[span]
                samples = [c.sample(*at, s[span]) for c, s in zip(scored, statistics, strict=True)]
                scores, n = score(samples, self.null, workers), np.full(len(at[0]), x.table.rows)
                own_excess = None if excess is None else excess[span]
                board.add(make_rows(self.by, sides.positions(*at), n, scores, own_excess))
        return Found(board.unranked(), 0, sieve.best_tolerance)
