"""How much autocorrelation overstates a test that takes its rows as independent."""

import math

import numpy as np

from ..effect.ranks import midranks, neighbours_correlation, unit_rows
from ..regression.nystrom import Array
from ..rows.series.timeline import lagged_sums

_CHANCE = 2.5  # standard deviations of a correlation between neighbours


def overstatement(cause: Array, noise: Array) -> float:
    """Return the factor by which −log p is too large, by Bartlett's formula.

    It takes the larger for the values and for their sizes. Uncorrelated noise gives about 1.
    """
    ranks = unit_rows(midranks(np.array([cause, noise])))
    sizes = abs(ranks) - abs(ranks).mean(axis=1, keepdims=True)
    return max(1.0, _bartlett(ranks), _bartlett(sizes))


def is_autocorrelated(values: Array) -> bool:
    return neighbours_correlation(values) > _CHANCE / math.sqrt(len(values))


def _bartlett(centred: Array) -> float:
    """Add up the products of two series' autocorrelations, at lags of either sign."""
    sums = lagged_sums(centred)
    first, second = sums[:, 1:] / np.maximum(sums[:, :1], 1e-300)
    return float(1 + 2 * first @ second)
