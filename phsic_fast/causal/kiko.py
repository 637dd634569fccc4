"""KIKO (Assaad et al. 2019): knock each variable out of one autoencoder, and see what is left."""

import functools
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from ..inputs.options import Seed, as_generator, check_choice
from ..kernels import Gaussian
from ..measures import NanPolicy
from ..regression.gaussian_process import regress
from ..regression.nystrom import Array
from ..runtime.blas import one_blas_thread
from .networks import LINEAR, RELU, TANH, Network, adam
from .samples import read_pair
from .verdicts import CausalResult, Score, decide, measure_of, with_fit

Variant = Literal["relu-tanh", "tanh-linear"]
Hidden = Literal["intact", "zeroed"]
Forward = Callable[[Array], list[Array]]  # a fitted network, from inputs to all its layers

_LAYERS = {"relu-tanh": (RELU, TANH), "tanh-linear": (TANH, LINEAR)}
_WIDTH, _RATE, _STEPS = 10, 0.01, 300


@one_blas_thread()
def kiko(
    x: Any,
    y: Any,
    *,
    score: Score = "phsic",
    variant: Variant = "relu-tanh",
    hidden: Hidden = "intact",
    rng: Seed = None,
    nan_policy: NanPolicy = "raise",
) -> CausalResult:
    """Rebuild each variable from the other; the effect's error is independent of the network.

    The other arguments are those of `direction`.

    Parameters
    ----------
    variant : {"relu-tanh", "tanh-linear"}, default "relu-tanh"
        The activations of the hidden layer and of the output.
    hidden : {"intact", "zeroed"}, default "intact"
        The input whose hidden layer is scored. The authors' code takes the intact one, and their
        paper the one with the variable knocked out.
    rng : int or numpy.random.Generator, optional
        Makes the result repeatable.
    """
    a, b = read_pair(x, y, nan_policy)
    of_x, of_y = _Kiko(np.column_stack([a, b]), score, variant, hidden, rng).as_effects([0, 1])
    result = decide(a, b, of_y, of_x)
    # The small network fits too roughly to judge its assumption, which is additive noise.
    cause, effect = (a, b) if result.evidence >= 0 else (b, a)
    return with_fit(result, cause, effect - regress(cause, effect).mean)


def published_graph(
    values: Array, score: str, variant: str, hidden: str, rng: Seed
) -> tuple[list[int], list[tuple[int, int]]]:
    """Order the columns by removing the last effect in turn, and prune the links by their score."""
    model, remaining = _Kiko(values, score, variant, hidden, rng), list(range(values.shape[1]))
    order: list[int] = []
    while len(remaining) > 1:
        order.insert(0, remaining.pop(int(np.argmin(model.as_effects(remaining)))))
    order = remaining + order
    links = [(parent, child) for at, child in enumerate(order) for parent in order[:at]]
    scores = [s for at in range(1, len(order)) for s in model.as_parents(order[:at], order[at])]
    threshold = pruning_threshold(np.array(scores))
    return order, [link for link, value in zip(links, scores, strict=True) if value >= threshold]


def check_network(score: str, variant: str, hidden: str) -> None:
    check_choice("variant", variant, _LAYERS)
    check_choice("hidden", hidden, ("intact", "zeroed"))
    measure_of(score)


def pruning_threshold(scores: Array) -> float:
    """Return the score just above the first gap that is over twice the gap before it."""
    ordered = np.sort(scores)
    spacings = np.diff(ordered)
    wide = np.flatnonzero(spacings[1:] > 2 * spacings[:-1])
    return float(ordered[wide[0] + 2] if len(wide) else ordered[0])


class _Kiko:
    def __init__(self, values: Array, score: str, variant: str, hidden: str, rng: Seed) -> None:
        check_network(score, variant, hidden)
        self.measure, self.layers, self.hidden = measure_of(score), _LAYERS[variant], hidden
        self.rng = as_generator(rng)
        scaled = 2 * (values - values.min(axis=0)) / np.ptp(values, axis=0) - 1
        self.train, self.test = np.split(self.rng.permutation(scaled), [len(values) // 2])

    def as_effects(self, columns: list[int]) -> list[float]:
        fit = self._fit(columns, columns, corrupt=True)
        test = self.test[:, columns]
        return [self._knock_out(fit, test, k, k, test[:, k]) for k in range(len(columns))]

    def as_parents(self, parents: list[int], child: int) -> list[float]:
        fit = self._fit(parents, [child], corrupt=False)
        test, truth = self.test[:, parents], self.test[:, child]
        return [self._knock_out(fit, test, k, 0, truth) for k in range(len(parents))]

    def _fit(self, inputs: list[int], outputs: list[int], corrupt: bool) -> Forward:
        network = Network([len(inputs), _WIDTH, len(outputs)], self.layers)
        clean, targets = self.train[:, inputs], self.train[:, outputs]
        places = np.arange(len(inputs))

        def gradient(weights: Array) -> Array:
            given = clean
            if corrupt:  # half of the draws name no input
                given = clean * (self.rng.integers(2 * len(inputs), size=(len(clean), 1)) != places)
            return network.squared_error(weights, given, targets)[1]

        draws = self.rng.normal(size=2 * network.size + 50)
        weights = adam(0.1 * draws[abs(draws) < 2][: network.size], gradient, _RATE, _STEPS)
        return functools.partial(network.forward, weights)

    def _knock_out(self, fit: Forward, intact: Array, at: int, output: int, truth: Array) -> float:
        _, hidden, rebuilt = fit(intact * (np.arange(intact.shape[1]) != at))
        if self.hidden == "intact":
            hidden = fit(intact)[1]
        # The units share a scale, and standardising would blow up those that barely fire.
        kernel = Gaussian(standardize=False)
        return self.measure(hidden, truth - rebuilt[:, output], kernel_x=kernel)
