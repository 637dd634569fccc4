"""The one place where the structure of the rows is chosen."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..engine.jit.compiler import Indices, Matrix
from ..engine.variable import MIN_ROWS
from ..inputs.groups import Groups, split_rows
from ..inputs.tables import RawTable
from ..inputs.times import TimeOrder, find_order, order_within
from ..notes import Note, Option
from ..sources.columns import Floats
from .layout import Layout, on_a_plane
from .model import RowModel
from .modes.maps import Map
from .modes.sites import distinct_places
from .modes.subjects import Subjects
from .series.panel import Panel
from .series.structure import Series
from .structure import Crossed, RowStructure

_ROWS_A_MOMENT = 5
_ROWS_A_MAP = 30  # of a subject or a group, which may then be a section with axes of its own


class _Parted(NamedTuple):
    subjects: Floats  # a label for every row
    runs: Groups  # each group, parted by them


def related_rows(
    groups: Groups,
    layout: Layout,
    time: Any,
    lags: int,
    tables: Mapping[str, RawTable],
    dates: Sequence[tuple[str, Floats]],
) -> RowModel:
    """Return a model with any structure that the layout and the time make, and no covariates."""
    parted, order = _parted(layout, groups), None
    if parted and time is None:
        steps = [(layout.steps.source, layout.steps.values[0])] if layout.steps else []
        order = order_within(parted.runs, tables, [*dates, *steps])
    order = order or find_order(time, lags, tables, dates, groups)
    series: Series | None = None
    if order and parted and order.varies(parted.runs):
        series = _each_subject(order, parted.runs, lags) if lags else _panel(order, *parted)
        groups = series.series if lags else groups._replace(rows=series.series.rows)
        across = _at_each_time(layout, groups, series.timeline.moments)
    else:
        if order:
            series = Series(order, groups := order.sort(groups))
        across = _without_time(layout, groups)
    structure = Crossed(series, across) if series and across else series or across
    if not (structure or groups.are_several):
        _require_variation(layout, groups)
    return RowModel(groups, structure, lags, layout=layout)


def _require_variation(layout: Layout, groups: Groups) -> None:
    for name, part in (("subject", layout.subject), ("space", layout.space)):
        if part and not np.ptp(part.values[:, groups.rows], axis=1).any():
            template = (
                "{} is the same in every row, so nothing shows how the rows are related; "
                "pass {} to take them as independent"
            )
            raise ValueError(Note("constant", template, name, Option(name, False)))


def _parted(layout: Layout, groups: Groups) -> _Parted | None:
    """Find any subjects that part the groups further. Places that repeat are subjects too."""
    if layout.subject:
        labels = layout.subject.values[0]
    elif layout.space:
        labels = np.full(layout.space.values.shape[1], np.nan)
        labels[groups.rows] = distinct_places(layout.space.values[:, groups.rows])[1]
    else:
        return None
    runs = _runs(groups, labels)
    most = len(groups.rows) - 1 if layout.subject else len(groups.rows) // 2
    return _Parted(labels, runs) if len(groups.bounds) < len(runs.bounds) <= most + 1 else None


def _runs(groups: Groups, subjects: Floats) -> Groups:
    """Part each group by subject."""
    order = np.lexsort((subjects[groups.rows], groups.codes))
    rows = groups.rows[order]
    return groups._replace(rows=rows).cut_by(subjects[rows])


def _panel(order: TimeOrder, subjects: Floats, runs: Groups) -> Panel:
    if order.times is None and np.count_nonzero(np.diff(runs.rows) != 1) > len(runs.bounds):
        # Subjects that take turns share one clock. Stacked ones each start their own.
        order = order._replace(times=np.arange(len(subjects), dtype=np.float64))
    runs = order.sort(runs)
    return Panel(order, runs, np.unique(subjects[runs.rows], return_inverse=True)[1])


def _each_subject(order: TimeOrder, runs: Groups, lags: int) -> Series:
    """A lag stays within a subject, which so becomes a group."""
    if not len((groups := split_rows(runs.labels)).rows):
        raise ValueError(f"lags={lags} needs a subject with at least {MIN_ROWS} rows")
    return Series(order, order.sort(groups))


def _without_time(layout: Layout, groups: Groups) -> RowStructure | None:
    parted = _parted(layout._replace(space=None), groups)
    codes = np.unique(parted.subjects[groups.rows], return_inverse=True)[1] if parted else None
    places = layout.space and on_a_plane(layout.space, groups.rows)
    if places is None or (whole := _map(places)) is None:
        return None if codes is None else Subjects(codes)
    units = groups.codes if codes is None else codes
    count = int(units.max()) + 1
    if count == 1 or len(np.unique(units * len(whole.sizes) + whole.codes)) == count:
        return whole
    if len(units) >= _ROWS_A_MAP * count:
        return Crossed(Map(_side_by_side(places, units)), whole)
    return whole if codes is None else Crossed(whole, Subjects(codes))


def _at_each_time(layout: Layout, groups: Groups, moments: Indices) -> RowStructure | None:
    """Near subjects may share their levels, and also each change."""
    if not layout.space:
        return None
    whole = _map(places := on_a_plane(layout.space, groups.rows))
    if whole and len(moments) >= _ROWS_A_MOMENT * (moments.max() + 1):
        return Crossed(whole, Map(_side_by_side(places, moments)))
    return whole


def _map(places: Matrix) -> Map | None:
    return Map(places) if np.ptp(places, axis=1).any() else None


def _side_by_side(places: Matrix, units: Indices) -> Matrix:
    """Lay the units' maps out in a square, half of their width apart."""
    points, sites = distinct_places(places)
    side, apart = int(np.ceil(np.sqrt(units.max() + 1))), points[:, sites]
    apart[:2] += 1.5 * np.array(np.divmod(units, side) if len(apart) > 1 else [units])
    return apart
