"""The association of chosen pairs, in a table's groups and given its covariates."""

import functools

import numpy as np

from ..engine.jit.compiler import Flags, IndexMatrix, Indices, Matrix, Vector
from ..inputs.tables import RawTable
from ..rows.model import RowModel
from ..runtime.workers import Workers, spans
from ..tables.table import Table, measure_pairs
from .clusters import Clusters
from .copies import copied_values
from .explained import Ranked
from .interval import Association, with_interval
from .ranking import associations, joined, rank, rank_jointly

_CELLS, _RANKED_CELLS = 1 << 16, 1 << 23  # ranked at once, and held at once


def ranked_columns(table: Table, columns: Indices, workers: Workers) -> Ranked:
    def prepare(span: slice, _: Workers) -> Ranked:
        at = columns[span]
        ranked = _ranked(table, table.columns.read(at), table.is_nominal[at])
        return ranked._replace(are_times=table.is_time[at])

    # Each group costs a call, so with many groups a task takes more columns.
    step = max(_CELLS * min(len(table.spans), 24) // table.rows, 1)
    return joined(list(workers.map(prepare, spans(len(columns), step))))


def ranked_given(values: Matrix, are_nominal: Flags, model: RowModel) -> tuple[Ranked, RowModel]:
    """Fit a model's covariates to some columns in its rows, and rank what they leave."""
    raw = RawTable(
        list(range(len(values))), ["nominal" if flag else "number" for flag in are_nominal], values
    )
    table = Table(raw, model=model).fitted(Workers(1))[0]
    return _ranked(table, values.copy(), are_nominal), table.model


def _ranked(table: Table, values: Matrix, are_nominal: Flags) -> Ranked:
    residualiser = table.model.residualiser
    if not residualiser:
        return rank(values, are_nominal, table.spans)
    are_copied, copies = copied_values(values, ~are_nominal)  # residuals no longer show them
    if not are_nominal.all():
        values[~are_nominal] = residualiser.noises(values[~are_nominal])
    ranked, present = rank(values, are_nominal, table.spans), ~np.isnan(values)
    responses = ranked.responses.reshape(*values.shape, 2).astype(np.float64)
    for at in np.flatnonzero(ranked.are_codes):  # its two commonest levels stand for a category
        codes, sizes = np.unique(values[at, present[at]], return_counts=True)
        responses[at] = values[at, :, None] == codes[np.argsort(-sizes, kind="stable")[:2]]
    for side in (0, 1):
        left = residualiser.residuals(np.where(present, responses[:, :, side], 0.0), present)
        responses[:, :, side] = np.where(present, left.round(12), np.nan)
    lines = np.take_along_axis(responses[:, :, 0], ranked.orders, axis=1).astype(np.float32)
    flat = responses.reshape(len(values), -1).astype(np.float32)
    ranked = ranked._replace(are_copied=are_copied, copies=copies)
    return ranked._replace(lines=lines, responses=flat, are_codes=np.zeros(len(values), bool))


def associate(
    x: Table, y: Table, pairs: IndexMatrix, lags: Indices, workers: Workers, one_way: bool = False
) -> Vector:
    """`one_way` asks only how much x explains."""

    def measure(xs: Ranked, ys: Ranked, places: IndexMatrix) -> Vector:
        return associations(xs, ys, clusters, places[:, :2], places[:, 2], workers, one_way)

    clusters = Clusters.of(x.model, x.rows)
    prepare = functools.partial(ranked_columns, workers=workers)
    return np.asarray(
        measure_pairs(x, y, np.column_stack([pairs, lags]), _RANKED_CELLS, prepare, measure)
    )


def associate_with_several(
    table: Table, columns: Indices, target: Matrix, are_nominal: Flags, workers: Workers
) -> Vector:
    """Take the best of a `target`'s [column, row] columns alone, and of all together."""
    alone = _ranked(table, target.copy(), are_nominal)
    clusters = Clusters.of(table.model, table.rows)
    together, out = rank_jointly(target, table.spans), np.empty(len(columns))
    for span in spans(len(columns), max(_RANKED_CELLS // table.rows, 1)):
        ranked, count = ranked_columns(table, columns[span], workers), span.stop - span.start
        pairs = np.argwhere(np.ones((len(target), count)))
        singly = associations(alone, ranked, clusters, pairs, 0 * pairs[:, 0], workers)
        first = pairs[:count]
        joint = associations(together, ranked, clusters, first, first[:, 0], workers, one_way=True)
        out[span] = np.maximum(singly.reshape(-1, count).max(axis=0), joint)
    return out


def associate_with_target(x: Table, y: Table, workers: Workers, one_way: bool = False) -> Vector:
    columns = np.arange(x.size)
    if y.size > 1:
        return associate_with_several(x, columns, y.raw.by_column(), y.is_nominal, workers)
    return associate(x, y, np.column_stack([columns, 0 * columns]), 0 * columns, workers, one_way)


def interval_of(
    table: Table, pair: Indices, lag: int, rows: int, workers: Workers
) -> Association | None:
    """Return a pair's association with its 95% interval."""
    return with_interval(ranked_columns(table, pair, workers), table.model, rows, 0.95, lag)
