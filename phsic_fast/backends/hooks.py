"""What the hosts' tests have in common."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..independence import independence_test
from ..inputs.options import MIN_ROWS
from ..measures import hsic


class Hook(NamedTuple):
    """`run(module, calibrated, *arguments)` answers for a host's function, or returns None."""

    module: str
    name: str
    needs: tuple[str, ...]  # other names of the module that `run` uses
    run: Callable[..., Any]


def is_plain(x: Any, y: Any, dimensions: tuple[int, ...]) -> bool:
    """Say whether both are finite arrays that vary, and that a host computes on in float64."""
    return all(
        type(side) is np.ndarray
        and side.ndim in dimensions
        and side.dtype in (np.float64, np.int64)
        and len(side) == len(x) >= MIN_ROWS
        and (abs(side) < (1e9 if side.dtype == np.int64 else 1e150)).all()
        and (side != side[0]).any()
        for side in (x, y)
    )


def calibrated_test(x: Any, y: Any) -> tuple[np.float64, np.float64]:
    """Return m·HSIC, which is the hosts' scale, and the default p-value."""
    return np.float64(len(x) * hsic(x, y)), np.float64(independence_test(x, y, time=False).pvalue)
