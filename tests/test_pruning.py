"""A pruned screen lists what an exhaustive one does, because its bounds hold."""

import numpy as np
import pandas as pd
import pytest

import phsic_fast as pf
from phsic_fast.engine.shortlist import needed_statistics
from phsic_fast.engine.workers import Workers
from phsic_fast.null.default import log_pvalues
from phsic_fast.screening import pruning
from phsic_fast.screening.arrange import arrange
from phsic_fast.screening.profile import Profile
from phsic_fast.screening.rows import pooled_norms

from .helpers import mixed_table


def profile_of(table, groups=None):
    return Profile(
        arrange(table, None, None, groups, None).table,
        complete=True,
        multiscale=False,
        partners=1.0,
        pruning=True,
        workers=Workers(),
        progress=False,
    )


@pytest.fixture
def pruned_products(monkeypatch):
    """Prune wherever it is possible, however small the table, and count the products."""
    calls, original = [], pruning.coarse_tile
    monkeypatch.setattr("phsic_fast.screening.profile._factors_pay", lambda *shape: shape[2])
    monkeypatch.setattr(pruning, "_pruning_pays", lambda *tile: pruning.can_prune(*tile[:3]))
    monkeypatch.setattr(pruning, "coarse_tile", lambda *args: calls.append(1) or original(*args))
    return calls


@pytest.mark.parametrize("by", ["pvalue", "strength", "phsic", "nonmonotone"])
@pytest.mark.parametrize("option", ["plain", "groups", "multiscale", "distinct", "other", "all"])
def test_pruned_equals_exhaustive(rng, pruned_products, by, option):
    table = pd.DataFrame(mixed_table(rng, 150, 130))
    table[130], table[131] = table[0] > 1, table[2].mask(table[4] > 1)
    choices = {"groups": rng.choice(2, 150), "multiscale": True, "distinct": True}
    options = {name: value for name, value in choices.items() if option in (name, "all")}
    tables = (table.iloc[:, :60], table.iloc[:, 60:]) if option == "other" else (table,)
    found = pf.screen(*tables, by=by, top=20, **options)
    assert pruned_products
    expected = pf.screen(*tables, by=by, top=None, **options)[:20]
    assert (found.pop("qvalue") >= expected.pop("qvalue") * (1 - 1e-9)).all()
    pd.testing.assert_frame_equal(found, expected, rtol=1e-7)


@pytest.mark.parametrize("m", [23, 500])
def test_pruned_equals_exhaustive_on_independent_columns(rng, m):
    table = rng.normal(size=(m, 600))
    found, expected = pf.screen(table, top=100), pf.screen(table, top=None)[:100]
    pd.testing.assert_frame_equal(found.iloc[:, :-1], expected.iloc[:, :-1], rtol=1e-7)


def test_skewed_independent_columns_are_pruned_too(rng, monkeypatch):
    finished, original = [], pruning.Estimate.exact
    monkeypatch.setattr(
        pruning.Estimate,
        "exact",
        lambda self, i, j: finished.append(len(i)) or original(self, i, j),
    )
    found = pf.screen(rng.lognormal(size=(1000, 500)), top=10)
    assert 10 <= sum(finished) < 0.05 * found.attrs["n_pairs"]


@pytest.mark.parametrize("tolerance", pruning.TOLERANCES[::4])
def test_estimates_bracket_the_exact_statistic(rng, pruned_products, tolerance):
    profile = profile_of(mixed_table(rng, 300, 40))
    xs, ys = np.arange(25), np.arange(15, 40)
    exact = pruning.Estimate(profile, xs, ys, None, Workers()).lower
    estimate = pruning.Estimate(profile, xs, ys, tolerance, Workers())
    assert not estimate.is_exact
    assert (exact <= estimate.upper).all()
    estimate.refine(*np.divmod(np.arange(625), 25), 8)
    assert (exact <= estimate.upper).all()


@pytest.mark.parametrize("m", [12, 60, 2000])
@pytest.mark.parametrize("grouped", [False, True])
def test_no_pair_under_the_needed_statistic_reaches_the_level(rng, m, grouped):
    profile = profile_of(mixed_table(rng, m, 36), np.arange(m) % 2 if grouped else None)
    columns = np.arange(profile.table.size)
    pairs = np.column_stack(np.divmod(np.arange(len(columns) ** 2), len(columns)))
    for level in (-0.5, -3.0, -12.0, -31.0, -100.0, -800.0, -5000.0):
        needed = needed_statistics(profile.summaries, columns, columns, level).ravel()
        at = np.isfinite(needed)
        assert at.any() or level > -3
        norms = pooled_norms(profile.summaries, columns)[pairs[at]].prod(axis=1)
        found = log_pvalues(profile.summaries, pairs[at], needed[at] / norms, profile.labels)
        assert (found >= level).all()
