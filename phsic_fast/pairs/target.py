"""The statistics of scalars against one variable of several columns."""

from typing import NamedTuple

import numpy as np

from ..engine import costs
from ..engine.batch import Batch
from ..engine.jit.compiler import Flags, Indices, Vector
from ..engine.planner import alone_seconds, cross_alone
from ..engine.routes.route import adjacent_pairs
from ..engine.summaries import SUMMARY, Summaries, joined
from ..engine.summarise import summarise, summary_seconds
from ..engine.target import Target
from ..engine.variable import MIN_ROWS, Form, Variable
from ..null.score import Sample
from ..runtime.workers import Workers, spans
from .pairing import Crossing

_CELLS = 1 << 21  # of the scalars, held at once


class GroupTarget(NamedTuple):
    """The variable in one group."""

    target: Target | None  # None if it has too few rows
    present: Flags

    def seconds(self, form: Form, has_missing: bool) -> float:
        """Estimate the time for one scalar."""
        if self.target is None:
            return 0.0
        variable = self.target.variable
        if has_missing:
            return alone_seconds(variable.rows, form, variable.form, variable.columns)
        return self.target.seconds(form) + summary_seconds(form, variable.rows) + costs.SCORED_PAIR

    def pair(self, column: Batch) -> list[Variable]:
        """Return one scalar and the variable on the rows that they share, if those are enough."""
        (x,) = column.variables()
        shared = ~np.isnan(x.data) & self.present
        if self.target is None or shared.sum() < MIN_ROWS:
            return [x.take(slice(0))] * 2
        return [x.take(shared), self.target.variable.take(shared[self.present])]

    def cross(self, batch: Batch, out: Summaries, workers: Workers) -> Vector:
        """Return <A₀, B₀> for each scalar, and write the two summaries of its pair."""
        assert self.target is not None
        values, summaries = batch.read(), batch.summaries

        def cross_one(at: int, workers: Workers) -> float:
            out[at], terms = cross_alone(self.pair(batch.take([at])), True, workers)
            return terms.item(0)

        if np.isnan(values).any():
            return np.array(list(workers.map(cross_one, range(batch.size))))
        if not self.present.all():
            variables = [variable.take(self.present) for variable in batch.variables()]
            values = np.array([variable.data for variable in variables])
            summaries = np.array([summarise(one, True, workers) for one in variables], SUMMARY)
        out[:, 0], out[:, 1] = summaries, self.target.summary
        return self.target.cross(batch.form, values, summaries, workers)


class WithTarget(Crossing):
    def __init__(self, batches: list[Batch], targets: list[GroupTarget]) -> None:
        self._groups = list(zip(batches, targets, strict=True))

    def sample(self, i: Indices, j: Indices, for_pvalues: bool, workers: Workers) -> Sample:
        statistics, parts = np.zeros(len(i)), []
        for batch, group in self._groups:
            summaries, cross = np.zeros((len(i), 2), SUMMARY), np.zeros(len(i))
            if group.target:
                forms = batch.form, group.target.variable.form
                for span in spans(len(i), max(1, _CELLS // batch.rows)):
                    cross[span] = group.cross(batch.take(i[span]), summaries[span], workers)
            statistics += cross / summaries["rows"][:, 0].clip(1)
            parts.append(summaries.ravel())

        def read(number: int, chosen: Indices) -> list[Variable]:
            batch, group = self._groups[number]
            return [group.pair(batch.take(i[[at // 2]]))[at % 2] for at in chosen.tolist()]

        grouped = joined(parts).reshape(len(parts), -1)
        return Sample(grouped, adjacent_pairs(2 * len(i)), statistics, forms, read)
