"""Gaussian scalars on many rows, by the expansion."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...runtime.workers import Workers
from .. import costs
from ..batch import batch_of, with_nodes
from ..gram.direct import centre_and_cross
from ..jit.compiler import IndexMatrix, Indices, Matrix
from ..scalar import expansion
from ..scalar.boxes import POLYNOMIALS, Axis, axis_of, lay_out
from ..scalar.gaussian import MEASURES, Scalars, Summarised, summarise_scalar, summarise_scalars
from ..summaries import Summary, identity_part
from ..variable import GAUSSIAN, Form, Variable
from .featured import FeatureTile
from .halves import cross_by_halves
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
    in_halves,
    narrowed_to,
)
from .whole import require_direct

_CELLS = 1 << 22  # laid out at once, unless the variables are few
_FEW_VARIABLES, _MOST_CELLS = 32, 1 << 25
_NARROW = 1e-3  # under such narrow bandwidths <A₀, B₀> is the rounding of <A, B>
_FLAT = 1e-8  # nearly all entries are then alike, so centring cancels
_SHORT_ROWS = 10_000  # a pair alone with more is worth sharing between threads
_UNBROKEN_ROWS = 1 << 20  # a pair with more takes too long for one step


class _LaidOut(NamedTuple):
    variable: Variable
    summary: Summary
    axis: Axis


class Expansion(ScalarsRoute):
    def seconds(self, job: Job) -> float:
        each = 2 * costs.LAY_OUT + costs.expanded_pair(job.rows, job.x.nodes, job.y.nodes)
        return costs.EXPANSION + job.pairs * each if job.is_between_scalars(GAUSSIAN) else math.inf

    def cross_scalars(self, scalars: Scalars, for_pvalues: bool, workers: Workers) -> Crossed:
        summarised = summarise_scalars(scalars, MEASURES + for_pvalues)
        pairs = adjacent_pairs(len(scalars.values))
        return Crossed(summarised.summaries, _cross_all(scalars.values, summarised, pairs, workers))


class LongExpansion(AloneRoute):
    """The same, with threads inside each pair."""

    def seconds(self, job: Job) -> float:
        return Expansion().seconds(job) * (0.9 if job.rows > _SHORT_ROWS else 1.1)

    def cross_one(self, x: Variable, y: Variable, for_pvalues: bool, workers: Workers) -> OnePair:
        seconds = costs.SCALAR_SUMMARY_ROW * x.rows
        a, b = workers.map(lambda side, _: _lay_out(side, for_pvalues), (x, y), seconds)
        return a.summary, b.summary, *_cross(a, b, workers)


class SharedExpansion(SharedRoute):
    def seconds(self, job: Job) -> float:
        seconds = (job.x.size + job.y.size) * (costs.LAY_OUT + costs.LAY_OUT_ROW * job.rows)
        by_halves = (
            costs.featuring(job.rows, a.nodes) * a.size
            + job.pairs * costs.half_pair(job.rows, b.nodes, a.nodes)
            for a, b in ((job.x, job.y), (job.y, job.x))
        )
        whole = job.pairs * costs.expanded_pair(job.rows, job.x.nodes, job.y.nodes)
        seconds += min(whole, *by_halves)
        return seconds if job.is_between_scalars(GAUSSIAN) else math.inf

    def cross_selected(self, tile: Tile, pairs: IndexMatrix, workers: Workers) -> Matrix:
        x, y = tile[:2]
        room = min(max(_CELLS, _FEW_VARIABLES * x.rows), _MOST_CELLS)
        if len(pairs) > 1 and (x.size + y.size) * x.rows > room:
            out = in_halves(pairs, lambda at: self.cross_selected(*narrowed_to(tile, at), workers))
            return np.asarray(out)
        sides = (x,) if tile.is_symmetric else (x, y)
        values = np.concatenate([side.read() for side in sides])
        summarised = with_nodes(sides)
        pairs = pairs + np.array([0, len(values) - y.size])
        return _cross_all(values, summarised, pairs, workers, by_halves=not tile.with_diagonals).T


class PermutedExpansion(PermutedRoute):
    def seconds(self, job: Job) -> float:
        seconds = costs.PERMUTED_EXPANSION + costs.PERMUTED_EXPANSION_ROW * job.rows
        return seconds if job.is_between_scalars(GAUSSIAN) else math.inf

    def prepare(self, x: Variable, y: Variable, workers: Workers) -> Permuted:
        a, b = (_lay_out(side, False) for side in (x, y))

        def moved(order: Indices) -> _LaidOut:
            axis = b.axis._replace(places=b.axis.places[order])
            return _LaidOut(b.variable.take(order), b.summary, axis)

        return lambda orders, workers: np.array(
            [_cross(a, moved(order), workers)[0] for order in orders]
        )


def can_expand(norms: Any, identity: Any, rows: Any) -> Any:
    """Say which pairs keep their digits, from ‖A₀‖‖B₀‖ and their `identity_part`."""
    return (norms > _NARROW * identity) & (norms > _FLAT * rows**2)


def _lay_out(variable: Variable, for_pvalues: bool) -> _LaidOut:
    summarised = summarise_scalar(variable, for_pvalues)
    axis, summary = axis_of(lay_out(variable.data[None], *summarised), 0), summarised.summaries[0]
    return _LaidOut(variable.at_scale(summary["scale"]), summary, axis)


def _cross_all(
    values: Matrix,
    summarised: Summarised,
    pairs: IndexMatrix,
    workers: Workers,
    by_halves: bool = False,
) -> Matrix:
    """Return [pair, term], for rows of `values`. Going `by_halves` leaves out some diagonals."""
    axes, summaries = lay_out(values, *summarised), summarised.summaries
    x, y = summaries[pairs[:, 0]], summaries[pairs[:, 1]]
    norms, identity = x["norm"] * y["norm"], identity_part(x, y)
    is_plain = can_expand(norms, identity, x["rows"])
    if len(axes.masses) > expansion.STRIP_BLOCKS or values.shape[1] > _UNBROKEN_ROWS:
        is_plain &= np.diff(axes.starts)[pairs].min(axis=1) <= expansion.STRIP_BLOCKS
        is_plain &= x["rows"] <= _UNBROKEN_ROWS

    out, is_open = np.zeros(pairs.shape), norms > 0
    if by_halves:
        at = np.flatnonzero(is_plain)
        done, wholes = cross_by_halves(values, summarised, axes, pairs[at], workers)
        out[at[done], 0] = wholes - identity[at[done]]
        is_plain[at[done]] = is_open[at[done]] = False
    plain = pairs[is_plain]
    terms = np.empty(plain.shape)
    workers.split(
        lambda span: expansion.cross_pairs(axes, plain[span], POLYNOMIALS, terms[span]),
        len(plain),
        costs.expanded_pair(values.shape[1], 100, 100),
    )
    terms[:, 0] -= identity[is_plain]
    out[is_plain] = terms

    def laid_out(v: int) -> _LaidOut:
        variable = Variable(Form(GAUSSIAN), values[v, : axes.rows[v]], summaries["scale"][v])
        return _LaidOut(variable, summaries[v], axis_of(axes, v))

    if len(plain) < len(pairs):
        rest = np.flatnonzero(is_open & ~is_plain)
        crossed = workers.map(
            lambda at, workers: _cross(laid_out(at[0]), laid_out(at[1]), workers), pairs[rest]
        )
        out[rest] = np.reshape(list(crossed), (-1, 2))
    return out


def _cross(x: _LaidOut, y: _LaidOut, workers: Workers) -> tuple[float, float]:
    """Expand, but for the two kinds of pair on which that would lose digits."""
    norms, identity = x.summary["norm"] * y.summary["norm"], identity_part(x.summary, y.summary)
    if not norms:
        return 0.0, 0.0
    if norms <= _NARROW * identity:
        require_direct(x.variable, y.variable, False, workers)
        a, b, cross = centre_and_cross(x.variable, y.variable, workers)
        return cross, float((a.diagonal * b.diagonal).sum())
    if norms <= _FLAT * x.variable.rows**2:
        left, right = (batch_of([side.variable], workers) for side in (x, y))
        if left.maps.are_accurate and right.maps.are_accurate:
            terms = FeatureTile().cross_tile(Tile(left, right, with_diagonals=True), workers)
            return terms.item(0), terms.item(1)
    whole, diagonals = expansion.centred_cross(x.axis, y.axis, workers)
    return whole - identity, diagonals
