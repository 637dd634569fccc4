"""Check and standardise what a causal model is given."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..inputs.aligned import NAN_POLICIES, complete_rows, read_aligned, require_one_column
from ..inputs.columns import MEASURED
from ..inputs.groups import Groups
from ..inputs.options import check_choice
from ..inputs.tables import RawTable
from ..inputs.times import find_order
from ..inputs.variables import standardised
from ..regression.nystrom import Array

MIN_ROWS = 12  # half of them must be enough for HSIC


class UnusableError(ValueError):
    """The data are valid, but no causal model can use them."""


def read_pair(x: Any, y: Any, nan_policy: str) -> tuple[Array, Array]:
    """Return two standardised vectors."""
    sides = read_aligned({"x": x, "y": y})
    for name, side in sides.items():
        require_one_column(side, name)
    a, b = standardised(numbers(sides, nan_policy)).T
    return a.copy(), b.copy()


def read_series(x: Any, y: Any, time: Any, nan_policy: str) -> tuple[Array, Array, bool]:
    """Return the same in time order, and whether the rows have one."""
    sides = read_aligned({"x": x, "y": y})
    a, b = read_pair(sides["x"], sides["y"], nan_policy)
    rows = complete_rows(sides, nan_policy)
    complete = Groups(rows, [0, len(rows)], 0)
    if (order := find_order(time, 0, sides, (), complete)) is None:
        return a, b, False
    at = np.searchsorted(rows, order.sort(complete).rows)
    return a[at], b[at], True


def numbers(tables: Mapping[str, RawTable], nan_policy: str) -> Array:
    """Return aligned tables side by side [row, column], if all columns are numbers that vary."""
    check_choice("nan_policy", nan_policy, NAN_POLICIES)
    labels = [
        own.describe(at, name) for name, own in tables.items() for at in range(len(own.names))
    ]
    kinds = [kind for table in tables.values() for kind in table.kinds]
    for label, kind in zip(labels, kinds, strict=True):
        if kind not in MEASURED:
            raise UnusableError(f"{label} holds categories, and causal models need numbers")
    rows = complete_rows(tables, nan_policy, least=0)
    if len(rows) < MIN_ROWS:
        raise UnusableError(
            f"causal models need at least {MIN_ROWS} complete rows, got {len(rows)}"
        )
    columns = np.concatenate([table.by_column()[:, rows] for table in tables.values()])
    for label, values in zip(labels, columns, strict=True):
        if values.min() == values.max():
            raise UnusableError(f"{label} is constant, so it is neither a cause nor an effect")
    return columns.T
