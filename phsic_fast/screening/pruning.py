"""Cheap estimates of a tile's statistics, with proven bounds, made no finer than they need be."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..engine import costs
from ..engine.batch import Batch, Shape
from ..engine.jit.compiler import Indices, Matrix
from ..engine.planner import cross_tile, tile_seconds
from ..engine.routes.route import Tile
from ..engine.routes.sketched import Side, add_bounds, leading_products, ranks_at, sketched
from ..null.score import Sample
from ..runtime.workers import Workers
from .crossing import Crossing, Limits

TOLERANCES = np.append(np.inf, 0.8 * 0.75 ** np.arange(26))  # of ‖R‖/‖A‖; the first keeps nothing
TYPICAL_TOLERANCE = 0.15
_SAMPLE_SIDE = 48
_FEW_PAIRS = 16  # with gaps, which are sooner finished than bounded
_STRONG, _COARSE_SLACK = 0.15, 0.06  # strengths: where coarse sketches do, and what they cost
_CELLS_A_SURVIVOR = 30  # in the columns that are refined
_NEAR_MISSES = (1.0, 0.8), (1.2, 0.15), (1.5, 0.03)  # how much more slack, and the weight

Sides = list[tuple[Side, Side]]  # in each group that is pruned


class Estimate(NamedTuple):
    """The statistic Σ <A₀, B₀>/n over groups, for a tile."""

    crossing: Crossing
    limits: Limits
    guess: Matrix
    upper: Matrix
    exact_part: Any  # of the groups that are not among those `left`
    left: list[Tile]
    coarse: Sides  # of those, if a finer look may pay

    def refine(self, i: Indices, j: Indices, workers: Workers) -> None:
        """Tighten the bounds on the columns that hold most of some pairs."""
        if not self.coarse or not len(i):
            return
        worth = self.crossing.pair_seconds(self.left) / _refining_seconds(
            self.crossing, self.coarse
        )
        down, across = np.bincount(i), np.bincount(j)
        xs = np.flatnonzero(down * worth > np.count_nonzero(across))
        ys = np.flatnonzero(across * worth > np.count_nonzero(down))
        if len(i) * worth > 2 * (len(xs) + _SAMPLE_SIDE) * (len(ys) + _SAMPLE_SIDE) and len(
            xs
        ) * len(ys):
            at, sides = np.ix_(xs, ys), [(x.take(xs), y.take(ys)) for x, y in self.coarse]
            known, tolerances = _at(self.exact_part, self.crossing, at), (TYPICAL_TOLERANCE,) * 2
            finer = bound(self.crossing.take(xs, ys), sides, False, tolerances, known, workers)
            self.guess[at], self.upper[at] = finer.guess, np.minimum(self.upper[at], finer.upper)

    def finish(self, i: Indices, j: Indices, for_pvalues: bool, workers: Workers) -> Sample:
        known = _at(self.exact_part, self.crossing, (i, j)), self.left
        return self.crossing.finish(i, j, for_pvalues, workers, known)


# Given a sample of the tile and its place, guess the statistics that its pairs will need.
Aim = Callable[[Estimate, tuple[Indices, Indices]], Matrix]


def can_bound_gaps(crossing: Crossing) -> bool:
    """If not, the pairs of a tile with gaps can only be finished one by one."""
    return all(_pruning_pays(tile, crossing) for tile in crossing.tiles)


def estimate(crossing: Crossing, aim: Aim | None, workers: Workers) -> Estimate:
    """With no `aim`, nothing is pruned."""
    pays = [aim is not None and _pruning_pays(tile, crossing) for tile in crossing.tiles]
    exact_part: Any = 0.0
    for tile, is_pruned in zip(crossing.tiles, pays, strict=True):
        if not is_pruned:
            exact_part = exact_part + cross_tile(tile, workers)[0] / tile.x.rows
    left = [tile for tile, is_pruned in zip(crossing.tiles, pays, strict=True) if is_pruned]
    if aim is None or not left:
        return Estimate(crossing, crossing.limits(), exact_part, exact_part, exact_part, [], [])

    fine = (2 / crossing.x.table.rows) ** 0.5
    is_coarse, tolerances = False, (fine, fine)
    if crossing.shape[0] * crossing.shape[1] > 4 * _SAMPLE_SIDE**2:
        i, j = _sample_places(crossing)
        few = [Tile(tile.x.take(i), tile.y.take(j)) for tile in left]
        sides, known = _sides(few, False, workers), _at(exact_part, crossing, np.ix_(i, j))
        sample = bound(crossing.take(i, j), sides, False, tolerances, known, workers)
        needed, seconds = aim(sample, (i, j)), crossing.pair_seconds(left)
        room = needed - sample.upper + _slacks(sides, [fine], [fine])[0]
        if is_coarse := bool(np.mean(needed > _STRONG * sample.limits.norms) > 0.99):
            # Strong pairs gather in few columns, where `refine` sifts them cheaply.
            room -= _COARSE_SLACK * sample.limits.norms
            seconds = min(seconds, _CELLS_A_SURVIVOR * _refining_seconds(crossing, sides))
        tolerances = _cheapest(sides, room, seconds)
    sides = _sides(left, is_coarse, workers)
    found = bound(crossing, sides, left[0].is_symmetric, tolerances, exact_part, workers)
    return found._replace(left=left, coarse=sides if is_coarse else [])


def _sides(tiles: list[Tile], is_coarse: bool, workers: Workers) -> Sides:
    return [(sketched(t.x, is_coarse, workers), sketched(t.y, is_coarse, workers)) for t in tiles]


def _at(values: Any, crossing: Crossing, places: Any) -> Any:
    return np.broadcast_to(values, crossing.shape)[places]


def _refining_seconds(crossing: Crossing, sides: Sides) -> float:
    """Estimate the time for one cell of the tile."""
    ranks = [[ranks_at(own.batch, TYPICAL_TOLERANCE).mean() for own in pair] for pair in sides]
    steps = sum(
        a * y.steps(0.0) + b * x.steps(a) for (x, y), (a, b) in zip(sides, ranks, strict=True)
    )
    return float(costs.SWEEP_STEP * steps + crossing.has_gaps * len(sides) * 2 * costs.OVERLAP)


def bound(
    crossing: Crossing,
    sides: Sides,
    is_symmetric: bool,
    tolerances: tuple[float, float],
    exact_part: Any,
    workers: Workers,
) -> Estimate:
    limits, bounds = crossing.limits(), np.empty((2, *crossing.shape))
    bounds[:] = exact_part
    for x, y in sides:
        ranks = ranks_at(x.batch, tolerances[0]), ranks_at(y.batch, tolerances[1])
        gaps = limits.add_group(Tile(x.batch, y.batch, is_symmetric), workers)
        add_bounds(x, y, ranks, leading_products(x, y, *ranks, is_symmetric, workers), gaps, bounds)
    return Estimate(crossing, limits, bounds[0], bounds[1], exact_part, [], [])


def _sample_places(crossing: Crossing) -> tuple[Indices, Indices]:
    """Spread the sample evenly. On the diagonal, its two sides share no column."""
    down = min(crossing.shape[0], max(_SAMPLE_SIDE, _SAMPLE_SIDE**2 // crossing.shape[1]))
    across = min(crossing.shape[1], _SAMPLE_SIDE**2 // down)
    i = np.arange(down) * crossing.shape[0] // down
    return i, ((np.arange(across) + 0.5) * crossing.shape[1] / across).astype(np.int64)


def _slacks(sides: Sides, x_tolerances: Any, y_tolerances: Any) -> Any:
    """Return Σ ‖R‖‖S‖/n as [tolerance, x, y]."""
    xs = [x.rests(ranks_at(x.batch, x_tolerances)) / x.batch.rows for x, _ in sides]
    ys = [y.rests(ranks_at(y.batch, y_tolerances)) for _, y in sides]
    return np.stack(xs, axis=2) @ np.stack(ys, axis=1)


def _cheapest(sides: Sides, room: Matrix, pair_seconds: float) -> tuple[float, float]:
    """Weigh more features against more pairs to finish. `room` is the slack that each allows."""
    nothing = np.full(len(TOLERANCES), np.inf)
    x_tolerances = np.concatenate([TOLERANCES, TOLERANCES[1:], TOLERANCES, nothing])
    y_tolerances = np.concatenate([TOLERANCES, TOLERANCES[:-1], nothing, TOLERANCES])
    slacks = _slacks(sides, x_tolerances, y_tolerances)
    # Near misses stand for the pairs that are too rare for the sample.
    chances = sum(weight * (factor * slacks >= room) for factor, weight in _NEAR_MISSES)
    seconds = pair_seconds * np.mean(chances, axis=(1, 2))
    for x, y in sides:
        x_ranks, y_ranks = (
            ranks_at(own.batch, at).mean(axis=1)
            for own, at in ((x, x_tolerances), (y, y_tolerances))
        )
        seconds += costs.SWEEP_STEP * (x_ranks * y.steps(0.0) + y_ranks * x.steps(x_ranks))
    best = int(seconds.argmin())
    return float(x_tolerances[best]), float(y_tolerances[best])


def pruning_rank(batch: Batch) -> float | None:
    """Guess how many features of each variable pruning will keep; None if it cannot prune."""
    return float(ranks_at(batch, TYPICAL_TOLERANCE).mean()) if batch.factors.tails.size else None


def pruned_seconds(
    rows: int, x: Shape, y: Shape, ranks: tuple[float | None, float | None], has_gaps: bool
) -> float:
    if ranks[0] is None or ranks[1] is None:
        return np.inf
    steps = ranks[0] * costs.sweep_steps(rows, y.nodes) + ranks[1] * costs.sweep_steps(
        rows, x.nodes
    )
    each = costs.SWEEP_STEP * steps + has_gaps * (costs.OVERLAP + costs.OVERLAP_GAP * rows / 10)
    making = (x.size + y.size) * rows * (costs.PANEL_ROW + has_gaps * costs.OVERLAP_ROW)
    return costs.PRUNED_TILE + making + x.size * y.size * each


def _pruning_pays(tile: Tile, crossing: Crossing) -> bool:
    x, y = tile[:2]
    ranks = pruning_rank(x), pruning_rank(y)
    pruned = pruned_seconds(x.rows, x.shape, y.shape, ranks, crossing.has_gaps)
    if crossing.has_gaps:
        return pruned < np.inf and x.size * y.size > _FEW_PAIRS
    return 1.5 * pruned < tile_seconds(x.rows, x.shape, y.shape)
