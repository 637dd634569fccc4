"""The work of one screen, a tile at a time. A job is plain data, so it can go to a cluster."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..engine.compiler import IndexMatrix, Indices, Matrix, Vector
from ..engine.shortlist import needed_statistics
from ..engine.simd import round_up
from ..engine.triangles import add_transposed_product
from ..engine.variable import LINEAR
from ..engine.workers import Workers, spans
from ..null.default import has_gross_outliers, worth_permuting
from .gaps import Shared
from .profile import Profile
from .pruning import FIRST_TOLERANCE, TOLERANCES, Estimate, exact_listed
from .ranks import unit_rows
from .rows import (
    NO_ROWS,
    Leaderboard,
    Rows,
    Scores,
    chance_roots,
    make_rows,
    pooled_norms,
    score,
    strengths,
)
from .tiling import Tile

_FINISHED_AT_ONCE = 1 << 16
_ROUNDING = 1e-9  # of strength, by which the bar is lowered
_SAMPLE_SIDE = 64


class Standing(NamedTuple):
    """What the tiles so far have taught: the key to beat, and how coarse pruning may be."""

    bar: float = math.inf
    tolerance: float = FIRST_TOLERANCE


class TileResult(NamedTuple):
    rows: Rows
    skipped: int  # pairs that share too few rows
    tolerance: float | None


@dataclass(frozen=True)
class Job:
    profile: Profile
    ranked: Profile | None  # of the mid-ranks, for by="nonmonotone"
    by: str
    multiscale: bool
    capacity: int | None

    def run(self, tile: Tile, standing: Standing, workers: Workers) -> TileResult:
        if not tile.has_gaps:
            return _Search(self, tile, standing, workers).run()
        shared = Shared.read(self.profile.table, tile.pairs(*np.nonzero(tile.mask())))
        skipped = tile.size - len(shared.pairs)
        if not len(shared.pairs):
            return TileResult(NO_ROWS, skipped, None)
        excess = shared.excess(self.ranked.table, workers) if self.ranked else None
        scores = shared.scores(self.multiscale, workers)
        return TileResult(make_rows(self.by, shared.pairs, shared.n, scores, excess), skipped, None)

    @property
    def shifts(self) -> list[tuple[int, int]]:
        """What to add to two columns to get their variables at each scale."""
        narrow = self.profile.table.size
        return [(0, 0), (narrow, 0), (0, narrow)] if self.multiscale else [(0, 0)]


class _Search:
    """Find the pairs of a complete tile that can reach the leaderboard, and finish only those."""

    def __init__(self, job: Job, tile: Tile, standing: Standing, workers: Workers) -> None:
        self.job, self.tile, self.workers, self.table = job, tile, workers, job.profile.table
        self.board = Leaderboard(job.capacity, standing.bar)
        self.profile = job.ranked or job.profile  # the one that decides the ranking
        self.is_open = tile.mask()
        prunable = job.capacity is not None and (
            standing.bar < math.inf or tile.size > 4 * job.capacity
        )
        self.tolerance = standing.tolerance if prunable else None
        self.estimates = self._estimate()
        self.squared_correlations = self._correlate() ** 2 if job.ranked else np.empty((0, 0))

    def run(self) -> TileResult:
        capacity, next_tolerance = self.job.capacity, None
        batch = max(capacity, 256) if capacity else self.is_open.size
        is_exact = all(estimate.is_exact for estimate in self.estimates)
        planned = refined = is_exact
        while True:
            bar, needed = self.board.bar, self._needed()
            if not planned and bar < math.inf:
                planned, next_tolerance = True, self._plan(needed)
            places = self._candidates(needed)
            if planned and not refined and len(places) > 2 * batch:
                refined = True
                self._refine(places, needed)
                places = self._candidates(needed)
            # Finishing the likeliest pairs first raises the bar for the others.
            while len(places) and self.board.bar == bar:
                if len(places) > 1.5 * batch:
                    order = np.argpartition(-self._promise(places, needed), batch)
                    now, places, batch = places[order[:batch]], places[order[batch:]], 2 * batch
                else:
                    now, places = places, places[:0]
                self._finish(np.sort(now))
            if not len(places):
                return TileResult(self.board.unranked(), 0, next_tolerance)

    def _estimate(self) -> list[Estimate]:
        xs, ys = self.tile.xs, self.tile.ys
        return [
            Estimate(
                self.profile,
                xs + dx if dx else xs,
                ys + dy if dy else ys,
                self.tolerance,
                self.workers,
            )
            for dx, dy in ([(0, 0)] if self.job.ranked else self.job.shifts)
        ]

    def _correlate(self) -> Matrix:
        """Return the tile's Spearman correlations within groups; NaN for categories."""
        table, xs, ys = self.profile.table, self.tile.xs, self.tile.ys
        out, step = np.empty((len(xs), len(ys))), max(8, min(256, (1 << 20) // table.rows))

        def unit_columns(columns: Indices) -> Matrix:
            padded = np.zeros((table.rows, round_up(len(columns)) | 8))
            padded[:, : len(columns)] = unit_rows(table.read(columns) * 2.0**-400, table.spans).T
            return padded

        for down in spans(len(xs), step):
            left = unit_columns(xs[down])
            for across in spans(len(ys), step):
                self.workers.check()
                right = unit_columns(ys[across])
                product = np.zeros((left.shape[1], right.shape[1]))
                add_transposed_product(product, left, right)
                out[down, across] = product[: down.stop - down.start, : across.stop - across.start]
        out[table.is_nominal[xs]] = out[:, table.is_nominal[ys]] = np.nan
        return out

    def _needed(self) -> list[Matrix]:
        """Return, for each scale, the statistic below which a pair cannot reach the bar."""
        by, bar, summaries, rows = (
            self.job.by,
            self.board.bar,
            self.profile.summaries,
            self.table.rows,
        )
        level = bar * (1 - _ROUNDING) - math.log(len(self.estimates))
        found = []
        for estimate in self.estimates:
            xs, ys = estimate.xs, estimate.ys
            if bar == math.inf or (by == "pvalue" and bar >= 0):
                found.append(np.broadcast_to(-np.inf, estimate.lower.shape))
                continue
            norms = np.outer(pooled_norms(summaries, xs), pooled_norms(summaries, ys))
            if by == "phsic":
                units = np.outer(self.table.units[self.tile.xs], self.table.units[self.tile.ys])
                chance = np.einsum(
                    "gi,gj->ij", chance_roots(summaries, xs), chance_roots(summaries, ys)
                )
                found.append(chance - bar * rows / units - _ROUNDING * (norms + chance))
                continue
            if by == "pvalue":
                norms *= -_ROUNDING
                found.append(np.add(norms, needed_statistics(summaries, xs, ys, level), out=norms))
                continue
            if by == "strength":
                strength = np.full(norms.shape, -bar)
            else:
                strength = np.nan_to_num(self.squared_correlations, nan=np.inf) - bar / rows
            strength -= _ROUNDING
            strength *= np.maximum(norms, 1e-300, out=norms)
            found.append(strength)
        return found

    def _candidates(self, needed: list[Matrix]) -> Indices:
        reaches = [
            estimate.upper >= bar for estimate, bar in zip(self.estimates, needed, strict=True)
        ]
        return np.flatnonzero(np.logical_or.reduce(reaches) & self.is_open)

    def _promise(self, places: Indices, needed: list[Matrix]) -> Vector:
        """Guess which places will rank best."""
        i, j = np.divmod(places, len(self.tile.ys))
        summaries, guesses = self.profile.summaries, []
        for estimate, bar in zip(self.estimates, needed, strict=True):
            norms = (
                pooled_norms(summaries, estimate.xs)[i] * pooled_norms(summaries, estimate.ys)[j]
            )
            guess = (estimate.lower[i, j] - np.nan_to_num(bar[i, j], neginf=0.0)) / (norms + 1e-300)
            if self.job.ranked and self.board.bar == math.inf:
                guess -= np.nan_to_num(self.squared_correlations[i, j], nan=2.0)
            guesses.append(guess)
        return np.asarray(np.max(guesses, axis=0))

    def _plan(self, needed: list[Matrix]) -> float:
        """Return the cheapest tolerance for such a tile, and redo this one at it if that pays."""
        assert self.tolerance is not None
        i, j = (np.arange(0, len(side), -(-len(side) // _SAMPLE_SIDE)) for side in self.tile[:2])
        grid, costs = np.ix_(i, j), np.zeros((len(TOLERANCES), 2))
        for estimate, bar in zip(self.estimates, needed, strict=True):
            if not estimate.is_exact:
                shortfall = np.where(self.is_open[grid], bar[grid] - estimate.lower[grid], np.inf)
                costs += [estimate.seconds(tolerance, shortfall, i, j) for tolerance in TOLERANCES]
        best = int(costs.sum(axis=1).argmin())
        if costs[best].sum() < costs[TOLERANCES.index(self.tolerance), 1]:
            self.tolerance = TOLERANCES[best]
            for estimate in self.estimates:
                estimate.bound_at(self.tolerance)
        return float(TOLERANCES[best])

    def _refine(self, places: Indices, needed: list[Matrix]) -> None:
        assert self.tolerance is not None
        i, j = np.divmod(places, len(self.tile.ys))
        for estimate, bar in zip(self.estimates, needed, strict=True):
            doubtful = np.flatnonzero(estimate.upper[i, j] >= bar[i, j])
            if len(doubtful) and not estimate.is_exact:
                estimate.refine(i[doubtful], j[doubtful], estimate.refining_rank(self.tolerance))

    def _finish(self, places: Indices) -> None:
        job, table = self.job, self.table
        self.is_open.ravel()[places] = False
        i, j = np.divmod(places, len(self.tile.ys))
        listed = np.column_stack([self.tile.xs[i], self.tile.ys[j]])
        statistics, excess = [estimate.exact(i, j) for estimate in self.estimates], None
        if job.ranked:
            excess = (
                strengths(job.ranked.summaries, listed, statistics[0])
                - self.squared_correlations[i, j]
            )
            statistics = [
                exact_listed(job.profile, listed + shift, self.workers) for shift in job.shifts
            ]
        if job.multiscale:  # where the later column is x, so are the narrow sides swapped
            swapped = listed[:, 0] > listed[:, 1]
            statistics[1:] = np.where(swapped, statistics[:0:-1], statistics[1:])

        every = self.tile.pairs(i, j)
        for span in spans(len(places), max(_FINISHED_AT_ONCE // len(table.spans), 1024)):
            self.workers.check()
            pairs = every[span]
            views = [
                (pairs + shift, own[span])
                for shift, own in zip(job.shifts, statistics, strict=True)
            ]
            units = table.units[pairs[:, 0]] * table.units[pairs[:, 1]]
            scores = score(job.profile.summaries, views, units / table.rows, job.profile.labels)
            self._permute_outliers(pairs, scores)
            n = np.full(len(pairs), table.rows)
            self.board.add(
                make_rows(job.by, pairs, n, scores, None if excess is None else excess[span])
            )

    def _permute_outliers(self, pairs: IndexMatrix, scores: Scores) -> None:
        """Give Linear pairs with gross outliers the p-value that a single test would."""
        table, job = self.table, self.job
        if LINEAR not in table.kinds[[self.tile.xs[0], self.tile.ys[0]]]:
            return
        is_wild = has_gross_outliers(job.profile.summaries)[: table.size] & (table.kinds == LINEAR)
        untripled = scores.log_pvalue - math.log(len(job.shifts))
        for k in np.flatnonzero(is_wild[pairs].any(axis=1) & worth_permuting(untripled)):
            single = Shared.read(table, pairs[k : k + 1]).scores(job.multiscale, self.workers)
            for field, value in zip(scores, single, strict=True):
                field[k] = value[0]
