"""Read the columns of selected pairs again, with the labels and dates that the user gave them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inputs.aligned import check_aligned
from ..inputs.columns import MEASURED, read_column
from ..inputs.containers import as_array_or_pandas
from ..inputs.groups import Groups, all_rows, later_rows, read_groups
from ..inputs.tables import RawTable, column_names, given_column, may_be_name, read_table, take_out
from ..inputs.times import TimeOrder, holds_dates
from ..rows.model import RowModel
from ..rows.options import RowOptions
from ..runtime.workers import Workers
from ..tables.table import residuals_of

FEW_VALUES, _ROWS_A_VALUE = 7, 10  # such numbers are drawn as ordered categories
_DAY = 86_400.0


class Column(NamedTuple):
    name: Any
    values: Any  # NaN where missing
    levels: list[Any] | None = None  # if the values are codes
    is_ordered: bool = True
    are_dates: bool = False  # in days from 1970, as matplotlib has them
    note: str = ""

    def take(self, rows: Any) -> "Column":
        return self._replace(values=self.values[rows])


class UserTable(NamedTuple):
    data: Any  # as the user gave it
    raw: RawTable

    def column(self, name: Any, as_labels: bool = False) -> Column:
        raw = self.raw
        table = raw.select([raw.names.index(name)]) if name in raw.names else None
        table = table or take_out(raw, name, "result", labels=as_labels)[1]
        (values,), (kind,) = table.by_column(), table.kinds
        return self.described(name, values, kind, as_labels)

    def described(self, name: Any, values: Any, kind: str, as_labels: bool = False) -> Column:
        """Take a column as the screen read it."""
        if kind == "date" and not as_labels:
            return Column(name, _days(values, self.labels(name)), are_dates=True)
        sizes = np.unique(values[~np.isnan(values)], return_counts=True)[1]
        is_few = 0 < len(sizes) <= FEW_VALUES and np.median(sizes) >= _ROWS_A_VALUE
        if kind in MEASURED and not (as_labels or is_few):
            return Column(name, values)
        labels = None if kind == "number" and not as_labels else self.labels(name)
        return _coded(name, values, values if labels is None else labels, kind != "nominal")

    def labels(self, name: Any) -> Any:
        return given_column(self.data, self.raw, name)


class Pair(NamedTuple):
    """The rows that a pair used. Series are in order, one group after another."""

    x: Column
    y: Column
    third: Column | None  # the second column of a wide target
    groups: Column | None
    times: Column | None
    series: Any  # the series of each row, if there are times
    lag: int


class PairReader:
    """The columns of some rows of a screen's result, as it tested them."""

    def __init__(
        self, table: Any, other: Any, result: pd.DataFrame, options: RowOptions, target: Any = None
    ) -> None:
        raw, options, _ = options.restored(table, result)
        self._left = self._right = left = UserTable(table, raw)
        tables = {"table": left.raw}
        names = column_names(left.raw, target)
        other = other if names or target is None else target
        self._wide = names[:2] if names[1:] else None
        if other is not None:
            self._right = UserTable(other, read_table(other, "target", lenient=True))
            check_aligned(tables := tables | {"other": self._right.raw})
        self.groups, time = _groups(left, options.groups), options.time
        options = options.resolved(left.raw, [])[0]._replace(depth=False)
        is_plain = options.time is options.subject is options.space is False
        if is_plain and options.given is None:  # groups only colour, and may be small
            options = options._replace(groups=None)
        model = options.model(tables)
        self._rows = model.groups or all_rows(left.raw.rows)
        order = model.structure.order if model.structure else None
        self._series = (model.structure and model.structure.series) or self._rows
        self._times = order and times_of(order, time, left, self._series)
        self._xs = {name: left.column(name) for name in result["x"].unique()}
        self._ys = {name: self._partners(name) for name in result["y"].unique()}
        every = [*self._xs.values(), *(column for ys in self._ys.values() for column in ys)]
        adjusted = iter(_residualised([column.take(self._rows.rows) for column in every], model))
        self._xs = {name: next(adjusted) for name in self._xs}
        self._ys = {name: [next(adjusted) for _ in ys] for name, ys in self._ys.items()}

    def pair(self, row: dict[Any, Any]) -> Pair:
        x, (y, *more), lag = self._xs[row["x"]], self._ys[row["y"]], int(row.get("lag", 0))
        (later,) = later_rows(self._rows.bounds, [lag])
        rows = np.flatnonzero(later >= 0)
        others = sum(column.values[later[rows]] for column in (y, *more))
        rows = rows[~np.isnan(x.values[rows] + others)]
        if not self._times:  # or else the last group would hide the others
            rows = rows[np.argsort(self._rows.rows[rows])]
        return Pair(
            x.take(rows),
            y.take(later[rows]),
            more[0].take(rows) if more else None,
            self.groups and self.groups.take(self._rows.rows[rows]),
            self._times and self._times.take(rows),
            self._series.codes[rows],
            lag,
        )

    def _partners(self, name: Any) -> list[Column]:
        right = self._right
        if not right.raw.has(name):
            parts = self._wide or str(name).split(", ")
            if right is not self._left and (len(right.raw.names) == 1 or name == "target"):
                return [right.column(part) for part in right.raw.names[:2]]
            if all(map(right.raw.has, parts)):
                return [right.column(part) for part in parts[:2]]
        return [right.column(name)]


def _residualised(columns: list[Column], model: RowModel) -> list[Column]:
    """Replace numbers by what the covariates leave of them."""
    at = [k for k, column in enumerate(columns) if column.levels is None and not column.are_dates]
    if at and model.given:
        residuals = residuals_of(np.array([columns[k].values for k in at]), model, Workers(1))
        for k, values in zip(at, residuals, strict=True):
            columns[k] = columns[k]._replace(values=values, note="adjusted")
    return columns


def _groups(table: UserTable, groups: Any) -> Column | None:
    if groups is None:
        return None
    if names := column_names(table.raw, groups):
        parts = [table.column(name, as_labels=True) for name in names]
    else:
        read_groups(groups, {"table": table.raw})
        given = UserTable(groups, read_table(groups, "groups", labels=True))
        parts = [given.column(name, as_labels=True) for name in given.raw.names]
    codes = read_groups(np.column_stack([part.values for part in parts]), {"table": table.raw})
    _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
    labels = [
        ", ".join(str((part.levels or [])[int(part.values[row])]) for part in parts)
        for row in firsts[~np.isnan(codes[firsts])]
    ]
    return Column("groups", np.where(np.isnan(codes), np.nan, places), labels, False)


def times_of(order: TimeOrder, time: Any, table: UserTable, rows: Groups) -> Column:
    if order.times is None:
        starts = np.repeat(rows.bounds[:-1], np.diff(rows.bounds))
        return Column("row", 1.0 + np.arange(len(starts)) - starts)
    index, raw = table.raw.index, table.raw
    if time is not None:
        sources = [table.labels(time) if may_be_name(time) else as_array_or_pandas(time, "time")]
    else:
        sources = [] if index is None else list(map(index.get_level_values, range(index.nlevels)))
        dated = [name for name, kind in zip(raw.names, raw.kinds, strict=True) if kind == "date"]
        sources += map(table.labels, dated)
    vectors = (pd.Index(source) for source in sources if np.ndim(source) == 1)
    for labels in filter(holds_dates, vectors):
        if not (abs(read_column(labels, "time").values - order.times) > 0).any():
            days = _days(order.times, labels)[rows.rows]
            return Column(labels.name or "date", days, are_dates=True)
    is_named = time is not None and may_be_name(time)
    return Column(time if is_named else "time", order.times[rows.rows])


def _days(seconds: Any, labels: Any) -> Any:
    """Give dates back their origin. A date in a time zone is drawn in local time."""
    dates = pd.Index(labels)
    at = int(dates.notna().argmax())
    known = dates[at].start_time if isinstance(dates[at], pd.Period) else pd.Timestamp(dates[at])
    return (known.tz_localize(None).timestamp() + seconds - seconds[at]) / _DAY


def _coded(name: Any, values: Any, labels: Any, is_ordered: bool) -> Column:
    present = np.flatnonzero(~np.isnan(values))
    _, firsts, codes = np.unique(values[present], return_index=True, return_inverse=True)
    coded = np.full(len(values), np.nan)
    coded[present] = codes
    levels = np.asarray(labels, object)[present[firsts]].tolist()
    return Column(name, coded, list(map(_label, levels)), is_ordered)


def _label(level: Any) -> Any:
    if not isinstance(level, float):
        return level
    return f"{level:z.15g}" if level.is_integer() else f"{level:.7g}"
