"""Second-order sums for any kernel, in one O(m²) pass over tiles."""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.workers import Workers, spans
from .. import costs
from ..jit.compiler import Matrix, Stack, Vector, frozen, helper, kernel
from ..jit.lanes import WIDTH, filled, load, store, total
from ..jit.vectors import dot, zero_strips
from ..variable import Variable
from .entries import FARTHEST, entries_of
from .median import median_distance
from .points import NO_POINTS, TILE, lay_out_points, sample_squared_distances, tile_height
from .tiles import NO_MATRIX, Gram, GramBlock, blocks, fill_tile

_NO_ORDER, _NO_OFFSETS = np.empty(0, np.int64), np.empty(0)


class Centred(NamedTuple):
    """A₀, as a `Gram` for the entries off its diagonal, and that diagonal."""

    gram: Gram
    diagonal: Vector
    trace: float  # of A
    squared_norm: float
    moments: Matrix  # of the entries before centring: sums and squares by row, and parts of Σk³


class _Rough(NamedTuple):
    """A matrix with the same A₀, already so nearly centred that one pass does not cancel."""

    gram: Gram
    diagonal: Vector  # with its mean, `level`, taken out
    level: float


def centre(variable: Variable, workers: Workers) -> Centred:
    rough = _roughly_centred(variable, workers)
    return _centred(rough, _sum_tiles(rough.gram, rough.gram, 1, workers)[0][0])


def centre_and_cross(x: Variable, y: Variable, workers: Workers) -> tuple[Centred, Centred, float]:
    """Return A₀, B₀ and <A₀, B₀>."""
    entry = costs.MEDIAN_ENTRY + costs.TILE_COLUMN_ENTRY * min(x.columns, y.columns)
    if max(x.columns, y.columns) > 2 * min(x.columns, y.columns) + 32:
        entry = 0.0  # the wider side needs all the threads
    a, b = workers.both(_roughly_centred, (x, y), entry * x.rows**2)
    moments, products = _sum_tiles(a.gram, b.gram, 2, workers)
    cross = _centred_product(a, b, moments[0, 0], moments[1, 0], products)
    return _centred(a, moments[0]), _centred(b, moments[1]), cross


def _roughly_centred(variable: Variable, workers: Workers) -> _Rough:
    m, data, order, profile = variable.rows, variable.data, variable.order, variable.form.profile
    entries = entries_of(variable.form)
    gram = Gram(entries, m, NO_POINTS, NO_MATRIX, _NO_ORDER, 1.0, 0.0, _NO_OFFSETS)
    if order is not None:
        rate, chunks = 1 / variable.unit, spans(m, max(1, 2**18 // m))
        means = np.concatenate([(rate * data[np.ix_(order[c], order)]).mean(1) for c in chunks])
        offsets = means - means.mean() / 2
        gram = gram._replace(matrix=frozen(data), order=order, scale=rate, offsets=offsets)
        diagonal = rate * data[order, order] - 2 * offsets
    elif profile is None:
        gram = gram._replace(
            points=lay_out_points(data.reshape(m, -1), workers, for_distances=False)
        )
        diagonal = np.einsum("ij,ij->i", gram.points.rows, gram.points.rows)
    else:
        points, scale = lay_out_points(data.reshape(m, -1), workers), variable.scale
        if variable.by_median:
            scale /= median_distance(data.reshape(m, -1), workers, points)
        typical = math.sqrt(np.sort(sample_squared_distances(points, 63))[31])
        shift = float(profile(min(scale * typical, FARTHEST)))
        gram = gram._replace(points=points, scale=scale, shift=shift)
        return _Rough(gram, np.zeros(m), 1 - shift)
    level = float(diagonal.mean())
    return _Rough(gram, diagonal - level, level)


def _sum_tiles(a: Gram, b: Gram, sides: int, workers: Workers) -> tuple[Stack, float]:
    """Return each side's `moments` off the diagonal, and Σkl below it."""

    def add(block: GramBlock, _: Workers) -> tuple[GramBlock, Stack, Stack, float]:
        down, across = np.zeros((2, 2, 3, block.right - block.left + TILE))
        return block, down, across, _sum_block(a, b, sides, block, down, across)

    m = a.rows
    seconds = costs.tile_entry(a.columns) + costs.tile_entry(b.columns)
    moments, products = np.zeros((2, 3, m)), []
    tasks = blocks(m, costs.SUMS_ENTRY + seconds)
    for block, down, across, product in workers.map(add, tasks, seconds * m * m / 2):
        moments[..., block.top : block.bottom] += down[..., : block.bottom - block.top]
        moments[..., block.left : block.right] += across[..., : block.right - block.left]
        products.append(product)
    return moments, math.fsum(products)


def _centred_product(a: _Rough, b: _Rough, a_sums: Vector, b_sums: Vector, below: float) -> float:
    m = len(a_sums)
    a_rows, b_rows = a_sums + a.diagonal, b_sums + b.diagonal
    whole = 2 * below + (a.diagonal * b.diagonal).sum()
    totals = a_rows.sum() * b_rows.sum() * (m - 2) / (m * m * (m - 1))
    return float(whole - 2 * (a_rows * b_rows).sum() / m + totals)


def _centred(rough: _Rough, moments: Matrix) -> Centred:
    sums, m, gram = moments[0], rough.gram.rows, rough.gram
    rows = sums + rough.diagonal
    level = float(rows.sum()) / (m * (m - 1))
    offsets = rows / m - level * (m - 2) / (2 * m)
    return Centred(
        gram._replace(offsets=offsets + gram.offsets if gram.offsets.size else offsets),
        rough.diagonal + level - 2 * offsets,
        (rough.level - level) * (m - 1),
        _centred_product(rough, rough, sums, sums, moments[1].sum() / 2),
        moments,
    )


@kernel
def _sum_block(a: Gram, b: Gram, sides: int, block: GramBlock, down: Stack, across: Stack) -> float:
    flat, products = zero_strips(2, TILE * TILE), 0.0
    buffer = flat.reshape(2, TILE, TILE)
    for top in range(block.top, block.bottom, TILE):
        height = tile_height(a.rows, top)
        for left in range(block.left, min(block.right, top + 1), TILE):
            for side in range(sides):
                tile = buffer[side][:height]
                fill_tile(b if side else a, top, left, tile)
                _add_moments(tile, down[side], top - block.top, across[side], left - block.left)
            products += dot(flat[0][: height * TILE], flat[sides - 1])
    return products


@helper
def _add_moments(tile: Matrix, down: Matrix, top: int, across: Matrix, left: int) -> None:
    """Only the total of the cubes matters, so a column's take those of both triangles."""
    for i in range(len(tile)):
        sums = squares = filled(0.0)
        for j in range(0, TILE, WIDTH):
            line = load(tile, i * TILE + j)
            sums, squares = sums + line, squares + line * line
        down[0, top + i] += total(sums)
        down[1, top + i] += total(squares)
    for j in range(0, TILE, WIDTH):
        sums, squares = load(across[0], left + j), load(across[1], left + j)
        cubes = filled(0.0)
        for i in range(len(tile)):
            line = load(tile, i * TILE + j)
            square = line * line
            sums, squares, cubes = sums + line, squares + square, cubes + square * line
        store(across[0], left + j, sums)
        store(across[1], left + j, squares)
        store(across[2], left + j, load(across[2], left + j) + 2 * cubes)


def sum_squared_products(x: Centred, y: Centred, workers: Workers) -> float:
    """Return Σ(A∘B)² off the diagonal, which lingam's null variance needs."""
    m = x.gram.rows
    # Off the diagonal, A is A₀ − tr A/(m(m − 1)).
    a, b = (
        side.gram._replace(offsets=side.gram.offsets + side.trace / (2 * m * (m - 1)))
        for side in (x, y)
    )
    seconds = costs.tile_entry(a.columns) + costs.tile_entry(b.columns)
    tasks = blocks(m, costs.SUMS_ENTRY + seconds)
    sums = workers.map(lambda at, _: _sum_squared_block(a, b, at), tasks, seconds * m * m / 2)
    return 2 * math.fsum(sums)


@kernel
def _sum_squared_block(a: Gram, b: Gram, block: GramBlock) -> float:
    buffer = np.empty((2, TILE, TILE), np.float64)
    flat = buffer.reshape(2, TILE * TILE)
    squares = 0.0
    for top in range(block.top, block.bottom, TILE):
        height = tile_height(a.rows, top)
        for left in range(block.left, min(block.right, top + 1), TILE):
            for side in range(2):
                fill_tile(b if side else a, top, left, buffer[side][:height])
            for k in range(height * TILE):
                product = flat[0, k] * flat[1, k]
                squares += product * product
    return squares
