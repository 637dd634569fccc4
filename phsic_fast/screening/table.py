"""A table in the engine's units, read a piece at a time so that sparse stays sparse."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..engine.compiler import Indices, Matrix
from ..inputs.aligned import infinity_error
from ..inputs.columns import NUMERIC
from ..inputs.groups import Groups
from ..inputs.options import check_kernel
from ..inputs.tables import RawTable
from ..inputs.variables import KINDS, units
from ..kernels import Delta, Gaussian, Kernel, Precomputed
from .ranks import midranks

_ALL = slice(None)


def table_kernel(kernel: Kernel | None) -> Kernel:
    check_kernel("kernel", kernel)
    if isinstance(kernel, Precomputed):
        raise ValueError("kernel cannot be Precomputed for a table, whose columns are variables")
    return kernel or Gaussian()


def uninformative(raw: RawTable) -> dict[int, str]:
    """Find the columns that no pair could learn from, with the reason."""
    found = {}
    for batch in raw.batches():
        values = raw.dense(batch)
        low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
        for offset, kind in enumerate(raw.kinds[batch]):
            if not low[offset] < high[offset]:
                if not np.isinf(low[offset]):  # that is an error, raised later
                    found[batch.start + offset] = "empty" if np.isnan(low[offset]) else "constant"
            elif kind == "nominal":
                present = values[offset][~np.isnan(values[offset])]
                if len(np.unique(present)) == len(present):
                    found[batch.start + offset] = "all-distinct text"
    return found


class Table:
    """Columns with their kernels. The rows are already in the order of their groups."""

    def __init__(self, raw: RawTable, kernel: Kernel, groups: Groups | None = None) -> None:
        self.raw, self.groups = replace(raw, index=None, annotations=None), groups
        self.names, self.rows, self.size = raw.names, raw.rows, len(raw.names)
        self.spans = groups.spans if groups else [slice(0, raw.rows)]
        kernels = [kernel if kind in NUMERIC else Delta() for kind in raw.kinds]
        self.kinds = np.array([KINDS[type(own)] for own in kernels])
        self.is_nominal = np.array([kind == "nominal" for kind in raw.kinds])
        self.has_gaps = np.empty(self.size, bool)
        measures: list[tuple[float, float, float]] = []
        for batch in raw.batches():
            values = raw.dense(batch)
            peaks = np.maximum(values.max(axis=1), -values.min(axis=1))
            gappy = self.has_gaps[batch] = np.isnan(peaks)
            peaks[gappy] = np.fmax.reduce(abs(values[gappy]), axis=1, initial=0.0)
            if np.isinf(peaks).any():
                column, row = np.argwhere(np.isinf(values))[0]
                name = f"column {raw.names[batch][column]!r}"
                raise infinity_error(name, groups.rows[row] if groups else row)
            measures += map(units, values, kernels[batch], peaks.tolist())
        self._factors, self.scales, self.units = np.array(measures).T.copy()
        self._by_row = None if isinstance(raw.cells, np.ndarray) else raw.cells.tocsc()
        stored = raw.cells.nbytes if self._by_row is None else 1.5 * raw.cells.data.nbytes
        self.bytes_per_row = max(stored, 1 << 25) / self.rows  # sets the room for working copies

    def read(self, columns: Indices, rows: slice = _ALL) -> Matrix:
        """Return a new matrix [column, row]."""
        if self._by_row is None:
            values = self.raw.cells[columns, rows]
        elif len(range(self.rows)[rows]) * self.size < len(columns) * self.rows:
            values = self._by_row[:, rows][columns].toarray()
        else:
            values = self.raw.cells[columns][:, rows].toarray()
        return np.asarray(np.multiply(values, self._factors[columns, None], order="C"))

    def ranked(self) -> "Table":
        """Return the table of mid-ranks, under the default kernels."""
        parts: list[Any] = []
        for batch in self.raw.batches():
            values = self.raw.dense(batch)
            ranks = midranks(values)
            if self._by_row is None:
                parts.append(ranks)
            else:  # a shift changes no statistic, and this one keeps the zeros
                of_zero = np.where(values == 0, ranks, 0.0).max(axis=1, keepdims=True)
                parts.append(type(self.raw.cells)(ranks - of_zero))
        if self._by_row is None:
            cells: Any = np.concatenate(parts)
        else:
            from scipy import sparse

            cells = sparse.vstack(parts, format="csr")
        return Table(replace(self.raw, cells=cells), Gaussian(), self.groups)
