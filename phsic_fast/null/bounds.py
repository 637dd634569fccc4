"""The statistic that a pair needs before its default p-value can be under a given level.

Both fitted distributions bound p from below, and ties only raise it. Evidence is −log p.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ..engine.jit.compiler import Matrix, SingleMatrix, Stack, Vector, helper, kernel
from ..engine.jit.simd import to_bits
from ..engine.jit.vectors import add_multiple
from ..engine.summaries import GroupSummaries
from .moments import SPECTRUM_ABOVE_ROWS, moment_coefficients
from .tails import MIN_SKEWNESS

# Skewness is binned by its leading bits: eight bins for each power of two from 2⁻⁷ on.
_BIN_SHIFT, _FIRST_BIN, _LAST_BIN = np.array([49, (1023 - 7) * 8, (1023 + 17) * 8], np.uint64)
_LEVEL_SHIFT = 47  # evidence likewise, with 32 bins
_CUBIC = ("trace_cubed", "entry_cubes", "diagonal_cubes", "diagonal_rows", "diagonal_form")
_LEAST_EVIDENCE, _MOST_EVIDENCE = 2.0**-7, 690.0  # at the least, no quantile is above −∞


def needed_statistics(xs: GroupSummaries, ys: GroupSummaries, log_levels: Any) -> Any:
    """`log_levels` is one level, or a matrix with one for each pair."""
    norms, squares = ys["norm"], np.square(ys["norm"])
    traces = ys["trace"] * (norms > 0)
    terms = [
        squares,
        squares * ys["diagonal_squares"],
        *(squares * norms * ys[name] for name in _CUBIC),
    ]
    terms += [
        squares + np.square(traces) / (ys["rows"] - 1),
        traces,
        norms * ys["spectrum"][..., 0],
    ]
    out = np.empty((xs.shape[1], ys.shape[1]), np.float32)
    fill_needed(xs, np.stack(terms, axis=1), Levels.of(log_levels, ys.shape[1]), out)
    return out


class Levels(NamedTuple):
    evidences: Matrix  # −log p [x, y]; one row may serve every x
    quantiles: Matrix  # z [bin of evidence, bin of skewness], below which Pearson III gives more
    first_bin: int

    @classmethod
    def of(cls, log_levels: Any, width: int) -> "Levels":
        evidences = (
            np.negative(log_levels) if np.ndim(log_levels) else np.full((1, width), -log_levels)
        )
        ends = np.clip([evidences.min(), evidences.max()], _LEAST_EVIDENCE, _MOST_EVIDENCE)
        first, last = (ends.view(np.int64) >> _LEVEL_SHIFT).tolist()
        edges = (np.arange(first, last + 1) << _LEVEL_SHIFT).view(np.float64)
        return cls(evidences, np.array(list(map(_pearson_quantiles, edges.tolist()))), first)


@functools.lru_cache(maxsize=1024)
def _pearson_quantiles(evidence: float) -> Vector:
    from scipy.special import gammainccinv

    edges = (np.arange(_FIRST_BIN, _LAST_BIN + 1, dtype=np.uint64) << _BIN_SHIFT).view(np.float64)
    root = 2 / np.maximum(edges, MIN_SKEWNESS)
    z = gammainccinv(root * root, math.exp(-evidence)) / root - root
    # While positive, that quantile rises and then falls with the skewness.
    quantiles = np.minimum(z[:-1], z[1:]) * (1 - 1e-6)
    return np.append(np.where(quantiles > 0.01, quantiles, -np.inf), -np.inf)


@helper
def least_deviations(levels: Levels, evidence: float, skewness: float) -> float:
    level: Any = np.int64(to_bits(max(_LEAST_EVIDENCE, evidence))) >> _LEVEL_SHIFT
    row, bits = (
        min(level - levels.first_bin, len(levels.quantiles) - 1),
        to_bits(max(MIN_SKEWNESS, skewness)),
    )
    return float(levels.quantiles[row, min(bits >> _BIN_SHIFT, _LAST_BIN) - _FIRST_BIN])


@helper
def far_statistic(evidence: float, largest: float, mean: float) -> float:
    """Return how far above its mean the spectrum's sum must be, for evidence over 30.

    With its largest weight as 1, that term alone gives −log p ≤ (distance + 1)/2 + a log factor.
    """
    # The exponent of a double gives a logarithm that is cheap and never too small.
    exponent = np.int64(to_bits(4 * evidence + 2 * mean / largest) >> np.uint64(52)) - 1022
    return float((2 * (evidence - 0.7 * exponent) - 1) * largest)


@kernel
def fill_needed(xs: GroupSummaries, ys: Stack, levels: Levels, out: SingleMatrix) -> None:
    """`ys` is [group, term, variable]. Each loop writes one array, or it would not vectorise."""
    width = out.shape[1]
    sums, z = np.empty((7, width), np.float64), np.empty(width, np.float64)
    variance, third, floor, surplus = sums[0], sums[1], sums[2], sums[3]
    squares, mean, largest = sums[4], sums[5], sums[6]
    for i in range(len(out)):
        for k in range(len(sums)):
            for j in range(width):
                sums[k, j] = 0.0
        for group in range(len(xs)):
            a, y = xs[group, i], ys[group]
            if not a.norm:
                continue
            form, share = moment_coefficients(a), 1 / a.rows
            size, trace = a.norm * share, a.trace * share * share
            for j in range(width):
                variance[j] += size * size * (form[0] * y[0, j] + form[1] * y[1, j])
            for j in range(width):
                cubic = form[2] * y[2, j] + form[3] * y[3, j] + form[4] * y[4, j]
                third[j] += size * size * size * (cubic + form[5] * y[5, j] + form[6] * y[6, j])
            weight = size * size * share * share
            add_multiple(floor, weight, y[0])
            add_multiple(surplus, weight * (a.rows - SPECTRUM_ABOVE_ROWS - 0.51), y[0])
            add_multiple(squares, weight + trace * trace / (a.rows - 1), y[7])
            add_multiple(mean, trace, y[8])
            leading = size * a.spectrum[0] * share
            for j in range(width):
                largest[j] = max(largest[j], leading * y[9, j])
        evidences, line = levels.evidences[min(i, len(levels.evidences) - 1)], out[i]
        for j in range(width):
            far = far_statistic(evidences[j], largest[j], mean[j]) / math.sqrt(2 * squares[j])
            z[j] = far if (evidences[j] > 30) & (surplus[j] > 0) else -math.inf
        for j in range(width):
            third[j] /= variance[j] * math.sqrt(abs(variance[j]))
        for j in range(width):
            z[j] = max(least_deviations(levels, evidences[j], third[j]), z[j])
        for j in range(width):
            needed = (z[j] - 1e-5) * math.sqrt(abs(variance[j]))
            line[j] = needed if variance[j] > 1e-11 * floor[j] else math.inf
