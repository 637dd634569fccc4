"""The test for waves and small patches: does the level of y change along x, at a fine scale?

A narrow kernel on x needs only a wide one on y, which has one feature that counts. So x is cut into
bins by rank, and y's normal scores are summed in each. The standardised sums are tested in bands of
frequency, as in Neyman's (1937) smooth test, and in short windows. The cost is one pass over the
rows, however fine the scale.
"""

import functools
import math
from typing import Annotated, Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from ..engine.jit.compiler import (
    IndexMatrix,
    Indices,
    Matrix,
    SingleVector,
    Stack,
    Vector,
    WordMatrix,
    helper,
    kernel,
)
from ..engine.jit.lanes import WIDTH, Lanes, Lines, as_bits, clear, in_lanes, load
from ..engine.jit.scalars import select
from ..engine.jit.simd import LANES, set_product
from ..engine.jit.vectors import zero_strips

BINS = 63  # an odd number, so that a reversed column has the same bins
_SLOTS = BINS + 1
FEWEST_BINS, FEWEST_ROWS = 6, 12  # with fewer, the median bandwidth sees all that there is
_BANDS, _FREQUENCIES = 4, 48  # in half periods: 2 to 5, 4 to 11, 8 to 23, and 16 to 47
_WINDOWS = 4  # of 1, 2, 4 and 8 bins
_CLEAR = 2.5  # standard deviations; a lesser excess could not outlast its Bonferroni factor

ByteMatrix = Annotated[NDArray[np.int8], numba.types.Array(numba.types.int8, 2, "C")]
_Two = tuple[Any, Any]


class Binned(NamedTuple):
    bins: ByteMatrix  # [column, row], or −1 where a value is missing
    counts: Indices  # of each column's bins

    def take(self, chosen: Indices | slice) -> "Binned":
        return Binned(self.bins[chosen], self.counts[chosen])

    def waves(self, frequencies: slice) -> Stack:
        """Return cosines of the bins as [column, frequency, row], with 0 where there is none."""
        tables = cosines()[self.counts, frequencies]
        return np.take_along_axis(tables, self.bins[:, None].astype(np.int64), axis=2)


@functools.cache
def cosines() -> Stack:
    """Return an orthonormal basis for each number of bins, as [number, frequency, bin]."""
    count, frequency, at = np.ogrid[: BINS + 1, :_FREQUENCIES, : BINS + 1]
    waves = np.cos(np.pi * frequency * (at + 0.5) / count.clip(1)) * np.sqrt(2 / count.clip(1))
    return np.asarray(waves * (np.maximum(frequency, at) < count))


@kernel
def fill_ranks(values: Matrix, orders: IndexMatrix, ranks: WordMatrix, out: Binned) -> None:
    """Write 2·midrank − 1, or 0 if missing; and bins that hold equally many distinct values."""
    for k in range(len(values)):
        column, order, rows, distinct = values[k], orders[k], 0, 0
        while rows < order.size and not math.isnan(column[order[rows]]):
            distinct += rows == 0 or column[order[rows]] != column[order[rows - 1]]
            rows += 1
        out.counts[k] = min(distinct, BINS)
        start = level = 0
        while start < rows:
            stop, code = start + 1, level
            while stop < rows and column[order[stop]] == column[order[start]]:
                stop += 1
            if distinct > BINS:
                code = BINS // 2 + int(np.rint((2 * level + 1 - distinct) * BINS / (2 * distinct)))
            for at in range(start, stop):
                ranks[k, order[at]], out.bins[k, order[at]] = start + stop, code
            start, level = stop, level + 1
        for at in range(rows, order.size):
            ranks[k, order[at]], out.bins[k, order[at]] = 0, -1


@kernel
def fill_fine_log_pvalues(
    xs: Binned, ys: SingleVector, bounds: Indices, bases: Stack, out: Matrix
) -> None:
    """Test each x against each y, within groups and on the rows that both have.

    `ys` holds panels [row, column] of WIDTH columns, then one of the rest, then WIDTH more cells.
    """
    groups, rows, sizes = bounds.size - 1, xs.bins.shape[1], zero_strips(len(out), _SLOTS)
    for i in range(len(out)):
        for row in range(rows):
            sizes[i, _slot(xs.bins[i], row)] += 1
    room = zero_strips(1, WIDTH * (3 * _SLOTS + 5 * (groups + 2))).reshape(-1, WIDTH)
    sums, variances, rest = room[:_SLOTS], room[_SLOTS : 2 * _SLOTS], room[2 * _SLOTS :]
    pooled, powers, totals, folded = rest[:5], rest[5:10], rest[10:-_SLOTS], rest[-_SLOTS:]
    for left in range(0, out.shape[1], WIDTH):
        panel, width = ys[left * rows :], min(WIDTH, out.shape[1] - left)
        clear(totals)
        for group in range(groups):
            for row in range(bounds[group], bounds[group + 1]):
                _add_powers(in_lanes(totals[5 * group :]), load(panel, row * width), 1.0)
        # Every row then has the same mean and variance.
        is_plain = groups == 1 and not as_bits(in_lanes(totals)[0] < rows) % (1 << width)
        for i in range(len(out)):
            bins, count, cells = xs.bins[i], xs.counts[i], (in_lanes(sums), in_lanes(variances))
            clear(room[: 2 * _SLOTS + 5])
            for group in range(groups):
                start, stop = bounds[group], bounds[group + 1]
                for k in range(5):
                    in_lanes(powers)[k] = in_lanes(totals)[5 * group + k]
                for row in range(start, stop if sizes[i, BINS] else start):
                    if bins[row] < 0:
                        _add_powers(in_lanes(powers), load(panel, row * width), -1.0)
                moments = _pool(in_lanes(powers), in_lanes(pooled))
                if is_plain:
                    _add_complete(bins, sizes[i], panel, width, moments, cells)
                else:
                    _add_present(bins[start:stop], panel[start * width :], width, moments, cells)
            _standardise(*cells, count, in_lanes(pooled))
            _transform(cells[0], count, bases[count], folded, variances)
            in_lanes(pooled)[1] = _widest_window(cells[0], count)
            _fill_least(cells[1], count, pooled, out[i][left : left + width])


@helper
def _slot(bins: Any, row: int) -> int:
    """Missing values go to a bin of their own, which is never read."""
    return int(bins[np.uint64(row)] & BINS)


@helper
def _add_powers(powers: Lines, y: Lanes, sign: float) -> None:
    power, known = select(y == y, sign, 0.0), select(y == y, y, 0.0)
    for k in range(5):
        powers[k] += power
        power *= known


@helper
def _add_complete(
    bins: Any, sizes: Vector, panel: SingleVector, width: int, moments: _Two, cells: _Two
) -> None:
    (mean, variance), (sums, variances) = moments, cells
    for row in range(bins.size):
        sums[_slot(bins, row)] += load(panel, row * width)
    for b in range(BINS):
        sums[b] -= sizes[b] * mean
        variances[b] = sizes[b] * variance


@helper
def _add_present(bins: Any, panel: SingleVector, width: int, moments: _Two, cells: _Two) -> None:
    (mean, variance), (sums, variances) = moments, cells
    for row in range(bins.size):
        y, b = load(panel, row * width), _slot(bins, row)
        sums[b] += select(y == y, y - mean, 0.0)
        variances[b] += select(y == y, variance, 0.0)


@helper
def _pool(powers: Lines, pooled: Lines) -> _Two:
    """Return a group's mean and variance, and add its freedom, rows and central sums."""
    rows, first, second, third = powers[0], powers[1], powers[2], powers[3]
    mean = first / np.maximum(rows, 1.0)
    squares = second - mean * first
    varies = select(squares > 1e-9 * (1 + second), 1.0, 0.0)
    pooled[0] += varies * (rows - 1)
    pooled[1] += varies * rows
    pooled[2] += varies * squares
    pooled[3] += varies * (third - mean * (3 * second - 2 * mean * first))
    pooled[4] += varies * (powers[4] - mean * (4 * third - mean * (6 * second - 3 * mean * first)))
    return mean, varies * squares / np.maximum(rows - 1, 1.0)


@helper
def _standardise(sums: Lines, variances: Lines, count: int, pooled: Lines) -> None:
    """Shrink each sum as in Bernstein's inequality, so that rare values that meet count little."""
    second = np.maximum(pooled[2], 1e-9)
    variance, skew = second / np.maximum(pooled[1], 1.0), pooled[3] / second
    tails = np.sqrt(np.maximum(pooled[4] / second - 3 * variance - skew * skew, 0.0))
    above, below = np.maximum(tails + skew, 0.0) / 3, np.maximum(tails - skew, 0.0) / 3
    for b in range(count):
        excess = np.maximum(above * sums[b], -below * sums[b])
        sums[b] /= np.sqrt(variances[b] + excess + 1e-12)


@helper
def _transform(deviates: Lines, count: int, basis: Matrix, folded: Matrix, out: Matrix) -> None:
    """Even cosines are symmetric and odd ones are not, so half of the bins serve either kind."""
    height = min((count + 2 * LANES - 1) // (2 * LANES) * 2 * LANES, _FREQUENCIES)
    for parity in range(2):
        for b in range((count + 1) // 2):
            sign = (1.0 - 2 * parity) * (2 * b + 1 < count)
            in_lanes(folded)[b] = deviates[b] + sign * deviates[count - 1 - b]
        set_product(out[parity:height:2], basis[parity::2], folded, (count + 1) // 2)


@helper
def _widest_window(deviates: Lines, count: int) -> Lanes:
    """Return the largest square of a window's standardised sum. This overwrites `deviates`."""
    largest = 0.0
    for level in range(_WINDOWS):  # each leaves the sums for the next
        step, squares = 1 << level, 0.0
        for b in range(count - step + 1):
            squares = np.maximum(deviates[b] * deviates[b], squares)
            if b + step < count:
                deviates[b] += deviates[b + step]
        largest = np.maximum(squares * (1 / step), largest)
    return largest


@helper
def _fill_least(amplitudes: Lines, count: int, known: Matrix, out: Vector) -> None:
    """Write the log p of the best band or window, with its Bonferroni factor.

    `known` has the degrees of freedom, then the windows' largest square, then room.
    """
    (freedoms, squares, tries), lines = (known[0], known[1], known[2]), in_lanes(known)
    for j in range(out.size):
        out[j], tries[j] = 0.0, 1.0
        if squares[j] > (1 + _CLEAR) ** 2:  # by Mills' ratio
            height = _WINDOWS * count / math.sqrt(squares[j] * math.pi / 2)
            out[j] = math.log(height) - squares[j] / 2
    for band in range(_BANDS):
        low, high = 2 << band, min(6 << band, count)
        if 2 * low >= count:
            break
        size, freedom, total = high - low, lines[0], 0.0
        for k in range(low, high):
            total += amplitudes[k] * amplitudes[k]
        is_tried, excess = 2 * freedom >= 3 * size, np.maximum(total - size, 0.0)
        lines[1], lines[2] = total, lines[2] + select(is_tried, 1.0, 0.0)
        is_clear = excess * excess * (freedom + 2) > 2 * _CLEAR**2 * size * (freedom - size)
        flags = as_bits(is_tried & is_clear)
        for j in range(out.size if flags else 0):
            if flags >> j & 1:
                tail = _log_beta_tail(squares[j] / freedoms[j], size / 2, (freedoms[j] - size) / 2)
                out[j] = min(out[j], tail)
    for j in range(out.size):
        is_found = out[j] < 0 and freedoms[j] >= FEWEST_ROWS - 1
        out[j] = min(out[j] + math.log(tries[j]), 0.0) if is_found else 0.0


@helper
def _log_beta_tail(x: float, a: float, b: float) -> float:
    """Bound it closely from above, beyond the mode: the log of the density is concave."""
    x = min(x, 1 - 1e-9)
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    slope = (b - 1) * x - (a - 1) * (1 - x)
    return a * math.log(x) + b * math.log1p(-x) - log_beta - math.log(slope)
