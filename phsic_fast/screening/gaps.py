"""Pairs with missing values. Each has its own rows and bandwidths, so they share no summary."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine import scalars
from ..engine import summary as s
from ..engine.compiler import IndexMatrix, Indices, Matrix, Stack, Vector
from ..engine.pair import EXPANSION_FROM_ROWS, Pair, with_fixed_scale
from ..engine.subspace import seconds_per_pair
from ..engine.variable import GAUSSIAN, LAPLACE, Variable
from ..engine.workers import Workers
from ..null.single import (
    NARROWING,
    ONE_SCALE,
    THREE_SCALES,
    Method,
    pooled_strength,
    run_test,
    split_pair,
)
from .ranks import midranks, row_dots, unit_rows
from .rows import Scores, score, strengths
from .spearman import read_shared
from .table import Table


def seconds_each(table: Table, kinds: set[int]) -> float:
    """Estimate the core-seconds of one pair at one scale."""
    sizes = [span.stop - span.start for span in table.spans]
    if kinds == {GAUSSIAN}:
        return sum(min(8e-5 + 1.6e-9 * m * m, 6e-4) + 2.5e-7 * m for m in sizes)
    per_pair = 2 * seconds_per_pair(1) if LAPLACE in kinds else 4e-9 * (GAUSSIAN in kinds)
    return sum(1e-3 + 2.5e-7 * m + per_pair * m * m / 2 for m in sizes)


class Shared(NamedTuple):
    """Pairs of one tile that share enough rows; every other row of theirs is NaN."""

    table: Table
    pairs: IndexMatrix
    values: Matrix  # all x sides, then all y sides
    used: NDArray[np.bool_]
    kinds: Indices
    scales: Vector

    @classmethod
    def read(cls, table: Table, pairs: IndexMatrix) -> "Shared":
        x, y, used = read_shared(table, pairs)
        enough = used.any(axis=1)
        columns = pairs[enough].T.ravel()
        values = np.concatenate([x[enough], y[enough]])
        return cls(
            table, pairs[enough], values, used[enough], table.kinds[columns], table.scales[columns]
        )

    @property
    def n(self) -> Indices:
        return np.asarray(self.used.sum(axis=1))

    @property
    def units(self) -> Vector:
        return np.asarray(self.table.units[self.pairs].prod(axis=1))

    def scores(self, multiscale: bool, workers: Workers) -> Scores:
        if not self._fits_one_batch():
            scales = THREE_SCALES if multiscale else ONE_SCALE
            found = np.array(
                [run_test(*pair, scales, Method(), workers) for pair in self._each(workers)]
            )
            return Scores(found[:, 0], found[:, 1], found[:, 3])
        summaries, values = self._summarise(multiscale, True)
        count = len(self.pairs)
        shifts = [(0, 0), (2 * count, 0), (0, 2 * count)] if multiscale else [(0, 0)]
        views = [self._local_pairs() + shift for shift in shifts]
        crossed = [(pairs, _statistics(summaries, values, pairs)) for pairs in views]
        return score(summaries, crossed, 1 / self.n, lambda group, at: values[group][at])

    def terms(self, workers: Workers) -> tuple[Matrix, Matrix, Matrix]:
        """Return x's summaries, y's, and each pair's cross term and diagonals, without groups."""
        if not self._fits_one_batch():
            pairs = [Pair(x, y, workers, complete=False) for x, y, _ in self._each(workers)]
            x, y = np.array([pair.summaries for pair in pairs]).transpose(1, 0, 2)
            return x, y, np.array([(pair.cross, pair.diagonals) for pair in pairs])
        (summaries,), (values,) = self._summarise(False, False)
        x, y = np.split(summaries, 2)
        return x, y, _cross_terms(summaries, values, self._local_pairs())

    def excess(self, ranked: Table, workers: Workers) -> Vector:
        """Return the strength of the mid-ranks minus the squared Spearman correlation."""
        columns = self.pairs.T.ravel()
        ranks = self._replace(
            values=midranks(self.values), kinds=ranked.kinds[columns], scales=ranked.scales[columns]
        )
        if ranks._fits_one_batch():
            summaries, values = ranks._summarise(False, False)
            pairs = ranks._local_pairs()
            strength = strengths(summaries, pairs, _statistics(summaries, values, pairs))
        else:
            strength = np.empty(len(self.pairs))
            for k, (x, y, spans) in enumerate(ranks._each(workers)):
                x, y = with_fixed_scale(x, workers), with_fixed_scale(y, workers)
                strength[k] = pooled_strength(split_pair(x, y, spans, False, workers))
        correlation = row_dots(*np.split(unit_rows(ranks.values, self.table.spans), 2))
        return np.where(
            self.table.is_nominal[self.pairs].any(axis=1), np.nan, strength - correlation**2
        )

    def _fits_one_batch(self) -> bool:
        most = max(self.used[:, span].sum(axis=1).max() for span in self.table.spans)
        return bool((self.kinds == GAUSSIAN).all() and most < 1.5 * EXPANSION_FROM_ROWS)

    def _local_pairs(self) -> IndexMatrix:
        return np.arange(len(self.values)).reshape(2, -1).T.copy()

    def _summarise(self, multiscale: bool, complete: bool) -> tuple[Stack, list[Matrix]]:
        """Return the summaries, and each group's values with the gaps moved to the end."""
        spans, scales = self.table.spans, self.scales
        if len(spans) > 1:  # groups share their column's bandwidth
            scales = _summaries(self.values, scales, False)[:, s.SCALE]
        copies = 2 if multiscale else 1
        scales = np.concatenate([scales, NARROWING * scales][:copies])
        values = []
        for span in spans:
            order = np.argsort(~self.used[:, span], axis=1, kind="stable")
            packed = np.take_along_axis(self.values[:, span], np.tile(order, (2, 1)), axis=1)
            values.append(np.ascontiguousarray(np.tile(packed, (copies, 1))))
        return np.array([_summaries(own, scales, complete) for own in values]), values

    def _each(self, workers: Workers) -> Iterator[tuple[Variable, Variable, list[slice] | None]]:
        count = len(self.pairs)
        for k, used in enumerate(self.used):
            workers.check()
            x, y = (
                Variable(
                    int(self.kinds[v]),
                    self.values[v],
                    self.scales.item(v),
                    self.table.units.item(c),
                ).take(np.flatnonzero(used))
                for v, c in zip((k, count + k), self.pairs[k], strict=True)
            )
            bounds = np.unique(
                np.cumsum([0] + [used[span].sum() for span in self.table.spans])
            ).tolist()
            yield x, y, list(map(slice, bounds, bounds[1:])) if len(bounds) > 2 else None


def _summaries(values: Matrix, scales: Vector, complete: bool) -> Matrix:
    summaries = np.zeros((len(values), s.SIZE))
    summaries[:, s.SCALE] = scales
    scalars.summarise(np.sort(values), summaries, complete)
    return summaries


def _cross_terms(summaries: Matrix, values: Matrix, pairs: IndexMatrix) -> Matrix:
    terms = np.empty((len(pairs), 2))
    scalars.cross_terms(values, summaries, pairs, terms)
    terms[~summaries[pairs, s.NORM].all(axis=1)] = 0.0
    return terms


def _statistics(summaries: Stack, values: list[Matrix], pairs: IndexMatrix) -> Vector:
    parts = (
        _cross_terms(own, of_group, pairs)[:, 0] / np.maximum(own[pairs[:, 0], s.ROWS], 1)
        for own, of_group in zip(summaries, values, strict=True)
    )
    return sum(parts, np.zeros(len(pairs)))
