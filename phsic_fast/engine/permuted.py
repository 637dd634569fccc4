"""<A₀, B₀> with the rows of y reordered, many times over."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from . import expansion
from . import summary as s
from .compiler import IndexMatrix, Matrix, Stack, Vector, kernel
from .factors import CHUNK_ROWS, Factor, factorise, features
from .pair import Pair, summarise_scalar
from .points import TILE, Points
from .simd import LANES, add_product
from .tiles import Block, Gram, blocks, fill_tile, seconds_per_entry, tile_height
from .variable import Variable
from .vectors import dot
from .workers import Workers

_MAX_FEATURE_ROWS = 100_000  # keeps stored features under 100 MB a side


class Permuter(NamedTuple):
    cross: Callable[[IndexMatrix, Workers], Vector]  # one value for each row of orders
    seconds: float  # for one order


def permuter(pair: Pair) -> Permuter:
    """Pick the cheapest exact way for this pair."""
    m, (x, y) = pair.rows, pair.variables
    traces = pair.summaries.item(0, s.TRACE) * pair.summaries.item(1, s.TRACE) / (m - 1)
    if x.is_linear_scalar and y.is_linear_scalar:
        return linear_permuter(x.data, y.data)

    tile_seconds = seconds_per_entry(y.columns) * (m + TILE) * m / 2
    expansion_seconds = 4e-4 + 6e-8 * m if pair.axes else np.inf
    if x.is_gaussian_scalar and y.is_gaussian_scalar and m <= _MAX_FEATURE_ROWS:
        a, b = _factor(x), _factor(y)
        if a and b:
            seconds = 5e-11 * m * (len(a.eigenvalues) + LANES) * (len(b.eigenvalues) + LANES)
            if seconds < min(tile_seconds, expansion_seconds):
                f = features(x.data, pair.summaries.item(0, s.SCALE), a)
                g = features(y.data, pair.summaries.item(1, s.SCALE), b)
                return Permuter(lambda orders, _: _cross_features(f, g, orders) - traces, seconds)

    if pair.axes and expansion_seconds < tile_seconds:
        u, v = pair.axes

        def expand(orders: IndexMatrix, workers: Workers) -> Vector:
            moved = (v._replace(places=v.places[order]) for order in orders)
            return np.array([expansion.centred_cross(u, w, workers)[0] - traces for w in moved])

        return Permuter(expand, expansion_seconds)

    left, right = pair.cross_tiles()
    tasks = blocks(m, seconds_per_entry(x.columns + y.columns))

    def tile(orders: IndexMatrix, workers: Workers) -> Vector:
        parts = workers.map(lambda at, _: _cross_block(left.gram, right.gram, at, orders), tasks)
        return sum(parts, np.einsum("pi,i->p", right.diagonal[orders], left.diagonal))

    return Permuter(tile, tile_seconds)


def _factor(variable: Variable) -> Factor | None:
    summary = np.zeros(s.SIZE)
    summary[s.SCALE] = variable.scale
    return factorise(summarise_scalar(variable.data, summary, False), summary)


def linear_permuter(x: Vector, y: Vector) -> Permuter:
    traces = (x * x).sum() * (y * y).sum() / (len(x) - 1)
    return Permuter(
        lambda orders, _: np.einsum("pi,i->p", y[orders], x) ** 2 - traces, 2e-9 * len(x)
    )


@kernel
def _cross_features(f: Matrix, g: Matrix, orders: IndexMatrix) -> Vector:
    m, out = orders.shape[1], np.empty(len(orders), np.float64)
    moved = np.empty((CHUNK_ROWS, g.shape[1]), np.float64)
    product = np.empty((f.shape[1], g.shape[1]), np.float64)
    entries = product.reshape(product.size)
    for k in range(len(orders)):
        entries[:] = 0.0
        for top in range(0, m, CHUNK_ROWS):
            rows = min(CHUNK_ROWS, m - top)
            for row in range(rows):
                source = g[orders[k, top + row]]
                for column in range(source.size):
                    moved[row, column] = source[column]
            add_product(product, f[top:].T, moved, rows)
        out[k] = dot(entries, entries)
    return out


@kernel
def _cross_block(a: Gram, b: Gram, block: Block, orders: IndexMatrix) -> Vector:
    """Each tile of A₀ is made once; each order gathers the two tiles' worth of rows it needs."""
    out, buffer = np.zeros(len(orders), np.float64), np.empty((2, TILE, TILE), np.float64)
    flat = buffer.reshape(2, TILE * TILE)
    panels: Stack = np.zeros((2 * TILE // LANES, b.points.plain.shape[1], LANES), np.float64)
    points = Points(panels, panels, panels, math.inf)
    order, offsets = np.zeros(2 * TILE, np.int64), np.zeros(2 * TILE, np.float64)
    for top in range(block.top, block.bottom, TILE):
        height, rows = tile_height(a.rows, top), min(TILE, a.rows - top)
        for left in range(block.left, min(block.right, top + 1), TILE):
            fill_tile(a, top, left, buffer[0][:height])
            lower = 0 if top == left else TILE
            moved = Gram(b.kind, lower + rows, points, b.matrix, order, b.rate, b.shift, offsets)
            for k in range(len(orders)):
                for i in range(lower + rows):
                    row = orders[k, left + i if i < lower else top + i - lower]
                    offsets[i], order[i] = b.offsets[row], b.order[row] if b.order.size else 0
                    for c in range(panels.shape[1]):
                        panels[i // LANES, c, i % LANES] = b.points.plain[
                            row // LANES, c, row % LANES
                        ]
                fill_tile(moved, lower, 0, buffer[1][:height])
                out[k] += 2 * dot(flat[0][: height * TILE], flat[1])
    return out
