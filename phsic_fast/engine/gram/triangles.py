"""Cross terms of many scalars at once, as one product of their Gram matrices' lower triangles.

It serves any kernel, and beats features when rows are few. The triangles are never stored.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...runtime.workers import TASK_SECONDS, Workers
from .. import costs
from ..batch import Batch
from ..jit.compiler import Matrix, Vector, helper, kernel
from ..jit.simd import EXP_BLOCK, LANES, add_product, round_up
from ..variable import LINEAR
from .entries import Entries, apply_profile, entries_of

MAX_COLUMNS = 376  # a side, to stay in cache
_DEPTH, _STRIP = 96, 16


class Columns(NamedTuple):
    entries: Entries
    values: Matrix  # [sample, variable]
    scales: Vector
    lifts: Vector  # added to each entry, so that those off the diagonal have a mean of zero


def side(batch: Batch) -> Columns:
    count, m, form, summaries = batch.size, batch.rows, batch.form, batch.summaries
    # An odd number of cache lines a row spreads the rows over all cache sets.
    padded = np.zeros((m + 2, round_up(count) | LANES))
    padded[:m, :count] = batch.read().T
    padded[m, :count] = summaries["scale"]
    padded[m + 1, :count] = summaries["trace"] / (m - 1) / (m if form.code == LINEAR else 1)
    return Columns(entries_of(form), padded[:m], padded[m], padded[m + 1])


def seconds(rows: int, left: int, right: int) -> float:
    products = costs.MULTIPLY * round_up(left) * round_up(right)
    return rows * rows / 2 * (products + costs.TRIANGLE_ENTRY * (left + right))


def cross(
    x: Columns, y: Columns, same: bool, with_diagonals: bool, workers: Workers
) -> list[Matrix]:
    """Return <A₀, B₀>, and if asked diag A₀ · diag B₀, for all pairs and the padding.

    If the sides are the `same`, only the pairs on and above the diagonal are right.
    """
    m, shape = len(x.values), (len(x.scales), len(y.scales))
    total = seconds(m, *shape)
    cuts = np.unique(np.sqrt(np.linspace(0, m * m, int(total / TASK_SECONDS / 4) + 2)).round())

    def add(rows: tuple[float, float], _: Workers) -> tuple[Matrix, Matrix, Matrix]:
        below, x_sums, y_sums = np.zeros(shape), np.zeros(x.values.shape), np.zeros(y.values.shape)
        add_rows(x, y, same, int(rows[0]), int(rows[1]), x_sums, y_sums, below)
        return below, x_sums, x_sums.copy() if same else y_sums

    parts = workers.map(add, pairwise(cuts))
    below, x_sums, y_sums = next(parts)
    for part in parts:
        below += part[0]
        x_sums += part[1]
        y_sums += part[2]

    below *= 2
    x_diagonal, y_diagonal = _diagonal(x), _diagonal(y)
    x_sums += x_diagonal
    y_sums += y_diagonal
    add_transposed_product(below, -2 / m * x_sums, y_sums)
    if x.entries.code == y.entries.code == LINEAR:
        add_transposed_product(below, x_diagonal, y_diagonal)
    if not with_diagonals:
        return [below]
    diagonals = np.zeros(shape)
    add_transposed_product(diagonals, x_diagonal - 2 / m * x_sums, y_diagonal - 2 / m * y_sums)
    return [below, diagonals]


def _diagonal(columns: Columns) -> Matrix:
    if columns.entries.code != LINEAR:
        return np.zeros((1, 1))
    squares = np.square(columns.values)
    return np.asarray(squares - squares.mean(axis=0))


@kernel
def add_transposed_product(out: Matrix, a: Matrix, b: Matrix) -> None:
    for top in range(0, len(a), _DEPTH):
        add_product(out, a[top:].T, b[top:], min(_DEPTH, len(a) - top))


@kernel
def add_rows(
    x: Columns,
    y: Columns,
    same: bool,
    start: int,
    stop: int,
    x_sums: Matrix,
    y_sums: Matrix,
    out: Matrix,
) -> None:
    a = np.empty((_DEPTH + EXP_BLOCK // LANES, x.scales.size), np.float64)
    b = a if same else np.empty((_DEPTH + EXP_BLOCK // LANES, y.scales.size), np.float64)
    depth = 0
    for i in range(start, stop):
        j = 0
        while j < i:
            count = min(i - j, _DEPTH - depth)
            for right in range(2 - same):
                entries = (b if right else a)[depth : depth + count]
                _fill(y if right else x, i, j, entries, y_sums if right else x_sums)
            j, depth = j + count, depth + count
            if depth == _DEPTH or (i == stop - 1 and j == i):
                for top in range(0, len(out), _STRIP if same else len(out)):
                    rows = out[top : top + (_STRIP if same else len(out)), top:]
                    add_product(rows, a.T[top:], b[:, top:], depth)
                depth = 0


@helper
def _fill(columns: Columns, i: int, first: int, entries: Matrix, sums: Matrix) -> None:
    """Write the entries (i, first), (i, first + 1), … of every variable, and add to row sums."""
    row, row_sums, scales, lifts = columns.values[i], sums[i], columns.scales, columns.lifts
    for k in range(len(entries)):
        line, other, other_sums = entries[k], columns.values[first + k], sums[first + k]
        if columns.entries.code == LINEAR:
            for v in range(line.size):
                line[v] = row[v] * other[v]
        else:
            for v in range(line.size):
                line[v] = math.fabs(row[v] - other[v]) * scales[v]
            apply_profile(columns.entries, line, line.size, False, 1.0, 1.0)
        for v in range(line.size):
            entry = line[v] = line[v] + lifts[v]
            row_sums[v] += entry
            other_sums[v] += entry
