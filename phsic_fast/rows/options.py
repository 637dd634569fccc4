"""Read `groups`, `given` and `time`, and make a model of the rows from them."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inputs.aligned import check_aligned, missing_cells
from ..inputs.columns import NUMERIC
from ..inputs.groups import all_rows, combined, read_groups, require_some, split_rows
from ..inputs.options import MIN_ROWS
from ..inputs.tables import (
    RawTable,
    column_names,
    given_column,
    is_annotated,
    is_name,
    may_be_name,
    read_table,
    take_all_out,
    take_out,
)
from ..inputs.times import column_source, is_flag
from .depth import depth_of, strata
from .model import DEPTH, INDEPENDENT, RowModel
from .related import related_rows

_ROWS_A_CELL = 20  # with this many, categories are given exactly, as groups
_BY_ROW = ("groups", "given", "time")


class RowOptions(NamedTuple):
    """The arguments as users pass them, until `resolved` has replaced names by columns."""

    groups: Any = None
    given: Any = None
    time: Any = False
    lags: int = 0
    layer: str | None = None
    dates: tuple[tuple[str, Any], ...] = ()
    depth: Any = None

    def read(self, table: Any, all_labels: bool = False) -> RawTable:
        named = self.groups if isinstance(self.groups, list) else [self.groups]
        are_names = all(isinstance(name, Hashable) and may_be_name(name) for name in named)
        labels = named if are_names and len(set(named)) == len(named) else []
        return read_table(
            table, "table", labels=all_labels or labels, lenient=True, layer=self.layer
        )

    def resolved(
        self, table: Any, raw: RawTable, targets: list[Hashable]
    ) -> tuple["RowOptions", RawTable]:
        """Return the options with their columns, and the table less its groups and covariates."""
        if is_flag(self.given, True):
            raise ValueError("given must be column names, a vector, a table or False, got True")
        is_off, fields = is_flag(self.given, False), self._asdict()
        fields["dates"] = _dates(raw)
        are_cells = is_annotated(table) and getattr(table, "are_cells", True)
        fields["depth"] = depth_of(raw) if are_cells and not is_off else None
        if is_off or (isinstance(self.given, list) and not self.given):
            fields["given"] = None
        if not _is_switch(self.time) and is_name(raw, self.time):
            fields["time"] = take_out(raw, self.time, "time")[1]

        taken = dict.fromkeys(targets, "target")
        for argument in ("groups", "given"):
            for name in (names := column_names(raw, fields[argument])):
                if name in taken:
                    raise ValueError(f"{taken[name]} and {argument} both name the column {name!r}")
                if name in raw.unusable and raw.kinds[raw.names.index(name)] == "nominal":
                    raise ValueError(f"{argument} names the column {name!r} ({raw.unusable[name]})")
                taken[name] = argument
            if names:
                as_labels = argument == "groups"
                raw, fields[argument] = take_all_out(raw, names, argument, labels=as_labels)
        return RowOptions(**fields), raw

    def model(self, tables: Mapping[str, RawTable]) -> RowModel:
        """Take resolved options. The model's covariates are not yet fitted."""
        rows = tables["table"].rows
        labels = np.zeros(rows) if self.groups is None else read_groups(self.groups, tables)
        given, names = None, []
        if self.given is not None:
            given = read_table(self.given, "given", unique_names=False)
            check_aligned({**tables, "given": given})
            labels = np.where(missing_cells(given, "given", "omit").any(axis=0), np.nan, labels)
            if (left := np.count_nonzero(~np.isnan(labels))) < MIN_ROWS:
                raise ValueError(
                    f"given needs at least {MIN_ROWS} rows with no missing value, got {left}"
                )
            names += given.names
        is_split = self.groups is not None or given is not None
        groups = require_some(split_rows(labels)) if is_split else all_rows(rows)
        dates = [*self.dates, *(date for raw in list(tables.values())[1:] for date in _dates(raw))]
        related = related_rows(groups, self.time, self.lags, tables, dates)
        groups, structure = related.groups or groups, related.structure
        names += [DEPTH] * (self.depth is not None)

        if given and not structure and set(given.kinds).isdisjoint(NUMERIC):
            cells = split_rows(combined(np.vstack([labels, given.by_column()])))
            if cells.dropped == groups.dropped and min(np.diff(cells.bounds)) >= _ROWS_A_CELL:
                groups, given = cells, None
        if self.depth is not None and (given or structure):
            depth = RawTable([DEPTH], ["number"], self.depth[None])
            given = given.beside(depth) if given else depth
        elif self.depth is not None:
            groups = strata(self.depth, groups)
        if not (is_split or structure or names):
            return INDEPENDENT
        covariates = given and given.take_rows(groups.rows)
        return RowModel(groups, structure, self.lags, covariates, tuple(names))

    def recorded(self, table: Any, raw: RawTable) -> dict[str, Any]:
        """Return them for a result's `attrs`, with names for columns, and without any other vector.

        Values would be copied with every slice of the result, and could not be saved with it.
        """
        record: dict[str, Any] = {"layer": self.layer}
        for option in _BY_ROW:
            value = getattr(self, option)
            if value is None or (isinstance(value, list) and not value):
                record[option] = None
            elif _is_switch(value):
                record[option] = bool(value)
            elif names := column_names(raw, value) or _copied_columns(value, table, raw):
                names = [name.item() if isinstance(name, np.generic) else name for name in names]
                record[option] = names[0] if option == "time" else names
        return record

    def restored(self, table: Any, pairs: pd.DataFrame) -> tuple[RawTable, "RowOptions", list[str]]:
        """Read a screen's table, and fill in from its record the options that were not passed.

        Also name any that are lost.
        """
        options = self._replace(lags=int("lag" in pairs))
        if "options" not in pairs.attrs:
            return options.read(table), options, []
        record = pairs.attrs["options"] | ({} if pairs.attrs["time"] else {"time": False})
        if options.layer is None and hasattr(table, "layers"):
            options = options._replace(layer=record["layer"])
        fields = {name: record.get(name) for name in _BY_ROW if getattr(options, name) is None}
        raw = options._replace(**fields).read(table)
        known = {*raw.names, *(() if raw.annotations is None else raw.annotations)}

        def is_held(value: Any) -> bool:
            return _is_switch(value) or known.issuperset(
                value if isinstance(value, list) else [value]
            )

        lost = [name for name, value in fields.items() if not (name in record and is_held(value))]
        fields |= {name: None if name == "groups" else False for name in lost}
        return raw, options._replace(**fields), lost


def _is_switch(value: Any) -> bool:
    return value is None or isinstance(value, bool | np.bool_)


def _dates(raw: RawTable) -> tuple[tuple[str, Any], ...]:
    dated = (at for at, kind in enumerate(raw.kinds) if kind == "date")
    return tuple((column_source(raw.names[at]), raw.dense([at])[0]) for at in dated)


def _copied_columns(value: Any, table: Any, raw: RawTable) -> list[Hashable]:
    """Know a vector such as `table["site"]` by its name."""
    if not isinstance(value, pd.Series | pd.DataFrame):
        return []
    parts = [(value.name, value)] if isinstance(value, pd.Series) else list(value.items())
    are_same = all(column.equals(given_column(table, raw, name)) for name, column in parts)
    return [name for name, _ in parts] if are_same else []
