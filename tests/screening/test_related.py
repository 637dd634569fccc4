"""Subjects, maps and panels, through every call."""

import io
import math
import warnings

import numpy as np
import pandas as pd
import pytest

import phsic_fast as pf
from bench import related
from bench.simulations.layouts import LAYOUTS
from phsic_fast import causal

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
KINDS = ["Thirty patients", "A panel of 20 walks", "A rough field"]
CROSSED = [*KINDS, "Three sections", "Stations over time"]


def awkward(rng, kind, columns, rows=240):
    table, options = LAYOUTS[kind](rng, (rows, columns))
    table[:, ::3] = rng.normal(size=table[:, ::3].shape)
    table[:, 1::4] += table[:, 0::4]
    table[:, 2::4] += np.abs(table[:, 1::4])
    table[:, ::2][rng.random(table[:, ::2].shape) < 0.1] = np.nan
    levels = np.array(list("xyz"))[np.digitize(table[:, 1], [-1, 1])]
    return pd.DataFrame(table).add_prefix("v").assign(kind=levels), options


@pytest.mark.parametrize("kind", LAYOUTS)
@pytest.mark.slow
def test_unrelated_columns_are_not_found_and_related_ones_are(rng, kind):
    table, options = LAYOUTS[kind](rng, (700, 50))
    table[:, 1] += table[:, 0]
    pairs = pf.screen(table, top=None, **options)
    assert (pairs.x[0], pairs.y[0]) == (0, 1)
    assert pairs.pvalue[0] < 0.002
    assert (pairs.pvalue[1:] < 0.05).mean() < 0.08
    assert pairs.pvalue[1] > 1e-5
    assert (pf.screen(table[:, :20], time=False, subject=False).pvalue < 0.05).mean() > 0.1


@pytest.mark.parametrize("kind", KINDS)
def test_covariates_and_missing_values_keep_the_size(rng, kind):
    table, options = LAYOUTS[kind](rng, (400, 42))
    table[:, 2:] += table[:, :2] @ rng.normal(size=(2, 40))
    table[:, 2:][(rng.random((400, 40)) < 0.1) | (table[:, :1] > np.quantile(table[:, 0], 0.8))] = (
        np.nan
    )
    assert (pf.screen(table, given=[0, 1], top=None, **options).pvalue < 0.05).mean() < 0.07


def test_a_covariate_that_drifts_does_not_tie_series(rng):
    table = rng.normal(size=(400, 41)).cumsum(axis=0)
    table[:, 1:] += table[:, :1]
    assert (pf.screen(table, given=0, time=True, top=None).pvalue < 0.05).mean() < 0.07


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_rows_that_many_columns_miss_keep_the_size_and_the_power(rng, kind):
    table, options = LAYOUTS[kind](rng, (700, 80))
    table[:, 1::2] += 0.2 * table[:, ::2]
    table[(rng.random(table.shape) < 0.1) | (rng.random((700, 1)) < 0.2)] = np.nan
    pvalues = pf.pairwise(table, measure="pvalue", **options).to_numpy()
    assert (pvalues.diagonal(1)[::2] < 0.05).mean() > 0.4
    assert (pvalues[np.triu_indices(80, 2)] < 0.05).mean() < 0.07


@pytest.mark.parametrize("kind", KINDS)
def test_independent_columns_keep_their_pvalues(rng, kind):
    table, options = rng.normal(size=(200, 30)), LAYOUTS[kind](rng, (200, 1))[1]
    declared, plain = (pf.pairwise(table, measure="pvalue", **rows) for rows in (options, {}))
    assert np.isclose(declared, plain).mean() > 0.7


@pytest.mark.parametrize(
    "more", [{"multiscale": False}, {"groups": np.arange(240) < 100, "multiscale": True}]
)
@pytest.mark.parametrize("kind", CROSSED)
def test_each_row_equals_the_single_test(rng, kind, more):
    table, options = awkward(rng, kind, 4)
    for row in pf.screen(table, **options, **more).itertuples():
        test = pf.independence_test(
            table[row.x], table[row.y], nan_policy="omit", **options, **more
        )
        expected = test.n, test.statistic, test.strength, test.log_pvalue
        assert (row.n, row.phsic, row.strength, row.log_pvalue) == pytest.approx(
            expected, 1e-4, 1e-6
        )


@pytest.mark.parametrize("more", [{}, {"given": "v3"}])
@pytest.mark.parametrize("kind", CROSSED)
def test_a_pruned_list_equals_the_exhaustive_one(rng, kind, more, device):
    table, options = awkward(rng, kind, 48)
    short = pf.screen(table, top=45, device=device, **options, **more).drop(columns="qvalue")
    full = pf.screen(table, top=None, **options, **more).drop(columns="qvalue")
    pd.testing.assert_frame_equal(short, full[:45], rtol=1e-6)


@pytest.mark.parametrize("kind", CROSSED)
def test_the_order_of_rows_and_the_names_of_subjects_do_not_matter(rng, kind):
    table, options = awkward(rng, kind, 4, 700)
    order = rng.permutation(700)
    moved = {name: values[order] for name, values in options.items()}
    if "space" in moved:
        moved["space"] = 1000 * moved["space"] - 7
    else:
        moved["subject"] = 99 - moved["subject"]
    first, second = pf.screen(table, **options), pf.screen(table.iloc[order], **moved)
    pd.testing.assert_frame_equal(first, second, rtol=1e-3, atol=1e-4)


def test_subjects_that_take_turns_share_the_order_of_the_rows(rng):
    table, who = rng.normal(size=(600, 30)).cumsum(axis=0), rng.integers(200, size=600)
    assert (pf.screen(table, subject=who, time=True).pvalue < 0.05).mean() < 0.07
    with pytest.raises(ValueError, match="needs a subject with at least 6 rows"):
        pf.screen(table, subject=np.arange(600) // 3, lags=1)


def test_a_panel_may_share_nothing_but_shocks(rng):
    who, when = np.divmod(np.arange(600), 30)
    table = rng.normal(size=(30, 30))[when] + rng.normal(size=(600, 30))
    assert (pf.screen(table, subject=who, time=when).pvalue < 0.05).mean() < 0.07


def test_axes_may_be_named_x_and_y(rng, command, tmp_path):
    values, options = LAYOUTS["A smooth field"](rng, (100, 2))
    table = pd.DataFrame(np.hstack([values, options["space"]]), columns=list("abxy"))
    expected = pytest.approx(pf.independence_test(*values.T, **options).log_pvalue, rel=1e-4)
    indexed = table.set_index(["x", "y"])
    assert pf.independence_test(indexed.a, indexed.b, space=["x", "y"]).log_pvalue == expected
    table.to_csv(path := tmp_path / "map.csv", index=False)
    out = command("test", path, "a", "b", "--space", "x,y")[1]
    assert pd.read_csv(io.StringIO(out)).log_pvalue[0] == expected


def test_lags_stay_within_subjects(rng):
    table, options = LAYOUTS["A panel of 20 walks"](rng, (400, 3))
    table[40:, 1] += 2 * table[:-40, 0]
    pairs = pf.screen(table, lags=3, **options)
    assert (pairs.x[0], pairs.y[0], pairs.lag[0]) == (0, 1, 2)
    expected = pf.screen(table, lags=3, groups=options["subject"], time=options["time"])
    pd.testing.assert_frame_equal(pairs, expected)


@pytest.mark.parametrize(("count", "ones"), [(2, 1), (4, 2), (5, 2), (8, 4), (9, 1)])
def test_no_pvalue_is_below_what_permuting_subjects_allows(rng, count, ones):
    who = np.arange(600) % count
    label = who < ones
    table = label[:, None] + 0.01 * rng.normal(size=(600, 3))
    least = (1 + (2 * ones == count)) / math.comb(count, ones)
    assert pf.screen(table, target=label, subject=who).pvalue.min() >= least * (1 - 1e-9)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_the_conditional_test_is_the_screens(rng, kind):
    table, options = LAYOUTS[kind](rng, (400, 12))
    table[:, 1:] += table[:, :1]
    z, (x, *others) = table[:, 0], table.T[1:]
    pvalues = [pf.conditional_test(x, y, z, **options).pvalue for y in others]
    assert min(pvalues) > 0.002 > min(pf.conditional_test(x, y, z).pvalue for y in others)
    y = others[0] + x
    expected = pf.screen(np.column_stack([x, y]), given=z, **options).log_pvalue[0]
    assert pf.conditional_test(x, y, z, **options).log_pvalue == pytest.approx(expected, rel=0.2)
    assert expected < math.log(0.001)


def test_the_conditional_test_says_what_it_left_out(rng):
    table, options = LAYOUTS["Thirty patients"](rng, (200, 3))
    who = np.where(np.arange(200) < 9, np.nan, options["subject"])
    with pytest.warns(UserWarning, match="Left out 9 row"):
        assert pf.conditional_test(*table.T, subject=who).n == 191


def test_the_conditional_test_keeps_its_own_for_independent_rows(rng):
    x, y, z = rng.normal(size=(3, 300))
    assert pf.conditional_test(x, y, z, subject=np.arange(300) // 3) == pf.conditional_test(x, y, z)


@pytest.mark.parametrize("true", [0.0, 0.6])
@pytest.mark.parametrize("kind", [*KINDS, "One value for each of 50"])
@pytest.mark.slow
def test_intervals_cover_the_association(rng, kind, true):
    table, options = LAYOUTS[kind](rng, (300, 40))
    xs, noises = np.hsplit(table, 2)
    pairs = zip(xs.T, (true * xs + math.sqrt(1 - true**2) * noises).T, strict=True)
    intervals = [pf.association(x, y, **options) for x, y in pairs]
    assert sum(one.low <= true <= one.high for one in intervals) >= 17
    assert np.median([one.low for one in intervals]) >= true / 8 or kind in KINDS[1:]


@pytest.mark.parametrize("kind", KINDS)
def test_selection_follows_the_screen(rng, kind):
    table, options = LAYOUTS[kind](rng, (400, 61))
    table /= table.std(axis=0)
    table[:, 7] = rng.normal(size=400)
    features, target = table[:, :60], table[:, 60] + 0.35 * table[:, 7]
    pairs = pf.screen(features, target=target, **options).set_index("x")
    picks = pf.select(features, target, 3, **options)
    assert picks.feature[0] == 7
    np.testing.assert_allclose(
        picks[["qvalue", "association"]], pairs.loc[picks.feature, ["qvalue", "association"]]
    )
    for selector, passed in ((pf.Selector(3, **options), {}), (pf.Selector(3), options)):
        assert selector.fit(features, target, **passed).order_.tolist() == picks.feature.tolist()
    pvalues = pf.backends.score_func(features, target, **options)[1]
    np.testing.assert_allclose(pvalues, pairs.pvalue.sort_index())


def test_selection_leaves_out_the_layout_and_the_covariates(rng):
    age, a, b = rng.normal(size=(3, 300))
    table = pd.DataFrame(
        {"patient": np.arange(300) // 5, "age": age, "proxy": age + 0.3 * a, "b": b}
    )
    target = 3 * age + b + 0.5 * rng.normal(size=300)
    assert pf.select(table.drop(columns="age"), target, 2).feature.tolist() == ["proxy", "b"]
    picks = pf.select(table, target, 1, given="age")
    assert (picks.feature[0], picks.attrs["subject"]) == ("b", "the column 'patient'")
    assert pf.Selector(1, given="age").fit(table, target).order_.tolist() == [3]
    scores, pvalues = pf.backends.score_func(table, target, given="age")
    assert (scores[:2].tolist(), pvalues[:2].tolist(), scores.argmax()) == ([0, 0], [1, 1], 3)


def test_orient_follows_the_screen(rng):
    who = np.arange(600) % 60
    a, b, c = rng.uniform(-1, 1, (3, 60))[:, who] + 2 * rng.uniform(-1, 1, (3, 600))
    table = pd.DataFrame({"a": a, "b": (b := a + 0.5 * b), "c": b + 0.5 * c, "patient": who})
    result = causal.orient(table, pf.screen(table))
    assert result.attrs["explained"] == [("a", "c", ["b"])]
    plain = table.drop(columns="patient")
    pairs = pf.screen(plain, subject=who)
    with pytest.warns(UserWarning, match="subject= cannot be read"):
        causal.orient(plain, pairs)
    pd.testing.assert_frame_equal(causal.orient(plain, pairs, subject=who), result)


def test_unrelated_fields_get_fewer_verdicts(rng):
    table, options = LAYOUTS["A smooth field"](rng, (300, 24))
    pairs = list(zip(table.T[::2], table.T[1::2], strict=True))
    assert all(causal.direction(x, y, **options).direction == "undecided" for x, y in pairs)


@pytest.fixture
def visits(rng):
    table, options = LAYOUTS["A panel of 20 walks"](rng, (300, 3))
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(options["time"], "D")
    return pd.DataFrame(table, columns=list("abc")).assign(patient_id=options["subject"], day=days)


def test_plots_and_reports_follow_a_panel(visits, tmp_path):
    pairs = pf.report(visits, tmp_path / "page.html")
    assert "repeated measures, by the column &#39;patient_id&#39;" in (
        tmp_path / "page.html"
    ).read_text("utf-8")
    figure = pf.plots.pairs(visits, pairs[pairs.y != "day"][:1])
    assert "5 of 20 series" in figure.axes[0].get_xlabel()


def test_the_command_line_says_what_it_assumed(visits, rng, command, tmp_path):
    table = visits.drop(columns="day").assign(lat=rng.random(300), lon=rng.random(300))
    table.to_csv(path := tmp_path / "visits.csv", index=False)
    expected = pf.screen(table).set_index(["x", "y"]).log_pvalue["a", "b"]
    for arguments in (
        ("screen", path, "--columns", "a,b"),
        ("test", path, "a", "b", "--multiscale"),
        ("test", path, "a", "b", "--multiscale", "--subject", "patient_id", "--space", "lat,lon"),
    ):
        _, out, err = command(*arguments)
        assert pd.read_csv(io.StringIO(out)).log_pvalue[0] == pytest.approx(expected, rel=1e-4)
        assert "by the column 'patient_id'; --no-subject" in err
        assert "by the columns 'lat' and 'lon'; --no-space" in err
    for arguments in (("select", path, "--target", "a", "-k", "1"), ("cause", path, "a", "b")):
        assert "--no-subject" in command(*arguments)[2]
    _, out, err = command("test", path, "a", "b", "--no-subject", "--no-space", "--no-time")
    plain = pf.independence_test(table.a, table.b, time=False).log_pvalue
    assert pd.read_csv(io.StringIO(out)).log_pvalue[0] == pytest.approx(plain)
    assert "Tested as" not in err
    with warnings.catch_warnings(action="always"):
        status, _, err = command("test", path, "a", "b", "--method", "gamma")
    assert (status, "drop --method." in err) == (0, True)
    assert "cannot go with" in command("screen", path, "--subject", "a", "--no-subject")[2]


@pytest.mark.slow
def test_real_microbiomes(data):
    (_, moved, *_), (_, false, *_), (_, by_default, *_), (_, own, *_) = related.microbiome()
    assert moved == 0
    assert false < 7
    assert own >= 10
    assert by_default >= 5


@pytest.mark.slow
def test_real_countries_and_tissue(data):
    for name, value, low, high in [*related.countries(), *related.tissue()]:
        assert low <= value <= high, name
