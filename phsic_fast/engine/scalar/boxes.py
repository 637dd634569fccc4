"""Lay out scalars in boxes, for the expansion.

A Gaussian is the convolution of two narrower ones, and the trapezoid rule makes that K = ΦΦᵀ,
where each row of Φ has 32 features on a grid of four points a box. Inside a box every feature is a
polynomial.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit.compiler import Indices, Matrix, Stack, Vector, helper, kernel
from ..jit.vectors import add_multiple
from ..summaries import Summaries
from .nodes import BOX_WIDTH, ORIGIN, POSITION, WEIGHT, median_node

TERMS = 16
BLOCK = 4  # features in a block; box b reaches blocks b to b + 7
WINDOW = 8
FEATURES = BLOCK * WINDOW


def feature_polynomials(terms: int) -> Matrix:
    points = 0.5 * np.cos(np.pi * (np.arange(terms) + 0.5) / terms)
    grid = (np.arange(FEATURES) - (FEATURES - 1) / 2) / BLOCK
    height = math.sqrt(2 * BOX_WIDTH / BLOCK / math.sqrt(math.pi))
    features = height * np.exp(-2 * (BOX_WIDTH * (points[:, None] - grid)) ** 2)
    coefficients = np.linalg.solve(np.vander(2 * points, increasing=True), features)
    return np.ascontiguousarray(coefficients * 2.0 ** np.arange(terms)[:, None])


POLYNOMIALS = feature_polynomials(TERMS)


class Axis(NamedTuple):
    """A scalar in boxes, with the gaps between its runs closed up."""

    places: Vector  # of the rows, in boxes
    first_box: int
    sums: Vector  # of each feature over the rows
    masses: Matrix  # of each block: its squared sums, in two limbs so that totals are exact


class Axes(NamedTuple):
    """Many of those, with their blocks end to end. A constant has no blocks."""

    places: Matrix
    rows: Indices
    first_boxes: Indices
    starts: Indices
    sums: Vector
    masses: Matrix


def axis_of(axes: Axes, v: int) -> Axis:
    start, stop = axes.starts[v], axes.starts[v + 1]
    places, sums = axes.places[v][: axes.rows[v]], axes.sums[BLOCK * start : BLOCK * stop]
    return Axis(places, axes.first_boxes[v], sums, axes.masses[start:stop])


def lay_out(values: Matrix, summaries: Summaries, nodes: Stack, counts: Indices) -> Axes:
    """`values` has a row for each variable, padded with NaN."""
    count = len(values)
    places, first_boxes = np.empty(values.shape), np.zeros(count, np.int64)
    starts = np.zeros(count + 1, np.int64)
    sums = place_all(values, summaries, nodes, counts, POLYNOMIALS, places, first_boxes, starts)
    blocks = sums.reshape(-1, BLOCK)
    masses, mass = np.empty((len(blocks), 2)), np.einsum("bf,bf->b", blocks, blocks)
    coarse = 2.0 ** (2 * values.shape[1].bit_length() + 1)  # more than the total mass
    masses[:, 0] = (mass + coarse) - coarse
    masses[:, 1] = mass - masses[:, 0]
    return Axes(places, summaries["rows"].astype(np.int64), first_boxes, starts, sums, masses)


def row_sums(axis: Axis) -> Vector:
    """Return K1."""
    windows = np.lib.stride_tricks.sliding_window_view(axis.sums, FEATURES)[::BLOCK]
    boxes = np.rint(axis.places)
    coefficients = (windows @ POLYNOMIALS.T)[boxes.astype(np.int64) - axis.first_box]
    return np.asarray(np.polynomial.polynomial.polyval(axis.places - boxes, coefficients.T, False))


@kernel
def place_all(
    values: Matrix,
    summaries: Summaries,
    all_nodes: Stack,
    counts: Indices,
    polynomials: Matrix,
    places: Matrix,
    first_boxes: Indices,
    starts: Indices,
) -> Vector:
    bases = np.empty(all_nodes.shape[2] + 1, np.int64)
    for v in range(len(values)):
        n = counts[v] if summaries[v].norm else 0
        starts[v + 1] = starts[v] + _close_up(all_nodes[v], n, bases)
    sums, powers = np.zeros(BLOCK * starts[-1], np.float64), np.zeros(TERMS, np.float64)
    for v in range(len(values)):
        if summaries[v].norm:
            nodes, n, present = all_nodes[v], counts[v], values[v][: int(summaries[v].rows)]
            _close_up(nodes, n, bases)
            zero = _place(present, summaries[v].scale, nodes, bases[:n], places[v])
            _sum_features(nodes, bases[:n], zero, polynomials, powers, sums[BLOCK * starts[v] :])
            first_boxes[v] = -zero
    return sums


@helper
def _close_up(nodes: Matrix, n: int, bases: Indices) -> int:
    """Write the first box of each node's run, and return the number of blocks."""
    base = 0
    for i in range(n):
        bases[i] = base
        if i + 1 == n or nodes[ORIGIN, i + 1] != nodes[ORIGIN, i]:
            base += int(nodes[POSITION, i] / BOX_WIDTH) + WINDOW + 2
    return base


@helper
def _place(values: Vector, scale: float, nodes: Matrix, bases: Indices, places: Vector) -> int:
    """Places count from the run of the median, where most rows are and digits matter most."""
    n, origins = bases.size, nodes[ORIGIN]
    main = median_node(nodes[WEIGHT], float(values.size))
    zero, after = bases[main], main
    while after < n and origins[after] == origins[main]:
        after += 1
    main_start, main_stop = origins[main], origins[after] if after < n else math.inf
    for row in range(values.size):
        value, low = values[row], main
        if not main_start <= value < main_stop:
            low, high = 0, n - 1
            while low < high:
                middle = (low + high + 1) // 2
                low, high = (middle, high) if origins[middle] <= value else (low, middle - 1)
        places[row] = (bases[low] - zero) + _in_boxes((value - origins[low]) * scale)
    return int(zero)


@helper
def _sum_features(
    nodes: Matrix, bases: Indices, zero: int, polynomials: Matrix, powers: Vector, sums: Vector
) -> None:
    n, positions = bases.size, nodes[POSITION]
    for i in range(n):
        place = (bases[i] - zero) + _in_boxes(positions[i])
        box, power = np.rint(place), nodes[WEIGHT, i]
        for k in range(TERMS):
            powers[k] += power
            power *= place - box
        if i + 1 == n or np.rint((bases[i + 1] - zero) + _in_boxes(positions[i + 1])) != box:
            window = sums[BLOCK * (int(box) + zero) :][:FEATURES]
            for k in range(TERMS):
                add_multiple(window, powers[k], polynomials[k])
                powers[k] = 0.0


@helper
def _in_boxes(position: float) -> float:
    return position * (1 / BOX_WIDTH)
