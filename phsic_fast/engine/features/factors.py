"""Low-rank factors A = FFᵀ of Gaussian scalars, stored as recipes whose size is free of m.

Pivoted Cholesky (Fine and Scheinberg 2001) on a scalar's nodes picks a few pivots. Every feature is
then a fixed combination of the kernel at those pivots, so features are made afresh for any rows.
"""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from ..jit.compiler import (
    Flags,
    IndexMatrix,
    Indices,
    Matrix,
    SingleMatrix,
    Stack,
    Vector,
    helper,
    kernel,
)
from ..jit.simd import EXP_BLOCK, LANES, aligned_zeros, exponentiate, round_up, set_product
from ..jit.vectors import add_multiple, dot
from ..scalar.gaussian import Summarised
from ..scalar.nodes import ORIGIN, POSITION, WEIGHT, median_node
from ..summaries import Summaries, Summary, whole_norms

MAX_RANK, MAX_PRUNING_RANK = 128, 32
CHUNK_ROWS = 64
_SLIGHT_RANK, _ROUGH_RANKS = 16, (36, 56)
_LONG_ROWS = 4000  # which show finer dependence, and so need the second
_EXACT, _ROUGH = 1e-11, 1e-3  # the trace left out, over ‖A₀‖

Factoring = Literal["exact", "rough", "slight"]  # the last two serve pruning alone


class Factors(NamedTuple):
    """The recipes of some variables, end to end; each other field has an item for each variable.

    A recipe has a row for each pivot and a last one for the constant term. Its columns are the
    pivot's origin and position, then its weight in each feature. The features are orthogonal, and
    the longest come first.
    """

    recipes: Vector
    places: IndexMatrix  # where the recipe starts, its rows and its columns
    ranks: Indices
    exist: Flags  # False where there are only rough features for pruning, or none
    shares: SingleMatrix  # each eigenvalue over ‖A₀‖
    tails: Matrix  # bounds on ‖A − Aᵣ‖, for each rank r that pruning may use

    def take(self, chosen: Any) -> "Factors":
        return Factors(
            self.recipes,
            self.places[chosen],
            self.ranks[chosen],
            self.exist[chosen],
            self.shares[chosen],
            self.tails[chosen],
        )

    @classmethod
    def join(cls, parts: Sequence["Factors"]) -> "Factors":
        joined = cls(*map(np.concatenate, zip(*parts, strict=True)))
        sizes = joined.places[:, 1] * joined.places[:, 2]
        joined.places[:, 0] = sizes.cumsum() - sizes
        return joined


def no_factors(count: int, is_linear: bool = False) -> Factors:
    """A Linear scalar is its own one feature, and needs no recipe."""
    places, ranks = np.zeros((count, 3), np.int64), np.full(count, int(is_linear), np.int64)
    shares = np.ones((count, int(is_linear)), np.float32)
    return Factors(np.empty(0), places, ranks, ranks > 0, shares, np.zeros((count, 0)))


def factorise(summarised: Summarised, factoring: Factoring) -> Factors:
    """Factorise many scalars in few calls, since threads queue for the GIL after each call."""
    summaries, nodes, counts = summarised
    norms, traces = summaries["norm"], summaries["trace"]
    # Near the identity, <A₀, B₀> would be lost in the rounding of <A, B>.
    counts = counts * (norms**2 * summaries["rows"] > 1e-3 * traces**2)
    exactly, rough_limit = factoring == "exact", _SLIGHT_RANK
    if factoring != "slight":
        rough_limit = _ROUGH_RANKS[bool(summaries["rows"].max() >= _LONG_ROWS)]
    size, limit = len(counts), min(MAX_RANK if exactly else rough_limit, counts.max())
    weights, pivots = np.empty((size, limit, limit + 2)), np.zeros((size, limit + 2, 2))
    grams, ranks = np.empty((size, limit, limit)), np.empty(size, np.int64)
    exist = np.full(size, exactly) & (counts > 0)
    pivot_all(
        nodes, counts, summaries, min(rough_limit, limit), weights, pivots, grams, ranks, exist
    )

    recipes, kept = [np.empty((0, 0))] * size, np.zeros(size, np.int64)
    spectra = np.zeros((size, MAX_RANK))
    for rank in np.unique(ranks[ranks > 0]).tolist():
        alike = np.flatnonzero(ranks == rank)
        values, rotations = np.linalg.eigh(grams[alike, :rank, :rank])
        is_kept = values.cumsum(axis=1) > _EXACT * norms[alike, None]
        kept[alike], spectra[alike, :rank] = is_kept.sum(axis=1), (values * is_kept)[:, ::-1]
        rotated = weights[alike, :rank, : rank + 2].mT @ rotations[:, :, ::-1].copy()
        for v, count, own in zip(alike.tolist(), kept[alike].tolist(), rotated, strict=True):
            recipe = recipes[v] = np.zeros((rank + 2, 2 + round_up(count)))
            recipe[:, :2], recipe[:, 2 : 2 + count] = pivots[v, : rank + 2], own[:, :count]
    places = np.array([(0, *recipe.shape) for recipe in recipes], np.int64)
    flat = np.concatenate([recipe.ravel() for recipe in recipes])
    exist |= exactly & (traces == 0)
    shares = (spectra[:, : MAX_RANK * exactly] / norms.clip(1e-100)[:, None]).astype(np.float32)
    return Factors.join([Factors(flat, places, kept, exist, shares, _tails(spectra, summaries))])


def _tails(spectra: Matrix, summaries: Summaries) -> Matrix:
    """A − Aᵣ is the other features plus a residual, and both parts are positive semidefinite."""
    later = np.square(spectra)[:, ::-1].cumsum(axis=1)[:, ::-1][:, : MAX_PRUNING_RANK + 1]
    residual = (summaries["trace"] - spectra.sum(axis=1)).clip(0)[:, None]
    unexplained = (np.square(whole_norms(summaries))[:, None] - later[:, :1]).clip(0)
    return np.asarray(np.minimum(np.sqrt(later) + residual, np.sqrt(later + unexplained)))


@kernel
def pivot_all(
    nodes: Stack,
    counts: Indices,
    summaries: Summaries,
    rough_limit: int,
    weights: Stack,
    pivots: Stack,
    grams: Stack,
    ranks: Indices,
    are_exact: Flags,
) -> None:
    """`are_exact` says which to try for, and is cleared where the rank is too high."""
    for v in range(counts.size):
        ranks[v] = -1 if counts[v] else 0
        work = np.empty((weights.shape[1] + 3, counts[v] + EXP_BLOCK), np.float64)
        while ranks[v] < 0:
            own = weights[v][: weights.shape[1] if are_exact[v] else rough_limit]
            ranks[v] = _pivot(nodes[v], summaries[v], are_exact[v], own, pivots[v], grams[v], work)
            are_exact[v] &= ranks[v] >= 0


@helper
def _pivot(
    nodes: Matrix,
    summary: Summary,
    is_exact: bool,
    weights: Matrix,
    pivots: Matrix,
    gram: Matrix,
    work: Matrix,
) -> int:
    """Factorise the kernel anchored at the median node, which keeps small differences exact."""
    n, m, scale = work.shape[1] - EXP_BLOCK, summary.rows, summary.scale
    origins, positions, masses = nodes[ORIGIN], nodes[POSITION], nodes[WEIGHT][:n]
    from_anchor, left = work[len(weights)], work[len(weights) + 1][:n]
    urgencies = work[len(weights) + 2]
    low, high, nearby = 0, 0, 0.0
    for i in range(n):  # a rough factor goes where the rows are, rather than to each outlier
        while high < n and origins[high] == origins[i] and positions[high] < positions[i] + 0.7:
            high, nearby = high + 1, nearby + masses[high]
        while origins[low] != origins[i] or positions[low] < positions[i] - 0.7:
            low, nearby = low + 1, nearby - masses[low]
        urgencies[i] = 1.0 if is_exact else nearby
    rank, pivot = -1, median_node(masses, m)
    while True:
        column = from_anchor if rank < 0 else work[rank]
        pivots[rank + 1, 0], pivots[rank + 1, 1] = origins[pivot], positions[pivot]
        for i in range(n):
            gap = (origins[i] - origins[pivot]) * scale + (positions[i] - positions[pivot])
            column[i] = gap * gap
        exponentiate(column, n, 1.0, 1.0)
        if rank < 0:
            for i in range(n):
                left[i] = -2 * column[i]
        else:
            own, height = weights[rank], 1 / math.sqrt(left[pivot])
            for i in range(own.size):
                own[i] = 0.0
            own[0], own[rank + 1] = -1.0, 1.0
            for i in range(n):
                column[i] -= from_anchor[i] + from_anchor[pivot]
            own[-1] = -from_anchor[pivot]
            for earlier in range(rank):
                add_multiple(column[:n], -work[earlier, pivot], work[earlier])
                add_multiple(own, -work[earlier, pivot], weights[earlier])
            for i in range(n):
                column[i] *= height
                left[i] -= column[i] * column[i]
            for i in range(own.size):
                own[i] *= height
        rank += 1
        for i in range(n):
            pivot = i if left[i] * urgencies[i] > left[pivot] * urgencies[pivot] else pivot
        noise = 4e-15 * min(1.0, -2 * min(from_anchor[0], from_anchor[n - 1]))
        is_done = dot(masses, left) <= (_EXACT if is_exact else _ROUGH) * summary.norm
        if is_done or left[pivot] <= noise or (rank == len(weights) and not is_exact):
            break
        if rank == len(weights):
            return -1

    for k in range(rank):
        mean = dot(masses, work[k]) / m
        weights[k, rank + 1] = weights[k, -1] - mean
        for i in range(n):
            work[k, i] = (work[k, i] - mean) * math.sqrt(masses[i])
        for other in range(k + 1):
            gram[k, other] = dot(work[k][:n], work[other])
    return rank


def make_features(
    values: Matrix, summaries: Summaries, factors: Factors, ranks: Indices, width: int
) -> Stack:
    """Return each variable's first `ranks` features as [variable, row, feature]."""
    features = aligned_zeros((*values.shape, width))
    fill_features(values, summaries, factors, ranks, width * np.arange(len(ranks)), 1, features)
    return np.asarray(features)


@kernel
def fill_features(
    values: Matrix,
    summaries: Summaries,
    factors: Factors,
    ranks: Indices,
    offsets: Indices,
    step: int,
    panels: Stack,
) -> None:
    """Write each variable's first `ranks` features into [panel, sample, lane] at `offsets`.

    They lie `step` lanes apart, and are 0 in a gap.
    """
    lanes, samples = panels.shape[2], values.shape[1]
    basis = np.empty((MAX_RANK + 3, CHUNK_ROWS), np.float64)
    scratch = np.empty(CHUNK_ROWS * MAX_RANK, np.float64)
    for k in range(len(values)):
        rank, offset, place = ranks[k], offsets[k], factors.places[k]
        if rank == 0:
            continue
        recipe = factors.recipes[place[0] : place[0] + place[1] * place[2]].reshape(
            place[1], place[2]
        )
        width = (rank + LANES - 1) // LANES * LANES
        made = scratch[: CHUNK_ROWS * width].reshape(CHUNK_ROWS, width)
        for top in range(0, samples, CHUNK_ROWS):
            chunk = values[k][top : top + CHUNK_ROWS]
            _fill_basis(chunk, summaries[k].scale, recipe, basis)
            set_product(made, basis.T, recipe[:, 2:], len(recipe))
            for feature in range(rank):
                target = panels[(offset + step * feature) // lanes][top:]
                lane = np.uint64((offset + step * feature) % lanes)
                for i in range(chunk.size):
                    target[i, lane] = made[i, feature]


@helper
def _fill_basis(values: Vector, scale: float, recipe: Matrix, basis: Matrix) -> None:
    pivots = len(recipe) - 1
    for p in range(pivots):
        origin, position = recipe[p, 0], recipe[p, 1]
        for i in range(values.size):
            gap = (values[i] - origin) * scale - position
            basis[p, i] = 0.0 if math.isnan(gap) else gap * gap
        for i in range(values.size, basis.shape[1]):
            basis[p, i] = 0.0
    exponentiate(basis, pivots * basis.shape[1], 1.0, 1.0)
    for i in range(basis.shape[1]):
        basis[pivots, i] = i < values.size and not math.isnan(values[i])
