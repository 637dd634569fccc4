"""Decide which pairs of a tile to finish next."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.jit.compiler import Indices, Matrix
from ..null.score import Null
from ..runtime.workers import Workers
from .bounds import Estimate
from .pruning import Aim, estimate
from .ranking import Leaderboard, needed_statistics

_FAR_BAR = -60.0  # log p
_RECHECKED_SHARE = 1e-3  # of a tile: fewer pairs are sooner finished than bounded again


class Goal(NamedTuple):
    """What a pair must do to be listed."""

    by: str
    null: Null
    scales: int
    monotone: Matrix | None  # the squared Spearman correlations, if the ranking needs them

    def needed(self, own: Estimate, bar: float) -> Matrix:
        is_corrected = self.by == "pvalue" and bar < 0  # for the choice of scale
        bar -= math.log(self.scales) * is_corrected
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

    def aim(self, bar: float, share: float) -> Aim:
        return Aim(partial(self._guess_needed, bar, share), self.by != "pvalue" or bar < _FAR_BAR)

    def _guess_needed(
        self, bar: float, share: float, sample: Estimate, at: tuple[Indices, Indices]
    ) -> Matrix:
        """Guess what a sample will need, once the best `share` of its tile has set the bar."""
        goal = self._replace(monotone=None if self.monotone is None else self.monotone[np.ix_(*at)])
        with np.errstate(all="ignore"):  # where a pair shares nothing
            promise = goal.promise(sample, None)
            slope = (
                goal.promise(sample._replace(guess=sample.guess + sample.limits.norms), None)
                - promise
            )
            threshold = np.quantile(promise, max(1 - share, 0.0))
            guessed = sample.guess + (threshold - promise) / slope * sample.limits.norms
        return np.asarray(np.fmax(np.nan_to_num(guessed, nan=np.inf), goal.needed(sample, bar)))


def candidates(
    estimates: list[Estimate],
    goal: Goal,
    is_open: NDArray[np.bool_],
    board: Leaderboard,
    workers: Workers,
) -> Iterator[Indices]:
    """Yield places in the tile, for the caller to add to `board`, until none can reach it.

    There is an estimate for each scale, which may be replaced. The places are cleared in `is_open`.
    """
    batch, is_refined, is_replanned = board.capacity or is_open.size, False, False
    while True:
        bar = board.bar
        needed = [goal.needed(own, bar) for own in estimates]
        reaches = [own.upper >= least for own, least in zip(estimates, needed, strict=True)]
        places = np.flatnonzero(np.logical_or.reduce(reaches) & is_open)
        if bar < math.inf and not is_replanned and len(places) > 4 * batch + is_open.size / 20:
            # The bar is far below what the sample suggested.
            is_replanned, aim = True, goal.aim(bar, 1.0)
            estimates[:] = [estimate(o.crossing, aim, workers) if o.left else o for o in estimates]
            continue
        if bar < math.inf and not is_refined:
            is_refined, reaches = True, [own.ravel()[places] for own in reaches]
            for own, least, reach in zip(estimates, needed, reaches, strict=True):
                at = np.divmod(places[reach], is_open.shape[1])
                own.refine(*at, workers)
                reach[reach] = own.upper[at] >= least[at]
            places = places[np.logical_or.reduce(reaches)]
        if len(places) > 1.5 * batch:
            # Finishing the likeliest pairs first raises the bar for the others.
            promises = (
                goal.promise(own, least if bar < math.inf else None).ravel()[places]
                for own, least in zip(estimates, needed, strict=True)
            )
            promise = np.max(list(promises), axis=0)
        while len(places):
            is_now = np.ones(len(places), bool)
            if len(places) > 1.5 * batch:
                is_now[np.argpartition(-promise, batch)[batch:]] = False
                promise, batch = promise[~is_now], 2 * batch
            is_open.ravel()[places[is_now]] = False
            yield places[is_now]
            places = places[~is_now]
            if board.bar != bar and len(places) > _RECHECKED_SHARE * is_open.size:
                break
        else:
            return
