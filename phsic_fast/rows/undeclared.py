"""Notice rows that follow one another closely, though nothing says that they are a series."""

import math

import numpy as np

from ..engine.jit.compiler import Flags, Indices, Matrix, Vector, kernel
from ..engine.variable import PRECOMPUTED, Variable
from ..notes import Note, Option

CHECKED_ROWS = 2048
_STRONG, _CLEAR = 0.35, 3.5  # a correlation at lag 1, and the same in standard deviations


def autocorrelation_note(columns: str, risk: str = "these p-values are far too small") -> Note:
    template = (
        "{} have strong memory: each row is close to the one before. If the rows are in time "
        "order, {}; pass {}. If they are only sorted, pass {}."
    )
    return Note(
        "autocorrelation", template, columns, risk, Option("time", True), Option("time", False)
    )


def are_strongly_autocorrelated(values: Matrix, bounds: Indices) -> Flags:
    """`values` [column, row] may stop before the last of the groups' `bounds`."""
    correlations = np.empty(len(values))
    fill_first_correlations(values, bounds, correlations)
    return correlations > _STRONG


def are_both_autocorrelated(x: Variable, y: Variable, bounds: list[int]) -> bool:
    for side in (x, y):
        if side.form.code == PRECOMPUTED:
            return False
        values = side.data[:CHECKED_ROWS]
        columns = values[None] if values.ndim == 1 else values.T.copy()
        if True not in are_strongly_autocorrelated(columns, np.array(bounds)).tolist():
            return False
    return True


@kernel
def fill_first_correlations(values: Matrix, bounds: Indices, out: Vector) -> None:
    """Write 0 where chance could explain one."""
    for column in range(len(values)):
        products = squares = largest = rows = 0.0
        for group in range(bounds.size - 1):
            series = values[column][bounds[group] : bounds[group + 1]]
            total = count = last = 0.0
            for value in series:
                if not math.isnan(value):
                    total, count = total + value, count + 1
            for value in series:
                if not math.isnan(value):
                    moved = value - total / count
                    products, largest = products + moved * last, max(largest, moved * last)
                    squares, last = squares + moved * moved, moved
            rows += count
        correlation = (products - largest) / squares  # two outliers may meet by chance
        out[column] = correlation if correlation * math.sqrt(rows) > _CLEAR else 0.0
