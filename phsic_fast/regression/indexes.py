"""Offer curves of a weighted sum of columns: projection pursuit (Friedman and Stuetzle 1981)."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.polynomial import chebyshev

from ..engine.compiler import Matrix, Vector
from .axes import SQUASH, derived, linear_terms, polynomials, standard
from .basis import Basis
from .covariates import Covariates
from .offers import Block, State, always, surprise

_DEGREE, _STEPS = 7, 6
_DERIVATIVE = chebyshev.chebder(np.eye(_DEGREE + 1))[:, 1:]


def indexes(state: State, covariates: Covariates) -> Iterator[Block]:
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
    for target, residual in zip(state.targets, state.residuals, strict=True):
        # A monotone curve shows in the slopes, and a bowl in the curvature (Li 1992).
        bends, ways = np.linalg.eigh((lines * residual.clip(-4, 4)) @ lines.T)
        for weights, tuned in ((lines @ target, 0), (ways[:, abs(bends).argmax()], count - 1)):
            if weights @ weights > 1e-12:
                index = weights @ lines
                curves = polynomials(np.tanh(standard(index) / SQUASH), 5)
                gains = np.square(curves @ residual).cumsum()[1:] / m
                hints = surprise(gains, np.arange(len(gains)) + 1 + 4 * tuned)
                starts.append((hints.max(initial=0.0), index, residual))
    for hint, index, residual in sorted(starts, key=lambda start: -start[0])[:3]:
        if hint > 3 + state.slight / 2:
            if any(abs(standard(index) @ earlier) > 0.95 * m for earlier in tried):
                continue
            tried.append(standard(index))
            index, slopes = _refine(index, residual, lines, state.basis)
            axis = derived(index)
            # The tangents take up what a small error in the weights leaves.
            yield Block(
                axis.functions(12),
                always(axis),
                math.log(len(starts)),
                tuned=count - 1,
                surface=(axis,),
                escorts=slopes * lines,
                is_joint=True,
            )


def _refine(index: Vector, residual: Vector, lines: Matrix, basis: Basis) -> tuple[Vector, Vector]:
    """Turn the index by Gauss-Newton steps, so that a curve of it explains the most."""

    def fit(functions: Matrix) -> tuple[Vector, float]:
        gram, along = basis.beyond(functions)[0], functions @ residual
        weights = np.linalg.solve(gram + 1e-9 * len(index) * np.eye(len(gram)), along)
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
        if hoped - gain < (len(lines) + 0.02 * gain) * (basis.freedom - hoped) / basis.freedom / 2:
            break
        step = weights[_DEGREE:] @ lines
    return best, slopes
