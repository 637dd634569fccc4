"""A sketch replaces each row of a scalar by a quadratic blend of three of its values, the knots.

With φ the kernel's feature map, φ(x) becomes φ(k₀) + w₁(φ(k₁) − φ(k₀)) + w₂(φ(k₂) − φ(k₀)).
Segment s has the knots 2s to 2s + 2. A segment with no other values is exact, so outliers, counts
and categories need no special case. Elsewhere ‖φ‴‖ = √120 bounds the error.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..features.factors import MAX_PRUNING_RANK, Factors, make_features
from ..jit.compiler import (
    IndexMatrix,
    Indices,
    Matrix,
    ShortIndices,
    SingleMatrix,
    SingleVector,
    Stack,
    Vector,
    helper,
    kernel,
)
from ..summaries import Summaries, whole_norms

CHUNK_ROWS = 2048  # whose features stay in the second-level cache
KNOTS, ENDS, ROWS, BAND = range(4)  # the columns of `places` and `sizes`

FINE, COARSE, BUNDLED = range(3)  # grains of a sketch; the last is coarse too
BUNDLE = 8  # close rows that share their weights
LEVELS = 32_000 // BUNDLE  # to which a bundled sweep rounds features, either side of 0
COMPLETE, GAPPY = -1, -2  # in place of a skipped knot

# A segment's squared error, over ‖A‖. The fine one falls with the rows, as chance's spread does.
_FINE_ERROR, _COARSE_ERROR = 3e-4, 8e-6
_BUNDLE_WIDTH = 0.05  # in bandwidths
_TYPICAL_ERROR = 0.063  # of a row in a segment one bandwidth wide
_REACH = 3.1  # bandwidths, beyond which an entry is dropped
_ROUNDING = 2.0**-24


class Sketches(NamedTuple):
    """Some variables' sketches, end to end. The last four fields have an item for each."""

    masses: Vector  # each knot's share of the rows
    firsts: Indices  # the first knot within reach of each
    features: SingleVector  # the leading ones at the knots; see `feature_start`
    ends: Indices  # of each chunk's segments, in `weights`
    rows: ShortIndices  # within their chunk; a gap, or a row at the skipped knot, is not listed
    weights: SingleMatrix  # w₁ and w₂ of those rows, or of their bundles
    band: SingleMatrix  # the quadratic form of the kernel on the knots, two of its rows at a time
    places: IndexMatrix
    sizes: IndexMatrix
    skipped: Indices  # a knot whose sum follows from the others
    errors: Vector  # bounds on the length of the change in all rows' features

    @property
    def bundle(self) -> int:
        return max(len(self.rows) // max(len(self.weights), 1), 1)

    def take(self, chosen: Any) -> "Sketches":
        return Sketches(*self[:-4], *(field[chosen] for field in self[-4:]))

    @classmethod
    def join(cls, parts: Sequence["Sketches"]) -> "Sketches":
        joined = cls(*map(np.concatenate, zip(*parts, strict=True)))
        return joined._replace(places=joined.sizes.cumsum(axis=0) - joined.sizes)


def sketch(values: Matrix, summaries: Summaries, factors: Factors, grain: int) -> Sketches:
    """Sketch the rows of `values`, in which NaN is a gap."""
    count, m = values.shape
    knots = np.zeros((count, m + 4))
    sizes, skipped = np.empty((count, 4), np.int64), np.empty(count, np.int64)
    error = max(_FINE_ERROR / m, _COARSE_ERROR * (grain > FINE))
    budgets = error / _TYPICAL_ERROR**2 * whole_norms(summaries)
    bundle = BUNDLE if grain == BUNDLED else 1
    orders = np.argsort(values) if bundle > 1 else np.tile(np.arange(m), (count, 1))
    choose_knots(np.sort(values), summaries, budgets, knots, sizes, skipped)
    places, totals = sizes.cumsum(axis=0) - sizes, sizes.sum(axis=0)

    knots = np.ascontiguousarray(knots[:, : sizes[:, KNOTS].max()])
    ranks = factors.ranks.clip(0, MAX_PRUNING_RANK)
    features = make_features(knots, summaries, factors, ranks, MAX_PRUNING_RANK)
    made = Sketches(
        np.zeros(totals[KNOTS]),
        np.empty(totals[KNOTS], np.int64),
        np.empty(totals[KNOTS] * MAX_PRUNING_RANK, np.float32),
        np.zeros(totals[ENDS], np.int64),
        np.full(bundle * totals[ROWS], min(m, CHUNK_ROWS), np.uint16),  # a spare row fills bundles
        np.empty((totals[ROWS], 2), np.float32),
        np.empty((totals[BAND], 2), np.float32),
        places,
        sizes,
        skipped,
        np.empty(count),
    )
    fill_sketches(values, orders, bundle, summaries, knots, features, made)
    listed = sizes[:, ROWS].sum()
    return made._replace(rows=made.rows[: bundle * listed], weights=made.weights[:listed])


@helper
def feature_start(sketches: Sketches, v: int, k: int) -> int:
    """Return where feature k of variable v starts; it has a value for each knot."""
    return int(MAX_PRUNING_RANK * sketches.places[v, KNOTS] + k * sketches.sizes[v, KNOTS])


@kernel
def choose_knots(
    ordered: Matrix,
    summaries: Summaries,
    budgets: Vector,
    all_knots: Matrix,
    sizes: IndexMatrix,
    all_skipped: Indices,
) -> None:
    """Write the knots, with the last twice so that they come in twos, and the room they need."""
    m = ordered.shape[1]
    for v in range(len(ordered)):
        n, scale, knots = int(summaries[v].rows), summaries[v].scale, all_knots[v]
        values = ordered[v]
        # The features sum to zero, so the rows of one crowded value follow from all the others.
        crowded, crowd, run = math.nan, 0, 0
        for i in range(n if n == m else 0):
            run = run + 1 if i and values[i] == values[i - 1] else 1
            if run > crowd and 8 * run > m:
                crowded, crowd = values[i], run

        count, at, skipped = 1, 0, 0 if values[0] == crowded else COMPLETE if n == m else GAPPY
        knots[0] = values[0] if n else 0.0
        while count == 1 or at < n:
            left = knots[count - 1]
            while at < n and values[at] == left:
                at += 1
            first, right, distinct = at, left, 0
            while at < n:
                if values[at] != right:
                    width = (values[at] - left) * scale
                    cube = width * width * width
                    is_full = distinct > 1 and (at - first) * cube * cube >= budgets[v]
                    if is_full or (distinct and right == crowded):
                        break
                    right, distinct = values[at], distinct + 1
                at += 1
            middle, centre = left, left + 0.5 * (right - left)
            for i in range(first, at):
                is_nearer = middle == left or abs(values[i] - centre) < abs(middle - centre)
                middle = values[i] if values[i] != right and is_nearer else middle
            knots[count], knots[count + 1] = middle, right
            skipped = count + 1 if distinct and right == crowded else skipped
            count += 2
        knots[count] = knots[count - 1]

        entries = first = 0
        for a in range(0, count, 2):
            first = _first_in_reach(knots, a, first, scale)
            entries += a + 2 - first
        own = sizes[v]
        own[KNOTS], all_skipped[v] = count + 1, skipped
        own[ENDS] = (m + CHUNK_ROWS - 1) // CHUNK_ROWS * (count // 2) + 1
        own[ROWS], own[BAND] = n - crowd, entries


@helper
def _first_in_reach(knots: Vector, knot: int, first: int, scale: float) -> int:
    while (knots[knot] - knots[first]) * scale > _REACH:
        first += 1
    return first


@kernel
def fill_sketches(
    values: Matrix,
    orders: IndexMatrix,
    bundle: int,
    summaries: Summaries,
    all_knots: Matrix,
    features: Stack,
    out: Sketches,
) -> None:
    m, listed = values.shape[1], 0
    chunks = (m + CHUNK_ROWS - 1) // CHUNK_ROWS
    slots, members = np.empty(m, np.int64), np.empty(m, np.int64)
    for v in range(len(values)):
        place, scale, own, count = out.places[v], summaries[v].scale, values[v], out.sizes[v, KNOTS]
        knots, masses, segments = all_knots[v][:count], out.masses[place[KNOTS] :], count // 2 - 1
        crowded = knots[out.skipped[v]] if out.skipped[v] >= 0 else math.nan
        share = 1 / max(summaries[v].rows, 1.0)

        # Sort the rows by chunk and segment, and otherwise keep their order.
        ends = out.ends[place[ENDS] :][: chunks * segments + 1]
        for row in range(m):
            slots[row] = -1
            if own[row] == crowded:
                masses[out.skipped[v]] += share
            elif not math.isnan(own[row]):
                slots[row] = row // CHUNK_ROWS * segments + _segment_of(own[row], knots) + 1
                ends[slots[row]] += 1
        rows = longest = 0
        for slot in range(1, ends.size):
            rows, longest, ends[slot] = rows + ends[slot], max(longest, ends[slot]), rows
        for row in orders[v]:
            if slots[row] >= 0:
                members[ends[slots[row]]] = row
                ends[slots[row]] += 1

        place[ROWS], at, bent, moved, overshoot, peaks = listed, 0, 0.0, 0.0, 1.0, 0.0
        for slot in range(1, ends.size):
            low = 2 * ((slot - 1) % segments)
            while at < ends[slot]:
                least, size, rise = own[members[at]], 1, 0.0
                while size < min(bundle, ends[slot] - at):
                    step = own[members[at + size]] - least
                    # With no middle knot, a segment can blend only its ends.
                    if step * scale > _BUNDLE_WIDTH or (step and knots[low] == knots[low + 1]):
                        break
                    size, rise = size + 1, rise + step
                value = min(least + rise / size, knots[low + 2])
                for k in range(size):
                    out.rows[bundle * listed + k] = members[at + k] % CHUNK_ROWS
                    moved += ((own[members[at + k]] - value) * scale) ** 2
                first, second, error = _blend(value, knots[low:], scale)
                out.weights[listed, 0], out.weights[listed, 1] = first, second
                overshoot = max(overshoot, abs(1 - first - second) + abs(first) + abs(second))
                masses[low] += size * share * (1 - first - second)
                masses[low + 1] += size * share * first
                masses[low + 2] += size * share * second
                at, listed, bent = at + size, listed + 1, bent + size * error * error
            ends[slot] = listed - place[ROWS]
        out.sizes[v, ROWS] = listed - place[ROWS]

        for k in range(MAX_PRUNING_RANK):
            mean, peak, centred = 0.0, 0.0, out.features[feature_start(out, v, k) :]
            for knot in range(count):
                mean += masses[knot] * features[v, knot, k]
            for knot in range(count):
                centred[knot] = features[v, knot, k] - mean
                peak = max(peak, abs(centred[knot]))
            peaks += peak * peak
        largest = _fill_band(knots, scale, out.firsts[place[KNOTS] :], out.band[place[BAND] :])
        steps = longest + chunks + count + 8  # the roundings that a sum can meet
        rounding = 12 * _ROUNDING * (steps * math.sqrt(rows) + math.sqrt(m))
        out.errors[v] = math.sqrt(bent) + math.sqrt(2 * moved) + rounding * math.sqrt(largest)
        # Half a level, times 3 for a partner whose features count from its skipped knot.
        out.errors[v] += (bundle > 1) * 1.51 * overshoot * math.sqrt(m * peaks) / LEVELS


@helper
def _segment_of(value: float, knots: Vector) -> int:
    segment, left = 0, knots.size // 2 - 1
    while left > 1:
        half = left >> 1
        segment += half * (knots[np.uint64(2 * (segment + half))] < value)
        left -= half
    return segment


@helper
def _blend(value: float, knots: Vector, scale: float) -> tuple[float, float, float]:
    """Return w₁, w₂ and the bound on the error, in the segment that `knots` starts with."""
    low, middle, high = knots[0], knots[1], knots[2]
    a, b, c = value - low, value - middle, high - value
    if not (a and b and c):
        return 1.0 * (b == 0 and a != 0), 1.0 * (c == 0 and a != 0), 0.0
    first = a / (middle - low) * (c / (high - middle))
    second = a / (high - low) * (b / (high - middle))
    return first, second, math.sqrt(120) / 6 * (a * scale) * (b * scale) * (c * scale)


@helper
def _fill_band(knots: Vector, scale: float, firsts: Indices, band: SingleMatrix) -> float:
    """Return the largest entry. The diagonal is raised to cover rounding and dropped entries."""
    n, span = knots.size, (knots[-1] - knots[0]) * scale
    is_wide = span < 1  # then only the entries' differences from 1 matter
    largest = span * span if is_wide else 1.0
    margin = largest * min(n, 64) * (4 * _ROUNDING * n + math.exp(-_REACH * _REACH))
    at = first = 0
    for a in range(0, n, 2):
        first = firsts[a] = _first_in_reach(knots, a, first, scale)
        for b in range(first, a + 2):
            for k in range(2):
                gap = min((knots[a + k] - knots[b]) * scale, 9.0)
                entry = math.expm1(-gap * gap) + (not is_wide)
                band[at, k] = 2 * entry if b < a + k else (entry + margin) * (b == a + k)
            at += 1
    return largest
