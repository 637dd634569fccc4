"""The times of the rows, and the autocovariances along them."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ...engine.jit.compiler import Flags, IndexMatrix, Indices, Matrix, Stack, Vector
from ...runtime.workers import spans

_TRANSFORMED_CELLS = 1 << 15  # at once
_UNEVEN = 0.75  # the deviation of steps, over their mean; working days have less
_PACES = np.array([0.25, 1.0, 4.0])  # of a typical step
_LEAST_PAIRS = 0.25  # of those at lag 0: the longest lags are too noisy to be scaled up in full
_FEWEST_SEASONS, _LONGEST_SEASON, _CLEAR = 4, 400, 3.0  # the last is in standard errors
_ALIGNED = 1.2  # the χ² of two waves in phase


class _Bucket(NamedTuple):
    """Groups of like length, as [group, position]."""

    rows: IndexMatrix
    is_row: Any


class Timeline:
    """`times` ascend within each group; None numbers each group's rows.

    `caution` is the share of the allowance for fixed patterns that a single group gets.
    """

    def __init__(self, bounds: Indices, times: Vector | None, caution: float = 1.0) -> None:
        self.bounds, self.sizes, self.rows = bounds, np.diff(bounds), int(bounds[-1])
        self.positions = np.arange(self.rows) - np.repeat(bounds[:-1], self.sizes)
        self.times = self.positions.astype(np.float64) if times is None else times
        self.steps = np.diff(self.times)[self.positions[1:] > 0]
        rises = self.steps[self.steps > 0]
        self.step = float(np.median(rises)) if len(rises) else 1.0
        self.lengths = np.repeat(self.sizes, self.sizes)  # of each row's group
        self._caution = caution

    @functools.cached_property
    def _buckets(self) -> list[_Bucket]:
        classes, buckets = np.ceil(np.log2(self.sizes)), []
        for length in np.unique(classes):
            starts, sizes = self.bounds[:-1][classes == length], self.sizes[classes == length]
            offsets = np.arange(sizes.max())
            is_row = offsets < sizes[:, None]
            buckets.append(_Bucket((starts[:, None] + offsets) * is_row, is_row))
        return buckets

    def lagged_sums(self, features: Matrix, starts: Flags | None = None) -> Matrix:
        """Return Σₜ f[t]·f[t + h] of each group, at the place of its row h. t may be `starts`."""
        if len(self.sizes) == 1:
            return np.asarray(lagged_sums(features, starts))
        out = np.empty(features.shape)
        for rows, is_row in self._buckets:
            sums = lagged_sums(features[:, rows] * is_row, None if starts is None else starts[rows])
            out[:, rows[is_row]] = sums[:, is_row]
        return out

    def by_lag(self, sums: Matrix) -> Matrix:
        """Add up the groups of `lagged_sums`."""
        return sums if len(self.sizes) == 1 else sums_by(self.positions, sums)

    def by_moment(self, features: Matrix) -> Matrix:
        """Add up the rows of each distinct time."""
        return sums_by(self.moments, features)

    @property
    def width(self) -> int:
        """The length of a row of `autocovariances`."""
        return len(self._paces) * self.rows + (len(self._crowds) if len(self.sizes) > 1 else 0)

    @functools.cached_property
    def _paces(self) -> list[tuple[Flags | None, Vector]]:
        """Class the rows by their next step, since close rows are more alike in every column.

        Each class comes with the weights of its `lagged_sums`.
        """
        classes: list[Flags | None] = [None]
        if self.steps.std() > _UNEVEN * self.steps.mean():
            steps = np.full(self.rows, self.step)
            steps[self.positions < self.lengths - 1] = self.steps
            paces = np.digitize(steps, np.sqrt(self.step * self.steps.mean()) * _PACES)
            classes = [paces == pace for pace in np.unique(paces)]
        paces_with_weights = []
        for starts in classes:
            (pairs,) = self.lagged_sums(np.ones((1, self.rows)), starts)
            least = _LEAST_PAIRS * np.repeat(pairs[self.bounds[:-1]], self.sizes)
            weights = _lag_weights(self._caution * self.positions / self.lengths) / pairs.clip(
                least.clip(1)
            )
            paces_with_weights.append((starts, np.sqrt(weights)))
        return paces_with_weights

    def autocovariances(self, features: Matrix) -> Matrix:
        """Return rows whose dot products are Bartlett's sum beyond lag 0.

        All lags count, with no window, so a trend or a season is worth only a few rows.
        """
        sums = [self.lagged_sums(features, starts) for starts, _ in self._paces]
        parts = [part * weights for part, (_, weights) in zip(sums, self._paces, strict=True)]
        if len(self.sizes) > 1:
            parts.append(self._pooled_autocovariances(features))
        rows = np.hstack(parts)
        # Two sharp seasons line up in all their harmonics at once, and so count as one wave.
        seasons = self._seasons(self.by_lag(functools.reduce(np.add, sums)))
        lengths = np.sqrt(_ALIGNED * np.einsum("kt,kt->k", rows, rows)).clip(1e-150)
        rows *= (seasons / lengths).clip(1)[:, None]
        return rows

    @functools.cached_property
    def _combs(self) -> tuple[Any, Vector]:
        """The sparse matrix that averages each period's long multiples, and its errors in noise."""
        from scipy.sparse import csr_array

        (pairs,) = self.by_lag(self.lagged_sums(np.ones((1, self.rows)))).round()
        first = len(pairs) // _FEWEST_SEASONS
        periods = range(1, max(min(first, _LONGEST_SEASON), 2) + 1)
        combs = [np.arange(-(-max(first, 1) // p) * p, len(pairs) // 2 + 1, p) for p in periods]
        sizes, totals = list(map(len, combs)), np.array([pairs[lags].sum() for lags in combs])
        places = np.concatenate(combs), np.cumsum([0, *sizes])
        weights = np.repeat(self.rows / totals.clip(1), sizes)
        return csr_array((weights, *places), (len(combs), len(pairs))), totals.clip(1) ** -0.5

    def _seasons(self, sums: Matrix) -> Vector:
        """Return the sum of squares of each feature's pattern that repeats, if that is clear."""
        combs, errors = self._combs
        squares = combs @ sums.T
        squares -= squares[0].clip(0)  # what lasts at every lag is a level, as of a subject
        first = np.square(sums[:, 1] / sums[:, 0].clip(1e-300)).clip(max=0.99)
        by_chance = np.outer(errors, sums[:, 0] * np.sqrt((1 + first) / (1 - first)))  # Bartlett's
        return np.asarray((squares * (squares > _CLEAR * by_chance)).max(axis=0))

    def decorrelated(self, features: Stack) -> Stack:
        """Rotate each variable's features to the axes of Σ C(h)·C(h)ᵀ, over its autocovariances.

        The null takes products of features as uncorrelated, which they are not if one pattern in
        time, such as a weekend, is spread over several.
        """
        parts = [
            (features[:, :, rows] * is_row, is_row.sum(axis=1)) for rows, is_row in self._buckets
        ]
        if len(self.sizes) > 1:
            total = self.by_moment(features.reshape(-1, self.rows))
            parts.append((total.reshape(*features.shape[:2], 1, -1), self._crowds[:1]))
        products = np.zeros((len(features), features.shape[1], features.shape[1]))
        for series, rows in parts:
            spectrum = np.fft.rfft(series, _padded(series.shape[-1]))
            power = (np.square(spectrum.real) + np.square(spectrum.imag)).sum(axis=1, keepdims=True)
            spectrum *= np.sqrt(power / (rows[:, None] * spectrum.shape[-1]))
            flat = np.ascontiguousarray(spectrum).view(np.float64).reshape(*features.shape[:2], -1)
            products += flat @ flat.mT
        sizes, rotations = np.linalg.eigh(products)
        is_real = sizes > 1e-12 * sizes[:, -1:]
        return np.asarray((rotations * is_real[:, None]).mT[:, ::-1].copy() @ features)

    @functools.cached_property
    def moments(self) -> Indices:
        return np.unique(self.times, return_inverse=True)[1]

    @functools.cached_property
    def _crowds(self) -> Vector:
        """The pairs of rows, of any groups, at each lag."""
        return np.asarray(lagged_sums(np.bincount(self.moments)[None] * 1.0)[0])

    def _pooled_autocovariances(self, features: Matrix) -> Matrix:
        """Do the same for the sum of all groups, so that a trend in all counts as one trend."""
        sums, crowds = lagged_sums(self.by_moment(features)), self._crowds
        sums[:, 0] -= np.einsum("kt,kt->k", features, features)
        weights = _lag_weights(np.arange(len(crowds)) / len(crowds)) / np.maximum(
            crowds, _LEAST_PAIRS * crowds[0]
        )
        weights[0] = 1 / max(crowds[0] - self.rows, 1.0)
        return np.asarray(sums * np.sqrt(weights))


def _lag_weights(shares: Vector) -> Vector:
    """Weigh a lag and its negative, by the share of the series that they span.

    Only fixed patterns last for long lags. Two of those line up more often than a χ² would say.
    """
    return np.asarray(2 * (shares > 0) * (1 + 2 * shares))


def _padded(length: int) -> int:
    from scipy.fft import next_fast_len

    return int(next_fast_len(2 * length - 1, real=True))


def lagged_sums(series: Any, starts: Flags | None = None) -> Any:
    """Return Σₜ f[t]·f[t + h] for each h ≥ 0, along the last axis."""
    out, length = np.empty(series.shape), series.shape[-1]
    padded = _padded(length)
    for part in spans(len(series), max(_TRANSFORMED_CELLS * len(series) // max(series.size, 1), 1)):
        later = np.fft.rfft(series[part], padded)
        earlier = later if starts is None else np.fft.rfft(series[part] * starts, padded)
        out[part] = np.fft.irfft(earlier.conj() * later, padded)[..., :length]
    return out


def sums_by(codes: Indices, values: Matrix) -> Matrix:
    sums = [np.bincount(codes, own) for own in values]
    return np.reshape(sums, (len(values), codes.max() + 1))
