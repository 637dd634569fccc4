"""The work on a tile whose pairs are tested through their views."""

import math
from typing import NamedTuple

import numpy as np

from ..engine.jit.compiler import Indices, Matrix
from ..engine.variable import Variable
from ..runtime.workers import Workers, spans
from ..views.adjustment import Adjustment, Views
from ..views.floors import Floors, bound_pairs
from ..views.lagged import measure_at_lag
from ..views.pairs import Compared, compare
from .blocks import Block
from .listed import score_listed
from .ranking import Leaderboard, Rows, make_rows
from .spearman import adjusted_spearman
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

    def best(self, by: str, capacity: int | None, bar: float, workers: Workers) -> tuple[Rows, int]:
        """Return the rows that can reach the leaderboard, and how many pairs share too few rows."""
        is_open, board = self.sides.mask(), Leaderboard(capacity, bar)
        places = np.flatnonzero(is_open & self.sides.share_enough())
        skipped, least = int(is_open.sum()) - len(places), np.full(len(places), -np.inf)
        floors = None
        is_cut = capacity and len(places) > max(_FEW_PAIRS, 2 * capacity * (bar == math.inf))
        if is_cut and (by == "pvalue" or self.adjustment.clearing):
            floors = bound_pairs(self.x, self.y, self.adjustment, self.sides.is_diagonal, workers)
            least = self._least_keys(by, floors).ravel()[places]
            order = np.flatnonzero(least <= bar)
            order = order[np.argsort(least[order])]
            places, least = places[order], least[order]
        for span in spans(len(places), min(max(capacity or _AT_ONCE, 1024), _AT_ONCE)):
            i, j = np.divmod(places[span][least[span] <= board.bar], is_open.shape[1])
            if not len(i):
                break
            board.add(self._rows(by, i, j, floors, board.bar, workers))
        board.raise_bar()
        rows = board.unranked()
        if by == "pvalue" and len(rows.key) and not self.adjustment.clearing:
            rows = self._measured(rows, workers)
        return rows, skipped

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
        self, by: str, i: Indices, j: Indices, floors: Floors | None, bar: float, workers: Workers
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
            x, y = self.sides.x, self.sides.y
            pairs = np.column_stack([x.columns[i], y.columns[j]])
            excess = scores[1] - adjusted_spearman(x.table, y.table, pairs, found.lag, workers) ** 2
        return make_rows(by, self.sides.positions(i, j), n, scores, excess, found.lag)

    def _measured(self, rows: Rows, workers: Workers) -> Rows:
        x, y = self.sides.x.positions, self.sides.y.positions
        is_swapped = ~(np.isin(rows.pairs[:, 0], x) & np.isin(rows.pairs[:, 1], y))
        pairs = np.where(is_swapped[:, None], rows.pairs[:, ::-1], rows.pairs)
        i, j = np.searchsorted(x, pairs[:, 0]), np.searchsorted(y, pairs[:, 1])
        lags = np.where(is_swapped, -rows.lag, rows.lag)
        scores, n = self._measure(i, j, lags, workers)
        return make_rows("pvalue", pairs, n, np.vstack([scores, rows.log_pvalue]), None, lags)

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
