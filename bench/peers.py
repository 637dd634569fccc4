"""The other libraries, each as a test of x and y. The extra `bench` installs them."""

import runpy
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from phsic_fast import reference

from .samples import Array, data_file
from .timing import Call


def numpy_phsic() -> Callable[[Array, Array], float]:
    """Prefer an `oracle.py` beside the data: the same formula, written independently."""
    try:
        return runpy.run_path(str(data_file("../oracle.py")))["phsic"]
    except FileNotFoundError:
        return reference.phsic


def lingam(x: Array, y: Array) -> Any:
    from lingam.hsic import hsic_test_gamma

    return hsic_test_gamma(_matrix(x), _matrix(y))


def kci(x: Array, y: Array) -> Any:
    from causallearn.utils.KCI.KCI import KCI_UInd

    return KCI_UInd().compute_pvalue(_matrix(x), _matrix(y))


def conditional_kci(x: Array, y: Array, z: Array) -> Any:
    from causallearn.utils.KCI.KCI import KCI_CInd

    return KCI_CInd().compute_pvalue(_matrix(x), _matrix(y), _matrix(z))


def hyppo(x: Array, y: Array, **options: Any) -> Any:
    from hyppo.independence import Hsic

    with warnings.catch_warnings(action="ignore"):
        return Hsic().test(_matrix(x), _matrix(y), **options)


def dcor(x: Array, y: Array) -> Any:
    """Distance correlation: another statistic, and for scalars an O(m log m) one."""
    from dcor import u_distance_correlation_sqr

    return u_distance_correlation_sqr(x, y)


TESTS = {"lingam": lingam, "KCI": kci, "hyppo": hyppo}


def lingam_loop(table: pd.DataFrame, sample: int = 300) -> Call:
    """A loop over all pairs of a table, timed on a sample of them."""
    values, rng = table.to_numpy().T, np.random.default_rng(0)
    pairs = [rng.choice(len(values), 2, replace=False) for _ in range(sample)]

    def run() -> None:
        for pair in pairs:
            x, y = values[pair][:, ~np.isnan(values[pair]).any(axis=0)]
            if len(x) >= 6:
                with warnings.catch_warnings(action="ignore"):
                    lingam(x, y)

    share = sample / (len(values) * (len(values) - 1) / 2)
    return Call(run, share, lambda: lingam(*rng.normal(size=(2, 20))))


def _matrix(values: Array) -> Array:
    return values.reshape(len(values), -1)
