"""Propose functions that are not smooth: steps, rules, periods, and narrow bins."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import fft

from ...engine.jit.compiler import Indices, Matrix, Vector
from ..axes import FitAxis, derived, standard
from ..loops.splits import find_jumps
from .candidates import Candidate, Partition, State, TermSet, always, neg_log_p, squares_for

_MAX_JUMPS = 20
_FEWEST_CYCLES = 3  # polynomials serve fewer
_DENSE_BINS = 200


def steps(state: State) -> Iterator[TermSet]:
    axes, m = _ordered(state), state.whitened.shape[1]
    # Wider windows would take any slope for a step.
    widths = 2 ** np.arange(2, int(math.log2(min(m / 4, 3 * math.sqrt(m)))), 1 + (m > 20_000))
    for axis in axes:
        penalty, places = math.log(len(axes) * axis.levels), np.empty(2 * _MAX_JUMPS, np.int64)
        level = penalty + state.slight / 3
        heights = np.array([squares_for(part * level, len(state.whitened)) for part in (0.9, 0.4)])
        if count := find_jumps(state.whitened, axis.order, axis.rises, heights, widths, places):
            yield _steps_at(axis, np.unique(axis.codes[axis.order[places[:count]]]), penalty)


def _steps_at(axis: FitAxis, limits: Indices, penalty: float) -> TermSet:
    def segments(taken: Indices) -> list[FitAxis]:
        codes = np.searchsorted(np.sort(limits[taken]), axis.codes, side="right")
        return [axis, FitAxis(codes.astype(float), is_category=True)] if np.ptp(codes) else [axis]

    return TermSet((axis.codes >= limits[:, None]).astype(float), segments, penalty, loose=True)


def corners(state: State, pairs: list[tuple[FitAxis, ...]]) -> Iterator[TermSet]:
    """Propose rules for axes that interact: past a limit on one, the other's effect changes."""
    for pair in pairs:
        if not any(axis.is_fitted for axis in pair) and not all(a.levels == 2 for a in pair):
            yield _corner(pair[0], pair[1], state)


def _corner(a: FitAxis, b: FitAxis, state: State) -> TermSet:
    def best_step(axis: FitAxis, carrier: Vector) -> Vector:
        if axis.is_category:
            return axis.line
        running = np.take(state.whitened * carrier, axis.order, axis=1).cumsum(axis=1)
        shares = np.arange(1, len(carrier)) / len(carrier)
        gains = np.square(running[:, :-1] - shares * running[:, -1:]).sum(axis=0)
        place = 1 + (axis.rises[1:] * (1e-9 + gains / (shares * (1 - shares)))).argmax()
        return standard((axis.codes >= axis.codes[axis.order[place]]).astype(float))

    switch_a, switch_b = best_step(a, b.line), best_step(b, a.line)
    step_a = best_step(a, switch_b)
    step_b = best_step(b, step_a)
    steps = [switch_a, switch_b, step_a, step_b]
    functions = np.array([*steps, switch_a * b.line, switch_b * a.line, step_a * step_b])

    def used(taken: Indices) -> list[FitAxis]:
        behind = [[0], [1], [2], [3], [0], [1], [2, 3]]
        places = sorted({place for k in taken for place in behind[k]})
        cuts = [steps[place] for place in places if not (a, b)[place % 2].is_category]
        return [a, b, *(FitAxis(cut, is_category=True) for cut in cuts)]

    penalty = math.log(len(state.axes) ** 2 * len(a.order))
    return TermSet(functions, used, penalty, loose=True, is_joint=True)


def _ordered(state: State) -> list[FitAxis]:
    return [a for a in state.axes if not (a.is_category or a.is_fitted) and a.levels > 3]


def bins(state: State) -> Iterator[Candidate]:
    """Propose narrow bins of an axis, for a signal that no other function follows."""
    axes, m = _ordered(state), state.whitened.shape[1]
    widths = 2 ** np.arange(3, int(math.log2(m)) - 3)
    if not len(widths):
        return
    for axis in axes:
        running = np.take(state.whitened, axis.order, axis=1).cumsum(axis=1)
        squares = [np.square(np.diff(running[:, ::width])).sum() / width for width in widths]
        hints = neg_log_p(np.array(squares), len(running) * ((m - 1) // widths))
        penalty = math.log(len(axes) * len(widths))
        if hints.max() > 0.5 * penalty:
            # Narrower bins than prediction would choose leave less for two targets to share.
            codes = axis.bins(widths[hints.argmax()] // 2)
            yield Partition(codes, [axis], penalty)
            if len(state.basis.sizes) > 1 and 0 < codes.max() < _DENSE_BINS:
                functions = 1.0 * (codes == np.arange(codes.max())[:, None])
                yield TermSet(functions, always(axis), penalty)


def periods(state: State) -> Iterator[TermSet]:
    """Propose the strongest wave along each column, and its phase as a new axis."""
    axes = [axis for axis in state.columns if not axis.is_category and axis.levels > 16]
    for axis in axes:
        m = len(axis.order)
        # Evenly spaced values are times, whose periods may be as short as two steps.
        reach = 4 if axis.is_grid else min(4, (2**16 if len(axes) < 4 else 2**13) / axis.levels)
        size = fft.next_fast_len(max(int(reach * axis.levels), 4096 if len(axes) < 4 else 0), True)
        low, high = axis.values[axis.order[[m // 100, -1 - m // 100]]]
        if not high > low:
            continue
        positions = (axis.values - low) / (2 * (high - low))  # half of the grid is padding
        places = np.rint(np.fmod(positions, 1.0) * size).astype(np.int64) % size
        grid = np.array([np.bincount(places, row, size) for row in state.whitened], np.float32)
        threads = state.basis.workers.threads if size > 10**5 else 1
        spectrum = fft.rfft(grid, workers=threads)[:, 2 * _FEWEST_CYCLES :]
        powers = (np.square(spectrum.real) + np.square(spectrum.imag)).sum(axis=0) * (2 / m)
        penalty = math.log(len(axes) * size / 4)
        peak = int(powers.argmax())  # at the very start, it is the edge of a smooth signal
        if peak and neg_log_p(powers[peak], 2 * len(grid)) > penalty - 1 + state.slight:
            cycles = _sharpen(peak + 2.0 * _FEWEST_CYCLES, positions, state.whitened)
            angles = 2 * math.pi * cycles * positions
            waves = np.array([np.cos(angles), np.sin(angles)])
            # The shift keeps evenly spaced rows off the edge, where the phase wraps round.
            phase = derived(np.fmod(cycles * (positions - positions.min()) + 0.0137, 1.0))
            # The last two absorb a small error in the period.
            functions = np.concatenate([waves, waves * axis.values])
            yield TermSet(functions, always(phase, axis), penalty)


def _sharpen(cycles: float, positions: Vector, targets: Matrix) -> float:
    """Climb to the top of a peak of the periodogram, by Newton's method."""
    angles = 2 * math.pi * (positions - positions.mean())
    moments = np.array([np.ones(len(angles)), angles, angles * angles]).T
    for _ in range(4):
        value, slope, bend = ((targets * np.exp(1j * cycles * angles)) @ moments).T
        rise = -(value.conj() * slope).imag.sum()
        fall = (value.conj() * bend).real.sum() - np.square(abs(slope)).sum()
        step = float(np.clip(rise / fall, -0.5, 0.5)) if fall > 0 else 0.0
        cycles += step
        if abs(step) < 0.02:
            break
    return cycles
