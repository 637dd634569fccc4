"""Improve an order of columns under an additive-noise model, and test the edges that it allows.

Each column is fitted to a few earlier ones, as a sum of lines and curves. The order's cost is the
entropy of the residuals, plus a penalty for each parameter (Bühlmann, Peters and Ernest 2014).
"""

import functools
import math
from collections.abc import Iterable

import numpy as np

from ..conditional import Given
from ..inputs.tables import RawTable
from ..inputs.variables import standardised
from ..regression.nystrom import Array
from ..runtime.workers import Workers
from ..screening.ranking import qvalues
from .samples import NORMAL_ENTROPY, entropy, untied
from .verdicts import REJECTED, misfit

_MOST_ROWS, _MOST_TERMS, _MOST_PASSES = 10_000, 24, 8
_MOST_STARTS, _STARTS_WORK = 12, 8000  # and starts times pairs
_MOST_FUNCTIONS = 9  # of a curve
_BEND = 0.5  # the price of each but its line, since few curves need them all
_CHANCE = 0.3  # times √m: how much likelier than normal noise some can seem, though it is normal
_RIDGE = 1e-8  # of a function's squared length
Term = tuple[int, bool]  # a column, and whether it enters as a curve
_MOST_UNFITTED = 3  # candidates that an additive fit cannot see


class Families:
    """The fits of each column on others. They are remembered, since a search repeats most."""

    def __init__(self, values: Array, rng: np.random.Generator) -> None:
        self.rows = np.sort(rng.permutation(len(values))[:_MOST_ROWS])
        values, count = values[self.rows], len(self.rows)
        self._width = min(_MOST_FUNCTIONS, max(round(count ** (1 / 3)) - 1, 2))
        spread_out = (untied(column, self.rows.astype(float)) for column in values.T)
        self._functions = np.concatenate([_spline(column, self._width) for column in spread_out])
        self._products = self._functions @ self._functions.T
        self._price = math.log(count) / 2  # of a parameter, as in BIC
        self._step = functools.cache(self._find_step)
        self._cost = functools.cache(self._find_cost)

    def _terms(self, child: int, earlier: set[int]) -> frozenset[Term]:
        """Add the best term while one pays."""
        chosen: frozenset[Term] = frozenset()
        while term := next((t for t in self._step(child, chosen) if t[0] in earlier), None):
            chosen |= {term}
        return chosen

    def cost(self, child: int, earlier: set[int]) -> float:
        return self._cost(child, self._terms(child, earlier))[0]

    def parents(self, child: int, earlier: set[int]) -> list[int]:
        return sorted({column for column, _ in self._cost(child, self._terms(child, earlier))[1]})

    def residual(self, child: int, terms: Iterable[Term]) -> Array:
        """On `rows`."""
        at, target = self._places(terms), child * self._width
        slopes = np.linalg.solve(self._among(at), self._products[at, target])
        left = self._functions[target] - slopes @ self._functions[at]
        return np.asarray(left * len(self.rows) ** 0.5)

    def _places(self, terms: Iterable[Term]) -> list[int]:
        width = self._width
        return sorted({c * width + k for c, bent in terms for k in range(width if bent else 1)})

    def _among(self, at: list[int]) -> Array:
        return np.asarray(self._products[np.ix_(at, at)] + _RIDGE * np.eye(len(at)))

    def _find_step(self, child: int, chosen: frozenset[Term]) -> list[Term]:
        """Return the terms that would be worth adding, best first."""
        at, width, target = self._places(chosen), self._width, child * self._width
        if len(chosen) >= _MOST_TERMS or (at and 3 * (len(at) + width) > len(self.rows)):
            return []
        taken = np.linalg.solve(np.linalg.cholesky(self._among(at)), self._products[at])
        left = max(1 - taken[:, target] @ taken[:, target], _RIDGE)
        links = (self._products[target] - taken[:, target] @ taken).reshape(-1, width)
        parts = taken.T.reshape(len(links), width, len(at))
        diagonal = self._products.diagonal().reshape(-1, width)
        blocks = (diagonal + 10 * _RIDGE)[:, None] * np.eye(width) - parts @ parts.mT
        lines = np.square(links[:, 0]) / blocks[:, 0, 0]
        curves = (links * np.linalg.solve(blocks, links[:, :, None])[:, :, 0]).sum(axis=1)
        gains = -len(self.rows) / 2 * np.log((1 - np.array([lines, curves]) / left).clip(_RIDGE))
        is_used = np.isin(np.arange(diagonal.size), at).reshape(-1, width)
        fresh = (diagonal > 0.5) & ~is_used
        gains -= self._price * (fresh[:, 0] + [[0], [_BEND]] * fresh[:, 1:].sum(axis=1))
        gains[:, child] = gains[0, ~fresh[:, 0]] = gains[1, ~fresh[:, 1:].any(axis=1)] = 0.0
        best = np.argsort(-gains, axis=None, kind="stable")[: np.count_nonzero(gains > 0)]
        bents, columns = np.divmod(best, len(links))
        return list(zip(columns.tolist(), (bents > 0).tolist(), strict=True))

    def _find_cost(self, child: int, terms: frozenset[Term]) -> tuple[float, frozenset[Term]]:
        """A term that was chosen early may have stood in for later ones."""
        target = child * self._width

        def by_variance(terms: frozenset[Term]) -> float:
            at = self._places(terms)
            links = self._products[at, target]
            left = 1 - links @ np.linalg.solve(self._among(at), links)
            return len(self.rows) / 2 * math.log(max(left, _RIDGE)) + self._penalty(at)

        while terms:
            fewer = min((terms - {term} for term in sorted(terms)), key=by_variance)
            if by_variance(fewer) > by_variance(terms):
                break
            terms = fewer
        noise = self.residual(child, terms)
        count = len(noise)
        beyond_normal = count * (NORMAL_ENTROPY - entropy(standardised(noise)))
        return by_variance(terms) - max(beyond_normal - _CHANCE * count**0.5, 0.0), terms

    def _penalty(self, at: list[int]) -> float:
        is_line = np.array(at, np.int64) % self._width == 0
        return float(self._price * (np.where(is_line, 1, _BEND) @ self._products.diagonal()[at]))


def _spline(values: Array, width: int) -> Array:
    """Return orthonormal functions, of which the first is a line; ties may leave some as zeros."""
    knots = np.quantile(values, np.linspace(0.01, 0.99, width + 1))
    cubes = np.maximum(values - knots[:, None], 0) ** 3
    bends = (cubes[:-1] - cubes[-1]) / np.maximum(knots[-1] - knots[:-1, None], 1e-9)
    out = np.vstack([values, bends[:-1] - bends[-1]])  # a natural cubic spline
    out -= out.mean(axis=1, keepdims=True)
    for k, function in enumerate(out):
        before = function @ function
        for _ in range(2):
            function -= out[:k] @ function @ out[:k]
        after = function @ function
        function *= (after > 1e-14 * before) / math.sqrt(max(after, 1e-300))
    return out


def mended(order: list[int], families: Families, rng: np.random.Generator) -> list[int]:
    """Return the best order that is found from this one, its reverse and a few random ones."""

    def cost(order: list[int]) -> float:
        return sum(families.cost(column, set(order[:at])) for at, column in enumerate(order))

    count = min(_MOST_STARTS, _STARTS_WORK // len(order) ** 2)
    starts = [order, order[::-1], *(rng.permutation(order).tolist() for _ in range(count))]
    settled = (_settled(start, families) for start in starts[: max(count, 1)])
    return min(settled, key=lambda order: round(cost(order), 4))


def _settled(order: list[int], families: Families) -> list[int]:
    """Move each column to its best place in turn, until none moves (Andrews et al. 2023)."""
    for _ in range(_MOST_PASSES):
        before = order
        for column in before:
            others = [other for other in order if other != column]
            costs, passed, earlier = [], 0.0, set[int]()
            for other in others:
                costs.append(passed + families.cost(column, earlier))
                passed += families.cost(other, earlier) - families.cost(other, earlier | {column})
                earlier.add(other)
            costs.append(passed + families.cost(column, earlier))
            best = int(np.argmin(costs))
            if costs[best] < costs[order.index(column)] - 1e-6:
                order = [*others[:best], column, *others[best:]]
        if order == before:
            break
    return order


def supported_edges(
    values: Array, order: list[int], families: Families, fdr: float
) -> list[tuple[int, int]]:
    """Test each candidate parent given the others. Every other pair counts as a test with p = 1.

    Earlier columns that do not bear on the child need not be given, and would only cost power.
    """
    table = RawTable(list(range(len(order))), ["number"] * len(order), values.T.copy())
    links, log_pvalues = [], []
    for at, child in enumerate(order):
        candidates = _candidates(values, child, order[:at], families)
        for parent in candidates:
            links.append((parent, child))
            others = [column for column in candidates if column != parent]
            given = Given(table.select(others), Workers())
            result = given.judge(table.select([parent]), table.select([child]))[0]
            log_pvalues.append(result.log_pvalue)
    rates = qvalues(np.array(log_pvalues), len(order) * (len(order) - 1) // 2)
    return [link for link, rate in zip(links, rates, strict=True) if rate <= fdr]


def _candidates(values: Array, child: int, earlier: list[int], families: Families) -> list[int]:
    """Take the parents of an additive fit, and any on which its residual still depends."""
    parents = families.parents(child, set(earlier))
    left = families.residual(child, [(column, True) for column in parents])
    others = [column for column in earlier if column not in parents]
    misfits = {column: misfit(values[families.rows, column], left) for column in others}
    worst = sorted(misfits, key=misfits.__getitem__, reverse=True)[:_MOST_UNFITTED]
    chosen = {*parents, *(column for column in worst if misfits[column] > REJECTED)}
    return [column for column in earlier if column in chosen]
