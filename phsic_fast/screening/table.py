"""The columns of a screen, with their kernels and groups."""

import copy
import functools
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine.cells import Cells
from ..engine.jit.compiler import Indices
from ..engine.variable import Variable
from ..inputs.aligned import infinity_error
from ..inputs.columns import NUMERIC
from ..inputs.groups import Groups
from ..inputs.options import MIN_ROWS, check_kernel
from ..inputs.tables import RawTable
from ..kernels import Delta, Gaussian, Kernel, Precomputed, Scaling
from ..views.adjustment import Adjustment
from .ranks import midranks

_DELTA = Delta()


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

    def __init__(
        self,
        raw: RawTable,
        kernel: Kernel,
        groups: Groups | None = None,
        adjustment: Adjustment | None = None,
    ) -> None:
        self.raw = replace(raw, index=None, annotations=None)
        self.kernel, self.groups, self.adjustment = kernel, groups, adjustment
        self.names, self.rows, self.size = raw.names, raw.rows, len(raw.names)
        self.spans = groups.spans if groups else [slice(0, raw.rows)]
        self.group_sizes = tuple(span.stop - span.start for span in self.spans)
        self.kernels = [kernel if kind in NUMERIC else _DELTA for kind in raw.kinds]
        self.is_nominal = np.array([kind == "nominal" for kind in raw.kinds])
        self.is_time = np.array([kind == "time" for kind in raw.kinds])
        self.has_gaps = np.empty(self.size, bool)
        self._scalings: list[Scaling] = []
        for batch in raw.batches():
            values = raw.dense(batch)
            peaks = np.maximum(values.max(axis=1), -values.min(axis=1))
            gappy = self.has_gaps[batch] = np.isnan(peaks)
            peaks[gappy] = np.fmax.reduce(abs(values[gappy]), axis=1, initial=0.0)
            if np.isinf(peaks).any():
                column, row = np.argwhere(np.isinf(values))[0]
                name = f"column {raw.names[batch][column]!r}"
                raise infinity_error(name, groups.rows[row] if groups else row)
            columns = zip(self.kernels[batch], values, peaks.tolist(), strict=True)
            self._scalings += [kernel.scaling(own, peak) for kernel, own, peak in columns]
        self.cells = Cells(raw.cells, np.array([own.factor for own in self._scalings]))

    def variables(self, columns: Indices) -> list[Variable]:
        fields = zip(columns.tolist(), self.cells.read(columns), strict=True)
        return [Variable(self.kernels[c].form, own, *self._scalings[c][1:]) for c, own in fields]

    def under(self, adjustment: Adjustment | None) -> "Table":
        """An adjustment needs every row, since a blank one is still a step in time."""
        if adjustment is None:
            return self._without_blank_rows()
        adjusted = copy.copy(self)
        adjusted.adjustment = adjustment
        return adjusted

    def rungs(self, column: int) -> int:
        """Return how many bandwidths a column is tried at if it is the time itself, or else 0."""
        own = self.adjustment
        return (
            own.timeline.rungs
            if own and own.timeline and self.is_time[column] and not own.clearing
            else 0
        )

    def _without_blank_rows(self) -> "Table":
        """Drop the rows that no column has, so that they do not count as gaps."""
        if not self.has_gaps.all():
            return self
        is_kept = np.zeros(self.rows, bool)
        for batch in self.raw.batches():
            is_kept |= ~np.isnan(self.raw.dense(batch)).all(axis=0)
            if is_kept.all():
                return self
        bounds = np.append(0, is_kept.cumsum())[[0, *(span.stop for span in self.spans)]]
        if np.diff(bounds).min() < MIN_ROWS:
            return self
        groups = self.groups and Groups(
            self.groups.rows[is_kept], bounds.tolist(), self.groups.dropped
        )
        return Table(self.raw.take_rows(np.flatnonzero(is_kept)), self.kernel, groups)

    @functools.cached_property
    def ranked(self) -> "Table":
        """The table of mid-ranks, under the default kernels."""
        parts: list[Any] = []
        for batch in self.raw.batches():
            values = self.raw.dense(batch)
            ranks = midranks(values)
            if not self.cells.is_sparse:
                parts.append(ranks)
            else:  # a shift changes no statistic, and this one keeps the zeros
                of_zero = np.where(values == 0, ranks, 0.0).max(axis=1, keepdims=True)
                parts.append(type(self.raw.cells)(ranks - of_zero))
        if not self.cells.is_sparse:
            cells: Any = np.concatenate(parts)
        else:
            from scipy import sparse

            cells = sparse.vstack(parts, format="csr")
        return Table(replace(self.raw, cells=cells), Gaussian(), self.groups)
