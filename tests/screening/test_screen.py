"""Screens and `pairwise` against single calls."""

import itertools
from dataclasses import asdict

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse, stats

import phsic_fast as pf
from phsic_fast.formulas import MEASURES
from phsic_fast.inputs import tables
from phsic_fast.sources.columns import ByRow, Sparse

from ..helpers import mixed_table

pytestmark = pytest.mark.filterwarnings("ignore:(Left out|Skipped)")

COLUMNS = [
    "x",
    "y",
    "n",
    "phsic",
    "strength",
    "spearman",
    "pvalue",
    "log_pvalue",
    "qvalue",
    "association",
]
KERNELS = [None, pf.Gaussian(0.7), pf.Laplace(), pf.Linear(), pf.Delta()]


def untidy(rng, m, p=8, gaps=0.0):
    table = pd.DataFrame(mixed_table(rng, m, p)).add_prefix("c")
    table["text"] = np.where(table.c0 > 2, "high", rng.choice(["low", "mid"], m))
    table["flag"] = table.c2 > 0
    for name in ("c0", "c3", "c4", "text"):
        table[name] = table[name].mask(rng.random(m) < gaps)
    return table


def kernels_of(table, row, kernel):
    sides = {"kernel_x": table[row[0]], "kernel_y": table[row[1]]}
    return {name: kernel if side.dtype.kind == "f" else None for name, side in sides.items()}


def assert_rows_equal_single_calls(table, found, kernel=None, **options):
    options.setdefault("multiscale", "auto")
    for row in found.itertuples(index=False):
        x, y = table[row.x], table[row.y]
        kernels = kernels_of(table, row, kernel)
        single = pf.independence_test(x, y, nan_policy="omit", **kernels, **options)
        assert row.n == single.n
        assert row.strength == pytest.approx(single.strength, abs=1e-9), row
        assert row.phsic == pytest.approx(single.statistic, rel=1e-7, abs=1e-11), row
        assert row.log_pvalue == pytest.approx(single.log_pvalue, rel=1e-6, abs=1e-6), row


@pytest.mark.parametrize("gaps", [0.0, 0.2])
@pytest.mark.parametrize("m", [23, 150, 800])
@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_rows_equal_single_calls(rng, m, kernel, gaps):
    table = untidy(rng, m, gaps=gaps)
    found = pf.screen(table, kernel=kernel)
    assert list(found.columns) == COLUMNS
    assert len(found) == found.attrs["n_pairs"] == 45
    assert found.log_pvalue.is_monotonic_increasing
    assert_rows_equal_single_calls(table, found, kernel)


@pytest.mark.parametrize("gaps", [0.0, 0.2])
@pytest.mark.parametrize("m", [90, 1500])
@pytest.mark.parametrize(("grouped", "multiscale"), [(True, False), (False, True), (True, True)])
def test_groups_and_scales_equal_single_calls(rng, m, gaps, grouped, multiscale):
    table = untidy(rng, m, 5, gaps)
    groups = np.r_[rng.choice(2, m - 9, p=[0.8, 0.2]), [2] * 7, 3, 3] if grouped else None
    found = pf.screen(table, groups=groups, multiscale=multiscale)
    assert found.attrs["n_dropped_rows"] == 2 * grouped
    assert_rows_equal_single_calls(table, found, groups=groups, multiscale=multiscale)


@pytest.mark.parametrize(("m", "p"), [(23, 500), (300, 150), (3000, 40), (40_000, 20)])
def test_every_shape_equals_single_calls(rng, m, p):
    table = pd.DataFrame(mixed_table(rng, m, p))
    found = pf.screen(table, top=None)
    assert len(found) == p * (p - 1) // 2
    assert_rows_equal_single_calls(table, pd.concat([found[:10], found.sample(30, random_state=0)]))


def test_spearman_is_signed_and_uses_the_shared_rows(rng):
    table = untidy(rng, 100, gaps=0.2)
    for row in pf.screen(table).itertuples():
        if "text" in (row.x, row.y):
            assert np.isnan(row.spearman)
        else:
            shared = table[[row.x, row.y]].dropna().astype(float)
            assert row.spearman == pytest.approx(stats.spearmanr(shared).statistic, abs=1e-12)


def test_qvalues_are_benjamini_hochberg_over_all_pairs(rng):
    table = mixed_table(rng, 60, 30)
    every = pf.screen(table, top=None)
    np.testing.assert_allclose(every.qvalue, stats.false_discovery_control(every.pvalue))
    for by in ("pvalue", "strength", "phsic", "nonmonotone"):
        few = pf.screen(table, top=25, by=by).merge(every, on=["x", "y"])
        assert len(few) == 25
        assert (few.qvalue_x >= few.qvalue_y * (1 - 1e-9)).all()


def test_target_and_other(rng):
    table = untidy(rng, 80, gaps=0.1)
    by_name = pf.screen(table, target="c2")
    assert set(by_name.y) == {"c2"}
    assert by_name.attrs["n_pairs"] == 9
    assert_rows_equal_single_calls(table, by_name)
    by_vector = pf.screen(table.drop(columns="c2"), target=table.c2.to_numpy())
    pd.testing.assert_frame_equal(by_name.drop(columns="y"), by_vector.drop(columns="y"))

    across = pf.screen(table.iloc[:, :4], table.iloc[:, 4:], multiscale=True)
    expected = itertools.product(table.columns[:4], table.columns[4:])
    assert set(zip(across.x, across.y, strict=True)) == set(expected)
    assert_rows_equal_single_calls(table, across, multiscale=True)


def test_two_columns_and_a_large_top(rng):
    assert len(pf.screen(rng.normal(size=(30, 2)), top=10**12)) == 1


def test_ties_break_by_column_position(rng):
    x = rng.normal(size=50)
    found = pf.screen(np.column_stack([x, 3 * x + 1, -x, x / 7]), top=4)
    assert found[["x", "y"]].to_numpy().tolist() == [[0, 1], [0, 2], [0, 3], [1, 2]]


def test_useless_columns_are_left_out_and_named(rng):
    table = untidy(rng, 30).assign(same=0.1, void=np.nan, label=[f"row {i}" for i in range(30)])
    with pytest.warns(UserWarning, match="'same'.*'void'.*'label'"):
        found = pf.screen(table)
    assert found.attrs["n_pairs"] == 45
    assert found.attrs["left_out"] == {
        "same": "constant",
        "void": "empty",
        "label": "all-distinct text",
    }


def test_pairs_that_share_few_rows_are_skipped_and_counted(rng):
    table = rng.normal(size=(20, 4))
    table[:10, 0], table[15:, 1] = np.nan, np.nan
    with pytest.warns(UserWarning, match="Skipped 1 pair"):
        found = pf.screen(table)
    assert (found.attrs["n_pairs"], found.attrs["n_skipped"], len(found)) == (5, 1, 5)
    np.testing.assert_allclose(found.qvalue, stats.false_discovery_control(found.pvalue))
    assert np.isnan(pf.pairwise(table).iloc[0, 1])


def test_containers_give_the_same_screen(rng, tmp_path):
    values = rng.poisson(0.6, (120, 12)) * rng.integers(1, 9, (120, 1)) * 1.0
    frame = pd.DataFrame(values).rename(columns=str).rename(index=str)
    np.save(tmp_path / "table.npy", values)
    expected = pf.screen(values, by="nonmonotone").astype({"x": str, "y": str})
    for table in (
        frame,
        frame.to_dict("list"),
        values.astype(np.float32).tolist(),
        pl.from_pandas(frame),
        pa.table(dict(frame.items())),
        sparse.csr_matrix(values),
        sparse.coo_array(values.astype(np.int16)),
        np.load(tmp_path / "table.npy", mmap_mode="r"),
        anndata.AnnData(frame),
        anndata.AnnData(sparse.csc_matrix(values)),
    ):
        found = pf.screen(table, by="nonmonotone").astype({"x": str, "y": str})
        pd.testing.assert_frame_equal(found, expected, rtol=1e-8)


def test_typed_columns_of_polars_and_arrow(rng):
    table = untidy(rng, 60, gaps=0.1).assign(day=pd.date_range("2020", periods=60))
    table["kind"] = table.text.astype("category")
    table["flag"] = table.flag.astype("boolean").mask(table.c0.isna())
    for other in (pl.from_pandas(table), pa.Table.from_pandas(table), table.convert_dtypes()):
        pd.testing.assert_frame_equal(pf.screen(other), pf.screen(table), check_dtype=False)


def test_anndata_annotations_serve_as_groups_and_target(rng):
    cells = anndata.AnnData(mixed_table(rng, 60, 5))
    cells.obs["kind"] = rng.choice(["b", "t"], 60)
    for option in ("groups", "target"):
        expected = pf.screen(cells.X, **{option: cells.obs.kind.to_numpy()})
        np.testing.assert_allclose(pf.screen(cells, **{option: "kind"}).pvalue, expected.pvalue)


def test_sparse_input_is_never_made_dense_whole(rng, monkeypatch):
    table = sparse.csr_array(rng.random((3000, 900)) * (rng.random((3000, 900)) < 0.05))
    sizes = []
    for kind in (sparse.csr_array, sparse.csc_array):

        def record(self, *args, original=kind.toarray, **options):
            sizes.append(self.shape[0] * self.shape[1])
            return original(self, *args, **options)

        monkeypatch.setattr(kind, "toarray", record)

    def read(*args, original=Sparse.read):
        sizes.append((values := original(*args)).size)
        return values

    monkeypatch.setattr(Sparse, "read", read)
    pf.screen(table, top=20)
    assert 0 < max(sizes) < 0.4 * 3000 * 900


@pytest.mark.parametrize("gaps", [0.0, 0.2])
def test_nonmonotone_is_rank_strength_minus_squared_spearman(rng, gaps):
    table = untidy(rng, 120, gaps=gaps).drop(columns=["text", "flag"])
    scores = []
    for row in pf.screen(table, by="nonmonotone").itertuples():
        x, y = table[row.x].rank(), table[row.y].rank()
        strength = pf.dependence(x, y, nan_policy="omit").strength
        scores.append(row.n * (strength - x.corr(y) ** 2))
    assert len(scores) == 28
    assert (np.diff(scores) < 1e-8).all()


@pytest.mark.parametrize("gaps", [0.0, 0.1])
def test_distinct_skips_twins_and_repeats(rng, gaps):
    sources = rng.normal(size=(200, 6))
    table = np.repeat(sources, 4, axis=1) + 0.01 * rng.normal(size=(200, 24))
    table[rng.random(table.shape) < gaps] = np.nan
    found = pf.screen(table, distinct=True, top=10)
    families = {frozenset((row.x // 4, row.y // 4)) for row in found.itertuples()}
    assert len(found) == len(families) == 10
    assert all(len(family) == 2 for family in families)
    assert found.attrs["n_pairs"] == 276
    assert len(pf.screen(table, distinct=True, top=None)) == 15


@pytest.mark.parametrize("gaps", [0.0, 0.2])
@pytest.mark.parametrize("m", [30, 700])
@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_pairwise_equals_single_calls(rng, m, kernel, gaps):
    table = untidy(rng, m, 5, gaps).assign(same=0.1)
    found = {name: pf.pairwise(table, measure=name, kernel=kernel) for name in MEASURES}
    for pair in itertools.combinations_with_replacement(table.columns, 2):
        kernels = kernels_of(table, pair, kernel)
        single = pf.dependence(*(table[name] for name in pair), nan_policy="omit", **kernels)
        for name, value in asdict(single).items():
            assert found[name].loc[pair] == found[name].loc[pair[::-1]]
            assert found[name].loc[pair] == pytest.approx(value, rel=1e-7, abs=1e-11), (pair, name)
    across = pf.pairwise(table.iloc[:, :3], table.iloc[:, 2:], kernel=kernel)
    pd.testing.assert_frame_equal(across, found["strength"].iloc[:3, 2:], atol=1e-9)


@pytest.mark.parametrize("measure", ["strength", "unbiased"])
@pytest.mark.parametrize(("m", "p"), [(4000, 24), (900, 520)])
@pytest.mark.slow
def test_pairwise_on_factors_equals_single_calls(rng, measure, m, p):
    table = mixed_table(rng, m, 2 * p)[:, ::2] if p > 24 else mixed_table(rng, m, p)
    table[:, 1], table[:, 3] = 1 - table[:, 0], np.sin(6 * table[:, 2])
    found = pf.pairwise(table, measure=measure)
    for i, j in [(0, 0), (0, 1), (2, 3), *rng.integers(p, size=(40, 2))]:
        single = getattr(pf.dependence(table[:, i], table[:, j]), measure)
        tolerance = 1e-10 if p == 24 else 1e-4 if measure == "strength" else 1e-6
        assert found.iloc[i, j] == pytest.approx(single, abs=tolerance)


def test_threads_change_nothing(rng):
    table = mixed_table(rng, 400, 300)
    pd.testing.assert_frame_equal(pf.screen(table, n_jobs=1), pf.screen(table, n_jobs=5), rtol=1e-9)


def test_progress_is_silent_off_a_terminal_unless_forced(rng, capsys):
    table = rng.normal(size=(30, 5))
    pf.screen(table)
    assert capsys.readouterr() == ("", "")
    pf.screen(table, progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "Testing pairs: 100%, 00:00 left" in err


def test_a_sparse_table_of_zeros_measures_zero():
    assert not pf.pairwise(sparse.csr_array((20, 3))).to_numpy().any()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "options", [{}, {"target": 0}, {"target": 7}, {"groups": np.arange(40) % 2}, {"given": [3]}]
)
@pytest.mark.parametrize("odd", [None, "constant", "rounding"])
def test_a_wide_array_is_read_where_it_lies(rng, monkeypatch, dtype, options, odd):
    table = rng.normal(size=(40, 90)).astype(dtype)
    table[::9, 11] = np.nan
    table[:, 30] = {None: table[:, 30], "constant": 1, "rounding": 1 + table[:, 0].round() * 2e-7}[
        odd
    ]
    before, expected = table.copy(), pf.screen(table, top=20, **options)
    monkeypatch.setattr(tables, "_MOST_COPIED", 0)
    assert isinstance(tables.read_table(table, "table").cells, ByRow) or odd == "rounding"
    pd.testing.assert_frame_equal(pf.screen(table, top=20, **options), expected)
    np.testing.assert_array_equal(table, before)
