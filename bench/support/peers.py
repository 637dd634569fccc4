"""The other libraries, each as a test of x and y. The extra `bench` installs them."""

import os
import runpy
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from phsic_fast import reference

from ..samples import Array, data_file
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


def conditional_kci(x: Array, y: Array, z: Array) -> float:
    from causallearn.utils.KCI.KCI import KCI_CInd

    return KCI_CInd().compute_pvalue(_matrix(x), _matrix(y), _numbers(z))[0]


def rcit(x: Array, y: Array, z: Array) -> float:
    from causallearn.utils.RCIT.RCIT import RCIT

    return RCIT().compute_pvalue(_matrix(x), _matrix(y), _numbers(z))[0]


def partial_correlation(x: Array, y: Array, z: Array) -> float:
    from causallearn.utils.cit import CIT

    data = np.column_stack([x, y, _numbers(z)])
    return CIT(data, "fisherz")(0, 1, range(2, data.shape[1]))


def covariance_measure(x: Array, y: Array, z: Array) -> float:
    """DoWhy's, with its boosted trees; its default search over models takes far longer."""
    from dowhy.gcm.independence_test import generalised_cov_based
    from dowhy.gcm.ml import create_hist_gradient_boost_regressor as trees

    return generalised_cov_based(x, y, _numbers(z), trees, trees)


CONDITIONAL = {
    "KCI": conditional_kci,
    "RCIT": rcit,
    "Partial correlation": partial_correlation,
    "Covariance measure": covariance_measure,
}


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


def _numbers(z: Array) -> Array:
    return pd.get_dummies(pd.DataFrame(z), drop_first=True).to_numpy(float)


def corrcoef(table: np.ndarray) -> dict[str, Call]:
    """It is scaled up from 5,000 columns, since OpenBLAS can crash on 20,000."""
    assert "OPENBLAS_CORETYPE" not in os.environ, "unset it, or the baseline is not at its best"
    part = np.ascontiguousarray(table[:, :5000])
    share = (part.shape[1] / table.shape[1]) ** 2
    return {"`np.corrcoef`": Call(partial(np.corrcoef, part, rowvar=False), share)}
