"""Rank the pairs of a table by their dependence."""

import threading
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from .. import first_result
from ..engine.jit.ahead import HeadStart
from ..inputs.options import MIN_ROWS, as_workers, check_choice, check_count, check_flag
from ..inputs.times import check_lags
from ..kernels import Kernel
from ..null.exchangeable import Exchangeable
from ..null.score import scales_for
from ..null.unordered import CHECKED_ROWS, MEMORY_WARNING, have_strong_memory
from ..runtime.blas import one_blas_thread
from ..runtime.limits import require_memory
from ..runtime.workers import Workers
from ..warning import warn
from .arrange import Arranged, arrange, describe_left_out
from .blocks import Needs
from .cluster import Cluster
from .depth import DEPTH_WARNING, is_driven_by_depth
from .design import Request
from .distinct import distinct_rows
from .effects import associate
from .ranking import RANKINGS, Leaderboard, Rows, qvalues
from .runner import Local, Runner, prepare_tiles, run_tiles
from .search import Found, Search
from .spearman import adjusted_spearman, spearman
from .table import Table
from .tiling import TilePlan, count_pairs
from .wide import WideTarget

_BYTES_PER_ROW = 250  # at the peak, while the rows are sorted
_CHECKED_PAIRS, _CHECKED_RESIDUALS = 1000, 20  # for memory


@one_blas_thread()
def screen(
    table: Any,
    other: Any = None,
    *,
    target: Any = None,
    top: int | None = 1000,
    by: Literal["pvalue", "association", "strength", "phsic", "nonmonotone"] = "pvalue",
    groups: Any = None,
    given: Any = None,
    time: Any = None,
    lags: int = 0,
    layer: str | None = None,
    multiscale: bool = False,
    distinct: bool = False,
    client: Any = None,
    kernel: Kernel | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Test every pair of columns, and list the best.

    Each pair uses the rows where both columns have a value. Columns that are constant, empty,
    ids or lists are left out, with a warning.

    Parameters
    ----------
    table : array, DataFrame, Polars or Arrow table, sparse matrix or AnnData
        One row for each sample.
    other : table, optional
        Pair each column of `table` with each column of `other` instead.
    target : column name, list of names, vector or table, optional
        Pair each column with this instead. Several columns are one variable, such as coordinates.
    top : int or None, default 1000
        How many pairs to list; None lists all.
    by : {"pvalue", "association", "strength", "phsic", "nonmonotone"}, default "pvalue"
        The ranking. "nonmonotone" puts first the dependence that Spearman's correlation misses.
    groups : column name, list of names, vector or table of labels, optional
        Test within groups, as `independence_test` does. Several columns are crossed.
    given : column name, list of names, vector, table or False, optional
        Covariates, numbers or categories: test what they leave of each column. Single cells in an
        AnnData are also adjusted for their depth, unless this is False.
    time : column name, vector or bool, optional
        The time of each row, or True if the rows are in time order. P-values then allow for the
        memory of each series. That is the default under an index of dates or periods, or with a
        column of dates in order. False turns it off.
    lags : int, default 0
        Try every shift of up to this many rows, either way, and report each pair's best.
    layer : str, optional
        The layer of an AnnData to use in place of X.
    multiscale : bool, default False
        Also try narrower bandwidths, as `independence_test` does.
    distinct : bool, default False
        Skip pairs of near-duplicate columns, and pairs that repeat a better one through them.
    client : dask.distributed.Client, optional
        Run the pairs on this cluster.
    kernel : kernel, optional
        For the numeric columns; by default `Gaussian()`. Unordered categories always get `Delta()`.
    n_jobs : int, optional
        The most threads to use; by default one for each core.
    progress : bool, optional
        Report progress on standard error. By default, only for long work on a terminal.

    Returns
    -------
    DataFrame
        Best first, with the columns x, y, n, phsic, strength, spearman, pvalue, log_pvalue,
        qvalue and association; with `lags`, also lag, by which x leads y.
        `qvalue` is the Benjamini–Hochberg rate over all pairs tested: exact if all are
        listed, and otherwise never below that. `attrs` holds "n_pairs" (tested), "n_skipped"
        (pairs that share under six rows), "n_dropped_rows" (for their group or covariates),
        "left_out" (column names, with the reasons), "time" (where the order came from, or None)
        and "given" (the covariates' names).
    """
    check_choice("by", by, RANKINGS)
    check_flag("multiscale", multiscale)
    check_flag("distinct", distinct)
    if progress is not None:
        check_flag("progress", progress)
    top = None if top is None else check_count("top", top)
    workers = as_workers(n_jobs).counted()
    runner: Runner = Local(workers) if client is None else Cluster(client)
    request = Request(groups, given, time, check_lags(lags, time), layer, client is not None)
    with HeadStart(first_result.OF_A_SCREEN, workers):
        arranged = arrange(table, other, target, request, kernel, multiscale, workers)
        rows, qvalue, skipped, wide = _rank(
            arranged, runner, top, by, multiscale, distinct, progress, workers
        )
        result = _frame(arranged.table, rows, qvalue, wide, workers)
        _account(result, arranged, skipped)
        _warn_of_confounding(arranged, request, rows.pairs, qvalue)
    return result


def _rank(
    arranged: Arranged,
    runner: Runner,
    top: int | None,
    by: str,
    multiscale: bool,
    distinct: bool,
    progress: bool | None,
    workers: Workers,
) -> tuple[Rows, Any, int, WideTarget | None]:
    """Return the rows to list, their q-values, the pairs skipped, and any wide target."""
    data, split, wide = arranged.table, arranged.split, arranged.wide_target
    if wide and by == "nonmonotone":
        raise ValueError('by="nonmonotone" needs ranks, which a target of several columns lacks')

    total = count_pairs(data.size, split)
    require_memory(
        min(top or total, total) * _BYTES_PER_ROW,
        f"Listing {min(top or total, total):,} pairs",
        "Pass a smaller top, which lists only the best.",
    )
    capacity = _capacity(top, distinct, total)
    search, partners = Search(by, multiscale, Exchangeable(), capacity, total), total / data.size
    only_views = bool(data.adjustment and data.adjustment.is_for_every_pair)
    by_ranks = by == "nonmonotone" and not (data.adjustment and data.adjustment.clearing)
    needs = Needs(
        partners,
        True,
        1 + multiscale,
        ranks=by_ranks,
        only_views=only_views,
        associating=by == "association",
    )
    timing = None
    if wide:
        prepared = WideTarget.prepare(wide, arranged.with_gaps, data, needs.narrowings, workers)
        search, timing = (
            replace(search, target=prepared),
            partial(prepared.seconds, data, len(scales_for(multiscale))),
        )
    elif capacity is not None and total > 8 * capacity:
        needs = needs._replace(
            pruning=True, listed=capacity / data.size, gaps=bool(data.has_gaps.any())
        )
        if by == "pvalue" or not (data.adjustment and data.adjustment.lags):
            needs = needs._replace(viewed_share=4 * capacity / total)
    with closing(runner):
        job = f"Screening {total:,} pairs"
        remedy = "Use fewer columns, a target, a smaller top, or a cluster."
        tiles = prepare_tiles(runner, data, split, needs, progress, job, remedy, timing)
        while True:
            rows, skipped = _collect(runner, search, tiles, progress)
            listed: Any = distinct_rows(data, rows.pairs, top, workers) if distinct else slice(top)
            if not distinct or len(listed) == top or len(rows.key) == total - skipped:
                break
            search = replace(search, capacity=8 * len(rows.key))
    return (
        rows.take(listed),
        qvalues(rows.log_pvalue, total - skipped)[listed],
        skipped,
        search.target,
    )


def _account(result: pd.DataFrame, arranged: Arranged, skipped: int) -> None:
    design, left_out = arranged.design, arranged.left_out
    dropped = design.groups.dropped if design.groups else 0
    result.attrs.update(
        n_pairs=count_pairs(arranged.table.size, arranged.split) - skipped,
        n_skipped=skipped,
        n_dropped_rows=dropped,
        left_out=left_out,
        time=design.order and design.order.source,
        given=list(design.given),
    )
    if left_out:
        warn(describe_left_out(left_out))
    if dropped:
        warn(design.note)
    if skipped:
        warn(f"Skipped {skipped:,} pair(s) that share under {MIN_ROWS} rows.")


def _warn_of_confounding(arranged: Arranged, request: Request, pairs: Any, qvalue: Any) -> None:
    """Say where an option that was not passed may explain the listed pairs."""
    table, design = arranged.table, arranged.design
    if arranged.wide_target:
        return
    if request.time is None and not design.order:
        columns, ends = np.unique(pairs[:_CHECKED_PAIRS], return_inverse=True)
        if table.adjustment and table.adjustment.clearing:
            columns, ends = np.unique(pairs[:_CHECKED_RESIDUALS], return_inverse=True)
            residuals = table.adjustment.clearing.means(table.cells.read(columns)).residuals
            values = residuals[:, :CHECKED_ROWS].copy()
        else:
            values = table.cells.read(columns, slice(CHECKED_ROWS))
        remembers = have_strong_memory(values, np.cumsum([0, *table.group_sizes]))
        for x, y in pairs[np.flatnonzero(remembers[ends].reshape(-1, 2).all(axis=1))[:1]]:
            warn(
                MEMORY_WARNING.format(f"Columns such as {table.names[x]!r} and {table.names[y]!r}")
            )
    if (
        request.given is None
        and not design.given
        and is_driven_by_depth(table.raw, pairs[qvalue < 0.05])
    ):
        warn(DEPTH_WARNING)


def _capacity(top: int | None, distinct: bool, total: int) -> int | None:
    """Return how many rows to rank, or None for all."""
    return None if top is None or top >= total else top * (10 if distinct else 1)


def _collect(
    runner: Runner, search: Search, tiles: list[TilePlan], progress: bool | None
) -> tuple[Rows, int]:
    """Run every tile; return the best rows, and how many pairs share too few rows."""
    board, skipped, lock = Leaderboard(search.capacity), 0, threading.Lock()
    unsettled: list[tuple[float, TilePlan]] = []

    def keep(tile: TilePlan, found: Found) -> None:
        nonlocal search, skipped
        with lock:
            board.add(found.rows)
            search = replace(search, bar=board.bar)
            skipped += found.skipped if tile.finished is None else 0
            if found.reached < board.bar:
                unsettled.append((found.reached, tile._replace(finished=found.finished)))

    run_tiles(runner, tiles, lambda: search, keep, "Testing pairs", progress)
    board.raise_bar()
    search = replace(search, bar=board.bar)
    if rich := [tile for reached, tile in unsettled if reached < board.bar]:
        run_tiles(runner, rich, lambda: search, keep, "Testing more pairs", progress)
    return board.ranked(), skipped


def _frame(
    table: Table, rows: Rows, qvalue: Any, wide: WideTarget | None, workers: Workers
) -> pd.DataFrame:
    def names(columns: Any) -> Any:
        # Each side takes only its own names, so numbers stay numbers beside a named target.
        low, high = (columns.min(), columns.max() + 1) if len(columns) else (0, 0)
        return pd.Index(table.names[low:high], tupleize_cols=False).take(columns - low)

    if table.adjustment and table.adjustment.is_for_every_pair:
        correlations = adjusted_spearman(table, table, rows.pairs, rows.lag, workers)
    else:
        correlations = spearman(table, rows.pairs, table.spans, workers)
    columns = {
        "x": names(rows.pairs[:, 0]),
        "y": names(rows.pairs[:, 1]),
        "n": rows.n,
        "phsic": rows.phsic,
        "strength": rows.strength,
        "spearman": correlations,
        "pvalue": np.exp(rows.log_pvalue),
        "log_pvalue": rows.log_pvalue,
        "qvalue": qvalue,
        "association": wide.associations(table, rows.pairs[:, 0], workers)
        if wide
        else associate(table, table, rows.pairs, rows.lag, workers),
    }
    if table.adjustment and table.adjustment.lags:
        columns["lag"] = rows.lag
    return pd.DataFrame(columns, copy=False)
