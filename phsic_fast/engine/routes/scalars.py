"""Gaussian scalars on few rows, entry by entry; and Linear scalars, in closed form."""

import math

import numpy as np

from ...runtime.workers import Workers
from .. import costs
from ..jit.compiler import IndexMatrix, Matrix
from ..scalar.gaussian import MEASURES, Scalars, cross_terms, summarise_scalars
from ..scalar.linear import linear_diagonal, summarise_linear
from ..summaries import identity_part, joined
from ..variable import GAUSSIAN, LINEAR, Variable
from .route import (
    AloneRoute,
    Crossed,
    Job,
    OnePair,
    Permuted,
    PermutedRoute,
    ScalarsRoute,
    SharedRoute,
    Tile,
    adjacent_pairs,
)


class FewRows(ScalarsRoute, SharedRoute):
    def seconds(self, job: Job) -> float:
        applies = job.is_between_scalars(GAUSSIAN) or not job.rows
        return costs.SCALAR_ENTRY * job.rows**2 * job.pairs if applies else math.inf

    def cross_scalars(self, scalars: Scalars, for_pvalues: bool, workers: Workers) -> Crossed:
        summaries = summarise_scalars(scalars, MEASURES + for_pvalues).summaries
        pairs = adjacent_pairs(len(summaries))
        terms = np.empty(pairs.shape)
        cross_terms(scalars.values, summaries, pairs, terms)
        return Crossed(summaries, terms)

    def cross_selected(self, tile: Tile, pairs: IndexMatrix, workers: Workers) -> Matrix:
        values = np.concatenate([tile.x.read(), tile.y.read()])
        summaries = joined([tile.x.summaries, tile.y.summaries])
        places, terms = pairs + np.array([0, tile.x.size]), np.empty(pairs.shape)
        workers.split(
            lambda span: cross_terms(values, summaries, places[span], terms[span]),
            len(pairs),
            costs.SCALAR_ENTRY * tile.x.rows**2,
        )
        return terms.T


class Lines(AloneRoute, PermutedRoute):
    def seconds(self, job: Job) -> float:
        return costs.LINEAR_ROW * job.rows if job.is_between_scalars(LINEAR) else math.inf

    def cross_one(self, x: Variable, y: Variable, for_pvalues: bool, workers: Workers) -> OnePair:
        a, b = (summarise_linear(side, for_pvalues, workers) for side in (x, y))
        cross = float((x.data * y.data).sum()) ** 2 - identity_part(a, b)
        return a, b, cross, float((linear_diagonal(x.data) * linear_diagonal(y.data)).sum())

    def prepare(self, x: Variable, y: Variable, workers: Workers) -> Permuted:
        traces = identity_part(*(summarise_linear(side, False, workers) for side in (x, y)))
        return lambda orders, _: np.einsum("pi,i->p", y.data[orders], x.data) ** 2 - traces
