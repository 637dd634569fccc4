"""The conditional test inside tigramite."""

import pickle

import numpy as np
import pytest
from tigramite.data_processing import DataFrame
from tigramite.lpcmci import LPCMCI
from tigramite.pcmci import PCMCI

import phsic_fast as pf
from bench.simulations.lagged import lagged_system
from phsic_fast import backends
from phsic_fast.backends.tigramite import PHSIC
from phsic_fast.regression import statistic

LINKS = [[0, 0, 1], [0, 1, 1], [1, 1, 1], [1, 2, 1]]  # cause, effect and lag
X, Y, Z = [(0, -1)], [(1, 0)], [(1, -1)]


@pytest.fixture
def values(rng):
    """A correlation cannot see the link from 0 to 1."""
    series = rng.normal(size=(400, 3))
    for t in range(1, len(series)):
        a, b, _ = series[t - 1]
        series[t] += [0.5 * a, 0.5 * b + np.abs(a), 1.5 * np.tanh(b - 1)]
    return series


def on(values, test=None, **options):
    test = test or PHSIC()
    test.set_dataframe(DataFrame(values, **options))
    return test


def expected(x, y, z):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(statistic, "bias_share", lambda *_: 0.0)
        result = pf.conditional_test(x, y, z, time=False, nan_policy="omit")
    return pytest.approx((np.sqrt(max(result.strength, 0)), result.pvalue), rel=1e-6, abs=0)


def links(results):
    return np.argwhere(results["graph"] != "").tolist()


@pytest.mark.parametrize("pc_alpha", [0.05, pytest.param(None, marks=pytest.mark.slow)])
def test_pcmci(values, pc_alpha):
    model = PCMCI(DataFrame(values), backends.tigramite.PHSIC(recycle_residuals=True))
    assert links(model.run_pcmci(tau_min=1, pc_alpha=pc_alpha, alpha_level=0.001)) == LINKS


@pytest.mark.slow
def test_pcmci_plus_orients_a_link_within_a_step(values):
    values[:, 2] += values[:, 0]
    graph = PCMCI(DataFrame(values), PHSIC()).run_pcmciplus(pc_alpha=[0.001, 0.0001])["graph"]
    assert np.argwhere(graph == "-->").tolist() == sorted([*LINKS, [0, 2, 0]])


def test_lpcmci(values):
    assert links(LPCMCI(DataFrame(values), PHSIC()).run_lpcmci(tau_max=1, pc_alpha=0.001)) == LINKS


def test_a_fixed_threshold(values):
    model = PCMCI(DataFrame(values), PHSIC(significance="fixed_thres"))
    assert links(model.run_pcmci(tau_min=1, pc_alpha=0.15, alpha_level=0.15)) == LINKS


def test_each_test_is_conditional_test_with_no_bias_correction(values):
    test, before, now = on(values), values[1:-1], values[2:]
    assert test.run_test(X, Y, Z, 1) == expected(before[:, 0], now[:, 1], before[:, 1])
    assert test.run_test(X, Y, [], 1) == expected(before[:, 0], now[:, 1], None)
    assert test.get_measure(X, Y, Z, 1) == test.run_test(X, Y, Z, 1)[0]
    raw = before[:, :2], now[:, 2:], before[:, 2:]
    assert test.run_test_raw(*raw) == expected(*raw)


def test_a_persistent_series_keeps_its_link_to_itself():
    values, _ = lagged_system("persistent", 1000)
    given = [(0, -2), (2, -2), (2, -1), (3, -2), (0, -3), (2, -3)]
    assert on(values).run_test([(3, -1)], [(3, 0)], given, 2)[1] < 1e-10  # 0.4 if corrected


def test_a_copy_of_a_series_is_named(values):
    values[:, 2] = 2 * values[:, 0]
    with pytest.warns(UserWarning, match=r"\(2, -1\) determines column \(0, -1\)"):
        assert on(values).run_test(X, Y, [(2, -1)], 1) == (0, 1)


def test_a_value_is_never_negative(rng):
    pairs = rng.normal(size=(10, 2, 50, 1))
    assert min(pf.independence_test(*pair).strength for pair in pairs) < 0
    assert min(PHSIC().run_test_raw(*pair)[0] for pair in pairs) == 0


def test_masks_and_missing_values(values, rng):
    mask, values[rng.random(values.shape) < 0.05] = rng.random(values.shape) < 0.2, np.nan
    flagged = np.nan_to_num(values, nan=999)
    test = on(flagged, PHSIC(mask_type="y"), mask=mask, missing_flag=999)
    before, now = values[1:-1][~mask[2:, 1]], values[2:][~mask[2:, 1]]
    assert test.run_test(X, Y, Z, 1) == expected(before[:, 0], now[:, 1], before[:, 1])


def test_vectors_and_several_data_sets(values):
    vectors = {0: [(0, 0), (2, 0)], 1: [(1, 0)]}
    parts = values.reshape(2, 200, 3)
    test = on(parts, analysis_mode="multiple", vector_vars=vectors)
    before, now = np.vstack(parts[:, 1:-1]), np.vstack(parts[:, 2:])
    assert test.run_test(X, Y, Z, 1) == expected(before[:, ::2], now[:, 1], before[:, 1])


def test_discrete_series_are_categories(values):
    values[:, 0], types = np.digitize(values[:, 0], [-1, 0, 1]), np.zeros(values.shape, int)
    values[:, 1] = values[:, 1].clip(min=0)
    types[:, 0], types[:, 1] = 1, values[:, 1] == 0  # rainfall is a number, with a discrete zero
    labels = np.array(list("abcd"))[values[1:-1, 0].astype(int)]
    wanted = expected(labels, values[2:, 1], values[1:-1, 1])
    assert on(values, data_type=types).run_test(X, Y, Z, 1) == wanted
    assert on(values).run_test(X, Y, Z, 1) != wanted


@pytest.mark.parametrize("is_discrete", [False, True])
def test_the_true_parents_score_best(values, rng, is_discrete):
    values, types = np.c_[values, rng.normal(size=(400, 9)), np.ones(400)], np.zeros((400, 13), int)
    if is_discrete:
        values[:, 2], types[:, 2] = np.digitize(values[:, 2], [-0.5, 1]), 1
    test, noise = on(values, data_type=types), [(i, -t) for i in range(3, 12) for t in (1, 2)]
    true, spare, none, constant = (
        test.get_model_selection_criterion(2, parents, 2)
        for parents in (Z, Z + noise, [], [(12, -1)])
    )
    assert true < min(spare, none)
    assert none == constant


def test_the_hosts_bootstrap_invents_no_links(rng):
    pvalues = []
    for values in rng.normal(size=(60, 200, 2)):
        test = on(values)
        test.dataframe.bootstrap = {"boot_blocklength": 1, "random_state": rng}
        pvalues.append(test.run_test(X, Y, [], 1)[1])
    assert np.mean(np.less(pvalues, 0.05)) < 0.15  # with the copies of rows, it is about a half


def test_an_interval_has_the_width_of_the_sampling_error(rng):
    samples = rng.normal(size=(200, 400, 2)) @ [[1, 1], [0, 1]]
    pair = [(0, 0)], [(1, 0)]
    low, high = np.quantile([on(one).get_measure(*pair) for one in samples], [0.05, 0.95])
    test = on(samples[0], PHSIC(confidence="bootstrap", conf_samples=200))
    lower, upper = test.get_confidence(*pair)
    assert lower < test.get_measure(*pair) < upper
    assert upper - lower == pytest.approx(high - low, rel=0.2)


def test_a_used_test_can_be_pickled(values):
    test = on(values)
    answer = test.run_test(X, Y, Z, 1)
    copy = pickle.loads(pickle.dumps(test))
    assert copy.run_test(X, Y, Z, 1) == answer
    assert copy.run_test(X, Y, [], 1) == test.run_test(X, Y, [], 1)


def test_constants(values):
    values[:, 2], constant = 7, [(2, -1)]
    test = on(values, PHSIC(confidence="bootstrap", conf_samples=20))
    assert test.run_test(constant, Y, Z, 1) == (0, 1)
    assert test.get_confidence(constant, Y, Z, 1) == (0, 0)
    assert test.run_test(X, Y, constant, 1) == test.run_test(X, Y, [], 1)


@pytest.mark.parametrize(
    "options",
    [
        {"significance": "shuffle_test"},
        {"confidence": "analytic"},
        {"conf_lev": 1, "confidence": "bootstrap"},
        {"conf_samples": 10, "confidence": "bootstrap"},
        {"conf_blocklength": -1, "confidence": "bootstrap"},
        {"n_jobs": 0},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        PHSIC(**options)


def test_bad_input_is_named(values):
    with pytest.raises(ValueError, match="not on the value alone"):
        PHSIC().get_analytic_significance(0.3, T=400, dim=2, xyz=np.arange(2))
    with pytest.raises(ValueError, match="at least 6 complete rows"):
        on(values[:7]).run_test(X, Y, Z, 1)
    with pytest.raises(ValueError, match=r"398 categories.*mark it as continuous"):
        on(values, data_type=np.ones(values.shape, int)).run_test(X, Y, Z, 1)
    long_blocks = PHSIC(confidence="bootstrap", conf_blocklength=200)
    with pytest.raises(ValueError, match="398 steps with conf_blocklength=200 make 2"):
        on(values, long_blocks).get_confidence(X, Y, Z, 1)
    values[9, 0] = np.inf
    with pytest.raises(ValueError, match="column 0 of data has an infinite value"):
        PHSIC().run_test_raw(values[:, :1], values[:, 1:])
