"""One pair of variables in time order."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..engine.variable import Variable
from ..inputs.groups import Groups, all_rows, read_groups, split_rows
from ..inputs.times import check_steps, find_order
from ..inputs.variables import Side
from ..kernels import Precomputed
from ..runtime.blas import one_blas_thread
from ..runtime.workers import Workers
from .adjustment import Adjustment
from .lagged import measure_at_lag
from .pairs import compare
from .seasons import with_seasons
from .timeline import Timeline


class Series(NamedTuple):
    sides: tuple[Side, Side]
    groups: Groups  # in time order
    timeline: Timeline
    are_time: tuple[bool, ...]  # whether each side is the time itself
    source: str

    @property
    def rungs(self) -> list[int]:
        is_one = sum(self.are_time) == 1
        return [self.timeline.rungs if own and is_one else 1 for own in self.are_time]

    @one_blas_thread()
    def test(
        self, log_pvalue: float, lags: int, multiscale: bool, workers: Workers
    ) -> dict[str, Any]:
        """Return the fields that differ from the test for independent rows, given its log p."""
        if all(self.are_time):
            return {}
        adjustment = Adjustment(self.timeline.bounds, self.timeline, lags, None, multiscale)

        def prepare(side: Side, workers: Workers) -> tuple[Variable, Any]:
            variable = side.with_gaps(self.groups.rows, workers)
            return variable, adjustment.views([variable])

        seconds = adjustment.column_seconds
        (x, xs), (y, ys) = workers.map(prepare, self.sides, seconds)
        if any(self.are_time):
            peak = (ys if self.are_time[0] else xs).log_peak_pvalues[0]
            log_pvalue = float(with_seasons(log_pvalue, peak))
            return {"pvalue": math.exp(log_pvalue), "log_pvalue": log_pvalue}
        if not (lags or (xs.has_memory and ys.has_memory)):
            return {}
        found = compare(xs, ys, np.zeros((1, 2), np.int64), adjustment, workers)
        log_pvalue, lag = found.log_pvalue.item(), found.lag.item()
        fields = {"pvalue": math.exp(log_pvalue), "log_pvalue": log_pvalue, "lag": lag}
        if lag:
            measured = measure_at_lag(x, y, lag, self.timeline, multiscale, workers)
            fields |= zip(("statistic", "strength", "n"), measured, strict=True)
        return fields


def find_series(x: Side, y: Side, groups: Any, time: Any, lags: int) -> Series | None:
    sides = {"x": x, "y": y}
    if any(isinstance(side.kernel, Precomputed) for side in (x, y)):
        if time is None and not lags:
            return None
        raise ValueError("time and lags need the values of x and y, which Precomputed hides")
    split = all_rows(x.rows) if groups is None else split_rows(read_groups(groups, sides))
    dates = [(name, side.by_column()[at]) for name, side in sides.items() for at in side.dates]
    if (order := find_order(time, lags, sides, dates, split)) is None:
        return None
    split = order.sort(split)
    timeline = Timeline.of(order, split)
    check_steps(lags, split, timeline.steps)
    are_time = tuple(
        side.values.ndim == 1 and order.is_held_by(side.values, bool(side.dates), split)
        for side in (x, y)
    )
    return Series((x, y), split, timeline, are_time, order.source)
