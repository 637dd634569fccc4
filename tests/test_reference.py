"""The NumPy reference against enumeration, an independent oracle and other libraries."""

import itertools
import json
import math
import runpy

import numpy as np
import pytest
from scipy import stats

import phsic_fast as pf
from phsic_fast import reference

from .helpers import KINDS, parabola


def beside(data, name):
    if not (data.parent / name).exists():
        pytest.skip(f"{name} is not beside PHSIC_DATA")
    return data.parent / name


@pytest.mark.parametrize("m", [6, 7, 8])
def test_null_moments_equal_enumeration(rng, m):
    k = reference.gram(rng.normal(size=m))
    l = reference.gram(rng.exponential(size=(m, 2)), pf.Laplace())
    a, b = reference.centre(k), reference.centre(l)
    orders = np.array(list(itertools.permutations(range(m))))

    hsics = np.einsum("ij,pij->p", a, b[orders[:, :, None], orders[:, None, :]]) / m**2
    assert hsics.mean() == pytest.approx(reference.measures(k, l)["null_mean"] * (m - 1) / m)

    every = reference.permuted_cross(k, l, orders)
    moments = reference.permutation_moments(reference.trace_free(a), reference.trace_free(b))
    assert every.mean() == pytest.approx(0, abs=1e-12)
    assert moments == pytest.approx(((every**2).mean(), (every**3).mean()), rel=1e-9)


def test_unbiased_is_the_mean_over_distinct_quadruples(rng):
    k, l = (reference.gram(side) for side in parabola(rng, 7))
    terms = [
        k[i, j] * (l[i, j] + l[q, r] - 2 * l[i, q])
        for i, j, q, r in itertools.permutations(range(7), 4)
    ]
    assert reference.measures(k, l)["unbiased"] == pytest.approx(np.mean(terms))


def test_saddlepoint_is_close_to_chi_square():
    expected = stats.chi2.logsf(5 + 8 * math.sqrt(10), 5)
    assert reference.log_saddlepoint_tail(np.ones(5), 8.0) == pytest.approx(expected, abs=0.02)


def test_table_chance_is_hypergeometric():
    x, y = np.repeat([0, 0, 1, 1], [5, 2, 1, 4]), np.repeat([0, 1, 0, 1], [5, 2, 1, 4])
    found = reference.log_table_chance(reference.gram(x), reference.gram(y))
    assert found == pytest.approx(stats.hypergeom.logpmf(5, 12, 7, 6))


@pytest.mark.parametrize("kind", ["normal", "lognormal", "tied", "zeros"])
@pytest.mark.parametrize("columns", [1, 3])
def test_reference_equals_oracle(data, rng, kind, columns):
    oracle = runpy.run_path(str(beside(data, "oracle.py")))
    x = KINDS[kind](rng, 30 * columns).reshape(30, columns)
    y = x[:, 0] ** 2 + rng.normal(size=30)
    k, l = reference.gram(x), reference.gram(y)
    np.testing.assert_allclose(k, oracle["gaussian_gram"](x), atol=1e-13)
    assert reference.measures(k, l) == pytest.approx(oracle["measures"](k, l), rel=1e-10)
    assert reference.phsic(x, y) == pytest.approx(oracle["phsic"](x, y), rel=1e-10)
    pearson = max(math.log(oracle["pearson3_pvalue"](k, l)), reference.log_table_chance(k, l))
    assert reference.default_log_pvalue([(k, l)]) == pytest.approx(pearson, rel=1e-8)


def test_reference_and_engine_give_the_peers_values(data):
    cases = json.loads(beside(data, "golden.json").read_text())["cases"]
    assert len(cases) == 12
    for case in cases:
        x, y, m = np.array(case["x"]), np.array(case["y"]), case["n"]
        checks = [
            (x, y, case[peer]["sigma_x"], case[peer]["sigma_y"], case[peer]["statistic"] / m)
            for peer in ("lingam", "r_dhsic")
        ]
        checks.append(
            (
                *(stats.zscore(side, ddof=1) for side in (x, y)),
                *(0.8 / math.sqrt(side.shape[1]) for side in (x, y)),
                case["causal_learn_kci"]["statistic"] / m**2,
            )
        )
        for a, b, sigma_a, sigma_b, expected in checks:
            of_a, of_b = pf.Gaussian(sigma_a * math.sqrt(2)), pf.Gaussian(sigma_b * math.sqrt(2))
            found = reference.measures(reference.gram(a, of_a), reference.gram(b, of_b))
            assert found["hsic"] == pytest.approx(expected, rel=1e-10), case["name"]
            assert pf.hsic(a, b, kernel_x=of_a, kernel_y=of_b) == pytest.approx(expected, rel=1e-10)


def test_pure_dhsic_averages_zero_and_extends_hsic(rng):
    k, l, n = (reference.gram(x) for x in rng.normal(size=(3, 4)))
    orders = [np.ix_(order, order) for order in itertools.permutations(range(4))]
    values = [reference.pure_dhsic([k, l[a], n[b]]) for a in orders for b in orders]
    assert np.mean(values) == pytest.approx(0, abs=1e-15)
    assert np.std(values) > 1e-3
    k, l = (reference.gram(x) for x in rng.normal(size=(2, 9)))
    assert reference.dhsic([k, l]) == pytest.approx(reference.measures(k, l)["hsic"])
