"""One measure for every pair of columns, as a matrix."""

from typing import Any

import numpy as np
import pandas as pd

from ..engine import summary as s
from ..engine.blas import one_blas_thread
from ..engine.compiler import Matrix
from ..engine.limits import require_affordable, require_memory
from ..engine.workers import Workers
from ..formulas import MEASURES, Terms
from ..inputs.aligned import read_aligned
from ..inputs.options import as_workers, check_choice, check_flag
from ..kernels import Delta, Kernel
from ..warning import warn
from .arrange import describe_left_out
from .crossing import cross_tile
from .gaps import Shared
from .profile import Profile
from .progress import Progress
from .table import Table, table_kernel
from .tiling import Tile, partners, plan_tiles, require_affordable_gaps, tile_costs


@one_blas_thread()
def pairwise(
    table: Any,
    other: Any = None,
    *,
    measure: str = "strength",
    kernel: Kernel | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Measure every pair of columns, like `DataFrame.corr`.

    Each pair uses the rows where both columns have a value, and is NaN if there are under six.
    Every column is kept; a constant one scores 0, and one that is no variable, such as a column of
    lists, is NaN.

    The other arguments are those of `screen`.

    Parameters
    ----------
    measure : str, default "strength"
        Any field of `Dependence`.

    Returns
    -------
    DataFrame
        A row for each column of `table`, and a column for each column of `other`, or of `table`.
    """
    check_choice("measure", measure, MEASURES)
    if progress is not None:
        check_flag("progress", progress)
    workers, kernel = as_workers(n_jobs).counted(), table_kernel(kernel)
    given = {"table": table} if other is None else {"table": table, "other": other}
    tables = read_aligned(given, labels=isinstance(kernel, Delta), lenient=True)
    first, second = tables["table"], tables.get("other", tables["table"])
    if unusable := first.unusable | second.unusable:
        warn(describe_left_out(unusable))
    shape = len(first.names), len(second.names)
    require_memory(
        8.0 * shape[0] * shape[1],
        f"A matrix of {shape[0]:,} × {shape[1]:,} pairs",
        "Use screen, which lists only the best pairs.",
    )
    split = None if other is None else shape[0]
    data = Table(first if other is None else first.beside(second), kernel)
    require_affordable_gaps(data, split, 1, workers)
    profile = Profile(
        data,
        complete=False,
        multiscale=False,
        partners=partners(data.size, split),
        pruning=False,
        workers=workers,
        progress=progress,
    )
    tiles = plan_tiles([profile], split, workers.threads)
    costs = tile_costs(profile, tiles, pruning=False)
    require_affordable(sum(costs), workers, "This matrix", "Use screen, which skips weak pairs.")

    out = np.empty(shape)

    def fill(tile: Tile, workers: Workers) -> None:
        values = (_with_gaps if tile.has_gaps else _complete)(profile, tile, measure, workers)
        if tile.xs is tile.ys:
            values = np.where(np.tri(len(values), dtype=bool), values.T, values)
        out[np.ix_(tile.xs, tile.ys - (split or 0))] = values
        if split is None:
            out[np.ix_(tile.ys, tile.xs)] = values.T

    with Progress("Measuring pairs", sum(costs), progress) as report:
        for cost, _ in zip(costs, workers.map(fill, tiles), strict=True):
            report.advance(cost)
    return pd.DataFrame(out, pd.Index(first.names), pd.Index(second.names), copy=False)


def _complete(profile: Profile, tile: Tile, measure: str, workers: Workers) -> Matrix:
    (group,), units = profile.groups, profile.table.units
    if measure == "unbiased":
        cross, diagonals = cross_tile(group, tile.xs, tile.ys, workers, with_diagonals=True)
    else:
        cross = diagonals = cross_tile(group, tile.xs, tile.ys, workers)
    x, y = group.summaries[tile.xs, None], group.summaries[tile.ys]
    values = _measure(measure, x, y, cross, diagonals, np.outer(units[tile.xs], units[tile.ys]))
    return np.broadcast_to(values, cross.shape)


def _with_gaps(profile: Profile, tile: Tile, measure: str, workers: Workers) -> Matrix:
    table = profile.table
    i, j = np.nonzero(tile.mask() | np.eye(len(tile.xs), len(tile.ys), dtype=bool))
    pairs = np.column_stack([tile.xs[i], tile.ys[j]])
    values = np.full((len(tile.xs), len(tile.ys)), np.nan)
    if measure == "n":
        values[i, j] = (~np.isnan(table.read(pairs[:, 0]) + table.read(pairs[:, 1]))).sum(axis=1)
        return values
    shared = Shared.read(table, pairs)
    if len(shared.pairs):
        x, y, terms = shared.terms(workers)
        at = (
            np.searchsorted(tile.xs, shared.pairs[:, 0]),
            np.searchsorted(tile.ys, shared.pairs[:, 1]),
        )
        values[at] = _measure(measure, x, y, terms[:, 0], terms[:, 1], shared.units)
    return values


def _measure(measure: str, x: Any, y: Any, cross: Any, diagonals: Any, units: Any) -> Any:
    norms = x[..., s.NORM], y[..., s.NORM]
    if measure == "strength":
        product = norms[0] * norms[1]
        return np.clip(cross / np.where(product > 0, product, np.inf), -1.0, 1.0)
    terms = Terms(x[..., s.ROWS], cross, diagonals, x[..., s.TRACE], y[..., s.TRACE], *norms, units)
    return np.maximum(terms.hsic, 0.0) if measure == "hsic" else getattr(terms, measure)
