"""A pruned screen lists what an exhaustive one does, because its bounds hold."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from phsic_fast.engine.sketch.knots import BUNDLED, COARSE, FINE
from phsic_fast.screening.crossing import Complete
from phsic_fast.screening.design import Request
from phsic_fast.screening.gaps import Gappy

import phsic_fast as pf
from phsic_fast.null.exchangeable import Exchangeable
from phsic_fast.null.score import pool
from phsic_fast.runtime.workers import Workers
from phsic_fast.screening import bounds
from phsic_fast.screening.arrange import arrange
from phsic_fast.screening.blocks import Needs, summarise_block

from ..helpers import GAPS, mixed_table, rngs

WORKERS = Workers()


class Rough(Needs):
    def factoring(self, rows, narrowing=1):
        return "rough"


def crossing_of(table, groups=None, kernel=None):
    """Pair every column with every other, itself included."""
    data = arrange(table, None, None, Request(groups), kernel, False, Workers()).table
    columns, needs = np.arange(data.size), Rough(1.0, for_pvalues=True, pruning=True)
    block = summarise_block(data, columns, columns, needs, WORKERS)
    return (Gappy if data.has_gaps.any() else Complete)(block, block, (0, 0), False)


def bounds_of(crossing, *fineness):
    nothing = np.zeros(crossing.shape)
    return bounds.bound(crossing, crossing.tiles, nothing, bounds.Fineness(*fineness), WORKERS)


def every_pair(crossing):
    return crossing.finish(*np.indices(crossing.shape).reshape(2, -1), True, WORKERS)


def assert_pruned_equals_exhaustive(*tables, top=20, **options):
    found = pf.screen(*tables, top=top, **options)
    expected = pf.screen(*tables, top=None, **options)[:top]
    assert found.attrs == expected.attrs
    assert (found.pop("qvalue") >= expected.pop("qvalue") * (1 - 1e-9)).all()
    pd.testing.assert_frame_equal(found, expected, rtol=1e-7)


@pytest.mark.parametrize("by", ["pvalue", "strength", "phsic", "nonmonotone"])
@pytest.mark.parametrize("option", ["plain", "groups", "multiscale", "distinct", "other", "all"])
def test_pruned_equals_exhaustive(rng, pruned_products, by, option):
    table = pd.DataFrame(mixed_table(rng, 150, 130))
    table[130], table[131] = table[0] > 1, table[2].mask(table[4] > 1)
    choices = {"groups": rng.choice(2, 150), "multiscale": True, "distinct": True}
    options = {name: value for name, value in choices.items() if option in (name, "all")}
    tables = (table.iloc[:, :60], table.iloc[:, 60:]) if option == "other" else (table,)
    assert_pruned_equals_exhaustive(*tables, by=by, **options)
    assert pruned_products


@pytest.mark.filterwarnings("ignore:(Left out|Skipped)")
@pytest.mark.parametrize("by", ["pvalue", "strength", "phsic", "nonmonotone"])
@pytest.mark.parametrize("gaps", GAPS)
@pytest.mark.parametrize("options", [{}, {"groups": np.arange(160) // 70, "multiscale": True}])
def test_pruned_equals_exhaustive_with_gaps(rng, pruned_products, by, gaps, options):
    table = mixed_table(rng, 160, 44)
    table[GAPS[gaps](rng, table)] = np.nan
    assert_pruned_equals_exhaustive(table, top=8, by=by, **options)
    assert pruned_products


@pytest.mark.parametrize("m", [23, 500])
def test_pruned_equals_exhaustive_on_independent_columns(rng, m):
    assert_pruned_equals_exhaustive(rng.normal(size=(m, 600)), top=100)


def test_a_tile_that_holds_most_of_the_list_is_visited_again(rng, capsys):
    table = rng.normal(size=(60, 400))
    table[:, :60] += rng.normal(size=(60, 1))
    assert_pruned_equals_exhaustive(table, top=1000, progress=True)
    assert "Testing more pairs" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["skewed", "heavy", "few gaps", "many gaps"])
def test_awkward_independent_columns_are_pruned_too(rng, finished, kind):
    table = rng.normal(size=(1000, 300))
    table = {"skewed": np.exp(table), "heavy": table / rng.normal(size=table.shape)}.get(
        kind, table
    )
    table[rng.random(table.shape) < {"few gaps": 0.01, "many gaps": 0.3}.get(kind, 0)] = np.nan
    found = pf.screen(table, top=10)
    assert 10 <= sum(finished) < 0.05 * found.attrs["n_pairs"]


@pytest.mark.filterwarnings("ignore:Left out")
@settings(max_examples=60)
@given(
    rng=rngs,
    m=st.sampled_from([12, 45, 300, 2500]),
    gaps=st.sampled_from([None, *GAPS]),
    grouped=st.booleans(),
    grain=st.sampled_from([FINE, COARSE, BUNDLED]),
    is_far=st.booleans(),
    kernel=st.sampled_from([None, None, pf.Gaussian(0.05), pf.Gaussian(300.0), pf.Delta()]),
    tolerances=st.tuples(*[st.sampled_from([np.inf, 0.5, 0.1, 1e-3])] * 2),
)
def test_the_bounds_of_a_tile_hold(rng, m, gaps, grouped, grain, is_far, kernel, tolerances):
    m = m if kernel is None else min(m, 300)
    table = mixed_table(rng, m, 18)
    if gaps:
        table[GAPS[gaps](rng, table)] = table[rng.integers(m, size=18), np.arange(18)] = np.nan
    crossing = crossing_of(table, np.arange(m) % 2 if grouped else None, kernel)
    estimate, sample = bounds_of(crossing, tolerances, grain, is_far), every_pair(crossing)
    x, y = (sample.summaries[:, side] for side in sample.pairs.T)
    norms = np.sqrt(np.prod([(own["norm"] ** 2 / own["rows"].clip(1)).sum(0) for own in (x, y)], 0))
    assert (sample.statistics <= estimate.upper.ravel() + 1e-9 * norms)[norms > 0].all()
    assert (estimate.limits.norms.ravel() <= norms * (1 + 1e-9) + 1e-140).all()
    assert (np.ravel(estimate.limits.rows) == x["rows"].sum(axis=0)).all()

    null = Exchangeable()
    for level in (-0.5, -3.0, -12.0, -31.0, -100.0, -800.0, -5000.0):
        needed = estimate.limits.needed(null, level).ravel()
        at = np.flatnonzero(np.isfinite(needed) & (norms > 0))
        own = sample._replace(pairs=sample.pairs[at], statistics=needed[at])
        assert (null.log_pvalues(own, needed[at] / norms[at], WORKERS) >= level).all()


@pytest.mark.parametrize("m", [60, 2000])
@pytest.mark.parametrize("gaps", [0.0, 0.01, 0.3])
def test_the_bounds_of_a_tile_are_close(rng, m, gaps):
    table = rng.normal(size=(m, 12))
    table[:, 6:] += table[:, :6]
    table[rng.random(table.shape) < gaps] = np.nan
    table[np.arange(12), np.arange(12)] = np.nan if gaps else 0.0
    crossing = crossing_of(table)
    estimate, sample = bounds_of(crossing, (0.03, 0.03)), every_pair(crossing)
    norms = (sample.statistics / pool(sample)[1]).reshape(12, 12)
    excess = (estimate.upper - sample.statistics.reshape(12, 12)) / norms
    assert np.median(excess * estimate.limits.rows) < 3  # twice the spread that chance has
    needed = estimate.limits.needed(Exchangeable(), -10.0).ravel()
    reached = Exchangeable().log_pvalues(sample, needed / norms.ravel(), WORKERS)
    assert np.median(reached) < (-7 if m > 60 else -3)


@pytest.mark.parametrize("gaps", [0.0, 0.05])
def test_strong_pairs_are_sifted_twice_and_still_all_listed(rng, monkeypatch, gaps):
    table = rng.normal(size=(900, 330))
    table[:, ::3] += rng.uniform(0, 2.5, 110) * rng.normal(size=(900, 1))
    table[rng.random(table.shape) < gaps] = np.nan
    refined, original = [], bounds.Sketched.take
    monkeypatch.setattr(bounds.Sketched, "take", lambda *a: refined.append(1) or original(*a))
    found, strengths = pf.screen(table, top=100, by="strength"), pf.pairwise(table).to_numpy()
    assert refined
    expected = np.sort(strengths[np.triu_indices(330, 1)])[::-1][:100]
    np.testing.assert_allclose(found.strength, expected, atol=1e-10)
