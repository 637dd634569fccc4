"""Groups of equal rows, and the chance of the table that two variables' groups form."""

import math

import numpy as np

from . import summary as s
from .compiler import FrozenMatrix, IndexMatrix, Indices, Matrix, Stack, Vector, kernel
from .simd import to_bits
from .variable import Variable
from .workers import Workers


def tie_labels(variable: Variable, workers: Workers) -> Vector:
    """Return one number a row, equal exactly where the rows are."""
    data, order = variable.data, variable.order
    if order is not None:
        labels, frozen = np.empty(len(order)), data.view()
        frozen.flags.writeable = False
        diagonal = data[order, order]
        workers.split(
            lambda span: _label_rows(frozen, order, diagonal, span.start, span.stop, labels),
            len(order),
            1e-9 * len(order),
        )
        return labels
    return data if data.ndim == 1 else row_labels(data)


def row_labels(data: Matrix) -> Vector:
    rows = np.ascontiguousarray(data + 0.0).view(f"V{data.itemsize * data.shape[1]}").ravel()
    return np.unique(rows, return_inverse=True)[1].astype(np.float64)


def log_ties(labels: Vector) -> float:
    sizes = np.unique(labels, return_counts=True)[1]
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


@kernel
def add_log_table_chance(
    labels: Matrix, summaries: Matrix, pairs: IndexMatrix, out: Vector
) -> None:
    """Add log(Πaᵢ!·Πbⱼ! / (m!·Πnᵢⱼ!)) for pairs of rows of a batch."""
    bits = 4
    while 1 << bits < 1.5 * labels.shape[1]:
        bits += 1
    slots = np.zeros(1 << bits, np.int64)  # a count in the high half, a row in the low half
    for k in range(len(pairs)):
        a, b = summaries[pairs[k, 0]], summaries[pairs[k, 1]]
        if a[s.NORM] == 0 or b[s.NORM] == 0:
            continue
        out[k] += a[s.LOG_TIES] + b[s.LOG_TIES] - math.lgamma(a[s.ROWS] + 1)
        if a[s.LOG_TIES] == 0 or b[s.LOG_TIES] == 0:
            continue
        x, y = labels[pairs[k, 0]], labels[pairs[k, 1]]
        for row in range(int(a[s.ROWS])):
            mixed = to_bits(x[row] + 0.0) * np.uint64(0x9E3779B97F4A7C15)  # −0 + 0 is +0
            mixed = (mixed ^ mixed >> np.uint64(32)) + to_bits(y[row] + 0.0)
            mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
            slot = np.int64(mixed >> np.uint64(64 - bits))
            while slots[slot]:
                seen = slots[slot] & 0xFFFFFFFF
                if x[seen] == x[row] and y[seen] == y[row]:
                    break
                slot = (slot + 1) & (slots.size - 1)
            slots[slot] = (slots[slot] or row) + (1 << 32)
        joint = 0.0
        for at in range(slots.size):
            if slots[at] >> 32 > 1:
                joint += math.lgamma((slots[at] >> 32) + 1.0)
            slots[at] = 0
        out[k] -= joint


@kernel
def log_table_ceilings(summaries: Stack, pairs: IndexMatrix, tails: Vector, out: Vector) -> int:
    """Bound the log chance of each pair's table, and count the bounds that are above `tails`."""
    above = 0
    for k in range(len(pairs)):
        total = 0.0
        for group in range(len(summaries)):
            a, b = summaries[group, pairs[k, 0]], summaries[group, pairs[k, 1]]
            if a[s.NORM] > 0 and b[s.NORM] > 0:
                total += min(a[s.LOG_TIES] + b[s.LOG_TIES] - math.lgamma(a[s.ROWS] + 1), 0.0)
        out[k] = total
        above += total > tails[k]
    return above
