"""A category with its own frequencies in each cell of other categories.

The score is BDeu (Heckerman, Geiger and Chickering 1995), which is the same for all graphs that
imply the same independences. A cost is relative to that of the column alone.
"""

import math

import numpy as np
from scipy.special import gammaln

from ...engine.jit.compiler import Flags, Indices, Matrix, Vector
from ...regression.basis import crossed
from .additive import Terms

_PRIOR_ROWS = 5.0
_ROWS_A_CELL = 5  # on average, below which no parent is added
_MOST_COUNTS = 20_000_000


class Cells:
    """Categories hold codes from 0."""

    def __init__(self, values: Matrix, is_category: Flags) -> None:
        self._columns = np.flatnonzero(is_category).tolist()
        self.terms = [(column, True) for column in self._columns]
        self._codes = values[is_category].astype(np.int64)
        self._levels = self._codes.max(axis=1, initial=0) + 1
        self._starts = self._levels.cumsum() - self._levels
        self._stacked = self._codes + self._starts[:, None]

    def gains(self, child: int, chosen: Terms) -> Vector:
        """Return how much each of `terms` would lower the cost."""
        cells, possible = self._cells(chosen)
        counted = self._levels.sum() * (cells.max() + 1) * self._levels[self._columns.index(child)]
        if _ROWS_A_CELL * cells.max() > len(cells) or counted > _MOST_COUNTS:
            return np.zeros(len(self.terms))
        counts = self._counts(child, cells, self._stacked)
        costs = _costs(counts, possible * self._levels.repeat(self._levels))
        return self._cost(child, cells, possible) - np.add.reduceat(costs, self._starts)

    def cost(self, child: int, terms: Terms) -> float:
        alone = self._cost(child, *self._cells(frozenset()))
        return self._cost(child, *self._cells(terms)) - alone

    rough_cost = cost

    def _cost(self, child: int, cells: Indices, possible: float) -> float:
        counts = self._counts(child, cells, np.zeros(1, np.int64))
        return float(_costs(counts, np.array([possible]))[0])

    def _cells(self, terms: Terms) -> tuple[Indices, float]:
        """Number the cells that occur, and count those that could."""
        places = sorted(self._columns.index(column) for column, _ in terms)
        cells = np.zeros(self._codes.shape[1], np.int64)
        for at in places:
            cells = crossed(cells, self._codes[at])
        return cells, math.prod(self._levels[places].astype(float))

    def _counts(self, child: int, cells: Indices, labels: Indices) -> Indices:
        """Return [label, cell, level of the child]."""
        at = self._columns.index(child)
        shape = labels.max() + 1, cells.max() + 1, self._levels[at]
        keys = labels * (shape[1] * shape[2]) + (cells * shape[2] + self._codes[at])
        return np.bincount(keys.ravel(), minlength=math.prod(shape)).reshape(shape)


def _costs(counts: Indices, possible: Vector) -> Vector:
    """Return −log of the marginal likelihood of each label's cells."""

    def rising(counts: Indices, priors: Vector) -> Vector:
        labels, places = np.nonzero(counts)
        logs = gammaln(counts[labels, places] + priors[labels]) - gammaln(priors)[labels]
        return np.bincount(labels, logs, len(counts)).astype(float)

    priors, by_level = _PRIOR_ROWS / possible, counts.reshape(len(counts), -1)
    return rising(counts.sum(axis=2), priors) - rising(by_level, priors / counts.shape[2])
