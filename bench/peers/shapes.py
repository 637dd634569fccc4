"""A dozen customary shapes. The library's defaults must never be tuned on them.

The first eight are all of Simon and Tibshirani's comment on MIC. Chatterjee's paper on ξ adds the W
and the change of spread, and Reshef et al.'s on MIC the spike and the chirp.
"""

from collections.abc import Callable

import numpy as np

from ..samples import Array

ROWS, SAMPLES, LEVEL = 300, 500, 0.05

# Each has x uniform on [0, 1], and a standard normal z for shapes that are no functions.
SHAPES: dict[str, Callable[[Array, Array], Array]] = {
    "Line": lambda x, z: x,
    "Fourth root": lambda x, z: x**0.25,
    "Step": lambda x, z: 1.0 * (x > 0.5),
    "Parabola": lambda x, z: 4 * (x - 0.5) ** 2,
    "Cubic": lambda x, z: np.polyval([128, -48, -12, 0], x - 1 / 3),
    "Sine, 2 periods": lambda x, z: np.sin(4 * np.pi * x),
    "Sine, 8 periods": lambda x, z: np.sin(16 * np.pi * x),
    "Circle": lambda x, z: np.sign(z) * np.sqrt(1 - (2 * x - 1) ** 2),
    "W": lambda x, z: abs(abs(2 * x - 1) - 0.5),
    "Change of spread": lambda x, z: z * (abs(x - 0.5) < 0.25),
    "Spike": lambda x, z: np.interp(x, [0, 0.05, 0.1, 1], [0, 1, 0.1, 0]),
    "Chirp": lambda x, z: np.sin(7 * np.pi * x * (1 + x)),
}


def draw(shape: str, noise: float, count: int, seed: int) -> tuple[Array, Array]:
    """Return x and y as [sample, row]. `noise` is in standard deviations of the shape."""
    rng = np.random.default_rng([seed, list(SHAPES).index(shape)])
    x, (z, errors) = rng.random((count, ROWS)), rng.normal(size=(2, count, ROWS))
    signal = SHAPES[shape](x, z)
    return x, signal / signal.std() + noise * errors


def power(related: Array, unrelated: Array) -> float:
    """Return the share of related samples that score more than all but `LEVEL` of the unrelated."""
    return float(np.mean(related > np.quantile(unrelated, 1 - LEVEL)))
