"""One measure for every pair of columns, as a matrix."""

from typing import Any

import numpy as np
import pandas as pd

from ..engine.jit.compiler import Flags, Matrix
from ..engine.planner import cross_tile
from ..engine.routes.route import Tile
from ..engine.shared_rows import cross_shared_tile
from ..formulas import MEASURES, Terms, pooled
from ..inputs.aligned import check_aligned
from ..inputs.options import MIN_ROWS, as_workers, check_choice, check_flag
from ..inputs.tables import RawTable, read_table
from ..kernels import Delta, Kernel
from ..runtime.blas import one_blas_thread
from ..runtime.limits import require_memory
from ..runtime.workers import Workers
from ..views.pairs import compare
from ..warning import warn
from .adjusting import adjust
from .arrange import describe_left_out
from .blocks import Needs
from .design import Design, Request
from .effects import associate
from .runner import Local, prepare_tiles, run_tiles
from .screen import screen
from .table import Table, table_kernel, uninformative
from .tiling import Sides, count_pairs
from .viewed import Viewed

_TOLERANCE = 5e-11  # a matrix has no ties to break
_OF_VIEWS = ("strength", "phsic", "n", "association")


@one_blas_thread()
def pairwise(
    table: Any,
    other: Any = None,
    *,
    measure: str = "strength",
    groups: Any = None,
    given: Any = None,
    time: Any = None,
    layer: str | None = None,
    kernel: Kernel | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Measure every pair of columns, like `DataFrame.corr`.

    Each pair uses the rows where both columns have a value, and is NaN if there are under six.
    Every column is kept. One that is constant, or that `given` determines, scores 0; one that is no
    variable, such as a column of lists, is NaN.

    The other arguments are those of `screen`.

    Parameters
    ----------
    measure : str, default "strength"
        "association", "pvalue", or any field of `Dependence`; with groups, a field's mean,
        weighted by their rows. Of the fields, covariates allow only "strength", "phsic" and "n".
    time : column name, vector or bool, optional
        It bears only on "pvalue".

    Returns
    -------
    DataFrame
        A row for each column of `table`, and a column for each column of `other`, or of `table`.
        `attrs` holds "measure", and "given" (the covariates' names).
    """
    check_choice("measure", measure, (*MEASURES, "association", "pvalue"))
    if progress is not None:
        check_flag("progress", progress)
    workers, kernel = as_workers(n_jobs).counted(), table_kernel(kernel)
    request, all_labels = Request(groups, given, layer=layer), isinstance(kernel, Delta)
    request, first = request.resolved(table, request.read(table, all_labels), [])
    tables, second = {"table": first}, first
    if other is not None:
        second = tables["other"] = read_table(other, "other", labels=all_labels, lenient=True)
    check_aligned(tables)
    design = request.design(tables)
    if measure == "pvalue":
        usable = [
            len(raw.names) - len(uninformative(design.rows_of(raw))) for raw in tables.values()
        ]
        if min(usable) < 3 - len(tables):  # a screen would refuse
            return _of_no_pairs(tables, design)
        options = {"groups": groups, "given": given, "time": time, "layer": layer, "kernel": kernel}
        found = screen(table, other, top=None, n_jobs=n_jobs, progress=progress, **options)
        return _of_pvalues(found, first, None if other is None else second)
    if design.covariates and measure not in _OF_VIEWS:
        raise ValueError(
            f"with given, measure must be one of {', '.join(_OF_VIEWS)}, got {measure!r}"
        )
    if design.groups and design.groups.dropped:
        warn(design.note)
    if unusable := first.unusable | second.unusable:
        warn(describe_left_out(unusable))
    shape = len(first.names), len(second.names)
    require_memory(
        8.0 * shape[0] * shape[1],
        f"A matrix of {shape[0]:,} × {shape[1]:,} pairs",
        "Use screen, which lists only the best pairs.",
    )
    split = None if other is None else shape[0]
    raw = design.rows_of(first if other is None else first.beside(second))
    data = Table(raw, kernel, design.groups)
    adjustment, are_determined = adjust(data, design, request, False, workers)
    data = data.under(adjustment)
    is_association = measure == "association"
    partners = count_pairs(data.size, split) / data.size
    runner = Local(workers)
    needs = Needs(
        partners,
        gaps=bool(data.has_gaps.any()),
        only_views=bool(data.adjustment) or is_association,
        associating=is_association,
        viewed_share=1.0 - is_association,
    )
    remedy = "Use screen, which skips weak pairs."
    tiles = prepare_tiles(runner, data, split, needs, progress, "This matrix", remedy)

    out = np.empty(shape)

    def fill(sides: Sides, workers: Workers) -> None:
        values = _measure(sides, measure, workers)
        if sides.is_diagonal:
            values = np.where(np.tri(len(values), dtype=bool), values.T, values)
        out[np.ix_(sides.x.positions, sides.y.positions - (split or 0))] = values
        if split is None:
            out[np.ix_(sides.y.positions, sides.x.positions)] = values.T

    run_tiles(runner, tiles, lambda: fill, lambda *_: None, "Measuring pairs", progress)
    if measure != "n":
        out[are_determined[: shape[0]]] = out[:, are_determined[split:]] = 0.0
    result = pd.DataFrame(out, pd.Index(first.names), pd.Index(second.names), copy=False)
    result.attrs.update(given=list(design.given), measure=measure)
    return result


def _measure(sides: Sides, measure: str, workers: Workers) -> Matrix:
    if measure == "association":
        return _of_associations(sides, workers)
    if viewed := Viewed.of(sides):
        return _of_views(viewed, measure, workers)
    groups = zip(sides.x.batches[0], sides.y.batches[0], strict=True)
    tiles = [Tile(x, y, sides.is_diagonal, measure == "unbiased", _TOLERANCE) for x, y in groups]
    if measure == "n":
        counts = [(1.0 - np.isnan(t.x.read())) @ (1.0 - np.isnan(t.y.read())).T for t in tiles]
        return np.asarray(sum(n * (n >= MIN_ROWS) for n in counts) if counts[1:] else counts[0])
    return np.asarray(pooled((_terms(tile, sides.has_gaps, workers) for tile in tiles), measure))


def _terms(tile: Tile, has_gaps: bool, workers: Workers) -> Terms:
    x, y = tile.x.summaries, tile.y.summaries
    if has_gaps:
        return Terms(*cross_shared_tile(tile, workers), np.outer(x["unit"], y["unit"]))  # type: ignore[call-arg]
    found = cross_tile(tile, workers)
    return Terms.of(x[:, None], y, found[0], found[-1])


def _of_views(viewed: Viewed, measure: str, workers: Workers) -> Matrix:
    is_wanted = _wanted(viewed.sides)
    found = compare(viewed.x, viewed.y, np.argwhere(is_wanted), viewed.adjustment, workers)
    out = np.zeros(is_wanted.shape)
    out[is_wanted] = np.where((found.n > 0) | (measure == "n"), getattr(found, measure), np.nan)
    return out


def _wanted(sides: Sides) -> Flags:
    is_wanted = sides.mask()
    if sides.is_diagonal:
        np.fill_diagonal(is_wanted, True)
    return is_wanted


def _of_associations(sides: Sides, workers: Workers) -> Matrix:
    (x, y), (i, j) = sides[:2], np.nonzero(_wanted(sides) & sides.share_enough())
    out = np.full((len(x.columns), len(y.columns)), np.nan)
    pairs = np.column_stack([x.columns[i], y.columns[j]])
    out[i, j] = associate(x.table, y.table, pairs, 0 * i, workers)
    return out


def _of_no_pairs(tables: dict[str, RawTable], design: Design) -> pd.DataFrame:
    found, left_out = pd.DataFrame({"x": [], "y": [], "pvalue": []}), dict[Any, str]()
    for raw in tables.values():
        reasons = uninformative(design.rows_of(raw))
        left_out |= {
            raw.names[at]: raw.unusable.get(raw.names[at], why) for at, why in reasons.items()
        }
    found.attrs.update(left_out=left_out, given=list(design.given))
    return _of_pvalues(found, tables["table"], tables.get("other"))


def _of_pvalues(found: pd.DataFrame, first: RawTable, second: RawTable | None) -> pd.DataFrame:
    """A column that a screen leaves out has a p of 1 if it is constant, and otherwise none."""
    down, across = pd.Index(first.names), pd.Index((second or first).names)
    out = np.full((len(down), len(across)), np.nan)
    flat = [
        name
        for name, why in found.attrs["left_out"].items()
        if why.startswith(("constant", "determined"))
    ]
    i, j = down.get_indexer(pd.Index(found.x)), across.get_indexer(pd.Index(found.y))
    if second is None:
        out[j, i], usable = found.pvalue, np.flatnonzero(~down.isin(list(found.attrs["left_out"])))
        out[usable, usable] = 0.0
    out[down.isin(flat)] = out[:, across.isin(flat)] = 1.0
    out[i, j] = found.pvalue
    result = pd.DataFrame(out, down, across, copy=False)
    result.attrs.update(given=found.attrs["given"], measure="pvalue")
    return result
