"""Sequencing depth, which ties nearly every two genes of single cells."""

import math

import numpy as np

from ..effect.ranks import row_dots, unit_rows
from ..engine.jit.compiler import IndexMatrix, Vector
from ..inputs.groups import Groups, all_rows, split_rows
from ..inputs.tables import RawTable
from ..notes import Note, Option

DEPTH_NOTE = Note(
    "depth",
    "This table looks like counts of single cells, and the depth of its rows drives many pairs. "
    "Pass it as AnnData, or each row's total count as {}. Pass {} to keep it as it is.",
    Option("given"),
    Option("given", False),
)

_LEAST_COLUMNS = 100
_LEAST_ROWS = 15  # of a stratum
_WIDTH, _AT_ROWS = 0.2, 3000  # of a stratum, in deviations of log depth; more rows need finer ones
_CHECKED_PAIRS, _DRIVEN_SHARE = 100, 0.25


def depth_of(raw: RawTable) -> Vector | None:
    """Return the logarithm of each row's depth, or None if these are not mostly zero counts."""
    if len(raw.names) < _LEAST_COLUMNS or not _is_mostly_zeros(raw):
        return None
    cells = raw.source.as_sparse().tocsc()
    cells.data[~np.isfinite(cells.data)] = 0.0
    cells.eliminate_zeros()
    if not (cells.data % 1).any():
        return np.asarray(np.log1p(cells.sum(axis=0)))
    # Once a cell is scaled by its total, the value of a single count shows that total.
    detected = np.diff(cells.indptr)
    starts, smallest = cells.indptr[:-1][detected > 0], np.full(raw.rows, cells.data.max())
    smallest[detected > 0] = np.minimum.reduceat(cells.data, starts)
    singles = np.add.reduceat(cells.data == smallest.repeat(detected), starts, dtype=np.int64)
    shows_totals = np.median(singles) > 1 and len(np.unique(smallest)) > 2
    return np.asarray(-np.log(smallest) if shows_totals else np.log1p(detected))


def _is_mostly_zeros(raw: RawTable) -> bool:
    nonzero, source = 0, raw.source
    for values in [source.as_sparse().data] if source.is_sparse else map(raw.dense, raw.batches()):
        if (values < 0).any():
            return False
        nonzero += int(np.count_nonzero(values))
    return 0 < 2 * nonzero < len(raw.names) * raw.rows


def strata(depth: Vector, groups: Groups) -> Groups:
    """Cut each group into rows of like depth."""
    width = _WIDTH * depth[groups.rows].std() * (_AT_ROWS / len(groups.rows)) ** 0.25
    labels, count = np.full(len(depth), np.nan), 0
    for span in groups.spans:
        rows = groups.rows[span][np.argsort(depth[groups.rows[span]], kind="stable")]
        ordered, start = depth[rows], 0
        while start < len(rows):
            last = max(ordered[start] + width, ordered[min(start + _LEAST_ROWS, len(rows)) - 1])
            stop = int(np.searchsorted(ordered, last, "right"))
            stop = stop if len(rows) - stop >= _LEAST_ROWS else len(rows)
            labels[rows[start:stop]], start, count = count, stop, count + 1
    return split_rows(labels)


def is_driven_by_depth(raw: RawTable, pairs: IndexMatrix) -> bool:
    """Say whether many of these pairs occur together far less among rows of like depth."""
    if not len(pairs) or (depth := depth_of(raw)) is None:
        return False
    groups, few = (
        strata(depth, all_rows(raw.rows)),
        pairs[:: math.ceil(len(pairs) / _CHECKED_PAIRS)],
    )
    x, y = ((raw.dense(side)[:, groups.rows] > 0).astype(np.float64) for side in few.T)
    plain, within = (row_dots(unit_rows(x, cut), unit_rows(y, cut)) for cut in (None, groups.spans))
    return bool(np.mean((plain > 0) & (within < plain / 2)) > _DRIVEN_SHARE)
