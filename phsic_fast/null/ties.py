"""A p-value cannot be under the chance of the table that two variables' ties form (Fisher 1935).

Tables that a kernel cannot tell from it count too: those in which equally common labels change
places, or a symmetric number is reversed.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..engine.jit.compiler import (
    Flags,
    IndexMatrix,
    Indices,
    Matrix,
    Vector,
    elementwise,
    helper,
    kernel,
)
from ..engine.jit.scalars import select
from ..engine.jit.simd import to_bits
from ..engine.ranks import midranks
from ..engine.summaries import GroupSummaries, Summaries
from ..engine.ties import tie_labels
from ..engine.variable import Variable, padded
from ..kernels import NARROWEST, is_delta
from ..runtime.workers import Workers, spans
from .score import Sample

_LABEL_CELLS = 1 << 21  # fetched at once


class _Labels(NamedTuple):
    """Some variables in one group."""

    values: Matrix  # padded with NaN
    are_nominal: Flags
    are_scalar: Flags  # or else only the equality of their values means anything

    @classmethod
    def of(cls, variables: list[Variable], workers: Workers) -> "_Labels":
        return cls(
            padded([tie_labels(variable, workers) for variable in variables]),
            np.array(list(map(is_delta, variables))),
            np.array([variable.data.ndim == 1 for variable in variables]),
        )

    def take(self, chosen: Indices) -> "_Labels":
        return _Labels(self.values[chosen], self.are_nominal[chosen], self.are_scalar[chosen])


def raise_to_table_chances(
    sample: Sample, chosen: Indices, tails: Vector, workers: Workers
) -> None:
    rows = int(sample.summaries["rows"].max(axis=1).sum())
    are_many = sample.summaries.shape[1] * rows > _LABEL_CELLS
    for span in spans(len(chosen), max(_LABEL_CELLS // rows, 1) if are_many else len(chosen)):
        part = chosen[span]
        places, local = np.unique(sample.pairs[part], return_inverse=True)
        pairs, summaries = local.reshape(-1, 2), sample.summaries.take(places, axis=1)
        groups = [_Labels.of(sample.variables(g, places), workers) for g in range(len(summaries))]
        chances = np.zeros(len(part))
        for labels, own in zip(groups, summaries, strict=True):
            _add_log_table_chance(labels.values, own, pairs, chances)
        varies = summaries["norm"][:, pairs].min(axis=2) > 0
        most = (_log_most_symmetries(summaries)[:, pairs].max(axis=2) * varies).sum(axis=0)
        is_open = chances + most > tails[part]
        for labels, is_tested in zip(groups, varies, strict=True):
            if len(at := np.flatnonzero(is_open & is_tested)):
                chances[at] += _log_equal_tables(labels, pairs[at])
        tails[part] = np.clip(chances, tails[part], 0.0)


@elementwise
def _log_most_symmetries(summary: Any) -> Any:
    levels = select(summary["nodes"] > 0, summary["nodes"], summary["rows"])
    return select(summary["scale"] >= NARROWEST, levels * np.log(levels + 1), math.log(2))


def _log_equal_tables(labels: _Labels, pairs: IndexMatrix) -> Vector:
    """Count the tables that the symmetries of one variable make, with the other or its reverse."""
    used, rows = np.unique(pairs), labels.values.shape[1]
    has_some, out = np.zeros(len(labels.values), bool), np.zeros(len(pairs))
    has_some[used] = _images(labels.take(used), np.arange(rows, dtype=np.float64)[None])[0] > 1e-9
    reverses = labels.values.copy()
    for k in np.flatnonzero(has_some):
        is_present = reverses[k] == reverses[k]
        levels, codes = np.unique(reverses[k, is_present], return_inverse=True)
        if len(levels) == 2 or not labels.are_nominal[k]:
            reverses[k, is_present] = levels[::-1][codes]
    for own, other in (pairs.T, pairs.T[::-1]):
        chosen = np.flatnonzero(has_some[own])
        for at in (chosen[span] for span in spans(len(chosen), max(_LABEL_CELLS // rows, 1))):
            x = labels.take(own[at])
            log_counts, marks = _images(x, labels.values[other[at]])
            if has_some[other[at]].any():
                log_counts += math.log(2) * (marks != _images(x, reverses[other[at]])[1])
            out[at] = np.maximum(out[at], log_counts)
    return out


def _images(x: _Labels, y: Matrix) -> tuple[Vector, Any]:
    """Count, as a log, the tables that the symmetries of each x make from its table with y.

    Also return a hash that is the same for all of them.
    """
    order = np.argsort(x.values, axis=1)
    values, marks = (
        np.take_along_axis(side, order, axis=1)
        for side in (x.values, _hashes((y + 0.0).view(np.uint64)))
    )
    owners, at = np.nonzero(values == values)
    values, marks = values[owners, at], marks[owners, at]
    starts = np.flatnonzero((at == 0) | (values != np.roll(values, 1)))
    # From here on there is an item for each level. Equal rows of a table have equal `marks`.
    sizes, marks = np.diff(starts, append=len(values)), np.add.reduceat(marks, starts)
    owners, values, levels = owners[starts], values[starts], np.bincount(owners[starts])
    swaps = _log_orderings(owners, sizes) - _log_orderings(owners, marks)

    last = levels.cumsum()[owners] - 1
    first = last + 1 - levels[owners]
    mirror, low, high = first + last - np.arange(len(owners)), values[first], values[last]
    is_off = abs((values - low) - (high - values[mirror])) > 1e-9 * (high - low)
    is_symmetric = np.bincount(owners, is_off | (sizes != sizes[mirror])) == 0
    reverses = x.are_scalar & is_symmetric & (np.bincount(owners, marks != marks[mirror]) > 0)
    are_labels, places = x.are_nominal | (levels == 2), (mirror - first).astype(np.uint64)
    in_any_order, forwards, backwards = (
        np.add.reduceat(_hashes(keys), levels.cumsum() - levels)
        for keys in (marks, marks + places, marks[mirror] + places)
    )
    return (
        np.where(are_labels, swaps, math.log(2) * reverses),
        np.where(are_labels, in_any_order, np.minimum(forwards, backwards)),
    )


def log_least_pvalues(labels: Matrix, cells: Indices) -> Vector:
    """Return the log chance of one pairing within cells, or of its reverse. NaN is missing."""
    ranks, starts = midranks(labels), cells * labels.shape[1]
    keys = np.sort([starts + ranks, starts + 0 * ranks])
    ties, every = _log_places(keys[..., 1:] != keys[..., :-1]).sum(axis=-1)
    return np.asarray(np.minimum(math.log(2) + ties - every, 0.0))


def _log_orderings(owners: Indices, keys: Any) -> Vector:
    """Return for each owner log Πk!, over its sets of k equal keys. `owners` are in order."""
    keys = keys[np.lexsort((keys, owners))]
    logs = _log_places((keys[1:] != keys[:-1]) | (owners[1:] != owners[:-1]))
    return np.asarray(np.bincount(owners[1:], logs, owners[-1] + 1), np.float64)


def _log_places(starts_a_run: Any) -> Any:
    """Take all items but the first. Over a run of k, the logs of their places add up to log k!."""
    places = np.arange(1, starts_a_run.shape[-1] + 1)
    return np.log1p(places - np.maximum.accumulate(places * starts_a_run, axis=-1))


def _hashes(bits: Any) -> Any:
    bits = bits + np.uint64(1)
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits = (bits ^ bits >> np.uint64(31)) * np.uint64(factor)
    return bits


@helper
def log_table_ceiling(summaries: GroupSummaries, x: int, y: int) -> float:
    total = 0.0
    for group in range(len(summaries)):
        a, b = summaries[group, x], summaries[group, y]
        if a.norm > 0 and b.norm > 0:
            most = max(_log_most_symmetries(a), _log_most_symmetries(b))
            total += min(most + a.log_ties + b.log_ties - math.lgamma(a.rows + 1), 0.0)
    return total


@kernel
def _add_log_table_chance(
    labels: Matrix, summaries: Summaries, pairs: IndexMatrix, out: Vector
) -> None:
    """Add log(Πaᵢ!·Πbⱼ! / (m!·Πnᵢⱼ!)) for pairs of rows of `labels`."""
    bits = 4
    while 1 << bits < 1.5 * labels.shape[1]:
        bits += 1
    slots = np.zeros(1 << bits, np.int64)  # a count in the high half, a row in the low half
    for k in range(len(pairs)):
        a, b = summaries[pairs[k, 0]], summaries[pairs[k, 1]]
        if a.norm == 0 or b.norm == 0:
            continue
        out[k] += a.log_ties + b.log_ties - math.lgamma(a.rows + 1)
        if a.log_ties == 0 or b.log_ties == 0:
            continue
        x, y = labels[pairs[k, 0]], labels[pairs[k, 1]]
        for row in range(int(a.rows)):
            mixed = to_bits(x[row] + 0.0) * np.uint64(0x9E3779B97F4A7C15)  # −0 + 0 is +0
            mixed = (mixed ^ mixed >> np.uint64(32)) + to_bits(y[row] + 0.0)
            mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
            slot = np.int64(mixed >> np.uint64(64 - bits))
            while slots[slot]:
                seen = slots[slot] & 0xFFFFFFFF
                if x[seen] == x[row] and y[seen] == y[row]:
                    break
                slot = (slot + 1) & (slots.size - 1)
            slots[slot] = (slots[slot] or row) + (1 << 32)
        joint = 0.0
        for at in range(slots.size):
            if slots[at] >> 32 > 1:
                joint += math.lgamma((slots[at] >> 32) + 1.0)
            slots[at] = 0
        out[k] -= joint
