"""Spearman's correlation, for a tile and for listed pairs on the rows that each shares."""

import numpy as np
from numpy.typing import NDArray

from ..engine.jit.compiler import IndexMatrix, Indices, Matrix, Vector
from ..engine.routes.route import in_halves
from ..inputs.options import MIN_ROWS
from ..runtime.workers import Workers, spans
from ..views.lagged import shifted
from .blocks import Block
from .ranks import correlations, midranks, row_dots, unit_rows
from .table import Table

_CELLS = 1 << 17  # gathered at once
_RANKED_CELLS = 1 << 25  # held at once


def read_shared(table: Table, pairs: IndexMatrix) -> tuple[Matrix, Matrix, NDArray[np.bool_]]:
    """Return both sides with NaN in every row that the pair does not use, and the rows used."""
    x, y = table.cells.read(pairs[:, 0]), table.cells.read(pairs[:, 1])
    return x, y, _keep_shared(x, y, table.spans)


def _keep_shared(x: Matrix, y: Matrix, groups: list[slice]) -> NDArray[np.bool_]:
    used = ~(np.isnan(x) | np.isnan(y))
    for span in groups:
        used[used[:, span].sum(axis=1) < MIN_ROWS, span] = False
    x[~used] = y[~used] = np.nan
    return np.asarray(used)


def squared_correlations(x: Block, y: Block, workers: Workers) -> Matrix:
    """Correlate, within groups, each column of one block of ranks with each of another."""
    out, step = np.empty((len(x.columns), len(y.columns))), max(8, 2**20 // x.table.rows)
    for down in spans(len(x.columns), step):
        left = x.table.cells.read(x.columns[down])
        for across in spans(len(y.columns), step):
            workers.check()
            out[down, across] = correlations(
                left, y.table.cells.read(y.columns[across]), x.table.spans
            )
    out[x.table.is_nominal[x.columns]] = out[:, y.table.is_nominal[y.columns]] = np.nan
    return np.square(out, out=out)


def spearman(table: Table, pairs: IndexMatrix, groups: list[slice], workers: Workers) -> Vector:
    """Return each pair's correlation within `groups`, which is NaN for unordered categories."""
    out = np.full(len(pairs), np.nan)
    ordered = ~(table.is_nominal[pairs[:, 0]] | table.is_nominal[pairs[:, 1]])
    gappy = table.has_gaps[pairs[:, 0]] | table.has_gaps[pairs[:, 1]]
    step = max(1, _CELLS // table.rows)

    def rank_afresh(chosen: NDArray[np.int64], _: Workers) -> None:
        x, y, _shared = read_shared(table, pairs[chosen])
        out[chosen] = row_dots(_unit_ranks(x, groups), _unit_ranks(y, groups))

    todo = np.flatnonzero(ordered & gappy)
    list(workers.map(rank_afresh, [todo[span] for span in spans(len(todo), step)]))

    todo = np.flatnonzero(ordered & ~gappy)
    if len(todo):
        out[todo] = _without_gaps(
            table, pairs if len(todo) == len(pairs) else pairs[todo], groups, workers
        )
    return out.clip(-1.0, 1.0)


def adjusted_spearman(
    x: Table, y: Table, pairs: IndexMatrix, lags: Indices, workers: Workers
) -> Vector:
    """Do the same at each pair's lag, and for the ranks of what any covariates leave."""
    assert x.adjustment is not None
    clearing, timeline, step = x.adjustment.clearing, x.adjustment.timeline, x.adjustment.step

    def read(table: Table, columns: Indices) -> Matrix:
        values = table.cells.read(columns)
        if clearing is None:
            return values
        ranks, present = midranks(clearing.noises(values)), ~np.isnan(values)
        return np.where(present, clearing.residuals(np.nan_to_num(ranks), present), np.nan)

    def correlate(listed: IndexMatrix) -> Vector:
        (xs, i), (ys, j) = (np.unique(side, return_inverse=True) for side in listed.T[:2])
        if len(listed) > 1 and (len(xs) + len(ys)) * x.rows > _RANKED_CELLS // 4:
            return np.asarray(in_halves(listed, correlate))
        left, right = (
            np.concatenate(
                list(
                    workers.map(
                        lambda at, _: read(*at),
                        [(table, own[span]) for span in spans(len(own), step)],
                    )
                )
            )
            for table, own in ((x, xs), (y, ys))
        )

        def multiply(span: slice, _: Workers) -> Vector:
            a, b = left[i[span]], right[j[span]]
            b = shifted(b, listed[span, 2], timeline) if timeline else b
            _keep_shared(a, b, [slice(None)] if clearing else x.spans)
            if clearing:
                return row_dots(unit_rows(a), unit_rows(b))
            return row_dots(_unit_ranks(a, x.spans), _unit_ranks(b, x.spans))

        return np.concatenate(list(workers.map(multiply, spans(len(listed), step))))

    out = np.full(len(pairs), np.nan)
    at = np.flatnonzero(~(x.is_nominal[pairs[:, 0]] | y.is_nominal[pairs[:, 1]]))
    if len(at):
        out[at] = correlate(np.column_stack([pairs, lags])[at])
    return out.clip(-1.0, 1.0)


def _unit_ranks(values: Matrix, groups: list[slice]) -> Matrix:
    """Rank within groups, on one scale, so that each group counts by its rows."""
    if len(groups) == 1:
        return unit_rows(midranks(values))
    ranks = np.empty(values.shape)
    for rows in groups:
        own = midranks(np.ascontiguousarray(values[:, rows]))
        counts = np.isfinite(own).sum(axis=1, keepdims=True)
        ranks[:, rows] = (own - (counts - 1) / 2) / np.maximum(counts, 1)
    return unit_rows(ranks)


def _without_gaps(
    table: Table, pairs: IndexMatrix, groups: list[slice], workers: Workers
) -> Vector:
    """Rank each column once; if they are too many to hold, halve the pairs by column."""
    is_used = np.zeros(table.size, bool)
    is_used[pairs] = True
    columns, local = np.flatnonzero(is_used), is_used.cumsum() - 1
    out, step = np.empty(len(pairs)), max(1, _CELLS // table.rows)
    room = _RANKED_CELLS // (8 if table.cells.is_sparse else 1)
    if len(columns) > 2 and len(columns) * table.rows > room:
        ends = max(pairs.T, key=lambda end: len(np.unique(end)))
        distinct = np.unique(ends)
        lower = ends < distinct[len(distinct) // 2]
        out[lower], out[~lower] = (
            _without_gaps(table, pairs[half], groups, workers) for half in (lower, ~lower)
        )
        return out

    ranks = np.empty((len(columns), table.rows))

    def rank(span: slice, _: Workers) -> None:
        ranks[span] = _unit_ranks(table.cells.read(columns[span]), groups)

    def correlate(span: slice, _: Workers) -> None:
        ends = local[pairs[span]].T
        # A long pair goes alone, and as views: copying would cost more than the product.
        out[span] = row_dots(
            *(ranks[end[0], None] if len(end) == 1 else ranks[end] for end in ends)
        )

    list(workers.map(rank, spans(len(columns), step)))
    list(workers.map(correlate, spans(len(pairs), step)))
    return out
