"""Among chosen pairs, make the features of the variables that recur, and expand their partners."""

import numpy as np

from ...runtime.workers import Workers, spans
from .. import costs
from ..features.maps import EXACT, fit_maps
from ..jit.compiler import IndexMatrix, Indices, Matrix, Vector
from ..jit.simd import LANES, round_up
from ..scalar.boxes import Axes
from ..scalar.gaussian import Summarised
from ..scalar.half_expansion import POLYNOMIALS, SHORT_SHARE, cross_features, order_by_box

_CELLS = 1 << 13  # whose features are made at once
_MOST_ROWS = 1 << 18  # a variable's features are held whole


def cross_by_halves(
    values: Matrix, summarised: Summarised, axes: Axes, pairs: IndexMatrix, workers: Workers
) -> tuple[Indices, Vector]:
    """Return the places of the pairs for which this pays, and their <A, B>."""
    rows, nodes = values.shape[1], summarised.summaries["nodes"]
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
    selected, starts = np.column_stack([pairs[at, 0], local]), np.append(starts, len(at))
    wholes, counts = np.full(len(at), np.nan), summarised.counts[ys]
    summaries = summarised.summaries[ys]
    maps = fit_maps(Summarised(summaries, summarised.nodes[ys, :, : counts.max()], counts), EXACT)
    large = (maps.eigenvalues > SHORT_SHARE * summaries["norm"][:, None]).sum(axis=1)
    all_widths = round_up(np.column_stack([large, maps.ranks]) * maps.are_accurate[:, None], LANES)

    def cross(span: slice, workers: Workers) -> None:
        features = maps.take(span).features_by_row(values[ys[span]], summaries[span])
        widths, theirs = all_widths[span], slice(starts[span.start], starts[span.stop])
        chosen, out = selected[theirs] - [0, span.start], wholes[theirs]
        workers.split(
            lambda part: cross_features(
                orders, places, features, widths, chosen[part], POLYNOMIALS, out[part]
            ),
            len(chosen),
            costs.half_pair(rows),
        )

    list(workers.map(cross, spans(len(ys), max(1, _CELLS // rows))))
    return at[maps.are_accurate[local]], wholes[maps.are_accurate[local]]
