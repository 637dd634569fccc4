"""The work of a screen on one tile. It is plain data, so it can go to a cluster."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..engine.jit.compiler import Indices, Matrix, Vector
from ..null.score import ONE_SCALE, Null, pool, scales_for, score
from ..runtime.workers import Workers, spans
from .crossing import Complete, shared_rows_of
from .effects import associate
from .gaps import Gappy
from .listed import score_listed
from .pruning import can_bound_gaps, estimate
from .ranking import Leaderboard, Rows, make_rows
from .sieve import Goal, candidates
from .spearman import squared_correlations
from .tiling import Sides
from .viewed import Viewed
from .wide import WideTarget

_FINISHED_AT_ONCE = 1 << 16
_ROUNDING = 1e-9


class Found(NamedTuple):
    rows: Rows
    skipped: int  # pairs that share too few rows
    reached: float = math.inf  # every pair up to this key is in `rows`, or was beaten already
    finished: Indices | None = None  # the places of the pairs that need not be seen again


@dataclass(frozen=True)
class Search:
    by: str
    multiscale: bool
    null: Null
    capacity: int | None  # how many rows to rank; None for all
    pairs: int  # in all tiles
    bar: float = math.inf  # the key to beat, as the tiles so far have taught
    target: WideTarget | None = None

    def __call__(self, sides: Sides, workers: Workers) -> Found:
        """Finish only the pairs that can reach the leaderboard."""
        if self.target:
            return self._against(self.target, sides, workers)
        if self.by == "association":
            return self._by_association(sides, workers)
        if sides.meet_time:
            return self._against_time(sides, workers)
        viewed = Viewed.of(sides)
        if viewed and (self.by == "pvalue" or viewed.adjustment.is_for_every_pair):
            return Found(*viewed.best(self.by, self.capacity, self.bar, workers))
        return self._sift(sides, viewed, workers)

    def _sift(self, sides: Sides, viewed: Viewed | None, workers: Workers) -> Found:
        """`viewed` supplies the p-values of pairs that are ranked by another measure."""
        x, y, is_open = sides.x, sides.y, sides.mask()
        scales = scales_for(self.multiscale)
        kind = Gappy if sides.has_gaps else Complete
        scored = deciding = [kind(x, y, scale, sides.is_diagonal) for scale in scales]
        monotone: Matrix | None = None
        if x.ranked and y.ranked:
            deciding = [kind(x.ranked, y.ranked, ONE_SCALE[0], sides.is_diagonal)]
            monotone = squared_correlations(x.ranked, y.ranked, workers)
        goal, count = Goal(self.by, self.null, len(deciding), monotone), int(is_open.sum())
        quota = self._quota(count) if sides.finished is None else self.capacity
        aim = None
        if quota and (self.bar < math.inf or count > 4 * quota):
            aim = goal.aim(self.bar, quota / max(count, 1))
        is_bounded = not sides.has_gaps or (aim and all(map(can_bound_gaps, deciding)))
        estimates = [estimate(crossing, aim, workers) for crossing in deciding if is_bounded]
        if estimates:
            is_open &= estimates[0].limits.rows > 0
        skipped = count - int(is_open.sum())

        # `board` sets this tile's bar. Rows that miss it are `kept`, in case of a second visit.
        board, kept = Leaderboard(quota, self.bar), Leaderboard(self.capacity, self.bar)
        finished: list[Indices] = []
        step = max(_FINISHED_AT_ONCE // len(x.table.spans) // (1 + 7 * sides.has_gaps), 256)
        batches = candidates(estimates, goal, is_open, board, workers)
        for places in batches if estimates else [np.flatnonzero(is_open)]:
            finished.append(places)
            for span in spans(len(places), step):
                workers.check()
                i, j = np.divmod(places[span], is_open.shape[1])
                samples = [
                    own.finish(i, j, monotone is None, workers) for own in estimates or deciding
                ]
                excess = None
                if monotone is not None:
                    excess = pool(samples[0])[1] - monotone[i, j]
                    samples = [crossing.finish(i, j, True, workers) for crossing in scored]
                scores, n = score(samples, self.null, workers), shared_rows_of(samples[0])
                if viewed:
                    scores[2] = viewed.log_pvalues(i, j, workers)
                found = make_rows(self.by, sides.positions(i, j), n, scores, excess)
                if not n.all():
                    found, skipped = found.take(np.flatnonzero(n)), skipped + int((n == 0).sum())
                kept.add(found)
                if quota and quota != self.capacity:
                    board.add(found)
                board.bar = min(board.bar, kept.bar)
        if board.bar == kept.bar or not (estimates and is_open.any()):
            return Found(kept.unranked(), skipped)
        return Found(kept.unranked(), skipped, board.bar, np.concatenate(finished))

    def _against(self, target: WideTarget, sides: Sides, workers: Workers) -> Found:
        n, scores = target.scores(sides.x, self.multiscale, self.null, workers)
        i, merits = np.arange(len(n)), None
        if self.by == "association":
            merits = target.associations(sides.x.table, sides.x.columns, workers)
        found = make_rows(self.by, sides.positions(i, 0 * i), n, scores, merits)
        return Found(found.take(np.flatnonzero(n)), int((n == 0).sum()))

    def _against_time(self, sides: Sides, workers: Workers) -> Found:
        """Finish every pair, since a season can make up for a small statistic."""
        (x, y), (i, j) = sides[:2], np.nonzero(sides.mask())
        (scores, n), excess = score_listed(sides, i, j, self.multiscale, workers), None
        if x.ranked and y.ranked:
            kind = Gappy if sides.has_gaps else Complete
            ranked = kind(x.ranked, y.ranked, ONE_SCALE[0], False).finish(i, j, False, workers)
            excess = pool(ranked)[1] - squared_correlations(x.ranked, y.ranked, workers)[i, j]
        found = make_rows(self.by, sides.positions(i, j), n, scores, excess)
        return Found(found.take(np.flatnonzero(n)), int((n == 0).sum()))

    def _by_association(self, sides: Sides, workers: Workers) -> Found:
        """Measure every pair, and test only the best; but a lag is known only from the test."""
        (x, y), viewed, is_open = sides[:2], Viewed.of(sides), sides.mask()
        i, j = np.nonzero(is_open & sides.share_enough())
        skipped, lags = int(is_open.sum()) - len(i), 0 * i

        def measure() -> Vector:
            pairs = np.column_stack([x.columns[i], y.columns[j]])
            return associate(x.table, y.table, pairs, lags, workers)

        if viewed and viewed.adjustment.lags:
            scores, n, lags = viewed.scores(i, j, workers)
            merits = measure()
        else:
            merits, positions = measure(), np.sort(sides.positions(i, j))
            best = np.flatnonzero(-merits <= self.bar + _ROUNDING)
            best = best[
                np.lexsort((*positions[best].T[::-1], -merits[best].round(10)))[: self.capacity]
            ]
            i, j, lags, merits = i[best], j[best], lags[best], merits[best]
            scores, n = (
                viewed.scores(i, j, workers)[:2]
                if viewed
                else score_listed(sides, i, j, self.multiscale, workers)
            )
        return Found(make_rows(self.by, sides.positions(i, j), n, scores, merits, lags), skipped)

    def _quota(self, count: int) -> int | None:
        """A tile first ranks little more than its share of the list, which is seldom too few."""
        if self.capacity is None:
            return None
        share = self.capacity * count / self.pairs
        return min(self.capacity, int(share + 11 * math.sqrt(share) + 32))
