"""Pairs with missing values: each on the rows that it shares, at the bandwidths of its batches."""

from typing import Any

import numpy as np

from ..runtime.workers import Workers, spans
from . import costs
from .batch import Shape
from .features.missing import MIRROR, terms_on_shared_rows
from .features.sheets import Sheets
from .jit.compiler import IndexMatrix, Indices, Matrix, Stack, kernel
from .planner import alone_seconds, cross_alone, cross_scalars
from .routes.featured import FeatureTile, cross_in_sheets
from .routes.route import Crossed, Job, Tile, narrowed_to
from .scalar.gaussian import Scalars
from .summaries import joined, whole_norms
from .variable import GAUSSIAN, MIN_ROWS, Variable

_CELLS = 1 << 16  # of one side, in a task
_TRUSTED_SHARE = 0.1  # of a pair's own norms, below which products of features lose digits


def shared_seconds(rows: int, x: Shape, y: Shape) -> float:
    """Estimate the time for one selected pair."""
    if x.form.code != GAUSSIAN or y.form.code != GAUSSIAN:
        return alone_seconds(rows, x.form, y.form)
    crossing = min(costs.expanded_pair(rows, x.nodes, y.nodes), costs.SCALAR_ENTRY * rows**2)
    x_summary, y_summary = (costs.scalar_summary(rows, side.nodes) for side in (x, y))
    return float(crossing + x_summary + y_summary)


def shared_tile_seconds(rows: int, x: Shape, y: Shape) -> float:
    return min(_by_features(rows, x, y), x.size * y.size * shared_seconds(rows, x, y))


def _by_features(rows: int, x: Shape, y: Shape) -> float:
    job = Job(rows, x, y)
    seconds = 2.5 * FeatureTile().seconds(job) if job.is_between_scalars(GAUSSIAN) else np.inf
    return seconds + costs.SHARED_ROWS_PRODUCT * (x.features or 0) * (y.features or 0)


def cross_shared(tile: Tile, pairs: IndexMatrix, for_pvalues: bool, workers: Workers) -> Crossed:
    """A pair that shares under six rows has summaries of no rows."""

    def cross(span: slice, workers: Workers) -> Crossed:
        if not are_gaussian:
            return cross_alone(shared_variables(tile, pairs[span]), for_pvalues, workers)
        values, rows = _shared_values(tile, pairs[span])
        scalars = Scalars.at_scales(values, _interleaved(tile, pairs[span], "scale"))
        return cross_scalars(scalars, int(rows.mean()), for_pvalues, workers)

    are_gaussian = tile.x.form.code == tile.y.form.code == GAUSSIAN
    seconds = len(pairs) * shared_seconds(tile.x.rows, tile.x.shape, tile.y.shape)
    step = max(1, min(_CELLS // tile.x.rows, int(len(pairs) * 0.05 / seconds)))
    summaries, terms = zip(*workers.map(cross, spans(len(pairs), step), seconds), strict=True)
    return Crossed(joined(summaries), np.concatenate(terms))


def shared_variables(tile: Tile, pairs: IndexMatrix) -> list[Variable]:
    """Return each pair's x, then its y."""
    (values, rows), forms = _shared_values(tile, pairs), (tile.x.form, tile.y.form)
    scales, units = (_interleaved(tile, pairs, name).tolist() for name in ("scale", "unit"))
    return [
        Variable(forms[at % 2], data, scales[at], False, units[at]).take(slice(rows[at // 2]))
        for at, data in enumerate(values)
    ]


def cross_shared_tile(tile: Tile, workers: Workers) -> Stack:
    """Return [term, x, y]: n, <A₀, B₀>, diag A₀ · diag B₀, tr A, tr B, ‖A₀‖ and ‖B₀‖."""
    x, y = tile[:2]

    def cross(x: Sheets, y: Sheets) -> list[Matrix]:
        return terms_on_shared_rows(x, y, tile.term_tolerance, tile.with_diagonals, workers)

    terms, is_doubtful = np.zeros((len(MIRROR), x.size, y.size)), np.ones((x.size, y.size), bool)
    if _by_features(x.rows, x.shape, y.shape) <= shared_tile_seconds(x.rows, x.shape, y.shape):
        terms = cross_in_sheets(tile, MIRROR, cross)
        n, traces, level = terms[0], terms[3:5], 1 / (terms[0] - 1).clip(1)
        terms[1] -= traces[0] * traces[1] * level
        terms[2] -= traces[0] * traces[1] / n.clip(1)
        terms[5:] = np.sqrt((terms[5:] - traces**2 * level).clip(0))
        norms = np.outer(whole_norms(x.summaries), whole_norms(y.summaries))
        is_doubtful = (terms[5] * terms[6] <= _TRUSTED_SHARE * norms) & (n >= MIN_ROWS)
        terms[0, n < MIN_ROWS] = 0.0
    i, j = np.nonzero(np.triu(is_doubtful) if tile.is_symmetric else is_doubtful)
    if len(i):
        summaries, crossed = cross_shared(tile, np.column_stack([i, j]), False, workers)
        traces, norms = (summaries[name].reshape(-1, 2).T for name in ("trace", "norm"))
        terms[:, i, j] = [summaries["rows"][::2], *crossed.T, *traces, *norms]
    return terms


def _interleaved(tile: Tile, pairs: IndexMatrix, field: str) -> Any:
    sides = tile.x.summaries[field][pairs[:, 0]], tile.y.summaries[field][pairs[:, 1]]
    return np.column_stack(sides).ravel()


def _shared_values(tile: Tile, pairs: IndexMatrix) -> tuple[Matrix, Indices]:
    """Return each pair's x, then its y, padded with NaN; and each pair's number of rows."""
    tile, pairs = narrowed_to(tile, pairs)
    values, rows = np.empty((2 * len(pairs), tile.x.rows)), np.empty(len(pairs), np.int64)
    _keep_shared(tile.x.read(), tile.y.read(), pairs, values, rows)
    return values, rows


@kernel
def _keep_shared(xs: Matrix, ys: Matrix, pairs: IndexMatrix, out: Matrix, rows: Indices) -> None:
    for k in range(len(pairs)):
        x, y, n = xs[pairs[k, 0]], ys[pairs[k, 1]], np.uint64(0)
        for row in range(x.size):
            out[2 * k, n], out[2 * k + 1, n] = x[row], y[row]
            n += np.uint64(not (np.isnan(x[row]) | np.isnan(y[row])))
        rows[k] = np.int64(n) * (n >= MIN_ROWS)
        for row in range(rows[k], x.size):
            out[2 * k, row] = out[2 * k + 1, row] = np.nan
