"""Every path of the engine against the reference, on both sides of each switch."""

import itertools

import numpy as np
import pytest
from scipy import stats

import phsic_fast as pf
from phsic_fast import reference
from phsic_fast.engine import distances, expansion, points, small
from phsic_fast.engine.pair import EXPANSION_FROM_ROWS, with_fixed_scale
from phsic_fast.engine.variable import GAUSSIAN, Variable
from phsic_fast.engine.workers import Workers

from .helpers import KINDS, assert_matches_reference, assert_same, parabola

KERNELS = [pf.Gaussian(), pf.Laplace(), pf.Linear(), pf.Delta(), pf.Precomputed()]
SIZES = [6, 65, small.MAX_ROWS, small.MAX_ROWS + 1, EXPANSION_FROM_ROWS - 1, EXPANSION_FROM_ROWS]


def sample_for(kernel, base, rng, columns):
    values = base[:, None] ** 2 + rng.normal(size=(len(base), columns))
    if isinstance(kernel, pf.Precomputed):
        return reference.gram(values) * 3 + reference.gram(values, pf.Linear())
    return values.round() if isinstance(kernel, pf.Delta) else values


@pytest.mark.parametrize("m", SIZES)
@pytest.mark.parametrize("columns", [(1, 1), (3, 1), (2, 4)])
def test_every_pair_of_kernels(rng, m, columns):
    base = rng.normal(size=m)
    for of_x, of_y in itertools.product(KERNELS, repeat=2):
        x, y = sample_for(of_x, base, rng, columns[0]), sample_for(of_y, base, rng, columns[1])
        assert_matches_reference(x, y, of_x, of_y)


@pytest.mark.parametrize("m", [12, EXPANSION_FROM_ROWS - 1, EXPANSION_FROM_ROWS, 900])
@pytest.mark.parametrize("kind", KINDS)
def test_awkward_scalars(rng, m, kind):
    x = KINDS[kind](rng, m)
    for make in KINDS.values():
        assert_matches_reference(x, make(rng, m))
    assert_matches_reference(x, x)
    assert_matches_reference(x, stats.rankdata(x) % 5, None, pf.Delta())
    assert_matches_reference(x, x + rng.normal(size=m), pf.Laplace(), pf.Laplace())


@pytest.mark.parametrize("m", [40, 500])
@pytest.mark.parametrize("bandwidth", [0.003, 0.1, 1.0, 30.0])
@pytest.mark.parametrize("family", [pf.Gaussian, pf.Laplace])
def test_fixed_bandwidths(rng, m, bandwidth, family):
    x, y = parabola(rng, m)
    assert_matches_reference(x, y, family(bandwidth), family(bandwidth))
    assert_matches_reference(np.c_[x, 0.01 * y], y, family(bandwidth), None)


@pytest.mark.parametrize("m", [30, 500])
@pytest.mark.parametrize("columns", [1, 2])
def test_a_very_wide_gaussian_becomes_linear(rng, m, columns):
    x = rng.normal(size=(m, columns))
    y = x + rng.normal(size=x.shape)
    for of_y, limit_of_y, unit in [(pf.Gaussian(1e7), pf.Linear(), 4e-28), (None, None, 2e-14)]:
        wide = pf.dependence(x, y, kernel_x=pf.Gaussian(1e7), kernel_y=of_y)
        linear = pf.dependence(x, y, kernel_x=pf.Linear(), kernel_y=limit_of_y)
        assert wide.strength == pytest.approx(linear.strength, abs=1e-10)
        assert wide.unbiased / unit == pytest.approx(linear.unbiased, rel=1e-9)


def test_two_rare_values_among_very_many_rows():
    x, y = np.zeros((2, 2_000_000))
    x[:2], y[1:3] = 1.0, 1.0
    expected = pf.dependence(x, y, kernel_x=pf.Linear(), kernel_y=pf.Linear()).strength
    assert pf.dependence(x, y).strength == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("columns", [15, 16, 50])
@pytest.mark.parametrize("kind", ["normal", "cauchy", "zeros", "offset", "clusters"])
def test_distances_by_product_stay_accurate(rng, columns, kind):
    x = KINDS[kind](rng, 450 * columns).reshape(450, columns)
    x[100], x[300] = x[3], x[5] * (1 + 1e-9)
    y = x[:, :2] + rng.normal(size=(450, 2))
    for kernel in (pf.Gaussian(), pf.Laplace(), pf.Laplace(standardize=False)):
        assert_matches_reference(x, y, kernel)


@pytest.mark.parametrize("seed", range(40))
def test_random_shapes_kinds_and_kernels(seed):
    rng = np.random.default_rng(seed)
    m = int(np.exp(rng.uniform(np.log(10), np.log(800))))
    sides = [
        np.column_stack([KINDS[kind](rng, m) for kind in rng.choice(list(KINDS), columns)])
        for columns in rng.choice([1, 1, 2, 5], 2)
    ]
    kernels = [pf.Gaussian(), pf.Gaussian(standardize=False), pf.Laplace()]
    assert_matches_reference(*sides, *rng.choice(kernels, 2))


def engine_median(values):
    return 1 / with_fixed_scale(Variable(GAUSSIAN, values), Workers()).scale


@pytest.mark.parametrize("m", [10, 11, 100, 4095, 4096])
@pytest.mark.parametrize("kind", KINDS)
def test_the_median_of_a_scalar_is_exact(rng, m, kind):
    x = KINDS[kind](rng, m)
    assert engine_median(x) == pytest.approx(reference.median_distance(x), rel=1e-15)


@pytest.mark.parametrize("m", [10, 200, 201, 1500])
@pytest.mark.parametrize("kind", KINDS)
def test_the_median_of_several_columns_is_exact(rng, m, kind):
    x = np.column_stack([KINDS[kind](rng, m) for _ in range(3)])
    assert engine_median(x) == pytest.approx(reference.median_distance(x), rel=1e-14)


@pytest.mark.parametrize(("margin", "room"), [(0.01, 1 << 18), (2.0, 500)])
def test_the_median_survives_a_missed_or_overfull_bracket(rng, monkeypatch, margin, room):
    monkeypatch.setattr(distances, "_MARGIN", margin)
    monkeypatch.setattr(distances, "_KEPT_PER_ROW", 0)
    monkeypatch.setattr(distances, "_KEPT_AT_LEAST", room)
    x = rng.normal(size=(900, 2))
    assert engine_median(x) == pytest.approx(reference.median_distance(x), rel=1e-14)


def test_sampled_distances_belong_to_distinct_real_rows():
    found = np.sqrt(points.sample_squared_distances(np.arange(1000.0)[:, None], 50_000))
    assert set(found) <= set(range(1, 1000))
    assert np.median(found) == pytest.approx(1000 * (1 - 0.5**0.5), rel=0.03)


def test_the_expansion_in_several_strips_and_batches(rng, monkeypatch):
    monkeypatch.setattr(expansion, "_STRIP_BLOCKS", 16)
    monkeypatch.setattr(expansion, "_BATCH_CELLS", 7)
    monkeypatch.setattr(expansion, "_CELL_ROWS", 20)
    x = rng.standard_cauchy(1200)
    assert_matches_reference(x, x + rng.standard_cauchy(1200))


@pytest.mark.parametrize("kind", ["normal", "cauchy", "zeros"])
def test_the_expansion_equals_the_direct_path_on_many_rows(rng, kind):
    x = KINDS[kind](rng, 12_000)
    y = np.sin(x) + rng.normal(size=len(x))
    assert_same(pf.dependence(x, y), pf.dependence(np.c_[x, 0 * x], y), rel=1e-10)


def test_single_measures_are_the_fields_of_dependence(rng):
    x, y = parabola(rng, 60)
    found = pf.dependence(x, y)
    assert pf.phsic(x, y) == found.phsic
    assert pf.hsic(x, y) == found.hsic
    assert pf.hsic(x, y, unbiased=True) == found.unbiased
    assert pf.shsic(x, y) == found.shsic
    expected = reference.measures(reference.gram(x), reference.gram(y), alpha=0.1)["shsic"]
    assert pf.shsic(x, y, alpha=0.1) == pytest.approx(expected)


@pytest.mark.parametrize(("m", "columns"), [(50, 1), (30_000, 1), (100, 3), (1500, 3)])
def test_order_units_and_threads_change_nothing(rng, m, columns):
    x = rng.normal(size=(m, columns))
    y, order = x**2 + rng.normal(size=x.shape), rng.permutation(m)
    expected = pf.dependence(x, y, n_jobs=1)
    assert pf.dependence(x, y, n_jobs=3) == expected
    assert_same(pf.dependence(y, x), expected)
    assert_same(pf.dependence(x[order], y[order]), expected)
    assert_same(pf.dependence(3.7 * x - 11, y / 1e5), expected)


def test_pure_subtracts_the_mean_over_pairings(rng):
    x, y = parabola(rng, 30)
    found = pf.dependence(x, y)
    exact = found.hsic - found.null_mean * 29 / 30
    assert pf.pure(pf.hsic, x, y, rng=0) == pytest.approx(exact, abs=0.05 * found.null_mean)
    assert pf.pure(pf.hsic, x, y, rng=0) == pf.pure(pf.hsic, x, y, rng=0)
    assert pf.pure(stats.pearsonr, x, x, rng=0) == pytest.approx(1, abs=0.03)
