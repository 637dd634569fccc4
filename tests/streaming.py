"""Small tables in files, with budgets so small that they are streamed."""

import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from phsic_fast.inputs import tables
from phsic_fast.inputs.files import mapped, stored
from phsic_fast.inputs.files.frames import ParquetColumns
from phsic_fast.runtime import limits

FORMS = ["C", "F", "parquet", "dense", "chunked", "csr", "csc"]


@pytest.fixture
def small_budgets(monkeypatch):
    monkeypatch.setattr(tables, "_MOST_COPIED", 0)
    monkeypatch.setattr(limits, "_MOST_LOADED", 0)
    monkeypatch.setattr(mapped, "_WINDOW", 5000)
    monkeypatch.setattr(stored, "PIECE_CELLS", 700)
    monkeypatch.setattr(stored, "working_memory", lambda _, __, rows: 1200.0 * rows)


def slow_but(cases, quick):
    return [case if case == quick else pytest.param(case, marks=pytest.mark.slow) for case in cases]


def assert_alike(call, streamed, loaded, **options):
    """Compare the results, their notes and their warnings."""
    results, said = [], []
    for table in (streamed, loaded):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            results.append(call(table, **options))
        said.append([str(warning.message) for warning in caught])
    pd.testing.assert_frame_equal(*results, rtol=1e-6, atol=1e-12)
    assert (results[0].attrs, said[0]) == (results[1].attrs, said[1])
    return results[0]


def in_file(values, form, folder):
    """Return a table that stays in its file, and the same in memory."""
    if form in ("C", "F"):
        np.save(folder / "table.npy", np.asarray(values, order=form))
        return np.load(folder / "table.npy", mmap_mode="r"), values
    if form == "parquet":
        frame = pd.DataFrame(values).rename(columns=str)
        frame.to_parquet(folder / "table.parquet")
        return ParquetColumns(folder / "table.parquet").frame(), frame
    cells = anndata.AnnData(sparse.csr_matrix(values).asformat(form) if "cs" in form else values)
    cells.write_h5ad(folder / "table.h5ad", compression="gzip" if form == "chunked" else None)
    return anndata.read_h5ad(folder / "table.h5ad", backed="r"), cells


def untidy(rng, rows, columns):
    """Related columns, with codes, blanks that tell of the row's number modulo 7, and flat ones."""
    values = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    values[:, ::2] = values[:, ::2].astype(np.float32)
    values[:, 2], values[:, 9] = 1.0, 0.3 + 1e-16 * rng.integers(3, size=rows)
    values[np.arange(rows) % 7 == 0, 4] = np.nan
    values[3::20, 6] = values[5::20, 13] = -999
    return values


def counts(rng, rows, columns, mean):
    return 1.0 * rng.poisson(mean * rng.lognormal(0, 0.6, (rows, 1)) * rng.lognormal(size=columns))


def awkward_frame(rng, rows):
    x, levels = rng.normal(size=rows), ["low", "middle", "high"]
    columns = {
        "x": x,
        "single": np.square(x, dtype=np.float32),
        "patient": np.arange(rows) // 6,
        "site": rng.choice(["north", "south"], rows),
        "grade": pd.cut(x, [-np.inf, -0.5, 0.5, np.inf], labels=levels),
        "when": pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(rng.permutation(rows), "D"),
        "day": pd.date_range("2021-01-01", periods=rows).strftime("%Y-%m-%d")[x.argsort()],
        "month": pd.period_range("2000-01", periods=rows, freq="M")[rng.permutation(rows)],
        "stamp": 2**60 + rng.integers(1000, size=rows),
        "count": pd.array(np.where(x > 1, None, (4 * x).astype(int)), "Int64"),
        "flag": pd.array(np.where(x < -1.5, None, x > 0), "boolean"),
        "name": [f"n{at}" for at in range(rows)],
        "list": [[at] for at in range(rows)],
    }
    return pd.DataFrame(columns, pd.Index([f"r{at}" for at in range(rows)], name="row"))
