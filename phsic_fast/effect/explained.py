"""How much of one column's variance another explains, beyond chance, under several fits.

Every fit is a line or a partition of the rows, so one sweep in the explaining column's order serves
them all. The chance part of a fit's sum of squares is exact: its share of the degrees of freedom,
times its design effect where rows come in `clusters`.
"""

import math
from typing import Annotated, Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from ..engine.jit.compiler import (
    Flags,
    IndexMatrix,
    Indices,
    Matrix,
    SingleMatrix,
    SingleVector,
    Stack,
    Vector,
    elementwise,
    helper,
    kernel,
)
from ..engine.jit.lanes import WIDTH, Lanes, Lines, clear, filled, in_lanes, lane_numbers, load
from ..engine.jit.scalars import select
from ..engine.jit.vectors import zero_strips
from ..engine.variable import MIN_ROWS

Orders = Annotated[NDArray[np.uint32], numba.types.Array(numba.types.uint32, 2, "C")]
Cuts = Annotated[NDArray[np.uint8], numba.types.Array(numba.types.uint8, 2, "C")]

# The fits: partitions from the finest on, then a category's levels, then a line.
LEVELS, LINE, FITS = 6, 7, 8
SHARE, DEVIATION, SAFE_SHARE, CHANCE_SHARE, EFFECT, DETAILS = range(6)  # of a fit, in `details`
_BETWEEN, _CHANCE, _TAKEN, _TOTAL, _DOF, _TERMS, _UNEVEN, _SUMS = range(8)  # over groups
NO_STACK = np.empty((0, 0, 0))  # for no design effects, or no details
PARTNERS = WIDTH // 2  # of an x, whose two responses are swept together
_MOST_TAKEN = 0.75  # parts, for each cluster to spare
_FOR_CLUSTERS = 0.75  # more margin, since their effect is estimated and a few of them may rule it
_MARGINS = (2.5, 2.0, 2.0, 2.0, 2.0, 2.0, 1.5, 1.0)  # deviations, for taking the best of many


class Ranked(NamedTuple):
    """Some columns, as [column, place] in the order of their groups and then of their values."""

    orders: Orders  # the row at each place
    cuts: Cuts  # bit k is set where a part of partition k ends; never if it has only one
    lines: SingleMatrix  # the normal score at each place; NaN if it is missing
    responses: SingleMatrix  # for each row, that score and its distance from 0; or a code and 0
    are_codes: Flags
    kurtoses: Vector  # of the responses, beyond a normal's; ties and rare levels make them large
    are_times: Flags  # of the rows, if those are series
    are_copied: Flags
    copies: IndexMatrix  # for each of those columns, the first row that each row copies


@kernel
def fill_explained(
    xs: Ranked,
    ys: Ranked,
    bounds: Indices,
    pairs: IndexMatrix,
    lags: Indices,
    effects: Stack,
    details: Stack,
    out: Vector,
) -> None:
    """Write the largest safe share of y that x explains. `details` may ask for each fit.

    It is quickest if the pairs of one x and one lag come together, and the next x has the same y's.
    """
    rows, first, held = xs.orders.shape[1], 0, pairs[:0]
    room = zero_strips(1, (2 * FITS + 2) * _SUMS * WIDTH).reshape(-1, _SUMS, WIDTH)
    sums, parts, given, detail = room[:FITS], room[FITS : 2 * FITS], room[-2], room[-1]
    counts = np.empty((3, rows), np.float64)
    panel = np.empty(2 * min(PARTNERS, len(pairs)) * rows + WIDTH, np.float32)
    while first < len(pairs):
        x, y, lag = pairs[first, 0], pairs[first, 1], lags[first]
        count = _count_partners(ys, pairs[first:], lags[first:])
        _fill_panel(ys, pairs[first : first + count], held, panel)
        clear(sums)
        for group in range(bounds.size - 1):
            if ys.are_codes[y]:
                _add_codes(xs, x, ys.responses[y], bounds[group:], lag, counts, sums)
            else:
                _add_scores(xs, x, panel, 2 * count, bounds[group:], lag, parts, sums)
        best, of_y, of_x = filled(0.0), filled(1.0), filled(1.0)
        for lane in range(2 * count):
            given[0, lane] = ys.kurtoses[pairs[first + lane // 2, 1]]
        for fit in range(FITS):
            if len(effects):
                for lane in range(2 * count):
                    both = effects[first + lane // 2, lane % 2 * FITS + fit]
                    given[1, lane], given[2, lane] = both[0], both[1]
                of_y, of_x = in_lanes(given)[1], in_lanes(given)[2]
            _describe(in_lanes(sums[fit]), fit, in_lanes(given)[0], of_y, of_x, in_lanes(detail))
            best = np.maximum(in_lanes(detail)[SAFE_SHARE], best)
            for side in range(len(details)):
                for field in range(DETAILS):
                    details[side, fit, field] = detail[field, side]
        in_lanes(given)[0] = best
        for k in range(count):
            out[first + k] = max(given[0, 2 * k], given[0, 2 * k + 1])
        first, held = first + count, pairs[first : first + count]


@helper
def _count_partners(ys: Ranked, pairs: IndexMatrix, lags: Indices) -> int:
    """Count the first pairs that one sweep can serve."""
    for k in range(min(len(pairs), PARTNERS)):
        if pairs[k, 0] != pairs[0, 0] or lags[k] != lags[0] or ys.are_codes[pairs[k, 1]]:
            return max(k, 1)
    return min(len(pairs), PARTNERS)


@helper
def _fill_panel(ys: Ranked, pairs: IndexMatrix, held: IndexMatrix, panel: SingleVector) -> None:
    """Write the partners' responses as [row, response], unless those of the last are `held`."""
    count = np.uint64(len(pairs))
    for k in range(len(pairs)):
        if len(held) != len(pairs) or held[k, 1] != pairs[k, 1]:
            source, target = ys.responses[pairs[k, 1]], panel[2 * k :]
            for row in range(np.uint64(source.size // 2)):
                at, to = row + row, (row + row) * count
                target[to], target[to + np.uint64(1)] = source[at], source[at + np.uint64(1)]


@helper
def _describe(
    sums: Lines, fit: int, kurtosis: Lanes, of_y: Lanes, of_x: Lanes, detail: Lines
) -> None:
    """`of_y` and `of_x` are the fit's design effects, on y and on a function of x itself."""
    taken, dof, total = (
        sums[_TAKEN],
        sums[_DOF],
        sums[_TOTAL],
    )
    raw, chance = sums[_BETWEEN] / total, sums[_CHANCE] / total
    plain = np.minimum((raw - chance) / (1 - chance), 1.0)
    if fit == LEVELS:  # they may be the clusters themselves
        of_y = select(of_x * taken > 0.99 * dof, 1.0, of_y)
    # The signal can be no more clustered than y is.
    of_signal = np.minimum(of_x, 1 + (of_y - 1) / np.maximum(plain, 1e-9))
    left = dof / of_signal - taken
    most = select(of_signal > 1, _MOST_TAKEN * left, dof) if fit < LEVELS else dof
    is_tried = (taken > 0) & (taken < dof) & (left > 0) & (most >= taken)
    share = np.minimum((raw - chance * of_y) / np.maximum(1 - chance * of_signal, 1e-9), plain)
    # Rare values may fill a small part.
    rare = kurtosis * np.maximum(sums[_UNEVEN], 0.0) * of_signal / left
    deviation = np.sqrt((2 * taken * of_signal / sums[_TERMS] + rare) / left)
    noise = np.maximum(of_y / of_signal - share, (1 - share) / of_signal)
    # With few rows to spare, even a perfect fit may be luck.
    luck = 3 * (fit != LINE) * (taken - 1) * of_signal / ((left + 2) * dof)
    margin = _MARGINS[fit] * (1 + _FOR_CLUSTERS * (1 - 1 / of_y))
    safe = share - luck * np.maximum(share, -share) - margin * deviation * noise
    fields = share, deviation * np.maximum(of_y, 1.0) / of_signal, safe, chance * of_y, of_y
    for field in range(DETAILS):
        detail[field] = select(is_tried, fields[field], 0.0)


@helper
def _add(sums: Lines, counts: Any, fit: tuple[Lanes, ...], rows: Lanes, width: float) -> None:
    """Add one group, in the lanes where it `counts`.

    `fit` has its sum of squares, the total, its parameters, and Σ 1/size over its parts.
    """
    between, total, taken, inverses = fit
    uneven = inverses - (taken + 1) * (taken + 1) * (1 / rows)
    chance = total * taken * (1 / (rows - 1))
    terms = between, chance, taken, total, rows - 1, (rows - 1) * width, uneven
    for field in range(_SUMS):
        sums[field] += select(counts, terms[field], 0.0)


@helper
def _add_scores(
    xs: Ranked,
    x: int,
    panel: SingleVector,
    width: int,
    bounds: Indices,
    lag: int,
    parts: Stack,
    sums: Stack,
) -> None:
    """`panel` is [row, `width` responses].

    For each fit, `parts` has two sums at its last cut, then three sums over its parts.
    """
    order, cuts, lines, start, stop = xs.orders[x], xs.cuts[x], xs.lines[x], bounds[0], bounds[1]
    rows = total = squares = line = line_line = along = filled(0.0)
    clear(parts)
    for place in range(np.uint64(start), np.uint64(stop)):
        row, score = int(np.int64(order[place])) + lag, np.float64(lines[place])
        if start <= row < stop and not math.isnan(score):
            y = load(panel, row * width)
            present, y = select(y == y, 1.0, 0.0), select(y == y, y, 0.0)
            rows, total, squares = rows + present, total + y, squares + y * y
            line, line_line = line + present * score, line_line + present * (score * score)
            along += y * score
        ends, fit = np.uint64(cuts[place]), np.uint64(0)
        while ends:
            if ends & np.uint64(1):
                _end_part(in_lanes(parts[fit]), rows, total)
            ends, fit = ends >> np.uint64(1), fit + np.uint64(1)
    level, spread = total * total / rows, line_line - line * line / rows
    counts = (rows >= MIN_ROWS) & (squares - level > 1e-9 * squares)
    for part in range(LINE):
        if cuts[stop - 1] >> part & 1:
            own = in_lanes(parts[part])
            of_fit = own[2] - level, squares - level, own[3] - 1, own[4]
            _add(in_lanes(sums[part]), counts, of_fit, rows, 1.0)
    varies, along = spread > 1e-9 * line_line, along - line * total / rows
    between, taken = select(varies, along * along / spread, 0.0), select(varies, 1.0, 0.0)
    _add(in_lanes(sums[LINE]), counts, (between, squares - level, taken, filled(0.0)), rows, 1.0)


@elementwise
def _end_part(parts: Lines, rows: Lanes, total: Lanes) -> None:
    size, part = rows - parts[0], total - parts[1]
    weight = select(size > 0, 1 / size, 0.0)
    parts[0], parts[1] = rows, total
    parts[2] += part * part * weight
    parts[3] += np.minimum(size, 1.0)
    parts[4] += weight


@helper
def _add_codes(
    xs: Ranked, x: int, y: Vector, bounds: Indices, lag: int, counts: Matrix, sums: Stack
) -> None:
    """Each level's indicator is scaled by its size, so a rare one counts as a common one does."""
    order, cuts, lines, start, stop = xs.orders[x], xs.cuts[x], xs.lines[x], bounds[0], bounds[1]
    sizes, within, seen_in = counts[0], counts[1], counts[2]
    for code in range(stop - start):
        sizes[code] = within[code] = seen_in[code] = 0.0
    rows = levels = part = 0.0
    for fit in range(-1, LINE):  # the first sweep only counts
        if fit >= 0 and not cuts[stop - 1] >> fit & 1:
            continue
        squares = size = between = taken = inverses = 0.0
        part += 1
        for place in range(start, stop):
            row = order[place] + lag
            if start <= row < stop and not math.isnan(lines[place] + y[2 * row]):
                code = int(y[2 * row])
                if fit < 0:
                    rows, levels = rows + 1, levels + (sizes[code] == 0)
                    sizes[code] += 1
                else:
                    before = within[code] * (seen_in[code] == part)
                    squares, size = squares + (2 * before + 1) / sizes[code], size + 1
                    within[code], seen_in[code] = before + 1, part
            if size and cuts[place] >> max(fit, 0) & 1:
                between, taken, part = between + squares / size, taken + 1, part + 1
                inverses, squares, size = inverses + 1 / size, 0.0, 0.0
        if fit >= 0 and rows >= MIN_ROWS and levels > 1:
            # As for scores, a group's sum of squares is about its number of rows.
            between = (between - 1) * rows / (levels - 1)
            of_fit = filled(between), filled(rows), filled(taken - 1), filled(inverses)
            _add(in_lanes(sums[fit]), lane_numbers() == 0, of_fit, filled(rows), levels - 1)
