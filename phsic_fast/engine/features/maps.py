"""Feature maps of Gaussian scalars: A ≈ FFᵀ, in a form whose size is free of the rows.

Pivoted Cholesky (Fine and Scheinberg 2001) on a scalar's nodes picks a few pivots. Each Nyström
feature is a fixed combination of the kernel at those pivots, so it can be made for any rows. What
the features leave of A is positive semidefinite.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..jit.compiler import (
    Flags,
    IndexMatrix,
    Indices,
    Matrix,
    Stack,
    Vector,
    allocating_helper,
    helper,
    kernel,
)
from ..jit.simd import LANES, add_rows, aligned_zeros, exponentiate, round_up, set_product, to_bits
from ..jit.tridiagonal import rotate_to_diagonal, tridiagonalise
from ..jit.vectors import dot, zero_strips
from ..scalar.gaussian import MEASURES, Scalars, Summarised, summarise_scalars
from ..scalar.nodes import ORIGIN, POSITION, WEIGHT, box_of, median_node
from ..summaries import Summaries, Summary, whole_norms

MAX_RANK, CHUNK_ROWS = 128, 64
NORM, SPREAD_TRACE, OUTLYING_SUM = range(3)  # the columns of `residuals`
_REACH = 5.0  # bandwidths, beyond which an entry is under 1.4e-11


class Accuracy(NamedTuple):
    tolerance: float  # the trace that features may leave out, over ‖A₀‖
    # In that trace a row counts at most this times its neighbours, over ‖A₀‖. That spares outliers
    # their features, for a caller that bounds their part by `residuals`.
    outlier_weight: float = math.inf
    most_features: int = MAX_RANK


EXACT, _LEADING = Accuracy(1e-11), Accuracy(1e-3, most_features=48)


class FeatureMaps(NamedTuple):
    """Each field after the first has an item for each variable.

    A variable's coefficients have a row for each pivot and a last one for the constant term. Their
    columns are the pivot's origin and position, then its weight in each feature. The features are
    orthogonal, and the longest come first.
    """

    coefficients: Vector  # of all variables, end to end
    places: IndexMatrix  # where they start, their rows and their columns
    ranks: Indices
    are_accurate: Flags  # whether the features reach their tolerance
    eigenvalues: Matrix
    # Bounds on R = A − FFᵀ: its norm; then, with the rows parted into outliers and the rest, its
    # trace on the rest and the kernel's sum over the outliers.
    residuals: Matrix

    def take(self, chosen: Any) -> "FeatureMaps":
        return FeatureMaps(self.coefficients, *(field[chosen] for field in self[1:]))

    @classmethod
    def join(cls, parts: Sequence["FeatureMaps"]) -> "FeatureMaps":
        joined = cls(*map(np.concatenate, zip(*parts, strict=True)))
        sizes = np.array([len(part.coefficients) for part in parts])
        joined.places[:, 0] += (sizes.cumsum() - sizes).repeat([len(part.ranks) for part in parts])
        return joined

    @classmethod
    def none(cls, count: int) -> "FeatureMaps":
        places, ranks = np.zeros((count, 3), np.int64), np.zeros(count, np.int64)
        return cls(
            np.empty(0), places, ranks, ranks > 0, np.zeros((count, 0)), np.zeros((count, 3))
        )

    @classmethod
    def linear(cls, summaries: Summaries) -> "FeatureMaps":
        """A Linear scalar is its own one feature, and needs no coefficients."""
        ranks, eigenvalues = np.ones(len(summaries), np.int64), summaries["trace"][:, None]
        return cls.none(len(ranks))._replace(
            ranks=ranks, are_accurate=ranks > 0, eigenvalues=eigenvalues
        )

    def tail_norms(self, rank: int) -> Vector:
        """Bound the norm of what the first `rank` features leave of A."""
        later = self.eigenvalues[:, rank:]
        return np.asarray(np.sqrt(np.einsum("vk,vk->v", later, later)) + self.residuals[:, NORM])

    def features(self, values: Matrix, summaries: Summaries, ranks: Indices) -> Matrix:
        """Return each variable's first `ranks` features in turn, as [feature, row]."""
        out = np.empty((ranks.sum(), values.shape[1]))
        fill_features(values, summaries, self, ranks, ranks.cumsum() - ranks, 1, out)
        return out

    def stacked_features(self, values: Matrix, summaries: Summaries, rank: int) -> Stack:
        """Return [feature, variable, row], with zeros where a variable has fewer features."""
        out, count = np.zeros((rank, *values.shape)), len(values)
        layout = np.arange(count), count, out.reshape(-1, values.shape[1])
        fill_features(values, summaries, self, self.ranks.clip(0, rank), *layout)
        return out

    def features_by_row(self, values: Matrix, summaries: Summaries) -> Stack:
        """Return [variable, row, feature], in whole chunks of rows and cache lines of features.

        Each variable has as many lines as its rank needs.
        """
        width = round_up(max(int(self.ranks.max()), 1))
        out = aligned_zeros((len(values), round_up(values.shape[1], CHUNK_ROWS), width))
        fill_feature_rows(values, summaries, self, out)
        return out


def fit_maps(summarised: Summarised, accuracy: Accuracy) -> FeatureMaps:
    summaries, nodes, counts = summarised
    norms, traces = summaries["norm"], summaries["trace"]
    # Near the identity, <A₀, B₀> would be lost in the rounding of <A, B>.
    counts = counts * (norms**2 * summaries["rows"] > 1e-3 * traces**2)
    most = counts.clip(0, accuracy.most_features)
    maps = FeatureMaps.none(len(counts))._replace(
        coefficients=np.empty(((most + 1) * (2 + round_up(most))).sum()),
        are_accurate=traces == 0,
        eigenvalues=np.zeros((len(counts), accuracy.most_features)),
        residuals=np.column_stack([traces, traces, 0 * traces]),
    )
    used, eigenvalues = pivot_all(nodes, counts, summaries, accuracy, maps), maps.eigenvalues
    eigenvalues *= eigenvalues[:, ::-1].cumsum(axis=1)[:, ::-1] > EXACT.tolerance * norms[:, None]
    unexplained = np.square(whole_norms(summaries)) - np.square(eigenvalues).sum(axis=1)
    maps.residuals[:, NORM] = np.minimum(maps.residuals[:, NORM], np.sqrt(abs(unexplained)))
    ranks = np.count_nonzero(eigenvalues, axis=1)
    return maps._replace(coefficients=maps.coefficients[:used].copy(), ranks=ranks)


def first_features(scalars: Scalars, most: int) -> Stack:
    """Return a few of each scalar's, as [variable, feature, row]."""
    summarised = summarise_scalars(scalars, MEASURES)
    maps = fit_maps(summarised, _LEADING)
    rank = min(max(int(maps.ranks.max()), 1), most)
    return maps.stacked_features(scalars.values, summarised.summaries, rank).swapaxes(0, 1)


@kernel
def pivot_all(
    nodes: Stack, counts: Indices, summaries: Summaries, accuracy: Accuracy, out: FeatureMaps
) -> int:
    """Fill in the maps but for their ranks, and return how many coefficients they have."""
    used = 0
    for v in range(counts.size):
        n, summary = counts[v], summaries[v]
        if n == 0:
            continue
        limit, masses = min(accuracy.most_features, n), nodes[v][WEIGHT][:n]
        work, weights = zero_strips(limit + 3, n), zero_strips(limit + 2, limit + 1)
        rank = _pivot(nodes[v], n, summary, accuracy, weights, work)
        enough, left = accuracy.tolerance * summary.norm, work[limit][:n]
        out.are_accurate[v] = rank < limit or rank == n or dot(masses, left) <= enough
        _bound_residual(nodes[v], left, work[limit + 1], summary.norm, out.residuals[v])

        # Beside the features' Gram matrix, the identity turns into its eigenvectors. QL steps are
        # fewer with the short features first.
        both = zero_strips(rank + 4, 2 * rank)
        for i in range(n):
            left[i] = math.sqrt(masses[i] / summary.trace)
        for k in range(rank):
            mean, at = dot(masses, work[k]) / summary.rows, rank - 1 - k
            both[at, rank + k], weights[k, 0] = 1.0, weights[k, 0] - mean
            for i in range(n):
                work[k, i] = (work[k, i] - mean) * left[i]
            for other in range(at, rank):
                both[at, other] = both[other, at] = dot(work[k], work[rank - 1 - other])
        tridiagonalise(both, rank)
        rotate_to_diagonal(both[rank], both[rank + 1], both, rank)

        width = 2 + (rank + LANES - 1) // LANES * LANES
        turned = zero_strips(width, rank + 1)
        for k in range(rank):
            out.eigenvalues[v, k] = both[rank, rank - 1 - k] * summary.trace
            add_rows(turned[2 + k], both[rank - 1 - k][rank:], weights, rank)
        out.places[v, 0], out.places[v, 1], out.places[v, 2] = used, rank + 1, width
        for p in range(rank + 1):
            pivot, at = int(weights[limit, p]), (p + 1) % (rank + 1)
            turned[0, at], turned[1, at] = nodes[v, ORIGIN, pivot], nodes[v, POSITION, pivot]
            for k in range(width):
                out.coefficients[used + k] = turned[k, at]
            used += width
    return used


@helper
def _pivot(
    nodes: Matrix, n: int, summary: Summary, accuracy: Accuracy, weights: Matrix, work: Matrix
) -> int:
    """The first pivot is the median node. Entries less 1 keep small differences exact.

    `work` receives the features at the nodes, then what they leave of the diagonal, then the
    rows near each node. `weights` receives each feature's constant term and its weight on each
    pivot, then the pivots.
    """
    limit = len(weights) - 2
    origins, positions, masses = nodes[ORIGIN], nodes[POSITION], nodes[WEIGHT][:n]
    first, left, densities, scores = work[0], work[limit][:n], work[limit + 1], work[limit + 2]
    most_left = accuracy.outlier_weight / summary.norm
    low, high, nearby = 0, 0, 0.0
    for i in range(n):  # pivots go where the rows are, and only then to each outlier
        while high < n and origins[high] == origins[i] and positions[high] < positions[i] + 0.7:
            high, nearby = high + 1, nearby + masses[high]
        while origins[low] != origins[i] or positions[low] < positions[i] - 0.7:
            low, nearby = low + 1, nearby - masses[low]
        densities[i] = nearby
    pivot = median_node(masses, summary.rows)
    for rank in range(limit):
        column, weight, shares = work[rank], weights[rank], weights[limit + 1]
        origin, position, weights[limit, rank] = origins[pivot], positions[pivot], pivot
        for i in range(n):
            distance = (origins[i] - origin) * summary.scale + (positions[i] - position)
            column[i] = distance * distance
        exponentiate(column, n, 1.0, 1.0)
        weight[rank + 1] = 1.0
        if rank == 0:
            for i in range(n):
                left[i] = -column[i] * (2 + column[i])
        else:
            weight[0], height = -first[pivot], 1 / math.sqrt(left[pivot])
            for i in range(n):
                column[i] += weight[0]
            for earlier in range(rank):
                shares[earlier] = -work[earlier, pivot] - (earlier == 0)
            add_rows(column, shares, work, rank)
            add_rows(weight[: rank + 1], shares, weights, rank)
            for i in range(n):
                column[i] *= height
                left[i] -= column[i] * column[i]
            for p in range(rank + 2):
                weight[p] *= height
        noise, most, trace = 4e-15 * min(1.0, -2 * min(first[0], first[n - 1])), to_bits(0.0), 0.0
        for i in range(n):
            counted = min(left[i], most_left * densities[i])
            trace += masses[i] * counted
            score = scores[i] = counted * densities[i] if left[i] > noise else 0.0
            most = max(most, to_bits(score))  # integers vectorise
        if not most or trace <= accuracy.tolerance * summary.norm:
            return rank + 1
        pivot = 0
        while to_bits(scores[pivot]) != most:
            pivot += 1
    return limit


@helper
def _bound_residual(
    nodes: Matrix, left: Vector, densities: Vector, norm: float, out: Vector
) -> None:
    """Whole boxes are outlying or not, since only their nodes together stand for their rows.

    This overwrites `left`.
    """
    origins, positions, masses = nodes[ORIGIN], nodes[POSITION], nodes[WEIGHT]
    out[NORM] = out[SPREAD_TRACE] = outlying = 0.0
    start, trace, mass, entries = 0, 0.0, 0.0, 0.0
    for i in range(left.size):
        trace, mass = trace + masses[i] * max(left[i], 0.0), mass + masses[i]
        entries += masses[i] * densities[i]
        is_last = i + 1 == left.size or origins[i + 1] != origins[i]
        if is_last or box_of(positions[i + 1]) != box_of(positions[i]):
            is_outlying = 2 * entries < trace * norm  # whichever bound is the smaller
            out[NORM] += trace
            out[SPREAD_TRACE] += 0.0 if is_outlying else trace
            for node in range(start, i + 1):
                left[node] = masses[node] * is_outlying
            outlying += mass * is_outlying
            start, trace, mass, entries = i + 1, 0.0, 0.0, 0.0
    out[OUTLYING_SUM] = math.exp(-_REACH * _REACH) * outlying * outlying
    for i in range(left.size):
        j = i
        while (
            left[i] and j >= 0 and origins[j] == origins[i] and positions[i] - positions[j] < _REACH
        ):
            entry = math.exp(-((positions[i] - positions[j]) ** 2))
            out[OUTLYING_SUM] += (1 + (j < i)) * left[i] * left[j] * entry
            j -= 1


@kernel
def fill_features(
    values: Matrix,
    summaries: Summaries,
    maps: FeatureMaps,
    ranks: Indices,
    offsets: Indices,
    step: int,
    out: Matrix,
) -> None:
    """Write each variable's first `ranks` features at its offset, `step` apart.

    They are 0 where a value is missing.
    """
    room = zero_strips(np.int64(2 * MAX_RANK + 2), np.int64(CHUNK_ROWS))
    basis, made = room[MAX_RANK:], room[:MAX_RANK]
    for v in range(len(values)):
        coefficients = _coefficients_of(maps, v)
        for top in range(0, values.shape[1] * (ranks[v] > 0), CHUNK_ROWS):
            chunk = values[v][top : top + CHUNK_ROWS]
            _fill_basis(chunk, summaries[v].scale, coefficients, basis)
            height = (ranks[v] + LANES - 1) // LANES * LANES
            set_product(made[:height], coefficients.T[2:], basis, len(coefficients))
            for k in range(ranks[v]):
                target = out[offsets[v] + step * k][top : top + chunk.size]
                for i in range(target.size):
                    target[i] = made[k, i]


@kernel
def fill_feature_rows(values: Matrix, summaries: Summaries, maps: FeatureMaps, out: Stack) -> None:
    basis = zero_strips(np.int64(MAX_RANK + 2), np.int64(CHUNK_ROWS))
    for v in range(len(values)):
        coefficients, width = (
            _coefficients_of(maps, v),
            (maps.ranks[v] + LANES - 1) // LANES * LANES,
        )
        for top in range(0, values.shape[1] * (width > 0), CHUNK_ROWS):
            _fill_basis(values[v][top : top + CHUNK_ROWS], summaries[v].scale, coefficients, basis)
            part = out[v, top : top + CHUNK_ROWS, :width]
            set_product(part, basis.T, coefficients[:, 2:], len(coefficients))


@allocating_helper
def _coefficients_of(maps: FeatureMaps, v: int) -> Matrix:
    start, pivots, width = maps.places[v, 0], maps.places[v, 1], maps.places[v, 2]
    return maps.coefficients[start : start + pivots * width].reshape(pivots, width)


@helper
def _fill_basis(values: Vector, scale: float, coefficients: Matrix, basis: Matrix) -> None:
    pivots = len(coefficients) - 1
    for p in range(pivots):
        origin, position = coefficients[p, 0], coefficients[p, 1]
        for i in range(values.size):
            distance = (values[i] - origin) * scale - position
            basis[p, i] = 0.0 if math.isnan(distance) else distance * distance
        for i in range(values.size, basis.shape[1]):
            basis[p, i] = 0.0
    exponentiate(basis, pivots * basis.shape[1], 1.0, 1.0)
    for i in range(basis.shape[1]):
        basis[pivots, i] = i < values.size and not math.isnan(values[i])
