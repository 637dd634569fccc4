"""Forward selection under an additive kernel ridge regression.

Each step takes the column with the largest PHSIC against what the fit so far leaves of the target.
Unlike HSIC Lasso (Yamada et al. 2014), which judges redundancy from pairs alone, it also finds a
column that matters only beside the others. A step is one pass over the columns' functions.
"""

from typing import Any

import numpy as np

from ..engine.jit.compiler import Flags, IndexMatrix, Indices, Matrix, Vector
from ..runtime.workers import Workers, spans
from .curves import Curves

_CELLS = 1 << 21  # in one product
_LEAST_NOVELTY = 0.2
_LUCK = 10.0  # the largest of some hundreds of χ² values, over their mean


def gains_alone(curves: Curves, target: Matrix, count: int) -> Vector:
    """Return the gain of each of `count` columns as the first pick."""
    lengths = squares(curves.functions)
    overlaps = curves.functions @ target.T.astype(np.float32)
    gains = _gains(overlaps, lengths, target, curves.design_effects)
    return np.asarray(np.bincount(curves.owners, gains, count), float)


class Fit:
    """The fit so far, and what it leaves of each term: a column, or the interaction of two.

    Terms are numbered from 0, and the columns come first.
    """

    def __init__(self, curves: Curves, target: Matrix, ridge: float, workers: Workers) -> None:
        self.columns, owners = np.unique(curves.owners, return_inverse=True)
        self.curves, self.target = curves._replace(owners=owners), target
        self._ridge, self._workers = ridge, workers
        self.members = np.arange(len(self.columns)).repeat(2).reshape(-1, 2)  # of each term
        self.is_taken = np.zeros(len(self.columns), bool)
        self.sizes, self._novelties = squares(curves.functions), np.ones(len(self.columns))
        # All of these are under the inner product that the ridge fit so far leaves.
        self.left, self.overlaps, self.lengths = target, self._products(target), self.sizes
        self.basis: Matrix = np.empty((0, target.shape[1]))

    @property
    def are_columns(self) -> Flags:
        return np.arange(len(self.members)) < len(self.columns)

    @property
    def are_copies(self) -> Flags:
        """Flag the terms that would add a column which all but repeats a pick."""
        return np.asarray(self._novelties_of_terms() < _LEAST_NOVELTY)

    def span(self, term: int) -> slice:
        """Return where its functions are."""
        return slice(*np.searchsorted(self.curves.owners, [term, term + 1]).tolist())

    def by_term(self, values: Vector) -> Vector:
        return np.asarray(np.bincount(self.curves.owners, values), float)

    def new_columns(self) -> Indices:
        """Return how many columns each term would add."""
        first, second = self.is_taken[self.members.T]
        return np.asarray(2 - first - (second | self.are_columns))

    def merits(self) -> Vector:
        """Return each term's gain for each column that it adds, or −∞ if it is taken."""
        gains = _gains(self.overlaps, self.lengths, self.left, self.curves.design_effects)
        gains = self.by_term(gains) / np.maximum(self.new_columns(), 0.5)  # before a copy's pair
        novelties = self._novelties_of_terms()
        merits = np.where(gains > 0, gains * novelties, gains - (1 - novelties))
        return np.where(self.is_taken, -np.inf, merits)

    def residuals(self, functions: Any) -> Matrix:
        return np.asarray(functions - functions @ self.basis.T @ self.basis)

    def offer(self, pairs: IndexMatrix, curves: Curves) -> None:
        """Add terms for some pairs of columns. The `curves` number them from 0."""
        functions, sizes = curves.functions, squares(curves.functions)
        renumbered = curves._replace(owners=curves.owners + len(self.members))
        self.curves = Curves.join([self.curves, renumbered])
        self.members = np.vstack([self.members, pairs])
        self.is_taken = np.append(self.is_taken, np.zeros(len(pairs), bool))
        self.sizes = np.append(self.sizes, sizes)
        self.overlaps = np.vstack([self.overlaps, functions @ self.left.T.astype(np.float32)])
        self.lengths = np.append(self.lengths, (sizes - squares(functions @ self.basis.T)).clip(0))

    def take(self, term: int) -> list[int]:
        """Fit a term with its columns, and return those that are new."""
        new = [at for at in np.unique(self.members[term]).tolist() if not self.is_taken[at]]
        for at in dict.fromkeys([*new, term]):
            self._fit(at)
        return new

    def _novelties_of_terms(self) -> Vector:
        novelties = np.where(self.is_taken[: len(self.columns)], 1, self._novelties)
        return np.asarray(np.minimum(*novelties[self.members.T]))

    def _fit(self, term: int) -> None:
        picked = self.curves.functions[self.span(term)].astype(np.float64)
        new = self.residuals(picked)
        gram = new @ picked.T + self._ridge * np.eye(len(picked))
        new = np.linalg.solve(np.linalg.cholesky(gram), new)
        units = picked / np.sqrt(squares(picked)).clip(1e-30)[:, None]
        along, raw = np.hsplit(self._products(np.vstack([new, units])), 2)
        taken = new @ self.target.T
        self.overlaps -= along @ taken.astype(np.float32)
        self.lengths = (self.lengths - squares(along)).clip(0)
        self.left, self.basis = self.left - taken.T @ new, np.vstack([self.basis, new])
        # A ridge leaves part of a column's worth to its copies, which this takes away.
        likeness = self.by_term(squares(raw)) / self.by_term(self.sizes).clip(1e-30)
        self._novelties = np.minimum(self._novelties, 1 - likeness[: len(self.columns)] ** 2).clip(
            0
        )
        self.is_taken[term] = True

    def _products(self, others: Matrix) -> Any:
        functions, single = self.curves.functions, np.ascontiguousarray(others.T, np.float32)
        parts = spans(len(functions), max(_CELLS // len(single), 1))
        products = self._workers.map(lambda part, _: functions[part] @ single, parts)
        return np.concatenate(list(products))


def _gains(overlaps: Any, lengths: Vector, left: Matrix, design_effects: Vector) -> Vector:
    """A gain shrinks as far as related rows could have given it to the luckiest of many columns."""
    shown, chance = squares(overlaps), lengths * np.square(left).sum() / (left.shape[1] - 1)
    luck = _LUCK * chance * (design_effects - 1).clip(0)
    trust = np.square(1 - luck / (shown + luck).clip(1e-300))
    return np.asarray(2 * trust * (shown - chance * design_effects) / (1 + lengths))


def squares(rows: Any) -> Vector:
    return np.asarray(np.einsum("ij,ij->i", rows, rows), np.float64)
