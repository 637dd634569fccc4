"""Make one variable safe for fits and entropies, whatever its ties and outliers."""

import math

import numpy as np
from scipy.special import digamma

from ..inputs.variables import standardised
from ..regression.nystrom import Array

_FAR = 4.0  # robust standard deviations


def cleaned(values: Array, other: Array) -> Array:
    return _tamed(untied(values, other))


def untied(values: Array, other: Array) -> Array:
    """Spread rounded values evenly over their step, as ties would make any entropy infinite."""
    order = np.lexsort((other, values))
    levels, codes, counts = np.unique(values[order], return_inverse=True, return_counts=True)
    gaps = np.diff(levels)
    room = np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]])
    step = np.median(room.repeat(counts))
    widths = (
        np.full(len(levels), step) if counts.mean() >= 1.2 else room.clip(max=step) * (counts > 1)
    )
    # The same numbers every time, dealt out by rank, so the order of the rows does not matter.
    shifts = np.random.default_rng(0).random(len(values)) - 0.5
    out = np.empty(len(values))
    out[order] = values[order] + shifts * widths[codes]
    return out


def _tamed(values: Array) -> Array:
    """Pull far values in, so that a few rows cannot set the scale or bend a fit."""
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
    unit = max(high - low, 1e-300) / 2.56
    scores = (values - middle) / unit
    # The long side of a skewed variable reaches farther.
    far = _FAR * np.maximum(np.where(scores > 0, high - middle, middle - low) / 1.28 / unit, 1.0)
    excess = np.maximum(abs(scores) - far, 0.0)
    return standardised(np.sign(scores) * (np.minimum(abs(scores), far) + np.tanh(excess)))


def entropy(values: Array) -> float:
    """Vasicek's estimate, from the width of a window of sorted values, with its bias removed."""
    m, ordered = len(values), np.sort(values)
    reach, places = max(2, round(math.sqrt(m) / 2)), np.arange(m)
    low, high = np.maximum(places - reach, 0), np.minimum(places + reach, m - 1)
    widths = np.maximum(ordered[high] - ordered[low], 1e-9)
    return float((np.log(widths) - digamma(high - low)).mean() + digamma(m + 1))
