"""Small vector operations for kernels; BLAS would start threads for the long ones."""

from .compiler import Vector, helper


@helper
def dot(a: Vector, b: Vector) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@helper
def add_multiple(out: Vector, factor: float, vector: Vector) -> None:
    for i in range(out.size):
        out[i] += factor * vector[i]
