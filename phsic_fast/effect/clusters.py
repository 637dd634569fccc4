"""How many times as much a fit explains by chance, where rows come in clusters.

A fit gains from every two rows that it puts together, by as much as they are alike. So its design
effect is a product: how often it joins rows of one cluster, times how much more alike those are in
the response. Clusters are subjects, copies of a value, or ever smaller blocks of a series or a map.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..engine import costs
from ..engine.jit.compiler import (
    IndexMatrix,
    Indices,
    Matrix,
    SingleVector,
    Stack,
    Vector,
    helper,
    kernel,
)
from ..rows.model import RowModel
from ..runtime.workers import Workers
from .explained import FITS, LEVELS, LINE, Ranked

_SPLIT = 4  # blocks, into which each is cut at the next level
_CLEAR = 2.5  # standard deviations of the likeness within clusters
# A column's sums. The first two are for each fit, and the next three for each response.
_JOINED, _TAKEN, _TOTAL, _WITHIN, _SQUARED_SUMS = 0, FITS, 16, 18, 20
_DOF, _DOF_WITHIN, _PAIRS, _PAIRS_WITHIN, _IS_CLUSTERED, _SUMS = range(22, 28)


class Clusters(NamedTuple):
    bounds: Indices  # of the groups
    nestings: list[IndexMatrix]  # each numbers clusters as [level, row], the largest first

    @classmethod
    def of(cls, model: RowModel, rows: int) -> "Clusters":
        bounds, structure = model.bounds_of(rows), model.structure
        if not structure:
            return cls(bounds, [])
        counts = [_SPLIT**power for power in range(1, math.ceil(math.log(rows, _SPLIT)) + 1)]
        numbered = (np.unique(one, return_inverse=True)[1] for one in structure.blocks(counts))
        levels = list({one.max(): one for one in numbered if 0 < one.max() < rows - 1}.values())
        others = [[one] for one in structure.clusters if not np.array_equal([one], levels[-1:])]
        return cls(bounds, [np.array(one, np.int64) for one in (levels, *others) if one])


class _Profile(NamedTuple):
    joins: Stack  # [column, level, fit]: rows of one cluster that it joins, for each parameter
    likeness: Stack  # [column, level, response]: what sharing a cluster adds to their correlation
    apart: Matrix  # [column, response]: the semivariance of rows that share none

    def effects(self, at: Indices, fits: "_Profile", fits_at: Indices) -> Stack:
        """Return [pair, response, fit]."""
        return np.asarray(self.apart[at, :, None] + self.likeness[at].mT @ fits.joins[fits_at])


class DesignEffects:
    """For pairs (x, y), under whichever clusters matter most: the model's, or a side's copies."""

    def __init__(
        self, xs: Ranked, ys: Ranked, clusters: Clusters, pairs: IndexMatrix, workers: Workers
    ) -> None:
        self._are_timed = xs.are_times[pairs[:, 0]], ys.are_times[pairs[:, 1]]
        self._sources = []
        for labels, chosen in _sources(xs, ys, clusters, pairs):
            sides = []
            for ranked, columns in zip((xs, ys), pairs.T, strict=True):
                keys = (columns * len(labels) + chosen)[chosen >= 0]
                keys, inverse = np.unique(keys, return_inverse=True)
                places = np.full(len(pairs), -1)
                places[chosen >= 0] = inverse
                requests = np.column_stack(np.divmod(keys, len(labels)))
                sides.append((_profile(ranked, clusters.bounds, labels, requests, workers), places))
            self._sources.append(sides)

    def of(self, pairs: Indices, side: int) -> Stack:
        """Return the effects [pair, response and fit, 2] of a side's fits, or none if all are 1.

        The first is on the other side, and the second on a function of the side itself.
        """
        out = np.ones((len(pairs) if self._sources else 0, 2, FITS, 2))
        for sides in self._sources:
            (x, x_places), (y, y_places) = sides[side], sides[1 - side]
            # What the time itself explains is a trend or a season, and no chance.
            at = np.flatnonzero((x_places[pairs] >= 0) & ~self._are_timed[side][pairs])
            i, j = x_places[pairs][at], y_places[pairs][at]
            both = np.broadcast_arrays(y.effects(j, x, i), x.effects(i, x, i)[:, :1])
            out[at] = np.maximum(out[at], np.stack(both, axis=-1))
        return out.reshape(-1, 2 * FITS, 2)


def _sources(
    xs: Ranked, ys: Ranked, clusters: Clusters, pairs: IndexMatrix
) -> Iterator[tuple[IndexMatrix, Indices]]:
    """Yield nestings [nesting, level, row], and which each pair takes, or −1."""
    for nesting in clusters.nestings:
        yield nesting[None], np.zeros(len(pairs), np.int64)
    # The columns of one joined table have the same copies.
    known: dict[bytes, int] = {}
    numbers = [np.full(len(ranked.are_copied), -1) for ranked in (xs, ys)]
    for ranked, own in zip((xs, ys), numbers, strict=True):
        own[ranked.are_copied] = [known.setdefault(c.tobytes(), len(known)) for c in ranked.copies]
    if known:
        labels = np.array([np.frombuffer(key, np.int64) for key in known])[:, None]
        first, second = numbers[0][pairs[:, 0]], numbers[1][pairs[:, 1]]
        yield labels, first
        yield labels, np.where(first == second, -1, second)


def _profile(
    ranked: Ranked, bounds: Indices, labels: IndexMatrix, requests: IndexMatrix, workers: Workers
) -> _Profile:
    """`requests` are columns, each with one of the nestings in `labels`."""
    depth, rows = labels.shape[1:]
    flat = labels.reshape(-1, rows)
    levels: IndexMatrix = requests.repeat(depth, axis=0) * np.array([1, depth])
    levels[:, 1] += np.tile(np.arange(depth), len(requests))
    out = np.zeros((len(levels), _SUMS))

    def fill(span: slice) -> None:
        fill_cluster_sums(ranked, bounds, flat, levels[span], out[span])

    workers.split(fill, len(levels), 4 * costs.explaining(rows))
    sums = out.reshape(len(requests), depth, _SUMS)
    totals = sums[..., _TOTAL:_WITHIN].clip(1e-12)
    dof, dof_within = (sums[..., [at]].clip(1) for at in (_DOF, _DOF_WITHIN))
    joins = sums[..., _JOINED:_TAKEN] / sums[..., _TAKEN:_TOTAL].clip(1)
    joins[..., LINE] = sums[..., _SQUARED_SUMS] / totals[..., 0] - 1
    within = sums[..., _WITHIN:_SQUARED_SUMS] / totals * dof / dof_within
    is_clustered = sums[..., [_IS_CLUSTERED]].any(axis=1, keepdims=True) & (totals > 1e-9)
    within = np.where(is_clustered, within, 1.0)

    # Part the pairs of rows by the last level at which they share a cluster.
    inside = sums[..., [_PAIRS_WITHIN]]
    pairs = [sums[:, :1, [_PAIRS]], inside, 0 * inside[:, :1]]
    squares = [pairs[0].repeat(2, axis=2), inside * within, 0 * within[:, :1]]
    counts, parts = (-np.diff(np.concatenate(one, axis=1), axis=1) for one in (pairs, squares))
    semivariances = parts / counts.clip(1)
    return _Profile(joins, -np.diff(semivariances, axis=1), semivariances[:, 0])


@kernel
def fill_cluster_sums(
    ranked: Ranked, bounds: Indices, labels: IndexMatrix, requests: IndexMatrix, out: Matrix
) -> None:
    scratch = np.empty((5, labels.shape[1]), np.float64)
    for k in range(len(requests)):
        column, clusters = requests[k, 0], labels[requests[k, 1]]
        for group in range(bounds.size - 1):
            _add_responses(ranked, column, clusters, bounds[group:], scratch, out[k])
        # The fits of a column that does not follow the clusters join their rows only by chance.
        if ranked.are_codes[column] or _is_clustered(out[k]):
            for group in range(bounds.size - 1):
                _add_fits(ranked, column, clusters, bounds[group:], scratch, out[k])
        out[k, _IS_CLUSTERED] = _is_clustered(out[k])


@helper
def _is_clustered(sums: Vector) -> bool:
    inside, dof = sums[_DOF_WITHIN], sums[_DOF]
    most = (1 - _CLEAR * math.sqrt(2 * (1 / inside - 1 / dof))) * inside / dof
    return bool(sums[_WITHIN] < most * sums[_TOTAL] or sums[_WITHIN + 1] < most * sums[_TOTAL + 1])


@helper
def _measure(
    responses: SingleVector, clusters: Indices, bounds: Indices, scratch: Matrix
) -> tuple[float, float, float]:
    """Clear `scratch` but for the clusters' sizes. Count the rows, the clusters and their pairs."""
    for row in range(bounds[0], bounds[1]):
        for field in range(len(scratch)):
            scratch[field, clusters[row]] = 0.0
    rows = count = pairs = 0.0
    for row in range(bounds[0], bounds[1]):
        if not math.isnan(responses[2 * row]):
            size = scratch[0, clusters[row]]
            rows, count, pairs = rows + 1, count + (size == 0), pairs + 2 * size
            scratch[0, clusters[row]] += 1
    return rows, count, pairs


@helper
def _add_responses(
    ranked: Ranked, column: int, clusters: Indices, bounds: Indices, scratch: Matrix, out: Vector
) -> None:
    responses, sizes = ranked.responses[column], scratch[0]
    rows, count, pairs = _measure(responses, clusters, bounds, scratch)
    out[_DOF] += max(rows - 1, 0.0)
    out[_DOF_WITHIN] += rows - count
    out[_PAIRS] += rows * (rows - 1)
    out[_PAIRS_WITHIN] += pairs
    for side in range(0 if ranked.are_codes[column] else 2):
        sums, mean = scratch[1 + side], 0.0
        for row in range(bounds[0], bounds[1]):
            if not math.isnan(responses[2 * row]):
                mean += responses[2 * row + side] / rows
        for row in range(bounds[0], bounds[1]):
            if not math.isnan(responses[2 * row]):
                value, cluster = responses[2 * row + side] - mean, clusters[row]
                growth = value * (2 * sums[cluster] + value)  # of the square of the cluster's sum
                sums[cluster] += value
                out[_TOTAL + side] += value * value
                out[_WITHIN + side] += value * value - growth / sizes[cluster]
                out[_SQUARED_SUMS + side] += growth


@helper
def _add_fits(
    ranked: Ranked, column: int, clusters: Indices, bounds: Indices, scratch: Matrix, out: Vector
) -> None:
    order, cuts, lines = ranked.orders[column], ranked.cuts[column], ranked.lines[column]
    sizes, within, seen_in = scratch[0], scratch[3], scratch[4]
    (rows, _, pairs), part = _measure(ranked.responses[column], clusters, bounds, scratch), 0.0
    for fit in range(LINE):
        if not (rows and cuts[bounds[1] - 1] >> fit & 1):
            continue
        joined = squares = between = size = 0.0
        part, first = part + 1, part + 1
        for place in range(bounds[0], bounds[1]):
            if not math.isnan(lines[place]):
                cluster = clusters[order[place]]
                before = within[cluster] * (seen_in[cluster] == part)
                joined, size = joined + 2 * before, size + 1
                within[cluster], seen_in[cluster] = before + 1, part
                if fit == LEVELS:
                    squares += (2 * before + 1) / sizes[cluster]
            if size and cuts[place] >> fit & 1:
                out[_JOINED + fit] += joined / size
                between, part = between + squares / size, part + 1
                joined = squares = size = 0.0
        taken = part - first - 1
        out[_JOINED + fit] -= pairs / rows
        out[_TAKEN + fit] += taken
        if ranked.are_codes[column] and taken:  # its levels are also its response
            out[_TOTAL] += rows
            out[_WITHIN] += rows * (1 - (between - 1) / taken)
