"""Any table that users bring, as named columns of float64."""

import contextlib
import functools
import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..notes import warn
from ..sources.columns import (
    ByRow,
    ColumnSource,
    Dense,
    Floats,
    Positions,
    Sparse,
    interleaved,
    transposed,
)
from . import rounding
from .columns import NoVariableError, read_column
from .containers import as_array_or_pandas, pandas_index
from .files.frames import Converted, LazyFrame
from .files.mapped import map_of
from .files.matrices import Dataset, MemoryMap
from .options import suggestion

_MOST_COPIED = 1 << 23  # cells


@dataclass(frozen=True)
class RawTable:
    names: list[Hashable]
    kinds: list[str]  # see `TypedValues.kind`
    cells: Any  # a `ColumnSource`, which an array [column, row] becomes; NaN is missing
    index: Any = None  # the row labels, if there are any
    annotations: Any = None  # further columns that `target` and `groups` may name
    unusable: dict[Hashable, str] = field(default_factory=dict)  # blanked or flattened, and why
    embeddings: Any = field(default_factory=dict)  # matrices by name, that `space` may name
    codes: dict[Hashable, list[float]] = field(default_factory=dict)  # that were taken as missing
    uncounted: frozenset[Hashable] = frozenset()  # features beside genes, such as antibodies

    def __post_init__(self) -> None:
        if isinstance(self.cells, np.ndarray):
            object.__setattr__(self, "cells", Dense(self.cells))

    @property
    def rows(self) -> int:
        return int(self.cells.shape[1])

    @property
    def source(self) -> ColumnSource:
        source: ColumnSource = self.cells
        return source

    @property
    def dated(self) -> list[int]:
        return [at for at, kind in enumerate(self.kinds) if kind == "date"]

    @property
    def other_names(self) -> list[Hashable]:
        """Those of the annotations, and of the levels of the index."""
        levels = () if self.index is None else self.index.names
        annotated = () if self.annotations is None else self.annotations.columns
        return [*annotated, *(name for name in levels if name is not None)]

    def has(self, name: Hashable) -> bool:
        return name in self.names or name in self.other_names

    def beyond(self, name: Hashable) -> Any:
        """Return the column that one of `other_names` names."""
        if self.annotations is not None and name in self.annotations:
            return self.annotations[name]
        return self.index.get_level_values(self.index.names.index(name)).to_series(self.index)

    def about_rows(self) -> Iterator["RawTable"]:
        """Yield each annotation and level of the index that can be read, but for mere names."""
        levels = (
            ()
            if self.index is None
            else map(self.index.get_level_values, range(self.index.nlevels))
        )
        annotations = (
            () if self.annotations is None else (part for _, part in self.annotations.items())
        )
        for part in (*levels, *annotations):
            if part.dtype.kind != "O" or not part.is_unique:
                with contextlib.suppress(ValueError):
                    yield _read(part, "the index", False, True)

    def without(self, names: Collection[Hashable]) -> "RawTable":
        return (
            self.select([at for at, name in enumerate(self.names) if name not in names])
            if names
            else self
        )

    def dense(self, columns: Any) -> Floats:
        """Do not write to the result, which may be the user's own memory."""
        source = self.source
        if isinstance(source, Dense):
            return np.asarray(source.values[columns])
        if isinstance(columns, slice):
            return source.read(source.positions(columns))
        return source.read(np.asarray(columns, np.int64) % len(self.names))

    def by_column(self) -> Floats:
        return self.dense(slice(None))

    def describe(self, column: int, argument: str) -> str:
        return argument if len(self.names) == 1 else f"column {self.names[column]!r} of {argument}"

    def select(self, columns: list[int]) -> "RawTable":
        if len(columns) == len(self.names) and all(c == at for at, c in enumerate(columns)):
            return self
        names, kinds = [self.names[c] for c in columns], [self.kinds[c] for c in columns]
        cells = self.source.select(np.array(columns, np.int64))
        return replace(self, names=names, kinds=kinds, cells=cells)

    def take_rows(self, rows: Positions) -> "RawTable":
        if len(rows) == self.rows and (np.diff(rows) == 1).all():
            return self
        return replace(self, cells=self.source.take_rows(rows))

    def beside(self, other: "RawTable") -> "RawTable":
        names, kinds = self.names + other.names, self.kinds + other.kinds
        return replace(self, names=names, kinds=kinds, cells=self.source.beside(other.source))

    def loaded(self) -> "RawTable":
        return replace(self, cells=self.source.loaded())

    def batches(self) -> list[slice]:
        return self.source.batches()


def read_table(
    data: Any,
    name: str,
    *,
    labels: bool | Collection[Hashable] = False,
    lenient: bool = False,
    unique_names: bool = True,
    layer: str | None = None,
) -> RawTable:
    """Read a table or a vector.

    `labels` names the columns, or with True all, of which only equality and order matter. With
    `lenient`, a column that is no variable is noted in `unusable`, with no error or warning.
    """
    if layer is not None and layer not in (layers := list(getattr(data, "layers", ()))):
        raise ValueError(f"{name} has no layer {layer!r}.{suggestion(layer, layers)}")
    if isinstance(data, RawTable):
        return data
    if is_annotated(data):
        table = _read_annotated(data, name, labels is True, layer)
    else:
        table = _read(data, name, labels, lenient)
    repeated = [label for label, count in Counter(table.names).items() if count > 1]
    if repeated and unique_names:
        raise ValueError(f"{name} has duplicate column names: {', '.join(map(repr, repeated[:5]))}")
    if not table.names:
        raise ValueError(f"{name} has no columns")
    return table if labels is True else _without_rounding(table, name, labels or (), lenient)


def is_annotated(data: Any) -> bool:
    """Know an AnnData, or its `raw`."""
    return hasattr(data, "var_names") and hasattr(data, "X")


def _read_annotated(data: Any, name: str, labels: bool, layer: str | None) -> RawTable:
    matrix = data.X if layer is None else data.layers[layer]
    if matrix is None:
        raise ValueError(f"{name} has no matrix X")
    table = _read(matrix, name, labels, False)
    names, obs, obsm = list(data.var_names), getattr(data, "obs", None), getattr(data, "obsm", {})
    types = getattr(data, "var", {}).get("feature_types")
    if types is not None and (are_genes := (types == "Gene Expression").to_numpy()).any():
        table = replace(table, uncounted=frozenset(data.var_names[~are_genes]))
    return replace(table, names=names, index=data.obs_names, annotations=obs, embeddings=obsm)


def _read(data: Any, name: str, labels: bool | Collection[Hashable], lenient: bool) -> RawTable:
    if hasattr(data, "tocsr"):
        return _read_sparse(data, name)
    if isinstance(data, RawTable):
        return data
    if isinstance(data, LazyFrame):
        return _read_lazily(data, name, labels, lenient)
    if source := stored_matrix(data):
        kinds = ["boolean" if data.dtype.kind == "b" else "number"] * source.shape[0]
        return RawTable(list(range(len(kinds))), kinds, source)
    if hasattr(data, "to_memory"):
        return _read(data.to_memory(), name, labels, lenient)
    index, label = pandas_index(data), getattr(data, "name", None)
    if isinstance(data, Mapping):
        return _read_mapping(data, name, labels, lenient)
    data = as_array_or_pandas(data, name)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _read_mapping({key: data[key] for key in data.dtype.names}, name, labels, lenient)
    if data.ndim == 1:
        label = name if label is None or label == "" else label
        column = read_column(data, name, as_labels=labels is True)
        return RawTable([label], [column.kind], column.values[None], index)
    if data.ndim != 2:
        got = "a single value" if data.ndim == 0 else f"the shape {data.shape}"
        raise ValueError(f"{name} must be a vector, or a table of rows and columns, got {got}")

    is_frame = not isinstance(data, np.ndarray)
    names = list(data.columns) if is_frame else list(range(data.shape[1]))
    dtypes = set(data.dtypes) if is_frame else {data.dtype}
    if all(isinstance(dtype, np.dtype) and dtype.kind == "f" for dtype in dtypes):
        return RawTable(names, ["number"] * len(names), _cells_of(np.asarray(data)), index)
    cells = np.empty(data.shape[::-1])
    table = RawTable(names, [], cells, index)
    for position, (label, part) in enumerate(data.items() if is_frame else enumerate(data.T)):
        plain = is_frame and isinstance(part.dtype, np.dtype) and part.dtype.kind in "fiub"
        try:
            cells[position], kind = read_column(
                part.to_numpy() if plain else part,
                f"column {label!r} of {name}",
                as_labels=labels if isinstance(labels, bool) else label in labels,
            )
        except NoVariableError as error:
            if not lenient:
                raise
            cells[position], kind, table.unusable[label] = np.nan, "nominal", error.reason
        table.kinds.append(kind)
    return table


def stored_matrix(data: Any) -> ColumnSource | None:
    """Know a large matrix of numbers in a file: a memory map, or the X of a backed AnnData."""
    if not (isinstance(getattr(data, "dtype", None), np.dtype) and len(data.shape) == 2):
        return None
    if math.prod(data.shape) <= _MOST_COPIED or data.dtype.kind not in "fiub":
        return None
    if getattr(data, "backend", None) == "hdf5" and data.group["data"].size > _MOST_COPIED:
        from .files.compressed import Compressed  # SciPy is slow to import

        return Compressed(data.group)
    if type(data).__module__.startswith("h5py."):
        return Dataset(data).with_long_integers()
    is_mapped = map_of(data) is not None and not np.ma.isMaskedArray(data)
    return MemoryMap(data).with_long_integers() if is_mapped else None


def _read_lazily(
    frame: LazyFrame, name: str, labels: bool | Collection[Hashable], lenient: bool
) -> RawTable:
    ready = frame.numbers.without(labels or ()) if frame.numbers and labels is not True else None
    is_ready = frame.columns.isin(ready.names if ready else ())
    if ready and is_ready.all():
        return replace(ready, index=frame.index)
    others, kinds, unusable = frame.only(~is_ready), [], dict(ready.unusable if ready else {})

    def convert(piece: Any) -> Floats:
        part = _read(piece, name, labels, lenient)
        kinds.extend(part.kinds)
        unusable.update(part.unusable)
        return part.by_column()

    source = Converted(others, functools.partial(_converted, name, labels, lenient))
    source.fill(map(convert, others.pieces()))
    every = np.full(len(is_ready), "number", object)
    every[~is_ready] = kinds
    cells = interleaved(ready.source, source, is_ready) if ready and ready.names else source
    return RawTable(list(frame.columns), list(every), cells, frame.index, unusable=unusable)


def _converted(name: str, labels: bool | Collection[Hashable], lenient: bool, piece: Any) -> Floats:
    return _read(piece, name, labels, lenient).by_column()


def _cells_of(data: NDArray[Any]) -> Any:
    """Take floats [row, column]. A copy is quicker to read, unless the table is wide and large."""
    if stored := stored_matrix(data):  # beneath a DataFrame
        return stored
    if data.flags.f_contiguous:
        return np.ascontiguousarray(data.T, np.float64)
    is_wide = data.flags.c_contiguous and data.shape[1] > len(data)
    return ByRow(data) if is_wide and data.size > _MOST_COPIED else transposed(data)


def _read_mapping(
    data: Mapping[Any, Any], name: str, labels: bool | Collection[Hashable], lenient: bool
) -> RawTable:
    import pandas as pd

    def kept(part: Any) -> Any:
        if isinstance(part, list | tuple) and part and np.ndim(part[0]):
            return part  # of lists, which pandas keeps as cells
        is_cells = hasattr(part, "__len__") and not isinstance(part, str | Mapping)
        return as_array_or_pandas(part, name) if is_cells else part

    parts = {key: kept(part) for key, part in data.items()}
    # A converted column's index is not the user's, and pandas would align on it.
    parts |= {
        k: p.array for k, p in parts.items() if pandas_index(p) is not None and p is not data[k]
    }
    table = _read(pd.DataFrame(parts), name, labels, lenient)
    is_indexed = any(pandas_index(part) is not None for part in data.values())
    return table if is_indexed else replace(table, index=None)


def _without_rounding(
    table: RawTable, name: str, labels: Collection[Hashable], quiet: bool
) -> RawTable:
    """Make constant the columns that are so but for rounding."""
    if table.source.is_sparse or not (table.rows and "number" in table.kinds):
        return table
    extents = table.source.extents
    with np.errstate(all="ignore"):
        are_close = rounding.may_be_rounding(extents.high, extents.low)
    doubtful = np.flatnonzero(are_close & (extents.low < extents.high))
    numbers = (at for at in doubtful.tolist() if table.names[at] not in labels)
    constant = [at for at in numbers if rounding.is_rounding(table.dense([at])[0])]
    if not constant:
        return table
    levels = np.full((len(table.names), 1), np.nan)
    levels[constant, 0] = extents.high[constant]
    for at in () if quiet else constant:
        warn(f"{table.describe(at, name)} is {rounding.REASON}, so it counts as constant.")
    reasons = {table.names[at]: rounding.REASON for at in constant}
    cells = table.source.edited(_flatten, levels)
    return replace(table, cells=cells, unusable=table.unusable | reasons)


def _flatten(values: Floats, levels: Floats, _: None) -> None:
    np.copyto(values, levels, where=(levels == levels) & (values == values))


def _read_sparse(data: Any, name: str) -> RawTable:
    from scipy import sparse

    if data.dtype.kind == "c":
        raise ValueError(f"{name} holds complex numbers; pass the real and imaginary parts")
    cells = sparse.csr_array(data.reshape(data.shape[0], -1).T, dtype=np.float64, copy=True)
    cells.sum_duplicates()
    kind = "boolean" if data.dtype.kind == "b" else "number"
    return RawTable(list(range(cells.shape[0])), [kind] * cells.shape[0], Sparse(cells))


def may_be_name(value: Any) -> bool:
    return isinstance(value, str | bytes | tuple) or not (
        hasattr(value, "__len__") or isinstance(value, RawTable)
    )


def is_name(table: RawTable, value: Any) -> bool:
    """Tell a column's name from a vector; the columns of a MultiIndex are named by tuples."""
    return value in table.names if isinstance(value, tuple) else may_be_name(value)


def take_out(
    table: RawTable, label: Hashable, argument: str, *, labels: bool = False
) -> tuple[RawTable, RawTable]:
    """Split a table into all other columns and the one that `argument` names."""
    if label in table.names:
        at = table.names.index(label)
        others = [*range(at), *range(at + 1, len(table.names))]
        return table.select(others), table.select([at]).loaded()
    if label in table.other_names:
        return table, read_table(table.beyond(label), argument, labels=labels)
    raise ValueError(
        f"{argument} names the column {label!r}, which the table does not have."
        + suggestion(label, table.names + table.other_names)
    )


def take_all_out(
    table: RawTable, names: list[Hashable], argument: str, *, labels: bool = False
) -> tuple[RawTable, RawTable]:
    columns = []
    for label in names:
        table, column = take_out(table, label, argument, labels=labels)
        columns.append(column)
    return table, functools.reduce(RawTable.beside, columns)


def column_names(table: RawTable, value: Any) -> list[Hashable]:
    """A list with an item for each row is a vector, unless all are different names in text."""
    if hasattr(value, "get_level_values") and len(value) != table.rows:  # as from `.columns`
        value = list(value)
    if not isinstance(value, list):
        return [value] if value is not None and is_name(table, value) else []
    if not all(isinstance(item, Hashable) and may_be_name(item) for item in value):
        return []
    are_text = all(isinstance(item, str) for item in value)
    are_known = set(value) <= set(table.names)
    are_names = (are_text and are_known) if len(value) == table.rows else (are_text or are_known)
    return value if are_names and len(set(value)) == len(value) else []


def given_column(data: Any, table: RawTable, name: Any) -> Any:
    """Return a column of the `data` that `table` was read from, unless that is one matrix."""
    if name not in table.names and name in table.other_names:
        return table.beyond(name)
    if is_annotated(data) or table.source.is_sparse or name not in table.names:
        return None
    has_fields = isinstance(data, np.ndarray) and data.dtype.names
    if hasattr(data, "columns") or isinstance(data, Mapping) or has_fields:
        return as_array_or_pandas(data[name], "table")
    if table.source.is_streamed:
        return None
    data = as_array_or_pandas(data, "table")
    return data if data.ndim == 1 else data[:, name]
