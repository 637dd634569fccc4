"""lingam's test, of which causal-learn has two copies."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import gammaincc

from ..engine.gram.direct import centre_and_cross
from ..engine.gram.squared_products import sum_squared_products
from ..formulas import Terms
from ..inputs.variables import prepare_pair
from ..kernels import Gaussian
from ..runtime.workers import Workers
from .hooks import Hook, calibrated_test, is_plain

# The host's ‖x‖² + ‖y‖² − 2x·y loses digits this many widths from zero, so only it can say what
# its answer is.
_FAR_WIDTHS = 3e3


def hsic_test_gamma(
    host: Any,
    calibrated: bool,
    X: Any = None,
    Y: Any = None,
    bw_method: Any = "mdbs",
    *more: Any,
    **unknown: Any,
) -> tuple[np.float64, np.float64] | None:
    if more or unknown or bw_method != "mdbs":
        return None
    return gamma_test(X, Y, host.get_kernel_width, calibrated) if is_plain(X, Y, (1, 2)) else None


def gamma_test(
    x: Any, y: Any, width_of: Callable[[Any], float], calibrated: bool
) -> tuple[np.float64, np.float64] | None:
    if calibrated:
        return calibrated_test(x, y)
    m, kernels = len(x), []
    for side in (x, y):
        width = width_of(side.reshape(m, -1))
        if not abs(side).max() < _FAR_WIDTHS * width:
            return None
        kernels.append(Gaussian(math.sqrt(2) * width))
    # On fewer rows, a thread would only queue behind those that the host's BLAS leaves spinning.
    workers = Workers(1 if m < 1500 else -1)
    pair = prepare_pair(x, y, kernels[0], kernels[1], "raise", workers)
    a, b, cross = centre_and_cross(*pair, workers)
    terms = Terms(m, cross, 0.0, a.trace, b.trace, 0.0, 0.0, 1.0)
    squares = sum_squared_products(a, b, workers) / (m * (m - 1))
    scale = 2 * (m - 4) * (m - 5) / math.perm(m, 4) * squares / terms.null_mean
    return np.float64(m * terms.hsic), gammaincc(terms.null_mean / scale, terms.hsic / scale)


HOOKS = [Hook("lingam.hsic", "hsic_test_gamma", ("get_kernel_width",), hsic_test_gamma)]
