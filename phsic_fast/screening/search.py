"""The work of a screen on one tile. It is plain data, so it can go to a cluster."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..engine.jit.compiler import Indices, Matrix
from ..null.score import ONE_SCALE, Null, pool, scales_for, score
from ..runtime.workers import Workers, spans
from .boards import Bar, ColumnBoard, Leaderboard
from .crossing import shared_rows_of
from .listed import crossing_of, excesses, score_listed
from .pruning import Aim, can_bound_gaps, estimate
from .ranking import Rows, make_rows
from .sieve import Goal, candidates
from .spearman import squared_correlations
from .tiling import Sides
from .viewed import Viewed
from .wide import WideTarget

_FINISHED_AT_ONCE = 1 << 16
_COUNTED_RANGE = 3.5  # of log p


class Found(NamedTuple):
    rows: Rows
    skipped: int  # pairs that share too few rows
    reached: float = math.inf  # every pair up to this key is in `rows`, or was beaten already
    finished: Indices | None = None  # the places of the pairs that need not be seen again
    unfinished: Any = 0  # how many other pairs may reach each level of the search's `ladder`


@dataclass(frozen=True)
class Search:
    by: str
    multiscale: bool
    null: Null
    capacity: int | None  # how many rows to rank; None for all that reach the bar
    pairs: int  # in all tiles
    bar: Bar = math.inf  # the key to beat, as the tiles so far have taught
    target: WideTarget | None = None
    per_column: int | None = None  # how many rows to rank for each column, in place of `capacity`
    # Falling levels of log p. Rows are then chosen by p, whatever they are ranked by. Pairs that
    # may reach the last level are finished, and the others only counted.
    ladder: tuple[float, ...] = ()

    def __call__(self, sides: Sides, workers: Workers) -> Found:
        """Finish only the pairs that can reach the leaderboard."""
        if self.target:
            return self._against(self.target, sides, workers)
        if self.ladder and self.by != "pvalue":
            found = replace(self, by="pvalue")(sides, workers)
            return found._replace(rows=self._reranked(found.rows, sides, workers))
        if self.by == "association":
            return self._by_association(sides, workers)
        if sides.meet_time:
            return self._against_time(sides, workers)
        viewed = Viewed.of(sides)
        if viewed and (self.by == "pvalue" or viewed.adjustment.is_for_every_pair):
            level = min(self.ladder, default=math.inf)
            rows, skipped, finished, later = viewed.best(self.by, self.board(sides), level, workers)
            if not len(later):
                return Found(rows, skipped)
            counts = np.searchsorted(np.sort(later), self.ladder, "right")
            return Found(rows, skipped, level, finished, counts)
        return self._sift(sides, viewed, workers)

    def board(self, sides: Sides | None = None) -> Leaderboard:
        """Return an empty one, for a tile or for the whole screen."""
        if self.per_column is None:
            return Leaderboard(self.capacity, self.bar)
        assert isinstance(self.bar, np.ndarray)
        columns = len(np.union1d(sides.x.positions, sides.y.positions) if sides else self.bar)
        return ColumnBoard(self.per_column, columns, self.bar)

    def _sift(self, sides: Sides, viewed: Viewed | None, workers: Workers) -> Found:
        """`viewed` supplies the p-values of pairs that are ranked by another measure."""
        x, y, is_open = sides.x, sides.y, sides.mask()
        scored = deciding = [crossing_of(sides, scale) for scale in scales_for(self.multiscale)]
        monotone: Matrix | None = None
        if self.by == "nonmonotone" and x.ranked and y.ranked:
            deciding = [crossing_of(sides._replace(x=x.ranked, y=y.ranked), ONE_SCALE[0])]
            monotone = squared_correlations(x.ranked, y.ranked, workers)
        goal, count = Goal(self.by, self.null, len(deciding), monotone), int(is_open.sum())
        # `board` sets this tile's bar. Rows that miss it are `kept`, in case of a second visit.
        kept = self.board(sides)
        board, aim = self._first_look(sides, kept, goal, count)
        is_bounded = not sides.has_gaps or (aim and all(map(can_bound_gaps, deciding)))
        estimates = [estimate(crossing, aim, workers) for crossing in deciding if is_bounded]
        if estimates:
            is_open &= estimates[0].limits.rows > 0
        skipped = count - int(is_open.sum())

        def finish(i: Indices, j: Indices) -> Rows:
            samples = [own.finish(i, j, monotone is None, workers) for own in estimates or deciding]
            excess = None
            if monotone is not None:
                excess = pool(samples[0])[1] - monotone[i, j]
                samples = [crossing.finish(i, j, True, workers) for crossing in scored]
            scores, n = score(samples, self.null, workers), shared_rows_of(samples[0])
            if viewed:
                scores[2] = viewed.log_pvalues(i, j, workers)
            return _tested(make_rows(self.by, sides.positions(i, j), n, scores, excess))

        finished = [np.empty(0, np.int64)]
        step = max(_FINISHED_AT_ONCE // len(x.table.spans) // (1 + 7 * sides.has_gaps), 256)
        batches = candidates(estimates, goal, sides, is_open, board, workers)
        for places in batches if estimates else [np.flatnonzero(is_open)]:
            finished.append(places)
            for span in spans(len(places), step):
                workers.check()
                found = finish(*np.divmod(places[span], is_open.shape[1]))
                skipped += span.stop - span.start - len(found.key)
                kept.add(found)
                if board is not kept and board.capacity:
                    board.add(found)
                    board.bar = min(board.bar, kept.bar)
        if board is kept or board.bar == kept.bar or not (estimates and is_open.any()):
            return Found(kept.unranked(), skipped)
        counts = [
            np.count_nonzero(goal.reaches(estimates, at) & is_open) for at in self.ladder[:-1]
        ]
        return Found(kept.unranked(), skipped, board.bar, np.concatenate(finished), [*counts, 0])

    def _first_look(
        self, sides: Sides, kept: Leaderboard, goal: Goal, count: int
    ) -> tuple[Leaderboard, Aim | None]:
        """Return the board that a tile's pairs must reach for now, and any aim for pruning them."""
        if self.ladder:
            # Bounds that suit only a low level would count too many pairs at the high ones.
            level = max(self.ladder[-1], self.ladder[0] - _COUNTED_RANGE * (len(self.ladder) > 2))
            level = level if sides.finished is None else self.ladder[-1]
            return Leaderboard(None, self.ladder[-1]), goal.aim(kept, level, 1.0)
        board, bar = kept, kept.bars_in(sides)
        if self.capacity and not self.per_column and sides.finished is None:
            # A tile first ranks little more than its share of the list, which is seldom too few.
            share = self.capacity * count / self.pairs
            if (quota := int(share + 11 * math.sqrt(share) + 32)) < self.capacity:
                board = Leaderboard(quota, self.bar)
        if board.capacity and (np.max(bar) < math.inf or count > 4 * board.capacity):
            return board, goal.aim(board, bar, board.capacity / max(count, 1))
        return board, None

    def _against(self, target: WideTarget, sides: Sides, workers: Workers) -> Found:
        n, scores = target.scores(sides.x, self.multiscale, self.null, workers)
        i, merits = np.arange(len(n)), None
        if self.by == "association":
            merits = target.associations(sides.x.table, sides.x.columns, workers)
        found = _tested(make_rows(self.by, sides.positions(i, 0 * i), n, scores, merits))
        return Found(found, len(n) - len(found.key))

    def _against_time(self, sides: Sides, workers: Workers) -> Found:
        """Finish every pair, since a season can make up for a small statistic."""
        i, j = np.nonzero(sides.mask())
        scores, n = score_listed(sides, i, j, self.multiscale, workers)
        excess = excesses(self.by, sides, i, j, 0 * i, scores[1], workers)
        found = _tested(make_rows(self.by, sides.positions(i, j), n, scores, excess))
        return Found(found, len(n) - len(found.key))

    def _by_association(self, sides: Sides, workers: Workers) -> Found:
        """Measure every pair, and test only the best; but a lag is known only from the test."""
        viewed, is_open, board = Viewed.of(sides), sides.mask(), self.board(sides)
        i, j = np.nonzero(is_open & sides.share_enough())
        skipped, is_lagged = int(is_open.sum()) - len(i), viewed and viewed.adjustment.lags
        scores, n, lags = np.zeros((3, len(i))), 0 * i, 0 * i
        if viewed and is_lagged:
            scores, n, lags = viewed.scores(i, j, workers)
        merits = excesses(self.by, sides, i, j, lags, scores[1], workers)
        board.add(make_rows(self.by, sides.positions(i, j), n, scores, merits, lags))
        rows = board.ranked()
        if is_lagged:
            return Found(rows, skipped)
        i, j, _ = sides.locate(rows.pairs, rows.lag)
        scores, n = (
            viewed.scores(i, j, workers)[:2]
            if viewed
            else score_listed(sides, i, j, self.multiscale, workers)
        )
        return Found(make_rows(self.by, rows.pairs, n, scores, -rows.key), skipped)

    def _reranked(self, rows: Rows, sides: Sides, workers: Workers) -> Rows:
        if not len(rows.key):
            return rows
        i, j, lags = sides.locate(rows.pairs, rows.lag)
        scores = np.array([rows.phsic, rows.strength, rows.log_pvalue])
        excess = excesses(self.by, sides, i, j, lags, rows.strength, workers)
        return make_rows(self.by, rows.pairs, rows.n, scores, excess, rows.lag)


def _tested(rows: Rows) -> Rows:
    """Drop the pairs that share too few rows."""
    return rows if rows.n.all() else rows.take(np.flatnonzero(rows.n))
