"""Find the p-value up to which Benjamini and Hochberg list pairs, without finishing most pairs.

That threshold is the largest t at which at least t · pairs / fdr pairs have p ≤ t. The tiles finish
what may reach a guess at it, and count from their bounds what may reach each level of a ladder
above the guess. Those counts rule out a higher threshold, or give one for a second visit.
"""

import math
from typing import Any

import numpy as np

from ..engine.jit.compiler import Vector

_ROUNDING = 1e-9
_GENEROSITY, _LEAST_SHARE = 2.0, 1 / 128  # a guess that is too low costs a second visit
_STEP = math.log(2) / 2


def ladder_for(fdr: float, share: float) -> tuple[float, ...]:
    """Return falling levels of log p, given about what `share` of the pairs will be listed."""
    depth = -math.log(min(max(_GENEROSITY * share, _LEAST_SHARE), 1.0))
    steps = np.linspace(0, depth, math.ceil(depth / _STEP) + 1)
    return tuple((math.log(fdr) + _ROUNDING - steps).tolist())


def highest_threshold(
    ladder: tuple[float, ...], log_pvalue: Vector, unfinished: Any, pairs: int
) -> float:
    """Bound the threshold's logarithm, from the finished pairs and the counts of the others."""
    counts = np.searchsorted(np.sort(log_pvalue), ladder, "right") + unfinished
    for level, below, count in zip(ladder, ladder[1:], counts.tolist(), strict=False):
        if count and (allowed := ladder[0] + math.log(count / pairs)) > below:
            return min(level, allowed)
    return ladder[-1]
