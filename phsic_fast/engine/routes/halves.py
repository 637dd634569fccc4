"""Among listed pairs, make the features of the variables that recur, and expand their partners."""

import numpy as np

from ...runtime.workers import Workers, spans
from .. import costs
from ..features.factors import factorise, make_features
from ..jit.compiler import IndexMatrix, Indices, Matrix, Vector
from ..jit.simd import LANES, round_up
from ..scalar.boxes import Axes
from ..scalar.gaussian import Summarised
from ..scalar.half_expansion import POLYNOMIALS, SHORT_SHARE, cross_features, order_by_box

_CELLS = 1 << 14  # whose features are made at once
_MOST_ROWS = 1 << 18  # a variable's features are held whole


def cross_by_halves(
    values: Matrix, found: Summarised, axes: Axes, pairs: IndexMatrix, workers: Workers
) -> tuple[Indices, Vector]:
    """Return the places of the pairs for which this pays, and their <A, B>."""
    rows, nodes = values.shape[1], found.summaries["nodes"]
    ends = nodes[pairs]
    whole = costs.expanded_pair(rows, *ends.T)
    savings = whole[:, None] - costs.half_pair(rows, ends[:, ::-1], ends)
    gains = np.bincount(pairs.ravel(), savings.ravel(), len(values)) - costs.featuring(rows, nodes)
    # One side supplies most features, so that few variables have theirs made for a pair or two.
    gains[pairs[:, int(len(np.unique(pairs[:, 0])) < len(np.unique(pairs[:, 1])))]] *= 0.1
    pairs = np.where((gains[pairs[:, 0]] > gains[pairs[:, 1]])[:, None], pairs[:, ::-1], pairs)
    at = np.flatnonzero((gains[pairs[:, 1]] > 0) & (rows <= _MOST_ROWS))
    if not len(at):
        return at, np.empty(0)
    at = at[np.argsort(pairs[at, 1], kind="stable")]
    ys, starts, local = np.unique(pairs[at, 1], return_index=True, return_inverse=True)
    orders, places = order_by_box(axes, np.unique(pairs[at, 0]))
    listed, starts = np.column_stack([pairs[at, 0], local]), np.append(starts, len(at))
    wholes, counts = np.full(len(at), np.nan), found.counts[ys]
    summaries = found.summaries[ys]
    factors = factorise(Summarised(summaries, found.nodes[ys, :, : counts.max()], counts), "exact")

    def cross(span: slice, workers: Workers) -> None:
        own, mine = factors.take(span), slice(starts[span.start], starts[span.stop])
        ranks, width = own.ranks * own.exist, round_up(max(own.ranks.max(), 1))
        features = make_features(values[ys[span]], summaries[span], own, ranks, width)
        widths = round_up(np.column_stack([(own.shares > SHORT_SHARE).sum(axis=1), ranks]), LANES)
        chosen, out = listed[mine] - [0, span.start], wholes[mine]
        workers.split(
            lambda part: cross_features(
                orders, places, features, widths, chosen[part], POLYNOMIALS, out[part]
            ),
            len(chosen),
            costs.half_pair(rows),
        )

    list(workers.map(cross, spans(len(ys), max(1, _CELLS // rows))))
    return at[factors.exist[local]], wholes[factors.exist[local]]
