"""Typed arrays: NumPy, AnnData, Matrix Market, the folders of 10x Genomics, Parquet and Feather."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import io, sparse

from ...extras import require_extra
from ...inputs.containers import from_arrow
from ...inputs.options import suggestion
from ...runtime.limits import require_file_size
from ..contents import Annotated, Grid
from .opening import damage, read_lines


def read_npy(path: str) -> Grid:
    with damage("NumPy"):
        return Grid(pd.DataFrame(np.load(path, mmap_mode="r")).rename(columns=str))


def read_h5ad(path: str, layer: str | None) -> Annotated:
    anndata = require_extra("anndata", "h5ad", "Reading .h5ad")
    sizes: list[int] = []
    with damage("AnnData"), require_extra("h5py", "h5ad", "Reading .h5ad").File(path) as stored:
        stored.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    require_file_size(sum(sizes))
    with damage("AnnData"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* names are not unique")  # the caller says which
        cells = anndata.read_h5ad(path)
    if layer is not None and layer not in cells.layers:
        raise ValueError(f"the file has no layer {layer!r}.{suggestion(layer, cells.layers)}")
    if (matrix := cells.X if layer is None else cells.layers[layer]) is None:
        raise ValueError("the file has no matrix X")
    return Annotated(matrix, cells.obs, cells.var, obsm=cells.obsm)


def read_matrix_market(path: str) -> Annotated:
    matrix = _matrix(path)
    rows, columns = (pd.DataFrame(index=np.arange(n).astype(str)) for n in matrix.shape)
    return Annotated(matrix, rows, columns)


def read_10x(folder: Path) -> Annotated:
    def find(*names: str) -> str:
        paths = [p for name in names for end in ("", ".gz") for p in folder.glob(f"*{name}{end}")]
        paths = [path for path in paths if not path.name.startswith(".")]
        if len({path.name.removesuffix(".gz") for path in paths}) != 1:
            raise ValueError(
                "a folder is read as the output of 10x Genomics, but this one has "
                f"{'several files' if paths else 'no file'} named {' or '.join(names)}"
            )
        return str(paths[0])

    matrix = _matrix(find("matrix.mtx")).T
    barcodes, features = (
        [line.rstrip("\n").split("\t") for line in read_lines(path, "utf-8") if line.strip()]
        for path in (find("barcodes.tsv"), find("features.tsv", "genes.tsv"))
    )
    if matrix.shape != (len(barcodes), len(features)):
        raise ValueError(
            f"the matrix has {matrix.shape[0]:,} cells and {matrix.shape[1]:,} genes, but the "
            f"folder names {len(barcodes):,} and {len(features):,}; is a file truncated?"
        )
    symbols = pd.Series([fields[:2][-1] for fields in features])
    ids = pd.Series([fields[0] for fields in features])
    genes = symbols.mask(symbols.duplicated(), symbols + " " + ids)
    cells = [fields[0] for fields in barcodes]
    return Annotated(matrix, pd.DataFrame(index=cells), pd.DataFrame(index=genes))


def _matrix(path: str) -> Any:
    with damage("Matrix Market"):
        rows, columns, entries, *_ = io.mminfo(path)
    require_file_size(8 * entries + 32 * (rows + columns))  # each has a name
    with damage("Matrix Market"):
        matrix = io.mmread(path)
    return sparse.csr_array(matrix) if sparse.issparse(matrix) else matrix


def read_parquet(path: str) -> Grid:
    parquet = require_extra("pyarrow.parquet", "parquet", "Reading Parquet")
    with damage("Parquet"):
        stored = parquet.read_metadata(path)
        groups = map(stored.row_group, range(stored.num_row_groups))
        chunks = (group.column(at) for group in groups for at in range(group.num_columns))
        # Runs and dictionaries hide in the file what it unpacks to.
        size = sum(max(8 * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks)
    require_file_size(size)
    with damage("Parquet"):
        return _grid(parquet.ParquetFile(path).read())


def read_feather(path: str) -> Grid:
    arrow = require_extra("pyarrow", "parquet", "Reading Feather")
    with damage("Feather"):
        stored = require_extra("pyarrow.dataset", "parquet", "").dataset(path, format="feather")
        cells = stored.count_rows() * len(stored.schema)
    require_file_size(8 * cells)
    with damage("Feather"):
        return _grid(arrow.ipc.open_file(path).read_all())


def _grid(table: Any) -> Grid:
    frame = from_arrow(table).rename(columns=str)
    grid = Grid(frame, declares_text=True, declares_missing=True)
    if not isinstance(frame.index, pd.RangeIndex):
        grid.names_rows, grid.about_rows = True, frame.index.to_frame().rename(columns=str)
        grid.notes.append("The stored index names the rows.")
    return grid
