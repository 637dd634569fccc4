"""Average over the rows whose covariates are most alike."""

import math

import numpy as np
from scipy.spatial import KDTree

from ..engine.jit.compiler import IndexMatrix, Indices, Matrix, Vector, kernel
from ..runtime.workers import Workers

_NEIGHBOURS = 5


class Neighbours:
    """Each row's nearest others in a `space` [coordinate, row]. Equal rows share a site."""

    def __init__(self, space: Matrix, workers: Workers) -> None:
        space = space.round(7)  # so that rounding neither splits a site nor breaks a tie
        mixture = (space * np.sqrt(np.arange(2, 2 + len(space)) + math.pi)[:, None]).sum(axis=0)
        _, firsts, self._sites, sizes = np.unique(mixture, True, True, True)
        points = space.T[firsts]
        ranks = list(range(1, min(_NEIGHBOURS + 1, len(points)) + 1))
        tree, slack = KDTree(points, leafsize=24), max(len(space) - 2, 0) / 3
        distances = np.empty((len(points), len(ranks)))
        near = np.empty(distances.shape, np.int64)
        at = tree.indices  # in this order, successive queries meet the same leaves
        threads = workers.threads if len(points) > 16_000 else 1
        distances[at], near[at] = tree.query(points[at], ranks, eps=slack, workers=threads)
        # A site draws on others only until it has enough rows, and ties with the last fall out.
        is_needed = sizes[near].cumsum(axis=1) - sizes[near] <= _NEIGHBOURS
        shares = is_needed * np.clip(1e3 * (1 - distances / distances[:, -1:]), 0, 1)
        self._counts = np.maximum((shares * sizes[near]).sum(axis=1) - 1, 1)[self._sites]
        self._near, self._shares = near, shares

    def mean(self, functions: Matrix) -> Matrix:
        functions, out = np.ascontiguousarray(functions), np.empty(functions.shape)
        _fill_means(functions, self._sites, self._near, self._shares, self._counts, out)
        return out


@kernel
def _fill_means(
    functions: Matrix,
    sites: Indices,
    near: IndexMatrix,
    shares: Matrix,
    counts: Vector,
    out: Matrix,
) -> None:
    sums, nearby = np.empty(len(near), np.float64), np.empty(len(near), np.float64)
    for k in range(len(functions)):
        sums[:] = 0.0
        for row in range(sites.size):
            sums[np.uint64(sites[row])] += functions[k, row]
        for site in range(len(near)):
            total = 0.0
            for rank in range(near.shape[1]):
                total += shares[site, rank] * sums[np.uint64(near[site, rank])]
            nearby[site] = total
        for row in range(sites.size):
            out[k, row] = (nearby[np.uint64(sites[row])] - functions[k, row]) / counts[row]
