"""Find a time order that nothing declares, from the autocorrelation of the columns.

A sorted table is no series: nothing autocorrelated is left of it, once each column is smoothed on
the columns that it was sorted by.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...engine.jit.compiler import Flags, Indices, Matrix, Vector, kernel
from ...engine.ranks import midranks, unit_rows
from ...inputs.columns import NUMERIC
from ...inputs.groups import Groups, combined
from ...inputs.tables import RawTable
from ...inputs.times import TimeOrder, column_source, filled
from ..layout import MOST_AXES
from .names import is_time

_CHECKED_ROWS, _CHECKED_CELLS, _JUDGED_COLUMNS = 2048, 1 << 23, 24
_PLAIN, _CLEAR = 0.3, 3.3  # a correlation at lag 1, and the same in standard deviations
_ROWS_A_RUN, _ROWS_A_KNOT, _MOST_KNOTS = 4, 10, 60
_DETERMINED = 1e-3  # the share of a column's variance that a broken line misses of a smooth curve
_IN_DOUBT = 0.9  # the order of the rows must do clearly better than any time
_STEADY = 1.6  # a ratio of quartiles; a scan that turns at each end has 1.4
_MOST_KEYS, _NEAREST, _KNOTS = 3, 5, 6  # the last are for each covariate
_IN_ORDER = TimeOrder(None, "the order of the rows, which are autocorrelated")
_Keyed = Sequence[tuple[RawTable, bool]]  # tables, and whether a time among them may be a key


class _Evidence(NamedTuple):
    """Some autocorrelated columns, in the first rows of an order."""

    values: Matrix
    rows: Groups
    strength: float  # 0 with under two columns, which every pair can do without


def may_be_series(x: Matrix | Vector, y: Matrix | Vector) -> bool:
    """Take two variables [row, column], and look quickly at their first rows."""
    for side in (x, y):
        values = side[:_CHECKED_ROWS]
        columns = (values[None] if values.ndim == 1 else values.T).copy()
        if not any(_correlations(columns, np.array([0, len(values)])).tolist()):
            return False
    return True


def undeclared_order(
    tables: Sequence[RawTable], given: RawTable | None, others: Sequence[RawTable], groups: Groups
) -> TimeOrder | None:
    """Take the order, of the rows or of a time, in which the columns are most autocorrelated.

    `given` and `others` are not tested, but may hold that time or have sorted the rows.
    """
    # What is asked about, or allowed for, may be a key even if it counts the rows or their time.
    keyed = [(raw, len(raw.names) == 1) for raw in tables] + [(raw, False) for raw in others]
    keyed += [(given, True)] if given else []
    groups = _one_row_a_run(given, groups, tables) if given else groups
    orders = [_IN_ORDER, *_orders_of_times([raw for raw, _ in keyed], groups)]
    evidence = [_evidence(tables, order.sort(groups)) for order in orders]
    strengths = [one.strength for one in evidence]
    best = int(np.argmax([_IN_DOUBT * strengths[0], *strengths[1:]]))
    if not evidence[best].strength or _is_only_sorted(evidence[best], keyed):
        return None
    if given and _is_of_covariates(evidence[best], given):
        return None
    return None if tables[1:] and _scans_a_map(evidence[best], tables[-1]) else orders[best]


def autocorrelation_in(tables: Sequence[RawTable], groups: Groups) -> float:
    """Return how plainly the columns are autocorrelated within the groups, or 0."""
    return _evidence(tables, groups).strength


def _one_row_a_run(given: RawTable, groups: Groups, tables: Sequence[RawTable]) -> Groups:
    """Rows in a run of the same covariates share their signal, which is no autocorrelation."""
    runs = groups.cut_by(combined(given.by_column())[groups.rows])
    if len(runs.bounds) > len(runs.rows) or autocorrelation_in(tables, runs):
        return groups
    return groups.take(np.array(runs.bounds[:-1]))


def _orders_of_times(tables: Sequence[RawTable], groups: Groups) -> Iterator[TimeOrder]:
    for raw in tables:
        for at in (at for at in range(len(raw.names)) if _is_time(raw, at)):
            times = raw.dense([at])[0]
            if _can_order_rows(times):
                yield TimeOrder(filled(times, groups), column_source(raw.names[at]))


def _can_order_rows(values: Vector) -> bool:
    return bool(np.isfinite(values).mean() > 0.5 and not np.isinf(values).any())


def _is_time(raw: RawTable, at: int) -> bool:
    return raw.kinds[at] == "date" or (raw.kinds[at] == "number" and is_time(raw.names[at]))


def _evidence(tables: Sequence[RawTable], groups: Groups) -> _Evidence:
    count, columns, sizes = sum(len(raw.names) for raw in tables), [], []
    most = np.clip(_CHECKED_CELLS // max(count, 1), _CHECKED_ROWS // 16, _CHECKED_ROWS)
    bounds = np.unique(np.minimum(groups.bounds, most))
    first = Groups(groups.rows[:most], bounds.tolist(), 0)
    for raw in (raw.take_rows(first.rows) for raw in tables):
        for batch in raw.batches():
            values = raw.source.read(raw.source.positions(batch))
            correlations = _correlations(values, bounds, count)
            if len(at := np.flatnonzero(correlations)):
                at = at[[not _is_time(raw, batch.start + k) for k in at]]
                at = at[~_are_sorted(values[at], np.array(raw.kinds[batch])[at], first)]
                at = at[np.argsort(-correlations[at], kind="stable")[:_JUDGED_COLUMNS]]
                columns += list(values[at])
                sizes += correlations[at].tolist()
    kept = np.argsort(np.negative(sizes), kind="stable")[:_JUDGED_COLUMNS]
    strength = sum(sizes[at] for at in kept) if len(kept) > 1 else 0.0
    return _Evidence(np.array([columns[at] for at in kept]), first, strength)


def _correlations(values: Matrix, bounds: Indices, count: int = 1) -> Vector:
    """Return those at lag 1, or 0 if they are slight, or could be chance among `count` columns."""
    out = np.empty(len(values))
    fill_first_correlations(values, bounds, math.sqrt(_CLEAR**2 + 2 * math.log(count)), out)
    return out


def _are_sorted(values: Matrix, kinds: Any, runs: Groups) -> Flags:
    """Say which columns only rise or only fall in each run, or have each label in one stretch."""
    before, after, is_within = values[:, :-1], values[:, 1:], np.diff(runs.codes) == 0
    rises, falls = (
        ((a > b) & is_within).sum(axis=1) for a, b in ((after, before), (before, after))
    )
    are_sorted = (rises > 0) != (falls > 0)
    for at in np.flatnonzero(~np.isin(kinds, NUMERIC) & (rises > 0) & (falls > 0)):
        are_sorted[at] = rises[at] + falls[at] < len(np.unique(values[at])) * len(runs.spans)
    return np.asarray(are_sorted)


def _keys(keyed: _Keyed, runs: Groups) -> Iterator[Vector]:
    """Yield the sorted columns."""
    for raw, takes_times in ((raw.take_rows(runs.rows), flag) for raw, flag in keyed):
        for batch in raw.batches():
            values = raw.dense(batch)
            for at in np.flatnonzero(_are_sorted(values, raw.kinds[batch], runs)).tolist():
                if _can_order_rows(values[at]):
                    is_counter = np.isclose(abs(np.diff(values[at])), 1).mean() > 0.9
                    if takes_times or not (is_counter or _is_time(raw, batch.start + at)):
                        yield np.nan_to_num(values[at], nan=np.nanmedian(values[at]))


def _is_only_sorted(evidence: _Evidence, keyed: _Keyed) -> bool:
    """A key with long runs of one value cuts the rows, and another may be sorted within those."""
    values, runs, _ = evidence
    for _ in range(_MOST_KEYS):
        keys = sorted(_keys(keyed, runs), key=lambda key: -len(np.unique(key)))
        if not keys:
            return False
        shorter = runs.cut_by(keys[0])
        if _ROWS_A_RUN * len(shorter.bounds) > len(runs.rows):
            count = min(max(len(runs.rows) // _ROWS_A_KNOT, 3), _MOST_KNOTS)
            return _is_explained(values, _hats(keys[0], count), runs)
        runs = shorter
        if np.count_nonzero(_correlations(values, np.array(runs.bounds), len(values))) < 2:
            return True
    return False


def _is_of_covariates(evidence: _Evidence, given: RawTable) -> bool:
    """Say whether curves of the numeric covariates, and their products, are all that there is."""
    columns = given.take_rows(evidence.rows.rows).by_column()[np.isin(given.kinds, NUMERIC)]
    if not 0 < _ROWS_A_KNOT * len(columns) * (len(columns) + _KNOTS) < 2 * columns.shape[1]:
        return False
    products = [a * b for a, b in itertools.combinations(unit_rows(columns), 2)]
    functions = np.vstack([*(_hats(column, _KNOTS) for column in columns), *products])
    return _is_explained(evidence.values, functions, evidence.rows)


def _hats(key: Vector, count: int) -> Matrix:
    """Return the basis of a broken line."""
    knots = np.unique(np.quantile(key, np.linspace(0, 1, count)))
    return np.array([np.interp(key, knots, peak) for peak in np.eye(len(knots))])


def _is_explained(values: Matrix, functions: Matrix, runs: Groups) -> bool:
    masks = {is_missing.tobytes(): is_missing for is_missing in np.isnan(values)}.values()
    alike = (values[(np.isnan(values) == mask).all(axis=1)] for mask in masks)
    counts = (_stay_autocorrelated(columns, functions, runs).sum() for columns in alike)
    return all(count < 2 for count in itertools.accumulate(counts))


def _stay_autocorrelated(values: Matrix, functions: Matrix, runs: Groups) -> Flags:
    """Take columns that miss the same rows. Fit the values and their ranks, as either may suit."""
    is_missing = np.isnan(values[0])
    basis = unit_rows(np.where(is_missing, np.nan, functions), runs.spans).T
    forms = np.vstack([values / np.nanmax(abs(values), axis=1, keepdims=True), midranks(values)])
    forms = unit_rows(forms, runs.spans)
    left = forms - (basis @ np.linalg.lstsq(basis, forms.T, rcond=1e-9)[0]).T
    correlations = _correlations(np.where(is_missing, np.nan, left), np.array(runs.bounds))
    stay = (np.square(left).sum(axis=1) >= _DETERMINED) & (correlations > 0)
    return np.asarray(stay.reshape(2, -1).all(axis=0))


def _scans_a_map(evidence: _Evidence, target: RawTable) -> bool:
    """Say whether rows that are near in a target's coordinates are as alike as those in order."""
    if not 1 < len(target.names) <= MOST_AXES:
        return False
    from scipy.spatial import KDTree

    coordinates = target.take_rows(evidence.rows.rows).by_column()
    places = unit_rows(coordinates).T
    # The coordinates themselves are alike in near rows, even if they are series.
    is_other = ~(evidence.values[:, None] == coordinates).all(axis=2).any(axis=1)
    if not (np.isfinite(places).all() and is_other.any()):
        return False
    rows, near = np.arange(len(places)), np.array(KDTree(places).query(places, _NEAREST)[1])
    others = near[rows, abs(near - rows[:, None]).argmax(axis=1)]
    ranks = unit_rows(midranks(evidence.values[is_other]))
    across, along = ((ranks * ranks[:, at]).sum(axis=1).mean() for at in (others, np.roll(rows, 1)))
    # Lines of a scan lie a steady number of rows apart. A wandering path also returns, but at any
    # lag, and then its near rows must be about as alike as those in order.
    low, high = np.quantile(abs(others - rows), [0.25, 0.75])
    slack = 3.0 if high < _STEADY * low else 1.2
    return bool(low >= _NEAREST and across > along / 2 and 1 - across < slack * (1 - along))


@kernel
def fill_first_correlations(
    values: Matrix, bounds: Indices, deviations: float, out: Vector
) -> None:
    for column in range(len(values)):
        products = squares = largest = rows = 0.0
        for group in range(bounds.size - 1):
            series = values[column][bounds[group] : bounds[group + 1]]
            total = count = last = 0.0
            for value in series:
                if not math.isnan(value):
                    total, count = total + value, count + 1
            for value in series:
                if not math.isnan(value):
                    moved = value - total / count
                    products, largest = products + moved * last, max(largest, moved * last)
                    squares, last = squares + moved * moved, moved
            rows += count
        correlation = (products - largest) / squares  # two outliers may meet by chance
        is_plain = correlation > _PLAIN and correlation * math.sqrt(rows) > deviations
        out[column] = correlation if is_plain else 0.0
