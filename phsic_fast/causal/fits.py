"""Fit an effect to its supposed cause: as a curve plus noise, and with noise of varying size."""

from typing import NamedTuple

import numpy as np

from ..engine.jit.compiler import Indices
from ..regression.gaussian_process import regress
from ..regression.nystrom import Array
from ..runtime.blas import one_blas_thread
from .samples import tamed, untied

_LEAST_SIZE, _MOST_RATIO = 1e-6, 5.0  # of a residual; and of it to its expected size
_LEAST_NOISE = 0.003  # of the effect's deviation


class Noise(NamedTuple):
    """What a model leaves, beside its cause, in the order of the rows."""

    cause: Array
    values: Array


class Fit(NamedTuple):
    """One direction, with the rows in the order of the cause."""

    cause: Array
    effect: Array
    residual: Array  # of the curve with noise of one size
    mean: Array  # and with noise whose typical size at each row is `spread`
    spread: Array
    dofs: tuple[float, float]  # the effective parameters of each of those two models
    places: Indices  # where each of the given rows is

    @property
    def noise(self) -> Array:
        return (self.effect - self.mean) / self.spread

    def noises(self) -> list[Noise]:
        """Return what the curve leaves, and what it leaves with noise of varying size."""
        # With no noise, only the fit's own tiny errors would be left, and those follow the cause.
        floor = _LEAST_NOISE * np.random.default_rng(0).normal(size=len(self.cause))
        left = self.residual + floor, self.noise
        return [Noise(self.cause[self.places], values[self.places]) for values in left]


@one_blas_thread()
def fit_both_ways(x: Array, y: Array) -> tuple[Fit, Fit]:
    a, b = _prepared(x, y)
    return _fit(a, b, x), _fit(b, a, y)


def fit_one_way(cause: Array, effect: Array) -> Fit:
    return _fit(*_prepared(cause, effect), cause)


def _prepared(x: Array, y: Array) -> tuple[Array, Array]:
    return tamed(untied(x, y)), tamed(untied(y, x))


def _fit(cause: Array, effect: Array, tied: Array) -> Fit:
    """`tied` is the cause as it was, before its ties were spread out."""
    order = np.lexsort((effect, cause))
    cause, effect = cause[order], effect[order]
    # The effect knows nothing of that spreading, which would only blur a set dose or a whole day.
    _, codes, counts = np.unique(tied[order], return_inverse=True, return_counts=True)
    levels = (np.bincount(codes, cause) / counts)[codes]
    curve = regress(levels, effect)
    sizes = _sizes(effect - curve.mean)
    rough = regress(levels, sizes).mean
    # A second round weighs the rows by their noise, or else quiet stretches would be fitted badly.
    location = regress(levels, effect, _weights(rough, 0.1 * sizes.mean()))
    left = effect - location.mean
    # One step of Fisher scoring for the log of the size, which follows it over a wide range.
    rough = np.maximum(rough, 0.04 * _sizes(left).mean())
    scale = regress(levels, np.log(rough) + (abs(left) / rough).clip(max=_MOST_RATIO) - 1)
    spread, dofs = np.exp(scale.mean), (curve.dof, location.dof + scale.dof)
    return Fit(cause, effect, effect - curve.mean, location.mean, spread, dofs, np.argsort(order))


def _sizes(residual: Array) -> Array:
    sizes = abs(residual)
    return sizes.clip(_LEAST_SIZE, max(float(np.quantile(sizes, 0.98)), _LEAST_SIZE))


def _weights(spread: Array, least: float) -> Array:
    spread = np.maximum(spread, least)
    return np.asarray(np.square(spread.mean() / spread))
