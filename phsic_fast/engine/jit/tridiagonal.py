"""Eigenvalues and eigenvectors of tiny symmetric matrices."""

import math

from .compiler import Matrix, Vector, helper
from .simd import add_rows
from .vectors import add_multiple, dot


@helper
def diagonalise(diagonal: Vector, beside: Vector, first_row: Vector, n: int) -> None:
    """Do as `rotate_to_diagonal`, and give `first_row` the first component of each eigenvector."""
    for i in range(n):
        first_row[i] = 1.0 if i == 0 else 0.0
    rotate_to_diagonal(diagonal, beside, first_row[:, None], n)


@helper
def rotate_to_diagonal(diagonal: Vector, beside: Vector, rows: Matrix, n: int) -> None:
    """Replace `diagonal[:n]` by its ascending eigenvalues, by implicit QL steps (Dubrulle 1970).

    `beside[i]` couples i and i + 1, and the matrix has a norm near 1. Each eigenvector combines
    the first `n` of `rows` into a new one.
    """
    beside[n - 1] = 0.0
    for top in range(n):
        for _ in range(60):
            end = top
            while abs(beside[end]) > 1e-16:
                end += 1
            if end == top:
                break
            gap = (diagonal[top + 1] - diagonal[top]) / (2 * beside[top])
            root = math.copysign(math.sqrt(gap * gap + 1), gap)
            chased = diagonal[end] - diagonal[top] + beside[top] / (gap + root)
            sine, cosine, moved = 1.0, 1.0, 0.0
            for i in range(end - 1, top - 1, -1):
                bulge, kept = sine * beside[i] + 1e-100, cosine * beside[i]  # never 0/0 below
                # The root and the division run side by side, since each step waits for the last.
                square = bulge * bulge + chased * chased
                length, inverse = math.sqrt(square), 1 / square
                beside[i + 1], lower = length, diagonal[i + 1] - moved
                turn = (diagonal[i] - lower) * bulge + 2 * chased * kept
                sine, cosine = bulge * inverse * length, chased * inverse * length
                moved, chased = turn * bulge * inverse, turn * chased * inverse - kept
                diagonal[i + 1] = lower + moved
                for j in range(rows.shape[1]):
                    a, b = rows[i, j], rows[i + 1, j]
                    rows[i, j], rows[i + 1, j] = cosine * a - sine * b, sine * a + cosine * b
            diagonal[top] -= moved
            beside[top], beside[end] = chased, 0.0
    for i in range(n):
        least = i
        for j in range(i, n):
            least = j if diagonal[j] < diagonal[least] else least
        diagonal[i], diagonal[least] = diagonal[least], diagonal[i]
        for j in range(rows.shape[1]):
            rows[i, j], rows[least, j] = rows[least, j], rows[i, j]


@helper
def tridiagonalise(matrix: Matrix, n: int) -> None:
    """Reduce `matrix[:n, :n]` by reflections, which also mix the rows of the other columns.

    The width is a multiple of STRIP. Of four more rows of zeros, the first two receive the result.
    """
    diagonal, beside, normal, mixed = matrix[n], matrix[n + 1], matrix[n + 2], matrix[n + 3]
    for k in range(n - 1, -1, -1):
        for j in range(mixed.size):
            normal[j], mixed[j] = matrix[k, j] if j < k else 0.0, 0.0
        diagonal[k], length = matrix[k, k], math.sqrt(dot(normal, normal))
        if length < 1e-100:
            continue
        beside[k - 1] = -math.copysign(length, normal[k - 1])
        normal[k - 1] -= beside[k - 1]
        factor = 1 / (beside[k - 1] * normal[k - 1])
        add_rows(mixed, normal, matrix, k)
        add_multiple(mixed, 0.5 * factor * dot(normal, mixed), normal)
        for i in range(k):
            down, across = factor * normal[i], factor * mixed[i]
            for j in range(mixed.size):
                matrix[i, j] += down * mixed[j] + across * normal[j]
