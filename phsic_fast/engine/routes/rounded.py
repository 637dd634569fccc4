"""The leading features of a tile's sides, rounded for pruning and kept for later tiles."""

from typing import NamedTuple

import numpy as np

from ...runtime.workers import Workers, spans
from ..batch import Batch
from ..features import quantised
from ..features.factors import fill_features
from ..jit.compiler import Indices, Matrix
from .route import Tile

_VARIABLES_AT_ONCE = 32


class Side(NamedTuple):
    codes: quantised.Codes
    ranks: Indices


def rounded_squares(tile: Tile, x_ranks: Indices, y_ranks: Indices, workers: Workers) -> Matrix:
    """Return ‖FᵀG‖² at these ranks: the one product that a large screen spends its time in."""
    left = _side(tile.x, x_ranks, workers)
    right = left if tile.is_symmetric else _side(tile.y, y_ranks, workers)
    step = max(1, int(quantised.BLOCK_FEATURES / max(x_ranks.mean(), 1)))
    y_features, y_owners = _listed(right, y_ranks, slice(None))
    out = np.zeros((tile.x.size, tile.y.size))
    for down in spans(tile.x.size, step):
        workers.check()
        first = int(y_ranks[: down.start].sum()) if tile.is_symmetric else 0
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


def _side(batch: Batch, ranks: Indices, workers: Workers) -> Side:
    kept = batch.cells.kept
    key = batch.span.start, batch.columns.tobytes(), batch.summaries["scale"].tobytes()
    side: Side | None = kept.pop(key, None)
    if side is None or (side.ranks < ranks).any():
        # One spare feature lets a slightly finer tile reuse these.
        side = _make(batch, np.minimum(ranks + 1, batch.factors.ranks), workers)
    kept[key] = side
    sizes = {other: own.codes.values.nbytes for other, own in kept.copy().items()}
    excess = sum(sizes.values()) - 3 * batch.cells.room
    for other, size in sizes.items():
        if excess > 0 and other != key:
            kept.pop(other, None)
            excess -= size
    return side


def _make(batch: Batch, ranks: Indices, workers: Workers) -> Side:
    codes, starts = quantised.empty_codes(batch.rows, int(ranks.sum())), ranks.cumsum() - ranks
    room = np.empty(_VARIABLES_AT_ONCE * ranks.max() * codes.values.shape[2])
    for stretch, rows in enumerate(quantised.stretches(batch.rows)):
        workers.check()
        values = batch.read(rows)
        for span in spans(batch.size, _VARIABLES_AT_ONCE):
            first, own = int(starts[span.start]), (batch.summaries[span], batch.factors.take(span))
            features = room[: ranks[span].sum() * values.shape[1]].reshape(-1, values.shape[1], 1)
            fill_features(values[span], *own, ranks[span], starts[span] - first, features)
            quantised.store(codes, stretch, first, features[:, :, 0])
    return Side(codes, ranks)
