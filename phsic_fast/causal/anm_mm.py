"""The mixture of additive noise models (Hu et al. 2018), with a penalty that is bounded below.

The published penalty is the log of HSIC under the regression's own kernels, which a constant θ
sends to −∞. Here θ is standardised and the kernels are fixed.
"""

import math
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize
from scipy.cluster.vq import kmeans2
from scipy.special import ndtr, ndtri, softmax

from ..inputs.options import Seed, as_generator, check_count
from ..measures import NanPolicy
from ..regression.gaussian_process import regress
from ..regression.nystrom import Array, gaussian_features, median_bandwidth
from ..runtime.blas import one_blas_thread
from .networks import LINEAR, LOGISTIC, Network
from .samples import read_pair
from .verdicts import CausalResult, Score, decide, measure_of, misfit

ENCODER = Network([2, 20, 1], [LOGISTIC, LINEAR])
_FIRST_LOGS = np.array([-1, -1, -1, -1, np.log(0.1)])  # of a_x, γ_x, a_θ, γ_θ and β
_PENALTY, _ITERATIONS, _JITTER = 10.0, 100, 0.01
_TOLERANCE, _MAX_RANK = 1e-10, 150
_MOST_MECHANISMS = 3  # in the test of the fit
_FLAT = 1e-9  # a θ with less spread has collapsed
_ROUNDS, _LEAST_ROWS = 8, 6
_LEAST_SHARE, _LEAST_NOISE = 0.02, 0.003


@dataclass(frozen=True, eq=False)
class MixtureResult(CausalResult):
    """A `CausalResult` with the mechanisms, taken from the direction that scores better.

    Attributes
    ----------
    theta : array
        Each row's mechanism parameter.
    labels : array or None
        Each row's cluster of θ, numbered in order of θ, if `n_clusters` was given.
    """

    theta: Array = field(repr=False)
    labels: NDArray[np.int64] | None = field(repr=False)


@one_blas_thread()
def anm_mm(
    x: Any,
    y: Any,
    *,
    score: Score = "phsic",
    n_clusters: int | None = None,
    rng: Seed = None,
    nan_policy: NanPolicy = "raise",
) -> MixtureResult:
    """Fit y = f(x; θ) + noise with a θ for each row; in the true direction θ is independent of x.

    The other arguments are those of `direction`.

    Parameters
    ----------
    n_clusters : int, optional
        Also group the rows into this many mechanisms.
    rng : int or numpy.random.Generator, optional
        Makes the result repeatable.
    """
    measure, generator = measure_of(score), as_generator(rng)
    a, b = read_pair(x, y, nan_policy)
    if n_clusters is not None and check_count("n_clusters", n_clusters) > len(a):
        raise ValueError(f"n_clusters must be at most the {len(a)} rows, got {n_clusters}")
    start = generator.normal(scale=0.5**0.5, size=ENCODER.size)
    forward, backward = _mechanisms(a, b, score, start), _mechanisms(b, a, score, start)
    result = decide(a, b, measure(a, forward), measure(b, backward))
    if min(forward.std(), backward.std()) < _FLAT:
        reason = result.reason or "θ collapsed to a constant"
        result = replace(result, direction="undecided", reason=reason)
    cause, effect, theta = (a, b, forward) if result.evidence >= 0 else (b, a, backward)
    counts = range(1, _MOST_MECHANISMS + 1) if n_clusters is None else [n_clusters]
    least = min(_mixture_misfit(cause, effect, theta, count) for count in counts)
    result = replace(result, fit_pvalue=math.exp(-least))
    labels = None if n_clusters is None else _clusters(theta, n_clusters, generator)
    return MixtureResult(**vars(result), theta=theta, labels=labels)


class Objective:
    """The loss and its gradient, in the encoder's weights followed by five log parameters."""

    def __init__(self, cause: Array, effect: Array, score: Score) -> None:
        self.inputs, self.score = np.column_stack([cause, effect]), score
        features = gaussian_features(cause / median_bandwidth(cause), _TOLERANCE, _MAX_RANK)
        self.centred = features - features.mean(axis=0)

    def __call__(self, parameters: Array) -> tuple[float, Array]:
        weights, logs = parameters[:-5], parameters[-5:]
        values = ENCODER.forward(weights, self.inputs)
        theta = values[-1][:, 0]
        nll, by_theta, by_logs = self._nll(theta, logs)
        penalty, penalty_slope = self._penalty(theta)
        by_theta += theta + _PENALTY * penalty_slope
        by_weights = ENCODER.backward(weights, values, by_theta[:, None])[0] + 2 * weights
        priors = float(theta @ theta / 2 + weights @ weights + logs @ logs / 2)
        return nll + priors + _PENALTY * penalty, np.concatenate([by_weights, by_logs + logs])

    def _nll(self, theta: Array, logs: Array) -> tuple[float, Array, Array]:
        """Return ½ log det C + ½ yᵀC⁻¹y, and its slopes in θ and the logs."""
        (x, y), m = self.inputs.T, len(theta)
        a_x, x_rate, a_theta, theta_rate, beta = np.exp(logs)
        noise = 1 / beta + _JITTER
        points = np.column_stack([x * x_rate**0.5, theta * theta_rate**0.5])
        f = (a_x * a_theta) ** 0.5 * gaussian_features(points, _TOLERANCE, _MAX_RANK)
        inner = f.T @ f + noise * np.eye(f.shape[1])
        solved = f @ np.linalg.inv(inner)  # C⁻¹F
        alpha = (y - solved @ (f.T @ y)) / noise
        log_det = np.linalg.slogdet(inner)[1] + (m - f.shape[1]) * np.log(noise)

        # The slope in C is (C⁻¹ − ααᵀ)/2. These are its products with K, entry by entry, times v.
        leverage = np.einsum("ij,ij->i", solved, f)

        def times(v: Array) -> Array:
            by_inverse = v * np.einsum("ij,ij->i", f, f) - _hadamard_times(solved, f, f, v)
            return np.asarray((by_inverse / noise - alpha * (f @ (f.T @ (alpha * v)))) / 2)

        sums = (leverage - alpha * (f @ (f.T @ alpha))) / 2
        x_pull, theta_pull = x * sums - times(x), theta * sums - times(theta)
        by_noise = ((m - leverage.sum()) / noise - alpha @ alpha) / 2
        by_x_rate, by_theta_rate = -2 * x_rate * x @ x_pull, -2 * theta_rate * theta @ theta_pull
        by_logs = [sums.sum(), by_x_rate, sums.sum(), by_theta_rate, -by_noise / beta]
        return float(log_det + y @ alpha) / 2, -4 * theta_rate * theta_pull, np.array(by_logs)

    def _penalty(self, theta: Array) -> tuple[float, Array]:
        """Return log HSIC or log(PHSIC + 1/m) of x and θ standardised, and its slope in θ."""
        m, a, spread = len(theta), self.centred, max(theta.std(), 1e-300)
        u = (theta - theta.mean()) / spread
        g = gaussian_features(u, _TOLERANCE, _MAX_RANK)
        chance = np.square(a).sum() / (m * (m - 1) ** 2) if self.score == "phsic" else 0.0

        def times(v: Array) -> Array:
            return np.asarray(_hadamard_times(a, a, g, v) / m**2 + chance / m * (g @ (g.T @ v)))

        sums = times(np.ones(m))
        value = max(sums.sum() - chance * m + (self.score == "phsic") / m, 1e-300)
        by_u = -4 * (u * sums - times(u)) / value
        return float(np.log(value)), (by_u - by_u.mean() - u * (by_u @ u) / m) / spread


def _hadamard_times(left: Array, right: Array, f: Array, v: Array) -> Array:
    """Return (left·rightᵀ ∘ FFᵀ)v without forming either matrix."""
    return np.asarray(np.einsum("ij,ij->i", left @ ((right.T * v) @ f), f))


def _mechanisms(cause: Array, effect: Array, score: Score, weights: Array) -> Array:
    objective = Objective(cause, effect, score)
    component = cause + np.copysign(1, cause @ effect) * effect  # the first principal one
    target = (component / component.std())[:, None]

    def pretraining(weights: Array) -> tuple[float, Array]:
        error, slope = ENCODER.squared_error(weights, objective.inputs, target)
        half = len(cause) / 2
        return half * error + float(weights @ weights), half * slope + 2 * weights

    def minimise(loss: Any, start: Array, bounds: Any = None) -> Array:
        options: Any = {"maxiter": _ITERATIONS}
        return optimize.minimize(
            loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        ).x

    start = np.concatenate([minimise(pretraining, weights), _FIRST_LOGS])
    optimum = minimise(objective, start, [(None, None)] * ENCODER.size + [(-9, 9)] * 5)
    return ENCODER.forward(optimum[:-5], objective.inputs)[-1][:, 0]


def _clusters(theta: Array, count: int, rng: np.random.Generator) -> NDArray[np.int64]:
    count = min(count, len(np.unique(theta)))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of an empty cluster
        runs = [kmeans2(theta[:, None], count, 20, minit="++", seed=rng) for _ in range(50)]
    centres, labels = min(runs, key=lambda run: np.square(theta - run[0][run[1], 0]).sum())
    return np.argsort(np.argsort(centres[:, 0]))[labels]


def _mixture_misfit(cause: Array, effect: Array, theta: Array, count: int) -> float:
    """Test a mixture of `count` curves, fitted by EM from equal slices of θ.

    If they are right, a row's quantile in the fitted distribution is independent of its cause.
    """
    count = max(min(count, len(cause) // _LEAST_ROWS), 1)
    slices = np.argsort(np.argsort(theta, kind="stable")) * count // len(theta)
    shares = 1.0 * (slices == np.arange(count)[:, None])
    for _ in range(_ROUNDS if count > 1 else 1):
        shares = shares[shares.sum(axis=1) >= min(_LEAST_ROWS / 2, shares.sum(axis=1).max())]
        weights = shares * (shares > _LEAST_SHARE * shares.max(axis=1, keepdims=True))
        left = np.array([effect - regress(cause, effect, row).mean for row in weights])
        sizes = shares.sum(axis=1, keepdims=True)
        noises = np.sqrt((shares * left * left).sum(axis=1, keepdims=True) / sizes) + _LEAST_NOISE
        shares = softmax(np.log(sizes / noises) - np.square(left / noises) / 2, axis=0)
    places = (sizes * ndtr(left / noises)).sum(axis=0) / sizes.sum()
    return misfit(cause, ndtri(places.clip(1e-9, 1 - 1e-9)))
