"""Choose a logarithmic scale where a few far values would squeeze the others into a corner."""

from typing import NamedTuple

import numpy as np

from ..engine.jit.compiler import Matrix, Vector

# The share of an axis under which most values call for another scale, alone or beside such an axis.
CRAMPED, CRAMPED_BESIDE = 0.2, 0.5


class LogScales(NamedTuple):
    units: Vector  # from which on a scale would be logarithmic; 0 if none suits
    bulks: Vector  # the share of a linear axis that most distinct values take


def log_scales(ordered: Matrix) -> LogScales:
    """Take sorted columns, as [column, place]."""
    distinct = np.sort(np.where(are_first(ordered), ordered, np.nan), axis=1)
    low, lower, upper, high = quantiles(distinct, [0, 0.1, 0.9, 1])
    sizes = np.sort(np.where(ordered != 0, abs(ordered), np.nan), axis=1)
    small, middle, large = quantiles(sizes, [0.25, 0.5, 1])
    with np.errstate(all="ignore"):
        units, bulks = 10 ** np.floor(np.log10(small)), (upper - lower) / (high - low)
        is_wide = (10 * small < large) & (large < 1e100) & (units >= 1e-100)
        is_vast = large > 100 * middle  # or else the scale would tear a hole around 0
    suits = is_wide & (is_vast | (low >= 0)) & (bulks <= CRAMPED_BESIDE)
    return LogScales(np.where(suits, units, 0.0), bulks)


def are_first(ordered: Matrix) -> Matrix:
    """Mark where each distinct value of some sorted columns begins."""
    marks = ~np.isnan(ordered)
    marks[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
    return marks


def quantiles(ordered: Matrix, shares: list[float]) -> Matrix:
    """Return [share, column] of sorted columns, with NaN last. NumPy's would loop over them."""
    places = np.outer(shares, (np.count_nonzero(~np.isnan(ordered), axis=1) - 1).clip(0))
    every = np.arange(len(ordered))
    below, above = (ordered[every, near(places).astype(np.int64)] for near in (np.floor, np.ceil))
    return np.asarray(np.where(below == above, below, below / 2 + above / 2))
