"""Two variables and their kernels, checked and made ready for the engine."""

import math
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine import variable as engine
from ..engine.ties import row_labels
from ..engine.variable import Variable, centred
from ..kernels import Delta, Gaussian, Kernel, Laplace, Linear, Precomputed
from .columns import as_floats, read_column
from .options import MIN_ROWS, check_choice, check_kernel
from .precomputed import precomputed_variable, read_gram

Floats = NDArray[np.float64]

KINDS: dict[type, int] = {
    Gaussian: engine.GAUSSIAN,
    Delta: engine.GAUSSIAN,
    Laplace: engine.LAPLACE,
    Linear: engine.LINEAR,
}

_GAUSSIAN, _DELTA = Gaussian(), Delta()
_PEAK_EXPONENT = 400  # squares cannot overflow, and differences 1e-270 of the peak still square


class Side(NamedTuple):
    """A variable as it was read: a vector or a matrix of float64, and its kernel."""

    values: Floats
    kernel: Kernel

    @property
    def peak(self) -> float:
        """The largest magnitude, which is NaN or infinite if any value is."""
        values = self.values.diagonal() if type(self.kernel) is Precomputed else self.values
        return float(abs(values).max())

    def prepared(self, rows: NDArray[np.int64]) -> Variable:
        if isinstance(self.kernel, Precomputed):
            return precomputed_variable(self.values, rows)
        kept = Side(self.values[rows], self.kernel)
        return to_variable(*kept, kept.peak)


def prepare_pair(
    x: Any, y: Any, kernel_x: Kernel | None, kernel_y: Kernel | None, nan_policy: str
) -> tuple[Variable, Variable]:
    a, b = read_pair(x, y, kernel_x, kernel_y, nan_policy)
    a_peak, b_peak = a.peak, b.peak
    if a_peak < math.inf and b_peak < math.inf:
        return to_variable(*a, a_peak), to_variable(*b, b_peak)
    rows = complete_rows(a, b, nan_policy)
    return a.prepared(rows), b.prepared(rows)


def read_pair(
    x: Any, y: Any, kernel_x: Kernel | None, kernel_y: Kernel | None, nan_policy: str
) -> tuple[Side, Side]:
    check_choice("nan_policy", nan_policy, ("raise", "omit"))
    a, b = read_variable(x, "x", kernel_x), read_variable(y, "y", kernel_y)
    m = len(a.values)
    if m != len(b.values):
        raise ValueError(f"x and y must have the same length, got {m} and {len(b.values)} rows")
    if m < MIN_ROWS:
        raise ValueError(f"x and y need at least {MIN_ROWS} rows, got {m}")
    check_not_reordered(x, y, "x and y")
    return a, b


def complete_rows(x: Side, y: Side, nan_policy: str) -> NDArray[np.int64]:
    rows = np.flatnonzero(~(_missing(*x, "x", nan_policy) | _missing(*y, "y", nan_policy)))
    if len(rows) < MIN_ROWS:
        raise ValueError(
            f"x and y need at least {MIN_ROWS} rows with no missing value, got {len(rows)}"
        )
    return rows


def read_variable(data: Any, name: str, kernel: Kernel | None) -> Side:
    if kernel is not None:
        check_kernel(f"kernel_{name}", kernel)
        if isinstance(kernel, Precomputed):
            return Side(read_gram(data, name), kernel)
    elif type(data) is np.ndarray and data.dtype == np.float64 and data.ndim == 1:
        return Side(data, _GAUSSIAN)

    data = as_array_or_pandas(data, name)
    if (
        type(data) is np.ndarray
        and data.dtype.kind in "fiu"
        and data.ndim == 2
        and data.shape[1] > 1
    ):
        return Side(as_floats(data), kernel or _GAUSSIAN)
    as_labels = isinstance(kernel, Delta)
    columns = [read_column(part, name, as_labels=as_labels) for part in _split(data, name)]
    kinds = {column.kind for column in columns}
    if kernel is None:
        kernel = _GAUSSIAN if "number" in kinds else _DELTA
    if kinds - {"number", "boolean"} and not isinstance(kernel, Delta):
        raise ValueError(
            f"{name} holds text or categories, which the {type(kernel).__name__} kernel cannot "
            f"measure; encode them as numbers, or pass kernel_{name}=Delta()"
        )
    if len(columns) == 1:
        return Side(columns[0].values, kernel)
    return Side(np.array([column.values for column in columns]).T, kernel)


def _split(data: Any, name: str) -> list[Any]:
    """Return the columns of a variable, each in a form that keeps its type."""
    if data.ndim not in (1, 2) or (data.ndim == 2 and data.shape[1] == 0):
        raise ValueError(
            f"{name} must be a vector, or a table with one row for each sample, "
            f"got {'a single value' if data.ndim == 0 else f'the shape {data.shape}'}"
        )
    if data.ndim == 1:
        return [data]
    return [column for _, column in data.items()] if hasattr(data, "iloc") else list(data.T)


def as_array_or_pandas(data: Any, name: str) -> Any:
    if type(data) is np.ndarray or hasattr(data, "isna"):
        return data
    if hasattr(data, "get_columns"):  # Polars, whose own `to_pandas` needs Arrow
        import pandas as pd

        return pd.DataFrame({column.name: column.to_numpy() for column in data.get_columns()})
    if type(data).__module__.startswith("pyarrow"):
        return data.to_pandas()
    if hasattr(data, "toarray"):
        return data.toarray()
    if isinstance(data, np.ma.MaskedArray):
        is_number = data.dtype.kind in "fiu"
        return np.where(data.mask, np.nan if is_number else None, data.data)  # type: ignore[arg-type]
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError(f"the rows of {name} must all have the same length") from None
    # NumPy would turn a NaN or a number among strings into text.
    return np.asarray(data, dtype=object) if array.dtype.kind in "US" else array


def pandas_index(data: Any) -> Any:
    pandas = sys.modules.get("pandas")
    return data.index if pandas and isinstance(data, pandas.Series | pandas.DataFrame) else None


def check_not_reordered(x: Any, y: Any, names: str) -> None:
    """Rows pair by position, which is surely not meant when the same labels are shuffled."""
    if type(x) is np.ndarray:
        return
    a, b = pandas_index(x), pandas_index(y)
    if a is not None and b is not None and not a.equals(b) and a.isin(b).all() and b.isin(a).all():
        raise ValueError(
            f"{names} have the same pandas index in a different order; align them, "
            "or pass arrays to pair their rows by position"
        )


def _missing(values: Floats, kernel: Kernel, name: str, nan_policy: str) -> NDArray[np.bool_]:
    rows = (values.diagonal() if isinstance(kernel, Precomputed) else values).reshape(
        len(values), -1
    )
    check_no_infinity(rows, name)
    missing = np.asarray(np.isnan(rows).any(axis=1))
    if nan_policy == "raise" and missing.any():
        raise ValueError(
            f"{name} has missing values (NaN) in {missing.sum()} row(s), first at position "
            f'{missing.argmax()}; pass nan_policy="omit" to drop those rows'
        )
    return missing


def check_no_infinity(values: Floats, name: str) -> None:
    infinite = np.isinf(values)
    if infinite.any():
        raise ValueError(
            f"{name} has an infinite value at position {np.argwhere(infinite)[0, 0]}; "
            "values must be finite"
        )


def to_variable(values: Floats, kernel: Kernel, peak: float) -> Variable:
    """Copy finite `values` in units where nothing overflows; powers of two lose no digits."""
    if isinstance(kernel, Precomputed):
        return precomputed_variable(values, np.arange(len(values)))
    if values.ndim == 2:
        if isinstance(kernel, Delta):
            values = row_labels(values)
            peak = len(values)
        elif not isinstance(kernel, Linear) and kernel.standardize and kernel.bandwidth == "median":
            return Variable(KINDS[type(kernel)], _in_deviations(values))
    factor, scale, unit = units(values, kernel, peak)
    data = np.multiply(values, factor, order="C")
    return Variable(
        KINDS[type(kernel)], centred(data) if type(kernel) is Linear else data, scale, unit
    )


def units(values: Floats, kernel: Kernel, peak: float) -> tuple[float, float, float]:
    """Return the factor for the data, and the variable's `scale` and `unit` after it."""
    exponent = math.frexp(peak)[1]
    if isinstance(kernel, Linear | Precomputed):
        factor = 2.0 ** min(max(-exponent, -1000), 1000)
        return factor, 1.0, 1 / factor / factor
    if exponent <= _PEAK_EXPONENT:
        factor = 2.0 ** min(_PEAK_EXPONENT - exponent, 1000)
    else:  # a marker such as 1e308 must not push ordinary values into underflow
        typical = math.frexp(np.quantile(abs(values[abs(values) > 0]), 0.5, method="lower"))[1]
        factor = 2.0 ** min(_PEAK_EXPONENT - typical, 1021 - exponent)
    if isinstance(kernel, Delta):
        return factor, engine.DELTA_SCALE, 1.0
    if kernel.bandwidth == "median":
        return factor, engine.MEDIAN_SCALE, 1.0
    return factor, min(max(1 / factor / float(kernel.bandwidth), 1e-300), engine.DELTA_SCALE), 1.0


def standardised(values: Floats) -> Floats:
    """Give a vector, or each column of a matrix, a mean of 0 and a standard deviation of 1."""
    scaled = _in_deviations(values.reshape(len(values), -1)).reshape(values.shape)
    return np.asarray(scaled - scaled.mean(axis=0))


def _in_deviations(values: Floats) -> Floats:
    columns = np.ldexp(values.T, -np.frexp(abs(values).max(axis=0))[1][:, None], order="C")
    columns -= np.partition(columns, len(values) // 2, axis=1)[:, [len(values) // 2]]
    deviations = columns.std(axis=1)
    return np.ascontiguousarray(columns.T / np.where(deviations > 0, deviations, 1.0))
