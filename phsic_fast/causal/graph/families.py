"""The best parents of a column among any others, and what that fit costs."""

import functools
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ...engine.jit.compiler import Flags, Indices, Matrix, Vector
from ...inputs.columns import NUMERIC
from ...inputs.tables import RawTable
from ...runtime.limits import require_memory
from ..verdicts import FEW_VALUES
from .additive import Additive, Term, Terms, functions_of
from .cells import Cells

_MOST_ROWS = 10_000
_IMPUTATION_ROUNDS, _DONORS = 5, 5
Cost = Callable[[int, Terms], float]


def bits(columns: Iterable[int]) -> int:
    """Return a set of columns as one number, which is quick to extend and to look up."""
    return sum(1 << column for column in set(columns))


class Sample(NamedTuple):
    """The rows on which the order is found, with no missing value."""

    values: Matrix  # [column, row]
    functions: list[Matrix]
    is_category: Flags
    are_missing: Flags  # in the table

    @classmethod
    def of(cls, table: RawTable, rng: np.random.Generator) -> "Sample":
        whole = table.by_column()
        # Every column must vary in the sample, however rare its other values are.
        ends = np.r_[np.nanargmin(whole, axis=1), np.nanargmax(whole, axis=1)]
        values = whole[:, np.union1d(rng.permutation(table.rows)[:_MOST_ROWS], ends)]
        are_missing, is_category = np.isnan(values), np.zeros(len(values), bool)
        for at, (column, missing) in enumerate(zip(values, are_missing, strict=True)):
            seen = column[~missing]
            is_category[at] = table.kinds[at] not in NUMERIC or len(np.unique(seen)) <= FEW_VALUES
            column[~missing] = _codes(seen) if is_category[at] else seen
            column[missing] = rng.choice(column[~missing], missing.sum())
        count = sum(c.max() if flag else 10 for c, flag in zip(values, is_category, strict=True))
        remedy = "Pass fewer columns, or merge rare levels."
        require_memory(24.0 * count * (count + values.shape[1]), "A graph of this table", remedy)
        sample = cls(values, list(map(functions_of, values, is_category)), is_category, are_missing)
        for at in np.flatnonzero(are_missing.any(axis=1)).tolist() * _IMPUTATION_ROUNDS:
            sample._impute(at, rng)
        return sample

    def link_price(self) -> float:
        """The prior odds give each column about two links.

        Imputed rows repeat the chance patterns of the others, so links then need more evidence.
        """
        columns, rows = self.values.shape
        seen = max(1 - float(np.median(self.are_missing.mean(axis=1))), 0.5)
        inflation = seen**-3  # for a link's ends, and a column that might explain it
        return math.log(columns / 2) + (inflation - 1) * math.log(rows) / 2

    def column(self, at: int) -> RawTable:
        return RawTable([at], ["nominal" if self.is_category[at] else "number"], self.values[[at]])

    def take_rows(self, rows: Indices) -> "Sample":
        functions = [block[:, rows] for block in self.functions]
        return Sample(self.values[:, rows], functions, self.is_category, self.are_missing[:, rows])

    def _impute(self, column: int, rng: np.random.Generator) -> None:
        """Take each missing value from a row with a like fit (predictive mean matching)."""
        values, missing, count = self.values[column], self.are_missing[column], len(self.values)
        seen = values[~missing]
        model = Additive(*self.take_rows(np.flatnonzero(~missing))[:3])
        terms = _Stepwise(model, self.link_price()).terms(column, bits(range(count)))
        fitted = model.fitted(column, terms, np.concatenate(self.functions)).T
        fitted += 1e-6 * rng.normal(size=fitted.shape)  # tied rows must not share their donors
        tree, wanted = KDTree(fitted[~missing]), fitted[missing]
        near = np.reshape(tree.query(wanted, min(_DONORS, len(seen)))[1], (len(wanted), -1))
        drawn = seen[near[np.arange(len(near)), rng.integers(near.shape[1], size=len(near))]]
        if model.has_density[column]:  # no row is alike where the fit passes all that were seen
            beyond = wanted[:, 0] - wanted[:, 0].clip(tree.mins[0], tree.maxes[0])
            drawn += beyond * (values @ self.functions[column][0]) / len(values)
        values[missing] = drawn
        self.functions[column] = functions_of(values, self.is_category[column])


def _codes(values: Vector) -> Indices:
    """Number the levels from the commonest, so that their names do not matter."""
    _, firsts, codes, sizes = np.unique(values, True, True, True)
    return np.asarray(np.argsort(np.lexsort((firsts, -sizes)))[codes])


class _Stepwise:
    """Forward, then backward selection. Steps are remembered, since a search repeats most."""

    def __init__(self, model: Additive | Cells, link_price: float) -> None:
        self._model, self._columns = model, np.array([column for column, _ in model.terms])
        self._link_price = link_price
        self.cost, self.rough_cost = self._priced(model.cost), self._priced(model.rough_cost)
        self._step, self._pruned = functools.cache(self._worthwhile), functools.cache(self._prune)

    def terms(self, child: int, allowed: int) -> Terms:
        chosen: Terms = frozenset()
        while True:
            for term in self._step(child, chosen):
                if allowed >> term[0] & 1:
                    chosen |= {term}
                    break
            else:
                return self._pruned(child, chosen)

    def _priced(self, cost: Cost) -> Cost:
        @functools.cache
        def with_links(child: int, terms: Terms) -> float:
            return cost(child, terms) + self._link_price * len(dict(terms))

        return with_links

    def _worthwhile(self, child: int, chosen: Terms) -> list[Term]:
        """Return the terms that would pay, best first."""
        is_new = (self._columns[:, None] != [column for column, _ in chosen]).all(axis=1)
        gains = self._model.gains(child, chosen) - self._link_price * is_new
        gains = gains.round(6)  # or else rounding would choose among copies
        best = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]
        terms = (self._model.terms[at] for at in best.tolist())
        return [term for term in terms if term[0] != child and term not in chosen]

    def _prune(self, child: int, terms: Terms) -> Terms:
        """A term that was chosen early may have stood in for later ones."""
        if len(terms) < 2:
            return terms
        options = [*(terms - {term} for term in sorted(terms)), terms]
        best = min(options, key=lambda option: round(self.rough_cost(child, option), 6))
        return terms if best is terms else self._pruned(child, best)


class Families:
    """Sets of columns are `bits`."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.additive = sample, Additive(*sample[:3])
        self._sums = _Stepwise(self.additive, sample.link_price())
        self._cells = _Stepwise(Cells(sample.values, sample.is_category), sample.link_price())

    def cost(self, child: int, allowed: int) -> float:
        search, terms = self._best(child, allowed)
        return search.cost(child, terms)

    def parents(self, child: int, allowed: int) -> list[int]:
        """Return those of the best fit, the least needed first."""
        search, terms = self._best(child, allowed)

        def without(parent: int) -> float:
            rest = frozenset(term for term in terms if term[0] != parent)
            return round(search.rough_cost(child, rest), 6)

        return sorted(sorted({column for column, _ in terms}), key=without)

    def _best(self, child: int, allowed: int) -> tuple[_Stepwise, Terms]:
        if not self.sample.is_category[child]:
            return self._sums, self._sums.terms(child, allowed)
        fits = [(search, search.terms(child, allowed)) for search in (self._cells, self._sums)]
        return min(fits, key=lambda fit: fit[0].cost(child, fit[1]))
