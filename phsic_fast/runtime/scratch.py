"""Temporary files, for what does not fit in memory."""

import io
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .limits import OTHER_FOLDER

Place = tuple[int, int]  # the first byte, and the number of bytes


class Scratch:
    """It has no name, so the system removes it with its last user, however the process ends."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="phsic-")  # noqa: SIM115
        self._lock, self._end = threading.Lock(), 0
        weakref.finalize(self, self._file.close)

    def write(self, values: NDArray[Any], start: int) -> None:
        with self._lock:
            self._file.seek(start)
            try:
                self._file.write(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
                self._file.flush()
            except OSError as error:
                message = f"{error.strerror}, in {tempfile.gettempdir()}. {OTHER_FOLDER}"
                raise OSError(error.errno, message) from None

    def append(self, values: NDArray[Any]) -> Place:
        with self._lock:
            start, self._end = self._end, self._end + values.nbytes
        self.write(values, start)
        return start, values.nbytes

    def read(self, start: int, count: int, dtype: Any = np.uint8) -> NDArray[Any]:
        out = np.empty(count, dtype)
        with self._lock:
            self._file.seek(start)
            self._file.readinto(out.view(np.uint8).data)
        return out

    def mapped(self, dtype: Any) -> NDArray[Any]:
        return np.memmap(self._file, dtype, "r")

    def put(self, item: object, shared: tuple[object, ...] = ()) -> Place:
        """Write an object, but for the `shared` ones that it refers to."""
        buffer, numbers = io.BytesIO(), {id(one): at for at, one in enumerate(shared)}

        class Pickler(pickle.Pickler):
            def persistent_id(self, part: object) -> int | None:
                return numbers.get(id(part))

        Pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(item)
        return self.append(np.frombuffer(buffer.getbuffer(), np.uint8))

    def get(self, place: Place, shared: tuple[object, ...] = ()) -> Any:
        class Unpickler(pickle.Unpickler):
            def persistent_load(self, at: int) -> object:
                return shared[at]

        return Unpickler(io.BytesIO(self.read(*place).data)).load()


class _Shelf:
    """Stands for a `Scratch`, where memory will do."""

    def put(self, item: object) -> Any:
        return (item,)

    def get(self, place: Any) -> Any:
        return place[0]


class Memo:
    """Keeps whatever is asked for a second time."""

    def __init__(self, store: Scratch | None) -> None:
        self._store, self._places = store or _Shelf(), dict[Hashable, Any]()

    def get(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if place := self._places.get(key):
            return self._store.get(place)
        made = make()
        self._places[key] = self._store.put(made) if key in self._places else None
        return made
