"""The functions that a fit projects on."""

import copy
from typing import NamedTuple

import numpy as np

from ..engine.jit.compiler import Indices, Matrix, Vector
from ..runtime.workers import Workers, spans
from .loops.functions import add_cell_sums, eliminate, subtract_cell_values
from .loops.projection import dots, gram, subtract_mixtures

NEW_SHARE = 2e-7  # a direction magnifies rounding by up to the inverse root of this
_SPARE_ROWS = 256
_CHUNK = 40  # functions that are orthogonalised at once


class Extension(NamedTuple):
    """The directions that some functions add to a basis, one after another."""

    order: Indices  # the function behind each direction
    gains: Matrix  # [direction, target]: the sum of squares that each explains
    functions: Matrix
    lengths: Vector  # of the functions
    overlaps: Matrix  # [function, direction of the basis]
    mixtures: Matrix  # [direction, place in `order`]: its coefficient on each function


class Basis:
    """The indicators of a partition of the rows into cells, and orthonormal directions beyond.

    Cells cost no memory each, so there may be thousands. Extending a basis leaves it as it was.
    """

    def __init__(self, cells: Indices, workers: Workers) -> None:
        self.workers = workers
        self.cells, self.sizes = cells, np.bincount(cells)
        self.directions: Matrix = np.empty((0, len(cells)))
        self._store: Matrix = self.directions

    @property
    def dof(self) -> int:
        """The degrees of freedom that are left to the residuals."""
        return len(self.cells) - len(self.sizes) - len(self.directions)

    def leverages(self) -> Vector:
        in_directions = np.einsum("ki,ki->i", self.directions, self.directions)
        return np.asarray(in_directions + 1 / self.sizes[self.cells])

    def residuals(self, targets: Matrix) -> Matrix:
        left = np.array(targets, order="C")
        self._remove(left, dots(left, self.directions, self.workers))
        return left

    def _remove(self, functions: Matrix, overlaps: Matrix) -> None:
        """Subtract, in place, the cell means and these multiples of the directions."""
        subtract_cell_values(functions, self.cells, self._cell_sums(functions) / self.sizes)
        subtract_mixtures(functions, overlaps, self.directions, self.workers)

    def _cell_sums(self, functions: Matrix) -> Matrix:
        if len(self.sizes) == 1:
            return np.asarray(functions.sum(axis=1, keepdims=True))
        return cell_sums(functions, self.cells, len(self.sizes))

    def beyond(self, functions: Matrix) -> tuple[Matrix, Vector, Matrix]:
        """Return the residuals' Gram matrix, the functions' squared lengths, and their overlaps."""
        whole = gram(functions, self.workers)
        overlaps = dots(functions, self.directions, self.workers)
        within = self._cell_sums(functions) / np.sqrt(self.sizes)
        return whole - within @ within.T - overlaps @ overlaps.T, whole.diagonal(), overlaps

    def extension(
        self,
        functions: Matrix,
        residuals: Matrix,
        *,
        best_first: bool = False,
        new_share: float = NEW_SHARE,
    ) -> Extension:
        """A function counts if its residual keeps `new_share` of the squares mixed into it."""
        products, squares, overlaps = self.beyond(functions)
        size = len(functions)
        order, steps = np.empty(size, np.int64), np.empty((2, size, size + len(residuals)))
        along = dots(residuals, functions, self.workers)
        count = eliminate(products, along, new_share * squares, best_first, order, steps)
        gains, mixtures = np.square(steps[0, :count, size:]), steps[1, :count, :count]
        return Extension(order[:count], gains, functions, np.sqrt(squares), overlaps, mixtures)

    def new_directions(self, extension: Extension, count: int) -> Matrix:
        """Return up to the first `count` directions of an extension of this basis."""
        new, growth = self._solve(extension, count)
        if growth > 100:  # cancellation has cost digits, and may have let in a mere echo
            new = self._solve(self.extension(new, new[:0], new_share=0.01), count)[0]
        return new

    def _solve(self, extension: Extension, count: int) -> tuple[Matrix, float]:
        """Return the directions, and how much they may have magnified rounding."""
        chosen = extension.order[:count]
        if not len(chosen):
            return self.directions[:0], 1.0
        inverse = extension.mixtures[:count, :count]
        mixtures = np.zeros((len(chosen), chosen.max() + 1))
        mixtures[:, chosen] = inverse
        new = np.zeros((len(chosen), len(self.cells)))
        subtract_mixtures(new, -mixtures, extension.functions[: chosen.max() + 1], self.workers)
        self._remove(new, inverse @ extension.overlaps[chosen])
        return new, float((abs(inverse) @ extension.lengths[chosen]).max())

    def extended(self, directions: Matrix, spare: int = _SPARE_ROWS) -> "Basis":
        """Spare rows let the next extension share these directions, and cost nothing unwritten."""
        wider, (old, m) = copy.copy(self), self.directions.shape
        new = old + len(directions)
        if not (spare and new <= len(self._store)):
            wider._store = np.empty((new + spare, m))
            wider._store[:old] = self.directions
        else:
            self._store = self.directions  # its spare rows now belong to the wider basis
        wider._store[old:new] = directions
        wider.directions = wider._store[:new]
        return wider

    def alone(self) -> "Basis":
        """Return a copy with no spare rows and no threads, for a task of its own."""
        detached = self.extended(self.directions[:0], spare=0)
        detached.workers = Workers(1)
        return detached

    def with_functions(self, functions: Matrix, most: int | None = None) -> "Basis":
        """Add the functions in order, up to `most` new directions."""
        basis, limit = self, len(self.directions) + (len(functions) if most is None else most)
        for part in spans(len(functions), _CHUNK):
            extension = basis.extension(functions[part], functions[:0])
            basis = basis.extended(basis.new_directions(extension, limit - len(basis.directions)))
        return basis

    def refined(self, cells: Indices) -> "Basis":
        """Replace the cells by finer ones."""
        return Basis(cells, self.workers).with_functions(self.directions)

    def gains_of_refining(self, cells: Indices, residuals: Matrix) -> tuple[Vector, int]:
        """Return the sums of squares that finer cells explain, and their degrees of freedom."""
        sizes = np.bincount(cells)
        explained = cell_sums(residuals, cells, len(sizes)) / np.sqrt(sizes)
        others = cell_sums(self.directions, cells, len(sizes)) / np.sqrt(sizes)
        values, vectors = np.linalg.eigh(np.eye(len(others)) - others @ others.T)
        kept = values > 1e-8
        refitted = np.square(explained @ others.T @ vectors[:, kept]) @ (1 / values[kept])
        taken = len(sizes) - len(self.sizes) - np.count_nonzero(~kept)
        return np.square(explained).sum(axis=1) + refitted, int(taken)


def shrinkage(leverages: Vector) -> Vector:
    """Return how much a fit shrinks the noise of each row, short of making it unbounded to undo."""
    return np.asarray(np.sqrt(np.maximum(1 - leverages, 0.05)))


def cell_sums(functions: Matrix, cells: Indices, count: int) -> Matrix:
    sums = np.zeros((len(functions), count))
    add_cell_sums(functions, cells, sums)
    return sums


def crossed(first: Indices, second: Indices) -> Indices:
    """Number the combinations of two sets of codes that occur."""
    both = first * (second.max() + 1) + second
    if both.max() > 8 * len(both):
        return np.asarray(np.unique(both, return_inverse=True)[1])
    return np.asarray((np.bincount(both) > 0).cumsum()[both] - 1)
