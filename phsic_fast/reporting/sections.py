"""The values that the page shows, from a screen and its survey."""

import math
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from ..graphs import network
from ..plots.columns import Shelf
from ..screening.boards import are_among_best
from ..screening.design import Request
from ..screening.effects import interval_of
from ..screening.highlights import MATTERS, missed_by_correlation
from ..screening.listing import Listing
from ..screening.ranks import correlations, midranks
from ..screening.screen import Screened, frame_of
from ..text import format_pvalue, printable
from .network_map import network_map
from .pictures import heatmap_picture, pair_picture
from .survey import Survey, places_in, survey

_LEADING, _MISSED_PICTURES, _MISSED_ROWS = 12, 6, 100
_MOST_ROWS, _MOST_LETTERS, _LONGEST_NAME = 5000, 500_000, 200  # of the table
_MAPPED_COLUMNS, _BEST_LINKS = 1500, 3
_MEASURED_PAIRS, _MEASURED_CELLS = 30_000, 3e7  # pairs, and pairs times rows
_RANKED_CELLS = 1e7
_CLEAR, _CLEAR_ROWS = 0.001, 20  # a list of the oddest pairs would otherwise favour flukes
_RANKINGS = {
    "pvalue": "p-value",
    "association": "association",
    "strength": "strength",
    "phsic": "PHSIC",
    "nonmonotone": "what correlation misses",
}


def sections_of(
    found: Screened, table: Any, other: Any, options: SimpleNamespace
) -> dict[str, Any]:
    known, cut = survey(found), found.cut
    listed = _with_best_qvalues(found, known)
    rows = [_row(own) for own in listed[:_MOST_ROWS].to_dict("records")]
    letters = np.cumsum([len(own["x"]) + len(own["y"]) for own in rows])
    significant = listed[listed.qvalue <= known.level]
    leading = _varied(significant[:_MOST_ROWS], _LEADING, _LEADING // 2)
    curved = _measured(found, known.known.take(_likely_curved(found, known.known)))
    missed = missed_by_correlation(curved[(curved.qvalue <= _CLEAR) & (curved.n >= _CLEAR_ROWS)])
    cards = _cards(
        found, table, other, options, pd.concat([leading, _varied(missed, _MISSED_PICTURES, 1)])
    )
    values = {
        "tested": found.pairs.attrs["n_pairs"],
        "survey": known,
        "significant": len(known.known.qvalue),
        "estimate": _rounded(known.estimate, len(known.known.qvalue)),
        "cut": cut,
        "ranking": _RANKINGS[cut.by],
        "listed": len(listed),
        "pairs": rows[: np.searchsorted(letters, _MOST_LETTERS) + 1],
        "has_lags": "lag" in listed,
        "is_series": bool(found.pairs.attrs["time"]),
        "is_varied": not leading.index.equals(significant.index[:_LEADING]),
        "leading": cards[: len(leading)],
        "missed": [_row(own) for own in missed[:_MISSED_ROWS].to_dict("records")],
        "missed_cards": cards[len(leading) :],
        "matters": MATTERS,
    }
    if not len(known.known.qvalue):
        return values | {"network": None, "heatmap": None}
    mapped = _measured(found, known.known.take(_to_map(found, known)))
    graph = network(
        mapped.assign(x=mapped["first"], y=mapped["second"])[
            ["x", "y", "pvalue", "qvalue", "association"]
        ]
    )
    return values | {
        "network": network_map(graph, found.arranged.table.names),
        "heatmap": heatmap_picture(found, known.known, graph),
    }


def _with_best_qvalues(found: Screened, known: Survey) -> pd.DataFrame:
    """A cut list only bounds its q-values, and the survey may know more."""
    pairs, own = found.listing.rows.pairs, known.known
    at = places_in(own.rows, found.listing.rows)
    qvalue = np.minimum(found.listing.qvalue, np.append(own.qvalue, 1.0)[at])
    return found.pairs.assign(qvalue=qvalue, first=pairs[:, 0], second=pairs[:, 1])


def _measured(found: Screened, some: Listing) -> pd.DataFrame:
    frame = frame_of(found.arranged.table, some, found.workers)
    frame.attrs = found.pairs.attrs
    return frame.assign(first=some.rows.pairs[:, 0], second=some.rows.pairs[:, 1])


def _room(found: Screened) -> int:
    """Return how many more pairs a section may measure."""
    table = found.arranged.table
    cells = _MEASURED_CELLS / (4 if table.has_gaps.any() or table.adjustment else 1)
    return int(min(_MEASURED_PAIRS, max(cells / table.rows, 60)))


def _likely_curved(found: Screened, known: Listing) -> Any:
    """Pick the pairs whose strength a rough rank correlation explains least."""
    table, pairs, room = found.arranged.table, known.rows.pairs, _room(found) // 4 + 50
    if len(pairs) <= room:
        return slice(None)
    columns = pd.unique(pairs.ravel())[: int(min(_MAPPED_COLUMNS, _RANKED_CELLS / table.rows + 2))]
    places = pd.Index(columns).get_indexer(pd.Index(pairs.ravel())).reshape(-1, 2)
    at = np.flatnonzero((places >= 0).all(axis=1) & ~table.is_nominal[pairs].any(axis=1))
    ranks = midranks(table.cells.read(columns))
    straight = np.square(correlations(ranks, ranks, table.spans))[*places[at].T]
    return np.sort(at[np.argsort(straight - known.rows.strength[at], kind="stable")[:room]])


def _to_map(found: Screened, known: Survey) -> Any:
    """Keep each column's best pairs, and a random share of the others, which join sub-modules."""
    pairs, room = known.known.rows.pairs, _room(found)
    # A column that was not surveyed has too few known pairs to find its module.
    surveyed = pairs[np.isin(pairs, known.columns).all(axis=1)]
    columns = pd.unique(surveyed.ravel())[
        : min(_MAPPED_COLUMNS, max(room // (2 * _BEST_LINKS), 20))
    ]
    at = np.flatnonzero(np.isin(pairs, columns).all(axis=1))
    is_drawn = np.random.default_rng(0).random(len(at)) * len(at) < room
    return at[are_among_best(pairs[at], _BEST_LINKS) | is_drawn]


def _varied(pairs: pd.DataFrame, count: int, first: int) -> pd.DataFrame:
    """After the `first` few, prefer pairs of columns that no earlier picture shows."""
    seen: set[int] = set()
    is_repeat: list[bool] = []
    for ends in pairs[["first", "second"]].to_numpy().tolist():
        is_repeat.append(len(is_repeat) >= first and not seen.isdisjoint(ends))
        seen.update(() if is_repeat[-1] else ends)
    return pairs.iloc[np.sort(np.argsort(is_repeat, kind="stable")[:count])]


def _cards(
    found: Screened, table: Any, other: Any, options: SimpleNamespace, pairs: pd.DataFrame
) -> list[dict[str, Any]]:
    if pairs.empty:
        return []
    pairs.attrs = found.pairs.attrs
    request = Request(options.groups, options.given, options.time, layer=options.layer)
    shelf, cards = Shelf(table, other, pairs, request, options.target), []
    for row in pairs.to_dict("records"):
        ends, interval = np.array([row["first"], row["second"]]), None
        if not found.arranged.wide_target:
            lag = row.get("lag", 0)
            interval = interval_of(found.arranged.table, ends, lag, row["n"], found.workers)
        cards.append(_row(row) | pair_picture(shelf.pair(row)) | {"interval": interval})
    return cards


def _row(pair: dict[Any, Any]) -> dict[str, Any]:
    log_qvalue = math.log(max(pair["qvalue"], 1e-310))
    return pair | {
        "x": printable(pair["x"], _LONGEST_NAME),
        "y": printable(pair["y"], _LONGEST_NAME),
        "spearman": "" if math.isnan(pair["spearman"]) else f"{pair['spearman']:z.2f}",
        "p": format_pvalue(pair["log_pvalue"]),
        "q": format_pvalue(log_qvalue),
        "log_pvalue": f"{pair['log_pvalue']:.7g}",
    }


def _rounded(estimate: float | None, least: int) -> int | None:
    return int(float(f"{estimate:.2g}")) if estimate and estimate > 1.1 * least else None
