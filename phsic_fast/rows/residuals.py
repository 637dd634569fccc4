"""Take out of columns, and of their features, what one basis of covariates explains."""

import math
from typing import NamedTuple

import numpy as np

from ..engine.jit.compiler import Flags, Matrix, Vector, kernel
from ..regression.axes import LONG_TAILS, FitAxis
from ..regression.basis import Basis, shrinkage
from ..regression.features import is_tied
from ..regression.neighbours import Neighbours
from ..regression.search import DETERMINED

_MOST_STEPS, _SETTLED = 40, 1e-18  # of conjugate gradients, and of their squared length
_CLEAR_AGREEMENT = 3.0  # standard deviations
_MISSED = 1.5  # for each unit of agreement, since neighbours are not quite alike


class Means(NamedTuple):
    """The regression of some numeric columns."""

    targets: Matrix  # standardised, and warped where that fits better
    residuals: Matrix  # 0 where a value is missing
    are_tied: Flags  # residuals of tied values would only mirror the fit
    shares: Vector  # the residuals' deviation, over one of the values that outliers do not inflate

    @property
    def are_determined(self) -> Flags:
        return self.shares <= DETERMINED


class Residualiser(NamedTuple):
    basis: Basis
    neighbours: Neighbours | None = None  # in the covariates, once the basis is final
    missed: Matrix | None = None  # see `Misfit`

    def residuals(self, functions: Matrix, present: Flags) -> Matrix:
        """Fit each function on its own rows. It is 0 in the others, and so is its residual.

        Those are filled with whatever leaves no residual there, by conjugate gradients.
        """
        left = self.basis.residuals(functions)
        at = np.flatnonzero(~present.all(axis=1))
        if not len(at):
            return left
        partial, missing = left[at], ~present[at]
        direction, least = partial * missing, _SETTLED * _squares(partial)
        length = _squares(direction)
        for _ in range(_MOST_STEPS):
            is_open = length > least
            if not is_open.any():
                break
            moved = self.basis.residuals(direction)
            partial -= moved * (is_open * length / _squares(moved).clip(1e-300))
            previous, length = length, _squares(partial * missing)
            direction = partial * missing + direction * (length / previous.clip(1e-300))
        left[at] = partial * ~missing
        return left

    def means(self, values: Matrix) -> Means:
        values, present = np.ascontiguousarray(values), ~np.isnan(values)
        targets, ties = np.zeros(values.shape), np.empty((3, len(values)))
        _standardise(values, np.sort(values), targets, ties)
        (levels, largest, bulks), rows = ties, present.sum(axis=1)
        left, are_tied = self.residuals(targets, present), is_tied(levels, largest, rows)
        shares = np.sqrt(_squares(left)[:, 0] / rows.clip(1)) / bulks
        are_long = _squares(np.square(targets))[:, 0] > LONG_TAILS * rows
        candidates = (
            (at, FitAxis(values[at, present[at]]).warped)
            for at in np.flatnonzero(are_long & ~are_tied & (shares > DETERMINED))
        )
        if warps := {at: warp for at, warp in candidates if warp}:
            chosen, warped = np.array(list(warps)), np.zeros((len(warps), values.shape[1]))
            warped[present[chosen]] = np.concatenate([warp.values for warp in warps.values()])
            others = self.residuals(warped, present[chosen])
            slopes = np.exp([[2 * warp.log_slope] for warp in warps.values()])
            better = (_squares(others) < _squares(left[chosen]) * slopes)[:, 0]
            targets[chosen[better]], left[chosen[better]] = warped[better], others[better]
        return Means(targets, left, are_tied, shares)

    def noises(self, values: Matrix) -> Matrix:
        """Return what to take features of: residuals, tied values as they are, or else zeros."""
        fit = self.means(values)
        noises = fit.residuals / shrinkage(self.basis.leverages())
        noises[fit.are_tied], noises[fit.are_determined] = fit.targets[fit.are_tied], 0.0
        return np.where(np.isnan(values), np.nan, noises)

    def biases(self, features: Matrix) -> Matrix:
        """Return the length of what the fit may have missed in each feature, by each sign of it."""
        assert self.neighbours is not None
        assert self.missed is not None
        agreement, deviations = agreements(features, self.neighbours)
        implied = _MISSED * agreement * (deviations > _CLEAR_AGREEMENT)
        return np.column_stack([np.sqrt(implied), abs(features @ self.missed.T)])


def agreements(residuals: Matrix, neighbours: Neighbours) -> tuple[Vector, Vector]:
    """Sum each residual times its neighbours' mean. Also return that in standard deviations."""
    terms = residuals * neighbours.mean(residuals)
    sums = terms.sum(axis=1)
    return sums, sums / np.sqrt(2 * _squares(terms)[:, 0]).clip(1e-300)


def _squares(functions: Matrix) -> Matrix:
    return np.asarray(np.einsum("kt,kt->k", functions, functions)[:, None])


@kernel
def _standardise(values: Matrix, ordered: Matrix, out: Matrix, ties: Matrix) -> None:
    """`ties` gets each one's levels, its largest tie, and how widely the middle levels spread.

    This overwrites `ordered`. `out` is left alone where a value is missing, or all are equal.
    """
    for k in range(len(values)):
        column, levels, target = values[k], ordered[k], out[k]
        rows = count = run = largest = 0
        while rows < levels.size and not math.isnan(levels[rows]):
            is_new = rows == 0 or levels[rows] > levels[count - 1]
            count, run = count + is_new, 1 if is_new else run + 1
            levels[count - 1], largest, rows = levels[rows], max(largest, run), rows + 1
        ties[0, k], ties[1, k], ties[2, k] = count, largest, 1.0
        if count < 2:
            continue
        unit = 2.0 ** -min(max(math.frexp(max(-levels[0], levels[count - 1]))[1], -1000), 1000)
        low, high = levels[count // 4] * unit, levels[3 * count // 4] * unit
        total = squares = 0.0
        for row in range(column.size):
            target[row] = 0.0 if math.isnan(column[row]) else column[row] * unit - low
        for row in range(column.size):
            total += target[row]
        for row in range(column.size):
            target[row] -= 0.0 if math.isnan(column[row]) else total / rows
        for row in range(column.size):
            squares += target[row] * target[row]
        deviation = math.sqrt(squares / rows)
        for row in range(column.size):
            target[row] /= deviation
        ties[2, k] = min(max((high - low) / deviation, 1e-150), 1.0)
