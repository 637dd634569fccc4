"""A `target` of several columns.

In the table it is one column of row numbers, blank where the target is incomplete. That stand-in
goes through groups, blocks and tiles as any column does.
"""

from typing import NamedTuple

import numpy as np

from ...effect.tables import associate, associate_with_several
from ...engine.jit.compiler import Flags, IndexMatrix, Indices, Matrix, Vector
from ...engine.summarise import with_fixed_scales
from ...engine.target import prepare_target
from ...engine.variable import MIN_ROWS, Variable
from ...inputs import rounding
from ...inputs.aligned import missing_cells
from ...inputs.columns import NUMERIC
from ...inputs.tables import RawTable
from ...inputs.variables import Side, read_variable
from ...kernels import Delta, Gaussian, Kernel
from ...pairs.against_map import Coordinates
from ...pairs.pairing import Single
from ...pairs.target import GroupTarget
from ...rows.feature_sets import feature_sets
from ...rows.model import RowModel
from ...runtime.workers import Workers
from ...tables.table import Table
from ..options import Options


class WideTarget(NamedTuple):
    operand: Single
    groups: list[GroupTarget]
    values: Matrix  # [column, row of the table]
    are_nominal: Flags
    coordinates: Coordinates | None  # if it may be a map

    @classmethod
    def prepare(
        cls, side: Side, whole: Variable | None, table: Table, options: Options
    ) -> "WideTarget":
        """`whole` is the target on every row of the model."""
        workers, numbers = options.workers, table.raw.dense([table.size - 1])[0]
        is_present = ~np.isnan(numbers)
        rows, starts = numbers[is_present].astype(np.int64), np.append(0, is_present.cumsum())
        (complete,) = with_fixed_scales([side.prepared(rows, rows, workers)], workers)

        def in_group(span: slice) -> GroupTarget:
            part = complete.take(slice(starts[span.start], starts[span.stop]))
            return GroupTarget(
                prepare_target(part, workers) if part.rows >= MIN_ROWS else None, is_present[span]
            )

        groups = [] if table.model.residualiser else list(map(in_group, table.spans))
        whole = complete.spread(is_present) if whole is None else whole
        sets = None if table.model.is_exchangeable else feature_sets([whole], table.model)
        values = np.full((side.values.shape[1], table.rows), np.nan)
        values[:, is_present] = side.values[rows].T
        are_labels = np.isin(np.arange(len(values)), side.categories)
        are_labels |= isinstance(side.kernel, Delta)
        is_plain = options.multiscale and side.kernel == Gaussian() and not are_labels.any()
        coordinates = Coordinates.of(values, table.model) if is_plain else None
        return cls(Single(whole, sets), groups, values, are_labels, coordinates)


def associations(
    x: Table, y: Table | WideTarget, pairs: IndexMatrix, lags: Indices, workers: Workers
) -> Vector:
    if isinstance(y, WideTarget):
        return associate_with_several(x, pairs[:, 0], y.values, y.are_nominal, workers)
    return associate(x, y, pairs, lags, workers)


def read_wide_target(
    raw: RawTable, kernel: Kernel | None, model: RowModel
) -> tuple[Side, RawTable]:
    """Return the target as one variable, and the column that stands in for it."""
    groups = model.groups
    if model.lags:
        raise ValueError("lags needs a target of one column")
    for name, reason in raw.unusable.items():
        if reason != rounding.REASON and name in raw.names:
            raise ValueError(f"target has the column {name!r} ({reason})")
    side = read_variable(raw, "target", None if set(raw.kinds).isdisjoint(NUMERIC) else kernel)
    rows = groups.rows if groups else np.arange(raw.rows)
    is_complete = missing_cells(raw, "target", "omit").sum(axis=0)[rows] == 0
    most = max(is_complete[span].sum() for span in (groups.spans if groups else [slice(None)]))
    if most < MIN_ROWS:
        raise ValueError(f"target needs at least {MIN_ROWS} rows with no missing value, got {most}")
    values = side.values[rows[is_complete]]
    if (values == values[0]).all():
        raise ValueError("target is constant")
    are_named = all(isinstance(name, str) for name in raw.names)
    label = ", ".join(map(str, raw.names)) if are_named else "target"
    return side, RawTable([label], ["nominal"], np.where(is_complete, rows, np.nan)[None])
