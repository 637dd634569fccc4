"""Know counts and proportions, and measure the depth of each of their rows."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...engine.jit.compiler import Flags, Matrix, Vector
from ...engine.ranks import unit_rows
from ...inputs.tables import RawTable
from ...runtime.workers import spans
from ...sources.columns import ALL, ColumnSource, Positions
from ..depth import Depth

_LEAST_COLUMNS, _GLANCED_COLUMNS, _SAMPLED_ROWS, _SAMPLED_CELLS = 30, 16, 400, 1 << 21
_MOST_COLUMNS = 1 << 18  # that measure a depth; the sample of more would take too much memory
_HALF, _MOST, _NEARLY_ALL = 0.5, 0.75, 0.8  # of the columns
_CLEAR = 3.5  # standard deviations
_DISPERSION = 0.1  # the squared coefficient of variation of a column, beyond Poisson's
_GENOME = 1000  # columns; of so many, half may be estimated counts, which are not whole
_MOST_COUNT = 1e9
_DOMINANT = 0.1  # a column's share of the total, as of an id or of one runaway gene
_ERROR_BINS, _LEAST_ROWS = 20, 15  # of like depth, in which an error is measured
_SCALED_COLUMNS, _SWEEPS = 300, 8


def depth_of(tables: Sequence[RawTable]) -> Depth | None:
    """Return None unless many columns are counts or proportions, as they were or transformed."""
    tables = [raw.without(raw.uncounted) for raw in tables]  # other libraries, of other depths
    parts = [raw.select(np.flatnonzero(np.array(raw.kinds) == "number").tolist()) for raw in tables]
    if sum(len(part.names) for part in parts) < _LEAST_COLUMNS:
        return None
    widest = max(parts, key=lambda part: len(part.names))
    glanced = np.arange(0, len(widest.names), len(widest.names) // _GLANCED_COLUMNS + 1)
    if not _may_be_amounts(widest.source.read(glanced, slice(_SAMPLED_ROWS))):
        return None
    raw = functools.reduce(RawTable.beside, [part for part in parts if part.names])
    most = np.clip(_SAMPLED_CELLS // len(raw.names), _SAMPLED_ROWS // 10, _SAMPLED_ROWS)
    sampled = raw.take_rows(np.arange(0, raw.rows, -(-raw.rows // most)))
    some = np.arange(0, len(raw.names), -(-len(raw.names) // _MOST_COLUMNS))
    raw, sample = raw.select(some.tolist()), sampled.dense(some)
    sample = np.where(np.isfinite(sample), sample, np.nan)
    are_whole = _whole_columns(sample)
    if are_whole.mean() > (_HALF if len(sample) > _GENOME else _NEARLY_ALL):
        return _of_counts(raw, sample, are_whole)
    for undo in _INVERSES:
        are_whole = _whole_columns(counts := undo(sample))
        undone = replace(raw, cells=_Transformed(raw.source, undo))
        if are_whole.mean() > _MOST and (depth := _of_counts(undone, counts, are_whole)):
            is_dense = depth.size_factors is not None
            return depth._replace(source="scaled counts", size_factors=None, is_covariate=is_dense)
    totals = _log_totals(raw, sample)
    if (are_parts := _closed_columns(sampled)[some]).any():
        shares = raw.select(np.flatnonzero(are_parts).tolist())
        one = np.nanmin(sample[are_parts], where=sample[are_parts] > 0, initial=np.inf)
        if depth := _of_amounts(shares, sample[are_parts], one, "proportions"):
            return depth if totals is None else depth._replace(logs=depth.logs + totals)
    return None if totals is None else Depth(totals, "normalised counts")


def _of_counts(raw: RawTable, sample: Matrix, are_whole: Flags) -> Depth | None:
    counts, sample = raw.select(np.flatnonzero(are_whole).tolist()), sample[are_whole]
    depth = _of_amounts(counts, sample, 1.0, "counts") if _look_like_counts(sample) else None
    return depth._replace(size_factors=None) if depth and _is_mostly_zeros(sample) else depth


def _whole_columns(sample: Matrix) -> Flags:
    return np.asarray(
        ~((sample < 0) | (sample != np.rint(sample)) & (sample == sample)).any(axis=1)
    )


def _rounded(values: Matrix) -> Matrix:
    """Allow for single precision. A value too large for a count becomes none."""
    whole = np.rint(values)
    values = np.where(abs(values - whole) < np.minimum(2e-3 + 1e-5 * whole, 0.1), whole, values)
    return np.where(values > _MOST_COUNT, -1.0, values)


def _antilog(base: float, values: Matrix) -> Matrix:
    return _rounded(np.expm1(values.clip(-1, 50) * math.log(base)))


def _in_steps(values: Matrix) -> Matrix:
    """Count a standardised column from its least value, in the smallest step between two."""
    gaps, least = np.diff(np.sort(values, axis=1)), np.fmin.reduce(values, axis=1, keepdims=True)
    steps = np.min(gaps, axis=1, keepdims=True, where=gaps > 0, initial=np.inf)
    with np.errstate(all="ignore"):
        is_standard = abs(np.linalg.norm(values, axis=1) / math.sqrt(values.shape[1]) - 1) < 0.3
        return _rounded((values - least) / steps) if is_standard.mean() > _HALF else values


_INVERSES: list[Callable[[Matrix], Matrix]] = [
    *(functools.partial(_antilog, base) for base in (math.e, 2, 10)),
    _in_steps,
]


class _Transformed(ColumnSource):
    def __init__(self, source: ColumnSource, function: Callable[[Matrix], Matrix]) -> None:
        self._source, self._function, self.shape = source, function, source.shape

    def read(self, columns: Positions, rows: slice = ALL) -> Matrix:
        return self._function(self._source.read(columns))[:, rows]


def _may_be_amounts(values: Matrix) -> bool:
    """None is negative, unless they were centred, which keeps their ties."""
    ordered = np.sort(values, axis=1)
    has_ties = (ordered[:, 1:] == ordered[:, :-1]).any(axis=1)
    return bool(np.mean((ordered[:, 0] >= 0) | has_ties) > _HALF)


def _look_like_counts(sample: Matrix) -> bool:
    """Ratings and pixels have a ceiling, and rounded measurements are alike and symmetric."""
    sample = sample[np.fmin.reduce(sample, axis=1) < np.fmax.reduce(sample, axis=1)]
    if len(sample) < _LEAST_COLUMNS:
        return False
    peaks, means = np.fmax.reduce(sample, axis=0), np.nanmean(sample, axis=1)
    has_ceiling = np.count_nonzero(peaks >= 0.9 * np.nanmax(peaks)) > max(0.1 * len(peaks), 3)
    are_spread = np.nanvar(sample, axis=1) > 0.7 * means
    are_skewed = np.nansum((sample - means[:, None]) ** 3, axis=1) > 0
    are_uneven = np.subtract(*np.quantile(np.log(means), [0.75, 0.25])) > 0.7
    is_varied = are_spread.mean() > _MOST and (are_uneven or are_skewed.mean() > _MOST)
    return bool(is_varied and not (has_ceiling and _share_a_ceiling(sample)))


def _share_a_ceiling(sample: Matrix) -> bool:
    """One column of counts may be high and steady, as may a year or an id."""
    peaks = np.fmax.reduce(sample, axis=1)
    return bool(np.mean(peaks >= 0.8 * peaks.max()) > 0.1)


def _is_mostly_zeros(sample: Matrix) -> bool:
    """Then the strata of the plain totals suffice, and the values may stay whole."""
    return bool(2 * np.count_nonzero(sample) < sample.size)


def _closed_columns(sampled: RawTable) -> Flags:
    """Say which columns have the same sum in every row, if all but a few of another kind do."""

    def totals(chosen: Flags) -> Vector:
        weights = chosen.astype(np.float64)
        return np.asarray(_weighted_sums(sampled, weights[None], weights)[0][0])

    low, high, _ = sampled.source.extents
    are_parts = ~(low < 0)
    for whole in (np.median(totals(are_parts)), 1.0, 100.0):
        chosen = are_parts & ~(high > 1.001 * whole)
        is_enough = chosen.sum() >= _LEAST_COLUMNS
        if is_enough and np.quantile(abs(totals(chosen) - whole), 0.9) < 0.005 * whole:
            return np.asarray(chosen)
    return np.zeros(len(low), bool)


def _of_amounts(raw: RawTable, sample: Matrix, one: float, source: str) -> Depth | None:
    """Average each row's ratios to the columns' means, unless those have no common factor.

    A total would follow its few largest columns. `one` is the value of a single count.
    """
    means = np.nansum(sample, axis=1) / np.isfinite(sample).sum(axis=1).clip(1)
    weights = 1 / (one + _DISPERSION * means)  # of a value, so that precise ratios count most
    if one == 1 and _is_mostly_zeros(sample):
        weights = 1.0 * (means < _DOMINANT * means.sum())
    sample = np.where(sample == sample, sample, means[:, None])
    in_halves = np.arange(len(weights)) % 2 == [[0], [1]]
    halves = weights * in_halves
    (first, second), units = unit_rows(halves @ sample), unit_rows(sample)
    rises = np.where(in_halves[0], units @ second, units @ first)
    deviation, precisions = 1 / math.sqrt(sample.shape[1] - 3), weights * means
    # No one module would make nearly all columns rise with the sum of the other half.
    is_shared = precisions @ (rises > 0) > _NEARLY_ALL * precisions.sum()
    if not (is_shared and first @ second > math.tanh(_CLEAR * deviation)):
        return None
    halves *= rises > -_CLEAR * deviation  # a bloom falls as all others rise
    sums, expected = _weighted_sums(raw, halves, means)
    factors = sums.sum(axis=0) / expected.sum(axis=0).clip(1e-300)
    factors = factors.clip(factors[factors > 0].min() / 2)
    return Depth(
        np.log(factors), source, factors, dither=_dither(factors, sums / expected.clip(1e-300))
    )


def _weighted_sums(raw: RawTable, weights: Matrix, means: Vector) -> tuple[Matrix, Matrix]:
    """Return each row's sums, and those of the means of the columns that it has."""
    sums, expected = np.zeros((2, len(weights), raw.rows))
    source = raw.source
    if source.is_sparse and source.extents.are_finite:
        for columns in source.sparse_batches():
            sums += weights[:, columns] @ source.read_sparse(columns)
        return sums, expected + (weights @ means)[:, None]
    for batch in raw.batches():
        values = raw.dense(batch)
        sums += weights[:, batch] @ np.where(np.isfinite(values), values, 0.0).clip(0)
        expected += (weights * means)[:, batch] @ ~np.isnan(values)
    return sums, expected


def _dither(factors: Vector, halves: Matrix) -> Vector:
    """Return noise as large as the factors' own, which those of two halves of the columns show."""
    errors = np.square((halves[0] - halves[1]) / (2 * factors)).clip(max=1)
    order, noise = np.lexsort(np.array([halves[0], factors], np.float32)), np.empty(len(factors))
    rng = np.random.default_rng(0)  # it is dealt out by rank, so the order of the rows is no matter
    for alike in np.array_split(order, max(min(len(order) // _LEAST_ROWS, _ERROR_BINS), 1)):
        noise[alike] = rng.normal(0, math.sqrt(errors[alike].mean()), len(alike))
    return noise


def _log_totals(raw: RawTable, sample: Matrix) -> Vector | None:
    """Once a row is divided by its total, the value of a single count shows that total.

    A logarithm keeps that, and so does a scale for each column, which a median polish takes out.
    """
    least = np.fmin.reduce(sample, axis=1)
    zeros = (sample == least[:, None]).mean(axis=1)
    chosen = np.flatnonzero((zeros > 0.02) & (zeros < 1))
    if len(chosen) < max(_LEAST_COLUMNS, 0.1 * len(sample)):
        return None
    chosen = np.sort(chosen[np.argsort(abs(zeros[chosen] - 0.6), kind="stable")[:_SCALED_COLUMNS]])
    part, least = raw.select(chosen.tolist()), least[chosen, None]
    batches = spans(len(chosen), max(_SAMPLED_CELLS // raw.rows, 1))
    scales, detected = np.zeros((len(chosen), 1)), np.zeros(raw.rows, np.int64)

    def scaled_logs() -> Iterator[Matrix]:
        return (_logs(part.dense(at) - least[at]) - scales[at] for at in batches)

    for logs in scaled_logs():
        detected += np.isfinite(logs).sum(axis=0)
    if least.any():
        rows = np.argsort(detected, kind="stable")[: min(raw.rows // 2, 2000)]
        shallow = _logs(part.take_rows(rows).by_column() - least)
        for _ in range(_SWEEPS):
            scales = _low_quantiles(shallow - _low_quantiles((shallow - scales).T).T)
    singles = functools.reduce(np.fmin, (np.fmin.reduce(logs, axis=0) for logs in scaled_logs()))
    are_shown = np.asarray(sum((abs(x - singles) < 1e-3).sum(axis=0) for x in scaled_logs())) > 1
    if are_shown.mean() > 0.5 and len(np.unique(singles[are_shown].round(4))) > 5:
        return np.asarray(-np.nan_to_num(singles, nan=np.nanmax(singles)))
    is_cells = raw.annotations is not None and zeros.mean() > 0.5
    return np.log1p(detected) if is_cells else None


def _logs(values: Matrix) -> Matrix:
    return np.log(np.where((values > 0) & np.isfinite(values), values, np.nan))


def _low_quantiles(values: Matrix) -> Matrix:
    """Return one of what each row has, as a column. It is likely to be a single count."""
    places = np.isfinite(values).sum(axis=1, keepdims=True) // 6
    return np.take_along_axis(np.sort(values, axis=1), places, axis=1)
