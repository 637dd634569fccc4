"""The public measures."""

import pytest
from scipy import stats

import phsic_fast as pf
from phsic_fast import reference

from .helpers import assert_same, parabola


def test_single_measures_are_the_fields_of_dependence(rng):
    x, y = parabola(rng, 60)
    result = pf.dependence(x, y)
    assert pf.phsic(x, y) == result.phsic
    assert pf.hsic(x, y) == result.hsic
    assert pf.hsic(x, y, unbiased=True) == result.unbiased
    assert pf.shsic(x, y) == result.shsic
    expected = reference.measures(reference.gram(x), reference.gram(y), alpha=0.1)["shsic"]
    assert pf.shsic(x, y, alpha=0.1) == pytest.approx(expected)


@pytest.mark.parametrize(("m", "columns"), [(50, 1), (30_000, 1), (100, 3), (1500, 3)])
def test_order_units_and_threads_change_nothing(rng, m, columns):
    x = rng.normal(size=(m, columns))
    y, order = x**2 + rng.normal(size=x.shape), rng.permutation(m)
    expected = pf.dependence(x, y, n_jobs=1)
    assert pf.dependence(x, y, n_jobs=3) == expected
    assert_same(pf.dependence(y, x), expected)
    assert_same(pf.dependence(x[order], y[order]), expected)
    assert_same(pf.dependence(3.7 * x - 11, y / 1e5), expected)


def test_pure_subtracts_the_mean_over_pairings(rng):
    x, y = parabola(rng, 30)
    result = pf.dependence(x, y)
    exact = result.hsic - result.null_mean * 29 / 30
    assert pf.pure(pf.hsic, x, y, rng=0) == pytest.approx(exact, abs=0.05 * result.null_mean)
    assert pf.pure(pf.hsic, x, y, rng=0) == pf.pure(pf.hsic, x, y, rng=0)
    assert pf.pure(stats.pearsonr, x, x, rng=0) == pytest.approx(1, abs=0.03)
