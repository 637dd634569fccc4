"""Kinds of input on which other libraries for this job fail."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import phsic_fast as pf
from phsic_fast import reference

from ..helpers import assert_same, parabola


def test_a_zero_median_distance(rng):
    x = np.repeat([0.0, 1.0], [40, 160])
    y = x + rng.normal(size=200)
    assert pf.independence_test(x, y).pvalue < 1e-3
    assert_same(pf.independence_test(x * 1e-6, y), pf.independence_test(x, y))
    assert_same(pf.independence_test(x * 1e6, y), pf.independence_test(x, y))


def test_sorted_rows(rng):
    x, y = parabola(rng, 300)
    assert_same(
        pf.independence_test(np.sort(x), y[np.argsort(x)], time=False), pf.independence_test(x, y)
    )


@pytest.mark.parametrize("m", [100, 1000])
@pytest.mark.parametrize("kernel", [pf.Gaussian(), pf.Laplace(), pf.Linear()], ids=repr)
@pytest.mark.parametrize("columns", [1, 2])
def test_offsets_and_extreme_units(rng, m, kernel, columns):
    x, y = (side.reshape(m, columns) for side in parabola(rng, m * columns))

    def outcome(x, y):
        result = pf.independence_test(x, y, kernel_x=kernel, kernel_y=kernel)
        return result.strength, result.log_pvalue

    for offset in (1e9, 1e12):
        assert outcome(x + offset, y) == pytest.approx(outcome(x + offset - offset, y), rel=1e-6)
    for factor in (1e150, 1e-150, 1e300, 1e-300):
        assert outcome(x, y * factor) == pytest.approx(outcome(x, y), rel=1e-6)


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32", "Int64", "Float32", "object"])
def test_whole_numbers_in_any_type(rng, dtype):
    x = rng.integers(0, 250, 100)
    y = (x - 120) ** 2 // 100 + rng.integers(0, 50, 100)
    assert pf.independence_test(
        pd.Series(x).astype(dtype), pd.Series(y).astype(dtype)
    ) == pf.independence_test(1.0 * x, 1.0 * y)


def test_integers_too_large_for_a_float(rng):
    x, y = rng.integers(0, 50, (2, 80))
    assert_same(pf.independence_test(x + 2**62, y), pf.independence_test(x, y))


def test_many_independent_rows(rng):
    x, y = rng.normal(size=(2, 100_000))
    assert pf.independence_test(x, y).pvalue > 0.01
    assert pf.independence_test(x, y, method="gamma").pvalue > 0.01
    assert 0 < pf.dependence(x, y).null_variance < 1e-10


def test_signed_measures_are_not_clipped(rng):
    results = [pf.dependence(*rng.normal(size=(2, 20))) for _ in range(200)]
    assert np.mean([one.phsic < 0 for one in results]) > 0.45
    assert np.mean([one.unbiased < 0 for one in results]) > 0.45


@pytest.mark.parametrize("columns", [10, 100])
def test_identical_variables_of_many_columns(rng, columns):
    x = rng.normal(size=(100, columns))
    assert pf.independence_test(x, x).pvalue < 1e-6
    assert pf.independence_test(x, x).strength == pytest.approx(1)


def test_one_shared_rare_value():
    x = np.r_[1.0, np.zeros(99)]
    assert pf.independence_test(x, x).pvalue == pytest.approx(0.01, rel=1e-9)


@pytest.mark.parametrize("method", ["auto", "permutation"])
def test_every_pairing_scores_the_same(method):
    assert (
        pf.independence_test(np.repeat([0, 1], 50), np.r_[1.0, np.zeros(99)], method=method).pvalue
        == 1
    )


def test_one_columns_units_do_not_hide_another(rng):
    (x, y), noise = parabola(rng, 300), rng.normal(size=300)
    assert_same(
        pf.independence_test(np.c_[x, 1000 * noise], y),
        pf.independence_test(np.c_[x, noise], y),
        rel=1e-6,
    )


@pytest.mark.parametrize("shape", [(50,), (700,), (50, 2), (700, 2)])
@pytest.mark.parametrize("kernel", [None, pf.Laplace(), pf.Linear(), pf.Delta()], ids=repr)
def test_a_constant(rng, shape, kernel):
    x, y = np.full(shape, 0.1), rng.normal(size=shape[0])
    assert pf.dependence(x, y, kernel_x=kernel) == pf.Dependence(0, 0, 0, 0, 0, 0, 0, len(y))
    for method in ("auto", "gamma", "permutation"):
        assert pf.independence_test(x, y, kernel_x=kernel, method=method).pvalue == 1


def test_booleans_and_text_get_the_delta_kernel(rng):
    x, y = parabola(rng, 90)
    assert_same(
        pf.independence_test(x > 1, y), pf.independence_test(1.0 * (x > 1), y, kernel_x=pf.Delta())
    )
    codes = np.digitize(x, [-1, 1])
    expected = pf.independence_test(codes, y, kernel_x=pf.Delta())
    for names in (["a", "b", "c"], ["zebra", "10", "2"]):
        labels = np.array(names)[codes]
        for column in (labels, list(labels), pd.Categorical(labels), pl.Series(labels)):
            assert_same(pf.independence_test(column, y), expected)


def test_containers(rng):
    x, y = parabola(rng, 60)
    frozen = x.copy()
    frozen.flags.writeable = False
    containers = [
        pd.Series(x),
        pd.DataFrame({"x": x}),
        list(x),
        tuple(x),
        frozen,
        np.repeat(x, 2)[::2],
        x[:, None],
        x.astype(">f8"),
        pl.Series(x),
        pl.DataFrame({"x": x}),
        pa.array(x),
        [decimal.Decimal(value) for value in x],
    ]
    for container in containers:
        assert pf.independence_test(container, y) == pf.independence_test(x, y), type(container)


def test_dates_count_as_numbers(rng):
    days, y = rng.permutation(60), rng.normal(size=60)
    stamps = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    dates = [datetime.date(2020, 1, 1) + datetime.timedelta(int(day)) for day in days]
    for column in (stamps, stamps.tz_localize("UTC"), stamps.to_numpy(), dates, stamps - stamps[0]):
        assert_same(pf.independence_test(column, y), pf.independence_test(days, y))


def test_omit_keeps_the_bandwidth_of_each_variables_own_rows(rng):
    x, y = parabola(rng, 80)
    x[:5], y[3:10] = np.nan, np.nan
    kernels = [pf.Gaussian(reference.median_distance(side[~np.isnan(side)])) for side in (x, y)]
    expected = pf.independence_test(x, y, nan_policy="omit")
    assert_same(
        expected, pf.independence_test(x[10:], y[10:], kernel_x=kernels[0], kernel_y=kernels[1])
    )
    assert (
        pf.independence_test(np.ma.masked_invalid(x), pd.array(y, "Float64"), nan_policy="omit")
        == expected
    )


@pytest.mark.parametrize("shape", [(50,), (500,), (50, 2), (500, 2)])
@pytest.mark.parametrize("kernel", [pf.Gaussian(), pf.Laplace(), pf.Linear(), pf.Delta()], ids=repr)
def test_inputs_are_never_modified(rng, shape, kernel):
    x, y = rng.normal(size=(2, *shape)).round(1)
    before = x.copy(), y.copy()
    pf.independence_test(x, y, kernel_x=kernel, kernel_y=kernel)
    pf.screen(np.c_[x, y], kernel=kernel)
    np.testing.assert_array_equal((x, y), before)
