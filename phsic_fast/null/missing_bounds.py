"""The statistic that a pair with missing values needs, from bounds on its summaries.

It is the reasoning of `bounds`, with an interval in place of each moment.
"""

import math
from typing import Annotated, Any

import numba
import numpy as np
from numpy.typing import NDArray

from ..engine.devices.device import Array, Device
from ..engine.features.overlap import Overlaps
from ..engine.jit.compiler import SingleMatrix, Vector, elementwise, kernel
from ..engine.jit.lanes import WIDTH, as_bits, in_lanes
from ..engine.jit.scalars import Fields, select
from ..engine.variable import MIN_ROWS
from .bounds import FAR_EVIDENCE, Levels, far_statistic, least_deviations
from .moments import SPECTRUM_ABOVE_ROWS, third_moment_form

# Sums over a pair's groups. Each is a bound, on the side that keeps pruning safe. In single
# precision they need half the time to reach memory.
MOMENTS = np.dtype(
    [
        ("rows", "f4"),
        ("x_norm", "f4"),  # pooled and squared
        ("y_norm", "f4"),
        ("identity", "f4"),  # these three are those of `pairs.limits`
        ("inflation", "f4"),
        ("shift", "f4"),  # squared
        ("chance", "f4"),  # the statistic at a PHSIC of 0
        ("least_variance", "f4"),
        ("most_variance", "f4"),
        ("least_third", "f4"),
        ("most_third", "f4"),
        ("largest", "f4"),  # weight of the spectrum's distribution
        ("mean", "f4"),  # of that distribution
        ("squares", "f4"),  # of its weights
        ("deficit", "f4"),  # of the exact variance, against twice those squares
        ("surplus", "f4"),  # positive if the groups are large enough for that distribution
    ],
)
Moments = Annotated[NDArray[Any], numba.types.Array(numba.from_dtype(MOMENTS), 2, "C")]

_FEW_ROWS = 2 * SPECTRUM_ABOVE_ROWS  # even a far level may then rest on the third moment
_TOP_ERROR = 0.99  # Lanczos steps may leave a leading eigenvalue a little short


class PairMoments:
    """The records of MOMENTS for the pairs of a tile."""

    def __init__(self, shape: tuple[int, int], is_far: bool, device: Device) -> None:
        """If the level `is_far`, third moments are left unbounded, which halves the work."""
        self._shape, self._is_far, self._device = shape, is_far, device
        zeros = Fields(**dict.fromkeys(MOMENTS.names or (), 0.0))
        self.records: Any = np.zeros(shape, MOMENTS) if device.runs_kernels else zeros

    def add_group(self, xs: Any, ys: Any, x_weights: Vector, y_weights: Vector) -> None:
        """Take the overlaps as [x, y] and [y, x]."""
        if self._device.runs_kernels:
            return _add_pairs(xs, ys, x_weights, y_weights, self._is_far, self.records)
        ys = Fields(**{name: field.T.copy() for name, field in vars(ys).items()})
        before, is_tested = vars(self.records), xs.rows >= MIN_ROWS
        after = Fields(**{name: field + 0.0 for name, field in before.items()})  # a copy
        with_third = not self._is_far or (is_tested & (xs.rows < _FEW_ROWS)).any()
        _add_pair(xs, ys, self._device.put(x_weights[:, None]) * y_weights, with_third, after)
        self.records = Fields(**{k: select(is_tested, after[k], before[k]) for k in before})

    def needed_statistics(self, log_levels: Any) -> Array:
        levels = Levels.of(log_levels, self._shape[1]).on(self._device)
        if not self._device.runs_kernels:
            return needed_within(self.records, levels, levels.evidences)
        _fill_needed(self.records, levels, out := np.empty(self._shape, np.float32))
        return out


@kernel
def _fill_needed(moments: Moments, levels: Levels, out: SingleMatrix) -> None:
    for i in range(len(out)):
        evidences = levels.evidences[min(i, len(levels.evidences) - 1)]
        for j in range(out.shape[1]):
            out[i, j] = needed_within(moments[i, j], levels, evidences[j])


@elementwise
def needed_within(pair: Any, levels: Levels, evidence: Any) -> Any:
    """Take the fields of MOMENTS from `least_variance` on."""
    least, most = np.sqrt(pair.least_variance), np.sqrt(pair.most_variance)
    # The quantile rises and then falls with the skewness.
    low = least_deviations(levels, evidence, pair.least_third / (pair.most_variance * most))
    high = least_deviations(levels, evidence, pair.most_third / (pair.least_variance * least))
    needed = select(pair.least_variance > 0, np.minimum(low, high) * least, -math.inf)
    far = far_statistic(evidence, pair.largest, pair.mean)
    applies = (evidence > FAR_EVIDENCE) & (pair.surplus > 0) & (pair.deficit < pair.squares)
    far_needed = far * np.sqrt(1 - pair.deficit / pair.squares)
    return select(applies & (far > 0) & (far_needed > needed), far_needed, needed)


@kernel
def _add_pairs(
    xs: Overlaps, ys: Overlaps, x_weights: Vector, y_weights: Vector, is_far: bool, moments: Moments
) -> None:
    before, weights = np.empty(WIDTH, MOMENTS), y_weights.reshape(1, -1)
    for i in range(len(moments)):
        for left in range(0, moments.shape[1], WIDTH):
            a, b, pairs = in_lanes(xs[i, left:]), in_lanes(ys[left:, i]), moments[i, left:][:WIDTH]
            untested = as_bits(a.rows < MIN_ROWS)
            for k in range(pairs.size if untested else 0):
                before[k] = pairs[k]
            with_third = not is_far or as_bits(a.rows < _FEW_ROWS) != untested
            weight = x_weights[i] * in_lanes(weights[:, left:])[0]
            _add_pair(a, b, weight, with_third, in_lanes(pairs))
            for k in range(pairs.size if untested else 0):
                if untested >> k & 1:
                    pairs[k] = before[k]


@elementwise
def _add_pair(a: Any, b: Any, weight: Any, with_third: bool, pair: Any) -> None:
    n = a.rows
    share, level = 1 / n, 1 / (n - 1)
    a_least, a_most, a_diagonal = _second_order(a, level)
    b_least, b_most, b_diagonal = _second_order(b, level)
    pair.rows += n
    pair.identity += a.least_trace * b.least_trace * share * level
    pair.inflation = np.maximum(pair.inflation, share / weight)
    pair.shift += weight * a.most_shift * b.most_shift * share * share
    pair.x_norm += a_least * share
    pair.y_norm += b_least * share
    pair.chance += a.least_trace * b.least_trace * share * level * level

    # See `moment_coefficients`, which has these for matrices of unit norm.
    share2, falling = share * share, 1 / (n * (n - 1) * (n - 2) * (n - 3))
    plain, mixed = 2 * (n - 1) * (n - 2) * falling * share2, 2 * n * (n - 1) * falling * share2
    least = np.maximum(
        plain * a_least * b_least - mixed * (a_diagonal * b_least + b_diagonal * a_least), 0.0
    )
    most = plain * a_most * b_most + (n + 1) * falling * a_diagonal * b_diagonal
    pair.least_variance += least
    pair.most_variance += most
    low, high = -math.inf, math.inf
    if with_third:
        a_spans = _third_order(a, a_most, a_diagonal, share, level)
        b_spans = _third_order(b, b_most, b_diagonal, share, level)
        form, scale = third_moment_form(n), falling * share2 * share / ((n - 4) * (n - 5))
        low = high = 0.0
        for k in range(5):
            for l in range(5):
                ends = _product(a_spans[k], b_spans[l])
                ends = form[k][l] * ends[0], form[k][l] * ends[1]
                low += np.minimum(ends[0], ends[1])
                high += np.maximum(ends[0], ends[1])
        low, high = scale * low, scale * high
    pair.least_third += low
    pair.most_third += high

    small, large = a.least_norm * b.least_norm * share2, a.most_norm * b.most_norm * share2
    pair.largest = np.maximum(pair.largest, _TOP_ERROR * a.least_top * b.least_top * share2)
    pair.mean += a.most_trace * b.most_trace * share2
    pair.squares += small * small
    pair.deficit += (
        large * large * np.maximum(1 - least / np.maximum(2 * small * small, 1e-300), 0.0)
    )
    excess = n - SPECTRUM_ABOVE_ROWS - 0.51
    pair.surplus += (
        excess * share2 * share2 * select(excess > 0, a_least * b_least, a_most * b_most)
    )


@elementwise
def _second_order(side: Any, level: Any) -> tuple[Any, Any, Any]:
    """Bound ‖A₀‖² both ways, and Σd² from above."""
    least = side.least_norm * side.least_norm - side.most_trace * side.most_trace * level
    most = np.maximum(
        side.most_norm * side.most_norm - side.least_trace * side.least_trace * level, 0.0
    )
    return np.maximum(least, 0.0), most, np.minimum(side.most_diagonal, most)


@elementwise
def _third_order(side: Any, most: Any, diagonal: Any, share: Any, level: Any) -> Any:
    """Return an interval for each invariant of third order, as the summary lists them.

    A Gaussian's centred entries are at most 2, and the entries' cubes of A have a positive sum.
    """
    trace, norm, root = side.most_trace, np.sqrt(most), np.sqrt(diagonal)
    mean, shift = trace * share, trace * level
    below, above = np.minimum(mean, root), np.minimum(2.001 * side.one, root)
    entry = np.minimum(2.5 * side.one, norm)
    cubes = side.least_cubes - shift * (3 * most + shift * trace)
    return (
        (np.maximum(cubes, -most * norm), most * norm),
        (-np.minimum(3 * mean * (diagonal + 2 * mean * trace), entry * most), entry * most),
        (-below * diagonal, above * diagonal),
        (-below * most, above * most),
        (-shift * diagonal, norm * diagonal),
    )


@elementwise
def _product(a: tuple[Any, Any], b: tuple[Any, Any]) -> tuple[Any, Any]:
    """Multiply intervals whose upper ends are not negative."""
    lows = a[0] * b[0]
    crossed = np.minimum(a[0] * b[1], a[1] * b[0])
    return np.minimum(lows, crossed), np.maximum(lows, a[1] * b[1])
