"""Find columns that are constant but for rounding, whose errors would pass for dependence."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

REASON = "constant but for rounding"
_MOST_VALUES = 64


def may_be_rounding(first: Any, last: Any) -> Any:
    """A quick test on two values of a column; it also takes arrays, and passes NaN."""
    return (abs(first - last) > 1e-6 * abs(first)) ^ True


def is_rounding(values: NDArray[np.float64]) -> bool:
    """Say whether the values differ only as the errors of arithmetic do.

    Those take few values, in the last digits of a double or a single. A real spread on a large
    offset takes many, or is whole numbers, or is large in itself and spans more than a few steps.
    """
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    spread, size = high - low, max(abs(low), abs(high))
    if not 0 < spread <= 1e-6 * size < np.inf:
        return False
    present = values[~np.isnan(values)]
    levels = np.unique(present)
    if len(levels) > min(_MOST_VALUES, max(len(present) / 2, 5)):
        return False
    if size < 2**53 and not (levels % 1).any():
        return False
    if spread >= 1e-3:
        return spread <= 2e-15 * size
    return spread <= 1e-11 * size or bool((levels.astype(np.float32) == levels).all())
