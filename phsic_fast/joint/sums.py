"""dHSIC less its mean over all orders of the rows, and the sum T that `null` describes.

Both are sums, over pairs of rows, of a product with a factor for each variable. Scalars get them
from features in linear time, unless the rows are so few that Gram matrices are quicker.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from ..engine import costs
from ..engine.features.maps import Accuracy, fit_maps
from ..engine.jit.compiler import Matrix, Vector
from ..engine.scalar.gaussian import Scalars, add_nodes
from ..engine.summaries import Summaries
from ..engine.variable import Variable
from ..kernels import Gaussian, is_delta
from ..runtime.limits import require_affordable
from ..runtime.workers import Workers, spans
from .terms import Terms

_FEW_ROWS, _CELLS, _CHUNK_ROWS = 150, 1 << 16, 1024
_ACCURACY = Accuracy(1e-6)
_GRAM_ENTRY = 2e-8  # seconds


class Sums(NamedTuple):
    pure_dhsic: float
    total: float  # T


def joint_sums(
    variables: list[Variable], summaries: Summaries, weights: Vector, workers: Workers
) -> Sums:
    """Take variables with fixed scales, and each one's θ."""
    seconds = gram_seconds(variables)
    if variables[0].rows > _FEW_ROWS and are_scalars(variables):
        expansion = Expansion(variables, summaries, weights)
        if expansion.seconds < seconds:
            require_time(variables, expansion.seconds, workers)
            return expansion.sums(workers)
    require_time(variables, seconds, workers)
    return _from_grams(variables, weights, workers)


def are_scalars(variables: list[Variable]) -> bool:
    return all(variable.data.ndim == 1 for variable in variables)


def gram_seconds(variables: list[Variable]) -> float:
    return sum(v.rows**2 * (_GRAM_ENTRY + 2 * costs.TILE_ENTRY * v.columns) for v in variables)


def require_time(variables: list[Variable], seconds: float, workers: Workers) -> None:
    job = f"A joint test of {len(variables)} variables on {variables[0].rows:,} rows"
    remedy = "Pass a sample of the rows, or fewer variables, columns or levels."
    require_affordable(seconds, workers, job, remedy)


def _pure_dhsic(excess: float, row_means: float, means: Vector, rows: int) -> float:
    """Take what Σ ΠK has beyond chance, and the sum of the products of the rows' means of K."""
    return float(excess / rows**2 - 2 * (row_means / rows - means.prod()))


def _from_grams(variables: list[Variable], weights: Vector, workers: Workers) -> Sums:
    m, seconds = variables[0].rows, gram_seconds(variables)
    blocks = spans(m, max(_CELLS // m, 1))

    def gram(variable: Variable, block: slice) -> Any:
        points = variable.data.reshape(m, -1)
        with np.errstate(over="ignore"):
            entries = Gaussian.profile(cdist(points[block], points) * variable.scale)
        np.fill_diagonal(entries[:, block], 0.0)
        return entries

    def row_sums(block: slice, _: Workers) -> Matrix:
        return np.array([gram(variable, block).sum(axis=1) for variable in variables])

    sums = np.hstack(list(workers.map(row_sums, blocks, seconds / 2)))
    totals = sums.sum(axis=1)
    halves = (sums - totals[:, None] / (2 * (m - 1))) / (m - 2)  # Ã = K − half − halfᵀ

    def products(block: slice, _: Workers) -> Vector:
        plain, weighted = np.ones((2, block.stop - block.start, m))
        for variable, half, weight in zip(variables, halves, weights, strict=True):
            entries = gram(variable, block)
            plain *= entries
            weighted *= 1 + weight * (entries - half[block, None] - half)
        np.fill_diagonal(weighted[:, block], 1.0)
        return np.array([plain.sum(), (weighted - 1).sum()])

    plain, total = np.sum(list(workers.map(products, blocks, seconds / 2)), axis=0)
    excess = plain - m * (m - 1) * np.prod(totals / (m * (m - 1)))
    row_means = (sums + 1) / m
    return Sums(_pure_dhsic(excess, row_means.prod(axis=0).sum(), row_means.mean(axis=1), m), total)


class Expansion:
    """Both kernels of each scalar, K and 1 + θÃ, as features. The first is nearly constant."""

    def __init__(self, variables: list[Variable], summaries: Summaries, weights: Vector) -> None:
        self._values, self._summaries = Scalars.of(variables).values, summaries
        self._rows, self._weights = variables[0].rows, weights
        self._maps = maps = fit_maps(add_nodes(self._values, summaries), _ACCURACY)
        self._means = 1 - summaries["trace"] / self._rows
        spectra = [maps.eigenvalues[at, :rank] / self._rows for at, rank in enumerate(maps.ranks)]
        # Far from every row the kernel is 0, so a centred feature is there minus its mean.
        centres = [-far[:, 0] for far in self._centred(np.full((len(variables), 1), np.inf))]
        self._mixings, left = zip(*map(_uncentring, centres, spectra, self._means), strict=True)
        self._plain, self._weighted = Terms(self._means, left), Terms(1 / weights, spectra)
        # A number may leave its farthest outliers without features, but a category needs them all.
        are_whole = maps.are_accurate | [not is_delta(variable) for variable in variables]
        self.seconds = self._rows * (self._plain.seconds_a_row + self._weighted.seconds_a_row)
        if not (are_whole.all() and maps.ranks.all()):
            self.seconds = math.inf

    def sums(self, workers: Workers) -> Sums:
        m = self._rows

        def of_chunk(rows: slice, _: Workers) -> tuple[Vector, Vector, float]:
            centred = self._centred(np.ascontiguousarray(self._values[:, rows]))
            plain = list(map(np.matmul, self._mixings, centred))
            for features, mean in zip(plain, self._means, strict=True):
                features[0] += math.sqrt(mean)
            weighted = list(map(self._weighted_features, centred, range(len(centred))))
            row_means = np.prod([features[0] for features in plain], axis=0).sum()
            return self._plain.sums(plain), self._weighted.sums(weighted), row_means

        plain, weighted, row_means = functools.reduce(
            lambda a, b: (a[0] + b[0], a[1] + b[1], a[2] + b[2]),
            workers.map(of_chunk, spans(m, _CHUNK_ROWS), self.seconds),
        )
        row_means *= math.sqrt(self._means.prod())
        pure_dhsic = _pure_dhsic(self._plain.excess(plain, m), row_means, self._means, m)
        return Sums(pure_dhsic, self._weighted.excess(weighted, m))

    def _centred(self, values: Matrix) -> list[Matrix]:
        ranks = self._maps.ranks
        return np.split(self._maps.features(values, self._summaries, ranks), ranks.cumsum()[:-1])

    def _weighted_features(self, centred: Matrix, at: int) -> Matrix:
        """The first turns A into Ã, but for terms in 1/m²."""
        m, weight = self._rows, self._weights[at]
        diagonal = np.einsum("kt,kt->t", centred, centred)
        half = (diagonal - self._summaries["trace"][at] / (2 * (m - 1))) / (m - 2)
        return np.vstack([1 + weight * half, math.sqrt(weight) * centred])


def _uncentring(centre: Vector, spectrum: Vector, mean: float) -> tuple[Matrix, Vector]:
    """Return the mixtures of centred features that are K's, and the spectrum after the first.

    The first, plus the root of K's `mean`, is the rows' means over that root. The others are
    orthogonal.
    """
    shrinkage = 1 / (mean + math.sqrt(mean * max(mean - float(centre @ centre), 0.0)))
    across = np.eye(len(centre)) - shrinkage * np.outer(centre, centre)
    left, rotation = np.linalg.eigh(across * spectrum @ across)
    return np.vstack([centre / math.sqrt(mean), rotation.T[::-1] @ across]), left[::-1].clip(0)
