"""The columns of a table, with their kernels and their model of the rows."""

import copy
import functools
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine.columns import ScaledColumns, Scalings
from ..engine.jit.compiler import Flags, IndexMatrix, Indices, Matrix, Vector
from ..engine.ranks import midranks
from ..engine.routes.route import in_halves
from ..engine.variable import MIN_ROWS, Variable
from ..inputs import rounding
from ..inputs.aligned import infinity_error
from ..inputs.columns import NUMERIC
from ..inputs.files.mapped import spooled
from ..inputs.groups import Groups
from ..inputs.tables import RawTable
from ..kernels import PEAK_EXPONENT, Delta, Gaussian, Kernel, Linear, Scaling
from ..notes import Note, Option
from ..rows.model import INDEPENDENT, RowModel
from ..runtime.scratch import Memo, Scratch
from ..runtime.workers import Workers, spans
from ..sources.columns import Sparse
from ..text import first_few

CONSTANT, DETERMINED = "constant", "determined by given"
FLAT = (CONSTANT, rounding.REASON, DETERMINED)  # the reasons that show a column to be independent
FITTED_KERNELS = (Gaussian, Linear, Delta)  # whose features covariates can be fitted to
_DELTA, _GAUSSIAN = Delta(), Gaussian()
_FITTED_CELLS, _FEWEST_FITTED = 1 << 20, 4  # columns that covariates are fitted to together
_PREPARED_BYTES = 32  # of a cell, at most
_FEW_COLUMNS = 24  # are held if they fit, as to prepare them again would cost more
_FEWEST_HELD = 4


def uninformative(raw: RawTable) -> dict[int, str]:
    """Find the columns that no pair could learn from, with the reason."""
    low, high, missing = raw.source.extents
    flat = np.flatnonzero(~(low < high) & ~np.isinf(low))  # an infinity is an error, raised later
    reasons = {at: "empty" if np.isnan(low[at]) else CONSTANT for at in flat.tolist()}
    for at in (at for at, kind in enumerate(raw.kinds) if kind == "nominal"):
        if low[at] < high[at]:
            values = raw.dense([at])
            if len(np.unique(values[values == values])) == raw.rows - missing[at]:
                reasons[at] = "all-distinct text"
    return {at: raw.unusable.get(raw.names[at], reasons[at]) for at in sorted(reasons)}


def left_out_note(left_out: dict[Hashable, str]) -> Note:
    named = [f"{name!r} ({reason})" for name, reason in left_out.items()]
    return Note("left_out", "Left out {:,} column(s): {}.", len(named), first_few(named, 20, str))


class Table:
    """Its rows are already in the order of the model."""

    def __init__(
        self, raw: RawTable, kernel: Kernel = _GAUSSIAN, model: RowModel = INDEPENDENT
    ) -> None:
        self.raw, self.kernel, self.model = (
            replace(raw, index=None, annotations=None, embeddings={}),
            kernel,
            model,
        )
        self.names, self.rows, self.size = raw.names, raw.rows, len(raw.names)
        self.spans = model.groups.spans if model.groups else [slice(0, raw.rows)]
        self.group_sizes = tuple(span.stop - span.start for span in self.spans)
        self.kernels = [kernel if kind in NUMERIC else _DELTA for kind in raw.kinds]
        self.is_nominal = np.array([kind == "nominal" for kind in raw.kinds])
        self.has_missing, peaks = raw.source.extents.missing > 0, raw.source.extents.peaks
        for at in np.flatnonzero(np.isinf(peaks))[:1]:
            row = int(np.isinf(raw.dense([at])).argmax())
            name = f"column {raw.names[at]!r}"
            raise infinity_error(name, model.groups.rows[row] if model.groups else row)
        self.columns = ScaledColumns(raw.source, self._scalings(peaks))

    def _scalings(self, peaks: Vector) -> Scalings:
        """A kernel goes by the peak's power of two, and looks at the values only if it is huge."""
        exponents, is_delta = np.frexp(peaks)[1], np.array([k is _DELTA for k in self.kernels])
        is_huge = exponents > PEAK_EXPONENT
        classes = np.where(is_huge, 4096 + np.arange(self.size), 2 * exponents + is_delta)
        _, firsts, places = np.unique(classes, return_index=True, return_inverse=True)
        scalings = [
            self.kernels[at].scaling(self.raw.dense([at])[0] if is_huge[at] else peaks[:0], peak)
            for at, peak in zip(firsts.tolist(), peaks[firsts].tolist(), strict=True)
        ]
        fields = ([scaling[k] for scaling in scalings] for k in range(len(Scaling._fields)))
        return Scalings(*(np.array(field)[places] for field in fields))

    def variables(self, columns: Indices) -> list[Variable]:
        scalings = (field[columns].tolist() for field in self.columns.scalings[1:])
        fields = zip(columns.tolist(), self.columns.read(columns), *scalings, strict=True)
        return [Variable(self.kernels[at].form, *rest) for at, *rest in fields]

    @functools.cached_property
    def memo(self) -> Memo:
        """For what a block needs in each of its tiles."""
        return Memo(Scratch() if self.raw.source.is_streamed else None)

    def select(self, columns: list[int]) -> "Table":
        return Table(self.raw.select(columns), self.kernel, self.model)

    @functools.cached_property
    def is_time(self) -> Flags:
        """Say which columns the time alone fixes."""
        return self.model.are_fixed_by_time(self.raw)

    def fitted(self, workers: Workers, last: Variable | None = None) -> tuple["Table", Indices]:
        """Fit the covariates, and say which columns they determine.

        `last` stands for the last column.
        """
        if self.model.covariates is None:
            return self, np.empty(0, np.int64)
        if not isinstance(self.kernel, FITTED_KERNELS):
            template = (
                "the kernel {} cannot measure what covariates leave; drop {}, or pass {} and no "
                "groups of under six rows"
            )
            options = Option("kernel"), Option("given", False)
            raise ValueError(Note("kernel", template, type(self.kernel).__name__, *options))
        from ..rows.fitting import fit_covariates  # this brings much of SciPy with it

        def chunks() -> Iterator[list[Variable]]:
            every = np.arange(self.size - (last is not None))
            for span in spans(len(every), max(_FITTED_CELLS // self.rows, _FEWEST_FITTED)):
                yield self.variables(every[span])
            if last is not None:
                yield [last]

        table = copy.copy(self)
        is_fixed = isinstance(self.kernel, Gaussian) and self.kernel.bandwidth != "median"
        model = replace(self.model, has_fixed_bandwidth=is_fixed)
        table.model, determined = fit_covariates(model, chunks, workers)
        return table, determined

    def without_blank_rows(self) -> "Table":
        """Drop the rows that no column has, unless each is a step in time or in a fit."""
        if not (self.has_missing.all() and self.model.is_exchangeable):
            return self
        is_kept = np.zeros(self.rows, bool)
        for batch in self.raw.batches():
            is_kept |= ~np.isnan(self.raw.dense(batch)).all(axis=0)
            if is_kept.all():
                return self
        bounds = np.append(0, is_kept.cumsum())[[0, *(span.stop for span in self.spans)]]
        if np.diff(bounds).min() < MIN_ROWS:
            return self
        groups = self.model.groups
        groups = groups and Groups(groups.rows[is_kept], bounds.tolist(), groups.dropped)
        model = replace(self.model, groups=groups, covariates=None)
        return Table(self.raw.take_rows(np.flatnonzero(is_kept)), self.kernel, model)

    @functools.cached_property
    def ranked(self) -> "Table":
        """The table of mid-ranks, under the default kernels and with exchangeable rows."""
        source, pieces = self.raw.source, map(self.raw.dense, self.raw.batches())
        cells: Any
        if source.is_sparse:
            from scipy import sparse

            from ..inputs.files.compressed import spooled_sparse

            bands = (sparse.csr_array(_ranks_from_zero(piece)) for piece in pieces)
            if source.is_streamed:
                cells = spooled_sparse(bands, source, np.float64)
            else:
                cells = Sparse(sparse.vstack(list(bands), "csr"))
        else:
            ranks = map(midranks, pieces)
            cells = spooled(ranks, source) if source.is_streamed else np.concatenate(list(ranks))
        return Table(replace(self.raw, cells=cells), model=RowModel(self.model.groups))


def _ranks_from_zero(values: Matrix) -> Matrix:
    """A shift changes no statistic, and this one keeps the zeros."""
    ranks = midranks(values)
    return np.asarray(ranks - np.where(values == 0, ranks, 0.0).max(axis=1, keepdims=True))


def residuals_of(values: Matrix, model: RowModel, workers: Workers) -> Matrix:
    """Return what groups and covariates leave of numbers [column, row of the model]."""
    assert model.groups is not None
    raw = RawTable(list(range(len(values))), ["number"] * len(values), values)
    if residualiser := Table(raw, model=model).fitted(workers)[0].model.residualiser:
        return np.where(np.isnan(values), np.nan, residualiser.means(values).residuals)
    starts, present = model.bounds[:-1], ~np.isnan(values)
    counts = np.add.reduceat(present, starts, axis=1, dtype=np.int64).clip(1)
    means = np.add.reduceat(np.where(present, values, 0.0), starts, axis=1) / counts
    return np.asarray(values - means[:, model.groups.codes])


def measure_pairs(
    x: Table,
    y: Table,
    pairs: IndexMatrix,
    room: int,
    prepare: Callable[[Table, Indices], Any],
    measure: Callable[[Any, Any, IndexMatrix], Any],
) -> Any:
    """Prepare each column once, as far as there is `room` for their cells.

    `pairs` has a column of x, one of y and a lag. `measure` gets the first two as places in what
    was prepared.
    """
    if not len(pairs):
        return np.empty(0)
    is_used = np.zeros((2, max(x.size, y.size)), bool)
    is_used[0, pairs[:, 0]] = is_used[1, pairs[:, 1]] = True
    if x is y:
        is_used[:] = is_used.any(axis=0)
    count = is_used.sum() / (1 + (x is y))
    fitting = max(x.raw.source.spare / (_PREPARED_BYTES * x.rows), _FEWEST_HELD)
    room = max(room, x.raw.source.nbytes // _PREPARED_BYTES * 2)
    if count > min(max(room / x.rows, _FEW_COLUMNS), fitting):
        return in_halves(pairs, lambda half: measure_pairs(x, y, half, room, prepare, measure))
    xs = prepare(x, np.flatnonzero(is_used[0]))
    ys = xs if x is y else prepare(y, np.flatnonzero(is_used[1]))
    places = is_used.cumsum(axis=1) - 1
    return measure(
        xs, ys, np.column_stack([places[0, pairs[:, 0]], places[1, pairs[:, 1]], pairs[:, 2]])
    )
