"""Decide which pairs of a tile to finish next."""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..engine.jit.compiler import Flags, Indices, Matrix
from ..null.score import Null
from ..runtime.workers import Workers
from .boards import Leaderboard
from .bounds import Estimate
from .pruning import Aim, estimate
from .ranking import needed_statistics
from .tiling import Sides

_FAR_BAR = -60.0  # log p
_RECHECKED_SHARE = 1e-3  # of a tile: fewer pairs are sooner finished than bounded again


class Goal(NamedTuple):
    """What a pair must do to be listed."""

    by: str
    null: Null
    scales: int
    monotone: Matrix | None  # the squared Spearman correlations, if the ranking needs them

    def needed(self, own: Estimate, bar: Any) -> Matrix:
        if self.by == "pvalue" and self.scales > 1:
            bar = bar - math.log(self.scales) * (bar < 0)  # for the choice of scale
        return needed_statistics(self.by, bar, own.crossing, own.limits, self.null, self.monotone)

    def promise(self, own: Estimate, needed: Matrix | None) -> Any:
        """Guess which pairs will rank best, by their strength beyond what they need."""
        limits = own.limits
        with np.errstate(all="ignore"):  # where a pair shares nothing
            if needed is None:
                promise = own.guess / limits.norms
                promise -= 0.0 if self.monotone is None else np.nan_to_num(self.monotone, nan=2.0)
            else:
                promise = (own.guess - np.where(needed > -np.inf, needed, 0.0)) / limits.norms
            is_by_evidence = self.by in ("pvalue", "nonmonotone") and not limits.are_exact
            return promise * limits.rows if is_by_evidence else promise

    def reaches(self, estimates: list[Estimate], bar: Any) -> Flags:
        """Say which pairs may reach a bar, at any scale."""
        return np.logical_or.reduce([own.upper >= self.needed(own, bar) for own in estimates])  # type: ignore[no-any-return]

    def aim(self, board: Leaderboard, bar: Any, share: float) -> Aim:
        is_far = self.by != "pvalue" or bool(np.max(bar) < _FAR_BAR)
        return Aim(functools.partial(self._guess_needed, board, bar, share), is_far)

    def _guess_needed(
        self,
        board: Leaderboard,
        bar: Any,
        share: float,
        sample: Estimate,
        at: tuple[Indices, Indices],
    ) -> Matrix:
        """Guess what a sample will need, once the best `share` of its tile has set the bar."""
        goal = self._replace(monotone=None if self.monotone is None else self.monotone[np.ix_(*at)])
        with np.errstate(all="ignore"):  # where a pair shares nothing
            promise = goal.promise(sample, None)
            slope = (
                goal.promise(sample._replace(guess=sample.guess + sample.limits.norms), None)
                - promise
            )
            gap = board.cutoffs(promise, share) - promise
            guessed = sample.guess + gap / slope * sample.limits.norms
        bar = bar[np.ix_(*at)] if np.ndim(bar) else bar
        return np.asarray(np.fmax(np.nan_to_num(guessed, nan=np.inf), goal.needed(sample, bar)))


def candidates(
    estimates: list[Estimate],
    goal: Goal,
    sides: Sides,
    is_open: Flags,
    board: Leaderboard,
    workers: Workers,
) -> Iterator[Indices]:
    """Yield places in the tile, for the caller to add to `board`, until none can reach it.

    There is an estimate for each scale, which may be replaced. The places are cleared in `is_open`.
    """
    batch, is_refined, is_replanned = board.capacity or is_open.size, False, False
    while True:
        before, bar = board.bar, board.bars_in(sides)
        is_set, needed = np.max(bar) < math.inf, [goal.needed(own, bar) for own in estimates]
        reaches = [own.upper >= least for own, least in zip(estimates, needed, strict=True)]
        places = np.flatnonzero(np.logical_or.reduce(reaches) & is_open)
        if is_set and not is_replanned and len(places) > 4 * batch + is_open.size / 20:
            # The bar is far below what the sample suggested.
            is_replanned, aim = True, goal.aim(board, bar, 2.0)
            estimates[:] = [estimate(o.crossing, aim, workers) if o.left else o for o in estimates]
            continue
        if is_set and not is_refined:
            is_refined, places = True, _refined(estimates, needed, places, workers)
        if len(places) > 1.5 * batch:
            # Finishing the likeliest pairs first raises the bar for the others.
            promises = [
                goal.promise(own, least if is_set and not np.ndim(bar) else None)
                for own, least in zip(estimates, needed, strict=True)
            ]
            urgency = board.urgency(functools.reduce(np.maximum, promises), sides).ravel()[places]
        while len(places):
            is_now = np.ones(len(places), bool)
            if len(places) > 1.5 * batch:
                is_now[np.argpartition(-urgency, batch)[batch:]] = False
                urgency, batch = urgency[~is_now], 2 * batch
            is_open.ravel()[places[is_now]] = False
            yield places[is_now]
            places = places[~is_now]
            if np.any(board.bar != before) and len(places) > _RECHECKED_SHARE * is_open.size:
                break
        else:
            return


def _refined(
    estimates: list[Estimate], needed: list[Matrix], places: Indices, workers: Workers
) -> Indices:
    """Look more closely at some places, and return those that may still reach what they need."""
    i, j = np.divmod(places, needed[0].shape[1])
    is_kept = np.zeros(len(places), bool)
    for own, least in zip(estimates, needed, strict=True):
        reach = own.upper[i, j] >= least[i, j]
        own.refine(i[reach], j[reach], workers)
        is_kept |= own.upper[i, j] >= least[i, j]
    return places[is_kept]
