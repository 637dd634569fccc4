"""causal-learn."""

import math
from importlib import import_module
from typing import Any

import numpy as np
from scipy.special import gammaincc

from ..extras import require_extra
from ..kernels import Gaussian
from ..measures import dependence
from . import lingam
from .hooks import Hook, calibrated_test, is_plain


def register() -> None:
    """Add `conditional_test` to causal-learn as the test "phsic", for PC, FCI and CD-NOD."""
    registry = require_extra("causallearn.utils.cit", "backends", "register")
    if not hasattr(registry, "register_ci_test"):
        raise ImportError("this causal-learn has no register_ci_test; upgrade it")
    registry.register_ci_test("phsic", import_module(".causal_learn_test", __package__).PhsicTest)


def _kci(
    host: Any,
    calibrated: bool,
    test: Any,
    data_x: Any = None,
    data_y: Any = None,
    *more: Any,
    **unknown: Any,
) -> tuple[np.float64, np.float64] | None:
    is_usual = type(test) is host.KCI_UInd and test.kernelX == test.kernelY == "Gaussian"
    if more or unknown or not (is_usual and test.approx and is_plain(data_x, data_y, (2,))):
        return None
    m = len(data_x)
    if calibrated and test.est_width in ("empirical", "median"):
        statistic, pvalue = calibrated_test(data_x, data_y)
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
    answer = lingam.gamma_test(x, y, host.get_width, calibrated) if is_plain(x, y, (2,)) else None
    return None if answer is None else np.array([[answer[1]]])


_LINGAM = "causallearn.search.FCMBased.lingam"
HOOKS = [
    Hook("causallearn.utils.KCI.KCI", "KCI_UInd.compute_pvalue", ("GaussianKernel",), _kci),
    lingam.HOOKS[0]._replace(module=f"{_LINGAM}.hsic"),
    Hook(f"{_LINGAM}.hsic2", "hsic_gam", ("get_width",), _hsic_gam),
]
