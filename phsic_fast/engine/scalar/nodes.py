"""Shrink a scalar to a few weighted nodes on which Gaussian sums are the same to rounding.

The axis is cut into boxes about one bandwidth wide. A crowded box is replaced by its Gauss
quadrature rule (Golub and Welsch 1969), which is exact for polynomials of degree 19. A wide gap
starts a new *run* of boxes with an origin of its own, so far outliers cost no boxes or digits.

Nodes are the columns of a matrix with the rows ORIGIN (a value of the data), POSITION (in
bandwidths from that origin) and WEIGHT.
"""

import math

import numpy as np

from ..jit.compiler import Indices, Matrix, Vector, helper
from ..jit.tridiagonal import diagonalise

ORIGIN, POSITION, WEIGHT = 0, 1, 2
BOX_WIDTH = 1.08
RUN_GAP = 10.0
SCRATCH_SHAPE = (5, 1024)

_RULE_SIZE = 10
_CROWDED = 16  # a rule for fewer values costs more than it saves


@helper
def box_of(position: float) -> float:
    return float(np.rint(position * (1 / BOX_WIDTH)))


@helper
def median_node(weights: Vector, rows: float) -> int:
    node, below = 0, weights[0]
    while below < 0.5 * rows:
        node += 1
        below += weights[node]
    return node


@helper
def compress(values: Vector, before: Indices, scale: float, nodes: Matrix, scratch: Matrix) -> int:
    """Write the nodes of distinct ascending `values`, and return how many there are."""
    positions, weights = nodes[POSITION], nodes[WEIGHT]
    origin, box = values[0], 0.0
    start = count = 0
    for i in range(values.size + 1):
        new_run = i == values.size or (values[i] - values[max(i - 1, 0)]) * scale > RUN_GAP
        position = 0.0 if new_run else (values[i] - origin) * scale
        new_box = new_run or box_of(position) != box
        if count - start >= (_CROWDED if new_box else scratch.shape[1]):
            count = start + _gauss_rule(positions[start:count], weights[start:count], scratch)
        if i == values.size:
            break
        if new_run:
            origin = values[i]
        if new_box:
            start, box = count, box_of(position)
        nodes[ORIGIN, count] = origin
        positions[count], weights[count] = position, before[i + 1] - before[i]
        count += 1
    return count


@helper
def _gauss_rule(positions: Vector, weights: Vector, scratch: Matrix) -> int:
    """Overwrite the first points with the Gauss rule of them all, and return its size."""
    n = positions.size
    current, previous = scratch[0], scratch[1]
    diagonal, beside, first_row = scratch[2], scratch[3], scratch[4]
    left, width = positions[0], positions[n - 1] - positions[0]
    stretch = 1 / max(width, 1e-300)
    total = moment = 0.0
    for i in range(n):
        positions[i] = (positions[i] - left) * stretch
        current[i], previous[i] = 1.0, 0.0
        total += weights[i]
        moment += weights[i] * positions[i]

    # The three-term recurrence of the monic polynomials orthogonal on these points.
    size, norm, ratio = 1, total, 0.0
    centre = diagonal[0] = moment / total
    while size < _RULE_SIZE:
        next_norm = moment = 0.0
        for i in range(n):
            value = (positions[i] - centre) * current[i] - ratio * previous[i]
            previous[i], current[i] = current[i], value
            mass = weights[i] * value * value
            next_norm += mass
            moment += mass * positions[i]
        ratio, norm = next_norm / norm, next_norm
        if ratio < 1e-24:  # the points form only this many clusters
            break
        beside[size - 1] = math.sqrt(ratio)
        centre = diagonal[size] = moment / norm
        size += 1

    diagonalise(diagonal, beside, first_row, size)
    for k in range(size):
        positions[k] = left + width * diagonal[k]
        weights[k] = total * first_row[k] * first_row[k]
    return size
