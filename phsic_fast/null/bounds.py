"""The statistic that a pair needs before its default p-value can be under a given level.

Both fitted distributions bound p from below, and ties only raise it. Evidence is −log p.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ..engine.jit.compiler import Matrix, SingleMatrix, Vector, helper, kernel
from ..engine.jit.simd import to_bits
from ..engine.summaries import GroupSummaries
from .moments import SPECTRUM_ABOVE_ROWS, moment_coefficients
from .tails import MIN_SKEWNESS

# Skewness is binned by its leading bits: eight bins for each power of two from 2⁻⁷ on.
_BIN_SHIFT, _FIRST_BIN, _LAST_BIN = np.array([49, (1023 - 7) * 8, (1023 + 17) * 8], np.uint64)
_LEVEL_SHIFT = 47  # evidences likewise, with 32 bins
_LEAST_EVIDENCE, _MOST_EVIDENCE = 2.0**-7, 690.0  # at the least, no quantile is above −∞


class _Fields(NamedTuple):
    """Fields of summaries as arrays [group, variable], over which a loop can be vectorised."""

    norm: Matrix
    trace: Matrix
    diagonal_squares: Matrix
    trace_cubed: Matrix
    entry_cubes: Matrix
    diagonal_cubes: Matrix
    diagonal_rows: Matrix
    diagonal_form: Matrix
    spectrum: Matrix  # its largest value


def needed_statistics(xs: GroupSummaries, ys: GroupSummaries, log_levels: Any) -> Any:
    """`log_levels` is one level, or a matrix with one for each pair."""
    out = np.empty((xs.shape[1], ys.shape[1]), np.float32)
    fields = _Fields(*(np.atleast_3d(ys[name])[..., 0].copy() for name in _Fields._fields))
    fill_needed(xs, fields, Levels.of(log_levels, ys.shape[1]), out)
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
def fill_needed(xs: GroupSummaries, ys: _Fields, levels: Levels, out: SingleMatrix) -> None:
    sums = np.empty((7, out.shape[1]), np.float64)
    variance, third, floor, rows = sums[0], sums[1], sums[2], sums[3]
    largest, squares, mean = sums[4], sums[5], sums[6]
    for i in range(len(out)):
        for k in range(len(sums)):
            for j in range(out.shape[1]):
                sums[k, j] = 0.0
        for group in range(len(xs)):
            a = xs[group, i]
            if not a.norm:
                continue
            form, share = moment_coefficients(a), 1 / a.rows
            size, leading, trace = (
                a.norm * share,
                a.spectrum[0] * share,
                a.trace * share * share,
            )
            level = 1 / (a.rows - 1)
            square = (size * size + a.trace * trace * level) * share * share
            for j in range(out.shape[1]):
                weight = size * ys.norm[group, j]
                cubic = (
                    form[2] * ys.trace_cubed[group, j]
                    + form[3] * ys.entry_cubes[group, j]
                    + form[4] * ys.diagonal_cubes[group, j]
                )
                cubic += form[5] * ys.diagonal_rows[group, j] + form[6] * ys.diagonal_form[group, j]
                variance[j] += weight * weight * (form[0] + form[1] * ys.diagonal_squares[group, j])
                third[j] += weight * weight * weight * cubic
                floor[j] += weight * weight * share * share
                rows[j] += weight * weight * share
                largest[j] = max(largest[j], weight * leading * ys.spectrum[group, j])
                other = ys.trace[group, j] if weight > 0 else 0.0
                squares[j] += square * (
                    ys.norm[group, j] * ys.norm[group, j] + other * other * level
                )
                mean[j] += trace * other
        evidences = levels.evidences[min(i, len(levels.evidences) - 1)]
        for j in range(out.shape[1]):
            deviation, evidence = math.sqrt(max(variance[j], 0.0)), evidences[j]
            z = least_deviations(levels, evidence, third[j] / (variance[j] * deviation))
            if evidence > 30 and rows[j] > (SPECTRUM_ABOVE_ROWS + 0.51) * floor[j]:
                z = max(z, far_statistic(evidence, largest[j], mean[j]) / math.sqrt(2 * squares[j]))
            out[i, j] = (z - 1e-5) * deviation if variance[j] > 1e-11 * floor[j] else math.inf
