"""Turn the rows of a screen into a graph with no cycle."""

import functools
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, cast

import networkx as nx
import numpy as np
import pandas as pd

from ..engine.jit.compiler import IndexMatrix
from ..inputs.options import as_workers, check_flag
from ..inputs.tables import RawTable, take_out
from ..runtime.blas import one_blas_thread
from ..runtime.limits import require_affordable
from ..runtime.progress import Progress
from ..screening.arrange import read_screened
from .direction import direction
from .indirect import explained_pairs
from .samples import UnusableError
from .verdicts import Score, measure_of

_PAIR_SECONDS, _ROW_SECONDS = 0.03, 4e-5
_SEARCH_COST = 2  # of looking for what explains a pair, which takes one at a time
Verdict = tuple[str, float, str | None]


@one_blas_thread()
def orient(
    table: Any,
    pairs: Any,
    *,
    other: Any = None,
    score: Score = "phsic",
    direct: bool = True,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Drop the pairs that other listed columns explain, and run `direction` on the rest.

    Each test uses the rows where all of its columns have a value. A verdict that would close a
    cycle of stronger ones becomes "undecided". The other arguments are those of `direction` and
    `screen`.

    Parameters
    ----------
    table : table
        What was screened.
    pairs : DataFrame or list of (x, y)
        The result of `screen`, or any frame whose columns x and y hold names of columns.
    other : table or vector, optional
        The screen's `other`, or its `target` if that was a vector.
    direct : bool, default True
        False keeps every pair.

    Returns
    -------
    DataFrame
        The rows of `pairs` that are left, with the columns direction, evidence and reason. A pair
        with a category, a constant or too few rows is "undecided", with an evidence of 0.
        `attrs["explained"]` lists each dropped pair as (x, y, the columns that explain it).
    """
    measure_of(score)
    if progress is not None:
        check_flag("progress", progress)
    workers = as_workers(n_jobs)
    if not isinstance(pairs, pd.DataFrame):
        pairs = pd.DataFrame(pairs, columns=["x", "y"])
    if not {"x", "y"} <= set(pairs.columns):
        raise ValueError("pairs must have the columns x and y, as the result of screen does")
    check_flag("direct", direct)
    raw, ends = _listed_columns(*read_screened(table, other), pairs)
    job, remedy = f"Orienting {len(pairs):,} pairs", "Pass only the best of them."
    each = (_PAIR_SECONDS + _ROW_SECONDS * raw.rows) * (1 + direct * _SEARCH_COST * workers.threads)
    require_affordable(len(pairs) * each, workers, job, remedy)
    explained = explained_pairs(raw, ends, workers, progress) if direct and len(ends) > 1 else {}
    givens = [explained.get(frozenset(own)) for own in ends.tolist()]
    kept = np.flatnonzero([own is None for own in givens])

    def run(pair: Any, _: object) -> Verdict:
        try:
            found = direction(*(raw.select([at]) for at in pair), score=score, nan_policy="omit")
        except UnusableError as error:
            return "undecided", 0.0, str(error)
        return found.direction, found.evidence, found.reason

    verdicts = []
    with Progress("Orienting pairs", len(kept), progress) as report:
        for verdict in workers.map(run, ends[kept].tolist()):
            verdicts.append(verdict)
            report.advance(1)
    verdicts = _without_cycles(ends[kept], verdicts)
    result = pairs.iloc[kept].assign(
        direction=[own[0] for own in verdicts],
        evidence=np.array([own[1] for own in verdicts]),
        reason=np.array([own[2] for own in verdicts], object),
    )
    result.attrs["explained"] = [
        (raw.names[x], raw.names[y], [raw.names[at] for at in given])
        for (x, y), given in zip(ends.tolist(), givens, strict=True)
        if given
    ]
    return cast("pd.DataFrame", result)


def _listed_columns(
    left: RawTable, right: RawTable, pairs: pd.DataFrame
) -> tuple[RawTable, IndexMatrix]:
    """Return a table of the columns that `pairs` name, and each pair's positions in it."""
    sides = {"x": left, "y": right}
    places: dict[tuple[bool, Hashable], int] = {}
    ends, parts = np.empty((len(pairs), 2), np.int64), [left.select([])]
    for at, (side, raw) in enumerate(sides.items()):
        known, is_right = {name: c for c, name in enumerate(raw.names)}, raw is not left
        names = [own for own in dict.fromkeys(pairs[side]) if (is_right, own) not in places]
        names.sort(key=lambda name: name not in known)  # annotations last
        parts.append(raw.select([known[name] for name in names if name in known]))
        parts += [
            replace(take_out(raw, name, "pairs")[1], names=[name])
            for name in names
            if name not in known
        ]
        places.update({(is_right, name): len(places) + k for k, name in enumerate(names)})
        ends[:, at] = [places[is_right, name] for name in pairs[side]]
    return functools.reduce(RawTable.beside, parts), ends


def _without_cycles(ends: IndexMatrix, verdicts: list[Verdict]) -> list[Verdict]:
    arrows, out = nx.empty_graph(np.unique(ends).tolist(), nx.DiGraph), list(verdicts)
    for at in sorted(range(len(out)), key=lambda at: -abs(verdicts[at][1])):
        way, evidence, _ = verdicts[at]
        if way != "undecided":
            cause, effect = ends[at].tolist()[:: 1 if way == "x->y" else -1]
            if nx.has_path(arrows, effect, cause):
                out[at] = "undecided", evidence, "it would close a cycle of stronger verdicts"
            else:
                arrows.add_edge(cause, effect)
    return out
