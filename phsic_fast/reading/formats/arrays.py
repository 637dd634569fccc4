"""Typed arrays: NumPy, AnnData, Matrix Market, the folders of 10x Genomics, Parquet and Arrow."""

import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import io, sparse

from ...extras import require_extra
from ...inputs.containers import from_arrow
from ...inputs.files.frames import ParquetColumns
from ...inputs.options import suggestion
from ...notes import doubt
from ...runtime.limits import require_file_size
from ..contents import Annotated, Grid
from ..settings import Settings
from .opening import damage, read_lines


def read_npy(path: str, _: Settings) -> Grid:
    with damage("NumPy"):
        return Grid(pd.DataFrame(np.load(path, mmap_mode="r")).rename(columns=str))


def read_h5ad(path: str, settings: Settings) -> Any:
    anndata = require_extra("anndata", "h5ad", "Reading .h5ad")
    with damage("AnnData"), import_module("h5py").File(path) as stored, warnings.catch_warnings():
        require_file_size(unpacked_hdf5(stored))
        warnings.filterwarnings("ignore", ".* names are not unique")  # the caller says which
        cells = anndata.read_h5ad(path)
    if (matrix := chosen_matrix(cells.X, cells.layers, settings)) is not cells.X:
        cells.X = matrix
    return cells


def unpacked_hdf5(file: Any) -> int:
    sizes: list[int] = []
    file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    return sum(sizes)


def chosen_matrix(main: Any, layers: Any, settings: Settings) -> Any:
    if (layer := settings.layer) is not None and layer not in layers:
        raise ValueError(f"the file has no layer {layer!r}.{suggestion(layer, layers)}")
    if layer is None and main is None:
        raise doubt("the file has no matrix X", layer=None)
    return main if layer is None else layers[layer]


def read_matrix_market(path: str) -> Annotated:
    with damage("Matrix Market"):
        rows, columns, entries, *_ = io.mminfo(path)
        require_file_size(8 * entries + 32 * (rows + columns))  # each has a name
        matrix = io.mmread(path)
    obs, var = (pd.DataFrame(index=np.arange(count).astype(str)) for count in (rows, columns))
    return Annotated(sparse.csr_array(matrix) if sparse.issparse(matrix) else matrix, obs, var)


def read_10x(folder: Path) -> Annotated:
    def find(*names: str) -> str:
        paths = [p for name in names for end in ("", ".gz") for p in folder.glob(f"*{name}{end}")]
        paths = [path for path in paths if not path.name.startswith(".")]
        if len({path.name.removesuffix(".gz") for path in paths}) != 1:
            held = f"{'several files' if paths else 'no file'} named {' or '.join(names)}"
            raise ValueError(f"a folder is read as 10x Genomics' output, but this one has {held}")
        return str(paths[0])

    matrix = read_matrix_market(find("matrix.mtx")).X.T
    barcodes, features = (
        [line.rstrip("\n").split("\t") for line in read_lines(path, "utf-8") if line.strip()]
        for path in (find("barcodes.tsv"), find("features.tsv", "genes.tsv"))
    )
    if matrix.shape != (len(barcodes), len(features)):
        cause = f"the folder names {len(barcodes):,} cells and {len(features):,} genes"
        raise ValueError(f"{cause} for a matrix of {matrix.shape}; is a file truncated?")
    about = pd.DataFrame(features).rename(columns={0: "gene_ids", 2: "feature_types"})
    symbols = about.get(1, about.gene_ids)
    genes = symbols.mask(symbols.duplicated(), symbols + " " + about.gene_ids).tolist()
    about = about.filter(["gene_ids", "feature_types"]).set_axis(genes)
    return Annotated(matrix, pd.DataFrame(index=[fields[0] for fields in barcodes]), about)


def read_parquet(path: str, _: Settings) -> Grid:
    require_extra("pyarrow.parquet", "parquet", "Reading Parquet")
    with damage("Parquet"), ParquetColumns(path).file as file:
        require_file_size(unpacked_parquet(file))
        return arrow_grid(file.read())


def unpacked_parquet(file: Any) -> int:
    """Runs and dictionaries hide in the file what it unpacks to."""
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    chunks = (group.column(at) for group in groups for at in range(group.num_columns))
    return sum(max(8 * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks)


def read_arrow(path: str, _: Settings) -> Grid:
    arrow = require_extra("pyarrow", "parquet", "Reading Arrow or Feather")
    with damage("Arrow"), open(path, "rb") as file:
        if (start := file.peek(4)[:4]) == b"ARRO":
            stored = import_module("pyarrow.dataset").dataset(path, format="feather")
            require_file_size(8 * stored.count_rows() * len(stored.schema))
        if start in (b"ARRO", b"FEA1"):
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                return arrow_grid(import_module("pyarrow.feather").read_table(path))
        stream, batches, size = arrow.ipc.open_stream(file), [], 0
        for batch in stream:  # a stream does not say how long it is
            require_file_size(size := size + 8 * batch.num_rows * batch.num_columns)
            batches.append(batch)
        return arrow_grid(arrow.Table.from_batches(batches, stream.schema))


def arrow_grid(table: Any) -> Grid:
    """A dictionary of numbers or dates is only a way to store them, unless it is declared more."""
    described = (table.schema.pandas_metadata or {}).get("columns", ())
    categories = {one["field_name"] for one in described if one["pandas_type"] == "categorical"}
    for at, field in enumerate(table.schema):
        is_coded = not getattr(field.type, "ordered", True) and field.name not in categories
        if is_coded and "string" not in str(field.type.value_type):
            table = table.set_column(at, field.name, table[at].cast(field.type.value_type))
    grid = Grid(from_arrow(table).rename(columns=str), is_typed=True)
    grid.notes = ["The stored index names the rows."] if grid.names_rows else []
    return grid
