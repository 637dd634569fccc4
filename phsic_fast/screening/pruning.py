"""Cheap low-rank estimates of a tile's statistics, with proven bounds on their error.

Write A = Aᵣ + R and B = Bᵣ + S, where Aᵣ and Bᵣ keep the leading eigenvalues. All four are
positive semidefinite, so <Aᵣ, Bᵣ> is at most <A, B>, and the rest is <A, S> + <R, Bᵣ>. Since S
is orthogonal to Bᵣ, it meets only the part of A that is orthogonal to Bᵣ too; likewise R. By
Cauchy–Schwarz the rest is at most (‖A‖‖S‖ + ‖R‖‖B‖)·√(1 − c²), with c = <Aᵣ, Bᵣ>/(‖A‖‖B‖).
"""

from typing import Any

import numpy as np

from ..engine import quantised
from ..engine import summary as s
from ..engine.compiler import IndexMatrix, Indices, Matrix, Vector
from ..engine.simd import LANES
from ..engine.variable import GAUSSIAN
from ..engine.workers import Workers
from .coarse import coarse_tile
from .crossing import (
    cross_listed,
    cross_tile,
    feature_listed,
    feature_seconds,
    identity_part,
    tile_seconds,
)
from .profile import MAX_PRUNING_RANK, GroupProfile, Profile

TOLERANCES = (0.4 * 0.7 ** np.arange(22)).tolist()  # ‖R‖/‖A‖, each about half a rank apart
FIRST_TOLERANCE = TOLERANCES[2]
COARSE_MULTIPLY_SECONDS = 1.9e-11


class Estimate:
    """Bounds on the statistic Σ <A₀, B₀>/n over groups, for a tile.

    `lower` is a lower bound but for rounding. Both are the exact value if `is_exact`.
    """

    def __init__(
        self, profile: Profile, xs: Indices, ys: Indices, tolerance: float | None, workers: Workers
    ) -> None:
        self.xs, self.ys, self.workers = xs, ys, workers
        self.pruned: list[GroupProfile] = []
        self._exact_part: Any = 0.0
        for group in profile.groups:
            if tolerance is not None and _pruning_pays(group, xs, ys, tolerance):
                self.pruned.append(group)
            else:
                self._exact_part = (
                    self._exact_part + cross_tile(group, xs, ys, workers) / group.rows
                )
        self.is_exact = not self.pruned
        self.lower: Matrix = self._exact_part
        self.upper: Matrix = self._exact_part
        if tolerance is not None:
            self.bound_at(tolerance)

    def bound_at(self, tolerance: float) -> None:
        if self.pruned:
            self.lower, self.upper = np.zeros((2, len(self.xs), len(self.ys))) + self._exact_part
        for group in self.pruned:
            self._add_bounds(group, tolerance)

    def _add_bounds(self, group: GroupProfile, tolerance: float) -> None:
        xs, ys = self.xs, self.ys
        x_ranks, y_ranks = _ranks(group, xs, tolerance), _ranks(group, ys, tolerance)
        whole = coarse_tile(group, xs, ys, x_ranks, y_ranks, self.workers)
        self.upper += _slack(
            group, xs[:, None], ys, x_ranks[:, None], y_ranks, whole, quantised.ERROR
        )
        whole -= identity_part(group, xs[:, None], ys)
        whole /= group.rows
        self.lower += whole
        self.upper += whole

    def exact(self, i: Indices, j: Indices) -> Vector:
        """Return the exact statistic at some places in the tile."""
        pairs = np.column_stack([self.xs[i], self.ys[j]])
        parts = (cross_listed(group, pairs, self.workers) / group.rows for group in self.pruned)
        return sum(parts, self._exact_at(i, j))

    def refine(self, i: Indices, j: Indices, rank: int) -> None:
        """Tighten the bounds at some places, on up to `rank` features."""
        xs, ys = self.xs[i], self.ys[j]
        lower, slack = self._exact_at(i, j), np.zeros(len(i))
        for group in self.pruned:
            whole = feature_listed(group, np.column_stack([xs, ys]), rank, self.workers)
            slack += _slack(group, xs, ys, rank, rank, whole, 1e-10)
            lower += (whole - identity_part(group, xs, ys)) / group.rows
        self.lower[i, j] = np.maximum(self.lower[i, j], lower)
        self.upper[i, j] = np.minimum(self.upper[i, j], lower + slack)

    def refining_rank(self, tolerance: float) -> int:
        used = max(_ranks(group, self.xs, tolerance).mean() for group in self.pruned)
        return min(LANES * int(1 + (used + 1.5) // LANES), MAX_PRUNING_RANK)

    def seconds(
        self, tolerance: float, shortfall: Matrix, i: Indices, j: Indices
    ) -> tuple[float, float]:
        """Predict the cost of this tile's product at `tolerance`, and of following it up.

        `shortfall` is how far `lower` is from the bar, on the sample grid `i` × `j`.
        """
        product = refining = finishing = rows = 0.0
        rank, slacks = self.refining_rank(tolerance), np.zeros((2, *shortfall.shape))
        x, y = self.xs[i, None], self.ys[j]
        for group in self.pruned:
            x_ranks, y_ranks = _ranks(group, self.xs, tolerance), _ranks(group, self.ys, tolerance)
            product += feature_seconds(group.rows, x_ranks, y_ranks, COARSE_MULTIPLY_SECONDS)
            slacks[0] += _slack(group, x, y, x_ranks[i, None], y_ranks[j], 0.0, 0.0)
            slacks[1] += _slack(group, x, y, rank, rank, 0.0, 0.0)
            whole = (group.factors.ranks[x].mean() + 4) * (group.factors.ranks[y].mean() + 4)
            refining += (group.rows + 100) * 7e-11 * rank * rank
            finishing += (group.rows + 100) * 7e-11 * whole
            rows += group.rows
        refined, finished = (slacks >= shortfall).mean(axis=(1, 2)) * self.lower.size
        making = 6e-8 * rows * min(2 * refined, len(self.xs) + len(self.ys))
        return product, making + refined * refining + min(finished, refined) * finishing

    def _exact_at(self, i: Indices, j: Indices) -> Vector:
        return np.broadcast_to(self._exact_part, self.lower.shape)[i, j]


def exact_listed(profile: Profile, pairs: IndexMatrix, workers: Workers) -> Vector:
    parts = (cross_listed(group, pairs, workers) / group.rows for group in profile.groups)
    return sum(parts, np.zeros(len(pairs)))


def can_prune(group: GroupProfile, xs: Indices, ys: Indices) -> bool:
    sides = np.concatenate([xs, ys])
    return bool((group.has_features[sides] & (group.kinds[sides] == GAUSSIAN)).all())


def pruned_seconds(group: GroupProfile, xs: Indices, ys: Indices, tolerance: float) -> float:
    if not can_prune(group, xs, ys):
        return np.inf
    ranks = _ranks(group, xs, tolerance), _ranks(group, ys, tolerance)
    return feature_seconds(group.rows, *ranks, COARSE_MULTIPLY_SECONDS)


def _pruning_pays(group: GroupProfile, xs: Indices, ys: Indices, tolerance: float) -> bool:
    exact = min(tile_seconds(group, xs, ys).values())
    return 1.5 * pruned_seconds(group, xs, ys, tolerance) + 0.01 < exact


def _ranks(group: GroupProfile, variables: Indices, tolerance: float) -> Indices:
    tails = group.tails[variables]
    return np.asarray((tails[:, :-1] > tolerance * tails[:, :1]).sum(axis=1))


def _slack(
    group: GroupProfile, xs: Any, ys: Any, x_ranks: Any, y_ranks: Any, whole: Any, error: float
) -> Any:
    """Bound (<A, B> − `whole`)/n.

    `whole` is <Aᵣ, Bᵣ> from features that are each off by at most `error` of their length, so
    its root is off by at most (2 + `error`)·`error`·√(tr A·tr B).
    """
    x_norm, y_norm = (np.maximum(group.tails[side, 0], 1e-150) for side in (xs, ys))
    x_trace, y_trace = group.summaries[xs, s.TRACE], group.summaries[ys, s.TRACE]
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
    rest = group.tails[xs, x_ranks] / x_norm + group.tails[ys, y_ranks] / y_norm
    for factor in (sine, x_norm, y_norm):
        rest *= factor
    slack += rest
    slack /= group.rows
    return slack
