"""Decide whether to prune a tile, and from a sample of its pairs, how finely."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..engine import costs
from ..engine.batch import Batch, Shape
from ..engine.jit.compiler import Indices, Matrix
from ..engine.planner import cross_tile, tile_seconds
from ..engine.routes.route import Tile
from ..engine.routes.sketched import ranks_at
from ..engine.sketch.knots import BUNDLED, COARSE, FINE
from ..runtime.workers import Workers
from .bounds import TYPICAL_TOLERANCE, Estimate, Fineness, Sketched, bound, refining_seconds
from .crossing import Crossing

_TOLERANCES = np.append(np.inf, 0.8 * 0.75 ** np.arange(26))  # the first keeps no feature
_SAMPLE_SIDE = 48
_FEW_PAIRS = 16  # with gaps, which are sooner finished than bounded
_KEPT_GROUPS = 8  # with gaps, since each keeps three matrices
_GRAIN_SLACKS = 0.0, 0.015, 0.055  # the strength that each grain gives away, beyond the finest
_ROWS_A_NODE = 10  # with fewer, the rows lie too far apart to fill bundles
_CELLS_A_SURVIVOR = 30  # in the columns that are refined
_NEAR_MISSES = (1.0, 0.8), (1.2, 0.15), (1.5, 0.03)  # how much more slack, and the weight


class Aim(NamedTuple):
    # Given a sample of the tile and its place, guess the statistics that its pairs will need.
    needed: Callable[[Estimate, tuple[Indices, Indices]], Matrix]
    is_far: bool


def can_bound_gaps(crossing: Crossing) -> bool:
    """If not, the pairs of a tile with gaps can only be finished one by one."""
    return all(_pruning_pays(tile, crossing) for tile in crossing.tiles)


def estimate(crossing: Crossing, aim: Aim | None, workers: Workers) -> Estimate:
    """With no `aim`, nothing is pruned."""
    exact_part, left = np.broadcast_to(0.0, crossing.shape), []
    for tile in crossing.tiles:
        if aim and _pruning_pays(tile, crossing):
            left.append(tile)
        else:
            exact_part = exact_part + cross_tile(tile, workers)[0] / tile.x.rows
    if not (aim and left):
        return Estimate(crossing, crossing.limits(), exact_part, exact_part, exact_part, [], [])
    return bound(
        crossing, left, exact_part, _plan(crossing, left, exact_part, aim, workers), workers
    )


def _plan(
    crossing: Crossing, left: list[Tile], exact_part: Matrix, aim: Aim, workers: Workers
) -> Fineness:
    fine = (2 / crossing.x.table.rows) ** 0.5  # its square is about the spread that chance has
    fineness = Fineness((fine, fine), is_far=aim.is_far)
    if crossing.shape[0] * crossing.shape[1] <= 4 * _SAMPLE_SIDE**2:
        return fineness
    i, j = _sample_places(crossing)
    few, kept = (
        [Tile(t.x.take(i), t.y.take(j)) for t in left],
        fineness._replace(keeps_sketches=True),
    )
    sample = bound(crossing.take(i, j), few, exact_part[np.ix_(i, j)], kept, workers)
    needed, seconds = aim.needed(sample, (i, j)), crossing.pair_seconds(left)
    room = needed - sample.upper + _slacks(sample.kept, [fine], [fine])[0]
    norms = sample.limits.norms
    is_dense = all(side.rows > _ROWS_A_NODE * side.shape.nodes for t in left for side in t[:2])
    affordable = [np.mean(needed > 3 * slack * norms) > 0.99 for slack in _GRAIN_SLACKS]
    grain = BUNDLED if affordable[BUNDLED] and is_dense else COARSE if affordable[COARSE] else FINE
    room -= _GRAIN_SLACKS[grain] * norms
    if refines := grain > FINE and not (crossing.has_gaps and len(left) > _KEPT_GROUPS):
        # Strong pairs gather in few columns, where `refine` sifts them cheaply.
        seconds = min(seconds, _CELLS_A_SURVIVOR * refining_seconds(sample.kept))
    return Fineness(_cheapest(sample.kept, room, seconds), grain, aim.is_far, refines)


def _sample_places(crossing: Crossing) -> tuple[Indices, Indices]:
    """Spread the sample evenly. On the diagonal, its two sides share no column."""
    down = min(crossing.shape[0], max(_SAMPLE_SIDE, _SAMPLE_SIDE**2 // crossing.shape[1]))
    across = min(crossing.shape[1], _SAMPLE_SIDE**2 // down)
    i = np.arange(down) * crossing.shape[0] // down
    return i, ((np.arange(across) + 0.5) * crossing.shape[1] / across).astype(np.int64)


def _slacks(groups: list[Sketched], x_tolerances: Any, y_tolerances: Any) -> Any:
    """Return Σ ‖R‖‖S‖/n as [tolerance, x, y]."""
    xs = [x.rests(ranks_at(x.batch, x_tolerances)) / x.batch.rows for x, *_ in groups]
    ys = [y.rests(ranks_at(y.batch, y_tolerances)) for _, y, *_ in groups]
    return np.stack(xs, axis=2) @ np.stack(ys, axis=1)


def _cheapest(groups: list[Sketched], room: Matrix, pair_seconds: float) -> tuple[float, float]:
    """Weigh more features against more pairs to finish. `room` is the slack that each allows."""
    nothing = np.full(len(_TOLERANCES), np.inf)
    xs = np.concatenate([_TOLERANCES, _TOLERANCES[1:], _TOLERANCES, nothing])
    ys = np.concatenate([_TOLERANCES, _TOLERANCES[:-1], nothing, _TOLERANCES])
    slacks = _slacks(groups, xs, ys)
    # Near misses stand for the pairs that are too rare for the sample.
    finished = sum(
        weight * (times * slacks >= room).mean(axis=(1, 2)) for times, weight in _NEAR_MISSES
    )
    best = int(np.argmin(pair_seconds * finished + sum(group.seconds(xs, ys) for group in groups)))
    return float(xs[best]), float(ys[best])


def pruning_rank(batch: Batch) -> float | None:
    """Guess how many features of each variable pruning will keep; None if it cannot prune."""
    return float(ranks_at(batch, TYPICAL_TOLERANCE).mean()) if batch.factors.tails.size else None


def pruned_seconds(
    rows: int, x: Shape, y: Shape, ranks: tuple[float | None, float | None], has_gaps: bool
) -> float:
    if ranks[0] is None or ranks[1] is None:
        return np.inf
    steps = ranks[0] * costs.sweep_steps(rows, y.nodes), ranks[1] * costs.sweep_steps(rows, x.nodes)
    # Long tails need more features than those ranks show.
    each = costs.SWEEP_STEP * sum(steps) * max(min(x.nodes, y.nodes) / 100, 1.0)
    each += has_gaps * (costs.OVERLAP + costs.OVERLAP_ROW * rows)
    making = (x.size + y.size) * rows * (costs.PANEL_ROW + has_gaps * costs.FEATURES_ROW)
    return costs.PRUNED_TILE + making + x.size * y.size * each


def _pruning_pays(tile: Tile, crossing: Crossing) -> bool:
    x, y = tile[:2]
    ranks = pruning_rank(x), pruning_rank(y)
    pruned = pruned_seconds(x.rows, x.shape, y.shape, ranks, crossing.has_gaps)
    if crossing.has_gaps:
        return pruned < np.inf and x.size * y.size > _FEW_PAIRS
    return 1.5 * pruned < tile_seconds(x.rows, x.shape, y.shape)
