"""The null distribution of PHSIC between what covariates leave of two variables.

If x and y are independent given z, products of their residual features have a mean of zero,
whatever function of z weighs them. An error in one regression matters only where the other errs
too (Shah and Peters 2020), and `bias` corrects for that.
"""

import math
from typing import NamedTuple

import numpy as np

from ..engine.jit.compiler import IndexMatrix, Matrix, Stack, Vector
from ..null.moments import log_weighted_chi2_tail
from ..runtime.workers import spans
from .basis import shrinkage
from .bias import Edges, bias_share
from .features import ResidualFeatures
from .loops.functions import fill_products
from .loops.projection import gram
from .search import Regression

_MAX_PRODUCTS = 160
_LEAST_PRODUCT = 2e-3  # of the largest variance
_WEIGHTED_COLUMNS = 4
_WEIGHTS = np.array([[0.4], [0.2]])  # of their first two functions, beside the constant's 1
_CORRECT_BELOW = math.log(0.3)  # the bias correction only raises p, so a larger one needs none


class Outcome(NamedTuple):
    statistic: float
    strength: float
    log_pvalue: float
    log_pvalue_if_fitted: float  # with no bias correction


def score_given(pair: list[ResidualFeatures], regression: Regression) -> Outcome:
    (x, y), m = pair, regression.covariates.rows
    edges = Edges(regression) if regression.rules else None
    sides = x.left, y.left, _weights(regression) * (edges.trust(x, y) if edges else 1.0)
    sizes = [np.einsum("ki,ki->k", side, side) / m for side in sides]
    terms = _largest_products(sizes)
    sums, variances = _sums_and_variances(sides, terms, regression.basis.leverages())
    squares, chance = float(sums @ sums), float(variances.sum())
    scale = float(np.linalg.norm(sizes[0]) * np.linalg.norm(sizes[1]))
    if not chance > 1e-14 * m * scale:  # no row has both a residual of x and one of y
        return Outcome(0.0, 0.0, 0.0, 0.0)

    plain = corrected = log_weighted_chi2_tail(squares, variances)
    if plain < _CORRECT_BELOW and squares > chance:
        tensor = np.zeros([len(side) for side in sides])
        tensor[tuple(terms.T)] = sums
        a, b, c = _leading_mixtures(tensor)
        left, taken = np.array([a @ x.left, b @ y.left]), np.array([a @ x.taken, b @ y.taken])
        kept = max(1 - bias_share(left, taken, c @ sides[2], regression, edges), 0.0)
        corrected = log_weighted_chi2_tail(chance + kept**2 * (squares - chance), variances)
    statistic = (squares - chance) / m**2
    return Outcome(statistic, float(np.clip(statistic / scale, -1, 1)), corrected, plain)


def _weights(regression: Regression) -> Matrix:
    """Return 1 and a few functions of z, which find a dependence whose sign changes with z."""
    columns = regression.covariates.columns
    active = [axis for axis in regression.active if axis in columns]
    columns = list(dict.fromkeys(active + columns))[:_WEIGHTED_COLUMNS]
    parts = [np.ones((1, regression.covariates.rows))]
    for axis in columns:
        functions = axis.functions(2)
        parts.append(_WEIGHTS[: len(functions)] / math.sqrt(len(columns)) * functions)
    return np.concatenate(parts)


def _largest_products(sizes: list[Vector]) -> IndexMatrix:
    variances = np.einsum("i,j,k->ijk", *sizes)
    ordered = np.sort(variances, axis=None)[::-1]
    least = _LEAST_PRODUCT * ordered[0]
    if len(ordered) > _MAX_PRODUCTS:
        least = max(least, min(ordered[_MAX_PRODUCTS] * (1 + 1e-9), ordered[0] / 2))
    return np.argwhere(variances > least)


def _sums_and_variances(
    sides: tuple[Matrix, ...], terms: IndexMatrix, leverages: Vector
) -> tuple[Vector, Vector]:
    """Sum each product over the rows, and return the eigenvalues of those sums' covariance."""
    places = np.ascontiguousarray(terms + np.cumsum([0, len(sides[0]), len(sides[1])]))
    # Fitted residuals are correlated between rows, which their squares do not show.
    inflation = 1 / shrinkage(leverages)
    sums, moments = np.zeros(len(terms)), np.zeros((len(terms), len(terms)))
    for rows in spans(len(leverages), 1024):
        factors = np.concatenate([side[:, rows] for side in sides])
        factors[: len(sides[0])] *= inflation[rows]
        products = np.empty((len(terms), factors.shape[1]))
        fill_products(factors, places, products)
        sums += products @ (1 / inflation[rows])
        moments += gram(products)
    return sums, np.linalg.eigvalsh(moments - np.outer(sums, sums) / len(leverages)).clip(min=0)


def _leading_mixtures(tensor: Stack) -> tuple[Vector, Vector, Vector]:
    """Return the mixture along each axis whose product holds about the most of the tensor."""
    c = np.linalg.svd(tensor.reshape(-1, tensor.shape[2]), full_matrices=False)[2][0]
    left, _, right = np.linalg.svd(tensor @ c)
    return left[:, 0], right[0], c
