"""Open the files that can be streamed, if they are too large to load."""

import functools
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...extras import require_extra
from ...inputs.files.frames import LazyFrame, ParquetColumns
from ...inputs.files.matrices import MemoryMap
from ...inputs.tables import RawTable, read_table
from ...runtime.limits import is_too_large_to_load
from ..contents import Annotated, Grid, StoredGrid
from ..settings import Settings
from ..values.columns import look_dated
from .arrays import arrow_grid, chosen_matrix, unpacked_hdf5, unpacked_parquet
from .opening import damage

_LEAST_DATE = 190_001  # as a year and a month


def open_large(path: str, settings: Settings) -> StoredGrid | Annotated | None:
    opener = _OPENERS.get(Path(path).suffix.lower())
    return opener(path, settings) if opener and Path(path).is_file() else None


def _npy(path: str, settings: Settings) -> StoredGrid | None:
    with damage("NumPy"):
        values = np.load(path, mmap_mode="r")
    kinds = "f" if settings.transpose else "fiub"  # a column of whole numbers may name the rows
    if values.ndim != 2 or values.dtype.kind not in kinds:
        return None
    if not is_too_large_to_load(8 * values.size):
        return None
    values = values.T if settings.transpose else values
    names = pd.Index(map(str, range(values.shape[1])))
    matrix = MemoryMap(values)
    numbers = RawTable(list(names), ["number"] * len(names), matrix.with_long_integers())
    lows = matrix.extents.low
    are_numbers = np.full(len(names), values.dtype.kind != "b")
    if len(large := np.flatnonzero(lows >= _LEAST_DATE)):
        are_numbers[large] = ~look_dated(pd.DataFrame(lows[None, large]))
    frame = LazyFrame(names, len(values), functools.partial(_of_matrix, matrix))
    grid = Grid(pd.DataFrame(index=range(len(values))))
    return StoredGrid(grid, replace(frame, numbers=numbers), are_numbers)


def _of_matrix(matrix: MemoryMap, names: list[str]) -> pd.DataFrame:
    return pd.DataFrame(matrix.native(np.array(names, np.int64)).T, columns=names)


def _parquet(path: str, settings: Settings) -> StoredGrid | None:
    types = require_extra("pyarrow.types", "parquet", "Reading Parquet")
    with damage("Parquet"):
        columns = ParquetColumns(path, _of_arrow)
        if settings.transpose or not is_too_large_to_load(unpacked_parquet(columns.file)):
            return None
        frame = columns.frame()
    frame = replace(frame, fetch=functools.partial(_of_parquet, columns))
    grid = Grid(frame.fetch(list(frame.columns[:2])).set_axis(frame.index), is_typed=True)
    grid.notes += ["The stored index names the rows."] * grid.names_rows
    numbers = [
        field.name
        for field in columns.file.schema_arrow
        if types.is_floating(field.type) or types.is_integer(field.type)
    ]
    return StoredGrid(grid, frame, frame.columns.isin(numbers))


def _of_arrow(table: Any) -> pd.DataFrame:
    return arrow_grid(table).frame


def _of_parquet(columns: ParquetColumns, names: list[str]) -> Any:
    with damage("Parquet"):
        return columns(names)


def _h5ad(path: str, settings: Settings) -> Annotated | None:
    io = require_extra("anndata.io", "h5ad", "Reading .h5ad")

    def lazily(item: Any) -> Any:
        form = item.attrs.get("encoding-type", "")
        if form in ("csr_matrix", "csc_matrix"):
            return io.sparse_dataset(item)
        return item if hasattr(item, "dtype") else io.read_elem(item)

    with damage("AnnData"):
        file = require_extra("h5py", "h5ad", "Reading .h5ad").File(path)
        cells = math.prod(getattr(file.get("X"), "shape", (0,)))
        if settings.transpose or not is_too_large_to_load(max(2 * unpacked_hdf5(file), 8 * cells)):
            file.close()
            return None
        obs, var = (io.read_elem(file[key]) for key in ("obs", "var"))
        obsm, layers = (
            {name: lazily(item) for name, item in file.get(key, {}).items()}
            for key in ("obsm", "layers")
        )
        main = lazily(file["X"]) if "X" in file else None
    matrix = chosen_matrix(main, layers, settings)
    return Annotated(
        read_table(matrix, "the file", labels=True), obs, var, obsm=obsm, layers=layers
    )


_OPENERS = {".npy": _npy, ".parquet": _parquet, ".pq": _parquet, ".h5ad": _h5ad}
