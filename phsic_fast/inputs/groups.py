"""Split rows by the labels in `groups=`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.variable import MIN_ROWS, Variable
from ..kernels import Kernel
from ..runtime.workers import Workers
from .aligned import NAN_POLICIES, HasRows, check_aligned, complete_rows
from .options import check_choice
from .tables import may_be_name, read_table
from .variables import read_variable

_FEW_STRAYS = 0.1  # of the rows


class Groups(NamedTuple):
    """The usable rows, group after group; group g is `rows[bounds[g]:bounds[g + 1]]`."""

    rows: NDArray[np.int64]
    bounds: list[int]
    dropped: int

    @property
    def are_several(self) -> bool:
        return len(self.bounds) > 2

    @property
    def spans(self) -> list[slice]:
        return list(map(slice, self.bounds, self.bounds[1:]))

    @property
    def codes(self) -> NDArray[np.int64]:
        """The group of each of `rows`."""
        return np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))

    @property
    def labels(self) -> NDArray[np.float64]:
        """The group of every row in its first order, or NaN."""
        labels = np.full(len(self.rows) + self.dropped, np.nan)
        labels[self.rows] = self.codes
        return labels

    @property
    def note(self) -> str:
        return (
            f"Left out {self.dropped} row(s) whose group is missing or has under {MIN_ROWS} rows."
        )

    def take(self, places: NDArray[np.int64]) -> "Groups":
        """Keep some of `rows`, by their places in ascending order."""
        return Groups(self.rows[places], np.searchsorted(places, self.bounds).tolist(), 0)

    def cut_by(self, values: NDArray[np.float64]) -> "Groups":
        """Also start a group wherever `values`, one for each of `rows`, change."""
        bounds = np.union1d(self.bounds, 1 + np.flatnonzero(np.diff(values)))
        return self._replace(bounds=bounds.tolist())


def prepare_groups(
    x: Any,
    y: Any,
    groups: Any,
    kernel_x: Kernel | None,
    kernel_y: Kernel | None,
    nan_policy: str,
    workers: Workers,
) -> tuple[Variable, Variable, Groups]:
    """Prepare a pair with its rows in the order of their groups."""
    check_choice("nan_policy", nan_policy, NAN_POLICIES)
    a, b = read_variable(x, "x", kernel_x), read_variable(y, "y", kernel_y)
    sides = {"x": a, "y": b}
    labels = read_groups(groups, sides)
    rows = complete_rows(sides, nan_policy)
    split = require_some(split_rows(labels[rows]))
    used = rows[split.rows], split_rows(labels).rows, workers
    return a.prepared(*used), b.prepared(*used), split


def read_groups(groups: Any, others: Mapping[str, HasRows]) -> NDArray[np.float64]:
    """Return a code for each row's label, once it is clear that all share their rows."""
    check_aligned(others)
    rows = next(iter(others.values())).rows
    is_vector = not may_be_name(groups) or isinstance(groups, tuple)
    labels = read_table(groups, "groups", labels=True) if is_vector else None
    if labels is None or labels.rows != rows:
        got = repr(groups) if labels is None else f"the shape {labels.cells.shape[::-1]}"
        raise ValueError(f"groups must have one label for each of the {rows} rows, got {got}")
    check_aligned({**others, "groups": labels})
    return combined(labels.by_column())


def combined(labels: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return one label for each combination of several [column, row]; NaN if any is missing."""
    codes = labels[0]
    for column in labels[1:]:
        first, second = (np.unique(part, return_inverse=True)[1] for part in (codes, column))
        codes = np.where(np.isnan(codes + column), np.nan, first * (second.max() + 1) + second)
    return np.asarray(codes)


def all_rows(count: int) -> Groups:
    return Groups(np.arange(count), [0, count], 0)


def later_rows(bounds: ArrayLike, lags: ArrayLike) -> NDArray[np.int64]:
    """Return [lag, row] the row that is so many later, or −1 if that is outside its group."""
    bounds = np.asarray(bounds)
    starts, stops = (np.repeat(ends, np.diff(bounds)) for ends in (bounds[:-1], bounds[1:]))
    moved = np.add.outer(lags, np.arange(bounds[-1]))
    return np.where((moved >= starts) & (moved < stops), moved, -1)


def split_rows(labels: NDArray[np.float64]) -> Groups:
    """Drop the rows with no label or in a group of under six; there may be none left."""
    labelled = np.flatnonzero(~np.isnan(labels))
    _, codes, sizes = np.unique(labels[labelled], return_inverse=True, return_counts=True)
    order = np.argsort(codes, kind="stable")
    rows = labelled[order[sizes[codes[order]] >= MIN_ROWS]]
    return Groups(rows, [0, *sizes[sizes >= MIN_ROWS].cumsum().tolist()], len(labels) - len(rows))


def matched_sets(labels: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """Return the labels less any that occur once, if `split_rows` would drop many of the others.

    A group of a few rows cannot show a shape of its own, so all groups are then tested together.
    """
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    sizes = sizes[codes] * ~np.isnan(labels)
    usable, small = np.count_nonzero(sizes > 1), np.count_nonzero((sizes > 1) & (sizes < MIN_ROWS))
    are_many = usable >= MIN_ROWS and small > _FEW_STRAYS * usable
    return np.where(sizes > 1, labels, np.nan) if are_many else None


def require_some(groups: Groups) -> Groups:
    if not len(groups.rows):
        raise ValueError(
            f"groups has no group of at least {MIN_ROWS} rows; all are too small. "
            f"The default test takes groups of two or more, if they hold {MIN_ROWS} rows in all"
        )
    return groups
