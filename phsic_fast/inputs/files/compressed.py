"""Sparse matrices in a file: the groups of HDF5 in which AnnData keeps CSR and CSC."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from ...runtime.limits import require_disk
from ...runtime.scratch import Scratch
from ...runtime.workers import spans
from ...sources.columns import ALL, ColumnSource, Floats, Positions
from ...sources.extents import Extents
from . import stored
from .matrices import hdf5_opener
from .stored import Stored

_MOST_PIECES = 150  # along each axis, since each of the one is cut by each of the other
_DAMAGED = "the sparse matrix in the file is damaged: its indices do not fit its shape"


class _Lines(ColumnSource):
    """`entries` gives the values and the indices of some entries, which lie line after line."""

    is_sparse = True

    def __init__(self, entries: Callable[[slice], Any], ends: Positions, length: int) -> None:
        self._entries, self.ends, self.shape = entries, ends, (len(ends) - 1, length)

    def run(self, start: int, stop: int) -> Any:
        ends = self.ends[start : stop + 1]
        data, indices = self._entries(slice(int(ends[0]), int(ends[-1])))
        shape = stop - start, self.shape[1]
        return sparse.csr_array((data, indices, (ends - ends[0]).astype(np.int32)), shape)

    def read_sparse(self, columns: Positions) -> Any:
        runs = filter(len, np.split(columns, np.flatnonzero(np.diff(columns) != 1) + 1))
        parts = [self.run(run[0], run[-1] + 1) for run in runs] or [self.run(0, 0)]
        values = sparse.vstack(parts, "csr") if parts[1:] else parts[0]
        values = values.astype(np.float64, copy=False)
        values.sum_duplicates()
        return values

    def read(self, columns: Positions, rows: Any = ALL) -> Floats:
        chosen = len(range(self.shape[1])[rows] if isinstance(rows, slice) else rows)
        out = np.empty((len(columns), chosen))
        sizes = np.append(0, np.cumsum(self.ends[columns + 1] - self.ends[columns]))
        for start, stop in _cuts(sizes, stored.PIECE_CELLS):
            values = self.read_sparse(columns[start:stop])
            (values if rows is ALL else values[:, rows]).toarray(out=out[start:stop])
        return out

    pick = read


def _cuts(ends: Positions, size: int) -> list[tuple[int, int]]:
    """Cut lines into runs of about so many entries."""
    starts = np.unique(ends[:-1] // size, return_index=True)[1].tolist()
    return list(itertools.pairwise([*starts, len(ends) - 1]))


class Compressed(Stored):
    is_sparse = True

    def __init__(self, group: Any) -> None:
        form = group.attrs.get("encoding-type") or group.attrs["h5sparse_format"]
        rows, columns = map(int, group.attrs.get("shape", group.attrs.get("h5sparse_shape")))
        self._data, self._indices = data, indices = group["data"], group["indices"]
        self._is_by_column = form.startswith("csc")
        ends, length = group["indptr"][:].astype(np.int64), rows if self._is_by_column else columns
        self._lines = _Lines(functools.partial(_checked, data, indices, length), ends, length)
        lines = columns if self._is_by_column else rows
        if len(ends) != lines + 1 or (np.diff(ends, prepend=0, append=len(data)) < 0).any():
            raise ValueError(_DAMAGED)
        size = data.nbytes + indices.nbytes
        super().__init__((columns, rows), size, hdf5_opener(Compressed, group))

    @property
    def nbytes(self) -> int:
        return 12 * len(self._data)

    def glance(self) -> Any:
        return np.concatenate([self._lines.ends[-8:], self._data[:8], self._data[-8:]])

    def _direct(self, columns: Positions) -> ColumnSource | None:
        return self._lines if self._is_by_column else None

    def _copied(self) -> ColumnSource:
        require_disk(len(self._data) * (self._data.dtype.itemsize + 4) * (2 - self._is_by_column))
        return spooled_sparse(self._columns(), self, self._data.dtype)

    def _columns(self) -> Iterator[Any]:
        """Yield them in bands. Slabs of rows are cut up on disk, so no band needs all of them."""
        count, size = self.shape[0], max(stored.PIECE_CELLS, len(self._data) // _MOST_PIECES)
        slabs = itertools.starmap(self._lines.run, _cuts(self._lines.ends, size))
        if self._is_by_column:
            yield from slabs
            return
        counts = np.zeros(count + 1, np.int64)
        for span in spans(len(self._data), size):
            counts[1:] += np.bincount(self._indices[span].clip(0, count - 1), minlength=count)
        cuts, file = _cuts(counts.cumsum(), size), Scratch()
        by_column = (slab.T.tocsr() for slab in slabs)
        places = [[file.put(slab[start:stop]) for start, stop in cuts] for slab in by_column]
        for band in zip(*places, strict=True):
            yield sparse.hstack(list(map(file.get, band)), "csr")


def spooled_sparse(bands: Iterable[Any], like: ColumnSource, dtype: Any) -> ColumnSource:
    """Write new values of a source to a temporary file, from CSR arrays [column, row]."""
    record = np.dtype([("value", dtype), ("row", np.int32)])
    file, counts, parts = Scratch(), [np.zeros(1, np.int64)], []
    for values in bands:
        values.sum_duplicates()
        file.append(np.rec.fromarrays([values.data, values.indices], record))
        counts.append(np.diff(values.indptr))
        parts.append(Extents.of_sparse(values.astype(np.float64)))

    def entries(span: slice) -> tuple[Any, Any]:
        records = file.read(span.start * record.itemsize, span.stop - span.start, record)
        return records["value"].astype(np.float64), records["row"].copy()

    copy = _Lines(entries, np.concatenate(counts).cumsum(), like.shape[1])
    copy._extents, copy.spare = Extents.join(parts), like.spare
    return copy


def _checked(data: Any, indices: Any, length: int, span: slice) -> tuple[Any, Any]:
    """SciPy trusts the indices, and would write outside its arrays."""
    places = indices[span]
    if len(places) and not 0 <= places.min() <= places.max() < length:
        raise ValueError(_DAMAGED)
    return data[span], places.astype(np.int32, copy=False)
