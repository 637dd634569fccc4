"""Low-rank factors A = FFᵀ of Gaussian scalars, stored as recipes whose size is free of m.

Pivoted Cholesky on a scalar's nodes picks a few pivots. Every feature is then a fixed
combination of the kernel at those pivots, so features are made afresh for any rows.
"""

import math
from typing import NamedTuple

import numpy as np

from . import summary as s
from .compiler import IndexMatrix, Indices, Matrix, Stack, Vector, helper, kernel
from .nodes import ORIGIN, POSITION, WEIGHT, median_node
from .simd import EXP_BLOCK, LANES, exponentiate, round_up, set_product
from .vectors import add_multiple, dot

MAX_RANK = 128
CHUNK_ROWS = 64
_TRACE_LEFT_OUT = 1e-11  # of ‖A₀‖


class Factor(NamedTuple):
    """`recipe` has a row for each pivot and a last one for the constant term.

    Its columns are the pivot's origin and position, then its weight in each feature. The
    features are orthogonal, and `eigenvalues`, descending, are their squared lengths.
    """

    recipe: Matrix
    eigenvalues: Vector


class Factors(NamedTuple):
    """The recipes of many variables, end to end. Rank 0 marks a variable that has none."""

    recipes: Vector
    starts: Indices
    widths: Indices
    ranks: Indices


def factorise(nodes: Matrix, summary: Vector) -> Factor | None:
    """Return the factor of a summarised scalar, or None if its rank is above MAX_RANK."""
    return factorise_all(nodes[None], np.array([nodes.shape[1]]), summary[None])[0]


def factorise_all(nodes: Stack, counts: Indices, summaries: Matrix) -> list[Factor | None]:
    """Factorise many scalars in few calls, since threads queue for the GIL after each call."""
    size, limit = len(counts), min(MAX_RANK, counts.max())
    weights, pivots = np.empty((size, limit, limit + 2)), np.zeros((size, limit + 2, 2))
    grams, ranks = np.empty((size, limit, limit)), np.empty(size, np.int64)
    _pivot_all(nodes, counts, summaries, weights, pivots, grams, ranks)
    factors: list[Factor | None] = [None] * size
    for rank in np.unique(ranks[ranks > 0]).tolist():
        alike = np.flatnonzero(ranks == rank)
        values, rotations = np.linalg.eigh(grams[alike, :rank, :rank])
        kept = (values.cumsum(axis=1) > _TRACE_LEFT_OUT * summaries[alike, s.NORM, None]).sum(
            axis=1
        )
        rotated = np.einsum(
            "vfp,vfk->vpk", weights[alike, :rank, : rank + 2], rotations[:, :, ::-1].copy()
        )
        for v, count, own, eigenvalues in zip(
            alike.tolist(), kept.tolist(), rotated, values, strict=True
        ):
            recipe = np.zeros((rank + 2, 2 + round_up(count)))
            recipe[:, :2], recipe[:, 2 : 2 + count] = pivots[v, : rank + 2], own[:, :count]
            factors[v] = Factor(recipe, eigenvalues[::-1][:count])
    return factors


def pack(factors: list[Factor | None]) -> Factors:
    filled = [factor or Factor(np.empty((0, 0)), np.empty(0)) for factor in factors]
    return Factors(
        np.concatenate([factor.recipe.ravel() for factor in filled]),
        np.cumsum([0] + [factor.recipe.size for factor in filled], dtype=np.int64),
        np.array([factor.recipe.shape[1] for factor in filled], np.int64),
        np.array([len(factor.eigenvalues) for factor in filled], np.int64),
    )


@kernel
def _pivot_all(
    nodes: Stack,
    counts: Indices,
    summaries: Matrix,
    weights: Stack,
    pivots: Stack,
    grams: Stack,
    ranks: Indices,
) -> None:
    for v in range(counts.size):
        ranks[v] = 0
        if counts[v]:
            work = np.empty((weights.shape[1] + 2, counts[v] + EXP_BLOCK), np.float64)
            ranks[v] = _pivot(nodes[v], summaries[v], weights[v], pivots[v], grams[v], work)


@helper
def _pivot(
    nodes: Matrix, summary: Vector, weights: Matrix, pivots: Matrix, gram: Matrix, work: Matrix
) -> int:
    """Factorise the kernel anchored at the median node, which keeps small differences exact."""
    n, m, scale = work.shape[1] - EXP_BLOCK, summary[s.ROWS], summary[s.SCALE]
    origins, positions, masses = nodes[ORIGIN], nodes[POSITION], nodes[WEIGHT][:n]
    from_anchor, left = work[len(weights)], work[len(weights) + 1][:n]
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
            pivot = i if left[i] > left[pivot] else pivot
        noise = 4e-15 * min(1.0, -2 * min(from_anchor[0], from_anchor[n - 1]))
        if dot(masses, left) <= _TRACE_LEFT_OUT * summary[s.NORM] or left[pivot] <= noise:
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


@kernel
def fill_features(
    values: Matrix, scales: Vector, factors: Factors, layout: IndexMatrix, panels: Stack
) -> None:
    """Write features for each row of `values` into `panels`, indexed [panel, sample, lane].

    A row of `layout` holds a variable, how many of its features to write, and where they start.
    """
    lanes, samples = panels.shape[2], values.shape[1]
    basis = np.empty((MAX_RANK + 3, CHUNK_ROWS), np.float64)
    scratch = np.empty(CHUNK_ROWS * MAX_RANK, np.float64)
    for k in range(len(layout)):
        variable, rank, offset = layout[k, 0], layout[k, 1], layout[k, 2]
        if rank == 0:
            continue
        flat = factors.recipes[factors.starts[variable] : factors.starts[variable + 1]]
        recipe = flat.reshape(flat.size // factors.widths[variable], factors.widths[variable])
        width = (rank + LANES - 1) // LANES * LANES
        made = scratch[: CHUNK_ROWS * width].reshape(CHUNK_ROWS, width)
        for top in range(0, samples, CHUNK_ROWS):
            chunk = values[k][top : top + CHUNK_ROWS]
            _fill_basis(chunk, scales[variable], recipe, basis)
            set_product(made, basis.T, recipe[:, 2:], len(recipe))
            for feature in range(rank):
                target = panels[(offset + feature) // lanes][top:]
                lane = np.uint64((offset + feature) % lanes)
                for i in range(chunk.size):
                    target[i, lane] = made[i, feature]


@helper
def _fill_basis(values: Vector, scale: float, recipe: Matrix, basis: Matrix) -> None:
    pivots = len(recipe) - 1
    for p in range(pivots):
        origin, position = recipe[p, 0], recipe[p, 1]
        for i in range(values.size):
            gap = (values[i] - origin) * scale - position
            basis[p, i] = gap * gap
        for i in range(values.size, basis.shape[1]):
            basis[p, i] = 0.0
    exponentiate(basis, pivots * basis.shape[1], 1.0, 1.0)
    for i in range(basis.shape[1]):
        basis[pivots, i] = 1.0


def features(values: Vector, scale: float, factor: Factor) -> Matrix:
    """Return F for one variable, padded with zeros to a multiple of 8 columns."""
    rank = len(factor.eigenvalues)
    panels = np.zeros((1, len(values), round_up(rank)))
    fill_features(values[None], np.array([scale]), pack([factor]), np.array([[0, rank, 0]]), panels)
    return panels.reshape(len(values), -1)
