"""Among chosen pairs, make the features of the variables that recur, and expand their partners."""

import numpy as np

from ...runtime.workers import Workers
from .. import costs
from ..features.maps import EXACT, fit_maps
from ..jit.compiler import IndexMatrix, Indices, Matrix, Vector
from ..jit.simd import round_up
from ..scalar.boxes import Axes
from ..scalar.gaussian import Summarised
from ..scalar.half_expansion import POLYNOMIALS, SHORT_SHARE, Featured, cross_features, order_by_box

_RUN = 16  # pairs in a task at least, for each task makes features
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
    ys, local = np.unique(pairs[at, 1], return_inverse=True)
    summaries, counts = summarised.summaries[ys], summarised.counts[ys]
    maps = fit_maps(Summarised(summaries, summarised.nodes[ys, :, : counts.max()], counts), EXACT)
    large = (maps.eigenvalues > SHORT_SHARE * summaries["norm"][:, None]).sum(axis=1)
    widths = round_up(np.column_stack([large, maps.ranks]))
    featured = Featured(values, ys, summaries["scale"].copy(), widths)

    is_done = maps.are_accurate[local] & (maps.ranks[local] > 0)
    at, selected = at[is_done], np.column_stack([pairs[at, 0], local])[is_done]
    sides, wholes = (
        (*order_by_box(axes, np.unique(selected[:, 0])), featured, maps),
        np.empty(len(at)),
    )

    def cross(runs: slice) -> None:
        span = slice(runs.start * _RUN, runs.stop * _RUN)
        cross_features(*sides, selected[span], POLYNOMIALS, wholes[span])

    workers.split(cross, -(-len(at) // _RUN), _RUN * costs.half_pair(rows))
    return at, wholes
