"""The largest terms of a product of kernels, each of which takes one feature of every variable."""

import math
from collections.abc import Sequence

import numpy as np

from ..engine import costs
from ..engine.jit.compiler import IndexMatrix, Matrix, Vector

_LEAST_TERMS, _MOST_TERMS = 128, 4096
_OMITTED_SHARE = 0.02  # of the terms' variance
_FACTOR_SECONDS = 1.5e-9


def largest_products(factors: Sequence[Vector], count: int) -> tuple[IndexMatrix, Vector]:
    """Return the choices [factor, product] of one item from each factor, and their products."""
    choices, products = np.zeros((0, 1), np.int64), np.ones(1)
    for factor in factors:
        every = np.outer(products, factor).ravel()
        best = np.flatnonzero(every >= np.partition(every, -min(count, every.size))[-count:][0])
        best = best[np.argsort(-every[best], kind="stable")[:count]]
        earlier, latest = np.divmod(best, len(factor))
        choices, products = np.vstack([choices[:, earlier], latest]), every[best]
    return choices, products


class Terms:
    """Each half of the variables gives its largest terms, and a matrix product crosses the halves.

    A variable has a first feature with the mean square `constant`, and then one for each value of
    its spectrum. The terms that are left out count as their mean by chance.
    """

    def __init__(self, constants: Vector, spectra: Sequence[Vector]) -> None:
        sizes = [
            np.append(1.0, s / constant) for s, constant in zip(spectra, constants, strict=True)
        ]
        starts = np.cumsum([0, *map(len, sizes)])[:-1, None]
        halves = slice(len(sizes) // 2), slice(len(sizes) // 2, None)
        left, right = self._halves = [starts[half] + _leading(sizes[half]) for half in halves]
        self._crossed = left.shape[1] * right.shape[1]
        self.seconds_a_row = math.inf
        if self._crossed:
            factors = left.size + right.size
            self.seconds_a_row = costs.MULTIPLY * self._crossed + _FACTOR_SECONDS * factors

    def sums(self, features: Sequence[Matrix]) -> Vector:
        """Return all that `excess` needs of some rows. It adds up over the rows."""
        stacked = np.vstack(features)
        left, right = (_multiplied(stacked, choices) for choices in self._halves)
        diagonal = np.einsum("kt,kt->t", left, left) @ np.einsum("kt,kt->t", right, right)
        squares = np.einsum("kt,kt->k", stacked, stacked)
        return np.concatenate([[diagonal], (left @ right.T).ravel(), stacked.sum(axis=1), squares])

    def excess(self, sums: Vector, rows: int) -> float:
        """Return the product's sum over pairs of different rows, less its mean over all orders."""
        (diagonal,), crossed, of_features = np.split(sums, [1, 1 + self._crossed])
        totals, squares = np.split(of_features, 2)
        pairs = rows * (rows - 1)
        means = (totals**2 - squares) / pairs
        chance = pairs * math.prod(_multiplied(means, choices).sum() for choices in self._halves)
        return float(crossed @ crossed - diagonal - chance)


def _multiplied(features: Matrix, choices: IndexMatrix) -> Matrix:
    products = features[choices[0]]
    for chosen in choices[1:]:
        products *= features[chosen]
    return np.asarray(products)


def _leading(sizes: Sequence[Vector]) -> IndexMatrix:
    """Return the choices that hold nearly all the variance, or none if those are too many."""
    variances = [np.square(size) for size in sizes]
    whole = np.expm1(sum(np.log1p(variance[1:].sum()) for variance in variances))
    for count in _LEAST_TERMS, _MOST_TERMS:
        choices, products = largest_products(variances, count)
        kept = np.cumsum(products * choices.any(axis=0))
        if (needed := int(np.searchsorted(kept, (1 - _OMITTED_SHARE) * whole))) < len(kept):
            return choices[:, : max(needed + 1, _LEAST_TERMS)]
    return choices[:, :0]
