"""Simulated causes and effects. Each generator returns the cause first."""

from collections.abc import Callable

import numpy as np

from .samples import Array

Rng = np.random.Generator


def unit(values: Array) -> Array:
    return (values - values.mean()) / values.std()


def smooth(rng: Rng, *inputs: Array, lengths: list[float]) -> Array:
    """Draw from a Gaussian process, by random Fourier features."""
    waves = np.column_stack(inputs) @ (rng.normal(size=(100, len(inputs))) / lengths).T
    return unit(np.cos(waves + rng.uniform(0, 2 * np.pi, 100)) @ rng.normal(size=100))


def _source(rng: Rng, m: int) -> Array:
    z = rng.normal(size=m)
    grid = np.linspace(-5, 5, 200)
    warp = np.exp(smooth(rng, grid, lengths=[rng.uniform(0.5, 3)])).cumsum()
    shapes = [
        z,
        rng.random(m),
        np.exp(rng.uniform(0.2, 0.8) * z) * rng.choice([-1, 1]),
        rng.standard_t(5, m),
        z + rng.uniform(1, 4) * (rng.random(m) < rng.uniform(0.2, 0.8)),
        np.interp(z, grid, warp),
    ]
    return unit(shapes[rng.integers(len(shapes))])


def _noise(rng: Rng, m: int) -> Array:
    return np.exp(rng.uniform(-2.5, 0)) * (
        rng.normal(size=m) if rng.random() < 0.4 else _source(rng, m)
    )


def _curve(rng: Rng, x: Array) -> Array:
    bend = rng.uniform(0.3, 1.5)
    shapes = [
        smooth(rng, x, lengths=[rng.uniform(0.7, 3)]),
        smooth(rng, x, lengths=[rng.uniform(2, 6)]),
        np.tanh(bend * (x - rng.normal())),
        np.exp(bend / 2 * x.clip(-4, 4) * rng.choice([-1, 1])),
        x,
    ]
    return unit(shapes[rng.integers(len(shapes))])


def additive(rng: Rng, m: int) -> tuple[Array, Array]:
    x = _source(rng, m)
    return x, _curve(rng, x) + _noise(rng, m)


def location_scale(rng: Rng, m: int) -> tuple[Array, Array]:
    x = _source(rng, m)
    return x, _curve(rng, x) + np.exp(rng.uniform(0.2, 0.7) * _curve(rng, x).clip(-3, 3)) * _noise(
        rng, m
    )


def entangled(rng: Rng, m: int) -> tuple[Array, Array]:
    """The effect is any smooth function of the cause and the noise."""
    x, length = _source(rng, m), rng.uniform(1, 5)
    return x, smooth(rng, x, _source(rng, m), lengths=[length, length * rng.uniform(1.5, 8)])


def downstream(rng: Rng, m: int) -> tuple[Array, Array]:
    """The cause is itself the effect of something unseen, so its values are bunched up too."""
    x = unit(entangled(rng, m)[1] + rng.uniform(0.05, 0.3) * rng.normal(size=m))
    length = rng.uniform(1, 5)
    return x, smooth(rng, x, _source(rng, m), lengths=[length, length * rng.uniform(2, 15)])


def distorted(rng: Rng, m: int) -> tuple[Array, Array]:
    x, y = additive(rng, m)
    return x, np.exp(rng.uniform(0.2, 0.6) * unit(y).clip(-5, 5))


def confounded(rng: Rng, m: int) -> tuple[Array, Array]:
    hidden = _source(rng, m)
    x = unit(_source(rng, m) + rng.uniform(0, 0.7) * hidden)
    return x, _curve(rng, x) + rng.uniform(0, 0.5) * _curve(rng, hidden) + _noise(rng, m)


FAMILIES: list[Callable[[Rng, int], tuple[Array, Array]]] = [
    additive,
    location_scale,
    entangled,
    downstream,
    distorted,
    confounded,
]


def measured_pair(seed: int) -> tuple[Array, Array]:
    """Draw from a family, with the errors, rounding and outliers of real measurements."""
    rng = np.random.default_rng(seed)
    m = int(np.exp(rng.uniform(np.log(150), np.log(1500))))
    sides = []
    has_errors, has_ties, has_outliers = rng.random(3) < [0.6, 0.3, 0.15]
    for side in FAMILIES[seed % len(FAMILIES)](rng, m):
        side = unit(side) + has_errors * rng.uniform(0, 0.25) * rng.normal(size=m)
        side += has_outliers * (rng.random(m) < rng.uniform(0, 0.02)) * 8 * rng.normal(size=m)
        sides.append(np.round(side / rng.uniform(0.02, 0.5)) if has_ties else side)
    return sides[0], sides[1]


def two_mechanisms(rng: Rng, m: int) -> tuple[Array, Array, Array]:
    """Return x, y = exp(−θx) + noise, and which of two values of θ each row has."""
    x, labels = rng.random(m), np.arange(m) % 2
    theta = rng.uniform([1, 3], [1.1, 3.1])[labels]
    return x, np.exp(-theta * x) + 0.05 * rng.normal(size=m), labels


def diamond(rng: Rng, m: int) -> dict[str, Array]:
    a, noise = rng.uniform(-3, 3, m), rng.uniform(-1, 1, (3, m))
    b, c = a**2 + noise[0], 4 * np.sqrt(abs(a)) + noise[1]
    return {"a": a, "b": b, "c": c, "d": 2 * np.sin(b) + 2 * np.sin(c) + noise[2]}


LINKS: dict[str, Callable[[Array], Array]] = {
    "linear": lambda x: x,
    "sin": np.sin,
    "exp": lambda x: np.exp(-x),
    "square": np.square,
}


def many_causes(rng: Rng, m: int, count: int, link: str) -> tuple[Array, Array]:
    """HANM's data: causes that are cubics of one hidden value, and the sum of their links."""
    hidden, noise = rng.uniform(-1, 1, (m, 1)), 0.0025 * rng.normal(size=(m, count + 1))
    a, b, c = rng.normal(size=(3, count))
    causes = a * hidden**3 + b * hidden + c + noise[:, 1:]
    return causes, LINKS[link](causes).sum(axis=1) + noise[:, 0]


def conditional_triple(rng: Rng, m: int, shape: str, given: int = 1) -> tuple[Array, Array, Array]:
    """Return x, y and z. They are independent given z in a "fork" or a "chain"."""

    def link(*parents: Array) -> Array:
        shapes = [
            np.sin,
            np.tanh,
            np.square,
            np.abs,
            lambda v: v,
            lambda v: v**3,
            lambda v: np.cos(2 * v),
        ]
        return unit(sum(unit(shapes[rng.integers(len(shapes))](unit(v))) for v in parents))

    def noise() -> Array:
        draws = [rng.normal(size=m), rng.random(m), rng.laplace(size=m)]
        return rng.uniform(0.2, 1) * unit(draws[rng.integers(3)])

    x, y, *z = rng.normal(size=(2 + given, m))
    if shape == "chain":
        z = [link(x) + noise() for _ in z]
        y = link(*z) + noise()
    elif shape == "collider":
        z = [link(x, y) + noise() * np.sqrt(m) / 5 for _ in z]
    else:
        x, y = link(*z) + noise(), link(*z) + noise()
        if shape == "direct link":
            y += 5 / np.sqrt(m) * link(x)
    return x, y, np.column_stack(z)
