"""Bound the results of all pairs of two sets of variables, by products in single precision."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..engine.jit.compiler import Indices, Matrix, Stack
from ..null.views import ANY_LAG, Places, View, keep_largest
from ..runtime.workers import Workers, spans
from .adjustment import Adjustment, Views
from .pairs import log_tries, looks, uses_innovations

_ROUNDING = 2e-5  # of a product of two vectors of length 1
_SADDLEPOINT_ERROR = 0.3  # of log p
_CELLS, _MOST_VARIABLES = 1 << 20, 192  # on one side of a product, for each feature


class Floors(NamedTuple):
    log_pvalues: Stack  # [look, x, y], from below
    strength: Matrix  # this and the next from above
    phsic: Matrix
    lags: Any  # [look, x, y]: the best, or ANY_LAG where rounding could decide it


class _Sides(NamedTuple):
    """Some variables of a view, with their features end to end."""

    features: Any
    starts: Indices
    present: Any
    largest: Matrix  # the size of the first feature, as a column
    norms: Matrix
    extras: Any  # [that feature or the sum of all, variable, place]

    @classmethod
    def of(cls, view: View) -> "_Sides":
        counts = np.diff(view.ranges)[:, 0]
        starts = np.append(0, counts.cumsum())
        rows = np.arange(starts[-1]) + np.repeat(view.ranges[:, 0] - starts[:-1], counts)
        sizes = np.zeros((len(counts), 1))
        extras = np.zeros((2, len(counts), view.extras.shape[1]), np.float32)
        for rank in range(counts.max()):
            own = np.flatnonzero(counts > rank)
            at = view.ranges[own, 0] + rank
            extras[1, own] += view.extras[at]
            if not rank:
                sizes[own, 0], extras[0, own] = view.sizes[at], view.extras[at]
        return cls(view.features[rows], starts, view.present, sizes, view.norms[:, None], extras)


def bound_pairs(
    x: Views, y: Views, adjustment: Adjustment, is_symmetric: bool, workers: Workers
) -> Floors:
    """If `is_symmetric`, only the pairs above the diagonal need be right."""
    every, shape = looks(x, y, adjustment), (len(x.has_memory), len(y.has_memory))
    found, lags = np.zeros((len(every), 3, *shape)), np.zeros((len(every), *shape), np.int64)
    is_fresh = uses_innovations(x.has_memory[:, None], y.has_memory, adjustment)
    step = min(max(_CELLS // adjustment.places.rows, 1), _MOST_VARIABLES)
    for look, out, best in zip(every, found, lags, strict=True):
        for down in spans(shape[0] * bool(not look.is_of_innovations or is_fresh.any()), step):
            left = _Sides.of(look.x.take(down))
            for across in spans(shape[1], step)[down.start // step * is_symmetric :]:
                right = _Sides.of(look.y.take(across))
                *out[:, down, across], best[down, across] = _bound(
                    left, right, adjustment.places, workers
                )
        out[0] *= is_fresh | (not look.is_of_innovations)
    log_pvalue = np.minimum(found[:, 0] + log_tries(is_fresh, adjustment), 0.0)
    return Floors(
        log_pvalue, found[0, 1], found[0, 2] * np.outer(x.levels.totals, y.levels.totals), lags
    )


def _bound(x: _Sides, y: _Sides, places: Places, workers: Workers) -> tuple[Any, Any, Any, Any]:
    shape, length = (len(x.present), len(y.present)), x.present.shape[1]
    largest, second, lags = np.zeros(shape), np.zeros(shape), np.zeros(shape, np.int64)
    shared = np.full(shape, np.inf)
    for lag in range(-places.lags, places.lags + 1):
        workers.check()
        a, b = (slice(max(-own, 0), length - max(own, 0)) for own in (lag, -lag))
        products = x.features[:, a] @ y.features[:, b].T
        keep_largest(products, x.starts, y.starts, lag, largest, second, lags)
        np.minimum(shared, x.present[:, a] @ y.present[:, b].T, out=shared)
    root = np.sqrt(largest)
    if places.lags:
        lags[root - np.sqrt(second) <= 2 * _ROUNDING] = ANY_LAG
    statistic, shared = np.square(root + _ROUNDING), shared * (1 - _ROUNDING) + 1e-9
    share = shared * places.rows / np.outer(*(side.present.sum(axis=1).clip(1) for side in (x, y)))

    x_lengths, y_lengths = (np.linalg.norm(side.extras, axis=2)[:, :, None] for side in (x, y))
    extras = (x.extras @ y.extras.mT - _ROUNDING * x_lengths * y_lengths.mT).clip(0)
    first = (x.largest * y.largest.T / places.freedom + extras[0]).clip(1e-100) * share
    mean = (1 / places.freedom + extras[1]) * share
    terms = int(np.diff(x.starts).max() * np.diff(y.starts).max())
    log_pvalue = np.maximum(_one_term(statistic / first), _equal_terms(statistic / mean, terms))
    norms = (x.norms * y.norms.T).clip(1e-100) * shared * share / places.rows
    return log_pvalue - _SADDLEPOINT_ERROR, statistic / norms, statistic / shared**2, lags


def _one_term(ratio: Matrix) -> Matrix:
    """Bound the log tail of χ²₁ by Mills' ratio."""
    return np.asarray(math.log(2 / math.pi) / 2 - ratio / 2 - np.log1p(np.sqrt(ratio)))


def _equal_terms(ratio: Matrix, terms: int) -> Matrix:
    """Beyond twice the mean, equal weights give the lightest tail (Székely and Bakirov 2003)."""
    half = max(terms, 2) / 2
    x = half * np.maximum(ratio, 2.0)
    return np.asarray((half - 1) * np.log(x) - x - math.lgamma(half))
