"""The statistics of one pair that belongs to no table."""

import numpy as np

from ..engine.jit.compiler import Indices
from ..engine.planner import cross_alone
from ..engine.routes.route import adjacent_pairs
from ..engine.summarise import with_fixed_scales
from ..engine.variable import GAUSSIAN, Variable
from ..null.score import NARROWING, Sample, Scale
from ..runtime.workers import Workers
from .pairing import Crossing

ONLY = np.zeros(1, np.int64)  # the place of the pair, on either side


def in_groups(
    x: Variable, y: Variable, groups: list[slice] | None, has_scales: bool, workers: Workers
) -> list[Variable]:
    """Return x and then y, for each group."""
    variables = [x, y]
    # Groups share their variable's bandwidth, and scales need not each seek a slow median.
    if groups or (has_scales and not (x.is_scalar(GAUSSIAN) and y.is_scalar(GAUSSIAN))):
        variables = with_fixed_scales(variables, workers)
    return [side.take(rows) for rows in groups for side in variables] if groups else variables


class Alone(Crossing):
    def __init__(self, variables: list[Variable], scale: Scale) -> None:
        """Take the result of `in_groups`."""
        self._variables, self._scale = variables, scale

    def sample(self, i: Indices, j: Indices, for_pvalues: bool, workers: Workers) -> Sample:
        variables = self._variables
        if any(self._scale):
            factors = [NARROWING**steps for steps in self._scale]
            variables = [
                v._replace(scale=v.scale * factors[k % 2]) for k, v in enumerate(variables)
            ]
        summaries, terms = cross_alone(variables, for_pvalues, workers)
        statistics = terms[:, 0] / summaries["rows"][::2]
        statistics = statistics.sum(keepdims=True) if len(terms) > 1 else statistics
        forms = variables[0].form, variables[1].form
        return Sample(summaries.reshape(-1, 2), adjacent_pairs(2), statistics, forms, self._read)

    def _read(self, group: int, chosen: Indices) -> list[Variable]:
        return [self._variables[2 * group + at] for at in chosen]
