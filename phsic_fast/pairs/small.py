"""Complete numbers on few rows, under the default kernel, go straight to the engine's kernels.

The layers that serve all other pairs would take longer than their arithmetic.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..engine.gram.columns import in_deviations
from ..engine.gram.stored import MAX_ROWS, cross_stored
from ..engine.jit.compiler import Indices, Matrix
from ..engine.routes.route import adjacent_pairs
from ..engine.routes.scalars import FewRows
from ..engine.scalar.gaussian import Scalars
from ..engine.summaries import Summaries
from ..engine.variable import MIN_ROWS, Floats, Variable
from ..inputs.variables import DEFAULT_KERNEL, Side, peak_of
from ..null.score import Sample
from ..runtime.workers import Workers

_ROUTE, _SCALES, _BY_MEDIAN = FewRows(), np.ones(2), np.ones(2, bool)
_FORM, _PAIR = DEFAULT_KERNEL.form, adjacent_pairs(2)
_MOST_SCALARS = 400  # rows; with more, the planner has a quicker route
_LARGEST = 2.0**500
_FACTOR = np.array(2.0**300)  # after which no bandwidth is too small to divide by


class Small(NamedTuple):
    summaries: Summaries
    terms: Matrix  # as in `Crossed`
    data: Sequence[Floats] | Matrix  # of x and y, in the units of the summaries

    @property
    def are_both_tied(self) -> bool:
        return all(self.summaries["log_ties"].tolist())

    def sample(self) -> Sample:
        statistics = np.array([self.terms.item(0) / len(self.data[0])])
        return Sample(self.summaries[None], _PAIR, statistics, (_FORM, _FORM), self._read)

    def _read(self, group: int, chosen: Indices) -> list[Variable]:
        return [Variable(_FORM, self.data[at], 1.0, True) for at in chosen]


def cross_if_small(x: Side, y: Side, for_pvalues: bool, workers: Workers) -> Small | None:
    """Return None for any other pair, and for one with a fault, which those layers will name."""
    (a, of_a, a_index, a_categories, _), (b, of_b, b_index, b_categories, _) = x, y
    is_plain = of_a is of_b is DEFAULT_KERNEL and not (a_categories or b_categories)
    if not (is_plain and MIN_ROWS <= len(a) == len(b) <= MAX_ROWS and a.ndim == b.ndim):
        return None
    if not (a_index is None or b_index is None or a_index.equals(b_index)):
        return None
    if a.ndim == 1:
        values = np.array((a, b))
        if len(a) > _MOST_SCALARS or not peak_of(values) < _LARGEST:
            return None
        values *= _FACTOR
        scalars = Scalars(values, _SCALES, _BY_MEDIAN)
        return Small(*_ROUTE.cross_scalars(scalars, for_pvalues, workers), values)
    left, right = in_deviations(a), in_deviations(b)
    if left is None or right is None:
        return None
    sides = Variable(_FORM, left, 1.0, True), Variable(_FORM, right, 1.0, True)
    return Small(*cross_stored(sides, (for_pvalues, for_pvalues), workers), (left, right))
