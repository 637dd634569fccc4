"""Where a table's values lie. The rest of the library reads them only a piece at a time."""

import functools
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime.workers import spans
from .extents import Extents

Floats = NDArray[np.float64]
Positions = NDArray[np.int64]
Rows = slice | Positions
# Changes values [column, row] in place, given an item for each of those columns and rows.
Edit = Callable[[Floats, Any, Any], object]
ALL = slice(None)
_BLOCK_CELLS, _BATCH_CELLS = 1 << 15, 1 << 20
_MOST_COPIED = 1 << 22  # cells; a copy is quicker to read, but a larger one is slow to make


class ColumnSource(ABC):
    """A new source needs only `shape` and `read`. It must pickle, to go to a cluster."""

    shape: tuple[int, int]  # columns, rows
    is_sparse = False
    spare = math.inf  # bytes, the most that one stage of a screen should spend on working copies
    parts: tuple["ColumnSource", ...] = ()  # the sources that it reads
    _extents: Extents | None = None

    @abstractmethod
    def read(self, columns: Positions, rows: slice = ALL) -> Floats:
        """Return a new, contiguous matrix [column, row], with NaN where a value is missing."""

    def pick(self, columns: Positions, rows: Positions) -> Floats:
        """Read rows that may be in any order."""
        out = np.empty((len(columns), len(rows)))
        for span in spans(len(columns), self._batch_width):
            out[span] = self.read(columns[span])[:, rows]
        return out

    def view(self, columns: slice) -> NDArray[Any]:
        """Return floats [column, row] in any layout, which may be the user's own memory."""
        return self.read(self.positions(columns))

    def positions(self, columns: slice) -> Positions:
        return np.arange(*columns.indices(self.shape[0]))

    def read_sparse(self, columns: Positions) -> Any:
        """Return a SciPy CSR array [column, row]."""
        from scipy import sparse

        pieces = spans(len(columns), self._batch_width)
        return sparse.vstack([sparse.csr_array(self.read(columns[at])) for at in pieces], "csr")

    @property
    def nbytes(self) -> int:
        """The memory that it takes, or would once `loaded`."""
        return 8 * math.prod(self.shape)

    @property
    def is_streamed(self) -> bool:
        """Say whether it is too large to copy as a whole."""
        return self.spare < math.inf

    def batches(self) -> list[slice]:
        """Cut the columns into pieces small enough to hold dense."""
        return spans(self.shape[0], self._batch_width)

    @property
    def _batch_width(self) -> int:
        count, rows = self.shape
        return max(1, min(_BATCH_CELLS // max(rows, 1), math.ceil(count / 4)))

    @property
    def extents(self) -> Extents:
        """One scan finds them, and what is derived from the source inherits them."""
        if self._extents is None:
            self._extents = self._scan()
        return self._extents

    def _scan(self) -> Extents:
        if self.is_sparse:
            return Extents.join(
                map(Extents.of_sparse, map(self.read_sparse, self.sparse_batches()))
            )
        return Extents.join(Extents.of(self.view(batch)) for batch in self.batches())

    def sparse_batches(self) -> list[Positions]:
        count, rows = self.shape
        step = max(1, 16 * _BATCH_CELLS // max(rows, 1))
        return list(map(self.positions, spans(count, step)))

    def loaded(self) -> "ColumnSource":
        """Return its values in memory, apart from any others that it was selected from."""
        every = np.arange(self.shape[0])
        copy = Sparse(self.read_sparse(every)) if self.is_sparse else Dense(self.read(every))
        copy._extents = self._extents
        return copy

    def select(self, columns: Positions) -> "ColumnSource":
        chosen = self._select(columns)
        if self._extents is not None:
            chosen._extents = self._extents.take(columns)
        return chosen

    def take_rows(self, rows: Positions) -> "ColumnSource":
        taken = self._take_rows(rows)
        if len(rows) == self.shape[1] and np.bincount(rows, minlength=len(rows)).all():
            taken._extents = self._extents
        return taken

    def beside(self, other: "ColumnSource") -> "ColumnSource":
        joined = self._beside(other)
        if self._extents is not None or other._extents is not None:
            joined._extents = Extents.join([self.extents, other.extents])
        return joined

    def edited(self, edit: Edit, by_column: Any, by_row: Any = None) -> "ColumnSource":
        """An `edit` treats each value alone, and must keep the zeros of a sparse source."""
        changed = _Edited(self, edit, by_column, by_row)
        return changed if self.is_streamed else changed.loaded()

    def _select(self, columns: Positions) -> "ColumnSource":
        return _Selection(self, columns, None)

    def _take_rows(self, rows: Positions) -> "ColumnSource":
        return _Selection(self, np.arange(self.shape[0]), rows)

    def _beside(self, other: "ColumnSource") -> "ColumnSource":
        return _Joined(self, other)


class Dense(ColumnSource):
    def __init__(self, values: Floats) -> None:
        self.values, self.shape = values, (values.shape[0], values.shape[1])

    def read(self, columns: Positions, rows: slice = ALL) -> Floats:
        return np.ascontiguousarray(self.values[columns, rows])

    def pick(self, columns: Positions, rows: Positions) -> Floats:
        return np.ascontiguousarray(self.values[np.ix_(columns, rows)])

    def view(self, columns: slice) -> Floats:
        return self.values[columns]

    def loaded(self) -> ColumnSource:
        return self

    def _scan(self) -> Extents:
        return Extents.of(self.values)

    def _select(self, columns: Positions) -> ColumnSource:
        chosen = as_run(columns)
        if isinstance(chosen, slice) or len(columns) * self.shape[1] <= _MOST_COPIED:
            return Dense(self.values[chosen])
        return super()._select(columns)

    def _take_rows(self, rows: Positions) -> ColumnSource:
        return Dense(self.values.take(rows, axis=1))  # plain indexing would leave columns strided

    def _beside(self, other: ColumnSource) -> ColumnSource:
        if isinstance(other, Dense) and self.values.size + other.values.size <= _MOST_COPIED:
            return Dense(np.concatenate([self.values, other.values]))
        return super()._beside(other)


class ByRow(ColumnSource):
    """A user's array [row, column] of any floats, which is read where it lies."""

    def __init__(self, values: NDArray[Any]) -> None:
        self.values, self.shape = values, (values.shape[1], values.shape[0])

    def read(self, columns: Positions, rows: slice = ALL) -> Floats:
        return transposed(self.values[rows, as_run(columns)])

    def pick(self, columns: Positions, rows: Positions) -> Floats:
        return np.ascontiguousarray(self.values.T[np.ix_(columns, rows)], np.float64)

    def view(self, columns: slice) -> NDArray[Any]:
        return self.values[:, columns].T

    def _scan(self) -> Extents:
        return Extents.of(self.values.T)

    def _select(self, columns: Positions) -> ColumnSource:
        if isinstance(chosen := as_run(columns), slice):
            return ByRow(self.values[:, chosen])
        if len(columns) * self.shape[1] <= _MOST_COPIED:
            return Dense(self.read(columns))
        return super()._select(columns)

    def _take_rows(self, rows: Positions) -> "ByRow":
        return ByRow(self.values[as_run(rows)])


def transposed(values: NDArray[Any], dtype: Any = np.float64) -> NDArray[Any]:
    out = np.empty(values.shape[::-1], dtype)
    # A whole column at a time would miss the cache.
    height = max(64, _BLOCK_CELLS // max(values.shape[1], 1))
    for across, down in itertools.product(spans(values.shape[1], 512), spans(len(values), height)):
        out[across, down] = values[down, across].T
    return out


def as_run(positions: Positions) -> Rows:
    is_run = len(positions) and (np.diff(positions) == 1).all()
    return slice(int(positions[0]), int(positions[-1]) + 1) if is_run else positions


class Sparse(ColumnSource):
    """`values` is a SciPy CSR array with no repeated entry."""

    is_sparse = True

    def __init__(self, values: Any) -> None:
        self.values, self.shape = values, values.shape

    @property
    def nbytes(self) -> int:
        return int(1.5 * self.values.data.nbytes)

    @functools.cached_property
    def _by_row(self) -> Any:
        return self.values.tocsc()

    def read(self, columns: Positions, rows: slice = ALL) -> Floats:
        width, height = self.shape
        if len(range(height)[rows]) * width < len(columns) * height:
            return np.ascontiguousarray(self._by_row[:, rows][columns].toarray())
        # SciPy's indexing takes far longer for a few columns.
        out = np.zeros((len(columns), height))
        data, indices, ends = self.values.data, self.values.indices, self.values.indptr
        for line, start, stop in zip(out, ends[columns], ends[columns + 1], strict=True):
            line[indices[start:stop]] = data[start:stop]
        return np.ascontiguousarray(out[:, rows])

    def read_sparse(self, columns: Positions) -> Any:
        return self.values[columns]

    def loaded(self) -> ColumnSource:
        return self

    def _scan(self) -> Extents:
        return Extents.of_sparse(self.values)

    def _select(self, columns: Positions) -> "Sparse":
        return Sparse(self.values[columns])

    def _take_rows(self, rows: Positions) -> "Sparse":
        return Sparse(self.values[:, rows])


class _Derived(ColumnSource):
    def __init__(self, shape: tuple[int, int], *parts: ColumnSource) -> None:
        self.shape, self.parts = shape, parts
        self.is_sparse = any(part.is_sparse for part in parts)
        self.spare = max((part.spare for part in parts if part.is_streamed), default=math.inf)

    @abstractmethod
    def _get(self, columns: Positions, rows: Rows) -> Floats: ...

    def read(self, columns: Positions, rows: slice = ALL) -> Floats:
        return self._get(columns, rows)

    def pick(self, columns: Positions, rows: Positions) -> Floats:
        return self._get(columns, rows)

    @property
    def nbytes(self) -> int:
        cells = sum(math.prod(part.shape) for part in self.parts)
        return sum(part.nbytes for part in self.parts) * math.prod(self.shape) // max(cells, 1)


def _get(source: ColumnSource, columns: Positions, rows: Rows) -> Floats:
    return source.read(columns, rows) if isinstance(rows, slice) else source.pick(columns, rows)


class _Selection(_Derived):
    def __init__(self, source: ColumnSource, columns: Positions, rows: Positions | None) -> None:
        super().__init__((len(columns), source.shape[1] if rows is None else len(rows)), source)
        self._source, self._columns, self._rows = source, columns, rows

    def __reduce__(self) -> Any:
        """Of a table in memory, only the chosen values travel to a cluster."""
        if isinstance(self._source, Dense | ByRow):
            return Dense, (self.read(self.positions(ALL)),)
        return _Selection, (self._source, self._columns, self._rows), {"_extents": self._extents}

    def _get(self, columns: Positions, rows: Rows) -> Floats:
        rows = rows if self._rows is None else as_run(self._rows[rows])
        return _get(self._source, self._columns[columns], rows)

    def read_sparse(self, columns: Positions) -> Any:
        values = self._source.read_sparse(self._columns[columns])
        return values if self._rows is None else values[:, self._rows]

    def _scan(self) -> Extents:
        is_most = self._rows is None and 2 * self.shape[0] > self._source.shape[0]
        return self._source.extents.take(self._columns) if is_most else super()._scan()

    def _select(self, columns: Positions) -> ColumnSource:
        chosen = self._source.select(self._columns[columns])
        return chosen if self._rows is None else chosen.take_rows(self._rows)

    def _take_rows(self, rows: Positions) -> ColumnSource:
        rows = rows if self._rows is None else self._rows[rows]
        if isinstance(self._source, Dense | ByRow):
            return self._source.take_rows(rows).select(self._columns)
        return _Selection(self._source, self._columns, rows)


class _Joined(_Derived):
    def __init__(self, left: ColumnSource, right: ColumnSource) -> None:
        super().__init__((left.shape[0] + right.shape[0], left.shape[1]), left, right)
        self._left, self._right = left, right

    def _by_side(self, columns: Positions) -> tuple[Any, Positions, Positions]:
        is_left = columns < self._left.shape[0]
        return is_left, columns[is_left], columns[~is_left] - self._left.shape[0]

    def _get(self, columns: Positions, rows: Rows) -> Floats:
        is_left, left, right = self._by_side(columns)
        if not (len(left) and len(right)):
            return _get(self._left, left, rows) if len(left) else _get(self._right, right, rows)
        first = _get(self._left, left, rows)
        values = np.empty((len(columns), first.shape[1]))
        values[is_left], values[~is_left] = first, _get(self._right, right, rows)
        return values

    def _scan(self) -> Extents:
        return Extents.join(part.extents for part in self.parts)

    def _select(self, columns: Positions) -> ColumnSource:
        is_left, left, right = self._by_side(columns)
        if not (len(left) and len(right)):
            return self._left.select(left) if len(left) else self._right.select(right)
        return interleaved(self._left.select(left), self._right.select(right), is_left)

    def _take_rows(self, rows: Positions) -> ColumnSource:
        return _Joined(self._left.take_rows(rows), self._right.take_rows(rows))


def interleaved(first: ColumnSource, second: ColumnSource, is_first: Any) -> ColumnSource:
    """Take each column in turn from one source or the other."""
    joined, order = _Joined(first, second), np.argsort(np.argsort(~is_first, kind="stable"))
    return joined if (np.diff(order) == 1).all() else _Selection(joined, order, None)


class _Edited(_Derived):
    def __init__(self, source: ColumnSource, edit: Edit, by_column: Any, by_row: Any) -> None:
        super().__init__(source.shape, source)
        self._source, self._edit, self._by_column, self._by_row = source, edit, by_column, by_row

    def _in_rows(self, rows: Rows) -> Any:
        return None if self._by_row is None else self._by_row[rows]

    def _get(self, columns: Positions, rows: Rows) -> Floats:
        values = _get(self._source, columns, rows)
        self._edit(values, self._by_column[columns], self._in_rows(rows))
        return values

    def read_sparse(self, columns: Positions) -> Any:
        """The stored values are edited as columns of one row each."""
        if not self.is_sparse:
            return super().read_sparse(columns)
        values = self._source.read_sparse(columns)
        by_column = self._by_column[columns].repeat(np.diff(values.indptr), axis=0)
        self._edit(values.data[:, None], by_column, self._in_rows(values.indices[:, None]))
        return values

    def _select(self, columns: Positions) -> ColumnSource:
        chosen = self._source.select(columns)
        return _Edited(chosen, self._edit, self._by_column[columns], self._by_row)

    def _take_rows(self, rows: Positions) -> ColumnSource:
        taken = self._source.take_rows(rows)
        return _Edited(taken, self._edit, self._by_column, self._in_rows(rows))
