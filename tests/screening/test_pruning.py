"""A pruned screen lists what an exhaustive one does, because its bounds hold."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import phsic_fast as pf
from phsic_fast.engine import costs
from phsic_fast.engine.devices.device import Processor
from phsic_fast.engine.products.bounds import Ceilings
from phsic_fast.null.exchangeable import Exchangeable
from phsic_fast.null.score import score
from phsic_fast.pairs.limits import CompleteLimits, MissingLimits
from phsic_fast.pairs.pairing import Goal
from phsic_fast.runtime.workers import Workers

from ..helpers import GAPS, KINDS, mixed_table, rngs, whole_tile

WORKERS = Workers()


def bounded(tile, is_far=False):
    """Return a tile's limits, its ceilings with no terms yet, and all of its pairs, exactly."""
    groups, goal = tile.tiles(), Goal("strength" if is_far else "pvalue", np.inf)
    limits = MissingLimits(groups, goal, WORKERS) if tile.has_missing else CompleteLimits(groups)
    ceilings = Ceilings(limits.spectra(), False, getattr(limits, "shifts", None), tile.device)
    every = np.indices(ceilings.sums.shape).reshape(2, -1)
    return limits, ceilings, tile.pairing(False).crossing().sample(*every, True, WORKERS)


def norms_of(sample):
    sides = (sample.summaries[:, side] for side in sample.pairs.T)
    return np.sqrt(
        np.prod([(side["norm"] ** 2 / side["rows"].clip(1)).sum(0) for side in sides], 0)
    )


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
@pytest.mark.slow
def test_pruned_equals_exhaustive_on_independent_columns(rng, m):
    assert_pruned_equals_exhaustive(rng.normal(size=(m, 600)), top=100)


def test_a_tile_that_holds_most_of_the_list_is_visited_again(rng, capsys):
    table = rng.normal(size=(60, 400))
    table[:, :60] += rng.normal(size=(60, 1))
    assert_pruned_equals_exhaustive(table, top=1000, progress=True)
    assert "Testing more pairs" in capsys.readouterr().err


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("top", [60, 300, 1500])
@pytest.mark.slow
def test_a_rich_first_tile_hides_no_later_pair(rng, capsys, n_jobs, top):
    table = rng.normal(size=(60, 420))
    table[:, 170:210] += 3 * table[:, :40]  # these pairs set the first guess at the threshold
    assert_pruned_equals_exhaustive(table, top=top, n_jobs=n_jobs, progress=True)
    assert "Testing more pairs" in capsys.readouterr().err or n_jobs > 1 or top > 60


@pytest.mark.parametrize("kind", ["skewed", "heavy", "few gaps", "many gaps"])
@pytest.mark.slow
def test_awkward_independent_columns_are_pruned_too(rng, scored, kind):
    table = rng.normal(size=(1000, 300))
    table = {"skewed": np.exp(table), "heavy": table / rng.normal(size=table.shape)}.get(
        kind, table
    )
    table[rng.random(table.shape) < {"few gaps": 0.01, "many gaps": 0.3}.get(kind, 0)] = np.nan
    found = pf.screen(table, top=10)
    assert 10 <= sum(scored) < 0.05 * found.attrs["n_pairs"]


@pytest.mark.filterwarnings("ignore:Left out")
@settings(max_examples=60)
@given(
    rng=rngs,
    m=st.sampled_from([12, 45, 300, 2500]),
    gaps=st.sampled_from([None, *GAPS]),
    grouped=st.booleans(),
    is_far=st.booleans(),
    kernel=st.sampled_from([None, None, pf.Gaussian(0.05), pf.Gaussian(300.0), pf.Delta()]),
    room=st.sampled_from([None, 0.3, 0.02, 1e-4]),
)
def test_the_bounds_of_a_tile_hold(each_device, rng, m, gaps, grouped, is_far, kernel, room):
    m = m if kernel is None else min(m, 300)
    table = mixed_table(rng, m, 18)
    if gaps:
        table[GAPS[gaps](rng, table)] = table[rng.integers(m, size=18), np.arange(18)] = np.nan
    groups, put = np.arange(m) % 2 if grouped else None, each_device.put
    tile = whole_tile(table, each_device, groups=groups, kernel=kernel)
    limits, ceilings, sample = bounded(tile, is_far)
    shape, norms = ceilings.sums.shape, norms_of(sample)
    units = np.outer(*limits.pooled_norms)
    exact = limits.to_sums(sample.statistics.reshape(shape) / units)
    # Pairs that cost so much to score are bounded as tightly as can be, at last one by one.
    needed = room and exact + room * rng.random(shape) ** 4
    ceilings.tighten(put(np.ones(shape, bool)), needed, 1e9, WORKERS)
    assert np.asarray(exact <= ceilings.upper).ravel()[norms > 0].all()
    least_norms, rows = np.asarray(limits.norms * units), np.asarray(limits.rows)
    assert (least_norms.ravel() <= norms * (1 + 1e-9) + 1e-140)[norms > 0].all()
    assert (rows.ravel() == sample.summaries["rows"].sum(axis=0)[sample.pairs[:, 0]]).all()

    for level in (-0.5, -3.0, -12.0, -31.0, -100.0, -800.0, -5000.0):
        needed = np.asarray(limits.needed(level) * units).ravel() * (1 - 1e-7)
        at = np.flatnonzero(np.isfinite(needed) & (norms > 0))
        part = sample._replace(pairs=sample.pairs[at], statistics=needed[at])
        assert (Exchangeable().log_pvalues(part, needed[at] / norms[at], WORKERS) >= level).all()


@pytest.mark.parametrize("m", [60, 2000])
@pytest.mark.parametrize("gaps", [0.0, 0.01, 0.3])
def test_the_bounds_of_a_tile_are_close(each_device, rng, m, gaps):
    table = rng.normal(size=(m, 12))
    table[:, 6:] += table[:, :6]
    table[rng.random(table.shape) < gaps] = np.nan
    table[np.arange(12), np.arange(12)] = np.nan if gaps else 0.0
    limits, ceilings, sample = bounded(whole_tile(table, each_device))
    norms, units = norms_of(sample).reshape(12, 12), np.outer(*limits.pooled_norms)
    exact = limits.to_sums(sample.statistics.reshape(12, 12) / units)
    ceilings.tighten(
        each_device.put(np.ones((12, 12), bool)), exact + 2.5 / limits.rows, 1e9, WORKERS
    )
    excess = (ceilings.upper - exact) * limits.inflation * units / norms
    assert np.median(np.asarray(excess * limits.rows)) < 3  # twice the spread that chance has
    needed = sample._replace(statistics=np.asarray(limits.needed(-10.0) * units).ravel())
    assert np.median(score(needed, Exchangeable(), WORKERS).log_pvalue) < (-7 if m > 60 else -3)


@pytest.mark.parametrize("gaps", [0.0, 0.05])
def test_strong_pairs_are_bounded_again_one_by_one_and_still_all_listed(rng, monkeypatch, gaps):
    table = rng.normal(size=(900, 330))
    table[:, ::3] += rng.uniform(0, 2.5, 110) * rng.normal(size=(900, 1))
    table[rng.random(table.shape) < gaps] = np.nan
    again, original = [], Processor.add_pairs
    monkeypatch.setattr(Processor, "add_pairs", lambda *a: again.append(1) or original(*a))
    monkeypatch.setattr(costs, "BOUND_STEP", 1e-6)
    found = pf.screen(table, top=100, by="strength")
    assert again
    expected = pf.screen(table[:, ::3], top=None, by="strength")[:100]
    np.testing.assert_array_equal(found[["x", "y"]], 3 * expected[["x", "y"]])
    np.testing.assert_allclose(found.strength, expected.strength, atol=1e-10)


@pytest.mark.parametrize("kind", ["normal", "cauchy"])
@pytest.mark.slow
def test_long_columns_are_pruned_near_chance(rng, scored, kind):
    table = np.column_stack([KINDS[kind](rng, 8000) for _ in range(70)])
    found = pf.screen(table, top=5, n_jobs=1)
    assert sum(scored) < 0.25 * found.attrs["n_pairs"]
    pd.testing.assert_frame_equal(found.iloc[:, :8], pf.screen(table, top=None).iloc[:5, :8])


def test_ties_go_to_the_first_columns_whichever_tile_holds_them(rng):
    table = rng.normal(size=(80, 500))
    table[:, 100:260] = table[:, [100]]
    assert_pruned_equals_exhaustive(table, top=700, by="strength")
