"""The default p-value, the gamma law and the permutation test."""

import itertools
import math

import numpy as np
import pytest

import phsic_fast as pf
from phsic_fast import reference
from phsic_fast.null.moments import log_weighted_chi2_tail
from phsic_fast.null.ties import log_least_pvalues

from ..helpers import KINDS, assert_same, parabola

KERNELS = [pf.Gaussian(), pf.Laplace(), pf.Linear(), pf.Delta()]


def weak_pair(rng, m, columns, kernel):
    x = rng.normal(size=(m, columns))
    y = x[:, 0] + np.abs(x[:, 0]) + math.sqrt(m) / 4 * rng.normal(size=m)
    return (x.round() if isinstance(kernel, pf.Delta) else x), y


@pytest.mark.parametrize("m", [8, 40, 41, 150, 450])
@pytest.mark.parametrize("kind", KINDS)
def test_default_for_scalars_matches_the_reference(rng, m, kind):
    x = KINDS[kind](rng, m)
    for y in (np.argsort(np.argsort(x)) / m + rng.normal(size=m), KINDS["tied"](rng, m)):
        expected = reference.default_log_pvalue([(reference.gram(x), reference.gram(y))])
        result = pf.independence_test(x, y)
        assert result.log_pvalue == pytest.approx(expected, rel=1e-8 if m <= 40 else 2e-3, abs=1e-8)
        assert result.pvalue == pytest.approx(math.exp(result.log_pvalue))
        assert result.statistic == pytest.approx(pf.phsic(x, y))


@pytest.mark.parametrize("m", [20, 64, 65, 320, 641])
@pytest.mark.parametrize("columns", [1, 3, 20])
@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_default_for_other_kernels_matches_the_reference(rng, m, columns, kernel):
    x, y = weak_pair(rng, m, min(columns, 3) if kernel == pf.Delta() else columns, kernel)
    k = reference.gram(x, kernel)
    expected = reference.default_log_pvalue([(k, reference.gram(y))])
    log_p = pf.independence_test(x, y, kernel_x=kernel).log_pvalue
    if kernel == pf.Linear() and m <= 65:  # where one large row can call for permutations
        assert expected - 1e-2 < log_p < expected + 1
        return
    assert log_p == pytest.approx(expected, rel=1e-2, abs=1e-3)
    order = rng.permutation(m)
    moved = pf.independence_test(x[order], y[order], kernel_x=kernel).log_pvalue
    assert moved == pytest.approx(log_p, rel=1e-2, abs=1e-4)
    given = pf.independence_test(k, y, kernel_x=pf.Precomputed()).log_pvalue
    assert given == pytest.approx(expected, rel=1e-2, abs=1e-3)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_gamma_is_the_papers_law(rng, kernel):
    x, y = weak_pair(rng, 80, 2, kernel)
    expected = reference.gamma_pvalue(reference.gram(x, kernel), reference.gram(y))
    result = pf.independence_test(x, y, method="gamma", kernel_x=kernel)
    assert result.pvalue == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("method", ["auto", "gamma"])
def test_log_pvalue_is_finite_and_ordered_past_underflow(rng, method):
    x = rng.normal(size=100_000)
    results = [
        pf.independence_test(x[:m], x[:m], method=method) for m in (1000, 2000, 10_000, 100_000)
    ]
    logs = [result.log_pvalue for result in results]
    assert results[-1].pvalue == 0
    assert all(-math.inf < later < earlier for earlier, later in itertools.pairwise(logs))


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_few_rows_are_enumerated_exactly(rng, kernel, columns):
    x, y = weak_pair(rng, 7, columns, kernel)
    for a, b, of_a, of_b in [(x, y, kernel, None), (y, x, None, kernel), (x, x, kernel, kernel)]:
        k, l = reference.gram(a, of_a), reference.gram(b, of_b)
        every = reference.permuted_cross(k, l, itertools.permutations(range(7)))
        result = pf.independence_test(a, b, method="permutation", kernel_x=of_a, kernel_y=of_b)
        assert result.pvalue == pytest.approx((every >= every[0] - 1e-9).mean())


def test_permutation_is_seeded_and_never_zero(rng):
    x, y = rng.normal(size=(2, 200))
    before = np.random.get_state()[1].copy()
    runs = [pf.independence_test(x, y, method="permutation", rng=5, n_jobs=n) for n in (1, 2)]
    assert runs[0] == runs[1]
    assert runs[0] != pf.independence_test(x, y, method="permutation", rng=6)
    assert runs[0].pvalue == pytest.approx(pf.independence_test(x, y).pvalue, abs=0.05)
    assert pf.independence_test(x, x, method="permutation", n_resamples=100).pvalue == 1 / 101
    assert (np.random.get_state()[1] == before).all()


def test_linear_with_gross_outliers_permutes(rng):
    x, y = rng.normal(size=(2, 100))
    x[0], y[0] = 1e3, 1e3
    result = pf.independence_test(x, y, kernel_x=pf.Linear(), kernel_y=pf.Linear())
    assert 0.005 < result.pvalue < 0.02  # the outliers meet in one pairing of a hundred


@pytest.mark.parametrize("sizes", [(10, 20, 30), (60, 90), (420, 7)])
def test_groups_match_the_reference(rng, sizes):
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    x = rng.normal(size=len(labels)) + labels
    y = np.cos(x) + 2 * rng.normal(size=len(labels)) - labels
    k, l = reference.gram(x), reference.gram(y)
    blocks = [np.ix_(labels == g, labels == g) for g in range(len(sizes))]
    result = pf.independence_test(x, y, groups=labels)
    expected = reference.default_log_pvalue([(k[at], l[at]) for at in blocks])
    assert result.log_pvalue == pytest.approx(expected, rel=2e-3, abs=1e-5)
    phsics = [reference.measures(k[at], l[at])["phsic"] for at in blocks]
    assert result.statistic == pytest.approx(np.average(phsics, weights=sizes))


@pytest.mark.parametrize("method", ["auto", "gamma", "permutation"])
def test_groups_remove_what_they_explain(rng, method):
    labels = np.repeat(["a", "b", "c"], 50)
    x, y = rng.normal(size=(2, 150)) + 3 * (labels == "a")
    assert pf.independence_test(x, y, method=method, rng=0, time=False).pvalue < 1e-3
    assert pf.independence_test(x, y, method=method, rng=0, groups=labels).pvalue > 0.01


def test_rows_of_missing_or_tiny_groups_are_dropped_and_counted(rng):
    x, y = parabola(rng, 50)
    labels = ["a"] * 45 + ["b"] * 3 + [None] * 2
    with pytest.warns(UserWarning, match="Left out 5 row"):
        result = pf.independence_test(x, y, groups=labels)
    assert_same(result, pf.independence_test(x[:45], y[:45]))


@pytest.mark.parametrize("groups", [None, np.arange(120) % 2])
def test_permutations_also_serve_the_fine_scales(rng, groups):
    x, noise = rng.uniform(size=(2, 120))
    options = {"method": "permutation", "n_resamples": 99, "rng": 0, "groups": groups}
    y = np.sin(40 * x) + noise
    assert pf.independence_test(x, y, multiscale=True, **options).pvalue == 2 / 100
    assert pf.independence_test(x, y, **options).pvalue > 0.05
    assert pf.independence_test(x, noise, multiscale=True, **options).pvalue > 0.05


FEW_ROWS = {
    "three against three": (list("aaabbb"), [1.0, 1.1, 1.3, 5.0, 5.1, 5.2]),
    "the same as numbers": ([0, 0, 0, 1, 1, 1], [1.0, 1.1, 1.3, 5.0, 5.1, 5.2]),
    "three classes": (list("aabbcc"), [1.0, 1.1, 5.0, 5.2, 9.0, 9.3]),
    "two categories": (list("aabbcc"), list("uuvvww")),
    "classes against ties": (list("aaabbb"), [1, 1, 2, 2, 2, 2]),
    "even steps": (list("aabbbbb"), [0.0, 0.1, 4.0, 5.0, 6.0, 9.9, 10.0]),
    "ranks": ([1, 2, 3, 4, 5, 6], [1, 2, 3, 4, 5, 6]),
    "both at once": (list("aabbccc"), [1, 2, 3, 4, 5, 6, 7]),
    "two reversals": ([0, 2, 1, 1, 1, 1], [1, 2, 3, 4, 5, 6]),
    "uneven categories": (list("abcabca"), list("wvvuvvw")),
    "no symmetry": (list("aaabbbb"), [1.0, 1.1, 1.3, 5.0, 5.1, 5.2, 5.4]),
    "two columns": ([[0, 1]] * 3 + [[1, 3]] * 3, [1.0, 1.1, 1.3, 5.0, 5.1, 5.2]),
}


@pytest.mark.parametrize("case", FEW_ROWS)
def test_no_pvalue_is_below_the_least_that_a_permutation_allows(case):
    x, y = map(np.array, FEW_ROWS[case])
    k, l = (
        1.0 * (side[:, None] == side) if side.dtype.kind == "U" else reference.gram(side)
        for side in (x, y)
    )
    every = reference.permuted_cross(k, l, itertools.permutations(range(len(y))))
    least = (every >= every.max() - 1e-9).mean()
    expected = max(math.exp(reference.default_log_pvalue([(k, l)])), least)
    pvalues = [pf.independence_test(x, y).pvalue, pf.independence_test(y, x).pvalue]
    pvalues.append(pf.screen({"y": y}, target=x).pvalue[0])
    assert pvalues == pytest.approx([expected] * 3)


@pytest.mark.parametrize(("size", "count"), [(3, 3), (7, 1)])
def test_that_least_holds_in_groups_at_fine_scales_and_with_gaps(rng, size, count):
    rows = np.arange(2 * size * count)
    labels, groups = rows % 2 == 0, rows // (2 * size)
    table = {
        "label": np.append(labels, True),
        "x": np.append(labels + rng.random(len(rows)) / 99, np.nan),
    }
    pvalue = pf.screen(table, groups=np.append(groups, 0)).pvalue[0]
    assert pvalue >= (2 / math.comb(2 * size, size)) ** count
    assert pvalue < 0.01


def test_the_least_pvalue_of_matched_sets_counts_the_pairings_in_each(rng):
    cells, labels = (
        rng.integers(5, size=24),
        1.0 * rng.integers([[1], [2], [4], [99]], size=(4, 24)),
    )
    labels[rng.random(labels.shape) < 0.2] = np.nan
    for own, log_least in zip(labels, log_least_pvalues(labels, cells), strict=True):
        sets = (own[(cells == cell) & (own == own)] for cell in range(5))
        pairings = math.prod(len({*itertools.permutations(one.tolist())}) for one in sets)
        assert math.exp(log_least) == pytest.approx(min(2 / pairings, 1))


def test_a_statistic_of_nearly_zero_has_a_pvalue_of_one(rng):
    for statistic in np.append(0, 10.0 ** np.arange(-20, -7, 0.1)):
        log_p = log_weighted_chi2_tail(statistic, 1 + rng.random(rng.integers(1, 30)))
        assert -1e-3 < log_p <= 0


@pytest.mark.parametrize("width", [1e20, 1e30, 1e40])
def test_a_very_flat_kernel_keeps_its_pvalue(rng, width):
    x, y = rng.exponential(size=(2, 30))
    found, expected = (
        pf.independence_test(x, x + y, kernel_x=pf.Gaussian(sigma), kernel_y=pf.Gaussian(sigma))
        for sigma in (width, 1e6)
    )
    assert found.log_pvalue == pytest.approx(expected.log_pvalue, rel=1e-6)
