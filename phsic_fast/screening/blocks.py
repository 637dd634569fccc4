"""A block is some columns of one form, summarised in each group and at each bandwidth."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..engine import costs
from ..engine.batch import Batch, join, summarise_batch
from ..engine.features.factors import Factoring
from ..engine.gram.triangles import MAX_COLUMNS
from ..engine.jit.compiler import Indices
from ..engine.summarise import summary_seconds, with_fixed_scales
from ..engine.variable import GAUSSIAN, LINEAR, Form, Variable
from ..null.score import NARROWING, Scales, scales_for
from ..runtime.limits import require_affordable, require_quadratic
from ..runtime.workers import TASK_SECONDS, Workers, spans
from ..views.adjustment import Adjustment, Views
from .table import Table

_FACTORED_WIDTH, _GAPPY_WIDTH = 1024, 704  # a pair with gaps takes 300 bytes in its tile


class Needs(NamedTuple):
    """What the tiles will ask of a block."""

    partners: float  # how many others a column meets, on average
    for_pvalues: bool = False
    narrowings: int = 1
    pruning: bool = False
    ranks: bool = False
    listed: float = 0.0  # pairs to finish for each column, when pruning
    gaps: bool = False  # whether features will serve pairs with gaps
    only_views: bool = False  # whether views will stand in for nearly all products
    viewed_share: float = 1.0  # how many pairs are tested in full, where views or association sift
    associating: bool = False  # whether every pair's association is measured

    def factoring(self, rows: int, narrowing: float = 1.0) -> Factoring | None:
        if self.only_views or (self.associating and self.viewed_share < 1):
            return None
        expanded = costs.expanded_pair(rows)
        by_triangles = rows * rows / 2 * (costs.TRIANGLE_ENTRY + costs.MULTIPLY * self.partners)
        without = min(
            by_triangles, self.partners * costs.half_pair(rows) + rows * costs.LAY_OUT_ROW
        )
        if self.gaps:
            without = self.partners * (expanded + 2 * costs.scalar_summary(rows))
        exactly = costs.FACTORISING + 2 * rows * costs.FEATURES_ROW
        if not self.pruning:
            return (
                "exact" if exactly + self.partners * rows * costs.EXACT_PAIR_ROW < without else None
            )
        sweeps = 6 * self.partners * costs.SWEEP_STEP * costs.sweep_steps(rows)
        making = costs.ROUGH_FACTORISING + costs.SKETCH + rows * costs.SKETCH_ROW
        if making + sweeps >= without:
            return None
        return "slight" if narrowing > 1 else "rough"  # a narrow side's partner has the features


class Traits(NamedTuple):
    """What the columns on one side of a tile have in common, which decides their test."""

    rungs: int = 0  # see `Table.rungs`
    has_memory: bool = False

    def scales(self, other: "Traits", multiscale: bool) -> Scales:
        rungs = (1, 1) if self.rungs and other.rungs else (self.rungs, other.rungs)
        return scales_for(multiscale, *rungs)

    def meet_by_views(self, other: "Traits", adjustment: Adjustment | None) -> bool:
        if adjustment is None or self.rungs or other.rungs:
            return False
        return adjustment.is_for_every_pair or (self.has_memory and other.has_memory)


@dataclass(frozen=True)
class Block:
    table: Table  # which may hold other columns too
    columns: Indices  # in that table
    positions: Indices  # in the user's
    batches: list[list[Batch]]  # [narrowing][group]
    ranked: "Block | None" = None  # of the mid-ranks
    views: Views | None = None

    @property
    def traits(self) -> "Traits":
        remembers = self.views is not None and bool(self.views.has_memory[0])
        return Traits(self.table.rungs(self.columns[0]), remembers)

    @property
    def form(self) -> Form:
        return self.table.kernels[int(self.columns[0])].form

    @property
    def has_gaps(self) -> bool:
        return bool(self.table.has_gaps[self.columns[0]])

    def take(self, chosen: Indices) -> "Block":
        if len(chosen) == len(self.columns):
            return self
        batches = [[batch.take(chosen) for batch in groups] for groups in self.batches]
        ranked = self.ranked and self.ranked.take(chosen)
        views = self.views and self.views.take(chosen)
        return Block(
            self.table, self.columns[chosen], self.positions[chosen], batches, ranked, views
        )

    def __sizeof__(self) -> int:
        """Dask places and spills blocks by this. It allows for the sketches to come."""
        batches = (batch for groups in self.batches for batch in groups)
        made = sum(batch.factors.recipes.nbytes + batch.packed.nodes.nbytes for batch in batches)
        ranked = self.ranked.__sizeof__() if self.ranked else 0
        return (
            2 * self.table.cells.nbytes + made + ranked + (self.views.nbytes if self.views else 0)
        )


def cut_columns(
    table: Table, split: int | None, needs: Needs, threads: int, most_bytes: float
) -> list[Indices]:
    """Return each block's columns. None straddles `split`, or mixes forms, or gaps with none."""
    has_factors = any(needs.factoring(rows) for rows in table.group_sizes)
    widest = MAX_COLUMNS if not has_factors else _GAPPY_WIDTH if needs.gaps else _FACTORED_WIDTH
    if table.rows > 1000:  # a block's sketches take about 12 bytes a cell
        widest = min(widest, max(64, table.cells.room // (16 * table.rows)))
    width = min(widest, max(64, -(-table.size // max(3, int((4 * threads) ** 0.5)))))
    viewed = table.adjustment.bytes_a_column / 2 if table.adjustment else 0.0
    width = max(int(min(width, most_bytes / max(table.cells.nbytes / table.size, viewed, 1))), 1)

    columns = np.arange(table.size)
    codes = np.array([kernel.form.code for kernel in table.kernels])
    traits = np.column_stack([columns >= (split or 0), ~table.has_gaps, codes, table.is_time])
    classes = np.unique(traits, axis=0, return_inverse=True)[1].ravel()
    members = (columns[classes == own] for own in range(classes.max() + 1))
    return [cut for own in members for cut in np.array_split(own, -(-len(own) // width))]


def require_affordable_summaries(table: Table, needs: Needs, workers: Workers) -> None:
    kernel = table.kernel
    if kernel.form.code not in (GAUSSIAN, LINEAR):
        count = int((np.array([own is kernel for own in table.kernels]) & ~table.has_gaps).sum())
        require_quadratic(table.rows * (count > 0), 4 * costs.subspace_entry(1), workers)
        job = f"Summarising {count:,} columns under the {type(kernel).__name__} kernel"
        seconds = count * _column_seconds(table, kernel.form, needs)
        require_affordable(seconds, workers, job, "Use the default kernel.")


def summarise_block(
    table: Table, columns: Indices, positions: Indices, needs: Needs, workers: Workers
) -> Block:
    ranked = None
    if needs.ranks:
        of_ranks = needs._replace(for_pvalues=False, narrowings=1, ranks=False)
        ranked = summarise_block(table.ranked, columns, positions, of_ranks, workers)
    has_gaps = bool(table.has_gaps[columns[0]])
    if rungs := table.rungs(columns[0]):
        needs = needs._replace(narrowings=max(rungs, needs.narrowings), only_views=True)

    def summarise(part: slice, workers: Workers) -> list[list[Batch]]:
        whole = table.variables(columns[part])
        if len(table.spans) * needs.narrowings > 1:  # all share their column's bandwidth
            whole = with_fixed_scales(whole, workers)

        def batch(narrowing: float, span: slice, rows: int) -> Batch:
            own = [Variable(v.form, v.data[span], v.scale * narrowing, *v[3:]) for v in whole]
            place, factoring = (table.cells, span, columns[part]), needs.factoring(rows, narrowing)
            return summarise_batch(own, place, needs.for_pvalues, factoring, workers, has_gaps)

        groups = list(zip(table.spans, table.group_sizes, strict=True))
        return [[batch(NARROWING**k, *group) for group in groups] for k in range(needs.narrowings)]

    seconds = _column_seconds(table, table.kernels[columns[0]].form, needs)
    # Each group costs a call, so with many groups a task must take more columns.
    most = int(2 * TASK_SECONDS * min(len(table.spans), 10) / seconds)
    step = max(1, min(most, -(-len(columns) // 4)))
    parts: Any = workers.map(summarise, spans(len(columns), step), seconds * len(columns))
    batches = [list(map(join, zip(*own, strict=True))) for own in zip(*parts, strict=True)]
    return Block(table, columns, positions, batches, ranked, _views(table, columns, workers))


def _views(table: Table, columns: Indices, workers: Workers) -> Views | None:
    if (adjustment := table.adjustment) is None:
        return None
    parts = workers.map(
        lambda span, _: adjustment.views(table.variables(columns[span])),
        spans(len(columns), adjustment.step),
    )
    return Views.join(list(parts))


def _column_seconds(table: Table, form: Form, needs: Needs) -> float:
    return needs.narrowings * sum(summary_seconds(form, rows) for rows in table.group_sizes)
