"""Rank the pairs of a table by their dependence."""

from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from .. import first_result
from ..engine.jit.ahead import HeadStart
from ..engine.variable import MIN_ROWS
from ..kernels import Kernel
from ..notes import Note, warn
from ..reading import as_table, read_notes
from ..runtime.blas import one_blas_thread
from ..runtime.workers import Workers
from ..tables.spearman import spearman
from ..tables.table import left_out_note
from .arrange import Arranged, Inputs, arrange, read_inputs
from .estimates import preparing
from .listing import Listing, list_pairs
from .options import DEFAULT_TOP, ONE_SCALE_NOTE, Options
from .runners.cluster import Cluster
from .runners.runner import Local
from .targets.blanks import with_telling_blanks
from .targets.wide import associations

MATTERS = 0.3  # an association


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
    subject: Any = None,
    space: Any = None,
    lags: int = 0,
    layer: str | None = None,
    missing: bool = True,
    depth: bool = True,
    multiscale: bool | Literal["auto"] = "auto",
    distinct: bool = False,
    client: Any = None,
    device: Any = None,
    kernel: Kernel | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Test every pair of columns, and list the best.

    Each pair uses the rows where both columns have a value. Columns that are constant, empty,
    ids or lists are left out, with a warning.

    Parameters
    ----------
    table : array, DataFrame, Polars or Arrow table, sparse matrix, AnnData or path
        One row for each sample. A path is read by `read`.
    other : table or path, optional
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
        Covariates, numbers or categories: test what they leave of each column. False means
        none, and also turns `depth` off.
    time : column name, vector or bool, optional
        The time of each row, or True if the rows are in time order. P-values then allow for the
        autocorrelation of each series. By default, an index or a column of dates, or the order of
        the rows if they are plainly autocorrelated in it. False turns it off.
    subject : column name, list of names, vector or False, optional
        Who each row belongs to, such as a patient or a donor. P-values then allow for what a
        subject's rows share, and with `time` for a panel. By default, a column or an index that is
        named so, or else exact copies of rows. False turns it off.
    space : column names, key of .obsm, array or False, optional
        Where each row lies, on one to three axes. P-values then allow for spatial autocorrelation.
        By default, columns of latitude and longitude, or `.obsm["spatial"]`. False turns it off.
    lags : int, default 0
        Try every shift of up to this many rows, either way, and report each pair's best.
    layer : str, optional
        The layer of an AnnData to use in place of X, in `table` and in an `other` that has it.
    missing : bool, default True
        Take a code such as −999 for a missing value, if it is far from the values of several
        columns; and against a target, count being blank as a value where that tells of it.
    depth : bool, default True
        Adjust counts and proportions of many columns for each row's total.
    multiscale : bool or "auto", default "auto"
        Also look for waves and small patches, which at most doubles other p-values. "auto" does
        so against a target, and for up to 1,000 columns.
    distinct : bool, default False
        Skip pairs of near-duplicate columns, and pairs that repeat a better one through them.
    client : dask.distributed.Client, optional
        Run the pairs on this cluster.
    device : str or torch.device, optional
        A GPU, such as "cuda" or "cuda:1", on which to rule out the weak pairs. It needs the extra
        `gpu`, and gives the same list. With `client`, it is each worker's own.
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
        "left_out" (column names, with the reasons), "time", "subject" and "space" (where each came
        from, or None), "given" (the covariates' names), "assumed" (a note for each assumption,
        with its `code`), "read" (the notes of `read`), "across" (whether y is from `other` or
        `target`) and "options" (from which `orient` and `plots.pairs` take the model of the rows);
        with `distinct` or `per_column`, which skip some better pairs, also "thinned".
    """
    arguments = {name: value for name, value in locals().items() if name not in ("table", "other")}
    options = Options.checked(**arguments)
    return run_screen(as_table(table), as_table(other), options).pairs


class Result(NamedTuple):
    """The list, with what a report needs to look further."""

    pairs: pd.DataFrame
    listing: Listing
    arranged: Arranged
    options: Options
    notes: list[Note]


def run_screen(table: Any, other: Any, options: Options) -> Result:
    cut, workers = options.cut, options.workers
    client, device = options.client, options.device
    runner = Local(workers, device) if client is None else Cluster(client, device)
    with HeadStart(first_result.OF_A_SCREEN, workers):
        inputs = read_inputs(table, other, options)
        with preparing(inputs, options):
            arranged = arrange(_with_blanks(inputs, options), options)
        listing = list_pairs(arranged, cut, workers, runner, options.progress)
        pairs = frame_of(arranged, listing, workers)
        notes = notes_of(arranged, listing, options)
    model = arranged.table.model
    pairs.attrs.update(
        n_pairs=arranged.pairs - listing.skipped,
        n_skipped=listing.skipped,
        n_dropped_rows=model.groups.dropped if model.groups else 0,
        left_out=arranged.left_out,
        **model.attrs,
        read=read_notes(table, other),
        options=inputs.record,
        across=arranged.split is not None,
    )
    if cut.distinct or cut.per_column:
        pairs.attrs["thinned"] = True
    for note in notes:
        warn(note)
    return Result(pairs, listing, arranged, options, notes)


def _with_blanks(inputs: Inputs, options: Options) -> Inputs:
    if "target" not in inputs.tables or not options.rows.missing:
        return inputs
    table, target = inputs.tables.values()
    table, model = with_telling_blanks(table, target, inputs.model, options.workers)
    return inputs._replace(tables={"table": table, "target": target}, model=model)


def frame_of(arranged: Arranged, listing: Listing, workers: Workers) -> pd.DataFrame:
    table, (_, pairs, scores), lags = arranged.table, listing.listed, listing.listed.lags

    def names(columns: Any) -> Any:
        # Each side takes only its own names, so numbers stay numbers beside a named target.
        low, high = (columns.min(), columns.max() + 1) if len(columns) else (0, 0)
        return pd.Index(table.names[low:high], tupleize_cols=False).take(columns - low)

    columns = {
        "x": names(pairs[:, 0]),
        "y": names(pairs[:, 1]),
        "n": scores.n.astype(np.int64),
        "phsic": scores.phsic,
        "strength": scores.strength,
        "spearman": spearman(table, table, pairs, lags, workers),
        "pvalue": np.exp(scores.log_pvalue),
        "log_pvalue": scores.log_pvalue,
        "qvalue": listing.qvalue,
        "association": associations_of(arranged, listing, workers),
    }
    return pd.DataFrame(columns | ({"lag": lags} if table.model.lags else {}), copy=False)


def associations_of(arranged: Arranged, listing: Listing, workers: Workers) -> Any:
    table, listed = arranged.table, listing.listed
    return associations(table, arranged.target or table, listed.pairs, listed.lags, workers)


def notes_of(arranged: Arranged, listing: Listing, options: Options) -> list[Note]:
    """Say what was left out, or not looked for."""
    model = arranged.table.model
    notes = [*([left_out_note(arranged.left_out)] if arranged.left_out else []), *model.notes]
    if listing.skipped:
        template = "Skipped {:,} pair(s) that share under {} rows."
        notes.append(Note("skipped_pairs", template, listing.skipped, MIN_ROWS))
    if options.multiscale and not arranged.multiscale:
        notes.append(ONE_SCALE_NOTE)
    return notes


def missed_by_correlation(pairs: pd.DataFrame) -> pd.DataFrame:
    """Keep the pairs that matter, and of which Spearman's correlation shows under half."""
    kept = pairs[(pairs.association >= MATTERS) & (2 * pairs.spearman.abs() < pairs.association)]
    return kept.iloc[(kept.spearman.abs() - kept.association).argsort(kind="stable")]
