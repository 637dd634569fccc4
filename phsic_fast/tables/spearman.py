"""Spearman's correlation, for all pairs of some columns and for chosen pairs."""

import functools

import numpy as np

from ..engine.jit.compiler import Flags, IndexMatrix, Indices, Matrix, Vector
from ..engine.ranks import correlations, midranks, row_dots, unit_rows
from ..engine.variable import MIN_ROWS
from ..inputs.groups import later_rows
from ..runtime.workers import Workers, spans
from .table import Table, measure_pairs

_CELLS, _RANKED_CELLS = 1 << 16, 1 << 25  # gathered at once, and held at once


def squared_correlations(x: Table, xs: Indices, y: Table, ys: Indices, workers: Workers) -> Matrix:
    """Correlate, within groups, some columns of one table of ranks with some of another."""
    out, step = np.empty((len(xs), len(ys))), max(8, 2**20 // x.rows)

    def fill(down: slice, workers: Workers) -> None:
        left = x.columns.read(xs[down])
        for across in spans(len(ys), step):
            workers.check()
            out[down, across] = correlations(left, y.columns.read(ys[across]), x.spans)

    list(workers.map(fill, spans(len(xs), step)))
    out[x.is_nominal[xs]] = out[:, y.is_nominal[ys]] = np.nan
    return np.square(out, out=out)


def spearman(x: Table, y: Table, pairs: IndexMatrix, lags: Indices, workers: Workers) -> Vector:
    """Correlate each pair at its lag, on the rows that it shares; NaN for unordered categories.

    That is within groups, or else of what covariates leave.
    """
    residualiser, step = x.model.residualiser, max(1, _CELLS // x.rows)
    groups = [slice(None)] if residualiser else x.spans
    standardise = unit_rows if residualiser else functools.partial(_unit_ranks, groups=groups)

    def prepare(table: Table, columns: Indices) -> Matrix:
        out = np.empty((len(columns), table.rows))

        def fill(span: slice, _: Workers) -> None:
            values = table.columns.read(columns[span])
            if residualiser:
                ranks, present = midranks(residualiser.noises(values)), ~np.isnan(values)
                residuals = residualiser.residuals(np.nan_to_num(ranks), present)
                values = np.where(present, residuals, np.nan)
            out[span] = standardise(values) if on_all_rows else values

        list(workers.map(fill, spans(len(columns), step)))
        return out

    def measure(left: Matrix, right: Matrix, places: IndexMatrix) -> Vector:
        def correlate(span: slice, _: Workers) -> Vector:
            i, j, shifts = places[span].T
            if on_all_rows and len(i) == 1:  # to copy a long pair would cost more than its product
                return row_dots(left[i[0], None], right[j[0], None])
            a, b = left[i], right[j]
            if on_all_rows:
                return row_dots(a, b)
            if shifts.any():
                later = later_rows(x.model.bounds, shifts)
                b = np.where(later < 0, np.nan, np.take_along_axis(b, later, axis=1))
            keep_shared(a, b, groups)
            return row_dots(standardise(a), standardise(b))

        return np.concatenate(list(workers.map(correlate, spans(len(places), step))))

    out, (i, j) = np.full(len(pairs), np.nan), pairs.T
    is_ordered = ~(x.is_nominal[i] | y.is_nominal[j])
    is_whole = ~(x.has_missing[i] | y.has_missing[j]) & (lags == 0)
    room = _RANKED_CELLS // (8 if x.raw.source.is_sparse else 1)
    for on_all_rows in (True, False):
        at = np.flatnonzero(is_ordered & (is_whole == on_all_rows))
        out[at] = measure_pairs(
            x, y, np.column_stack([pairs[at], lags[at]]), room, prepare, measure
        )
    return out.clip(-1.0, 1.0)


def keep_shared(x: Matrix, y: Matrix, groups: list[slice]) -> Flags:
    """Write NaN in every row that a pair does not use, and return the rows used."""
    used = ~(np.isnan(x) | np.isnan(y))
    for span in groups:
        used[used[:, span].sum(axis=1) < MIN_ROWS, span] = False
    x[~used] = y[~used] = np.nan
    return np.asarray(used)


def _unit_ranks(values: Matrix, groups: list[slice]) -> Matrix:
    """Rank within groups, on one scale, so that each group counts by its rows."""
    if len(groups) == 1:
        return unit_rows(midranks(values))
    ranks = np.empty(values.shape)
    for rows in groups:
        within = midranks(np.ascontiguousarray(values[:, rows]))
        counts = np.isfinite(within).sum(axis=1, keepdims=True)
        ranks[:, rows] = (within - (counts - 1) / 2) / np.maximum(counts, 1)
    return unit_rows(ranks)
