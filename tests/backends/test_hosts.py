"""`accelerate`, inside the real hosts."""

import importlib
import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from joblib import Parallel, delayed
from sklearn.linear_model import LinearRegression

import phsic_fast as pf
from phsic_fast import backends
from phsic_fast.backends import hooks

from ..helpers import KINDS, parabola, run_python

# The hosts do not install on every Python that we support.
lingam = pytest.importorskip("lingam")
kci = pytest.importorskip("causallearn.utils.KCI.KCI")
BUNDLED = "causallearn.search.FCMBased.lingam"


@pytest.fixture
def engine_calls(monkeypatch):
    calls, original = [], hooks.sum_squared_products
    monkeypatch.setattr(
        hooks, "sum_squared_products", lambda *args: calls.append(1) or original(*args)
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


def assert_same_answer(answer, expected):
    assert answer[0] == pytest.approx(expected[0], rel=1e-9)
    assert answer[1] == pytest.approx(expected[1], rel=1e-6, abs=1e-13)


@pytest.mark.parametrize("name", ["lingam.hsic", f"{BUNDLED}.hsic"])
def test_lingams_test_gives_its_own_answer(rng, engine_calls, name):
    host = importlib.import_module(name)
    for x, y in pairs(rng):
        with backends.accelerate():
            answer = host.hsic_test_gamma(x, Y=y[:, 0])
        assert_same_answer(answer, host.hsic_test_gamma(x, y))
    assert len(engine_calls) == 5


def test_cam_uvs_test_gives_its_own_answer(rng, engine_calls):
    host, (x, y) = importlib.import_module(f"{BUNDLED}.hsic2"), rng.normal(size=(2, 150, 1))
    with backends.accelerate():
        answer = host.hsic_gam(X=x, Y=y, mode="pvalue")
    np.testing.assert_allclose(
        answer, host.hsic_gam(X=x, Y=y, mode="pvalue"), rtol=1e-6, strict=True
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
            answer = kci.KCI_UInd(**options).compute_pvalue(x, data_y=y)
        assert_same_answer(answer[::-1], expected[::-1])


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
    hosts = {"lingam", "causallearn", "sklearn", "pgmpy", "tigramite"}
    assert run_python(code % hosts) == "set()\n"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["RESIT", "RCD", "BottomUpParceLiNGAM"])
@pytest.mark.slow
def test_lingams_models_find_the_same_graph(data, engine_calls, name):
    cells = pd.read_csv(data / "sachs/sachs.csv").to_numpy()[:853, :6]
    make = partial(lingam.RESIT, LinearRegression()) if name == "RESIT" else getattr(lingam, name)
    expected = make().fit(cells)
    with backends.accelerate():
        fitted = make().fit(cells)
    assert engine_calls
    assert repr(getattr(fitted, "causal_order_", None)) == repr(
        getattr(expected, "causal_order_", None)
    )
    np.testing.assert_array_equal(fitted.adjacency_matrix_, expected.adjacency_matrix_)


@pytest.mark.parametrize("options", [{}, {"backend": "loky"}, {"prefer": "threads"}])
@pytest.mark.slow
def test_joblib_workers_give_the_calibrated_answers(rng, options):
    x, y = parabola(rng, 50)
    theirs, ours = lingam.hsic.hsic_test_gamma(x, y)[1], pf.independence_test(x, y).pvalue

    def run(**more):
        tests = [lingam.hsic.hsic_test_gamma, lambda *xy: lingam.resit.hsic_test_gamma(*xy)]
        answers = Parallel(2, **options, **more)(delayed(test)(x, y) for test in tests)
        return [pvalue for _, pvalue in answers]

    with backends.accelerate(calibrated=True):
        assert run() == run(return_as="generator") == [ours, ours]
    assert run() == [theirs, theirs]
