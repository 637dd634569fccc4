"""A column as a sum of lines, curves and categories of others (Bühlmann, Peters and Ernest 2014).

A cost is −log likelihood, less that of the column alone, plus a price for each parameter.
"""

import functools
import math

import numpy as np
from scipy.special import log_softmax, ndtri

from ...engine.jit.compiler import Flags, Indices, Matrix, Vector
from ...inputs.variables import standardised
from ...regression.basis import crossed
from ...regression.features import is_tied
from ..samples import NORMAL_ENTROPY, entropy, untied

Term = tuple[int, bool]  # a column, and whether it enters with all its functions or as a line
Terms = frozenset[Term]

_MOST_TERMS = 24
_MOST_FUNCTIONS = 9  # of a curve
_BEND = 0.5  # the price of each but its line, since few curves need them all
_LEVEL_PRICE = 1.0  # as in AIC, for levels past that many: together they seldom fit by chance
_CHANCE = 0.3  # times √m: how much likelier than normal noise some can seem, though it is normal
_RIDGE = 1e-8  # of a function's squared length
_SHARPNESS = np.array([0.25, 0.5, 0.75, 1.0, 1.5])[:, None, None]


def has_mass(values: Vector) -> bool:
    """Know small counts and censored numbers, whose spikes would pass for a telling shape."""
    sizes = np.unique(values, return_counts=True)[1]
    return bool(is_tied(len(sizes), sizes.max(), len(values)))


def functions_of(values: Vector, is_category: bool) -> Matrix:
    """Return a category's indicators, or a number as an effect and then as a cause.

    As a cause it is a natural cubic spline, a line first. As an effect, its rounding is spread out,
    or if it `has_mass` it becomes its normal scores.
    """
    if is_category:
        return _orthonormal((values == np.unique(values)[1:, None]).astype(float))
    width = min(_MOST_FUNCTIONS, max(round(len(values) ** (1 / 3)) - 1, 2))
    values = standardised(values)
    if has_mass(values):
        _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
        effect = ndtri((sizes.cumsum() - (sizes - 1) / 2) / (len(values) + 1))[codes]
    else:
        effect = untied(values, np.arange(len(values), dtype=float))
    knots = np.quantile(values, np.linspace(0.01, 0.99, width + 1))
    cubes = np.maximum(values - knots[:, None], 0) ** 3
    bends = (cubes[:-1] - cubes[-1]) / np.maximum(knots[-1] - knots[:-1, None], 1e-9)
    return np.vstack(
        [standardised(effect), _orthonormal(np.vstack([values, bends[:-1] - bends[-1]]))]
    )


def _orthonormal(functions: Matrix) -> Matrix:
    kept = functions[:0]
    for function in functions - functions.mean(axis=1, keepdims=True):
        left = function - kept @ function @ kept
        left -= kept @ left @ kept
        if left @ left > 1e-14 * (function @ function):
            kept = np.vstack([kept, standardised(left) / math.sqrt(len(left))])
    return kept * math.sqrt(functions.shape[1])


class Additive:
    """Least squares from one Gram matrix, of each column's `functions_of`."""

    def __init__(self, values: Matrix, functions: list[Matrix], is_category: Flags) -> None:
        self._values, self._is_category, self._rows = values, is_category, values.shape[1]
        self._functions = np.concatenate(functions)
        self._functions -= self._functions.mean(axis=1, keepdims=True)
        self._products = self._functions @ self._functions.T / self._rows
        self._products[np.diag_indices_from(self._products)] += _RIDGE
        self.has_density = ~is_category & [not has_mass(column) for column in values]
        self._spans: dict[Term, range] = {}
        self._prices = np.full(len(self._products), math.log(self._rows) / 2)  # as in BIC
        self._targets, stop = [], 0
        for column, block in enumerate(functions):
            start, stop = stop, stop + len(block)
            if is_category[column]:
                self._targets.append(np.arange(start, stop))
                self._spans[column, True] = range(start, stop)
                self._prices[start + _MOST_FUNCTIONS : stop] = _LEVEL_PRICE
            else:
                self._targets.append(np.array([start]))
                self._spans[column, False] = range(start + 1, start + 2)
                self._spans[column, True] = range(start + 1, stop)
                self._prices[start + 2 : stop] *= _BEND
        self.terms = sorted(self._spans, key=lambda term: len(self._spans[term]))
        spans = [self._spans[term] for term in self.terms]
        self._batches = []  # of terms with one width: their functions, and the products of those
        for width in sorted(set(map(len, spans))):
            at = np.array([span for span in spans if len(span) == width])
            self._batches.append((at, self._products[at[:, :, None], at[:, None]]))

    def gains(self, child: int, chosen: Terms) -> Vector:
        """Return how much each of `terms` would lower the rough cost."""
        at, targets = self._places(chosen), self._targets[child]
        if len(chosen) >= _MOST_TERMS or (len(at) and 3 * (len(at) + _MOST_FUNCTIONS) > self._rows):
            return np.zeros(len(self.terms))
        products = self._products[at]
        taken = np.linalg.inv(np.linalg.cholesky(products[:, at])) @ products
        links = self._products[:, targets] - taken.T @ taken[:, targets]
        links = links @ np.linalg.inv(np.linalg.cholesky(links[targets])).T
        prices, count, gains = self._prices.copy(), links.shape[1], []
        prices[at] = 0.0
        for places, within in self._batches:
            parts, along = taken.T[places], links[places]
            left = within - parts @ parts.mT + 10 * _RIDGE * np.eye(places.shape[1])
            shares = (along * np.linalg.solve(left, along)).sum(axis=(1, 2)) / count
            gain = -self._rows / 2 * np.log(np.maximum(1 - shares, _RIDGE))
            price = prices[places].sum(axis=1)
            gains.append(count * (gain - price) * (price > 0))
        return np.concatenate(gains)

    def rough_cost(self, child: int, terms: Terms) -> float:
        """Take the noise as normal."""
        at, targets = self._places(terms), self._targets[child]
        every = np.concatenate([at, targets])
        spreads = np.linalg.cholesky(self._products[every[:, None], every]).diagonal()[len(at) :]
        return float(self._rows * np.log(spreads).sum() + len(targets) * self._prices[at].sum())

    def cost(self, child: int, terms: Terms) -> float:
        """Allow for noise of any shape, and for a category's being one."""
        # A link function, or slopes by cell, may do the work of the curves that were chosen.
        forms = {terms, frozenset((at, bool(self._is_category[at])) for at, _ in terms)}
        if self._is_category[child]:
            return min(self._cost_of_classes(child, form) for form in forms)
        cost = self.rough_cost(child, terms)
        if not self.has_density[child]:
            return cost
        cost -= _beyond_normal(self._effect(child) - self.fitted(child, terms)[0])
        return min(cost, *(self._cost_by_cell(child, form) for form in forms))

    def _cost_of_classes(self, child: int, terms: Terms) -> float:
        scores = self.fitted(child, terms)
        price = len(scores) * self._prices[self._places(terms)].sum()
        return float(price - _discriminant_gain(self._values[child], scores))

    def _cost_by_cell(self, child: int, terms: Terms) -> float:
        """Give each cell of the categories its own slopes and its own size of noise."""
        labels = {term for term in terms if self._is_category[term[0]]}
        if not labels:
            return math.inf
        cells = functools.reduce(crossed, (self._values[at].astype(np.int64) for at, _ in labels))
        at, sizes, target = self._places(terms - labels), np.bincount(cells), self._effect(child)
        if sizes.min() < 3 * (len(at) + 2):
            return math.inf
        # Each cell pays for a mean and a variance too, of which the column alone has one pair.
        cost, noises = (
            len(sizes) * self._prices[at].sum() + (len(sizes) - 1) * math.log(len(cells)),
            [],
        )
        for rows in np.split(np.argsort(cells), sizes.cumsum()[:-1]):
            design = np.vstack([np.ones(len(rows)), self._functions[at[:, None], rows]])
            products = design @ design.T + _RIDGE * len(rows) * np.eye(len(design))
            noise = target[rows] - np.linalg.solve(products, design @ target[rows]) @ design
            spread = math.sqrt(noise @ noise / len(rows) + _RIDGE)
            cost += len(rows) * math.log(spread)
            noises.append(noise / spread)
        return float(cost - _beyond_normal(np.concatenate(noises)))

    def fitted(self, child: int, terms: Terms, functions: Matrix | None = None) -> Matrix:
        """Return the fit of a number, or of each of a category's functions.

        Given the `functions` of other rows, return the prediction for those, but for a constant.
        """
        at = self._places(terms)
        products = self._products[at]
        slopes = np.linalg.solve(products[:, at], products[:, self._targets[child]])
        return np.asarray(slopes.T @ (self._functions if functions is None else functions)[at])

    def noise(self, child: int, parents: list[int]) -> tuple[Vector, Vector]:
        """Return what curves of the parents leave of a number, and its typical size in each row."""
        terms = frozenset((parent, True) for parent in parents)
        noise, at = self._effect(child) - self.fitted(child, terms)[0], self._places(terms)
        functions, typical = self._functions[at], abs(noise).mean()
        slopes = np.linalg.solve(self._products[at[:, None], at], functions @ abs(noise))
        return noise, np.maximum(typical + slopes @ functions / self._rows, typical / 4 + _RIDGE)

    def _effect(self, child: int) -> Vector:
        return np.asarray(self._functions[self._targets[child][0]])

    def _places(self, terms: Terms) -> Indices:
        return np.array(sorted({at for term in terms for at in self._spans[term]}), np.int64)


def _beyond_normal(noise: Vector) -> float:
    """Return the log likelihood that the noise's own shape gains."""
    gain = len(noise) * (NORMAL_ENTROPY - entropy(standardised(noise)))
    return max(gain - _CHANCE * len(noise) ** 0.5, 0.0)


def _discriminant_gain(values: Vector, scores: Matrix) -> float:
    """Return the log likelihood that linear discriminant analysis of the scores gains for a class.

    Scores are seldom normal within a class, so the best of a few scales of the log odds counts.
    """
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    means = np.array([np.bincount(codes, score) for score in scores]) / sizes
    within, rows = scores - means[:, codes], np.arange(len(codes))
    slopes = np.linalg.solve(within @ within.T / len(codes) + 1e-4 * np.eye(len(scores)), means)
    odds = slopes.T @ scores - (slopes * means).sum(axis=0)[:, None] / 2
    shares = np.log(sizes / len(codes))
    likelihoods = log_softmax(_SHARPNESS * odds + shares[:, None], axis=1)[:, codes, rows]
    return float(likelihoods.sum(axis=1).max() - sizes @ shares)
