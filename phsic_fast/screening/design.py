"""Read `groups`, `given` and `time`, which together say how the rows of a table are compared."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..inputs.aligned import check_aligned, missing_cells
from ..inputs.columns import NUMERIC
from ..inputs.groups import Groups, all_rows, combined, read_groups, require_some, split_rows
from ..inputs.options import MIN_ROWS
from ..inputs.tables import (
    RawTable,
    column_names,
    is_annotated,
    is_name,
    may_be_name,
    read_table,
    take_all_out,
    take_out,
)
from ..inputs.times import TimeOrder, column_source, find_order, is_flag
from .depth import depth_of, strata

DEPTH = "sequencing depth"
_ROWS_A_CELL = 20  # with this many, categories are given exactly, as groups


class Design(NamedTuple):
    groups: Groups | None = None  # the rows to use, in order; None for all as they are
    order: TimeOrder | None = None
    covariates: RawTable | None = None  # to regress on, in those rows
    given: tuple[Hashable, ...] = ()  # the names of all that is allowed for, by either means
    options: dict[str, Any] | None = None  # that it was made from; see `replay`

    @property
    def note(self) -> str:
        assert self.groups is not None
        also = "They include any that miss a covariate." * (self.given not in ((), (DEPTH,)))
        return f"{self.groups.note} {also}".strip()

    def rows_of(self, raw: RawTable) -> RawTable:
        """Put a table's rows in order, and mark the columns that are the time itself."""
        if self.groups is None:
            return raw
        if self.order:
            kinds, times = list(raw.kinds), self.order.times
            is_likely = np.array(kinds) == "date"
            if times is not None:
                ends = np.array([times.argmin(), times.argmax()])
                is_likely |= (raw.take_rows(ends).by_column() == times[ends]).all(axis=1)
            for at in np.flatnonzero(is_likely):
                values, are_dates = raw.dense([at])[0], kinds[at] == "date"
                if kinds[at] in NUMERIC and self.order.is_held_by(values, are_dates, self.groups):
                    kinds[at] = "time"
            raw = replace(raw, kinds=kinds)
        return raw.take_rows(self.groups.rows)


class Request(NamedTuple):
    """The arguments as users pass them, until `resolved` has replaced names by columns."""

    groups: Any = None
    given: Any = None
    time: Any = False
    lags: int = 0
    layer: str | None = None
    is_on_cluster: bool = False
    dates: tuple[tuple[str, Any], ...] = ()
    depth: Any = None

    def read(self, table: Any, all_labels: bool) -> RawTable:
        named = self.groups if isinstance(self.groups, list) else [self.groups]
        are_names = all(isinstance(own, Hashable) and may_be_name(own) for own in named)
        labels = named if are_names and len(set(named)) == len(named) else []
        return read_table(
            table, "table", labels=all_labels or labels, lenient=True, layer=self.layer
        )

    def resolved(
        self, table: Any, raw: RawTable, targets: list[Hashable]
    ) -> tuple["Request", RawTable]:
        """Return the request with its columns, and the table without its groups and covariates."""
        if is_flag(self.given, True):
            raise ValueError("given must be column names, a vector, a table or False, got True")
        is_off, found = is_flag(self.given, False), self._asdict()
        found["dates"] = _dates(raw)
        are_cells = is_annotated(table) and getattr(table, "are_cells", True)
        found["depth"] = depth_of(raw) if are_cells and not is_off else None
        if is_off or (isinstance(self.given, list) and not self.given):
            found["given"] = None
        if not (self.time is None or isinstance(self.time, bool | np.bool_)) and is_name(
            raw, self.time
        ):
            found["time"] = take_out(raw, self.time, "time")[1]
        taken = dict.fromkeys(targets, "target")
        for argument in ("groups", "given"):
            for name in (names := column_names(raw, found[argument])):
                if name in taken:
                    raise ValueError(f"{taken[name]} and {argument} both name the column {name!r}")
                if name in raw.unusable and raw.kinds[raw.names.index(name)] == "nominal":
                    raise ValueError(f"{argument} names the column {name!r} ({raw.unusable[name]})")
                taken[name] = argument
            if names:
                raw, found[argument] = take_all_out(
                    raw, names, argument, labels=argument == "groups"
                )
        return Request(**found), raw

    def design(self, tables: Mapping[str, RawTable]) -> Design:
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
        dates = [*self.dates, *(date for own in list(tables.values())[1:] for date in _dates(own))]
        order = find_order(self.time, self.lags, tables, dates, groups)
        names += [DEPTH] * (self.depth is not None)

        if given and not order and set(given.kinds).isdisjoint(NUMERIC):
            cells = split_rows(combined(np.vstack([labels, given.by_column()])))
            if cells.dropped == groups.dropped and min(np.diff(cells.bounds)) >= _ROWS_A_CELL:
                groups, given = cells, None
        if self.depth is not None and (given or order):
            depth = RawTable([DEPTH], ["number"], self.depth[None])
            given = given.beside(depth) if given else depth
        elif self.depth is not None:
            groups = strata(self.depth, groups)
        if not (is_split or order or names):
            return Design()
        groups = order.sort(groups) if order else groups
        return Design(groups, order, given and given.take_rows(groups.rows), tuple(names))


def _dates(raw: RawTable) -> tuple[tuple[str, Any], ...]:
    found = (at for at, kind in enumerate(raw.kinds) if kind == "date")
    return tuple((column_source(raw.names[at]), raw.dense([at])[0]) for at in found)
