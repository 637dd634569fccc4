"""Variables of several columns: their scaling, their summaries, and the way of small pairs."""

import numpy as np
import pandas as pd
import pytest

import phsic_fast as pf
from phsic_fast import independence, measures, reference
from phsic_fast.engine.gram import subspace
from phsic_fast.engine.gram.columns import in_deviations
from phsic_fast.engine.summarise import summarise
from phsic_fast.inputs.variables import to_variable
from phsic_fast.runtime.workers import Workers

from ..helpers import KINDS, assert_matches_reference, assert_same

SUMS = ["diagonal_squares", "diagonal_cubes", "entry_cubes", "diagonal_rows", "diagonal_form"]


def table(rng, kind, m, columns):
    return np.column_stack([KINDS[kind](rng, m) for _ in range(columns)])


def summary_of(x):
    return summarise(to_variable(x, pf.Gaussian(), abs(x).max()), True, Workers())


def invariants_of(x):
    """Return the sums in the order of SUMS, tr A₀³ and the largest eigenvalue."""
    a = reference.centre(reference.gram(x))
    a0 = reference.trace_free(a)
    norm = np.linalg.norm(a0)
    a0 /= norm
    d, square = a0.diagonal(), a0 @ a0
    sums = [d @ d, d @ d**2, np.vdot(a0 * a0, a0), d @ square.diagonal(), d @ a0 @ d]
    return sums, np.vdot(square, a0), np.linalg.eigvalsh(a)[-1] / norm


@pytest.mark.parametrize(("m", "columns"), [(11, 2), (16, 3), (17, 70), (57, 5), (200, 20)])
@pytest.mark.parametrize("kind", KINDS)
def test_stored_summaries_match_the_reference(rng, kind, m, columns):
    x = table(rng, kind, m, columns)
    summary, (sums, cubes, largest) = summary_of(x), invariants_of(x)
    np.testing.assert_allclose([summary[name] for name in SUMS], sums, 1e-8, 1e-12)
    assert summary["trace_cubed"] == pytest.approx(cubes, abs=1e-6)
    assert summary["spectrum"][0] == pytest.approx(largest, 2e-3)


@pytest.mark.parametrize("spread", [1e-2, 1e-3])
def test_single_precision_spares_a_null_that_is_nearly_one_value(rng, spread):
    """One far row against two equal classes: nearly every pairing scores the same."""
    y = np.arange(60) % 2 * 1.0
    x = np.vstack([[5.0, 5.0], spread * (rng.normal(size=(59, 2)) + y[1:, None] / 2)])
    grams = reference.gram(x, pf.Gaussian(0.3)), reference.gram(y)
    found = pf.independence_test(x, y, kernel_x=pf.Gaussian(0.3)).log_pvalue
    assert found == pytest.approx(reference.default_log_pvalue([grams]), rel=1e-2)


@pytest.mark.parametrize("kind", ["normal", "uniform", "tied", "clusters", "offset"])
def test_landmarks_alone_give_a_whole_summary(rng, monkeypatch, kind):
    monkeypatch.setattr(subspace, "_multiply", None)
    x = table(rng, kind, 650, 3)
    summary, (sums, cubes, largest) = summary_of(x), invariants_of(x)
    np.testing.assert_allclose([summary[name] for name in SUMS], sums, 1e-2, 2e-5)
    assert summary["trace_cubed"] == pytest.approx(cubes, 3e-3)
    assert summary["spectrum"][0] == pytest.approx(largest, 2e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_the_stored_median_is_exact(rng, kind):
    for m in (10, 23, 64, 150, 333):
        for x in (table(rng, kind, m, 2), table(rng, kind, m, 3).round()):
            expected = reference.median_distance(in_deviations(x))
            assert 1 / summary_of(x)["scale"] == pytest.approx(expected, rel=1e-14)


def test_columns_of_any_size_get_a_deviation_of_one(rng):
    base = rng.normal(size=(50, 1))
    x = np.hstack(
        [base * [1e-305, 1, 1e305], 1e15 + base.round(), 0 * base + 3, 5e-324 * (base > 0)]
    )
    np.testing.assert_allclose(in_deviations(x).std(axis=0), [1, 1, 1, 1, 0, 1], 1e-13)
    for value in (np.nan, np.inf, -np.inf):
        x[7, 1] = value
        assert in_deviations(x) is None


@pytest.mark.parametrize("m", [100, 700])
def test_embeddings_with_copies_and_tight_clusters(rng, m):
    x = rng.normal(size=(4, 150))[rng.integers(4, size=m)] + 1e-4 * rng.normal(size=(m, 150))
    x[5], x[70] = x[80], x[81] + 1e-11
    y = np.maximum(x[:, :140] + rng.normal(size=(m, 140)), 0)
    assert_matches_reference(x, y, pf.Laplace())
    assert pf.dependence(x, y, n_jobs=1) == pf.dependence(pd.DataFrame(x), y, n_jobs=3)


@pytest.mark.parametrize("shape", [(6,), (12,), (50,), (50, 1), (30, 3), (150, 40)])
@pytest.mark.parametrize("digits", [0, 1, 16])
def test_small_pairs_get_the_answers_of_all_others(rng, monkeypatch, shape, digits):
    x, y = rng.normal(size=(2, *shape)).round(digits)
    pairs = [(x, y), (x * 1e-300, x + y), (x * 1e300, x), (np.asfortranarray(x), 0 * y)]
    quick = [(pf.independence_test(*pair), pf.dependence(*pair)) for pair in pairs]
    for module in (independence, measures):
        monkeypatch.setattr(module, "cross_if_small", lambda *_: None)
    for pair, (test, dependence) in zip(pairs, quick, strict=True):
        assert_same(test, pf.independence_test(*pair))
        assert_same(dependence, pf.dependence(*pair))


@pytest.mark.parametrize("columns", [(), (3,)])
def test_small_pairs_still_allow_for_related_rows(rng, columns):
    noise = rng.normal(size=(2, 80, *columns))
    copies = noise[:, rng.permutation(240) % 80]
    for (x, y), option in ((noise.cumsum(axis=1), "time"), (copies, "subject")):
        ignored = pf.independence_test(x, y, **{option: False}).log_pvalue
        assert pf.independence_test(x, y).log_pvalue > ignored
