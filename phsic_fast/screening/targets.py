"""Read the `target` of a screen, where it has several columns."""

import numpy as np

from ..inputs import rounding
from ..inputs.aligned import missing_cells
from ..inputs.columns import NUMERIC
from ..inputs.groups import Groups
from ..inputs.options import MIN_ROWS
from ..inputs.tables import RawTable
from ..inputs.variables import Side, read_variable
from ..kernels import Kernel


def read_wide_target(
    raw: RawTable, kernel: Kernel | None, groups: Groups | None
) -> tuple[Side, RawTable]:
    """Return the target as one variable, and the column that stands in for it; see `wide`."""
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
