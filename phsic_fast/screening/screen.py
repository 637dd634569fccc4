"""Rank the pairs of a table by their dependence."""

from types import SimpleNamespace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from .. import first_result
from ..engine.jit.ahead import HeadStart
from ..inputs.options import MIN_ROWS, as_workers, check_flag
from ..inputs.times import check_lags
from ..kernels import Kernel
from ..null.unordered import CHECKED_ROWS, MEMORY_WARNING, have_strong_memory
from ..runtime.blas import one_blas_thread
from ..runtime.workers import Workers
from ..warning import warn
from .arrange import Arranged, arrange, describe_left_out
from .cluster import Cluster
from .cuts import DEFAULT_TOP, Cut
from .depth import DEPTH_WARNING, is_driven_by_depth
from .design import Request
from .effects import associate
from .listing import Listing, list_pairs
from .ranking import SIGNIFICANT
from .spearman import adjusted_spearman, spearman
from .table import Table

_CHECKED_PAIRS, _CHECKED_RESIDUALS = 1000, 20  # for memory


@one_blas_thread()
def screen(
    table: Any,
    other: Any = None,
    *,
    target: Any = None,
    top: int | None = DEFAULT_TOP,
    fdr: float | None = None,
    per_column: int | None = None,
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
    fdr : float, optional
        In place of `top`, list every pair whose q-value is at most this, such as 0.05.
    per_column : int, optional
        In place of `top`, list so many best partners of each column; with `fdr`, among those pairs.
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
        `qvalue` is the Benjamini–Hochberg rate over all pairs tested: exact with `fdr` or if all
        are listed, and otherwise never below that. `attrs` holds "n_pairs" (tested), "n_skipped"
        (pairs that share under six rows), "n_dropped_rows" (for their group or covariates),
        "left_out" (column names, with the reasons), "time" (where the order came from, or None),
        "given" (the covariates' names), "across" (whether y is from `other` or `target`) and
        "options" (from which `orient` and `plots.pairs` take the groups, covariates and time); with
        `distinct` or `per_column`, which skip some better pairs, also "thinned".
    """
    options = {
        "target": target,
        "top": top,
        "fdr": fdr,
        "per_column": per_column,
        "by": by,
        "groups": groups,
        "given": given,
        "time": time,
        "lags": lags,
        "layer": layer,
        "multiscale": multiscale,
        "distinct": distinct,
        "client": client,
        "kernel": kernel,
        "n_jobs": n_jobs,
        "progress": progress,
    }
    return screened(table, other, SimpleNamespace(**options)).pairs


class Screened(NamedTuple):
    """A result, with what a report needs to look further."""

    pairs: pd.DataFrame
    listing: Listing
    arranged: Arranged
    cut: Cut
    workers: Workers


def screened(table: Any, other: Any, own: SimpleNamespace) -> Screened:
    """`own` has every option of `screen`."""
    cut = Cut.checked(own.by, own.top, own.fdr, own.per_column, own.distinct)
    check_flag("multiscale", own.multiscale)
    if own.progress is not None:
        check_flag("progress", own.progress)
    workers = as_workers(own.n_jobs).counted()
    runner = None if own.client is None else Cluster(own.client)
    lags = check_lags(own.lags, own.time)
    request = Request(own.groups, own.given, own.time, lags, own.layer, runner is not None)
    with HeadStart(first_result.OF_A_SCREEN, workers):
        arranged = arrange(table, other, own.target, request, own.kernel, own.multiscale, workers)
        listing = list_pairs(arranged, cut, workers, runner, own.progress)
        result = frame_of(arranged.table, listing, workers)
        _account(result, arranged, listing.skipped)
        if cut.distinct or cut.per_column:
            result.attrs["thinned"] = True
        _warn_of_confounding(arranged, request, listing.rows.pairs, listing.qvalue)
    return Screened(result, listing, arranged, cut, workers)


def _account(result: pd.DataFrame, arranged: Arranged, skipped: int) -> None:
    design, left_out = arranged.design, arranged.left_out
    dropped = design.groups.dropped if design.groups else 0
    result.attrs.update(
        n_pairs=arranged.pairs - skipped,
        n_skipped=skipped,
        n_dropped_rows=dropped,
        left_out=left_out,
        time=design.order and design.order.source,
        given=list(design.given),
        options=design.options,
        across=arranged.split is not None,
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
        and is_driven_by_depth(table.raw, pairs[qvalue < SIGNIFICANT])
    ):
        warn(DEPTH_WARNING)


def frame_of(table: Table, listing: Listing, workers: Workers) -> pd.DataFrame:
    rows, qvalue, _, wide = listing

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
