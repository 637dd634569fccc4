"""Estimate how much of a product of two residuals is signal that their regression missed.

No fit is right for every signal, and what it misses in both variables looks like dependence. Two
signs give that away. A fit that needed many weak terms has left more of them behind; and a missed
signal, unlike noise, agrees between rows whose covariates are alike. The factors that turn those
signs into an allowance are empirical: `bench.conditional` measures what they give.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from ..engine.compiler import Matrix, Vector
from ..engine.workers import spans
from ..regression.axes import Axis, linear_terms
from ..regression.basis import cell_sums
from ..regression.search import Regression

_NEIGHBOURS = 5
_FLIPS = 8
_CLEAR = 1.6  # standard deviations of agreement
_MOST_IMPLIED = 12  # missed signal, for each unit of agreement
_MAX_COLUMNS = 64  # for products of columns

Agreement = Callable[[Matrix, Matrix], Matrix]  # for each pair of a first and a second


def missed_share(left: Matrix, taken: Matrix, weights: Vector, regression: Regression) -> float:
    """Return the share of Σ weight·left[0]·left[1], which is positive, that may be misfit.

    `left` holds two residuals, and `taken` the coefficients of the fit's added directions.
    """
    deviations = np.sqrt(np.square(left).sum(axis=1, keepdims=True) / regression.basis.freedom)
    left, taken = left / deviations, taken / deviations
    missed = _beyond_weak_terms(left, taken, weights, regression)
    # Each rule puts a row or two on the wrong side of its edges.
    missed += max(1.2 * regression.rules * np.sign(taken[0] @ taken[1]) * weights.mean(), 0.0)

    # Flipping signs keeps any true dependence, and destroys any signal.
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_FLIPS, len(weights)))
    signs *= math.sqrt(len(weights) / regression.basis.freedom)
    first, second = (np.vstack([side, regression.basis.residuals(signs * side)]) for side in left)
    correlation = float(left[0] @ left[1]) / regression.basis.freedom
    for agreement in _agreements(regression):
        table = agreement(first * weights, second)
        excess = table[0, 0] - table.diagonal()[1:].mean()
        unlike = table[1:, 1:][~np.eye(_FLIPS, dtype=bool)]
        deviation = math.sqrt(np.square(unlike).mean() * (1 + correlation**2) * (1 + 1 / _FLIPS))
        # Rows that are alike share only a part of a signal, so clear agreement implies much more.
        if excess > _CLEAR * deviation > 0:
            missed = max(missed, excess * min(3 * (excess / deviation - _CLEAR), _MOST_IMPLIED))
    return max(missed, 0.0) / float(weights @ (left[0] * left[1]))


def _beyond_weak_terms(
    left: Matrix, taken: Matrix, weights: Vector, regression: Regression
) -> float:
    """Extrapolate from the products of the fit's small coefficients to those that it left out.

    For a signal of finite smoothness, what a good truncation leaves is of the order of the number
    of terms near the level of the noise. It is more where they are a large part of the freedom.
    """

    def faded(coefficients: Matrix) -> Matrix:
        return np.asarray(coefficients * np.exp(-np.square(coefficients) / 12))

    basis = regression.basis
    directions = regression.added_directions
    first, second = faded(taken) @ directions
    weak = float(weights @ (first * second))
    first, second = faded(left * math.sqrt(len(weights) / basis.freedom))
    excess = weak - len(directions) * float(np.mean(weights * first * second))
    excess = max(excess - 0.4 * math.sqrt(len(directions) * np.mean(np.square(weights))), 0.0)
    return excess * (0.8 + 12 * weak / basis.freedom)


def _agreements(regression: Regression) -> list[Agreement]:
    threads = regression.basis.workers.threads if regression.covariates.rows > 16_000 else 1
    found = [_among_neighbours(regression.space(), threads)]
    lines = regression.covariates.basis.directions[
        : min(regression.covariates.numeric_directions, _MAX_COLUMNS)
    ]
    columns = [axis for axis in regression.active if axis in regression.covariates.columns]
    numbers = [axis for axis in columns if not axis.is_category][:12]
    if len(numbers) > 1:
        # A signal may follow the difference of two collinear columns, which plain distances hide.
        uncorrelated = linear_terms(numbers[:4], regression.covariates.rows)
        found += [_among_neighbours(uncorrelated, threads), _along_each_column(numbers)]
    if len(lines) > 6:  # where no row has near neighbours
        found.append(_along_products(lines))
    return found


def _among_neighbours(space: Matrix, threads: int) -> Agreement:
    """Sum the products of each row's value with the mean of the other variable near it."""
    mixture = (space * np.sqrt(np.arange(2, 2 + len(space)) + math.pi)[:, None]).sum(axis=0)
    _, firsts, sites, sizes = np.unique(mixture, True, True, True)
    points = space.T[firsts]
    ranks = list(range(1, min(_NEIGHBOURS + 1, len(points)) + 1))
    tree, slack = KDTree(points, leafsize=24), max(len(space) - 2, 0) / 3
    distances, near = np.empty((len(points), len(ranks))), np.empty((len(points), len(ranks)), int)
    at = tree.indices  # in this order, successive queries meet the same leaves
    distances[at], near[at] = tree.query(points[at], ranks, eps=slack, workers=threads)
    # A site draws on others only until it has enough rows.
    shares = 1.0 * (sizes[near].cumsum(axis=1) - sizes[near] <= _NEIGHBOURS)
    shares *= np.clip(
        1e3 * (1 - distances / distances[:, -1:]), 0, 1
    )  # ties with the last fall out
    counts = np.maximum((shares * sizes[near]).sum(axis=1) - 1, 1)[sites]

    def agreement(first: Matrix, second: Matrix) -> Matrix:
        sums = cell_sums(second, sites, len(points))
        nearby = np.zeros_like(sums)
        for share, other in zip(shares.T, near.T, strict=True):
            nearby += share * sums[:, other]
        return np.asarray((first / counts) @ (nearby[:, sites] - second).T)

    return agreement


def _along_each_column(axes: list[Axis]) -> Agreement:
    """Sum the products of different rows that share a narrow bin of any one column."""
    m, bins = len(axes[0].values), []
    for axis in axes:
        firsts = np.flatnonzero(np.concatenate([[True], axis.rises[1:]]))
        codes = np.unique(firsts // max(m // 24, 4), return_inverse=True)[1][axis.codes]
        bins.append((codes, np.bincount(codes)))

    def agreement(first: Matrix, second: Matrix) -> Matrix:
        total, own = np.zeros((len(first), len(second))), np.zeros(m)
        for codes, sizes in bins:
            a, b = (cell_sums(side, codes, len(sizes)) for side in (first, second))
            total += (a / sizes) @ b.T
            own += 1 / sizes[codes]
        return np.asarray(total - (first * own) @ second.T)

    return agreement


def _along_products(lines: Matrix) -> Agreement:
    """Sum the products of the two variables' coefficients on each product of two columns."""
    m = lines.shape[1]

    def agreement(first: Matrix, second: Matrix) -> Matrix:
        moments = np.zeros((2, len(first), len(lines), len(lines)))
        own = np.empty(m)  # the weight of each row's product with itself
        for rows in spans(m, 512):
            part = (math.sqrt(m) * lines[:, rows]).clip(-3, 3)
            squares = np.square(part)
            own[rows] = np.square(squares.sum(axis=0)) - np.square(squares).sum(axis=0)
            for moment, side in zip(moments, (first, second), strict=True):
                moment += (part * side[:, None, rows]) @ part.T
        a, b = np.triu(moments, 1).reshape(2, len(first), -1)
        return np.asarray((a @ b.T - (first * own / 2) @ second.T) / m)

    return agreement
