"""Find the time order of the rows, which `time=` names or the data declare."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ..engine.variable import MIN_ROWS
from ..notes import Note, Option, warn
from ..sources.columns import Floats
from .aligned import HasRows, check_aligned, missing_cells, require_one_column
from .columns import NUMERIC, dates_in_text, read_column
from .groups import Groups
from .tables import may_be_name, read_table

_LONG_STEP = 5  # usual steps; weekends and holidays are shorter


class TimeOrder(NamedTuple):
    times: Floats | None  # of each row; None if the rows are in order as they are
    source: str  # for people to read

    def sort(self, groups: Groups) -> Groups:
        """Put each group's rows in order. Equal times keep theirs."""
        if self.times is None:
            return groups
        order = np.lexsort((self.times[groups.rows], groups.codes))
        return groups._replace(rows=groups.rows[order])

    def varies(self, groups: Groups) -> bool:
        return self.times is None or _varies(self.times, groups)


_ROW_ORDER = TimeOrder(None, "the order of the rows")


def column_source(name: object) -> str:
    return f"the column {name!r}"


def is_flag(time: Any, value: bool) -> bool:
    return isinstance(time, bool | np.bool_) and bool(time) == value


def check_lags(lags: object, time: Any) -> int:
    if not isinstance(lags, Integral) or isinstance(lags, bool) or int(lags) < 0:
        raise ValueError(f"lags must be a whole number, 0 or more, got {lags!r}")
    if lags and is_flag(time, False):
        raise ValueError(
            Note("lags", "lags needs rows in time order, which {} denies", Option("time", False))
        )
    return int(lags)


def find_order(
    time: Any,
    lags: int,
    arguments: Mapping[str, HasRows],
    dates: Iterable[tuple[str, Floats]],
    groups: Groups,
) -> TimeOrder | None:
    """`dates` are the columns of dates, with their descriptions."""
    if isinstance(time, TimeOrder) or is_flag(time, False):
        return time or None
    if is_flag(time, True):
        return _ROW_ORDER
    if time is not None:
        return _read_order(time, arguments, groups)
    for source, times, is_alone in _dated_levels(arguments):
        is_free = is_alone and not np.isnan(times).any()
        if _direction(times, groups) or (is_free and _varies(times, groups)):
            return TimeOrder(filled(times, groups), source)
    for source, times in dates:
        if _direction(times, groups):
            return TimeOrder(filled(times, groups), source)
    return _ROW_ORDER if lags else None


def order_within(
    subjects: Groups, arguments: Mapping[str, HasRows], dates: Iterable[tuple[str, Floats]]
) -> TimeOrder | None:
    """Take the first dates that differ within subjects, in whatever order the rows are."""
    for source, times in (*(level[:2] for level in _dated_levels(arguments)), *dates):
        if np.isnan(times).mean() <= 0.5 and _varies(times, subjects):
            return TimeOrder(filled(times, subjects), source)
    return None


def _dated_levels(arguments: Mapping[str, HasRows]) -> Iterator[tuple[str, Floats, bool]]:
    """Also say whether each is the only level of its index."""
    for index in (data.index for data in arguments.values() if data.index is not None):
        for level in filter(holds_dates, map(index.get_level_values, range(index.nlevels))):
            source = "the index" if level.name is None else f"the index {level.name!r}"
            yield source, read_column(level, "the index").values, index.nlevels == 1


def may_declare_rows(index: Any) -> bool:
    return index is not None and (index.nlevels > 1 or index.name is not None or holds_dates(index))


def check_steps(lags: int, groups: Groups, steps: Floats) -> None:
    """Check that a lag, which counts rows, has a meaning. `steps` are those within groups."""
    longest = int(np.diff(groups.bounds).max())
    if lags > (most := max(min(longest // 2, longest - MIN_ROWS), 0)):
        raise ValueError(
            f"lags must be at most {most} for a series of {longest:,} rows, got {lags}"
        )
    if lags and (repeats := np.count_nonzero(steps == 0)):
        template = (
            "lags needs one row for each time, but {:,} row(s) repeat a time; "
            "pass {} if the rows belong to several series, or average them"
        )
        raise ValueError(Note("lags", template, repeats, Option("groups")))
    if lags and steps.max() > _LONG_STEP * np.median(steps):
        warn("The time steps are uneven, and a lag counts rows. Add blank rows to even them out.")


def _read_order(time: Any, arguments: Mapping[str, HasRows], groups: Groups) -> TimeOrder:
    if may_be_name(time) and not isinstance(time, tuple):
        raise ValueError(f"time must be True, False or a time for each row, got {time!r}")
    table = read_table(time, "time")
    require_one_column(table, "time")
    check_aligned({**arguments, "time": table})
    if table.kinds[0] not in NUMERIC:
        raise ValueError("time must hold dates, numbers or ordered categories; convert it first")
    if (missing := missing_cells(table, "time", "omit")[0, groups.rows]).any():
        raise ValueError(f"time is missing in {missing.sum():,} row(s); drop them, or fill it in")
    (times,), (name,) = table.by_column(), table.names
    if not _varies(times, groups):
        raise ValueError(f"time is constant{' within each group' * groups.are_several}")
    is_named = table is time or getattr(time, "name", None) is not None
    return TimeOrder(times, column_source(name) if is_named else "the vector passed as time")


def holds_dates(index: Any) -> bool:
    if isinstance(index, sys.modules["pandas"].RangeIndex):
        return False
    if index.inferred_type == "string":
        return dates_in_text(index[:1]) is not None and dates_in_text(index.unique()) is not None
    return bool(index.inferred_type.startswith(("date", "period", "timedelta")))


def _steps(times: Floats, groups: Groups) -> Floats:
    ordered = times[groups.rows]
    is_known = ~np.isnan(ordered)
    return np.asarray(np.diff(ordered[is_known])[np.diff(groups.codes[is_known]) == 0])


def _varies(times: Floats, groups: Groups) -> bool:
    return bool(_steps(times, groups).any())


def _direction(times: Floats, groups: Groups) -> int:
    """Return 1 if the times never fall within a group, −1 if they never rise, and otherwise 0."""
    if np.isnan(times).mean() > 0.5:  # a few dates could be in order by chance
        return 0
    steps = _steps(times, groups)
    return int((steps > 0).any()) - int((steps < 0).any())


def filled(times: Floats, groups: Groups) -> Floats:
    """Give a row with no date one between those of its neighbours."""
    times = times.copy()
    for rows in (groups.rows[span] for span in groups.spans) if np.isnan(times).any() else ():
        known = rows[~np.isnan(times[rows])]
        times[rows] = np.interp(rows, known, times[known]) if len(known) else rows
    return times
