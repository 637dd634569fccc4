"""The conditional test."""

import itertools
import warnings
from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import phsic_fast as pf
from bench.simulations import covariates
from bench.simulations.mechanisms import conditional_triple, diamond
from phsic_fast.null.moments import log_weighted_chi2_tail

from .helpers import KINDS, assert_same


def rejections(shape, rows, given, runs):
    triples = (
        conditional_triple(np.random.default_rng(seed), rows, shape, given) for seed in range(runs)
    )
    return np.mean([pf.conditional_test(*triple).pvalue < 0.05 for triple in triples])


@pytest.mark.parametrize("given", [1, 2])
@pytest.mark.slow
def test_size_and_power(given):
    assert (rejections("fork", 200, given, 100) + rejections("chain", 200, given, 100)) / 2 <= 0.08
    assert rejections("direct link", 200, given, 50) > 0.5


def test_a_fork_is_explained_and_a_collider_is_opened(rng):
    z, a, b = rng.normal(size=(3, 3000))
    x, y = np.sin(2 * z) + 0.3 * a, z**2 + 0.3 * b
    assert pf.independence_test(x, y).pvalue < 1e-20
    assert pf.conditional_test(x, y, z).pvalue > 0.01
    result = pf.conditional_test(a, b, a * b + 0.3 * z)
    assert -np.inf < result.log_pvalue < -20
    assert result.statistic > 0 < result.strength <= 1
    assert result.n == 3000


KINKED = {
    "median": lambda a, b, c: np.median([a, -b, c], axis=0),
    "largest of sums": lambda a, b, c: np.max([a + b, b - c, c - a], axis=0),
    "switch": lambda a, b, c: np.where(a > 0.3, b, -c),
    "switch between two limits": lambda a, b, c: np.where(abs(a) > 0.7, b, c),
}


def rejections_beside(shape, link, runs):
    found = 0
    for seed in range(runs):
        *z, e, f = np.random.default_rng(seed).normal(size=(5, 600))
        signal = 3 * KINKED[shape](*z)
        found += (
            pf.conditional_test(signal + e, signal + f + link * e, np.transpose(z)).pvalue < 0.05
        )
    return found


@pytest.mark.filterwarnings("ignore:.*too few to fit")
@pytest.mark.parametrize("shape", KINKED)
@pytest.mark.slow
def test_a_weak_link_is_found_beneath_kinks_and_switches(shape):
    assert rejections_beside(shape, 0.25, 10) >= 7


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*too few to fit")
def test_kinks_and_switches_are_not_dependence():
    assert 3 <= sum(rejections_beside(shape, 0.0, 60) for shape in KINKED) <= 20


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


def test_a_determined_variable_is_named(rng):
    y, z = rng.normal(size=(2, 100))
    for x in (2 * z, z**2, z > 0):
        with pytest.warns(UserWarning, match="z determines x") as caught:
            assert pf.conditional_test(x, z + y, z).pvalue == 1
        assert caught[0].filename == __file__
        with pytest.warns(UserWarning, match="z determines y"):
            assert pf.conditional_test(z + y, x, z).pvalue == 1
    # The other column of x still has something to say.
    assert pf.conditional_test(np.c_[2 * z, y], z + y**2, z).pvalue < 0.01


def pvalues(draw, runs):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        triples = (draw(np.random.default_rng(seed)) for seed in range(runs))
        return np.array([pf.conditional_test(*triple).pvalue for triple in triples])


def assert_nearly_uniform(ps, most):
    """Take [case, run]. All cases together are held closely, and each alone within chance."""
    assert 0.015 < (ps < 0.05).mean() < most
    assert (ps < 0.05).sum(axis=1).max() <= stats.binom.isf(0.005, ps.shape[1], 0.05)
    assert 0.35 < np.median(ps) < 0.6


@pytest.mark.slow
def test_a_shared_signal_is_not_dependence():
    # The validation page shows that a dense function of ten columns needs more rows.
    rows = {"neural network, 10 columns": 1000}
    cases = covariates.SIGNALS | covariates.NOISES
    draws = (partial(covariates.simulated, case, m=rows.get(case, 400)) for case in cases)
    ps = np.array([pvalues(draw, 40) for draw in draws])
    assert_nearly_uniform(ps, 0.055)
    assert ps.min() > 1e-4


@pytest.mark.parametrize(
    ("case", "slope"),
    [("linear, 12 columns", 0.25), ("exclusive or", 0.25), ("weekdays", 0.25), ("counts", 0.5)],
)
def test_a_weak_link_is_found_beneath_a_shared_signal(case, slope):
    def linked(rng):
        x, y, z = covariates.simulated(case, rng, 400)
        return x, y + slope * x, z

    assert (pvalues(linked, 12) < 0.05).sum() >= 9


@pytest.mark.slow
def test_the_confounders(data):
    cases = covariates.confounders()

    def draw(case, rng):
        pair, z = cases["draw"](case, rng, 300)
        return *pair.T, z

    ps = np.array([pvalues(partial(draw, case), 14) for case in cases["CASES"]])
    assert (ps < 0.05).mean() < 0.08
    assert (ps < 0.05).sum(axis=1).max() <= 3


@pytest.mark.slow
def test_jumps_in_few_rows_of_many_columns_are_not_dependence(data):
    cases = ["gated slopes", "disc", "five trees", "bands of a sum", "median"]
    draws = (partial(covariates.on_real_covariates, "ozone", case) for case in cases)
    assert_nearly_uniform(np.array([pvalues(draw, 40) for draw in draws]), 0.08)


def test_a_dependence_whose_sign_follows_z(rng):
    z, x, noise = rng.normal(size=(3, 1000))
    assert pf.conditional_test(x, np.sign(z) * x + 2 * noise, z).pvalue < 1e-4


def test_a_signal_too_fine_for_the_rows_gives_a_warning_and_no_tiny_p():
    for seed in range(3):
        rng = np.random.default_rng(seed)
        with pytest.warns(UserWarning, match="1,000 rows are too few"):
            result = pf.conditional_test(
                *covariates.simulated("fine Gaussian process, 3 columns", rng, 1000)
            )
        assert result.pvalue > 0.05


def test_more_columns_than_rows(rng):
    x, z = rng.normal(size=30), rng.normal(size=(30, 50))
    with pytest.warns(UserWarning, match="30 rows are too few"):
        assert pf.conditional_test(x, x, z).pvalue == 1


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(25))
def test_any_mix_of_columns_gives_one_answer_in_any_order_and_units(seed):
    rng = np.random.default_rng(seed)
    m = int(rng.choice([6, 12, 40, 250]))
    kinds = [KINDS[name] for name in ("normal", "lognormal", "cauchy", "tied", "zeros")]

    def table(columns):
        numbers = {k: kinds[rng.integers(5)](rng, m) for k in range(columns)}
        labels = {"label": rng.choice(list("abc"), m)} if rng.random() < 0.4 else {}
        return pd.DataFrame(numbers | labels)

    def in_other_units(frame):
        return frame.apply(lambda c: 32 - 1.8 * c if c.dtype == float else c)

    x, y, z = table(rng.integers(1, 3)), table(1), table(rng.choice([1, 2, 7]))
    y[0] += np.tanh(z[0])
    order, expected = rng.permutation(m), pf.conditional_test(x, y, z)
    assert 0 < expected.pvalue <= 1
    assert_same(pf.conditional_test(x.iloc[order], y.iloc[order], z.iloc[order]), expected)
    result = pf.conditional_test(*map(in_other_units, (y, x, z)))
    assert asdict(result) == pytest.approx(asdict(expected), rel=1e-3, abs=1e-9)


def cusp(rng):
    """Polynomials of rising degree nearly repeat the terms that the fit already has."""
    a, b, c, _ = diamond(rng, 700).values()
    return b, c, a


def factorial(rng):
    """All its covariates are uncorrelated, and many rows are equally far apart."""
    z = np.array(2 * list(itertools.product([0.0, 1.0], repeat=8)))
    x, noise = rng.normal(size=(2, len(z)))
    return *(3 * z[:, 0] * z[:, 7] + [x, noise + 0.2 * x]), z


def repeated_rows(rng):
    z = rng.normal(size=(101, 3)).repeat(3, axis=0)
    x, noise = rng.normal(size=(2, len(z)))
    return *(3 * np.sin(z.sum(axis=1)) + [x, noise + 0.3 * x]), z


ROUNDING_CASES = {draw.__name__: draw for draw in (cusp, factorial, repeated_rows)} | {
    case: partial(covariates.simulated, case, m=400)
    for case in ("random walk", "weekdays", "cells of integers", "sine of a sum")
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case", ROUNDING_CASES)
@pytest.mark.slow
def test_the_last_digits_do_not_steer_the_fit(case):
    """Processors differ by less than these factors, which keep every tie."""
    for seed in range(7):
        triple = ROUNDING_CASES[case](np.random.default_rng(seed))
        first, *others = (
            pf.conditional_test(*(factor * values for values in triple)).log_pvalue
            for factor in (1, 1 + 3e-14, 1 - 7e-14)
        )
        assert others == pytest.approx([first, first], rel=1e-4, abs=1e-4)


@pytest.mark.slow
def test_threads_change_nothing(rng):
    x, y, z = conditional_triple(rng, 60_000, "direct link", 2)
    assert pf.conditional_test(x, y, z, n_jobs=1) == pf.conditional_test(x, y, z, n_jobs=3)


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


def test_the_tail_matches_chi_square():
    assert log_weighted_chi2_tail(90.0, np.full(6, 3.0)) == pytest.approx(
        stats.chi2.logsf(30, 6), abs=0.02
    )
