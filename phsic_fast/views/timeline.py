"""Rows in time order, in which each group is a series, and the autocovariances along them."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ..engine.jit.compiler import IndexMatrix, Indices, Matrix, Vector
from ..inputs.groups import Groups
from ..inputs.times import TimeOrder
from ..null.score import NARROWING
from ..runtime.workers import spans

_TRANSFORMED_CELLS = 1 << 18  # at once
_MOST_RUNGS = 10
_LEAST_PAIRS = 0.25  # of those at lag 0: the longest lags are too noisy to be scaled up in full


class _Bucket(NamedTuple):
    """Groups of like length, as [group, position]."""

    rows: IndexMatrix
    is_row: Any


class Timeline:
    """`times` ascend within each group; None numbers each group's rows."""

    def __init__(self, bounds: Indices, times: Vector | None) -> None:
        self.bounds, self.sizes, self.rows = bounds, np.diff(bounds), int(bounds[-1])
        self.positions = np.arange(self.rows) - np.repeat(bounds[:-1], self.sizes)
        self.times = self.positions.astype(np.float64) if times is None else times
        self.steps = np.diff(self.times)[self.positions[1:] > 0]
        rises = self.steps[self.steps > 0]
        self.step = float(np.median(rises)) if len(rises) else 1.0
        self.lengths = np.repeat(self.sizes, self.sizes)  # of each row's group

    @classmethod
    def of(cls, order: TimeOrder, groups: Groups) -> "Timeline":
        return cls(
            np.array(groups.bounds), None if order.times is None else order.times[groups.rows]
        )

    @functools.cached_property
    def rungs(self) -> int:
        """How many bandwidths take the time itself from its median distance to about one step."""
        low, high = np.quantile(self.times, [0.25, 0.75])
        steps = max(0.6 * (high - low) / self.step, 1.0)
        return min(1 + int(math.log(steps, NARROWING)), _MOST_RUNGS)

    @functools.cached_property
    def _buckets(self) -> list[_Bucket]:
        classes, buckets = np.ceil(np.log2(self.sizes)), []
        for own in np.unique(classes):
            starts, sizes = self.bounds[:-1][classes == own], self.sizes[classes == own]
            offsets = np.arange(sizes.max())
            is_row = offsets < sizes[:, None]
            buckets.append(_Bucket((starts[:, None] + offsets) * is_row, is_row))
        return buckets

    def lagged_sums(self, features: Matrix) -> Matrix:
        """Return Σₜ f[t]·f[t + h] of each group, at the place of its row h."""
        if len(self.sizes) == 1:
            return np.asarray(_lagged_sums(features))
        out = np.empty(features.shape)
        for rows, is_row in self._buckets:
            out[:, rows[is_row]] = _lagged_sums(features[:, rows] * is_row)[:, is_row]
        return out

    def by_lag(self, sums: Matrix) -> Matrix:
        """Add up the groups of `lagged_sums`."""
        return sums if len(self.sizes) == 1 else _sums_by(self.positions, sums)

    @property
    def width(self) -> int:
        """The length of a row of `extras`."""
        return self.rows + (len(self._crowds) if len(self.sizes) > 1 else 0)

    def extras(self, features: Matrix) -> Matrix:
        """Return rows whose dot products are Bartlett's sum beyond lag 0.

        All lags count, with no window, so a trend or a season is worth only a few rows.
        """
        pairs = np.maximum(self.lengths - self.positions, _LEAST_PAIRS * self.lengths)
        own = self.lagged_sums(features) * np.sqrt(2 * (self.positions > 0) / pairs)
        return own if len(self.sizes) == 1 else np.hstack([own, self._shared_extras(features)])

    @functools.cached_property
    def _moments(self) -> Indices:
        return np.unique(self.times, return_inverse=True)[1]

    @functools.cached_property
    def _crowds(self) -> Vector:
        """The pairs of rows, of any groups, at each lag."""
        return np.asarray(_lagged_sums(np.bincount(self._moments)[None] * 1.0)[0])

    def _shared_extras(self, features: Matrix) -> Matrix:
        """Do the same for the sum of all groups, so that a trend in all counts as one trend."""
        sums, crowds = _lagged_sums(_sums_by(self._moments, features)), self._crowds
        sums[:, 0] -= np.einsum("kt,kt->k", features, features)
        weights = 2 / np.maximum(crowds, _LEAST_PAIRS * crowds[0])
        weights[0] = 1 / max(crowds[0] - self.rows, 1.0)
        return np.asarray(sums * np.sqrt(weights))


def _lagged_sums(series: Any) -> Any:
    from scipy import fft

    out, length = np.empty(series.shape), series.shape[-1]
    padded = fft.next_fast_len(2 * length - 1, real=True)
    for part in spans(len(series), max(_TRANSFORMED_CELLS * len(series) // max(series.size, 1), 1)):
        spectrum = fft.rfft(series[part], padded)
        power = np.square(spectrum.real) + np.square(spectrum.imag)
        out[part] = fft.irfft(power, padded)[..., :length]
    return out


def _sums_by(codes: Indices, values: Matrix) -> Matrix:
    sums = [np.bincount(codes, own) for own in values]
    return np.reshape(sums, (len(values), codes.max() + 1))
