"""Find the listed pairs that other listed columns explain."""

import math
from collections.abc import Iterator
from dataclasses import replace

import networkx as nx
import numpy as np

from ..conditional import judge
from ..effect.tables import associate
from ..engine.jit.compiler import Indices
from ..independence import independence_test
from ..inputs.columns import MAX_LEVELS
from ..inputs.tables import RawTable
from ..rows.model import RowModel
from ..rows.options import RowOptions
from ..runtime.progress import Progress
from ..runtime.workers import Workers
from ..tables.table import Table
from .listed import Listed
from .samples import MIN_ROWS
from .verdicts import REJECTED

_MOST_ALONE, _MOST_TOGETHER = 3, 4  # columns that are tried one by one, and given at once
_ALONE_SHARE, _TOGETHER_SHARE = 0.7, 0.25  # of a pair's association, that they need with both ends
_FIRST_ROWS, _GROWTH = 1000, 3
_LEFT_SHARE = 1 / 3  # of its −log p, which is the most that an explained pair keeps


def explained_pairs(
    listed: Listed, workers: Workers, progress: bool | None
) -> dict[frozenset[int], list[int]]:
    """Return such pairs of columns, each with those that explain it.

    The weakest pairs go first, and a column explains a pair only while it still leads from one end
    to the other. Otherwise two near-copies would each explain away the pairs of the other.
    """
    search, explained = _Search(listed, workers), {}
    links = [(x, y) for x, y in search.graph.edges if search.neg_log_p(x, y, []) > REJECTED]
    search.graph = nx.Graph(links)
    links.sort(key=lambda link: search.associations(link[0], [link[1]])[0])
    with Progress("Looking for indirect pairs", 2 * len(links), progress) as report:
        for are_together in (False, True):
            for x, y in links:
                sets = search.sets(x, y, are_together) if search.graph.has_edge(x, y) else ()
                if given := next((zs for zs in sets if search.explains(x, y, zs)), None):
                    search.graph.remove_edge(x, y)
                    explained[frozenset((x, y))] = given
                report.advance(1)
    return explained


class _Search:
    def __init__(self, listed: Listed, workers: Workers) -> None:
        self._table = table = Table(listed.raw, model=RowModel(listed.groups))
        self._aligned, self._model, self._workers = listed.aligned, listed.model, workers
        self._lags: dict[tuple[int, int], int] = {}
        for (x, y), lag in zip(listed.ends.tolist(), listed.lags.tolist(), strict=True):
            self._lags |= {(x, y): lag, (y, x): -lag} if x != y else {}
        # `graph` has the dependent pairs that are left.
        self._listed = self.graph = nx.Graph(list(self._lags))
        self._known: dict[frozenset[int], float] = {}
        self._is_usable = {
            at: not table.is_nominal[at] or len(np.unique(table.raw.dense([at]))) <= MAX_LEVELS
            for at in self._listed
        }

    def sets(self, x: int, y: int, are_together: bool) -> Iterator[list[int]]:
        """Yield what to try: partners of one end that lead to the other."""
        least = self.associations(x, [y])[0] * (_TOGETHER_SHARE if are_together else _ALONE_SHARE)
        merits, sides = dict[int, float](), []
        for end, far in ((x, y), (y, x)):
            partners = [p for p in self.graph[end] if p != far and self._is_usable[p]]
            rest = nx.restricted_view(self.graph, [end], [])
            reached = nx.node_connected_component(rest, far) if partners else set()
            partners = [p for p in partners if p in reached or not self._listed.has_edge(p, far)]
            weaker = np.minimum(self.associations(end, partners), self.associations(far, partners))
            side = {p: merit for p, merit in zip(partners, weaker, strict=True) if merit > least}
            sides.append(sorted(side, key=side.__getitem__, reverse=True))
            merits |= side
        if not are_together:
            best = sorted(merits, key=merits.__getitem__, reverse=True)[:_MOST_ALONE]
            yield from ([column] for column in best)
            return
        tried = (frozenset(side[:size]) for size in (2, _MOST_TOGETHER) for side in sides)
        yield from (sorted(group) for group in dict.fromkeys(tried) if len(group) > 1)

    def associations(self, column: int, others: list[int]) -> list[float]:
        if fresh := [other for other in others if frozenset((column, other)) not in self._known]:
            pairs = np.column_stack([np.full(len(fresh), column), fresh])
            lags = np.array([self._lags.get((column, other), 0) for other in fresh])
            measured = associate(self._table, self._table, pairs, lags, self._workers)
            self._known.update(zip(map(frozenset, pairs.tolist()), measured.tolist(), strict=True))
        return [self._known[frozenset((column, other))] for other in others]

    def neg_log_p(self, x: int, y: int, beside: list[int]) -> float:
        """Return −log p of a pair alone, on the rows that also have the columns `beside` it."""
        table, rows = self._complete([x, y, *beside])
        if table.rows < MIN_ROWS:
            return 0.0
        sides = table.select([0]), table.select([1])
        related = self._model.options_for(rows)
        return -independence_test(*sides, **related, n_jobs=self._workers.n_jobs).log_pvalue

    def explains(self, x: int, y: int, given: list[int]) -> bool:
        """A test that could not have seen the dependence shows nothing."""
        if (before := self.neg_log_p(x, y, given)) < REJECTED:
            return False
        whole, rows = self._complete([x, y, *given])
        # A sample of the rows soon shows most dependence that is left.
        steps = int(math.log(max(whole.rows / _FIRST_ROWS, 1), _GROWTH))
        shuffled = np.random.default_rng(0).permutation(whole.rows)
        for some in (np.sort(shuffled[: _FIRST_ROWS * _GROWTH**step]) for step in range(steps)):
            left, is_telling = self._left(whole.take_rows(some), rows[some])
            if left > REJECTED or not is_telling:
                return False
        left, is_telling = self._left(whole, rows)
        return is_telling and left < min(REJECTED, _LEFT_SHARE * before)

    def _left(self, table: RawTable, rows: Indices) -> tuple[float, bool]:
        """Return −log p of the first two columns given the others, and whether it shows much."""
        parts = {"x": [0], "y": [1], "z": list(range(2, len(table.names)))}
        tables = {name: table.select(columns) for name, columns in parts.items()}
        result, doubt = judge(tables, RowOptions(**self._model.options_for(rows)), self._workers)
        return -result.log_pvalue, doubt is None

    def _complete(self, columns: list[int]) -> tuple[RawTable, Indices]:
        """Return a pair at its lag, and each other column at its lag with one of the two."""
        x, y, *others = columns
        lag = self._lags[x, y]
        lags = [self._lags.get((x, at), lag + self._lags.get((y, at), 0)) for at in others]
        table, rows = self._aligned(columns, [0, lag, *lags])
        return replace(table, names=list(columns)), rows[0]
