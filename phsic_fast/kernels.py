"""The kernels that a variable can be measured with."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from .engine.variable import (
    GAUSSIAN,
    LAPLACE,
    LINEAR,
    PRECOMPUTED,
    PROFILED,
    Floats,
    Form,
    Variable,
)

PEAK_EXPONENT = 400  # squares cannot overflow, and differences 1e-270 of the peak still square
NARROWEST = 1e300  # the scale at which a Gaussian is the Delta kernel


class Scaling(NamedTuple):
    """A power of two that keeps the data from overflowing, and the `Variable`'s fields after it."""

    factor: float
    scale: float = 1.0
    by_median: bool = False
    unit: float = 1.0


class Kernel(ABC):
    form: ClassVar[Form]

    @abstractmethod
    def scaling(self, values: Floats, peak: float) -> Scaling:
        """`peak` is the largest magnitude in `values`."""


@dataclass(frozen=True)
class Radial(Kernel):
    """A function of the Euclidean distance between rows. A subclass needs only `profile`."""

    bandwidth: float | Literal["median"] = "median"
    standardize: bool = True

    @staticmethod
    @abstractmethod
    def profile(distance: Any) -> Any:
        """Return the entry at a distance in bandwidths, which must be 1 at 0.

        It is compiled for floats and also called on arrays, so use NumPy's functions.
        """

    def __init_subclass__(cls, code: int = PROFILED) -> None:
        if "profile" in vars(cls):
            if cls.profile(0.0) != 1:
                raise ValueError(f"the profile of {cls.__name__} must be 1 at distance 0")
            cls.form = Form(code, cls.profile)

    def __post_init__(self) -> None:
        value: Any = self.bandwidth
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        is_median = isinstance(value, str) and value == "median"
        if not (0 < value < math.inf if is_number else is_median):
            raise ValueError(
                f'bandwidth must be "median" or a positive, finite number, got {value!r}'
            )
        if self.standardize not in (True, False):
            raise ValueError(f"standardize must be True or False, got {self.standardize!r}")

    def scaling(self, values: Floats, peak: float) -> Scaling:
        factor = _factor_for_distances(values, peak)
        if self.bandwidth == "median":
            return Scaling(factor, 1.0, True)
        return Scaling(factor, min(max(1 / factor / float(self.bandwidth), 1e-300), NARROWEST))


class Gaussian(Radial, code=GAUSSIAN):
    """exp(−d²/σ²), with d the Euclidean distance between rows. The default for numbers.

    Parameters
    ----------
    bandwidth : "median" or float, default "median"
        σ, in the units of the data (seconds, for dates). "median" is the exact median of the
        positive distances between all rows.
    standardize : bool, default True
        With the median bandwidth and several columns, first divide each column by its standard
        deviation, so that one column's units cannot hide the others.
    """

    @staticmethod
    def profile(distance: Any) -> Any:
        return np.exp(-distance * distance)


class Laplace(Radial, code=LAPLACE):
    """exp(−d/σ), with d the Euclidean distance between rows. Takes the options of `Gaussian`."""

    @staticmethod
    def profile(distance: Any) -> Any:
        return np.exp(-distance)


@dataclass(frozen=True)
class Linear(Kernel):
    """The dot product of two rows. It sees only linear dependence."""

    form = Form(LINEAR)

    def scaling(self, values: Floats, peak: float) -> Scaling:
        factor = _inverse_power_of_two(peak)
        return Scaling(factor, unit=1 / factor / factor)


@dataclass(frozen=True)
class Delta(Kernel):
    """1 where whole rows match, else 0. The default for text, booleans and categoricals."""

    form = Gaussian.form

    def scaling(self, values: Floats, peak: float) -> Scaling:
        return Scaling(_factor_for_distances(values, peak), NARROWEST)


@dataclass(frozen=True)
class Precomputed(Kernel):
    """The variable is its own Gram matrix: square, symmetric and positive semidefinite."""

    form = Form(PRECOMPUTED)

    def scaling(self, values: Floats, peak: float) -> Scaling:
        factor = _inverse_power_of_two(peak)
        return Scaling(factor, unit=1 / factor)


def is_delta(variable: Variable) -> bool:
    return variable.scale >= NARROWEST


def _inverse_power_of_two(peak: float) -> float:
    return 2.0 ** min(max(-math.frexp(peak)[1], -1000), 1000)


def _factor_for_distances(values: Floats, peak: float) -> float:
    exponent = math.frexp(peak)[1]
    if exponent <= PEAK_EXPONENT:
        return 2.0 ** min(PEAK_EXPONENT - exponent, 1000)
    # A marker such as 1e308 must not push ordinary values into underflow.
    typical = math.frexp(np.quantile(abs(values[abs(values) > 0]), 0.5, method="lower"))[1]
    return 2.0 ** min(PEAK_EXPONENT - typical, 1021 - exponent)
