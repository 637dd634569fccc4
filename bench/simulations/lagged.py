"""Series that drive each other at known lags."""

from collections.abc import Callable

import numpy as np

from ..samples import Array

MAX_LAG = 2
_BURN_IN = 200
_CURVES: list[Callable[[float], float]] = [
    lambda x: x + 5 * x**2 * np.exp(-(x**2) / 20) / 3,
    lambda x: 2 * np.tanh(x),
    lambda x: 1.5 * np.abs(x),
    lambda x: 1.5 * np.sin(x),
]
# The range of each series' weight on its own last value, and the shapes of its other links.
KINDS = {
    "linear": ((0.2, 0.7), [lambda x: x]),
    "non-linear": ((0.2, 0.7), _CURVES),
    "persistent": ((0.9, 0.97), [lambda x: x, *_CURVES]),
}


def lagged_system(kind: str, steps: int, seed: int = 0, count: int = 5) -> tuple[Array, Array]:
    """Return the series, and which of [cause, effect, lag] are links.

    Each series depends on its own last value, and there are as many links between them as series.
    """
    rng, (persistence, shapes) = np.random.default_rng(seed), KINDS[kind]
    pairs = rng.permutation(np.column_stack(np.triu_indices(count, 1)))[:count]
    lags = rng.integers(1, MAX_LAG + 1, count)
    weights = rng.uniform(0.15, 0.4, count) * rng.choice([-1, 1], count)
    curves = [shapes[at] for at in rng.integers(len(shapes), size=count)]
    own = rng.uniform(*persistence, count)
    values = rng.normal(size=(_BURN_IN + steps, count))
    for t in range(MAX_LAG, len(values)):
        values[t] += own * values[t - 1]
        for (cause, effect), lag, weight, curve in zip(pairs, lags, weights, curves, strict=True):
            values[t, effect] += weight * curve(values[t - lag, cause])
    links = np.zeros((count, count, MAX_LAG + 1), bool)
    links[:, :, 1] = np.eye(count)
    links[*pairs.T, lags] = True
    return values[_BURN_IN:], links
