"""Cheap estimates of a tile's statistics, with proven bounds."""

from typing import Any, NamedTuple

import numpy as np

from ..engine import costs
from ..engine.jit.compiler import Indices, Matrix, Stack
from ..engine.routes.route import Tile
from ..engine.routes.sketched import Side, add_bounds, leading_products, ranks_at, sketched
from ..engine.sketch.knots import FINE
from ..null.score import Sample
from ..runtime.workers import Workers
from .crossing import Crossing, Limits

TYPICAL_TOLERANCE = 0.15  # of ‖R‖/‖A‖
_FILLING = 32  # to fill a panel takes as long as this many sweeps of it


class Sketched(NamedTuple):
    """One group of a tile."""

    x: Side
    y: Side
    is_symmetric: bool
    gaps: Stack | None = None  # see `add_bounds`

    @classmethod
    def of(cls, tile: Tile, grain: int, workers: Workers) -> "Sketched":
        x, y = (sketched(side, grain, workers) for side in (tile.x, tile.y))
        return cls(x, y, tile.is_symmetric)

    def take(self, i: Indices, j: Indices) -> "Sketched":
        gaps = None if self.gaps is None else self.gaps.take(i, axis=1).take(j, axis=2)
        return Sketched(self.x.take(i), self.y.take(j), False, gaps)

    def seconds(self, x_tolerance: Any, y_tolerance: Any) -> Any:
        """Estimate the time for one pair, at two tolerances or at two arrays of them."""
        x_rank = ranks_at(self.x.batch, x_tolerance).mean(axis=-1)
        y_rank = ranks_at(self.y.batch, y_tolerance).mean(axis=-1)
        return costs.SWEEP_STEP * (x_rank * self.y.steps(0.0) + y_rank * self.x.steps(x_rank))

    def add_to(self, bounds: Stack, tolerances: tuple[float, float], workers: Workers) -> None:
        ranks = ranks_at(self.x.batch, tolerances[0]), ranks_at(self.y.batch, tolerances[1])
        leading = leading_products(self.x, self.y, *ranks, self.is_symmetric, workers)
        add_bounds(self.x, self.y, ranks, leading, self.gaps, bounds)


def refining_seconds(groups: list[Sketched]) -> float:
    return float(sum(group.seconds(TYPICAL_TOLERANCE, TYPICAL_TOLERANCE) for group in groups))


class Estimate(NamedTuple):
    """The statistic Σ <A₀, B₀>/n over groups, for a tile."""

    crossing: Crossing
    limits: Limits
    guess: Matrix
    upper: Matrix
    exact_part: Matrix  # of the groups that are not among those `left`
    left: list[Tile]
    kept: list[Sketched]  # of those, if a finer look may pay

    def refine(self, i: Indices, j: Indices, workers: Workers) -> None:
        """Tighten the bounds on the columns that hold most of some pairs."""
        if not self.kept or not len(i):
            return
        worth = self.crossing.pair_seconds(self.left) / max(refining_seconds(self.kept), 1e-12)
        down, across = np.bincount(i), np.bincount(j)
        xs = np.flatnonzero(down * worth > np.count_nonzero(across))
        ys = np.flatnonzero(across * worth > np.count_nonzero(down))
        cells = (len(xs) + _FILLING) * (len(ys) + _FILLING)
        if len(xs) and len(ys) and len(i) * worth > 2 * cells:
            at = np.ix_(xs, ys)
            finer = np.array([self.exact_part[at]] * 2)
            for group in self.kept:
                group.take(xs, ys).add_to(finer, (TYPICAL_TOLERANCE, TYPICAL_TOLERANCE), workers)
            self.guess[at], self.upper[at] = finer[0], np.minimum(self.upper[at], finer[1])

    def finish(self, i: Indices, j: Indices, for_pvalues: bool, workers: Workers) -> Sample:
        return self.crossing.finish(i, j, for_pvalues, workers, (self.exact_part[i, j], self.left))


class Fineness(NamedTuple):
    tolerances: tuple[float, float]
    grain: int = FINE
    is_far: bool = False  # whether the bar is so high that a null's skewness need not be bounded
    keeps_sketches: bool = False


def bound(
    crossing: Crossing, left: list[Tile], exact_part: Matrix, fineness: Fineness, workers: Workers
) -> Estimate:
    """Bound the groups that are `left`, and add the statistic of the others."""
    limits, bounds, kept = crossing.limits(), np.empty((2, *crossing.shape)), []
    bounds[:] = exact_part
    for tile in left:
        gaps = limits.add_group(tile, fineness.is_far, workers)
        group = Sketched.of(tile, fineness.grain, workers)._replace(gaps=gaps)
        group.add_to(bounds, fineness.tolerances, workers)
        if fineness.keeps_sketches:
            kept.append(group)
    return Estimate(crossing, limits, bounds[0], bounds[1], exact_part, left, kept)
