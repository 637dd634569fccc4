"""The columns of a source, in the engine's units."""

from typing import Any, NamedTuple

import numpy as np

from ..sources.columns import ALL, ColumnSource
from .jit.compiler import Flags, Indices, Matrix, Vector


class Scalings(NamedTuple):
    """The fields of `kernels.Scaling`, with an item for each column."""

    factors: Vector
    scales: Vector
    by_median: Flags
    units: Vector


class ScaledColumns:
    def __init__(self, source: ColumnSource, scalings: Scalings) -> None:
        self.source, self.scalings = source, scalings
        self.room = max(source.nbytes, 1 << 25)  # bytes, by which working copies are sized
        self.kept: dict[Any, Any] = {}  # those copies, the least recently used first

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"kept": {}}

    def read(self, columns: Indices, rows: slice = ALL) -> Matrix:
        """Return a new matrix [column, row]."""
        values = self.source.read(columns, rows)
        return np.asarray(np.multiply(values, self.scalings.factors[columns, None], out=values))
