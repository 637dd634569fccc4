"""The peers' half of the benchmark: `python -m bench.peers.others times|powers` prints JSON.

minepy needs an older Python than this library does, so this module runs in the peers' own
environment and imports nothing of phsic_fast.
"""

import json
import math
import sys
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version

import dcor
import minepy
import numpy as np
import pandas as pd
import phik
from ccc.coef import ccc
from scipy import stats

from ..samples import Array
from ..support.timing import Call, once, seconds
from . import shapes
from .tables import TABLES

_MINE = {"est": "mic_e", "c": 5}  # its authors' later estimator, at a sixth of the default's cost
_BEST_POWER = 0.8
_SAMPLE_SECONDS = 0.1  # the least time of the columns that stand for a table
_PACKAGES = ("ccc-coef", "minepy", "scipy", "dcor", "phik")


def _mine(x: Array, y: Array) -> minepy.MINE:
    mine = minepy.MINE(**_MINE)
    mine.compute_score(x, y)
    return mine


def _xi(x: Array, y: Array) -> float:
    """A screen does not know which column is a function of the other."""
    return stats.chatterjeexi([x, y], [y, x], y_continuous=True, axis=1).statistic.max()


_ON_RANKS: dict[str, Callable[[Array, Array], float]] = {
    "CCC": ccc,
    "MIC": lambda x, y: _mine(x, y).mic(),
    "TIC": lambda x, y: _mine(x, y).tic(),
    "ξ": _xi,
}
_STATISTICS = _ON_RANKS | {
    "dCor": dcor.u_distance_correlation_sqr,
    "phik": lambda x, y: phik.phik_from_array(x, y, num_vars=["x", "y"]),
}


def _scores(peer: str, xs: Array, ys: Array) -> Array:
    return np.array(list(map(_STATISTICS[peer], xs, ys)))


@cache
def _rank_null(peer: str) -> Array:
    return _scores(peer, *np.random.default_rng(0).random((2, 4000, shapes.ROWS)))


def _power(peer: str, xs: Array, ys: Array) -> float:
    if peer in _ON_RANKS:
        unrelated = _rank_null(peer)
    else:
        unrelated = np.concatenate([_scores(peer, xs, np.roll(ys, k, axis=0)) for k in (1, 2)])
    return shapes.power(_scores(peer, xs, ys), unrelated)


def _noise(shape: str) -> float:
    """Bisect for the noise at which the best peer has `_BEST_POWER`. phik is too slow to ask."""
    low, high = 0.1, 10.0
    for _ in range(7):
        middle = math.sqrt(low * high)
        sample = shapes.draw(shape, middle, 200, seed=1)
        is_found = any(_power(peer, *sample) > _BEST_POWER for peer in ("dCor", *_ON_RANKS))
        low, high = (middle, high) if is_found else (low, middle)
    return math.sqrt(low * high)


def _powers(shape: str) -> dict[str, object]:
    noise = _noise(shape)
    sample = shapes.draw(shape, noise, shapes.SAMPLES, seed=0)
    return {"noise": noise, "powers": {peer: _power(peer, *sample) for peer in _STATISTICS}}


def _xi_by_scipy(columns: Array) -> object:
    return [stats.chatterjeexi(x, columns, y_continuous=True, axis=1).statistic for x in columns]


def _xi_by_numpy(columns: Array) -> object:
    """SciPy ranks each pair again. This ranks each column once, and assumes no ties."""
    orders, rows = columns.argsort(axis=1), columns.shape[1]
    ranks = orders.argsort(axis=1).T.astype(np.min_scalar_type(-rows), order="C")
    steps = [abs(np.diff(ranks.take(order, axis=0), axis=0)).sum(axis=0) for order in orders]
    return 1 - 3 * np.array(steps) / (rows**2 - 1)


def _dcor(columns: Array) -> object:
    """Each column meets itself too, which gives the variances once."""
    covariances = partial(dcor.rowwise, dcor.distance_covariance_sqr)
    tails = (columns[at:] for at in range(len(columns)))
    return [covariances(np.broadcast_to(tail[0], tail.shape), tail) for tail in tails]


def _phik(columns: Array) -> object:
    return phik.phik_matrix(pd.DataFrame(columns.T), list(range(len(columns))), njobs=1)


_MATRICES: dict[str, Callable[[Array], object]] = {
    "CCC": ccc,
    "MIC and TIC": partial(minepy.pstats, **_MINE),
    "ξ, by SciPy": _xi_by_scipy,
    "ξ, by NumPy": _xi_by_numpy,
    "dCor": _dcor,
    "phik": _phik,
}


def _seconds(matrix: Callable[[Array], object], columns: Array) -> float:
    """Time ever more of the columns, on one thread, and scale up to all of them.

    The time for each column is a line in their number, so work that a peer does once a column is
    not charged to every pair.
    """

    def first(count: int) -> Call:
        return Call(partial(matrix, columns[:count]))

    first(2).run()
    count = 4
    while count < len(columns) and once(first(count)) < _SAMPLE_SECONDS:
        count = min(2 * count, len(columns))
    counts = count // 2, count
    line = np.polyfit(counts, [seconds(first(size), 0) / size for size in counts], 1)
    return float(np.polyval(line, len(columns)) * len(columns))


def times() -> dict[str, dict[str, float]]:
    tables = {name: np.ascontiguousarray(make().T, float) for name, make in TABLES.items()}
    return {
        peer: {name: _seconds(matrix, columns) for name, columns in tables.items()}
        for peer, matrix in _MATRICES.items()
    }


def powers() -> dict[str, dict[str, object]]:
    return {shape: _powers(shape) for shape in shapes.SHAPES}


if __name__ == "__main__":
    results = {"times": times, "powers": powers}[sys.argv[1]]()
    print(json.dumps({"results": results, "versions": {name: version(name) for name in _PACKAGES}}))
