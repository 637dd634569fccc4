"""Rows of several columns, laid out so that a tile of their distances is one SIMD loop."""

from typing import NamedTuple

import numpy as np

from ...runtime.workers import Workers, spans
from .. import costs
from ..jit.compiler import Matrix, Stack, Vector, helper, kernel
from ..jit.lanes import WIDTH, load, store
from ..jit.simd import (
    LANES,
    add_wide_product,
    aligned_zeros,
    round_up,
    set_squared_distances,
    set_wide_product,
)
from .columns import middles

TILE = 64

_PRODUCT_FROM_COLUMNS = 16
_TRUSTED_SHARE = 1e-3  # of two rows' squared lengths: a product then keeps 12 digits or more
KEPT_FROM_COLUMNS, _KEPT_ENTRIES = 64, 1 << 25  # or as many as twice the data
_DEPTH, _SIDE = 128, 6  # the columns and the tiles of a block, which stays in the second cache


class Points(NamedTuple):
    """With `lengths`, a distance is ‖x‖² + ‖y‖² − 2x·y, half the arithmetic of the differences.

    That cancels for close rows, whose distances are redone from `rows`.
    """

    rows: Matrix
    panels: Stack  # [row // LANES, column, row % LANES]
    lengths: Vector  # squared, about the origin of the panels
    kept: Stack  # in place of panels, the finished tiles of the lower triangle


_NO_STACK = np.empty((0, 0, 0))
NO_POINTS = Points(np.empty((0, 0)), _NO_STACK, np.empty(0), _NO_STACK)


def lay_out_points(rows: Matrix, workers: Workers, *, for_distances: bool = True) -> Points:
    (m, columns), points = rows.shape, NO_POINTS._replace(rows=rows)
    if columns >= _PRODUCT_FROM_COLUMNS:
        origin = middles(rows) if for_distances else np.zeros(columns)
        is_kept = columns >= KEPT_FROM_COLUMNS and m * m / 2 <= max(_KEPT_ENTRIES, 2 * rows.size)
        layers, lengths = _to_panels(rows, origin, _DEPTH if is_kept else columns)
        if lengths.max() < 1e300:
            points = points._replace(lengths=lengths[: lengths.size * for_distances])
            return _keep(points, layers, workers) if is_kept else points._replace(panels=layers[0])
    return points._replace(panels=plain_panels(rows))


def plain_panels(rows: Matrix) -> Stack:
    return _to_panels(rows, np.zeros(rows.shape[1]), rows.shape[1])[0][0]


def _to_panels(rows: Matrix, origin: Vector, depth: int) -> tuple[list[Stack], Vector]:
    """Return the panels of each `depth` columns, and the rows' squared lengths."""
    height, layers = round_up(len(rows), TILE), []
    room, lengths = aligned_zeros((height * len(origin),)), np.zeros(height)
    for span in spans(len(origin), depth):
        layers.append(
            room[height * span.start : height * span.stop].reshape(height // LANES, -1, LANES)
        )
        _fill_panels(rows, origin, span.start, layers[-1], lengths)
    return layers, lengths


@kernel
def _fill_panels(rows: Matrix, origin: Vector, first: int, panels: Stack, lengths: Vector) -> None:
    origin = origin[first:]
    for i in range(len(rows)):
        row, panel, lane, length = rows[i][first:], panels[i // LANES], i & (LANES - 1), 0.0
        for column in range(len(panel)):
            panel[column, lane] = row[column] - origin[column]
        for column in range(len(panel)):
            length += (row[column] - origin[column]) * (row[column] - origin[column])
        lengths[i] += length


def _keep(points: Points, layers: list[Stack], workers: Workers) -> Points:
    """With many columns, a tile is far dearer to make again than to fetch."""
    count = len(layers[0]) * LANES // TILE
    kept, cuts = aligned_zeros((count * (count + 1) // 2, TILE, TILE)), spans(count, _SIDE)
    points = points._replace(kept=kept)

    def multiply(block: tuple[slice, slice], workers: Workers) -> None:
        down, across = block
        for layer in layers:
            workers.check()
            ends = down.start, down.stop, across.start, across.stop
            _add_products(points, layer, *ends, layer is layers[-1])

    tasks = [(down, across) for at, down in enumerate(cuts) for across in cuts[: at + 1]]
    list(workers.map(multiply, tasks, costs.MULTIPLY * kept.size * points.rows.shape[1]))
    return points


@kernel
def _add_products(
    points: Points, panels: Stack, top: int, bottom: int, left: int, right: int, is_last: bool
) -> None:
    """The block's sides count tiles."""
    for i in range(top, bottom):
        height = tile_height(len(points.rows), i * TILE)
        for j in range(left, min(right, i + 1)):
            tile = points.kept[place_of(i * TILE, j * TILE)][:height]
            a, b = panels[i * (TILE // LANES) :], panels[j * (TILE // LANES) :]
            add_wide_product(tile, a, b, panels.shape[1])
            if is_last and points.lengths.size:
                _to_distances(points, i * TILE, j * TILE, tile)


@helper
def tile_height(rows: int, top: int) -> int:
    return min(TILE, (rows - top + LANES - 1) // LANES * LANES)


@helper
def fill_products(points: Points, top: int, left: int, tile: Matrix) -> None:
    """Or fetch what is kept."""
    if points.kept.size:
        kept = points.kept[place_of(top, left)]
        for at in range(0, tile.size, WIDTH):
            store(tile, at, load(kept, at))
    else:
        panels = points.panels
        set_wide_product(tile, panels[top // LANES :], panels[left // LANES :], panels.shape[1])


@helper
def fill_squared_distances(points: Points, top: int, left: int, tile: Matrix) -> None:
    """Only those below the diagonal need be right."""
    panels = points.panels
    if not points.lengths.size:
        a, b = panels[top // LANES :], panels[left // LANES :]
        set_squared_distances(tile, a, b, panels.shape[1])
        return
    fill_products(points, top, left, tile)
    if not points.kept.size:
        _to_distances(points, top, left, tile)


@helper
def place_of(i: int, j: int) -> int:
    """Say which kept tile has an entry."""
    return i // TILE * (i // TILE + 1) // 2 + j // TILE


@helper
def _to_distances(points: Points, top: int, left: int, tile: Matrix) -> None:
    others = points.lengths[left:]
    for i in range(len(tile)):
        line, own, close = tile[i], points.lengths[top + i], 0
        for j in range(TILE):
            square = line[j] = own + others[j] - 2 * line[j]
            close += square < _TRUSTED_SHARE * (own + others[j])
        for j in range(min(TILE, top + i - left) if close else 0):
            if line[j] < _TRUSTED_SHARE * (own + others[j]):
                line[j] = _squared_distance(points.rows[top + i], points.rows[left + j])


@helper
def _squared_distance(a: Vector, b: Vector) -> float:
    total = 0.0
    for column in range(a.size):
        total += (a[column] - b[column]) * (a[column] - b[column])
    return total


def sample_squared_distances(points: Points, count: int) -> Vector:
    out = np.empty(count)
    _sample(points, out)
    return out


@kernel
def _sample(points: Points, out: Vector) -> None:
    m, state = len(points.rows), np.uint64(1)
    for k in range(out.size):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        i, j = int(k / out.size * m), int(np.int64(state >> np.uint64(33))) * (m - 1) >> 31
        i, j = (i, j) if j < i else (j + 1, i)
        if points.kept.size:
            out[k] = points.kept[place_of(i, j), i % TILE, j % TILE]
        else:
            out[k] = _squared_distance(points.rows[i], points.rows[j])
