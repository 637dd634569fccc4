"""scikit-learn."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inputs.aligned import require_one_column
from ..inputs.classes import read_target
from ..inputs.options import as_workers
from ..inputs.tables import read_table
from ..screening.effects import associate_with_target
from ..screening.targeted import target_qvalues


def score_func(
    X: Any, y: Any, *, classes: bool | None = None, n_jobs: int | None = None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each feature's score and p-value, for `SelectKBest`, `SelectFdr` and the like.

    The score is the root of the share of y that the feature explains, beyond chance.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        A constant feature scores 0, with p = 1.
    y : vector
        Text, booleans and unordered categoricals are classes. So are whole numbers, if they repeat
        as labels do; counts with many values stay numbers.
    classes : bool, optional
        Whether numbers in `y` are class labels: `functools.partial(score_func, classes=False)`.
    """
    features, target = read_target(read_table(X, "X"), y, classes, ("X", "y"))
    require_one_column(target, "y")
    workers = as_workers(n_jobs).counted()
    scores = associate_with_target(features, target, workers, one_way=True)
    return scores, target_qvalues(features, target, workers)[0]
