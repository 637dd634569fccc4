"""A matrix by integer products meets its tolerance, on the pairs that strain it most."""

import numpy as np
import pytest

import phsic_fast as pf
from phsic_fast.engine.batch import batch_of
from phsic_fast.engine.products import matrix
from phsic_fast.inputs.variables import to_variable
from phsic_fast.runtime.workers import Workers

from ...helpers import KINDS, mixed_table

WORKERS = Workers(2)


def straining_columns(rng, m):
    """Copies, ties, shared outliers, fast waves and lattices."""
    x, steps = rng.normal(size=m), np.arange(m)
    columns = [x, -x, x + 0.3 * rng.normal(size=m), np.exp(x), x**3, 1 / x, 1.0 * (x > 0), x > 1.5]
    columns += [np.round(k * x + rng.normal(size=m) * noise) for k in (0.7, 3) for noise in (0, 1)]
    columns += [np.sin(k * x) for k in (2, 4, 6, 9)] + [
        steps * k % m for k in (1, 3, 7, m // 3 + 1)
    ]
    return np.array([*columns, *(make(rng, m) for make in KINDS.values())], float)


@pytest.mark.parametrize("m", [40, 250, 1500])
def test_each_entry_is_within_the_tolerance(each_device, rng, m):
    columns = straining_columns(rng, m)
    variables = [to_variable(column, pf.Gaussian(), abs(column).max()) for column in columns]
    batch = batch_of(variables, WORKERS, matrix.ACCURACY)
    kept = np.flatnonzero(batch.maps.are_accurate)
    assert len(kept) > 24
    exact = np.eye(len(columns))
    for pair in pf.screen(columns.T, top=None, time=False).itertuples():
        exact[pair.x, pair.y] = exact[pair.y, pair.x] = pair.strength
    for ys, is_symmetric in ((kept, True), (kept[::-2], False)):
        x, y = batch.take(kept), batch.take(ys)
        cross = np.asarray(matrix.cross_matrix(x, y, is_symmetric, each_device, WORKERS))
        errors = abs(
            cross / np.outer(x.summaries["norm"], y.summaries["norm"]) - exact[np.ix_(kept, ys)]
        )
        assert errors.max() < matrix.TOLERANCE
        assert np.median(errors) < matrix.TOLERANCE / 20


@pytest.mark.parametrize("groups", [None, np.arange(600) % 2])
def test_a_large_matrix_goes_by_integers_whatever_the_threads(rng, monkeypatch, groups):
    table, calls, original = mixed_table(rng, 600, 260), [], matrix.cross_matrix
    monkeypatch.setattr(matrix, "_RUN", 20)
    monkeypatch.setattr(matrix, "cross_matrix", lambda *a: calls.append(1) or original(*a))
    found = pf.pairwise(table, groups=groups, n_jobs=1).to_numpy()
    assert calls
    np.testing.assert_array_equal(found, found.T)
    np.testing.assert_array_equal(found, pf.pairwise(table, groups=groups, n_jobs=5))
    np.testing.assert_allclose(found.diagonal(), 1, atol=1e-6)
    for i, j in rng.integers(260, size=(150, 2)):
        single = pf.independence_test(table[:, i], table[:, j], groups=groups, time=False)
        assert found[i, j] == pytest.approx(single.strength, abs=matrix.TOLERANCE)
