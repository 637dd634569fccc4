"""The scalars of a table, read a piece at a time so that sparse stays sparse."""

from typing import Any

import numpy as np

from .jit.compiler import Indices, Matrix, Vector

_ALL = slice(None)


class Cells:
    """`stored` is an array or a CSR array [column, row]; `factors` give the engine's units."""

    def __init__(self, stored: Any, factors: Vector) -> None:
        self._stored, self._factors = stored, factors
        self._by_row = None if isinstance(stored, np.ndarray) else stored.tocsc()
        self.is_sparse = self._by_row is not None
        self.nbytes = int(1.5 * stored.data.nbytes) if self.is_sparse else int(stored.nbytes)
        self.room = max(self.nbytes, 1 << 25)  # bytes, by which working copies are sized
        self.kept: dict[Any, Any] = {}  # working copies, the least recently used first

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"kept": {}}

    def read(self, columns: Indices, rows: slice = _ALL) -> Matrix:
        """Return a new matrix [column, row]."""
        width, height = self._stored.shape
        if self._by_row is None:
            values = self._stored[columns, rows]
        elif len(range(height)[rows]) * width < len(columns) * height:
            values = self._by_row[:, rows][columns].toarray()
        else:
            values = self._stored[columns][:, rows].toarray()
        values = np.ascontiguousarray(values)  # already a copy, so it is scaled in place
        return np.asarray(np.multiply(values, self._factors[columns, None], out=values))
