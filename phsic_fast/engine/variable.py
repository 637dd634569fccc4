"""One variable under one kernel, as the engine takes it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

GAUSSIAN, LAPLACE, LINEAR, PRECOMPUTED = range(4)

MEDIAN_SCALE = -1.0  # a negative scale asks for that multiple of 1/(median distance)
DELTA_SCALE = 1e300  # a Gaussian this narrow is the Delta kernel


class Variable(NamedTuple):
    kind: int
    data: NDArray[np.float64]  # a vector, rows of several columns, or a Gram matrix
    scale: float = MEDIAN_SCALE  # 1/σ, in the units of `data`
    unit: float = 1.0  # the user's Gram matrix is this multiple of ours
    order: NDArray[np.int64] | None = None  # the rows of a Gram matrix that take part

    @property
    def rows(self) -> int:
        return len(self.data if self.order is None else self.order)

    @property
    def columns(self) -> int:
        return 1 if self.data.ndim == 1 or self.kind == PRECOMPUTED else int(self.data.shape[1])

    @property
    def is_radial(self) -> bool:
        return self.kind in (GAUSSIAN, LAPLACE)

    @property
    def is_gaussian_scalar(self) -> bool:
        return self.kind == GAUSSIAN and self.data.ndim == 1

    @property
    def is_linear_scalar(self) -> bool:
        return self.kind == LINEAR and self.data.ndim == 1

    def take(self, rows: NDArray[np.int64]) -> "Variable":
        if self.order is not None:
            return self._replace(order=self.order[rows])
        data = self.data[rows]
        return self._replace(data=centred(data) if self.kind == LINEAR else data)

    def narrowed(self, times: float) -> "Variable":
        return self._replace(scale=self.scale * times)


def centred(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Centre columns for the Linear kernel. Taking a value off first loses no digits."""
    values = values - np.partition(values, len(values) // 2, axis=0)[len(values) // 2]
    return np.ascontiguousarray(values - values.mean(axis=0))
