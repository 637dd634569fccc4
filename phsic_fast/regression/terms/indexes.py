"""Propose curves of a weighted sum of columns: projection pursuit (Friedman and Stuetzle 1981)."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.polynomial import chebyshev

from ...engine.jit.compiler import Matrix, Vector
from ..axes import SQUASH, derived, linear_terms, polynomials, standard
from ..basis import NEW_SHARE, Basis
from ..covariates import Covariates
from .candidates import State, TermSet, always, neg_log_p
from .gates import bands

_DEGREE, _STEPS = 7, 6
_DERIVATIVE = chebyshev.chebder(np.eye(_DEGREE + 1))[:, 1:]


def indexes(state: State, covariates: Covariates) -> Iterator[TermSet]:
    if 12 < len(covariates.columns) < covariates.rows / 100:
        # With so many rows, a column that has shown nothing does not matter.
        lines = linear_terms([a for a in covariates.columns if a in state.active], covariates.rows)
    else:
        lines = covariates.lines
    count, m = lines.shape
    if count < 2 or len(state.columns) < 2:
        return
    starts = []
    tried: list[Vector] = []
    for weights, tuned, residual in _first_weights(state, lines):
        if weights @ weights > 1e-12:
            index = weights @ lines
            curves = polynomials(np.tanh(standard(index) / SQUASH), _DEGREE)
            gains = np.square(curves @ residual).cumsum()[1:] / m
            hints = neg_log_p(gains, np.arange(len(gains)) + 1 + tuned)
            starts.append((hints.max(initial=0.0), index, residual))
    for hint, index, residual in sorted(starts, key=lambda start: -start[0])[:3]:
        if hint > 3 + state.slight / 2:
            if any(abs(standard(index) @ earlier) > 0.95 * m for earlier in tried):
                continue
            tried.append(standard(index))
            index, slopes = _refine(index, residual, lines, state.basis)
            axis = derived(index)
            # The tangents take up what a small error in the weights leaves.
            yield TermSet(
                axis.functions(12),
                always(axis),
                math.log(len(starts)),
                tuned=count - 1,
                surface=(axis,),
                tangents=slopes * lines,
                is_joint=True,
            )
            yield from bands(state, lines, index, axis.functions(12))


def _first_weights(state: State, lines: Matrix) -> Iterator[tuple[Vector, int, Vector]]:
    """Yield weights to start from, their degrees of freedom, and the residual to explain."""
    count = len(lines) - 1
    for target, residual in zip(state.targets, state.residuals, strict=True):
        # A monotone curve shows in the slopes, and a bowl in the curvature (Li 1992).
        bends, ways = np.linalg.eigh((lines * residual.clip(-4, 4)) @ lines.T)
        yield lines @ target, 0, residual
        yield ways[:, abs(bends).argmax()], 4 * count, residual
    # A curve that turns often shows in where the rows of like values lie (Li 1991; Cook 2000).
    mixture = np.linalg.eigh(state.residuals @ state.residuals.T)[1][:, -1]
    spreads = np.linalg.norm(state.targets, axis=1)
    levels = polynomials(np.tanh(standard(mixture / spreads @ state.targets) / SQUASH), 5)
    residual = standard(mixture @ state.residuals)
    yield np.linalg.svd(lines @ levels.T)[0][:, 0], count, residual
    near = lines.clip(-2.5, 2.5)
    bends = np.concatenate([(near * level.clip(-2.5, 2.5)) @ near.T for level in levels])
    yield np.linalg.eigh(bends.T @ bends)[1][:, -1], count, residual


def _refine(index: Vector, residual: Vector, lines: Matrix, basis: Basis) -> tuple[Vector, Vector]:
    """Turn the index by Gauss-Newton steps, so that a curve of it explains the most."""

    def fit(functions: Matrix) -> tuple[Vector, float]:
        gram, along = basis.beyond(functions)[0], functions @ residual
        weights = np.linalg.solve(gram + NEW_SHARE * len(index) * np.eye(len(gram)), along)
        return np.asarray(weights, np.float64), float(weights @ along)

    best, most, step = standard(index), 0.0, 0 * index
    for _ in range(_STEPS):
        index = standard(best + step)
        squashed = np.tanh(index / SQUASH)
        curves = np.ascontiguousarray(chebyshev.chebvander(squashed, _DEGREE).T, np.float64)
        weights, gain = fit(curves[1:])
        if gain < most:
            step = step / 3
            continue
        best, most = index, gain
        slopes = (_DERIVATIVE @ weights) @ curves[:-1] * (1 - squashed * squashed) / SQUASH
        weights, hoped = fit(np.concatenate([curves[1:], slopes * lines]))
        if hoped - gain < (len(lines) + 0.02 * gain) * (basis.dof - hoped) / basis.dof / 2:
            break
        step = weights[_DEGREE:] @ lines
    return best, slopes
