"""Propose the nodes of a regression tree: rules on several columns, which may cover few rows."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...engine.jit.compiler import Flags, Indices, Matrix
from ..axes import FitAxis
from ..loops.splits import improve_splits
from .candidates import State, TermSet, squares_for

_DEPTH, _ROOTS = 4, 6
_MANY_ROWS = 5000  # beyond which a column that has shown nothing does not matter


class _Rule(NamedTuple):
    rows: Flags
    axes: list[FitAxis]


def trees(state: State, is_first: bool, had_rules: bool) -> Iterator[TermSet]:
    """Grow a tree on the residuals, and at times on the targets, whose rules no fit has blurred."""
    columns, m = state.columns, state.whitened.shape[1]
    active = [axis for axis in state.active if axis in columns]
    if m > _MANY_ROWS:
        columns = active
    if len(columns) < 2:
        return
    penalty = math.log(len(columns) * m)
    least = squares_for(0.6 * penalty + state.slight, len(state.whitened))
    rules = _grow(state.whitened, columns, columns, least)
    if is_first or had_rules:
        noises = np.einsum("ti,ti->t", state.targets, state.residuals) / state.basis.dof
        targets = state.targets / noises[:, None]
        # A greedy tree often starts on the wrong column, so real rules get a try from each.
        starts = [[axis] for axis in active[: _ROOTS if m < _MANY_ROWS else 2]]
        for roots in starts if had_rules else [columns]:
            rules += _grow(targets, roots, columns, least)
    if rules:
        rules = list({rule.rows.tobytes(): rule for rule in rules}.values())

        def used(taken: Indices) -> list[FitAxis]:
            return list(dict.fromkeys(axis for k in taken for axis in rules[k].axes))

        functions = np.array([rule.rows for rule in rules], np.float64)
        penalty *= 0.7 if had_rules else 1.0
        yield TermSet(functions, used, penalty, loose=True, is_tree=True, is_joint=True)


def _grow(
    targets: Matrix, roots: list[FitAxis], columns: list[FitAxis], least: float
) -> list[_Rule]:
    """Return the nodes of a tree that starts on one of `roots`, if some split gains `least`."""
    by_row, nodes = np.array(targets.T, order="C"), np.zeros(targets.shape[1], np.int64)
    paths: list[list[FitAxis]] = [[]]  # the columns that lead to each leaf
    rules, most = [], 0.0
    for choices in [roots] + [columns] * (_DEPTH - 1):
        gains, (places, winners) = np.zeros(len(paths)), np.zeros((2, len(paths)), np.int64)
        for at, axis in enumerate(choices):
            before = gains.copy()
            improve_splits(by_row, axis.order, axis.rises, nodes, gains, places)
            winners[gains > before] = at
        splits, most = np.flatnonzero(gains > 0.4 * least), max(most, gains.max())
        if not len(splits):
            break
        for node in splits:
            axis, inside = choices[winners[node]], nodes == node
            is_past = np.zeros(len(nodes), bool)
            is_past[axis.order[places[node] :]] = True
            paths[node] = [*paths[node], axis]
            rules += [_Rule(inside & is_past, paths[node]), _Rule(inside & ~is_past, paths[node])]
            nodes[inside & is_past] = len(paths)
            paths.append(paths[node])
    return rules if most > least else []
