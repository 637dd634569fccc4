"""The weighted χ² test and its bounds, against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.simulations.series_kinds import KINDS
from phsic_fast.null.moments import log_weighted_chi2_tail
from phsic_fast.pairs.pairing import Goal
from phsic_fast.pairs.weighted import WeightedChiSquare
from phsic_fast.pairs.weighted_bounds import bound_component
from phsic_fast.regression.basis import Basis
from phsic_fast.rows.residuals import Residualiser
from phsic_fast.rows.series.innovations import innovations, tamed
from phsic_fast.rows.series.timeline import Timeline
from phsic_fast.runtime.workers import Workers

from ..helpers import whole_tile

WORKERS = Workers(1)


def as_one_wave(sums, row):
    """Lengthen a row until its feature's season, lined up with itself, has a χ² of 1.2."""
    n, first, season, level = len(sums), min((sums[1] / sums[0]) ** 2, 0.99), 0.0, 0.0
    for period in range(1, n // 4 + 1):
        lags = np.array([lag for lag in range(n // 4, n // 2 + 1) if lag % period == 0])
        squares, pairs = n * sums[lags].sum() / (n - lags).sum(), (n - lags).sum()
        level = max(squares, 0) if period == 1 else level
        squares -= level
        if squares > 3 * sums[0] * np.sqrt((1 + first) / (1 - first) / pairs):
            season = max(season, squares)
    return row * max(season / np.sqrt(1.2 * row @ row), 1)


def plain_log_pvalue(features, lags):
    """Bartlett's formula term by term, for the two complete variables of a set."""
    f, g = (features.features[start:stop].astype(float) for start, stop in features.ranges)
    n = f.shape[1]
    terms = {
        h: np.einsum(
            "it,jt->ijt", f[:, max(-h, 0) : n - max(h, 0)], g[:, max(h, 0) : n + min(h, 0)]
        )
        for h in range(-lags, lags + 1)
    }
    lag = max(terms, key=lambda h: np.square(terms[h].sum(axis=2)).sum())
    a, b = (
        np.array([np.correlate(series, series, "full")[n - 1 :] for series in side])
        for side in (f, g)
    )
    h = np.arange(1, n)
    roots = np.sqrt(2 * (1 + 2 * h / n) / np.maximum(n - h, n / 4))
    left, right = ([as_one_wave(one, one[1:] * roots) for one in side] for side in (a, b))
    extra = np.array(left) @ np.array(right).T
    sizes, (u, v) = np.outer(a[:, 0], b[:, 0]), features.present
    shared = np.correlate(v, u, "full")[n - 1 + lag]
    spread = np.maximum(
        shared * n / u.sum() / v.sum(), n * np.square(terms[lag]).sum(axis=2) / sizes
    )
    weights = (sizes / (n - 1) + extra.clip(0)) * spread
    return log_weighted_chi2_tail(np.square(terms[lag].sum(axis=2)).sum(), weights.ravel()), lag


@given(
    st.integers(0, 999), st.sampled_from(["AR 0.9", "Random walk", "Weekends"]), st.integers(0, 3)
)
def test_equals_the_plain_formula(seed, kind, lags):
    table = KINDS[kind](np.random.default_rng(seed), (250, 2))
    table[2:, 1] += seed % 3 * table[:-2, 0] / 4
    tile = whole_tile(table, time=True, lags=lags)
    found = WeightedChiSquare(tile.pairing(False)).score(np.array([0]), np.array([1]), WORKERS)
    log_pvalue, lag = min(plain_log_pvalue(features, lags) for features in tile.x.feature_sets[:2])
    expected = min(log_pvalue + np.log(2 * (2 * lags + 1)), 0)
    assert tile.x.feature_sets.are_autocorrelated.all()
    assert found.log_pvalue[0] == pytest.approx(expected, rel=0.01, abs=0.01)
    assert found.lag[0] == lag


@pytest.mark.filterwarnings("ignore:(Left out|.*too few to fit)")
@given(st.integers(0, 999), st.sampled_from(list(KINDS)), st.integers(0, 2), st.integers(0, 3))
def test_no_key_is_below_its_bound(seed, kind, lags, extras):
    rng, (is_awkward, is_given) = (
        np.random.default_rng(seed),
        (extras & k > 0 for k in (1, 2)),
    )
    table = KINDS[kind](rng, (120, 10))
    table[:, ::2] += seed % 4 * table[:, 1::2]
    table[rng.random(table.shape) < 0.2 * is_awkward] = np.nan
    rows = {"groups": np.arange(120) < 30 if is_awkward else None, "time": True, "lags": lags}
    tile = whole_tile(table, given=rng.random(120) if is_given else None, **rows)
    i, j = np.indices((len(tile.x.columns),) * 2).reshape(2, -1)
    found = WeightedChiSquare(tile.pairing(False)).score(i, j, WORKERS)
    keys = {"pvalue": found.log_pvalue, "strength": -found.strength, "phsic": -found.phsic}
    for by in list(keys)[: 3 if is_given else 1]:
        test = WeightedChiSquare(tile.pairing(False))
        if bounds := test.bound(Goal(by, np.inf), WORKERS):
            assert bounds.reaches(keys[by].reshape(len(tile.x.columns), -1)).all()
            np.testing.assert_array_equal(test.score(i, j, WORKERS), found)


@pytest.mark.parametrize("rows", [60, 5000])  # in 8 bits, and in 16
def test_rounded_products_bound_the_statistic_closely(rng, rows):
    table = rng.normal(size=(rows, 12))
    table[:, 6:] += table[:, :6]
    pairing = whole_tile(table, given=rng.random(rows)).pairing(False)
    levels = pairing.x.feature_sets.levels
    features = [levels.features[slice(*ends)].astype(float) for ends in levels.ranges]
    exact = np.array([[np.linalg.norm(f @ g.T) for g in features] for f in features])
    excess = np.sqrt(bound_component(levels, levels, pairing, WORKERS).statistic) - exact
    assert 0 <= excess.min() <= excess.max() < 0.3 / np.sqrt(rows)


@pytest.mark.parametrize("shared", [20, 100, 300])
def test_bounds_hold_where_two_columns_have_gaps_in_different_rows(rng, shared):
    table = rng.normal(size=(1000, 10))
    table[:, 5:] += np.linspace(0.5, 3, 5) * table[:, :5]
    table[500 + shared // 2 :, :5] = table[: 500 - shared // 2, 5:] = np.nan
    pairing = whole_tile(table, given=rng.random(1000)).pairing(False)
    found = WeightedChiSquare(pairing).score(*np.indices((10, 10)).reshape(2, -1), WORKERS)
    bounds = WeightedChiSquare(pairing).bound(Goal("pvalue", np.inf), WORKERS)
    assert bounds.reaches(found.log_pvalue.reshape(10, 10)).all()


@pytest.mark.parametrize("options", [{"time": True}, {"lags": 3}, {"given": np.arange(400) % 37}])
def test_bounds_rule_out_most_unrelated_pairs(rng, options):
    table = rng.normal(size=(400, 30))
    table = table if "given" in options else table.cumsum(axis=0)
    test = WeightedChiSquare(whole_tile(table, **options).pairing(False))
    reaches = test.bound(Goal("pvalue", np.inf), WORKERS).reaches(np.log(1e-4))
    assert reaches.diagonal().all()
    assert reaches[np.triu_indices(30, 1)].mean() < 0.1


def test_lagged_sums_stay_within_groups(rng):
    bounds, values = np.array([0, 6, 13, 40, 47]), rng.normal(size=(2, 47))
    parts = np.split(values, bounds[1:-1], axis=1)
    expected = [
        [np.correlate(series, series, "full")[len(series) - 1 :] for series in part]
        for part in parts
    ]
    np.testing.assert_allclose(
        Timeline(bounds, None).lagged_sums(values), np.hstack(expected), atol=1e-12
    )


@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_innovations_recover_the_shocks(rng, scale):
    shocks, series = rng.normal(size=2000), np.zeros(2000)
    for t in range(2, 2000):
        series[t] = 1.7 * series[t - 1] - 0.7 * series[t - 2] + shocks[t] + 0.3
    timeline = Timeline(np.array([0, 2000]), None)
    found, of_a_line = innovations(tamed(np.array([series, np.arange(2000)]) * scale), timeline)
    assert np.corrcoef(found[2:], shocks[2:])[0, 1] > 0.99
    assert not of_a_line[1:].any()


@pytest.mark.parametrize("missing", [slice(0), slice(None, None, 9), slice(100)])
def test_a_column_with_gaps_is_fitted_on_its_own_rows(rng, missing):
    functions, present = np.linspace(-1, 1, 200) ** np.arange(5)[:, None], np.ones(200, bool)
    present[missing] = False
    values = rng.normal(size=200) * present
    basis = Basis(np.zeros(200, np.int64), WORKERS).with_functions(functions[1:])
    fit = np.linalg.lstsq(functions.T[present], values[present])[0] @ functions
    found = Residualiser(basis).residuals(values[None], present[None])[0]
    np.testing.assert_allclose(found, (values - fit) * present, atol=1e-5)
