"""Find the significant pairs that a list leaves out: all of them, unless they are too many."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..engine.jit.compiler import Indices
from ..screening.arrange import Arranged
from ..screening.listing import Listing, list_pairs, seconds_to_list_all
from ..screening.options import Cut, Options
from ..screening.ranking import SIGNIFICANT, PairList, qvalues
from ..screening.runners.cluster import Cluster
from ..screening.runners.runner import Local
from ..screening.screen import Result

# Core-seconds of scoring, by the table of costs, so that every machine makes the same page.
_CORE_SECONDS = 6.0
_FEWEST_PAIRS, _FEWEST_CELLS, _PAIRS_A_COLUMN = 5000, 12_000_000, 6  # however long they take
_LANDMARK_PAIRS = 100_000
_LONG_SCREEN, _LONG_LIST = 20, 200  # times the pairs that can be scored; pairs
_PILOT_PAIRS, _PILOT_CELLS = 10_000, 2e7  # pairs, and pairs times rows


class Survey(NamedTuple):
    level: float  # of the q-value
    known: Listing  # pairs that are surely significant, by p-value
    landmarks: Indices | None = None  # if there are more: the columns that met every other
    estimate: float = 0.0  # of how many there are then, from random columns


def survey(run: Result) -> Survey:
    arranged, options, selected = run.arranged, run.options, run.listing
    cut, size = options.cut, arranged.table.size
    level, tested = cut.fdr or SIGNIFICANT, arranged.pairs - selected.skipped
    if len(selected.qvalue) == tested or (cut.fdr and not (cut.per_column or cut.distinct)):
        return Survey(level, _significant([], selected, tested, level))
    share, rows = 1.0, arranged.table.rows
    room = max(_FEWEST_PAIRS, _FEWEST_CELLS // rows, _PAIRS_A_COLUMN * size)
    if arranged.pairs > room:
        few = arranged.take(arranged.sample(min(_PILOT_PAIRS, _PILOT_CELLS / rows)))
        each_pair = seconds_to_list_all(few, arranged.pairs / size, options.workers)[0]
        room = max(room, int(_CORE_SECONDS / each_pair))
        if arranged.pairs > room:
            share = len(list_pairs(few, Cut(fdr=level), options.workers).qvalue) / few.pairs
    is_sparse = share < 3 / _PILOT_PAIRS and arranged.pairs > _LONG_SCREEN * room
    if is_sparse and _runs_past(run, level * 2 / tested):
        return Survey(level, _significant([], selected, tested, level))
    if share * arranged.pairs <= room:
        whole = _listed(arranged, level, options)
        return Survey(level, _significant([whole], selected, tested, level))
    wanted = min(room, max(_LANDMARK_PAIRS, _PAIRS_A_COLUMN * size)) / 2  # a part is worth less
    landmarks, others = _landmarks(run, wanted / share)
    order, split = np.concatenate([landmarks, others]), len(landmarks)
    parts = [(arranged._replace(table=arranged.table.select(order.tolist()), split=split), order)]
    if arranged.split is None and len(landmarks) > 1:
        parts.append((arranged.take(landmarks), landmarks))
    lists = []
    for part, positions in parts:
        listed = _listed(part, level, options)
        lists.append(listed._replace(pairs=positions[listed.pairs]).in_table_order())
    return Survey(level, _significant(lists, selected, tested, level), landmarks, share * tested)


def places_in(rows: PairList, sought: PairList) -> Indices:
    """Return where each sought pair is among some rows, or −1."""
    return pd.Index(_codes(rows)).get_indexer(pd.Index(_codes(sought)))


def _codes(rows: PairList) -> Indices:
    return (rows.pairs[:, 0] << 32) + rows.pairs[:, 1]


def _runs_past(run: Result, slope: float) -> bool:
    """Say whether the list has the smallest p-values, and ends above a line through their ranks.

    Sorted p-values bend upwards, so they do not come back under that of Benjamini and Hochberg.
    """
    cut, logs = run.options.cut, run.listing.listed.scores.log_pvalue
    is_plain = cut.by == "pvalue" and not (cut.per_column or cut.distinct)
    return is_plain and len(logs) >= _LONG_LIST and bool(np.exp(logs[-1]) > slope * len(logs))


def _listed(arranged: Arranged, level: float, options: Options) -> PairList:
    client, device, workers = options.client, options.device, options.workers
    runner = Local(workers, device) if client is None else Cluster(client, device)
    return list_pairs(arranged, Cut(fdr=level), workers, runner, options.progress).listed


def _significant(more: list[PairList], selected: Listing, tested: int, level: float) -> Listing:
    rows = PairList.join([selected.listed, *more])
    rows = rows.take(np.unique(_codes(rows), return_index=True)[1])
    rows = rows._replace(key=rows.scores.log_pvalue).ranked()
    known = selected._replace(listed=rows, qvalue=qvalues(rows.scores.log_pvalue, tested))
    # A list that was thinned after its cut knows its q-values better than its length can show.
    order = places_in(rows, selected.listed)
    known.qvalue[order] = np.minimum(known.qvalue[order], selected.qvalue)
    known = known._replace(qvalue=np.minimum.accumulate(known.qvalue[::-1])[::-1])
    return known.take(np.flatnonzero(known.qvalue <= level))


def _landmarks(run: Result, pairs: float) -> tuple[Indices, Indices]:
    """Choose columns that make about so many pairs with all their possible partners.

    A few lead the list, as people will open those. The rest are random, to reach every module.
    """
    arranged, every = run.arranged, np.arange(run.arranged.table.size)
    sides = [every] * 2 if arranged.split is None else np.split(every, [arranged.split])
    candidates, partners = sorted(sides, key=len)
    count = int(min(max(pairs / len(partners), 1), len(candidates) - 1))
    leading = pd.unique(run.listing.listed.pairs.ravel())
    leading = leading[np.isin(leading, candidates)][: count // 8]
    random = np.random.default_rng(0).permutation(candidates)
    landmarks = np.sort(pd.unique(np.concatenate([leading, random]))[:count])
    return landmarks, np.setdiff1d(partners, landmarks)
