"""Any table that users bring, as named columns of float64."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .columns import read_column
from .options import MIN_ROWS, suggestion
from .variables import as_array_or_pandas, pandas_index

Floats = NDArray[np.float64]
Positions = NDArray[np.int64]


@dataclass(frozen=True)
class RawTable:
    names: list[Hashable]
    kinds: list[str]  # see `Column.kind`
    cells: Any  # [column, row], a NumPy array or a SciPy CSR array; NaN marks a gap
    index: Any = None  # the row labels, if there are any
    annotations: Any = None  # further columns that `target` and `groups` may name

    @property
    def rows(self) -> int:
        return int(self.cells.shape[1])

    def dense(self, columns: Any) -> Floats:
        part = self.cells[columns]
        return np.asarray(part if isinstance(part, np.ndarray) else part.toarray())

    def select(self, columns: list[int]) -> "RawTable":
        if columns == list(range(len(self.names))):
            return self
        names, kinds = [self.names[c] for c in columns], [self.kinds[c] for c in columns]
        return replace(self, names=names, kinds=kinds, cells=self.cells[columns])

    def take_rows(self, rows: Positions) -> "RawTable":
        if len(rows) == self.rows and (np.diff(rows) == 1).all():
            return self
        return replace(self, cells=self.cells[:, rows])

    def beside(self, other: "RawTable") -> "RawTable":
        parts = [self.cells, other.cells]
        if all(isinstance(part, np.ndarray) for part in parts):
            cells: Any = np.concatenate(parts)
        else:
            from scipy import sparse

            cells = sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
        return replace(
            self, names=self.names + other.names, kinds=self.kinds + other.kinds, cells=cells
        )

    def batches(self) -> list[slice]:
        """Cut the columns into pieces small enough to hold dense."""
        step = max(1, min(2**20 // self.rows, math.ceil(len(self.names) / 4)))
        return [slice(start, start + step) for start in range(0, len(self.names), step)]


def read_table(data: Any, name: str) -> RawTable:
    table = _read(data, name)
    repeated = [label for label, count in Counter(table.names).items() if count > 1]
    if repeated:
        raise ValueError(f"{name} has duplicate column names: {', '.join(map(repr, repeated[:5]))}")
    if not table.names:
        raise ValueError(f"{name} has no columns")
    if table.rows < MIN_ROWS:
        raise ValueError(f"{name} needs at least {MIN_ROWS} rows, got {table.rows}")
    return table


def _read(data: Any, name: str) -> RawTable:
    if isinstance(data, RawTable):
        return data
    if hasattr(data, "var_names") and hasattr(data, "X"):  # AnnData
        matrix = data.X.to_memory() if hasattr(data.X, "to_memory") else data.X
        names = list(data.var_names)
        return replace(_read(matrix, name), names=names, index=data.obs_names, annotations=data.obs)
    if hasattr(data, "tocsr"):
        return _read_sparse(data, name)
    if isinstance(data, Mapping):
        data = pd.DataFrame(data)
    label = getattr(data, "name", None)
    data = as_array_or_pandas(data, name)
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = pd.DataFrame(data)
    if data.ndim == 1:
        column = read_column(data, name)
        label = name if label is None or label == "" else label
        return RawTable([label], [column.kind], column.values[None], pandas_index(data))
    if data.ndim != 2:
        raise ValueError(f"{name} must be a table of rows and columns, got the shape {data.shape}")

    is_frame = isinstance(data, pd.DataFrame)
    names = list(data.columns) if is_frame else list(range(data.shape[1]))
    dtypes = set(data.dtypes) if is_frame else {data.dtype}
    if all(isinstance(dtype, np.dtype) and dtype.kind == "f" for dtype in dtypes):
        cells = np.ascontiguousarray(np.asarray(data).T, np.float64)
        return RawTable(names, ["number"] * len(names), cells, pandas_index(data))
    cells = np.empty(data.shape[::-1])
    kinds: list[str] = []
    for position, (label, part) in enumerate(data.items() if is_frame else enumerate(data.T)):
        plain = is_frame and isinstance(part.dtype, np.dtype) and part.dtype.kind in "fiub"
        cells[position], kind = read_column(
            part.to_numpy() if plain else part, f"column {label!r} of {name}"
        )
        kinds.append(kind)
    return RawTable(names, kinds, cells, pandas_index(data))


def _read_sparse(data: Any, name: str) -> RawTable:
    from scipy import sparse

    if data.dtype.kind == "c":
        raise ValueError(f"{name} holds complex numbers; pass the real and imaginary parts")
    cells = sparse.csr_array(data.reshape(data.shape[0], -1).T, dtype=np.float64, copy=True)
    cells.sum_duplicates()
    kind = "boolean" if data.dtype.kind == "b" else "number"
    return RawTable(list(range(cells.shape[0])), [kind] * cells.shape[0], cells)


def check_same_rows(table: RawTable, other: RawTable, name: str) -> None:
    if other.rows != table.rows:
        raise ValueError(
            f"table and {name} must have the same length, got {table.rows} and {other.rows} rows"
        )
    check_same_index(table, other.index, name)


def check_same_index(table: RawTable, index: Any, name: str) -> None:
    if table.index is not None and index is not None and not table.index.equals(index):
        raise ValueError(
            f"the pandas indexes of table and {name} disagree; align them, "
            "or pass an array to pair the rows by position"
        )


def is_name(table: RawTable, value: Any) -> bool:
    """Tell a column's name from a vector; the columns of a MultiIndex are named by tuples."""
    return (
        value in table.names
        if isinstance(value, tuple)
        else not hasattr(value, "__len__") or isinstance(value, str | bytes)
    )


def take_out(table: RawTable, label: Hashable, argument: str) -> tuple[RawTable, RawTable]:
    """Split a table into all other columns and the one that `argument` names."""
    if label in table.names:
        at = table.names.index(label)
        return table.select([c for c in range(len(table.names)) if c != at]), table.select([at])
    annotated = [] if table.annotations is None else list(table.annotations.columns)
    if label in annotated:
        return table, read_table(table.annotations[label], argument)
    raise ValueError(
        f"{argument} names the column {label!r}, which the table does not have."
        + suggestion(label, table.names + annotated)
    )
