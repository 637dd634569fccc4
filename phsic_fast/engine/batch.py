"""Scalars of one form on the same rows, summarised once for all the pairs that they are in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..runtime.workers import Workers
from .cells import Cells
from .features.factors import Factors, factorise, no_factors
from .jit.compiler import Indices, Matrix
from .scalar.gaussian import summarise_scalars
from .summaries import SUMMARY, Summaries, joined
from .summarise import summarise
from .variable import GAUSSIAN, LINEAR, Form, Variable, centres, padded

_ROWS_A_NODE = 60  # a column this long for its nodes is slow to sort again, so they are kept


class Shape(NamedTuple):
    """What the cost of a route depends on, for one side."""

    form: Form
    columns: int = 1  # of each variable
    size: int = 1  # in variables
    features: int | None = None  # of them all, if each has its own
    has_nodes: bool = False


class Batch(NamedTuple):
    """Each field from `columns` on has an item for each variable."""

    form: Form
    cells: Cells
    span: slice  # of the rows
    columns: Indices
    summaries: Summaries
    centres: Matrix  # subtracted in turn, under the Linear kernel
    nodes: Any  # a matrix, or None
    factors: Factors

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
        return Shape(self.form, 1, self.size, features, self.nodes[0] is not None)

    def take(self, chosen: Any) -> "Batch":
        return self._replace(
            columns=self.columns[chosen],
            summaries=self.summaries[chosen],
            centres=self.centres[chosen],
            nodes=self.nodes[chosen],
            factors=self.factors.take(chosen),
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
    with_factors: bool,
    workers: Workers,
) -> Batch:
    """`place` says where the variables' values can be read again; they are not yet centred."""
    form, count, rows = variables[0].form, len(variables), variables[0].rows
    offsets, kept = np.zeros((count, 2)), np.full(count, None)
    factors = no_factors(count, is_linear=form.code == LINEAR)
    if form.code == GAUSSIAN:
        values = padded([variable.data for variable in variables])
        summaries, nodes, counts = summarise_scalars(variables, values, for_pvalues, with_factors)
        if with_factors:
            factors = factorise(nodes, counts, summaries)
            for at in np.flatnonzero(_ROWS_A_NODE * counts < rows):
                kept[at] = nodes[at, :, : counts[at]].copy()
    else:
        if form.code == LINEAR:
            offsets[:] = [centres(variable.data) for variable in variables]
            moves = zip(variables, offsets.tolist(), strict=True)
            variables = [own._replace(data=own.data - a - b) for own, (a, b) in moves]
        summaries = np.array([summarise(own, for_pvalues, workers) for own in variables], SUMMARY)
    return Batch(form, *place, summaries, offsets, kept, factors)


def batch_of(variable: Variable, workers: Workers) -> Batch:
    """Return a batch of one Gaussian scalar, with its factor."""
    place = Cells(variable.data[None], np.ones(1)), slice(0, variable.rows), np.zeros(1, np.int64)
    return summarise_batch([variable], place, False, True, workers)


def join(batches: Sequence[Batch]) -> Batch:
    *_, columns, summaries, offsets, nodes, factors = zip(*batches, strict=True)
    return batches[0]._replace(
        columns=np.concatenate(columns),
        summaries=joined(summaries),
        centres=np.concatenate(offsets),
        nodes=np.concatenate(nodes),
        factors=Factors.join(factors),
    )
