"""Find rows that are copies of one another, as after a join or a resampling.

Equal rows of coarse answers are separate people. So a row counts as copied only if its values are
so finely measured that chance would not repeat them all.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from ...engine.jit.compiler import Flags, Indices, Matrix, Vector
from ...inputs.groups import Groups
from ...inputs.tables import RawTable
from ..layout import Declared

_JUDGED_COLUMNS, _SAMPLED_ROWS = 32, 4000  # of each table
_LEAST_DESIGN_EFFECT, _FEWEST_COPIED = 1.05, 5
_FEWEST_LEVELS, _FEWEST_STEPS = 12, 20  # of a fine column; the steps span its middle half
_FEWEST_ALONE = 40  # levels of the only fine column, which may be a score from coarse answers
_CHANCE = 0.01  # that any other row has the same values


def may_have_copies(x: Matrix | Vector, y: Matrix | Vector) -> bool:
    """Take two variables [row, column], and look quickly at a column of each."""
    x, y = (side if side.ndim == 1 else side[:, 0] for side in (x, y))
    if len(x) != len(y) or not _has_ties(x):
        return False
    with np.errstate(invalid="ignore"):  # an infinity is refused later
        return _has_ties(x / 2 + y / np.pi)


def _has_ties(values: Vector) -> bool:
    """Missing values are sorted last, and count as equal."""
    ordered = np.sort(values)
    return bool(np.count_nonzero(ordered[1:] > ordered[:-1]) < len(values) - _FEWEST_COPIED)


def repeats_matter(labels: Vector | Indices) -> bool:
    sizes = np.unique(labels[labels == labels], return_counts=True)[1]
    return bool(len(sizes) and sizes @ sizes >= _LEAST_DESIGN_EFFECT * sizes.sum())


def copied_rows(tables: Sequence[RawTable]) -> Declared | None:
    """Return a subject for each row and its copies, or None if there are too few."""
    if not all(table.names for table in tables):
        return None
    if not may_have_copies(tables[0].dense([0])[0], tables[-1].dense([-1])[0]):
        return None
    steps = (-(-len(table.names) // _JUDGED_COLUMNS) for table in tables)
    judged = [
        table.select(list(range(0, len(table.names), step)))
        for table, step in zip(tables, steps, strict=True)
    ]
    if (rows := tables[0].rows) > _SAMPLED_ROWS:  # a sample soon shows that values are coarse
        some = np.arange(0, rows, 2 * rows // _SAMPLED_ROWS)
        sample = np.vstack([part.take_rows(some).by_column() for part in judged])
        firsts = np.unique(_hashes(sample), True)[1]
        if not _are_fine(sample[:, firsts], len(firsts), rows).any():
            return None
    if not repeats_matter(hashes := _hashes(_columns(judged))):
        return None
    _, firsts, codes, sizes = np.unique(hashes, True, True, True)
    are_fine = _are_fine((column[firsts] for column in _columns(judged)), len(firsts), rows)
    if np.count_nonzero(are_fine & (sizes > 1)) < _FEWEST_COPIED:
        return None
    hashes = _hashes(_columns(tables))
    labels = np.unique(hashes, return_inverse=True)[1].astype(np.float64)
    labels[~are_fine[codes]] = -1 - np.arange(np.count_nonzero(~are_fine[codes]))
    return Declared(labels[None], "their exact copies") if repeats_matter(labels) else None


def first_of_each(groups: Groups, labels: Vector) -> Groups:
    return groups.take(np.sort(np.unique(labels[groups.rows], return_index=True)[1]))


def _columns(tables: Iterable[RawTable]) -> Iterable[Vector]:
    return (line for raw in tables for batch in raw.batches() for line in raw.dense(batch))


def _hashes(columns: Iterable[Vector]) -> Indices:
    hashes = np.uint64(0)
    for column in columns:
        bits = np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64) + hashes
        hashes = (bits ^ bits >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return np.asarray(hashes).view(np.int64)


def _are_fine(distinct: Iterable[Vector], count: int, rows: int) -> Flags:
    """Take the columns of the `count` distinct rows."""
    chances, are_inside = np.full(count, float(rows)), np.zeros(count, bool)
    fine_columns = 0
    for column in distinct:
        at = np.flatnonzero(np.isfinite(column))
        levels, codes, sizes = np.unique(column[at], return_inverse=True, return_counts=True)
        if len(levels) >= _FEWEST_LEVELS and (step := _resolution(levels)) < 1 / _FEWEST_STEPS:
            shares, fine_columns = (sizes - 1) / count, fine_columns + 1
            chances[at] *= shares[codes].clip(max(step, float(shares @ sizes) / count))
            # Zeros and an instrument's limits often come together.
            are_inside[at] |= (codes > 0) & (codes < len(levels) - 1) & (column[at] != 0)
    is_enough = fine_columns > 1 or count >= _FEWEST_ALONE
    return np.asarray(are_inside & (chances < _CHANCE) & is_enough)


def _resolution(levels: Vector) -> float:
    """Return about the largest step of which all gaps are multiples, over the middle half."""
    levels = levels / abs(levels).max()
    spread = levels[3 * len(levels) // 4] - levels[len(levels) // 4]
    gaps = np.sort(np.diff(levels))
    steps = np.append(gaps[0], np.diff(gaps))
    return float(steps[steps > 1e-3 * gaps[0]].min() / spread)
