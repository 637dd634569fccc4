"""Radial kernels on few rows, where one triangle of entries fits in cache and is kept.

This spares the passes and the Python of the tiled path, which would cost more than the sums.
"""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.workers import Workers
from ..jit.compiler import Matrix, Vector, kernel
from ..jit.simd import EXP_BLOCK, LANES, set_squared_distances
from ..scalar.band import Band, sum_entries
from ..scalar.band_spectrum import add_spectrum
from ..summaries import Summary, new_summary
from ..ties import log_ties
from ..variable import Variable
from .entries import Entries, apply_profile, entries_of

MAX_ROWS = 320


class Triangle(NamedTuple):
    summary: Summary
    below: Vector  # the entries of A₀ below its diagonal, row after row
    diagonal: Vector


def store(variable: Variable, for_pvalues: bool, workers: Workers) -> Triangle:
    m, scale = variable.rows, variable.scale
    pairs = m * (m - 1) // 2
    squares, below, diagonal = np.empty(pairs + EXP_BLOCK), np.empty(pairs), np.empty(m)
    zeros = _measure(variable.data.reshape(m, -1), squares, below)
    if variable.by_median and zeros < pairs:
        upper = (pairs + zeros) // 2
        below.partition(upper)
        lower = below[upper] if (pairs + zeros) % 2 else below[:upper].max()
        scale /= (math.sqrt(lower) + math.sqrt(below[upper])) / 2
    summary = new_summary(m, scale)
    _summarise(entries_of(variable.form), squares, for_pvalues, summary, below, diagonal)
    if for_pvalues and zeros:
        summary["log_ties"] = log_ties(variable, workers)
    return Triangle(summary, below, diagonal)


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
    form: Entries,
    entries: Vector,
    for_pvalues: bool,
    summary: Summary,
    below: Vector,
    diagonal: Vector,
) -> None:
    """`entries` arrives as squared distances."""
    m, far, reach = diagonal.size, 0, 1 / summary.scale / summary.scale
    for k in range(below.size):
        far += entries[k] > reach
    shift = 0.0 if far else 1.0
    apply_profile(form, entries, below.size, True, summary.scale, shift)
    start, weights = np.empty(m + 1, np.int64), np.empty(m, np.float64)
    for i in range(m):
        start[i], weights[i] = i * (i - 1) // 2, 1.0
    start[m] = below.size
    band = Band(entries, np.zeros(m, np.int64), start, weights, shift, 0)

    offsets = diagonal
    varies = sum_entries(band, offsets, summary)
    for i in range(m):
        row, centred, offset = entries[start[i] :], below[start[i] :], offsets[i]
        for j in range(i):
            centred[j] = row[j] - offset - offsets[j]
    level = 1 - shift - summary.trace / (m - 1)
    for i in range(m):
        diagonal[i] = level - 2 * offsets[i]
    if varies and for_pvalues:
        add_spectrum(band, summary)
