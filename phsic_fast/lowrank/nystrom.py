"""Features F with FFᵀ close to a Gaussian Gram matrix, in time and memory linear in the rows."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dtrtri
from scipy.spatial.distance import cdist

from ..engine.cholesky import pivoted_cholesky
from ..engine.pair import with_fixed_scale
from ..engine.variable import GAUSSIAN, Variable
from ..engine.workers import Workers, spans

Array = NDArray[np.float64]

_CANDIDATES = 2048  # for pivots; the features always cover every row


def gaussian_features(points: Array, tolerance: float, max_rank: int) -> Array:
    """Return F [row, feature] for exp(−d²), where `points` are in units of the bandwidth."""
    points = points.reshape(len(points), -1)
    candidates = points
    if len(points) > _CANDIDATES:
        # An even spread serves the bulk, and the farthest rows serve the tails.
        far = np.square(points - points.mean(axis=0)).sum(axis=1).argpartition(-_CANDIDATES // 4)
        even = np.linspace(0, len(points) - 1, _CANDIDATES * 3 // 4).astype(np.int64)
        candidates = points[np.union1d(even, far[-_CANDIDATES // 4 :])]
    out = np.empty((min(max_rank, len(candidates)), len(candidates)))
    pivots = np.empty(len(out), np.int64)
    rank = pivoted_cholesky(np.array(candidates.T, order="C"), tolerance, out, pivots)
    if candidates is points:
        return out[:rank].T
    pivots = pivots[:rank]
    whitening = dtrtri(np.triu(out[:rank, pivots]))[0]
    features = np.empty((len(points), rank))
    for rows in spans(len(points), 1024):
        squares = cdist(points[rows], candidates[pivots], "sqeuclidean")
        np.matmul(np.exp(-np.minimum(squares, 200.0)), whitening, out=features[rows])
    return features


def median_bandwidth(points: Array) -> float:
    """Return the median positive distance: exact for a scalar, and otherwise from 1,000 rows."""
    if points.ndim == 2:
        points = points[:, 0] if points.shape[1] == 1 else points[:: -(-len(points) // 1000)]
    return 1 / with_fixed_scale(Variable(GAUSSIAN, np.array(points, order="C")), Workers(1)).scale
