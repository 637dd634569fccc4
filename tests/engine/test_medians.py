"""The median distance is exact."""

import numpy as np
import pytest

import phsic_fast as pf
from phsic_fast import reference
from phsic_fast.engine.gram import median as distances
from phsic_fast.engine.gram import points
from phsic_fast.engine.summarise import with_fixed_scales
from phsic_fast.engine.variable import Variable
from phsic_fast.runtime.workers import Workers

from ..helpers import KINDS


def engine_median(values):
    variable = Variable(pf.Gaussian.form, values, by_median=True)
    return 1 / with_fixed_scales([variable], Workers())[0].scale


@pytest.mark.parametrize("m", [10, 11, 17, 100, 4095, 4096])
@pytest.mark.parametrize("kind", KINDS)
def test_the_median_of_a_scalar_is_exact(rng, m, kind):
    x = KINDS[kind](rng, m)
    assert engine_median(x) == pytest.approx(reference.median_distance(x), rel=1e-15)


@pytest.mark.parametrize("digits", [1, 2, 3, 16])
def test_the_median_is_exact_among_equal_and_nearly_equal_distances(rng, digits):
    for m in range(10, 400, 7):
        x = rng.lognormal(size=m).round(digits)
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
    line = points.lay_out_points(np.arange(1000.0)[:, None], Workers())
    sampled = np.sqrt(points.sample_squared_distances(line, 50_000))
    assert set(sampled) <= set(range(1, 1000))
    assert np.median(sampled) == pytest.approx(1000 * (1 - 0.5**0.5), rel=0.03)
