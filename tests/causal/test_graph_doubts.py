"""What `kiko_graph` says of each link, and the knowledge and the tables that it takes."""

import numpy as np
import pandas as pd
import pytest

import phsic_fast as pf
from bench import graphs
from bench.simulations.networks import mixed_network
from phsic_fast.causal import kiko_graph


def marks(table, **options):
    """Return "a>b" for an arrow, and "a-b" for an undecided link."""
    links = kiko_graph(table, rng=0, **options).table
    rows = zip(links.x, links.y, links.direction, strict=True)
    return {f"{x}>{y}" if way == "x->y" else "-".join(sorted([x, y])) for x, y, way in rows}


@pytest.fixture
def chain(rng):
    a, b, c = rng.normal(size=(3, 400)).cumsum(axis=0)
    return pd.DataFrame({"a": a, "b": b, "c": c})


def test_the_table_has_a_row_for_each_edge(chain):
    graph, again = (kiko_graph(chain, rng=1) for _ in range(2))
    assert list(graph.table) == ["x", "y", "direction", "qvalue", "stability"]
    assert list(zip(graph.table.x, graph.table.y, strict=True)) == graph.edges
    assert graph == again
    pd.testing.assert_frame_equal(graph.table, again.table)
    assert (graph.table.stability == 1).all()
    pair = chain[:40][["a", "b"]]
    expected = pf.independence_test(pair.a, pair.b, time=False).pvalue
    assert kiko_graph(pair).table.qvalue.item() == pytest.approx(expected, rel=1e-6, abs=0)


def test_a_table_with_no_link(rng):
    graph = kiko_graph(rng.normal(size=(50, 3)), rng=0)
    assert (graph.edges, graph.table.shape, sorted(graph.order)) == ([], (0, 5), [0, 1, 2])
    assert len(pf.plots.graph(graph).axes[0].texts) == 3


def test_normal_lines_are_oriented_only_by_colliders(rng, chain):
    assert marks(chain) == {"a-b", "b-c"}
    a, b, e, f = rng.normal(size=(4, 400))
    assert marks({"a": a, "b": b, "c": a + b + e, "d": a + b + e + f}) == {"a>c", "b>c", "c>d"}


def test_a_dependence_that_no_fit_explains_is_undecided(rng):
    angle, (a, e, f) = rng.uniform(0, 2 * np.pi, 600), rng.normal(size=(3, 600))
    assert marks({"x": np.cos(angle) + e / 20, "y": np.sin(angle) + f / 20}) == {"x-y"}
    assert marks({"a": a, "y": np.exp(a / 2) * e, "f": f}) == {"a-y"}


def test_a_weak_link_is_unstable(rng):
    a, b, e = np.linalg.qr(rng.normal(size=(400, 3)))[0].T
    graph = kiko_graph({"a": a, "b": b, "y": a + 0.17 * b + e}, tiers=[["a", "b"], ["y"]], rng=0)
    stability = graph.table.set_index("x").stability
    assert stability["b"] < 0.7
    assert stability["a"] == 1


def test_knowledge_orients_links_and_what_follows(chain):
    assert marks(chain, required=[("a", "b")]) == {"a>b", "b>c"}
    assert marks(chain, forbidden=[("b", "c")], tiers=[["b"], ["a"]]) == {"c>b", "b>a"}
    assert marks(chain, tiers=[["c"], [], ["b"], ["a"]]) == {"c>b", "b>a"}
    assert marks(chain, required=pd.DataFrame({"cause": ["c"], "effect": ["b"]})) == {"c>b", "b>a"}
    edges = kiko_graph(chain, forbidden=[("a", "b"), ("b", "a")], rng=0).edges
    assert {"a", "b"} not in map(set, edges)


def test_a_required_link_stays_and_shows_its_lack_of_support(rng, chain):
    graph = kiko_graph(chain.assign(d=rng.normal(size=400)), required=[("d", "a")], rng=0)
    link = graph.table.set_index(["x", "y"]).loc["d", "a"]
    assert (link.direction, link.qvalue > 0.05, link.stability < 0.3) == ("x->y", True, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required": [("a", "b")], "forbidden": [("a", "b")]}, "'a' -> 'b' is both"),
        ({"required": [("a", "b"), ("b", "c"), ("c", "a")]}, "cycle: 'a' -> 'b' -> 'c' -> 'a'"),
        ({"required": [("c", "b"), ("b", "a")], "tiers": [["a"], ["c"]]}, "contradicts tiers"),
        ({"tiers": [["a"], ["b", "a"]]}, "'a' is in two tiers"),
        ({"tiers": ["a", "b"]}, "list of lists"),
        ({"tiers": {("a",), ("b",)}}, "no order"),
        ({"required": ("a", "b")}, "list of .cause, effect. pairs"),
        ({"required": [{"a", "b"}]}, "list of .cause, effect. pairs"),
        ({"forbidden": [("a", "a")]}, "two different columns"),
        ({"forbidden": [("a", "z")]}, "forbidden names 'z'"),
        ({"tiers": [["a"]], "method": "published"}, "takes no"),
        ({"variant": "deep"}, "variant"),
    ],
)
def test_bad_options(chain, options, message):
    with pytest.raises(ValueError, match=message):
        kiko_graph(chain, **options)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (np.r_[np.inf, 1:400], "infinite"),
        (np.r_[np.nan, np.ones(399)], "is constant"),
        (np.r_[:5, np.full(395, np.nan)], "has 5 values"),
        (pd.Categorical(np.arange(400) % 250), "has 250 categories"),
    ],
)
def test_bad_columns(chain, column, message):
    with pytest.raises(ValueError, match=f"column 'd' of table .*{message}"):
        kiko_graph(chain.assign(d=column))


def test_tests_use_the_rows_that_they_can(chain):
    holed = chain.mask(np.arange(400)[:, None] % 5 == [0, 1, 2])
    assert marks(holed) == {"a-b", "b-c"}
    holed = holed.assign(early=np.r_[:20, [np.nan] * 380], late=np.r_[[np.nan] * 380, :20])
    assert marks(holed) == {"a-b", "b-c"}  # though no row is complete
    with pytest.raises(ValueError, match="has missing values"):
        kiko_graph(holed, nan_policy="raise")


def test_values_that_are_missing_where_their_cause_is_large(chain):
    edges = kiko_graph(chain.assign(b=chain.b.where(chain.a < 0.5)), rng=0).edges
    assert sorted(map(sorted, edges)) == [["a", "b"], ["b", "c"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", [{}, {"categories": 1}, {"missing": 0.1}, {"categories": 0, "tied": 0.5}], ids=str
)
def test_networks_of_any_columns(kind):
    tables = (mixed_network(seed, nodes=7, **kind) for seed in range(6))
    counts = [graphs.counts(graphs.by_kiko(table), true) for table, true in tables]
    right, links, true, aimed, arrows = np.sum(counts, axis=0)
    assert min(right / links, right / true, aimed / arrows) > 0.85


def test_a_category_of_many_levels_explains_a_pair(rng):
    site = rng.integers(50, size=600)
    a, b = rng.normal(size=50)[site] + rng.normal(size=(2, 600))
    edges = kiko_graph({"a": a, "b": b, "s": pd.Categorical(site)}, rng=0).edges
    assert sorted(map(sorted, edges)) == [["a", "s"], ["b", "s"]]


def test_a_near_copy_does_not_take_its_sources_effect(rng):
    a, (e, f) = rng.uniform(-1, 1, 600), rng.normal(size=(2, 600))
    copy = a + 0.01 * e
    graph = kiko_graph({"a": a, "b": copy, "y": copy + f}, tiers=[["a"], ["b"], ["y"]], rng=0)
    assert graph.edges == [("a", "b"), ("a", "y")]


def test_the_picture_shows_the_doubt():
    rows = [("a", "b", "x->y", 0.01, 1.0), ("b", "c", "undecided", 0.04, 0.35)]
    table = pd.DataFrame(rows, columns=["x", "y", "direction", "qvalue", "stability"])
    (axes,) = pf.plots.graph(pf.causal.Graph([*"abc"], [("a", "b"), ("b", "c")], table)).axes
    sure, doubtful = axes.patches
    assert (sure.get_linestyle(), doubtful.get_linestyle()) == ("-", "--")
    assert doubtful.get_alpha() < sure.get_alpha()
    assert {text.get_text() for text in axes.texts} == {"a", "b", "c", "35%"}


@pytest.mark.slow
def test_cement_is_linked_to_strength(data):
    assert "cement>strength" in marks(pd.read_csv(data / "uci/concrete.csv"))


@pytest.mark.slow
@pytest.mark.usefixtures("data")
def test_known_graphs():
    counts = {name: graphs.on_known_graph("`kiko_graph`", name) for name in graphs.KNOWN}
    assert not graphs.misses(counts)
