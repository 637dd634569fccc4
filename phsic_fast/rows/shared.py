"""What many residuals share, and how much of that may be signal that their regression missed."""

import math

import numpy as np

from ..engine.jit.compiler import Matrix
from ..regression.bias import Edges, bias_share
from ..regression.search import Regression

_COMPONENTS = 8
_SLIGHT_SHARE = 0.01


def shared_components(residuals: Matrix, dof: int) -> Matrix:
    """Return the leading mixtures of residuals of length 1, as far as chance does not explain."""
    span = np.random.default_rng(0).normal(size=(len(residuals), 3 * _COMPONENTS))
    for _ in range(2):  # subspace iteration (Halko, Martinsson and Tropp 2011)
        span = np.linalg.qr(residuals @ (residuals.T @ span))[0]
    projected = span.T @ residuals
    sizes, rotation = np.linalg.eigh(projected @ projected.T)
    is_shared = sizes > (1 + math.sqrt(len(residuals) / dof)) ** 2
    return np.asarray((span @ rotation[:, is_shared]).T[::-1][:_COMPONENTS])


class Misfit:
    """`directions` are shared components, each with the share that may be bias as its square."""

    def __init__(self, regression: Regression) -> None:
        self._regression = regression
        self.directions = self._seen = np.empty((0, regression.covariates.rows))

    def look_at(self, targets: Matrix, residuals: Matrix) -> None:
        regression = self._regression
        scales = 1 / np.linalg.norm(residuals, axis=1, keepdims=True).clip(1e-150)
        residuals, taken = residuals * scales, (targets * scales) @ regression.added_directions.T
        residuals -= residuals @ self._seen.T @ self._seen
        edges = None
        for mixture in shared_components(residuals, regression.basis.dof):
            # Two halves of the columns share the component, but none of their noise.
            halves = np.zeros((2, len(mixture)))
            order = np.argsort(-abs(mixture))
            halves[np.arange(len(order)) % 2, order] = mixture[order]
            first, second = sides = halves @ residuals
            if first @ second <= 0:
                continue
            edges = edges or (Edges(regression) if regression.rules else None)
            share = bias_share(sides, halves @ taken, np.ones(len(first)), regression, edges)
            if share > _SLIGHT_SHARE:
                length = np.linalg.norm(first + second)
                unit = (first + second) / length
                share = min(share, 1.0) * 4 * (first @ second) / length**2
                self._seen = np.vstack([self._seen, unit])
                self.directions = np.vstack([self.directions, math.sqrt(share) * unit])
