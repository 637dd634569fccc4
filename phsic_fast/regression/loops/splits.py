"""Find where targets change along an order of the rows.

Jumps are found by moving sums (Eichinger and Kirch 2018), and a regression tree grows a level at a
time (Breiman, Friedman, Olshen and Stone 1984).
"""

import numpy as np

from ...engine.jit.compiler import Flags, Indices, Matrix, Vector, helper, kernel

_LEAST_ROWS = 3  # of a leaf


@kernel
def find_jumps(
    targets: Matrix, order: Indices, rises: Flags, heights: Vector, widths: Indices, out: Indices
) -> int:
    """Write the places of the jumps, some of them twice over, and return how many there are.

    A jump is the squared difference between the windows either side of a place, in variances, and
    lies where the order `rises`. Jumps above `heights[1]` count, if one is above `heights[0]`.
    """
    m, count = order.size, len(targets)
    running = np.empty((count, m + 1), np.float64)
    jumps, largest = np.empty(m, np.float64), np.empty(m, np.float64)
    for t in range(count):
        total = running[t, 0] = 0.0
        for i in range(m):
            total += targets[t, np.uint64(order[i])]
            running[t, i + 1] = total
    for i in range(m):
        largest[i] = 0.0
    for width in widths:
        places, share = m - 2 * width + 1, 0.5 / width
        for i in range(places):
            jumps[i] = 0.0
        for t in range(count):
            before, at, after = running[t], running[t][width:], running[t][2 * width :]
            for i in range(places):
                jump = after[i] - 2 * at[i] + before[i]
                jumps[i] += share * jump * jump
        shifted = largest[width:]
        for i in range(places):
            shifted[i] = max(shifted[i], jumps[i])
    for i in range(m):
        largest[i] *= rises[i]

    peaks = 0
    while 2 * peaks < out.size:
        place = _take_peak(largest, heights[1] if peaks else heights[0])
        if not place:
            break
        at = peaks
        while at and out[at - 1] > place:
            out[at] = out[at - 1]
            at -= 1
        out[at] = place
        peaks += 1
    for k in range(peaks):  # the best split between its neighbours is more exact than a window
        start, stop = out[k - 1] if k else 0, out[k + 1] if k + 1 < peaks else m
        out[peaks + k] = _best_split(running, rises, start, stop)
    return 2 * peaks


@helper
def _take_peak(values: Vector, least: float) -> int:
    """Return the place of the highest peak above `least`, or 0, and level that peak."""
    place, height = 0, least
    for i in range(values.size):
        if values[i] > height:
            place, height = i, 1.000001 * values[i]
    low = high = place
    while low > 0 and values[low] > 0.5 * height:
        low -= 1
    while high < values.size - 1 and values[high] > 0.5 * height:
        high += 1
    for i in range(max(2 * low - place, 0), min(2 * high - place + 1, values.size)):
        values[i] = 0.0
    return place


@helper
def _best_split(running: Matrix, allowed: Flags, start: int, stop: int) -> int:
    best, most = start + 1, -1.0
    for place in range(start + 1, stop):
        share, gain = (place - start) / (stop - start), 0.0
        for t in range(len(running)):
            excess = running[t, place] - (1 - share) * running[t, start] - share * running[t, stop]
            gain += excess * excess
        if allowed[place] * gain > most * share * (1 - share):
            best, most = place, 1.000001 * allowed[place] * gain / (share * (1 - share))
    return best


@kernel
def improve_splits(
    targets: Matrix, order: Indices, rises: Flags, nodes: Indices, gains: Vector, places: Indices
) -> None:
    """Try every split of every node along one order of the rows; `targets` is [row, target].

    Where one beats the node's entry in `gains`, write its gain, and the first place past the split.
    """
    count, width = gains.size, targets.shape[1]
    totals = np.empty((count, width + 1), np.float64)
    running = np.empty((count, width + 1), np.float64)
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
