"""Spearman's correlation, for a tile and for listed pairs on the rows that each shares."""

import numpy as np
from numpy.typing import NDArray

from ..engine.jit.compiler import IndexMatrix, Matrix, Vector
from ..inputs.options import MIN_ROWS
from ..runtime.workers import Workers, spans
from .blocks import Block
from .ranks import correlations, midranks, row_dots, unit_rows
from .table import Table

_CELLS = 1 << 17  # gathered at once
_RANKED_CELLS = 1 << 25  # held at once


def read_shared(table: Table, pairs: IndexMatrix) -> tuple[Matrix, Matrix, NDArray[np.bool_]]:
    """Return both sides with NaN in every row that the pair does not use, and the rows used."""
    x, y = table.cells.read(pairs[:, 0]), table.cells.read(pairs[:, 1])
    used = ~(np.isnan(x) | np.isnan(y))
    for span in table.spans:
        used[used[:, span].sum(axis=1) < MIN_ROWS, span] = False
    x[~used] = y[~used] = np.nan
    return x, y, used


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
