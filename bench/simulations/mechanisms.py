"""Simulated causes and effects. Each generator returns the cause first."""

from collections.abc import Callable

import numpy as np

from ..samples import Array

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


def field_pair(seed: int) -> tuple[Array, Array]:
    """A loose relation of ages, days or amounts, whose effect may be skewed or capped."""
    rng = np.random.default_rng([6, seed])
    m = int(np.exp(rng.uniform(np.log(150), np.log(3000))))
    x = [
        rng.integers(rng.integers(10, 400), size=m) * 1.0,
        rng.beta(*rng.uniform(1, 4, 2), m),
        rng.gamma(rng.uniform(0.7, 6), size=m),
        rng.lognormal(0, rng.uniform(0.3, 1.2), m),
        _source(rng, m),
    ][seed % 5]
    bent = np.log(x + 0.05 * x.mean()) if x.min() >= 0 and rng.random() < 0.4 else x
    others = rng.normal(size=m) if rng.random() < 0.5 else _source(rng, m)
    y = unit(_curve(rng, unit(bent)) + np.exp(rng.uniform(-1.5, 0.8)) * others)
    y = [y, y, np.exp(rng.uniform(0.2, 0.9) * y), np.tanh(0.6 * y + rng.normal(0, 0.5))][
        rng.integers(4)
    ]
    return x, np.round(unit(y) / rng.uniform(0.05, 0.4)) if rng.random() < 0.4 else y


def _bent_normal(rng: Rng, m: int) -> Array:
    grid = np.linspace(-5, 5, 400)
    slopes = np.exp(smooth(rng, grid, lengths=[rng.gamma(5, 0.1) + 0.05]))
    return unit(np.interp(rng.normal(size=m), grid, slopes.cumsum()))


def process_pair(seed: int) -> tuple[Array, Array]:
    """Each step is a Gaussian process. By turns, noise is plain, low, or normal like the cause."""
    rng, m, kind = np.random.default_rng([1, seed]), 1000, seed % 3
    x, noise = rng.normal(size=(2, m))
    if kind < 2:
        x = smooth(rng, _bent_normal(rng, m), lengths=[rng.gamma(2, 1.5) + 0.2])
        noise = _bent_normal(rng, m)
    lengths = [rng.gamma(2, 1.5) + 0.2, rng.gamma(2, 300 if kind == 1 else 15)]
    errors = rng.gamma(2, 0.01 if kind == 1 else 0.1, (2, 1)) * rng.normal(size=(2, m))
    return x + errors[0], smooth(rng, x, noise, lengths=lengths) + errors[1]


def wavy_pair(seed: int) -> tuple[Array, Array]:
    """A wavy curve with normal noise. For odd seeds, it grows from nothing with the curve."""
    rng = np.random.default_rng([2, seed])
    x, noise = rng.normal(size=(2, 1000))
    curve = smooth(rng, x, lengths=[rng.uniform(0.5, 1.2)])
    return x, curve + rng.uniform(0.15, 0.5) * noise * ((curve - curve.min()) / 2) ** (seed % 2)


NOISES: dict[str, Callable[[Rng, int], Array]] = {
    "uniform": lambda rng, m: unit(rng.random(m)),
    "Laplace": lambda rng, m: unit(rng.laplace(size=m)),
    "exponential": lambda rng, m: unit(rng.exponential(size=m)),
}


def line_pair(noise: str, seed: int, m: int = 2000) -> tuple[Array, Array]:
    """The cause is by turns like the noise, uniform and normal."""
    rng = np.random.default_rng([3, seed])
    causes = NOISES[noise](rng, m), NOISES["uniform"](rng, m), rng.normal(size=m)
    x = causes[seed % 3]
    return x, rng.choice([-1, 1]) * 2 ** rng.uniform(-1, 1) * x + NOISES[noise](rng, m)


def common_cause_pair(seed: int) -> tuple[Array, Array]:
    """Neither causes the other: each is a curve of one hidden value, plus its own noise."""
    rng = np.random.default_rng([4, seed])
    m = rng.choice([300, 500, 1000, 2000])
    hidden, plain = (
        _source(rng, m),
        [np.positive, np.square, np.tanh, np.abs, np.sin, lambda z: z**3],
    )

    def side() -> Array:
        curve = _curve(rng, hidden) if seed % 2 else unit(plain[rng.integers(len(plain))](hidden))
        noise = rng.normal(size=m) if rng.random() < 0.5 else _source(rng, m)
        return curve + rng.uniform(0.2, 1) * noise

    return side(), side()


def additive_graph(seed: int, m: int = 1000, nodes: int = 10) -> tuple[Array, set[tuple[int, int]]]:
    """Return shuffled columns and their edges. By turns, links are curves, lines, or either."""
    rng = np.random.default_rng([5, seed])
    names, density = rng.permutation(nodes), rng.uniform(0.2, 0.4)
    table, edges = np.empty((m, nodes)), set()
    shapes = [np.square, np.tanh, np.abs, lambda z: np.sin(2 * z), lambda z: _curve(rng, z)]
    for at, child in enumerate(names.tolist()):
        noise = list(NOISES.values())[rng.integers(3)](rng, m)
        noise = rng.normal(size=m) if seed % 3 == 0 and rng.random() < 0.6 else noise
        table[:, child] = rng.uniform(0.4, 1) * noise
        for parent in names[:at][rng.random(at) < density].tolist():
            is_line = rng.random() < (0, 1, 0.4)[seed % 3]
            shape = np.positive if is_line else shapes[rng.integers(len(shapes))]
            size = rng.choice([-1, 1]) * rng.uniform(0.5, 1.5)
            table[:, child] += size * unit(shape(unit(table[:, parent])))
            edges.add((parent, child))
    return table, edges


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


def fork(rows: int, given: int, seed: int = 0) -> tuple[Array, ...]:
    return conditional_triple(np.random.default_rng(seed), rows, "fork", given)
