"""The exact median distance between the values of a scalar, in a few linear passes."""

import math

import numpy as np

from ..jit.compiler import Indices, Vector, allocating_helper, helper
from ..jit.simd import count_bits, mask_16_below, to_bits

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

    low, high = 0.0, values[n - 1] - values[0]
    trial = 0.7 * (values[3 * n // 4] - values[n // 4])  # right for normal data
    last_trial, last_miss = -0.2 * trial, -0.5 * pairs  # the count flattens as it rises
    slope, boost, steps = pairs / high, 1.0, 0
    starts = np.empty(n, np.int64)
    while low < high:
        count, within, beyond = _count_within(values, before, trial, starts)
        if 2 * count > pairs:
            high = within
        elif 2 * count < pairs:
            low = beyond
        else:
            return 0.5 * (within + beyond)

        miss = count - 0.5 * pairs
        if abs(miss - last_miss) > 16:  # fewer pairs give only noise
            slope = (miss - last_miss) / (trial - last_trial)
        if abs(miss) * n < 0.4 * before[n] * before[n]:  # under 0.4 distances for each value
            end = max(trial - (1.3 * miss + math.copysign(24 * pairs / n / n, miss)) / slope, 0.0)
            median = _select_near(values, before, starts, trial, end, pairs - 2 * count)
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
    values: Vector, before: Indices, starts: Indices, trial: float, end: float, excess: int
) -> float:
    """Return the median if it is among a few distances between `trial` and `end`, or else 0.

    There are `excess` more pairs beyond the trial than within it.
    """
    listed, weights = np.empty(values.size, np.int64), np.empty(values.size, np.int64)
    is_down, size, total = end < trial, 0, 0
    for i in range(values.size):
        j = starts[i] - 1 + is_down
        while j >= 0 and (values[i] - values[np.uint64(j)] > end) == is_down:
            if size == values.size:
                return 0.0
            listed[size] = to_bits(values[i] - values[j])  # bits sort alike, and vectorise
            weights[size] = (before[i + 1] - before[i]) * (before[j + 1] - before[j])
            size, total, j = size + 1, total + weights[size], j + 2 * is_down - 1
    excess += 2 * total * is_down
    if not 0 < excess < 2 * total:
        return 0.0
    low, high, count = np.int64(to_bits(min(trial, end))), np.int64(to_bits(max(trial, end))), 0
    while low < high and 2 * count != excess:
        middle, count, within, beyond = low + (high - low) // 2, 0, low, high
        for k in range(size):
            is_within = listed[k] <= middle
            count += weights[k] * is_within
            within = max(within, listed[k] if is_within else low)
            beyond = min(beyond, high if is_within else listed[k])
        low = low if 2 * count > excess else beyond if 2 * count < excess else within
        high = high if 2 * count < excess else within if 2 * count > excess else beyond
    return float(0.5 * (np.int64(low).view(np.float64) + np.int64(high).view(np.float64)))
