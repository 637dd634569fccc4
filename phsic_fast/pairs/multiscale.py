"""A pair's test at the kernels' own bandwidths, and at finer scales."""

import math
from typing import Any

import numpy as np

from ..engine.devices.device import Array
from ..engine.jit.compiler import Flags, IndexMatrix, Indices, Matrix, Vector
from ..engine.ranks import midranks, row_dots, unit_rows
from ..null.score import Null, Scores
from ..null.weighted import LOG_P, FeatureSet
from ..rows.feature_sets import fine_features
from ..runtime.workers import Workers, spans
from .fine import Columns, Looks, Ranked, numbers_and_levels, numbers_of
from .pairing import Bounds, Goal, Operand, Pairing, PairTest, Threshold
from .weighted import WeightedChiSquare, compare

_LOG_TWO, _UNDER_LOG_TWO = math.log(2), 0.69  # the second is safe from rounding
_LEADING_SHARE = 0.3  # of a variable's largest feature, from which one is looked at
_OWN_SHARE = 0.6  # the correlation of a column with what covariates leave of it
_SLIGHT_BIAS = 1.0  # standard errors of a correlation
_CONFIRMED_CELLS = 1 << 15  # whose fine features are made at once


def check_multiscale(value: Any) -> None:
    if not (isinstance(value, bool | np.bool_) or (isinstance(value, str) and value == "auto")):
        raise ValueError(f'multiscale must be True, False or "auto", got {value!r}')


class FineScales:
    """The best of all looks along x at y, and along y at x, with its Bonferroni factor."""

    _lags, log_cap = 0, math.log(0.01)  # a larger p is no finding

    def __init__(self, pairing: Pairing, kernel: PairTest, null: Null) -> None:
        self._pairing, self._kernel, self._null = pairing, kernel, null
        if null.resamples:  # which may be too few to reach the cap
            self.log_cap = 0.0
        self._least: tuple[Matrix, IndexMatrix] | None = None

    def _read(self, side: Operand, chosen: Indices) -> tuple[Columns, Columns]:
        return numbers_and_levels(side.variables(chosen))

    def _ranked(self, side: Operand, workers: Workers) -> Ranked:
        def make() -> Ranked:
            return Ranked.of(lambda at: self._read(side, at), side.size, side.rows, workers)

        ranked: Ranked = side.remembered(type(self).__name__, make)
        return ranked

    def _look(self, x: Ranked, y: Ranked, workers: Workers) -> tuple[Looks, Looks]:
        bounds = self._pairing.model.bounds_of(self._pairing.x.rows)
        along_x = Looks.along(x, y, bounds, self._lags, workers)
        return along_x, along_x if x is y else Looks.along(y, x, bounds, self._lags, workers)

    def least(self, workers: Workers) -> tuple[Matrix, IndexMatrix]:
        """Return [x, y] a lower bound on log p, and the number of looks."""
        if self._least is None:
            x = self._ranked(self._pairing.x, workers)
            y = x if self._pairing.is_symmetric else self._ranked(self._pairing.y, workers)
            self._sides, self._looks = (x, y), self._look(x, y, workers)
            tries = (x.tries(y) + y.tries(x).T) * (2 * self._lags + 1)
            self._least = _better(*self._looks) + np.log(tries.clip(1)), tries
        return self._least

    def log_pvalues(
        self, i: Indices, j: Indices, levels: Vector, workers: Workers
    ) -> tuple[Vector, Vector]:
        """Also return their lags. A log p that is not under its level may be too high."""
        (out, lags), levels = np.zeros((2, len(i))), np.minimum(levels, self.log_cap)
        if len(at := np.flatnonzero(self.least(workers)[0][i, j] < levels)):
            out[at], lags[at] = self._confirm(i[at], j[at], workers)
            at = at[out[at] < levels[at]]
            out[at] = self._kernel.floored(i[at], j[at], out[at], workers)
        return np.where(out < self.log_cap, out, 0.0), lags

    def _confirm(self, i: Indices, j: Indices, workers: Workers) -> tuple[Vector, Any]:
        def under(orders: IndexMatrix) -> Vector:
            def read(chosen: Indices) -> tuple[Columns, Columns]:
                return numbers_and_levels([whole.take(order) for order in orders[chosen]])

            moved = Ranked.of(read, len(orders), x.rows, workers)
            return np.asarray(_better(*self._look(self._sides[0], moved, workers))[0])

        x, y, _, model, *_ = self._pairing
        log_pvalues = self.least(workers)[0][i, j]
        if self._null.resamples:  # only a single test, on complete rows, has such a null
            (whole,) = y.variables(j)
            log_pvalues[:] = self._null.resampled(under, model.bounds_of(x.rows))
        return log_pvalues, 0


class AdjustedFineScales(FineScales):
    """For covariates and related rows, where the looks only propose a pair.

    They take what the model leaves as exchangeable, so the adjusted test of the best must agree.
    """

    def __init__(self, pairing: Pairing, kernel: PairTest, null: Null) -> None:
        super().__init__(pairing, kernel, null)
        self._lags, self.log_cap = pairing.model.lags, math.log(0.001)  # to confirm is dear

    def _features(self, side: Operand) -> FeatureSet:
        sets = side.feature_sets
        assert sets is not None
        return sets.whitened if self._pairing.model.structure else sets.levels

    def _read(self, side: Operand, chosen: Indices) -> tuple[Columns, Columns]:
        features, model = self._features(side), self._pairing.model
        is_row = model.spaced(np.ones((1, side.rows), bool))[0]

        def leading(at: int) -> Matrix:
            own = np.arange(*features.ranges[at])
            own = own[features.sizes[own] >= _LEADING_SHARE * features.sizes[own].max(initial=0)]
            return np.where(features.present[at], features.features[own], np.nan)[:, is_row]

        levels = Columns.of([leading(at).astype(np.float64) for at in chosen])
        numbers = numbers_of(side.variables(chosen))
        if model.residualiser and len(values := numbers.values):
            # The error of a fit would blur a wave. But a column that is mostly the covariates' own
            # would show any fine pattern of theirs that the fit has missed.
            noises = model.residualiser.noises(values)
            ranks = (unit_rows(midranks(part)) for part in (values, noises))
            is_own = row_dots(*ranks) > _OWN_SHARE
            is_fitted = _are_well_fitted(side, chosen)[numbers.owners]
            values = np.where(is_own[:, None], values, noises)
            numbers = Columns(values[is_fitted], numbers.owners[is_fitted])
        return numbers, levels

    def _confirm(self, i: Indices, j: Indices, workers: Workers) -> tuple[Vector, Any]:
        (least, tries), (along_x, along_y) = self.least(workers), self._looks
        is_along_x = along_x.log_pvalues[i, j] <= along_y.log_pvalues[j, i]
        out, lags = np.zeros((2, len(i)))
        for way, (own, other) in enumerate([(i, j), (j, i)]):
            at = np.flatnonzero(is_along_x != way)
            axes, shifts = (field[own[at], other[at]] for field in self._looks[way][1:])
            out[at] = self._compare(way, axes, other[at], shifts.astype(np.int64), workers)
            lags[at] = -shifts if way else shifts
        return np.maximum(out + np.log(tries[i, j]), least[i, j]), lags

    def _compare(
        self, way: int, axes: Indices, partners: Indices, lags: Indices, workers: Workers
    ) -> Vector:
        """Fine features take much room, so they are made only for the axes that were proposed."""
        side, model, out = self._sides[way], self._pairing.model, np.empty(len(axes))
        operands = self._pairing.x, self._pairing.y
        sets, others = operands[way].feature_sets, self._features(operands[1 - way])
        assert sets is not None
        used, places = np.unique(axes, return_inverse=True)

        def fill(span: slice, workers: Workers) -> None:
            flags = sets.are_autocorrelated[side.axis_owners[used[span]]]
            features = fine_features(side.axes.take(used[span]), flags, model)
            at = np.flatnonzero((span.start <= places) & (places < span.stop))
            pairs = np.column_stack([places[at] - span.start, partners[at]])
            out[at] = compare(features, others, model.places, pairs, lags[at], workers)[:, LOG_P]

        list(workers.map(fill, spans(len(used), max(_CONFIRMED_CELLS // model.places.rows, 1))))
        return out


def _are_well_fitted(side: Operand, chosen: Indices) -> Flags:
    """A fine scale of a column would show the signal that a fit has missed, past its correction."""
    assert side.feature_sets is not None
    levels = side.feature_sets.levels
    shares = [np.square(levels.biases[slice(*levels.ranges[at])]).sum() for at in chosen]
    return np.asarray(np.array(shares) * math.sqrt(side.rows) < _SLIGHT_BIAS)


def _better(along_x: Looks, along_y: Looks) -> Matrix:
    return np.asarray(np.minimum(along_x.log_pvalues, along_y.log_pvalues.T))


def fine_scales(pairing: Pairing, kernel: PairTest, null: Null) -> FineScales:
    kind = AdjustedFineScales if isinstance(kernel, WeightedChiSquare) else FineScales
    return kind(pairing, kernel, null)


class Multiscale(PairTest):
    """A pair takes the better of the fine scales and the `kernel` test, which gives its figures.

    The fine scales get half of any level, but never more than their cap. So a small p-value is
    doubled, and a large one raised by that cap, unless the pair has no finer scale to look at.
    """

    def __init__(self, pairing: Pairing, kernel: PairTest, null: Null) -> None:
        self._device, self._kernel = pairing.device, kernel
        self._fine = fine_scales(pairing, kernel, null)

    def bound(self, goal: Goal, workers: Workers) -> Bounds | None:
        if goal.by != "pvalue":
            return self._kernel.bound(goal, workers)
        least, tries = self._fine.least(workers)
        below = min(self._fine.log_cap + _LOG_TWO, 0.0) if tries.all() else -math.inf
        bounds = self._kernel.bound(
            goal._replace(threshold=_halved(goal.threshold, below)), workers
        )
        return bounds and _AtAnyScale(bounds, below, self._device.put(least + _UNDER_LOG_TWO))

    def score(self, i: Indices, j: Indices, workers: Workers, log_levels: Any = 0.0) -> Scores:
        scores = self._kernel.score(i, j, workers, log_levels)
        levels = np.minimum(scores.log_pvalue, np.asarray(log_levels).clip(max=0) - _UNDER_LOG_TWO)
        fine, lags = self._fine.log_pvalues(i, j, levels, workers)
        is_finer = fine < levels
        if (is_finer & (lags != scores.lag)).any():
            lags = np.where(is_finer, lags, scores.lag)
            scores = self._kernel.at_lags(i, j, scores, lags, workers)
        least = np.where(is_finer, fine, scores.log_pvalue)
        raised = np.logaddexp(least, np.minimum(least, self._fine.log_cap))
        least = np.where(self._fine.least(workers)[1][i, j] > 0, raised, least)
        return scores._replace(log_pvalue=np.minimum(least, 0.0))

    def complete(self, i: Indices, j: Indices, scores: Scores, workers: Workers) -> Scores:
        return self._kernel.complete(i, j, scores, workers)


def _halved(threshold: Threshold, below: float) -> Threshold:
    """Return the kernel's threshold, if all p-values are doubled `below` a level."""
    return threshold - _UNDER_LOG_TWO * (threshold < below)


class _AtAnyScale(Bounds):
    def __init__(self, kernel: Bounds, below: float, fine_keys: Array) -> None:
        self._kernel, self._below, self._fine_keys = kernel, below, fine_keys

    def reaches(self, threshold: Threshold) -> Array:
        return self._kernel.reaches(_halved(threshold, self._below)) | (
            self._fine_keys <= threshold
        )

    def promise(self, threshold: Threshold) -> Array:
        return self._kernel.promise(_halved(threshold, self._below))

    def tighten(self, is_open: Array, threshold: Threshold, workers: Workers) -> None:
        self._kernel.tighten(is_open, _halved(threshold, self._below), workers)
