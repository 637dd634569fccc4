"""The leading features of a tile's sides, rounded for pruning and kept for later tiles."""

from typing import NamedTuple

import numpy as np

from ..engine import quantised
from ..engine.compiler import Indices, Matrix
from ..engine.factors import fill_features
from ..engine.workers import Workers, spans
from .profile import GroupProfile

_VARIABLES_AT_ONCE = 32


class Side(NamedTuple):
    codes: quantised.Codes
    ranks: Indices


def coarse_tile(
    group: GroupProfile,
    xs: Indices,
    ys: Indices,
    x_ranks: Indices,
    y_ranks: Indices,
    workers: Workers,
) -> Matrix:
    """Return ‖FᵀG‖² at these ranks; if `xs is ys`, only on and above the diagonal.

    This is the one product that a large screen spends its time in.
    """
    left = _side(group, xs, x_ranks, workers)
    right = left if xs is ys else _side(group, ys, y_ranks, workers)
    step = max(1, int(quantised.BLOCK_FEATURES / max(x_ranks.mean(), 1)))
    y_features, y_owners = _listed(right, y_ranks, slice(None))
    out = np.zeros((len(xs), len(ys)))
    for down in spans(len(xs), step):
        workers.check()
        first = int(y_ranks[: down.start].sum()) if xs is ys else 0
        quantised.add_squared_products(
            left.codes,
            *_listed(left, x_ranks, down),
            right.codes,
            y_features[first:],
            y_owners[first:],
            out[down],
        )
    return out


def _listed(side: Side, ranks: Indices, span: slice) -> tuple[Indices, Indices]:
    """Return the places of the first `ranks` features of some variables, and whose each is."""
    starts, ranks = (side.ranks.cumsum() - side.ranks)[span], ranks[span]
    owners = np.arange(len(ranks)).repeat(ranks)
    return np.arange(len(owners)) + (starts - ranks.cumsum() + ranks)[owners], owners


def _side(group: GroupProfile, variables: Indices, ranks: Indices, workers: Workers) -> Side:
    kept, key = group.kept_sides, variables.tobytes()
    side: Side | None = kept.pop(key, None)
    if side is None or (side.ranks < ranks).any():
        # One spare feature lets a slightly finer tile reuse these.
        side = _make(
            group, variables, np.minimum(ranks + 1, group.factors.ranks[variables]), workers
        )
    kept[key] = side  # last, as the most recently used
    sizes = {other: own.codes.values.nbytes for other, own in kept.copy().items()}
    excess = sum(sizes.values()) - 3 * group.table.bytes_per_row * group.rows
    for other, size in sizes.items():
        if excess > 0 and other != key:
            kept.pop(other, None)
            excess -= size
    return side


def _make(group: GroupProfile, variables: Indices, ranks: Indices, workers: Workers) -> Side:
    codes, starts = quantised.empty_codes(group.rows, int(ranks.sum())), ranks.cumsum() - ranks
    room = np.empty(_VARIABLES_AT_ONCE * ranks.max() * codes.values.shape[2])
    for stretch, rows in enumerate(quantised.stretches(group.rows)):
        workers.check()
        values = group.read(variables, rows)
        for span in spans(len(variables), _VARIABLES_AT_ONCE):
            first = int(starts[span.start])
            layout = np.column_stack([variables[span], ranks[span], starts[span] - first])
            features = room[: ranks[span].sum() * values.shape[1]].reshape(-1, values.shape[1], 1)
            fill_features(values[span], group.scales, group.factors, layout, features)
            quantised.store(codes, stretch, first, features[:, :, 0])
    return Side(codes, ranks)
