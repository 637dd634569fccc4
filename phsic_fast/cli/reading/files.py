"""Open each format with its reader."""

import gzip
import io
import sys
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...engine.limits import require_file_size
from ...extras import require_extra
from ...inputs.options import suggestion
from .layout import Grid, read_grid
from .settings import Settings

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_file(path: str, settings: Settings) -> Any:
    """Return a `Grid`, or an AnnData. The path "-" is standard input."""
    suffix = Path(path).suffix.lower()
    if path != "-":
        require_file_size(Path(path).stat().st_size)
    if suffix in (".parquet", ".pq"):
        require_file_size(_parquet_size(path))
        with _damage("Parquet"):
            frame = pd.read_parquet(path)
        if isinstance(frame.index, pd.RangeIndex):
            return Grid(frame.rename(columns=str))
        return Grid(frame.rename(columns=str), True, notes=["The stored index names the rows."])
    if suffix == ".npy":
        with _damage("NumPy"):
            return Grid(pd.DataFrame(np.load(path, mmap_mode="r")).rename(columns=str))
    if suffix == ".h5ad":
        anndata = require_extra("anndata", "h5ad", "Reading .h5ad")
        require_file_size(_hdf5_size(path))
        with _damage("AnnData"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* names are not unique")  # the caller says which
            return anndata.read_h5ad(path)
    if suffix in _WORKBOOKS:
        return read_grid(_read_sheet(path, settings.sheet), replace(settings, sep=","))
    return read_grid(_read_lines(path, suffix == ".gz", settings.encoding), settings)


def _parquet_size(path: str) -> int:
    """Return the bytes that the file unpacks to; runs and dictionaries hide them in the file."""
    parquet = require_extra("pyarrow.parquet", "parquet", "Reading Parquet")
    with _damage("Parquet"):
        stored = parquet.read_metadata(path)
        groups = map(stored.row_group, range(stored.num_row_groups))
        chunks = (group.column(at) for group in groups for at in range(group.num_columns))
        return sum(max(8 * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks)


def _hdf5_size(path: str) -> int:
    sizes: list[int] = []
    with _damage("AnnData"), require_extra("h5py", "h5ad", "Reading .h5ad").File(path) as stored:
        stored.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    return sum(sizes)


def _read_lines(path: str, gzipped: bool, encoding: str) -> list[str]:
    lines: list[str] = []
    size = 0
    opener: Any = gzip.open if gzipped else open
    source = sys.stdin.fileno() if path == "-" else path
    remedy = "If it is text, pass --encoding, such as --encoding utf-16 or --encoding cp1252."
    try:
        with opener(source, "rt", encoding=encoding) as text:
            while more := _more_lines(text):
                size += sum(map(len, more))
                require_file_size(size)
                lines += more
    except UnicodeError:
        raise ValueError(f"the file is binary, or its text is not {encoding}. {remedy}") from None
    if any("\0" in line for line in lines):
        raise ValueError(f"the file is binary, or its text is not {encoding}. {remedy}")
    return [lines[0].removeprefix("\ufeff"), *lines[1:]] if lines else []


def _more_lines(text: Any) -> list[str]:
    with _damage("gzip"):
        return list(text.readlines(1 << 26))


def _read_sheet(path: str, sheet: str | None) -> list[str]:
    """Return a sheet as lines of CSV, since it can have titles and notes just as text can."""
    require_extra("python_calamine", "excel", "Reading Excel")
    if zipfile.is_zipfile(path):
        with _damage("Excel"), zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        require_file_size(size)
    with _damage("Excel"):
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, keep_default_na=False, engine="calamine"
        )
    filled = [name for name, cells in sheets.items() if not cells.empty]
    if sheet is None and len(filled) > 1:
        raise ValueError(f"the workbook has the sheets {filled}; choose one with --sheet")
    if sheet is not None and sheet not in sheets:
        raise ValueError(f"the workbook has no sheet {sheet!r}.{suggestion(sheet, sheets)}")
    cells = sheets[sheet or (filled or list(sheets))[0]]
    return io.StringIO(cells.to_csv(header=False, index=False, lineterminator="\n")).readlines()


@contextmanager
def _damage(format_name: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, PermissionError, UnicodeError):
        raise
    except Exception as error:  # each reader has errors of its own
        raise ValueError(
            f"the file is truncated, damaged or not a table in the {format_name} format ({error})"
        ) from None
