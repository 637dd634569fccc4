"""The statistic that a pair needs before its default p-value can be under a given level.

Both fitted distributions bound p from below, and ties only raise it. Evidence is −log p.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ..engine.devices.device import Device
from ..engine.jit.compiler import Matrix, SingleMatrix, Stack, Vector, elementwise, kernel
from ..engine.jit.scalars import bits_of, select
from ..engine.jit.vectors import add_multiple
from ..engine.summaries import GroupSummaries
from .moments import SPECTRUM_ABOVE_ROWS, moment_coefficients
from .tails import MIN_SKEWNESS

# Skewness is binned by its leading bits: eight bins for each power of two from 2⁻⁷ on.
_BIN_SHIFT, _FIRST_BIN, _LAST_BIN = 49, (1023 - 7) * 8, (1023 + 17) * 8
_LEVEL_SHIFT = 47  # evidence likewise, with 32 bins
_CUBIC = ("trace_cubed", "entry_cubes", "diagonal_cubes", "diagonal_rows", "diagonal_form")
_LEAST_EVIDENCE, _MOST_EVIDENCE = 2.0**-7, 690.0  # at the least, no quantile is above −∞
FAR_EVIDENCE = 30.0

# Each moment of a pair is a sum, over its groups, of some terms of x times those of y. They start
# here for the variance, the third moment, and the others that `fill_needed` names.
STARTS = (0, 2, 7, 8, 9, 10, 11)
LARGEST = STARTS[-1]  # of this last term, the largest over the groups counts


def null_terms(xs: GroupSummaries, ys: GroupSummaries) -> tuple[Stack, Stack]:
    """Return each side's as [group, term, variable]."""
    fill_x_terms(xs, x_terms := np.zeros((len(xs), LARGEST + 1, xs.shape[1])))
    return x_terms, _y_terms(ys)


def needed_statistics(x_terms: Stack, y_terms: Stack, log_levels: Any) -> Any:
    """`log_levels` is one level, or a matrix with one for each pair."""
    out = np.empty((x_terms.shape[2], y_terms.shape[2]), np.float32)
    fill_needed(x_terms, y_terms, Levels.of(log_levels, out.shape[1]), out)
    return out


@kernel
def fill_x_terms(xs: GroupSummaries, out: Stack) -> None:
    for group in range(len(xs)):
        for i in range(xs.shape[1]):
            a, terms = xs[group, i], out[group, :, i]
            if not a.norm:
                continue
            form, share = moment_coefficients(a), 1 / a.rows
            size, trace = a.norm * share, a.trace * share * share
            for k in range(7):
                terms[k] = form[k] * size * size * (size if k >= 2 else 1.0)
            weight = size * size * share * share
            terms[7], terms[8] = 1e-11 * weight, weight * (a.rows - SPECTRUM_ABOVE_ROWS - 0.51)
            terms[9], terms[10] = 2 * (weight + trace * trace / (a.rows - 1)), trace
            terms[LARGEST] = size * a.spectrum[0] * share


def _y_terms(ys: GroupSummaries) -> Stack:
    norms, squares = ys["norm"], np.square(ys["norm"])
    traces = ys["trace"] * (norms > 0)
    terms = [squares, squares * ys["diagonal_squares"]]
    terms += [squares * norms * ys[name] for name in _CUBIC]
    terms += [squares, squares, squares + np.square(traces) / (ys["rows"] - 1), traces]
    return np.stack([*terms, norms * ys["spectrum"][..., 0]], axis=1)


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
        quantiles = np.array(list(map(_pearson_quantiles, edges.tolist())))
        return cls(evidences, quantiles, first)

    def on(self, device: Device) -> "Levels":
        return Levels(device.put(self.evidences), device.put(self.quantiles), self.first_bin)


@functools.lru_cache(maxsize=1024)
def _pearson_quantiles(evidence: float) -> Vector:
    from scipy.special import gammainccinv

    edges = (np.arange(_FIRST_BIN, _LAST_BIN + 1) << _BIN_SHIFT).view(np.float64)
    root = 2 / np.maximum(edges, MIN_SKEWNESS)
    z = gammainccinv(root * root, math.exp(-evidence)) / root - root
    # While positive, that quantile rises and then falls with the skewness.
    quantiles = np.minimum(z[:-1], z[1:]) * (1 - 1e-6)
    return np.append(np.where(quantiles > 0.01, quantiles, -np.inf), -np.inf)


@elementwise
def least_deviations(levels: Levels, evidence: Any, skewness: Any) -> Any:
    row = (bits_of(evidence) >> _LEVEL_SHIFT) - levels.first_bin
    row = np.minimum(np.maximum(row, 0), len(levels.quantiles) - 1)
    column = bits_of(select(skewness > MIN_SKEWNESS, skewness, MIN_SKEWNESS)) >> _BIN_SHIFT
    return levels.quantiles[row, np.minimum(column, _LAST_BIN) - _FIRST_BIN]


@elementwise
def far_statistic(evidence: Any, largest: Any, mean: Any) -> Any:
    """Return how far above its mean the spectrum's sum must be, for far evidence.

    With its largest weight as 1, that term alone gives −log p ≤ (distance + 1)/2 + a log factor.
    """
    # The exponent of a double gives a logarithm that is cheap and never too small.
    exponent = bits_of(2 * evidence + mean / largest) >> 52
    return (2 * evidence - 1 + 1.4 * 1021 - 1.4 * exponent) * largest


@kernel
def fill_needed(xs: Stack, ys: Stack, levels: Levels, out: SingleMatrix) -> None:
    """Terms are [group, term, variable]. Each loop writes one array, or it would not vectorise."""
    width = out.shape[1]
    sums, z = np.empty((len(STARTS), width), np.float64), np.empty(width, np.float64)
    variance, third, floor, surplus = sums[0], sums[1], sums[2], sums[3]
    squares, mean, largest = sums[4], sums[5], sums[6]  # of the spectrum; `squares` is doubled
    for i in range(len(out)):
        for k in range(len(sums)):
            for j in range(width):
                sums[k, j] = 0.0
        for group in range(len(xs)):
            x, y, leading = xs[group, :, i], ys[group], xs[group, LARGEST, i]
            for k in range(len(STARTS) - 1):
                for term in range(STARTS[k], STARTS[k + 1]):
                    add_multiple(sums[k], x[term], y[term])
            for j in range(width):
                largest[j] = max(largest[j], leading * y[LARGEST, j])
        evidences, line = levels.evidences[min(i, len(levels.evidences) - 1)], out[i]
        for j in range(width):
            far = far_statistic(evidences[j], largest[j], mean[j]) / math.sqrt(squares[j])
            z[j] = far if (evidences[j] > FAR_EVIDENCE) & (surplus[j] > 0) else -math.inf
        for j in range(width):
            third[j] /= variance[j] * math.sqrt(abs(variance[j]))
        for j in range(width):
            z[j] = max(least_deviations(levels, evidences[j], third[j]), z[j])
        for j in range(width):
            needed = (z[j] - 1e-5) * math.sqrt(abs(variance[j]))
            line[j] = needed if variance[j] > floor[j] else math.inf
