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
from ..kernels import Kernel
from ..null.exchangeable import Exchangeable
from ..null.score import ONE_SCALE, THREE_SCALES
from ..runtime.blas import one_blas_thread
from ..runtime.limits import require_memory
from ..runtime.workers import Workers
from ..warning import warn
from .arrange import arrange, describe_left_out
from .blocks import Needs
from .cluster import Cluster
from .distinct import distinct_rows
from .ranking import RANKINGS, Leaderboard, Rows, qvalues
from .runner import Local, Runner, prepare_tiles, run_tiles
from .search import Found, Search
from .spearman import spearman
from .table import Table
from .tiling import TilePlan, count_pairs
from .wide import WideTarget

_BYTES_PER_ROW = 250  # at the peak, while the rows are sorted


@one_blas_thread()
def screen(
    table: Any,
    other: Any = None,
    *,
    target: Any = None,
    top: int | None = 1000,
    by: Literal["pvalue", "strength", "phsic", "nonmonotone"] = "pvalue",
    groups: Any = None,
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
    by : {"pvalue", "strength", "phsic", "nonmonotone"}, default "pvalue"
        The ranking. "nonmonotone" puts first the dependence that Spearman's correlation misses.
    groups : column name or vector of labels, optional
        Test within groups, as `independence_test` does.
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
        Best first, with the columns x, y, n, phsic, strength, spearman, pvalue, log_pvalue and
        qvalue. `qvalue` is the Benjamini–Hochberg rate over all pairs tested: exact if all are
        listed, and otherwise never below that. `attrs` holds "n_pairs" (tested), "n_skipped"
        (pairs that share under six rows), "n_dropped_rows" (for their group) and "left_out"
        (column names, with the reasons).
    """
    check_choice("by", by, RANKINGS)
    check_flag("multiscale", multiscale)
    check_flag("distinct", distinct)
    if progress is not None:
        check_flag("progress", progress)
    top = None if top is None else check_count("top", top)
    workers = as_workers(n_jobs).counted()
    runner: Runner = Local(workers) if client is None else Cluster(client)
    data, split, left_out, wide = arrange(table, other, target, groups, kernel)
    if wide and by == "nonmonotone":
        raise ValueError('by="nonmonotone" needs ranks, which a target of several columns lacks')

    total = count_pairs(data.size, split)
    require_memory(
        min(top or total, total) * _BYTES_PER_ROW,
        f"Listing {min(top or total, total):,} pairs",
        "Pass a smaller top, which lists only the best.",
    )
    scales, by_ranks = THREE_SCALES if multiscale else ONE_SCALE, by == "nonmonotone"
    capacity = _capacity(top, distinct, total)
    search, partners = Search(by, scales, Exchangeable(), capacity, total), total / data.size
    needs = Needs(partners, True, 1 + multiscale, ranks=by_ranks)
    timing = None
    if wide:
        prepared = WideTarget.prepare(wide, data, needs.narrowings, workers)
        search, timing = (
            replace(search, target=prepared),
            partial(prepared.seconds, data, len(scales)),
        )
    elif capacity is not None and total > 8 * capacity:
        needs = needs._replace(
            pruning=True, listed=capacity / data.size, gaps=bool(data.has_gaps.any())
        )
    with closing(runner), HeadStart(first_result.OF_A_SCREEN, workers):
        job = f"Screening {total:,} pairs"
        remedy = "Use fewer columns, a target, a smaller top, or a cluster."
        tiles = prepare_tiles(runner, data, split, needs, progress, job, remedy, timing)
        while True:
            rows, skipped = _collect(runner, search, tiles, progress)
            listed: Any = distinct_rows(data, rows.pairs, top, workers) if distinct else slice(top)
            if not distinct or len(listed) == top or len(rows.key) == total - skipped:
                break
            search = replace(search, capacity=8 * len(rows.key))

    result = _frame(
        data, rows.take(listed), qvalues(rows.log_pvalue, total - skipped)[listed], workers
    )
    dropped = data.groups.dropped if data.groups else 0
    result.attrs.update(
        n_pairs=total - skipped, n_skipped=skipped, n_dropped_rows=dropped, left_out=left_out
    )
    if left_out:
        warn(describe_left_out(left_out))
    if data.groups and dropped:
        warn(data.groups.note)
    if skipped:
        warn(f"Skipped {skipped:,} pair(s) that share under {MIN_ROWS} rows.")
    return result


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


def _frame(table: Table, rows: Rows, qvalue: Any, workers: Workers) -> pd.DataFrame:
    def names(columns: Any) -> Any:
        # Each side takes only its own names, so numbers stay numbers beside a named target.
        low, high = (columns.min(), columns.max() + 1) if len(columns) else (0, 0)
        return pd.Index(table.names[low:high], tupleize_cols=False).take(columns - low)

    columns = {
        "x": names(rows.pairs[:, 0]),
        "y": names(rows.pairs[:, 1]),
        "n": rows.n,
        "phsic": rows.phsic,
        "strength": rows.strength,
        "spearman": spearman(table, rows.pairs, table.spans, workers),
        "pvalue": np.exp(rows.log_pvalue),
        "log_pvalue": rows.log_pvalue,
        "qvalue": qvalue,
    }
    return pd.DataFrame(columns, copy=False)
