"""Any container that users bring, as NumPy or pandas, with no type or digit lost."""

import sys
from typing import Any

import numpy as np


def as_array_or_pandas(data: Any, name: str) -> Any:
    if type(data) is np.ndarray or hasattr(data, "isna"):
        return data
    library = type(data).__module__.partition(".")[0]
    if library == "polars":
        return _from_polars(data)
    if library == "pyarrow":
        return from_arrow(data)
    if hasattr(data, "toarray"):
        return data.toarray()
    if isinstance(data, np.ma.MaskedArray):
        return _unmasked(data)
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError(f"the rows of {name} must all have the same length") from None
    # NumPy would turn a NaN or a number among strings into text, and a long integer into a float.
    is_lossy = array.dtype.kind == "f" and isinstance(data, list | tuple) and _is_long(array)
    return np.asarray(data, dtype=object) if array.dtype.kind in "US" or is_lossy else array


def pandas_index(data: Any) -> Any:
    """Return the row labels that the user can see; a converted container has none."""
    pandas = sys.modules.get("pandas")
    return data.index if pandas and isinstance(data, pandas.Series | pandas.DataFrame) else None


def from_arrow(data: Any) -> Any:
    import pyarrow as pa  # type: ignore[import-untyped, import-not-found, unused-ignore]

    def plain(kind: Any) -> Any:
        if pa.types.is_dictionary(kind):
            return pa.dictionary(kind.index_type, plain(kind.value_type), kind.ordered)
        views = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
        return views.get(kind, kind)

    if hasattr(data, "schema"):
        fields = [field.with_type(plain(field.type)) for field in data.schema]
        data = data.cast(pa.schema(fields, data.schema.metadata))
    elif hasattr(data, "cast"):
        data = data.cast(plain(data.type))
    return data.to_pandas(integer_object_nulls=True)


def _from_polars(data: Any) -> Any:
    """Polars' own `to_pandas` needs Arrow."""
    import pandas as pd

    def convert(column: Any) -> Any:
        kind = column.dtype
        if type(kind).__name__ == "Enum":
            codes = column.to_physical().cast(int).fill_null(-1).to_numpy()
            return pd.Categorical.from_codes(codes, kind.categories.to_list(), ordered=True)
        if type(kind).__name__ == "Categorical":
            return pd.Categorical(column.to_numpy())
        if kind.is_nested() or (kind.is_integer() and "128" in str(kind)):
            return pd.Series(column.to_list(), dtype=object)
        if kind.is_integer() and column.null_count():
            values = column.fill_null(0).to_numpy()
            return pd.arrays.IntegerArray(values, column.is_null().to_numpy())
        return column.to_numpy()

    if hasattr(data, "get_columns"):
        return pd.DataFrame({column.name: convert(column) for column in data.get_columns()})
    if hasattr(data, "collect"):
        raise TypeError("a Polars LazyFrame has no rows yet; call .collect() on it")
    if type(data.dtype).__name__ == "Array":  # a variable of several columns
        return data.to_numpy()
    return pd.Series(convert(data), name=data.name)


def _unmasked(data: Any) -> Any:
    if data.dtype.kind == "f" or (data.dtype.kind in "iu" and not _is_long(data.data)):
        return np.where(data.mask, np.nan, data.data)
    if data.dtype.kind in "mM":
        return data.filled(data.dtype.type("NaT"))
    return np.where(data.mask, None, data.data.astype(object))  # type: ignore[call-overload, unused-ignore]


def _is_long(array: Any) -> bool:
    return bool(((array >= 2**53) | (array <= -(2**53))).any())
