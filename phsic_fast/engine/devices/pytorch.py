"""A GPU, through PyTorch.

Its tensor cores multiply half-precision numbers and add them up in single precision. With their
steps multiplied in, the features' products then need no pass but one that adds up their squares.
A 16-bit feature is the sum of two such numbers.
"""

import contextlib
import functools
import math
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch

from ...notes import Note
from ...runtime.workers import Workers, spans
from .. import costs
from ..jit.simd import round_up
from ..products.multiply import Terms
from ..products.rounding import Rounded
from .arrays import TORCH_TYPES, DeviceArray, to_tensor
from .device import Array, Device

# In tiles, and pair by pair. A GPU's second counts as that of all the cores that wait for it.
_SLOWNESS = {"cuda": (0.02, 5.0), "cpu": (4.0, 100.0)}
_RUN = 1024  # rows whose products are added up at once
_PEAK = 2.0**15  # of the numbers that are multiplied, which leaves the most range below
_ALIGNMENT = 8  # of the sides of a product
_LEAST_FREE = 1 << 27  # bytes; tiles that fit in less would be too many to get through
_TILES_SHARE, _FEATURES_SHARE = 0.5, 0.3  # of the free memory
_STRIP_SHARE, _LARGEST_STRIP = 1 / 16, 1 << 32  # of the room, and in bytes


class _Side(NamedTuple):
    """The first features of some variables, which are padded with variables of zeros."""

    integers: torch.Tensor  # [any feature, row]
    places: torch.Tensor  # in those, [feature, variable]
    steps: torch.Tensor  # [feature, variable], over the `unit`
    unit: float

    def halves(self, variables: slice, run: slice, order: tuple[int, ...]) -> torch.Tensor:
        """Return [feature, variable, row]. 16-bit values have their two parts in this `order`."""
        integers = self.integers[:, run][self.places[:, variables]]
        steps, high = self.steps[:, variables, None], torch.empty_like(integers, dtype=torch.half)
        torch.mul(integers, steps, out=high)
        if integers.dtype == torch.int8:
            return high
        parts = high, (integers * steps - high).half()
        return torch.cat([parts[k] for k in order], dim=2)


@dataclass(frozen=True)
class TorchDevice(Device):
    place: torch.device
    room: float = math.inf
    features_room: float = math.inf

    runs_kernels, widening = False, 8
    most_tiles = 3  # enough to keep it busy; more threads would only queue for Python's lock

    @property
    def slowness(self) -> float:  # type: ignore[override]
        return _SLOWNESS[self.place.type][0]

    def pair_seconds(self, words: float, terms: int) -> float:
        return _SLOWNESS[self.place.type][1] * costs.pair_products(words, terms)

    @classmethod
    def named(cls, name: Any) -> "TorchDevice":
        with contextlib.suppress(RuntimeError, TypeError):
            if (place := torch.device(name)).type in _SLOWNESS:
                return cls(place)
        raise ValueError(f"device must be 'cpu', 'cuda' or a GPU such as 'cuda:1', got {name!r}")

    def product_error(self, bits: int, rows: int) -> float:
        """Each side is rounded to 11 bits, or 22. An addition may truncate, and so lose 2⁻²³."""
        additions = min(rows, _RUN) * (1 if bits == 8 else 3) + rows / _RUN
        return float((1.001 * 2.0**-10 if bits == 8 else 2.0**-20) + additions * 2.0**-23)

    def opened(self, sharers: int = 1) -> "TorchDevice":
        place = self._numbered()
        with self.working():
            if (free := _free_bytes(place)) < _LEAST_FREE:
                raise torch.OutOfMemoryError
        return TorchDevice(place, _TILES_SHARE * free / sharers, _FEATURES_SHARE * free)

    def _numbered(self) -> torch.device:
        """PyTorch's current GPU is the calling thread's, which our own threads would not know."""
        if self.place.type == "cpu":
            return self.place
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
        if 0 <= (self.place.index or 0) < count:
            return self.place if self.place.index is not None else _current_gpu()
        reason = f"PyTorch finds {count or 'no'} GPU(s)"
        if not torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
            reason = f"PyTorch {torch.__version__} was built without CUDA"
        raise ValueError(f"device '{self.place}' is not available: {reason}")

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        try:
            # The caller's thread works too, and must not bring its own modes.
            with torch.inference_mode(False), torch.autocast(self.place.type, enabled=False):
                yield
        except RuntimeError as error:
            # The errors of the driver, of cuBLAS and of the processor have no type of their own.
            marks = ("out of memory", "ALLOC_FAILED", "can't allocate memory")
            if isinstance(error, torch.OutOfMemoryError) or any(m in str(error) for m in marks):
                template = "device '{}' ran out of memory; free some of it, or use no device"
                raise MemoryError(Note("full_device", template, str(self.place))) from None
            raise

    def put(self, array: Any) -> Array:
        return DeviceArray(to_tensor(array, self.place))

    def zeros(self, shape: tuple[int, ...], dtype: type = np.float64) -> Array:
        kind = TORCH_TYPES[np.dtype(dtype)]
        return DeviceArray(torch.zeros(shape, dtype=kind, device=self.place))

    def add_tile(
        self, x: Rounded, y: Rounded, terms: Terms, is_half: bool, sums: Array, workers: Workers
    ) -> None:
        if not terms.size:
            return
        left, right = self._sides(x, y, terms)
        width, runs = right.places.shape[1], spans(left.integers.shape[1], _RUN)
        # The small parts come first, when the sums are still small.
        of_y = functools.lru_cache(1)(lambda at: right.halves(slice(None), runs[at], (0, 1, 0)))
        each = 4 * width * terms.size * min(len(runs), 2) + 16 * _RUN * len(left.places)
        for down in spans(left.places.shape[1], round_up(self._at_once(each), _ALIGNMENT)):
            first, total = down.start * is_half, None
            for at, run in enumerate(runs):
                workers.check()
                products = _products(left.halves(down, run, (1, 0, 0)), of_y(at)[:, first:], terms)
                total = products if total is None else total.add_(products)
            out = sums.tensor[down, first:]
            roots = torch.linalg.vector_norm(total, dim=0)[: len(out), : out.shape[1]]
            out.addcmul_(roots, roots, value=(left.unit * right.unit) ** 2)

    def add_pairs(
        self, x: Rounded, y: Rounded, terms: Terms, pairs: Array, sums: Array, workers: Workers
    ) -> None:
        if not terms.size:
            return
        sides = self._sides(x, y, terms)
        i, count = np.arange(len(sides[0].places))[:, None], len(sides[1].places)
        is_term = to_tensor((terms.low[:count] <= i) & (i < terms.high[:count]), self.place)
        rows, unit = sides[0].integers.shape[1], sides[0].unit * sides[1].unit
        for span in spans(len(sums), self._at_once(12 * (len(i) + count) * rows)):
            workers.check()
            ends = [
                (side, to_tensor(at[span], self.place))
                for side, at in zip(sides, pairs, strict=True)
            ]
            f, g = (side.integers[side.places.T[at]].double() for side, at in ends)  # so exact
            a, b = (side.steps.T[at] for side, at in ends)
            products = f @ g.mT * (a[:, :, None] * b[:, None] * is_term)
            sums.tensor[span] += products.square_().sum((1, 2)) * unit**2

    def _at_once(self, bytes_each: float) -> int:
        return max(int(min(_STRIP_SHARE * self.room, _LARGEST_STRIP) / bytes_each), 1)

    def _sides(self, x: Rounded, y: Rounded, terms: Terms) -> tuple[_Side, _Side]:
        used = np.flatnonzero(terms.high > terms.low)
        return self._side(x, int(terms.high[used].max())), self._side(y, int(used[-1]) + 1)

    def _side(self, rounded: Rounded, features: int) -> _Side:
        k, count = np.arange(features)[:, None], len(rounded.ranks)
        places = np.full((features, round_up(count, _ALIGNMENT)), len(rounded.words) - 1)
        np.copyto(places[:, :count], rounded.starts + k, where=k < rounded.ranks)
        steps = rounded.steps[places]
        steps[:, :count] *= rounded.scales
        unit = max(float(steps.max()), 1e-100) * 2 ** (rounded.bits - 1) / _PEAK
        integers = _HELD.integers(rounded, self.place, self.features_room)
        shares = to_tensor((steps / unit).astype(np.float32), self.place)
        return _Side(integers, to_tensor(places, self.place), shares, unit)


def _products(x: torch.Tensor, y: torch.Tensor, terms: Terms) -> torch.Tensor:
    """Return [term, variable of x, variable of y]."""
    out, done = x.new_empty((terms.size, x.shape[1], y.shape[1]), dtype=torch.float32), 0
    for j in np.flatnonzero(terms.high > terms.low).tolist():
        features = x[terms.low[j] : terms.high[j]]
        left, part = features.flatten(0, 1), out[done : done + len(features)].flatten(0, 1)
        if x.is_cuda:
            torch.mm(left, y[j].T, out_dtype=torch.float32, out=part)
        else:  # which lacks that mixture of types
            part.copy_(left.double() @ y[j].double().T)
        done += len(features)
    return out


class _Held:
    """Features stay on a device while there is room, and the processor keeps its own copy.

    There is one store for the process, since each task on a cluster unpickles its own device.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._integers: dict[tuple[int, torch.device], torch.Tensor] = {}  # the oldest in use first

    def integers(self, rounded: Rounded, place: torch.device, room: float) -> torch.Tensor:
        key, held = (id(rounded.words), place), self._integers
        with self._lock:
            if (integers := held.pop(key, None)) is None:
                others = list(held.items())  # a finaliser may remove one at any moment
                while others and sum(one.nbytes for _, one in others) + rounded.words.nbytes > room:
                    held.pop(others.pop(len(others) // 2)[0], None)  # as `Spectra.rounded` explains
                integers = to_tensor(rounded.words.view(f"i{rounded.bits // 8}"), place)
                weakref.finalize(rounded.words, held.pop, key, None)
            held[key] = integers
        return integers


_HELD = _Held()


def _current_gpu() -> torch.device:
    return torch.device("cuda", torch.cuda.current_device())


def _free_bytes(place: torch.device) -> float:
    if place.type == "cpu":
        return float(psutil.virtual_memory().available / 4)  # the rest is the processor's own
    (free, total), cuda = torch.cuda.mem_get_info(place), torch.cuda
    allowed = cuda.get_per_process_memory_fraction(place) * total
    return float(min(free + cuda.memory_reserved(place), allowed) - cuda.memory_allocated(place))
