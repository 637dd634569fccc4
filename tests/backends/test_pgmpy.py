"""The conditional test inside pgmpy."""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pgmpy.base import DAG
from pgmpy.causal_discovery import PC
from pgmpy.metrics import FisherC
from sklearn.base import clone

import phsic_fast as pf
from phsic_fast import backends
from phsic_fast.backends.pgmpy import PHSIC

EDGES = {("dose", "level"), ("site", "level"), ("level", "alarm")}


@pytest.fixture
def table(rng):
    """The level is monotone neither in the dose nor in the order of the sites."""
    dose, noise, more = rng.normal(size=(3, 400))
    site = rng.integers(3, size=400)
    level = np.abs(dose) + np.array([0, 1, 0])[site] + 0.3 * noise
    alarm = level + 0.4 * more > 1.1
    labels = np.array(["east", "north", "west"])[site]
    return pd.DataFrame({"dose": dose, "site": labels, "level": level, "alarm": alarm})


def edges(test, table, **options):
    return set(PC(ci_test=test, show_progress=False, **options).fit(table).causal_graph_.edges)


@pytest.mark.parametrize(
    "options", [{}, {"variant": "stable"}, {"orient_rule": "pvalue"}, {"orient_rule": "effect"}]
)
def test_pc_on_numbers_and_categories(table, options):
    assert edges(PHSIC(table), table, **options) == EDGES


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_older_pc(table):
    from pgmpy.estimators import PC

    graph = PC(table).estimate(ci_test=PHSIC(table), n_jobs=1, show_progress=False)
    assert set(graph.edges) == EDGES


@pytest.mark.parametrize(
    ("x", "y", "z"),
    [("dose", "site", []), ("site", "dose", ["level"]), ("alarm", "dose", ["site", "level"])],
)
def test_each_test_is_conditional_test_on_its_complete_rows(table, rng, x, y, z):
    table = table.astype({"alarm": "boolean", "site": "category"}).mask(rng.random((400, 4)) < 0.05)
    expected = pf.conditional_test(table[x], table[y], table[z], nan_policy="omit")
    test = backends.pgmpy.PHSIC(table)
    size, pvalue = test.run_test(x, y, z)
    assert pvalue == test.p_value_ == pytest.approx(expected.pvalue, rel=1e-9)
    assert size == test.statistic_ == test.effect_size_
    assert size**2 == pytest.approx(max(expected.strength, 0))
    assert test(x, y, z, significance_level=pvalue)
    assert not test(x, y, z, significance_level=np.nextafter(pvalue, 2))


def test_pc_with_missing_values(table, rng):
    table = table.mask(rng.random(table.shape) < 0.05)
    assert edges(PHSIC(table), table.notna()) == EDGES


def test_threads_get_their_own_answers(table):
    class Yielding(PHSIC):
        def __setattr__(self, name, value):
            super().__setattr__(name, value)
            time.sleep(1e-4)  # so that another thread runs

    test, pairs = Yielding(table), [("dose", "site"), ("dose", "level")] * 2
    with ThreadPoolExecutor(len(pairs)) as pool:
        answers = list(pool.map(lambda pair: {test(*pair) for _ in range(20)}, pairs))
    assert answers == [{True}, {False}] * 2


def test_copies_work(table):
    model = PC(ci_test=PHSIC(table, n_jobs=1), show_progress=False).fit(table)
    for copy in (pickle.loads(pickle.dumps(model)), clone(model)):
        assert copy.ci_test.n_jobs == 1
        assert set(copy.fit(table).causal_graph_.edges) == EDGES


def test_the_hosts_checks_of_a_graph(table):
    check = FisherC(ci_test=PHSIC(table), show_progress=False)
    wrong = EDGES - {("site", "level")} | {("level", "site")}
    assert check.evaluate(table, DAG(EDGES)) > 0.01 > check.evaluate(table, DAG(wrong))


def test_a_constant_is_independent_of_all(table):
    test = PHSIC(table.assign(one=1.0))
    assert test.run_test("one", "level", []) == test.run_test("one", "level", ["dose"]) == (0, 1)
    assert test.run_test("dose", "level", ["one"]) == test.run_test("dose", "level", [])


def test_bad_input_is_named(table):
    with pytest.raises(ValueError, match=r"no column 'Dose'\. Did you mean 'dose'"):
        PHSIC(table)("Dose", "level")
    with pytest.raises(ValueError, match="Z must be a list"):
        PHSIC(table)("dose", "level", "site")
    with pytest.raises(ValueError, match="columns 'dose', 'level' have 5"):
        PHSIC(table.assign(dose=table.dose[:5]))("dose", "level")
    with pytest.raises(ValueError, match="column 'dose' of data has an infinite value"):
        PHSIC(table.assign(dose=np.inf))
    with pytest.warns(UserWarning, match="column 'mg' determines column 'dose'"):
        PHSIC(table.assign(mg=1000 * table.dose))("dose", "level", ["mg"])


@pytest.mark.slow
def test_pc_on_a_published_mixed_network(data):
    table = pd.read_csv(data / "graphs/bn_mixed.csv")[:2000]
    truth = set(map(frozenset, pd.read_csv(data / "graphs/bn_mixed_edges.csv").to_numpy()))
    with pytest.warns(UserWarning, match="column '[DG]' determines column 'A'"):
        links = set(map(frozenset, edges(PHSIC(table), table)))
    assert set(map(frozenset, ["BE", "DE", "DG", "EG", "FG"])) <= links <= truth
