"""A target of several columns.

In the table it is one column of row numbers, blank where the target is incomplete. That stand-in
goes through groups, blocks and tiles as any column does.
"""

from typing import Any, NamedTuple

import numpy as np

from ..engine import costs
from ..engine.batch import Batch
from ..engine.jit.compiler import Flags, Indices, Matrix, Vector
from ..engine.planner import alone_seconds, cross_alone
from ..engine.routes.route import adjacent_pairs
from ..engine.summaries import SUMMARY, Summaries, joined
from ..engine.summarise import summarise, summary_seconds, with_fixed_scales
from ..engine.target import Target, prepare_target
from ..engine.variable import Variable
from ..inputs.options import MIN_ROWS
from ..inputs.variables import Side
from ..kernels import Delta
from ..null.score import NARROWING, Null, Sample, score
from ..runtime.workers import Workers, spans
from ..views.adjustment import Views
from ..views.pairs import compare
from ..views.seasons import with_seasons
from .blocks import Block, Traits
from .crossing import shared_rows_of
from .effects import associate_with_several
from .table import Table

_CELLS = 1 << 21  # of the scalars, held at once


class WideTarget(NamedTuple):
    present: list[Flags]  # in each group
    targets: list[list[Target | None]]  # [narrowing][group]; None where it has too few rows
    views: Views | None
    values: Matrix  # [column, row of the table]
    are_nominal: Flags

    @classmethod
    def prepare(
        cls, side: Side, with_gaps: Variable | None, table: Table, narrowings: int, workers: Workers
    ) -> "WideTarget":
        numbers = table.raw.dense([table.size - 1])[0]
        is_present = ~np.isnan(numbers)
        rows = numbers[is_present].astype(np.int64)
        (whole,) = with_fixed_scales([side.prepared(rows, rows, workers)], workers)
        present = [is_present[span] for span in table.spans]
        ends = np.cumsum([own.sum() for own in present]).tolist()

        def prepare(narrowing: float, start: int, stop: int) -> Target | None:
            own = whole.take(slice(start, stop))._replace(scale=whole.scale * narrowing)
            return prepare_target(own, workers) if own.rows >= MIN_ROWS else None

        groups = list(zip([0, *ends], ends, strict=False))
        targets = [[prepare(NARROWING**k, *group) for group in groups] for k in range(narrowings)]
        views = table.adjustment.views([with_gaps]) if table.adjustment and with_gaps else None
        values = np.full((side.values.shape[1], table.rows), np.nan)
        values[:, is_present] = side.values[rows].T
        are_nominal = np.isin(np.arange(len(values)), side.categories) | isinstance(
            side.kernel, Delta
        )
        return cls(present, targets, views, values, are_nominal)

    def associations(self, table: Table, columns: Indices, workers: Workers) -> Vector:
        return associate_with_several(table, columns, self.values, self.are_nominal, workers)

    def seconds(self, table: Table, scales: int, columns: Indices) -> float:
        """Estimate the time for some columns of one block."""
        form, seconds = table.kernels[columns[0]].form, 0.0
        for target in filter(None, self.targets[0]):
            own = target.variable
            alone = alone_seconds(own.rows, form, own.form, own.columns)
            shared = target.seconds(form) + summary_seconds(form, own.rows)
            seconds += alone if table.has_gaps[columns[0]] else shared
        return len(columns) * scales * (seconds + costs.FINISHED_PAIR)

    def scores(
        self, x: Block, multiscale: bool, null: Null, workers: Workers
    ) -> tuple[Indices, Matrix]:
        """Return each column's rows, and its PHSIC, strength and log p."""
        traits, adjustment = (
            Traits(0, bool(self.views and self.views.has_memory[0])),
            x.table.adjustment,
        )
        found = None
        if x.views and self.views and adjustment and x.traits.meet_by_views(traits, adjustment):
            pairs = np.column_stack([np.arange(len(x.columns)), 0 * x.columns])
            found = compare(x.views, self.views, pairs, adjustment, workers)
            if adjustment.clearing:
                return found.n, np.array([found.phsic, found.strength, found.log_pvalue])
        samples = [self._sample(x, scale, workers) for scale in x.traits.scales(traits, multiscale)]
        scores = score(samples, null, workers)
        if found:
            scores[2] = found.log_pvalue
        elif x.traits.rungs and self.views:
            scores[2] = with_seasons(scores[2], self.views.log_peak_pvalues)
        return shared_rows_of(samples[0]), scores

    def _sample(self, x: Block, scale: tuple[int, int], workers: Workers) -> Sample:
        """Cross each column of a block with the target."""
        count, statistics, parts = len(x.columns), np.zeros(len(x.columns)), []
        groups = list(zip(x.batches[scale[0]], self.targets[scale[1]], self.present, strict=True))
        for batch, target, present in groups:
            summaries, cross = np.zeros((count, 2), SUMMARY), np.zeros(count)
            if target:
                work = _one_by_one if x.has_gaps else _together
                for span in spans(count, max(1, _CELLS // batch.rows)):
                    cross[span] = work(batch.take(span), target, present, summaries[span], workers)
            statistics += cross / summaries["rows"][:, 0].clip(1)
            parts.append(summaries.ravel())

        def read(group: int, chosen: Indices) -> list[Variable]:
            batch, target, present = groups[group]
            return [_pair(batch.take([at // 2]), target, present)[at % 2] for at in chosen.tolist()]

        grouped = joined(parts).reshape(len(parts), -1)
        form = next(filter(None, self.targets[0])).variable.form
        return Sample(grouped, adjacent_pairs(2 * count), statistics, (x.form, form), read)


def _pair(column: Batch, target: Target | None, present: Flags) -> list[Variable]:
    """Return one column and the target on the rows that they share, if those are enough."""
    (x,) = column.variables()
    shared = ~np.isnan(x.data) & present
    if target is None or shared.sum() < MIN_ROWS:
        return [x.take(slice(0))] * 2
    return [x.take(shared), target.variable.take(shared[present])]


def _one_by_one(
    batch: Batch, target: Target, present: Flags, out: Summaries, workers: Workers
) -> Any:
    def cross(at: int, workers: Workers) -> float:
        pair = _pair(batch.take([at]), target, present)
        out[at], terms = cross_alone(pair, True, workers)
        return terms.item(0)

    return list(workers.map(cross, range(batch.size)))


def _together(
    batch: Batch, target: Target, present: Flags, out: Summaries, workers: Workers
) -> Vector:
    values, summaries = batch.read(), batch.summaries
    if not present.all():
        variables = [own.take(present) for own in batch.variables()]
        values = np.array([own.data for own in variables])
        summaries = np.array([summarise(own, True, workers) for own in variables], SUMMARY)
    out[:, 0], out[:, 1] = summaries, target.summary
    return target.cross(batch.form, values, summaries, workers)
