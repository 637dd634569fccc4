"""Compare listed pairs of variables through their views."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..engine import costs
from ..engine.jit.compiler import Flags, IndexMatrix, Indices, Matrix, Vector
from ..inputs.options import MIN_ROWS
from ..null.views import ANY_LAG, EXCESS, LAG, LOG_P, NORMS, ROWS, View, fill_comparisons
from ..runtime.workers import Workers
from .adjustment import Adjustment, Views


class Look(NamedTuple):
    """One view of each side."""

    x: View
    y: View
    is_of_innovations: bool = False


class Compared(NamedTuple):
    log_pvalue: Vector
    lag: Indices  # at which x leads y
    # The rest describe the levels at that lag. They are right only under covariates.
    n: Indices  # 0 if they share too few rows
    phsic: Vector
    strength: Vector


def looks(x: Views, y: Views, adjustment: Adjustment) -> list[Look]:
    found = [Look(x.levels, y.levels)]
    if adjustment.timeline:
        found.append(Look(x.innovations, y.innovations, True))
    if adjustment.multiscale:
        found += [Look(x.narrow, y.levels), Look(x.levels, y.narrow)]
    return found


def uses_innovations(x_remembers: Flags, y_remembers: Flags, adjustment: Adjustment) -> Flags:
    """One side's memory is enough to blur a lag."""
    return (x_remembers | y_remembers) if adjustment.lags else (x_remembers & y_remembers)


def log_tries(with_innovations: Flags, adjustment: Adjustment) -> Any:
    """Return the logarithm of Bonferroni's factor, for all looks and lags."""
    views = 1 + with_innovations + 2 * adjustment.multiscale
    return np.log(views) + math.log(2 * adjustment.lags + 1)


def compare(
    x: Views,
    y: Views,
    pairs: IndexMatrix,
    adjustment: Adjustment,
    workers: Workers,
    best_lags: IndexMatrix | None = None,
    may_win: Flags | None = None,
) -> Compared:
    """`best_lags` spares the search where it is not ANY_LAG, and `may_win` the whole look.

    Both are [look, pair].
    """
    every = looks(x, y, adjustment)
    if best_lags is None:
        best_lags = np.full((len(every), len(pairs)), ANY_LAG if adjustment.lags else 0)
    is_fresh = uses_innovations(x.has_memory[pairs[:, 0]], y.has_memory[pairs[:, 1]], adjustment)
    found = np.zeros((len(every), len(pairs), 5))
    wanted = np.array([is_fresh | (not look.is_of_innovations) for look in every])
    if may_win is not None:
        wanted &= may_win
    for look, lags, is_wanted, out in zip(every, best_lags, wanted, found, strict=True):
        at = np.flatnonzero(is_wanted)
        out[at] = _at_lags(look, pairs[at], lags[at], adjustment, workers)
    best = found[found[:, :, LOG_P].argmin(axis=0), np.arange(len(pairs))]
    lags, levels = best[:, LAG].astype(np.int64), found[0]
    moved = np.flatnonzero(((lags != levels[:, LAG]) | ~wanted[0]) & bool(adjustment.clearing))
    levels[moved] = _at_lags(every[0], pairs[moved], lags[moved], adjustment, workers)

    rows, excess, norms = levels[:, ROWS], levels[:, EXCESS], levels[:, NORMS]
    totals = x.levels.totals[pairs[:, 0]] * y.levels.totals[pairs[:, 1]]
    return Compared(
        np.minimum(best[:, LOG_P] + log_tries(is_fresh, adjustment), 0.0),
        lags,
        (rows * (rows >= MIN_ROWS)).astype(np.int64),
        excess * totals / np.square(rows.clip(1)),
        (excess / (norms + (norms == 0))).clip(-1, 1),
    )


def _at_lags(
    look: Look, pairs: IndexMatrix, lags: Indices, adjustment: Adjustment, workers: Workers
) -> Matrix:
    out, places = np.empty((len(pairs), 5)), adjustment.places
    tries = 1 + adjustment.lags * bool((lags == ANY_LAG).any())
    workers.split(
        lambda span: fill_comparisons(look.x, look.y, places, pairs[span], lags[span], out[span]),
        len(pairs),
        costs.COMPARED_ROW * places.rows * tries,
    )
    return out
