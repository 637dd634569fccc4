"""Find the rows near the edges of a fit's rules, which may lie on the wrong side of one."""

import numpy as np

from ..engine.jit.compiler import Matrix, Vector
from ..regression.features import Unexplained
from ..regression.search import Regression
from .neighbours import Neighbours

_FEATURES = 3  # the leading ones show the edges


class Edges:
    """Of a regression that has `rules`."""

    def __init__(self, regression: Regression) -> None:
        self._rules = np.concatenate(regression.rules)
        self._overlaps = regression.added_directions @ self._rules.T
        self._neighbours = Neighbours(regression.space_of_rules(), regression.basis.workers)

    def jumps(self, first: Matrix, second: Matrix) -> Vector:
        """Multiply how far two fits jump from each row to its neighbours, given their `taken`."""
        a, b = (taken @ self._overlaps @ self._rules for taken in (first, second))
        mean = self._neighbours.mean
        return np.asarray((mean(a * b) - a * mean(b) - b * mean(a) + a * b).sum(axis=0))

    def trust(self, x: Unexplained, y: Unexplained) -> Vector:
        """Weigh the rows, by less where the jumps are large beside the noise."""

        def relative_jumps(own: Unexplained) -> Vector:
            taken, noise = own.taken[:_FEATURES], np.square(own.left[:_FEATURES]).mean(axis=1).sum()
            return np.asarray(abs(self.jumps(taken, taken)) / noise)

        weights = 1 / np.square(1 + np.sqrt(relative_jumps(x) * relative_jumps(y)))
        return np.asarray(weights / np.sqrt(np.square(weights).mean()))
