"""The work on a tile whose pairs are tested through their views."""

import math
from typing import NamedTuple

import numpy as np

from ..engine.jit.compiler import Indices, Matrix, Vector
from ..engine.variable import Variable
from ..runtime.workers import Workers, spans
from ..views.adjustment import Adjustment, Views
from ..views.floors import Floors, bound_pairs
from ..views.lagged import measure_at_lag
from ..views.pairs import Compared, compare
from .blocks import Block
from .boards import Leaderboard
from .listed import excesses, score_listed
from .ranking import Rows, make_rows
from .tiling import Sides

_FEW_PAIRS = 64  # which are sooner compared than bounded
_AT_ONCE = 1 << 14


class Viewed(NamedTuple):
    sides: Sides
    x: Views
    y: Views
    adjustment: Adjustment

    @classmethod
    def of(cls, sides: Sides) -> "Viewed | None":
        x, y, adjustment = sides.x, sides.y, sides.x.table.adjustment
        if x.views and y.views and adjustment and x.traits.meet_by_views(y.traits, adjustment):
            return cls(sides, x.views, y.views, adjustment)
        return None

    def log_pvalues(self, i: Indices, j: Indices, workers: Workers) -> Matrix:
        return compare(self.x, self.y, np.column_stack([i, j]), self.adjustment, workers).log_pvalue

    def best(
        self, by: str, board: Leaderboard, level: float, workers: Workers
    ) -> tuple[Rows, int, Indices, Vector]:
        """Finish the pairs that can reach both the `board` and a `level`.

        Return the rows that got in, how many pairs share too few rows, the places that were
        finished, and the least key of each pair that could only not reach the level.
        """
        sides, capacity, is_open = self.sides, board.capacity, self.sides.mask()
        places = np.flatnonzero(is_open & sides.share_enough())
        skipped, least = int(is_open.sum()) - len(places), np.full(len(places), -np.inf)
        floors, bars, later = None, board.bars_in(sides), np.empty(0)
        few = max(_FEW_PAIRS, 2 * (capacity or 0) * (np.min(bars) == math.inf))
        is_cut = (capacity or level < math.inf) and len(places) > few
        if is_cut and (by == "pvalue" or self.adjustment.clearing):
            floors = bound_pairs(self.x, self.y, self.adjustment, sides.is_diagonal, workers)
            keys = self._least_keys(by, floors)
            places = places[(keys <= bars).ravel()[places]]
            places = places[np.argsort(-board.urgency(-keys, sides).ravel()[places])]
            least = keys.ravel()[places]
            places, least, later = (
                places[least <= level],
                least[least <= level],
                least[least > level],
            )
        for span in spans(len(places), min(max(capacity or _AT_ONCE, 1024), _AT_ONCE)):
            i, j = np.divmod(places[span], is_open.shape[1])
            bars = np.broadcast_to(board.bars_of(*sides.positions(i, j).T), len(i))
            if len(at := np.flatnonzero(least[span] <= bars)):
                board.add(self._rows(by, i[at], j[at], floors, bars[at], workers))
        board.raise_bar()
        rows = board.unranked()
        if by == "pvalue" and len(rows.key) and not self.adjustment.clearing:
            rows = self._measured(rows, workers)
        return rows, skipped, places, later

    def scores(self, i: Indices, j: Indices, workers: Workers) -> tuple[Matrix, Indices, Indices]:
        """Return the PHSIC, strength and log p of some pairs, their rows and their lags."""
        return self._completed(
            compare(self.x, self.y, np.column_stack([i, j]), self.adjustment, workers),
            i,
            j,
            workers,
        )

    def _completed(
        self, found: Compared, i: Indices, j: Indices, workers: Workers
    ) -> tuple[Matrix, Indices, Indices]:
        scores, n = _scores_of(found), found.n
        if not self.adjustment.clearing:
            scores[:2], n = self._measure(i, j, found.lag, workers)
        return scores, n, found.lag

    def _least_keys(self, by: str, floors: Floors) -> Matrix:
        if by == "nonmonotone":
            return np.asarray(-floors.strength * self.adjustment.places.rows)
        if by == "pvalue":
            return np.asarray(floors.log_pvalues.min(axis=0))
        return -(floors.strength if by == "strength" else floors.phsic)

    def _rows(
        self, by: str, i: Indices, j: Indices, floors: Floors | None, bar: Vector, workers: Workers
    ) -> Rows:
        """Ranked by p-value and with no covariates, they have yet to be `_measured`."""
        lags = None if floors is None else floors.lags[:, i, j]
        may_win = floors.log_pvalues[:, i, j] <= bar if floors and by == "pvalue" else None
        pairs = np.column_stack([i, j])
        found = compare(self.x, self.y, pairs, self.adjustment, workers, lags, may_win)
        scores, n, excess = _scores_of(found), found.n, None
        if by != "pvalue":
            scores, n, _ = self._completed(found, i, j, workers)
        if by == "nonmonotone":
            excess = excesses(by, self.sides, i, j, found.lag, scores[1], workers)
        return make_rows(by, self.sides.positions(i, j), n, scores, excess, found.lag)

    def _measured(self, rows: Rows, workers: Workers) -> Rows:
        i, j, lags = self.sides.locate(rows.pairs, rows.lag)
        scores, n = self._measure(i, j, lags, workers)
        scores = np.vstack([scores, rows.log_pvalue])
        return make_rows("pvalue", self.sides.positions(i, j), n, scores, None, lags)

    def _measure(
        self, i: Indices, j: Indices, lags: Indices, workers: Workers
    ) -> tuple[Matrix, Indices]:
        """Return the exact PHSIC and strength of pairs at their lags, and their rows."""
        (x, y), own = self.sides[:2], self.adjustment
        scores, n, level = np.empty((2, len(i))), np.empty(len(i), np.int64), lags == 0
        found, n[level] = score_listed(self.sides, i[level], j[level], own.multiscale, workers)
        scores[:, level] = found[:2]

        def measure(at: int, workers: Workers) -> None:
            assert own.timeline is not None
            pair = _variable(x, i[at]), _variable(y, j[at])
            *scores[:, at], n[at] = measure_at_lag(
                *pair, lags[at], own.timeline, own.multiscale, workers
            )

        list(workers.map(measure, np.flatnonzero(lags).tolist()))
        return scores, n


def _scores_of(found: Compared) -> Matrix:
    return np.array([found.phsic, found.strength, found.log_pvalue])


def _variable(block: Block, at: int) -> Variable:
    (variable,) = block.table.variables(block.columns[[at]])
    return variable.at_scale(block.batches[0][0].summaries["scale"][at])
