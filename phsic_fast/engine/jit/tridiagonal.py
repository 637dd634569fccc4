"""Eigenvalues of the tiny tridiagonal matrices that Lanczos steps leave behind."""

import math

from .compiler import Vector, helper


@helper
def diagonalise(diagonal: Vector, beside: Vector, first_row: Vector, n: int) -> None:
    """Replace `diagonal[:n]` by its ascending eigenvalues, by implicit QL steps (Dubrulle 1970).

    `beside[i]` couples i and i + 1, and the matrix has a norm near 1. `first_row` receives the
    first component of each eigenvector.
    """
    for i in range(n):
        first_row[i] = 1.0 if i == 0 else 0.0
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
                bulge, kept = sine * beside[i], cosine * beside[i]
                length = beside[i + 1] = math.sqrt(bulge * bulge + chased * chased)
                sine, cosine = (bulge / length, chased / length) if length > 0 else (0.0, 1.0)
                lower = diagonal[i + 1] - moved
                turn = (diagonal[i] - lower) * sine + 2 * cosine * kept
                moved = sine * turn
                diagonal[i + 1] = lower + moved
                chased = cosine * turn - kept
                a, b = first_row[i], first_row[i + 1]
                first_row[i], first_row[i + 1] = cosine * a - sine * b, sine * a + cosine * b
            diagonal[top] -= moved
            beside[top], beside[end] = chased, 0.0
    for i in range(1, n):
        j = i
        while j > 0 and diagonal[j - 1] > diagonal[j]:
            diagonal[j - 1], diagonal[j] = diagonal[j], diagonal[j - 1]
            first_row[j - 1], first_row[j] = first_row[j], first_row[j - 1]
            j -= 1
