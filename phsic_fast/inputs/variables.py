"""Two variables and their kernels, checked and made ready for the engine."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..engine import costs
from ..engine.gram.columns import in_deviations
from ..engine.summarise import with_fixed_scales
from ..engine.ties import row_labels
from ..engine.variable import LINEAR, Floats, Variable, centred
from ..kernels import Delta, Gaussian, Kernel, Precomputed, Radial
from ..runtime.blas import one_blas_thread
from ..runtime.workers import Workers, spans
from ..sources.columns import Positions
from . import rounding
from .aligned import NAN_POLICIES, check_aligned, complete_rows
from .columns import NUMERIC, as_floats, check_levels
from .containers import as_array_or_pandas, pandas_index
from .options import check_choice, check_kernel
from .tables import RawTable, read_table

DEFAULT_KERNEL = Gaussian()  # for numbers
_DELTA, _FLOAT = Delta(), np.dtype(np.float64)
_TOLERANCE = 1e-5  # passes a matrix that was computed in single precision
_SAMPLED_ROWS, _FEW_COLUMNS = 128, 32


class Side(NamedTuple):
    """A variable as it was read: a vector or a matrix of float64, and its kernel."""

    values: Floats
    kernel: Kernel
    index: Any = None
    categories: tuple[int, ...] = ()  # the columns that hold codes, if others hold numbers
    dates: tuple[int, ...] = ()  # the columns that hold dates

    @property
    def rows(self) -> int:
        return len(self.values)

    @property
    def peak(self) -> float:
        """The largest magnitude, which is NaN or infinite if any value is."""
        values = self.values.diagonal() if type(self.kernel) is Precomputed else self.values
        return peak_of(values)

    def by_column(self) -> Floats:
        values = self.values.diagonal() if type(self.kernel) is Precomputed else self.values
        return values.reshape(len(values), -1).T

    def describe(self, column: int, argument: str) -> str:
        return argument

    def as_table(self, name: str) -> RawTable:
        columns = self.by_column()
        kinds = ["nominal" if isinstance(self.kernel, Delta) else "number"] * len(columns)
        for at in self.dates:
            kinds[at] = "date"
        return RawTable([name] * len(columns), kinds, columns, self.index)

    def if_complete(self, _: Workers) -> Variable | None:
        """Return None if it has categories among numbers, or a value that is not finite."""
        if self.categories:
            return None
        if _is_standardised(self.values, self.kernel):
            data = in_deviations(self.values)
            return None if data is None else Variable(self.kernel.form, data, by_median=True)
        peak = self.peak
        return to_variable(self.values, self.kernel, peak) if peak < math.inf else None

    def prepared(self, rows: Positions, eligible: Positions, workers: Workers) -> Variable:
        """Keep some `rows`. The bandwidth is that of all `eligible` rows that have a value."""
        present = eligible[~np.isnan(self.by_column()[:, eligible]).any(axis=0)]
        by_median = isinstance(self.kernel, Radial) and self.kernel.bandwidth == "median"
        if len(present) == len(rows) or not by_median:
            return self._on(rows)
        places = np.empty(self.rows, np.int64)
        places[present] = np.arange(len(present))
        with one_blas_thread():
            return with_fixed_scales([self._on(present)], workers)[0].take(places[rows])

    def with_missing(self, rows: Positions, workers: Workers) -> Variable:
        """Keep some `rows` at their own bandwidth, with NaN in those that miss a value."""
        is_complete = ~np.isnan(self.by_column()[:, rows]).any(axis=0)
        (variable,) = with_fixed_scales([self._on(rows[is_complete])], workers)
        return variable.spread(is_complete)

    def _on(self, rows: Positions) -> Variable:
        if isinstance(self.kernel, Precomputed):
            return _precomputed_variable(self.values, rows)
        kept = Side(self.values[rows], self.kernel)
        if self.categories:
            kept = Side(_with_indicators(kept.values, self.categories), Gaussian(standardize=False))
        return to_variable(kept.values, kept.kernel, kept.peak)


def prepare_pair(
    x: Any,
    y: Any,
    kernel_x: Kernel | None,
    kernel_y: Kernel | None,
    nan_policy: str,
    workers: Workers,
) -> tuple[Variable, Variable]:
    check_choice("nan_policy", nan_policy, NAN_POLICIES)
    a, b = read_variable(x, "x", kernel_x), read_variable(y, "y", kernel_y)
    sides = {"x": a, "y": b}
    check_aligned(sides)
    seconds = costs.PREPARED_CELL * min(a.values.size, b.values.size)
    left, right = workers.both(Side.if_complete, (a, b), seconds)
    if left and right:
        return left, right
    rows, every = complete_rows(sides, nan_policy), np.arange(a.rows)
    return a.prepared(rows, every, workers), b.prepared(rows, every, workers)


def read_variable(data: Any, name: str, kernel: Kernel | None) -> Side:
    if type(data) is Side:
        return data
    if kernel is not None:
        check_kernel(f"kernel_{name}", kernel)
        if isinstance(kernel, Precomputed):
            return Side(_read_gram(data, name), kernel, pandas_index(data))
    if isinstance(data, list):
        data = as_array_or_pandas(data, name)
    index = None if type(data) is np.ndarray else pandas_index(data)
    is_array = type(data) is np.ndarray or (index is not None and _holds_floats(data))
    if (
        is_array
        and (plain := _plain_numbers(data if index is None else data.values, kernel)) is not None
    ):
        return Side(plain, kernel or DEFAULT_KERNEL, index)

    table = read_table(data, name, labels=isinstance(kernel, Delta), unique_names=False)
    columns, kinds = table.by_column(), set(table.kinds)
    values = columns[0] if len(columns) == 1 else columns.T
    dates = tuple(at for at, kind in enumerate(table.kinds) if kind == "date")
    if kernel is None and kinds.isdisjoint(NUMERIC):
        kernel = _DELTA
    if "nominal" not in kinds or isinstance(kernel, Delta):
        return Side(values, kernel or DEFAULT_KERNEL, table.index, (), dates)
    if kernel is not None:
        option = "kernel" if name == "target" else f"kernel_{name}"
        raise ValueError(
            f"{name} holds text or categories, which the {type(kernel).__name__} kernel cannot "
            f"measure; encode them as numbers, or pass {option}=Delta()"
        )
    categories = tuple(at for at, kind in enumerate(table.kinds) if kind == "nominal")
    for at in categories:
        present = columns[at, ~np.isnan(columns[at])]
        check_levels(present, table.describe(at, name), "test it apart from the numbers")
    return Side(values, DEFAULT_KERNEL, table.index, categories, dates)


def _holds_floats(data: Any) -> bool:
    """Take a Series or a DataFrame."""
    return data.dtype is _FLOAT if data.ndim == 1 else set(data.dtypes.tolist()) == {_FLOAT}


def _plain_numbers(values: Floats, kernel: Kernel | None) -> Floats | None:
    """Return the data as float64, if it plainly needs no reading; a small call has no time."""
    if values.ndim not in (1, 2) or not values.size:
        return None
    if values.dtype != _FLOAT:
        if values.dtype.kind not in "fiu" or isinstance(kernel, Delta):
            return None
        values = as_floats(values)
    if values.ndim == 2 and values.shape[1] > 1:
        return None if any(map(rounding.is_rounding, _alike_columns(values))) else values
    values = values if values.ndim == 1 else values[:, 0]
    is_doubtful = rounding.may_be_rounding(values.item(0), values.item(-1))
    return None if is_doubtful and rounding.is_rounding(values) else values


def _alike_columns(values: Floats) -> list[Floats]:
    """Return those whose values may differ only by rounding."""
    if values.shape[1] <= _FEW_COLUMNS:
        flags = list(map(rounding.may_be_rounding, values[0].tolist(), values[-1].tolist()))
    else:
        with np.errstate(all="ignore"):
            flags = rounding.may_be_rounding(values[-1], values[:16]).all(axis=0).tolist()
    return [values[:, at] for at, flag in enumerate(flags) if flag]


def _with_indicators(values: Floats, categories: tuple[int, ...]) -> Floats:
    """Give each column a variance of 1, which a category's indicators share between them."""
    parts = [standardised(np.delete(values, categories, axis=1))]
    for codes in values.T[list(categories)]:
        indicators = 1.0 * (codes[:, None] == np.unique(codes))
        parts.append(indicators / (math.sqrt(indicators.var(axis=0).sum()) or 1.0))
    return np.column_stack(parts)


def to_variable(values: Floats, kernel: Kernel, peak: float) -> Variable:
    """Copy finite `values` in units where nothing overflows; powers of two lose no digits."""
    if type(kernel) is Precomputed:
        return _precomputed_variable(values, np.arange(len(values)))
    if _is_standardised(values, kernel):
        return Variable(kernel.form, _in_deviations(values), by_median=True)
    if values.ndim == 2 and isinstance(kernel, Delta):
        values, peak = row_labels(values), len(values)
    factor, scale, by_median, unit = kernel.scaling(values, peak)
    data = np.multiply(values, factor, order="C")
    data = centred(data) if kernel.form.code == LINEAR else data
    return Variable(kernel.form, data, scale, by_median, unit)


def _is_standardised(values: Floats, kernel: Kernel) -> bool:
    is_radial = values.ndim == 2 and isinstance(kernel, Radial)
    return is_radial and kernel.standardize and kernel.bandwidth == "median"  # type: ignore[attr-defined]


def peak_of(values: Floats) -> float:
    """On few values, these two are several times as quick as a reduction."""
    return max(values.item(values.argmax()), -values.item(values.argmin()))


def standardised(values: Floats) -> Floats:
    """Give a vector, or each column of a matrix, a mean of 0 and a standard deviation of 1."""
    scaled = _in_deviations(values.reshape(len(values), -1)).reshape(values.shape)
    return np.asarray(scaled - scaled.mean(axis=0))


def _in_deviations(values: Floats) -> Floats:
    scaled = in_deviations(np.asarray(values, np.float64))
    return np.full(values.shape, np.nan) if scaled is None else scaled


def _read_gram(data: Any, name: str) -> Floats:
    """Check a Gram matrix without copying it. A row with NaN on the diagonal is missing."""
    matrix = np.asarray(data.toarray() if hasattr(data, "toarray") else data)
    if matrix.dtype.kind not in "fiub":
        raise ValueError(f"{name} must hold real numbers under Precomputed, got {matrix.dtype}")
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{name} must be square under Precomputed, got the shape {matrix.shape}")
    matrix = np.ascontiguousarray(matrix.T if matrix.flags.f_contiguous else matrix, np.float64)

    present = np.flatnonzero(~np.isnan(matrix.diagonal()))
    roots = np.sqrt(abs(matrix.diagonal()[present]))
    slack = _TOLERANCE * roots.max(initial=0.0) ** 2
    indefinite = ValueError(
        f"{name} must be positive semidefinite under Precomputed; is it a matrix of distances?"
    )
    cuts = spans(len(present), 256)
    for k, down in enumerate(cuts):
        for across in cuts[: k + 1]:
            whole = len(present) == len(matrix)
            at = (down, across) if whole else np.ix_(present[down], present[across])
            lower, upper = matrix[at], matrix.T[at]
            if not (np.isfinite(lower).all() and np.isfinite(upper).all()):
                raise ValueError(f"{name} has a missing (NaN) or infinite entry")
            if abs(lower - upper).max() > slack:
                raise ValueError(f"{name} must be symmetric under Precomputed")
            if (abs(lower) - np.outer(roots[down], roots[across])).max() > slack:
                raise indefinite
    # A full test would cost O(m³); a submatrix shows any gross failure.
    sample = present[:: -(-len(present) // _SAMPLED_ROWS) or 1]
    if len(sample) and np.linalg.eigvalsh(matrix[np.ix_(sample, sample)])[0] < -slack * len(sample):
        raise indefinite
    return matrix


def _precomputed_variable(matrix: Floats, rows: Positions) -> Variable:
    kernel = Precomputed()
    unit = kernel.scaling(matrix, matrix.diagonal()[rows].max()).unit
    return Variable(kernel.form, matrix, unit=unit, order=rows)
