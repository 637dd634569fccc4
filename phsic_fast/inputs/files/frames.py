"""Tables in a file whose columns each have a type, as those of Parquet do."""

import functools
import json
import os
import threading
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ...extras import require_extra
from ...runtime.limits import require_disk
from ...runtime.workers import spans
from ...sources.columns import ALL, ColumnSource, Floats, Positions
from ..containers import from_arrow
from . import stored
from .mapped import spooled
from .stored import Stored

if TYPE_CHECKING:
    from ..tables import RawTable

_MOST_COLUMNS = 2048  # of one DataFrame


@dataclass(frozen=True)
class LazyFrame:
    """A DataFrame whose columns are read when they are needed."""

    columns: Any  # a pandas Index
    rows: int
    fetch: Callable[[list[Any]], Any]  # gives a DataFrame of some columns; it must pickle
    index: Any = None
    numbers: "RawTable | None" = None  # any columns that are converted already, in their order
    attrs: dict[str, Any] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Hashable]:
        yield from self.columns

    def only(self, columns: Any) -> "LazyFrame":
        return LazyFrame(self.columns[columns], self.rows, self.fetch)

    def __getitem__(self, name: Hashable) -> Any:
        column = self.fetch([name])[name]
        return column if self.index is None else column.set_axis(self.index)

    def pieces(self) -> Iterator[Any]:
        names = list(self.columns)
        step = min(max(stored.PIECE_CELLS // max(self.rows, 1), 1), _MOST_COLUMNS)
        return (self.fetch(names[span]) for span in spans(len(names), step))


class Converted(Stored):
    """`convert` makes floats [column, row] of a DataFrame, and treats each column alone."""

    def __init__(self, frame: LazyFrame, convert: Callable[[Any], Floats]) -> None:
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
        pieces = [self._convert(piece)[:, rows] for piece in self._frame.only(distinct).pieces()]
        return np.concatenate(pieces)[places]


class ParquetColumns:
    """It travels as its path. `convert` makes a DataFrame of an Arrow table."""

    def __init__(self, path: str, convert: Callable[[Any], Any] = from_arrow) -> None:
        parquet = require_extra("pyarrow.parquet", "parquet", "Reading Parquet")
        self._path, self._convert, self._lock = os.path.abspath(path), convert, threading.Lock()
        # Nanoseconds would wrap round after the year 2262.
        self.file = parquet.ParquetFile(path, pre_buffer=False, coerce_int96_timestamp_unit="us")
        self._about = self.file.schema_arrow.pandas_metadata or {}
        self._described = {one["field_name"]: one for one in self._about.get("columns", ())}

    def __reduce__(self) -> Any:
        return ParquetColumns, (self._path, self._convert)

    def __call__(self, names: list[str]) -> Any:
        with self._lock:
            table = self.file.read(names, use_threads=False).select(names)
        # The description of pandas' own types is slow to parse for every column.
        columns = [self._described[name] for name in names if name in self._described]
        about = self._about | {"columns": columns, "index_columns": [], "column_indexes": []}
        table = table.replace_schema_metadata({"pandas": json.dumps(about)} if columns else None)
        return self._convert(table).set_axis(names, axis=1)

    def frame(self) -> LazyFrame:
        """The names of the columns are text, and a stored index is read at once."""
        import pandas as pd

        levels, rows = self._about.get("index_columns", ()), self.file.metadata.num_rows
        names = pd.Index([name for name in self.file.schema_arrow.names if name not in levels])
        index = self._convert(self.file.read(list(names[:1]), use_pandas_metadata=True)).index
        return LazyFrame(names, rows, self, index)
