"""Networks and their modules."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import phsic_fast as pf
from bench.samples import factor_table, tcga


@pytest.mark.parametrize(
    ("sizes", "unrelated", "cut"),
    [
        ([30], 0, {"fdr": 0.05}),
        ([50, 25, 10, 4], 0, {"fdr": 0.05}),
        ([15] * 6, 80, {"fdr": 0.05}),
        ([10] * 8, 20, {"per_column": 10}),
        ([8] * 5, 0, {}),
        pytest.param([300, 100, 30, 10, 10], 50, {"fdr": 0.05}, marks=pytest.mark.slow),
        pytest.param([300], 0, {"fdr": 0.05}, marks=pytest.mark.slow),
        pytest.param([150, 150, 10], 0, {"fdr": 0.01}, marks=pytest.mark.slow),
    ],
)
def test_modules_are_the_hidden_factors(rng, sizes, unrelated, cut):
    table, factors = factor_table(rng, 400, sizes, unrelated)
    modules = dict(pf.network(pf.screen(table, **cut)).nodes("module"))
    assert set(modules) >= set(range(sum(sizes)))
    assert adjusted_rand_score(factors[list(modules)], list(modules.values())) > 0.9
    assert (np.diff(np.bincount(list(modules.values()))) <= 0).all()


def modules_in(table):
    return pd.Series(dict(pf.network(pf.screen(table, fdr=0.05)).nodes("module")))


@pytest.mark.parametrize("sizes", [[25, 25], [40, 20, 10]])
def test_a_shared_trend_does_not_join_modules(rng, sizes):
    factors = np.repeat(range(len(sizes)), sizes)
    hidden = rng.normal(size=(300, 1)) + rng.normal(size=(300, len(sizes)))
    modules = modules_in(hidden[:, factors] + rng.normal(size=(300, len(factors))))
    assert adjusted_rand_score(factors[modules.index], modules) == 1


def test_a_hub_is_the_member_nearest_its_factor(rng):
    noises = np.where(np.arange(12) == 7, 0.1, 1.0) * rng.normal(size=(200, 12))
    graph = pf.network(pf.screen(rng.normal(size=(200, 1)) + noises, fdr=0.05))
    connectivity = dict(graph.nodes("connectivity"))
    assert max(connectivity, key=connectivity.get) == 7
    assert connectivity[7] == pytest.approx(sum(edge["weight"] ** 2 for edge in graph[7].values()))


@pytest.mark.slow
def test_tumours_have_several_modules_on_which_halves_agree(rng, data):
    table = tcga()
    whole, *halves = (
        modules_in(table.iloc[rows])
        for rows in (slice(None), *np.array_split(rng.permutation(len(table)), 2))
    )
    for modules in (whole, *halves):
        sizes = modules.value_counts()
        assert (sizes >= 10).sum() >= 5
        assert sizes.max() <= table.shape[1] / 2
    assert adjusted_rand_score(*pd.concat(halves, axis=1).dropna().T.to_numpy()) > 0.45


def test_edges_carry_their_rows_and_the_result_repeats(rng):
    table = (
        pd.DataFrame(factor_table(rng, 60, [5, 5])[0])
        .add_prefix("v")
        .assign(k=["a", "b", "c"] * 20)
    )
    pairs = pf.screen(table, top=None)
    graph = pf.network(pairs)
    for row in pairs.to_dict("records"):
        x, y = row.pop("x"), row.pop("y")
        expected = {key: value for key, value in row.items() if value == value}
        assert graph[x][y] == expected | {"weight": row["association"]}
    modules = [module for _, module in graph.nodes("module")]
    assert (graph.number_of_edges(), modules.count(graph.nodes["k"]["module"])) == (55, 1)
    assert dict(pf.network(pairs).nodes("module")) == dict(graph.nodes("module"))


def test_two_tables_may_use_the_same_names(rng):
    left = rng.normal(size=(80, 2))
    graph = pf.network(pf.screen(left, left + 0.2 * rng.normal(size=(80, 2)), fdr=1e-6))
    assert sorted(graph.edges) == [(0, "0 (other)"), (1, "1 (other)")]


def test_plain_lists_of_pairs():
    assert not pf.network(pd.DataFrame({"x": [], "y": []}))
    graph = pf.network(pd.DataFrame({"x": ["a", "b", ("c", 1)], "y": ["b", "d", "e"]}))
    assert dict(graph.nodes("module")) == {"a": 0, "b": 0, "d": 0, ("c", 1): 1, "e": 1}
    with pytest.raises(ValueError, match="columns x and y"):
        pf.network(pd.DataFrame(np.eye(2)))
