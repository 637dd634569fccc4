"""One column of any container and type, as float64."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


class Column(NamedTuple):
    """Numbers, or the codes of categories; NaN marks a missing value."""

    values: NDArray[np.float64]
    kind: Literal["number", "boolean", "ordered", "nominal"]


def read_column(data: Any, name: str, *, as_labels: bool = False) -> Column:
    """Convert one-dimensional `data`. With `as_labels`, values need only be comparable."""
    if type(data) is np.ndarray and data.dtype.kind in "fiub":
        return Column(as_floats(data), "boolean" if data.dtype.kind == "b" else "number")

    import pandas as pd  # not needed for plain arrays, and slow to import

    series = pd.Series(data, copy=False)
    if isinstance(series.dtype, pd.CategoricalDtype):
        return _coded(series.cat.codes.to_numpy(), "ordered" if series.cat.ordered else "nominal")
    missing = series.isna().to_numpy()
    present = series[~missing] if missing.any() else series
    if present.dtype == object:
        present = present.infer_objects()
    found = pd.api.types.infer_dtype(present)
    if found == "complex":
        raise ValueError(f"{name} holds complex numbers; pass the real and imaginary parts")

    values = np.full(len(series), np.nan)
    if found in _NUMBERS or found == "boolean":
        plain: Any = getattr(present.dtype, "numpy_dtype", present.dtype)
        exact = isinstance(plain, np.dtype) and plain.kind in "iu"
        values[~missing] = as_floats(present.to_numpy(dtype=plain if exact else np.float64))
        return Column(values, "boolean" if found == "boolean" else "number")
    if found.startswith(("date", "time", "period")):
        values[~missing] = _seconds(present, found)
        return Column(values, "number")
    if found.startswith("mixed") and not as_labels:
        _refuse_mixture(present, name)
    try:
        return _coded(pd.factorize(series, sort=not found.startswith("mixed"))[0], "nominal")
    except TypeError:
        raise ValueError(f"{name} holds cells that are not single values") from None


def as_floats(array: NDArray[Any]) -> NDArray[np.float64]:
    """Convert to float64. Integers too large for it lose their offset, not their differences."""
    if array.dtype.kind in "iu" and array.itemsize == 8 and array.size:
        low, high = array.min(axis=0), array.max(axis=0)
        if np.any(high > 2**53) or np.any(low < -(2**53)):
            array = array.astype(np.uint64) - np.asarray(low).astype(np.uint64)
    return array.astype(np.float64, copy=False)


def _coded(codes: NDArray[Any], kind: Literal["ordered", "nominal"]) -> Column:
    return Column(np.where(codes < 0, np.nan, codes.astype(np.float64)), kind)


def _seconds(present: Any, found: str) -> NDArray[np.float64]:
    import pandas as pd

    if found == "period":
        present = present.dt.to_timestamp()
    elif found == "time":
        present = pd.to_timedelta(present.astype(str))
    elif found.startswith("date"):
        present = pd.to_datetime(present, utc=True)
    return np.asarray((present - present.min()) / pd.Timedelta(seconds=1), np.float64)


def _refuse_mixture(present: Any, name: str) -> None:
    from numbers import Number

    is_number = np.array([isinstance(value, Number) for value in present])
    if is_number.all():
        raise ValueError(f"{name} mixes kinds of numbers; convert it to float")
    if is_number.any():
        raise ValueError(
            f"{name} mixes numbers with other values, such as {present[~is_number].iloc[0]!r}; "
            "correct those, or make it categorical"
        )
