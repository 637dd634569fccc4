"""What depends on the covariates alone, and so serves every regression on them."""

import functools

import numpy as np

from ..engine.jit.compiler import Matrix
from ..runtime.limits import require_memory
from ..runtime.workers import Workers
from .axes import FitAxis, linear_terms, uncorrelated
from .basis import Basis, crossed
from .loops.projection import gram
from .neighbours import Neighbours
from .terms.cells import discrete

_ROWS_A_CELL = 20  # with this many, all the cells cost too little to be worth a search
_KEPT_SPACES = 2


class Covariates:
    """Columns to regress on, with a starting `basis` of their linear terms and categories."""

    def __init__(self, columns: list[FitAxis], workers: Workers) -> None:
        self.columns, self.rows = columns, len(columns[0].values)
        self._neighbours: dict[bytes, Neighbours] = {}
        numbers = [axis.values for axis in columns if not axis.is_category]
        categories = sorted((a for a in columns if a.is_category), key=lambda a: -a.levels)
        # Beyond those of the starting basis; each costs memory and time for every row.
        self.most_directions = min(max(4_000_000 // self.rows, 180), 400)
        functions = 10 * len(numbers) + 3 * sum(axis.levels for axis in categories[1:])
        require_memory(
            8.0 * self.rows * (functions + 2 * self.most_directions),
            f"A regression of {self.rows:,} rows on {len(columns):,} column(s)",
            "Pass a sample of the rows, or fewer columns or categories.",
        )

        start = categories[0].codes if categories else np.zeros(self.rows, np.int64)
        every = functools.reduce(crossed, (axis.codes for axis in discrete(columns)), start)
        self.basis = Basis(every if _ROWS_A_CELL * every.max() < self.rows else start, workers)
        self.basis = self.basis.with_functions(uncorrelated(numbers, self.rows))
        self.numeric_directions = len(self.basis.directions)  # which are the first
        for axis in categories[1:]:
            self.basis = self.basis.with_functions(axis.indicators(axis.levels))
        # It outlives the regressions, so it keeps no spare rows for them to write in.
        self.basis = self.basis.extended(self.basis.directions[:0], spare=0)

    def neighbours(self, space: Matrix) -> Neighbours:
        """The last few are kept, since a fit that has settled asks for the same ones again."""
        key = space.tobytes()
        found = self._neighbours.get(key) or Neighbours(space, self.basis.workers)
        self._neighbours = dict(list(self._neighbours.items())[-_KEPT_SPACES:]) | {key: found}
        return found

    @functools.cached_property
    def lines(self) -> Matrix:
        return linear_terms(self.columns, self.rows)

    def slopes(self, targets: Matrix) -> Matrix:
        """Return each column's slope in a linear fit of each target, over its error for noise 1."""
        return np.asarray(self._to_slopes @ [targets @ axis.line for axis in self.columns])

    @functools.cached_property
    def _to_slopes(self) -> Matrix:
        products = gram(np.array([axis.line for axis in self.columns]))
        inverse = np.linalg.inv(products + 1e-6 * self.rows * np.eye(len(products)))
        return np.asarray(inverse / np.sqrt(inverse.diagonal())[:, None])
