"""Tables in a file whose columns each have a type, as those of Parquet do."""

import functools
import json
import os
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...extras import require_extra
from ...runtime.limits import require_disk
from ...runtime.workers import spans
from ..containers import from_arrow
from ..sources import ALL, ColumnSource, Floats, Positions
from . import stored
from .mapped import spooled
from .stored import Stored

_MOST_COLUMNS = 2048  # of one DataFrame


@dataclass(frozen=True)
class LazyFrame:
    """A DataFrame whose columns are read when they are needed."""

    columns: Sequence[Hashable]
    rows: int
    fetch: Callable[[list[Any]], Any]  # gives a DataFrame of some columns; it must pickle
    index: Any = None

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, name: Hashable) -> Any:
        column = self.fetch([name])[name]
        return column if self.index is None else column.set_axis(self.index)

    def pieces(self, columns: Positions | None = None) -> Iterator[Any]:
        names = list(self.columns) if columns is None else [self.columns[at] for at in columns]
        step = min(max(stored.PIECE_CELLS // max(self.rows, 1), 1), _MOST_COLUMNS)
        return (self.fetch(names[span]) for span in spans(len(names), step))


class Converted(Stored):
    """`convert` makes floats [column, row] of a DataFrame, and treats each column alone."""

    def __init__(self, frame: LazyFrame, convert: Callable[[Any], Floats]) -> None:
        frame = replace(frame, index=None)
        opener = functools.partial(Converted, frame, convert)
        super().__init__((len(frame.columns), frame.rows), 0, opener)
        self._in_place = _InPlace(frame, convert)

    def fill(self, pieces: Iterator[Floats]) -> None:
        """Take all columns from a caller that must convert them anyway."""
        require_disk(4 * self.shape[0] * self.shape[1])
        self._copy = spooled(pieces, self)

    def glance(self) -> Any:
        return self._in_place.read(np.array([0, self.shape[0] - 1]), slice(-8, None))

    def _direct(self, columns: Positions) -> ColumnSource:
        return self._in_place

    def _copied(self) -> ColumnSource:
        return spooled(map(self._in_place.view, self.batches()), self)


class _InPlace(ColumnSource):
    def __init__(self, frame: LazyFrame, convert: Callable[[Any], Floats]) -> None:
        self._frame, self._convert, self.shape = frame, convert, (len(frame.columns), frame.rows)

    def read(self, columns: Positions, rows: slice = ALL) -> Floats:
        distinct, places = np.unique(columns, return_inverse=True)
        pieces = [self._convert(piece)[:, rows] for piece in self._frame.pieces(distinct)]
        return np.concatenate(pieces)[places]


class ParquetColumns:
    """It travels as its path, and each process opens the file once."""

    def __init__(self, path: str) -> None:
        parquet = require_extra("pyarrow.parquet", "parquet", "Reading Parquet")
        self._path, self._lock = os.path.abspath(path), threading.Lock()
        self._file = parquet.ParquetFile(self._path, pre_buffer=False)
        self.schema, self.rows = self._file.schema_arrow, self._file.metadata.num_rows
        self._about = self.schema.pandas_metadata
        self._described = {one["field_name"]: one for one in (self._about or {}).get("columns", ())}

    def __reduce__(self) -> Any:
        return ParquetColumns, (self._path,)

    def __call__(self, names: list[str]) -> Any:
        with self._lock:
            table = self._file.read(names, use_threads=False).select(names)
        about = None
        if self._about:  # which has pandas' own types, and is slow to parse for every column
            columns = [self._described[name] for name in names if name in self._described]
            about = self._about | {"columns": columns, "index_columns": [], "column_indexes": []}
        table = table.replace_schema_metadata(about and {"pandas": json.dumps(about)})
        return from_arrow(table).set_axis(names, axis=1)

    def frame(self) -> LazyFrame:
        """The names of the columns are text, and a stored index is read at once."""
        levels = (self._about or {}).get("index_columns", ())
        names = [name for name in self.schema.names if name not in levels]
        if not any(isinstance(level, str) for level in levels):
            return LazyFrame(names, self.rows, self)
        index = from_arrow(self._file.read([], use_pandas_metadata=True)).index
        return LazyFrame(names, self.rows, self, index)
