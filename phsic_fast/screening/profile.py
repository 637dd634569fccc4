"""Each complete column, summarised once in each group and at each bandwidth.

With p columns, variable v is column v mod p; variables from p on have the narrow bandwidth.
"""

from typing import Any

import numpy as np

from ..engine import scalars
from ..engine import summary as s
from ..engine.compiler import Indices, Matrix, Stack
from ..engine.factors import Factor, Factors, factorise_all, pack
from ..engine.limits import require_affordable, require_quadratic
from ..engine.linear import summarise_linear
from ..engine.pair import summarise_alone, with_fixed_scale
from ..engine.subspace import seconds_per_pair
from ..engine.ties import log_ties
from ..engine.variable import GAUSSIAN, LAPLACE, LINEAR, Variable
from ..engine.workers import TASK_SECONDS, Workers, spans
from ..null.single import NARROWING
from .progress import Progress
from .table import Table

MAX_PRUNING_RANK = 32


class GroupProfile:
    """What the products need from one group of rows."""

    def __init__(self, table: Table, span: slice, summaries: Matrix, wants_factors: bool) -> None:
        self.table, self.span, self.summaries = table, span, summaries
        self.rows, self.wants_factors = span.stop - span.start, wants_factors
        variables = len(summaries)
        self.kinds = np.resize(table.kinds, variables)
        self.has_features = self.kinds == LINEAR
        self.centres = np.zeros((2, variables))  # for Linear, subtracted in turn
        # ‖A − Aᵣ‖ for each rank r that pruning may use.
        self.tails = np.zeros((variables if wants_factors else 0, MAX_PRUNING_RANK + 1))
        self.factors: Factors = pack([None])
        self.scales = np.zeros(variables)
        self.nodes: dict[int, Matrix] = {}  # of long columns, which are slow to sort again
        self.kept_sides: dict[bytes, Any] = {}  # see `coarse`

    def read(self, variables: Indices, rows: slice | None = None) -> Matrix:
        rows = rows or slice(0, self.rows)
        span = slice(self.span.start + rows.start, self.span.start + rows.stop)
        values = self.table.read(variables % self.table.size, span)
        if (self.kinds[variables] == LINEAR).any():
            for centres in self.centres:
                values -= centres[variables, None]
        return values

    def summarise(
        self, variables: Indices, complete: bool, workers: Workers
    ) -> dict[int, Factor | None]:
        values, summaries = self.read(variables), self.summaries[variables]
        kind, factors = self.kinds[variables[0]], {}
        if kind == GAUSSIAN:
            values.sort()
            if self.wants_factors:
                nodes, counts = scalars.summarise_to_nodes(values, summaries, complete)
                factors = self._factorise(variables, nodes, counts, summaries)
            else:
                scalars.summarise(values, summaries, complete)
        else:
            for variable, own, summary in zip(variables.tolist(), values, summaries, strict=True):
                if kind == LINEAR:
                    self._summarise_linear(variable, own, summary)
                else:
                    laplace = Variable(LAPLACE, own, summary.item(s.SCALE))
                    summarise_alone(laplace, summary, complete, workers)
        self.summaries[variables] = summaries
        return factors

    def _factorise(
        self, variables: Indices, nodes: Stack, counts: Indices, summaries: Matrix
    ) -> dict[int, Factor | None]:
        norms, traces = summaries[:, s.NORM], summaries[:, s.TRACE]
        # Near the identity, <A₀, B₀> would be lost in the rounding of <A, B>.
        factors = factorise_all(
            nodes, counts * (norms**2 * self.rows > 1e-3 * traces**2), summaries
        )
        self.has_features[variables] = np.array([*map(bool, factors)]) | (traces == 0)
        for variable, factor, own, count in zip(
            variables.tolist(), factors, nodes, counts, strict=True
        ):
            if factor is not None:
                tails = np.sqrt(np.square(factor.eigenvalues[::-1]).cumsum())[::-1]
                self.tails[variable, : len(tails)] = tails[: MAX_PRUNING_RANK + 1]
            if 60 * count < self.rows:
                self.nodes[variable] = own[:, :count].copy()
        return dict(zip(variables.tolist(), factors, strict=True))

    def _summarise_linear(self, variable: int, values: Matrix, summary: Matrix) -> None:
        middle = np.partition(values, self.rows // 2)[self.rows // 2]
        self.centres[:, variable] = middle, (values - middle).mean()
        values = values - middle - self.centres[1, variable]
        summarise_linear(values, summary, True)
        summary[s.LOG_TIES] = log_ties(values)


class Profile:
    """`partners` is how many others each column meets; it decides whether factors will pay."""

    def __init__(
        self,
        table: Table,
        *,
        complete: bool,
        multiscale: bool,
        partners: float,
        pruning: bool,
        workers: Workers,
        progress: bool | None,
    ) -> None:
        self.table = table
        narrowings = (1.0, NARROWING) if multiscale else (1.0,)
        self.summaries: Stack = np.zeros((len(table.spans), len(narrowings) * table.size, s.SIZE))
        self.groups = [
            GroupProfile(table, span, own, _factors_pay(span.stop - span.start, partners, pruning))
            for span, own in zip(table.spans, self.summaries, strict=True)
        ]

        def summarise(columns: Indices, workers: Workers) -> list[dict[int, Factor | None]]:
            scales = table.scales[columns]
            if len(self.groups) > 1:  # groups share their column's bandwidth
                scales = self._whole_scales(columns, workers)
            variables = np.concatenate([columns + k * table.size for k in range(len(narrowings))])
            self.summaries[:, variables, s.SCALE] = np.outer(narrowings, scales).ravel()
            return [group.summarise(variables, complete, workers) for group in self.groups]

        batches = self._batches(len(narrowings), workers)
        factors: list[dict[int, Factor | None]] = [{} for _ in self.groups]
        with Progress("Summarising columns", len(batches), progress) as report:
            for found in workers.map(summarise, batches):
                for known, more in zip(factors, found, strict=True):
                    known.update(more)
                report.advance(1)
        for group, known in zip(self.groups, factors, strict=True):
            group.factors = pack([known.get(v) for v in range(len(group.summaries))])
            group.scales = group.summaries[:, s.SCALE].copy()

    def labels(self, group: int, variables: Indices) -> Matrix:
        return self.table.read(variables % self.table.size, self.table.spans[group])

    def _batches(self, scales: int, workers: Workers) -> list[Indices]:
        table, batches = self.table, []
        for kind in np.unique(table.kinds):
            columns = np.flatnonzero((table.kinds == kind) & ~table.has_gaps)
            seconds = scales * (1e-7 * table.rows + 4e-5 * len(self.groups))
            if kind == LAPLACE and len(columns):
                require_quadratic(table.rows, seconds_per_pair(1), workers)
                seconds += scales * seconds_per_pair(1) * sum(g.rows**2 / 2 for g in self.groups)
                job = f"Summarising {len(columns):,} columns under the Laplace kernel"
                require_affordable(seconds * len(columns), workers, job, "Use the default kernel.")
            step = max(1, min(int(2 * TASK_SECONDS / seconds), -(-len(columns) // 4)))
            batches += [columns[span] for span in spans(len(columns), step)]
        return batches

    def _whole_scales(self, columns: Indices, workers: Workers) -> Matrix:
        table = self.table
        if table.kinds[columns[0]] == GAUSSIAN:
            summaries = np.zeros((len(columns), s.SIZE))
            summaries[:, s.SCALE] = table.scales[columns]
            scalars.summarise(np.sort(table.read(columns)), summaries, False)
            return summaries[:, s.SCALE]
        wholes = (
            Variable(int(table.kinds[column]), values, table.scales.item(column))
            for column, values in zip(columns, table.read(columns), strict=True)
        )
        return np.array([with_fixed_scale(whole, workers).scale for whole in wholes])


def _factors_pay(rows: int, partners: float, pruning: bool) -> bool:
    """Compare the seconds that a column costs by triangles and by factors."""
    by_triangles = rows * rows / 2 * (1.3e-9 + 5.5e-11 * partners)
    return by_triangles > 2e-4 + rows * (1e-7 + partners * (1.5e-9 if pruning else 2.2e-8))
