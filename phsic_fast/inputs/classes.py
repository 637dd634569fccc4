"""Read the target of a feature selection, in which whole numbers may be classes."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .aligned import check_aligned
from .options import check_flag
from .tables import RawTable, read_table

_FEW_CLASSES, _MOST_CLASSES = 20, 1000


def read_target(
    features: RawTable, data: Any, classes: bool | None, names: tuple[str, str]
) -> tuple[RawTable, RawTable]:
    """Return both, aligned. `names` are those of their arguments."""
    if classes is not None:
        check_flag("classes", classes)
    target = read_table(data, names[1], labels=classes is True)
    if classes is None and target.kinds == ["number"] and _are_whole(data, target):
        labels = read_table(data, names[1], labels=True)
        if classes := _repeat_as_classes(labels.by_column()[0]):
            target = labels
    if classes:
        target = replace(target, kinds=["nominal"] * len(target.kinds))
    # scikit-learn pairs rows by position, and its users often leave one side with a fresh index.
    features, target = (
        replace(side, index=None) if _is_fresh(side.index) else side for side in (features, target)
    )
    check_aligned(dict(zip(names, (features, target), strict=True)))
    return features, target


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
