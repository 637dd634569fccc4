"""Batches of scalars under the Gaussian kernel: summaries, and cross terms for few rows.

A batch is a matrix with one variable a row, padded at the end with NaN. A category is a
scalar too: under a narrow enough bandwidth the Gaussian kernel is the Delta kernel.
"""

import math

import numpy as np

from . import summary as s
from .band import build_band, sum_entries
from .band_spectrum import add_spectrum
from .compiler import IndexMatrix, Indices, Matrix, Stack, Vector, helper, kernel
from .median import median_distance
from .nodes import SCRATCH_SHAPE, compress
from .simd import EXP_BLOCK, exponentiate


def summarise(ordered: Matrix, summaries: Matrix, complete: bool) -> None:
    """Summarise each sorted row of `ordered`, which is overwritten.

    A summary arrives as zeros but for its scale: a positive scale is kept, and a negative one
    asks for that multiple of one over the median distance. Only a `complete` summary serves
    for p-values.
    """
    _summarise(
        ordered, summaries, complete, np.empty((1, 3, ordered.shape[1])), np.empty(1, np.int64)
    )


def summarise_to_nodes(ordered: Matrix, summaries: Matrix, complete: bool) -> tuple[Stack, Indices]:
    """Summarise, and return each row's nodes with their number."""
    nodes, counts = np.empty((len(ordered), 3, ordered.shape[1])), np.empty(len(ordered), np.int64)
    _summarise(ordered, summaries, complete, nodes, counts)
    return nodes, counts


@kernel
def _summarise(
    ordered: Matrix, summaries: Matrix, complete: bool, all_nodes: Stack, counts: Indices
) -> None:
    before = np.empty(ordered.shape[1] + 1, np.int64)
    scratch = np.empty(SCRATCH_SHAPE, np.float64)
    for row in range(len(ordered)):
        summary, nodes = summaries[row], all_nodes[row % len(counts)]
        n = _merge_ties(ordered[row], before, summary, complete)
        values = ordered[row][:n]
        if summary[s.SCALE] < 0:
            summary[s.SCALE] /= -median_distance(values, before) if n > 1 else -1.0
        count = 0
        if n > 1:
            count = compress(values, before, summary[s.SCALE], nodes, scratch)
            band = build_band(nodes, count, summary[s.ROWS])
            if sum_entries(band, ordered[row], summary) and complete:
                add_spectrum(band, summary)
        counts[row % len(counts)] = count


@helper
def _merge_ties(values: Vector, before: Indices, summary: Vector, complete: bool) -> int:
    """Move the distinct values to the front, and return how many there are."""
    n = rows = 0
    while rows < values.size and not math.isnan(values[rows]):
        if n == 0 or values[rows] != values[n - 1]:
            values[n], before[n] = values[rows], rows
            n += 1
        rows += 1
    before[n], summary[s.ROWS] = rows, rows
    if complete and n < rows:
        for i in range(n):
            if before[i + 1] - before[i] > 1:
                summary[s.LOG_TIES] += math.lgamma(before[i + 1] - before[i] + 1)
    return n


@kernel
def cross_terms(values: Matrix, summaries: Matrix, pairs: IndexMatrix, out: Matrix) -> None:
    """Write <A₀, B₀> and diag A₀ · diag B₀ for pairs of rows of the batch, in O(m²) each."""
    work = np.empty((4, values.shape[1] + EXP_BLOCK), np.float64)
    for k in range(len(pairs)):
        a, b = pairs[k, 0], pairs[k, 1]
        out[k, 0], out[k, 1] = _cross_term(values[a], values[b], summaries[a], summaries[b], work)


@helper
def _cross_term(
    x: Vector, y: Vector, of_x: Vector, of_y: Vector, work: Matrix
) -> tuple[float, float]:
    m = int(of_x[s.ROWS])
    k, l, k_sums, l_sums = work[0], work[1], work[2], work[3]
    # Entries are taken about their mean, so that the one-pass formula does not cancel.
    k_mean, l_mean = 1 - of_x[s.TRACE] / (m - 1), 1 - of_y[s.TRACE] / (m - 1)
    x_scale, y_scale = of_x[s.SCALE], of_y[s.SCALE]
    products = 0.0
    for i in range(m):
        own_x, own_y = x[i], y[i]
        for j in range(i):
            dx, dy = (own_x - x[j]) * x_scale, (own_y - y[j]) * y_scale
            k[j], l[j] = dx * dx, dy * dy
        exponentiate(k, i, 1.0, k_mean)
        exponentiate(l, i, 1.0, l_mean)
        k_sum = l_sum = product = 0.0
        for j in range(i):
            k_sum += k[j]
            l_sum += l[j]
            product += k[j] * l[j]
            k_sums[j] += k[j]
            l_sums[j] += l[j]
        k_sums[i], l_sums[i] = k_sum, l_sum
        products += product

    k_total = l_total = rows = 0.0
    for i in range(m):
        k_total += k_sums[i]
        l_total += l_sums[i]
        rows += k_sums[i] * l_sums[i]
    totals = k_total * l_total / m
    cross = 2 * products - 2 * rows / m + totals * (m - 2) / (m * (m - 1.0))
    return cross, 4 * (rows - totals) / (m * float(m))
