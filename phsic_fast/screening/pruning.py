"""Cheap low-rank estimates of a tile's statistics, with proven bounds on their error."""

from typing import Any

import numpy as np

from ..engine import costs
from ..engine.batch import Batch
from ..engine.features import quantised
from ..engine.features.factors import MAX_PRUNING_RANK
from ..engine.features.slack import slack, truncated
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
        self.lower = self.upper = self._exact_part
        for tile in self._pruned:
            x_ranks, y_ranks = _ranks(tile.x, tolerance), _ranks(tile.y, tolerance)
            x = truncated(tile.x, np.arange(tile.x.size), x_ranks)
            y = truncated(tile.y, np.arange(tile.y.size), y_ranks)
            # In place, since fresh memory for a whole tile costs more than the arithmetic.
            lower = rounded_squares(tile, x_ranks, y_ranks, self._workers)
            upper = slack(x, y, lower, quantised.ERROR)
            lower -= identity_part(tile.x.summaries[:, None], tile.y.summaries)
            upper += lower
            for bound, so_far in ((lower, self.lower), (upper, self.upper)):
                bound /= tile.x.rows
                bound += so_far
            self.lower, self.upper = lower, upper

    def exact(self, i: Indices, j: Indices) -> Vector:
        return self._exact_at(i, j) + self.crossing.exact(i, j, self._workers, self._pruned)

    def refine(self, i: Indices, j: Indices, tolerance: float) -> None:
        """Tighten the bounds at some places, on a few more features than `tolerance` takes."""
        lower, width, rank = self._exact_at(i, j), np.zeros(len(i)), self._refining_rank(tolerance)
        for tile in self._pruned:
            (x, y), whole = (
                tile[:2],
                listed_squares(tile, np.column_stack([i, j]), rank, self._workers),
            )
            width += slack(truncated(x, i, rank), truncated(y, j, rank), whole, 1e-10) / x.rows
            lower += (whole - identity_part(x.summaries[i], y.summaries[j])) / x.rows
        self.lower[i, j] = np.maximum(self.lower[i, j], lower)
        self.upper[i, j] = np.minimum(self.upper[i, j], lower + width)

    def seconds(
        self, tolerance: float, shortfall: Matrix, i: Indices, j: Indices
    ) -> tuple[float, float]:
        """Predict the cost of this tile's product at `tolerance`, and of following it up.

        `shortfall` is how far `lower` is from the bar, on the sample grid `i` × `j`.
        """
        product = refining = finishing = rows = 0.0
        rank, slacks = self._refining_rank(tolerance), np.zeros((2, *shortfall.shape))
        variables, nothing = sum(self.lower.shape), np.zeros(shortfall.shape)
        for tile in self._pruned:
            x_ranks, y_ranks = _ranks(tile.x, tolerance), _ranks(tile.y, tolerance)
            product += pruned_seconds(tile.x.rows, variables, x_ranks.sum(), y_ranks.sum())
            for own, ranks in zip(slacks, ((x_ranks[i], y_ranks[j]), (rank, rank)), strict=True):
                x, y = map(truncated, tile[:2], (i, j), ranks)
                own += slack(x, y, nothing, 0.0) / tile.x.rows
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
