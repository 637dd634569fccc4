"""The one step from cross terms to PHSIC, strength and a p-value."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..engine.jit.compiler import Flags, IndexMatrix, Indices, Matrix, Vector, kernel
from ..engine.summaries import GroupSummaries
from ..engine.variable import Form, Variable
from ..runtime.workers import Workers

NARROWING = 4.0  # of a bandwidth, at each step
Scales = tuple[tuple[int, int], ...]  # at each, the steps by which x is narrowed, and y
ONE_SCALE: Scales = ((0, 0),)


@functools.cache
def scales_for(multiscale: bool, x_rungs: int = 1, y_rungs: int = 1) -> Scales:
    """A side with several rungs is the time, whose trends and seasons may have any length."""
    x_steps, y_steps = (range(1, max(rungs, 1 + multiscale)) for rungs in (x_rungs, y_rungs))
    return ((0, 0), *((step, 0) for step in x_steps), *((0, step) for step in y_steps))


class Sample(NamedTuple):
    """Pairs at one scale. Rows are compared only within their group."""

    summaries: GroupSummaries
    pairs: IndexMatrix  # of variables
    statistics: Vector  # Σ <A₀, B₀>/n, over the groups
    forms: tuple[Form, Form]  # of the x sides and of the y sides
    variables: Callable[[int, Indices], list[Variable]]  # reads some, on the rows of one group
    is_swapped: Flags | None = None  # where the user's x is the second of the pair

    def pair(self, at: int) -> tuple[Indices, list[list[Variable]]]:
        """Return where a pair's x and y are, and both in each group at its own bandwidth."""
        ends = self.pairs[at, :: -1 if self.is_swapped is not None and self.is_swapped[at] else 1]
        return ends, [
            list(map(Variable.at_scale, self.variables(group, ends), own["scale"][ends]))
            for group, own in enumerate(self.summaries)
        ]


class Null(ABC):
    needs_invariants = False  # whether summaries must be made for p-values

    @abstractmethod
    def log_pvalues(self, sample: Sample, strengths: Vector, workers: Workers) -> Vector: ...

    def pvalue(self, log_pvalue: float) -> float:
        return math.exp(log_pvalue)

    def needed_statistics(self, xs: GroupSummaries, ys: GroupSummaries, log_levels: Any) -> Matrix:
        """Bound from below the statistic at which each pair reaches its level, for pruning."""
        return np.full((xs.shape[1], ys.shape[1]), -np.inf)

    def needed_with_gaps(self, laws: Any, log_levels: Any) -> Matrix:
        """Do the same from the records of `gap_bounds`."""
        return np.full(laws.shape, -np.inf)


def score(samples: list[Sample], null: Null, workers: Workers) -> Matrix:
    """Return PHSIC, strength and log p [those, pair], at the scale with the smallest p."""
    found = [pool(sample) for sample in samples]
    for sample, own in zip(samples, found, strict=True):
        own[2] = null.log_pvalues(sample, own[1], workers)
    if len(samples) == 1:
        return found[0]
    scores = np.array(found)
    if samples[0].is_swapped is not None:
        scores[1:] = np.where(samples[0].is_swapped, scores[:0:-1], scores[1:])
    # Near-ties go to the first scale, the widest: for a 0/1 column only rounding parts them.
    least = scores[:, 2].min(axis=0)
    best = (scores[:, 2] <= least + 1e-6 * np.maximum(-least, 1.0)).argmax(axis=0)
    chosen = scores[best, :, np.arange(len(best))].T
    chosen[2] = np.minimum(least + math.log(len(samples)), 0.0)  # Bonferroni
    return chosen


def pool(sample: Sample) -> Matrix:
    """Return PHSIC and strength over all groups, and a spare row."""
    out = np.empty((3, len(sample.pairs)))
    pool_groups(sample.summaries, sample.pairs, sample.statistics, out)
    return out


@kernel
def pool_groups(
    summaries: GroupSummaries, pairs: IndexMatrix, statistics: Vector, out: Matrix
) -> None:
    for k in range(len(pairs)):
        rows = chance = x_norm = y_norm = unit = 0.0
        for group in range(len(summaries)):
            a, b = summaries[group, pairs[k, 0]], summaries[group, pairs[k, 1]]
            if a.rows:
                rows, unit = rows + a.rows, a.unit * b.unit
                chance += a.trace * b.trace / (a.rows * (a.rows - 1) * (a.rows - 1))
                x_norm += a.norm * a.norm / a.rows
                y_norm += b.norm * b.norm / a.rows
        norms, excess = math.sqrt(x_norm * y_norm), (statistics[k] - chance) / rows
        out[0, k] = excess * unit if excess else 0.0
        out[1, k] = max(-1.0, min(statistics[k] / norms, 1.0)) if norms else 0.0


def pooled_norms(summaries: GroupSummaries) -> Any:
    """Return numbers whose product for x and y is the statistic at a strength of 1."""
    return np.sqrt((np.square(summaries["norm"]) / summaries["rows"]).sum(axis=0))


def chance_statistics(xs: GroupSummaries, ys: GroupSummaries) -> Matrix:
    """Return the statistic at a PHSIC of 0, for each x and y."""
    x, y = (own["trace"] / (own["rows"] - 1) / np.sqrt(own["rows"]) for own in (xs, ys))
    return np.asarray(x.T @ y)
