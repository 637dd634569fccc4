"""One measure for every pair of columns, as a matrix."""

from typing import Any

import numpy as np
import pandas as pd

from ..engine.jit.compiler import Matrix
from ..engine.planner import cross_tile
from ..engine.routes.route import Tile
from ..engine.shared_rows import cross_shared_tile
from ..formulas import MEASURES, Terms
from ..inputs.aligned import read_aligned
from ..inputs.options import MIN_ROWS, as_workers, check_choice, check_flag
from ..kernels import Delta, Kernel
from ..runtime.blas import one_blas_thread
from ..runtime.limits import require_memory
from ..runtime.workers import Workers
from ..warning import warn
from .arrange import describe_left_out
from .blocks import Needs
from .runner import Local, prepare_tiles, run_tiles
from .table import Table, table_kernel
from .tiling import Sides, count_pairs

_TOLERANCE = 5e-11  # a matrix has no ties to break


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
    data = Table(first if other is None else first.beside(second), kernel).without_blank_rows()
    partners = count_pairs(data.size, split) / data.size
    runner, needs = Local(workers), Needs(partners, gaps=bool(data.has_gaps.any()))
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
    return pd.DataFrame(out, pd.Index(first.names), pd.Index(second.names), copy=False)


def _measure(sides: Sides, measure: str, workers: Workers) -> Matrix:
    x, y = sides.x.batches[0][0], sides.y.batches[0][0]
    tile = Tile(x, y, sides.is_diagonal, measure == "unbiased", _TOLERANCE)
    if not sides.has_gaps:
        found = cross_tile(tile, workers)
        terms = Terms.of(x.summaries[:, None], y.summaries, found[0], found[-1])
        return np.broadcast_to(terms.measure(measure), found[0].shape)
    if measure == "n":
        return np.asarray((1.0 - np.isnan(x.read())) @ (1.0 - np.isnan(y.read())).T)
    n, *rest = cross_shared_tile(tile, workers)
    units = np.outer(x.summaries["unit"], y.summaries["unit"])
    values = Terms(n.clip(MIN_ROWS), *rest, units).measure(measure)  # type: ignore[call-arg]
    return np.where(n > 0, values, np.nan)
