"""Small vector operations for kernels; BLAS would start threads for the long ones."""

import numpy as np

from .compiler import Matrix, Vector, allocating_helper, helper
from .simd import LANES, STRIP


@allocating_helper
def zero_strips(rows: int | np.int64, columns: int | np.int64) -> Matrix:
    """Return zeros that start on a cache line, with the columns rounded up to whole strips."""
    width = (columns + STRIP - 1) // STRIP * STRIP
    raw = np.empty(rows * width + LANES, np.float64)
    for i in range(raw.size):
        raw[i] = 0.0
    return raw[-np.int64(raw.ctypes.data) // 8 % LANES :][: rows * width].reshape(rows, width)


@helper
def dot(a: Vector, b: Vector) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@helper
def add_multiple(out: Vector, factor: float, vector: Vector) -> None:
    for i in range(out.size):
        out[i] += factor * vector[i]
