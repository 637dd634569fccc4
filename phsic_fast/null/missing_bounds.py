"""The statistic that a pair with missing values needs, from bounds on its summaries.

It is the reasoning of `bounds`, with an interval in place of each moment.
"""

import math
from typing import Annotated, Any

import numba
import numpy as np
from numpy.typing import NDArray

from ..engine.features.overlap import Overlaps
from ..engine.jit.compiler import Matrix, Vector, helper, kernel
from ..inputs.options import MIN_ROWS
from .bounds import FAR_EVIDENCE, Levels, far_statistic, least_deviations
from .moments import SPECTRUM_ABOVE_ROWS, third_moment_form

# Sums over a pair's groups. Each is a bound, on the side that keeps pruning safe.
MOMENTS = np.dtype(
    [
        ("rows", float),
        ("x_norm", float),  # pooled and squared
        ("y_norm", float),
        ("identity", float),  # these three are those of `pairs.limits`
        ("inflation", float),
        ("shift", float),  # squared
        ("chance", float),  # the statistic at a PHSIC of 0
        ("least_variance", float),
        ("most_variance", float),
        ("least_third", float),
        ("most_third", float),
        ("largest", float),  # weight of the spectrum's distribution
        ("mean", float),  # of that distribution
        ("squares", float),  # of its weights
        ("deficit", float),  # of the exact variance, against twice those squares
        ("surplus", float),  # positive if the groups are large enough for that distribution
    ],
    align=True,
)
Moments = Annotated[NDArray[Any], numba.types.Array(numba.from_dtype(MOMENTS), 2, "C")]

_TOP_ERROR = 0.99  # Lanczos steps may leave a leading eigenvalue a little short


def needed_statistics(moments: Moments, log_levels: Any) -> Matrix:
    out = np.empty(moments.shape)
    _needed(moments, Levels.of(log_levels, moments.shape[1]), out)
    return out


@kernel
def _needed(moments: Moments, levels: Levels, out: Matrix) -> None:
    for i in range(len(out)):
        evidences = levels.evidences[min(i, len(levels.evidences) - 1)]
        for j in range(out.shape[1]):
            pair, evidence, needed = moments[i, j], evidences[j], -math.inf
            if pair.least_variance > 0:
                least, most = math.sqrt(pair.least_variance), math.sqrt(pair.most_variance)
                # The quantile rises and then falls with the skewness.
                low = least_deviations(
                    levels, evidence, pair.least_third / (pair.most_variance * most)
                )
                high = least_deviations(
                    levels, evidence, pair.most_third / (pair.least_variance * least)
                )
                needed = min(low, high) * least
            if evidence > FAR_EVIDENCE and pair.surplus > 0 and pair.deficit < pair.squares:
                far = far_statistic(evidence, pair.largest, pair.mean)
                needed = max(
                    needed, far * math.sqrt(1 - pair.deficit / pair.squares) if far > 0 else needed
                )
            out[i, j] = needed


@kernel
def add_group(
    xs: Overlaps, ys: Overlaps, x_weights: Vector, y_weights: Vector, is_far: bool, moments: Moments
) -> None:
    """`xs` is [x, y], and `ys` is [y, x].

    If the level `is_far`, the third moments are left unbounded, which halves the work.
    """
    for left in range(0, moments.shape[1], 32):  # in strips, since one side is transposed
        for i in range(len(moments)):
            for j in range(left, min(left + 32, moments.shape[1])):
                a, b = xs[i, j], ys[j, i]
                if a.rows >= MIN_ROWS:
                    pair, weight = moments[i, j], x_weights[i] * y_weights[j]
                    _add_pair(a, b, is_far, pair)
                    pair.identity += a.least_trace * b.least_trace / (a.rows * (a.rows - 1))
                    pair.inflation = max(pair.inflation, 1 / (a.rows * weight))
                    pair.shift += weight * a.most_shift * b.most_shift / (a.rows * a.rows)


@helper
def _add_pair(a: Any, b: Any, is_far: bool, pair: Any) -> None:
    n = a.rows
    share, level = 1 / n, 1 / (n - 1)
    a_least, a_most, a_diagonal = _second_order(a, level)
    b_least, b_most, b_diagonal = _second_order(b, level)
    pair.rows += n
    pair.x_norm += a_least * share
    pair.y_norm += b_least * share
    pair.chance += a.least_trace * b.least_trace * share * level * level

    # See `moment_coefficients`, which has these for matrices of unit norm.
    share2, falling = share * share, 1 / (n * (n - 1) * (n - 2) * (n - 3))
    plain, mixed = 2 * (n - 1) * (n - 2) * falling * share2, 2 * n * (n - 1) * falling * share2
    least = max(
        plain * a_least * b_least - mixed * (a_diagonal * b_least + b_diagonal * a_least), 0.0
    )
    most = plain * a_most * b_most + (n + 1) * falling * a_diagonal * b_diagonal
    pair.least_variance += least
    pair.most_variance += most
    low, high = -math.inf, math.inf
    if not is_far or n < 2 * SPECTRUM_ABOVE_ROWS:
        a_spans = _third_order(a, a_most, a_diagonal, share, level)
        b_spans = _third_order(b, b_most, b_diagonal, share, level)
        form, scale = third_moment_form(n), falling * share2 * share / ((n - 4) * (n - 5))
        low = high = 0.0
        for k in range(5):
            for l in range(5):
                ends, weight = _product(a_spans[k], b_spans[l]), scale * form[k][l]
                low += min(weight * ends[0], weight * ends[1])
                high += max(weight * ends[0], weight * ends[1])
    pair.least_third += low
    pair.most_third += high

    small, large = a.least_norm * b.least_norm * share2, a.most_norm * b.most_norm * share2
    pair.largest = max(pair.largest, _TOP_ERROR * a.least_top * b.least_top * share2)
    pair.mean += a.most_trace * b.most_trace * share2
    pair.squares += small * small
    pair.deficit += large * large * max(1 - least / max(2 * small * small, 1e-300), 0.0)
    excess = n - SPECTRUM_ABOVE_ROWS - 0.51
    pair.surplus += (
        excess * share2 * share2 * (a_least * b_least if excess > 0 else a_most * b_most)
    )


@helper
def _second_order(side: Any, level: float) -> tuple[float, float, float]:
    """Bound ‖A₀‖² both ways, and Σd² from above."""
    least = side.least_norm * side.least_norm - side.most_trace * side.most_trace * level
    most = max(side.most_norm * side.most_norm - side.least_trace * side.least_trace * level, 0.0)
    return max(least, 0.0), most, min(side.most_diagonal, most)


@helper
def _third_order(side: Any, most: float, diagonal: float, share: float, level: float) -> Any:
    """Return an interval for each invariant of third order, as the summary lists them.

    A Gaussian's centred entries are at most 2, and the entries' cubes of A have a positive sum.
    """
    trace, norm, root = side.most_trace, math.sqrt(most), math.sqrt(diagonal)
    mean, shift = trace * share, trace * level
    below, above, entry = min(mean, root), min(2.0, root), min(2.5, norm)
    cubes = side.least_cubes - shift * (3 * most + shift * trace)
    return (
        (max(cubes, -most * norm), most * norm),
        (-min(3 * mean * (diagonal + 2 * mean * trace), entry * most), entry * most),
        (-below * diagonal, above * diagonal),
        (-below * most, above * most),
        (-shift * diagonal, norm * diagonal),
    )


@helper
def _product(a: tuple[float, float], b: tuple[float, float]) -> tuple[float, float]:
    """Multiply intervals whose upper ends are not negative."""
    lows = a[0] * b[0]
    crossed = min(a[0] * b[1], a[1] * b[0])
    return min(lows, crossed), max(lows, a[1] * b[1])
