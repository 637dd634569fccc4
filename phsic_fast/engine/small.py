"""Radial kernels on few rows, where one triangle of entries fits in cache and is kept.

This spares the passes and the Python of the tiled path, which would cost more than the sums.
"""

import math
from typing import NamedTuple

import numpy as np

from . import summary as s
from .band import Band, sum_entries
from .band_spectrum import add_spectrum
from .compiler import Matrix, Vector, kernel
from .simd import EXP_BLOCK, LANES, exponentiate, set_squared_distances
from .variable import GAUSSIAN, Variable

MAX_ROWS = 320


class Triangle(NamedTuple):
    below: Vector  # the entries of A₀ below its diagonal, row after row
    diagonal: Vector
    has_ties: bool


def summarise_small(variable: Variable, summary: Vector, complete: bool) -> Triangle:
    """Fill in the summary, but for its ties. `summary` arrives with the scale."""
    m = variable.rows
    pairs = m * (m - 1) // 2
    entries, below, diagonal = np.empty(pairs + EXP_BLOCK), np.empty(pairs), np.empty(m)
    zeros = _measure(variable.data.reshape(m, -1), entries, below)
    scale = summary.item(s.SCALE)
    if scale < 0 and zeros < pairs:
        upper = (pairs + zeros) // 2
        below.partition(upper)
        lower = below[upper] if (pairs + zeros) % 2 else below[:upper].max()
        scale /= -(math.sqrt(lower) + math.sqrt(below[upper])) / 2
    summary[s.ROWS], summary[s.SCALE] = m, abs(scale)
    squared = variable.kind == GAUSSIAN
    rate = min(scale * scale, 1e300) if squared else abs(scale)
    _summarise(entries, squared, rate, complete, summary, below, diagonal)
    return Triangle(below, diagonal, zeros > 0)


@kernel
def _measure(points: Matrix, entries: Vector, copy: Vector) -> int:
    """Write the squared distances twice, and count the zeros."""
    m, columns = points.shape
    panels = np.zeros(((m + LANES - 1) // LANES, columns, LANES), np.float64)
    for i in range(m):
        for column in range(columns):
            panels[i // LANES, column, i % LANES] = points[i, column]
    strip = np.empty((LANES, LANES * len(panels)), np.float64)
    zeros = 0
    for i in range(m):
        if i % LANES == 0:
            set_squared_distances(strip[:, : i + LANES], panels[i // LANES :], panels, columns)
        line, row, twin = strip[i % LANES], entries[i * (i - 1) // 2 :], copy[i * (i - 1) // 2 :]
        for j in range(i):
            row[j] = twin[j] = line[j]
            zeros += line[j] == 0
    return zeros


@kernel
def _summarise(
    entries: Vector,
    squared: bool,
    rate: float,
    complete: bool,
    summary: Vector,
    below: Vector,
    diagonal: Vector,
) -> None:
    m, far = diagonal.size, 0
    for k in range(below.size):
        entries[k] = entries[k] if squared else math.sqrt(entries[k])
        far += entries[k] * rate > 1
    shift = 0.0 if far else 1.0
    exponentiate(entries, below.size, rate, shift)
    start, weights = np.empty(m + 1, np.int64), np.empty(m, np.float64)
    for i in range(m):
        start[i], weights[i] = i * (i - 1) // 2, 1.0
    start[m] = below.size
    band = Band(entries, np.zeros(m, np.int64), start, weights, shift, 0)

    offsets = diagonal
    varies = sum_entries(band, offsets, summary)
    for i in range(m):
        row, centred, own = entries[start[i] :], below[start[i] :], offsets[i]
        for j in range(i):
            centred[j] = row[j] - own - offsets[j]
    level = 1 - shift - summary[s.TRACE] / (m - 1)
    for i in range(m):
        diagonal[i] = level - 2 * offsets[i]
    if varies and complete:
        add_spectrum(band, summary)
