"""Variables of two columns on many rows, and the spectrum of any number of columns."""

import numpy as np
import pytest

import phsic_fast as pf
from phsic_fast import reference
from phsic_fast.engine import planner
from phsic_fast.engine.gram import median, subspace
from phsic_fast.engine.routes.planar import Planar
from phsic_fast.engine.routes.whole import Direct
from phsic_fast.engine.summarise import summarise
from phsic_fast.inputs.variables import to_variable
from phsic_fast.runtime.workers import Workers

from ..helpers import KINDS, assert_matches_reference

MAPS = {
    "normal": lambda rng, m: rng.normal(size=(m, 2)),
    "square": lambda rng, m: 1e6 + rng.random((m, 2)) * [1, 1e3],
    "grid": lambda rng, m: rng.integers(12, size=(m, 2)) * 1.0,
    "towns": lambda rng, m: (
        rng.normal(size=(9, 2))[rng.integers(9, size=m)] + rng.normal(size=(m, 2)) / 30
    ),
    "corners": lambda rng, m: rng.integers(2, size=(m, 2)) * np.array([1.0, 0.3]),
    "ring": lambda rng, m: np.sin(rng.uniform(0, 7, (m, 1)) + np.array([0, 1.5])),
    "mostly zeros": lambda rng, m: rng.random((m, 2)) * (rng.random((m, 1)) < 0.2),
    "one constant": lambda rng, m: rng.normal(size=(m, 2)) * [1, 0],
}


@pytest.fixture
def planar(monkeypatch):
    """Take that route however few the rows, and list the pairs that it gives up on."""
    given_up, original = [], Direct.cross_one
    monkeypatch.setattr(planner, "_route_alone", lambda *_: Planar())
    monkeypatch.setattr(Direct, "cross_one", lambda *a: given_up.append(1) or original(*a))
    return given_up


@pytest.mark.parametrize("kind", MAPS)
def test_two_planes_match_the_reference(rng, planar, kind):
    x = MAPS[kind](rng, 1700)
    y = rng.random((1700, 2)) + np.sin(3 * x[:, :1] / x[:, 0].std()) / 20
    assert_matches_reference(x, y)
    assert not planar


@pytest.mark.parametrize("kind", KINDS)
def test_a_plane_and_a_scalar_match_the_reference(rng, planar, kind):
    x, y = rng.random((900, 2)), KINDS[kind](rng, 900)
    x[:, 0] += (y > np.median(y)) / 10
    assert_matches_reference(x, y)
    assert_matches_reference(y, x)
    assert_matches_reference(x, np.arange(900) % 7, kernel_y=pf.Delta())
    assert not planar


@pytest.mark.parametrize("kind", ["normal", "grid", "towns", "mostly zeros"])
@pytest.mark.slow
def test_the_pvalue_of_two_planes(rng, planar, kind):
    x = MAPS[kind](rng, 1700)
    y = rng.random((1700, 2)) + x / x.std() / 30
    expected = reference.default_log_pvalue([(reference.gram(x), reference.gram(y))])
    assert pf.independence_test(x, y).log_pvalue == pytest.approx(expected, rel=2e-3, abs=2e-3)
    assert not planar


@pytest.mark.parametrize("bandwidth", [0.05, 100.0])
def test_a_plane_that_features_cannot_hold_goes_entry_by_entry(rng, planar, bandwidth):
    x, y = rng.normal(size=(2, 600, 2))
    assert_matches_reference(x, y, pf.Gaussian(bandwidth), pf.Gaussian(2.0))
    assert planar


def test_many_rows_of_two_columns_never_visit_every_pair(rng, monkeypatch):
    monkeypatch.setattr(Direct, "cross_one", None)
    x = rng.random((30_000, 2))
    x[0] = 40
    result = pf.independence_test(x, x[:, ::-1] ** 2 + rng.random(x.shape) * 9)
    assert result.pvalue < 1e-10
    assert pf.dependence(x, x).strength == pytest.approx(1, abs=1e-10)


@pytest.mark.parametrize("kind", MAPS)
def test_the_median_on_a_plane_is_exact(rng, kind):
    points = MAPS[kind](rng, 3333)
    expected = reference.median_distance(points)
    assert median.median_distance(points, Workers()) == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("m", [400, 900])
@pytest.mark.parametrize("columns", [2, 5, 12, 50])
@pytest.mark.parametrize("kernel", [pf.Gaussian(), pf.Laplace(), pf.Linear()], ids=repr)
def test_leading_eigenvalues_even_where_many_are_alike(rng, m, columns, kernel):
    x = rng.normal(size=(m, columns))
    variable = to_variable(x, kernel, abs(x).max())
    summary = summarise(variable, True, Workers())
    a = reference.centre(reference.gram(x, kernel)) / variable.unit
    a0 = reference.trace_free(a) / summary["norm"]
    largest = np.linalg.eigvalsh(a)[-1]
    assert summary["spectrum"][0] * summary["norm"] == pytest.approx(largest, 3e-3)
    assert summary["trace_cubed"] == pytest.approx(np.vdot(a0 @ a0, a0), 0.03)


@pytest.mark.parametrize(("columns", "spared"), [(5, "_multiply"), (7, "_iterate")])
def test_a_few_columns_take_at_most_one_pass_for_their_spectrum(rng, monkeypatch, columns, spared):
    monkeypatch.setattr(subspace, spared, None)
    x, y = rng.normal(size=(2, 1200, columns))
    order = rng.permutation(1200)
    shuffled = pf.independence_test(x[order], (y + x / 5)[order]).log_pvalue
    assert pf.independence_test(x, y + x / 5).log_pvalue == pytest.approx(shuffled, 1e-9)
