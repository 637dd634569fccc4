"""Multiply the whole of many sketches by a few leading features of many others.

The features of some y lie side by side in a panel. Each x adds up the panel's rows at its knots,
which costs the same whatever its rank, and then applies its kernel to those few sums.
"""

from typing import Any

import numpy as np

from ..jit.compiler import Indices, Matrix, ShortMatrix, SingleMatrix, helper, kernel
from ..jit.lanes import WIDTH, filled, load, minus, plus, store, times, times_plus, weighing
from .knots import (
    BAND,
    BUNDLE,
    CHUNK_ROWS,
    COMPLETE,
    ENDS,
    KNOTS,
    LEVELS,
    ROWS,
    Sketches,
    feature_start,
)

_weigh_rows, _weigh_bundles = weighing(1), weighing(BUNDLE)


@kernel
def add_sweeps(
    x: Sketches,
    left_out: Indices,
    y: Sketches,
    ranks: Indices,
    rows: int,
    panel: SingleMatrix,
    rounded: ShortMatrix,
    sums: SingleMatrix,
    out: Matrix,
) -> None:
    """Add to `out`[x, y] <A − Aₗ, Bᵣ> of the sketches, with l from `left_out` and r from `ranks`.

    `panel` and `rounded` have a row for each in a chunk, and a spare one.
    `sums` has a row for each knot of one x, or of every x if the rows span several chunks.
    """
    chunks = (rows + CHUNK_ROWS - 1) // CHUNK_ROWS
    owners, squares = np.empty(WIDTH, np.uint64), np.empty((1, WIDTH), np.float32)
    steps = np.empty((2, WIDTH), np.float32)
    start = done = most = 0
    for v in range(ranks.size):
        most = max(most, y.sizes[v, KNOTS])
    at_knots = np.empty((most, WIDTH), np.float32)
    while start < ranks.size:
        variable, feature, lanes = start, done, 0
        for chunk in range(chunks):
            variable, feature, lanes = start, done, 0
            for row in range(len(panel)):
                store(panel, row, filled(0.0))
            while lanes < WIDTH and variable < ranks.size:
                width = min(ranks[variable] - feature, WIDTH - lanes)
                if width:
                    _add_to_panel(y, variable, chunk, (feature, lanes, width), at_knots, panel)
                for lane in range(lanes, lanes + width):
                    owners[lane] = variable
                lanes, feature = lanes + width, feature + width
                if feature == ranks[variable]:
                    variable, feature = variable + 1, 0
            store(panel, len(panel) - 1, filled(0.0))
            if _is_bundled(x):
                _round(panel, rounded, steps)
            at = 0
            for v in range(left_out.size if lanes else 0):
                own = sums[at : at + x.sizes[v, KNOTS]]
                at += len(own) * (chunks > 1)
                _sum_at_knots(x, v, chunk, panel, rounded, load(steps, 0), own)
                if chunk == chunks - 1:
                    store(squares, 0, _apply_kernel(x, v, left_out[v], own))
                    for lane in range(lanes):
                        out[v, owners[lane]] += squares[0, lane]
        start, done = variable, feature


@helper
def _is_bundled(sketches: Sketches) -> bool:
    return len(sketches.rows) > len(sketches.weights)


@helper
def _round(panel: SingleMatrix, rounded: ShortMatrix, steps: SingleMatrix) -> None:
    """Integers halve the bytes that a sweep reads. `steps` receives their unit and its inverse."""
    store(steps, 0, filled(1e-30))
    for row in range(len(panel)):
        for lane in range(panel.shape[1]):
            size = abs(panel[row, lane])
            steps[0, lane] = size if size > steps[0, lane] else steps[0, lane]
    for lane in range(WIDTH):
        steps[0, lane], steps[1, lane] = steps[0, lane] / LEVELS, LEVELS / steps[0, lane]
    for row in range(len(panel)):
        for lane in range(panel.shape[1]):
            rounded[row, lane] = np.int32(np.rint(panel[row, lane] * steps[1, lane]))


@helper
def _add_to_panel(
    y: Sketches,
    v: int,
    chunk: int,
    lanes: tuple[int, int, int],
    at_knots: SingleMatrix,
    panel: SingleMatrix,
) -> None:
    """`lanes` has the first feature, its lane, and the number of features."""
    place, count, skipped = y.places[v], y.sizes[v, KNOTS], y.skipped[v]
    for knot in range(count):
        store(at_knots, knot, filled(0.0))
        for k in range(lanes[2]):
            at_knots[knot, lanes[1] + k] = y.features[feature_start(y, v, lanes[0] + k) + knot]
    unlisted = load(at_knots, skipped) if skipped >= 0 else filled(0.0)
    for row in range(len(panel) - 1 if skipped >= 0 else 0):
        store(panel, row, plus(load(panel, row), unlisted))

    segments, bundle = count // 2 - 1, np.uint64(BUNDLE if _is_bundled(y) else 1)
    ends = y.ends[place[ENDS] + chunk * segments :]
    rows, weights = y.rows[np.int64(bundle) * place[ROWS] :], y.weights[place[ROWS] :]
    for segment in range(segments):
        low = load(at_knots, 2 * segment)
        first = minus(load(at_knots, 2 * segment + 1), low)
        second, low = minus(load(at_knots, 2 * segment + 2), low), minus(low, unlisted)
        for at in range(np.uint64(ends[segment]), np.uint64(ends[segment + 1])):
            value = times_plus(weights[at, 1], second, times_plus(weights[at, 0], first, low))
            for member in range(bundle * at, bundle * at + bundle):
                store(panel, rows[member], plus(load(panel, rows[member]), value))


@helper
def _sum_at_knots(
    x: Sketches,
    v: int,
    chunk: int,
    panel: SingleMatrix,
    rounded: ShortMatrix,
    steps: Any,
    sums: SingleMatrix,
) -> None:
    place, segments = x.places[v], len(sums) // 2 - 1
    ends = x.ends[place[ENDS] + chunk * segments :]
    carried = filled(0.0)
    for segment in range(segments):
        start, stop = place[ROWS] + ends[segment], place[ROWS] + ends[segment + 1]
        if _is_bundled(x):
            rows = x.rows[BUNDLE * start : BUNDLE * stop]
            total, first, second = _weigh_bundles(rounded, rows, x.weights[start:])
            total, first, second = times(total, steps), times(first, steps), times(second, steps)
        else:
            total, first, second = _weigh_rows(panel, x.rows[start:stop], x.weights[start:])
        _keep(sums, 2 * segment, plus(carried, minus(total, plus(first, second))), chunk)
        _keep(sums, 2 * segment + 1, first, chunk)
        carried = second
    _keep(sums, 2 * segments, carried, chunk)
    store(sums, 2 * segments + 1, filled(0.0))


@helper
def _keep(sums: SingleMatrix, knot: int, value: Any, chunk: int) -> None:
    store(sums, knot, plus(load(sums, knot), value) if chunk else value)


@helper
def _apply_kernel(x: Sketches, v: int, left_out: int, sums: SingleMatrix) -> Any:
    place, skipped, excess = x.places[v], x.skipped[v], filled(0.0)
    masses, firsts = x.masses[place[KNOTS] :], x.firsts[place[KNOTS] :]
    if skipped != COMPLETE or _is_bundled(x):  # or else the sums add up to zero already
        for knot in range(len(sums)):
            excess = minus(excess, load(sums, knot))
        if skipped >= 0:
            store(sums, skipped, plus(load(sums, skipped), excess))
        for knot in range(len(sums) if skipped < 0 else 0):  # this centres x's features
            store(sums, knot, times_plus(np.float32(masses[knot]), excess, load(sums, knot)))

    whole, at = filled(0.0), np.uint64(place[BAND])
    for knot in range(0, len(sums), 2):
        first = second = filled(0.0)
        for other in range(firsts[knot], knot + 2):
            first = times_plus(x.band[at, 0], load(sums, other), first)
            second = times_plus(x.band[at, 1], load(sums, other), second)
            at += np.uint64(1)
        whole = times_plus(second, load(sums, knot + 1), times_plus(first, load(sums, knot), whole))

    for k in range(0, left_out, 2):
        first = second = filled(0.0)
        even, odd = x.features[feature_start(x, v, k) :], x.features[feature_start(x, v, k + 1) :]
        for knot in range(len(sums)):
            first = times_plus(even[knot], load(sums, knot), first)
            second = times_plus(odd[knot], load(sums, knot), second)
        second = second if k + 1 < left_out else filled(0.0)
        whole = minus(whole, times_plus(first, first, times_plus(second, second, filled(0.0))))
    return whole
