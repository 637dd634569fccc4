"""The rows of a screen: scoring them, keeping the best, and their false-discovery rates."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..engine import summary as s
from ..engine.compiler import IndexMatrix, Indices, Matrix, Stack, Vector
from ..null.default import best_scale, log_pvalues


class Scores(NamedTuple):
    phsic: Vector
    strength: Vector
    log_pvalue: Vector


class Rows(NamedTuple):
    key: Vector  # smaller is better
    pairs: IndexMatrix
    n: Indices
    phsic: Vector
    strength: Vector
    log_pvalue: Vector

    def take(self, chosen: Indices | slice) -> "Rows":
        return Rows(*(field[chosen] for field in self))  # type: ignore[arg-type]


NO_ROWS = Rows(np.empty(0), np.empty((0, 2), np.int64), np.empty(0, np.int64), *np.empty((3, 0)))


def pooled_norms(summaries: Stack, variables: Indices) -> Vector:
    """Return √Σ ‖A₀‖²/n over groups; two of these multiply to the statistic at strength 1."""
    norms, rows = summaries[:, variables, s.NORM], summaries[:, variables, s.ROWS]
    return np.asarray(np.sqrt((norms * norms / np.maximum(rows, 1)).sum(axis=0)))


def chance_roots(summaries: Stack, variables: Indices) -> Matrix:
    """Return, by group, numbers whose products for x and y sum to the statistic at PHSIC 0."""
    rows = np.maximum(summaries[:, variables, s.ROWS], 2)
    return np.asarray(summaries[:, variables, s.TRACE] / (rows - 1) / np.sqrt(rows))


def strengths(summaries: Stack, pairs: IndexMatrix, statistics: Vector) -> Vector:
    norms = pooled_norms(summaries, pairs[:, 0]) * pooled_norms(summaries, pairs[:, 1])
    return np.asarray(np.clip(statistics / np.where(norms > 0, norms, np.inf), -1.0, 1.0))


def score(
    summaries: Stack,
    views: list[tuple[IndexMatrix, Vector]],
    unit_per_row: Vector,
    labels: Callable[[int, Indices], Matrix],
) -> Scores:
    """Score pairs from their variables and exact statistics at each scale, keeping the best."""
    found = np.empty((len(views), 3, len(unit_per_row)))
    for out, (pairs, statistics) in zip(found, views, strict=True):
        chance = (chance_roots(summaries, pairs[:, 0]) * chance_roots(summaries, pairs[:, 1])).sum(
            0
        )
        out[0], out[1] = (
            (statistics - chance) * unit_per_row,
            strengths(summaries, pairs, statistics),
        )
        out[2] = log_pvalues(summaries, pairs, out[1], labels)
    if len(views) == 1:
        return Scores(*found[0])
    scales, log_pvalue = best_scale(found[:, 2])
    phsic, strength, _ = found[scales, :, np.arange(len(unit_per_row))].T
    return Scores(phsic, strength, log_pvalue)


def make_rows(
    by: str, pairs: IndexMatrix, n: Indices, scores: Scores, excess: Vector | None
) -> Rows:
    """`excess` is the strength of the mid-ranks minus Spearman², if the ranking needs it."""
    phsic, strength, log_pvalue = map(_without_noise, scores)
    if excess is not None:
        key = np.nan_to_num(-_without_noise(n * excess), nan=np.inf)
    else:
        key = {"pvalue": log_pvalue, "strength": -strength, "phsic": -phsic}[by]
    return Rows(key, pairs, n, phsic, strength, log_pvalue)


def _without_noise(values: Vector) -> Vector:
    """Round to 36 bits, so that equal pairs tie whichever way each was computed."""
    bits = np.ascontiguousarray(values).view(np.int64)
    return ((bits + (1 << 15)) & -(1 << 16)).view(np.float64)


class Leaderboard:
    """The best `capacity` rows so far. A row whose key is above `bar` cannot get in."""

    def __init__(self, capacity: int | None, bar: float = math.inf) -> None:
        self.capacity, self.bar = capacity, bar
        self._parts, self._size, self._fresh = [NO_ROWS], 0, 0

    def add(self, rows: Rows) -> None:
        if self.bar < math.inf:
            rows = rows.take(np.flatnonzero(rows.key <= self.bar))
        self._parts.append(rows)
        self._size += len(rows.key)
        self._fresh += len(rows.key)
        if self.capacity and self._size >= self.capacity and 16 * self._fresh >= self.capacity:
            kept = self.ranked()
            self._parts, self._size, self._fresh = [kept], self.capacity, 0
            self.bar = float(kept.key[-1])

    def unranked(self) -> Rows:
        return Rows(*map(np.concatenate, zip(*self._parts, strict=True)))

    def ranked(self) -> Rows:
        """Return the rows best first; column positions break ties."""
        rows = self.unranked()
        self._parts = [rows]
        order = np.argsort(rows.key)
        keys = rows.key[order]
        same = keys[1:] == keys[:-1]
        tied = np.flatnonzero(np.append(same, False) | np.append(False, same))[: len(keys)]
        pairs = rows.pairs[order[tied]]
        order[tied] = order[tied][np.lexsort((pairs[:, 1], pairs[:, 0], keys[tied]))]
        return rows.take(order[: self.capacity])


def qvalues(log_pvalue: Vector, n_pairs: int) -> Vector:
    """Apply Benjamini–Hochberg. Pairs that are not listed could only lower the result."""
    order = np.argsort(log_pvalue, kind="stable")
    adjusted = np.exp(log_pvalue[order]) * (n_pairs / np.arange(1, len(order) + 1))
    out = np.empty(len(order))
    out[order] = np.minimum.accumulate(adjusted[::-1])[::-1]
    return np.minimum(out, 1.0)
