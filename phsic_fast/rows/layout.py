"""Who each row belongs to, and where it lies."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..inputs.aligned import check_aligned, listed, missing_cells
from ..inputs.columns import NUMERIC
from ..inputs.groups import combined
from ..inputs.tables import RawTable, column_names, is_name, read_table, take_all_out
from ..inputs.times import is_flag
from ..sources.columns import Floats
from .assumed.names import LATITUDE, LONGITUDE, is_named

MOST_AXES = 3


class Declared(NamedTuple):
    values: Floats  # [column, row], with NaN where it is not known
    source: str  # for people to read
    names: tuple[Hashable, ...] = ()  # of the columns that hold it, if there are any
    are_degrees: bool = False  # of latitude, and then of longitude

    def take(self, rows: Any) -> "Declared":
        return self._replace(values=self.values[:, rows], names=())


class Layout(NamedTuple):
    subject: Declared | None = None
    space: Declared | None = None
    steps: Declared | None = None  # numbers that may be the time of a panel

    @property
    def names(self) -> list[Hashable]:
        """The columns that are no variables."""
        return [name for part in self[:2] if part for name in part.names]

    def unless_tested(self, tables: Mapping[str, RawTable]) -> "Layout":
        """Drop a part that is all there is on one side, such as coordinates that are the target."""
        subject, space = (
            part if part and not _is_tested(part, tables, part is self.space) else None
            for part in self[:2]
        )
        return Layout(subject, space, self.steps)

    def variables(self, tables: Mapping[str, RawTable]) -> dict[str, RawTable]:
        """Take its columns out. Only a name in text can mean the same in a second table."""
        first, names = next(iter(tables)), self.names
        in_text = [name for name in names if isinstance(name, str)]
        return {key: raw.without(names if key == first else in_text) for key, raw in tables.items()}

    def are_missing(self, rows: int) -> Any:
        parts = (np.isnan(part.values).any(axis=0) for part in self[:2] if part)
        return np.logical_or.reduce([np.zeros(rows, bool), *parts])


NO_LAYOUT = Layout()


def read_subject(
    subject: Any, named: Sequence[RawTable], tables: Mapping[str, RawTable]
) -> Declared | None:
    """`named` are the tables whose columns it may name."""
    if isinstance(subject, Declared) or is_flag(subject, False):
        return subject or None
    table, source, names = _read(subject, "subject", named, tables)
    return Declared(combined(table.by_column())[None], source, names)


def read_space(
    space: Any, named: Sequence[RawTable], tables: Mapping[str, RawTable]
) -> Declared | None:
    if isinstance(space, Declared) or is_flag(space, False):
        return space or None
    table, source, names = _read(space, "space", named, tables)
    if len(table.names) > MOST_AXES:
        raise ValueError(f"space must have at most {MOST_AXES} columns, got {len(table.names)}")
    if not set(table.kinds) <= set(NUMERIC):
        raise ValueError(
            "space must hold coordinates as numbers; for labels of places, use subject"
        )
    missing_cells(table, "space", "omit")
    values = table.by_column()
    order = [
        at
        for axis in (LATITUDE, LONGITUDE)
        for at, name in enumerate(table.names)
        if is_named(name, axis)
    ]
    if len(order) == len(values) == 2 and not (abs(values[order]) > [[90], [360]]).any():
        return Declared(values[order], source, names, are_degrees=True)
    return Declared(values, source, names)


def _read(
    value: Any, argument: str, named: Sequence[RawTable], tables: Mapping[str, RawTable]
) -> tuple[RawTable, str, tuple[Hashable, ...]]:
    first, labels = named[0], argument == "subject"
    if is_flag(value, True):
        raise ValueError(
            f"{argument} must be column names, a value for each row or False, got True"
        )
    if isinstance(value, tuple) and len(value) <= MOST_AXES and not is_name(first, value):
        value = list(value)
    if isinstance(value, str) and not labels and value in first.embeddings:
        return read_table(first.embeddings[value], argument), f"obsm[{value!r}]", ()
    if names := column_names(first, value):
        owner = next((raw for raw in named if raw.has(names[0])), first)
        source = f"the column{'s' * (len(names) > 1)} {listed(list(map(repr, names)))}"
        return take_all_out(owner, names, argument, labels=labels)[1], source, tuple(names)
    table = read_table(value, argument, labels=labels, unique_names=False)
    check_aligned({**tables, argument: table})
    return table, f"the values passed as {argument}", ()


def _is_tested(part: Declared, tables: Mapping[str, RawTable], by_values: bool) -> bool:
    """Labels are known only by name, since a label for each subject is a fair thing to test."""

    def is_axis(column: Floats) -> bool:
        return any(np.array_equal(column, axis, equal_nan=True) for axis in part.values)

    few = [table for table in tables.values() if 0 < len(table.names) <= MOST_AXES]
    names = {name for name in part.names if isinstance(name, str)}
    return any(
        names >= set(t.names) or (by_values and all(map(is_axis, t.by_column()))) for t in few
    )


def on_a_plane(space: Declared, rows: Any) -> Floats:
    """Project degrees so that areas are kept, and cut the globe where the rows leave most room."""
    values = space.values[:, rows]
    if not space.are_degrees:
        return values
    longitudes = np.unique(values[1] % 360)
    gaps = np.diff(longitudes, append=longitudes[0] + 360)
    cut = int((gaps >= gaps.max() - 1e-9).argmax())
    east = (values[1] - longitudes[cut] - gaps[cut] / 2) % 360 - 180
    return np.array([values[0], east * np.cos(np.radians(values[0]))])
