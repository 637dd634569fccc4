"""Turn a threshold on a ranking into the sum of squared products that each pair of a tile needs."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ..engine.devices.device import Array
from ..engine.features.overlap import overlaps
from ..engine.jit.compiler import Vector
from ..engine.products.bounds import Ceilings, Known
from ..engine.products.staircase import Spectra
from ..engine.routes.route import Tile
from ..engine.summaries import GroupSummaries, joined
from ..null import bounds
from ..null.class_bounds import needed_by_classes
from ..null.missing_bounds import PairMoments
from ..runtime.workers import Workers
from .pairing import Bounds, Goal, Threshold

_ROUNDING = 1e-6  # of strength, by which a threshold is loosened
_FAR = -60.0  # log p, beyond which the null's skewness need not be bounded


class Limits(ABC):
    """What is known of a tile's pairs before their statistics, as matrices or what broadcasts.

    A statistic Σ <A₀, B₀>/n is at most `inflation`·Σ <A, B> − `identity`, where the second sum has
    the weights of `spectra`. Its unit is the product of the `pooled_norms`.
    """

    rows: Any
    norms: Any  # the statistic at a strength of 1
    identity: Any
    inflation: Any = 1.0
    are_exact: bool  # or else `norms` and `chance` are lower bounds

    def __init__(self, tiles: list[Tile]) -> None:
        self._tiles, self.device = tiles, tiles[0].device
        sides = ([tile[side].summaries for tile in tiles] for side in (0, 1))  # type: ignore[union-attr]
        self._summaries = [joined(side).reshape(len(tiles), -1) for side in sides]
        self.pooled_norms = list(map(_pooled_norms, self._summaries))
        # Their product turns a statistic into the user's units.
        self.units = [side["unit"][0] * _pooled_norms(side) for side in self._summaries]
        roots = np.sqrt([[tile.x.rows] for tile in tiles])
        # With these, a pair that shares all of its rows has sums on the scale of its strength.
        self._weights = [
            roots / summaries["rows"].clip(1) / norms
            for summaries, norms in zip(self._summaries, self.pooled_norms, strict=True)
        ]

    def spectra(self) -> list[tuple[Spectra, Spectra]]:
        groups = []
        for tile, *weights in zip(self._tiles, *self._weights, strict=True):
            x = Spectra.of(tile.x, weights[0], not self.are_exact)
            groups.append(
                (x, x if tile.is_symmetric else Spectra.of(tile.y, weights[1], not self.are_exact))
            )
        return groups

    def to_sums(self, statistics: Any) -> Any:
        sums = statistics + self.identity
        return sums if self.are_exact else sums / self.inflation

    @abstractmethod
    def chance(self) -> Array:
        """Return the statistic at a PHSIC of 0."""

    @abstractmethod
    def needed(self, log_levels: Any) -> Array:
        """Bound from below the statistic at which each pair's p reaches a level."""


class CompleteLimits(Limits):
    norms, are_exact = 1.0, True

    def __init__(self, tiles: list[Tile]) -> None:
        super().__init__(tiles)
        self.rows = sum(tile.x.rows for tile in tiles)
        for summaries, norms in zip(self._summaries, self.pooled_norms, strict=True):
            summaries["norm"] /= norms
            summaries["trace"] /= norms
        self.identity = self._traces(1)

    def _traces(self, power: int) -> Any:
        """Return Σ tr A·tr B/(n(n − 1)ᵖ), a little low."""
        x, y = self._summaries
        left = x["trace"] / (x["rows"] * (x["rows"] - 1) ** power) * (1 - _ROUNDING)
        left, right = (side.clip(0, 1e15).astype(np.float32) for side in (left, y["trace"]))
        left = self.device.put(left).T
        return left * right if len(right) == 1 else left @ right

    def chance(self) -> Array:
        return self._traces(2)

    def needed(self, log_levels: Any) -> Array:
        terms = bounds.null_terms(*self._summaries)
        if self.device.runs_kernels:
            return bounds.needed_statistics(*terms, log_levels)
        return needed_by_classes(*terms, log_levels, self.device)


class MissingLimits(Limits):
    are_exact = False

    def __init__(self, tiles: list[Tile], goal: Goal, workers: Workers) -> None:
        super().__init__(tiles)
        is_far = goal.by != "pvalue" or bool(np.max(goal.threshold) < _FAR)
        device, shape = self.device, (tiles[0].x.size, tiles[0].y.size)
        self._moments = PairMoments(shape, is_far, device)
        x_norms, y_norms = self.pooled_norms
        for tile, x_weights, y_weights in zip(tiles, *self._weights, strict=True):
            xs = overlaps(tile.x, x_norms, tile.y, device, workers)
            ys = xs if tile.is_symmetric else overlaps(tile.y, y_norms, tile.x, device, workers)
            self._moments.add_group(xs, ys, x_weights * x_norms, y_weights * y_norms)
        moments = self._moments.records
        self.rows, self.identity = moments["rows"], moments["identity"].copy()
        self.inflation, self.shifts = moments["inflation"].clip(1e-30), np.sqrt(moments["shift"])
        self.norms = np.sqrt(moments["x_norm"] * moments["y_norm"]).clip(1e-30)

    def chance(self) -> Array:
        return self._moments.records["chance"]

    def needed(self, log_levels: Any) -> Array:
        return self._moments.needed_statistics(log_levels)


def _pooled_norms(summaries: GroupSummaries) -> Vector:
    """Return numbers whose product for x and y is the statistic at a strength of 1."""
    norms = np.sqrt((np.square(summaries["norm"]) / summaries["rows"].clip(1)).sum(axis=0))
    return np.where(norms > 0, norms, 1.0)


class StatisticBounds(Bounds):
    """Bounds from those on the statistic."""

    def __init__(
        self, ceilings: Ceilings | Known, limits: Limits, goal: Goal, pair_seconds: float
    ) -> None:
        self._ceilings, self._limits, self._goal = ceilings, limits, goal
        self._pair_seconds = pair_seconds
        self._last: tuple[Threshold, Array] | None = None

    def reaches(self, threshold: Threshold) -> Array:
        return self._ceilings.upper >= self._needed_sums(threshold)

    def tighten(self, is_open: Array, threshold: Threshold, workers: Workers) -> None:
        needed = self._needed_sums(threshold) if np.min(threshold) < math.inf else None
        self._ceilings.tighten(is_open, needed, self._pair_seconds, workers)

    def promise(self, threshold: Threshold) -> Array:
        """Guess each pair's strength beyond what it needs."""
        limits, (by, _, monotone) = self._limits, self._goal
        is_set = not np.ndim(threshold) and threshold < math.inf
        needed = self._needed_sums(threshold) if is_set else limits.to_sums(0.0)
        with np.errstate(all="ignore"):  # where a pair shares nothing
            promise = self._ceilings.sums - np.where(needed > -np.inf, needed, 0)
            promise *= limits.inflation / limits.norms
            if monotone is not None and not is_set:
                promise -= np.nan_to_num(monotone, nan=2.0)
            is_by_evidence = by in ("pvalue", "nonmonotone") and not limits.are_exact
            return promise * limits.rows if is_by_evidence else promise

    def _needed_sums(self, threshold: Threshold) -> Array:
        if self._last is None or not np.array_equal(self._last[0], threshold):
            is_low = np.greater_equal(threshold, 0 if self._goal.by == "pvalue" else math.inf)
            needed: Any = -np.inf  # which any pair reaches
            if not is_low.all():
                with np.errstate(over="ignore"):
                    needed = self._limits.to_sums(self._needed(np.where(is_low, -1.0, threshold)))
                needed = np.where(is_low, -np.inf, needed) if is_low.any() else needed
            needed = self._limits.device.put(needed)
            self._last = threshold, np.broadcast_to(needed, self._ceilings.sums.shape)
        return self._last[1]

    def _needed(self, threshold: Any) -> Any:
        """Return the statistic below which a pair's key cannot reach a finite threshold."""
        limits, (by, _, monotone) = self._limits, self._goal
        if by == "pvalue":
            return limits.needed(threshold * (1 - 1e-9))
        if by == "phsic":
            with np.errstate(all="ignore"):  # Linear units may be out of range
                units = limits.device.put(limits.units[0])[:, None] * limits.units[1]
                excess = threshold * limits.rows / units
            excess = np.where(np.isnan(excess), np.inf, excess)
            return limits.chance() - excess - _ROUNDING * limits.norms
        strength = -threshold - _ROUNDING
        if monotone is not None:
            strength = (
                np.nan_to_num(monotone, nan=np.inf)
                + strength / np.maximum(limits.rows, 1)
                - _ROUNDING
            )
        # A pair whose norms are only bounded may yet be constant, with a strength of 0.
        return np.where(limits.are_exact | (strength > 0), strength * limits.norms, -np.inf)
