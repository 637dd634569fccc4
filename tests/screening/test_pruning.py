"""A pruned screen lists what an exhaustive one does, because its bounds hold."""

import numpy as np
import pandas as pd
import pytest

import phsic_fast as pf
from phsic_fast.engine.features import quantised
from phsic_fast.null.exchangeable import Exchangeable
from phsic_fast.null.score import pooled_norms
from phsic_fast.runtime.workers import Workers
from phsic_fast.screening import pruning
from phsic_fast.screening.arrange import arrange
from phsic_fast.screening.blocks import Needs, summarise_block
from phsic_fast.screening.crossing import Crossing

from ..helpers import mixed_table


def block_of(table, groups=None):
    data = arrange(table, None, None, groups, None).table
    columns, needs = np.arange(data.size), Needs(1.0, for_pvalues=True, pruning=True)
    return summarise_block(data, columns, columns, needs, Workers())


@pytest.fixture
def pruned_products(monkeypatch):
    """Prune wherever it is possible, however small the table, and count the products."""

    def can_prune(tile, tolerance):
        return None not in (pruning.pruned_features(side, tolerance) for side in tile[:2])

    calls, original = [], pruning.rounded_squares
    monkeypatch.setattr(Needs, "wants_factors", lambda needs, _: needs.pruning)
    monkeypatch.setattr(pruning, "_pruning_pays", can_prune)
    monkeypatch.setattr(pruning, "rounded_squares", lambda *a: calls.append(1) or original(*a))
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
    block = block_of(mixed_table(rng, 300, 40))
    crossing = Crossing(block.take(np.arange(25)), block.take(np.arange(15, 40)), (0, 0), False)
    exact = pruning.Estimate(crossing, None, Workers()).lower
    estimate = pruning.Estimate(crossing, tolerance, Workers())
    assert not estimate.is_exact
    # Rounding moves ‖FᵀG‖ by at most 2·ERROR·√(tr A·tr B), and it is at most that root itself.
    rounding = 4.1 * quantised.ERROR * np.outer(crossing.xs["trace"], crossing.ys["trace"]) / 300
    widths = []
    for _ in range(2):
        assert (estimate.lower - rounding <= exact).all()
        assert (exact <= estimate.upper).all()
        widths.append((estimate.upper - estimate.lower).mean())
        estimate.refine(*np.divmod(np.arange(625), 25), tolerance)
    assert widths[1] < widths[0] < 3 * tolerance * exact.max() + 2 * rounding.mean()


@pytest.mark.parametrize("m", [12, 60, 2000])
@pytest.mark.parametrize("grouped", [False, True])
def test_no_pair_under_the_needed_statistic_reaches_the_level(rng, m, grouped):
    block = block_of(mixed_table(rng, m, 36), np.arange(m) % 2 if grouped else None)
    crossing, null = Crossing(block, block, (0, 0), False), Exchangeable()
    norms = pooled_norms(crossing.xs)
    for level in (-0.5, -3.0, -12.0, -31.0, -100.0, -800.0, -5000.0):
        needed = null.needed_statistics(crossing.xs, crossing.ys, level)
        i, j = np.nonzero(np.isfinite(needed))
        assert len(i) or level > -3
        sample, strengths = crossing.sample(i, j, needed[i, j]), needed[i, j] / norms[i] / norms[j]
        assert (null.log_pvalues(sample, strengths, Workers()) >= level).all()
