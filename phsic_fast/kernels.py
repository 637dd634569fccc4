"""The kernels that a variable can be measured with."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Literal


@dataclass(frozen=True)
class _Radial:
    bandwidth: float | Literal["median"] = "median"
    standardize: bool = True

    def __post_init__(self) -> None:
        value: object = self.bandwidth
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        if not (0 < float(value) < math.inf if is_number else _is_median(value)):  # type: ignore[arg-type]
            raise ValueError(
                f'bandwidth must be "median" or a positive, finite number, got {value!r}'
            )
        if self.standardize not in (True, False):
            raise ValueError(f"standardize must be True or False, got {self.standardize!r}")


def _is_median(value: object) -> bool:
    return isinstance(value, str) and value == "median"


@dataclass(frozen=True)
class Gaussian(_Radial):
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


@dataclass(frozen=True)
class Laplace(_Radial):
    """exp(−d/σ), with d the Euclidean distance between rows. Takes the options of `Gaussian`."""


@dataclass(frozen=True)
class Linear:
    """The dot product of two rows. It sees only linear dependence."""


@dataclass(frozen=True)
class Delta:
    """1 where whole rows match, else 0. The default for text, booleans and categoricals."""


@dataclass(frozen=True)
class Precomputed:
    """The variable is its own Gram matrix: square, symmetric and positive semidefinite."""


Kernel = Gaussian | Laplace | Linear | Delta | Precomputed
