"""The test for related rows and for covariates, from a few features of each variable.

It has a component test for the levels, and one for the whitened features. Each is tried at every
lag, and Bonferroni's factor joins them all.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..engine import costs
from ..engine.devices.device import Array
from ..engine.jit.compiler import Flags, IndexMatrix, Indices, Matrix, Vector
from ..engine.variable import MIN_ROWS
from ..inputs.groups import later_rows, split_rows
from ..null.score import Scores
from ..null.weighted import (
    ANY_LAG,
    EXCESS,
    LAG,
    LOG_P,
    NORMS,
    ROWS,
    FeatureSet,
    Places,
    fill_comparisons,
)
from ..rows.features import present_rows
from ..runtime.workers import Workers
from .alone import ONLY, Alone, in_groups
from .exact import Exact
from .pairing import Bounds, Goal, LeastKeys, Pairing, PairTest
from .weighted_bounds import bound_component

_FEW_PAIRS = 64  # which are sooner scored than bounded


class _Component(NamedTuple):
    x: FeatureSet
    y: FeatureSet
    # It applies to a pair if the `join` of its two variables' flags is true.
    x_flags: Flags
    y_flags: Flags
    join: np.ufunc = np.logical_and

    def applies(self, i: Any, j: Any) -> Any:
        return self.join(self.x_flags[i], self.y_flags[j])


class WeightedChiSquare(PairTest):
    """Under covariates its features also give the effect sizes. Otherwise the exact test does."""

    def __init__(self, pairing: Pairing) -> None:
        x, y, model = pairing.x.feature_sets, pairing.y.feature_sets, pairing.model
        assert x is not None
        assert y is not None
        self._pairing, self._model = pairing, model
        self._log_floors = x.log_least_pvalues, y.log_least_pvalues
        flags = x.are_autocorrelated, y.are_autocorrelated
        every = np.ones_like(flags[0]), np.ones_like(flags[1])
        self._components = [_Component(x.levels, y.levels, *every)]
        if model.structure:
            join = np.logical_or if model.lags else model.structure.join  # one side can blur a lag
            self._components.append(_Component(x.whitened, y.whitened, *flags, join))
        # From `bound`, as [component, x, y].
        self._least_log_pvalues: Array | None = None
        self._best_lags: Array = None

    def _log_tries(self, applying: Any, dtype: type = np.float64) -> Any:
        """Take the flags of each component."""
        return np.log(sum(applying, dtype(0)) * (2 * self._model.lags + 1))

    @functools.cached_property
    def _exact(self) -> Exact:
        return Exact(self._pairing, None)

    def bound(self, goal: Goal, workers: Workers) -> Bounds | None:
        model, device, (x, y, *flags, _) = self._model, self._pairing.device, self._components[0]
        if goal.by != "pvalue" and not model.residualiser:
            return None if model.lags else self._exact.bound(goal, workers)
        shape = len(self._components), len(flags[0]), len(flags[1])
        if shape[1] * shape[2] <= _FEW_PAIRS:
            return None
        least = self._least_log_pvalues = device.zeros(shape, np.float32)
        self._best_lags = device.zeros(shape, np.int64) if model.lags else None
        applying = [c.join(device.put(c.x_flags)[:, None], c.y_flags) for c in self._components]
        log_tries = self._log_tries(applying, np.float32)
        for at, component in reversed(list(enumerate(self._components))):
            if applying[at].any():
                bounds = bound_component(component.x, component.y, self._pairing, workers)
                least[at] = np.minimum(bounds.log_pvalue + log_tries, 0.0) * applying[at]
                if model.lags:
                    self._best_lags[at] = bounds.lags
        if goal.by == "pvalue":
            return LeastKeys(least.min(axis=0).astype(np.float64))
        each_row = bounds.statistic.astype(np.float64) / bounds.shared
        if goal.by == "phsic":
            return LeastKeys(-each_row / bounds.shared * x.totals[:, None] * y.totals)
        norms = (device.put(x.norms)[:, None] * y.norms).clip(1e-100) * bounds.share
        return LeastKeys(
            -each_row / norms * model.places.rows ** (1 if goal.by == "strength" else 2)
        )

    def score(self, i: Indices, j: Indices, workers: Workers, log_levels: Any = 0.0) -> Scores:
        model, pairs = self._model, np.column_stack([i, j])
        is_wanted = np.array([component.applies(i, j) for component in self._components])
        log_tries = self._log_tries(is_wanted)
        lags = np.full(is_wanted.shape, ANY_LAG if model.lags else 0)
        if self._least_log_pvalues is not None:
            is_wanted &= np.asarray(self._least_log_pvalues[:, i, j] <= log_levels)
        if self._best_lags is not None:
            lags = np.asarray(self._best_lags[:, i, j])
        results = np.zeros((*is_wanted.shape, 5))
        for k, at in enumerate(map(np.flatnonzero, is_wanted)):
            results[k, at] = self._compare(k, pairs[at], lags[k, at], workers)
        best = results[results[:, :, LOG_P].argmin(axis=0), np.arange(len(i))]
        log_pvalue = self.floored(i, j, best[:, LOG_P] + log_tries, workers).clip(max=0)
        lag = best[:, LAG]
        if not model.residualiser:
            phsic, strength = np.full((2, len(i)), np.nan)
            return Scores(phsic, strength, log_pvalue, np.zeros(len(i)), lag)

        levels = results[0]
        moved = np.flatnonzero((lag != levels[:, LAG]) | ~is_wanted[0])
        levels[moved] = self._compare(0, pairs[moved], lag[moved].astype(np.int64), workers)
        return self._measured(i, j, levels, log_pvalue)

    def _measured(self, i: Indices, j: Indices, levels: Matrix, log_pvalue: Vector) -> Scores:
        x, y, *_ = self._components[0]
        rows, excess, norms = levels[:, ROWS], levels[:, EXCESS], levels[:, NORMS]
        phsic = excess * (x.totals[i] * y.totals[j]) / np.square(rows.clip(1))
        strength = (excess / (norms + (norms == 0))).clip(-1, 1)
        return Scores(phsic, strength, log_pvalue, rows * (rows >= MIN_ROWS), levels[:, LAG])

    def floored(self, i: Indices, j: Indices, log_pvalues: Vector, workers: Workers) -> Vector:
        return np.asarray(
            np.max([log_pvalues, self._log_floors[0][i], self._log_floors[1][j]], axis=0)
        )

    def at_lags(
        self, i: Indices, j: Indices, scores: Scores, lags: Vector, workers: Workers
    ) -> Scores:
        if not self._model.residualiser:  # `complete` measures them
            return scores._replace(lag=lags)
        levels = self._compare(0, np.column_stack([i, j]), lags.astype(np.int64), workers)
        return self._measured(i, j, levels, scores.log_pvalue)

    def _compare(
        self, component: int, pairs: IndexMatrix, lags: Indices, workers: Workers
    ) -> Matrix:
        x, y, *_ = self._components[component]
        return compare(x, y, self._model.places, pairs, lags, workers)

    def complete(self, i: Indices, j: Indices, scores: Scores, workers: Workers) -> Scores:
        is_open, fields = np.isnan(scores.strength), np.array(scores, np.float64)
        if len(at := np.flatnonzero(is_open & (scores.lag == 0))):
            fields[:, at] = self._exact.score(i[at], j[at], workers)
        lagged = np.flatnonzero(is_open & (scores.lag != 0))

        def measure(at: int, workers: Workers) -> None:
            fields[:, at, None] = self._at_lag(i[at], j[at], int(scores.lag[at]), workers)

        list(workers.map(measure, lagged.tolist()))
        return Scores(*fields)._replace(log_pvalue=scores.log_pvalue, lag=scores.lag)

    def _at_lag(self, i: int, j: int, lag: int, workers: Workers) -> Scores:
        """Measure x against the y of `lag` rows later."""
        pairing, model = self._pairing, self._model
        assert model.groups is not None
        x, y = pairing.x.variable(i), pairing.y.variable(j)
        (has_x, has_y), (later,) = present_rows([x, y]), later_rows(model.bounds, [lag])
        groups = split_rows(
            np.where(has_x & has_y[later] & (later >= 0), model.groups.codes, np.nan)
        )
        if not len(groups.rows):
            return Scores(*np.zeros((5, 1)))
        sides = x.take(groups.rows), y.take(later[groups.rows])
        crossing = functools.partial(Alone, in_groups(*sides, groups.spans, workers))
        return Exact(pairing._replace(crossing=crossing), None).score(ONLY, ONLY, workers)


def compare(
    x: FeatureSet,
    y: FeatureSet,
    places: Places,
    pairs: IndexMatrix,
    lags: Indices,
    workers: Workers,
) -> Matrix:
    out, tries = np.empty((len(pairs), 5)), 1 + places.lags * bool((lags == ANY_LAG).any())
    workers.split(
        lambda span: fill_comparisons(x, y, places, pairs[span], lags[span], out[span]),
        len(pairs),
        costs.COMPARED_ROW * places.rows * tries,
    )
    return out
