"""The calibrated default p-value, for one pair or many."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine import summary as s
from ..engine.compiler import IndexMatrix, Indices, Matrix, Stack, Vector
from ..engine.pvalues import log_tails
from ..engine.ties import add_log_table_chance, log_table_ceilings

_LABEL_CELLS = 1 << 21  # fetched at once


def log_pvalues(
    summaries: Stack,
    pairs: IndexMatrix,
    strengths: Vector,
    labels: Callable[[int, Indices], Matrix],
) -> Vector:
    """Return the tail of the fitted laws, raised to the chance of the observed table of ties.

    `labels(group, variables)` gives those variables' values in a group; it is called only for
    the pairs whose ties could matter.
    """
    tails, ceilings = np.empty((2, len(pairs)))
    log_tails(summaries, pairs, strengths, tails)
    if log_table_ceilings(summaries, pairs, tails, ceilings):
        doubtful = np.flatnonzero(ceilings > tails)
        rows = int(summaries[:, pairs[doubtful, 0], s.ROWS].max())
        step = (
            max(_LABEL_CELLS // rows, 1) if summaries.shape[1] * rows > _LABEL_CELLS else len(pairs)
        )
        for start in range(0, len(doubtful), step):
            part = doubtful[start : start + step]
            variables, local = np.unique(pairs[part], return_inverse=True)
            chances = np.zeros(len(part))
            for group, of_group in enumerate(summaries):
                add_log_table_chance(
                    labels(group, variables), of_group[variables], local.reshape(-1, 2), chances
                )
            tails[part] = np.clip(chances, tails[part], 0.0)
    return tails


def has_gross_outliers(summaries: Stack) -> NDArray[np.bool_]:
    """Flag the variables in which a few rows hold much of A₀.

    Under the unbounded Linear kernel the null is then a few spikes, which no smooth law fits.
    """
    fair_share = 2 / np.maximum(summaries[..., s.ROWS], 1)  # Σd² for normal data
    return np.asarray((summaries[..., s.DIAGONAL_SQUARES] > 0.02 + 2 * fair_share).any(axis=0))


def worth_permuting(log_pvalue: Any) -> Any:
    """Say whether p is small enough to matter, yet within reach of permutations."""
    return (math.log(1e-9) < log_pvalue) & (log_pvalue < math.log(0.2))


def best_scale(log_pvalues: Any) -> tuple[Any, Any]:
    """Return which scale to report, of those along the first axis, and p allowing for the choice.

    Near-ties go to the first, which is the widest: for a 0/1 column only rounding parts them.
    """
    least = log_pvalues.min(axis=0)
    is_near = log_pvalues <= least + 1e-6 * np.maximum(-least, 1.0)
    return is_near.argmax(axis=0), np.minimum(least + math.log(len(log_pvalues)), 0.0)
