"""The cubes and the leading eigenvalues of a small matrix, from its entries below the diagonal.

Those are in single precision, whose errors are far below those of the null that they serve.
"""

import math

import numpy as np

from ..jit.compiler import Matrix, SingleMatrix, Vector, allocating_helper, helper
from ..jit.lanes import WIDTH, filled, load, store, total
from ..jit.simd import LANES, add_rows, set_single_product
from ..jit.triangular import add_symmetric_product
from ..jit.tridiagonal import diagonalise
from ..jit.vectors import zero_strips
from ..summaries import LEADING

_STEPS = 24
_UNEXPLAINED = 0.02  # of the cubes. The rest is then fitted as well as by any number of steps.


@allocating_helper
def trace_cubed(lower: SingleMatrix) -> float:
    """Return tr (L + Lᵀ)³ = 6<L, L²>."""
    square, sums = np.empty((LANES, WIDTH), np.float32), filled(0.0)
    for left in range(0, len(lower), WIDTH):
        for top in range(left, len(lower), LANES):
            set_single_product(square, lower[top:, left:], lower[left:, left:], top + LANES - left)
            for i in range(LANES):
                sums += load(square, i * WIDTH) * load(lower, (top + i) * lower.shape[1] + left)
    return 6 * total(sums)


@allocating_helper
def leading_eigenvalues(
    lower: SingleMatrix, unit: float, diagonal: Vector, cubes: float, out: Vector
) -> None:
    """Write those of `unit`·(L + Lᵀ) + `diagonal`, centred, which has those `cubes`.

    This is Lanczos (1950), reorthogonalising in full and restarting for repeats.
    """
    n, size = diagonal.size, cubes ** (1 / 3)
    work = zero_strips(np.int64(_STEPS + 6), n)  # the constant vector, then Lanczos's, then these:
    alpha, beta, shares, own = work[-1], work[-2], work[-3], work[-4]
    singles = np.empty((2, work.shape[1]), np.float32)
    for i in range(n):
        work[0, i], own[i] = 1 / math.sqrt(n), diagonal[i] / size
    steps, length, state, unexplained = 0, 0.0, 1, 1.0
    while steps < min(_STEPS, n - 1) and (steps < LEADING or unexplained > _UNEXPLAINED):
        vector, following = work[steps + 1], work[steps + 2]
        if length < 1e-5:
            for i in range(n):
                state = (state * 1664525 + 1013904223) & 0xFFFFFFFF
                vector[i] = state / (1 << 32) - 0.5
            length = _orthogonalise(work, steps + 1, shares)
        for i in range(0, n, WIDTH):
            store(vector, i, load(vector, i) * (1 / length))
            store(singles[0], i, load(vector, i))
            store(singles[1], i, filled(0.0))
        add_symmetric_product(singles[1], lower, singles[0])
        coupling, last = (beta[steps - 1], alpha[steps - 1]) if steps else (0.0, 0.0)
        for i in range(0, n, WIDTH):
            product = load(singles[1], i) * (unit / size) + load(own, i) * load(vector, i)
            store(following, i, product - load(work[steps], i) * coupling)
        entry = alpha[steps] = _dot(vector, following)
        for i in range(0, n, WIDTH):
            store(following, i, load(following, i) - load(vector, i) * entry)
        length = beta[steps] = _orthogonalise(work, steps + 2, shares)
        unexplained -= entry * entry * entry + 3 * coupling * coupling * (entry + last)
        steps += 1
    diagonalise(alpha, beta, shares, steps)
    for k in range(min(LEADING, steps)):
        out[k] = size * alpha[steps - 1 - k]


@helper
def _orthogonalise(work: Matrix, row: int, shares: Vector) -> float:
    """Take the earlier rows out of one, and return its length."""
    vector = work[row]
    for k in range(row):
        shares[k] = -_dot(vector, work[k])
    add_rows(vector, shares, work, row)
    return math.sqrt(_dot(vector, vector))


@helper
def _dot(a: Vector, b: Vector) -> float:
    sums = filled(0.0)
    for i in range(0, a.size, WIDTH):
        sums += load(a, i) * load(b, i)
    return total(sums)
