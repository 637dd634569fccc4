"""Pivoted Cholesky of a Gaussian Gram matrix, in any number of columns."""

import math

import numpy as np

from ...engine.jit.compiler import Indices, Matrix, kernel
from ...engine.jit.simd import EXP_BLOCK, exponentiate
from ...engine.jit.vectors import add_multiple


@kernel
def pivoted_cholesky(columns: Matrix, tolerance: float, out: Matrix, pivots: Indices) -> int:
    """Fill rows of `out` until no diagonal entry of exp(−d²) − outᵀout is above `tolerance`.

    `columns` is indexed [column, point]. Return the number of rows filled.
    """
    n = columns.shape[1]
    left, entries = np.empty(n, np.float64), np.empty(n + EXP_BLOCK, np.float64)
    for i in range(n):
        left[i] = 1.0
    pivot = 0
    for rank in range(len(out)):
        if left[pivot] <= tolerance:
            return rank
        pivots[rank] = pivot
        for i in range(n):
            entries[i] = 0.0
        for c in range(len(columns)):
            values, own = columns[c], columns[c, pivot]
            for i in range(n):
                entries[i] += (values[i] - own) * (values[i] - own)
        exponentiate(entries, n, 1.0, 0.0)
        for earlier in range(rank):
            add_multiple(entries[:n], -out[earlier, pivot], out[earlier])
        height, row = 1 / math.sqrt(left[pivot]), out[rank]
        for i in range(n):
            row[i] = entries[i] * height
            left[i] -= row[i] * row[i]
        for i in range(n):
            # The margin keeps rounding from choosing between equal candidates.
            pivot = i if left[i] > 1.000001 * left[pivot] else pivot
    return len(out)
