"""The few pairs with which the page opens."""

import numpy as np
import pandas as pd

from ..screening.screen import missed_by_correlation
from .repeats import originals_of

_LEADING, _MISSED = 9, 6
_TWINS = 0.95  # a correlation
_CLEAR, _CLEAR_ROWS = 0.001, 20  # the strongest of many pairs would otherwise be flukes


def findings_among(
    pairs: pd.DataFrame, modules: list[list[int]], size: int
) -> tuple[list[int], list[int]]:
    """Choose strong, clear pairs of many different columns, and then some that are curved."""
    originals = originals_of(pairs[["x", "y"]].to_numpy(), pairs["repeat"].to_numpy(), size)
    pairs = pairs[pairs["repeat"] == 0]
    merits = pairs["association"] - 1 / np.sqrt(pairs["n"])
    is_clear = (pairs["qvalue"] <= _CLEAR) & (pairs["n"] >= _CLEAR_ROWS)
    pairs = pairs.assign(is_clear=is_clear).iloc[np.lexsort((-merits, ~is_clear))]
    ends = np.sort(originals[pairs[["x", "y"]].to_numpy()], axis=1)
    pairs = pairs.assign(x=ends[:, 0], y=ends[:, 1]).drop_duplicates(["x", "y"])
    numbers = len(modules) + np.arange(size)
    for number, members in enumerate(modules):
        numbers[members] = number
    pairs = pairs.assign(module=numbers[pairs["x"]])
    is_twin = pairs["spearman"].abs() >= _TWINS
    # Where near twins would fill the list, the table measures the same things in several ways.
    is_redundant = _LEADING < is_twin.sum() <= len(pairs) - _LEADING
    leading = _varied(pairs[~(is_twin & is_redundant)], _LEADING)
    missed = missed_by_correlation(pairs[pairs["is_clear"]].drop(leading, errors="ignore"))
    return leading, _varied(missed, _MISSED)


def _varied(pairs: pd.DataFrame, count: int) -> list[int]:
    """Among the first few thousand, prefer new columns, and then a new module."""
    columns, modules, repeats = set[int](), set[int](), list[int]()
    for *ends, module in pairs[["x", "y", "module"]].to_numpy()[:5000].tolist():
        repeats.append(2 * len(columns.intersection(ends)) + (module in modules))
        if repeats[-1] < 2:
            columns.update(ends)
            modules.add(module)
    return list(pairs.index[np.sort(np.argsort(repeats, kind="stable")[:count])].tolist())
