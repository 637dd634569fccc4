"""What is new in each row of a series. Slow series keep most of their evidence there."""

import numpy as np

from ...engine.jit.compiler import Flags, IndexMatrix, Matrix, Stack
from ..features import centred
from .timeline import Timeline

_MOST_CHANGES = 12  # earlier ones that a forecast may use
_ROWS_A_TERM = 8
_HELD_SHARE, _DISTINCT_SHARE = 0.1, 0.6  # of the rows, and of the readings; counts tie by chance
_RIDGE, _ROUNDING = 1e-10, 1e-11
_FARTHEST = 1e6  # of typical deviations
_LONGEST_STEP = 24  # half doublings of the usual step, either way


def earlier_rows(present: Flags, timeline: Timeline) -> IndexMatrix:
    """Return the last row before each that has a value in its group, or else −1."""
    rows = np.arange(timeline.rows)
    latest = np.roll(np.maximum.accumulate(np.where(present, rows, -1), axis=1), 1, axis=1)
    return np.where(present & (rows - timeline.positions <= latest) & (latest < rows), latest, -1)


def changed_labels(codes: Matrix, timeline: Timeline) -> Matrix:
    """Return a category's code where it changes, and one more code where it stays."""
    earlier = earlier_rows(~np.isnan(codes), timeline)
    stays = codes == np.take_along_axis(codes, earlier, axis=1)
    same = -1 - 2 * np.nanmax(abs(codes), axis=1, keepdims=True)
    return np.where(earlier < 0, np.nan, np.where(stays, same, codes))


def held_rows(values: Matrix, timeline: Timeline) -> Flags:
    """Mark the rows that only repeat the last reading, where the readings otherwise differ."""
    steps = _ROUNDING * np.fmax.reduce(abs(values), axis=1, keepdims=True)
    is_value = abs(values) > steps  # zeros are data, or stand for missing values
    is_held = (
        is_value & (abs(values - np.roll(values, 1, axis=1)) <= steps) & (timeline.positions > 0)
    )
    is_held[is_held.mean(axis=1) <= _HELD_SHARE] = False
    for at in np.flatnonzero(is_held.any(axis=1)):
        fresh = np.sort(values[at, is_value[at] & ~is_held[at]])
        distinct = 1 + np.count_nonzero(np.diff(fresh) > steps[at])
        is_held[at] &= distinct > max(_DISTINCT_SHARE * len(fresh), _ROWS_A_TERM)
    return np.asarray(is_held)


def innovations(values: Matrix, timeline: Timeline) -> Matrix:
    """Regress each change on a trend, the level, and the earlier changes that Akaike's rule picks.

    Take `tamed` values. The result has a deviation of 1, or is 0 where the past determines them.
    """
    earlier = earlier_rows(~np.isnan(values), timeline)
    is_used = earlier >= 0
    before = np.where(is_used, np.take_along_axis(values, earlier, axis=1), 0.0)
    changes = np.where(is_used, values - before, 0.0)
    most = int(min(_MOST_CHANGES, timeline.lengths.mean() // _ROWS_A_TERM))

    terms = np.zeros((len(values), most + 4, timeline.rows))
    terms[:, 0], terms[:, 1], terms[:, -1] = 1.0, timeline.positions, changes
    terms[:, 2] = centred(before[:, None], is_used, timeline.bounds)[:, 0]
    for lag in range(1, most + 1):
        terms[:, 2 + lag, lag:] = changes[:, :-lag] * (timeline.positions[lag:] >= lag)
    terms *= is_used[:, None]
    products = terms @ terms.mT
    lengths = np.sqrt(np.einsum("vkk->vk", products)).clip(1e-150)
    products /= lengths[:, None] * lengths[:, :, None]
    factor = np.linalg.cholesky(products + _RIDGE * np.eye(most + 4))

    left = np.square(factor[:, -1, ::-1]).cumsum(axis=1)[:, ::-1][:, 3:]  # after each order
    rows, orders = is_used.sum(axis=1, keepdims=True), np.arange(most + 1)
    penalties = np.where(orders * _ROWS_A_TERM <= rows, 2 * orders, np.inf)
    order = (rows * np.log(left) + penalties).argmin(axis=1)
    along = factor[:, -1, :-1] * (np.arange(most + 3) < order[:, None] + 3)
    slopes = np.linalg.solve(factor[:, :-1, :-1].mT, along[:, :, None]).mT
    mixture = np.concatenate([-slopes, np.ones((len(values), 1, 1))], axis=2) / lengths[:, None]
    errors = (mixture @ terms)[:, 0]
    squares = np.einsum("vt,vt->v", errors, errors)[:, None]
    errors *= (squares > 1e-12) * np.sqrt(rows / squares.clip(1e-12))
    return np.where(is_used, errors, np.nan)


def tamed(values: Matrix) -> Matrix:
    """Remove the offset and the units, so that no square overflows."""
    values = values - _medians(values)
    typical = np.nan_to_num(_medians(np.where(values == 0, np.nan, abs(values))), nan=1.0)
    with np.errstate(over="ignore"):
        return np.asarray((values / typical).clip(-_FARTHEST, _FARTHEST))


def _medians(values: Matrix) -> Matrix:
    """To sort is several times quicker than `np.nanmedian`."""
    counts = np.count_nonzero(values == values, axis=1, keepdims=True)
    middle = np.take_along_axis(np.sort(values), np.hstack([counts - 1, counts]) // 2, axis=1)
    return np.asarray(middle[:, :1] / 2 + middle[:, 1:] / 2)


def without_step_effects(features: Stack, present: Flags, timeline: Timeline) -> Stack:
    """Centre features of innovations among steps of like length, which all columns share.

    `present` marks the rows that have a level.
    """
    earlier = earlier_rows(present, timeline)
    steps = (timeline.times - timeline.times[earlier]) / timeline.step
    classes = np.rint(2 * np.log2(steps.clip(1e-30))).clip(-_LONGEST_STEP, _LONGEST_STEP)
    codes = np.where(earlier < 0, 0, classes + _LONGEST_STEP + 1).astype(np.int64)
    for at in np.flatnonzero(((classes != 0) & (earlier >= 0)).any(axis=1)):
        counts = np.bincount(codes[at]).clip(1)
        for feature in features[at]:
            feature -= (np.bincount(codes[at], feature) / counts)[codes[at]]
    return features
