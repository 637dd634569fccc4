"""Estimate how much of a product of two residuals is signal that their regression missed.

No fit is right for every signal, and what it misses in both variables looks like dependence. Four
signs give that away. A fit that needed many weak terms, or many blocks on several columns, has left
more of them behind; a rule has rows on the wrong side of its edges; and a missed signal, unlike
noise, agrees between rows whose covariates are alike. The factors that turn those signs into a
bias correction are empirical: `bench.conditional` measures what they give.
"""

import math
from collections.abc import Callable

import numpy as np

from ..engine.jit.compiler import Matrix, Vector
from ..runtime.workers import spans
from .axes import FitAxis, coordinates, linear_terms
from .basis import cell_sums
from .features import ResidualFeatures
from .neighbours import Neighbours
from .search import Regression

_WRONG_SIDE = 0.3  # missed signal, for each unit of jump between neighbours
_FOR_A_BLOCK = 1.8  # missed signal, in standard deviations of the product
_FAINT = 12.0  # the evidence for a block that the search could as well have missed
_FLIPS = 8
_FEW_COLUMNS = 4  # which the search covers so well that agreement is more often chance
_CLEAR_IN_FEW, _CLEAR_IN_MANY = 2.0, 1.3  # standard deviations of agreement
_MOST_IMPLIED = 12  # missed signal, for each unit of agreement
_EDGE_FEATURES = 3  # the leading ones show the edges
_MAX_COLUMNS = 64  # for products of columns

Agreement = Callable[[Matrix, Matrix], Matrix]  # for each pair of a first and a second


class Edges:
    """The rows near the edges of a fit's `rules`, which may lie on the wrong side of one."""

    def __init__(self, regression: Regression) -> None:
        directions = np.concatenate([rule.directions for rule in regression.rules])
        self._overlaps = regression.added_directions @ directions.T
        self._rules = np.concatenate([own * is_near for own, is_near in regression.rules])
        self._neighbours = regression.covariates.neighbours(coordinates(regression.ruled))

    def jumps(self, first: Matrix, second: Matrix) -> Vector:
        """Multiply how far two fits jump from each row to its neighbours, given their `taken`."""
        a, b = (taken @ self._overlaps @ self._rules for taken in (first, second))
        mean = self._neighbours.mean
        return np.asarray((mean(a * b) - a * mean(b) - b * mean(a) + a * b).sum(axis=0))

    def trust(self, x: ResidualFeatures, y: ResidualFeatures) -> Vector:
        """Weigh the rows, by less where the jumps are large beside the noise."""

        def relative_jumps(side: ResidualFeatures) -> Vector:
            taken, left = side.taken[:_EDGE_FEATURES], side.left[:_EDGE_FEATURES]
            return np.asarray(abs(self.jumps(taken, taken)) / np.square(left).mean(axis=1).sum())

        weights = 1 / np.square(1 + np.sqrt(relative_jumps(x) * relative_jumps(y)))
        return np.asarray(weights / np.sqrt(np.square(weights).mean()))


def bias_share(
    left: Matrix, taken: Matrix, weights: Vector, regression: Regression, edges: Edges | None
) -> float:
    """Return the share of Σ weight·left[0]·left[1], which is positive, that may be bias.

    `left` holds two residuals, and `taken` the coefficients of the fit's added directions.
    """
    deviations = np.sqrt(np.square(left).sum(axis=1, keepdims=True) / regression.basis.dof)
    left, taken = left / deviations, taken / deviations
    missed = [
        _beyond_weak_terms(left, taken, weights, regression),
        _beyond_joint_blocks(taken, weights, regression),
        _WRONG_SIDE * float(weights @ edges.jumps(taken[:1], taken[1:])) if edges else 0.0,
        _implied_by_agreement(left, weights, regression),
    ]
    return sum(max(part, 0.0) for part in missed) / float(weights @ (left[0] * left[1]))


def _beyond_joint_blocks(taken: Matrix, weights: Vector, regression: Regression) -> float:
    """One block on several columns is often the signal's own form. More only approximate it."""
    if len(regression.covariates.columns) < 3:
        return 0.0
    count = sum(min(_FAINT / evidence, 1.0) for evidence in sorted(regression.joint_evidence)[:-1])
    likeness = taken[0] @ taken[1] / max(np.linalg.norm(taken, axis=1).prod(), 1e-9)
    deviation = float(weights.mean()) * math.sqrt(regression.basis.dof)
    return float(_FOR_A_BLOCK * count * likeness * deviation)


def _implied_by_agreement(left: Matrix, weights: Vector, regression: Regression) -> float:
    # Flipping signs keeps any true dependence, and destroys any signal.
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_FLIPS, len(weights)))
    signs *= math.sqrt(len(weights) / regression.basis.dof)
    first, second = (np.vstack([side, regression.basis.residuals(signs * side)]) for side in left)
    correlation = float(left[0] @ left[1]) / regression.basis.dof
    clear = _CLEAR_IN_FEW if len(regression.covariates.columns) <= _FEW_COLUMNS else _CLEAR_IN_MANY
    implied = 0.0
    for agreement in _agreements(regression):
        table = agreement(first * weights, second)
        excess = table[0, 0] - table.diagonal()[1:].mean()
        unlike = table[1:, 1:][~np.eye(_FLIPS, dtype=bool)]
        deviation = math.sqrt(np.square(unlike).mean() * (1 + correlation**2) * (1 + 1 / _FLIPS))
        # Rows that are alike share only a part of a signal, so clear agreement implies much more.
        if excess > clear * deviation > 0:
            implied = max(implied, excess * min(2.7 * (excess / deviation - clear), _MOST_IMPLIED))
    return implied


def _beyond_weak_terms(
    left: Matrix, taken: Matrix, weights: Vector, regression: Regression
) -> float:
    """Extrapolate from the products of the fit's small coefficients to those that it left out.

    For a signal of finite smoothness, what a good truncation leaves is of the order of the number
    of terms near the level of the noise. It is more where they are a large part of `dof`.
    """

    def faded(coefficients: Matrix) -> Matrix:
        return np.asarray(coefficients * np.exp(-np.square(coefficients) / 12))

    basis = regression.basis
    directions = regression.added_directions
    first, second = faded(taken) @ directions
    weak = float(weights @ (first * second))
    first, second = faded(left * math.sqrt(len(weights) / basis.dof))
    excess = weak - len(directions) * float(np.mean(weights * first * second))
    excess = max(excess - 0.4 * math.sqrt(len(directions) * np.mean(np.square(weights))), 0.0)
    return excess * (0.8 + 12 * weak / basis.dof)


def _agreements(regression: Regression) -> list[Agreement]:
    covariates, basis = regression.covariates, regression.basis
    agreements = [_among_neighbours(covariates.neighbours(regression.space()))]
    active = [a for a in regression.active if a in covariates.columns and not a.is_category]
    if len(active) > 1:
        # A signal may follow the difference of two collinear columns, which plain distances hide.
        uncorrelated = linear_terms(active[:4], covariates.rows)
        others = [a for a in covariates.columns if not a.is_category and a not in active]
        agreements.append(_among_neighbours(covariates.neighbours(uncorrelated)))
        agreements.append(_along_each_column((active + others)[:12]))
    lines = covariates.basis.directions[: min(covariates.numeric_directions, _MAX_COLUMNS)]
    if len(lines) > 6:  # where no row has near neighbours
        agreements.append(_along_products(lines, basis.dof))
    return agreements


def _among_neighbours(neighbours: Neighbours) -> Agreement:
    """Sum the products of each row's value with the mean of the other variable near it."""
    return lambda first, second: first @ neighbours.mean(second).T


def _along_each_column(axes: list[FitAxis]) -> Agreement:
    """Sum the products of different rows that share a narrow bin of any one column."""
    m = len(axes[0].values)
    width = max(m // 24, 4)
    binnings = [axis.bins(width, shift) for axis in axes for shift in (0, width // 2)]
    bins = [(codes, np.bincount(codes)) for codes in binnings]

    def agreement(first: Matrix, second: Matrix) -> Matrix:
        total, self_weights = np.zeros((len(first), len(second))), np.zeros(m)
        for codes, sizes in bins:
            a, b = (cell_sums(side, codes, len(sizes)) for side in (first, second))
            total += (a / sizes) @ b.T
            self_weights += 1 / sizes[codes]
        return np.asarray(total - (first * self_weights) @ second.T) / 2

    return agreement


def _along_products(lines: Matrix, dof: int) -> Agreement:
    """Sum the products of the two variables' coefficients on each product of two columns."""
    m = lines.shape[1]

    def agreement(first: Matrix, second: Matrix) -> Matrix:
        moments = np.zeros((2, len(first), len(lines), len(lines)))
        self_weights = np.empty(m)  # the weight of each row's product with itself
        for rows in spans(m, 512):
            part = (math.sqrt(m) * lines[:, rows]).clip(-3, 3)
            squares = np.square(part)
            self_weights[rows] = np.square(squares.sum(axis=0)) - np.square(squares).sum(axis=0)
            for moment, side in zip(moments, (first, second), strict=True):
                moment += (part * side[:, None, rows]) @ part.T
        a, b = np.triu(moments, 1).reshape(2, len(first), -1)
        # The fit has taken a share of each product, on both sides.
        return np.asarray((a @ b.T - (first * self_weights / 2) @ second.T) * m / dof**2)

    return agreement
