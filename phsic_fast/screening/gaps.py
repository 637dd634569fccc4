"""Pairs with missing values. Each has its own rows and bandwidths, so they share no summary."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.jit.compiler import Indices, Matrix, Vector
from ..engine.variable import Variable
from ..inputs.options import MIN_ROWS
from ..null.alone import samples_alone
from ..null.score import ONE_SCALE, Sample, Scales, pool
from ..runtime.workers import Workers
from .ranks import midranks, row_dots, unit_rows
from .tiling import Sides


def keep_shared(x: Matrix, y: Matrix, groups: list[slice]) -> NDArray[np.bool_]:
    """Blank, in both sides of each pair, the rows that it does not use; return the others."""
    used = ~(np.isnan(x) | np.isnan(y))
    for span in groups:
        used[used[:, span].sum(axis=1) < MIN_ROWS, span] = False
    x[~used] = y[~used] = np.nan
    return used


class Shared(NamedTuple):
    """The pairs of a tile that share enough rows; every other row of theirs is NaN."""

    sides: Sides
    i: Indices
    j: Indices
    x: Matrix
    y: Matrix
    used: NDArray[np.bool_]

    @classmethod
    def read(cls, sides: Sides, i: Indices, j: Indices) -> "Shared":
        x, y = (own.table.cells.read(own.columns)[at] for own, at in ((sides.x, i), (sides.y, j)))
        used = keep_shared(x, y, sides.x.table.spans)
        enough = used.any(axis=1)
        return cls(sides, i[enough], j[enough], x[enough], y[enough], used[enough])

    def variables(self) -> list[Variable]:
        """Return each pair's x, then its y, on their shared rows."""
        xs = self.sides.x.table.variables(self.sides.x.columns[self.i], self.x, self.used)
        ys = self.sides.y.table.variables(self.sides.y.columns[self.j], self.y, self.used)
        return [variable for pair in zip(xs, ys, strict=True) for variable in pair]

    def samples(self, scales: Scales, for_pvalues: bool, workers: Workers) -> list[Sample]:
        groups, starts = None, [span.start for span in self.sides.x.table.spans]
        if starts[1:]:
            ends = np.add.reduceat(self.used, starts, axis=1, dtype=int).cumsum(axis=1).tolist()
            groups = [list(map(slice, [0, *own], own)) for own in ends]
        is_swapped = np.greater(*self.sides.positions(self.i, self.j).T)
        return samples_alone(self.variables(), groups, scales, for_pvalues, workers, is_swapped)

    def excess(self, workers: Workers) -> Vector:
        """Return the strength of the mid-ranks minus the squared Spearman correlation."""
        x, y = self.sides.x.ranked, self.sides.y.ranked
        assert x
        assert y
        ranks = self._replace(sides=Sides(x, y, False), x=midranks(self.x), y=midranks(self.y))
        strength = pool(*ranks.samples(ONE_SCALE, False, workers))[1]
        correlation = row_dots(*(unit_rows(own, x.table.spans) for own in (ranks.x, ranks.y)))
        is_nominal = x.table.is_nominal[x.columns[self.i]] | y.table.is_nominal[y.columns[self.j]]
        return np.where(is_nominal, np.nan, strength - correlation**2)
