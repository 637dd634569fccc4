"""One variable under one kernel, as the engine takes it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

GAUSSIAN, LAPLACE, PROFILED, LINEAR, PRECOMPUTED = range(5)
MIN_ROWS = 6  # the null's third moment needs so many


class Form(NamedTuple):
    """How a kernel's entries are made. The first two codes are profiles with their own loops."""

    code: int
    profile: Callable[[Any], Any] | None = None  # of a radial kernel; see `kernels.Radial`


class Variable(NamedTuple):
    form: Form
    data: Floats  # a vector, rows of several columns, or a Gram matrix
    scale: float = 1.0  # 1/σ, in the units of `data`
    by_median: bool = False  # whether `scale` has yet to be divided by the median distance
    unit: float = 1.0  # the user's Gram matrix is this multiple of ours
    order: NDArray[np.int64] | None = None  # the rows of a Gram matrix that take part

    @property
    def rows(self) -> int:
        return len(self.data if self.order is None else self.order)

    @property
    def columns(self) -> int:
        return 1 if self.data.ndim == 1 or self.order is not None else int(self.data.shape[1])

    def is_scalar(self, code: int) -> bool:
        return self.form.code == code and self.data.ndim == 1

    def take(self, rows: Any) -> "Variable":
        if self.order is not None:
            return self._replace(order=self.order[rows])
        data = self.data[rows]
        is_centred = self.form.code == LINEAR and len(data)
        return Variable(self.form, centred(data) if is_centred else data, *self[2:])

    def spread(self, is_present: Any) -> "Variable":
        """Put its rows in the places that are flagged, and NaN in the others."""
        data = np.full((len(is_present), *self.data.shape[1:]), np.nan)
        data[is_present] = self.data
        return self._replace(data=data)

    def at_scale(self, scale: float) -> "Variable":
        return self._replace(scale=float(scale), by_median=False)


def centres(values: Floats) -> tuple[Floats, Floats]:
    """Return what to subtract in turn from columns. Taking a value off first loses no digits."""
    middle = np.partition(values, len(values) // 2, axis=0)[len(values) // 2]
    return middle, (values - middle).mean(axis=0)


def centred(values: Floats) -> Floats:
    middle, mean = centres(values)
    return np.ascontiguousarray(values - middle - mean)


def padded(vectors: Sequence[Floats]) -> Floats:
    """Stack vectors, with NaN after the shorter ones."""
    if len({*map(len, vectors)}) == 1:
        return np.array(vectors)
    out = np.full((len(vectors), max(map(len, vectors))), np.nan)
    for row, vector in zip(out, vectors, strict=True):
        row[: len(vector)] = vector
    return out
