"""What one scan of a table says of each column."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..runtime.workers import spans

_CACHED_CELLS = 1 << 16


class Extents(NamedTuple):
    low: NDArray[np.float64]  # NaN if no value is known
    high: NDArray[np.float64]
    missing: NDArray[np.int64]  # how many values are

    @classmethod
    def of(cls, values: NDArray[Any]) -> "Extents":
        """Take numbers [column, row], in any layout."""
        count, rows = values.shape
        if values.size > _CACHED_CELLS and count > 1 and values.strides[0] > values.strides[1]:
            step = max(_CACHED_CELLS // rows, 1)
            return cls.join(cls._at_once(values[span]) for span in spans(count, step))
        return cls._at_once(values)

    @classmethod
    def _at_once(cls, values: NDArray[Any]) -> "Extents":
        missing = np.zeros(len(values), np.int64)
        if not values.size:
            return cls(*np.full((2, len(values)), np.nan), missing)  # type: ignore[call-arg]
        low = values.min(axis=1)
        if (low == low).all():
            return cls(low.astype(np.float64), values.max(axis=1).astype(np.float64), missing)
        for span in spans(values.shape[1], max(16 * _CACHED_CELLS // len(values), 1)):
            missing += np.isnan(values[:, span]).sum(axis=1)
        low, high = (end.reduce(values, axis=1).astype(np.float64) for end in (np.fmin, np.fmax))
        return cls(low, high, missing)

    @classmethod
    def of_sparse(cls, values: Any) -> "Extents":
        """Take a SciPy CSR array [column, row]."""
        counts = np.diff(values.indptr)
        low, high = np.tile(np.where(counts < values.shape[1], 0.0, np.nan), (2, 1))
        missing, at = np.zeros(len(counts), np.int64), np.flatnonzero(counts)
        if len(at):
            for end, reduction in ((low, np.fmin), (high, np.fmax)):
                end[at] = reduction(end[at], reduction.reduceat(values.data, values.indptr[at]))
            missing[at] = np.add.reduceat(np.isnan(values.data), values.indptr[at], dtype=np.int64)
        return cls(low, high, missing)

    @classmethod
    def join(cls, parts: Iterable["Extents"]) -> "Extents":
        """Take those of different columns."""
        fields = zip(*(list(parts) or [cls.of(np.empty((0, 0)))]), strict=True)
        return cls(*map(np.concatenate, fields))

    def merge(self, other: "Extents") -> "Extents":
        """Take those of other rows of the same columns."""
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return Extents(low, high, self.missing + other.missing)

    def take(self, columns: Any) -> "Extents":
        return Extents(self.low[columns], self.high[columns], self.missing[columns])

    @property
    def are_finite(self) -> bool:
        """Say whether all values are."""
        return bool(np.isfinite(self.peaks).all() and not self.missing.any())

    @property
    def peaks(self) -> NDArray[np.float64]:
        """The largest magnitudes; 0 for an empty column."""
        return np.asarray(np.fmax(np.fmax(self.high, -self.low), 0.0))
