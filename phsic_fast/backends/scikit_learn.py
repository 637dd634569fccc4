"""scikit-learn."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inputs.options import check_flag
from ..inputs.tables import check_same_rows, read_table
from ..screening.screen import screen
from ..screening.table import uninformative


def score_func(
    X: Any, y: Any, *, classes: bool = False, n_jobs: int | None = None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each feature's `strength` and p-value, for `SelectKBest`, `SelectFdr` and the like.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        A constant feature scores 0, with p = 1.
    y : vector
        Text, booleans and categoricals are classes; numbers are numbers.
    classes : bool, default False
        Treat numbers in `y` as class labels: `functools.partial(score_func, classes=True)`.
    """
    check_flag("classes", classes)
    features, target = read_table(X, "X"), read_table(y, "y")
    if len(target.names) > 1:
        raise ValueError(f"y must be one column, got {len(target.names)}")
    count = len(features.names)
    features = replace(features, names=list(range(count)), index=None)
    target = replace(target, names=["y"], kinds=["nominal"] if classes else target.kinds)
    check_same_rows(features, target, "y")

    scores, pvalues = np.zeros(count), np.ones(count)
    if not uninformative(target) and len(uninformative(features)) < count:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Left out|Skipped", UserWarning)
            found = screen(features, target, top=None, n_jobs=n_jobs, progress=False)
        at = found.x.to_numpy(np.int64)
        scores[at], pvalues[at] = found.strength, found.pvalue
    return scores, pvalues
