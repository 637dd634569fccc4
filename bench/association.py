"""The scale of `association`, and the coverage of its interval: `python -m bench.association`."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import phsic_fast as pf

from .simulations.mechanisms import Rng
from .support import pages

Draw = Callable[[Rng, int], tuple[Any, Any]]


def _gaussian(rho: float) -> Draw:
    return lambda rng, m: tuple(rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], m).T)


def _category(rng: Rng, m: int) -> tuple[Any, Any]:
    """Its five levels explain a quarter of the variance."""
    codes = rng.integers(5, size=m)
    return pd.Categorical(codes), (codes - 2) / 6**0.5 + rng.normal(size=m)


def _noiseless(rng: Rng) -> float:
    u = rng.uniform(-np.pi, np.pi, 2000)
    pairs = [(u, u * u), (np.cos(u), np.sin(u)), *((u, np.sin(k * u)) for k in range(1, 11))]
    for levels in (2, 5, 20, 100):
        codes = rng.integers(levels, size=2000)
        fixed = rng.normal(size=levels)[codes], pd.Categorical(codes % 7)
        pairs += [(pd.Categorical(codes), own) for own in fixed]
    return min(pf.association(*pair).value for pair in pairs)


def _unrelated(rng: Rng) -> float:
    makers = [
        lambda: rng.normal(size=200),
        lambda: rng.poisson(0.5, 200),
        lambda: rng.random(200) < 0.03,
        lambda: pd.Categorical(rng.integers(5, size=200)),
        lambda: pd.Categorical(rng.integers(100, size=200)),
    ]
    return max(
        float(np.median([pf.association(x(), y()).value for _ in range(300)]))
        for x, y in itertools.combinations_with_replacement(makers, 2)
    )


def _coverage(rng: Rng) -> float:
    cases = itertools.product(
        [(_gaussian(0), 0), (_gaussian(0.5), 0.5), (_category, 0.5)], (100, 500, 2000)
    )
    found = (
        ([pf.association(*draw(rng, m)) for _ in range(500)], true) for (draw, true), m in cases
    )
    return min(float(np.mean([a.low <= true <= a.high for a in own])) for own, true in found)


def main() -> None:
    rng = np.random.default_rng(0)
    errors = [
        pf.association(*_gaussian(rho)(rng, 2000)).value - rho
        for rho in np.repeat([0.3, 0.5, 0.7, 0.9], 100)
    ]
    checks = [
        (
            "Gaussian pairs, 2,000 rows: the error that 95% stay within",
            np.quantile(np.abs(errors), 0.95),
            0,
            0.05,
        ),
        ("Noiseless curves and categories, 2,000 rows: the lowest", _noiseless(rng), 0.95, 1),
        ("Unrelated pairs, 200 rows: the median, for the worst two types", _unrelated(rng), 0, 0.1),
        ("The 95% interval, 100 to 2,000 rows: the lowest coverage", _coverage(rng), 0.9, 1),
    ]
    lines = [(name, f"{value:.2f}") for name, value, *_ in checks]
    pages.publish("validation.md", "association", pages.table(["What", "Measured"], lines))
    pages.exit_if_any([name for name, value, low, high in checks if not low <= value <= high])


if __name__ == "__main__":
    main()
