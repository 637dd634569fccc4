"""Check and standardise what a causal model is given."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ..inputs.options import check_choice
from ..inputs.tables import RawTable, read_table
from ..inputs.variables import check_no_infinity, check_not_reordered, standardised
from ..lowrank.nystrom import Array

MIN_ROWS = 12  # half of them must be enough for HSIC


class UnusableError(ValueError):
    """The data are valid, but no causal model can use them."""


def read_pair(x: Any, y: Any, nan_policy: str) -> tuple[Array, Array]:
    """Return two standardised vectors."""
    sides = [read_table(x, "x"), read_table(y, "y")]
    for side, name in zip(sides, "xy", strict=True):
        if len(side.names) > 1:
            raise ValueError(f"{name} must be one column, got {len(side.names)}")
    check_not_reordered(x, y, "x and y")
    a, b = standardised(numbers(sides, ["x", "y"], nan_policy)).T
    return a.copy(), b.copy()


def describe(names: list[Hashable], table: str) -> list[str]:
    return [f"column {name!r} of {table}" for name in names]


def numbers(tables: list[RawTable], labels: list[str], nan_policy: str) -> Array:
    """Return the tables side by side [row, column], if all columns are numbers that vary."""
    check_choice("nan_policy", nan_policy, ("raise", "omit"))
    if tables[0].rows != tables[-1].rows:
        raise ValueError(
            f"{labels[0]} and {labels[-1]} must have the same length, "
            f"got {tables[0].rows} and {tables[-1].rows} rows"
        )
    columns = np.concatenate([table.dense(slice(None)) for table in tables])
    kinds = [kind for table in tables for kind in table.kinds]
    for label, kind, values in zip(labels, kinds, columns, strict=True):
        if kind != "number":
            raise UnusableError(f"{label} holds categories, and causal models need numbers")
        check_no_infinity(values, label)
        if nan_policy == "raise" and np.isnan(values).any():
            raise ValueError(
                f'{label} has missing values (NaN); pass nan_policy="omit" to drop those rows'
            )
    columns = columns[:, ~np.isnan(columns).any(axis=0)]
    if columns.shape[1] < MIN_ROWS:
        raise UnusableError(
            f"causal models need at least {MIN_ROWS} complete rows, got {columns.shape[1]}"
        )
    for label, values in zip(labels, columns, strict=True):
        if values.min() == values.max():
            raise UnusableError(f"{label} is constant, so it is neither a cause nor an effect")
    return columns.T
