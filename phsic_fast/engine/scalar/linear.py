"""The summary of a scalar under the Linear kernel, where A = xxᵀ gives it in closed form."""

import math

from ...runtime.workers import Workers
from ..jit.compiler import Vector
from ..summaries import Summary, call_normalise, new_summary
from ..ties import log_ties
from ..variable import Variable


def linear_diagonal(x: Vector) -> Vector:
    """Return the diagonal of A₀, for centred values."""
    return x * x - float((x * x).sum()) / len(x)


def summarise_linear(variable: Variable, for_pvalues: bool, workers: Workers) -> Summary:
    x, m, squares = variable.data, variable.rows, variable.data**2
    summary = new_summary(m, 1.0, variable.unit)
    trace = summary["trace"] = float(squares.sum())
    summary["norm"] = trace * math.sqrt((m - 2) / (m - 1))
    if for_pvalues and trace > 0:
        d, level = linear_diagonal(x), trace / (m - 1)
        lift = level / m  # added to every entry off the diagonal
        every_cube = (squares * x).sum() ** 2 + 3 * lift * trace**2 + m * m * lift**3
        summary["diagonal_squares"] = (d * d).sum()
        summary["trace_cubed"] = (trace - level) ** 3 - (m - 2) * level**3
        summary["diagonal_cubes"] = (d * d * d).sum()
        summary["entry_cubes"] = every_cube - ((squares + lift) ** 3 - d * d * d).sum()
        summary["diagonal_rows"] = (trace - 2 * level) * summary["diagonal_squares"]
        summary["diagonal_form"] = (d * x).sum() ** 2 - level * summary["diagonal_squares"]
        summary["spectrum"][0] = trace
        summary["log_ties"] = log_ties(variable, workers)
        call_normalise(summary)
    return summary
