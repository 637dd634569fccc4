"""Cheap low-rank estimates of a tile's statistics, with proven bounds on their error.

Write A = Aᵣ + R and B = Bᵣ + S, where Aᵣ and Bᵣ keep the leading eigenvalues. All four are
positive semidefinite, so <Aᵣ, Bᵣ> is at most <A, B>, and the rest is <A, S> + <R, Bᵣ>. Since S
is orthogonal to Bᵣ, it meets only the part of A that is orthogonal to Bᵣ too; likewise R. By
Cauchy–Schwarz the rest is at most (‖A‖‖S‖ + ‖R‖‖B‖)·√(1 − c²), with c = <Aᵣ, Bᵣ>/(‖A‖‖B‖).
"""

from typing import Any

import numpy as np

from ..engine import costs
from ..engine.batch import Batch
from ..engine.features import quantised
from ..engine.features.factors import MAX_PRUNING_RANK
from ..engine.jit.compiler import Indices, Matrix, Vector
from ..engine.jit.simd import LANES
from ..engine.planner import cross_tile, tile_seconds
from ..engine.routes.featured import listed_squares
from ..engine.routes.rounded import rounded_squares
from ..engine.routes.route import Tile, identity_part
from ..engine.variable import GAUSSIAN
from ..runtime.workers import Workers
from .crossing import Crossing

TOLERANCES = (0.4 * 0.7 ** np.arange(22)).tolist()  # ‖R‖/‖A‖, each about half a rank apart
FIRST_TOLERANCE, TYPICAL_TOLERANCE = TOLERANCES[2:4]


class Estimate:
    """Bounds on the statistic Σ <A₀, B₀>/n over groups, for a tile.

    `lower` is a lower bound but for the rounding of the features. Both are exact if `is_exact`.
    """

    def __init__(self, crossing: Crossing, tolerance: float | None, workers: Workers) -> None:
        self.crossing, self._workers = crossing, workers
        self._pruned: list[Tile] = []
        self._exact_part: Any = 0.0
        for tile in crossing.tiles:
            if tolerance is not None and _pruning_pays(tile, tolerance):
                self._pruned.append(tile)
            else:
                self._exact_part = self._exact_part + cross_tile(tile, workers)[0] / tile.x.rows
        self.is_exact = not self._pruned
        self.lower: Matrix = self._exact_part
        self.upper: Matrix = self._exact_part
        if tolerance is not None:
            self.bound_at(tolerance)

    def bound_at(self, tolerance: float) -> None:
        if self._pruned:
            shape = 2, self._pruned[0].x.size, self._pruned[0].y.size
            self.lower, self.upper = np.zeros(shape) + self._exact_part
        for tile in self._pruned:
            x_ranks, y_ranks = _ranks(tile.x, tolerance), _ranks(tile.y, tolerance)
            whole = rounded_squares(tile, x_ranks, y_ranks, self._workers)
            i, j = np.ogrid[: tile.x.size, : tile.y.size]
            self.upper += _slack(tile, i, j, x_ranks[i], y_ranks[j], whole, quantised.ERROR)
            whole -= identity_part(tile.x.summaries[:, None], tile.y.summaries)
            whole /= tile.x.rows
            self.lower += whole
            self.upper += whole

    def exact(self, i: Indices, j: Indices) -> Vector:
        return self._exact_at(i, j) + self.crossing.exact(i, j, self._workers, self._pruned)

    def refine(self, i: Indices, j: Indices, tolerance: float) -> None:
        """Tighten the bounds at some places, on a few more features than `tolerance` takes."""
        lower, slack, rank = self._exact_at(i, j), np.zeros(len(i)), self._refining_rank(tolerance)
        for tile in self._pruned:
            whole = listed_squares(tile, np.column_stack([i, j]), rank, self._workers)
            slack += _slack(tile, i, j, rank, rank, whole, 1e-10)
            lower += (whole - identity_part(tile.x.summaries[i], tile.y.summaries[j])) / tile.x.rows
        self.lower[i, j] = np.maximum(self.lower[i, j], lower)
        self.upper[i, j] = np.minimum(self.upper[i, j], lower + slack)

    def seconds(
        self, tolerance: float, shortfall: Matrix, i: Indices, j: Indices
    ) -> tuple[float, float]:
        """Predict the cost of this tile's product at `tolerance`, and of following it up.

        `shortfall` is how far `lower` is from the bar, on the sample grid `i` × `j`.
        """
        product = refining = finishing = rows = 0.0
        rank, slacks = self._refining_rank(tolerance), np.zeros((2, *shortfall.shape))
        i, variables = i[:, None], sum(self.lower.shape)
        for tile in self._pruned:
            x_ranks, y_ranks = _ranks(tile.x, tolerance), _ranks(tile.y, tolerance)
            product += pruned_seconds(tile.x.rows, variables, x_ranks.sum(), y_ranks.sum())
            slacks[0] += _slack(tile, i, j, x_ranks[i], y_ranks[j], 0.0, 0.0)
            slacks[1] += _slack(tile, i, j, rank, rank, 0.0, 0.0)
            whole = (tile.x.factors.ranks[i].mean() + 4) * (tile.y.factors.ranks[j].mean() + 4)
            refining += (tile.x.rows + 100) * costs.LISTED_MULTIPLY * rank * rank
            finishing += (tile.x.rows + 100) * costs.LISTED_MULTIPLY * whole
            rows += tile.x.rows
        refined, finished = (slacks >= shortfall).mean(axis=(1, 2)) * self.lower.size
        making = costs.LISTED_FEATURES_ROW * rows * min(2 * refined, variables)
        return product, making + refined * refining + min(finished, refined) * finishing

    def _refining_rank(self, tolerance: float) -> int:
        used = max(_ranks(tile.x, tolerance).mean() for tile in self._pruned)
        return min(LANES * int(1 + (used + 1.5) // LANES), MAX_PRUNING_RANK)

    def _exact_at(self, i: Indices, j: Indices) -> Vector:
        return np.broadcast_to(self._exact_part, self.lower.shape)[i, j]


def pruned_features(batch: Batch, tolerance: float) -> int | None:
    """Count the features that pruning would keep, or return None if it cannot prune."""
    can_prune = batch.form.code == GAUSSIAN and batch.factors.exist.all()
    return int(_ranks(batch, tolerance).sum()) if can_prune else None


def pruned_seconds(
    rows: int, variables: int, x_features: int | None, y_features: int | None
) -> float:
    if x_features is None or y_features is None:
        return np.inf
    return costs.feature_tile(rows, variables, x_features * y_features, costs.ROUNDED_MULTIPLY)


def _pruning_pays(tile: Tile, tolerance: float) -> bool:
    x, y = tile[:2]
    features = pruned_features(x, tolerance), pruned_features(y, tolerance)
    pruned = pruned_seconds(x.rows, x.size + y.size, *features)
    return 1.5 * pruned + costs.PRUNED_TILE < tile_seconds(x.rows, x.shape, y.shape)


def _ranks(batch: Batch, tolerance: float) -> Indices:
    tails = batch.factors.tails
    return np.asarray((tails[:, :-1] > tolerance * tails[:, :1]).sum(axis=1))


def _slack(tile: Tile, i: Any, j: Any, x_ranks: Any, y_ranks: Any, whole: Any, error: float) -> Any:
    """Bound (<A, B> − `whole`)/n.

    `whole` is <Aᵣ, Bᵣ> from features that are each off by at most `error` of their length, so
    its root is off by at most (2 + `error`)·`error`·√(tr A·tr B).
    """
    x_tails, y_tails = tile.x.factors.tails, tile.y.factors.tails
    x_norm, y_norm = np.maximum(x_tails[i, 0], 1e-150), np.maximum(y_tails[j, 0], 1e-150)
    x_trace, y_trace = tile.x.summaries["trace"][i], tile.y.summaries["trace"][j]
    # In place, since fresh memory for a whole tile costs more than the arithmetic.
    off = (2 + error) * error * np.sqrt(x_trace) * np.sqrt(y_trace)
    slack = np.sqrt(np.broadcast_to(whole, off.shape))
    slack *= 2
    slack += off
    slack *= off
    sine = np.subtract(whole, slack, out=off)
    sine /= x_norm
    sine /= y_norm
    np.square(sine.clip(0, 1, out=sine), out=sine)
    np.sqrt(np.subtract(1, sine, out=sine), out=sine)
    rest = x_tails[i, x_ranks] / x_norm + y_tails[j, y_ranks] / y_norm
    for factor in (sine, x_norm, y_norm):
        rest *= factor
    slack += rest
    slack /= tile.x.rows
    return slack
