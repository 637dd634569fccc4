"""`kiko_graph`, `orient` and their picture."""

import importlib
import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import phsic_fast as pf
from bench import causal as accuracy
from bench import graphs
from bench.simulations import mechanisms
from phsic_fast import causal
from phsic_fast.causal.kiko import pruning_threshold

from .test_models import cubic


def test_kiko_finds_the_diamond(rng):
    assert all(map(accuracy.orders_diamond, range(4)))
    edges = causal.kiko_graph(mechanisms.diamond(rng, 500), rng=0).edges
    assert sorted(map("".join, edges)) == ["ab", "ac", "bd", "cd"]


@pytest.mark.slow
def test_the_published_order_and_pruning(rng):
    tables = (mechanisms.diamond(np.random.default_rng(seed), 500) for seed in range(20))
    orders = [
        causal.kiko_graph(table, method="published", rng=k).order for k, table in enumerate(tables)
    ]
    assert sum(order[::3] == ["a", "d"] for order in orders) >= 17
    options = {"variant": "tanh-linear", "hidden": "zeroed", "method": "published", "rng": 0}
    graph = causal.kiko_graph(mechanisms.diamond(rng, 500), **options)
    assert graph.edges
    assert all(graph.order.index(a) < graph.order.index(b) for a, b in graph.edges)
    assert pruning_threshold(np.array([9, -0.1, 0.0, 0.15, 8])) == 8
    assert pruning_threshold(np.array([1.0, 2, 3])) == 1


@pytest.mark.parametrize("size", [0.5, 10, 1000])
def test_links_of_very_different_size(rng, size):
    a, e, f = rng.uniform(-1, 1, (3, 600))
    graph = causal.kiko_graph({"c": size * a + (a + e) + f, "b": a + e, "a": a}, rng=0)
    assert graph.order == ["a", "b", "c"]
    assert graph.edges == [("a", "b"), ("a", "c"), ("b", "c")]


@pytest.mark.slow
def test_random_graphs_and_noise(rng):
    counts = [
        graphs.counts(graphs.by_kiko(table), true)
        for table, true in map(mechanisms.additive_graph, range(2))
    ]
    right, links, true, aimed, _ = np.sum(counts, axis=0)
    assert min(right / links, right / true, aimed / links) > 0.85
    noise = rng.normal(size=(200, 12))
    assert not causal.kiko_graph(
        np.hstack([noise[:, :4], np.exp(noise[:, 4:8]), noise[:, 8:] > 1]), rng=0
    ).edges


def test_a_pure_interaction_is_an_edge(rng):
    a, b, e = rng.normal(size=(3, 800))
    edges = causal.kiko_graph({"a": a, "b": b, "c": a * b + 0.3 * e}, rng=0).edges
    assert {frozenset("ac"), frozenset("bc")} <= set(map(frozenset, edges))


@pytest.mark.parametrize("rows", [12, 300])
def test_copies_and_few_rows(rng, rows):
    a, b = rng.normal(size=(2, rows))
    graph = causal.kiko_graph({"a": a, "copy": 2 * a, "b": b, "flag": np.arange(rows) % 2}, rng=0)
    assert set(map(frozenset, graph.edges)) == {frozenset(["a", "copy"])}


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_orient_adds_direction_to_a_screen(rng, n_jobs):
    x, y = cubic(rng)
    table = pd.DataFrame({"y": y, "x": np.r_[np.nan, x[1:]], "big": y > 1})
    pairs = pf.screen(table)
    oriented = causal.orient(table, pairs, n_jobs=n_jobs)
    pd.testing.assert_frame_equal(oriented[pairs.columns], pairs)
    rows = oriented.set_index(["x", "y"])
    assert rows.direction["y", "x"] == "y->x"
    assert rows.evidence["y", "x"] == causal.direction(y[1:], x[1:]).evidence
    assert "categories" in rows.reason["y", "big"]
    with pytest.raises(ValueError, match="Did you mean 'big'"):
        causal.orient(table, [("x", "bigg")])


def links_of(oriented):
    return sorted("".join(sorted(ends)) for ends in zip(oriented.x, oriented.y, strict=True))


def test_orient_drops_what_one_or_two_columns_explain(rng):
    table = pd.DataFrame(mechanisms.diamond(rng, 800))
    table.loc[::9, "b"] = np.nan
    pairs = pf.screen(table)
    oriented = causal.orient(table, pairs)
    assert links_of(oriented) == ["ab", "ac", "bd", "cd"]
    assert ("b", "c", ["a"]) in oriented.attrs["explained"]
    assert "explained" not in pairs.attrs
    assert len(causal.orient(table, pairs, direct=False)) == 6


@pytest.mark.parametrize("how", ["all", "target", "vector"])
def test_near_copies_do_not_explain_each_other_away(rng, how):
    a = rng.normal(size=400)
    table = pd.DataFrame({name: a + 0.01 * rng.normal(size=400) for name in "abc"})
    table["y"] = a + rng.normal(size=400)
    other = table.pop("y") if how == "vector" else None
    pairs = pf.screen(table, target={"all": None, "target": "y", "vector": other}[how])
    assert sum("y" in link for link in links_of(causal.orient(table, pairs, other=other))) == 1


def test_many_rows_are_first_sampled(rng):
    a, e, f, g = rng.normal(size=(4, 3500))
    table = {"a": a, "b": a + e, "c": a + e + f, "d": 0.2 * a + (a + e + f) + g}
    assert links_of(causal.orient(table, pf.screen(table))) == ["ab", "ad", "bc", "cd"]


def test_a_category_can_explain_a_pair(rng):
    codes = rng.integers(3, size=300)
    table = {name: 3 * codes + rng.normal(size=300) for name in "ab"} | {
        "k": [f"k{code}" for code in codes]
    }
    assert links_of(causal.orient(table, pf.screen(table))) == ["ak", "bk"]


def test_the_weakest_verdict_of_a_cycle_gives_way(rng, monkeypatch):
    def verdict(listed, at, score):
        evidence = [9.0, 4.0, -6.0][at]
        return "x->y" if evidence > 0 else "y->x", evidence, None

    monkeypatch.setattr(importlib.import_module("phsic_fast.causal.orient"), "_verdict", verdict)
    oriented = causal.orient(
        dict(zip("abc", rng.random((3, 20)), strict=True)), [*map(tuple, ["ab", "bc", "ac"])]
    )
    assert oriented.direction.tolist() == ["x->y", "undecided", "y->x"]
    assert "cycle" in oriented.reason[1]
    assert causal.orient(np.eye(20), []).empty


def test_the_picture_puts_causes_above_their_effects():
    edges = [("$a^$", "b"), ("b", "c"), ("$a^$", "c")]
    frame = pd.DataFrame(
        [
            ("b", "$a^$", "y->x"),
            ("b", "c", "x->y"),
            ("c", "d", "undecided"),
            ("e", "f", "undecided"),
        ],
        columns=["x", "y", "direction"],
    )
    for result, lines in ((causal.Graph(["$a^$", "b", "c", "alone"], edges), 3), (frame, 4)):
        (axes,) = pf.plots.graph(result).axes
        axes.figure.savefig(io.BytesIO(), format="png")
        depths = {text.get_text(): text.get_position()[1] for text in axes.texts}
        assert depths["$a^$"] < depths["b"] < depths["c"]
        assert (len(axes.patches), len(depths)) == (lines, 2 * lines - 2)
    assert [line.get_linestyle() for line in axes.patches] == ["-", "-", "--", "--"]
    with pytest.raises(ValueError, match="kiko_graph or"):
        pf.plots.graph(nx.path_graph(3))


@pytest.mark.parametrize("layout", ["walks", "patients", "a vector of subjects"])
@pytest.mark.slow
def test_related_rows_make_no_links(rng, layout):
    noise, subject = rng.normal(size=(300, 5)), rng.permutation(300) // 10
    values = noise.cumsum(axis=0) if layout == "walks" else noise / 2 + noise[subject]
    table = pd.DataFrame(values, columns=list("abcde")).assign(b=values[:, 0] + values[:, 1])
    table = table.assign(patient=subject) if layout == "patients" else table
    options = {"subject": subject} if layout == "a vector of subjects" else {}
    graph = causal.kiko_graph(table, rng=0, **options)
    assert (sorted(graph.order), list(map(set, graph.edges))) == (list("abcde"), [{"a", "b"}])
    assert len(graph.table.attrs["assumed"]) == 1
    assert len(causal.kiko_graph(table[[*"abcde"]], time=False, rng=0).edges) > 2
