"""Turn the arguments of a screen into one table, with a record of what was left out."""

from collections.abc import Collection, Hashable
from typing import Any, NamedTuple

from ..inputs.aligned import check_aligned
from ..inputs.groups import read_groups, require_some, split_rows
from ..inputs.tables import RawTable, is_name, may_be_name, read_table, take_out
from ..inputs.variables import Side
from ..kernels import Delta, Kernel
from .table import Table, table_kernel, uninformative
from .targets import read_wide_target, target_names


class Arranged(NamedTuple):
    table: Table
    split: int | None  # columns before it pair with columns from it on; None pairs all
    left_out: dict[Hashable, str]
    wide_target: Side | None = None  # of several columns; see `wide`


def arrange(table: Any, other: Any, target: Any, groups: Any, kernel: Kernel | None) -> Arranged:
    chosen_kernel, kernel = kernel, table_kernel(kernel)
    if other is not None and target is not None:
        raise ValueError("pass other or target, not both")
    all_labels = isinstance(kernel, Delta)
    labels = all_labels or ([groups] if groups is not None and may_be_name(groups) else [])
    first = read_table(table, "table", labels=labels, lenient=True)
    if groups is not None and is_name(first, groups):
        if groups in target_names(first, target):
            raise ValueError(f"target and groups both name the column {groups!r}")
        if groups in first.unusable:
            raise ValueError(f"groups names the column {groups!r} ({first.unusable[groups]})")
        first, groups = take_out(first, groups, "groups", labels=True)

    second, name = None, "other" if target is None else "target"
    if names := target_names(first, target):
        for label in names:
            first, column = take_out(first, label, name, labels=all_labels)
            second = second.beside(column) if second else column
    elif target is not None or other is not None:
        given = other if target is None else target
        second = read_table(given, name, labels=all_labels, lenient=True)

    tables = {"table": first} if second is None else {"table": first, name: second}
    check_aligned(tables)
    split = None if groups is None else require_some(split_rows(read_groups(groups, tables)))

    left_out: dict[Hashable, str] = {}

    def usable(raw: RawTable, name: str, at_least: int) -> RawTable:
        raw = raw.take_rows(split.rows) if split else raw
        reasons = uninformative(raw)
        found = {raw.names[c]: raw.unusable.get(raw.names[c], why) for c, why in reasons.items()}
        left_out.update(found)
        if len(raw.names) - len(reasons) < at_least:
            needs = "two usable columns" if at_least == 2 else "one usable column"
            detail = f". {describe_left_out(found)}" if found else f", got {len(raw.names)}"
            raise ValueError(f"{name} needs at least {needs}{detail}")
        return raw.select([c for c in range(len(raw.names)) if c not in reasons])

    if second is None:
        return Arranged(
            Table(usable(first, "table", 2), kernel, split).without_blank_rows(), None, left_out
        )
    first = usable(first, "table", 1)
    wide = None
    if target is not None and len(second.names) > 1:
        wide, second = read_wide_target(second, chosen_kernel, split)
    else:
        second = usable(second, name, 1)
    both = first.beside(second)
    return Arranged(
        Table(both, kernel, split).without_blank_rows(), len(first.names), left_out, wide
    )


def read_screened(
    table: Any, other: Any, labels: Collection[Hashable] = ()
) -> tuple[RawTable, RawTable]:
    """Read again what a screen was given, as the tables that hold its x and its y."""
    left = read_table(table, "table", labels=labels, lenient=True)
    right = left if other is None else read_table(other, "target", lenient=True)
    check_aligned({"table": left, "other": right})
    return left, right


def describe_left_out(left_out: dict[Hashable, str]) -> str:
    named = [f"{name!r} ({reason})" for name, reason in left_out.items()]
    more = f" and {len(named) - 20:,} more" if len(named) > 20 else ""
    return f"Left out {len(named):,} column(s): {', '.join(named[:20])}{more}."
