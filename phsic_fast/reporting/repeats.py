"""Find the pairs that say nothing new: copies, changes of unit, and totals with their parts."""

import numpy as np
import pandas as pd

from ..engine.jit.compiler import Flags, Indices, Matrix, Vector
from ..engine.ranks import midranks, row_dots, unit_rows
from ..screening.topk import places_by_column

# Why a pair is folded away; 0 if it is not.
REASONS = ["", "a copy", "nearly a copy", "a change of unit", "the same on another scale"]
REASONS += ["a total and its part", "with the time itself"]
COPY, NEAR_COPY, UNIT, RESCALED, TOTAL, TIME = range(1, len(REASONS))
_ALIKE, _MOST_COMPARED = 0.9, 1500  # an association or a correlation; pairs
_FEWEST_ROWS = 12
_MOST_TOTALS, _MOST_PARTS, _FITTED_ROWS = 400, 60, 500
_EXACT = 0.01  # what a total's parts may leave, in its typical deviations


def repeats_among(pairs: pd.DataFrame, values: Matrix, are_numbers: Flags) -> Indices:
    """`pairs` has x and y as places in `values` [column, row], and the strongest come first."""
    ends = pairs[["x", "y"]].to_numpy()
    reasons, is_open = np.zeros(len(pairs), np.int64), (pairs["lag"] == 0).to_numpy()
    is_alike = np.fmax(pairs["association"], pairs["spearman"].abs()) >= _ALIKE
    is_alike |= pairs["spearman"].isna() & (pairs["association"] > 0.5)
    for at in np.flatnonzero(is_open & is_alike)[:_MOST_COMPARED]:
        reasons[at] = _likeness(values[ends[at]], are_numbers[ends[at]].all())

    originals = originals_of(ends, reasons, len(are_numbers))
    are_usable = are_numbers & (originals == np.arange(len(originals)))
    candidates = originals[ends[is_open & (reasons == 0) & are_numbers[ends].all(axis=1)]]
    totals, parts = pd.unique(candidates.ravel())[:_MOST_TOTALS], {}
    is_best = places_by_column(candidates) < _MOST_PARTS // 2
    owners, best, usable = (
        candidates[is_best],
        candidates[:, ::-1][is_best],
        np.flatnonzero(are_usable),
    )
    for total in totals.tolist():
        # A small part may be no partner, but it tends to stand near its total.
        near = usable[np.argsort(abs(usable - total), kind="stable")[:_MOST_PARTS]]
        others = pd.unique(np.append(best[owners == total], near))
        others = others[others != total][:_MOST_PARTS]
        if len(own := _parts(values[np.append(total, others)])):
            parts[total] = set(others[own - 1].tolist())
    sums = {(total, part) for total in parts for part in _all_parts(total, parts)}
    codes = [code for a, b in sums for code in (a << 32 | b, b << 32 | a)]
    is_sum = np.isin(originals[ends[:, 0]] << 32 | originals[ends[:, 1]], codes)
    return np.where(is_open & is_sum & (reasons == 0), TOTAL, reasons)


def originals_of(ends: Indices, reasons: Indices, columns: int) -> Indices:
    """Return for each column the first one that holds the same quantity."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    x, y = ends[(reasons >= COPY) & (reasons <= RESCALED)].T
    labels = connected_components(coo_array((np.ones(len(x)), (x, y)), (columns, columns)))[1]
    return np.unique(labels, return_index=True)[1][labels]


def _likeness(pair: Matrix, are_numbers: bool) -> int:
    x, y = pair[:, ~np.isnan(pair).any(axis=0)]
    distinct = [np.unique(x), np.unique(y)]
    if len(x) < _FEWEST_ROWS or min(map(len, distinct)) < 2:
        return 0
    if np.array_equal(x, y):
        return COPY
    if not are_numbers:  # one category may be another under new names
        combinations = len(np.unique(x + 1j * y))
        return COPY * (
            combinations == max(map(len, distinct)) == min(map(len, distinct)) < len(x) / 2
        )
    ranks = abs(row_dots(*unit_rows(midranks(np.array([x, y])))[:, None]))[0]
    sizes = abs(x).max(), abs(y).max()
    steps = [np.diff(values).min() / size for values, size in zip(distinct, sizes, strict=True)]
    x, y = x / sizes[0], y / sizes[1]
    slope = np.cov(x, y)[0, 1] / x.var(ddof=1)
    left = abs(y - y.mean() - slope * (x - x.mean()))
    rounding = 0.55 * (steps[1] + abs(slope) * steps[0])
    deviation = _deviation(y)
    if np.quantile(left, 0.98) <= max(min(rounding, 0.25 * y.std()), _EXACT * deviation):
        return UNIT
    # Two sources of one quantity, of which one may count in thousands.
    powers = np.log10(sizes[1]) - np.log10(sizes[0])
    apart = abs(y - 10 ** (round(powers) - powers) * x)
    if np.mean(apart < 0.1 * deviation) > (0.75 if ranks < 0.99 else 0.6):
        return NEAR_COPY
    return RESCALED * bool(ranks > 0.9995)


def _parts(table: Matrix) -> Indices:
    """Return the places of the columns whose sum, perhaps weighted, is the first."""
    from scipy.optimize import nnls

    present, none = ~np.isnan(table), np.empty(0, np.int64)
    rows, kept = present[0], [0]
    for at in range(1, len(table)):
        if np.count_nonzero(shared := rows & present[at]) >= 2 * len(kept) + _FEWEST_ROWS:
            rows, kept = shared, [*kept, at]
    if len(kept) < 3:
        return none
    table = table[kept][:, np.flatnonzero(rows)[:_FITTED_ROWS]]
    table /= abs(table).max(axis=1, keepdims=True).clip(1e-300)
    table -= table.mean(axis=1, keepdims=True)
    products = table @ table.T + 1e-9 * np.eye(len(table))
    if np.linalg.solve(products, np.eye(len(table))[0])[0] * products[0, 0] < 50:
        return none  # not even a fit with any signs comes near, and that is quicker to tell
    try:
        weights = nnls(table[1:].T, table[0])[0]
    except RuntimeError:  # it did not converge, which an exact sum would
        return none
    left = np.quantile(abs(table[0] - weights @ table[1:]), 0.9)
    counts = weights * table[1:].std(axis=1) > max(2 * left, 1e-6 * table[0].std())
    is_sum = left < _EXACT * _deviation(table[0]) and counts.sum() > 1
    return np.array(kept[1:])[counts] if is_sum else none


def _all_parts(total: int, parts: dict[int, set[int]]) -> set[int]:
    """Add the parts of subtotals, and the subtotals of parts."""
    own, count = set(parts[total]), 0
    while len(own) > count:
        count = len(own)
        for subtotal, inner in parts.items():
            if subtotal in own or inner <= own:
                own |= inner | {subtotal}
    return own - {total}


def _deviation(values: Vector) -> float:
    """Neither far values nor many ties sway it."""
    low, high = np.quantile(np.unique(values), [0.25, 0.75])
    return float(min(high - low, 2 * values.std()))
