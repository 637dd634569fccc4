"""Proven upper bounds on Σ <A, B> over the groups of a tile, as tight as it pays to make them.

With F and G the features, and E and E′ their rounding errors,

    ‖FᵀG‖ ≤ ‖F̂ᵀĜ‖ + √(‖EᵀE‖‖B‖) + √(‖A‖‖E′ᵀE′‖) + √(‖EᵀE‖‖E′ᵀE′‖),

and the same holds for any staircase of their entries. `staircase` bounds the other terms.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.workers import Workers
from .. import costs
from ..devices.device import Array, Device
from ..features.maps import Accuracy
from ..jit.compiler import Indices, Matrix, Vector
from .multiply import Terms
from .staircase import Spectra, cutoff_for, reach_above, slack_factors, typical_slack

_OUTLIER_WEIGHT, _MOST_FEATURES = 0.4, 96
_MARGIN = 2e-5  # of ‖A‖‖B‖, for single precision
# The rest only plan the steps, and are shares of ‖A‖‖B‖ or of its root.
_FIRST_SLACK = 0.2  # with no threshold yet: enough to tell the strong pairs
_BYTE_ERROR = 0.012  # until it is measured
_FEW_ROWS = 150
_PLANNED_PAIRS, _FEW_PAIRS, _MANY_PAIRS = 300, 1000, 10_000


def pruning_accuracy(rows: int) -> Accuracy:
    """What features leave out is then small beside the spread that chance has."""
    return Accuracy(min(0.2 / rows, 1e-3), _OUTLIER_WEIGHT, _MOST_FEATURES)


class Known:
    """Sums that were computed exactly, in the guise of `Ceilings`."""

    def __init__(self, sums: Array) -> None:
        self.sums, self.upper = sums, sums + _MARGIN * (1 + abs(sums))

    def tighten(self, *_: object) -> None:
        pass


class _Step(NamedTuple):
    bits: int
    reaches: list[Indices]  # a staircase for each group


class Ceilings:
    """`sums` estimates each pair's Σ <A, B>, and `upper` bounds it.

    Each step adds terms: to the whole tile while many pairs survive, and then pair by pair.
    `shifts` bounds how far centring on the shared rows moves FᵀG, where values are missing.
    """

    def __init__(
        self,
        groups: list[tuple[Spectra, Spectra]],
        is_symmetric: bool,
        shifts: Array | None,
        device: Device,
    ) -> None:
        self._groups, self._is_symmetric, self._shifts = groups, is_symmetric, shifts
        self._device, shape = device, (groups[0][0].batch.size, groups[0][1].batch.size)
        self.sums = device.zeros(shape, np.float32)
        self.upper = np.broadcast_to(device.put(np.float32(np.inf)), shape)
        self._done: _Step | None = None
        self._pairs: tuple[Array, Array] | None = None  # that have all of it; None for all
        self._error = _BYTE_ERROR

    def tighten(
        self, is_open: Array, needed: Array | None, pair_seconds: float, workers: Workers
    ) -> None:
        """Add terms while that is sooner than scoring the pairs that they may rule out.

        `needed` never falls from one call to the next; None asks only for estimates.
        """
        if self._done is None:
            i, j = _sample(is_open, is_open.size)
            step = needed is not None and self._plan(i, j, needed, is_open.size)[0]
            self._add(step or self._step(8, i, j, _FIRST_SLACK), workers)
        while needed is not None:
            if self._pairs is None:
                survivors = is_open & (self.upper >= needed)
                count = int(np.count_nonzero(survivors))
                i, j = _sample(survivors, count)
            else:
                is_kept = is_open[self._pairs] & (self.upper[self._pairs] >= needed[self._pairs])
                self._pairs = self._pairs[0][is_kept], self._pairs[1][is_kept]
                count = len(self._pairs[0])
                i, j = (np.asarray(side[:: count // _PLANNED_PAIRS + 1]) for side in self._pairs)
            if count * pair_seconds < costs.BOUND_STEP:
                return
            step, doubtful = self._plan(i, j, needed, count)
            if step is None:
                return
            for_all, for_each, making = self._seconds(step)
            is_by_pairs = self._pairs is not None or count * for_each < for_all
            if doubtful * count * pair_seconds < making + (
                count * for_each if is_by_pairs else for_all
            ):
                return
            if is_by_pairs and self._pairs is None:
                self._pairs = np.divmod(np.flatnonzero(survivors), survivors.shape[1])
            self._add(step, workers)

    def _plan(
        self, i: Indices, j: Indices, needed: Array, count: int
    ) -> tuple[_Step | None, float]:
        """Take a sample of `count` survivors. Also return the share of them that could yet go."""
        sizes = sum(x.norms[i] * y.norms[j] for x, y in self._groups) + 1e-30
        floors = sum(
            np.einsum("pk,pk->p", x.residual[i], y.residual[j, ::-1]) for x, y in self._groups
        )
        goals = (np.asarray(needed[i, j]) - 1.3 * floors) / sizes
        sums = np.asarray(self.sums[i, j]) / sizes
        is_doubtful = (sums < goals) & (goals < np.inf)
        if not is_doubtful.any():
            return None, 0.0
        i, j, goals, sums = i[is_doubtful], j[is_doubtful], goals[is_doubtful], sums[is_doubtful]
        bits, rooms = self._done.bits if self._done else 8, goals - sums
        coarse_rooms = np.square((np.sqrt(goals) - self._error).clip(0)) - sums
        if bits == 8 and np.mean(coarse_rooms > 0.2 * rooms) > 0.4:
            rooms = coarse_rooms[coarse_rooms > 0]
        else:
            bits = 16
        # Each step costs a fixed time too, so a few pairs or a few rows go far at once.
        daring = 0.8 if count > _MANY_PAIRS else 0.4 if count > _FEW_PAIRS else 0.1
        if sum(x.batch.rows for x, _ in self._groups) < _FEW_ROWS:
            daring *= 0.6
        step = self._step(bits, i, j, daring * float(np.median(rooms)))
        return step if self._terms(step) else None, len(rooms) / len(is_doubtful)

    def _step(self, bits: int, i: Indices, j: Indices, slack: float) -> _Step:
        """Extend the staircases until typical pairs have a `slack`, and clearly less than now."""
        spectra = [(x.mean_eigenvalues(i), y.mean_eigenvalues(j)) for x, y in self._groups]
        before = self._before(bits)
        largest = int(np.argmax([x.batch.rows for x, _ in self._groups]))  # the others are like it
        slack = min(slack, 0.7 * typical_slack(*spectra[largest], before[largest]))
        cutoff = cutoff_for(*spectra[largest], slack, before[largest])
        return _Step(
            bits, list(map(np.maximum, (reach_above(a, b, cutoff) for a, b in spectra), before))
        )

    def _before(self, bits: int) -> list[Indices]:
        if self._done and self._done.bits == bits:
            return self._done.reaches
        return [np.zeros(y.eigenvalues.shape[1], np.int64) for _, y in self._groups]

    def _terms(self, step: _Step) -> list[Terms]:
        """Return the new terms of each group, or nothing if there are none."""
        terms = list(map(Terms, self._before(step.bits), step.reaches))
        return terms if any(group.size for group in terms) else []

    def _seconds(self, step: _Step) -> tuple[float, float, float]:
        """Estimate a step for the whole tile, for one pair alone, and what either must add."""
        device = self._device
        in_tile, alone, making = costs.BOUND_PASS * device.discount, costs.BOUND_PAIR, 0.0
        for (x, y), terms in zip(self._groups, self._terms(step), strict=True):
            words = x.batch.rows * step.bits / 32
            each = terms.size * costs.integer_product(words) * device.slowness
            in_tile += each / (1 + self._is_symmetric)
            alone += device.pair_seconds(words, terms.size)
            making += (
                costs.BOUND_STEP + x.rounding_seconds(step.bits) + y.rounding_seconds(step.bits)
            )
        return in_tile * self.sums.size, alone, making

    def _add(self, step: _Step, workers: Workers) -> None:
        pairs, at = self._pairs, self._pairs or ...
        if self._done and step.bits != self._done.bits:
            self.sums[at] = 0.0
        sums, errors = self.sums[at], []
        for (x, y), *reaches in zip(
            self._groups, self._before(step.bits), step.reaches, strict=True
        ):
            left = x.rounded(step.bits, workers)
            right = left if y is x else y.rounded(step.bits, workers)
            errors.append((left.errors * x.weights, right.errors * y.weights))
            if pairs is None:
                self._device.add_tile(
                    left, right, Terms(*reaches), self._is_symmetric, sums, workers
                )
            else:
                self._device.add_pairs(left, right, Terms(*reaches), pairs, sums, workers)
        self._done = step

        # Groups join by Cauchy and Schwarz.
        x_norm, y_norm = _joined_roots([(x.norms, y.norms) for x, y in self._groups])
        x_error, y_error = _joined_roots(errors)
        self._error = float(
            np.mean(x_error / (x_norm + 1e-30)) + np.mean(y_error / (y_norm + 1e-30))
        )
        x_error, y_error = x_error + _MARGIN * x_norm, y_error + _MARGIN * y_norm
        of_x, of_y = [x_error, x_norm + x_error], [y_norm, y_error]
        if error := self._device.product_error(
            step.bits, max(x.batch.rows for x, _ in self._groups)
        ):
            # With at most 4⁴ features, rounding adds under four such errors to their whole length.
            traces = [
                (x.eigenvalues.sum(axis=1), y.eigenvalues.sum(axis=1)) for x, y in self._groups
            ]
            x_length, y_length = _joined_roots(traces)
            of_x.append(error * (x_length + 4 * x_error))
            of_y.append(y_length + 4 * y_error)
        upper = self._dots(np.column_stack(of_x), np.column_stack(of_y))
        upper += np.sqrt(sums)
        if self._shifts is not None:
            upper += self._shifts[at]
        np.square(upper, out=upper)
        factors = (
            slack_factors(x, y, reach)
            for (x, y), reach in zip(self._groups, step.reaches, strict=True)
        )
        x_slack, y_slack = map(np.hstack, zip(*factors, strict=True))
        upper += self._dots(x_slack * (1 + _MARGIN), y_slack)
        if pairs is None:
            self.upper = upper
        else:
            self.sums[at], self.upper[at] = sums, np.minimum(self.upper[at], upper)

    def _dots(self, left: Matrix, right: Matrix) -> Array:
        left, right = (self._device.put(side.astype(np.float32)) for side in (left, right))
        if self._pairs is None:
            return left @ right.T
        return np.einsum("pk,pk->p", left.take(self._pairs[0], 0), right.take(self._pairs[1], 0))


def _joined_roots(groups: list[tuple[Vector, Vector]]) -> list[Vector]:
    return [np.sqrt(np.linalg.norm(side, axis=0)) for side in zip(*groups, strict=True)]


def _sample(flags: Array, count: int) -> tuple[Indices, Indices]:
    """Return some of the places that are set, of which there are about `count`."""
    stride = count // _PLANNED_PAIRS // 2 * 2 + 1
    places = np.flatnonzero(flags.ravel()[::stride]) * stride
    return np.divmod(np.asarray(places if len(places) else np.flatnonzero(flags)), flags.shape[1])
