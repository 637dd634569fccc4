"""Scalars of one form on the same rows, summarised once for all the pairs that they are in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..runtime.workers import Workers
from .cells import Cells
from .costs import TYPICAL_NODES
from .features.factors import Factoring, Factors, factorise, no_factors
from .jit.compiler import Indices, Matrix
from .scalar.gaussian import MEASURES, PackedNodes, Scalars, Summarised, summarise_scalars
from .summaries import SUMMARY, Summaries, joined, new_summary
from .summarise import summarise, with_fixed_scales
from .variable import GAUSSIAN, LINEAR, Form, Variable, centres


class Shape(NamedTuple):
    """What the cost of a route depends on, for one side."""

    form: Form
    columns: int = 1  # of each variable
    size: int = 1  # in variables
    features: int | None = None  # of them all, if each has its own
    nodes: float = TYPICAL_NODES  # of a Gaussian scalar, on average; long tails have more


class Batch(NamedTuple):
    """Each field from `columns` on has an item for each variable.

    A variable with gaps is summarised on its own rows: for pruning if it is Gaussian, and otherwise
    only for its bandwidth.
    """

    form: Form
    cells: Cells
    span: slice  # of the rows
    columns: Indices
    summaries: Summaries
    centres: Matrix  # subtracted in turn, under the Linear kernel
    factors: Factors
    packed: PackedNodes

    @property
    def rows(self) -> int:
        return int(self.span.stop - self.span.start)

    @property
    def size(self) -> int:
        return len(self.columns)

    @property
    def shape(self) -> Shape:
        ranks = self.factors.ranks
        features = int(ranks.sum()) if self.factors.exist.all() else None
        return Shape(self.form, 1, self.size, features, float(self.summaries["nodes"].mean()))

    def take(self, chosen: Any) -> "Batch":
        return self._replace(
            columns=self.columns[chosen],
            summaries=self.summaries[chosen],
            centres=self.centres[chosen],
            factors=self.factors.take(chosen),
            packed=self.packed._replace(starts=self.packed.starts[chosen]),
        )

    def read(self, rows: slice | None = None) -> Matrix:
        part = range(self.span.start, self.span.stop)[rows or slice(None)]
        values = self.cells.read(self.columns, slice(part.start, part.stop))
        for centre in self.centres.T if self.form.code == LINEAR else ():
            values -= centre[:, None]
        return values

    def variables(self) -> list[Variable]:
        fields = self.read(), self.summaries["scale"].tolist(), self.summaries["unit"].tolist()
        return [Variable(self.form, v, s, False, unit) for v, s, unit in zip(*fields, strict=True)]


def summarise_batch(
    variables: list[Variable],
    place: tuple[Cells, slice, Indices],
    for_pvalues: bool,
    factoring: Factoring | None,
    workers: Workers,
    has_gaps: bool = False,
) -> Batch:
    """`place` says where the variables' values can be read again; they are not yet centred."""
    form, count = variables[0].form, len(variables)
    offsets, factors = np.zeros((count, 2)), no_factors(count, is_linear=form.code == LINEAR)
    packed = PackedNodes(np.empty((3, 0)), np.zeros(count, np.int64))
    if form.code == GAUSSIAN:
        depth = MEASURES + (for_pvalues and not has_gaps)
        found = summarise_scalars(Scalars.of(variables), depth)
        summaries, packed = found.summaries, PackedNodes.of(found)
        factors = factorise(found, factoring) if factoring else factors
    elif has_gaps:
        variables = with_fixed_scales(variables, workers)
        summaries = np.array([new_summary(v.rows, v.scale, v.unit) for v in variables], SUMMARY)
    else:
        if form.code == LINEAR:
            offsets[:] = [centres(variable.data) for variable in variables]
            moves = zip(variables, offsets.tolist(), strict=True)
            variables = [own._replace(data=own.data - a - b) for own, (a, b) in moves]
        summaries = np.array([summarise(own, for_pvalues, workers) for own in variables], SUMMARY)
    return Batch(form, *place, summaries, offsets, factors, packed)


def batch_of(variable: Variable, workers: Workers) -> Batch:
    """Return a batch of one Gaussian scalar, with its factor."""
    place = Cells(variable.data[None], np.ones(1)), slice(0, variable.rows), np.zeros(1, np.int64)
    return summarise_batch([variable], place, False, "exact", workers)


def join(batches: Sequence[Batch]) -> Batch:
    *_, columns, summaries, offsets, factors, packed = zip(*batches, strict=True)
    return batches[0]._replace(
        columns=np.concatenate(columns),
        summaries=joined(summaries),
        centres=np.concatenate(offsets),
        factors=Factors.join(factors),
        packed=PackedNodes.join(packed),
    )


def with_nodes(batches: Sequence[Batch]) -> Summarised:
    """Return the summaries and nodes of Gaussian batches, one after another."""
    summaries = joined([batch.summaries for batch in batches])
    counts = summaries["nodes"].astype(np.int64)
    nodes = [batch.packed.unpack(max(counts.max(), 1)) for batch in batches]
    return Summarised(summaries, np.concatenate(nodes), counts)
