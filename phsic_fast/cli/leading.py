"""The two lists that a screen shows on a terminal."""

import warnings
from collections.abc import Callable

import pandas as pd

from ..screening.highlights import missed_by_correlation
from ..screening.ranking import SIGNIFICANT
from .terminal import show

_SEARCHED_CELLS = 2e9  # pairs times rows, up to which every pair's association is worth the wait


def show_leading(
    result: pd.DataFrame, rank_by: Callable[[str], pd.DataFrame] | None, count: int | None
) -> None:
    """`found` is ranked by p-value. `rank_by` screens again, if that may add pairs."""
    is_whole, parts = len(result) == result.attrs["n_pairs"], [result]
    if rank_by and not is_whole and (result.qvalue < SIGNIFICANT).all():
        is_whole = result.attrs["n_pairs"] * result.n.max() <= _SEARCHED_CELLS
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # all said already
            parts += [rank_by("association")] if is_whole else []
            parts += [rank_by("nonmonotone")] if result.spearman.notna().any() else []
    else:
        is_whole |= not (result.qvalue < SIGNIFICANT).all()
    pairs = pd.concat(parts).sort_values("qvalue", kind="stable").drop_duplicates(["x", "y"])
    pairs = pairs[pairs.qvalue < SIGNIFICANT].sort_values(
        "association", ascending=False, kind="stable"
    )
    if pairs.empty:
        show(
            f"\nNo pair is significant (q < {SIGNIFICANT}). These have the smallest p-values",
            result[:count],
        )
        return
    among = "" if is_whole else " among those with the smallest p-values"
    first = pairs[:count]
    show(f"\nSignificant pairs (q < {SIGNIFICANT}){among}, by association", first)
    if len(missed := missed_by_correlation(pairs[len(first) :])):
        show("\nMore that correlation misses, by association less |spearman|", missed[:count])
