"""The rows of a screen: what one needs to be listed, their order, and their q-values."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..engine.jit.compiler import IndexMatrix, Indices, Matrix, Vector
from ..null.score import Null
from .crossing import Crossing, Limits

SIGNIFICANT = 0.05  # a q-value
RANKINGS = ("pvalue", "association", "strength", "phsic", "nonmonotone")
_ROUNDING = 1e-9  # of strength, by which the bar is lowered


class Rows(NamedTuple):
    key: Vector  # smaller is better
    pairs: IndexMatrix
    n: Indices
    phsic: Vector
    strength: Vector
    log_pvalue: Vector
    lag: Indices

    def take(self, chosen: Indices | slice) -> "Rows":
        return Rows(*(field[chosen] for field in self))  # type: ignore[arg-type]


_NONE, _NO_COUNTS = np.empty(0), np.empty(0, np.int64)
NO_ROWS = Rows(_NONE, np.empty((0, 2), np.int64), _NO_COUNTS, _NONE, _NONE, _NONE, _NO_COUNTS)


def needed_statistics(
    by: str, bar: Any, crossing: Crossing, limits: Limits, null: Null, monotone: Matrix | None
) -> Matrix:
    """Return the statistic below which a pair's key cannot reach `bar`, a number or a matrix.

    `monotone` holds the squared Spearman correlations, if the ranking needs them.
    """
    is_low = np.asarray(bar >= (0 if by == "pvalue" else math.inf))  # any pair can reach it
    if is_low.all():
        return np.broadcast_to(-np.inf, crossing.shape)
    if is_low.any():
        needed = needed_statistics(
            by, np.where(is_low, -1.0, bar), crossing, limits, null, monotone
        )
        return np.where(is_low, -np.inf, needed)
    if by == "pvalue":
        return limits.needed(null, bar * (1 - _ROUNDING))
    if by == "phsic":
        with np.errstate(all="ignore"):  # Linear units may be out of range
            chance, excess = limits.chance(), bar * limits.rows / crossing.units()
        excess = np.where(np.isnan(excess), np.inf, excess)
        return np.asarray(chance - excess - _ROUNDING * (limits.norms + chance))
    strength: Any = -bar - _ROUNDING
    if monotone is not None:
        strength = (
            np.nan_to_num(monotone, nan=np.inf) - bar / np.maximum(limits.rows, 1) - _ROUNDING
        )
    # A pair whose norms are only bounded may yet be constant, with a strength of 0.
    return np.where(limits.are_exact | (strength > 0), strength * limits.norms, -np.inf)


def make_rows(
    by: str,
    positions: IndexMatrix,
    n: Indices,
    scores: Matrix,
    excess: Vector | None,
    lag: Indices | int = 0,
) -> Rows:
    """`excess` is the association, or the ranks' strength less Spearman², if `by` needs it."""
    pairs = np.column_stack([np.minimum(*positions.T), np.maximum(*positions.T)])
    phsic, strength, log_pvalue = map(_without_noise, scores)
    if excess is not None:
        merit = excess if by == "association" else n * excess
        key = np.nan_to_num(-_without_noise(merit), nan=np.inf)
    else:
        key = {"pvalue": log_pvalue, "strength": -strength, "phsic": -phsic}[by]
    lags = np.where(positions[:, 0] < positions[:, 1], lag, -lag)
    return Rows(key, pairs, n, phsic, strength, log_pvalue, lags)


def _without_noise(values: Vector) -> Vector:
    """Round to 36 bits, so that equal pairs tie whichever way each was computed."""
    bits = np.ascontiguousarray(values).view(np.int64)
    return ((bits + (1 << 15)) & -(1 << 16)).view(np.float64)


def ranking_order(rows: Rows) -> Indices:
    """Put the best first; column positions break ties."""
    order = np.argsort(rows.key)
    keys = rows.key[order]
    same = keys[1:] == keys[:-1]
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))[: len(keys)]
    pairs = rows.pairs[order[tied]]
    order[tied] = order[tied][np.lexsort((pairs[:, 1], pairs[:, 0], keys[tied]))]
    return order


def qvalues(log_pvalue: Vector, n_pairs: int) -> Vector:
    """Apply Benjamini and Hochberg (1995). Unlisted pairs could only lower the result."""
    order = np.argsort(log_pvalue, kind="stable")
    adjusted = np.exp(log_pvalue[order]) * (n_pairs / np.arange(1, len(order) + 1))
    out = np.empty(len(order))
    out[order] = np.minimum.accumulate(adjusted[::-1])[::-1]
    return np.minimum(out, 1.0)
