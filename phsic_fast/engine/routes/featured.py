"""<A, B> = ‖FᵀG‖², for scalars with few features."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...runtime.workers import Workers
from .. import costs
from ..batch import Batch, batch_of
from ..devices.device import Array
from ..features.maps import EXACT
from ..features.permuted import cross_permuted
from ..features.sheets import BAND_FEATURES, Sheets, complete_terms, cut_by_rank
from ..jit.compiler import Matrix, Stack
from ..jit.simd import LANES, aligned_zeros, round_up
from ..products import matrix
from ..summaries import identity_part
from ..variable import GAUSSIAN, Variable
from .route import Job, Permuted, PermutedRoute, SharedRoute, Tile

MAX_PERMUTED_ROWS = 100_000  # keeps stored features under 100 MB a side


class IntegerTile(SharedRoute):
    def seconds(self, job: Job) -> float:
        is_allowed = job.tolerance >= matrix.TOLERANCE and job.is_between_scalars(GAUSSIAN)
        if job.x.features is None or job.y.features is None or not is_allowed:
            return math.inf
        products = costs.MATRIX_SHARE * job.device.discount * job.x.features * job.y.features
        making = 2 * job.rows * costs.ROUNDING_ROW * (job.x.size + job.y.size)
        return float(making + products * costs.integer_product(job.rows / 4))

    def cross_tile(self, tile: Tile, workers: Workers) -> Array:
        cross = matrix.cross_matrix(tile.x, tile.y, tile.is_symmetric, tile.device, workers)
        return cross[None]


class FeatureTile(SharedRoute):
    def seconds(self, job: Job) -> float:
        is_rough = max(job.x.tolerance, job.y.tolerance) > EXACT.tolerance
        if job.x.features is None or job.y.features is None or is_rough:
            return math.inf
        products = costs.STAIRCASE_MULTIPLY * job.x.features * job.y.features
        products *= 1 + (max(job.x.size, job.y.size) < BAND_FEATURES)  # the steps are then coarse
        making = job.rows * costs.FEATURES_ROW * (job.x.size + job.y.size)
        return making + (job.rows + 30) * products * job.device.discount

    def cross_tile(self, tile: Tile, workers: Workers) -> Stack:
        def cross(x: Sheets, y: Sheets) -> list[Matrix]:
            squares, *diagonals = complete_terms(
                x, y, tile.term_tolerance, tile.with_diagonals, workers
            )
            squares -= identity_part(x.batch.summaries[:, None], y.batch.summaries)
            return [squares, *diagonals]

        return cross_in_sheets(tile, [0, 1][: 1 + tile.with_diagonals], cross)


def cross_in_sheets(tile: Tile, mirror: list[int], cross: Callable[[Sheets, Sheets], Any]) -> Stack:
    """Cut each side into variables of like ranks, and cross every two cuts.

    `mirror` says which term each becomes when x and y change places.
    """
    device = tile.device
    out, acrosses = np.zeros((len(mirror), tile.x.size, tile.y.size)), cut_by_rank(tile.y, device)
    for place, down in enumerate(cut_by_rank(tile.x, device)):
        x = Sheets(tile.x.take(down), device)
        for across in acrosses[place * tile.is_symmetric :]:
            y = (
                x
                if tile.is_symmetric and across[0] == down[0]
                else Sheets(tile.y.take(across), device)
            )
            terms = out[:, down[:, None], across] = np.array(cross(x, y))
            if tile.is_symmetric:
                out[:, across[:, None], down] = terms[mirror].mT
    return out


class PermutedFeatures(PermutedRoute):
    def seconds(self, job: Job) -> float:
        if job.x.features is None or job.y.features is None:
            return math.inf
        products = (job.x.features + LANES) * (job.y.features + LANES)
        return costs.PERMUTED_MULTIPLY * job.rows * products

    def prepare(self, x: Variable, y: Variable, workers: Workers) -> Permuted:
        a, b = batch_of([x], workers), batch_of([y], workers)
        f, g = _features(a), _features(b)
        traces = identity_part(a.summaries, b.summaries)
        return lambda orders, _: cross_permuted(f, g, orders) - traces


def _features(batch: Batch) -> Matrix:
    """Return those of a batch of one, as [row, feature]."""
    width = round_up(max(int(batch.maps.ranks[0]), 1))
    features = aligned_zeros((batch.rows, width))
    features[:] = batch.maps.stacked_features(batch.read(), batch.summaries, width)[:, 0].T
    return features
