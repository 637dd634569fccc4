"""Gaussian-process regression of one scalar on another.

For each length scale, one small eigendecomposition gives the marginal likelihood at every noise
level, with the constant mean and the signal variance at their best values.
"""

import math
from typing import NamedTuple

import numpy as np

from ..engine.jit.compiler import Indices
from .nystrom import Array, gaussian_features

_MAX_RANK = 100
_FIRST_LENGTHS, _SHORTEST, _LONGEST = range(-2, 2), -6, 5  # powers of two
_LOG_NOISES = np.arange(-18, 14, 0.25, dtype=float)  # of the noise variance over the signal's


class Posterior(NamedTuple):
    mean: Array  # the posterior mean at each row
    nll: float  # the least negative log marginal likelihood
    dof: float  # the effective number of parameters


def regress(x: Array, y: Array, weights: Array | None = None) -> Posterior:
    """Fit y on an x of about unit spread. A row's noise variance is inverse to its weight.

    Rows of weight 0 get a prediction and take no other part.
    """
    weights = np.ones(len(x)) if weights is None else weights
    centre = float(np.average(y, weights=weights))
    levels, codes = np.unique(x, return_inverse=True)
    problem = _Problem(levels, codes, y - centre, weights)
    tried = {power: problem.solve(power) for power in _FIRST_LENGTHS}
    while True:
        best = min(tried, key=lambda power: round(tried[power].nll, 6))
        beside = [p for p in (best - 1, best + 1) if p not in tried and _SHORTEST <= p <= _LONGEST]
        if not beside:
            break
        tried[beside[0]] = problem.solve(beside[0])
    fit = tried[best]
    if _SHORTEST < best < _LONGEST:
        step = _vertex(*(tried[best + shift].nll for shift in (-1, 0, 1)))
        fit = min(fit, problem.solve(best + step), key=lambda fit: fit.nll)
    return fit._replace(mean=fit.mean[codes] + centre)


class _Problem:
    """The rows, merged by their value of x."""

    def __init__(self, levels: Array, codes: Indices, y: Array, weights: Array) -> None:
        self.levels, self.rows = levels, np.count_nonzero(weights)
        self.masses, self.sums = np.bincount(codes, weights), np.bincount(codes, weights * y)
        self.squares = max(float((weights * y * y).sum()), 1e-300)
        log_weights = np.log(weights[weights > 0]).sum()
        self.constant = self.rows * math.log(2 * math.pi * math.e) - log_weights

    def solve(self, power: float) -> Posterior:
        features = gaussian_features(self.levels / (math.sqrt(2) * 2.0**power), 1e-11, _MAX_RANK)
        weighted = features * np.sqrt(self.masses)[:, None]
        values, vectors = np.linalg.eigh(weighted.T @ weighted)
        values, mass = np.maximum(values, 0.0), self.masses.sum()
        ones, targets = (self.masses @ features) @ vectors, (self.sums @ features) @ vectors

        def profile(log_noises: Array) -> tuple[Array, Array, Array]:
            noises = np.exp(log_noises)[:, None]
            shrink = 1 / (values + noises)
            crossed = -shrink @ (ones * targets)
            mean = crossed / np.maximum(mass - shrink @ (ones * ones), 1e-14 * mass)
            left = self.squares - shrink @ (targets * targets) - mean * crossed
            left = np.maximum(left, 1e-14 * self.squares)
            twice = self.rows * np.log(left / self.rows) + np.log1p(values / noises).sum(axis=1)
            return (twice + self.constant) / 2, mean, shrink

        nlls = profile(_LOG_NOISES)[0]
        at = int(nlls.argmin())
        step = _vertex(*nlls[at - 1 : at + 2]) if 0 < at < len(nlls) - 1 else 0.0
        (nll,), (mean,), (shrink,) = profile(_LOG_NOISES[[at]] + 0.25 * step)
        fitted = mean + features @ (vectors @ (shrink * (targets - mean * ones)))
        return Posterior(fitted, float(nll), 1 + float(values @ shrink))


def _vertex(before: float, at: float, after: float) -> float:
    """Return the offset of the lowest point of the parabola through three values."""
    bend = before - 2 * at + after
    return float(np.clip((before - after) / (2 * bend), -1, 1)) if bend > 1e-6 else 0.0
