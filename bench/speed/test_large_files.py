"""Peak resident memory on files of 6 GB, which take minutes each and twice that much disk."""

import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from anndata.io import sparse_dataset, write_elem
from pyarrow import parquet
from scipy import sparse

from .conftest import Record

_SIZE, _SLAB_CELLS = 6e9, 1 << 24
_STATUS = "print(open('/proc/self/status').read())"


def megabytes(code: str) -> list[float]:
    """Return the peak at each place where the code prints its status. Mapped pages count too."""
    status = subprocess.check_output([sys.executable, "-c", code], text=True)
    return [int(size) * 1024 / 1e6 for size in re.findall(r"VmHWM:\s*(\d+)", status)]


def slabs(rows: int, columns: int, height: int) -> Iterator[np.ndarray]:
    """Yield noise, in which the last column is a bowl of the first."""
    rng = np.random.default_rng(0)
    for start in range(0, rows, height):
        values = rng.standard_normal((min(height, rows - start), columns))
        values[:, -1] += np.square(values[:, 0])
        yield values


def write_npy(path: Path, rows: int, columns: int) -> None:
    with path.open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (rows, columns)}
        np.lib.format.write_array_header_1_0(file, header)
        for values in slabs(rows, columns, _SLAB_CELLS // columns):
            values.tofile(file)


def write_parquet(path: Path, rows: int, columns: int) -> None:
    schema = pa.schema([(str(at), pa.float64()) for at in range(columns)])
    with parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for values in slabs(rows, columns, 4 * _SLAB_CELLS // columns):
            writer.write_table(pa.table(list(np.ascontiguousarray(values.T)), schema=schema))


def write_h5ad(path: Path, rows: int, columns: int) -> None:
    """Half of the values are stored, as CSR."""
    with h5py.File(path, "w") as file:
        write_elem(file, "obs", pd.DataFrame(index=np.arange(rows).astype(str)))
        write_elem(file, "var", pd.DataFrame(index=np.arange(columns).astype(str)))
        write_elem(file, "X", sparse.csr_matrix((0, columns)), dataset_kwargs={"indptr_dtype": int})
        for values in slabs(rows, columns, _SLAB_CELLS // columns):
            sparse_dataset(file["X"]).append(sparse.csr_matrix(values.clip(0)))


@pytest.mark.parametrize(
    ("name", "write", "rows", "cell_bytes"),
    [
        ("wide.npy", write_npy, 1500, 8),
        ("tall.parquet", write_parquet, 1_000_000, 8),
        ("sparse.h5ad", write_h5ad, 50_000, 6),
    ],
    ids=["npy", "parquet", "h5ad"],
)
def test_a_file_of_six_gigabytes(
    record: Record,
    tmp_path: Path,
    name: str,
    write: Callable[..., None],
    rows: int,
    cell_bytes: int,
) -> None:
    path, output, columns = tmp_path / name, tmp_path / "pairs.csv", int(_SIZE / cell_bytes / rows)
    arguments = ["screen", str(path), "--target", "0", "--top", "20", "-o", str(output)]
    code = f"from phsic_fast.cli.main import main\nmain({arguments})\n{_STATUS}"
    label = f"Peak memory: `phsic-fast screen --target`, 6 GB of {path.suffix}"
    try:
        write(path, rows, columns)
        record(f"{label}, {rows:,} × {columns:,}", lambda: megabytes(code)[0], "MB", 2000)
    finally:
        path.unlink(missing_ok=True)
    assert pd.read_csv(output).x[0] == columns - 1


def test_a_small_memory_map(record: Record, tmp_path: Path) -> None:
    def growth(code: str) -> float:
        before, after = megabytes(code)
        return (after - before) * 1e6 / values.nbytes

    values = next(slabs(100_000, 200, 100_000)).astype(np.float32)
    np.save(path := tmp_path / "table.npy", values)
    code = (
        "import numpy as np, phsic_fast as pf\n"
        f"pf.screen(np.random.default_rng(0).normal(size=(600, 200)))\n{_STATUS}\n"
        f"pf.screen(np.load({str(path)!r}, mmap_mode='r'))\n{_STATUS}"
    )
    label = "Added memory: `screen` of a memory map, 100,000 × 200, over the file's size"
    record(label, partial(growth, code), "×", 2)
