"""One measure for every pair of columns, as a matrix."""

import math
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..effect.tables import associate
from ..engine import costs
from ..engine.devices.device import Array
from ..engine.jit.compiler import Indices, Matrix
from ..engine.planner import cross_tile
from ..engine.products import matrix
from ..engine.routes.route import TOLERANCE, Tile
from ..engine.shared_rows import cross_shared_tile
from ..engine.variable import MIN_ROWS
from ..formulas import MEASURES, Terms, pooled
from ..inputs.options import check_choice
from ..kernels import Kernel
from ..notes import warn
from ..pairs.choice import choose_test
from ..reading import as_table, read_notes
from ..rows.options import is_unset
from ..runtime.blas import one_blas_thread
from ..runtime.limits import require_memory
from ..runtime.workers import Workers
from ..tables.table import FLAT, left_out_note, uninformative
from .arrange import Arranged, Inputs, TooFewColumnsError, arrange, fitted_table, read_inputs
from .blocks import Needs
from .listing import list_pairs
from .options import Cut, Options
from .runners.runner import Local, prepare_tiles, run_tiles
from .screen import notes_of
from .tiling import BlockPair

_WITH_COVARIATES = ("strength", "phsic", "n", "association")
_SMALL = 5e6  # pairs times rows, which take under a tenth of a second in full
_AROUND, _AROUND_CELLS = (30, 300), 200_000_000  # the columns of a picture, and pairs times rows


@one_blas_thread()
def pairwise(
    table: Any,
    other: Any = None,
    *,
    measure: str = "strength",
    groups: Any = None,
    given: Any = None,
    time: Any = None,
    subject: Any = None,
    space: Any = None,
    layer: str | None = None,
    missing: bool = True,
    depth: bool = True,
    multiscale: bool | Literal["auto"] = "auto",
    device: Any = None,
    kernel: Kernel | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Measure every pair of columns, like `DataFrame.corr`.

    Each pair uses the rows where both columns have a value, and is NaN if there are under six.
    Every column is kept. One that is constant, or that `given` determines, scores 0; one that is no
    variable, such as a column of lists, is NaN. `strength` is within 1e-4 of a single call's.

    The other arguments are those of `screen`.

    Parameters
    ----------
    measure : str, default "strength"
        "association", "pvalue", or any field of `Dependence`; with groups, a field's mean,
        weighted by their rows. Of the fields, covariates allow only "strength", "phsic" and "n".
    time, subject, space : optional
        They bear on "pvalue", "association" and the fit of `given`. A column that is then taken as
        the layout by default has NaN.
    multiscale : optional
        It bears only on "pvalue".

    Returns
    -------
    DataFrame
        A row for each column of `table`, and a column for each column of `other`, or of `table`.
        `attrs` holds "measure", and "read", "given", "time", "subject" and "space" as those of
        `screen` do.
    """
    check_choice("measure", measure, (*MEASURES, "association", "pvalue"))
    related = {"time": time, "subject": subject, "space": space}
    rows = {"groups": groups, "given": given, "layer": layer, "missing": missing, "depth": depth}
    rows |= related
    machine = {"device": device, "n_jobs": n_jobs, "progress": progress}
    options = Options.checked(top=None, multiscale=multiscale, kernel=kernel, **rows, **machine)
    runner = Local(options.workers, options.device)
    allows_fit = measure in (*_WITH_COVARIATES, "pvalue")
    is_tested = measure in ("pvalue", "association") or (allows_fit and not is_unset(given))
    table, other = as_table(table), as_table(other)
    inputs = read_inputs(table, other, options, is_tested, is_exact=not allows_fit)
    down, across = pd.Index(inputs.names[0]), pd.Index(inputs.names[-1])
    job = f"A matrix of {len(down):,} × {len(across):,} pairs"
    require_memory(
        8.0 * len(down) * len(across), job, "Use screen, which lists only the best pairs."
    )
    out = np.empty((len(down), len(across)))
    if measure == "pvalue":
        _fill_pvalues(inputs, options, runner, out)
    else:
        _fill_measures(inputs, measure, options, runner, out)
    result = pd.DataFrame(out, down, across, copy=False)
    result.attrs.update(measure=measure, read=read_notes(table, other), **inputs.model.attrs)
    return result


@one_blas_thread()
def strengths_around(table: Any, pairs: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Measure every pair of a list's first columns, as the screen with these `options` does."""
    arranged = arrange(read_inputs(table, None, options), options)
    most = min(max(math.isqrt(2 * _AROUND_CELLS // arranged.table.rows), _AROUND[0]), _AROUND[1])
    names = pd.Index(pd.unique(pairs[["x", "y"]].to_numpy().ravel())[:most])
    out = np.full((len(names), len(names)), np.nan)

    def write(x: Any, y: Any, strengths: Any) -> None:
        i, j = names.get_indexer(x), names.get_indexer(y)
        at = np.flatnonzero((i >= 0) & (j >= 0))
        out[i[at], j[at]] = out[j[at], i[at]] = np.asarray(strengths)[at]

    # A target of several columns is the last, and meets the others only in the list.
    columns = pd.Index(arranged.table.names[: arranged.table.size - bool(arranged.target)])
    if len(positions := np.flatnonzero(columns.isin(names))) > 1:
        few = arranged.take(positions)._replace(split=None, target=None)
        _, ends, scores = list_pairs(few, Cut(), options.workers, None, options.progress).listed
        write(columns[positions[ends[:, 0]]], columns[positions[ends[:, 1]]], scores.strength)
    write(pairs["x"], pairs["y"], pairs["strength"])
    np.fill_diagonal(out, 1.0)
    result = pd.DataFrame(out, names, names)
    result.attrs["measure"] = "strength"
    return result


def _fill_measures(
    inputs: Inputs, measure: str, options: Options, runner: Local, out: Matrix
) -> None:
    model, raws = inputs.model, list(inputs.tables.values())
    if model.covariates and measure not in _WITH_COVARIATES:
        allowed = ", ".join(_WITH_COVARIATES)
        raise ValueError(
            f"with given or small groups, measure must be one of {allowed}, got {measure!r}"
        )
    unusable = raws[0].unusable | raws[-1].unusable
    for note in model.notes + [left_out_note(unusable)] * bool(unusable):
        warn(note)
    table, determined = fitted_table(map(model.rows_of, raws), model, options)
    split = len(raws[0].names) if raws[1:] else None
    # The matrix also has any column that became the layout by default.
    sides = zip(inputs.names, raws, strict=True)
    kept = [
        np.flatnonzero(pd.Index(every, tupleize_cols=False).isin(raw.names)) for every, raw in sides
    ]
    places = np.concatenate(kept)
    if len(places) < sum(map(len, inputs.names)):
        out[:] = np.nan
    arranged = Arranged(table.without_blank_rows(), split, False, {})
    # The diagonals that "unbiased" needs are beyond the integer products.
    tolerance = matrix.TOLERANCE / (1 + (measure == "unbiased"))
    is_small = arranged.pairs * table.rows < _SMALL
    needs = Needs(arranged.pairs / table.size, tolerance=TOLERANCE if is_small else tolerance)
    if measure == "association":
        needs = needs._replace(scored_share=0.0, associating=True)

    def fill(tile: BlockPair, workers: Workers) -> None:
        values = _measure(tile, measure, needs.tolerance, workers)
        values = values if not tile.is_diagonal else np.where(tile.are_counted(), values, values.T)
        down, across = places[tile.x.positions], places[tile.y.positions]
        _write(out, down, across, values, workers)
        if split is None and not tile.is_diagonal:
            _write(out, across, down, values.T, workers)

    remedy = "Use screen, which skips weak pairs."
    tiles = prepare_tiles(runner, arranged, needs, options.progress, "This matrix", remedy)
    run_tiles(runner, tiles, lambda: fill, lambda *_: None, "Measuring pairs", options.progress)
    if measure != "n":
        is_determined = np.isin(np.arange(table.size), determined)
        down, across = kept[0], kept[-1]
        out[np.ix_(down[is_determined[:split]], across)] = 0.0
        out[np.ix_(down, across[is_determined[split:]])] = 0.0


def _write(out: Matrix, down: Indices, across: Indices, values: Array, workers: Workers) -> None:
    fetched = np.asarray(values)

    def write(span: slice) -> None:
        out[_places(down[span], across)] = fetched[span]

    workers.split(write, len(down), len(across) * costs.WRITTEN_ENTRY)


def _places(*sides: Any) -> Any:
    """Slices are far quicker, where the positions allow them."""
    if all(side[-1] - side[0] < len(side) for side in sides):
        return tuple(slice(side[0], side[-1] + 1) for side in sides)
    return np.ix_(*sides)


def _measure(tile: BlockPair, measure: str, tolerance: float, workers: Workers) -> Array:
    if tile.x.batches:
        return _of_statistics(tile, measure, tolerance, workers)
    is_wanted = np.ones((len(tile.x.columns), len(tile.y.columns)), bool)
    is_wanted = np.triu(is_wanted) if tile.is_diagonal else is_wanted
    out = np.full(is_wanted.shape, 0.0 if measure == "n" else np.nan)
    i, j = np.nonzero(is_wanted & tile.share_enough())
    if measure == "association":
        out[i, j] = associate(tile.x.table, tile.y.table, tile.columns(i, j), 0 * i, workers)
    else:
        out[i, j] = getattr(choose_test(tile.pairing(False)).score(i, j, workers), measure)
    return out


def _of_statistics(tile: BlockPair, measure: str, tolerance: float, workers: Workers) -> Array:
    with_diagonals = measure == "unbiased"
    groups = [g._replace(with_diagonals=with_diagonals, tolerance=tolerance) for g in tile.tiles()]
    if measure == "n":
        counts = [(1.0 - np.isnan(g.x.read())) @ (1.0 - np.isnan(g.y.read())).T for g in groups]
        return np.asarray(sum(n * (n >= MIN_ROWS) for n in counts) if counts[1:] else counts[0])
    return pooled((_terms(g, tile.has_missing, workers) for g in groups), measure)


def _terms(tile: Tile, has_missing: bool, workers: Workers) -> Terms:
    x, y = tile.x.summaries, tile.y.summaries
    if has_missing:
        return Terms(*cross_shared_tile(tile, workers), np.outer(x["unit"], y["unit"]))  # type: ignore[call-arg]
    terms = cross_tile(tile, workers)
    down = {name: tile.device.put(x[name][:, None]) for name in ("rows", "trace", "norm", "unit")}
    return Terms.of(down, y, terms[0], terms[-1])._replace(n=tile.x.rows)


def _fill_pvalues(inputs: Inputs, options: Options, runner: Local, out: Matrix) -> None:
    """A column that a screen leaves out has a p of 1 if it is constant, and otherwise none."""
    raws = [inputs.model.rows_of(raw) for raw in inputs.tables.values()]
    down, across = (pd.Index(inputs.names[at], tupleize_cols=False) for at in (0, -1))
    left_out = {raw.names[at]: why for raw in raws for at, why in uninformative(raw).items()}
    out[:] = np.nan
    try:
        arranged = arrange(inputs, options)
    except TooFewColumnsError:
        arranged = None
    left_out |= arranged.left_out if arranged else {}
    flat = [name for name, reason in left_out.items() if reason in FLAT]
    if not raws[1:]:
        np.fill_diagonal(
            out, np.where(down.isin([*left_out, *inputs.model.layout.names]), np.nan, 0.0)
        )
    out[down.isin(flat)] = out[:, across.isin(flat)] = 1.0
    if arranged:
        listing = list_pairs(arranged, options.cut, options.workers, runner, options.progress)
        names = pd.Index(arranged.table.names, tupleize_cols=False)
        (x, y), pvalues = listing.listed.pairs.T, np.exp(listing.listed.scores.log_pvalue)
        i, j = down.get_indexer(names)[x], across.get_indexer(names)[y]
        out[i, j] = pvalues
        if not raws[1:]:
            out[j, i] = pvalues
        for note in notes_of(arranged, listing, options):
            warn(note)
