"""A block is some columns of one form, summarised in each group."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..engine import costs
from ..engine.batch import Batch, join, summarise_batch
from ..engine.devices.device import PROCESSOR, Device
from ..engine.features.maps import EXACT, Accuracy
from ..engine.features.sheets import DEPTH
from ..engine.gram.triangles import MAX_COLUMNS
from ..engine.jit.compiler import Indices
from ..engine.jit.simd import round_up
from ..engine.products import matrix
from ..engine.products.bounds import pruning_accuracy
from ..engine.routes.route import TOLERANCE
from ..engine.scalar.gaussian import SCALES, Scalars, summarise_scalars
from ..engine.summarise import summary_seconds
from ..engine.variable import GAUSSIAN, LINEAR, Form, Variable
from ..pairs.pairing import Traits
from ..rows.feature_sets import FeatureSets, bytes_a_column, feature_sets, variables_at_once
from ..runtime.limits import require_affordable, require_quadratic
from ..runtime.workers import TASK_SECONDS, Workers, spans
from ..tables.table import Table

_WIDEST, _WIDEST_WITH_MISSING = 1024, 704  # such a pair takes 300 bytes in a kernel's tile
_PANEL = 64  # columns, which the widest products take at once
_CELL_BYTES = 16  # of rounded features, roughly
_MATRIX_CUTS = 8  # its last digits depend on its tiles, which so must not depend on the threads


class Needs(NamedTuple):
    """What the tiles will ask of a block."""

    partners: float  # how many others a column meets, on average
    scored_share: float = 1.0  # of the pairs; below 1, the others are to be pruned
    for_pvalues: bool = False
    multiscale: bool = False
    ranks: bool = False
    associating: bool = False  # whether every pair's association is measured
    tolerance: float = TOLERANCE
    device: Device = PROCESSOR

    def on(self, device: Device, table: Table) -> "Needs":
        """Take a device, unless the work is mostly pair by pair, which only the processor does."""
        needs, is_pruned = self._replace(device=device), self.scored_share < 1
        if table.model.adjusts_every_pair:
            by_products = is_pruned
        else:
            by_products = table.kernel.form.code == GAUSSIAN and bool(needs.accuracy(table))
        is_by_pairs = self.associating or (self.for_pvalues and not is_pruned)
        return needs if by_products and not is_by_pairs else self

    def device_bytes(self, table: Table) -> tuple[int, int]:
        """Estimate generously what a pair and a column take, while their tile is in hand."""
        if self.accuracy(table) == EXACT:
            return 2500 if table.rows <= DEPTH else 14_000, 1000 * min(table.rows, DEPTH)
        pair = 80 + 10 * self.multiscale + 170 * (not table.model.is_exchangeable)
        if table.has_missing.any() and not table.model.adjusts_every_pair:
            pair += 900
        return pair, 3 * _CELL_BYTES * table.rows

    def is_exact(self, table: Table) -> bool:
        """Say whether exact statistics will be wanted."""
        return not table.model.residualiser and self.scored_share > 0

    def accuracy(self, table: Table) -> Accuracy | None:
        """Return that of the features, or None if the pairs are sooner crossed without any."""
        if table.model.adjusts_every_pair or self.associating:
            return None
        rows, has_missing = np.array(table.group_sizes), table.has_missing.any()
        alone = costs.expanded_pair(rows) + has_missing * 2 * costs.scalar_summary(rows)
        by_triangles = rows * rows / 2 * (costs.TRIANGLE_ENTRY + costs.MULTIPLY * self.partners)
        without = self.partners * alone + rows * costs.LAY_OUT_ROW
        without = without if has_missing else np.minimum(without, by_triangles)
        term = self.device.discount * costs.integer_product(rows / 4)
        if self.scored_share < 1:
            accuracy, each = pruning_accuracy(table.rows), costs.PRUNING_TERMS * term
        elif self.tolerance >= matrix.TOLERANCE and not has_missing:
            accuracy, each = matrix.ACCURACY, costs.MATRIX_TERMS * term
        else:
            accuracy, each = EXACT, rows * costs.EXACT_PAIR_ROW
        making = costs.FITTING_MAP * (3 if accuracy == EXACT else 1) + 2 * rows * costs.FEATURES_ROW
        return accuracy if np.sum(making + self.partners * each) < np.sum(without) else None


@dataclass(frozen=True)
class Block:
    table: Table  # which may hold other columns too
    columns: Indices  # in that table
    positions: Indices  # in the user's
    batches: list[Batch]  # of each group
    ranked: "Block | None" = None  # of the mid-ranks
    feature_sets: FeatureSets | None = None
    device: Device = PROCESSOR

    @property
    def traits(self) -> Traits:
        sets = self.feature_sets
        are_autocorrelated = sets is not None and bool(sets.are_autocorrelated[0])
        return Traits(bool(self.table.is_time[self.columns[0]]), are_autocorrelated)

    @property
    def has_missing(self) -> bool:
        return bool(self.table.has_missing[self.columns[0]])

    @property
    def size(self) -> int:
        return len(self.columns)

    @property
    def rows(self) -> int:
        return self.table.rows

    def variables(self, chosen: Indices) -> list[Variable]:
        return self.table.variables(self.columns[chosen])

    def variable(self, at: int) -> Variable:
        (variable,) = self.table.variables(self.columns[[at]])
        return (
            variable.at_scale(self.batches[0].summaries["scale"][at]) if self.batches else variable
        )

    def remembered(self, name: str, make: Callable[[], Any]) -> Any:
        return self.table.memo.get((name, self.columns.tobytes()), make)

    def take(self, chosen: Indices) -> "Block":
        if len(chosen) == len(self.columns):
            return self
        batches = [batch.take(chosen) for batch in self.batches]
        ranked = self.ranked and self.ranked.take(chosen)
        sets = self.feature_sets and self.feature_sets.take(chosen)
        columns, positions = self.columns[chosen], self.positions[chosen]
        return Block(self.table, columns, positions, batches, ranked, sets, self.device)

    def __sizeof__(self) -> int:
        """Dask places and spills blocks by this. It allows for the rounded features to come."""
        made = sum(one.maps.coefficients.nbytes + one.packed.nodes.nbytes for one in self.batches)
        made += self.ranked.__sizeof__() if self.ranked else 0
        made += self.feature_sets.nbytes if self.feature_sets else 0
        return 3 * self.table.raw.source.nbytes + made


def cut_columns(
    table: Table, split: int | None, needs: Needs, threads: int, most_bytes: float
) -> list[Indices]:
    """Return each block's columns. None straddles `split`, or mixes kinds of column."""
    adjusted = 0.0 if table.model.is_exchangeable else bytes_a_column(table.model)
    each = max(table.raw.source.nbytes / table.size, adjusted / 2, 1)
    width = max(int(min(_width(table, needs, threads), most_bytes / each)), 1)
    columns = np.arange(table.size)
    codes = np.array([kernel.form.code for kernel in table.kernels])
    classes = np.ravel_multi_index(
        (columns >= (split or 0), ~table.has_missing, codes, table.is_time),
        (2, 2, codes.max() + 1, 2),
    )
    members = (columns[classes == kind] for kind in np.unique(classes))
    return [cut for alike in members for cut in _in_panels(alike, width)]


def _in_panels(columns: Indices, widest: int) -> list[Indices]:
    """Cut evenly. Only the first block has a part of a panel, and it is seldom a tile's y."""
    unit = _PANEL if widest >= _PANEL else 1
    panels = -(-len(columns) // unit)
    count = -(-panels // (widest // unit))
    return np.split(columns, len(columns) - unit * (np.arange(count - 1, 0, -1) * panels // count))


def _width(table: Table, needs: Needs, threads: int) -> float:
    accuracy, room = needs.accuracy(table), needs.device.room / 4  # for a few tiles at once
    widest = _WIDEST_WITH_MISSING if table.has_missing.any() else _WIDEST
    widest = widest if accuracy else MAX_COLUMNS
    widest, threads = widest * needs.device.widening, threads // needs.device.widening
    if table.rows > 1000:
        widest = min(widest, max(_PANEL, table.columns.room // (_CELL_BYTES * table.rows)))
    cuts = _MATRIX_CUTS if needs.tolerance > TOLERANCE else max(3, int((4 * threads) ** 0.5))
    pair, column = needs.device_bytes(table)
    fitting = math.sqrt(0.7 * room / pair), 0.3 * room / (2 * column)
    spare = table.raw.source.spare
    sparing = math.sqrt(spare / (4 * pair)), spare / (2 * column)
    return float(min(widest, round_up(-(-table.size // cuts), _PANEL), *fitting, *sparing))


def require_affordable_summaries(table: Table, needs: Needs, workers: Workers) -> None:
    kernel = table.kernel
    if kernel.form.code not in (GAUSSIAN, LINEAR) and needs.is_exact(table):
        count = int((np.array([one is kernel for one in table.kernels]) & ~table.has_missing).sum())
        require_quadratic(table.rows * (count > 0), 4 * costs.subspace_entry(1), workers)
        job = f"Summarising {count:,} columns under the {type(kernel).__name__} kernel"
        seconds = count * _column_seconds(table, kernel.form)
        require_affordable(seconds, workers, job, "Use the default kernel.")


def summarise_block(
    table: Table, columns: Indices, positions: Indices, needs: Needs, workers: Workers
) -> Block:
    ranked = sets = None
    if needs.ranks:
        of_ranks = needs._replace(for_pvalues=False, ranks=False)
        ranked = summarise_block(table.ranked, columns, positions, of_ranks, workers)
    if not table.model.is_exchangeable:
        make = functools.partial(feature_sets, model=table.model)
        cuts = spans(len(columns), variables_at_once(table.rows))
        parts = workers.map(lambda at, _: make(table.variables(columns[at])), cuts)
        sets = FeatureSets.join(list(parts), workers)
    batches = _batches(table, columns, needs, workers)
    return Block(table, columns, positions, batches, ranked, sets, needs.device)


def _batches(table: Table, columns: Indices, needs: Needs, workers: Workers) -> list[Batch]:
    form, is_time = table.kernels[columns[0]].form, table.is_time[columns[0]]
    if not (needs.is_exact(table) or (is_time and not table.model.residualiser)):
        return []
    accuracy = None if is_time else needs.accuracy(table)
    for_pvalues = needs.for_pvalues and not table.has_missing[columns[0]]

    def summarise(part: slice, workers: Workers) -> list[Batch]:
        chosen, (_, scales, by_median, _) = columns[part], table.columns.scalings
        whole = Scalars(table.columns.read(chosen), scales[chosen], by_median[chosen])
        if len(table.spans) > 1:  # all share their column's bandwidth
            whole = Scalars.at_scales(
                whole.values, summarise_scalars(whole, SCALES).summaries["scale"]
            )

        def batch(span: slice) -> Batch:
            scalars = Scalars(whole.values[:, span], whole.scales, whole.by_median)
            place = table.columns, span, chosen
            return summarise_batch(form, scalars, place, for_pvalues, accuracy, workers)

        return list(map(batch, table.spans))

    seconds = _column_seconds(table, form)
    # Each group costs a call, so with many groups a task must take more columns.
    most = int(2 * TASK_SECONDS * min(len(table.spans), 10) / seconds)
    step = max(1, min(most, -(-len(columns) // 4)))
    parts: Any = workers.map(summarise, spans(len(columns), step), seconds * len(columns))
    return list(map(join, zip(*parts, strict=True)))


def _column_seconds(table: Table, form: Form) -> float:
    return sum(summary_seconds(form, rows) for rows in table.group_sizes)
