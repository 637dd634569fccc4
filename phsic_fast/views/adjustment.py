"""Make the views of variables, for a time order, for covariates, or for both."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..engine import costs
from ..engine.jit.compiler import Flags, Indices, Matrix, Stack, Vector
from ..engine.variable import LINEAR, Variable
from ..kernels import is_delta
from ..null.score import NARROWING
from ..null.views import MAX_FEATURES, Places, View
from .features import (
    centred,
    columns_of,
    leading_features,
    present_rows,
    raw_features,
    with_columns,
)
from .innovations import changed_labels, innovations, without_step_effects
from .memory import has_memory
from .seasons import log_peak_pvalues
from .timeline import Timeline

if TYPE_CHECKING:
    from .clearing import Clearing

RANK, _INNOVATION_RANK, _NARROW_RANK = 5, 4, 12  # of a numeric scalar
_SPARE_RANK = 3  # clearing may leave another mixture the largest
_INNOVATION_WIDTH = 1.5  # in median distances
_BIAS_ERROR = 0.4  # the standard deviation of an estimate of misfit, as a share of it
_CELLS = 1 << 15


class Views(NamedTuple):
    """A view that is not called for has no features."""

    levels: View
    innovations: View
    narrow: View
    has_memory: Flags
    log_peak_pvalues: Vector  # for tests against the time itself

    @property
    def nbytes(self) -> int:
        return sum(field.nbytes for view in self[:3] for field in view)

    def take(self, chosen: Any) -> "Views":
        levels, fresh, narrow = (view.take(chosen) for view in self[:3])
        return Views(levels, fresh, narrow, self.has_memory[chosen], self.log_peak_pvalues[chosen])

    @classmethod
    def join(cls, parts: Sequence["Views"]) -> "Views":
        levels, fresh, narrow, *rest = zip(*parts, strict=True)
        return cls(
            View.join(levels), View.join(fresh), View.join(narrow), *map(np.concatenate, rest)
        )


@dataclass(frozen=True)
class Adjustment:
    """What a test allows for. The rows are in the order of their groups, and then of time."""

    bounds: Indices  # of the groups
    timeline: Timeline | None = None
    lags: int = 0
    clearing: "Clearing | None" = None
    multiscale: bool = False

    @property
    def is_for_every_pair(self) -> bool:
        """If not, only pairs of two variables with memory are tested through their views."""
        return bool(self.lags or self.clearing)

    @functools.cached_property
    def places(self) -> Places:
        rows, groups = int(self.bounds[-1]), len(self.bounds) - 1
        freedom = self.clearing.basis.dof if self.clearing else rows - groups
        starts = self.bounds + self.lags * np.arange(groups + 1).clip(0, groups - 1)
        return Places(starts, rows, max(freedom, 1), self.lags)

    @property
    def step(self) -> int:
        """How many variables to take at once."""
        return max(_CELLS // self.places.rows, 1)

    @property
    def column_seconds(self) -> float:
        views = 1 + bool(self.timeline) + 2 * self.multiscale
        return views * (costs.VIEW + costs.VIEW_ROW * self.places.rows)

    def pair_seconds(self, finished_share: float) -> float:
        looks, lags = 1 + bool(self.timeline) + 4 * self.multiscale, 2 * self.lags + 1
        bounding = costs.FLOOR_ROW * lags * (finished_share < 1)
        comparing = costs.COMPARED_ROW * (1 if finished_share < 1 else 1 + self.lags)
        measuring = costs.LAGGED_PAIR + 2 * costs.scalar_summary(self.places.rows)
        rows = looks * self.places.rows * (bounding + finished_share * comparing)
        return rows + finished_share * (costs.FINISHED_PAIR + measuring * (self.lags > 0))

    @property
    def bytes_a_column(self) -> float:
        in_time = self.timeline.width if self.timeline else 0
        ranks = RANK + _INNOVATION_RANK * (in_time > 0) + _NARROW_RANK * self.multiscale
        return 4.0 * ((ranks + 3) * int(self.places.bounds[-1]) + ranks * in_time)

    def views(self, variables: list[Variable]) -> Views:
        """Take variables on every row, with NaN in their gaps."""
        parts = by_kind(variables)
        found = Views.join([self._of_one_kind([variables[at] for at in part]) for part in parts])
        return found.take(np.argsort(np.concatenate(parts)))

    def level_features(self, variables: list[Variable]) -> Stack:
        """Take variables of one kind."""
        return self._features(self._noises(variables), RANK)

    def _of_one_kind(self, variables: list[Variable]) -> Views:
        variables, present = self._noises(variables), present_rows(variables)
        levels, remembers = self._features(variables, RANK), np.zeros(len(variables), bool)
        fresh, narrow, fresh_rows = levels[:, :0], levels[:, :0], present
        peaks = np.zeros(len(variables))
        if self.timeline:
            peaks = log_peak_pvalues(levels, present, self.timeline)
            remembers = has_memory(levels, present, self.timeline)
            fresh, fresh_rows = self._innovations(variables, levels, remembers, self.timeline)
        if self.multiscale:
            narrowed = [
                v if is_delta(v) else v._replace(scale=v.scale * NARROWING) for v in variables
            ]
            narrow = self._features(narrowed, _NARROW_RANK)
        is_needed = remembers | self.is_for_every_pair
        views = [(levels, present), (fresh, fresh_rows), (narrow, present)]
        packed = [self._pack(own, rows, is_needed, remembers) for own, rows in views]
        packed[1] = _evened(packed[1], self.places.freedom)
        if self.clearing:  # elsewhere PHSIC is measured whole
            totals, units = packed[0].totals, [own.unit for own in variables]
            np.multiply(totals, units, out=totals, where=totals > 0)
        return Views(packed[0], packed[1], packed[2], remembers, peaks)

    def _noises(self, variables: list[Variable]) -> list[Variable]:
        first = variables[0]
        if not self.clearing or is_delta(first) or first.form.code == LINEAR:
            return variables
        return with_columns(variables, self.clearing.noises(columns_of(variables)))

    def _features(self, variables: list[Variable], rank: int, before: Flags | None = None) -> Stack:
        """For innovations, `before` marks the rows that had a level."""
        present, first = present_rows(variables), variables[0]
        rank = MAX_FEATURES if is_delta(first) or first.columns > 1 else rank

        def clear(features: Stack) -> Stack:
            if before is not None and self.timeline:
                features = without_step_effects(features, before, self.timeline)
            if not self.clearing:
                return centred(features, present, self.bounds)
            flat, rows = features.reshape(-1, first.rows), present.repeat(features.shape[1], axis=0)
            return self.clearing.residuals(flat, rows).reshape(features.shape)

        is_plain = not self.clearing and len(self.bounds) == 2
        return leading_features(
            raw_features(variables, rank + _SPARE_RANK * (not is_plain)), clear, rank
        )

    def _innovations(
        self, variables: list[Variable], levels: Stack, remembers: Flags, timeline: Timeline
    ) -> tuple[Stack, Flags]:
        """Return their features and their rows. With no memory, every level is new."""
        present = present_rows(variables)
        chosen = [variables[at] for at in np.flatnonzero(remembers)]
        if not chosen:
            return levels, present
        if is_delta(chosen[0]):
            labels = changed_labels(columns_of(chosen), timeline)
            new = [own._replace(data=codes) for own, codes in zip(chosen, labels, strict=True)]
        else:
            new = with_columns(chosen, innovations(columns_of(chosen), timeline))
            new = [own._replace(scale=1 / _INNOVATION_WIDTH) for own in new]
        found = self._features(new, _INNOVATION_RANK, present[remembers])
        features = np.zeros((len(levels), max(levels.shape[1], found.shape[1]), timeline.rows))
        features[~remembers, : levels.shape[1]] = levels[~remembers]
        features[remembers, : found.shape[1]], present[remembers] = found, present_rows(new)
        return features, present

    def _pack(self, features: Stack, present: Flags, is_needed: Flags, remembers: Flags) -> View:
        norms = np.linalg.norm(np.einsum("vkt,vkt->vk", features, features), axis=1)
        if self.timeline and remembers.any() and features.size:
            features = features.copy()
            features[remembers] = self.timeline.unmixed(features[remembers])
        sizes = np.einsum("vkt,vkt->vk", features, features) * is_needed[:, None]
        totals, (owners, ranks) = sizes.sum(axis=1), np.nonzero(sizes)
        kept = features[owners, ranks] / np.sqrt(totals[owners, None])
        biases = self.clearing.biases(kept) if self.clearing else np.empty((len(kept), 0))
        extras = [_BIAS_ERROR * np.square(biases)]
        if self.timeline:
            lagged, own = np.zeros((len(kept), self.timeline.width)), kept[remembers[owners]]
            lagged[remembers[owners]] = self.timeline.extras(own)
            extras.append(lagged)
        starts = np.searchsorted(owners, np.arange(len(features) + 1))
        return View(
            self._spaced(kept),
            np.hstack(extras, dtype=np.float32),
            biases.astype(np.float32),
            sizes[owners, ranks] / totals[owners],
            np.column_stack([starts[:-1], starts[1:]]),
            self._spaced(present),
            totals,
            np.where(totals > 0, norms, 0.0) / totals.clip(1e-300),
        )

    def _spaced(self, values: Matrix | Flags) -> Any:
        gaps = np.repeat(self.bounds[1:-1], self.lags)
        return np.ascontiguousarray(np.insert(values.astype(np.float32), gaps, 0.0, axis=1))


def by_kind(variables: list[Variable]) -> list[Indices]:
    """Part variables into those whose features can be made together."""
    kinds = np.array([4 * v.columns + 2 * is_delta(v) + (v.form.code == LINEAR) for v in variables])
    return [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]


def _evened(view: View, freedom: int) -> View:
    """Shrink the features that still have memory, lest a drifting spread drown all the others."""
    inflation = 1 + freedom * np.square(np.linalg.norm(view.extras, axis=1) / view.sizes)
    owners = np.repeat(np.arange(len(view.ranges)), np.diff(view.ranges)[:, 0])
    sizes = view.sizes / np.sqrt(inflation)
    sizes /= np.bincount(owners, sizes)[owners]
    factors = (sizes / view.sizes)[:, None].astype(np.float32)
    features, biases = view.features * np.sqrt(factors), view.biases * np.sqrt(factors)
    return view._replace(
        features=features, extras=view.extras * factors, biases=biases, sizes=sizes
    )
