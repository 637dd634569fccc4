"""Proven bounds on <A, B> for a whole tile, from its sides' sketches.

Write A = Aᵣ + R and B = Bᵣ + S, where Aᵣ and Bᵣ keep a few leading features. Then
<A, B> = <Aᵣ, B> + <R, Bᵣ> + <R, S>. A sweep gives each of the first two, and the last lies between
0 and ‖R‖‖S‖.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...runtime.workers import Workers, spans
from ..batch import Batch
from ..jit.compiler import Indices, Matrix, Stack, kernel
from ..jit.lanes import WIDTH
from ..jit.simd import aligned_zeros
from ..sketch.knots import BAND, CHUNK_ROWS, KNOTS, ROWS, Sketches, sketch
from ..sketch.sweep import add_sweeps

_SKETCHED_CELLS = 1 << 17  # at once
_SWEPT_CELLS = 1 << 23  # of the sweeping side, for each panel of a call
_LEAST_ROOM = 1 << 28  # bytes, for kept sketches
_MARGIN = 1e-6  # for the rounding of features to single precision


class Side(NamedTuple):
    batch: Batch
    sketches: Sketches

    def take(self, chosen: Any) -> "Side":
        return Side(self.batch.take(chosen), self.sketches.take(chosen))

    def rests(self, ranks: Indices) -> Any:
        return self.batch.factors.tails[np.arange(self.batch.size), ranks]

    def steps(self, left_out: Any) -> Any:
        """Count the steps of one variable's sweep, on average."""
        sizes = self.sketches.sizes.mean(axis=0)
        return (
            sizes[ROWS] * (1 + 0.35 * (self.sketches.bundle - 1))
            + sizes[BAND]
            + sizes[KNOTS] * (6 + left_out / 2)
            + 30
        )


def ranks_at(batch: Batch, tolerance: Any) -> Indices:
    """Return the ranks at which ‖R‖/‖A‖ is under a tolerance, or under each of an array."""
    tails = batch.factors.tails
    limits = np.multiply.outer(tolerance, tails[:, :1].clip(1e-300))
    return np.asarray(np.minimum((tails[:, :-1] > limits).sum(axis=-1), batch.factors.ranks))


def sketched(batch: Batch, grain: int, workers: Workers) -> Side:
    """Return a batch with its sketches, which are kept for later tiles while there is room."""
    kept = batch.cells.kept
    key = batch.span.start, batch.columns.tobytes(), batch.summaries["scale"].tobytes(), grain
    sketches: Sketches | None = kept.pop(key, None)
    if sketches is None:

        def make(span: slice, _: Workers) -> Sketches:
            part = batch.take(span)
            return sketch(part.read(), part.summaries, part.factors, grain)

        cuts = spans(batch.size, max(1, _SKETCHED_CELLS // batch.rows))
        sketches = Sketches.join(list(workers.map(make, cuts)))
    kept[key] = sketches
    sizes = {other: sum(field.nbytes for field in own) for other, own in kept.copy().items()}
    excess = sum(sizes.values()) - max(4 * batch.cells.room, _LEAST_ROOM)
    for other, size in sizes.items():
        if excess > 0 and other != key:
            kept.pop(other, None)
            excess -= size
    return Side(batch, sketches)


def leading_products(
    x: Side, y: Side, x_ranks: Indices, y_ranks: Indices, is_symmetric: bool, workers: Workers
) -> Matrix:
    """Return <Aᵣ, B> + <R, Bᵣ> of the sketches. A large screen spends its time here."""
    out = _sweep(x, x_ranks, y, y_ranks, is_symmetric, False, workers)
    if x_ranks.any():
        out += _sweep(y, 0 * y_ranks, x, x_ranks, False, is_symmetric, workers).T
    return out


def _sweep(
    x: Side, left_out: Indices, y: Side, ranks: Indices, above: bool, below: bool, workers: Workers
) -> Matrix:
    """With `above` or `below`, only that side of the diagonal need be right."""
    rows, counts = x.batch.rows, x.sketches.sizes[:, KNOTS]
    out, knots = (
        np.zeros((x.batch.size, y.batch.size)),
        counts.sum() if rows > CHUNK_ROWS else counts.max(),
    )
    panels = min(max(_SWEPT_CELLS // (x.batch.size * rows), 1), 6)

    def sweep(span: slice, _: Workers) -> None:
        xs = slice(span.start * below, span.stop if above else None)
        panel, sums = (
            aligned_zeros((n, WIDTH), np.float32) for n in (min(rows, CHUNK_ROWS) + 1, knots)
        )
        rounded = aligned_zeros(panel.shape, np.int16)
        found = np.zeros(out[xs, span].shape)
        own = x.sketches.take(xs), left_out[xs]
        add_sweeps(*own, y.sketches.take(span), ranks[span], rows, panel, rounded, sums, found)
        out[xs, span] = found

    list(workers.map(sweep, _fill_panels(ranks, panels * WIDTH)))
    return out


def _fill_panels(ranks: Indices, lanes: int) -> list[slice]:
    totals, cuts = ranks.cumsum(), [0]
    while cuts[-1] < len(ranks):
        room = totals[cuts[-1]] - ranks[cuts[-1]] + lanes
        cuts.append(int(np.searchsorted(totals, room, "right")))
    return list(map(slice, cuts, cuts[1:]))


def add_bounds(
    x: Side,
    y: Side,
    ranks: tuple[Indices, Indices],
    leading: Matrix,
    gaps: Stack | None,
    out: Stack,
) -> None:
    """Add to `out` a guess at <A₀, B₀>/n, and then a bound on it from above.

    `gaps` has 1/n, a lower bound on <A, B> − <A₀, B₀>, and an upper one on the length by which
    centring on the shared rows moves FᵀG.
    """

    def terms(side: Side, ranks: Indices) -> Matrix:
        root, summaries = np.sqrt(side.batch.factors.tails[:, 0]), side.batch.summaries
        level = summaries["trace"] / math.sqrt(side.batch.rows - 1)
        return np.array([root, side.sketches.errors + _MARGIN * root, side.rests(ranks), level])

    none = np.empty((0, 0, 0))
    xs, ys = terms(x, ranks[0]), terms(y, ranks[1])
    add_group_bounds(xs, ys, 1 / x.batch.rows, leading, none if gaps is None else gaps, out)


@kernel
def add_group_bounds(
    xs: Matrix, ys: Matrix, share: float, leading: Matrix, gaps: Stack, out: Stack
) -> None:
    for i in range(len(leading)):
        root, error, rest, level = xs[0, i], xs[1, i], xs[2, i], xs[3, i]
        for j in range(leading.shape[1]):
            own, identity, shift = share, level * ys[3, j], 0.0
            if len(gaps):
                own, identity, shift = gaps[0, i, j], gaps[1, i, j], gaps[2, i, j]
            length = math.sqrt(max(leading[i, j], 0.0)) + shift
            length += error * ys[0, j] + (root + error) * ys[1, j]
            out[0, i, j] += (leading[i, j] - identity) * own
            out[1, i, j] += (length * length + rest * ys[2, j] - identity) * own
