"""The user's columns, read again: a profile of each, and the values from which pairs are drawn."""

import functools
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..engine.jit.compiler import Indices, Matrix
from ..inputs.groups import all_rows
from ..inputs.tables import RawTable, column_names, read_table
from ..kernels import Delta
from ..plots.columns import FEW_VALUES, Column, UserTable, times_of
from ..plots.scales import CRAMPED, are_first, log_scales, quantiles
from ..rows.depth import DEPTH
from ..runtime.workers import Workers, spans
from ..screening.screen import Result
from ..tables.table import residuals_of
from ..text import printable

_BARS, _MOST_LEVELS = 24, 20  # of a histogram, and of a category
_LONGEST_NAME, _LONGEST_LEVEL = 300, 60
_BATCH_CELLS = 1 << 20
_STRETCH = 8  # times the longest lag


class Described(NamedTuple):
    """Some columns in all the user's rows. A category has codes, and a date has days."""

    at: Indices
    values: Matrix
    as_read: Matrix  # before any got codes
    special: dict[int, Column]  # those that are no plain numbers, by their place in `values`


class Columns:
    """Those of the table, then of any other table or target, and last a target of several."""

    def __init__(self, run: Result, table: Any, other: Any) -> None:
        arranged, self._run = run.arranged, run
        self._tables = _user_tables(run, table, other)
        self.raw = functools.reduce(RawTable.beside, (part.raw for part in self._tables))
        self.model, self.size = arranged.table.model, len(self.raw.names)
        self.groups = self.model.groups or all_rows(self.raw.rows)
        is_given = bool(set(self.model.given) - {DEPTH})
        self.are_adjusted = is_given or run.options.rows.groups is not None

        first = {name: at for at, name in enumerate(self._tables[0].raw.names)}
        later = {name: at for at, name in enumerate(self.raw.names) if at >= len(first)}
        self.names = [printable(name, _LONGEST_NAME) for name in self.raw.names]
        for name in later.keys() & first.keys():
            self.names[later[name]] += " (other)"
        names, split, second = arranged.table.names, arranged.split, first | later
        self.parts: list[int] = []  # of a target of several
        if arranged.target:
            wanted = column_names(self._tables[0].raw, run.options.target) or list(later)
            self.parts, second[names[-1]] = [second[name] for name in wanted], self.size
            self.names.append(printable(names[-1], _LONGEST_NAME))
        sides = (first if split is None or at < split else second for at in range(len(names)))
        # Where each of the screen's columns is among these.
        self.places = np.array([side[name] for side, name in zip(sides, names, strict=True)])

    def times(self) -> Column | None:
        """Return the time of each of the model's rows."""
        order = self.model.structure and self.model.structure.order
        time = self._run.options.rows.time
        return times_of(order, time, self._tables[0], self.groups) if order else None

    def batches(self) -> list[slice]:
        return spans(self.size, max(_BATCH_CELLS // self.raw.rows, 1))

    def described(self, span: slice) -> Described:
        starts = np.cumsum([0, *(len(part.raw.names) for part in self._tables)])
        at, values = np.arange(span.start, span.stop), self.raw.dense(span)
        as_read = np.where(np.isinf(values), np.nan, values)  # only if it was left out
        values, special = as_read.copy(), {}
        counts = are_first(np.sort(values, axis=1)).sum(axis=1)
        for place, kind in enumerate(self.raw.kinds[span]):
            if counts[place] and (kind != "number" or counts[place] <= FEW_VALUES):
                part = self._tables[np.searchsorted(starts, at[place], "right") - 1]
                column = part.described(self.raw.names[at[place]], values[place], kind)
                special[place] = column = _with_few_levels(column)
                values[place] = column.values
        return Described(at, values, as_read, special)

    def as_tested(self, batch: Described, chosen: Indices) -> Matrix:
        """Return some of a batch in the model's rows, less what groups and covariates explain."""
        values, depth = batch.values[chosen], self.model.depth
        plain = np.flatnonzero(_are_numbers(batch)[chosen])
        if depth and len(plain):
            raw = RawTable(list(plain), ["number"] * len(plain), values[plain])
            values[plain] = depth.divided(raw).by_column()
        values = values[:, self.groups.rows]
        if self.are_adjusted and len(plain):
            fitted = replace(self.model, covariates=None)
            values[plain] = residuals_of(values[plain], fitted, Workers(1))
        return values

    def sample(self, count: int) -> Indices:
        """Return so many of the model's rows, of which any first few are a sample too.

        With lags they come in stretches, so that most rows have their later ones.
        """
        rows, length = len(self.groups.rows), max(_STRETCH * self.model.lags, 1)
        starts = np.random.default_rng(0).permutation(np.arange(0, rows, length))
        chosen = (starts[: count // length + 2, None] + np.arange(length)).ravel()
        return np.asarray(chosen[chosen < rows][:count])

    def positions(self, rows: Indices) -> Indices:
        """Number some of the model's rows, so that no lag leads from one group to the next."""
        return np.asarray(rows + self.groups.codes[rows] * self.model.lags)


class Axes(NamedTuple):
    """Of each of some columns."""

    low: Any
    high: Any
    unit: Any  # if not 0, the scale is arsinh(value / unit), which is logarithmic far from 0
    is_cramped: Any  # whether it needs that scale

    @classmethod
    def of(cls, ordered: Matrix, are_numbers: Any) -> "Axes":
        (low, high), (units, bulks) = quantiles(ordered, [0, 1]), log_scales(ordered)
        units = np.where(low > units / 1000, low / 4, units) * (units > 0) * are_numbers
        return cls(low, high, units, (units > 0) & (bulks <= CRAMPED))

    def shares(self, values: Matrix, units: Any) -> Matrix:
        """Return how far along its axis each value lies."""
        scaled = np.column_stack([self.low, self.high, values]) / 2
        if len(at := np.flatnonzero(units > 0)):
            scaled[at] = np.arcsinh(2 * scaled[at] / units[at, None])
        lengths = scaled[:, 1:2] - scaled[:, :1]
        return np.asarray((scaled[:, 2:] - scaled[:, :1]) / np.where(lengths > 0, lengths, 1.0))

    def as_lists(self) -> list[list[float]]:
        rows = np.nan_to_num(np.column_stack(self)).tolist()
        return [
            [*_rounded(low, high), float(f"{unit:.2g}"), flag] for low, high, unit, flag in rows
        ]


def profiles_of(batch: Described) -> list[dict[str, Any]]:
    ordered = np.sort(batch.values, axis=1)
    axes, (medians,) = Axes.of(ordered, _are_numbers(batch)), quantiles(ordered, [0.5])
    present, units = ~np.isnan(ordered), axes.unit * axes.is_cramped
    # Bars that cut across whole numbers would alternate in height.
    with np.errstate(over="ignore"):
        values = np.nan_to_num(axes.high - axes.low) + 1
    is_whole = (units == 0) & (values < 40 * _BARS) & ~(np.floor(ordered) < ordered).any(axis=1)
    widths = np.where(is_whole, np.ceil(values / _BARS), 0)
    bars = (axes.shares(ordered, units) * _BARS).clip(0, _BARS - 1)
    bars[is_whole] = (ordered[is_whole] - axes.low[is_whole, None]) // widths[is_whole, None]
    cells = (np.floor(bars) + _BARS * np.arange(len(bars))[:, None])[present].astype(np.int64)
    counts = np.bincount(cells, minlength=_BARS * len(bars)).reshape(-1, _BARS).tolist()
    profiles = []
    for place, axis in enumerate(axes.as_lists()):
        profile: dict[str, Any] = {"kind": "number", "axis": axis, "counts": counts[place]}
        if (column := batch.special.get(place)) and column.levels is not None:
            profile["kind"] = "ordered" if column.is_ordered else "category"
            profile["levels"] = [printable(level, _LONGEST_LEVEL) for level in column.levels]
            profile["counts"] = counts[place][: len(column.levels)]
        else:
            profile["kind"] = "date" if column and column.are_dates else "number"
            profile["median"] = _rounded(*axis[:2], np.nan_to_num(medians[place]))[2]
            profile |= {"width": widths[place]} if widths[place] else {}
        profiles.append(profile)
    return profiles


def coded(batch: Described, chosen: Indices, values: Matrix) -> tuple[Axes, Any]:
    """Round a sample of some columns to 16 bits, of which the first 8 would do. 0 is missing."""
    axes = Axes.of(np.sort(values, axis=1), _are_numbers(batch)[chosen])
    codes = np.nan_to_num(256 + axes.shares(values, axes.unit) * (65_535 - 256))
    return axes, codes.round().astype("<u2")


def _are_numbers(batch: Described) -> Any:
    are_numbers = np.ones(len(batch.at), bool)
    for place, column in batch.special.items():
        are_numbers[place] = column.levels is None and not column.are_dates
    return are_numbers


def _rounded(low: float, high: float, *more: float) -> list[float]:
    """Keep the digits that tell a column's values apart."""
    width = high / 2 - low / 2
    digits = 4 + int(np.log10(max(abs(low), abs(high)) / width)) if width > 0 else 7
    digits += 4 * (high > 1e4 and high.is_integer())  # as for a cap of 500,001
    return [float(f"{value:.{min(digits, 16)}e}") for value in (low, high, *more)]


def _with_few_levels(column: Column) -> Column:
    """Put a category's commonest levels first, and its rare ones together."""
    if column.levels is None or (column.is_ordered and len(column.levels) <= _MOST_LEVELS):
        return column
    if column.is_ordered:
        return column._replace(levels=None)
    present = ~np.isnan(column.values)
    codes, values = column.values[present].astype(np.int64), column.values.copy()
    order = np.argsort(-np.bincount(codes), kind="stable")
    kept = len(order) if len(order) <= _MOST_LEVELS else _MOST_LEVELS - 1
    values[present] = np.minimum(np.argsort(order)[codes], kept)
    rest = [f"{len(order) - kept:,} rarer levels"] * (kept < len(order))
    return column._replace(values=values, levels=[column.levels[k] for k in order[:kept]] + rest)


def _user_tables(run: Result, table: Any, other: Any) -> list[UserTable]:
    rows, target = run.options.rows, run.options.target
    are_labels = isinstance(run.options.kernel, Delta)
    first = rows._replace(layer=rows.layer if hasattr(table, "layers") else None)
    tables = [UserTable(table, raw := rows.without_codes(first.read(table, are_labels)))]
    names: list[Hashable] = column_names(raw, target)
    for name in (name for name in names if name not in raw.names):
        part = raw.beyond(name)
        tables.append(UserTable(part, read_table(part, "target", labels=are_labels)))
    if (second := other if target is None else target) is not None and not names:
        name = "other" if target is None else "target"
        tables.append(
            UserTable(second, rows._replace(whole=raw).read_other(second, name, are_labels))
        )
    return tables
