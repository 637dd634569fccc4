"""The conditional test inside causal-learn and DoWhy."""

import importlib

import numpy as np
import pandas as pd
import pytest

import phsic_fast as pf
from phsic_fast import backends, conditional

pytest.importorskip("causallearn")


def collider_table(rng, m=500):
    a, b, noise, more = rng.normal(size=(4, m))
    c = np.tanh(2 * a) + np.abs(b) + 0.3 * noise
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": np.sin(c) + 0.3 * more})


@pytest.mark.slow
def test_pc_with_the_registered_test(rng):
    from causallearn.search.ConstraintBased.PC import pc

    backends.register()
    graph = pc(collider_table(rng).to_numpy(), 0.001, "phsic", show_progress=False).G
    assert sorted(map(str, graph.get_graph_edges())) == ["X1 --> X3", "X2 --> X3", "X3 --> X4"]


def registered_test(data, **options):
    backends.register()
    return importlib.import_module("causallearn.utils.cit").CIT(data, "phsic", **options)


def test_the_registered_test_reuses_z_and_equals_single_calls(rng, monkeypatch):
    data = np.column_stack([collider_table(rng), rng.poisson(2, 500)])
    calls = [(0, 1, [2]), (0, 3, [2]), (0, 1, [4]), (3, 1, [2]), (2, 3, [4]), (0, 2, [])]
    expected = [pf.conditional_test(data[:, x], data[:, y], data[:, z]).pvalue for x, y, z in calls]
    made, original = [], conditional.Covariates
    monkeypatch.setattr(conditional, "Covariates", lambda *args: made.append(1) or original(*args))
    test = registered_test(data)
    assert [test(*call) for call in calls] == pytest.approx(expected, rel=1e-9)
    assert len(made) == 2


@pytest.mark.slow
def test_the_registered_test_takes_lists_of_columns(rng):
    data = collider_table(rng).to_numpy()
    test = registered_test(data)
    assert test([1, 0], [3], [2]) == pf.conditional_test(data[:, :2], data[:, 3], data[:, 2]).pvalue
    assert test([0, 1], 3) == pf.independence_test(data[:, :2], data[:, 3]).pvalue
    with pytest.raises(ValueError, match="column 2 cannot be both"):
        test([0, 2], 3, [2])


@pytest.mark.parametrize("mvpc", [False, True])
def test_pc_uses_the_complete_rows_of_each_test(rng, mvpc):
    from causallearn.search.ConstraintBased.PC import pc

    a, b, noise, more = rng.normal(size=(4, 600))
    data = np.c_[a, b, a + b + noise, a + b + noise + more]  # mvpc rechecks with Fisher's z
    data[rng.random(data.shape) < 0.05] = np.nan
    expected = pf.conditional_test(data[:, 0], data[:, 3], data[:, 2], nan_policy="omit").pvalue
    assert registered_test(data)(0, 3, [2]) == expected
    assert backends.pvalue(data[:, 0], data[:, 3], data[:, 2]) == expected
    adjacency = pc(data, 0.001, "phsic", mvpc=mvpc, show_progress=False).G.graph
    assert np.argwhere(np.triu(adjacency)).tolist() == [[0, 2], [1, 2], [2, 3]]
    data[5:, 0] = np.nan
    with pytest.raises(ValueError, match="at least 6 complete rows, and columns 0, 1 have"):
        registered_test(data)(0, 1)


def test_a_cache_file_never_answers_for_another_test_or_table(rng, tmp_path):
    from causallearn.utils.cit import CIT

    data, path = collider_table(rng).to_numpy(), str(tmp_path / "cache.json")
    changed = data.copy()
    changed[10:-10, 2] = rng.normal(size=480)  # the host sees only the first and last rows

    def run(test):
        test.SAVE_CACHE_CYCLE_SECONDS = -1
        pvalue = test(1, 2)
        test.save_to_local_cache()
        return pvalue

    fisher = run(CIT(data, "fisherz", cache_path=path))
    for table in (data, changed):
        assert run(registered_test(table, cache_path=path)) == backends.pvalue(*table.T[1:3])
    assert run(CIT(data, "fisherz", cache_path=path)) == fisher


def test_pc_warns_when_one_column_determines_another(rng):
    from causallearn.search.ConstraintBased.PC import pc

    backends.register()
    x, noise = rng.normal(size=(2, 200))
    with pytest.warns(UserWarning, match="column [01] determines column [01]"):
        pc(np.c_[x, 2.54 * x, x + noise], 0.05, "phsic", show_progress=False)


@pytest.mark.filterwarnings("ignore")
def test_dowhy_accepts_the_true_graph_only(rng):
    gcm, nx = pytest.importorskip("dowhy.gcm"), pytest.importorskip("networkx")
    table = collider_table(rng)
    table["a"] = pd.cut(table.a, [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"]).astype(object)
    tests = dict.fromkeys(["independence_test", "conditional_independence_test"], backends.pvalue)
    verdicts = [
        gcm.refute_causal_structure(nx.DiGraph(map(tuple, edges)), table, **tests)[0].name
        for edges in (["ac", "bc", "cd"], ["ac", "cb", "cd"])
    ]
    assert verdicts == ["NOT_REJECTED", "REJECTED"]
