"""Where a time order comes from when nothing declares it, and where none is taken."""

import numpy as np
import pandas as pd
import pytest

import phsic_fast as pf
from bench.simulations.series_kinds import autoregressive

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
DAYS = pd.date_range("2021-01-01", periods=240)


@pytest.fixture
def walks(rng):
    return pd.DataFrame(autoregressive(rng, (240, 5), 1.0)).add_prefix("s")


def among_walks(found):
    kept = found[found.x.str.match(r"s\d") & found.y.str.match(r"s\d")]
    return kept.set_index(["x", "y"]).log_pvalue.sort_index()


def shuffled(table):
    return table.sample(frac=1, random_state=1)


FORMATS = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%Y-%m-%dT%H:%M:%S+02:00"]
SERIES = {
    "as they are": lambda t: t,
    "beside a year": lambda t: t.assign(year=np.arange(1780, 2020)),
    "beside a counter": lambda t: t.assign(row=np.arange(240)),
    "beside a sorted label": lambda t: t.assign(half=np.repeat(["a", "b"], 120)),
    "shuffled, with dates": lambda t: shuffled(t.assign(on=DAYS)),
    "shuffled, with years": lambda t: shuffled(t.assign(Year=np.arange(1780, 2020))),
    "shuffled, with other dates": lambda t: shuffled(
        t.assign(born=shuffled(t.assign(d=DAYS)).d.values, on=DAYS)
    ),
    "two rows swapped": lambda t: t.assign(on=DAYS).iloc[[0, 2, 1, *range(3, 240)]],
    "under durations": lambda t: shuffled(t.set_axis(DAYS - DAYS[0])),
    "under text": lambda t: shuffled(t.set_axis(DAYS.strftime("%Y-%m-%d"))),
    "under one level of two": lambda t: shuffled(t.set_index([np.arange(240), DAYS])),
    **{form: lambda t, form=form: shuffled(t.assign(on=DAYS.strftime(form))) for form in FORMATS},
}


@pytest.mark.parametrize("layout", SERIES)
def test_series_are_known_however_they_come(walks, layout):
    found = pf.screen(SERIES[layout](walks), top=None)
    assert [note.code for note in found.attrs["assumed"]] == ["time"]
    expected = among_walks(pf.screen(walks, time=True))
    pd.testing.assert_series_equal(among_walks(found), expected, atol=1e-5)


def test_days_and_months_that_could_be_swapped_are_read_the_even_way(walks):
    months = pd.date_range("2001-01-01", periods=240, freq="MS")
    for form in ("%d/%m/%Y", "%m/%d/%Y", "%b %Y"):
        as_text, parsed = (walks.assign(on=on) for on in (months.strftime(form), months))
        pd.testing.assert_frame_equal(pf.screen(as_text), pf.screen(parsed))


def test_every_call_takes_them_so(walks):
    a, b, c = walks.s0, walks.s1, walks.s2
    assert pf.independence_test(a, b) == pf.independence_test(a, b, time=True)
    assert pf.independence_test(a, b, time=False).pvalue < 1e-6
    assert pf.conditional_test(a, b, c) == pf.conditional_test(a, b, c, time=True)
    assert pf.select(walks, "s0", k=4).qvalue.min() > 0.05


def test_a_method_for_independent_rows_gets_advice_that_works(walks):
    dated = walks.set_axis(DAYS)
    with pytest.warns(UserWarning, match="far too small; drop method"):
        pf.independence_test(dated.s0, dated.s1, method="permutation", n_resamples=9)
    assert pf.independence_test(dated.s0, dated.s1).pvalue > 0.01


@pytest.mark.parametrize("units", [["line"], ["line", "shift"]])
@pytest.mark.parametrize("options", [{}, {"given": "line"}])
def test_labels_with_one_row_a_day_are_the_units_of_a_panel(rng, units, options):
    table = pd.DataFrame(np.vstack([autoregressive(rng, (40, 8), 1.0) for _ in range(6)]))
    labels = (
        {"line": list("abcdef")}
        if len(units) == 1
        else {"line": list("aabbcc"), "shift": list("xyxyxy")}
    )
    table = table.add_prefix("s").assign(
        on=np.tile(DAYS[:40], 6), **{k: np.repeat(v, 40) for k, v in labels.items()}
    )
    found = pf.screen(shuffled(table), top=None, **options)
    assert found.attrs["time"] == "the column 'on'"
    assert among_walks(found).min() > np.log(1e-3)


def test_labels_stay_variables_where_nothing_is_a_series(rng):
    regions = np.tile(list("abcd"), 60)
    sales = rng.normal(size=(240, 3)) + 1.5 * (regions == "a")[:, None]
    found = pf.screen(pd.DataFrame(sales).assign(region=regions, on=DAYS[:60].repeat(4)))
    assert found.attrs["subject"] is None
    assert (found.query("y == 'region'").qvalue < 0.001).tolist() == [True] * 3


SORTINGS = {
    "by a number": lambda t: t.sort_values("x"),
    "downwards": lambda t: t.sort_values("x", ascending=False),
    "by a rounded number": lambda t: t.assign(x=t.x.round(1)).sort_values("x"),
    "by a class": lambda t: t.sort_values("kind"),
    "by a class, then a number": lambda t: t.sort_values(["kind", "x"]),
    "by its index": lambda t: t.set_index("x").sort_index(),
    "not at all, with dates": lambda t: shuffled(t.assign(on=DAYS)),
}


@pytest.mark.parametrize("sorting", SORTINGS)
@pytest.mark.parametrize("noise", [0.0, 0.02, 0.6])
def test_a_sorted_table_is_no_series(rng, sorting, noise):
    x, kind = rng.normal(size=240), rng.choice(list("cab"), 240)
    curves = np.column_stack([x * x, np.sin(2 * x), np.exp(x), abs(x)])
    if sorting == "by a class":
        curves = curves + 4 * (kind == "a")[:, None]
    table = pd.DataFrame(curves + noise * rng.normal(size=(240, 4))).assign(x=x, kind=kind)
    assert pf.screen(SORTINGS[sorting](table), subject=False, top=1).attrs["time"] is None


def test_a_curve_on_a_grid_is_no_series(rng):
    x = np.linspace(0, 6, 300)
    for y in (np.sin(x), np.sin(x) + 0.3 * rng.normal(size=300)):
        assert pf.independence_test(x, y) == pf.independence_test(x, y, time=False)
    waves = np.sin(np.outer(x, [1, 2, 3])) + 0.3 * rng.normal(size=(300, 3))
    assert pf.screen(waves, target=np.arange(300)).attrs["time"] is None


def test_a_wide_table_of_noise_is_no_series(rng):
    assert pf.screen(rng.normal(size=(60, 3000)), target=0, multiscale=False).attrs["time"] is None


@pytest.mark.parametrize("columns", [2, 3])
@pytest.mark.parametrize(("memory", "noise"), [(0.8, 0.0), (1.0, 0.0), (1.0, 1.0)])
@pytest.mark.slow
def test_a_few_series_are_no_coordinates(rng, columns, memory, noise):
    shape = 150, columns + 1
    samples = (autoregressive(rng, shape, memory) + rng.normal(0, noise, shape) for _ in range(20))
    assert min(pf.independence_test(one[:, 0], one[:, 1:]).pvalue for one in samples) > 1e-3


@pytest.mark.parametrize("scan", ["lines", "turning", "disc", "tiles"])
def test_a_map_that_is_scanned_is_no_series(rng, scan):
    down, across = grid = np.indices((18, 18)).reshape(2, -1)
    order = {
        "lines": np.arange(324),
        "turning": np.lexsort((across * (-1) ** down, down)),
        "disc": np.flatnonzero(np.hypot(*(grid - 8.5)) < 9),
        "tiles": np.lexsort((rng.random(324), across // 6, down // 6)),
    }[scan]
    places = grid.T[order] + rng.normal(0, 0.05, (len(order), 2))
    fields = np.sin(places @ rng.normal(0, 0.3, (2, 5))) + rng.normal(0, 0.4, (len(order), 5))
    assert pf.screen(fields, target=places).attrs["time"] is None
    walks = rng.normal(size=(324, 7)).cumsum(axis=0)
    assert pf.screen(walks[:, 2:], target=walks[:, :2]).attrs["time"]


@pytest.mark.parametrize("is_walk", [False, True])
@pytest.mark.parametrize("time", [None, True])
def test_series_that_are_read_together_and_held_are_unrelated(rng, is_walk, time):
    readings = rng.normal(size=(1000, 24))
    held = (readings.cumsum(axis=0) if is_walk else readings)[(rng.random(1000) < 0.15).cumsum()]
    held[:, 1] += 2 * held[:, 0]
    found = pf.screen(held, time=time, top=None)
    assert found.query("qvalue < 0.01")[["x", "y"]].values.tolist() == [[0, 1]]
    assert (found.pvalue < 0.05).mean() < 0.07


@pytest.mark.parametrize("rate", [lambda t: 0.5 + 6 * (t % 12 == 0), lambda t: 1 + 4 * (t % 7 > 4)])
def test_counts_that_share_only_a_cycle_are_unrelated(rng, rate):
    counts = rng.poisson(rate(np.arange(1000))[:, None], (1000, 24))
    assert (pf.screen(counts, time=True, top=None).pvalue < 0.05).mean() < 0.07


def test_a_signal_of_covariates_that_come_in_runs_is_no_autocorrelation(rng):
    z = rng.normal(size=(100, 3)).repeat(3, axis=0)
    noise = rng.normal(size=(300, 4))
    assert pf.screen(3 * np.sin(z[:, :1]) + noise, given=z).attrs["time"] is None
    assert pf.screen(noise.cumsum(axis=0), given=z).attrs["time"]


@pytest.mark.parametrize("are_series", [True, False])
def test_shuffled_dates_count_beside_coordinates(rng, walks, are_series):
    table = walks if are_series else walks.diff().bfill()
    table = table.assign(day=DAYS, lat=rng.random(240), lon=rng.random(240))
    shuffled = table.sample(frac=1, random_state=0).reset_index(drop=True)
    found = pf.screen(shuffled, top=None)
    assert (bool(found.attrs["time"]), bool(found.attrs["space"])) == (are_series, True)
    assert found.qvalue.min() > 0.01
