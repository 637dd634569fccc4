"""The samples of a single test."""

from ..engine.jit.compiler import Indices
from ..engine.planner import cross_alone
from ..engine.routes.route import adjacent_pairs
from ..engine.summarise import with_fixed_scales
from ..engine.variable import GAUSSIAN, Variable
from ..runtime.workers import Workers
from .score import NARROWING, Sample, Scales


def samples_alone(
    x: Variable,
    y: Variable,
    groups: list[slice] | None,
    scales: Scales,
    for_pvalues: bool,
    workers: Workers,
) -> list[Sample]:
    variables, forms = [x, y], (x.form, y.form)
    # Groups share their variable's bandwidth, and scales need not each seek a slow median.
    if groups or (scales[1:] and not (x.is_scalar(GAUSSIAN) and y.is_scalar(GAUSSIAN))):
        variables = with_fixed_scales(variables, workers)
    if groups:
        variables = [own.take(rows) for rows in groups for own in variables]

    def read(group: int, chosen: Indices) -> list[Variable]:
        return [variables[2 * group + at] for at in chosen]

    samples = []
    for scale in scales:
        narrowed = variables
        if any(scale):
            times = [NARROWING**side for side in scale] * (len(variables) // 2)
            narrowed = [
                v._replace(scale=v.scale * k) for v, k in zip(variables, times, strict=True)
            ]
        summaries, terms = cross_alone(narrowed, for_pvalues, workers)
        statistics = terms[:, 0] / summaries["rows"][::2]
        statistics = statistics.sum(keepdims=True) if groups else statistics
        samples.append(Sample(summaries.reshape(-1, 2), adjacent_pairs(2), statistics, forms, read))
    return samples
