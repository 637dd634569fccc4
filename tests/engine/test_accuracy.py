"""Whole calls against the reference, on both sides of each switch."""

import itertools

import numpy as np
import pytest
from scipy import stats

import phsic_fast as pf
from phsic_fast import reference
from phsic_fast.engine import planner
from phsic_fast.engine.batch import Shape
from phsic_fast.engine.gram import stored
from phsic_fast.engine.products.rounding import FINEST, Rounded
from phsic_fast.engine.routes.route import Job
from phsic_fast.engine.scalar import expansion

from ..helpers import KINDS, assert_matches_reference, assert_same, parabola

KERNELS = [pf.Gaussian(), pf.Laplace(), pf.Linear(), pf.Delta(), pf.Precomputed()]
_SCALAR = Shape(pf.Gaussian.form)
EXPANSION_FROM_ROWS = next(
    m
    for m in itertools.count(6)
    if isinstance(planner.cheapest(planner.ALONE, Job(m, _SCALAR, _SCALAR)), planner.Expansion)
)
SIZES = [6, 65, EXPANSION_FROM_ROWS - 1, EXPANSION_FROM_ROWS]
SIZES += [pytest.param(stored.MAX_ROWS + more, marks=pytest.mark.slow) for more in (0, 1)]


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
@pytest.mark.slow
def test_awkward_scalars(rng, m, kind):
    x = KINDS[kind](rng, m)
    for make in KINDS.values():
        assert_matches_reference(x, make(rng, m))
    assert_matches_reference(x, x)
    assert_matches_reference(x, stats.rankdata(x) % 5, None, pf.Delta())
    assert_matches_reference(x, x + rng.normal(size=m), pf.Laplace(), pf.Laplace())


@pytest.mark.parametrize("m", [40, 650])
@pytest.mark.parametrize("bandwidth", [0.003, 0.1, 1.0, 30.0])
@pytest.mark.parametrize("family", [pf.Gaussian, pf.Laplace])
def test_fixed_bandwidths(rng, m, bandwidth, family):
    x, y = parabola(rng, m)
    assert_matches_reference(x, y, family(bandwidth), family(bandwidth))
    assert_matches_reference(np.c_[x, 0.01 * y], y, family(bandwidth), None)


@pytest.mark.parametrize("m", [30, 650])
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


@pytest.mark.parametrize("columns", [15, 16, 50, 135])
@pytest.mark.parametrize("kind", ["normal", "cauchy", "zeros", "offset", "clusters"])
def test_distances_by_product_stay_accurate(rng, monkeypatch, columns, kind):
    monkeypatch.setattr(stored, "MAX_ROWS", 0)
    monkeypatch.setattr(planner, "_route_alone", lambda *_: planner.Direct())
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


def test_the_expansion_in_several_strips_and_batches(rng, monkeypatch):
    monkeypatch.setattr(expansion, "STRIP_BLOCKS", 16)
    monkeypatch.setattr(expansion, "_BATCH_CELLS", 7)
    monkeypatch.setattr(expansion, "_CELL_ROWS", 20)
    x = rng.standard_cauchy(1200)
    assert_matches_reference(x, x + rng.standard_cauchy(1200))


@pytest.mark.parametrize("kind", ["normal", "cauchy", "zeros"])
def test_the_expansion_equals_the_direct_path_on_many_rows(rng, kind):
    x = KINDS[kind](rng, 12_000)
    y = np.sin(x) + rng.normal(size=len(x))
    assert_same(pf.dependence(x, y), pf.dependence(np.c_[x, 0 * x], y), rel=1e-10)


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("m", [50, 300, 1000])
def test_rounding_errors_are_bounded_over_several_chunks_of_rows(rng, m, bits):
    features, ranks = rng.normal(size=(8, m)) * 0.7 ** np.arange(8)[:, None], np.array([5, 0, 3])
    rounded = Rounded.empty(ranks, m, bits)
    rounded.fill(
        slice(None), features, FINEST._replace(dither=rng.uniform(-0.499, 0.499, (2, 100)))
    )
    errors = rounded.words.view(f"i{bits // 8}")[:-1, :m] * rounded.steps[:-1, None] - features
    norms = np.array([np.linalg.norm(part @ part.T) for part in np.split(errors, [5, 5])])
    assert ((norms <= rounded.errors) & (rounded.errors <= 1.001 * norms)).all()
