"""Samples of pairs that share no variable: a single test, or pairs with gaps."""

from collections.abc import Sequence

from ..engine.jit.compiler import Flags, Indices
from ..engine.planner import cross_alone
from ..engine.routes.scalars import adjacent_pairs
from ..engine.summarise import with_fixed_scales
from ..engine.variable import GAUSSIAN, Variable
from ..runtime.workers import Workers
from .score import NARROWINGS, Sample, Scales


def samples_alone(
    variables: list[Variable],
    groups: Sequence[Sequence[slice]] | None,
    scales: Scales,
    for_pvalues: bool,
    workers: Workers,
    is_swapped: Flags | None = None,
) -> list[Sample]:
    """`variables` holds each pair's x, then its y, and `groups` each pair's rows in each group."""
    count, forms = len(variables), (variables[0].form, variables[1].form)
    # Groups share their variable's bandwidth, and scales need not each seek a slow median.
    if groups or (scales[1:] and not all(own.is_scalar(GAUSSIAN) for own in variables[:2])):
        variables = with_fixed_scales(variables, workers)
    if groups:
        by_group = zip(*groups, strict=True)
        variables = [v.take(rows[at // 2]) for rows in by_group for at, v in enumerate(variables)]

    def read(group: int, chosen: Indices) -> list[Variable]:
        return [variables[group * count + at] for at in chosen]

    samples = []
    for scale in scales:
        narrowed = variables
        if any(scale):
            times = [NARROWINGS[side] for side in scale] * (len(variables) // 2)
            narrowed = [
                v._replace(scale=v.scale * k) for v, k in zip(variables, times, strict=True)
            ]
        summaries, terms = cross_alone(narrowed, for_pvalues, workers)
        rows = summaries["rows"][::2]
        if groups:
            statistics = (terms[:, 0] / rows.clip(1)).reshape(-1, count // 2).sum(axis=0)
        else:
            statistics = terms[:, 0] / rows
        grouped = summaries.reshape(-1, count)
        samples.append(Sample(grouped, adjacent_pairs(count), statistics, forms, read, is_swapped))
    return samples
