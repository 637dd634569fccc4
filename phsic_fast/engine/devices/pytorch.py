"""A GPU, through PyTorch. Its tensor cores multiply bytes exactly, so the bounds hold as they are.

A 16-bit feature is two digits of 8 bits.
"""

import contextlib
import itertools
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
_RUN = 1 << 16  # rows whose products are added up in 32 bits
_ALIGNMENT = 32  # of the sides of an integer product
_TILES_SHARE, _FEATURES_SHARE = 0.5, 0.3  # of the free memory
_STRIP_SHARE, _LARGEST_STRIP = 1 / 16, 1 << 30  # of the room, and in bytes


class _Side(NamedTuple):
    """The first features of some variables, which are padded with variables of zeros."""

    digits: torch.Tensor  # [any feature, digit, row], the lowest digit first
    places: torch.Tensor  # in those, [feature, variable]
    steps: torch.Tensor  # [feature, variable]


@dataclass(frozen=True)
class TorchDevice(Device):
    place: torch.device
    room: float = math.inf
    features_room: float = math.inf

    runs_kernels, widening = False, 8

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

    def opened(self, sharers: int = 1) -> "TorchDevice":
        place = self._numbered()
        with self.working():
            free = _free_bytes(place)
        return TorchDevice(place, _TILES_SHARE * free / sharers, _FEATURES_SHARE * free)

    def _numbered(self) -> torch.device:
        """PyTorch's current GPU is the calling thread's, which our own threads would not know."""
        if self.place.type == "cpu":
            return self.place
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
        if count > (self.place.index or 0):
            return self.place if self.place.index is not None else _current_gpu()
        reason = f"PyTorch finds {count or 'no'} GPU(s)"
        if not torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
            reason = f"PyTorch {torch.__version__} was built without CUDA"
        raise ValueError(f"device '{self.place}' is not available: {reason}")

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        try:
            with torch.inference_mode(False):  # or other threads could not add to our sums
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
        (_, digits, rows), width = left.digits.shape, right.places.shape[1]
        for j in np.flatnonzero(terms.high > terms.low).tolist():
            features = slice(int(terms.low[j]), int(terms.high[j]))
            each = (features.stop - features.start) * digits * (8 * digits * width + rows)
            for down in spans(len(sums), round_up(self._at_once(each), _ALIGNMENT)):
                workers.check()
                across, out = slice(down.start * is_half, None), sums.tensor[down]
                padded = slice(down.start, round_up(down.stop, _ALIGNMENT))
                products = _products(
                    left, (features, padded), right.digits, right.places[j, across]
                )
                roots = products[0] if len(products) == 1 else torch.norm(products, dim=0)
                out = out[:, across]
                roots = roots.mul_(right.steps[j, across])[: len(out), : out.shape[1]]
                out.addcmul_(roots, roots)

    def add_pairs(
        self, x: Rounded, y: Rounded, terms: Terms, pairs: Array, sums: Array, workers: Workers
    ) -> None:
        if not terms.size:
            return
        sides = self._sides(x, y, terms)
        i, count = np.arange(len(sides[0].places))[:, None], len(sides[1].places)
        is_term = to_tensor((terms.low[:count] <= i) & (i < terms.high[:count]), self.place)
        rows = sides[0].digits.shape[2]
        for span in spans(len(sums), self._at_once(16 * (len(i) + count) * rows)):
            workers.check()
            ends = [to_tensor(side[span], self.place) for side in pairs]
            f, g = map(_values, sides, ends)
            steps = sides[0].steps.T[ends[0], :, None] * sides[1].steps.T[ends[1], None]
            sums.tensor[span] += (f @ g.mT * steps * is_term).square_().sum((1, 2))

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
        digits = _HELD.digits(rounded, self.place, self.features_room)
        # The steps' type is that in which runs of rows are added up.
        steps = steps.astype(np.float32 if digits.shape[2] <= _RUN else np.float64)
        return _Side(digits, to_tensor(places, self.place), to_tensor(steps, self.place))


def _products(
    x: _Side, part: tuple[slice, slice], y_digits: torch.Tensor, y_places: torch.Tensor
) -> torch.Tensor:
    """Return [feature of x, variable of x, variable of y], in the units of y's integers."""
    places, steps, total = x.places[part], x.steps[part][:, :, None], None
    _, count, rows = x.digits.shape
    for run, a, b in itertools.product(spans(rows, _RUN), range(count), range(count)):
        left = x.digits[:, a, run].index_select(0, places.reshape(-1))
        right = y_digits[:, b, run].index_select(0, y_places)
        # Despite its name, this is PyTorch's one product of bytes, on which torchao is built.
        sums = torch._int_mm(left, right.T).view(*places.shape, -1)
        total = sums * steps if total is None else total.addcmul_(sums, steps, value=256 ** (a + b))
    assert total is not None
    return total


def _values(side: _Side, variables: torch.Tensor) -> torch.Tensor:
    """Return the integers [variable, feature, row] as doubles, whose products are exact."""
    digits = side.digits[side.places.T[variables]]
    values = digits[:, :, 0].double()
    return values if digits.shape[2] == 1 else values.add_(digits[:, :, 1], alpha=256)


class _Held:
    """Features stay on a device while there is room, and the processor keeps its own copy.

    There is one store for the process, since each task on a cluster unpickles its own device.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._digits: dict[tuple[int, torch.device], torch.Tensor] = {}  # the oldest in use first

    def digits(self, rounded: Rounded, place: torch.device, room: float) -> torch.Tensor:
        key, held = (id(rounded.words), place), self._digits
        with self._lock:
            if (digits := held.pop(key, None)) is None:
                room -= rounded.words.nbytes
                while (others := list(held.items())) and sum(d.nbytes for _, d in others) > room:
                    held.pop(others[len(others) // 2][0], None)  # as `Spectra.rounded` explains
                digits = _in_digits(to_tensor(rounded.words, place), rounded.bits)
                weakref.finalize(rounded.words, held.pop, key, None)
            held[key] = digits
        return digits


_HELD = _Held()


def _in_digits(words: torch.Tensor, bits: int) -> torch.Tensor:
    if bits == 8:
        return words.view(torch.int8)[:, None]
    digits = words.view(torch.int8).view(len(words), -1, 2).mT.contiguous()  # little-endian
    digits[:, 1] -= digits[:, 0] >> 7  # a low digit that reads as negative has borrowed 256
    return digits


def _current_gpu() -> torch.device:
    return torch.device("cuda", torch.cuda.current_device())


def _free_bytes(place: torch.device) -> float:
    if place.type == "cpu":
        return float(psutil.virtual_memory().available / 4)  # the rest is the processor's own
    (free, total), cuda = torch.cuda.mem_get_info(place), torch.cuda
    allowed = cuda.get_per_process_memory_fraction(place) * total
    return float(min(free + cuda.memory_reserved(place), allowed) - cuda.memory_allocated(place))
