"""The exact median distance between the values of a scalar, in a few linear passes."""

import math

import numpy as np

from ..jit.compiler import Indices, Vector, allocating_helper, helper

_THIN_FROM, _THINNING = 4096, 32
_NEWTON_STEPS = 24  # then plain bisection, which bounds the worst case


@allocating_helper
def median_distance(values: Vector, before: Indices) -> float:
    """Return the median of the positive distances.

    `values` are distinct and ascending, and `before[i]` rows lie below `values[i]`; `before`
    ends with the number of rows. Each pass counts the pairs within a trial distance, and moves
    one end of the bracket to a distance that really occurs.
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
        resume = steps > 0 and abs(trial - last_trial) * slope < 0.5 * n
        count, within, beyond = _count_within(values, before, trial, starts, resume)
        if count >= upper_rank:
            high = within
        elif count < lower_rank:
            low = beyond
        else:
            return 0.5 * (within + beyond)

        miss = count - 0.5 * pairs
        if 16 < abs(miss - last_miss) < math.inf:  # fewer pairs give only noise
            slope = (miss - last_miss) / (trial - last_trial)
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
    """Estimate the median, and the pairs per unit of distance there, from every 32nd value."""
    n = values.size // _THINNING
    few, fewer = np.empty(n, np.float64), np.empty(n + 1, np.int64)
    fewer[0] = 0
    for i in range(n):
        few[i], fewer[i + 1] = values[_THINNING * i + _THINNING // 2], before[_THINNING * (i + 1)]
    slope = 0.0
    for _ in range(4):
        count = _count_within(few, fewer, 0.99 * trial, starts, slope < 0)[0]
        rise = _count_within(few, fewer, 1.01 * trial, starts, slope < 0)[0] - count
        slope = (rise + 1) / (0.02 * trial)
        trial = min(max(trial + (half - count - 0.5 * rise) / slope, 0.25 * trial), 4 * trial)
    return min(trial, 0.5 * (values[-1] - values[0])), slope


@helper
def _count_within(
    values: Vector, before: Indices, limit: float, starts: Indices, resume: bool
) -> tuple[int, float, float]:
    """Count the pairs at a positive distance up to `limit`, with the distances either side.

    `starts[i]` is left at the first value within the limit of value i. When the limit has barely
    moved, resuming from there makes every branch predictable.
    """
    count, within, beyond, j = 0, 0.0, math.inf, 0
    for i in range(values.size):
        own = values[i]
        if resume:
            j = starts[i]
            while j > 0 and own - values[np.uint64(j - 1)] <= limit:
                j -= 1
        while own - values[np.uint64(j)] > limit:
            j += 1
        resume = resume and abs(j - starts[i]) < 64  # long walks would add up to O(n²)
        starts[i] = j
        count += (before[i + 1] - before[i]) * (before[i] - before[np.uint64(j)])
        within = max(within, own - values[np.uint64(j)])
        if j > 0:
            beyond = min(beyond, own - values[np.uint64(j - 1)])
    return count, within, beyond
