"""The test of mutual independence."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import phsic_fast as pf
from phsic_fast import reference
from phsic_fast.engine.summarise import summarise
from phsic_fast.inputs.variables import read_variable
from phsic_fast.joint.null import JointNull
from phsic_fast.joint.sums import Expansion, joint_sums
from phsic_fast.runtime.workers import Workers

ONE = Workers(1)
KINDS = {
    "normal": lambda z: z,
    "lognormal": np.exp,
    "Cauchy": lambda z: z / np.roll(z, 1),
    "tied": np.round,
    "sparse": lambda z: np.maximum(z - np.quantile(z, 0.7), 0),
    "labels": lambda z: np.array(list("abc"))[z.argsort() % 3],
}


def prepared(columns):
    """Return the Gram matrices, the engine's variables and summaries, and the null."""
    sides = [read_variable(column, "x", None) for column in columns]
    variables = [side.if_complete(ONE) for side in sides]
    summaries = np.array([summarise(variable, True, ONE) for variable in variables])
    variables = [v.at_scale(scale) for v, scale in zip(variables, summaries["scale"], strict=True)]
    grams = [reference.gram(side.values, side.kernel) for side in sides]
    return grams, variables, summaries, JointNull(summaries)


def sign_triple(rng, rows):
    x, y, z = rng.normal(size=(3, rows))
    return x, y, np.sign(x * y) * abs(z)


@given(st.lists(st.sampled_from(list(KINDS)), min_size=2, max_size=5), st.integers(12, 40))
def test_few_rows_equal_the_reference(kinds, rows):
    rng = np.random.default_rng(rows)
    columns = [rng.normal(size=(rows, 2)), *(KINDS[kind](rng.normal(size=rows)) for kind in kinds)]
    grams, variables, summaries, null = prepared(columns)
    sums = joint_sums(variables, summaries, null.weights, ONE)
    assert sums.total == pytest.approx(reference.joint_sum(grams), abs=1e-7)
    assert pf.joint_test(*columns).statistic == pytest.approx(
        reference.pure_dhsic(grams), abs=1e-12
    )


@pytest.mark.parametrize(("count", "error"), [(3, 0.1), (8, 0.5)])
@pytest.mark.parametrize("kind", KINDS)
def test_features_are_within_a_part_of_the_null_deviation(rng, monkeypatch, kind, count, error):
    monkeypatch.setattr("phsic_fast.joint.sums._CHUNK_ROWS", 128)
    columns = [KINDS[kind](z) for z in rng.normal(size=(count, 300))]
    grams, variables, summaries, null = prepared(columns)
    sums = Expansion(variables, summaries, null.weights).sums(ONE)
    deviation = math.sqrt(null.moments()[0])
    assert sums.total == pytest.approx(reference.joint_sum(grams), abs=error * deviation)
    unit = deviation / null.weights.prod() / 300**2
    assert sums.pure_dhsic == pytest.approx(reference.pure_dhsic(grams), abs=error * unit)


@pytest.mark.parametrize("kind", ["normal", "tied", "labels"])
def test_the_moments_equal_enumeration(rng, kind):
    columns = [rng.normal(size=6), rng.normal(size=(6, 2)), KINDS[kind](rng.normal(size=6))]
    grams, _, _, null = prepared(columns)
    a, b, c = (1 + w * reference.u_centre(k) for k, w in zip(grams, null.weights, strict=True))
    orders = np.array(list(itertools.permutations(range(6))))
    b, c = (k[orders[:, :, None], orders[:, None]].reshape(720, 36) for k in (b, c))
    totals = (a.ravel() * b) @ c.T - 36
    assert totals.mean() == pytest.approx(0, abs=1e-12)
    assert null.moments() == pytest.approx([np.mean(totals**2), np.mean(totals**3)], rel=1e-5)


@pytest.mark.parametrize("others", [0, 3])
def test_it_finds_a_triple_whose_pairs_are_independent(rng, others):
    triple = sign_triple(rng, 600)
    assert min(pf.independence_test(*p).pvalue for p in itertools.combinations(triple, 2)) > 0.01
    result = pf.joint_test(*triple, *rng.normal(size=(others, 600)))
    assert (result.pvalue < 1e-5, result.n, result.lag) == (True, 600, 0)
    assert 0 < result.strength < 1
    assert result.statistic > 0


def test_many_categories_do_not_drown_two_that_agree(rng):
    codes = rng.integers(10, size=(9, 120))
    assert pf.joint_test(*map(pd.Categorical, [*codes, codes[0]])).pvalue < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "count"), [(20, 10), (200, 3)])
@pytest.mark.parametrize("kind", ["lognormal", "tied", "sparse", "labels"])
def test_its_size(rng, kind, rows, count):
    samples = rng.normal(size=(200, count, rows))
    pvalues = np.array([pf.joint_test(*map(KINDS[kind], one)).pvalue for one in samples])
    assert 2 <= np.count_nonzero(pvalues < 0.05) <= 19
    assert pvalues.min() > 1e-5


def test_few_tied_rows_give_no_less_than_a_permutation_could():
    labels = np.arange(6) < 3
    assert pf.joint_test(labels, labels, labels).pvalue == pytest.approx(0.01)


def test_rare_values_that_meet_once_prove_nothing():
    x, y, z = np.zeros((3, 20_000))
    x[[0, 100, 200]] = y[[0, 300, 400]] = z[[500, 600, 700]] = 1
    assert pf.joint_test(x, y, z).pvalue > 0.01


def test_two_variables_a_table_and_constants(rng):
    x, y, z = sign_triple(rng, 60)
    assert pf.joint_test(x, y) == pf.independence_test(x, y)
    expected = pf.joint_test(x, y, z)
    assert pf.joint_test(pd.DataFrame({"x": x, "y": y, "z": z})) == expected
    assert pf.joint_test(x, np.ones(60), y, z) == expected
    assert pf.joint_test(x, np.ones(60), np.ones(60)) == pf.IndependenceResult(0, 1, 0, 0, 60)


def test_units_outliers_and_threads(rng):
    x, y, z = sign_triple(rng, 3000)
    expected = pf.joint_test(x, y, z, n_jobs=1)
    assert pf.joint_test(x, y, z, n_jobs=2) == expected
    moved = pf.joint_test(z, 1e200 * x, 1e6 + y)
    assert moved.log_pvalue == pytest.approx(expected.log_pvalue, rel=1e-3)
    x[0] = 1e308
    assert pf.joint_test(x, y, z).statistic == pytest.approx(expected.statistic, rel=0.02)


def test_missing_values(rng):
    x, y, z = sign_triple(rng, 200)
    x[:10] = y[5:20] = np.nan
    with pytest.raises(ValueError, match="variable 1 has missing values"):
        pf.joint_test(x, y, z)
    result = pf.joint_test(x, y, z, nan_policy="omit")
    assert (result.n, result.pvalue < 1e-4) == (180, True)


@pytest.mark.parametrize("layout", ["series", "subjects", "copies"])
def test_related_rows_are_no_dependence(rng, layout):
    subject, noise = np.arange(300) // 10, rng.normal(size=(3, 300))
    levels = rng.normal(size=(3, 30))[:, subject]
    columns, options = {
        "series": (signal.lfilter([1], [1, -0.95], noise), {}),
        "subjects": (levels + 0.3 * noise, {"subject": subject}),
        "copies": (rng.permutation(levels, axis=1), {}),
    }[layout]
    assert pf.joint_test(*columns, time=False, subject=False).pvalue < 1e-6
    assert pf.joint_test(*columns, **options).pvalue > 0.01


def test_one_index_names_the_subjects_of_all(rng):
    subject = rng.permutation(300) // 10
    x, y, z = rng.normal(size=(3, 30))[:, subject] + 0.3 * rng.normal(size=(3, 300))
    named = pd.Series(z, pd.Index(subject, name="patient"))
    assert pf.joint_test(x, y, named) == pf.joint_test(x, y, z, subject=subject)


def test_short_series_are_known_by_their_order(rng):
    samples = signal.lfilter([1], [1, -0.9], rng.normal(size=(20, 3, 200)))
    assert sum(pf.joint_test(*series).pvalue < 0.05 for series in samples) <= 3


def test_two_series_among_independent_variables():
    rng = np.random.default_rng(50)
    series = signal.lfilter([1], [1, -0.95], rng.normal(size=(2, 300)))
    assert pf.joint_test(*series, *rng.normal(size=(4, 300))).pvalue > 0.05


def test_a_triple_is_found_in_series(rng):
    x, y, z = signal.lfilter([1], [1, -0.5], rng.normal(size=(3, 500)))
    assert pf.joint_test(x, y, np.sign(x * y) * abs(z), time=True).pvalue < 1e-4


def test_bad_input_says_why(rng):
    x = rng.normal(size=20)
    for variables, message in [
        ((x,), "takes 2 to 100 variables, got 1"),
        ((rng.normal(size=(20, 101)),), "got 101"),
        ((x, x, x[1:]), "variable 1, variable 2 and variable 3 must have the same length"),
        ((x, x, np.inf * x), "variable 3 has an infinite value"),
        ((x[:5],) * 3, "at least 6 rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            pf.joint_test(*variables)
    with pytest.raises(ValueError, match="A joint test of 3 variables on 400,000 rows"):
        pf.joint_test(*rng.normal(size=(3, 400_000, 2)), n_jobs=1)
