"""Turn the arguments of a screen into one table, with a record of what was left out."""

import functools
import math
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ..engine.jit.compiler import Indices
from ..engine.variable import Variable
from ..inputs.aligned import check_aligned
from ..inputs.tables import RawTable, column_names, take_all_out
from ..kernels import Delta
from ..notes import Note, Option
from ..rows.feature_sets import bytes_a_column
from ..rows.model import RowModel
from ..rows.options import UNRELATED
from ..runtime.limits import require_disk, require_memory
from ..tables.table import DETERMINED, FITTED_KERNELS, Table, left_out_note, uninformative
from .options import Options
from .targets.wide import WideTarget, read_wide_target


class Inputs(NamedTuple):
    tables: dict[str, RawTable]  # "table", and any "other" or "target"
    model: RowModel
    record: dict[str, Any]  # of the options that made the model
    # Those of each table, with any column that became the layout by default.
    names: tuple[list[Hashable], ...] = ()


class TooFewColumnsError(ValueError):
    pass


class Arranged(NamedTuple):
    table: Table
    split: int | None  # columns before it pair with columns from it on; None pairs all
    multiscale: bool
    left_out: dict[Hashable, str]
    target: WideTarget | None = None

    @property
    def pairs(self) -> int:
        return self.pairs_among(np.arange(self.table.size))

    def pairs_among(self, positions: Indices) -> int:
        size, split = len(positions), self._split_of(positions)
        return size * (size - 1) // 2 if split is None else split * (size - split)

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
        if len(positions) == self.table.size:
            return self
        return self._replace(
            table=self.table.select(positions.tolist()), split=self._split_of(positions)
        )


def read_inputs(
    table: Any, other: Any, options: Options, is_tested: bool = True, is_exact: bool = False
) -> Inputs:
    """Unless the pairs are tested, the rows may be related in any way."""
    target, all_labels = options.target, isinstance(options.kernel, Delta)
    if other is not None and target is not None:
        raise ValueError("pass other or target, not both")
    has_layer = options.rows.layer in getattr(other, "layers", ()) and not hasattr(table, "layers")
    first = options.rows._replace(layer=None if has_layer else options.rows.layer).read(
        table, all_labels
    )
    names, record = column_names(first, target), options.rows.recorded(table, first)
    rows, first = options.rows.resolved(first, names)
    tables, name = {"table": first}, "other" if target is None else "target"
    if names:
        tables["table"], tables[name] = take_all_out(first, names, name, labels=all_labels)
    elif (second := other if target is None else target) is not None:
        tables[name] = rows.read_other(second, name, all_labels)
    check_aligned(tables)
    tables = rows.passed().layout(tables).variables(tables)
    kept = tuple(raw.names for raw in tables.values())
    is_exact |= not isinstance(options.table_kernel, FITTED_KERNELS)
    model = (rows if is_tested else rows._replace(**UNRELATED)).model(tables, is_exact)
    return Inputs(model.variables(tables), model, record, kept)


def arrange(inputs: Inputs, options: Options) -> Arranged:
    """Leave out the columns that cannot be tested, and fit any covariates to the others."""
    model, workers, tables = inputs.model, options.workers, dict(inputs.tables)
    left_out, side = dict[Hashable, str](), None

    def usable(name: str, raw: RawTable, reasons: dict[int, str]) -> RawTable:
        named = {raw.names[at]: reason for at, reason in reasons.items()}
        left_out.update(named)
        if len(raw.names) - len(reasons) < 3 - len(tables):
            needs = "two usable columns" if len(tables) == 1 else "one usable column"
            detail = f". {left_out_note(named)}" if named else f", got {len(raw.names)}"
            raise TooFewColumnsError(f"{name} needs at least {needs}{detail}")
        return raw.select(np.delete(np.arange(len(raw.names)), list(reasons)).tolist())

    for name, raw in tables.items():
        if name == "target" and len(raw.names) > 1:
            side, tables[name] = read_wide_target(raw, options.kernel, model)
        else:
            raw = model.rows_of(raw)
            tables[name] = usable(name, raw, uninformative(raw))
    whole = (
        side.with_missing(model.groups.rows, workers)
        if side and model.groups and (model.structure or model.covariates)
        else None
    )
    table, determined = fitted_table(tables.values(), model, options, whole)
    if len(determined):
        start = 0
        for name, raw in tables.items():
            inside = [at for at in (determined - start).tolist() if 0 <= at < len(raw.names)]
            tables[name] = usable(name, raw, dict.fromkeys(inside, DETERMINED))
            start += len(raw.names)
        table = table.select(np.setdiff1d(np.arange(table.size), determined).tolist())
    table = table.without_blank_rows()
    target = side and WideTarget.prepare(side, whole, table, options)
    split = len(tables["table"].names) if len(tables) > 1 else None
    arranged = Arranged(table, split, False, left_out, target)
    return arranged._replace(multiscale=options.has_fine_scales(arranged.pairs, "target" in tables))


def fitted_table(
    raws: Iterable[RawTable], model: RowModel, options: Options, last: Variable | None = None
) -> tuple[Table, Indices]:
    """Join tables that are in the model's rows, and go on as `Table.fitted` does."""
    table = Table(functools.reduce(RawTable.beside, raws), options.table_kernel, model)
    if model.structure:
        model.structure.check_lags(model.lags)
    if (model.structure or model.covariates) and options.client is None:
        job = f"Allowing for related rows or covariates in {table.size:,} columns"
        template = "Use fewer columns or rows, or a cluster. For independent rows, pass {}."
        name = next((name for name, source in model.sources.items() if source), "time")
        remedy = Note("remedy", template, Option(name, False))
        require = require_disk if table.raw.source.is_streamed else require_memory
        require(table.size * bytes_a_column(model), job, remedy)
    return table.fitted(options.workers, last)
