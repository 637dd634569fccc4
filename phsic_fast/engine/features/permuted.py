"""‖FᵀG‖² with the rows of G reordered, many times over."""

import numpy as np

from ..jit.compiler import IndexMatrix, Matrix, Vector, kernel
from ..jit.simd import add_product
from ..jit.vectors import dot
from .maps import CHUNK_ROWS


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
