"""What p-values need from any Gram matrix, in four more passes over its tiles.

Sums of entries are exact. Subspace iteration (Halko, Martinsson and Tropp 2011) finds the leading
eigenvalues and their part of tr A₀³. The rest has an exact norm, and random probes tell its typical
eigenvalue (Hutchinson 1990).
"""

import math

import numpy as np

from ...runtime.workers import Workers
from .. import costs
from ..jit.compiler import Matrix, Vector, kernel
from ..jit.simd import add_product, round_up
from ..jit.vectors import add_multiple, dot
from ..summaries import LEADING, Summary, call_normalise
from .direct import Centred
from .points import TILE
from .tiles import Block, Gram, blocks, fill_tile, tile_height

_EXACT_ROWS = TILE  # up to here, multiplying by the identity is cheaper than iterating
_BASIS, _PROBES = 23, 9  # with the diagonal, and together, they fill whole vectors


def add_invariants(centred: Centred, summary: Summary, workers: Workers) -> None:
    m, d = centred.gram.rows, centred.diagonal
    if m <= _EXACT_ROWS:
        matrix, row_squares, cubes = _multiply(centred, np.eye(m), workers)
        eigenvalues = np.linalg.eigvalsh(matrix)
        # The eigenvalue 0 of the constant vector belongs to neither A nor A₀.
        eigenvalues = np.delete(eigenvalues, np.abs(eigenvalues).argmin())
        trace_cubed, against_diagonal = float((eigenvalues**3).sum()), matrix @ d
    else:
        # Dealing the random numbers out by rank makes the result independent of row order.
        random = np.empty((_BASIS + _PROBES, m))
        random[:, np.argsort(d, kind="stable")] = np.random.default_rng(0).random(random.shape)
        random -= random.mean(axis=1, keepdims=True)
        product, row_squares, cubes = _multiply(centred, np.vstack([random[:_BASIS], d]), workers)
        against_diagonal = product[-1]
        eigenvalues, trace_cubed = _iterate(centred, product[:_BASIS], random[_BASIS:], workers)

    summary["diagonal_squares"] = (d * d).sum()
    summary["trace_cubed"] = trace_cubed
    summary["diagonal_cubes"] = (d * d * d).sum()
    summary["entry_cubes"] = 2 * cubes + summary["diagonal_cubes"]
    summary["diagonal_rows"] = (d * (row_squares + d * d)).sum()
    summary["diagonal_form"] = (d * against_diagonal).sum()
    leading = eigenvalues[::-1][:LEADING] + centred.trace / (m - 1)
    summary["spectrum"][: len(leading)] = leading
    call_normalise(summary)


def _iterate(
    centred: Centred, basis: Matrix, probes: Matrix, workers: Workers
) -> tuple[Vector, float]:
    _orthonormalise(basis)
    vectors = np.concatenate([_multiply(centred, basis, workers)[0], probes])
    _orthonormalise(vectors)
    once = _multiply(centred, vectors, workers)[0]
    twice = _multiply(centred, once, workers)[0]
    squares, cubes = (once * once).sum(axis=1), (once * twice).sum(axis=1)
    rest = max(centred.squared_norm - squares[:_BASIS].sum(), 0.0)
    typical = cubes[_BASIS:].sum() / max(squares[_BASIS:].sum(), 1e-30 * centred.squared_norm)
    used = vectors[:_BASIS].any(axis=1)
    projected = np.einsum("im,jm->ij", vectors[:_BASIS][used], once[:_BASIS][used])
    return np.linalg.eigvalsh(projected), float(cubes[:_BASIS].sum() + rest * typical)


def _multiply(centred: Centred, vectors: Matrix, workers: Workers) -> tuple[Matrix, Vector, float]:
    """Return `vectors`·A₀, with A₀'s squares by row and its cubes, both off the diagonal."""
    count, m = vectors.shape
    columns = np.zeros((round_up(m, TILE), round_up(count)))
    columns[:m, :count] = vectors.T

    def multiply(block: Block, _: Workers) -> tuple[Block, Matrix, Matrix, Matrix, float]:
        side = round_up(block.right - block.left, TILE)
        down, across = np.zeros((2, side, columns.shape[1]))
        squares = np.zeros((2, side))
        cubes = _multiply_block(centred.gram, block, columns, down, across, squares)
        return block, down, across, squares, cubes

    product, row_squares, all_cubes = columns[:m] * centred.diagonal[:, None], np.zeros(m), 0.0
    seconds = costs.subspace_entry(centred.gram.columns)
    for block, down, across, squares, cubes in workers.map(
        multiply, blocks(m, seconds), seconds * m * m / 2
    ):
        height, width = block.bottom - block.top, block.right - block.left
        product[block.top : block.bottom] += down[:height]
        product[block.left : block.right] += across[:width]
        row_squares[block.top : block.bottom] += squares[0, :height]
        row_squares[block.left : block.right] += squares[1, :width]
        all_cubes += cubes
    return product[:, :count].T.copy(), row_squares, all_cubes


@kernel
def _multiply_block(
    gram: Gram, block: Block, columns: Matrix, down: Matrix, across: Matrix, squares: Matrix
) -> float:
    buffer = np.empty((TILE, TILE), np.float64)
    cubes = 0.0
    for top in range(block.top, block.bottom, TILE):
        tile = buffer[: tile_height(gram.rows, top)]
        for left in range(block.left, min(block.right, top + 1), TILE):
            fill_tile(gram, top, left, tile)
            i0, j0 = top - block.top, left - block.left
            add_product(down[i0 : i0 + len(tile)], tile, columns[left:], TILE)
            add_product(across[j0 : j0 + TILE], tile.T, columns[top:], len(tile))
            column_squares = squares[1][j0:]
            for i in range(len(tile)):
                total = 0.0
                for j in range(tile.shape[1]):
                    square = tile[i, j] * tile[i, j]
                    total += square
                    column_squares[j] += square
                    cubes += square * tile[i, j]
                squares[0, i0 + i] += total
    return cubes


@kernel
def _orthonormalise(vectors: Matrix) -> None:
    """Make the rows orthonormal and of mean zero, in order; a dependent row becomes zeros."""
    for k in range(len(vectors)):
        vector = vectors[k]
        before = dot(vector, vector)
        for _ in range(2):
            mean = 0.0
            for i in range(vector.size):
                mean += vector[i] / vector.size
            for i in range(vector.size):
                vector[i] -= mean
            for earlier in range(k):
                add_multiple(vector, -dot(vector, vectors[earlier]), vectors[earlier])
        after = dot(vector, vector)
        factor = 1 / math.sqrt(after) if after > 1e-24 * before else 0.0
        for i in range(vector.size):
            vector[i] *= factor
