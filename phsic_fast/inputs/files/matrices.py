"""Dense matrices [row, column] in a file: a memory map, or a dataset of HDF5."""

import functools
import math
import os
from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...extras import require_extra
from ...runtime.limits import require_disk
from ...runtime.scratch import Scratch
from ...runtime.workers import spans
from ...sources.columns import ALL, ColumnSource, Dense, Floats, Positions, interleaved, transposed
from ...sources.extents import Extents
from ..columns import as_floats
from . import stored
from .mapped import Mapped, is_shared, map_of
from .stored import Opener, Stored

_LEAST_SHARE = 1 / 8  # of the values that are fetched for a block; or else all are copied once
_PAGE = 4096  # bytes


class _Matrix(Stored):
    def __init__(self, values: Any, chunks: tuple[int, int], opener: Opener | None) -> None:
        """`chunks` are the rows and the columns that the file gives together."""
        super().__init__(values.shape[::-1], values.nbytes, opener)
        self._values, self._chunks = values, chunks

    @abstractmethod
    def tile(self, rows: slice, columns: slice) -> NDArray[Any]:
        """Return them [row, column], as they are stored."""

    def glance(self) -> Any:
        corners = slice(8), slice(-8, None)
        return np.array([self.tile(corner, corner) for corner in corners], np.float64)

    def with_long_integers(self) -> ColumnSource:
        """Hold in memory any columns of integers that are too long for a float, such as ids."""
        if self._values.dtype.kind == "f" or (are_short := self.extents.peaks < 2**53).all():
            return self
        long = [as_floats(self.tile(ALL, slice(at, at + 1))) for at in np.flatnonzero(~are_short)]
        others = self.select(np.flatnonzero(are_short))
        return interleaved(others, Dense(transposed(np.hstack(long))), are_short)

    def _direct(self, columns: Positions) -> ColumnSource | None:
        width = self._chunks[1]
        fetched = min(len(np.unique(columns // width)) * width, self.shape[0])
        return _InPlace(self) if len(columns) >= _LEAST_SHARE * fetched else None

    def tiling(self, columns: int) -> tuple[int, int]:
        """Return the height and the width of whole chunks, about as long to read as to write."""
        (down, across), cells = self._chunks, stored.PIECE_CELLS
        width = min(columns, max(math.isqrt(cells), cells // self.shape[1]))
        width = max(width // across, 1) * across if width < columns else columns
        return max(cells // width // down, 1) * down, width

    def _copied(self) -> ColumnSource:
        (count, rows), dtype = self.shape, self._values.dtype.newbyteorder("=")
        height, width = self.tiling(count)
        require_disk(self._values.nbytes)
        file, parts = Scratch(), []
        for across in spans(count, width):
            extents = None
            for down in spans(rows, height):
                values = transposed(self.tile(down, across), dtype)
                extents = extents.merge(Extents.of(values)) if extents else Extents.of(values)
                for at, line in enumerate(values if height < rows else [values], across.start):
                    file.write(line, (at * rows + down.start) * dtype.itemsize)
            parts.append(extents)
        return Mapped(file.mapped(dtype).reshape(count, rows), Extents.join(filter(None, parts)))


class _InPlace(ColumnSource):
    def __init__(self, matrix: _Matrix) -> None:
        self._matrix, self.shape = matrix, matrix.shape

    def read(self, columns: Positions, rows: slice = ALL) -> Floats:
        height, width = self._matrix.tiling(self.shape[0])
        wanted = range(self.shape[1])[rows]
        out = np.empty((len(columns), len(wanted)))
        for band in np.unique(columns // width):
            at = np.flatnonzero(columns // width == band)
            first, last = int(columns[at].min()), int(columns[at].max())
            for down in spans(len(wanted), height):
                part = slice(wanted[down].start, wanted[down].stop, wanted.step)
                values = self._matrix.tile(part, slice(first, last + 1))
                out[at, down] = values[:, columns[at] - first].T
        return out


class MemoryMap(_Matrix):
    def __init__(self, values: NDArray[Any]) -> None:
        down, across = map(abs, values.strides)
        self._is_by_column = down < across
        super().__init__(values, (1, max(_PAGE // max(across, 1), 1)), _map_opener(values))
        self._lines = Mapped(values.T if self._is_by_column else values)
        self._copy = self._lines if self._is_by_column else None

    def tile(self, rows: slice, columns: slice) -> NDArray[Any]:
        lines, within = (columns, rows) if self._is_by_column else (rows, columns)
        every = np.arange(*lines.indices(self._lines.shape[0]))
        values = self._lines.gather(every, within, self._values.dtype)
        return values.T if self._is_by_column else values

    def native(self, columns: Positions) -> NDArray[Any]:
        """Return them [column, row], in the type of the file."""
        copy = self.by_column()
        assert isinstance(copy, Mapped)
        return copy.gather(columns, ALL, self._values.dtype.newbyteorder("="))


def _map_opener(values: NDArray[Any]) -> Opener | None:
    whole: Any = map_of(values)
    if not (is_shared(whole) and whole.filename):
        return None
    offset = whole.offset + values.ctypes.data - whole.ctypes.data
    layout = values.shape, values.dtype, offset, values.strides
    return functools.partial(_open_map, str(whole.filename), *layout)


def _open_map(path: str, shape: Any, dtype: Any, offset: int, strides: Any) -> MemoryMap:
    return MemoryMap(np.ndarray(shape, dtype, np.memmap(path, mode="r"), offset, strides))


class Dataset(_Matrix):
    def __init__(self, values: Any) -> None:
        chunks = values.chunks or (1, _PAGE // values.dtype.itemsize)
        super().__init__(values, chunks, hdf5_opener(Dataset, values))

    def tile(self, rows: slice, columns: slice) -> NDArray[Any]:
        return np.asarray(self._values[rows, columns])


def hdf5_opener(kind: Any, item: Any) -> Opener:
    return functools.partial(_open_hdf5, kind, os.path.abspath(item.file.filename), item.name)


def _open_hdf5(kind: Any, path: str, name: str) -> Any:
    return kind(require_extra("h5py", "h5ad", "Reading .h5ad").File(path)[name])
