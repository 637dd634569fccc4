"""The strength that a pair needs before its default p-value can be under a given level.

Both fitted laws bound p from below, and ties only raise it.
"""

import functools
import math

import numpy as np

from . import summary as s
from .compiler import Indices, Matrix, Stack, Vector, helper, kernel
from .pvalues import SPECTRUM_ABOVE_ROWS, null_moments
from .simd import to_bits
from .tails import MIN_SKEWNESS

# Skewness is binned by its leading bits: eight bins for each power of two from 2⁻⁷ on.
_BIN_SHIFT, _FIRST_BIN, _BINS = 49, (1023 - 7) * 8, 24 * 8


def needed_strengths(summaries: Stack, xs: Indices, ys: Indices, log_level: float) -> Matrix:
    out = np.empty((len(xs), len(ys)))
    rounded = 2.0 ** (math.floor(64 * math.log2(min(-log_level, 690))) / 64)
    _needed(summaries, xs, ys, _pearson_floors(rounded), -log_level, out)
    return out


@functools.lru_cache(maxsize=256)
def _pearson_floors(surprise: float) -> Vector:
    """Return, for each bin of skewness, a z below which Pearson III gives p > exp(−surprise)."""
    from scipy.special import gammainccinv

    edges = ((np.arange(_BINS + 1) + _FIRST_BIN) << _BIN_SHIFT).view(np.float64)
    root = 2 / np.maximum(edges, MIN_SKEWNESS)
    z = gammainccinv(root * root, math.exp(-surprise)) / root - root
    # While positive, that quantile rises and then falls with the skewness.
    floors = np.minimum(z[:-1], z[1:]) * (1 - 1e-6)
    return np.append(np.where(floors > 0.01, floors, -np.inf), -np.inf)


@kernel
def _needed(
    summaries: Stack, xs: Indices, ys: Indices, floors: Vector, surprise: float, out: Matrix
) -> None:
    for i in range(xs.size):
        for j in range(ys.size):
            deviation, skewness, rows = null_moments(summaries, xs[i], ys[j])
            leading = np.int64(to_bits(max(skewness, MIN_SKEWNESS)) >> np.uint64(_BIN_SHIFT))
            z = floors[min(int(leading) - _FIRST_BIN, _BINS)]
            if surprise > 30 and rows > SPECTRUM_ABOVE_ROWS + 0.5:
                z = max(z, _spectrum_floor(summaries, xs[i], ys[j], surprise))
            out[i, j] = z * deviation if deviation > 0 else math.inf


@helper
def _spectrum_floor(summaries: Stack, x: int, y: int, surprise: float) -> float:
    """With the largest weight 1, that term alone gives −log p ≤ (z·sd + 1)/2 + a log factor."""
    largest = squares = mean = 0.0
    for group in range(len(summaries)):
        a, b = summaries[group, x], summaries[group, y]
        if a[s.NORM] * b[s.NORM] > 0:
            share = 1 / (a[s.ROWS] * a[s.ROWS])
            scale, traces = a[s.NORM] * b[s.NORM] * share, a[s.TRACE] * b[s.TRACE] * share
            largest = max(largest, scale * a[s.SPECTRUM] * b[s.SPECTRUM])
            x_square = a[s.NORM] * a[s.NORM] + a[s.TRACE] * a[s.TRACE] / (a[s.ROWS] - 1)
            y_square = b[s.NORM] * b[s.NORM] + b[s.TRACE] * b[s.TRACE] / (b[s.ROWS] - 1)
            squares += x_square * y_square * share * share
            mean += traces
    # The exponent of a double gives a logarithm that is cheap and never too small.
    exponent = np.int64(to_bits(4 * surprise + 2 * mean / largest) >> np.uint64(52)) - 1022
    return (2 * (surprise - 0.7 * exponent) - 1) * largest / math.sqrt(2 * squares)
