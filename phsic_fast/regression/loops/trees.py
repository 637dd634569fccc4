"""Grow a regression tree a level at a time (Breiman, Friedman, Olshen and Stone 1984)."""

import numpy as np

from ...engine.jit.compiler import Flags, Indices, Matrix, Vector, kernel

_LEAST_ROWS = 3  # of a leaf


@kernel
def improve_splits(
    targets: Matrix, order: Indices, rises: Flags, nodes: Indices, gains: Vector, places: Indices
) -> None:
    """Try every split of every node along one order of the rows; `targets` is [row, target].

    Where one beats the node's entry in `gains`, write its gain, and the first place past the split.
    """
    count, width = gains.size, targets.shape[1]
    totals, running = (
        np.empty((count, width + 1), np.float64),
        np.empty((count, width + 1), np.float64),
    )
    last_level = np.empty(count, np.int64)
    for node in range(count):
        last_level[node] = 0
        for t in range(width + 1):
            totals[node, t] = running[node, t] = 0.0
    for row in range(order.size):
        for t in range(width):
            totals[nodes[row], t] += targets[row, t]
        totals[nodes[row], width] += 1
    level = 0
    for place in range(order.size):
        row, level = order[place], level + rises[place]
        node = nodes[row]
        below, size = running[node, width], totals[node, width]
        if level > last_level[node] and min(below, size - below) >= _LEAST_ROWS:
            share, gain = below / size, 0.0
            for t in range(width):
                excess = running[node, t] - share * totals[node, t]
                gain += excess * excess
            if gain > 1.000001 * gains[node] * below * (1 - share):
                gains[node], places[node] = gain / (below * (1 - share)), place
        last_level[node] = level
        for t in range(width):
            running[node, t] += targets[row, t]
        running[node, width] += 1
