"""Count being blank as a value, in the columns where that tells of the target."""

import math
from dataclasses import replace

import numpy as np

from ...engine.jit.compiler import Matrix, Vector
from ...inputs.columns import NUMERIC
from ...inputs.tables import RawTable
from ...rows.model import RowModel
from ...runtime.workers import Workers
from .relevance import against_target

_LEVEL = 0.01  # the chance that any column's blanks are wrongly taken to tell
_FEWEST_BLANKS = 3


def with_telling_blanks(
    table: RawTable, target: RawTable, model: RowModel, workers: Workers
) -> tuple[RawTable, RowModel]:
    """Also return the model, with the names of those columns."""
    counts = table.source.extents.missing
    columns = np.flatnonzero((counts >= _FEWEST_BLANKS) & (counts < table.rows)).tolist()
    if not columns:
        return table, model
    indicators = table.select(columns).source.edited(_mark, np.array(columns))
    blanks = RawTable(list(columns), ["boolean"] * len(columns), indicators)
    log_pvalues = against_target(blanks, target, model, workers)[0]
    telling = np.array(columns)[log_pvalues < math.log(_LEVEL / len(columns))].tolist()
    if not telling:
        return table, model
    fillers = np.full((len(table.names), 1), np.nan)
    for at in telling:
        fillers[at] = _apart(table.dense([at])[0], table.kinds[at] in NUMERIC)
    cells = table.source.edited(_fill, fillers)
    names = tuple(table.names[at] for at in telling)
    return replace(table, cells=cells), replace(model, blanks=names)


def _mark(values: Matrix, *_: object) -> None:
    values[:] = np.isnan(values)


def _fill(values: Matrix, fillers: Matrix, _: None) -> None:
    np.copyto(values, fillers, where=np.isnan(values))


def _apart(values: Vector, is_numeric: bool) -> float:
    """Return a value that no row has, as far below the others as they are typically apart."""
    known = values[np.isfinite(values)]
    low, high = np.quantile(known, [0.05, 0.95]) if is_numeric and len(known) else (0.0, 1.0)
    least = known.min(initial=low)
    return float(least - max(high - low, 1e-6 * abs(least)) - (high == low))
