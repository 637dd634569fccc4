"""The compiled law and its bounds, against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from phsic_fast.null.views import ANY_LAG
from phsic_fast.views.adjustment import Adjustment
from phsic_fast.views.clearing import Clearing
from phsic_fast.views.floors import bound_pairs
from phsic_fast.views.innovations import innovations
from phsic_fast.views.pairs import compare
from phsic_fast.views.timeline import Timeline

from bench.series_kinds import KINDS
from phsic_fast.engine.variable import Variable
from phsic_fast.kernels import Gaussian
from phsic_fast.null.moments import log_weighted_chi2_tail
from phsic_fast.regression.basis import Basis
from phsic_fast.runtime.workers import Workers

WORKERS = Workers(1)


def views_of(table, bounds, lags=0):
    adjustment = Adjustment(np.array(bounds), Timeline(np.array(bounds), None), lags)
    variables = [Variable(Gaussian.form, own.copy(), by_median=True) for own in table.T]
    return adjustment.views(variables), adjustment


def plain_log_pvalue(view, lags):
    """Bartlett's formula term by term, for the two complete variables of a view."""
    f, g = (view.features[start:stop].astype(float) for start, stop in view.ranges)
    n = f.shape[1]
    terms = {
        h: np.einsum(
            "it,jt->ijt", f[:, max(-h, 0) : n - max(h, 0)], g[:, max(h, 0) : n + min(h, 0)]
        )
        for h in range(-lags, lags + 1)
    }
    lag = max(terms, key=lambda h: np.square(terms[h].sum(axis=2)).sum())
    a, b = (np.array([np.correlate(own, own, "full")[n - 1 :] for own in side]) for side in (f, g))
    h = np.arange(1, n)
    extra = (a[:, 1:] * 2 * (1 + 2 * h / n) / np.maximum(n - h, n / 4)) @ b[:, 1:].T
    sizes, (u, v) = np.outer(a[:, 0], b[:, 0]), view.present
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
    views, adjustment = views_of(table, [0, 250], lags)
    found = compare(views, views, np.array([[0, 1]]), adjustment, WORKERS)
    log_pvalue, lag = min(plain_log_pvalue(view, lags) for view in views[:2])
    expected = min(log_pvalue + np.log(2 * (2 * lags + 1)), 0)
    assert views.has_memory.all()
    assert found.log_pvalue[0] == pytest.approx(expected, rel=0.01, abs=0.01)
    assert found.lag[0] == lag


@given(st.integers(0, 999), st.sampled_from(list(KINDS)), st.integers(0, 2), st.booleans())
def test_floors_are_below_every_pvalue(seed, kind, lags, is_awkward):
    rng = np.random.default_rng(seed)
    table = KINDS[kind](rng, (120, 8))
    table[:, ::2] += seed % 4 * table[:, 1::2]
    table[rng.random(table.shape) < 0.2 * is_awkward] = np.nan
    views, adjustment = views_of(table, [0, 30, 120] if is_awkward else [0, 120], lags)
    pairs = np.argwhere(np.ones((8, 8)))
    found = compare(views, views, pairs, adjustment, WORKERS)
    floors = bound_pairs(views, views, adjustment, False, WORKERS)
    assert (floors.log_pvalues.min(axis=0).ravel() <= found.log_pvalue).all()
    hints = floors.lags.reshape(len(floors.lags), -1)
    hinted = compare(views, views, pairs, adjustment, WORKERS, hints)
    np.testing.assert_array_equal(hinted[:2], found[:2])
    assert lags or not (hints == ANY_LAG).any()


def test_lagged_sums_stay_within_groups(rng):
    bounds, values = np.array([0, 6, 13, 40, 47]), rng.normal(size=(2, 47))
    parts = np.split(values, bounds[1:-1], axis=1)
    expected = [[np.correlate(own, own, "full")[len(own) - 1 :] for own in part] for part in parts]
    np.testing.assert_allclose(
        Timeline(bounds, None).lagged_sums(values), np.hstack(expected), atol=1e-12
    )


@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_innovations_recover_the_shocks(rng, scale):
    shocks, series = rng.normal(size=2000), np.zeros(2000)
    for t in range(2, 2000):
        series[t] = 1.7 * series[t - 1] - 0.7 * series[t - 2] + shocks[t] + 0.3
    timeline = Timeline(np.array([0, 2000]), None)
    found, of_a_line = innovations(np.array([series, np.arange(2000)]) * scale, timeline)
    assert np.corrcoef(found[2:], shocks[2:])[0, 1] > 0.99
    assert not of_a_line[1:].any()


@pytest.mark.parametrize("missing", [slice(0), slice(None, None, 9), slice(100)])
def test_a_column_with_gaps_is_fitted_on_its_own_rows(rng, missing):
    functions, present = np.linspace(-1, 1, 200) ** np.arange(5)[:, None], np.ones(200, bool)
    present[missing] = False
    values = rng.normal(size=200) * present
    basis = Basis(np.zeros(200, np.int64), WORKERS).with_functions(functions[1:])
    fit = np.linalg.lstsq(functions.T[present], values[present])[0] @ functions
    found = Clearing(basis).residuals(values[None], present[None])[0]
    np.testing.assert_allclose(found, (values - fit) * present, atol=1e-5)
