"""scikit-learn."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inputs.aligned import check_aligned, require_one_column
from ..inputs.options import check_flag
from ..inputs.tables import RawTable, read_table
from ..screening.screen import screen
from ..screening.table import uninformative

_FEW_CLASSES, _MOST_CLASSES = 20, 1000


def score_func(
    X: Any, y: Any, *, classes: bool | None = None, n_jobs: int | None = None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each feature's `strength` and p-value, for `SelectKBest`, `SelectFdr` and the like.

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
    if classes is not None:
        check_flag("classes", classes)
    features, target = read_table(X, "X"), read_table(y, "y", labels=classes is True)
    require_one_column(target, "y")
    if classes is None and target.kinds == ["number"] and _are_whole(y, target):
        labels = read_table(y, "y", labels=True)
        if classes := _repeat_as_classes(labels.by_column()[0]):
            target = labels
    # scikit-learn pairs rows by position, and its users often leave one side with a fresh index.
    features, target = (
        replace(own, index=None) if _is_fresh(own.index) else own for own in (features, target)
    )
    check_aligned({"X": features, "y": target})
    count = len(features.names)
    features = replace(features, names=list(range(count)), unusable={})
    target = replace(target, names=["y"], kinds=["nominal"] if classes else target.kinds)

    scores, pvalues = np.zeros(count), np.ones(count)
    if not uninformative(target) and len(uninformative(features)) < count:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Left out|Skipped", UserWarning)
            found = screen(
                features, target, top=None, time=False, given=False, n_jobs=n_jobs, progress=False
            )
        at = found.x.to_numpy(np.int64)
        scores[at], pvalues[at] = found.strength, found.pvalue
    return scores, pvalues


def _are_whole(y: Any, target: RawTable) -> bool:
    values = target.by_column()[0]
    is_time = getattr(getattr(y, "dtype", None), "kind", "") in ("m", "M")
    return not (is_time or (values[np.isfinite(values)] % 1).any() or np.isinf(values).any())


def _repeat_as_classes(codes: NDArray[np.float64]) -> bool:
    """Judge by the sizes of the classes alone, so that renumbering them changes nothing."""
    sizes = np.unique(codes[~np.isnan(codes)], return_counts=True)[1]
    if len(sizes) <= _FEW_CLASSES:
        return bool(2 * len(sizes) <= sizes.sum())
    # Counts thin out into values that occur once, which a set of classes seldom does.
    return bool(len(sizes) <= _MOST_CLASSES and np.mean(sizes == 1) <= 0.05)


def _is_fresh(index: Any) -> bool:
    return index is not None and np.array_equal(index, np.arange(len(index)))
