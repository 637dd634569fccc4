"""Split rows by the labels in `groups=`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.variable import Variable
from ..kernels import Kernel
from .columns import read_column
from .options import MIN_ROWS
from .variables import as_array_or_pandas, complete_rows, read_pair


class Groups(NamedTuple):
    """The usable rows, group after group; group g is `rows[bounds[g]:bounds[g + 1]]`."""

    rows: NDArray[np.int64]
    bounds: list[int]
    dropped: int

    @property
    def spans(self) -> list[slice]:
        return list(map(slice, self.bounds, self.bounds[1:]))

    @property
    def note(self) -> str:
        return (
            f"Left out {self.dropped} row(s) whose group is missing or has under {MIN_ROWS} rows."
        )


def prepare_groups(
    x: Any, y: Any, groups: Any, kernel_x: Kernel | None, kernel_y: Kernel | None, nan_policy: str
) -> tuple[Variable, Variable, Groups]:
    """Prepare a pair with its rows in the order of their groups."""
    a, b = read_pair(x, y, kernel_x, kernel_y, nan_policy)
    rows = complete_rows(a, b, nan_policy)
    split = require_some(split_rows(read_labels(groups, len(a.values))[rows]))
    return a.prepared(rows[split.rows]), b.prepared(rows[split.rows]), split


def read_labels(groups: Any, rows: int) -> NDArray[np.float64]:
    labels = as_array_or_pandas(groups, "groups")
    if labels.shape != (rows,):
        raise ValueError(
            f"groups must have one label for each of the {rows} rows, "
            f"got {f'the shape {labels.shape}' if labels.ndim else repr(groups)}"
        )
    return read_column(labels, "groups", as_labels=True).values


def split_rows(labels: NDArray[np.float64]) -> Groups:
    """Drop the rows with no label or in a group of under six; there may be none left."""
    labelled = np.flatnonzero(~np.isnan(labels))
    _, codes, sizes = np.unique(labels[labelled], return_inverse=True, return_counts=True)
    order = np.argsort(codes, kind="stable")
    rows = labelled[order[sizes[codes[order]] >= MIN_ROWS]]
    return Groups(rows, [0, *sizes[sizes >= MIN_ROWS].cumsum().tolist()], len(labels) - len(rows))


def require_some(groups: Groups) -> Groups:
    if not len(groups.rows):
        raise ValueError(f"groups has no group of at least {MIN_ROWS} rows; all are too small")
    return groups
