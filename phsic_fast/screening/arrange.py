"""Turn the arguments of a screen into one table, with a record of what was left out."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from ..inputs.groups import read_labels, require_some, split_rows
from ..inputs.tables import (
    RawTable,
    check_same_index,
    check_same_rows,
    is_name,
    read_table,
    take_out,
)
from ..inputs.variables import pandas_index
from ..kernels import Kernel
from .table import Table, table_kernel, uninformative


class Arranged(NamedTuple):
    table: Table
    split: int | None  # columns before it pair with columns from it on; None pairs all
    left_out: dict[Hashable, str]


def arrange(table: Any, other: Any, target: Any, groups: Any, kernel: Kernel | None) -> Arranged:
    kernel = table_kernel(kernel)
    if other is not None and target is not None:
        raise ValueError("pass other or target, not both")
    first = read_table(table, "table")

    split = None
    if groups is not None:
        if is_name(first, groups):
            if target is not None and is_name(first, target) and target == groups:
                raise ValueError(f"target and groups both name the column {groups!r}")
            first, column = take_out(first, groups, "groups")
            groups = column.dense(slice(None))[0]
        check_same_index(first, pandas_index(groups), "groups")
        split = require_some(split_rows(read_labels(groups, first.rows)))

    second, name = None, "other" if target is None else "target"
    if target is not None and is_name(first, target):
        first, second = take_out(first, target, name)
    elif target is not None or other is not None:
        second = read_table(other if target is None else target, name)
        check_same_rows(first, second, name)
        if target is not None and len(second.names) > 1:
            raise ValueError("target must be one column; pass a second table as other")

    left_out: dict[Hashable, str] = {}

    def usable(raw: RawTable, name: str, at_least: int) -> RawTable:
        raw = raw.take_rows(split.rows) if split else raw
        reasons = uninformative(raw)
        found = {raw.names[column]: reason for column, reason in reasons.items()}
        left_out.update(found)
        if len(raw.names) - len(reasons) < at_least:
            needs = "two usable columns" if at_least == 2 else "one usable column"
            detail = f". {describe_left_out(found)}" if found else f", got {len(raw.names)}"
            raise ValueError(f"{name} needs at least {needs}{detail}")
        return raw.select([c for c in range(len(raw.names)) if c not in reasons])

    if second is None:
        return Arranged(Table(usable(first, "table", 2), kernel, split), None, left_out)
    first = usable(first, "table", 1)
    both = first.beside(usable(second, name, 1))
    return Arranged(Table(both, kernel, split), len(first.names), left_out)


def describe_left_out(left_out: dict[Hashable, str]) -> str:
    named = [f"{name!r} ({reason})" for name, reason in left_out.items()]
    more = f" and {len(named) - 20:,} more" if len(named) > 20 else ""
    return f"Left out {len(named):,} column(s): {', '.join(named[:20])}{more}."
