"""Parquet and Feather."""

from typing import Any

import pandas as pd

from ....extras import require_extra
from ....inputs.containers import from_arrow
from ....runtime.limits import require_file_size
from ..contents import Grid
from .errors import damage


def read_parquet(path: str) -> Grid:
    parquet = require_extra("pyarrow.parquet", "parquet", "Reading Parquet")
    with damage("Parquet"):
        stored = parquet.read_metadata(path)
        groups = map(stored.row_group, range(stored.num_row_groups))
        chunks = (group.column(at) for group in groups for at in range(group.num_columns))
        # Runs and dictionaries hide in the file what it unpacks to.
        size = sum(max(8 * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks)
    require_file_size(size)
    with damage("Parquet"):
        return _grid(parquet.ParquetFile(path).read())


def read_feather(path: str) -> Grid:
    arrow = require_extra("pyarrow", "parquet", "Reading Feather")
    with damage("Feather"):
        stored = require_extra("pyarrow.dataset", "parquet", "").dataset(path, format="feather")
        cells = stored.count_rows() * len(stored.schema)
    require_file_size(8 * cells)
    with damage("Feather"):
        return _grid(arrow.ipc.open_file(path).read_all())


def _grid(table: Any) -> Grid:
    frame = from_arrow(table).rename(columns=str)
    grid = Grid(frame, declares_text=True, declares_missing=True)
    if not isinstance(frame.index, pd.RangeIndex):
        grid.names_rows, grid.about_rows = True, frame.index.to_frame().rename(columns=str)
        grid.notes.append("The stored index names the rows.")
    return grid
