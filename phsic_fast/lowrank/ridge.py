"""Remove from many targets at once all that some conditioning columns explain."""

import math

import numpy as np

from .nystrom import Array, gaussian_features

# A sum of wide to narrow kernels fits smooth and rough functions alike: (width, weight, rank).
_KERNELS = ((4.0, 3.0, 40), (1.5, 1.0, 100), (0.5, 0.1, 160))
_LOG_PENALTIES = np.arange(-16.0, 10.0)


class Smoother:
    """Kernel ridge regression on `points`, with each target's penalty set by its likelihood."""

    def __init__(self, points: Array, linear: Array) -> None:
        reach = math.sqrt(points.shape[1])
        parts = [
            weight * gaussian_features(points / (width * reach), 1e-7, rank)
            for width, weight, rank in _KERNELS
        ]
        features = np.column_stack([*parts, 3 * linear])
        features -= features.mean(axis=0)
        values, vectors = np.linalg.eigh(features.T @ features)
        kept = values > 1e-13 * values[-1]
        self._values = values[kept]
        self._basis = features @ (vectors[:, kept] / np.sqrt(self._values))

    def residuals(self, targets: Array) -> tuple[Array, Array]:
        """Return what is left of each column of `targets`, and the degrees of freedom used."""
        targets = targets - targets.mean(axis=0)
        along, squares = self._basis.T @ targets, np.square(targets).sum(axis=0)
        ratios = self._values / np.exp(_LOG_PENALTIES)[:, None]
        shares = ratios / (1 + ratios)
        left = np.maximum(squares - shares @ np.square(along), 1e-14 * squares + 1e-300)
        surprises = (len(targets) - 1) * np.log(left) + np.log1p(ratios).sum(axis=1)[:, None]
        best = shares[surprises.argmin(axis=0)]
        return targets - self._basis @ (best.T * along), 1 + best.sum(axis=1)
