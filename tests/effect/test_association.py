"""The effect size: its scale, its interval, and its place in screens and matrices."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phsic_fast as pf
from phsic_fast.effect.explained import LINE, SHARE
from phsic_fast.effect.interval import fits_of
from phsic_fast.effect.ranking import rank

from ..helpers import KINDS, kinds, mixed_table, rngs

labels = pd.Categorical


def gaussian(rng, m, rho):
    x, noise = rng.normal(size=(2, m))
    return x, rho * x + (1 - rho**2) ** 0.5 * noise


def plain_share(design, responses):
    """Adjusted R², by least squares."""
    responses = responses - responses.mean(axis=0)
    fit, _, terms, _ = np.linalg.lstsq(np.column_stack([design, np.ones(len(design))]), responses)
    left = responses - design @ fit[:-1] - fit[-1]
    return 1 - np.square(left).sum() / np.square(responses).sum() * (len(design) - 1) / (
        len(design) - terms
    )


@given(rngs, kinds, st.integers(30, 300), st.booleans(), st.booleans())
def test_each_fit_equals_least_squares(rng, kind, m, x_is_nominal, y_is_nominal):
    x = rng.integers(5, size=m) * 1.0 if x_is_nominal else KINDS[kind](rng, m)
    y = (rng.integers(2, size=m) + 2.0 * (x > np.median(x))) * 7 + rng.integers(2, size=m)
    y = y if y_is_nominal else y + rng.normal(size=m)
    values = np.where(rng.random((2, m)) < 0.1, np.nan, [x, y])
    ranked = rank(values, np.array([x_is_nominal, y_is_nominal]), [slice(0, m)])
    shares, order = fits_of(ranked, np.array([0, m]), 0)[..., SHARE], ranked.orders[0]
    is_shared = ~np.isnan(values).any(axis=0)[order]
    scores = ranked.responses[1].reshape(m, 2)[order][is_shared].astype(float)
    indicators = scores[:, :1] == np.unique(scores[:, 0])
    responses = (
        [indicators / np.sqrt(indicators.sum(axis=0))] if y_is_nominal else scores.T[..., None]
    )
    for side, response in enumerate(responses):
        for fit in range(LINE):
            ends = ranked.cuts[0] >> fit & 1
            parts = (ends.cumsum() - ends)[is_shared]
            expected = plain_share(1.0 * (parts[:, None] == np.unique(parts)), response)
            assert shares[side, fit] == pytest.approx(expected, abs=1e-8)
        if not y_is_nominal:
            line = ranked.lines[0, is_shared, None].astype(float)
            assert shares[side, LINE] == pytest.approx(plain_share(line, response), abs=1e-8)


@given(rngs, kinds, kinds, st.integers(6, 200))
def test_symmetric_and_free_of_order_units_and_sign(rng, x_kind, y_kind, m):
    x, y = KINDS[x_kind](rng, m), KINDS[y_kind](rng, m)
    y, order = y + np.tanh(x), rng.permutation(m)
    result = pf.association(x, y)
    assert 0 <= result.low <= result.value <= result.high <= 1
    for a, b in [(y, x), (x[order], y[order]), (-4 * x, y)]:
        assert pf.association(a, b).value ** 2 == pytest.approx(result.value**2, abs=1e-5)


@pytest.mark.parametrize("rho", [0.3, 0.6, -0.9])
def test_it_is_the_correlation_of_gaussian_data(rng, rho):
    x, y = gaussian(rng, 2000, rho)
    assert pf.association(x, np.exp(y)).value == pytest.approx(
        abs(np.corrcoef(x, y)[0, 1]), abs=0.01
    )


def test_noiseless_relations_score_nearly_one(rng):
    u = rng.uniform(-np.pi, np.pi, 2000)
    pairs = [(u, u * u), (np.cos(u), np.sin(u)), (u, np.sin(10 * u)), (u, u > 3)]
    for levels in (2, 20, 100):
        codes = rng.integers(levels, size=200)
        pairs += [
            (labels(codes), rng.normal(size=levels)[codes]),
            (labels(codes % 7), labels(codes)),
        ]
    assert min(pf.association(*pair).value for pair in pairs) > 0.95


def test_unrelated_columns_of_any_type_score_little(rng):
    makers = [*KINDS.values(), lambda r, m: r.random(m) < 0.03]
    makers += [lambda r, m, k=k: labels(r.integers(k, size=m)) for k in (3, 100)]
    table = pd.DataFrame({c: makers[c % len(makers)](rng, 200) for c in range(60)})
    values = pf.screen(table, top=None, time=False).association
    assert (values.median(), values.quantile(0.95) < 0.3) == (0, True)


@pytest.mark.parametrize("m", [100, 1000])
@pytest.mark.slow
def test_the_interval_covers(rng, m):
    def category():
        codes = rng.integers(2, size=m)
        return labels(codes), 2 * codes * 3**-0.5 + rng.normal(size=m)

    for true, draw in [
        (0, lambda: gaussian(rng, m, 0)),
        (0.5, lambda: gaussian(rng, m, 0.5)),
        (0.5, category),
    ]:
        results = [pf.association(*draw()) for _ in range(150)]
        assert np.mean([result.low <= true <= result.high for result in results]) > 0.88
        assert np.mean([result.high - result.low for result in results]) < 6 / m**0.5
    narrow, wide = (
        pf.association(*gaussian(np.random.default_rng(0), m, 0.5), confidence=c)
        for c in (0.5, 0.99)
    )
    assert wide.low < narrow.low < narrow.high < wide.high


def test_long_columns_of_mostly_zeros(rng, monkeypatch):
    x = rng.normal(size=3000).round() * (rng.random(3000) < 0.2)
    y = np.where(rng.random(3000) < 0.05, np.nan, x * x * (rng.random(3000) < 0.7))
    value = pf.association(x, y, nan_policy="omit").value
    monkeypatch.setattr("phsic_fast.engine.ranks._LONG_ROWS", 10**6)
    assert value == pytest.approx(pf.association(x, y, nan_policy="omit").value)


def test_constants_and_bad_input():
    assert pf.association(np.ones(9), range(9)) == pf.Association(0, 0, 0)
    for x, options, message in [
        (range(9), {"confidence": 95}, "confidence must be above 0 and below 1"),
        (np.eye(9), {}, "x must be one column"),
        ([np.nan, *range(8)], {}, "missing values"),
    ]:
        with pytest.raises(ValueError, match=message):
            pf.association(x, range(9), **options)


def awkward(rng):
    table = mixed_table(rng, 150, 24)
    table[:, ::3][rng.random((150, 8)) < 0.2] = np.nan
    table[4:, 1] = np.nan
    return pd.DataFrame(table).assign(kind=labels(np.digitize(table[:, 2], [0, 1])))


@pytest.mark.filterwarnings("ignore:Skipped")
@pytest.mark.parametrize("groups", [None, np.arange(150) % 3])
def test_screens_and_matrices_equal_single_calls(rng, groups):
    table = awkward(rng)
    pairs, matrix = (
        pf.screen(table, groups=groups),
        pf.pairwise(table, measure="association", groups=groups),
    )
    for row in pairs[::7].itertuples():
        expected = pf.association(
            table[row.x], table[row.y], groups=groups, nan_policy="omit"
        ).value
        assert (row.association, matrix.loc[row.y, row.x]) == pytest.approx((expected, expected))
    assert (matrix.loc[0, 0], matrix[1].isna().all()) == (pytest.approx(1), True)


@pytest.mark.filterwarnings("ignore:Skipped|.*too few to fit")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"groups": np.arange(150) % 2},
        {"given": 4},
        {"lags": 1},
        {"time": 5},
        {"target": [0, 2]},
    ],
)
def test_the_ranking_lists_the_highest(rng, options):
    table = awkward(rng)
    every = pf.screen(table, top=None, **options)
    best = pf.screen(table, by="association", top=12, **options)
    np.testing.assert_allclose(best.association, every.association.nlargest(12))
    expected = every.merge(best[["x", "y"]], how="right")
    pd.testing.assert_frame_equal(
        best.drop(columns="qvalue"), expected.drop(columns="qvalue"), rtol=1e-6
    )
    assert best.attrs == every.attrs


def test_it_respects_groups_covariates_lags_and_wide_targets(rng):
    (x, y), z = gaussian(rng, 2000, 0.5), rng.normal(size=2000)
    batch = np.arange(2000) % 4
    counts = rng.poisson(np.exp(z)[:, None], (2000, 2))
    for table, options, expected in [
        (np.c_[x, y] + 5 * batch[:, None], {"groups": batch}, 0.5),
        (np.c_[x, y] + 5 * np.sin(2 * z)[:, None], {"given": z}, 0.5),
        (np.c_[x, y[::-1]] * np.exp(z / 2)[:, None], {"given": z}, 0),
        (counts, {"given": z}, 0),
        (np.c_[x, np.roll(y, 3)], {"lags": 4}, 0.5),
        (np.sin(2 * x) * np.sin(2 * z), {"target": np.c_[x, z]}, 0.95),
    ]:
        assert pf.screen(table, **options).association[0] == pytest.approx(
            expected, abs=0.11 if not expected else 0.05
        )


def test_a_matrix_of_pvalues(rng):
    table = pd.DataFrame(rng.normal(size=(40, 3)), columns=list("abc")).assign(flat=1.0)
    with pytest.warns(UserWarning, match="Left out"):
        square, across = (
            pf.pairwise(table, measure="pvalue"),
            pf.pairwise(table, table[["b"]], measure="pvalue"),
        )
    expected = pf.independence_test(table.a, table.b, multiscale=True).pvalue
    assert [square.a.b, square.b.a, across.b.a] == pytest.approx([expected] * 3)
    assert (square.a.a, square.flat.a, square.a.flat, across.shape) == (0, 1, 1, (4, 1))


def test_a_matrix_of_pvalues_needs_no_usable_pair(rng):
    table = pd.DataFrame({"a": rng.normal(size=20), "same": 1.0})
    assert pf.pairwise(table, measure="pvalue").to_numpy().tolist() == [[0, 1], [1, 1]]
    assert pf.pairwise(table, table[["same"]], measure="pvalue").to_numpy().tolist() == [[1], [1]]
