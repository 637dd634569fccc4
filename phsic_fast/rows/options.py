"""Read `groups`, `given`, `time`, `subject` and `space`, and make a model of the rows from them."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..engine.variable import MIN_ROWS
from ..inputs.aligned import check_aligned, missing_cells
from ..inputs.columns import NUMERIC
from ..inputs.containers import pandas_index
from ..inputs.groups import (
    Groups,
    all_rows,
    combined,
    matched_sets,
    read_groups,
    require_some,
    split_rows,
)
from ..inputs.options import check_flag
from ..inputs.tables import (
    RawTable,
    column_names,
    given_column,
    is_name,
    may_be_name,
    read_table,
    take_all_out,
    take_out,
)
from ..inputs.times import TimeOrder, column_source, is_flag
from .assumed.amounts import depth_of
from .assumed.codes import without_codes
from .assumed.copies import copied_rows, first_of_each
from .assumed.layout import chosen_layout
from .assumed.names import is_axis
from .assumed.order import undeclared_order
from .depth import DEPTH, Depth
from .layout import Layout
from .model import TARGETS, RowModel
from .related import related_rows

if TYPE_CHECKING:
    import pandas as pd

_ROWS_A_CELL = 20  # with this many, categories are given exactly, as groups
_MOST_POOLED_CELLS = 10**7  # of a table; a larger one has power to spare, but not memory
RELATED = ("time", "subject", "space")
_BY_ROW = ("groups", "given", *RELATED)
UNRELATED: dict[str, Any] = dict.fromkeys(RELATED, False)


class RowOptions(NamedTuple):
    """The arguments as users pass them, until `resolved` has replaced names by columns."""

    groups: Any = None
    given: Any = None
    time: Any = None
    subject: Any = None
    space: Any = None
    lags: int = 0
    layer: str | None = None
    missing: Any = True  # whether codes are missing, and blanks may tell of a target
    depth: Any = False  # whether counts and proportions are adjusted; only a table's can be
    whole: RawTable | None = None  # the table before any column was taken out
    reserved: tuple[Hashable, ...] = ()  # names that other options have taken

    @property
    def labels(self) -> list[Hashable]:
        """The columns of which only equality matters."""
        return [*_as_names(self.groups), *_as_names(self.subject)]

    def read(self, table: Any, all_labels: bool = False) -> RawTable:
        labels = all_labels or self.labels
        return read_table(table, "table", labels=labels, lenient=True, layer=self.layer)

    def read_other(self, other: Any, name: str, all_labels: bool = False) -> RawTable:
        """Take resolved options. The layer and the codes of the first table hold here too."""
        layer = self.layer if self.layer in getattr(other, "layers", ()) else None
        return self.without_codes(
            read_table(other, name, labels=all_labels, lenient=True, layer=layer)
        )

    def without_codes(self, raw: RawTable) -> RawTable:
        check_flag("missing", self.missing)
        known = (
            {code for codes in self.whole.codes.values() for code in codes} if self.whole else ()
        )
        return without_codes(raw, known) if self.missing else raw

    def resolved(self, raw: RawTable, targets: list[Hashable]) -> tuple["RowOptions", RawTable]:
        """Return the options with their columns, and the table less its groups and covariates."""
        if is_flag(self.given, True):
            raise ValueError("given must be column names, a vector, a table or False, got True")
        is_off, fields = is_flag(self.given, False), self._asdict()
        fields["whole"] = raw = self.without_codes(raw)
        check_flag("depth", self.depth)
        fields["depth"] = self.depth and not is_off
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
        grouped, given = ([n for n, by in taken.items() if by == k] for k in ("groups", "given"))
        return RowOptions(**fields)._reserving(grouped, given), raw

    def with_covariates(self, given: RawTable) -> "RowOptions":
        """Resolve the options of a single test."""
        return self._replace(given=given, whole=given)._reserving([], given.names)

    def _reserving(self, groups: list[Hashable], given: list[Hashable]) -> "RowOptions":
        """Covariates leave the subjects nothing to explain, unless those are also series."""
        assert self.whole is not None
        is_dated = not is_unset(self.time) or (self.time is None and self.whole.dated)
        given = [name for name in given if not (is_dated or is_axis(name))]
        return self._replace(reserved=(*groups, *given))

    def layout(self, tables: Mapping[str, RawTable]) -> Layout:
        """Take resolved options."""
        if not self.whole:  # the variables of a single call have no names that could matter
            tables = {
                key: replace(raw, names=[None] * len(raw.names)) for key, raw in tables.items()
            }
        first = self.whole or next(iter(tables.values())).select([])
        indexes = (raw.index for raw in (first, *tables.values()) if raw.index is not None)
        named = [replace(first, index=next(indexes, None))]
        named += [tables["other"]] if "other" in tables else []
        return chosen_layout(self.subject, self.space, named, tables, self.reserved)

    def passed(self) -> "RowOptions":
        """Assume no layout that the user did not pass."""
        subject, space = (False if part is None else part for part in (self.subject, self.space))
        return self._replace(subject=subject, space=space)

    def model(self, tables: Mapping[str, RawTable], is_exact: bool = False) -> RowModel:
        """Take resolved options. The model's covariates are not yet fitted.

        If the statistics must be exact ones, depth is no covariate where it can part the groups.
        """
        rows, layout = next(iter(tables.values())).rows, self.layout(tables)
        labels = np.zeros(rows) if self.groups is None else read_groups(self.groups, tables)
        if (is_unplaced := layout.are_missing(rows)).any():
            labels = _without(labels, is_unplaced, "subject" if layout.subject else "space")
        given, names = None, []
        if self.given is not None:
            given = read_table(self.given, "given", unique_names=False)
            check_aligned({**tables, "given": given})
            labels = _without(labels, missing_cells(given, "given", "omit").any(axis=0), "given")
            names += given.names
        if (sets := self._matched(labels, layout, tables)) is not None:
            matched = RawTable(["groups"], ["nominal"], sets[None])
            labels, given = 0 * sets, given.beside(matched) if given else matched
        is_split = self.groups is not None or given is not None or is_unplaced.any()
        groups = require_some(split_rows(labels)) if is_split else all_rows(rows)
        # Rows in order of their small groups are alike, but no series.
        model = self._related(groups, layout, tables, given, finds_order=sets is None)
        groups, structure = model.groups or groups, model.structure
        named = (self.whole, *tables.values())
        codes = {name: own for raw in named if raw for name, own in raw.codes.items()}

        if given and not structure and set(given.kinds).isdisjoint(NUMERIC):
            cells = split_rows(combined(np.vstack([labels, given.by_column()])))
            if cells.dropped == groups.dropped and min(np.diff(cells.bounds)) >= _ROWS_A_CELL:
                groups, given = cells, None
        if depth := None if DEPTH in names else self._depth(layout, tables):
            strata, names = depth.strata(groups), [*names, DEPTH]
            is_exact |= rows * sum(len(raw.names) for raw in tables.values()) > _MOST_POOLED_CELLS
            if is_exact and not (given or structure):
                groups = strata
            elif column := depth.covariate(groups, strata):
                given = given.beside(column) if given else column
        model = replace(model, depth=depth, codes=codes)
        if not (is_split or structure or names):
            return replace(model, groups=None)
        covariates = given and given.take_rows(groups.rows)
        return replace(model, groups=groups, covariates=covariates, given=tuple(names))

    def _depth(self, layout: Layout, tables: Mapping[str, RawTable]) -> Depth | None:
        """It is measured on the whole table, whichever column is the target."""
        if not (self.depth and self.whole):
            return None
        sides = {"table": self.whole, **{key: tables[key] for key in tables.keys() & {"other"}}}
        depth = depth_of(list(layout.variables(sides).values()))
        return depth.for_pairs() if depth and tables.keys().isdisjoint(TARGETS) else depth

    def _matched(self, labels: Any, layout: Layout, tables: Mapping[str, RawTable]) -> Any:
        """Return groups that are to be one covariate. Those that are series stay apart."""
        if self.groups is None or (sets := matched_sets(labels)) is None:
            return None
        large = split_rows(labels)
        are_series = len(large.rows) and self._related(large, layout, tables, None).sources["time"]
        return None if are_series else sets

    def _related(
        self,
        groups: Groups,
        layout: Layout,
        tables: Mapping[str, RawTable],
        given: RawTable | None,
        finds_order: bool = True,
    ) -> RowModel:
        """Try what is declared, then copies of rows, then an order that the columns show."""
        dates = [date for raw in (self.whole, *tables.values()) if raw for date in _dates(raw)]
        model = related_rows(groups, layout, self.time, self.lags, tables, dates)
        if layout.subject or (model.structure and model.structure.order):
            return model
        variables = list(layout.variables(tables).values())

        def order_among(rows: Groups) -> TimeOrder | None:
            if not finds_order or self.time is not None:
                return None
            others = list((self.whole or variables[0]).about_rows())
            return undeclared_order(variables, given, others, rows)

        if layout.space:  # the order of its rows may be a scan, so only a column of times counts
            if (order := order_among(groups)) and order.times is not None:
                return related_rows(groups, layout, order, 0, tables, ())
            return model
        copies = copied_rows([*variables, *filter(None, [given])]) if self.subject is None else None
        distinct = first_of_each(groups, copies.values[0]) if copies else groups
        if order := order_among(distinct):
            model = related_rows(groups, layout, order, 0, tables, ())
        elif copies:
            model = related_rows(groups, Layout(copies), False, 0, tables, ())
        return model

    def recorded(self, table: Any, raw: RawTable) -> dict[str, Any]:
        """Return them for a result's `attrs`, with names for columns, and without any other vector.

        Values would be copied with every slice of the result, and could not be saved with it.
        """
        record: dict[str, Any] = {"layer": self.layer}
        record |= {"missing": bool(self.missing), "depth": bool(self.depth)}
        for option in _BY_ROW:
            value = getattr(self, option)
            value = list(value) if option == "space" and isinstance(value, tuple) else value
            if value is None or (isinstance(value, list) and not value):
                record[option] = None
            elif _is_switch(value):
                record[option] = bool(value)
            elif names := column_names(raw, value) or _copied_columns(value, table, raw):
                names = [name.item() if isinstance(name, np.generic) else name for name in names]
                is_one = option == "time" or (option == "space" and len(names) == 1)
                record[option] = names[0] if is_one else names
        return record

    def restored(
        self, table: Any, pairs: "pd.DataFrame"
    ) -> tuple[RawTable, "RowOptions", list[str]]:
        """Read a screen's table, and fill in from its record the options that were not passed.

        Also name any that are lost.
        """
        options = self._replace(lags=int("lag" in pairs), depth=True)
        if "options" not in pairs.attrs:
            return options.without_codes(options.read(table)), options, []
        record = pairs.attrs["options"] | {
            name: False for name in RELATED if not pairs.attrs.get(name)
        }
        if options.layer is None and hasattr(table, "layers"):
            options = options._replace(layer=record["layer"])
        fields = {name: record.get(name) for name in _BY_ROW if getattr(options, name) is None}
        options = options._replace(missing=record["missing"], depth=record["depth"])
        raw = options.without_codes(options._replace(**fields).read(table))
        known = {*raw.names, *raw.other_names, *raw.embeddings}

        def is_held(value: Any) -> bool:
            return _is_switch(value) or known.issuperset(
                value if isinstance(value, list) else [value]
            )

        lost = [name for name, value in fields.items() if not (name in record and is_held(value))]
        fields |= {name: None if name == "groups" else False for name in lost}
        return raw, options._replace(**fields), lost


def _without(labels: Any, is_missing: Any, argument: str) -> Any:
    if (left := np.count_nonzero(~is_missing & ~np.isnan(labels))) < MIN_ROWS:
        raise ValueError(
            f"{argument} needs at least {MIN_ROWS} rows with no missing value, got {left}"
        )
    return np.where(is_missing, np.nan, labels)


def _as_names(value: Any) -> list[Hashable]:
    named = value if isinstance(value, list) else [value] * (not _is_switch(value))
    are_names = all(isinstance(name, Hashable) and may_be_name(name) for name in named)
    return named if are_names and len(set(named)) == len(named) else []


def is_unset(value: Any) -> bool:
    return value is None or is_flag(value, False)


def _is_switch(value: Any) -> bool:
    return value is None or isinstance(value, bool | np.bool_)


def _dates(raw: RawTable) -> tuple[tuple[str, Any], ...]:
    return tuple((column_source(raw.names[at]), raw.dense([at])[0]) for at in raw.dated)


def _copied_columns(value: Any, table: Any, raw: RawTable) -> list[Hashable]:
    """Know a vector such as `table["site"]` by its name."""
    if pandas_index(value) is None:
        return []
    parts = [(value.name, value)] if value.ndim == 1 else list(value.items())
    are_same = all(column.equals(given_column(table, raw, name)) for name, column in parts)
    return [name for name, _ in parts] if are_same else []
