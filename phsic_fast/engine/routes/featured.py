"""<A, B> = ‖FᵀG‖², for scalars with few features."""

import math
from typing import Any

import numpy as np

from ...runtime.workers import Workers, spans
from .. import costs
from ..batch import Batch, batch_of
from ..features.factors import fill_features
from ..features.products import add_pair_products, add_tile_product, block_squares, cross_permuted
from ..gram.triangles import add_transposed_product
from ..jit.compiler import IndexMatrix, Indices, Matrix, Stack
from ..jit.simd import LANES, aligned_zeros, round_up
from ..variable import LINEAR, Variable
from .route import (
    Job,
    Permuted,
    PermutedRoute,
    SharedRoute,
    Tile,
    cross_in_parts,
    cut_evenly,
    identity_part,
    in_halves,
    narrowed_to,
)

MAX_PERMUTED_ROWS = 100_000  # keeps stored features under 100 MB a side
_DEPTH = 512  # rows multiplied at once
_FEATURES = 1536  # a side: 19 MB of product
_LISTED_CELLS = 1 << 21  # of products held for listed pairs
_LISTED_FEATURES = 1 << 14


class FeatureTile(SharedRoute):
    def seconds(self, job: Job) -> float:
        if job.x.features is None or job.y.features is None:
            return math.inf
        products = job.x.features * job.y.features
        return costs.feature_tile(job.rows, job.x.size + job.y.size, products, costs.MULTIPLY)

    def cross_tile(self, tile: Tile, workers: Workers) -> Stack:
        def cross(part: Tile) -> list[Matrix]:
            left, right = (_Layout(side, side.factors.ranks) for side in (part.x, part.y))
            product = _multiply(left, right, part.is_symmetric, workers)
            squares = block_squares(product, left.starts, right.starts)
            squares -= identity_part(part.x.summaries[:, None], part.y.summaries)
            return [squares, _diagonals(part, workers)] if part.with_diagonals else [squares]

        return cross_in_parts(tile, lambda side: cut_evenly(side.factors.ranks, _FEATURES), cross)


class FeatureList(SharedRoute):
    def seconds(self, job: Job) -> float:
        if job.listed_products is None:
            return math.inf
        making = costs.LISTED_FEATURES_ROW * (job.x.size + job.y.size)
        return job.rows * (costs.LISTED_MULTIPLY * job.listed_products + making)

    def cross_listed(self, tile: Tile, pairs: IndexMatrix, workers: Workers) -> Matrix:
        identity = identity_part(tile.x.summaries[pairs[:, 0]], tile.y.summaries[pairs[:, 1]])
        return np.asarray(listed_squares(tile, pairs, None, workers) - identity)[None]


class PermutedFeatures(PermutedRoute):
    def seconds(self, job: Job) -> float:
        if job.x.features is None or job.y.features is None:
            return math.inf
        products = (job.x.features + LANES) * (job.y.features + LANES)
        return costs.PERMUTED_MULTIPLY * job.rows * products

    def prepare(self, x: Variable, y: Variable, workers: Workers) -> Permuted:
        a, b = batch_of(x, workers), batch_of(y, workers)
        f, g = (np.hstack(list(_Layout(own, own.factors.ranks).panels())) for own in (a, b))
        traces = identity_part(a.summaries, b.summaries)
        return lambda orders, _: cross_permuted(f, g, orders) - traces


def listed_squares(tile: Tile, pairs: IndexMatrix, max_rank: int | None, workers: Workers) -> Any:
    """Return ‖FᵀG‖² for listed pairs, on at most `max_rank` features."""
    tile, pairs = narrowed_to(tile, pairs)
    ranks = [side.factors.ranks.clip(0, max_rank) for side in (tile.x, tile.y)]
    widths = [-(-own // LANES) * LANES for own in ranks]
    cells = int(widths[0][pairs[:, 0]] @ widths[1][pairs[:, 1]])
    if len(pairs) > 1 and (cells > _LISTED_CELLS or sum(map(sum, widths)) > _LISTED_FEATURES):
        return in_halves(pairs, lambda half: listed_squares(tile, half, max_rank, workers))

    left, right = map(_Layout, (tile.x, tile.y), ranks, widths)
    starts = left.starts // LANES, right.starts // LANES
    products, squares = np.zeros(cells), np.empty(len(pairs))
    a = b = None
    for rows in spans(tile.x.rows, _DEPTH // 4):
        workers.check()
        a, b = left.panels(rows, a), right.panels(rows, b)
        add_pair_products(a, b, *starts, pairs, products, squares)
    return squares


class _Layout:
    """The first `ranks` features of each variable of a batch, side by side."""

    def __init__(self, batch: Batch, ranks: Indices, widths: Indices | None = None) -> None:
        self.batch, self.ranks = batch, ranks
        self.starts = np.concatenate([[0], (ranks if widths is None else widths).cumsum()])
        self.width = round_up(int(self.starts[-1]))

    def panels(self, rows: slice | None = None, spent: Stack | None = None) -> Stack:
        """Return [panel, sample, lane]. Fresh memory is slow, so `spent` panels are used again."""
        values = self.batch.read(rows)
        if spent is None or spent.shape[1] < values.shape[1]:
            spent = aligned_zeros((self.width // LANES, values.shape[1], LANES))
        panels = spent
        panels[:, values.shape[1] :] = 0.0
        if self.batch.form.code == LINEAR:
            panel, lane = np.divmod(self.starts[:-1], LANES)
            panels[panel, :, lane] = values
        else:
            fill_features(
                values, self.batch.summaries, self.batch.factors, self.ranks, self.starts, panels
            )
        return panels


def _multiply(left: _Layout, right: _Layout, is_symmetric: bool, workers: Workers) -> Matrix:
    def multiply(chunks: list[slice], workers: Workers) -> Matrix:
        product = np.zeros((left.width, right.width))
        for rows in chunks:
            workers.check()
            a = left.panels(rows)
            add_tile_product(product, a, a if is_symmetric else right.panels(rows), is_symmetric)
        return product

    chunks = spans(left.batch.rows, _DEPTH)
    parts = workers.map(multiply, [chunks[span] for span in spans(len(chunks), 32)])
    product = next(parts)
    for part in parts:
        product += part
    return product


def _diagonals(tile: Tile, workers: Workers) -> Matrix:
    """Return diag A₀ · diag B₀."""

    def diagonal(layout: _Layout, rows: slice) -> Matrix:
        batch, panels = layout.batch, layout.panels(rows)
        squares = np.square(panels).transpose(1, 0, 2).reshape(panels.shape[1], -1)
        padded = np.zeros((len(squares), round_up(batch.size)))
        padded[:, : batch.size] = np.add.reduceat(squares, layout.starts[:-1], axis=1)
        padded[:, : batch.size] -= batch.summaries["trace"] / batch.rows
        return padded

    left, right = (
        _Layout(side, side.factors.ranks, side.factors.ranks.clip(1)) for side in (tile.x, tile.y)
    )
    out = np.zeros((round_up(tile.x.size), round_up(tile.y.size)))
    for rows in spans(tile.x.rows, max(64, 2**18 // (left.width + right.width))):
        workers.check()
        add_transposed_product(out, diagonal(left, rows), diagonal(right, rows))
    return out[: tile.x.size, : tile.y.size]
