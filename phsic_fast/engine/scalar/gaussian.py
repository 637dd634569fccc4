"""Scalars under the Gaussian kernel: summaries, and cross terms for few rows.

Their values are a matrix with one variable a row, padded at the end with NaN. A category is a
scalar too: under a narrow enough bandwidth the Gaussian kernel is the Delta kernel.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..jit.compiler import Flags, IndexMatrix, Indices, Matrix, Stack, Vector, helper, kernel
from ..jit.simd import EXP_BLOCK, exponentiate
from ..summaries import SUMMARY, Summaries, Summary
from ..variable import Variable, padded
from .band import build_band, sum_entries
from .band_spectrum import add_spectrum
from .median import median_distance
from .nodes import SCRATCH_SHAPE, compress

SCALES, NODES, MEASURES, PVALUES = range(4)  # how far a summary goes


class Scalars(NamedTuple):
    values: Matrix
    scales: Vector
    by_median: Flags

    @classmethod
    def at_scales(cls, values: Matrix, scales: Vector) -> "Scalars":
        return cls(values, scales.copy(), np.zeros(len(values), bool))

    @classmethod
    def of(cls, variables: Sequence[Variable]) -> "Scalars":
        return cls(
            padded([variable.data for variable in variables]),
            np.array([variable.scale for variable in variables]),
            np.array([variable.by_median for variable in variables]),
        )


class Summarised(NamedTuple):
    summaries: Summaries
    nodes: Stack  # of each variable
    counts: Indices  # of those nodes


class PackedNodes(NamedTuple):
    """The nodes of some variables end to end, which take far less room than their rows."""

    nodes: Matrix
    starts: Indices

    @classmethod
    def of(cls, summarised: Summarised) -> "PackedNodes":
        counts = summarised.counts
        is_used = np.arange(counts.max()) < counts[:, None]
        nodes = summarised.nodes[:, :, : counts.max()].swapaxes(0, 1)[:, is_used]
        return cls(nodes, counts.cumsum() - counts)

    @classmethod
    def join(cls, parts: Sequence["PackedNodes"]) -> "PackedNodes":
        offsets = np.cumsum([0, *(part.nodes.shape[1] for part in parts)])
        starts = [part.starts + offset for part, offset in zip(parts, offsets, strict=False)]
        return cls(np.hstack([part.nodes for part in parts]), np.concatenate(starts))

    def unpack(self, width: int) -> Stack:
        """Return `width` nodes for each variable; those beyond its own mean nothing."""
        if not self.nodes.size:
            return np.zeros((len(self.starts), 3, width))
        places = self.starts[:, None] + np.arange(width)
        return np.ascontiguousarray(self.nodes.take(places, axis=1, mode="clip").swapaxes(0, 1))


def summarise_scalars(scalars: Scalars, depth: int) -> Summarised:
    values, scales, by_median = scalars
    summaries, counts = np.zeros(len(values), SUMMARY), np.empty(len(values), np.int64)
    nodes, ordered = np.empty((len(values), 3, values.shape[1])), values.copy()
    ordered.sort()
    find_nodes(ordered, scales, by_median, depth, summaries, nodes, counts)
    if depth > NODES:
        describe_nodes(nodes, counts, depth == PVALUES, summaries)
    return Summarised(summaries, nodes, counts)


def add_nodes(values: Matrix, summaries: Summaries) -> Summarised:
    """Find again the nodes of scalars that were summarised before."""
    scalars = Scalars.at_scales(values, summaries["scale"])
    return summarise_scalars(scalars, NODES)._replace(summaries=summaries)


def summarise_scalar(variable: Variable, for_pvalues: bool) -> Summarised:
    one = Scalars(variable.data[None], np.array([variable.scale]), np.array([variable.by_median]))
    return summarise_scalars(one, MEASURES + for_pvalues)


@kernel
def find_nodes(
    ordered: Matrix,
    scales: Vector,
    by_median: Flags,
    depth: int,
    summaries: Summaries,
    nodes: Stack,
    counts: Indices,
) -> None:
    before = np.empty(ordered.shape[1] + 1, np.int64)
    scratch = np.empty(SCRATCH_SHAPE, np.float64)
    for v in range(len(ordered)):
        summary = summaries[v]
        values = ordered[v][: _merge_ties(ordered[v], before, summary, depth == PVALUES)]
        summary.scale, summary.unit, count = scales[v], 1.0, 0
        if values.size > 1 and by_median[v]:
            summary.scale /= median_distance(values, before)
        if values.size > 1 and depth > SCALES:
            count = compress(values, before, summary.scale, nodes[v], scratch)
        counts[v] = summary.nodes = count


@kernel
def describe_nodes(nodes: Stack, counts: Indices, for_pvalues: bool, summaries: Summaries) -> None:
    for v in range(len(nodes)):
        if counts[v]:
            band = build_band(nodes[v], counts[v], summaries[v].rows)
            if sum_entries(band, np.empty(counts[v], np.float64), summaries[v]) and for_pvalues:
                add_spectrum(band, summaries[v])


@helper
def _merge_ties(values: Vector, before: Indices, summary: Summary, for_pvalues: bool) -> int:
    """Move the distinct values to the front, and return how many there are."""
    n = rows = 0
    while rows < values.size and not math.isnan(values[rows]):
        if n == 0 or values[rows] != values[n - 1]:
            values[n], before[n] = values[rows], rows
            n += 1
        rows += 1
    before[n], summary.rows = rows, rows
    if for_pvalues and n < rows:
        for i in range(n):
            if before[i + 1] - before[i] > 1:
                summary.log_ties += math.lgamma(before[i + 1] - before[i] + 1)
    return n


@kernel
def cross_terms(values: Matrix, summaries: Summaries, pairs: IndexMatrix, out: Matrix) -> None:
    """Write <A₀, B₀> and diag A₀ · diag B₀ for pairs of variables, in O(m²) each."""
    work = np.empty((4, values.shape[1] + EXP_BLOCK), np.float64)
    for k in range(len(pairs)):
        a, b = pairs[k, 0], pairs[k, 1]
        out[k, 0], out[k, 1] = _cross_term(values[a], values[b], summaries[a], summaries[b], work)


@helper
def _cross_term(
    x: Vector, y: Vector, of_x: Summary, of_y: Summary, work: Matrix
) -> tuple[float, float]:
    if not (of_x.norm and of_y.norm):
        return 0.0, 0.0
    m = int(of_x.rows)
    k, l, k_sums, l_sums = work[0], work[1], work[2], work[3]
    # Entries are taken about their mean, so that the one-pass formula does not cancel.
    k_mean, l_mean = 1 - of_x.trace / (m - 1), 1 - of_y.trace / (m - 1)
    x_scale, y_scale = of_x.scale, of_y.scale
    products = 0.0
    for i in range(m):
        x_i, y_i = x[i], y[i]
        for j in range(i):
            dx, dy = (x_i - x[j]) * x_scale, (y_i - y[j]) * y_scale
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
