"""Each measure from the terms that the engine returns, for one pair or for arrays of pairs."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .engine.variable import MIN_ROWS

MEASURES = ("hsic", "phsic", "shsic", "unbiased", "null_mean", "null_variance", "strength", "n")


class Terms(NamedTuple):
    """A is a centred Gram matrix and A₀ its trace-free part; B and B₀ are those of y."""

    n: Any
    cross: Any  # <A₀, B₀>
    diagonals: Any  # diag A₀ · diag B₀
    trace_x: Any
    trace_y: Any
    norm_x: Any  # ‖A₀‖
    norm_y: Any
    unit: Any  # restores the units of the user's kernels

    @classmethod
    def of(cls, x: Any, y: Any, cross: Any, diagonals: Any) -> "Terms":
        """Take arrays of summaries, which broadcast."""
        traces, norms = (x["trace"], y["trace"]), (x["norm"], y["norm"])
        return cls(x["rows"], cross, diagonals, *traces, *norms, x["unit"] * y["unit"])

    @classmethod
    def of_pair(cls, summaries: Any, x: int, y: int, cross: float, diagonals: float) -> "Terms":
        """Take two of some summaries, as floats."""
        units, traces = summaries["unit"].item, summaries["trace"].item
        norms = summaries["norm"].item
        rows = int(summaries["rows"].item(x))
        unit = units(x) * units(y) if traces(x) and traces(y) else 0.0
        return cls(rows, cross, diagonals, traces(x), traces(y), norms(x), norms(y), unit)

    def measure(self, name: str) -> Any:
        return np.maximum(self.hsic, 0.0) if name == "hsic" else getattr(self, name)

    @property
    def strength(self) -> Any:
        norms = self.norm_x * self.norm_y
        ratio = self.cross / (norms + (norms == 0))
        if type(ratio) is float:  # NumPy would take a tenth of a small call
            return max(min(ratio, 1.0), -1.0)
        return np.minimum(np.maximum(ratio, -1.0), 1.0)

    @property
    def hsic(self) -> Any:
        return (self.cross + self.trace_x * self.trace_y / (self.n - 1)) / self.n**2 * self.unit

    @property
    def null_mean(self) -> Any:
        return self.trace_x * self.trace_y / (self.n * (self.n - 1) ** 2) * self.unit

    @property
    def phsic(self) -> Any:
        chance = self.trace_x * self.trace_y / (self.n - 1) ** 2
        return (self.cross - chance) / self.n**2 * self.unit

    @property
    def unbiased(self) -> Any:
        m = self.n
        return (self.cross - m / (m - 2) * self.diagonals) / (m * (m - 3)) * self.unit

    @property
    def null_deviation(self) -> Any:
        m = self.n
        x = (self.norm_x**2 + self.trace_x**2 / (m - 1)) / m**2
        y = (self.norm_y**2 + self.trace_y**2 / (m - 1)) / m**2
        factor = 2 * (m - 4) * (m - 5) / (m * (m - 1) * (m - 2) * (m - 3))
        return (factor * x * y) ** 0.5 * self.unit

    @property
    def null_variance(self) -> Any:
        deviation = self.null_deviation
        return deviation * deviation

    @property
    def shsic(self) -> Any:
        return self.shsic_at(0.5)

    def shsic_at(self, alpha: float) -> Any:
        return self.phsic - ((1 - alpha) / alpha) ** 0.5 * self.null_deviation


def pooled(groups: Iterable[Terms], name: str) -> Any:
    """Weigh groups by their rows, of which a pair may have none. With none in all, return NaN."""
    sums: list[Any] = [0.0] * 4
    for group in groups:
        n, terms = group.n, group._replace(n=np.maximum(group.n, MIN_ROWS))
        if name == "strength":
            products = terms.cross, terms.norm_x**2, terms.norm_y**2
            parts = [product * ((n > 0) / terms.n) for product in products]
        elif name in ("shsic", "null_variance"):
            parts = [n * terms.phsic, np.square(n * terms.null_deviation), 0.0]
        else:
            parts = [n * terms.measure(name), 0.0, 0.0]
        sums = [total + part for total, part in zip(sums, [n, *parts], strict=True)]
    rows, first, second, third = sums
    rows = np.where(rows > 0, rows, np.nan)
    if name == "strength":
        x_norm, y_norm = (
            np.sqrt(squares + (squares == 0)) + 0 * rows for squares in (second, third)
        )
        return (first / x_norm / y_norm).clip(-1.0, 1.0)
    return second / rows**2 if name == "null_variance" else (first - np.sqrt(second)) / rows
