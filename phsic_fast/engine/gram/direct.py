"""Second-order sums for any kernel, in one O(m²) pass over tiles and O(m) memory."""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.workers import Workers, spans
from .. import costs
from ..jit.compiler import Matrix, Vector, frozen, helper, kernel
from ..jit.vectors import dot
from ..variable import Variable
from .entries import FARTHEST, entries_of
from .median import median_distance
from .points import NO_POINTS, TILE, lay_out_points, sample_squared_distances
from .tiles import NO_MATRIX, Gram, GramBlock, blocks, fill_tile, tile_height

_NO_ORDER, _NO_OFFSETS = np.empty(0, np.int64), np.empty(0)


class Centred(NamedTuple):
    """A₀, as a `Gram` for the entries off its diagonal, and that diagonal."""

    gram: Gram
    diagonal: Vector
    trace: float  # of A
    squared_norm: float


class _Rough(NamedTuple):
    """A matrix with the same A₀, already so nearly centred that one pass does not cancel."""

    gram: Gram
    diagonal: Vector  # with its mean, `level`, taken out
    level: float


def centre(variable: Variable, workers: Workers) -> Centred:
    rough = _roughly_centred(variable, workers)
    sums, squares = _sum_tiles(rough.gram, rough.gram, 1, workers)
    return _centred(rough, sums[0], squares[0])


def centre_and_cross(x: Variable, y: Variable, workers: Workers) -> tuple[Centred, Centred, float]:
    """Return A₀, B₀ and <A₀, B₀>."""
    a, b = workers.both(_roughly_centred, (x, y), costs.MEDIAN_ENTRY * x.rows**2)
    sums, squares = _sum_tiles(a.gram, b.gram, 2, workers)
    cross = _centred_product(a, b, sums[0], sums[1], squares[2])
    return _centred(a, sums[0], squares[0]), _centred(b, sums[1], squares[1]), cross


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
        gram = gram._replace(points=lay_out_points(data.reshape(m, -1), for_distances=False))
        diagonal = np.square(data).reshape(m, -1).sum(axis=1)
    else:
        points, scale = lay_out_points(data.reshape(m, -1)), variable.scale
        if variable.by_median:
            scale /= median_distance(data.reshape(m, -1), workers, points)
        typical = math.sqrt(np.sort(sample_squared_distances(data.reshape(m, -1), 63))[31])
        shift = float(profile(min(scale * typical, FARTHEST)))
        gram = gram._replace(points=points, scale=scale, shift=shift)
        return _Rough(gram, np.zeros(m), 1 - shift)
    level = float(diagonal.mean())
    return _Rough(gram, diagonal - level, level)


def _sum_tiles(a: Gram, b: Gram, sides: int, workers: Workers) -> tuple[Matrix, list[float]]:
    """Return both sides' row sums off the diagonal, and Σk², Σl² and Σkl below it."""

    def add(block: GramBlock, _: Workers) -> tuple[GramBlock, Matrix, tuple[float, float, float]]:
        sums = np.zeros((4, block.right - block.left + TILE))
        return block, sums, _sum_block(a, b, sides, block, sums)

    m = a.rows
    seconds = costs.tile_entry(a.columns) + costs.tile_entry(b.columns)
    sums, totals = np.zeros((2, m)), []
    tasks = blocks(m, costs.SUMS_ENTRY + seconds)
    for block, part, products in workers.map(add, tasks, seconds * m * m / 2):
        sums[:, block.top : block.bottom] += part[:2, : block.bottom - block.top]
        sums[:, block.left : block.right] += part[2:, : block.right - block.left]
        totals.append(products)
    return sums, [math.fsum(column) for column in zip(*totals, strict=True)]


def _centred_product(a: _Rough, b: _Rough, a_sums: Vector, b_sums: Vector, below: float) -> float:
    m = len(a_sums)
    a_rows, b_rows = a_sums + a.diagonal, b_sums + b.diagonal
    whole = 2 * below + (a.diagonal * b.diagonal).sum()
    totals = a_rows.sum() * b_rows.sum() * (m - 2) / (m * m * (m - 1))
    return float(whole - 2 * (a_rows * b_rows).sum() / m + totals)


def _centred(rough: _Rough, sums: Vector, squares: float) -> Centred:
    m, gram = len(sums), rough.gram
    rows = sums + rough.diagonal
    level = float(rows.sum()) / (m * (m - 1))
    offsets = rows / m - level * (m - 2) / (2 * m)
    return Centred(
        gram._replace(offsets=offsets + gram.offsets if gram.offsets.size else offsets),
        rough.diagonal + level - 2 * offsets,
        (rough.level - level) * (m - 1),
        _centred_product(rough, rough, sums, sums, squares),
    )


@kernel
def _sum_block(
    a: Gram, b: Gram, sides: int, block: GramBlock, sums: Matrix
) -> tuple[float, float, float]:
    buffer = np.empty((2, TILE, TILE), np.float64)
    flat = buffer.reshape(2, TILE * TILE)
    a_squares = b_squares = products = 0.0
    for top in range(block.top, block.bottom, TILE):
        height = tile_height(a.rows, top)
        for left in range(block.left, min(block.right, top + 1), TILE):
            for side in range(sides):
                tile = buffer[side][:height]
                fill_tile(b if side else a, top, left, tile)
                _add_sums(tile, sums[side][top - block.top :], sums[2 + side][left - block.left :])
                squares = dot(flat[side][: tile.size], flat[side])
                a_squares += 0.0 if side else squares
                b_squares += squares if side else 0.0
            products += dot(flat[0][: height * TILE], flat[sides - 1])
    return a_squares, b_squares, products


@helper
def _add_sums(tile: Matrix, row_sums: Vector, column_sums: Vector) -> None:
    for i in range(0, len(tile), 2):
        upper = lower = 0.0
        for j in range(tile.shape[1]):
            upper += tile[i, j]
            lower += tile[i + 1, j]
            column_sums[j] += tile[i, j] + tile[i + 1, j]
        row_sums[i] += upper
        row_sums[i + 1] += lower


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
    total = 0.0
    for top in range(block.top, block.bottom, TILE):
        height = tile_height(a.rows, top)
        for left in range(block.left, min(block.right, top + 1), TILE):
            for side in range(2):
                fill_tile(b if side else a, top, left, buffer[side][:height])
            for k in range(height * TILE):
                product = flat[0, k] * flat[1, k]
                total += product * product
    return total
