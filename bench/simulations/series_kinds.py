"""Simulated time series. Each maker returns [row, column], with independent columns."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from ..samples import Array

Shape = tuple[int, int]
_WARM_UP = 200


def autoregressive(rng: Generator, shape: Shape, *memories: float) -> Array:
    shocks = rng.normal(size=(shape[0] + _WARM_UP, shape[1]))
    return lfilter([1], [1, *(-memory for memory in memories)], shocks, axis=0)[_WARM_UP:]


def _clustered_volatility(rng: Generator, shape: Shape) -> Array:
    return np.exp(0.2 * autoregressive(rng, shape, 0.95)) * rng.standard_t(5, shape)


def _season(rng: Generator, shape: Shape, period: float) -> Array:
    angles = 2 * np.pi / period * np.arange(shape[0])[:, None] + rng.normal(0, 0.3, shape[1])
    return 2 * np.sin(angles) + autoregressive(rng, shape, 0.5)


def _week(rng: Generator, shape: Shape) -> Array:
    is_weekend = np.arange(shape[0])[:, None] % 7 > 4
    return (1 + 2 * is_weekend) * (2 + rng.normal(size=shape))


def _held(rng: Generator, shape: Shape, rate: float) -> Array:
    return np.cumsum((rng.random(shape) < rate) * rng.normal(size=shape), axis=0)


def _outbreak(rng: Generator, shape: Shape) -> Array:
    days = np.arange(shape[0])[:, None] / shape[0] - rng.random(shape[1])
    return rng.poisson(0.5 + 40 * np.exp(-np.square(days / 0.04))).astype(float)


def _trend(rng: Generator, shape: Shape) -> Array:
    return np.linspace(0, 1, shape[0])[:, None] * rng.uniform(1, 30, shape[1]) + rng.normal(
        size=shape
    )


KINDS: dict[str, Callable[[Generator, Shape], Array]] = {
    "No memory": lambda rng, shape: rng.normal(size=shape),
    "AR 0.5": lambda rng, shape: autoregressive(rng, shape, 0.5),
    "AR 0.9": lambda rng, shape: autoregressive(rng, shape, 0.9),
    "AR −0.7": lambda rng, shape: autoregressive(rng, shape, -0.7),
    "A cycle of no fixed length": lambda rng, shape: autoregressive(rng, shape, 1.6, -0.9),
    "Random walk": lambda rng, shape: autoregressive(rng, shape, 1.0),
    "Sum of a random walk": lambda rng, shape: autoregressive(rng, shape, 2.0, -1.0),
    "Growth": lambda rng, shape: np.exp(np.cumsum(rng.normal(0.01, 0.02, shape), axis=0)),
    "Trend and noise": _trend,
    "Clustered volatility": _clustered_volatility,
    "Season of 12": lambda rng, shape: _season(rng, shape, 12),
    "Three long seasons": lambda rng, shape: _season(rng, shape, shape[0] / 3),
    "Weekends": _week,
    "Regimes and noise": lambda rng, shape: (
        2 * (_held(rng, shape, 0.03) > 0) + rng.normal(size=shape)
    ),
    "Seldom changes": lambda rng, shape: _held(rng, shape, 0.05),
    "Rain": lambda rng, shape: (autoregressive(rng, shape, 0.7) - 1).clip(0) ** 2,
    "Counts": lambda rng, shape: 1.0 * rng.poisson(np.exp(0.3 * autoregressive(rng, shape, 0.95))),
    "One outbreak": _outbreak,
}


def _slow_bowl(rng: Generator, rows: int) -> tuple[Array, Array]:
    x, noise = np.sqrt(1 - 0.9**2) * autoregressive(rng, (rows, 2), 0.9).T
    return x, noise + 0.3 * x * x


def _shared_steps(rng: Generator, rows: int) -> tuple[Array, Array]:
    x, own = rng.normal(size=(2, rows)).cumsum(axis=1)
    return x, own + 0.2 * x


def _quick_bowl(rng: Generator, rows: int) -> tuple[Array, Array]:
    x, noise = rng.normal(size=(2, rows))
    return x, noise + 0.18 * x * x


def _funnel(rng: Generator, rows: int) -> tuple[Array, Array]:
    x, noise = (autoregressive(rng, (rows, 1), memory)[:, 0] for memory in (0.7, 0.5))
    return x, noise * np.exp(0.143 * x)


RELATED = {
    "A bowl between slow series": _slow_bowl,
    "Walks that share part of each step": _shared_steps,
    "A bowl with no memory": _quick_bowl,
    "One series sets the other's spread": _funnel,
}
