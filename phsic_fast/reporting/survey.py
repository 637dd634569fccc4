"""Find the significant pairs that a list leaves out, as far as a few seconds allow."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..engine.jit.compiler import Indices
from ..runtime.workers import Workers
from ..screening.arrange import Arranged
from ..screening.listing import Listing, list_pairs, seconds_to_list_all
from ..screening.options import Cut
from ..screening.ranking import SIGNIFICANT, PairList, qvalues
from ..screening.screen import Result

# Core-seconds with no pruning, by the table of costs, so that every machine makes the same page.
_CORE_SECONDS, _WHOLE_WORTH = 9.0, 2  # an exact count may take so many times as long
_TIMED_PAIRS, _TIMED_CELLS = 5000, 2e6
_LEAST_SAMPLED = 100  # significant pairs, for an estimate of them all


class Survey(NamedTuple):
    level: float  # of the q-value
    known: Listing  # pairs that are surely significant, by p-value
    is_whole: bool  # whether there are no others
    columns: Indices  # among which every pair was looked at
    estimate: float | None = None  # of how many there are, from random columns


def survey(run: Result) -> Survey:
    arranged, cut, selected = run.arranged, run.options.cut, run.listing
    level, tested = cut.fdr or SIGNIFICANT, arranged.pairs - selected.skipped
    every = np.arange(arranged.table.size)
    if len(selected.qvalue) == tested or (cut.fdr and not (cut.per_column or cut.distinct)):
        return Survey(level, _significant([selected.listed], selected, tested, level), True, every)
    random, positions = _columns_to_survey(run)
    more = list_pairs(arranged.take(positions), Cut(fdr=level), run.options.workers)
    rows = more.listed._replace(pairs=positions[more.listed.pairs])
    known = _significant([selected.listed, rows], selected, tested, level)
    if len(positions) == len(every):
        return Survey(level, known, True, every)
    sampled = arranged.pairs_among(random) * tested / arranged.pairs
    is_random = np.isin(rows.pairs, random).all(axis=1)
    count = np.count_nonzero(qvalues(rows.scores.log_pvalue[is_random], round(sampled)) <= level)
    estimate = count / sampled * tested if count >= _LEAST_SAMPLED else None
    return Survey(level, known, False, positions, estimate)


def places_in(rows: PairList, sought: PairList) -> Indices:
    """Return where each sought pair is among some rows, or −1."""
    return pd.Index(_codes(rows)).get_indexer(pd.Index(_codes(sought)))


def _codes(rows: PairList) -> Indices:
    return (rows.pairs[:, 0] << 32) + rows.pairs[:, 1]


def _significant(parts: list[PairList], selected: Listing, tested: int, level: float) -> Listing:
    rows = PairList.join(parts)
    rows = rows.take(np.unique(_codes(rows), return_index=True)[1])
    rows = rows._replace(key=rows.scores.log_pvalue).ranked()
    known = selected._replace(listed=rows, qvalue=qvalues(rows.scores.log_pvalue, tested))
    # A list that was thinned after its cut knows its q-values better than its length can show.
    order = places_in(rows, selected.listed)
    known.qvalue[order] = np.minimum(known.qvalue[order], selected.qvalue)
    known = known._replace(qvalue=np.minimum.accumulate(known.qvalue[::-1])[::-1])
    return known.take(np.flatnonzero(known.qvalue <= level))


def _columns_to_survey(run: Result) -> tuple[Indices, Indices]:
    """Return random columns, and the same with those that lead the list."""
    arranged = run.arranged
    pairs = _affordable_pairs(arranged, run.options.workers)
    if pairs >= arranged.pairs:
        return (every := np.arange(arranged.table.size)), every
    random = arranged.sample(pairs * (0.45 if arranged.split is None else 0.6))
    rows = run.listing.listed
    leading = pd.unique(rows.pairs[np.argsort(rows.scores.log_pvalue, kind="stable")].ravel())
    return random, np.union1d(random, leading[: len(random) // 2 + 2])


def _affordable_pairs(arranged: Arranged, workers: Workers) -> float:
    timed = min(_TIMED_PAIRS, (_TIMED_CELLS / arranged.table.rows) ** 2 / 2 + 1)
    few, partners = arranged.take(arranged.sample(timed)), arranged.pairs / arranged.table.size
    each_pair, each_column = seconds_to_list_all(few, partners, workers)

    def seconds(pairs: float) -> float:
        return pairs * each_pair + len(arranged.sample(pairs)) * each_column

    if seconds(arranged.pairs) <= _WHOLE_WORTH * _CORE_SECONDS:
        return arranged.pairs
    pairs = min(_CORE_SECONDS / each_pair, arranged.pairs / 2)
    while pairs > 10 and seconds(pairs) > _CORE_SECONDS:
        pairs *= 0.8
    return pairs
