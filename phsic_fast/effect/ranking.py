"""Prepare columns [column, row], with NaN in a gap, to explain others and to be explained."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..engine import costs
from ..engine.jit.compiler import Flags, IndexMatrix, Indices, Matrix, Vector
from ..null.explained import FITS, LEVELS, Ranked, fill_explained
from ..runtime.workers import Workers

_PARTS = (64, 32, 16, 8, 4)  # of the partitions after the finest
_FEWEST_ROWS = 3  # in a part
_EVERY_CUT = (2 << LEVELS) - 1


def rank(values: Matrix, are_nominal: Flags, groups: list[slice]) -> Ranked:
    count, rows = values.shape
    orders, cuts = np.empty(values.shape, np.uint32), np.empty(values.shape, np.uint8)
    lines, responses = np.empty(values.shape, np.float32), np.empty((count * rows, 2), np.float32)
    are_codes, kurtoses = are_nominal.copy(), np.zeros(count)
    for at in np.flatnonzero(are_nominal):  # two levels are as good as numbers
        sizes = np.unique(values[at, ~np.isnan(values[at])], return_counts=True)[1]
        are_codes[at] = (levels := len(sizes)) > 2
        fourth = (sizes.sum() / sizes).sum() - levels * (levels + 2) + 2
        kurtoses[at] = max(fourth, 0.0) / max(levels - 1, 1) ** 2
    for span in groups:
        order = np.argsort(values[:, span], axis=1) + span.start
        flat = order + rows * np.arange(count)[:, None]
        ordered = values.ravel()[flat]
        is_last = np.ones(order.shape, bool)
        np.not_equal(ordered[:, 1:], ordered[:, :-1], out=is_last[:, :-1])
        is_plain = is_last.all() and not np.isnan(ordered[:, -1]).any()
        shares = _shares(ordered[:1], is_last[:1]) if is_plain else _shares(ordered, is_last)
        orders[:, span], lines[:, span] = order, normal_scores(shares)
        cuts[:, span] = _cuts(shares)
        first = lines[:, span].copy()
        if not is_plain:
            kurtoses += _kurtoses(first) * ~are_nominal * first.shape[1] / rows
        if are_codes.any():
            gaps, ends = 0 * first[are_codes], is_last[are_codes]
            first[are_codes], lines[are_codes, span] = ends.cumsum(axis=1) - ends + gaps, gaps
            cuts[are_codes, span] = ends << LEVELS
        cuts[:, span.stop - 1] = _EVERY_CUT
        responses[flat, 0] = first
    np.abs(responses[:, 0], out=responses[:, 1])
    return Ranked(orders, cuts, lines, responses.reshape(count, -1), are_codes, kurtoses)


def _shares(ordered: Matrix, is_last: Flags) -> Matrix:
    """Return the share of a column's values below each, counting half of its ties."""
    ends = np.flatnonzero(is_last) + 1
    sizes, is_gap = np.diff(ends, prepend=0), np.isnan(ordered)
    middles = np.repeat((ends - sizes) % ordered.shape[1] + sizes / 2, sizes).reshape(ordered.shape)
    middles[is_gap] = np.nan
    return np.asarray(middles / (ordered.shape[1] - is_gap.sum(axis=1, keepdims=True)).clip(1))


def _kurtoses(scores: Any) -> Vector:
    is_present = ~np.isnan(scores)
    scores, rows = np.where(is_present, scores, 0), is_present.sum(axis=1).clip(1)
    squares = np.square((scores - (scores.sum(axis=1) / rows)[:, None]) * is_present)
    fourth = rows * np.einsum("ij,ij->i", squares, squares)
    return np.asarray(fourth / np.square(squares.sum(axis=1)).clip(1e-12) - 3).clip(0)


def _cuts(shares: Matrix) -> Any:
    most = (np.count_nonzero(shares > 0, axis=1, keepdims=True) // _FEWEST_ROWS).clip(2)
    cuts = np.zeros(shares.shape, np.uint8)
    for fit, size in enumerate((most, *(np.minimum(own, most) for own in _PARTS))):
        # Counting from the middle gives a column and its negative the same parts.
        offsets = (shares - 0.5) * size
        parts = np.sign(offsets) * np.floor(abs(offsets) + (1 - size % 2 / 2 + 1e-9))
        cuts[:, :-1] |= (parts[:, 1:] != parts[:, :-1]).view(np.uint8) << fit
    return cuts


def normal_scores(shares: Matrix) -> Matrix:
    """Hastings' approximation is within 5e-4, and spares an import of SciPy."""
    t = np.sqrt(-2 * np.log(np.minimum(shares, 1 - shares)))
    above = 2.515517 + t * (0.802853 + t * 0.010328)
    return np.asarray(
        np.sign(shares - 0.5) * (t - above / (1 + t * (1.432788 + t * (0.189269 + t * 0.001308))))
    )


def rank_jointly(values: Matrix, groups: list[slice]) -> Ranked:
    """Prepare several columns as one that explains, by halving its rows along each in turn."""
    rows, is_gap = values.shape[1], np.asarray(np.isnan(values).any(axis=0))
    sizes = [span.stop - span.start for span in groups]
    levels = [2 * np.repeat(np.arange(len(groups)), sizes) + is_gap]
    depth = max(int(math.log2(np.mean(sizes) / _FEWEST_ROWS)), 1)
    for step in range(depth):
        _, cells, counts = np.unique(levels[-1], return_inverse=True, return_counts=True)
        own = values[step % len(values)]
        ordered, ends = own[np.lexsort((own, cells))], counts.cumsum()
        middle, highest = ordered[ends - counts // 2 - 1][cells], ordered[ends - 1][cells]
        levels.append(2 * cells + ((own > middle) | (own == highest)))
    order, cuts = np.argsort(levels[-1], kind="stable"), np.zeros(rows, np.uint8)
    for fit, step in enumerate((depth, *(min(int(math.log2(n)), depth) for n in _PARTS))):
        cuts[:-1] |= (np.diff(levels[step][order]) != 0).view(np.uint8) << fit
    cuts[[span.stop - 1 for span in groups]] = _EVERY_CUT
    lines = np.where(is_gap[order], np.nan, 0).astype(np.float32)
    nothing = np.full((1, 2 * rows), np.nan, np.float32)
    return Ranked(
        order.astype(np.uint32)[None],
        cuts[None],
        lines[None],
        nothing,
        np.zeros(1, bool),
        np.zeros(1),
    )


def joined(parts: Sequence[Ranked]) -> Ranked:
    return parts[0] if len(parts) == 1 else Ranked(*map(np.concatenate, zip(*parts, strict=True)))


def explained(
    xs: Ranked, ys: Ranked, groups: list[slice], pairs: IndexMatrix, lags: Indices, workers: Workers
) -> Vector:
    """Return the root of the share of each pair's y, `lags` rows later, that its x explains."""
    out, bounds = np.empty(len(pairs)), np.array([0, *(span.stop for span in groups)])
    pairs, lags = np.ascontiguousarray(pairs), np.ascontiguousarray(lags)

    def fill(span: slice) -> None:
        fill_explained(xs, ys, bounds, pairs[span], lags[span], np.empty((2, FITS, 3)), out[span])

    workers.split(fill, len(pairs), costs.explaining(int(bounds[-1])))
    return np.sqrt(out)


def associations(
    xs: Ranked, ys: Ranked, groups: list[slice], pairs: IndexMatrix, lags: Indices, workers: Workers
) -> Vector:
    forward = explained(xs, ys, groups, pairs, lags, workers)
    return np.maximum(forward, explained(ys, xs, groups, pairs[:, ::-1], -lags, workers))
