"""A table that stays in its file gives what the same table gives in memory."""

import pickle
import re
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import sparse

import phsic_fast as pf
from phsic_fast.inputs.files import stored
from phsic_fast.inputs.files.frames import ParquetColumns
from phsic_fast.inputs.tables import read_table
from phsic_fast.pairs.fine import Ranked
from phsic_fast.rows.assumed import amounts
from phsic_fast.runtime import limits
from phsic_fast.runtime.workers import Workers
from phsic_fast.screening.runners import spill
from phsic_fast.sources.columns import Dense
from phsic_fast.sources.extents import Extents

from ..streaming import (  # noqa: F401
    FORMS,
    assert_alike,
    awkward_frame,
    counts,
    in_file,
    slow_but,
    small_budgets,
    untidy,
)

pytestmark = pytest.mark.usefixtures("small_budgets")


@pytest.mark.parametrize("form", FORMS)
def test_any_columns_and_rows_are_read(rng, tmp_path, form):
    values = untidy(rng, 90, 70) * (rng.random((90, 70)) < 0.6)
    values[:, 5], values[:, 69], values[-1] = np.nan, 0.0, 0.0
    source = read_table(in_file(values, form, tmp_path)[0], "table").source
    assert source.is_streamed
    columns, rows = rng.integers(70, size=30), rng.integers(90, size=50)
    expected = values.T[columns]
    # Another process reads the file itself, where this one has a copy by column.
    for one in (source, next(stored.files_of(source)).opener()):
        np.testing.assert_array_equal(one.read(np.arange(20, 60)), values.T[20:60])
        np.testing.assert_array_equal(one.read(columns, slice(7, 80)), expected[:, 7:80])
        np.testing.assert_array_equal(one.pick(columns, rows), expected[:, rows])
        np.testing.assert_array_equal(one.read_sparse(columns).toarray(), expected)
        np.testing.assert_array_equal(one.extents, Extents.of(values.T))
    assert len(pickle.dumps(source.select(columns))) < expected.nbytes / 2


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(7, 9), (40, 5000), (30_000, 5)])
def test_extents_are_those_of_the_known_values(rng, order, shape):
    values = np.asarray(rng.normal(size=shape), np.float32, order=order)
    values[rng.random(shape) < 0.1], values[3, 2] = np.nan, -np.inf
    values[:, 1] = np.nan
    frame = pd.DataFrame(values)
    np.testing.assert_array_equal(
        Extents.of(values.T), [frame.min(), frame.max(), frame.isna().sum()]
    )


@pytest.mark.parametrize("options", [{}, {"target": 7}, {"groups": np.arange(100) % 3}])
def test_a_table_is_scanned_once(rng, monkeypatch, options):
    scanned, scan = [], Dense._scan
    monkeypatch.setattr(Dense, "_scan", lambda self: scanned.append(self.shape[0]) or scan(self))
    table = rng.normal(size=(100, 40))
    table[:, 3] = 1.0
    with pytest.warns(UserWarning, match="Left out"):
        pf.screen(table, **options)
    assert [count for count in scanned if count > 1] == [40]


@pytest.mark.parametrize("form", slow_but(FORMS, "C"))
def test_the_list_and_the_defaults_are_the_same(rng, tmp_path, form):
    pairs = assert_alike(pf.screen, *in_file(untidy(rng, 120, 24), form, tmp_path), top=12)
    assert pairs.attrs["left_out"]
    assert form in ("csr", "csc") or pairs.attrs["assumed"][0].code == "missing_codes"


@pytest.mark.slow
@pytest.mark.parametrize("form", ["C", "csr"])
@pytest.mark.parametrize(
    ("call", "options"),
    [
        (pf.screen, {"target": np.arange(120) % 7 * 1.0}),
        (pf.screen, {"target": np.sin(np.arange(240) ** 2).reshape(120, 2)}),
        (pf.screen, {"groups": np.arange(120) % 3, "top": 9, "distinct": True}),
        (pf.screen, {"given": np.sin(np.arange(120) ** 2), "top": 9}),
        (pf.screen, {"time": True, "lags": 1, "top": 9}),
        (pf.screen, {"by": "nonmonotone", "top": 9}),
        (pf.screen, {"subject": np.arange(120) // 4, "fdr": 0.05}),
        (pf.pairwise, {}),
        (pf.pairwise, {"measure": "pvalue"}),
        (pf.select, {"target": np.arange(120) % 7 * 1.0, "k": 3}),
    ],
)
def test_every_call_streams(rng, tmp_path, form, call, options):
    assert_alike(call, *in_file(untidy(rng, 120, 24), form, tmp_path), **options)


@pytest.mark.parametrize(
    ("form", "mean", "scale", "found"),
    [
        ("csr", 0.3, np.asarray, "counts"),
        pytest.param("csc", 5.0, np.asarray, "counts", marks=pytest.mark.slow),
        pytest.param("C", 5.0, np.int16, "counts", marks=pytest.mark.slow),
        pytest.param("dense", 5.0, np.log1p, "scaled counts", marks=pytest.mark.slow),
        pytest.param(
            "csr",
            0.5,
            lambda x: np.log1p(100 * x / x.sum(axis=1, keepdims=True)),
            "normalised counts",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_depth_is_found_alike(rng, tmp_path, form, mean, scale, found):
    tables = in_file(scale(counts(rng, 150, 60, mean)), form, tmp_path)
    pairs = assert_alike(pf.screen, *tables, target=rng.normal(size=150))
    assert pairs.attrs["assumed"][0].fields[0] == found


@pytest.mark.parametrize("found", ["counts", "proportions"])
def test_some_columns_of_a_very_wide_table_give_its_depth(rng, monkeypatch, found):
    values = counts(rng, 100, 300, 50.0)
    values[:, 1] *= rng.lognormal(4, 1, 100).round()  # a bloom, which is not among them
    raw = read_table(values if found == "counts" else values / values.sum(axis=1)[:, None], "table")
    whole = amounts.depth_of([raw])
    monkeypatch.setattr(amounts, "_MOST_COLUMNS", 100)
    depth = amounts.depth_of([raw])
    assert (depth.source, whole.source) == (found, found)
    assert np.corrcoef(depth.logs, whole.logs)[0, 1] > 0.99


def test_long_columns_get_fewer_threads(monkeypatch):
    monkeypatch.setattr(limits, "_memory", lambda: 2e9)
    threads = [limits.within_memory(Workers(8), size).threads for size in (1e6, 1.9e8, 5e9)]
    assert threads == [8, 3, 1]


@pytest.mark.parametrize(
    "options", [{}, pytest.param({"groups": "site", "target": "when"}, marks=pytest.mark.slow)]
)
def test_parquet_keeps_categories_dates_and_its_index(rng, tmp_path, options):
    frame = awkward_frame(rng, 120)
    frame.to_parquet(tmp_path / "table.parquet", row_group_size=50)
    lazy = ParquetColumns(tmp_path / "table.parquet").frame()
    pairs = assert_alike(pf.screen, lazy, frame, top=None, **options)
    assert (pairs.attrs["subject"], list(pairs.attrs["left_out"])) == (
        "the column 'patient'",
        ["name", "list"],
    )
    streamed, loaded = (read_table(one, "table", lenient=True) for one in (lazy, frame))
    assert (streamed.kinds, streamed.index.equals(frame.index)) == (loaded.kinds, True)
    np.testing.assert_array_equal(streamed.by_column(), loaded.by_column())


def test_parquet_from_another_writer(rng, tmp_path):
    table = pa.table({"a.b": rng.random(20), "a": [2**60 + 1, None] * 10, "c": ["x", "y"] * 10})
    parquet.write_table(table, tmp_path / "table.parquet")
    lazy = ParquetColumns(tmp_path / "table.parquet").frame()
    np.testing.assert_array_equal(*(read_table(one, "t").by_column() for one in (lazy, table)))


@pytest.mark.parametrize("dtype", [">f8", np.float16, np.uint8, np.int64, bool])
@pytest.mark.parametrize("order", "CF")
def test_a_view_of_a_map_of_any_type(rng, tmp_path, dtype, order):
    values = rng.integers(2 if dtype is bool else 100, size=(60, 50)).astype(dtype, order=order)
    if dtype is np.int64:
        values[:, 5] += 2**60  # beyond the digits of a float
    np.save(tmp_path / "table.npy", values)
    view = np.load(tmp_path / "table.npy", mmap_mode="r")[::-2, 3:40:2]
    streamed, loaded = (read_table(one, "table") for one in (view, np.array(view)))
    assert (streamed.source.is_streamed, streamed.kinds) == (True, loaded.kinds)
    np.testing.assert_array_equal(streamed.by_column(), loaded.by_column())
    reopened = next(stored.files_of(streamed.source)).opener()
    np.testing.assert_array_equal(reopened.read(np.arange(19)), view.T.astype(float))


@pytest.mark.parametrize("mode", ["c", "r+"])
def test_changes_to_a_map_are_read_and_kept(rng, tmp_path, mode):
    np.save(tmp_path / "table.npy", np.zeros((60, 50)))
    table, values = np.load(tmp_path / "table.npy", mmap_mode=mode), rng.normal(size=(60, 50))
    table[:] = values
    np.testing.assert_array_equal(read_table(table, "table").by_column(), values.T)
    np.testing.assert_array_equal(table, values)


@pytest.mark.skipif(not Path("/proc/self/smaps").exists(), reason="only Linux says")
@pytest.mark.parametrize("order", "CF")
def test_the_pages_of_a_map_do_not_stay_resident(rng, monkeypatch, tmp_path, order):
    monkeypatch.setattr(stored, "PIECE_CELLS", 1 << 18)
    table = in_file(rng.random((2000, 500)), order, tmp_path)[0]
    read_table(table, "table").by_column()
    maps = Path("/proc/self/smaps").read_text()
    assert re.findall(rf"{table.filename}\n(?:.*\n)*?Rss: +(\d+)", maps) == ["0"]


def test_a_column_is_not_ranked_again_for_each_tile(rng, monkeypatch, tmp_path):
    sizes, rank = [], Ranked.of
    monkeypatch.setattr(Ranked, "of", lambda *given: sizes.append(given[1]) or rank(*given))
    pf.screen(in_file(rng.normal(size=(120, 48)), "F", tmp_path)[0], top=5, n_jobs=1)
    assert sum(sizes) == 2 * 48


def test_blocks_that_do_not_fit_come_back_from_disk(rng, monkeypatch, tmp_path):
    monkeypatch.setattr(spill, "_HELD_SHARE", 0)
    assert_alike(pf.screen, *in_file(rng.normal(size=(120, 24)), "F", tmp_path), top=5)


@pytest.mark.parametrize("form", ["C", "csr", "parquet"])
def test_a_full_disk_is_refused_at_once(rng, monkeypatch, tmp_path, form):
    table, usage = in_file(rng.random((60, 50)), form, tmp_path)[0], limits.shutil.disk_usage("/")
    monkeypatch.setattr(limits.shutil, "disk_usage", lambda _: usage._replace(free=100))
    with pytest.raises(ValueError, match=r"GB of disk.*TMPDIR"):
        pf.screen(table)


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize(
    ("field", "value"), [("indices", 10**6), ("indices", -1), ("indptr", 10**6)]
)
def test_a_damaged_sparse_matrix(rng, tmp_path, form, field, value):
    path = tmp_path / "table.h5ad"
    anndata.AnnData(sparse.csr_matrix(rng.random((60, 50))).asformat(form)).write_h5ad(path)
    with h5py.File(path, "r+") as file:
        file["X"][field][9] = value
    with pytest.raises(ValueError, match="damaged"):
        pf.screen(anndata.read_h5ad(path, backed="r"))


def test_a_frame_with_a_column_named_dtype_is_no_matrix(rng):
    frame = pd.DataFrame(rng.random((9, 2)), columns=["dtype", "backend"])
    np.testing.assert_array_equal(read_table(frame, "table").by_column(), frame.T)


def test_an_infinity_is_named(rng, tmp_path):
    values = rng.normal(size=(60, 50))
    values[41, 33] = np.inf
    with pytest.raises(ValueError, match="column 33 has an infinite value at position 41"):
        pf.screen(in_file(values, "C", tmp_path)[0])
