"""What must not change a result, over drawn data and options."""

import warnings
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phsic_fast as pf

from .helpers import KINDS, mixed_table, rngs

# The other kinds have too few digits left to be moved or rescaled.
kinds = st.sampled_from(["normal", "uniform", "lognormal", "cauchy", "tied", "zeros"])
kernels = st.sampled_from([pf.Gaussian(), pf.Laplace()])


@st.composite
def cases(draw):
    rng, m = draw(rngs), draw(st.sampled_from([24, 41, 150, 320, 700]))
    columns = draw(st.integers(1, 3)) if m < 700 else 1
    x = np.column_stack([KINDS[draw(kinds)](rng, m) for _ in range(columns)])
    options = {
        "kernel_x": draw(kernels) if m < 700 else None,
        "method": draw(st.sampled_from(["auto", "gamma"])),
        "multiscale": draw(st.booleans()),
    }
    groups = np.arange(m) % 2 if draw(st.booleans()) else None
    return rng, x, np.tanh(x[:, 0]) + KINDS[draw(kinds)](rng, m), groups, options


def assert_close(a, b):
    assert asdict(a) == pytest.approx(asdict(b), rel=1e-3, abs=1e-9)
    assert (a.statistic, a.strength) == pytest.approx(
        (b.statistic, b.strength), rel=1e-8, abs=1e-12
    )


@given(cases())
def test_the_order_of_rows(case):
    rng, x, y, groups, options = case
    order = rng.permutation(len(x))
    moved = None if groups is None else 7 - groups[order]
    assert_close(
        pf.independence_test(x[order], y[order], groups=moved, **options),
        pf.independence_test(x, y, groups=groups, **options),
    )


@given(cases(), st.integers(-150, 150), st.floats(-100, 100), st.sampled_from([-1.7, 1.0]))
def test_units_offsets_and_signs(case, exponent, offset, factor):
    _, x, y, groups, options = case
    assert_close(
        pf.independence_test(x * factor * 10.0**exponent, y + offset, groups=groups, **options),
        pf.independence_test(x, y, groups=groups, **options),
    )


@given(cases())
def test_which_side_is_x_and_how_many_threads(case):
    _, x, y, groups, options = case
    expected = pf.independence_test(x, y, groups=groups, n_jobs=1, **options)
    assert pf.independence_test(x, y, groups=groups, n_jobs=3, **options) == expected
    options["kernel_y"] = options.pop("kernel_x")
    swapped = pf.independence_test(y, x, groups=groups, **options)
    assert swapped.log_pvalue == pytest.approx(expected.log_pvalue, rel=1e-8, abs=1e-9)


@given(rngs, st.sampled_from([20, 120, 600]), st.booleans(), st.booleans(), st.booleans())
def test_a_screens_row_is_the_single_test(rng, m, has_gaps, has_groups, multiscale):
    table = mixed_table(rng, m, 9)[:, rng.permutation(9)]
    table[rng.random(m) < 0.1 * has_gaps, 0] = np.nan
    options = {"groups": np.arange(m) % 2 if has_groups else None, "multiscale": multiscale}
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for row in pf.screen(table, top=None, **options)[::5].itertuples():
            found = pf.independence_test(*table.T[[row.x, row.y]], nan_policy="omit", **options)
            expected = found.n, found.strength, found.log_pvalue
            assert (row.n, row.strength, row.log_pvalue) == pytest.approx(expected, 1e-6, 1e-8)
