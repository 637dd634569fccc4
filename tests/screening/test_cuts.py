"""`fdr=` and `per_column=` list what an exhaustive screen would, and finish few other pairs."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.signal import lfilter

import phsic_fast as pf
from phsic_fast.runtime import limits
from phsic_fast.screening import listing
from phsic_fast.screening.options import RANKINGS

from ..helpers import GAPS, assert_cut_equals_exhaustive, mixed_table, rngs

pytestmark = pytest.mark.filterwarnings("ignore:(Left out|Skipped)")
CUTS = [{"fdr": 0.05}, {"per_column": 2}, {"fdr": 0.2, "per_column": 1}]


def sparse_table(rng, m, p):
    """Columns of many kinds, of which few are related."""
    table = mixed_table(rng, m, p)
    table[:, p // 3 :] = rng.permuted(table[:, p // 3 :], axis=0)
    table[:, -8:] = rng.normal(size=(m, 1)) + np.linspace(0.1, 1, 8) * rng.normal(size=(m, 8))
    return rng.permutation(table, axis=1)


def check(*tables, cuts=CUTS, **options):
    every = pf.screen(*tables, top=None, **options)
    return [
        assert_cut_equals_exhaustive(every, pf.screen(*tables, **cut, **options), **cut)
        for cut in cuts
    ]


@pytest.mark.parametrize("by", RANKINGS)
@pytest.mark.parametrize("option", ["plain", "other", "all"])
def test_cuts_equal_the_exhaustive_list(rng, pruned_products, by, option):
    table = pd.DataFrame(sparse_table(rng, 120, 100))
    table[100], table[101] = table[0] > 1, table[2].mask(table[4] > 1)
    table[102], table[103] = table[1], rng.choice(list("abc"), 120)
    options = {"groups": rng.choice(2, 120), "multiscale": True} if option == "all" else {}
    tables = (table.iloc[:, :50], table.iloc[:, 50:]) if option == "other" else (table,)
    assert all(check(*tables, by=by, **options))
    assert pruned_products


@pytest.mark.parametrize("gaps", GAPS)
@pytest.mark.parametrize("groups", [None, np.arange(140) // 60])
@pytest.mark.slow
def test_cuts_with_gaps(rng, pruned_products, gaps, groups):
    table = sparse_table(rng, 140, 50)
    table[GAPS[gaps](rng, table)] = np.nan
    assert all(check(table, groups=groups))
    assert pruned_products


@pytest.mark.parametrize("by", ["pvalue", "association", "nonmonotone"])
@pytest.mark.parametrize("option", ["time", "lags", "given"])
@pytest.mark.slow
def test_cuts_of_series_and_under_covariates(rng, by, option):
    table = pd.DataFrame(sparse_table(rng, 100, 20 if option == "lags" else 45))
    table.iloc[:, ::2] = lfilter([1], [1, -0.6], table.iloc[:, ::2], axis=0)
    table = table.add_prefix("v").assign(t=np.arange(100.0))
    options = {"time": {"time": "t"}, "lags": {"time": "t", "lags": 2}, "given": {"given": "t"}}
    assert all(check(table, by=by, **options[option]))


@pytest.mark.parametrize("target", [0, [0, 1]])
def test_cuts_against_a_target(rng, target):
    assert check(mixed_table(rng, 60, 700), target=target)[1] == 700 - np.size(target)


@settings(max_examples=15)
@given(
    rng=rngs,
    m=st.sampled_from([7, 30, 200]),
    p=st.sampled_from([2, 9, 80]),
    fdr=st.sampled_from([1e-300, 1e-4, 0.1, 0.6, 1]),
    each=st.sampled_from([1, 3, 100]),
)
def test_cuts_of_any_size(rng, m, p, fdr, each):
    table = rng.normal(size=(m, p)) + rng.normal(size=(m, 1)) * (rng.random(p) < 0.3)
    table = table.round(rng.choice([0, 9]))  # so that many pairs may tie
    table[:2] = [[-1], [1]]
    check(table, cuts=[{"fdr": fdr}, {"per_column": each}])


@pytest.mark.parametrize("options", [{}, {"given": np.arange(150.0)}])
def test_many_weak_pairs_are_found_though_the_guess_saw_none(rng, monkeypatch, capsys, options):
    table = rng.normal(size=(150, 200)) + 0.55 * rng.normal(size=(150, 1))
    monkeypatch.setattr(listing, "_share_listed", lambda *_: 0.0)
    every = pf.screen(table, top=None, **options)
    found = pf.screen(table, fdr=0.05, progress=True, **options)
    assert assert_cut_equals_exhaustive(every, found, 0.05) > 2000
    assert "Testing more pairs" in capsys.readouterr().err
    expected = stats.false_discovery_control(every.pvalue)
    np.testing.assert_allclose(found.qvalue, expected[expected <= 0.05])


@pytest.mark.parametrize("gaps", [0.0, 0.01])
@pytest.mark.parametrize("cut", [{"fdr": 0.05}, {"per_column": 1}])
@pytest.mark.slow
def test_most_pairs_are_never_scored(rng, scored, gaps, cut):
    table = rng.normal(size=(600, 400))
    table[:, :10] += table[:, 10:20]
    table[rng.random(table.shape) < gaps] = np.nan
    found = pf.screen(table, **cut)
    assert {(k, k + 10) for k in range(10)} <= set(zip(found.x, found.y, strict=True))
    assert 10 <= sum(scored) < 0.15 * found.attrs["n_pairs"]


def test_distinct_thins_the_cut(rng):
    table = sparse_table(rng, 200, 30)
    table[:, 1] = table[:, 0] + 1e-3 * rng.normal(size=200)
    found = pf.screen(table, fdr=0.05, distinct=True)
    every = pf.screen(table, top=None, distinct=True)
    assert assert_cut_equals_exhaustive(every, found, 0.05) < len(pf.screen(table, fdr=0.05))


def test_a_list_too_long_for_memory_is_refused_before_the_screen(rng, monkeypatch):
    monkeypatch.setattr(limits, "_memory", lambda: 5e7)
    noise, planned, plan = rng.normal(size=(40, 1000)), [], listing.prepare_tiles
    monkeypatch.setattr(listing, "prepare_tiles", lambda *a: planned.append(a[1].pairs) or plan(*a))
    with pytest.raises(ValueError, match=r"Listing about 4.* smaller fdr, or else per_column or"):
        pf.screen(noise + 3 * rng.normal(size=(40, 1)), fdr=0.05)
    with pytest.raises(ValueError, match="smaller per_column"):
        pf.screen(noise, per_column=400)
    assert max(planned) < 5000
    assert len(pf.screen(noise, fdr=0.05)) < 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *[({"fdr": bad}, "fdr must be") for bad in (0, 5, -0.1, np.nan, True, "0.05")],
        *[({"per_column": bad}, "per_column must be") for bad in (0, 1.5, True)],
        ({"fdr": 0.05, "top": 1000}, "fdr takes the place of top"),
        ({"per_column": 2, "top": 5}, "per_column takes the place of top"),
    ],
)
def test_bad_cuts(options, message):
    with pytest.raises(ValueError, match=message):
        pf.screen(np.eye(9), **options)
