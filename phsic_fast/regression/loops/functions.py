"""Make functions, and orthogonalise them. They are stored as [function, row]."""

import math

import numpy as np

from ...engine.jit.compiler import IndexMatrix, Indices, Matrix, Stack, Vector, helper, kernel
from ...engine.jit.simd import EXP_BLOCK, exponentiate
from ...engine.jit.vectors import add_multiple, dot


@kernel
def fill_polynomials(points: Vector, out: Matrix) -> int:
    """Write polynomials of rising degree, from 0, that are uncorrelated and of mean square 1.

    Return how many the points support. This is Arnoldi's method, which stays stable where the
    three-term recurrence does not (Brubeck, Nakatsukasa and Trefethen 2021).
    """
    m = points.size
    for i in range(m):
        out[0, i] = 1.0
    for degree in range(1, len(out)):
        new, last = out[degree], out[degree - 1]
        for i in range(m):
            new[i] = points[i] * last[i]
        before = dot(new, new)
        for lower in range(degree - 1, -1, -1):
            add_multiple(new, -dot(new, out[lower]) / m, out[lower])
        after = dot(new, new)
        if not after > 1e-12 * before:
            return degree
        scale = math.sqrt(m / after)
        for i in range(m):
            new[i] *= scale
    return len(out)


@kernel
def fill_products(factors: Matrix, terms: IndexMatrix, out: Matrix) -> None:
    """Multiply the `factors` that each term lists; a negative entry lists none."""
    for k in range(len(terms)):
        product = out[k]
        for i in range(product.size):
            product[i] = 1.0
        for place in range(terms.shape[1]):
            if terms[k, place] >= 0:
                factor = factors[terms[k, place]]
                for i in range(product.size):
                    product[i] *= factor[i]


@kernel
def add_cell_sums(functions: Matrix, cells: Indices, sums: Matrix) -> None:
    for k in range(len(functions)):
        values, totals = functions[k], sums[k]
        for i in range(cells.size):
            totals[np.uint64(cells[i])] += values[i]


@kernel
def subtract_cell_values(functions: Matrix, cells: Indices, amounts: Matrix) -> None:
    for k in range(len(functions)):
        values, of_cells = functions[k], amounts[k]
        for i in range(cells.size):
            values[i] -= of_cells[np.uint64(cells[i])]


@kernel
def eliminate(
    gram: Matrix, along: Matrix, floors: Vector, best_first: bool, order: Indices, steps: Stack
) -> int:
    """Orthogonalise functions from their Gram matrix, by Cholesky steps; return how many count.

    `along` [target, function] holds the products with the targets. Step k takes the function
    `order[k]`. `steps[0, k]` holds the new direction's products with every function, then with
    every target, and `steps[1, k]` its coefficients on the functions taken so far.

    A residual's squared length carries the rounding of every function that it mixes. So it counts
    only above their `floors`, each times its squared coefficient.
    """
    size, targets, factor, mixtures = len(gram), len(along), steps[0], steps[1]
    left = np.empty(size, np.float64)
    for j in range(size):
        left[j] = gram[j, j]
    step = 0
    while step < size:
        pivot, most = -1, -1.0
        for j in range(size):
            if left[j] > floors[j] and (best_first or pivot < 0):
                gain = 0.0
                for t in range(targets):
                    gain += along[t, j] * along[t, j] / left[j]
                if gain > 1.000001 * most:  # the margin keeps rounding from choosing
                    pivot, most = j, gain
        if pivot < 0:
            break
        order[step] = pivot
        row, mixture, height = factor[step], mixtures[step], 1 / math.sqrt(left[pivot])
        left[pivot] = noise = 0.0
        for j in range(size):
            row[j], mixture[j] = gram[pivot, j], j == step
        for earlier in range(step):
            add_multiple(row[:size], -factor[earlier, pivot], factor[earlier])
            add_multiple(mixture[: earlier + 1], -factor[earlier, pivot], mixtures[earlier])
        for k in range(step + 1):
            mixture[k] *= height
            noise += mixture[k] * mixture[k] * floors[order[k]]
        if noise >= 1:
            continue
        for j in range(size):
            row[j] *= height
            left[j] -= row[j] * row[j]
        for t in range(targets):
            row[size + t] = along[t, pivot] * height
            add_multiple(along[t], -row[size + t], row)
        step += 1
    return step


@helper
def _fill_bump(space: Matrix, centre: Vector, rate: float, out: Vector) -> None:
    """`out` has room for `EXP_BLOCK` more entries than `space` has columns."""
    for i in range(out.size):
        out[i] = 0.0
    for c in range(len(space)):
        values, middle = space[c], centre[c]
        for i in range(values.size):
            out[i] += (values[i] - middle) * (values[i] - middle)
    exponentiate(out, space.shape[1], rate, 0.0)


@kernel
def fill_bumps(space: Matrix, centres: Matrix, rate: float, out: Matrix) -> None:
    """Write exp(−rate·d²), for the distance d from each centre to each column of `space`."""
    bump = np.empty(space.shape[1] + EXP_BLOCK, np.float64)
    for k in range(len(centres)):
        _fill_bump(space, centres[k], rate, bump)
        for i in range(space.shape[1]):
            out[k, i] = bump[i]


@kernel
def pivoted_cholesky(columns: Matrix, tolerance: float, out: Matrix, pivots: Indices) -> int:
    """Fill rows of `out` until no diagonal entry of exp(−d²) − outᵀout is above `tolerance`.

    `columns` is indexed [column, point]. Return the number of rows filled.
    """
    n = columns.shape[1]
    left, entries = np.empty(n, np.float64), np.empty(n + EXP_BLOCK, np.float64)
    for i in range(n):
        left[i] = 1.0
    pivot = 0
    for rank in range(len(out)):
        if left[pivot] <= tolerance:
            return rank
        pivots[rank] = pivot
        _fill_bump(columns, columns[:, pivot], 1.0, entries)
        for earlier in range(rank):
            add_multiple(entries[:n], -out[earlier, pivot], out[earlier])
        height, row = 1 / math.sqrt(left[pivot]), out[rank]
        for i in range(n):
            row[i] = entries[i] * height
            left[i] -= row[i] * row[i]
        for i in range(n):
            # The margin keeps rounding from choosing between equal candidates.
            pivot = i if left[i] > 1.000001 * left[pivot] else pivot
    return len(out)
