"""The matrix products of a screen, on features stored as panels [panel, sample, lane]."""

import numpy as np

from .compiler import IndexMatrix, Indices, Matrix, Stack, Vector, kernel
from .simd import LANES, add_product
from .vectors import dot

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
    panels: Stack, starts: Indices, pairs: IndexMatrix, products: Vector, squares: Vector
) -> None:
    """Add FᵀG for listed pairs to their blocks of `products`, and write each block's squares.

    Variable v has the panels from `starts[v]` to `starts[v + 1]`.
    """
    at = 0
    for k in range(len(pairs)):
        a = panels[starts[pairs[k, 0]] : starts[pairs[k, 0] + 1]]
        b = panels[starts[pairs[k, 1]] : starts[pairs[k, 1] + 1]]
        flat = products[at : at + len(a) * len(b) * LANES * LANES]
        if flat.size:
            add_product(flat.reshape(len(a) * LANES, len(b) * LANES), a, b, panels.shape[1])
        squares[k] = dot(flat, flat)
        at += flat.size
