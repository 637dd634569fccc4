"""The phrase for each pair, and the pairs that are folded away."""

import numpy as np
import pandas as pd
import pytest

CURVES = {
    "rises": [lambda x: x, lambda x: 1.0 * (x > 0.5)],
    "falls": [lambda x: -x],
    "rises, then levels off": [lambda x: -np.exp(-5 * x), lambda x: np.minimum(x, 0.4)],
    "falls, then levels off": [lambda x: 1 / (1 + 9 * x)],
    "rises ever faster": [lambda x: np.exp(4 * x)],
    "falls ever faster": [lambda x: -(x**4)],
    "U-shaped": [lambda x: (x - 0.5) ** 2, lambda x: abs(x - 0.4)],
    "rises, then falls": [lambda x: np.sin(3 * x)],
    "goes up and down": [lambda x: np.sin(13 * x)],
}


@pytest.mark.parametrize("rows", [250, 2000])
def test_curves_are_named(rng, reported, rows):
    table, phrases = {}, [(phrase, f) for phrase, curves in CURVES.items() for f in curves]
    for at, (_, curve) in enumerate(phrases):
        table[f"x{at}"], y = (x := rng.random(rows)), curve(x)
        table[f"y{at}"] = np.where(rng.random(rows) < 0.1, np.nan, y / y.std())
        table[f"y{at}"] += 0.4 * rng.normal(size=rows)
    page = reported(table)
    for at, (phrase, _) in enumerate(phrases):
        assert page.pair(f"x{at}", f"y{at}")[["x", "phrase"]].tolist() == [f"x{at}", phrase]


def test_spreads_groups_and_reversed_pairs(rng, reported):
    (x, angle), (a, b, c, d, e, f) = rng.random((2, 600)), rng.normal(size=(6, 600))
    group = rng.choice(list("pqr"), 600)
    table = {"bowl": (x - 0.5) ** 2 + 0.02 * a, "x": x, "funnel": x * b, "skewed": np.exp(c)}
    table |= {"double": 2 * np.exp(c) + d, "shifted": e + (group == "p"), "group": group}
    table |= {"wide": f * np.where(group == "q", 4, 1), "kind": np.where(e > 0, group, "s")}
    table |= {"cos": np.cos(6.3 * angle) + 0.1 * a, "sin": np.sin(6.3 * angle) + 0.1 * b}
    page = reported(table)
    for first, second, phrase in [
        ("x", "bowl", "U-shaped"),
        ("x", "funnel", "spread widens"),
        ("skewed", "double", "rises"),
        ("group", "shifted", "differs by group"),
        ("group", "wide", "spread differs by group"),
        ("group", "kind", "groups go together"),
    ]:
        assert page.pair(first, second)[["x", "phrase"]].tolist() == [first, phrase]
    assert page.pair("cos", "sin").phrase == "spread widens, then narrows"
    assert page.pair("skewed", "cos").phrase == "no clear relation"


@pytest.mark.parametrize("option", ["groups", "given"])
def test_the_words_follow_the_adjustment(rng, reported, option):
    site, x = np.arange(300) % 3 * 6.0, rng.normal(size=300)
    noises = 0.4 * rng.normal(size=(2, 300))
    table = {"site": site, "x": site + x, "y": site - x + noises[0], "u": site + x**2 + noises[1]}
    assert reported(table, time=False).pair("x", "y").phrase.startswith("rises")
    page = reported(table, time=False, **{option: "site"})
    assert [page.pair("x", name).phrase for name in "yu"] == ["falls", "U-shaped"]


def test_blanks_that_tell_are_no_slope(rng, reported):
    target, noise = rng.normal(size=(2, 200))
    page = reported({"y": target, "x": np.where(target > 0, np.nan, noise)}, target="y")
    assert page.pair("x", "y").phrase == "blanks tell"


def test_a_lagged_pair_is_described_at_its_lag(rng, reported):
    leader = rng.normal(size=400)
    table = {"follower": np.roll(leader, 3) ** 2 + 0.3 * rng.normal(size=400), "leader": leader}
    pair = reported(table, time=True, lags=4).pair("follower", "leader")
    assert pair[["x", "lag", "phrase"]].tolist() == ["leader", 3, "U-shaped"]


@pytest.mark.parametrize("missing", [0, 0.04])
def test_what_says_nothing_new_is_folded_away(rng, reported, missing):
    (a, b, c), z = rng.gamma(3, size=(3, 500)), rng.normal(size=(6, 500))
    items = np.clip(np.round(3 + z[4, :, None] + rng.normal(size=(500, 4))), 1, 5)
    table = pd.DataFrame(items).add_prefix("item").assign(score=items.mean(axis=1))
    table = table.assign(a=a, b=b, c=c, ab=a + b, total=(a + b + c).round(2), again=a)
    table = table.assign(cm=(170 + 9 * z[0]).round(), inches=((170 + 9 * z[0]) / 2.54).round())
    table = table.assign(weight=70 + 8 * z[0] + 5 * z[1], pay=np.exp(z[2]), log_pay=z[2])
    table = table.assign(close=z[3], closer=3 * z[3] + 0.7 * z[5])
    table["town"] = rng.choice(["Ayr", "Bath", "Cork"], 500)
    table["code"] = table.town.map({"Ayr": "z", "Bath": "x", "Cork": "y"})
    page = reported(table.mask(rng.random(table.shape) < missing))
    reasons = {
        "a copy": ["a again", "town code"],
        "a change of unit": ["cm inches"],
        "the same on another scale": ["pay log_pay"],
        "a total and its part": ["a ab", "b total", "ab total", "again total", "item2 score"],
        "": ["cm weight", "close closer", "item0 item1"],
    }
    for reason, pairs in reasons.items():
        assert {pair: page.pair(*pair.split())["repeat"] for pair in pairs} == dict.fromkeys(
            pairs, reason
        )
    leading = page.pairs.iloc[page.data["leading"]]
    assert set(leading["repeat"]) == {""}
    assert (leading.y == "weight").sum() == 1  # not once for each unit
    assert leading.x.iloc[0] == "close"
