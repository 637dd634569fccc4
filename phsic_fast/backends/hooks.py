"""Our answers to the HSIC tests of lingam and causal-learn, which has two copies of lingam's."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaincc

from ..engine.gram.direct import centre_and_cross, sum_squared_products
from ..engine.variable import MIN_ROWS
from ..formulas import Terms
from ..independence import independence_test
from ..inputs.variables import prepare_pair
from ..kernels import Gaussian
from ..measures import dependence, hsic
from ..rows.options import UNRELATED
from ..runtime.workers import Workers

Answer = tuple[np.float64, np.float64]  # a statistic and a p-value, in the host's order
# The host's ‖x‖² + ‖y‖² − 2x·y loses digits this many widths from zero, so only it can say what
# its answer is.
_FAR_WIDTHS = 3e3


class Hook(NamedTuple):
    """`run(module, calibrated, *arguments)` answers for a host's function, or returns None."""

    module: str
    name: str
    needs: tuple[str, ...]  # other names of the module that `run` uses
    run: Callable[..., Any]


def _is_plain(x: Any, y: Any, dimensions: tuple[int, ...]) -> bool:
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


def _calibrated_test(x: Any, y: Any) -> Answer:
    """Return m·HSIC, which is the hosts' scale, and the default p-value."""
    return np.float64(len(x) * hsic(x, y)), np.float64(independence_test(x, y, **UNRELATED).pvalue)


def _hsic_test_gamma(
    host: Any,
    calibrated: bool,
    X: Any = None,
    Y: Any = None,
    bw_method: Any = "mdbs",
    *more: Any,
    **unknown: Any,
) -> Answer | None:
    if more or unknown or bw_method != "mdbs" or not _is_plain(X, Y, (1, 2)):
        return None
    return _gamma_test(X, Y, host.get_kernel_width, calibrated)


def _gamma_test(
    x: Any, y: Any, width_of: Callable[[Any], float], calibrated: bool
) -> Answer | None:
    if calibrated:
        return _calibrated_test(x, y)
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


def _kci(
    host: Any,
    calibrated: bool,
    test: Any,
    data_x: Any = None,
    data_y: Any = None,
    *more: Any,
    **unknown: Any,
) -> Answer | None:
    is_usual = type(test) is host.KCI_UInd and test.kernelX == test.kernelY == "Gaussian"
    if more or unknown or not (is_usual and test.approx and _is_plain(data_x, data_y, (2,))):
        return None
    m = len(data_x)
    if calibrated and test.est_width in ("empirical", "median"):
        statistic, pvalue = _calibrated_test(data_x, data_y)
        return pvalue, m * statistic
    sides = []
    for data, given in ((data_x, test.kwidthx), (data_y, test.kwidthy)):
        kernel = host.GaussianKernel()
        if test.est_width == "empirical":
            kernel.set_width_empirical_hsic(data)
        elif test.est_width == "median":
            kernel.set_width_median(data)
        elif test.est_width == "manual" and given:
            kernel = host.GaussianKernel(given)
        else:
            return None
        if not 1e-6 < kernel.width < 1e100:  # a wider kernel leaves the host only rounding
            return None
        spread = data.std(axis=0, ddof=1)
        scores = (data - data.mean(axis=0)) / np.where(spread > 0, spread, 1.0)
        sides.append((scores, Gaussian(math.sqrt(2 / kernel.width))))
    (x, kernel_x), (y, kernel_y) = sides
    measures = dependence(x, y, kernel_x=kernel_x, kernel_y=kernel_y)
    statistic, mean = np.float64(m * m * measures.hsic), (m - 1) ** 2 * measures.null_mean
    scale = measures.null_variance * m * m * math.perm(m, 4) / ((m - 4) * (m - 5)) / mean
    return np.float64(gammaincc(mean / scale, float(statistic) / scale)), statistic


def _hsic_gam(host: Any, calibrated: bool, *args: Any, **options: Any) -> Any:
    """Answer the one form of call that CAM-UV makes."""
    if args or set(options) != {"X", "Y", "mode"} or options["mode"] != "pvalue":
        return None
    x, y = options["X"], options["Y"]
    answer = _gamma_test(x, y, host.get_width, calibrated) if _is_plain(x, y, (2,)) else None
    return None if answer is None else np.array([[answer[1]]])


_BUNDLED = "causallearn.search.FCMBased.lingam"
HOOKS = [
    Hook("lingam.hsic", "hsic_test_gamma", ("get_kernel_width",), _hsic_test_gamma),
    Hook("causallearn.utils.KCI.KCI", "KCI_UInd.compute_pvalue", ("GaussianKernel",), _kci),
    Hook(f"{_BUNDLED}.hsic", "hsic_test_gamma", ("get_kernel_width",), _hsic_test_gamma),
    Hook(f"{_BUNDLED}.hsic2", "hsic_gam", ("get_width",), _hsic_gam),
]
