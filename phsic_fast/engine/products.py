"""The matrix products of a screen, on features stored as panels [panel, sample, lane]."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .compiler import (
    IndexMatrix,
    Indices,
    Matrix,
    SingleMatrix,
    SingleStack,
    Stack,
    Vector,
    helper,
    kernel,
)
from .simd import LANES, add_product
from .vectors import dot

_BLOCK_FEATURES = 128  # of the left side, which then stays in the second-level cache


def add_tile_product(out: NDArray[Any], a: Stack, b: Stack) -> None:
    """Add aᵀb to `out`, in its precision. If `a is b`, blocks below the diagonal are skipped."""
    if out.dtype == np.float64:
        _add_doubles(out, a, b, a is b)
    else:
        left = a.astype(np.float32)
        _add_singles(out, left, left if a is b else b.astype(np.float32), a is b)


def block_squares(product: NDArray[Any], row_starts: Indices, column_starts: Indices) -> Matrix:
    """Sum the squares in each block of `product`."""
    out = np.zeros((len(row_starts) - 1, len(column_starts) - 1))
    add = _square_doubles if product.dtype == np.float64 else _square_singles
    add(product, row_starts, column_starts, np.empty(product.shape[1]), out)
    return out


@helper
def _add(out: NDArray[Any], a: NDArray[Any], b: NDArray[Any], upper_only: bool) -> None:
    lanes = a.shape[2]
    for top in range(0, len(out), _BLOCK_FEATURES):
        left = top if upper_only else 0
        block = out[top : top + _BLOCK_FEATURES, left:]
        add_product(block, a[top // lanes :], b[left // lanes :], a.shape[1])


@kernel
def _add_doubles(out: Matrix, a: Stack, b: Stack, upper_only: bool) -> None:
    _add(out, a, b, upper_only)


@kernel
def _add_singles(out: SingleMatrix, a: SingleStack, b: SingleStack, upper_only: bool) -> None:
    _add(out, a, b, upper_only)


@helper
def _square(
    product: NDArray[Any], rows: Indices, columns: Indices, sums: Vector, out: Matrix
) -> None:
    for i in range(len(out)):
        for j in range(sums.size):
            sums[j] = 0.0
        for row in range(rows[i], rows[i + 1]):
            for j in range(sums.size):
                entry = np.float64(product[row, j])
                sums[j] += entry * entry
        j = 0
        for column in range(columns[-1]):
            while column >= columns[j + 1]:
                j += 1
            out[i, j] += sums[column]


@kernel
def _square_doubles(
    product: Matrix, rows: Indices, columns: Indices, sums: Vector, out: Matrix
) -> None:
    _square(product, rows, columns, sums, out)


@kernel
def _square_singles(
    product: SingleMatrix, rows: Indices, columns: Indices, sums: Vector, out: Matrix
) -> None:
    _square(product, rows, columns, sums, out)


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
