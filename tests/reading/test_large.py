"""A file too large to load is streamed, with the results and the notes of a loaded one."""

import io
from unittest import mock

import anndata
import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from scipy import sparse

import phsic_fast as pf
from phsic_fast.inputs.tables import read_table
from phsic_fast.reading import as_table
from phsic_fast.reading.settings import Settings
from phsic_fast.reading.source import load
from phsic_fast.runtime import limits

from ..streaming import assert_alike, awkward_frame, counts, small_budgets, untidy  # noqa: F401

slow = pytest.mark.slow


@pytest.fixture(scope="module")
def scheduler():
    options = {"host": "127.0.0.1", "n_workers": 1, "dashboard_address": None}
    with mock.patch.dict("os.environ"), LocalCluster(**options) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def files(rng, tmp_path):
    values, frame = untidy(rng, 120, 16), awkward_frame(rng, 120)
    np.save(tmp_path / "table.npy", values)
    days = pd.date_range("2020-01-01", periods=120).strftime("%Y%m%d").astype(int)
    np.save(tmp_path / "whole.npy", np.column_stack([days, rng.integers(9, size=(120, 5))]))
    frame.to_parquet(tmp_path / "table.parquet", row_group_size=50)
    frame.rename_axis("Unnamed: 0").reset_index().to_parquet(tmp_path / "named.parquet")
    genes = counts(rng, 120, 40, 1.0)
    cells = anndata.AnnData(sparse.csr_matrix(genes), frame[["x", "site"]])
    cells.layers["logs"], cells.obsm["map"] = np.log1p(genes), rng.random((120, 2))
    cells.write_h5ad(tmp_path / "table.h5ad")
    return tmp_path


@pytest.mark.parametrize(
    ("name", "call", "options"),
    [
        pytest.param("table.npy", pf.screen, {"target": "3"}, marks=slow),
        ("table.parquet", pf.screen, {"target": "x"}),
        pytest.param("table.h5ad", pf.screen, {"target": "x", "layer": "logs"}, marks=slow),
        pytest.param("named.parquet", pf.pairwise, {"groups": "site"}, marks=slow),
        pytest.param("table.parquet", pf.select, {"target": "stamp", "k": 2}, marks=slow),
    ],
)
@pytest.mark.usefixtures("small_budgets")
def test_a_path_is_streamed(files, name, call, options):
    assert read_table(as_table(files / name), "table", lenient=True).source.is_streamed
    loaded = pf.read(files / name)
    assert isinstance(loaded, pd.DataFrame | anndata.AnnData)
    assert_alike(call, files / name, loaded, **options)


@pytest.mark.parametrize(
    "line",
    [
        "screen table.h5ad --target x --top 5",
        *(
            pytest.param(line, marks=slow)
            for line in [
                "screen table.npy --top 5",
                "screen table.npy --transpose --target 3 --top 5",
                "screen table.npy --na -999 --categorical 2 --exclude 1 --top 5",
                "screen whole.npy",
                "screen table.parquet --top 9 --groups site --categorical count",
                "screen table.parquet --columns x,single,row",
                "screen named.parquet --target grade",
                "screen table.h5ad --layer logs --space map --target x --top 5",
                "screen table.h5ad --columns 1,2,3",
                "screen table.h5ad --layer log",
                "test table.parquet x single",
                "test table.h5ad x 3",
                "select table.npy --target 0 -k 2",
            ]
        ),
    ],
)
def test_a_command_streams(command, files, monkeypatch, request, line):
    monkeypatch.chdir(files)
    expected = command(*line.split())
    assert expected[0] == line.endswith("--layer log")
    request.getfixturevalue("small_budgets")
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 0)  # so that no file can be loaded
    status, out, err = command(*line.split())
    assert (status, err) == expected[::2]
    if not status:
        tables = (pd.read_csv(io.StringIO(text)) for text in (out, expected[1]))
        pd.testing.assert_frame_equal(*tables, rtol=1e-6)


@slow
@pytest.mark.parametrize("name", ["table.npy", "table.parquet", "table.h5ad"])
@pytest.mark.usefixtures("small_budgets")
def test_a_report_of_a_streamed_file(command, files, name):
    assert command("screen", files / name, "--top", 3, "-o", files / "page.html")[0] == 0


@pytest.mark.usefixtures("small_budgets")
def test_a_few_columns_of_a_large_file_are_loaded(files, monkeypatch):
    monkeypatch.setattr(limits, "_MOST_LOADED", 8 * 120 * 3)
    path, settings = str(files / "table.parquet"), Settings.checked(columns=["x", "grade"])
    pd.testing.assert_frame_equal(*(load(path, settings, (), flag)[0] for flag in (True, False)))


@pytest.mark.parametrize("name", ["table.npy", "table.parquet", "table.h5ad"])
@pytest.mark.usefixtures("small_budgets")
def test_a_truncated_file(files, name):
    (files / name).write_bytes((files / name).read_bytes()[:-3000])
    with pytest.raises(ValueError, match="truncated"):
        pf.screen(files / name)


@slow
@pytest.mark.parametrize(
    "line", ["table.npy --na -999", "table.parquet --groups site", "table.h5ad --target x"]
)
@pytest.mark.usefixtures("small_budgets")
def test_workers_open_the_file(command, files, monkeypatch, scheduler, line):
    monkeypatch.chdir(files)
    arguments = "screen", *line.split(), "--top", 5
    local, remote = command(*arguments), command(*arguments, "--scheduler", scheduler)
    assert remote[::2] == (0, local[2])
    tables = (pd.read_csv(io.StringIO(run[1])) for run in (local, remote))
    pd.testing.assert_frame_equal(*tables, rtol=1e-6)
