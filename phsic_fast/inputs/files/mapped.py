"""Read memory maps, and the temporary files that hold columns, with few of their pages resident."""

import math
import mmap
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...runtime.scratch import Scratch
from ...sources.columns import ALL, ColumnSource, Floats, Positions, Rows, interleaved
from ...sources.extents import Extents

_WINDOW = 1 << 23  # bytes of a map that are resident at once, for each reader
_GLANCED_ROWS = 32
_LARGEST_PAGE = 1 << 21  # the system may map so much for one value


def map_of(values: Any) -> NDArray[Any] | None:
    """Return the array that was made of a memory map, if `values` lie in one."""
    while isinstance(values, np.ndarray):
        if isinstance(values.base, mmap.mmap):
            return values
        values = values.base
    return None


def is_shared(whole: NDArray[Any]) -> bool:
    """Say whether a map shows what its file holds. With the mode "c", it may have been changed."""
    return getattr(whole, "mode", "c") != "c"


class Mapped(ColumnSource):
    """A memory map [column, row], in which each column lies together."""

    def __init__(
        self, values: NDArray[Any], extents: Extents | None = None, spare: float = math.inf
    ) -> None:
        self._whole, self._values, self.spare = map_of(values), np.asarray(values), spare
        self.shape, self._extents = (values.shape[0], values.shape[1]), extents

    def read(self, columns: Positions, rows: slice = ALL) -> Floats:
        return self.gather(columns, rows, np.float64)

    def pick(self, columns: Positions, rows: Positions) -> Floats:
        return self.gather(columns, rows, np.float64)

    def gather(self, lines: Positions, within: Rows, dtype: Any) -> NDArray[Any]:
        is_slice = isinstance(within, slice)
        length = len(range(self.shape[1])[within] if isinstance(within, slice) else within)
        out = np.empty((len(lines), length), dtype)
        for at in self._windows(lines):
            first, last = int(lines[at[0]]), int(lines[at[-1]])
            if first == last:
                out[at] = self._values[first][within]
            else:
                out[at] = self._values[lines[at] if is_slice else lines[at, None], within]
            self._release(self._values[first : last + 1])
        return out

    def _windows(self, lines: Positions) -> Iterator[Positions]:
        order = np.argsort(lines, kind="stable")
        windows = lines[order] * abs(self._values.strides[0]) // _WINDOW
        return filter(len, np.split(order, np.flatnonzero(np.diff(windows)) + 1))

    def _release(self, part: NDArray[Any]) -> None:
        """The system keeps the pages in its cache, but no longer counts them as ours."""
        whole: Any = self._whole
        if not (hasattr(mmap, "MADV_DONTNEED") and is_shared(whole)):
            return
        origin = whole.ctypes.data - whole.offset % mmap.ALLOCATIONGRANULARITY
        low, high = (end - origin for end in np.lib.array_utils.byte_bounds(part))
        start = max(low - _LARGEST_PAGE, 0) // mmap.PAGESIZE * mmap.PAGESIZE
        whole.base.madvise(mmap.MADV_DONTNEED, start, high + _LARGEST_PAGE - start)


def _are_single(values: Floats) -> NDArray[np.bool_]:
    with np.errstate(over="ignore"):
        return np.asarray(((values.astype(np.float32) == values) | np.isnan(values)).all(axis=1))


def spooled(pieces: Iterable[Floats], like: ColumnSource) -> ColumnSource:
    """Write new values of a source to temporary files, in single precision where that is exact."""
    files = {dtype: Scratch() for dtype in (np.float32, np.float64)}
    are_single, parts = [], []
    for values in pieces:
        is_single = _are_single(values[:, :_GLANCED_ROWS])
        is_single[is_single] = _are_single(values[is_single])
        for (dtype, file), is_held in zip(files.items(), (is_single, ~is_single), strict=True):
            file.append((values if is_held.all() else values[is_held]).astype(dtype, copy=False))
        are_single.append(is_single)
        parts.append(Extents.of(values))
    is_single, extents = np.concatenate(are_single), Extents.join(parts)
    first, *second = (
        Mapped(file.mapped(dtype).reshape(-1, like.shape[1]), extents.take(is_held), like.spare)
        for (dtype, file), is_held in zip(files.items(), (is_single, ~is_single), strict=True)
        if is_held.any()
    )
    return interleaved(first, second[0], is_single) if second else first
