"""The summary of a scalar under the Linear kernel, where A = xxᵀ gives it in closed form."""

import math

from . import summary as s
from .compiler import Vector
from .subspace import normalise


def summarise_linear(x: Vector, summary: Vector, complete: bool) -> Vector:
    """Fill in the summary of centred values, and return the diagonal of A₀."""
    m, squares = len(x), x * x
    trace = float(squares.sum())
    level = trace / (m - 1)
    d = squares - trace / m
    summary[s.ROWS], summary[s.TRACE] = m, trace
    summary[s.NORM] = trace * math.sqrt((m - 2) / (m - 1))
    if complete and trace > 0:
        lift = level / m  # added to every entry off the diagonal
        every_cube = (squares * x).sum() ** 2 + 3 * lift * trace**2 + m * m * lift**3
        summary[s.DIAGONAL_SQUARES] = (d * d).sum()
        summary[s.TRACE_CUBED] = (trace - level) ** 3 - (m - 2) * level**3
        summary[s.DIAGONAL_CUBES] = (d * d * d).sum()
        summary[s.ENTRY_CUBES] = every_cube - ((squares + lift) ** 3 - d * d * d).sum()
        summary[s.DIAGONAL_ROWS] = (trace - 2 * level) * summary[s.DIAGONAL_SQUARES]
        summary[s.DIAGONAL_FORM] = (d * x).sum() ** 2 - level * summary[s.DIAGONAL_SQUARES]
        summary[s.SPECTRUM] = trace
        normalise(summary)
    return d
