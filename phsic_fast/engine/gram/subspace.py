"""What p-values need from any Gram matrix, in at most four more passes over its tiles.

Sums of entries are exact. The leading eigenvalues, and their part of tr A₀³, come from a subspace
that is guessed from a few columns (Williams and Seeger 2001) and checked in one pass. If it fails,
subspace iteration (Halko, Martinsson and Tropp 2011) improves it. The rest has an exact norm, and
random probes tell its typical eigenvalue (Hutchinson 1990).
"""

import math

import numpy as np

from ...runtime.workers import Workers
from .. import costs
from ..jit.compiler import Indices, Matrix, Vector, kernel
from ..jit.simd import add_product, aligned_zeros, round_up
from ..jit.vectors import add_multiple, dot, zero_strips
from ..summaries import LEADING, Summary, call_normalise
from ..variable import Variable
from .direct import Centred
from .landmarks import kernel_columns, set_from_landmarks, spread_over
from .points import TILE, tile_height
from .tiles import Gram, GramBlock, blocks, fill_tile

_EXACT_ROWS = TILE  # up to here, multiplying by the identity is cheaper than iterating
_BASIS, _PROBES = 23, 9  # with the diagonal, and together, they fill whole vectors
_GUESS_FROM_ROWS = 450
_FEW_COLUMNS = 7  # for which half as many guessed vectors will do
_CONVERGED = 1e-3  # the doubt left in the largest eigenvalue, and a tenth of that in tr A³


def add_invariants(
    variable: Variable, centred: Centred, summary: Summary, workers: Workers
) -> None:
    m, d = centred.gram.rows, centred.diagonal
    if m >= _GUESS_FROM_ROWS and set_from_landmarks(variable, centred, summary, workers):
        return
    if m <= _EXACT_ROWS:
        matrix, row_squares, cubes = _multiply(centred, np.eye(m), workers)
        eigenvalues = np.linalg.eigvalsh(matrix)
        # The eigenvalue 0 of the constant vector belongs to neither A nor A₀.
        eigenvalues = np.delete(eigenvalues, np.abs(eigenvalues).argmin())
        trace_cubed, against_diagonal = float((eigenvalues**3).sum()), matrix @ d
    else:
        # Dealing the random numbers out by rank makes the result independent of row order.
        random, by_rank = np.empty((_BASIS + _PROBES, m)), np.argsort(d, kind="stable")
        random[:, by_rank] = np.random.default_rng(0).random(random.shape)
        random -= random.mean(axis=1, keepdims=True)
        vectors, size, later = random[:_BASIS], _BASIS, None
        if m >= _GUESS_FROM_ROWS:
            count = min(max(m // 16, 56), 112)
            landmarks = spread_over(by_rank, count)
            size, probes = (11, 4) if 0 < centred.gram.columns <= _FEW_COLUMNS else (_BASIS, 8)
            signs = np.sign(random[:probes, by_rank[: count - size]])
            vectors, later = _guess_spectrum(variable, centred.gram, landmarks, size, signs)
            _orthonormalise(vectors[:size])
        product, row_squares, cubes = _multiply(centred, np.vstack([vectors, d]), workers)
        against_diagonal = product[-1]
        converged = None
        if later is not None:
            converged = _if_converged(centred, vectors, product[:-1], size, later)
        basis = product[:size]
        if later is not None and not converged:  # a guess may lack whole directions
            basis = np.linalg.norm(basis[0]) / math.sqrt(m) * random[:_BASIS]
            basis[:size] += product[:size]
        eigenvalues, trace_cubed = converged or _iterate(centred, basis, random[_BASIS:], workers)

    summary["diagonal_squares"] = (d * d).sum()
    summary["trace_cubed"] = trace_cubed
    summary["diagonal_cubes"] = (d * d * d).sum()
    summary["entry_cubes"] = 2 * cubes + summary["diagonal_cubes"]
    summary["diagonal_rows"] = (d * (row_squares + d * d)).sum()
    summary["diagonal_form"] = (d * against_diagonal).sum()
    leading = eigenvalues[::-1][:LEADING] + centred.trace / (m - 1)
    summary["spectrum"][: len(leading)] = leading
    call_normalise(summary)


def _if_converged(
    centred: Centred, vectors: Matrix, product: Matrix, size: int, later: Vector
) -> tuple[Vector, float] | None:
    """Return what `_iterate` would, from one product with guessed eigenvectors and probes."""
    degrees = centred.gram.rows - 1
    level = centred.trace / degrees
    product = product + level * vectors  # with A, which is positive semidefinite
    basis, probes = vectors[:size], vectors[size:]
    ritz, rotation = np.linalg.eigh(basis @ product[:size].T)
    is_kept = ritz > 1e-9 * abs(ritz[-1])
    # Half a step more, for nothing: A·V (VᵀAV)⁻¹ Vᵀ·A lies between A and its projection.
    factor = (rotation[:, is_kept] / np.sqrt(ritz[is_kept])).T @ product[:size]
    values = np.linalg.eigvalsh(factor @ factor.T)
    if not len(values) or values[-1] - ritz[-1] > _CONVERGED * values[-1]:
        return None

    squares = centred.squared_norm + degrees * level * level
    rest, guessed = max(squares - values @ values, 0.0), later @ later
    # The probes say by how much the guess falls short on the later eigenvalues.
    lengths = np.vdot(probes, probes)
    typical = np.vdot(probes, product[size:]) / lengths if lengths > 1e-20 * squares else 0.0
    unseen = max(rest - guessed * (typical * guessed / max((later**3).sum(), 1e-300)) ** 2, 0.0)
    cubes = (values**3).sum() + (rest - unseen) * typical
    if unseen * min(math.sqrt(unseen), values[-1], 3 * later[0] + level) > 10 * _CONVERGED * cubes:
        return None
    identity_part = level * (3 * centred.squared_norm + degrees * level * level)
    return values - level, float(cubes - identity_part)


def _iterate(
    centred: Centred, basis: Matrix, probes: Matrix, workers: Workers
) -> tuple[Vector, float]:
    _orthonormalise(basis)
    first = _multiply(centred, basis, workers)[0]
    vectors = np.concatenate([first, probes])
    _orthonormalise(vectors)
    once = _multiply(centred, vectors, workers)[0]
    twice = _multiply(centred, once, workers)[0]
    squares, cubes = (once * once).sum(axis=1), (once * twice).sum(axis=1)
    rest = max(centred.squared_norm - squares[:_BASIS].sum(), 0.0)
    typical = cubes[_BASIS:].sum() / max(squares[_BASIS:].sum(), 1e-30 * centred.squared_norm)
    # Where many eigenvalues are alike, only all the steps together part the largest from the rest.
    steps, products = np.vstack([basis, vectors, once]), np.vstack([first, once, twice])
    lengths = np.linalg.norm(steps, axis=1, keepdims=True).clip(1e-300)
    steps, products = steps / lengths, products / lengths
    sizes, rotation = np.linalg.eigh(steps @ steps.T)
    rotation = rotation[:, sizes > 1e-6] / np.sqrt(sizes[sizes > 1e-6])
    eigenvalues = np.linalg.eigvalsh(rotation.T @ (steps @ products.T) @ rotation)
    return eigenvalues, float(cubes[:_BASIS].sum() + rest * typical)


def _multiply(centred: Centred, vectors: Matrix, workers: Workers) -> tuple[Matrix, Vector, float]:
    """Return `vectors`·A₀, with A₀'s squares by row and its cubes, both off the diagonal."""
    count, m = vectors.shape
    columns = aligned_zeros((round_up(m, TILE), round_up(count)))
    columns[:m, :count] = vectors.T

    def multiply(block: GramBlock, _: Workers) -> tuple[GramBlock, Matrix, Matrix, Matrix, float]:
        side = round_up(block.right - block.left, TILE)
        down, across = np.zeros((2, side, columns.shape[1]))
        squares = np.zeros((2, side))
        cubes = _multiply_block(centred.gram, block, columns, down, across, squares)
        return block, down, across, squares, cubes

    product, row_squares, all_cubes = columns[:m] * centred.diagonal[:, None], np.zeros(m), 0.0
    seconds = costs.subspace_entry(centred.gram.columns)
    parts = workers.map(multiply, blocks(m, seconds), seconds * m * m / 2)
    for block, down, across, squares, cubes in parts:
        height, width = block.bottom - block.top, block.right - block.left
        product[block.top : block.bottom] += down[:height]
        product[block.left : block.right] += across[:width]
        row_squares[block.top : block.bottom] += squares[0, :height]
        row_squares[block.left : block.right] += squares[1, :width]
        all_cubes += cubes
    return product[:, :count].T.copy(), row_squares, all_cubes


@kernel
def _multiply_block(
    gram: Gram, block: GramBlock, columns: Matrix, down: Matrix, across: Matrix, squares: Matrix
) -> float:
    buffer = zero_strips(TILE, TILE)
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


def _guess_spectrum(
    variable: Variable, gram: Gram, landmarks: Indices, count: int, mixtures: Matrix
) -> tuple[Matrix, Vector]:
    """Return A's first `count` eigenvectors and some probes, as rows; and its later eigenvalues.

    Each probe is a mixture of the later eigenvectors, weighted by their eigenvalues.
    """
    columns = kernel_columns(variable, gram, landmarks)
    columns -= columns.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(columns[landmarks] - columns[landmarks].mean(axis=0))
    whitening = vectors / np.sqrt(np.where(values > max(1e-10 * values[-1], 0), values, np.inf))
    columns -= columns.mean(axis=0)
    values, vectors = np.linalg.eigh(whitening.T @ (columns.T @ columns) @ whitening)
    values, coefficients = values[::-1].clip(0), whitening @ vectors[:, ::-1]
    # An eigenvector's sign is arbitrary, so tie it to the data.
    coefficients *= np.where(columns[landmarks[0]] @ coefficients < 0, -1.0, 1.0)
    later = values[count:]
    probes = coefficients[:, count:] @ (np.sqrt(later) * mixtures).T
    return np.hstack([coefficients[:, :count], probes]).T @ columns.T, later
