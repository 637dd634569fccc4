"""Gaussian scalars on few rows, entry by entry; and Linear scalars, in closed form."""

import functools
import math

import numpy as np

from ...runtime.workers import Workers
from .. import costs
from ..jit.compiler import IndexMatrix, Matrix
from ..scalar.gaussian import cross_terms, summarise_scalars
from ..scalar.linear import linear_diagonal, summarise_linear
from ..summaries import Summary, joined
from ..variable import GAUSSIAN, LINEAR, Variable, padded
from .route import (
    AloneRoute,
    Crossed,
    Job,
    OneByOne,
    Permuted,
    PermutedRoute,
    SharedRoute,
    Tile,
    identity_part,
)


@functools.lru_cache(16)
def adjacent_pairs(count: int) -> IndexMatrix:
    """Pair variable 0 with 1, 2 with 3, and so on."""
    return np.arange(count).reshape(-1, 2)


class FewRows(AloneRoute, SharedRoute):
    def seconds(self, job: Job) -> float:
        applies = job.is_between_scalars(GAUSSIAN) or not job.rows
        return costs.SCALAR_ENTRY * job.rows**2 * job.pairs if applies else math.inf

    def cross_alone(
        self, variables: list[Variable], for_pvalues: bool, workers: Workers
    ) -> Crossed:
        values = padded([variable.data for variable in variables])
        pairs = adjacent_pairs(len(variables))
        summaries = summarise_scalars(variables, values.copy(), for_pvalues)[0]
        terms = np.empty(pairs.shape)
        cross_terms(values, summaries, pairs, terms)
        return Crossed(summaries, terms)

    def cross_listed(self, tile: Tile, pairs: IndexMatrix, workers: Workers) -> Matrix:
        values = np.concatenate([tile.x.read(), tile.y.read()])
        summaries = joined([tile.x.summaries, tile.y.summaries])
        places, terms = pairs + np.array([0, tile.x.size]), np.empty(pairs.shape)
        workers.split(
            lambda span: cross_terms(values, summaries, places[span], terms[span]),
            len(pairs),
            costs.SCALAR_ENTRY * tile.x.rows**2,
        )
        return terms.T


class Lines(OneByOne, PermutedRoute):
    def seconds(self, job: Job) -> float:
        return costs.LINEAR_ROW * job.rows if job.is_between_scalars(LINEAR) else math.inf

    def cross_one(
        self, x: Variable, y: Variable, for_pvalues: bool, workers: Workers
    ) -> tuple[Summary, Summary, float, float]:
        a, b = (summarise_linear(side, for_pvalues, workers) for side in (x, y))
        cross = float((x.data * y.data).sum()) ** 2 - identity_part(a, b)
        return a, b, cross, float((linear_diagonal(x.data) * linear_diagonal(y.data)).sum())

    def prepare(self, x: Variable, y: Variable, workers: Workers) -> Permuted:
        traces = identity_part(*(summarise_linear(side, False, workers) for side in (x, y)))
        return lambda orders, _: np.einsum("pi,i->p", y.data[orders], x.data) ** 2 - traces
