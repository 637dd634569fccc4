"""The backends, inside the real hosts."""

import importlib
import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_selection import SelectFdr, SelectKBest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import phsic_fast as pf
from phsic_fast import backends, conditional
from phsic_fast.backends import lingam as lingam_backend

from .helpers import KINDS, parabola, run_python

# The hosts do not install on every Python that we support.
lingam = pytest.importorskip("lingam")
kci = pytest.importorskip("causallearn.utils.KCI.KCI")
BUNDLED = "causallearn.search.FCMBased.lingam"


@pytest.fixture
def engine_calls(monkeypatch):
    calls, original = [], lingam_backend.sum_squared_products
    monkeypatch.setattr(
        lingam_backend, "sum_squared_products", lambda *args: calls.append(1) or original(*args)
    )
    return calls


def pairs(rng):
    for m, columns, kind in [
        (8, 1, "normal"),
        (90, 1, "tied"),
        (150, 3, "lognormal"),
        (500, 1, "normal"),
        (1100, 2, "zeros"),
    ]:
        x = KINDS[kind](rng, m * columns).reshape(m, columns)
        yield x, np.sin(x[:, :1]) + np.sqrt(m) / 5 * rng.normal(size=(m, 1))


def assert_same_answer(found, expected):
    assert found[0] == pytest.approx(expected[0], rel=1e-9)
    assert found[1] == pytest.approx(expected[1], rel=1e-6, abs=1e-13)


@pytest.mark.parametrize("name", ["lingam.hsic", f"{BUNDLED}.hsic"])
def test_lingams_test_gives_its_own_answer(rng, engine_calls, name):
    host = importlib.import_module(name)
    for x, y in pairs(rng):
        with backends.accelerate():
            found = host.hsic_test_gamma(x, Y=y[:, 0])
        assert_same_answer(found, host.hsic_test_gamma(x, y))
    assert len(engine_calls) == 5


def test_cam_uvs_test_gives_its_own_answer(rng, engine_calls):
    host, (x, y) = importlib.import_module(f"{BUNDLED}.hsic2"), rng.normal(size=(2, 150, 1))
    with backends.accelerate():
        found = host.hsic_gam(X=x, Y=y, mode="pvalue")
    np.testing.assert_allclose(
        found, host.hsic_gam(X=x, Y=y, mode="pvalue"), rtol=1e-6, strict=True
    )
    assert engine_calls


@pytest.mark.parametrize(
    "options", [{}, {"est_width": "median"}, {"est_width": "manual", "kwidthx": 0.5, "kwidthy": 2}]
)
def test_kci_gives_its_own_answer(rng, monkeypatch, options):
    for x, y in pairs(rng):
        np.random.seed(0)
        expected = kci.KCI_UInd(**options).compute_pvalue(x, y)
        np.random.seed(0)
        with backends.accelerate(), monkeypatch.context() as patch:
            patch.delattr(kci.KCI_UInd, "kernel_matrix")  # so the host cannot answer
            found = kci.KCI_UInd(**options).compute_pvalue(x, data_y=y)
        assert_same_answer(found[::-1], expected[::-1])


def test_other_options_and_bad_input_go_to_the_host(rng):
    x, y = (side[:, None] for side in parabola(rng, 60))
    gappy = np.where(x > 1, np.nan, x)
    calls = [
        lambda: lingam.hsic.hsic_test_gamma(x, y, "scott"),
        lambda: lingam.hsic.hsic_test_gamma(gappy, y),
        lambda: lingam.hsic.hsic_test_gamma(0 * x, y),
        lambda: lingam.hsic.hsic_test_gamma(x + 1e9, y),
        lambda: lingam.hsic.hsic_test_gamma(x.astype(np.float32), y),
        lambda: lingam.hsic.hsic_test_gamma(x[:5], y[:5]),
        lambda: lingam.hsic.hsic_test_gamma(x, y[1:]),
        lambda: lingam.hsic.hsic_test_gamma(list(x), y),
        lambda: lingam.hsic.hsic_test_gamma(x),
        lambda: kci.KCI_UInd(kernelX="Linear").compute_pvalue(x, y),
        lambda: kci.KCI_UInd(est_width="manual").compute_pvalue(x, y),
        lambda: kci.KCI_UInd().compute_pvalue(gappy, y),
    ]

    def outcome(call):
        try:
            with warnings.catch_warnings(action="ignore"):
                return repr(call())
        except Exception as error:
            return repr(error)

    with backends.accelerate():
        inside = list(map(outcome, calls))
    assert inside == list(map(outcome, calls))


def test_blocks_nest_and_restore_even_on_error(rng):
    x, y = parabola(rng, 50)
    originals = lingam.resit.hsic_test_gamma, kci.KCI_UInd.compute_pvalue
    theirs, ours = originals[0](x, y)[1], pf.independence_test(x, y).pvalue

    def fail_inside():
        with backends.accelerate(calibrated=True):
            assert lingam.resit.hsic_test_gamma(x, y)[1] == ours
            assert kci.KCI_UInd().compute_pvalue(x[:, None], y[:, None])[0] == ours
            raise KeyError

    with backends.accelerate():
        kept = lingam.resit.hsic_test_gamma
        with pytest.raises(KeyError):
            fail_inside()
        assert kept is lingam.resit.hsic_test_gamma is not originals[0]
        assert kept(x, y)[1] == pytest.approx(theirs)
    assert (lingam.resit.hsic_test_gamma, kci.KCI_UInd.compute_pvalue) == originals
    assert kept(x, y)[1] == theirs


def test_a_module_imported_inside_the_block_is_restored(monkeypatch):
    name = "causallearn.search.HiddenCausal.GIN.GIN"
    monkeypatch.delitem(sys.modules, name, raising=False)
    with backends.accelerate():
        module = importlib.import_module(name)
    assert module.hsic_test_gamma is sys.modules[f"{BUNDLED}.hsic"].hsic_test_gamma
    assert not hasattr(module.hsic_test_gamma, "__wrapped__")


def test_a_missing_hook_is_an_error_and_changes_nothing(monkeypatch):
    original = lingam.hsic.hsic_test_gamma
    monkeypatch.delattr(kci.KCI_UInd, "compute_pvalue")
    with (
        pytest.raises(ImportError, match=r"cannot hook .*KCI_UInd.compute_pvalue"),
        backends.accelerate(),
    ):
        pass
    assert lingam.hsic.hsic_test_gamma is original


def test_hosts_are_imported_only_when_used():
    code = "import sys, phsic_fast.backends; print(set(sys.modules) & %r)"
    assert run_python(code % {"lingam", "causallearn", "sklearn"}) == "set()\n"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["RESIT", "RCD", "BottomUpParceLiNGAM"])
def test_lingams_models_find_the_same_graph(data, engine_calls, name):
    cells = pd.read_csv(data / "sachs/sachs.csv").to_numpy()[:853, :6]
    make = partial(lingam.RESIT, LinearRegression()) if name == "RESIT" else getattr(lingam, name)
    expected = make().fit(cells)
    with backends.accelerate():
        found = make().fit(cells)
    assert engine_calls
    assert repr(getattr(found, "causal_order_", None)) == repr(
        getattr(expected, "causal_order_", None)
    )
    np.testing.assert_array_equal(found.adjacency_matrix_, expected.adjacency_matrix_)


def collider_table(rng, m=500):
    a, b, noise, more = rng.normal(size=(4, m))
    c = np.tanh(2 * a) + np.abs(b) + 0.3 * noise
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": np.sin(c) + 0.3 * more})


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
    found = pc(data, 0.001, "phsic", mvpc=mvpc, show_progress=False).G.graph
    assert np.argwhere(np.triu(found)).tolist() == [[0, 2], [1, 2], [2, 3]]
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
        found = test(1, 2)
        test.save_to_local_cache()
        return found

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


def test_score_func_equals_single_tests(rng):
    X = rng.poisson(1, (80, 5)) * 1.0
    X[:, 3] = 7
    labels = (X[:, 1] + rng.integers(2, size=80)).astype(int) % 3
    for y, options, kernel in [
        (labels, {}, None),
        (labels, {"classes": True}, pf.Delta()),
        (labels.astype(str), {}, None),
    ]:
        singles = [pf.independence_test(column, y, kernel_y=kernel) for column in X.T]
        for table in (X, sparse.csr_matrix(X), pd.DataFrame(X, range(1, 81), list("abcde"))):
            scores, pvalues = backends.score_func(table, pd.Series(y), **options)
            np.testing.assert_allclose(scores, [one.strength for one in singles], atol=1e-9)
            np.testing.assert_allclose(pvalues, [one.pvalue for one in singles], rtol=1e-6)
    np.testing.assert_array_equal(backends.score_func(X, np.ones(80)), [[0] * 5, [1] * 5])


def test_score_func_in_a_parallel_search(rng):
    X = rng.normal(size=(200, 20))
    y = (X[:, 4] + 0.3 * rng.normal(size=200) > 0).astype(int)
    assert SelectFdr(backends.score_func).fit(X, X[:, 7] ** 2).get_support(
        indices=True
    ).tolist() == [7]
    model = make_pipeline(
        SelectKBest(partial(backends.score_func, classes=True)), LogisticRegression()
    )
    search = GridSearchCV(
        model, {"selectkbest__k": [1, 5]}, cv=2, n_jobs=2, error_score="raise"
    ).fit(X, y)
    assert search.best_estimator_[0].get_support()[4]
    assert search.best_score_ > 0.8
