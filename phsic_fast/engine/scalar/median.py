"""The exact median distance between the values of a scalar, in a few linear passes."""

import math

import numpy as np

from ..jit.compiler import Indices, Vector, allocating_helper, helper
from ..jit.simd import count_bits, mask_16_below, to_bits

_THIN_FROM = 256
_NEWTON_STEPS = 24  # then plain bisection, which bounds the worst case


@allocating_helper
def median_distance(values: Vector, before: Indices) -> float:
    """Return the median of the positive distances.

    `values` are distinct and ascending, and `before[i]` rows lie below `values[i]`; `before`
    ends with the number of rows. Each pass counts the pairs within a trial distance, and moves
    one end of the bracket to a distance that really occurs. Once the count is close, the few
    distances that are left are listed.
    """
    n = values.size
    pairs = 0
    for i in range(n):
        pairs += (before[i + 1] - before[i]) * before[i]
    lower_rank, upper_rank = (pairs + 1) // 2, pairs // 2 + 1

    low, high = 0.0, values[n - 1] - values[0]
    trial = 0.7 * (values[3 * n // 4] - values[n // 4])  # right for normal data
    last_trial, last_miss = 0.0, -0.5 * pairs
    slope, boost, steps = pairs / high, 1.0, 0
    starts = np.empty(n, np.int64)
    if n >= _THIN_FROM:
        trial, slope = _guess(values, before, 0.5 * pairs, trial, starts)
        last_trial, last_miss = trial, math.inf
    while low < high:
        count, within, beyond = _count_within(values, before, trial, starts)
        if count >= upper_rank:
            high = within
        elif count < lower_rank:
            low = beyond
        else:
            return 0.5 * (within + beyond)

        miss = count - 0.5 * pairs
        if 16 < abs(miss - last_miss) < math.inf:  # fewer pairs give only noise
            slope = (miss - last_miss) / (trial - last_trial)
        if abs(miss) * n < 0.4 * before[n] * before[n]:  # under 0.4 distances for each value
            end = max(trial - (1.3 * miss + math.copysign(24 * pairs / n / n, miss)) / slope, 0.0)
            ranks = lower_rank - count, upper_rank - count
            median = _select_near(values, before, starts, (trial, end), ranks)
            if median > 0:
                return median
        stalled = abs(miss) > 0.5 * abs(last_miss)
        overshot = (miss > 0) != (last_miss > 0)
        boost = 2 * boost if stalled and not overshot else 1.0
        last_trial, last_miss = trial, miss
        trial -= boost * miss / slope
        steps += 1
        if not low <= trial < high or (stalled and overshot) or steps > _NEWTON_STEPS:
            trial = math.sqrt(low) * math.sqrt(high) if low > 0 else 0.25 * high
            if not low <= trial < high:
                trial = low
    return float(high)


@allocating_helper
def _guess(
    values: Vector, before: Indices, half: float, trial: float, starts: Indices
) -> tuple[float, float]:
    """Estimate the median, and the pairs per unit of distance there, from evenly spaced values."""
    step = min(8 + values.size // 256, 32)
    n = values.size // step
    few, fewer = np.empty(n, np.float64), np.empty(n + 1, np.int64)
    fewer[0] = 0
    for i in range(n):
        few[i], fewer[i + 1] = values[step * i + step // 2], before[step * (i + 1)]
    fewer[n] = before[values.size]
    slope, width = 0.0, max(4 / n, 0.01)
    for _ in range(4):
        count = _count_within(few, fewer, (1 - width) * trial, starts)[0]
        rise = _count_within(few, fewer, (1 + width) * trial, starts)[0] - count
        slope, miss = (rise + 1) / (2 * width * trial), count + 0.5 * rise - half * (1 - 1 / n)
        trial = min(max(trial - miss / slope, 0.25 * trial), 4 * trial)
        if abs(miss) < rise:
            break
    return min(trial, 0.5 * (values[-1] - values[0])), slope


@helper
def _count_within(
    values: Vector, before: Indices, limit: float, starts: Indices
) -> tuple[int, float, float]:
    """Count the pairs at a positive distance up to `limit`, with the distances either side.

    `starts[i]` is left at the first value within the limit of value i.
    """
    count, within, beyond = 0, 0.0, math.inf
    for i in range(values.size):
        # Setting out from an earlier start lets four searches overlap. The margin is for rounding.
        value, j, passed = values[i], starts[i - 4] if i >= 4 else 0, 16
        while passed == 16 and j + 16 <= values.size:
            passed = count_bits(mask_16_below(values[np.uint64(j) :], value - limit * (1 + 1e-15)))
            j += passed
        while value - values[np.uint64(j)] > limit:
            j += 1
        starts[i] = j
        count += (before[i + 1] - before[i]) * (before[i] - before[np.uint64(j)])
        within = max(within, value - values[np.uint64(j)])
        if j > 0:
            beyond = min(beyond, value - values[np.uint64(j - 1)])
    return count, within, beyond


@allocating_helper
def _select_near(
    values: Vector,
    before: Indices,
    starts: Indices,
    window: tuple[float, float],
    ranks: tuple[int, int],
) -> float:
    """Return the median if it is among a few distances in the `window`, or else 0.

    `starts` and `ranks` are reckoned from the window's first end, which may be the higher.
    """
    listed, weights = np.empty(values.size, np.int64), np.empty(values.size, np.int64)
    is_down, size, total = window[1] < window[0], 0, 0
    for i in range(values.size):
        j = starts[i] - 1 + is_down
        while j >= 0 and (values[i] - values[np.uint64(j)] > window[1]) == is_down:
            if size == values.size:
                return 0.0
            listed[size] = to_bits(values[i] - values[j])  # they sort alike, and vectorise
            weights[size] = (before[i + 1] - before[i]) * (before[j + 1] - before[j])
            size, total, j = size + 1, total + weights[size], j + 2 * is_down - 1
    lower_rank, upper_rank = ranks[0] + total * is_down, ranks[1] + total * is_down
    if lower_rank < 1 or upper_rank > total:
        return 0.0
    low, high = np.int64(to_bits(window[int(is_down)])), np.int64(to_bits(window[1 - is_down]))
    while low < high:
        trial, count, within, beyond = low + (high - low) // 2, 0, low, high
        for k in range(size):
            count += weights[k] * (listed[k] <= trial)
            within = max(within, listed[k] if listed[k] <= trial else low)
            beyond = min(beyond, high if listed[k] <= trial else listed[k])
        if lower_rank <= count < upper_rank:
            low, high = within, beyond
            break
        low, high = (low, within) if count >= upper_rank else (beyond, high)
    return float(0.5 * (np.int64(low).view(np.float64) + np.int64(high).view(np.float64)))
