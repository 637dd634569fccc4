"""HANM as its authors' code runs it (Zhao et al. 2023), for replication only.

Its summary z of the causes is almost pure sampling noise, so the forward score is small whatever
the data, and the verdicts favour whichever variable is named as the effect.
"""

import math
from collections.abc import Callable

import numpy as np

from ..kernels import Gaussian
from ..regression.nystrom import Array, median_bandwidth
from .networks import LINEAR, LOGISTIC, RELU, Network, rmsprop

MARGIN = 0.1  # of the smaller score
_RATE, _STEPS = 1e-3, 50


class Autoencoder:
    def __init__(self, causes: Array, effect: Array) -> None:
        self.causes, self.effect = causes, effect
        self.encoder = Network([causes.shape[1], 15, 7, 15, 2], [RELU, RELU, RELU, LINEAR])
        self.decoder = Network([1, 15, 7, 15, causes.shape[1]], [RELU, RELU, RELU, LOGISTIC])

    def first_weights(self, rng: np.random.Generator) -> Array:
        weights = np.zeros(self.encoder.size + self.decoder.size)
        own, rest = np.split(weights, [self.encoder.size])
        for k, layer in enumerate([*self.encoder.layers(own), *self.decoder.layers(rest)]):
            limit = math.sqrt(6 / sum(layer[:-1].shape)) if k else 0.05
            layer[:-1] = rng.uniform(-limit, limit, layer[:-1].shape)
        return weights

    def summarise(self, weights: Array, draws: Array) -> tuple[list[Array], Array, Array]:
        """Return the encoder's layers, and z with its random part."""
        values = self.encoder.forward(weights[: self.encoder.size], self.causes)
        mean, log_variance = values[-1].T
        spread = np.exp(np.minimum(log_variance, 60.0) / 2) * draws  # the data are not scaled
        return values, mean + spread, spread

    def loss(self, weights: Array, draws: Array) -> tuple[float, Array]:
        own, rest = np.split(weights, [self.encoder.size])
        values, z, spread = self.summarise(weights, draws)
        (mean, log_variance), m = values[-1].T, len(z)
        variance = np.exp(np.minimum(log_variance, 60.0))
        decoded = self.decoder.forward(rest, z[:, None])
        errors = decoded[-1] - self.causes
        by_rest, by_z = self.decoder.backward(rest, decoded, errors * (2 / errors.size))
        by_z = by_z[:, 0] + 2 * (z - self.effect) / m
        by_heads = np.column_stack([by_z + mean / m, (by_z * spread + (variance - 1) / m) / 2])
        by_row = np.square(z - self.effect) + (mean * mean + variance - 1 - log_variance) / 2
        gradient = np.concatenate([self.encoder.backward(own, values, by_heads)[0], by_rest])
        return float(np.square(errors).mean() + by_row.mean()), gradient


def published_scores(
    causes: Array, effect: Array, measure: Callable[..., float], rng: np.random.Generator
) -> tuple[float, Array]:
    """Return the forward score, and each cause's backward score."""
    model, m = Autoencoder(causes, effect), len(effect)
    weights = rmsprop(
        model.first_weights(rng), lambda at: model.loss(at, rng.normal(size=m))[1], _RATE, _STEPS
    )

    def after_cubic(x: Array, y: Array) -> float:
        design = np.vander((x - x.mean()) / x.std(), 4)
        residual = y - design @ np.linalg.lstsq(design, y)[0]
        of_x, of_residual = (Gaussian(math.sqrt(2) * median_bandwidth(v)) for v in (x, residual))
        return measure(x, residual, kernel_x=of_x, kernel_y=of_residual)

    z = model.summarise(weights, rng.normal(size=m))[1]
    return after_cubic(z, effect), np.array([after_cubic(effect, cause) for cause in causes.T])
