"""Scalars of one form on the same rows, summarised once for all the pairs that they are in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..runtime.workers import Workers
from ..sources.columns import Dense
from .columns import ScaledColumns, Scalings
from .costs import TYPICAL_NODES
from .features.maps import EXACT, Accuracy, FeatureMaps, fit_maps
from .jit.compiler import Indices, Matrix
from .scalar.gaussian import MEASURES, SCALES, PackedNodes, Scalars, Summarised, summarise_scalars
from .summaries import SUMMARY, Summaries, joined
from .summarise import summarise
from .variable import GAUSSIAN, LINEAR, Form, Variable, centres


class Shape(NamedTuple):
    """What the cost of a route depends on, for one side."""

    form: Form
    columns: int = 1  # of each variable
    size: int = 1  # in variables
    features: int | None = None  # of them all, if each has its own
    nodes: float = TYPICAL_NODES  # of a Gaussian scalar, on average; long tails have more
    tolerance: float = EXACT.tolerance  # of those features


class Batch(NamedTuple):
    """Each field from `columns` on has an item for each variable.

    A variable with missing values is summarised on the rows that it has: for pruning if it is
    Gaussian, and otherwise only for its bandwidth.
    """

    form: Form
    source: ScaledColumns
    span: slice  # of the rows
    accuracy: Accuracy
    columns: Indices
    summaries: Summaries
    centres: Matrix  # subtracted in turn, under the Linear kernel
    maps: FeatureMaps
    packed: PackedNodes

    @property
    def rows(self) -> int:
        return int(self.span.stop - self.span.start)

    @property
    def size(self) -> int:
        return len(self.columns)

    @property
    def shape(self) -> Shape:
        features = int(self.maps.ranks.sum()) if self.maps.are_accurate.all() else None
        nodes = float(self.summaries["nodes"].mean())
        return Shape(self.form, 1, self.size, features, nodes, self.accuracy.tolerance)

    @property
    def has_features(self) -> bool:
        return self.form.code == GAUSSIAN and self.maps.eigenvalues.shape[1] > 0

    def take(self, chosen: Any) -> "Batch":
        fields = self.columns[chosen], self.summaries[chosen], self.centres[chosen]
        packed = PackedNodes(self.packed.nodes, self.packed.starts[chosen])
        return Batch(*self[:4], *fields, self.maps.take(chosen), packed)

    def read(self, rows: slice | None = None) -> Matrix:
        part = range(self.span.start, self.span.stop)[rows or slice(None)]
        values = self.source.read(self.columns, slice(part.start, part.stop))
        for centre in self.centres.T if self.form.code == LINEAR else ():
            values -= centre[:, None]
        return values

    def variables(self) -> list[Variable]:
        fields = self.read(), self.summaries["scale"].tolist(), self.summaries["unit"].tolist()
        return [Variable(self.form, v, s, False, unit) for v, s, unit in zip(*fields, strict=True)]


def summarise_batch(
    form: Form,
    scalars: Scalars,
    place: tuple[ScaledColumns, slice, Indices],
    for_pvalues: bool,
    accuracy: Accuracy | None,
    workers: Workers,
) -> Batch:
    """`place` says where the values can be read again. With no `accuracy` there are no features."""
    (source, span, columns), count = place, len(scalars.values)
    offsets, maps = np.zeros((count, 2)), FeatureMaps.none(count)
    packed = PackedNodes(np.empty((3, 0)), np.zeros(count, np.int64))
    units = source.scalings.units[columns]
    if form.code == GAUSSIAN:
        summarised = summarise_scalars(scalars, MEASURES + for_pvalues)
        summaries, packed = summarised.summaries, PackedNodes.of(summarised)
        maps = fit_maps(summarised, accuracy) if accuracy else maps
    elif np.isnan(scalars.values).any():
        summaries = summarise_scalars(scalars, SCALES).summaries
        summaries["unit"] = units
    else:
        if form.code == LINEAR:
            offsets[:] = np.transpose(centres(scalars.values.T))
        values = scalars.values - offsets[:, :1] - offsets[:, 1:]
        fields = zip(values, *(field.tolist() for field in (*scalars[1:], units)), strict=True)
        variables = (Variable(form, *field) for field in fields)
        summaries = np.array([summarise(one, for_pvalues, workers) for one in variables], SUMMARY)
        if form.code == LINEAR:
            maps, accuracy = FeatureMaps.linear(summaries), EXACT
    return Batch(form, source, span, accuracy or EXACT, columns, summaries, offsets, maps, packed)


def batch_of(
    variables: list[Variable], workers: Workers, accuracy: Accuracy | None = EXACT
) -> Batch:
    """Return a batch of some scalars that belong to no table."""
    scalars, count = Scalars.of(variables), len(variables)
    units = np.array([variable.unit for variable in variables])
    source = ScaledColumns(Dense(scalars.values), Scalings(np.ones(count), *scalars[1:], units))
    place = source, slice(0, variables[0].rows), np.arange(count)
    return summarise_batch(variables[0].form, scalars, place, False, accuracy, workers)


def join(batches: Sequence[Batch]) -> Batch:
    *_, columns, summaries, offsets, maps, packed = zip(*batches, strict=True)
    fields = np.concatenate(columns), joined(summaries), np.concatenate(offsets)
    return Batch(*batches[0][:4], *fields, FeatureMaps.join(maps), PackedNodes.join(packed))


def with_nodes(batches: Sequence[Batch]) -> Summarised:
    """Return the summaries and nodes of Gaussian batches, one after another."""
    summaries = joined([batch.summaries for batch in batches])
    counts = summaries["nodes"].astype(np.int64)
    nodes = [batch.packed.unpack(max(counts.max(), 1)) for batch in batches]
    return Summarised(summaries, np.concatenate(nodes), counts)
