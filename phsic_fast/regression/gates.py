"""Offer two regimes, each with its own slopes, that meet at a slanting edge.

It is a mixture of two linear experts (Jacobs, Jordan, Nowlan and Hinton 1991), fitted by least
squares. A tree would need many steps to follow such an edge, and a polynomial cannot jump.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..engine.compiler import Matrix, Vector
from .axes import Axis, standard
from .basis import Basis
from .offers import Block, State, always, surprise

_MAX_LINES = 16
_STEPS = 25
_FIRST_SHARPNESS = 3.0  # log odds for each standard deviation
_LEAST_SHARPNESS = 8.0  # of an edge that smooth functions do not serve
_REACH = 4.0  # standard deviations; a far row must not set the slopes


class _Gate(NamedTuple):
    gain: float
    odds: Vector  # the log odds of the second regime, in each row
    jumps: Matrix  # [target, row]: what that regime adds


def gates(state: State, lines: Matrix) -> Iterator[Block]:
    count, m = lines.shape
    if not 2 <= count <= min(_MAX_LINES, state.basis.freedom // 12):
        return
    terms = np.vstack([np.ones(m), lines])
    starts = [_fit(_FIRST_SHARPNESS * edge, terms, state) for edge in _edges(state, lines)]
    freedom = len(state.whitened) * len(terms)
    for start in sorted(starts, key=lambda gate: -round(gate.gain, 6))[:2]:
        if surprise(start.gain, freedom + count) < 5 + state.slight:
            return
        gate = _sharpen(start, terms, state)
        side = gate.odds > 0
        if gate.odds.std() > _LEAST_SHARPNESS and 2 * count < side.sum() < m - 2 * count:
            shares = expit(gate.odds)
            yield Block(
                shares * terms,
                always(Axis(side.astype(float), is_category=True)),
                math.log(m),
                tuned=2 * count,
                escorts=_tangents(gate, terms)[0],
                is_joint=True,
            )


def _edges(state: State, lines: Matrix) -> Iterator[Vector]:
    """A gate times a slope curves upward along their sum, and downward along their difference."""
    signal = np.linalg.svd(state.targets @ state.whitened.T)[2][0] @ state.whitened
    near = lines.clip(-_REACH, _REACH)
    bends, ways = np.linalg.eigh((near * signal.clip(-4, 4)) @ near.T)
    down, up = (ways[:, [0, -1]] * np.sqrt(abs(bends[[0, -1]]))).T @ lines
    for edge in (up + down, up - down):
        if edge.std() > 1e-9:
            yield standard(edge)


def _explained(functions: Matrix, basis: Basis, residuals: Matrix) -> tuple[Matrix, Matrix]:
    return basis.beyond(functions)[0], functions @ residuals.T


def _fit(odds: Vector, terms: Matrix, state: State) -> _Gate:
    gram, along = _explained(expit(odds) * terms, state.basis, state.whitened)
    slopes = np.linalg.solve(gram + 1e-6 * len(odds) * np.eye(len(gram)), along)
    return _Gate(float((slopes * along).sum()), odds, slopes.T @ terms)


def _tangents(gate: _Gate, terms: Matrix) -> tuple[Matrix, Vector]:
    """Return how the leading mixture of the fits moves with the edge, and that mixture."""
    shares = expit(gate.odds)
    moves = gate.jumps * shares * (1 - shares)
    mixture = np.linalg.eigh(moves @ moves.T)[1][:, -1]
    return mixture @ moves * terms, mixture


def _sharpen(gate: _Gate, terms: Matrix, state: State) -> _Gate:
    """Turn, shift and steepen the edge by Gauss-Newton steps."""
    for _ in range(_STEPS):
        tangents, mixture = _tangents(gate, terms)
        functions = np.concatenate([expit(gate.odds) * terms, tangents])
        gram, along = _explained(functions, state.basis, mixture @ state.whitened)
        step = np.linalg.solve(gram + np.diag(1e-4 * gram.diagonal() + 1e-9), along)
        move = step[len(terms) :] @ terms
        move *= min(1.0, gate.odds.std() / (move.std() + 1e-9))
        tries = (_fit(gate.odds + share * move, terms, state) for share in (1.0, 0.3, 0.1))
        better = next((tried for tried in tries if tried.gain > gate.gain), gate)
        gate, rise = better, better.gain - gate.gain
        if rise < 0.5 * (1 - gate.gain / state.whitened.size):
            break
    return gate
