"""Features F with FFᵀ close to a Gaussian Gram matrix (Williams and Seeger 2001)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dtrtri

from ..engine.summarise import with_fixed_scales
from ..engine.variable import Variable
from ..kernels import Gaussian
from ..runtime.workers import Workers, spans
from .loops.functions import fill_bumps, pivoted_cholesky

Array = NDArray[np.float64]

_CANDIDATES = 2048  # for pivots; the features always cover every row


def gaussian_features(points: Array, tolerance: float, max_rank: int) -> Array:
    """Return F [row, feature] for exp(−d²), where `points` are in units of the bandwidth."""
    points = points.reshape(len(points), -1)
    candidates = pivot_candidates(points)
    features, nystrom = factorise(candidates, tolerance, max_rank)
    return (features if candidates is points else nystrom.features(points)).T


class Nystrom(NamedTuple):
    """A feature map: mixtures of the kernel at a few centres."""

    centres: Array  # [centre, column]
    coefficients: Array  # [feature, centre]

    def features(self, points: Array) -> Array:
        """Return [feature, row]."""
        out = np.empty((len(self.coefficients), len(points)))
        for rows in spans(len(points), 1024):
            bumps = np.empty((len(self.centres), rows.stop - rows.start))
            fill_bumps(np.array(points[rows].T, order="C"), self.centres, 1.0, bumps)
            out[:, rows] = self.coefficients @ bumps
        return out


def pivot_candidates(points: Array) -> Array:
    if len(points) <= _CANDIDATES:
        return points
    # An even spread serves the bulk, and the farthest rows serve the tails.
    far = np.square(points - points.mean(axis=0)).sum(axis=1).argpartition(-_CANDIDATES // 4)
    even = np.linspace(0, len(points) - 1, _CANDIDATES * 3 // 4).astype(np.int64)
    return points.take(np.union1d(even, far[-_CANDIDATES // 4 :]), axis=0)


def factorise(points: Array, tolerance: float, max_rank: int) -> tuple[Array, Nystrom]:
    """Return the features [feature, row] of these points, and the map for any others."""
    out = np.empty((min(max_rank, len(points)), len(points)))
    pivots = np.empty(len(out), np.int64)
    rank = pivoted_cholesky(np.array(points.T, order="C"), tolerance, out, pivots)
    coefficients = dtrtri(np.triu(out[:rank, pivots[:rank]]))[0].T
    return out[:rank], Nystrom(np.array(points[pivots[:rank]], order="C"), coefficients)


def median_bandwidth(points: Array) -> float:
    """Return the median positive distance: exact for a scalar, and otherwise from 1,000 rows."""
    if points.ndim == 2:
        points = points[:, 0] if points.shape[1] == 1 else points[:: -(-len(points) // 1000)]
    variable = Variable(Gaussian.form, np.array(points, order="C"), by_median=True)
    return 1 / with_fixed_scales([variable], Workers(1))[0].scale
