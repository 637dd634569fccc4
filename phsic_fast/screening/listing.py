"""Run the tiles of an arranged table, until the list that a `Cut` asks for is certain."""

import math
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..engine import costs
from ..null.exchangeable import Exchangeable
from ..null.score import scales_for
from ..runtime.limits import require_memory
from ..runtime.workers import Workers
from .arrange import Arranged
from .blocks import Needs
from .boards import Leaderboard, are_among_best
from .cuts import Cut
from .discoveries import highest_threshold, ladder_for
from .distinct import distinct_rows
from .ranking import Rows, qvalues
from .runner import Local, Runner, prepare_tiles, run_tiles
from .search import Found, Search
from .tiling import TilePlan
from .wide import WideTarget

_BYTES_PER_ROW = 250  # at the peak, while the rows are sorted
_PILOT_PAIRS, _PILOT_SHARE, _LEAST_PILOT = 3000, 1 / 25, 25


class Listing(NamedTuple):
    rows: Rows
    qvalue: Any
    skipped: int  # pairs that share too few rows
    target: WideTarget | None

    def take(self, chosen: Any) -> "Listing":
        return self._replace(rows=self.rows.take(chosen), qvalue=self.qvalue[chosen])


def list_pairs(
    arranged: Arranged,
    cut: Cut,
    workers: Workers,
    runner: Runner | None = None,
    progress: bool | None = False,
) -> Listing:
    if arranged.wide_target and cut.by == "nonmonotone":
        raise ValueError('by="nonmonotone" needs ranks, which a target of several columns lacks')
    table, total = arranged.table, arranged.pairs
    search, listed = _search_for(arranged, cut, workers)
    with closing(runner or Local(workers)) as runner:
        search, tiles = plan(arranged, search, listed, runner, workers, progress)
        while True:
            rows, skipped = _collect(runner, search, tiles, progress, partial(_require_room, cut))
            found = Listing(rows, qvalues(rows.log_pvalue, total - skipped), skipped, search.target)
            if cut.fdr:
                found = found.take(np.flatnonzero(found.qvalue <= cut.fdr))
            if cut.per_column:
                found = found.take(are_among_best(found.rows.pairs, cut.per_column))
            if not cut.distinct:
                return found.take(slice(cut.top))
            found = found.take(distinct_rows(table, found.rows.pairs, cut.top, workers))
            if cut.top in (None, len(found.qvalue)) or len(rows.key) == total - skipped:
                return found
            search = replace(search, capacity=8 * len(rows.key))


def _search_for(arranged: Arranged, cut: Cut, workers: Workers) -> tuple[Search, float]:
    """Also guess how many pairs it will finish. Refuse a list that would not fit in memory."""
    total, size = arranged.pairs, arranged.table.size
    search = Search(cut.by, arranged.multiscale, Exchangeable(), None, total)
    if cut.fdr:
        share = _share_listed(arranged, cut.fdr, workers)
        _require_room(cut, share * total)
        ladder = ladder_for(cut.fdr, share)
        return replace(search, bar=ladder[0], ladder=ladder), total * (share + math.exp(ladder[-1]))
    wanted = min(cut.per_column * size if cut.per_column else cut.top or total, total)
    _require_room(cut, wanted)
    if wanted == total:
        return search, total
    if cut.per_column:
        return replace(search, per_column=cut.per_column, bar=np.full(size, np.inf)), wanted
    capacity = wanted * (10 if cut.distinct else 1)
    return replace(search, capacity=capacity), capacity


def _share_listed(arranged: Arranged, fdr: float, workers: Workers) -> float:
    """Guess from a few columns; if all are few, assume that every pair is listed."""
    pairs = min(arranged.pairs * _PILOT_SHARE, _PILOT_PAIRS)
    if pairs < _LEAST_PILOT or arranged.wide_target:
        return 1.0
    pilot = list_pairs(arranged.take(arranged.sample(pairs)), Cut(), workers)
    return float(np.count_nonzero(pilot.qvalue <= fdr) / max(len(pilot.qvalue), 1))


def _require_room(cut: Cut, rows: float) -> None:
    remedy = "Pass a smaller top, which lists only the best."
    if cut.fdr:
        remedy = "Pass a smaller fdr, or else per_column or top, which list only the best."
    elif cut.per_column:
        remedy = "Pass a smaller per_column, or else top."
    job = f"Listing {'about ' * bool(cut.fdr or cut.per_column)}{round(rows):,} pairs"
    require_memory(rows * _BYTES_PER_ROW, job, remedy)


def seconds_to_list_all(few: Arranged, partners: float, workers: Workers) -> tuple[float, float]:
    """Estimate the core-seconds for a pair and for a column, if each has so many `partners`."""
    search = Search("pvalue", few.multiscale, Exchangeable(), None, few.pairs)
    with closing(Local(workers)) as runner:
        tiles = plan(few, search, few.pairs, runner, workers, False, partners)[1]
    table = few.table
    each_column = costs.scalar_summary(table.rows) + costs.featuring(
        table.rows, costs.TYPICAL_NODES
    )
    each_column += table.adjustment.column_seconds if table.adjustment else 0.0
    return sum(tile.seconds for tile in tiles) / few.pairs, each_column


def plan(
    arranged: Arranged,
    search: Search,
    listed: float,
    runner: Runner,
    workers: Workers,
    progress: bool | None,
    partners: float | None = None,
) -> tuple[Search, list[TilePlan]]:
    """Summarise the columns for a search that will finish about `listed` pairs."""
    table, total, adjustment = arranged.table, arranged.pairs, arranged.table.adjustment
    chosen_by, timing = "pvalue" if search.ladder else search.by, None
    needs = Needs(
        partners or total / table.size,
        True,
        1 + search.multiscale,
        ranks=search.by == "nonmonotone" and not (adjustment and adjustment.clearing),
        only_views=bool(adjustment and adjustment.is_for_every_pair),
        associating=chosen_by == "association",
    )
    if wide := arranged.wide_target:
        target = WideTarget.prepare(wide, arranged.with_gaps, table, needs.narrowings, workers)
        search = replace(search, target=target)
        timing = partial(target.seconds, table, len(scales_for(search.multiscale)))
    elif total > 8 * listed:
        needs = needs._replace(
            pruning=True, listed=listed / table.size, gaps=bool(table.has_gaps.any())
        )
        if chosen_by == "pvalue" or not (adjustment and adjustment.lags):
            needs = needs._replace(viewed_share=4 * listed / total)
    job = f"Screening {total:,} pairs"
    remedy = "Use fewer columns, a target, a smaller top, or a cluster."
    tiles = prepare_tiles(runner, table, arranged.split, needs, progress, job, remedy, timing)
    if search.per_column:  # half tiles give every column a bar soonest
        tiles.sort(key=lambda tile: not tile.is_diagonal)
    return search, tiles


def _collect(
    runner: Runner,
    search: Search,
    tiles: list[TilePlan],
    progress: bool | None,
    require_room: Callable[[int], None],
) -> tuple[Rows, int]:
    """Run every tile; return the best rows, and how many pairs share too few rows."""
    # Under a ladder the tiles choose the rows, whose keys are then no longer what the bar is for.
    board = Leaderboard(None) if search.ladder else search.board()
    skipped, unfinished, lock = 0, np.zeros(len(search.ladder), np.int64), threading.Lock()
    unsettled: list[tuple[float, TilePlan]] = []

    def keep(tile: TilePlan, found: Found) -> None:
        nonlocal search, skipped, unfinished
        with lock:
            board.add(found.rows)
            skipped += found.skipped if tile.finished is None else 0
            if search.ladder:
                unfinished = unfinished + found.unfinished if tile.finished is None else unfinished
                require_room(board.size)  # in case the guess was far too low
            else:
                search = replace(search, bar=board.bar)
            if found.reached < np.max(search.bar):
                unsettled.append((found.reached, tile._replace(finished=found.finished)))

    run_tiles(runner, tiles, lambda: search, keep, "Testing pairs", progress)
    if search.ladder:
        finished = board.unranked().log_pvalue
        bar = highest_threshold(search.ladder, finished, unfinished, search.pairs - skipped)
        search = replace(search, bar=bar, ladder=(bar,))
    else:
        board.raise_bar()
        search = replace(search, bar=board.bar)
    if rich := [tile for reached, tile in unsettled if reached < np.max(search.bar)]:
        run_tiles(runner, rich, lambda: search, keep, "Testing more pairs", progress)
    return board.ranked(), skipped
