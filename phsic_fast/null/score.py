"""The one step from cross terms to PHSIC, strength and a p-value."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..engine.jit.compiler import Flags, IndexMatrix, Indices, Matrix, Vector, kernel
from ..engine.summaries import GroupSummaries
from ..engine.variable import Form, Variable
from ..runtime.workers import Workers


class Sample(NamedTuple):
    """Some pairs. Rows are compared only within their group."""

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
            list(map(Variable.at_scale, self.variables(group, ends), summaries["scale"][ends]))
            for group, summaries in enumerate(self.summaries)
        ]


class Null(ABC):
    needs_invariants = False  # whether summaries must be made for p-values
    resamples = 0  # if p-values come from permutations alone

    @abstractmethod
    def log_pvalues(self, sample: Sample, strengths: Vector, workers: Workers) -> Vector: ...

    def resampled(self, statistic: Callable[[IndexMatrix], Vector], bounds: Indices) -> float:
        """Return the log p of another statistic, which takes orders of y and is low if extreme."""
        raise NotImplementedError

    def pvalue(self, log_pvalue: float) -> float:
        return math.exp(log_pvalue)


class Scores(NamedTuple):
    phsic: Vector
    strength: Vector
    log_pvalue: Vector
    n: Vector  # the rows used, or 0 if they are too few
    lag: Vector  # by which x leads y

    def take(self, chosen: Any) -> "Scores":
        return Scores(*(field[chosen] for field in self))

    @classmethod
    def join(cls, parts: Sequence["Scores"]) -> "Scores":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def score(sample: Sample, null: Null | None, workers: Workers) -> Scores:
    """With no `null`, every p is 1."""
    return Scores(*score_matrix(sample, null, workers))


def score_matrix(sample: Sample, null: Null | None, workers: Workers) -> Matrix:
    """Return the same as [field, pair]."""
    out = np.zeros((len(Scores._fields), len(sample.pairs)))
    pool_groups(sample.summaries, sample.pairs, sample.statistics, out)
    if null:
        out[2] = null.log_pvalues(sample, out[1], workers)
    return out


@kernel
def pool_groups(
    summaries: GroupSummaries, pairs: IndexMatrix, statistics: Vector, out: Matrix
) -> None:
    """Write PHSIC, strength and n over all groups, in the rows that `Scores` gives them."""
    for k in range(len(pairs)):
        rows = chance = x_norm = y_norm = unit = 0.0
        for group in range(len(summaries)):
            a, b = summaries[group, pairs[k, 0]], summaries[group, pairs[k, 1]]
            if a.rows:
                rows, unit = rows + a.rows, a.unit * b.unit
                chance += a.trace * b.trace / (a.rows * (a.rows - 1) * (a.rows - 1))
                x_norm += a.norm * a.norm / a.rows
                y_norm += b.norm * b.norm / a.rows
        norms, excess = math.sqrt(x_norm) * math.sqrt(y_norm), (statistics[k] - chance) / rows
        out[0, k] = excess * unit if excess else 0.0
        out[1, k] = max(-1.0, min(statistics[k] / norms, 1.0)) if norms else 0.0
        out[3, k] = rows
