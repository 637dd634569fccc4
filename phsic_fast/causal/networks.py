"""Tiny dense networks, with their gradients written out."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..regression.nystrom import Array


class Activation(NamedTuple):
    apply: Callable[[Array], Array]
    slope: Callable[[Array], Array | float]  # from the output


LINEAR = Activation(lambda values: values, lambda _: 1.0)
RELU = Activation(lambda values: np.maximum(values, 0.0), np.sign)
TANH = Activation(np.tanh, lambda out: 1 - out * out)
LOGISTIC = Activation(expit, lambda out: out * (1 - out))


class Network:
    """The shape of a network. Its weights are one vector: each layer's matrix, then its biases."""

    def __init__(self, widths: Sequence[int], activations: Sequence[Activation]) -> None:
        self._activations = activations
        self._shapes = [(before + 1, after) for before, after in itertools.pairwise(widths)]
        self._ends = list(itertools.accumulate(rows * columns for rows, columns in self._shapes))
        self.size = self._ends[-1]

    def layers(self, weights: Array) -> list[Array]:
        """Return a view of each layer, whose last row holds the biases."""
        bounds = zip([0, *self._ends], self._ends, self._shapes, strict=False)
        return [weights[start:stop].reshape(shape) for start, stop, shape in bounds]

    def forward(self, weights: Array, inputs: Array) -> list[Array]:
        """Return the inputs, and each layer's output."""
        values = [inputs]
        for layer, activation in zip(self.layers(weights), self._activations, strict=True):
            values.append(activation.apply(values[-1] @ layer[:-1] + layer[-1]))
        return values

    def backward(self, weights: Array, values: list[Array], slope: Array) -> tuple[Array, Array]:
        """Turn a loss's slope in the outputs into its slopes in the weights and the inputs."""
        gradient = np.empty(self.size)
        layers, parts = self.layers(weights), self.layers(gradient)
        for k in reversed(range(len(layers))):
            slope = slope * self._activations[k].slope(values[k + 1])
            parts[k][:-1], parts[k][-1] = values[k].T @ slope, slope.sum(axis=0)
            slope = slope @ layers[k][:-1].T
        return gradient, slope

    def squared_error(self, weights: Array, inputs: Array, targets: Array) -> tuple[float, Array]:
        """Return the mean squared error and its gradient."""
        values = self.forward(weights, inputs)
        errors = values[-1] - targets
        gradient = self.backward(weights, values, errors * (2 / errors.size))[0]
        return float(np.square(errors).mean()), gradient


def adam(weights: Array, gradient: Callable[[Array], Array], rate: float, steps: int) -> Array:
    first, second = np.zeros((2, len(weights)))
    for step in range(1, steps + 1):
        slope = gradient(weights)
        first, second = 0.9 * first + 0.1 * slope, 0.999 * second + 0.001 * slope * slope
        spread = np.sqrt(second / (1 - 0.999**step)) + 1e-8
        weights = weights - rate / (1 - 0.9**step) * first / spread
    return weights


def rmsprop(weights: Array, gradient: Callable[[Array], Array], rate: float, steps: int) -> Array:
    second = np.zeros_like(weights)
    for _ in range(steps):
        slope = gradient(weights)
        second = 0.9 * second + 0.1 * slope * slope
        weights = weights - rate * slope / (np.sqrt(second) + 1e-7)
    return weights
