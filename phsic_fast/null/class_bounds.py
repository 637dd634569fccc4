"""The statistic that each pair needs, where no kernel can visit the pairs one by one.

The columns of a wide tile fall into a few classes with nearly the same null. Intervals hold the
moments of all pairs of two classes, so one bound serves them all.
"""

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from ..engine.devices.device import Array, Device
from ..engine.jit.compiler import Indices, Stack
from ..engine.jit.scalars import Fields
from ..runtime.workers import spans
from .bounds import LARGEST, STARTS, Levels
from .missing_bounds import needed_within

_MOMENTS = [slice(*ends) for ends in itertools.pairwise([*STARTS, LARGEST + 1])]
# By how much each moment may vary in a class. Those that matter least may vary most.
_SPREADS = (0.002, 0.005, 1.0, 1.0, 0.002, 0.25, 0.002)
_STRIPS, _FEW_PAIRS = 8, 1 << 20  # a pair of a strip takes about 200 bytes


class _Classes(NamedTuple):
    codes: Indices  # of each variable
    middles: Stack  # of their terms, as [group, term, class]
    radii: Stack

    @classmethod
    def of(cls, terms: Stack, keys: Indices) -> "_Classes":
        codes = np.unique(keys, return_inverse=True)[1]
        order = np.argsort(codes)
        starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
        low, high = (end.reduceat(terms[..., order], starts, 2) for end in (np.minimum, np.maximum))
        return cls(codes, (low + high) / 2, (high - low) / 2)


def needed_by_classes(x_terms: Stack, y_terms: Stack, log_levels: Any, device: Device) -> Array:
    """Bound `bounds.needed_statistics` from below, and closely."""
    x, y = (
        # Where each pair has a level of its own, each variable is a class.
        _Classes.of(own, np.arange(own.shape[2]) if np.ndim(log_levels) else _keys(own, other))
        for own, other in ((x_terms, y_terms), (y_terms, x_terms))
    )
    height, width = x.middles.shape[2], y.middles.shape[2]
    levels, out = Levels.of(log_levels, width).on(device), device.zeros((height, width), np.float32)
    xs = device.put(np.stack([x.middles, abs(x.middles), x.radii]))
    ys = device.put(np.stack([y.middles, y.radii, abs(y.middles) + y.radii]))
    for down in spans(height, max(-(-height // _STRIPS), _FEW_PAIRS // width)):
        evidence = levels.evidences[down if np.ndim(log_levels) else slice(1)]
        out[down] = _needed(xs[..., down], ys, levels, evidence)
    return out.take(x.codes, 0).take(y.codes, 1)


def _keys(terms: Stack, partners: Stack) -> Indices:
    """Variables share a key if no term differs by enough to matter. A clash only loosens."""
    typical, sizes = abs(terms).mean(axis=2, keepdims=True), abs(partners)
    steps = np.empty(typical.shape)
    for moment, spread in zip(_MOMENTS, _SPREADS, strict=True):
        totals = (typical[:, moment] * sizes[:, moment]).sum(axis=(0, 1)).clip(1e-300)
        steps[:, moment] = spread / (sizes[:, moment] / totals).mean(2, keepdims=True).clip(1e-300)
    cells = np.rint(terms / steps).astype(np.int64).reshape(-1, terms.shape[2])
    return np.asarray(np.random.default_rng(0).integers(1 << 40, size=len(cells)) @ cells)


def _needed(xs: Array, ys: Array, levels: Levels, evidence: Array) -> Array:
    """Along the first axis, the first product is a middle, and the others add up to its radius."""

    def ends(moment: slice) -> tuple[Array, Array]:
        x, y = (side[:, :, moment].reshape(3, -1, side.shape[3]) for side in (xs, ys))
        middle, radius = x[0].T @ y[0], x[1].T @ y[1] + x[2].T @ y[2]
        return middle - radius, middle + radius

    variance, third, floor, surplus, squares, mean = map(ends, _MOMENTS[:-1])
    leading = zip(
        xs[0, :, LARGEST] - xs[2, :, LARGEST], ys[0, :, LARGEST] - ys[1, :, LARGEST], strict=True
    )
    pair = Fields(
        least_variance=variance[0],
        most_variance=variance[1],
        least_third=third[0],
        most_third=third[1],
        largest=functools.reduce(np.maximum, (x[:, None] * y for x, y in leading)),
        mean=mean[1],
        squares=squares[1],
        deficit=squares[1] - variance[0],
        surplus=surplus[0],
    )
    needed = needed_within(pair, levels, evidence) * (1 - 1e-5)
    return np.where(variance[1] > floor[0], needed, math.inf)
