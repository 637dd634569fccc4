"""The one reader for arguments that have a value for each row.

It owns their length, their pandas indexes, and their missing and infinite values.
"""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..engine.variable import MIN_ROWS
from .options import check_flag
from .tables import RawTable, read_table

NAN_POLICIES = ("raise", "omit")
_FEW_CLASSES, _MOST_CLASSES = 20, 1000


class HasRows(Protocol):
    @property
    def rows(self) -> int: ...

    @property
    def index(self) -> Any:
        """The pandas index, or None."""


class HasValues(HasRows, Protocol):
    def by_column(self) -> NDArray[np.float64]:
        """Return [column, row], with NaN for a missing value."""

    def describe(self, column: int, argument: str) -> str:
        """Name a column in a message."""


def read_aligned(
    arguments: Mapping[str, Any],
    *,
    labels: bool | Collection[Hashable] = False,
    lenient: bool = False,
) -> dict[str, RawTable]:
    """Read named arguments as tables of the same rows. The options are those of `read_table`."""
    tables = {
        name: read_table(data, name, labels=labels, lenient=lenient)
        for name, data in arguments.items()
    }
    check_aligned(tables)
    return tables


def check_aligned(arguments: Mapping[str, HasRows]) -> None:
    lengths = [argument.rows for argument in arguments.values()]
    if min(lengths) < max(lengths):
        raise ValueError(
            f"{listed(arguments)} must have the same length, got {listed(lengths)} rows"
        )
    if lengths[0] < MIN_ROWS:
        raise ValueError(f"{_need(arguments)} at least {MIN_ROWS} rows, got {lengths[0]}")
    indexes = [(name, data.index) for name, data in arguments.items() if data.index is not None]
    for name, index in indexes[1:]:
        first, expected = indexes[0]
        if not (index.equals(expected) or index.astype(object).equals(expected.astype(object))):
            is_shuffled = set(index) == set(expected)
            raise ValueError(
                f"the pandas indexes of {first} and {name} disagree"
                f"{' (they are the same pandas index in a different order)' * is_shuffled}; "
                "align them, or pass arrays to pair the rows by position"
            )


def complete_rows(
    arguments: Mapping[str, HasValues], nan_policy: str, least: int = MIN_ROWS
) -> NDArray[np.int64]:
    """Return the rows with no missing value, of which there must be `least`."""
    missing = (missing_cells(data, name, nan_policy) for name, data in arguments.items())
    rows = np.flatnonzero(~np.logical_or.reduce([cells.any(axis=0) for cells in missing]))
    if len(rows) < least:
        raise ValueError(
            f"{_need(arguments)} at least {least} rows with no missing value, got {len(rows)}"
        )
    return rows


def missing_cells(argument: HasValues, name: str, nan_policy: str) -> NDArray[np.bool_]:
    """Return where [column, row] the missing values are. An infinity is always an error."""
    values = argument.by_column()
    unusable = ~np.isfinite(values)
    if not unusable.any():
        return unusable
    if (infinite := np.isinf(values)).any():
        column, row = np.argwhere(infinite)[0]
        raise infinity_error(argument.describe(column, name), row)
    if nan_policy == "raise":
        column = int(unusable.any(axis=1).argmax())
        raise ValueError(
            f"{argument.describe(column, name)} has missing values (NaN) in "
            f"{unusable[column].sum()} row(s), first at position {unusable[column].argmax()}; "
            'pass nan_policy="omit" to drop those rows'
        )
    return unusable


def infinity_error(name: str, row: int) -> ValueError:
    return ValueError(f"{name} has an infinite value at position {row}; values must be finite")


def require_one_column(table: RawTable, name: str) -> None:
    if len(table.names) > 1:
        raise ValueError(f"{name} must be one column, got {len(table.names)}")


def listed(items: Collection[object]) -> str:
    *most, last = map(str, items)
    return f"{', '.join(most)} and {last}" if most else last


def _need(names: Collection[str]) -> str:
    return f"{listed(names)} need{'s' * (len(names) == 1)}"


def read_target(
    features: RawTable, data: Any, classes: bool | None, names: tuple[str, str]
) -> tuple[RawTable, RawTable]:
    """Return both, aligned, with whole numbers perhaps as classes. `names` name the arguments."""
    if classes is not None:
        check_flag("classes", classes)
    target = read_table(data, names[1], labels=classes is True)
    if classes is None and target.kinds == ["number"] and _are_whole(data, target):
        labels = read_table(data, names[1], labels=True)
        if classes := _repeat_as_classes(labels.by_column()[0]):
            target = labels
    if classes:
        target = replace(target, kinds=["nominal"] * len(target.kinds))
    # scikit-learn pairs rows by position, and its users often leave one side with a fresh index.
    features, target = (
        replace(side, index=None) if _is_fresh(side.index) else side for side in (features, target)
    )
    check_aligned(dict(zip(names, (features, target), strict=True)))
    return features, target


def _are_whole(y: Any, target: RawTable) -> bool:
    values = target.by_column()[0]
    is_time = getattr(getattr(y, "dtype", None), "kind", "") in ("m", "M")
    return not (is_time or (values[np.isfinite(values)] % 1).any() or np.isinf(values).any())


def _repeat_as_classes(codes: NDArray[np.float64]) -> bool:
    """Judge by the sizes of the classes alone, so that renumbering them changes nothing."""
    sizes = np.unique(codes[~np.isnan(codes)], return_counts=True)[1]
    if len(sizes) <= _FEW_CLASSES:
        return bool(2 * len(sizes) <= sizes.sum())
    # Counts thin out into values that occur once, which a set of classes seldom does.
    return bool(len(sizes) <= _MOST_CLASSES and np.mean(sizes == 1) <= 0.05)


def _is_fresh(index: Any) -> bool:
    return index is not None and np.array_equal(index, np.arange(len(index)))
