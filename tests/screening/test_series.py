"""Screens and single tests of rows in time order."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest

import phsic_fast as pf
from bench import series
from bench.simulations.series_kinds import KINDS, RELATED, autoregressive

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
DAYS = pd.date_range("2020-01-01", periods=200, name="day")


@pytest.fixture
def walks(rng):
    return pd.DataFrame(autoregressive(rng, (200, 4), 1.0), columns=list("abcd"))


def awkward(rng, columns=8):
    table = autoregressive(rng, (200, columns), 0.8)
    table[:, ::3] = rng.normal(size=table[:, ::3].shape)
    table[2:, 1::4] += table[:-2, 0::4]
    table[:, 2::4] += np.abs(table[:, 1::4])
    table[:, ::2][rng.random(table[:, ::2].shape) < 0.1] = np.nan
    states = np.array(list("xyz"))[np.digitize(table[:, 1], [-1, 1])]
    return pd.DataFrame(table).add_prefix("v").assign(state=states, day=DAYS)


@pytest.mark.parametrize("kind", ["Random walk", "Weekends", "One outbreak", *series.LAYOUTS])
def test_unrelated_series_are_not_found(rng, kind):
    layout = series.LAYOUTS.get(kind, lambda *shape: (KINDS[kind](*shape), {"time": True}))
    table, options = layout(rng, (300, 40))
    found = pf.screen(table, top=None, **options)
    assert (found.pvalue < 0.05).mean() < 0.07
    assert found.qvalue.min() > 0.01


@pytest.mark.parametrize("kind", RELATED)
@pytest.mark.slow
def test_related_series_are_found(rng, kind):
    found = [pf.independence_test(*RELATED[kind](rng, 500), time=True).pvalue for _ in range(40)]
    assert np.mean(np.array(found) < 0.05) > 0.65


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lags": 3},
        {"multiscale": False},
        {"groups": np.arange(200) % 3, "lags": 2},
        {"by": "strength"},
        {"by": "phsic", "lags": 1},
    ],
)
def test_each_row_equals_the_single_test(rng, options):
    table, own = awkward(rng), {k: v for k, v in options.items() if k != "by"}
    own.setdefault("multiscale", "auto")
    for row in pf.screen(table, top=None, **options).itertuples():
        test = pf.independence_test(table[row.x], table[row.y], time=DAYS, nan_policy="omit", **own)
        assert (row.n, getattr(row, "lag", 0)) == (test.n, test.lag)
        found = row.phsic, row.strength, row.log_pvalue
        assert found == pytest.approx((test.statistic, test.strength, test.log_pvalue), 1e-5, 1e-9)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lags": 2},
        {"groups": np.arange(200) // 70},
        {"multiscale": True},
        {"by": "nonmonotone"},
        {"given": "v3"},
    ],
)
@pytest.mark.slow
def test_a_pruned_list_equals_the_exhaustive_one(rng, options):
    table = awkward(rng, 48)
    short, full = (
        pf.screen(table, top=top, **options).drop(columns="qvalue") for top in (45, None)
    )
    pd.testing.assert_frame_equal(short, full[:45], rtol=1e-7)


@pytest.mark.parametrize(
    ("declare", "source"),
    [
        (lambda t: (t.set_axis(DAYS), None), "the index 'day'"),
        (lambda t: (t.set_axis(DAYS.to_period("D").rename(None)), None), "the index"),
        (lambda t: (t.set_axis(DAYS.date).sample(frac=1, random_state=0), None), "the index"),
        (lambda t: (t.assign(on=DAYS), None), "the column 'on'"),
        (lambda t: (t.assign(on=DAYS)[::-1], None), "the column 'on'"),
        (lambda t: (t.assign(on=DAYS.where(np.arange(200) != 7)), None), "the column 'on'"),
        (
            lambda t: (t.assign(on=range(200)).sample(frac=1, random_state=0), "on"),
            "the column 'on'",
        ),
        (lambda t: (t[::-1], -np.arange(200.0)), "the vector passed as time"),
    ],
)
def test_every_way_to_declare_an_order_gives_the_same(walks, declare, source):
    table, time = declare(walks)
    found = pf.screen(table, time=time)
    assert found.attrs["time"] == source
    expected = pf.screen(walks, time=True).log_pvalue
    np.testing.assert_allclose(found.query("y != 'on'").log_pvalue, expected, atol=1e-5)


def test_dates_need_be_in_order_only_within_groups(walks):
    panel = walks.assign(on=DAYS[:50].tolist() * 4, site=np.arange(200) // 50)
    assert pf.screen(panel, groups="site").attrs["time"] == "the column 'on'"
    stacked = pf.screen(panel.assign(site=panel.site.astype("category")))
    assert (stacked.attrs["time"], stacked.attrs["subject"]) == (
        "the column 'on'",
        "the column 'site'",
    )


def test_rows_sorted_by_their_groups_and_the_other_layers_stay_quiet(walks, rng):
    groups = np.arange(200) // 20
    assert len(pf.screen(rng.normal(size=(200, 3)) + groups[:, None], groups=groups)) == 3
    dated = walks.set_axis(DAYS)
    assert pf.causal.direction(walks.a, walks.b).n == 200
    for table in (walks, dated):
        assert pf.backends.pvalue(table.a, table.b) > 0.01
        assert pf.backends.score_func(table[["a", "c"]], table.b)[1].min() > 0.01
    assert pf.backends.score_func(walks[["a", "c"]], walks.b, time=False)[1].max() < 0.001


def test_a_column_with_no_memory_keeps_its_pvalue(walks, rng):
    noise = rng.normal(size=(40, 200))
    tests = (
        [pf.independence_test(walks.a, y, time=t).pvalue for t in (True, False)] for y in noise
    )
    assert sum(a == b for a, b in tests) >= 36


@pytest.mark.parametrize("lag", [-12, -1, 0, 5])
def test_a_planted_lag_is_measured_there(rng, lag):
    x, noise = autoregressive(rng, (324, 2), 0.9).T
    x, y = x[12:312], (x + noise)[12 - lag :][:300]
    table = pd.DataFrame({"x": x, "y": y})
    (row,) = pf.screen(table, lags=12, kernel=pf.Gaussian(2.0)).itertuples()
    moved = table.assign(y=table.y.shift(-lag)).dropna()
    (there,) = pf.screen(moved, time=False, kernel=pf.Gaussian(2.0)).itertuples()
    assert (row.lag, row.n) == (lag, 300 - abs(lag))
    assert (row.strength, row.spearman) == pytest.approx((there.strength, there.spearman))
    assert pf.independence_test(y, x, lags=12).lag == -lag


@pytest.mark.parametrize("period", [3, 4, 7, 12, 60, 800])
def test_the_time_itself_finds_seasons_and_trends(rng, period):
    noise = rng.normal(size=(200, 30))
    table = pd.DataFrame(noise).assign(
        wave=3 * np.sin(2 * np.pi * np.arange(200) / period) + noise[:, 0]
    )
    found = pf.screen(table, target=pd.Series(DAYS))
    assert found.query("qvalue < 0.01").x.tolist() == ["wave"]
    assert found.log_pvalue[0] == pytest.approx(
        pf.independence_test(table.wave, DAYS, multiscale=True).log_pvalue
    )


def test_variables_of_several_columns(rng):
    table = autoregressive(rng, (300, 22), 1.0)
    table[:, 2] += table[:, 0] - table[:, 1]
    found = pf.screen(table, target=[0, 1], time=True)
    assert found.query("qvalue < 0.01").x.tolist() == [2]
    test = pf.independence_test(table[:, 2], table[:, :2], time=True, multiscale=True)
    assert found.log_pvalue[0] == pytest.approx(test.log_pvalue, rel=1e-4)


@pytest.mark.parametrize("kernel", [pf.Linear(), pf.Laplace(), pf.Gaussian(5.0)])
def test_other_kernels_and_units(walks, kernel):
    table = walks.assign(b=walks.a + walks.b)
    found = pf.screen(table, time=True, kernel=kernel)
    assert found.query("qvalue < 0.01")[["x", "y"]].values.tolist() == [["a", "b"]]
    moved = pf.screen(table * 1e200 - 1e201, time=True).log_pvalue
    np.testing.assert_allclose(moved, pf.screen(table, time=True).log_pvalue, atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lags": -1}, "lags must be a whole number"),
        ({"lags": 101}, "at most 100 for a series of 200 rows"),
        ({"lags": 2, "time": False}, "time=False denies"),
        ({"lags": 2, "time": np.arange(200) // 2}, r"100 row\(s\) repeat a time; pass groups="),
        ({"time": "when"}, "time names the column 'when'"),
        ({"time": np.ones(200)}, "time is constant"),
        ({"time": ["May", "June"] * 100}, "time must hold dates"),
        ({"time": np.r_[np.nan, 1:200]}, "time is missing in 1 row"),
        ({"time": np.arange(199)}, "same length"),
        ({"lags": 1, "target": ["a", "b"]}, "target of one column"),
    ],
)
def test_bad_options_name_their_cause(walks, options, message):
    with pytest.raises(ValueError, match=message):
        pf.screen(walks, **options)


def test_what_cannot_serve_series_says_so(walks):
    with pytest.raises(ValueError, match="for independent rows"):
        pf.independence_test(walks.a, walks.b, time=True, method="permutation")
    with pytest.raises(ValueError, match="Precomputed hides"):
        pf.independence_test(np.eye(200), walks.b, time=True, kernel_x=pf.Precomputed())
    with pytest.warns(UserWarning, match="steps are uneven"):
        pf.screen(walks, time=np.r_[:100, 500:600], lags=1)


def test_real_series(data):
    def qvalues(name, **options):
        with warnings.catch_warnings(action="error"):
            return pf.screen(series.real_series(name), **options).set_index(["x", "y"]).qvalue

    assert qvalues("us_macro")["realgdp"][["realinv", "realcons"]].max() < 0.001
    assert qvalues("seattle_weather")["temp_max", "temp_min"] < 0.001
    assert qvalues("eu_stocks", time=True).max() < 0.001
    assert qvalues("nottingham").max() < 0.001


@pytest.mark.parametrize("name", ["day", None])
def test_the_command_line_finds_the_dates_and_says_so(walks, command, tmp_path, name):
    path = tmp_path / "walks.csv"
    walks.set_axis(DAYS.rename(name)).to_csv(path)
    expected = pf.independence_test(walks.a, walks.b, time=True).pvalue
    for arguments in (
        ["screen", path],
        ["screen", path, "--columns", "a,b"],
        ["test", path, "a", "b"],
    ):
        status, out, err = command(*arguments)
        assert (status, "Tested as time series" in err) == (0, True), err
        found = pd.read_csv(io.StringIO(out)).set_index(["x", "y"]).pvalue["a", "b"]
        assert found == pytest.approx(expected, rel=1e-5)
        assert "series" not in command(*arguments, "--no-time")[2]
        assert command(*arguments, "--lags", 2)[1].splitlines()[0].endswith(",lag")


def test_the_command_line_names_its_own_flags(walks, command, tmp_path):
    path = tmp_path / "walks.csv"
    walks.assign(step=range(200)).to_csv(path, index=False)
    for arguments in (["screen", path], ["test", path, "a", "b"]):
        assert "autocorrelated; --no-time turns that off." in command(*arguments)[2]
    assert "by the order of the rows" in command("screen", path, "--time")[2]
    assert "by the column 'step'" in command("test", path, "a", "b", "--time", "step")[2]
    assert command("screen", path, "--no-time", "--lags", 1)[0] == 2


@pytest.mark.parametrize("step", [1, 3])
def test_noise_does_not_depend_on_the_time(rng, step):
    noise = np.hstack([rng.normal(size=(200, 150)), rng.random((200, 150)) < 0.05])
    noise[np.arange(200) % step > 0] = np.nan
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a constant column
        assert (pf.screen(noise, target=pd.Series(DAYS)).pvalue < 0.05).mean() < 0.07


def test_lost_groups_of_a_lagged_screen_are_no_error_in_orient_or_a_plot(rng):
    table = pd.DataFrame(rng.normal(size=(120, 3)), columns=list("abc"))
    table = table.assign(b=table.b + table.a.shift(1).fillna(0), t=np.tile(np.arange(60), 2))
    pairs = pf.screen(table, time="t", groups=np.arange(120) // 60, lags=1, top=1)
    with pytest.warns(UserWarning, match="groups= cannot be read from the table"):
        assert (pf.causal.orient(table, pairs).direction == "undecided").all()
    assert pf.plots.pairs(table, pairs).axes
