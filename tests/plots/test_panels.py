"""Each kind of pair gets the picture that suits it."""

import io

import anndata
import matplotlib.dates
import numpy as np
import pandas as pd
import polars
import pytest
from scipy import sparse

import phsic_fast as pf
from phsic_fast import plots


def panel(table, screen=None, **options):
    """Return the axes of the best pair."""
    return plots.pairs(table, pf.screen(table, **(screen or {})), top=1, **options).axes


def texts(labels):
    return [label.get_text() for label in labels]


def test_points_are_coloured_by_group():
    table = pf.datasets.demo(80).iloc[:, :2].assign(site=["north", "south"] * 40)
    figure = plots.pairs(table, pf.screen(table, groups="site"), groups="site")
    (points,) = figure.axes[0].collections
    np.testing.assert_array_equal(points.get_offsets(), table[["line_x", "line_y"]])
    assert len(np.unique(points.get_facecolors(), axis=0)) == 2
    assert texts(figure.legends[0].get_texts()) == ["north", "south"]


def test_groups_that_only_colour_hide_no_row(rng):
    table, groups = rng.normal(size=(12, 2)), ["a", "b", "c", None] * 3
    figure = plots.pairs(table, pf.screen(table), groups=groups)
    np.testing.assert_array_equal(figure.axes[0].collections[0].get_offsets(), table)
    assert texts(figure.legends[0].get_texts()) == ["a", "b", "c"]


@pytest.mark.parametrize("container", [pd.DataFrame, polars.DataFrame, dict])
def test_a_category_gets_sorted_and_labelled_boxes(rng, container):
    names, codes = rng.permutation([f"air{k}" for k in range(16)]), np.arange(800) % 16
    delay = codes + 0.1 * rng.normal(size=800)
    (axes,) = panel(container({"delay": delay, "airline": names[codes].tolist()}))
    assert texts(axes.get_yticklabels()) == names.tolist()
    quartiles = [np.quantile(delay[codes == k], [0.25, 0.75]) for k in range(16)]
    np.testing.assert_allclose([box.get_bbox().intervalx for box in axes.patches], quartiles)


def test_ordered_levels_keep_their_order_and_many_are_cut(rng):
    codes, sizes = np.arange(300) % 3, ["small", "medium", "large"]
    table = {
        "size": pd.Categorical.from_codes(codes, sizes, ordered=True),
        "y": rng.random(300) - codes,
    }
    assert texts(panel(pd.DataFrame(table))[0].get_yticklabels()) == sizes
    codes = rng.permutation(np.r_[np.arange(300) % 100, np.arange(300) % 20])
    (axes,) = panel({"kind": [f"k{k}" for k in codes], "y": codes + rng.random(600)})
    assert texts(axes.get_yticklabels()) == [f"k{k}" for k in range(20)]
    assert "20 commonest of 100" in axes.get_ylabel()


def test_two_categories_get_their_counts(rng):
    table = pd.DataFrame({"a": rng.choice(list("uvw"), 200), "b": rng.random(200) < 0.3})
    (axes,) = panel(table)
    assert (texts(axes.get_xticklabels()), texts(axes.get_yticklabels())) == (
        list("uvw"),
        ["False", "True"],
    )
    assert texts(axes.texts) == list(map(str, pd.crosstab(table.b, table.a).to_numpy().ravel()))
    (axes,) = panel(table.assign(a=[f"k{k % 30}" for k in range(200)]))
    assert axes.get_xticklabels()[-1].get_text() == "22 more"
    assert sum(map(int, texts(axes.texts))) == 200


@pytest.mark.parametrize(
    ("warp", "scale"), [(np.positive, "linear"), (np.exp, "log"), (np.round, "linear")]
)
def test_many_rows_get_a_density_that_holds_them_all(rng, warp, scale):
    axes = panel(warp(2 * rng.normal(size=(5000, 2))))[0]
    assert (axes.collections[0].get_array().sum(), axes.get_xscale()) == (5000, scale)


@pytest.mark.parametrize("how", ["index", "periods", "column", "number", "rows"])
def test_series_get_lines_in_time_order_and_at_their_lag(rng, how):
    walk, dates = rng.normal(size=203).cumsum(), pd.date_range("1990-01-01", periods=200)
    table = pd.DataFrame({"a": walk[3:], "b": walk[:-3] + 0.05 * rng.normal(size=200)})
    table, time, times = {
        "index": (table.set_axis(dates)[::-1], None, matplotlib.dates.date2num(dates)),
        "periods": (table.set_axis(dates.to_period()), None, matplotlib.dates.date2num(dates)),
        "column": (
            table.assign(on=dates).sample(frac=1, random_state=0),
            "on",
            matplotlib.dates.date2num(dates),
        ),
        "number": (table.assign(on=np.arange(200) / 4)[::-1], "on", np.arange(200) / 4),
        "rows": (table, True, np.arange(1, 201)),
    }[how]
    result = pf.screen(table, time=time, lags=4).query("x == 'a' and y == 'b'")
    left, right = plots.pairs(table, result).axes
    np.testing.assert_allclose(left.lines[0].get_xydata().T, [times[:-3], walk[3:-3]])
    np.testing.assert_allclose(right.lines[0].get_ydata(), walk[3:-3], atol=0.3)
    assert right.get_ylabel() == "b\n(3 rows later)"


@pytest.mark.parametrize("is_category", [False, True])
def test_covariates_are_taken_out_of_the_picture(rng, is_category):
    z, shared = (
        rng.integers(4, size=400) if is_category else rng.normal(size=400),
        rng.normal(size=400),
    )
    table = pd.DataFrame({"a": 9 * z + shared, "b": 9 * z - shared + 0.1 * rng.normal(size=400)})
    table["z"] = pd.Categorical(z) if is_category else z
    (axes,) = panel(table, {"given": "z"})
    assert np.corrcoef(axes.collections[0].get_offsets().T)[0, 1] < -0.95
    assert axes.get_xlabel() == "a\n(adjusted)"
    assert panel(table, {"given": "z"}, given=False)[0].get_xlabel() == "a"


def test_a_wide_target_is_a_map_and_a_layer_is_read(rng):
    places = rng.random((100, 2))
    cells = anndata.AnnData(
        sparse.csr_matrix(rng.random((100, 3))), layers={"own": places[:, [0, 0, 1]]}
    )
    result = pf.screen(cells, target=places, layer="own")
    (points,) = plots.pairs(cells, result, other=places, layer="own", top=1).axes[0].collections
    assert sorted(map(tuple, points.get_offsets().tolist())) == sorted(map(tuple, places.tolist()))
    assert set(points.get_array().tolist()) <= set(places.ravel().tolist())


@pytest.mark.parametrize("size", [1e-300, 1e-9, 1e12, 1e300])
@pytest.mark.parametrize("rows", [40, 4000])
def test_any_units_can_be_drawn(rng, size, rows):
    table = size * np.column_stack([rng.standard_cauchy(rows), 1e3 + rng.random(rows)])
    axes = panel(table)[0]
    axes.figure.savefig(io.BytesIO(), format="svg")
    assert axes.dataLim.x1 == table[:, 0].max()


def test_series_with_missing_dates(rng):
    dates, walk = pd.date_range("2020-03-01", periods=90), rng.normal(size=90).cumsum()
    table = pd.DataFrame({"a": walk, "b": -walk, "on": dates.where(np.arange(90) % 9 > 0)})
    left, _ = plots.pairs(table, pf.screen(table).query("y == 'b'")).axes
    np.testing.assert_array_equal(
        left.lines[0].get_xdata()[1:], matplotlib.dates.date2num(dates)[1:]
    )
