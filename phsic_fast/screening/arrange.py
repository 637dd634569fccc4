"""Turn the arguments of a screen into one table, with a record of what was left out."""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from ..engine.jit.compiler import Indices
from ..engine.variable import Variable
from ..inputs.aligned import check_aligned
from ..inputs.tables import RawTable, column_names, read_table, take_all_out
from ..inputs.variables import Side
from ..kernels import Delta, Kernel
from ..runtime.workers import Workers
from .adjusting import adjust
from .design import Design, Request
from .replay import recorded
from .table import Table, table_kernel, uninformative
from .targets import read_wide_target
from .tiling import count_pairs


class Arranged(NamedTuple):
    table: Table
    split: int | None  # columns before it pair with columns from it on; None pairs all
    left_out: dict[Hashable, str]
    design: Design
    multiscale: bool
    wide_target: Side | None = None  # of several columns; see `wide`
    with_gaps: Variable | None = None  # that target in the table's rows, if it needs views

    @property
    def pairs(self) -> int:
        return count_pairs(self.table.size, self.split)

    def pairs_among(self, positions: Indices) -> int:
        return count_pairs(len(positions), self._split_of(positions))

    def _split_of(self, positions: Indices) -> int | None:
        return self.split and int(np.searchsorted(positions, self.split))

    def sample(self, pairs: float) -> Indices:
        """Return the positions of random columns that make about so many pairs, on every side."""
        size, rng = self.table.size, np.random.default_rng(0)
        if self.split is None:
            return np.sort(rng.permutation(size)[: math.ceil(math.sqrt(2 * pairs)) + 1])
        few, many = sorted(np.split(np.arange(size), [self.split]), key=len)
        few = rng.permutation(few)[: math.ceil(math.sqrt(pairs))]
        return np.union1d(few, rng.permutation(many)[: math.ceil(pairs / len(few))])

    def take(self, positions: Indices) -> "Arranged":
        """Keep some columns, in their order. Each of their pairs is tested as before."""
        own = self.table
        if len(positions) == own.size:
            return self
        table = Table(own.raw.select(positions.tolist()), own.kernel, own.groups, own.adjustment)
        return self._replace(table=table, split=self._split_of(positions))


def arrange(
    table: Any,
    other: Any,
    target: Any,
    request: Request,
    kernel: Kernel | None,
    multiscale: bool,
    workers: Workers,
) -> Arranged:
    chosen_kernel, kernel = kernel, table_kernel(kernel)
    tables, design = _read(table, other, target, request, isinstance(kernel, Delta))
    name, left_out = list(tables)[-1], dict[Hashable, str]()

    def usable(raw: RawTable, name: str, reasons: dict[int, str]) -> RawTable:
        found = {raw.names[c]: raw.unusable.get(raw.names[c], why) for c, why in reasons.items()}
        left_out.update(found)
        if len(raw.names) - len(reasons) < 3 - len(tables):
            needs = "two usable columns" if len(tables) == 1 else "one usable column"
            detail = f". {describe_left_out(found)}" if found else f", got {len(raw.names)}"
            raise ValueError(f"{name} needs at least {needs}{detail}")
        return raw.select([c for c in range(len(raw.names)) if c not in reasons])

    wide = with_gaps = None
    for key, raw in tables.items():
        if key == "target" and len(raw.names) > 1:
            if request.lags:
                raise ValueError("lags needs a target of one column")
            wide, tables[key] = read_wide_target(raw, chosen_kernel, design.groups)
        else:
            raw = design.rows_of(raw)
            tables[key] = usable(raw, key, uninformative(raw))
    if wide and design.groups and (design.order or design.covariates):
        with_gaps = wide.with_gaps(design.groups.rows, workers)

    def joined() -> Table:
        raw = tables["table"] if name == "table" else tables["table"].beside(tables[name])
        return Table(raw, kernel, design.groups)

    data = joined()
    adjustment, are_determined = adjust(data, design, request, multiscale, workers, with_gaps)
    if are_determined.any():
        parts = np.split(are_determined, [len(tables["table"].names)])
        for (key, raw), flags in zip(tables.items(), parts, strict=False):
            reasons = dict.fromkeys(np.flatnonzero(flags).tolist(), "determined by given")
            tables[key] = usable(raw, key, reasons)
        data = joined()
    split = None if name == "table" else len(tables["table"].names)
    return Arranged(data.under(adjustment), split, left_out, design, multiscale, wide, with_gaps)


def _read(
    table: Any, other: Any, target: Any, request: Request, all_labels: bool
) -> tuple[dict[str, RawTable], Design]:
    if other is not None and target is not None:
        raise ValueError("pass other or target, not both")
    first = request.read(table, all_labels)
    names = column_names(first, target)
    options = recorded(request, table, first)
    request, first = request.resolved(table, first, names)
    tables, name = {"table": first}, "other" if target is None else "target"
    if names:
        tables["table"], tables[name] = take_all_out(first, names, name, labels=all_labels)
    elif target is not None or other is not None:
        second = other if target is None else target
        tables[name] = read_table(second, name, labels=all_labels, lenient=True)
    check_aligned(tables)
    return tables, request.design(tables)._replace(options=options)


def describe_left_out(left_out: dict[Hashable, str]) -> str:
    named = [f"{name!r} ({reason})" for name, reason in left_out.items()]
    more = f" and {len(named) - 20:,} more" if len(named) > 20 else ""
    return f"Left out {len(named):,} column(s): {', '.join(named[:20])}{more}."
