"""The causal models."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.spatial.distance import cdist
from sklearn.ensemble import RandomForestRegressor

import phsic_fast as pf
from bench import causal as accuracy
from bench.simulations import mechanisms, scales
from phsic_fast import causal, reference
from phsic_fast.causal.anm_mm import ENCODER, Objective
from phsic_fast.causal.curves import curve_nlls, first_guesses
from phsic_fast.causal.direction import description_length
from phsic_fast.causal.fits import fit_one_way
from phsic_fast.causal.hanm import Autoencoder
from phsic_fast.causal.networks import LINEAR, LOGISTIC, RELU, TANH, Network
from phsic_fast.regression.gaussian_process import regress
from phsic_fast.regression.nystrom import gaussian_features

PAIR_MODELS = [
    causal.direction,
    causal.anm,
    partial(causal.anm_mm, rng=0),
    partial(causal.kiko, rng=0),
]


def cubic(rng, m=300):
    x = rng.normal(size=m)
    return x, x + x**3 / 2 + rng.uniform(-1, 1, m)


def assert_gradient(loss, point, rng):
    for step in rng.normal(size=(5, len(point))):
        numeric = (loss(point + 1e-6 * step)[0] - loss(point - 1e-6 * step)[0]) / 2e-6
        assert loss(point)[1] @ step == pytest.approx(numeric, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize(("m", "columns"), [(200, 1), (200, 2), (2048, 1), (2049, 1), (3000, 2)])
def test_features_reproduce_the_kernel(rng, m, columns):
    points = rng.normal(size=(m, columns))
    features = gaussian_features(points / 2, 1e-10, 200)[:200]
    expected = np.exp(-cdist(points[:200], points[:200], "sqeuclidean") / 4)
    np.testing.assert_allclose(features @ features.T, expected, atol=1e-7)


@pytest.mark.parametrize("weighted", [False, True])
def test_regression_reaches_the_exact_processs_optimum(rng, weighted):
    x = rng.normal(size=80).round(1)
    y = 3 + np.sin(2 * x) + 0.3 * rng.normal(size=80)
    weights = rng.uniform(0.5, 2, 80) if weighted else np.ones(80)

    def exact(parameters):
        length, signal, noise = np.exp(parameters[1:])
        k = signal * np.exp(-(np.subtract.outer(x, x) ** 2) / (2 * length**2))
        return k, k + np.diag(noise / weights), y - parameters[0]

    def nll(parameters):
        _, covariance, centred = exact(parameters)
        return -stats.multivariate_normal.logpdf(centred, cov=covariance)

    best = optimize.minimize(nll, [3, 0, 0, -2], method="L-BFGS-B")
    k, covariance, centred = exact(best.x)
    fit = regress(x, y, weights)
    assert -1e-4 < fit.nll - best.fun < 0.2
    np.testing.assert_allclose(
        fit.mean, best.x[0] + k @ np.linalg.solve(covariance, centred), atol=0.05
    )


@pytest.mark.parametrize("activations", [(RELU, TANH), (TANH, LINEAR), (LOGISTIC, LINEAR)])
def test_network_gradients(rng, activations):
    network = Network([3, 5, 2], activations)
    loss = partial(
        network.squared_error, inputs=rng.normal(size=(9, 3)), targets=rng.normal(size=(9, 2))
    )
    assert_gradient(loss, rng.normal(size=network.size), rng)


def test_hanm_gradient(rng):
    model = Autoencoder(rng.normal(size=(20, 3)), rng.normal(size=20))
    weights = model.first_weights(rng)
    loss = partial(model.loss, draws=rng.normal(size=20))
    assert_gradient(loss, weights + 0.1 * rng.normal(size=len(weights)), rng)


@pytest.mark.parametrize("score", ["phsic", "hsic"])
def test_mixture_loss_and_gradient(rng, score):
    x, y = (stats.zscore(side) for side in cubic(rng, 40))
    weights, logs = 0.5 * rng.normal(size=ENCODER.size), 0.5 * rng.normal(size=5)
    objective, point = Objective(x, y, score), np.r_[weights, logs]
    assert_gradient(objective, point, rng)

    theta = ENCODER.forward(weights, np.c_[x, y])[-1][:, 0]
    a_x, x_rate, a_theta, theta_rate, beta = np.exp(logs)
    exponent = (
        x_rate * np.subtract.outer(x, x) ** 2 + theta_rate * np.subtract.outer(theta, theta) ** 2
    )
    c = a_x * a_theta * np.exp(-exponent) + (1 / beta + 0.01) * np.eye(40)
    grams = reference.gram(x), reference.gram(stats.zscore(theta), pf.Gaussian(1))
    penalty = np.log(reference.measures(*grams)[score] + (score == "phsic") / 40)
    fit = np.linalg.slogdet(c)[1] + y @ np.linalg.solve(c, y)
    expected = (fit + theta @ theta + logs @ logs) / 2 + weights @ weights + 10 * penalty
    assert objective(point)[0] == pytest.approx(expected, rel=1e-7)


def test_a_straight_curve_is_factor_analysis(rng):
    columns = stats.zscore(rng.normal(size=(500, 1)) + 0.7 * rng.normal(size=(500, 3)))
    saturated = -stats.multivariate_normal.logpdf(columns, cov=np.corrcoef(columns.T)).mean()
    penalty = 3 * np.log(500) / 1000
    assert curve_nlls(columns, first_guesses(columns)).mean() == pytest.approx(
        saturated + penalty, abs=0.01
    )


@pytest.mark.parametrize(
    "options",
    [{"score": score} for score in ("phsic", "hsic", "shsic", "pvalue", "entropy", "gauss", "fn")]
    + [
        {"score": lambda cause, residual: pf.dependence(cause, residual).strength},
        {"split": True},
        {"regressor": RandomForestRegressor(10, min_samples_leaf=10)},
    ],
)
def test_anm_finds_the_cause_and_is_symmetric(rng, options):
    x, y = cubic(rng)
    result = causal.anm(x, y, **options)
    assert result.direction == "x->y"
    assert result.evidence == result.score_yx - result.score_xy
    assert causal.anm(y, x, **options).evidence == -result.evidence


@pytest.mark.parametrize("model", [causal.direction, causal.anm, partial(causal.anm, split=True)])
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
def test_units_offsets_and_order_change_nothing(model, seed):
    x, y = mechanisms.measured_pair(seed)
    order = np.random.default_rng(seed).permutation(len(x))
    result = model(x, y)
    moved = model((x * 3.7e80 + 1e82)[order], (y / 7e9 - 1e-8)[order])
    assert moved.evidence == pytest.approx(result.evidence, rel=1e-5, abs=1e-8)
    assert moved.direction == result.direction
    assert model(y, x).evidence == -result.evidence


@pytest.mark.parametrize("score", ["phsic", "hsic"])
@pytest.mark.parametrize("flaw", ["none", "scale", "ties", "outliers"])
def test_direction_copes(rng, score, flaw):
    x = rng.normal(size=500)
    y = np.tanh(2 * x) + 0.2 * rng.normal(size=500) * (np.exp(x / 2) if flaw == "scale" else 1)
    if flaw == "ties":
        x, y = (3 * x).round(), (5 * y).round()
    if flaw == "outliers":
        x[:3], y[3:8] = 1e4, -1e6
    assert causal.direction(x, y, score=score).direction == "x->y"
    assert causal.direction(y, x, score=score).direction == "y->x"


@pytest.mark.parametrize("model", PAIR_MODELS)
@pytest.mark.slow
def test_what_cannot_be_told_is_undecided(rng, model):
    x, noise = rng.normal(size=(2, 300))
    for y, reason in [
        (noise, "no dependence"),
        (x + noise, "straight line fits both ways"),
        (2 * x + 1, "exact linear"),
        (1.0 * (x + noise > 0), "distinct values"),
    ]:
        result = model(x, y)
        assert result.direction == "undecided"
        assert reason in result.reason
        assert np.isfinite(result.evidence)


def published_graph(x, y):
    return causal.kiko_graph({"x": x, "y": y}, method="published", nan_policy="raise")


@pytest.mark.parametrize("model", [*PAIR_MODELS, causal.hanm, published_graph])
def test_unusable_data_gets_an_error(rng, model):
    x, y = cubic(rng, 30)
    for a, b, message in [
        (np.r_[np.nan, x[1:]], y, "has missing values"),
        (np.r_[np.inf, x[1:]], y, "infinite"),
        (["a", "b"] * 15, y, "holds categories"),
        (x, 0 * y + 0.1, "is constant"),
        (x[:8], y[:8], "at least 12"),
        (x, y[1:], "same length"),
    ]:
        with pytest.raises(ValueError, match=message):
            model(a, b)


@pytest.mark.parametrize("noise", mechanisms.NOISES)
@pytest.mark.slow
def test_a_line_with_other_than_normal_noise_is_told(noise):
    results = [causal.direction(*mechanisms.line_pair(noise, seed)) for seed in range(6)]
    assert [result.direction for result in results] == ["x->y"] * 6
    assert {result.model for result in results} <= {
        "a straight line",
        "a curve with additive noise",
    }


def test_the_simplest_model_that_fits_gives_the_verdict():
    for seed, model in enumerate(
        ["a curve with additive noise", "a curve with noise of varying size"]
    ):
        result = causal.direction(*mechanisms.wavy_pair(seed))
        assert (result.direction, result.model, result.reason) == ("x->y", model, None)


@pytest.mark.parametrize("score", ["phsic", "hsic"])
@pytest.mark.slow
def test_noise_that_grows_along_a_sigmoid_does_not_mislead(score):
    results = [causal.direction(*scales.sigmoid_pair(seed), score=score) for seed in range(20)]
    assert sum(result.evidence > 0 for result in results) >= 19
    assert "y->x" not in {result.direction for result in results}


@pytest.mark.parametrize("growth", [0.0, 0.4])
def test_the_description_length_nears_the_true_entropy(rng, growth):
    x, noise = stats.zscore(rng.uniform(-1, 1, 5000)), rng.normal(size=5000)
    size = 0.3 * np.exp(growth * x)
    y = np.sin(2 * x) + size * noise
    expected = np.log(np.ptp(x)) + stats.norm.entropy(scale=size / y.std()).mean()
    assert description_length(fit_one_way(x, y)) == pytest.approx(expected, abs=0.04)


def test_set_doses_are_fitted_where_they_are(rng):
    dose = rng.integers(6, size=600)
    fit = fit_one_way(1.0 * dose, np.exp(dose / 2) + 0.1 * rng.normal(size=600))
    assert fit.residual.std() == pytest.approx(0.1 / np.exp(dose / 2).std(), rel=0.15)


def test_copies_of_a_few_points_count_once(rng):
    x, y = (side.round(2) for side in cubic(rng, 60))
    towns = np.r_[np.arange(60), rng.integers(60, size=1440)]
    once, copied = causal.direction(x, y), causal.direction(x[towns], y[towns])
    assert copied.evidence == pytest.approx(once.evidence)
    assert (copied.fit_pvalue, copied.n) == (pytest.approx(once.fit_pvalue), 1500)


@pytest.mark.parametrize("curve", [np.square, np.abs, lambda x: np.sin(3 * x)])
def test_a_curve_with_no_noise_is_told_if_it_has_no_inverse(rng, curve):
    x = rng.uniform(-2, 2, 500)
    assert causal.direction(x, curve(x)).direction == "x->y"


@pytest.mark.slow
def test_a_common_cause_seldom_gets_a_verdict(rng):
    results = [causal.direction(*mechanisms.common_cause_pair(seed)) for seed in range(100)]
    assert sum(result.direction != "undecided" for result in results) <= 20
    assert all((result.reason is None) == (result.model is not None) for result in results)
    turn = rng.uniform(0, 4 * np.pi, 2000)
    spiral = causal.direction(
        turn * np.cos(turn), turn * np.sin(turn) + 0.1 * rng.normal(size=2000)
    )
    assert (spiral.direction, spiral.reason[:24]) == ("undecided", "no model fits either way")


@pytest.mark.parametrize("model", ["anm", "kiko"])
def test_a_forced_choice_says_when_its_model_does_not_fit(command, rng, tmp_path, model):
    x, noise = rng.uniform(0, 1, (2, 500))
    pd.DataFrame({"x": x, "y": x * (noise - 0.5)}).to_csv(tmp_path / "t.csv", index=False)
    out = command(
        "cause", tmp_path / "t.csv", "x", "y", "--model", model, "-o", tmp_path / "o.csv"
    )[1]
    assert out.startswith("A weak lead")
    assert "does not fit" in out
    assert pd.read_csv(tmp_path / "o.csv").fit_pvalue[0] < 1e-4


def test_a_mixture_fits_two_mechanisms_and_no_spiral(rng):
    assert causal.anm_mm(*mechanisms.two_mechanisms(rng, 200)[:2], rng=0).fit_pvalue > 0.01
    turn = rng.uniform(0, 12, 400)
    assert causal.anm_mm(turn * np.cos(turn), turn * np.sin(turn), rng=0).fit_pvalue < 0.01


@pytest.mark.slow
def test_mixture_finds_the_mechanisms():
    right, rand = np.mean([accuracy.mixture(seed) for seed in range(10)], axis=0)
    assert right >= 0.9
    assert rand >= 0.65


@pytest.mark.parametrize("score", ["phsic", "hsic"])
@pytest.mark.slow
def test_a_seed_repeats_a_result(rng, score):
    x, y = cubic(rng, 60)
    for model in (causal.anm_mm, causal.kiko, partial(causal.hanm, method="published")):
        first, again, other = (model(x, y, score=score, rng=seed).evidence for seed in (1, 1, 2))
        assert first == again != other


@pytest.mark.parametrize("link", ["linear", "sin", "exp"])
@pytest.mark.slow
def test_hanm_passes_the_swap_control_that_the_published_one_fails(link):
    right, fooled = np.mean([accuracy.many_causes(link, "symmetric", seed) for seed in range(5)], 0)
    assert right >= 0.7
    assert fooled == 0
    assert np.mean([accuracy.many_causes(link, "published", seed)[1] for seed in range(10)]) > 0.5


def test_hanm_on_separate_causes_and_on_noise(rng):
    causes, noise = (
        pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc")),
        rng.normal(size=300),
    )
    result = causal.hanm(
        causes * [1, 1e6, 1e-6], causes.a**2 + np.sin(2 * causes.b) + causes.c + noise / 3
    )
    assert (result.causes, result.direction) == (list("abc"), ["x->y"] * 3)
    assert causal.hanm(causes, noise).direction == ["undecided"] * 3
    few = causal.hanm(causes[:30], (causes.a**2 + causes.b)[:30])
    assert few.direction == ["undecided"] * 3
    assert "100 rows" in few.reason


@pytest.mark.parametrize("model", [causal.direction, causal.anm, partial(causal.kiko, rng=0)])
@pytest.mark.slow
def test_many_rows_are_all_used_in_little_memory(rng, model):
    model(*cubic(rng, 3000))
    tracemalloc.start()
    result, peak = model(*cubic(rng, 15_000)), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.n == 15_000
    assert peak < 0.1 * 8 * 15_000**2


def test_hanm_on_real_causes_decides_only_where_its_model_fits(data, rng):
    concrete = pd.read_csv(data / "uci/concrete.csv")[::2]
    assert "y->x" not in causal.hanm(concrete.iloc[::2, :6], concrete.strength[::2]).direction
    causes = stats.zscore(concrete[["cement", "water", "age"]].to_numpy())
    effect = causes[:, 0] ** 2 + causes[:, 1] ** 2 + causes[:, 2] + rng.normal(size=len(causes)) / 3
    assert causal.hanm(causes, effect).direction == ["x->y"] * 3


@pytest.mark.slow
def test_accuracy_on_public_suites(data):
    assert accuracy.on_suite(causal.direction, "LS", map).accuracy >= 95
    assert abs(accuracy.on_suite(partial(causal.anm, score="hsic"), "SIM", map).accuracy - 77) <= 5


@pytest.mark.parametrize("model", ["direction", "anm", "anm-mm", "kiko"])
def test_the_command_names_the_columns(command, rng, tmp_path, model):
    dose, response = mechanisms.two_mechanisms(rng, 100)[:2] if model == "anm-mm" else cubic(rng)
    pd.DataFrame({"dose": dose, "$response": response}).to_csv(tmp_path / "t.csv", index=False)
    arguments = "$response", "dose", "--model", model, "--plot", tmp_path / "fit.svg"
    status, out, _ = command("cause", tmp_path / "t.csv", *arguments)
    assert status == 0
    assert "A lead, not a proof" in out
    assert "suggest that dose causes $response" in out
    assert ("fits that way" if model == "direction" else "The winning model fits") in out
    assert "assumes" in out
    assert (tmp_path / "fit.svg").stat().st_size
