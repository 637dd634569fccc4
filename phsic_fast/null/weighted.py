"""The null for rows that are not exchangeable, from a few features of each variable.

Under independence, each sum Σₜ f(xₜ)·g(yₜ) has a mean of zero and a variance that factorises: for
series it is Bartlett's (1935) sum over both autocovariances. Their squares add up to a weighted χ².
Each weight is raised to what the pair's own rows show, which covers rare coincidences and a
spread that both variables share. A term shrinks if its rows vary more than that; see `sandwich`.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..engine.jit.compiler import (
    IndexMatrix,
    Indices,
    Matrix,
    SingleMatrix,
    SingleVector,
    Vector,
    helper,
    kernel,
)
from ..engine.variable import MIN_ROWS
from .sandwich import raise_to_clusters, raise_to_windows, sum_by_cluster
from .tails import log_spectrum_tail

MAX_FEATURES = 24
ANY_LAG = 1 << 40
LOG_P, LAG, EXCESS, NORMS, ROWS = range(5)  # the columns that `fill_comparisons` writes
_CHECKED_BELOW = math.log(0.3)  # clusters and windows only raise p, so a larger one needs none


class FeatureSet(NamedTuple):
    """A few features of some variables. The fields from `ranges` on have an item for each.

    A variable's features are 0 where it is missing, and their squares add up to 1.
    """

    features: SingleMatrix  # [feature, place]
    covariances: SingleMatrix  # the dot product for two features adds to the variance of their sum
    directional: SingleMatrix  # or that of these, if it is larger
    biases: SingleMatrix  # and that of these is what a regression may have left in it
    sizes: Vector  # each feature's sum of squares
    ranges: IndexMatrix  # the variable's first feature, and the one after its last
    present: SingleMatrix  # [variable, place]: 1 or 0
    totals: Vector  # the sum of squares that was divided out
    norms: Vector  # ‖FᵀF‖

    def take(self, chosen: Any) -> "FeatureSet":
        return FeatureSet(*self[:5], *(field[chosen] for field in self[5:]))

    @classmethod
    def join(cls, parts: Sequence["FeatureSet"]) -> "FeatureSet":
        if len(parts) == 1:
            return parts[0]
        offsets = np.cumsum([0, *(len(part.sizes) for part in parts)])
        moved = (p._replace(ranges=p.ranges + at) for p, at in zip(parts, offsets, strict=False))
        return cls(*map(np.concatenate, zip(*moved, strict=True)))


class Places(NamedTuple):
    """How the rows lie in a set. Groups are `lags` empty places apart, so no shift mixes them."""

    bounds: Indices  # where each group starts, and where the last ends
    rows: int
    freedom: int  # the degrees of freedom that centring or a regression leaves
    lags: int
    # These are a `RowStructure`'s. If it is stationary, there are no cells.
    cells: Indices  # of each place
    clusters: IndexMatrix  # [way, place]
    windows: SingleMatrix  # [window, place]


@kernel
def fill_comparisons(
    xs: FeatureSet, ys: FeatureSet, places: Places, pairs: IndexMatrix, lags: Indices, out: Matrix
) -> None:
    """Compare each pair at its lag, or if that is ANY_LAG at the one with the largest statistic."""
    terms = MAX_FEATURES * MAX_FEATURES
    sums, weights = np.empty(terms, np.float64), np.empty(terms, np.float64)
    biases = np.empty(terms, np.float64)
    room, means = np.ones((2, terms), np.float64), np.empty(MAX_FEATURES, np.float64)
    shown, terms_room = np.empty(terms, np.float64), np.empty(xs.present.shape[1], np.float32)
    clusters = 0
    for codes in (places.clusters.ravel(), places.cells):
        for code in codes:
            clusters = max(clusters, int(code) + 1)
    by_cluster = np.empty((3 + MAX_FEATURES, clusters), np.float64)
    for k in range(len(pairs)):
        a, b = xs.ranges[pairs[k, 0]], ys.ranges[pairs[k, 1]]
        f, g = xs.features[a[0] : a[1]], ys.features[b[0] : b[1]]
        u, v = xs.present[pairs[k, 0]], ys.present[pairs[k, 1]]
        lag = _best_lag(f, g, places.lags) if lags[k] == ANY_LAG else lags[k]
        shared, x_rows, y_rows = _product(u, v, lag), _product(u, u, 0), _product(v, v, 0)
        out[k, LAG], out[k, ROWS] = lag, shared
        out[k, LOG_P] = out[k, EXCESS] = out[k, NORMS] = 0.0
        if shared < MIN_ROWS or not len(f) * len(g):
            continue
        share, count = shared * places.rows / (x_rows * y_rows), 0
        chance, overlap = 0.0, 1.0
        if places.cells.size and max(x_rows, y_rows) < places.rows:
            overlap = _overlap(u, v, lag, places.cells, by_cluster)
        for i in range(len(f)):
            for j in range(len(g)):
                size = xs.sizes[a[0] + i] * ys.sizes[b[0] + j]
                sums[count], observed = _moments(f[i], g[j], lag)
                extra = max(
                    _product(xs.covariances[a[0] + i], ys.covariances[b[0] + j], 0),
                    _product(xs.directional[a[0] + i], ys.directional[b[0] + j], 0),
                    0.0,
                )
                plain, spread = size / places.freedom, max(share, places.rows * observed / size)
                if not places.cells.size:
                    weights[count] = (plain + extra) * spread
                else:
                    weights[count] = max(plain * max(share, 1.0) + extra * overlap, plain * spread)
                biases[count] = _product(xs.biases[a[0] + i], ys.biases[b[0] + j], 0)
                chance += observed
                count += 1
        whole, statistic = _squares(sums[:count], biases)
        if max(x_rows, y_rows) < places.rows:
            _recentre(f, g, u, v, places.bounds, lag, sums, means)
            centred = _squares(sums[:count], biases)
            whole, statistic = min(whole, centred[0]), min(statistic, centred[1])
        out[k, LOG_P] = _log_pvalue(statistic, weights[:count], room)
        if out[k, LOG_P] < _CHECKED_BELOW and len(places.clusters) + len(places.windows):
            for term in range(count):
                shown[term] = weights[term]
            for codes in places.clusters:
                raise_to_clusters(f, g, lag, codes, by_cluster, weights, shown)
            raise_to_windows(f, g, u, v, lag, places.windows, terms_room, weights, shown)
            shrunk = 0.0
            for term in range(count):
                beyond = max(abs(sums[term]) - biases[term], 0.0)
                shrunk += beyond * beyond * weights[term] / shown[term]
            out[k, LOG_P] = _log_pvalue(min(statistic, shrunk), weights[:count], room)
        out[k, EXCESS] = whole - chance * places.rows / places.freedom
        norms = xs.norms[pairs[k, 0]] * ys.norms[pairs[k, 1]]
        out[k, NORMS] = norms * shared * share / places.rows


@helper
def _overlap(u: SingleVector, v: SingleVector, lag: int, cells: Indices, room: Matrix) -> float:
    """Return the factor on the variance of cells whose rows both variables miss together."""
    both, x_rows, y_rows, sizes = room[0], room[1], room[2], room[3]
    sum_by_cluster(u, v, lag, cells, both)
    sum_by_cluster(u, u, 0, cells, x_rows)
    sum_by_cluster(v, v, 0, cells, y_rows)
    for cell in range(sizes.size):
        sizes[cell] = 1e-9
    for cell in cells:
        sizes[cell] += 1
    observed = by_chance = 1e-9
    for cell in range(sizes.size):
        observed += both[cell] * both[cell]
        by_chance += (x_rows[cell] * y_rows[cell] / sizes[cell]) ** 2
    return max(observed / by_chance, 1.0)


@helper
def _log_pvalue(statistic: float, weights: Vector, room: Matrix) -> float:
    """The second row of `room` holds ones."""
    mean = squares = largest = 0.0
    for weight in weights:
        mean, squares, largest = mean + weight, squares + weight * weight, max(largest, weight)
    for term in range(weights.size):
        room[0, term] = weights[term] / largest
    z = (statistic - mean) / math.sqrt(2 * squares)
    return min(log_spectrum_tail(z, room[0][: weights.size], room[1]), 0.0)


@helper
def _product(f: SingleVector, g: SingleVector, lag: int) -> float:
    """Return Σₜ f[t]·g[t + lag]."""
    a, b, total = f[max(-lag, 0) :], g[max(lag, 0) :], 0.0
    for t in range(min(a.size, b.size)):
        total += np.float64(a[t]) * np.float64(b[t])
    return total


@helper
def _moments(f: SingleVector, g: SingleVector, lag: int) -> tuple[float, float]:
    """Return that sum, and the sum of its terms' squares."""
    a, b, total, squares = f[max(-lag, 0) :], g[max(lag, 0) :], 0.0, 0.0
    for t in range(min(a.size, b.size)):
        term = np.float64(a[t]) * np.float64(b[t])
        total += term
        squares += term * term
    return total, squares


@helper
def _best_lag(f: SingleMatrix, g: SingleMatrix, most: int) -> int:
    """A tie goes to the shortest."""
    best, largest = 0, 0.0
    for step in range(2 * most + 1):
        lag, statistic = (step + 1) // 2 * (1 if step % 2 else -1), 0.0
        for i in range(len(f)):
            for j in range(len(g)):
                statistic += _product(f[i], g[j], lag) ** 2
        if statistic > largest * (1 + 1e-9):
            best, largest = lag, statistic
    return best


@helper
def _recentre(
    f: SingleMatrix,
    g: SingleMatrix,
    u: SingleVector,
    v: SingleVector,
    bounds: Indices,
    lag: int,
    sums: Vector,
    means: Vector,
) -> None:
    """Correct the `sums` as if the features were centred on each group's shared rows."""
    for group in range(bounds.size - 1):
        start, stop = bounds[group], bounds[group + 1]
        shared = max(_product(u[start:stop], v[start:stop], lag), 1.0)
        for j in range(len(g)):
            means[j] = _product(u[start:stop], g[j][start:stop], lag) / shared
        for i in range(len(f)):
            total = _product(f[i][start:stop], v[start:stop], lag)
            for j in range(len(g)):
                sums[i * len(g) + j] -= total * means[j]


@helper
def _squares(sums: Vector, biases: Vector) -> tuple[float, float]:
    """Return the sum of squares as it is, and once each term has lost its bias."""
    whole = beyond = 0.0
    for term in range(sums.size):
        whole += sums[term] * sums[term]
        beyond += max(abs(sums[term]) - biases[term], 0.0) ** 2
    return whole, beyond
