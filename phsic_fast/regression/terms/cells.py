"""Propose the cells that categories, and numbers with few values, make together."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ...engine.jit.compiler import Indices
from ..axes import FitAxis
from ..basis import cell_sums, crossed
from .candidates import Partition, State

_TRIED, _DEPTH, _ALL_PAIRS = 2, 5, 10


class _Split(NamedTuple):
    hint: float  # standard deviations above chance
    cells: Indices
    axes: list[FitAxis]


def discrete(axes: list[FitAxis]) -> list[FitAxis]:
    axes = [axis for axis in axes if not axis.is_fitted]
    return [axis for axis in axes if axis.is_category or 3 * axis.levels <= len(axis.order)]


def cells(state: State) -> Iterator[Partition]:
    """Cross the axes one after another, each time with the one that explains the most."""
    axes, basis = discrete(state.axes), state.basis

    def split(cells: Indices, chosen: list[FitAxis], more: Iterable[FitAxis]) -> _Split:
        more = list(more)
        finer = functools.reduce(crossed, (axis.codes for axis in more), cells)
        sizes = np.bincount(finer)
        added = (len(sizes) - len(basis.sizes)) * len(state.whitened)
        squares = (np.square(cell_sums(state.whitened, finer, len(sizes))) / sizes).sum()
        fits = 0 < len(sizes) - len(basis.sizes) < 0.7 * basis.dof
        hint = (squares - added) / math.sqrt(2 * added) if fits else -math.inf
        return _Split(round(hint, 6), finer, chosen + more)

    starts: list[tuple[FitAxis, ...]] = [(axis,) for axis in axes]
    if len(axes) <= _ALL_PAIRS:
        starts += itertools.combinations(axes, 2)
    tried = [split(basis.cells, [], start) for start in starts]
    penalty = math.log(len(tried) + 1)
    splits: list[_Split] = []
    while tried and len(splits) < _DEPTH:
        best = max(tried, key=lambda entry: entry.hint)
        splits.append(best)
        rest = [axis for axis in axes if axis not in best.axes and best.hint > 0]
        tried = [split(best.cells, best.axes, [axis]) for axis in rest]
    whole = {tuple(discrete(state.columns)), tuple(a for a in state.columns if a.is_category)}
    splits += [split(basis.cells, [], every) for every in sorted(whole, key=len) if len(every) > 2]
    for entry in sorted(splits, key=lambda entry: -entry.hint)[:_TRIED]:
        if entry.hint > -1:  # the scan misses what the basis has already taken
            yield Partition(entry.cells, entry.axes, penalty)
