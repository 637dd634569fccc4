"""Prepare columns [column, row], with NaN where missing, to explain others and to be explained."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..engine import costs
from ..engine.jit.compiler import Flags, IndexMatrix, Indices, Matrix, Vector
from ..engine.ranks import sorting
from ..runtime.workers import Workers
from .clusters import Clusters, DesignEffects
from .copies import copied_values
from .explained import LEVELS, NO_STACK, PARTNERS, Ranked, fill_explained

_PARTS = (64, 32, 16, 8, 4)  # of the partitions after the finest
_FEWEST_ROWS = 3  # in a part


class _Layout(NamedTuple):
    """What follows from the ties and missing values of sorted columns, for each place."""

    scores: Any
    cuts: Any
    kurtoses: Vector


def rank(values: Matrix, are_nominal: Flags, groups: list[slice]) -> Ranked:
    count, rows = values.shape
    orders, cuts = np.empty(values.shape, np.uint32), np.empty(values.shape, np.uint8)
    lines, scores = np.empty(values.shape, np.float32), np.empty(values.size, np.float32)
    are_codes, kurtoses = are_nominal.copy(), np.zeros(count)
    are_tied = np.zeros(count, bool)
    for at in np.flatnonzero(are_nominal):  # two levels are as good as numbers
        sizes = np.unique(values[at, ~np.isnan(values[at])], return_counts=True)[1]
        are_codes[at] = (levels := len(sizes)) > 2
        fourth = (sizes.sum() / sizes).sum() - levels * (levels + 2) + 2
        kurtoses[at] = max(fourth, 0.0) / max(levels - 1, 1) ** 2
    for span in groups:
        flat = sorting(values[:, span])
        flat += span.start
        orders[:, span] = flat
        flat += rows * np.arange(count)[:, None]
        ordered = values.ravel()[flat]
        is_last = np.ones(flat.shape, bool)
        np.not_equal(ordered[:, 1:], ordered[:, :-1], out=is_last[:, :-1])
        are_tied |= ~is_last.all(axis=1)
        is_plain = is_last.all() and not np.isnan(ordered[:, -1]).any()
        layout = _plain_layout(flat.shape[1]) if is_plain else _layout(is_last, np.isnan(ordered))
        lines[:, span], cuts[:, span] = layout[:2]
        kurtoses += layout.kurtoses * ~are_nominal * flat.shape[1] / rows
        first = lines[:, span].copy()
        if are_codes.any():
            blanks, ends = 0 * first[are_codes], is_last[are_codes]
            first[are_codes], lines[are_codes, span] = ends.cumsum(axis=1) - ends + blanks, blanks
            cuts[are_codes, span] = (ends & ~np.isnan(blanks)) << LEVELS
        scores[flat] = first
    _end_groups(cuts, groups)
    responses = np.column_stack([scores, abs(scores)])
    fields = orders, cuts, lines, responses.reshape(count, -1), are_codes, kurtoses
    return Ranked(*fields, np.zeros(count, bool), *copied_values(values, are_tied & ~are_nominal))


def _end_groups(cuts: Any, groups: list[slice]) -> None:
    """A group ends a part of every partition that its column has."""
    ends = [span.stop - 1 for span in groups]
    cuts[:, ends] = 0
    cuts[:, ends] = np.bitwise_or.reduce(cuts, axis=1, keepdims=True)


@functools.lru_cache(4)
def _plain_layout(rows: int) -> _Layout:
    """Every column with no tie and no missing value has the same."""
    return _layout(np.ones((1, rows), bool), np.zeros((1, rows), bool))


def _layout(is_last: Flags, is_missing: Flags) -> _Layout:
    """Work on runs of equal values, of which counts have few."""
    ends, (count, width) = np.flatnonzero(is_last), is_last.shape
    sizes, (owners, lasts) = np.diff(ends, prepend=-1), np.divmod(ends, width)
    rows = (width - np.count_nonzero(is_missing, axis=1)).clip(1)
    weights = np.where(is_missing.ravel()[ends], 0, sizes / rows[owners])
    shares = np.where(weights > 0, (lasts + 1 - sizes / 2) / rows[owners], 0.5)

    scores = normal_scores(shares)
    squares = np.square(scores - np.bincount(owners, weights * scores, count)[owners])
    second, fourth = (
        np.bincount(owners, weights * power, count) for power in (squares, squares**2)
    )
    kurtoses = (fourth / np.square(second).clip(1e-12) - 3).clip(0)

    most, flags = (rows // _FEWEST_ROWS).clip(2)[owners], np.zeros(len(ends), np.uint8)
    for fit, size in enumerate((most, *_PARTS)):
        # Counting from the middle gives a column and its negative the same parts.
        offsets = (shares - 0.5) * size
        parts = np.sign(offsets) * np.floor(abs(offsets) + (1 - size % 2 / 2 + 1e-9))
        is_new = (size < most) | (fit == 0)  # or else it would repeat the finest
        flags[:-1] |= ((parts[1:] != parts[:-1]) & is_new[:-1]).view(np.uint8) << fit
    flags[:-1] *= weights[1:] > 0
    cuts = np.zeros(is_last.shape, np.uint8)
    cuts.ravel()[ends] = flags
    scores = np.where(weights > 0, scores, np.nan).astype(np.float32)
    return _Layout(scores.repeat(sizes).reshape(cuts.shape), cuts, kurtoses)


def normal_scores(shares: Matrix) -> Matrix:
    """Hastings' approximation is within 5e-4, and spares an import of SciPy."""
    t = np.sqrt(-2 * np.log(np.minimum(shares, 1 - shares)))
    above = 2.515517 + t * (0.802853 + t * 0.010328)
    below = 1 + t * (1.432788 + t * (0.189269 + t * 0.001308))
    return np.asarray(np.sign(shares - 0.5) * (t - above / below))


def rank_jointly(values: Matrix, groups: list[slice]) -> Ranked:
    """Prepare several columns as one that explains, by halving its rows along each in turn."""
    rows, is_missing = values.shape[1], np.asarray(np.isnan(values).any(axis=0))
    sizes = [span.stop - span.start for span in groups]
    levels = [2 * np.repeat(np.arange(len(groups)), sizes) + is_missing]
    depth = max(int(math.log2(np.mean(sizes) / _FEWEST_ROWS)), 1)
    for step in range(depth):
        _, cells, counts = np.unique(levels[-1], return_inverse=True, return_counts=True)
        column = values[step % len(values)]
        ordered, ends = column[np.lexsort((column, cells))], counts.cumsum()
        middle, highest = ordered[ends - counts // 2 - 1][cells], ordered[ends - 1][cells]
        levels.append(2 * cells + ((column > middle) | (column == highest)))
    order, cuts = np.argsort(levels[-1], kind="stable"), np.zeros(rows, np.uint8)
    for fit, step in enumerate((depth, *(min(int(math.log2(n)), depth) for n in _PARTS))):
        cuts[:-1] |= (np.diff(levels[step][order]) != 0).view(np.uint8) << fit
    _end_groups(cuts[None], groups)
    lines = np.where(is_missing[order], np.nan, 0).astype(np.float32)
    # Its first column shows how its signals cluster.
    first = rank(np.where(is_missing, np.nan, values[:1]), np.zeros(1, bool), groups)
    return first._replace(orders=order.astype(np.uint32)[None], cuts=cuts[None], lines=lines[None])


def joined(parts: Sequence[Ranked]) -> Ranked:
    return parts[0] if len(parts) == 1 else Ranked(*map(np.concatenate, zip(*parts, strict=True)))


def associations(
    xs: Ranked,
    ys: Ranked,
    clusters: Clusters,
    pairs: IndexMatrix,
    lags: Indices,
    workers: Workers,
    one_way: bool = False,
) -> Vector:
    """Return the root of the larger share that a pair's x, or y `lags` rows later, explains.

    `one_way` asks only how much x explains.
    """
    out, bounds = np.empty((2 - one_way, len(pairs))), clusters.bounds
    effects = DesignEffects(xs, ys, clusters, pairs, workers)
    ways = (xs, ys, pairs, lags), (ys, xs, pairs[:, ::-1].copy(), -lags)

    def explain(side: int) -> None:
        first, second, ends, shifts = ways[side]
        order = _in_sweeps(ends, shifts, second.are_codes)

        def fill(sweeps: slice) -> None:
            at = order[sweeps.start * PARTNERS : sweeps.stop * PARTNERS]
            chosen, shares = (ends[at], shifts[at], effects.of(at, side)), np.empty(len(at))
            fill_explained(first, second, bounds, *chosen, NO_STACK, shares)
            out[side, at] = shares

        each = PARTNERS * costs.explaining(int(bounds[-1]))
        workers.split(fill, -(-len(pairs) // PARTNERS), each)

    for side in range(len(out)):
        explain(side)
    return np.asarray(np.sqrt(out.max(axis=0)))


def _in_sweeps(pairs: IndexMatrix, lags: Indices, are_codes: Flags) -> Indices:
    """Return the order in which `fill_explained` is quickest."""
    (x, y), counts = pairs.T, [np.count_nonzero(np.bincount(side)) for side in pairs.T]
    is_dense = len(pairs) > 0.4 * counts[0] * counts[1]
    return np.lexsort((are_codes[y], lags, x, y // PARTNERS * is_dense))
