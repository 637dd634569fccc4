"""The conditional test."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import phsic_fast as pf
from bench.mechanisms import conditional_triple
from phsic_fast.engine.pvalues import log_weighted_chi2_tail
from phsic_fast.lowrank.ridge import Smoother

from .helpers import assert_same


def rejections(shape, rows, given, runs):
    triples = (
        conditional_triple(np.random.default_rng(seed), rows, shape, given) for seed in range(runs)
    )
    return np.mean([pf.conditional_test(*triple).pvalue < 0.05 for triple in triples])


@pytest.mark.parametrize("given", [1, 2])
def test_size_and_power(given):
    assert (rejections("fork", 200, given, 100) + rejections("chain", 200, given, 100)) / 2 <= 0.08
    assert rejections("direct link", 200, given, 50) > 0.5


def test_a_fork_is_explained_and_a_collider_is_opened(rng):
    z, a, b = rng.normal(size=(3, 3000))
    x, y = np.sin(2 * z) + 0.3 * a, z**2 + 0.3 * b
    assert pf.independence_test(x, y).pvalue < 1e-20
    assert pf.conditional_test(x, y, z).pvalue > 0.01
    found = pf.conditional_test(a, b, a * b + 0.3 * z)
    assert -np.inf < found.log_pvalue < -20
    assert found.statistic > 0 < found.strength <= 1
    assert found.n == 3000


def test_order_and_units_change_nothing(rng):
    x, y, z = conditional_triple(rng, 300, "direct link", 2)
    order, expected = rng.permutation(300), pf.conditional_test(x, y, z)
    assert pf.conditional_test(x[order], y[order], z[order]) == expected
    assert_same(pf.conditional_test(y * 1e9, x + 50, z * [1e-9, 3]), expected, rel=1e-4)


def test_categories_on_any_side(rng):
    z, a, b = rng.normal(size=(3, 600))
    site = rng.choice(["north", "south", "west"], 600)
    x, y = z + 2 * (site == "west") + a, z - 2 * (site == "west") + b
    both = pd.DataFrame({"z": z, "site": site})
    assert pf.conditional_test(x, y, z).pvalue < 1e-4
    assert pf.conditional_test(x, y, site).pvalue < 1e-4
    assert pf.conditional_test(x, y, both).pvalue > 0.01
    assert pf.conditional_test(x > 1, np.where(y > 0, "up", "down"), both).pvalue > 0.01
    assert pf.conditional_test(site, y, z).pvalue < 1e-4


def test_nothing_to_condition_on_or_to_test(rng):
    x, y, z = rng.normal(size=(3, 100))
    for empty in (None, np.empty((100, 0)), np.ones(100)):
        assert_same(pf.conditional_test(x, y, empty), pf.independence_test(x, y))
    assert pf.conditional_test(0 * x, y, z).pvalue == 1
    assert pf.conditional_test(2 * z, z + y, z).pvalue == 1


def test_bad_input(rng):
    x, y, z = rng.normal(size=(3, 300))
    with pytest.raises(ValueError, match="same length"):
        pf.conditional_test(x, y, z[1:])
    with pytest.raises(ValueError, match="300 categories, and the limit is 200"):
        pf.conditional_test(x, y, z.astype(str))
    z[0] = np.nan
    with pytest.raises(ValueError, match="z has missing values"):
        pf.conditional_test(x, y, z)
    assert pf.conditional_test(x, y, z, nan_policy="omit") == pf.conditional_test(
        x[1:], y[1:], z[1:]
    )


def test_the_smoother_leaves_only_the_noise(rng):
    z, noise = rng.normal(size=(2, 1000, 1))
    left, freedom = Smoother(z, z).residuals(np.hstack([np.sin(3 * z) + noise / 10, noise]))
    assert np.std(left[:, :1] - noise / 10) < 0.03
    assert freedom[1] < 4 < freedom[0]


def test_the_tail_matches_chi_square():
    assert log_weighted_chi2_tail(90.0, np.full(6, 3.0)) == pytest.approx(
        stats.chi2.logsf(30, 6), abs=0.02
    )
