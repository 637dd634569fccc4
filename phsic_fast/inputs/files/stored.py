"""What the sources in files share: a budget of memory, a copy by column, and a way to travel."""

import functools
import pickle
import threading
import uuid
import weakref
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

from ...runtime.limits import working_memory
from ...sources.columns import ALL, ColumnSource, Floats, Positions
from ...sources.extents import Extents

PIECE_CELLS = 1 << 21  # are read from a file at once
_OPEN: "weakref.WeakValueDictionary[str, Stored]" = weakref.WeakValueDictionary()
_OPENING = threading.RLock()  # one source may open another

Opener = Callable[[], "Stored"]


class Stored(ColumnSource):
    """A screen reads columns often and in any order, which few formats do well.

    So the first scan also copies the values, column after column, to a temporary file. A cluster's
    workers never scan, and read their blocks from the file itself if it allows.
    """

    def __init__(self, shape: tuple[int, int], size: int, opener: Opener | None) -> None:
        """`size` is the bytes of the values. An `opener` makes the source in another process."""
        self.shape, self.opener, self.spare = shape, opener, working_memory(size, *shape)
        self._copy: ColumnSource | None = None
        self._lock, self._name = threading.Lock(), uuid.uuid4().hex
        _OPEN[self._name] = self

    def __reduce__(self) -> Any:
        return _reopened, (self._name, self.pickled_opener)

    @functools.cached_property
    def pickled_opener(self) -> bytes:
        """To unpickle it may open the file, which a process should do only once."""
        return pickle.dumps(self.opener)

    @abstractmethod
    def _copied(self) -> ColumnSource: ...

    @abstractmethod
    def _direct(self, columns: Positions) -> ColumnSource | None:
        """Return the file's own source, unless those columns cost about as much as all."""

    @abstractmethod
    def glance(self) -> Any:
        """Return an array of a few values, by which to know the file on another machine."""

    def by_column(self) -> ColumnSource:
        with self._lock:
            self._copy = self._copy or self._copied()
        return self._copy

    def _reader(self, columns: Positions) -> ColumnSource:
        return self._copy or self._direct(columns) or self.by_column()

    def read(self, columns: Positions, rows: slice = ALL) -> Floats:
        return self._reader(columns).read(columns, rows)

    def pick(self, columns: Positions, rows: Positions) -> Floats:
        return self._reader(columns).pick(columns, rows)

    def read_sparse(self, columns: Positions) -> Any:
        return self._reader(columns).read_sparse(columns)

    def _scan(self) -> Extents:
        return self.by_column().extents


def _reopened(name: str, opener: bytes) -> Stored:
    """The tasks of one process share a source, and so any copy."""
    with _OPENING:
        if (source := _OPEN.get(name)) is None:
            source = _OPEN[name] = pickle.loads(opener)()
            source._name = name
    return source


def files_of(source: ColumnSource) -> Iterator[Stored]:
    if isinstance(source, Stored):
        yield source
    for part in source.parts:
        yield from files_of(part)
