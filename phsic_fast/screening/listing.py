"""Run the tiles of an arranged table, until the list that a `Cut` asks for is certain."""

import math
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..engine import costs
from ..engine.jit.compiler import Vector
from ..rows.feature_sets import seconds_a_column
from ..runtime.workers import Workers
from .arrange import Arranged
from .blocks import Needs
from .distinct import distinct_pairs
from .estimates import REMEDY, scored_share, wanted_pairs
from .fdr import FdrSearch, grid_for, require_fdr_room
from .options import Cut
from .ranking import PairList, qvalues
from .runners.runner import Local, Runner, prepare_tiles, run_tiles
from .search import Search, TileResult, TopSearch
from .tiling import TilePlan
from .topk import are_among_best

_PILOT_PAIRS, _PILOT_SHARE, _LEAST_PILOT = 3000, 1 / 25, 25


class Listing(NamedTuple):
    listed: PairList
    qvalue: Vector
    skipped: int  # pairs that share too few rows

    def take(self, chosen: Any) -> "Listing":
        return Listing(self.listed.take(chosen), self.qvalue[chosen], self.skipped)


def list_pairs(
    arranged: Arranged,
    cut: Cut,
    workers: Workers,
    runner: Runner | None = None,
    progress: bool | None = False,
) -> Listing:
    if arranged.target and cut.by == "nonmonotone":
        raise ValueError('by="nonmonotone" needs ranks, which a target of several columns lacks')
    search, wanted = _search_for(arranged, cut, workers)
    with closing(runner or Local(workers)) as runner:
        job = f"Screening {arranged.pairs:,} pairs"
        tiles = prepare_tiles(
            runner, arranged, _needs(arranged, cut, wanted), progress, job, REMEDY
        )
        while True:
            listing = whole = _collect(search, tiles, runner, progress)
            if cut.fdr:
                listing = listing.take(listing.qvalue <= cut.fdr)
            if cut.per_column:
                listing = listing.take(are_among_best(listing.listed.pairs, cut.per_column))
            if not cut.distinct:
                return listing.take(slice(cut.top))
            listing = listing.take(
                distinct_pairs(arranged.table, listing.listed.pairs, cut.top, workers)
            )
            is_whole = len(whole.qvalue) == arranged.pairs - whole.skipped
            if cut.top in (None, len(listing.qvalue)) or is_whole:
                return listing
            search = replace(search, capacity=8 * len(whole.qvalue))  # type: ignore[call-arg]


def _collect(
    search: Search, tiles: list[TilePlan], runner: Runner, progress: bool | None
) -> Listing:
    skipped, lock = 0, threading.Lock()

    def run(tiles: list[TilePlan], latest: Callable[[], Search], keep: Any, label: str) -> None:
        def keep_in_turn(tile: TilePlan, result: TileResult) -> None:
            nonlocal skipped
            with lock:
                skipped += result.skipped
                keep(tile, result)

        run_tiles(runner, tiles, latest, keep_in_turn, label, progress)

    listed = search.collect(tiles, run).in_table_order()
    return Listing(listed, qvalues(listed.scores.log_pvalue, search.pairs - skipped), skipped)


def _search_for(arranged: Arranged, cut: Cut, workers: Workers) -> tuple[Search, float]:
    """Also guess how many pairs it will list. Refuse a list that would not fit in memory."""
    total, size = arranged.pairs, arranged.table.size
    common = cut.by, arranged.multiscale, arranged.target, total
    if cut.fdr:
        share = _share_listed(arranged, cut.fdr, workers)
        require_fdr_room(share * total)
        grid = grid_for(cut.fdr, share)
        return FdrSearch(*common, grid), total * (share + math.exp(grid[-1]))
    wanted = wanted_pairs(cut, total, size)
    if wanted == total:
        return TopSearch(*common), total
    if cut.per_column:
        return TopSearch(*common, None, cut.per_column, np.full(size, np.inf)), wanted
    capacity = wanted * (10 if cut.distinct else 1)
    return TopSearch(*common, capacity), capacity


def _share_listed(arranged: Arranged, fdr: float, workers: Workers) -> float:
    """Guess from a few columns; if all are few, assume that every pair is listed."""
    pairs = min(arranged.pairs * _PILOT_SHARE, _PILOT_PAIRS)
    if pairs < _LEAST_PILOT or arranged.target:
        return 1.0
    pilot = list_pairs(arranged.take(arranged.sample(pairs)), Cut(), workers)
    return float(np.count_nonzero(pilot.qvalue <= fdr) / max(len(pilot.qvalue), 1))


def _needs(arranged: Arranged, cut: Cut, wanted: float) -> Needs:
    table, total = arranged.table, arranged.pairs
    return Needs(
        partners=total / table.size,
        scored_share=scored_share(cut, wanted, total, table.model.lags),
        for_pvalues=True,
        multiscale=arranged.multiscale,
        ranks=cut.by == "nonmonotone" and not table.model.residualiser,
        associating=cut.by == "association" and not cut.fdr,
    )


def seconds_to_list_all(few: Arranged, partners: float, workers: Workers) -> tuple[float, float]:
    """Estimate the core-seconds for a pair and for a column, if each has so many `partners`."""
    needs, table = _needs(few, Cut(), few.pairs)._replace(partners=partners), few.table
    with closing(Local(workers)) as runner:
        tiles = prepare_tiles(runner, few, needs, False, "A survey", REMEDY)
    each_column = costs.scalar_summary(table.rows) + costs.featuring(table.rows)
    each_column += seconds_a_column(table.model)
    return sum(tile.seconds for tile in tiles) / few.pairs, each_column
