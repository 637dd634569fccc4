"""Groups of equal rows."""

import math

import numpy as np

from ..runtime.workers import Workers
from . import costs
from .jit.compiler import FrozenMatrix, Indices, Matrix, Vector, frozen, kernel
from .variable import Variable


def tie_labels(variable: Variable, workers: Workers) -> Vector:
    """Return one number a row, equal exactly where the rows are."""
    data, order = variable.data, variable.order
    if order is None:
        return data if data.ndim == 1 else row_labels(data)
    labels, matrix, diagonal = np.empty(len(order)), frozen(data), data[order, order]
    workers.split(
        lambda span: _label_rows(matrix, order, diagonal, span.start, span.stop, labels),
        len(order),
        costs.MATCH_ENTRY * len(order),
    )
    return labels


def row_labels(data: Matrix) -> Vector:
    rows = np.ascontiguousarray(data + 0.0).view(f"V{data.itemsize * data.shape[1]}").ravel()
    return np.unique(rows, return_inverse=True)[1].astype(np.float64)


def log_ties(variable: Variable, workers: Workers) -> float:
    sizes = np.unique(tie_labels(variable, workers), return_counts=True)[1]
    return math.fsum(math.lgamma(size + 1) for size in sizes[sizes > 1].tolist())


@kernel
def _label_rows(
    matrix: FrozenMatrix, order: Indices, diagonal: Vector, start: int, stop: int, labels: Vector
) -> None:
    for i in range(start, stop):
        j = 0
        while diagonal[j] != diagonal[i] or matrix[order[i], order[j]] != diagonal[i]:
            j += 1
        labels[i] = j
