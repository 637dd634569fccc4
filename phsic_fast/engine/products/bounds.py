"""Proven upper bounds on Σ <A, B> over the groups of a tile, as tight as it pays to make them.

With F and G the features, and E and E′ their rounding errors,

    ‖FᵀG‖ ≤ ‖F̂ᵀĜ‖ + √(‖EᵀE‖‖B‖) + √(‖A‖‖E′ᵀE′‖) + √(‖EᵀE‖‖E′ᵀE′‖),

and the same holds for any staircase of their entries. `staircase` bounds the other terms.
"""

from typing import Any

import numpy as np

from ...runtime.workers import Workers
from .. import costs
from ..features.maps import Accuracy
from ..jit.compiler import Flags, Indices, Matrix, Vector
from .instructions import INSTRUCTIONS
from .multiply import Products, Terms
from .rounding import Rounded
from .staircase import Spectra, cutoff_for, reach_above, slack_factors, typical_slack

_FIRST_SLACK = 0.15  # of ‖A‖‖B‖, with no threshold yet: enough to tell the strong pairs
_BYTE_ERROR = 2.0  # of √<A, B>, over √(‖A‖‖B‖), in levels; a guess that only plans steps
_MOST_FEATURES = 56
_PLANNED_PAIRS = 500
_MARGIN = 2e-5  # of ‖A‖‖B‖, for single precision
_LATER_USE = 0.3  # the share of making some features that one tile pays for


def pruning_accuracy(rows: int) -> Accuracy:
    """What features leave out is then small beside the spread that chance has."""
    return Accuracy(min(0.3 / rows, 1e-3), _MOST_FEATURES)


class Known:
    """Sums that were computed exactly, in the guise of `Ceilings`."""

    def __init__(self, sums: Matrix) -> None:
        self.sums, self.upper = sums, sums + _MARGIN * (1 + abs(sums))

    def tighten(self, *_: object) -> None:
        pass


class Ceilings:
    """`sums` estimates each pair's Σ <A, B>, and `upper` bounds it.

    Each step adds terms: to the whole tile while many pairs survive, and then pair by pair.
    `shifts` bounds how far centring on the shared rows moves FᵀG, where values are missing.
    """

    def __init__(
        self,
        groups: list[tuple[Spectra, Spectra]],
        is_symmetric: bool,
        shifts: Matrix | None,
        products: Products,
    ) -> None:
        self._groups, self._is_symmetric, self._shifts = groups, is_symmetric, shifts
        self._products, shape = products, (groups[0][0].batch.size, groups[0][1].batch.size)
        self.sums, self.upper = np.zeros(shape, np.float32), np.broadcast_to(np.inf, shape)
        self._pairs: tuple[Indices, Indices] | None = None  # that have every term so far
        self._bits, self._reaches = 8, self._no_terms()
        # The groups of a table have like spectra, so the largest plans the steps for all.
        self._typical = max(groups, key=lambda group: group[0].batch.rows)

    def tighten(
        self, is_open: Flags, needed: Matrix | None, pair_seconds: float, workers: Workers
    ) -> None:
        """Add terms while that is sooner than scoring the pairs that they may rule out.

        `needed` never falls from one call to the next; None asks only for estimates.
        """
        while True:
            is_new = not self.upper.flags.writeable
            if needed is None and not is_new:
                return
            survivors = is_open if is_new else is_open & (self.upper >= needed)
            count = np.count_nonzero(survivors)
            step = self._plan(survivors, count, needed) if count else None
            if step is None:
                return
            bits, reaches, doubtful = step
            tile_seconds, each_seconds = self._seconds(bits, reaches)
            is_by_pairs = self._pairs is not None or count * each_seconds < tile_seconds
            seconds = count * each_seconds if is_by_pairs else tile_seconds
            if not is_new and doubtful * pair_seconds < seconds + self._making_seconds(bits):
                return
            if is_by_pairs and not is_new:
                self._pairs = np.divmod(np.flatnonzero(survivors), survivors.shape[1])
            self._add(bits, reaches, workers)

    def _no_terms(self) -> list[Indices]:
        return [np.zeros(y.eigenvalues.shape[1], np.int64) for _, y in self._groups]

    def _plan(
        self, survivors: Flags, count: int, needed: Matrix | None
    ) -> tuple[int, list[Indices], float] | None:
        """Return the next precision and staircases, and how many survivors they could rule out."""
        stride = count // _PLANNED_PAIRS * 2 + 1
        places = np.flatnonzero(survivors.ravel()[::stride]) * stride
        i, j = np.divmod(places if len(places) else np.flatnonzero(survivors), survivors.shape[1])
        size = sum(x.norms[i] * y.norms[j] for x, y in self._groups).clip(1e-30)  # type: ignore[union-attr]
        sums = self.sums[i, j] / size
        goals = np.full(len(i), _FIRST_SLACK) if needed is None else needed[i, j] / size
        is_doubtful, bits = (sums < goals) & (goals < np.inf), self._bits
        if self.upper.flags.writeable and not is_doubtful.any():
            return None
        i, j = (side[is_doubtful] if is_doubtful.any() else side for side in (i, j))
        goal, known = (
            np.median(side[is_doubtful]) if is_doubtful.any() else 0.0 for side in (goals, sums)
        )
        room = goal - known
        if bits == 8:
            error = _BYTE_ERROR / INSTRUCTIONS.levels
            coarse_room = max(goal**0.5 - error, 0.0) ** 2 - known
            bits, room = (8, coarse_room) if coarse_room > 0.3 * room or goal <= 0 else (16, room)

        x, y = self._typical
        a, b = _mean_spectrum(x, i), _mean_spectrum(y, j)
        before = self._reaches if bits == self._bits else self._no_terms()
        current = before[next(k for k, group in enumerate(self._groups) if group is self._typical)]
        shrinking = 0.6 if self._pairs is None else 0.3
        aim = min(
            0.7 * room if room > 0 else _FIRST_SLACK, shrinking * typical_slack(a, b, current)
        )
        cutoff = cutoff_for(a, b, aim, current)
        reaches = [
            np.maximum(reach_above(_mean_spectrum(x, i), _mean_spectrum(y, j), cutoff), reach)
            for (x, y), reach in zip(self._groups, before, strict=True)
        ]
        is_finished = all(map(np.array_equal, reaches, before)) and self.upper.flags.writeable
        if is_finished and self._bits == 16:
            return None
        return 16 if is_finished else bits, reaches, count * is_doubtful.mean()

    def _seconds(self, bits: int, reaches: list[Indices]) -> tuple[float, float]:
        """Estimate a step for the whole tile, and for one pair on its own."""
        tile, each = costs.BOUND_PASS, costs.BOUND_PAIR
        for (x, _), reach, before in zip(self._groups, reaches, self._reaches, strict=True):
            terms, words = (
                int(reach.sum() - before.sum() * (bits == self._bits)),
                x.batch.rows * bits / 32,
            )
            tile += terms * costs.integer_product(words) / (1 + self._is_symmetric)
            each += costs.pair_products(words, terms)
        return tile * self.sums.size, each

    def _making_seconds(self, bits: int) -> float:
        sides = (side for group in self._groups for side in group if not side.is_rounded(bits))
        making = sum(side.batch.size * side.batch.rows for side in sides) * costs.ROUNDING_ROW
        return _LATER_USE * making + costs.BOUND_STEP * len(self._groups)

    def _add(self, bits: int, reaches: list[Indices], workers: Workers) -> None:
        pairs, at = self._pairs, self._pairs or ...
        if bits != self._bits:
            self.sums[at], self._reaches = 0.0, self._no_terms()
        sums, rounded = self.sums[at], []
        for (x, y), low, high in zip(self._groups, self._reaches, reaches, strict=True):
            left = x.rounded(bits, workers)
            right = left if y is x else y.rounded(bits, workers)
            rounded.append((left, right))
            if pairs is None:
                self._products.add_tile(
                    left, right, Terms(low, high), self._is_symmetric, sums, workers
                )
            else:
                self._products.add_pairs(left, right, Terms(low, high), pairs, sums, workers)
        self._bits, self._reaches = bits, reaches

        upper = np.sqrt(sums)
        upper += self._dots(*self._error_factors(rounded))
        if self._shifts is not None:
            upper += self._shifts[at]
        np.square(upper, out=upper)
        factors = [
            slack_factors(*group, reach) for group, reach in zip(self._groups, reaches, strict=True)
        ]
        left, right = map(np.hstack, zip(*factors, strict=True))
        upper += self._dots(left * (1 + _MARGIN), right)
        if pairs is None:
            self.upper = upper
        else:
            self.sums[at], self.upper[at] = sums, np.minimum(self.upper[at], upper)

    def _error_factors(self, rounded: list[tuple[Rounded, Rounded]]) -> tuple[Any, Any]:
        """Groups join by Cauchy and Schwarz."""

        def roots(side: int) -> tuple[Vector, Vector]:
            spectra = [group[side] for group in self._groups]
            errors = [f[side].errors * s.weights for f, s in zip(rounded, spectra, strict=True)]
            norm, error = np.sqrt(np.linalg.norm([[s.norms for s in spectra], errors], axis=1))
            return norm, error + _MARGIN * norm

        (x_norm, x_error), (y_norm, y_error) = roots(0), roots(1)
        return np.column_stack([x_error, x_norm + x_error]), np.column_stack([y_norm, y_error])

    def _dots(self, left: Any, right: Any) -> Any:
        left, right = left.astype(np.float32), right.astype(np.float32)
        if self._pairs is None:
            return left @ right.T
        return np.einsum("pk,pk->p", left.take(self._pairs[0], 0), right.take(self._pairs[1], 0))


def _mean_spectrum(side: Spectra, chosen: Indices) -> Vector:
    return np.asarray(
        (side.eigenvalues[chosen] / side.norms[chosen, None].clip(1e-300)).mean(axis=0)
    )
