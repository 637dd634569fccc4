"""How much the memory of a series overstates a test that takes its rows as independent."""

import numpy as np
from scipy.stats import rankdata

from ..regression.nystrom import Array

_CHANCE = 2.5  # standard deviations of a correlation between neighbours


def overstatement(cause: Array, noise: Array) -> float:
    """Return the factor by which −log p is too large, by Bartlett's formula.

    It takes the larger for the values and for their sizes. Noise with no memory gives about 1.
    """
    ranks = _centred_ranks(cause), _centred_ranks(noise)
    sizes = (abs(own) - abs(own).mean() for own in ranks)
    factors = (float(_autocorrelations(a) @ _autocorrelations(b)) for a, b in (ranks, sizes))
    return max(1.0, *factors)


def has_memory(values: Array) -> bool:
    return bool(_autocorrelations(_centred_ranks(values))[1] > _CHANCE / len(values) ** 0.5)


def _centred_ranks(values: Array) -> Array:
    return np.asarray(rankdata(values) - (len(values) + 1) / 2)


def _autocorrelations(centred: Array) -> Array:
    """At every lag, the negative ones last."""
    products = np.fft.irfft(abs(np.fft.rfft(centred, 2 * len(centred))) ** 2)
    return np.asarray(products / max(products[0], 1e-300))
