"""Gaussian scalars on many rows, by the expansion."""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.workers import Workers
from .. import costs
from ..batch import Batch, batch_of
from ..gram.direct import centre_and_cross
from ..jit.compiler import IndexMatrix, Indices, Matrix
from ..scalar import expansion
from ..scalar.gaussian import summarise_scalar
from ..summaries import Summary
from ..variable import GAUSSIAN, Variable
from .featured import FeatureTile
from .route import (
    Job,
    OneByOne,
    Permuted,
    PermutedRoute,
    SharedRoute,
    Tile,
    identity_part,
    in_halves,
    narrowed_to,
)
from .whole import require_direct

_CELLS = 1 << 25  # laid out at once


class _LaidOut(NamedTuple):
    variable: Variable
    summary: Summary
    axis: expansion.Axis | None  # None if the variable is constant


class Expansion(OneByOne):
    def seconds(self, job: Job) -> float:
        seconds = costs.EXPANSION + costs.EXPANSION_ROW * job.rows
        return seconds if job.is_between_scalars(GAUSSIAN) else math.inf

    def cross_one(
        self, x: Variable, y: Variable, for_pvalues: bool, workers: Workers
    ) -> tuple[Summary, Summary, float, float]:
        a, b = workers.map(
            lambda side, _: _lay_out(side, *summarise_scalar(side, for_pvalues)),
            (x, y),
            costs.SCALAR_SUMMARY_ROW * x.rows,
        )
        return a.summary, b.summary, *_cross(a, b, workers)


class SharedExpansion(SharedRoute):
    def seconds(self, job: Job) -> float:
        for_row = costs.LAY_OUT_ROW + (0 if job.x.has_nodes else costs.SORT_ROW)
        seconds = (job.x.size + job.y.size) * (costs.LAY_OUT + job.rows * for_row)
        seconds += job.pairs * (costs.LONG_TAILED_EXPANSION + costs.EXPANSION_ROW * job.rows)
        return seconds if job.is_between_scalars(GAUSSIAN) else math.inf

    def cross_listed(self, tile: Tile, pairs: IndexMatrix, workers: Workers) -> Matrix:
        if len(pairs) > 1 and (tile.x.size + tile.y.size) * tile.x.rows > _CELLS:
            return np.asarray(
                in_halves(pairs, lambda half: self.cross_listed(*narrowed_to(tile, half), workers))
            )

        xs = _lay_out_all(tile.x, workers)
        ys = xs if tile.is_symmetric else _lay_out_all(tile.y, workers)
        terms = workers.map(lambda pair, own: _cross(xs[pair[0]], ys[pair[1]], own), pairs)
        return np.reshape(list(terms), (-1, 2)).T


class PermutedExpansion(PermutedRoute):
    def seconds(self, job: Job) -> float:
        seconds = costs.PERMUTED_EXPANSION + costs.PERMUTED_EXPANSION_ROW * job.rows
        return seconds if job.is_between_scalars(GAUSSIAN) else math.inf

    def prepare(self, x: Variable, y: Variable, workers: Workers) -> Permuted:
        a, b = (_lay_out(side, *summarise_scalar(side, False)) for side in (x, y))

        def moved(order: Indices) -> _LaidOut:
            axis = b.axis and b.axis._replace(places=b.axis.places[order])
            return _LaidOut(b.variable.take(order), b.summary, axis)

        return lambda orders, own: np.array([_cross(a, moved(order), own)[0] for order in orders])


def _lay_out_all(batch: Batch, workers: Workers) -> list[_LaidOut]:
    def lay_out(at: int, _: Workers) -> _LaidOut:
        (variable,), nodes = batch.take([at]).variables(), batch.nodes[at]
        nodes = summarise_scalar(variable, False)[1] if nodes is None else nodes
        return _lay_out(variable, batch.summaries[at], nodes)

    return list(workers.map(lay_out, range(batch.size)))


def _lay_out(variable: Variable, summary: Summary, nodes: Matrix) -> _LaidOut:
    variable = variable.at_scale(summary["scale"])
    axis = expansion.lay_out(variable.data, variable.scale, nodes) if summary["norm"] else None
    return _LaidOut(variable, summary, axis)


def _cross(x: _LaidOut, y: _LaidOut, workers: Workers) -> tuple[float, float]:
    """Expand, but for the two kinds of pair on which that would lose digits."""
    if not (x.axis and y.axis):
        return 0.0, 0.0
    norms, identity = x.summary["norm"] * y.summary["norm"], identity_part(x.summary, y.summary)
    if norms <= 1e-3 * identity:  # very narrow bandwidths: <A₀, B₀> is the rounding of <A, B>
        require_direct(x.variable, y.variable, False, workers)
        a, b, cross = centre_and_cross(x.variable, y.variable, workers)
        return cross, float((a.diagonal * b.diagonal).sum())
    if norms <= 1e-8 * x.variable.rows**2:  # nearly all entries are alike, so centring cancels
        left, right = (batch_of(side.variable, workers) for side in (x, y))
        if left.factors.exist and right.factors.exist:
            terms = FeatureTile().cross_tile(Tile(left, right, with_diagonals=True), workers)
            return terms.item(0), terms.item(1)
    whole, diagonals = expansion.centred_cross(x.axis, y.axis, workers)
    return whole - identity, diagonals
