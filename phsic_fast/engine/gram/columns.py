"""Put the columns of a variable on one scale, in passes along its rows."""

import math

import numpy as np

from ..jit.compiler import FrozenMatrix, Matrix, Vector, allocating_helper, frozen, kernel

_SAMPLED_ROWS = 31


def in_deviations(values: Matrix) -> Matrix | None:
    """Give each column a standard deviation of 1, or return None if a value is not finite."""
    out = np.empty(values.shape)
    return out if _fill_in_deviations(frozen(np.ascontiguousarray(values)), out) else None


def middles(values: Matrix) -> Vector:
    return _call_middles(frozen(values))


@kernel
def _call_middles(values: FrozenMatrix) -> Vector:
    return _middles(values)


@allocating_helper
def _middles(values: FrozenMatrix) -> Vector:
    """Return a value from the middle of each column: taking it off costs the others no digits."""
    (m, columns), count = values.shape, min(len(values), _SAMPLED_ROWS)
    out, sample = np.empty(columns, np.float64), np.empty(_SAMPLED_ROWS + 1, np.float64)
    rows = np.empty(count, np.int64)
    for k in range(count):  # one from each stretch of rows, at steps that no period matches
        rows[k] = k if m == count else min(int((k + 0.618034 * k * k % 1) * m / count), m - 1)
    for column in range(columns):
        for k in range(_SAMPLED_ROWS + 1):
            sample[k] = values[rows[k], column] if k < count else math.inf
        middle = -math.inf
        for k in range(count):
            below = 0
            for other in range(_SAMPLED_ROWS + 1):
                below += sample[other] < sample[k]
            middle = max(middle, sample[k] if below <= count // 2 else -math.inf)
        out[column] = middle
    return out


@kernel
def _fill_in_deviations(values: FrozenMatrix, out: Matrix) -> bool:
    (m, columns), origins = values.shape, _middles(values)
    work = np.zeros((3, columns), np.float64)
    factors, sums, squares = work[0], work[1], work[2]
    for i in range(m):
        for j in range(columns):
            factors[j] = max(factors[j], abs(values[i, j]))
    for j in range(columns):  # a power of two, after which no square overflows or underflows
        factors[j] = math.ldexp(1.0, min(-math.frexp(factors[j])[1], 1000))
        origins[j] *= factors[j]
    for i in range(m):
        for j in range(columns):
            moved = values[i, j] * factors[j] - origins[j]
            sums[j], squares[j] = sums[j] + moved, squares[j] + moved * moved
    for j in range(columns):
        # The origin is within a few deviations of the mean, so this loses no digits.
        variance = (squares[j] - sums[j] * sums[j] / m) / m
        if not variance < math.inf:
            return False
        squares[j] = 1 / math.sqrt(variance) if variance > 0 else 0.0
    for i in range(m):
        for j in range(columns):
            out[i, j] = (values[i, j] * factors[j] - origins[j]) * squares[j]
    return True
