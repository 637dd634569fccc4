"""Any kernel, from every entry of both Gram matrices."""

import itertools
import math

import numpy as np

from ...runtime.limits import require_quadratic
from ...runtime.workers import Workers, spans
from .. import costs
from ..gram import direct, stored, triangles
from ..gram.permuted import cross_block
from ..gram.points import TILE
from ..gram.tiles import blocks
from ..jit.compiler import IndexMatrix, Stack, Vector
from ..scalar.gaussian import summarise_scalar
from ..summaries import Summary
from ..summarise import summarise_centred, summarise_if_quick
from ..variable import GAUSSIAN, Variable
from .route import AloneRoute, Crossed, Job, OnePair, Permuted, PermutedRoute, SharedRoute, Tile


class Stored(AloneRoute):
    def seconds(self, job: Job) -> float:
        applies = job.rows <= stored.MAX_ROWS and job.x.form.profile and job.y.form.profile
        return costs.STORED_ENTRY * job.rows**2 if applies else math.inf

    def cross_pair(self, x: Variable, y: Variable, for_pvalues: bool, workers: Workers) -> Crossed:
        # A scalar has the summary that it would have in a screen.
        own = [for_pvalues and not side.is_scalar(GAUSSIAN) for side in (x, y)]
        crossed = Crossed(*stored.cross_stored((x, y), own, workers))
        for at, side in enumerate((x, y)):
            if for_pvalues and not own[at]:
                crossed.summaries[at] = summarise_scalar(side, True).summaries[0]
        return crossed


class Direct(AloneRoute):
    def seconds(self, job: Job) -> float:
        return costs.DIRECT + 2 * costs.tile_entry(job.x.columns + job.y.columns) * job.rows**2

    def cross_one(self, x: Variable, y: Variable, for_pvalues: bool, workers: Workers) -> OnePair:
        seconds = require_direct(x, y, for_pvalues, workers)
        quick = [summarise_if_quick(side, for_pvalues, workers) for side in (x, y)]
        sides = [
            v if s is None else v.at_scale(s["scale"]) for v, s in zip((x, y), quick, strict=True)
        ]
        a, b, cross = direct.centre_and_cross(sides[0], sides[1], workers)

        def summarise(side: int, workers: Workers) -> Summary:
            if quick[side] is not None:
                return quick[side]
            return summarise_centred(sides[side], (a, b)[side], for_pvalues, workers)

        of_x, of_y = workers.both(summarise, (0, 1), seconds * all(s is None for s in quick))
        return of_x, of_y, cross, float((a.diagonal * b.diagonal).sum())


def require_direct(x: Variable, y: Variable, for_pvalues: bool, workers: Workers) -> float:
    """Refuse passes that would take too long; return the seconds of those for p-values."""
    columns = x.columns + y.columns
    summaries = for_pvalues * 8 * costs.subspace_entry(columns)
    require_quadratic(x.rows, summaries + 4 * costs.tile_entry(columns), workers)
    return summaries * x.rows**2 / 2


class PermutedDirect(PermutedRoute):
    def seconds(self, job: Job) -> float:
        return costs.tile_entry(job.y.columns) * (job.rows + TILE) * job.rows / 2

    def prepare(self, x: Variable, y: Variable, workers: Workers) -> Permuted:
        require_direct(x, y, False, workers)
        a, b, _ = direct.centre_and_cross(x, y, workers)
        tasks = blocks(x.rows, costs.tile_entry(x.columns + y.columns))

        def cross(orders: IndexMatrix, workers: Workers) -> Vector:
            parts = workers.map(lambda at, _: cross_block(a.gram, b.gram, at, orders), tasks)
            return sum(parts, np.einsum("pi,i->p", b.diagonal[orders], a.diagonal))

        return cross


class Triangles(SharedRoute):
    def seconds(self, job: Job) -> float:
        return triangles.seconds(job.rows, job.x.size, job.y.size)

    def cross_tile(self, tile: Tile, workers: Workers) -> Stack:
        out = np.zeros((1 + tile.with_diagonals, tile.x.size, tile.y.size))
        for down, across in itertools.product(_even_cuts(tile.x.size), _even_cuts(tile.y.size)):
            if not (tile.is_symmetric and across.start < down.start):
                a, b = tile.x.take(down), tile.y.take(across)
                same, x = tile.is_symmetric and across == down, triangles.side(a)
                y = x if same else triangles.side(b)
                terms = triangles.cross(x, y, same, tile.with_diagonals, workers)
                out[:, down, across] = [term[: a.size, : b.size] for term in terms]
        return out


def _even_cuts(count: int) -> list[slice]:
    return spans(count, math.ceil(count / math.ceil(count / triangles.MAX_COLUMNS)))
