"""Verdicts under groups, covariates, time order and lags."""

import warnings
from collections import Counter

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.signal import lfilter

import phsic_fast as pf
from phsic_fast import causal
from phsic_fast.causal.direction import overstatement
from phsic_fast.inputs.tables import read_table
from phsic_fast.rows.options import RowOptions

ROWS = 500
DAYS = pd.date_range("2020-01-01", periods=ROWS, name="day")


def smooth(rng, rho, rows=ROWS):
    return lfilter([(1 - rho**2) ** 0.5], [1, -rho], rng.normal(size=rows + 200))[200:]


def effect_of(cause, rng):
    return np.tanh(2 * cause) + 0.3 * rng.normal(size=len(cause))


def shifted(rng):
    """x causes y, and each site moves both."""
    x, site = rng.normal(size=ROWS), rng.integers(2, size=ROWS)
    a, b = 2 * rng.normal(size=(2, 2))[:, site]
    return pd.DataFrame({"x": x + a, "y": effect_of(x, rng) + b, "z": np.array(["n", "s"])[site]})


def driven(rng):
    x, z = rng.normal(size=(2, ROWS))
    return pd.DataFrame({"x": x + z**2, "y": effect_of(x, rng) + 2 * z, "z": z})


def mixed(rng):
    """Residualising leaves a different stretch of the curve at each z."""
    z = rng.normal(size=ROWS)
    x = rng.normal(size=ROWS) + z**3 / 2
    return pd.DataFrame({"x": x, "y": effect_of(x / x.std(), rng) + z, "z": z})


def apart(rng):
    """Without residualising, the gap between the sites can make the wrong way fit."""
    x = rng.normal(size=ROWS) + 1.5 * (z := np.arange(ROWS) % 2)
    return pd.DataFrame({"x": x, "y": effect_of(x, rng) + 8 * z, "z": z})


def upstream(rng):
    x = rng.normal(size=ROWS) + (z := rng.normal(size=ROWS))
    return pd.DataFrame({"x": x, "y": effect_of(x, rng), "z": z})


def lagged(rng):
    x = smooth(rng, 0.7)
    return pd.DataFrame({"x": x, "y": np.roll(effect_of(x, rng), 3)}, DAYS)


def walks(rng):
    x, walk = rng.normal(size=(2, ROWS)).cumsum(axis=1)
    return pd.DataFrame({"x": x, "y": x + walk / 2}, DAYS)


def verdict_of(table, pairs, **options):
    return causal.orient(table, pairs, **options).query("x == 'x' and y == 'y'").iloc[0]


@pytest.mark.parametrize(
    ("make", "options", "least"),
    [
        (shifted, {"groups": "z"}, 9),
        (shifted, {"given": "z"}, 9),
        (driven, {"given": "z"}, 8),
        (mixed, {"given": "z"}, 0),
        (upstream, {"given": "z"}, 7),
        (apart, {"groups": "z"}, 0),
        (lagged, {"lags": 5}, 11),
    ],
)
@pytest.mark.slow
def test_orient_allows_for_what_the_screen_did(make, options, least):
    tables = [make(np.random.default_rng(seed)) for seed in range(12)]
    result = Counter(verdict_of(frame, pf.screen(frame, **options)).direction for frame in tables)
    assert result["y->x"] == 0
    assert result["x->y"] >= least


def test_a_curve_that_changes_with_the_group_gets_no_verdict(rng):
    x, site = rng.normal(size=ROWS), np.arange(ROWS) % 2
    table = pd.DataFrame({"x": x, "y": np.tanh(2 * x) + (0.1 + site / 3) * rng.normal(size=ROWS)})
    assert verdict_of(table, [("x", "y")]).direction == "x->y"
    assert "not the same across" in verdict_of(table, [("x", "y")], groups=site).reason


def test_an_effect_cannot_come_first(rng):
    x = smooth(rng, 0.7)
    table = pd.DataFrame({"x": x, "y": np.roll(effect_of(x, rng), -2)}, DAYS)
    result = verdict_of(table, pf.screen(table, lags=4))
    assert (result.lag, result.direction) == (-2, "undecided")
    assert "before its cause" in result.reason


def test_a_chain_of_lags_in_shuffled_panels(rng):
    parts = []
    for site in "abc":
        x = rng.normal(size=ROWS)
        y = np.roll(effect_of(x, rng), 2)
        w = np.roll(y**3 + 0.2 * rng.normal(size=ROWS), 1)
        parts.append(pd.DataFrame({"w": w, "x": x, "y": y, "day": DAYS, "site": site}))
    table = pd.concat(parts, ignore_index=True).sample(frac=1, random_state=0)
    table.loc[table.index[:40], "y"] = np.nan
    result = causal.orient(table, pf.screen(table, groups="site", time="day", lags=4, fdr=1e-4))
    assert result.attrs["explained"] == [("w", "x", ["y"])]
    verdicts = sorted(result[["x", "y", "lag", "direction"]].to_numpy().tolist())
    assert verdicts == [["w", "y", -1, "y->x"], ["x", "y", 2, "x->y"]]


def test_a_trend_has_no_direction(rng):
    table = pd.DataFrame({"x": DAYS, "y": effect_of(np.linspace(-2, 2, ROWS), rng)})
    assert "the time itself" in verdict_of(table, pf.screen(table)).reason


@pytest.mark.parametrize(("make", "option"), [(shifted, "groups"), (driven, "given")])
def test_vectors_are_known_by_name_or_asked_for(rng, tmp_path, make, option):
    table = make(rng)
    expected = verdict_of(table, pf.screen(table, **{option: "z"}))
    assert expected.direction == "x->y"
    with warnings.catch_warnings(action="ignore"):  # z itself is left out
        pairs = pf.screen(table, **{option: table.z})
    pairs.to_parquet(tmp_path / "pairs.parquet")
    assert verdict_of(table, pd.read_parquet(tmp_path / "pairs.parquet")).direction == "x->y"

    vector = {option: table.pop("z")}
    pairs = pf.screen(table, **vector)
    with pytest.warns(UserWarning, match=f"{option}= cannot be read from the table"):
        assert verdict_of(table, pairs).direction == "undecided"
    assert verdict_of(table, pairs, **vector).evidence == pytest.approx(expected.evidence)


@pytest.mark.parametrize("labels", [("01", "1"), ("a", 1), (2**60, 2**60 + 1)])
def test_groups_from_the_result_are_read_as_labels(rng, labels):
    table = shifted(rng)
    expected = verdict_of(table, pf.screen(table, groups="z")).evidence
    table["z"] = [labels[site == "s"] for site in table.z]
    pairs = pf.screen(table, groups="z")
    assert verdict_of(table, pairs).evidence == pytest.approx(expected)
    assert len(pf.plots.pairs(table, pairs).legends[0].get_texts()) == 2


def test_a_vector_is_not_mistaken_for_a_column_of_its_name(rng):
    values = rng.normal(size=(100, 3))
    pairs = pf.screen(values, given=rng.normal(size=(100, 1)))
    assert pairs.attrs["given"] == [0]
    with pytest.warns(UserWarning, match="given= cannot be read"):
        causal.orient(values, pairs)
    assert "adjusted" not in pf.plots.pairs(values, pairs).axes[0].get_xlabel()


def test_cells_keep_their_layer_and_batches(rng):
    table = shifted(rng)
    cells = anndata.AnnData(
        sparse.csr_matrix(rng.random((ROWS, 2))),
        obs=table[["z"]].rename(index=str),
        var=pd.DataFrame(index=["x", "y"]),
        layers={"raw": sparse.csr_matrix(table[["x", "y"]])},
    )
    result = verdict_of(cells, pf.screen(cells, layer="raw", groups=cells.obs["z"], given=False))
    expected = verdict_of(table, pf.screen(table, groups="z"))
    assert result.evidence == pytest.approx(expected.evidence)


def test_residualising_does_not_hide_a_category(rng):
    table = driven(rng).assign(x=lambda frame: 1.0 * (frame.x > 1))
    assert "distinct values" in verdict_of(table, pf.screen(table, given="z")).reason


@pytest.mark.slow
def test_random_walks_get_no_verdict_once_they_are_dated():
    tables = [walks(np.random.default_rng(seed)) for seed in range(20)]
    fooled = [
        frame for frame in tables if not causal.direction(frame.x, frame.y, time=False).reason
    ]
    assert fooled
    for table in fooled:
        shuffled = table.sample(frac=1, random_state=0)
        plain, shuffled_days = table.reset_index(), shuffled.reset_index()
        assert "too closely related" in causal.direction(shuffled.x, shuffled.y).reason
        assert causal.direction(plain.x, plain.y, time=True).reason
        assert causal.direction(shuffled_days.x, shuffled_days.y, time=shuffled_days.day).reason
        assert verdict_of(plain, pf.screen(plain)).direction == "undecided"
        assert causal.direction(plain.x, plain.y).reason


@pytest.mark.parametrize("noise_rho", [0.0, 0.6])
def test_series_keep_a_sound_verdict(rng, noise_rho):
    x = smooth(rng, 0.95 - noise_rho / 2)
    y = np.tanh(2 * x) + 0.3 * smooth(rng, noise_rho)
    y[::17] = np.nan
    assert causal.direction(x, y, time=True, nan_policy="omit").direction == "x->y"


def test_sorted_rows_get_no_warning(rng):
    x = np.sort(rng.normal(size=ROWS))
    with warnings.catch_warnings(action="error"):
        assert causal.direction(x, effect_of(x, rng)).direction == "x->y"


@pytest.mark.parametrize(("first", "second"), [(0.0, 0.9), (0.5, 0.5), (0.9, 0.8)])
def test_overstatement_is_bartletts_factor(rng, first, second):
    rows, (cause, noise) = np.arange(50_000), (smooth(rng, rho, 50_000) for rho in (first, second))
    model = RowOptions(time=True).model({"x": read_table(cause, "x")})
    assert overstatement(model, rows, rng.normal(size=50_000), cause, noise) == 1
    result = overstatement(model, rows, noise, cause, noise)
    assert result == pytest.approx((1 + first * second) / (1 - first * second), rel=0.12)


def test_the_command_line_allows_for_dates(command, tmp_path):
    tables = (walks(np.random.default_rng(seed)) for seed in range(20))
    table = next(
        frame for frame in tables if not causal.direction(frame.x, frame.y, time=False).reason
    )
    table.to_csv(path := tmp_path / "walks.csv")
    for options in ((), ("--time", "day"), ("--time",)):
        assert "too closely related" in command("cause", path, "x", "y", *options)[1]
    assert "A lead" in command("cause", path, "x", "y", "--no-time")[1]
    assert "independent" in command("cause", path, "x", "y", "--model", "anm", "--time")[2]
