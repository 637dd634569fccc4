"""Products of features, most of them stored as panels [panel, sample, lane]."""

import numpy as np

from ..jit.compiler import IndexMatrix, Indices, Matrix, Stack, Vector, kernel
from ..jit.simd import LANES, add_product
from ..jit.vectors import dot
from .factors import CHUNK_ROWS

_BLOCK_FEATURES = 128  # of the left side, which then stays in the second-level cache


@kernel
def add_tile_product(out: Matrix, a: Stack, b: Stack, upper_only: bool) -> None:
    """Add aᵀb to `out`; with `upper_only`, skip the blocks below the diagonal."""
    for top in range(0, len(out), _BLOCK_FEATURES):
        left = top if upper_only else 0
        block = out[top : top + _BLOCK_FEATURES, left:]
        add_product(block, a[top // LANES :], b[left // LANES :], a.shape[1])


def block_squares(product: Matrix, row_starts: Indices, column_starts: Indices) -> Matrix:
    """Sum the squares in each block of `product`, which is overwritten."""
    sums = np.square(product, out=product)
    for axis, starts in enumerate((row_starts, column_starts)):
        filled = np.flatnonzero(np.diff(starts))  # `reduceat` would not give 0 for an empty block
        shape = list(sums.shape)
        shape[axis] = len(starts) - 1
        whole, sums = sums, np.zeros(shape)
        if len(filled):
            sums[(slice(None),) * axis + (filled,)] = np.add.reduceat(whole, starts[filled], axis)
    return sums


@kernel
def add_pair_products(
    xs: Stack,
    ys: Stack,
    x_starts: Indices,
    y_starts: Indices,
    pairs: IndexMatrix,
    products: Vector,
    squares: Vector,
) -> None:
    """Add FᵀG for listed pairs to their blocks of `products`, and write each block's squares.

    Variable v of a side has the panels from its `starts[v]` to `starts[v + 1]`.
    """
    at = 0
    for k in range(len(pairs)):
        a = xs[x_starts[pairs[k, 0]] : x_starts[pairs[k, 0] + 1]]
        b = ys[y_starts[pairs[k, 1]] : y_starts[pairs[k, 1] + 1]]
        flat = products[at : at + len(a) * len(b) * LANES * LANES]
        if flat.size:
            add_product(flat.reshape(len(a) * LANES, len(b) * LANES), a, b, xs.shape[1])
        squares[k] = dot(flat, flat)
        at += flat.size


@kernel
def cross_permuted(f: Matrix, g: Matrix, orders: IndexMatrix) -> Vector:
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
