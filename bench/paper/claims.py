"""Claims, their intervals and their figures."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ..samples import Array

ABOVE_ZERO, BELOW_ZERO = (0.0, math.inf), (-math.inf, 0.0)


class Claim(NamedTuple):
    claim: str
    theirs: str
    ours: str
    verdict: str


class Run(NamedTuple):
    folder: Path  # for the figures
    quick: bool

    def repeats(self, full: int) -> int:
        return max(2, full // 50) if self.quick else full


def judged(
    claim: str,
    theirs: str,
    what: str,
    rows: Array,
    claimed: tuple[float, float],
    statistic: Callable[[Array], float] = np.mean,
) -> Claim:
    """Resample `rows`, which keeps paired values together.

    A claim is reproduced if the whole 95% interval of `statistic` lies in the `claimed` range.
    """
    rng = np.random.default_rng(0)
    draws = [statistic(rows[rng.integers(len(rows), size=len(rows))]) for _ in range(1000)]
    low, high = np.percentile(draws, [2.5, 97.5])
    verdict = "reproduced" if claimed[0] < low and high < claimed[1] else "not reproduced"
    return Claim(claim, theirs, f"{what}: {statistic(rows):.3g} ({low:.3g} to {high:.3g})", verdict)


def panels(down: int, across: int) -> tuple[Figure, Any]:
    figure = Figure((3.3 * across, 2.9 * down), layout="constrained")
    return figure, figure.subplots(down, across, squeeze=False).ravel()


def draw(axes: Any, xs: Any, curves: dict[str, Any], legend: bool = True, **labels: Any) -> None:
    for label, ys in curves.items():
        axes.plot(xs, ys, marker=".", label=label)
    axes.set(**labels)
    if axes.get_xscale() == "log":
        axes.set_xticks(xs, map(str, xs))
        axes.set_xticks([], minor=True)
    axes.title.set_size(10)
    if legend:
        axes.legend(fontsize=7)
