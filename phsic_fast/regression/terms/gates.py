"""Propose regimes that meet at slanting edges: two with their own slopes, or several flat bands.

They are mixtures of experts (Jacobs, Jordan, Nowlan and Hinton 1991), fitted by least squares. A
tree would need many steps to follow such an edge, and a polynomial cannot jump.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ...engine.jit.compiler import Flags, Matrix, Vector
from ..axes import FitAxis, derived, standard
from .candidates import State, TermSet, always, neg_log_p

_MAX_LINES = 16
_MAX_EDGES = 8
_PLACES = np.linspace(0.03, 0.97, 24)  # the quantiles of an index at which an edge may start
_LIMITS = np.linspace(0.05, 0.95, 13)  # and those of a column, for a switch
_STEPS = 25
_FIRST_SHARPNESS = 3.0  # log odds for each standard deviation
_LEAST_SHARPNESS = 8.0  # of an edge that smooth functions do not serve
_NEAR_ROWS, _SURE = 4, 3.0  # in doubt, for each parameter of an edge; and the log odds beyond doubt
_SWITCHED, _DEGREE, _SCANNED_ROWS = 6, 7, 2000  # columns, and the functions of each
_PRICE, _CLEAR_SWITCH = 3.0, 35.0  # of χ²: for a function at each limit, and for all of them
_REACH = 4.0  # standard deviations; a far row must not set the slopes


class _Gate(NamedTuple):
    gain: float
    odds: Matrix  # [edge, row]: the log odds of lying past each of some parallel edges
    terms: Matrix  # the functions whose coefficients change at an edge
    jumps: Matrix  # [target, edge, row]: what lying past the edge adds


def gates(state: State, lines: Matrix) -> Iterator[TermSet]:
    count, m = lines.shape
    if not 2 <= count <= min(_MAX_LINES, state.basis.dof // 12):
        return
    terms = np.vstack([np.ones(m), lines])
    starts = [_fit(_FIRST_SHARPNESS * edge[None], terms, state) for edge in _edges(state, lines)]
    dof = len(state.whitened) * len(terms)
    for start in sorted(starts, key=lambda gate: -round(gate.gain, 6))[:2]:
        if neg_log_p(start.gain, dof + count) < 5 + state.slight:
            return
        gate = _sharpen(start, lines, state)
        if gate.odds.std() > _LEAST_SHARPNESS and 2 * count < (gate.odds > 0).sum() < m - 2 * count:
            yield _as_terms(gate, lines)


def bands(state: State, lines: Matrix, index: Vector, curve: Matrix) -> Iterator[TermSet]:
    """Propose steps along a standardised `index`, if they fit about as well as its `curve`."""
    if len(lines) > min(_MAX_LINES, state.basis.dof // 12):
        return
    odds = _LEAST_SHARPNESS * (index - np.unique(np.quantile(index, _PLACES))[:, None])
    steps = state.basis.extension(expit(odds), state.whitened, best_first=True)
    gains = steps.gains.sum(axis=1)[:_MAX_EDGES]
    count = int(np.argmax((gains - 4 * len(state.whitened)).cumsum())) + 1
    smooth = state.basis.extension(curve, state.whitened).gains.sum(axis=1)
    if not len(gains) or gains[:count].sum() < 0.85 * smooth[: count + 1].sum():
        return
    start = _fit(odds[steps.order[:count]], np.ones((1, len(index))), state)
    gate = _sharpen(start, lines, state)
    if _is_sharp(gate):
        yield _as_terms(gate, lines)


def switches(state: State, lines: Matrix, least: float) -> Iterator[TermSet]:
    """Propose one or two limits on a column, between which others have their own curves."""
    axes = [axis for axis in dict.fromkeys(state.active + state.columns) if axis in state.columns]
    axes = [axis for axis in axes if not axis.is_category][:_SWITCHED]
    if len(axes) < 2 or len(lines) > min(_MAX_LINES, state.basis.dof // 12):
        return
    rows = slice(None, None, math.ceil(lines.shape[1] / _SCANNED_ROWS))
    curves = [axis.functions(_DEGREE) for axis in axes]
    weighted = np.concatenate([own[:, rows] for own in curves]) * state.leading_signal()[0][rows]
    owners = np.repeat(np.arange(len(axes)), [len(own) for own in curves])
    scans = [
        _limits(axis.values[rows], weighted * (owners != at)[:, None])
        for at, axis in enumerate(axes)
    ]
    at = int(np.argmax([round(gains.clip(0).sum(), 6) for _, gains in scans]))
    limits, gains = scans[at]
    if gains.clip(0).sum() < _CLEAR_SWITCH + 2 * least / rows.step:
        return
    terms: list[Matrix] = [np.ones((1, lines.shape[1]))]
    for owner, own in enumerate(curves):
        terms.append(own[: np.append(0, gains[owners == owner].cumsum()).argmax()])
    # One more edge, before every row, gives the first regime its curves too.
    odds = _LEAST_SHARPNESS * (axes[at].values - np.append(limits, -1e6)[:, None])
    if 4 * len(odds) * sum(map(len, terms)) < state.basis.dof:
        gate = _sharpen(_fit(odds, np.concatenate(terms), state), lines, state)
        if _is_sharp(gate):
            yield _as_terms(gate, lines)


def _is_sharp(gate: _Gate) -> bool:
    """Sharpening may also have moved every edge past the last row."""
    return bool(gate.odds[0].std() > 2 * _LEAST_SHARPNESS and np.ptp((gate.odds > 0).sum(axis=0)))


def _limits(values: Vector, weighted: Matrix) -> tuple[Vector, Vector]:
    """Return where the means of `weighted` change most, and each one's gain less its price."""
    limits = np.unique(np.sort(values)[(_LIMITS * len(values)).astype(int)])
    are_below = 1.0 * (values <= np.append(limits, np.inf)[:, None])
    sums, sizes = are_below @ weighted.T, are_below.sum(axis=1)
    # A second limit at the very end stands for none.
    first, second = np.triu_indices(len(sizes), 1)
    gains = np.square(sums[first]) / sizes[first, None] - np.square(sums[-1]) / sizes[-1]
    for low, high in ((first, second), (second, 0 * second - 1)):
        gains += np.square(sums[high] - sums[low]) / (sizes[high] - sizes[low]).clip(1)[:, None]
    gains -= _PRICE * (1 + (second < len(limits)))[:, None]
    best = gains.clip(0).sum(axis=1).round(6).argmax()
    return limits[[at for at in (first[best], second[best]) if at < len(limits)]], gains[best]


def _as_terms(gate: _Gate, lines: Matrix) -> TermSet:
    return TermSet(
        _functions(gate.odds, gate.terms),
        always(FitAxis((gate.odds > 0).sum(axis=0).astype(float), is_category=True)),
        math.log(lines.shape[1]),
        tuned=2 * len(lines) + len(gate.odds) - 1,
        tangents=_tangents(gate, lines)[0],
        across=derived(gate.odds[0]),
        near_edges=len(gate.terms) == 1 or _are_near_edges(gate.odds, len(lines) + 1),
        is_joint=True,
    )


def _are_near_edges(odds: Matrix, parameters: int) -> Flags:
    """Away from its edges a regime has slopes, which are no jumps."""
    distances, share = abs(odds), min(_NEAR_ROWS * parameters / odds.shape[1], 1.0)
    reaches = np.quantile(distances, share, axis=1, keepdims=True)
    return np.asarray((distances <= reaches.clip(_SURE)).any(axis=0))


def _edges(state: State, lines: Matrix) -> Iterator[Vector]:
    """A gate times a slope curves upward along their sum, and downward along their difference."""
    near, (signal, _) = lines.clip(-_REACH, _REACH), state.leading_signal()
    bends, ways = np.linalg.eigh((near * signal.clip(-4, 4)) @ near.T)
    down, up = (ways[:, [0, -1]] * np.sqrt(abs(bends[[0, -1]]))).T @ lines
    for edge in (up + down, up - down):
        if edge.std() > 1e-9:
            yield standard(edge)


def _functions(odds: Matrix, terms: Matrix) -> Matrix:
    return np.asarray((expit(odds)[:, None] * terms).reshape(-1, odds.shape[1]))


def _fit(odds: Matrix, terms: Matrix, state: State) -> _Gate:
    functions = _functions(odds, terms)
    gram, along = state.basis.beyond(functions)[0], functions @ state.whitened.T
    slopes = np.linalg.solve(gram + 1e-6 * odds.shape[1] * np.eye(len(gram)), along)
    jumps = slopes.T.reshape(-1, len(odds), len(terms)) @ terms
    return _Gate(float((slopes * along).sum()), odds, terms, jumps)


def _tangents(gate: _Gate, lines: Matrix) -> tuple[Matrix, Vector]:
    """Return how the fits' leading mixture moves as edges shift or all turn, and that mixture."""
    shares = expit(gate.odds)
    moves = gate.jumps * shares * (1 - shares)
    flat = moves.reshape(len(moves), -1)
    mixture = np.linalg.eigh(flat @ flat.T)[1][:, -1]
    shifts = (mixture @ flat).reshape(shares.shape)
    return np.concatenate([shifts, shifts.sum(axis=0) * lines]), mixture


def _sharpen(gate: _Gate, lines: Matrix, state: State) -> _Gate:
    """Turn, shift and steepen the edges by Gauss-Newton steps."""
    edges = len(gate.odds)
    for _ in range(_STEPS):
        tangents, mixture = _tangents(gate, lines)
        functions = np.concatenate([tangents, _functions(gate.odds, gate.terms)])
        gram, along = state.basis.beyond(functions)[0], functions @ (mixture @ state.whitened)
        step = np.linalg.solve(gram + np.diag(1e-4 * gram.diagonal() + 1e-9), along)
        turn = step[edges : len(tangents)] @ lines
        sharpness = gate.odds[0].std()
        move = step[:edges, None].clip(-sharpness, sharpness) + turn
        move *= min(1.0, sharpness / (turn.std() + 1e-9))
        tries = (_fit(gate.odds + share * move, gate.terms, state) for share in (1.0, 0.3, 0.1))
        better = next((tried for tried in tries if tried.gain > gate.gain), gate)
        gate, rise = better, better.gain - gate.gain
        if rise < 0.5 * (1 - gate.gain / state.whitened.size):
            break
    return gate
