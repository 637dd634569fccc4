"""Pairs with effect = f(cause) + g(cause)·noise. Each generator returns the cause first."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from ..samples import Array
from .mechanisms import NOISES, Rng, smooth, unit


def sigmoid_pair(seed: int, m: int = 1000) -> tuple[Array, Array]:
    """Noise grows along a sigmoid: from nothing, or for odd seeds from an additive part."""
    rng = np.random.default_rng([7, seed])
    x = np.sqrt(2) * rng.normal(size=m)
    inner = rng.choice([-1, 1]) * rng.uniform(0.5, 2) * (x + rng.uniform(-2, 2))
    curve = (1 + rng.exponential(0.25)) * inner / (1 + abs(inner))
    size = rng.uniform(0.2, 0.3) * (curve - curve.min() + seed % 2)
    return x, curve + size * rng.normal(size=m)


SHAPES: list[Callable[[Rng, Array], Array]] = [
    lambda rng, x: x,
    lambda rng, x: expit(rng.uniform(1, 4) * (x - rng.uniform(-1, 1))),
    lambda rng, x: np.exp(rng.uniform(0.3, 0.7) * x),
    lambda rng, x: abs(x - rng.uniform(-1, 1)),
    lambda rng, x: np.sin(rng.uniform(1, 2) * x + rng.uniform(0, 6)),
    lambda rng, x: smooth(rng, x, lengths=[rng.uniform(0.7, 3)]),
]


def shaped_pair(seed: int, m: int = 1000) -> tuple[Array, Array]:
    """The mean and the noise's size each take any shape, and the size varies 3 to 10 times."""
    rng = np.random.default_rng([8, seed])
    draws = [*NOISES.values(), lambda rng, m: rng.normal(size=m)]
    x, noise = (draws[at](rng, m) for at in rng.integers(len(draws), size=2))
    mean, size = (
        rng.choice([-1, 1]) * unit(SHAPES[at](rng, x)) for at in rng.integers(len(SHAPES), size=2)
    )
    size = np.interp(size, [size.min(), size.max()], [1, rng.uniform(3, 10)])
    return x, mean + rng.uniform(0.15, 0.7) * size / size.mean() * noise
