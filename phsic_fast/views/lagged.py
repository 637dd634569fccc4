"""Measure two series at a lag."""

import numpy as np

from ..engine.jit.compiler import Indices, Matrix
from ..engine.variable import Variable
from ..inputs.groups import later_rows, split_rows
from ..null.alone import samples_alone
from ..null.exchangeable import Exchangeable
from ..null.score import scales_for, score
from ..runtime.workers import Workers
from .features import present_rows
from .timeline import Timeline


def measure_at_lag(
    x: Variable, y: Variable, lag: int, timeline: Timeline, multiscale: bool, workers: Workers
) -> tuple[float, float, int]:
    """Return PHSIC, strength and n of x against the y of `lag` rows later, at fixed bandwidths."""
    (has_x, has_y), later = present_rows([x, y]), later_rows(timeline.bounds, [lag])[0]
    starts = np.arange(timeline.rows) - timeline.positions
    groups = split_rows(np.where(has_x & has_y[later] & (later >= 0), starts, np.nan))
    if not len(groups.rows):
        return 0.0, 0.0, 0
    sides, spans = (x.take(groups.rows), y.take(later[groups.rows])), groups.spans
    samples = samples_alone(
        *sides, spans if spans[1:] else None, scales_for(multiscale), True, workers
    )
    phsic, strength, _ = score(samples, Exchangeable(), workers)[:, 0].tolist()
    return phsic, strength, len(groups.rows)


def shifted(values: Matrix, lags: Indices, timeline: Timeline) -> Matrix:
    """Move each column's later values up by its lag, with NaN beyond the end of a group."""
    later = later_rows(timeline.bounds, lags)
    return np.where(later < 0, np.nan, np.take_along_axis(values, later, axis=1))
