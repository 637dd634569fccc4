"""The layout of a summary: all that measures and p-values need from one variable.

A is the centred Gram matrix, A₀ its trace-free part, and d the diagonal of A₀.
"""

import math

from .compiler import Vector, helper

ROWS = 0
SCALE = 1  # 1/σ, for a scalar
TRACE = 2  # tr A
NORM = 3  # ‖A₀‖; zero when every pairing scores the same
LOG_TIES = 4  # log Πaᵢ!, over the groups of equal values

# Invariants of the permutation null, for A₀ scaled to unit norm.
DIAGONAL_SQUARES = 5  # Σd²
TRACE_CUBED = 6  # tr A₀³
ENTRY_CUBES = 7  # the sum of the entries' cubes
DIAGONAL_CUBES = 8  # Σd³
DIAGONAL_ROWS = 9  # d · diag A₀²
DIAGONAL_FORM = 10  # dᵀA₀d

# The largest eigenvalues of A/‖A₀‖, then one value that, repeated REST_COUNT times, stands for
# all the others: it has their sum of squares and their sum of cubes.
SPECTRUM = 11
LEADING = 7
REST_COUNT = SPECTRUM + LEADING + 1
SIZE = REST_COUNT + 1


@helper
def set_norm(summary: Vector, squared_norm: float) -> bool:
    """Store ‖A₀‖ once the trace is in place, and say whether it is more than rounding."""
    whole = squared_norm + summary[TRACE] ** 2 / (summary[ROWS] - 1)
    varies = squared_norm > max(1e-24 * whole, 1e-200)
    summary[NORM] = math.sqrt(squared_norm) if varies else 0.0
    return bool(varies)


@helper
def normalise(summary: Vector) -> None:
    """Scale raw invariants and leading eigenvalues by the norm, and fill in the rest."""
    norm = summary[NORM]
    summary[DIAGONAL_SQUARES] /= norm * norm
    for field in range(TRACE_CUBED, SPECTRUM):
        summary[field] /= norm * norm * norm
    summary[TRACE_CUBED] = min(max(summary[TRACE_CUBED], -1.0), 1.0)

    freedom = summary[ROWS] - 1
    level = summary[TRACE] / freedom / norm
    squares = 1 + freedom * level * level
    cubes = summary[TRACE_CUBED] + 3 * level + freedom * level * level * level
    for field in range(SPECTRUM, SPECTRUM + LEADING):
        value = summary[field] = max(summary[field], 0.0) / norm
        squares -= value * value
        cubes -= value * value * value
    if squares > 1e-12:
        largest = summary[SPECTRUM]
        rest = summary[SPECTRUM + LEADING] = min(max(cubes / squares, 1e-4 * largest), largest)
        summary[REST_COUNT] = squares / (rest * rest)
