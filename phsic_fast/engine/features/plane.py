"""Features of a Gaussian variable of two columns, such as coordinates on a map.

Pivoted Cholesky on one row from each cell of a fine grid picks a few hundred pivots, however many
rows there are. One pass over the rows then proves that the features are exact, or else names the
rows to add.
"""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.workers import Workers, spans
from ..jit.compiler import Matrix, Vector, kernel
from ..jit.simd import EXP_BLOCK, exponentiate
from ..summaries import LEADING, Summary, call_normalise, call_set_norm, new_summary
from ..ties import log_ties
from ..variable import Variable

CHUNK_ROWS = 1024
_CELL_WIDTH = 0.1  # in bandwidths
_SAMPLED_ROWS, _ROUNDS = 400, 4
_MOST_CELLS, _MOST_PIVOTS = 12_000, 1600
_PIVOT_LEFT_OUT = 1e-12  # of each cell's diagonal entry
_TRACE_LEFT_OUT = 4e-11  # of ‖A₀‖


class Plane(NamedTuple):
    """Its features are orthogonal, and the longest come first."""

    variable: Variable
    summary: Summary
    pivots: Matrix
    weights: Matrix  # [pivot, feature]
    means: Vector  # of the features, before they are centred
    eigenvalues: Vector

    def features(self, rows: slice, chosen: slice = slice(None)) -> Matrix:
        entries = _entries(self.variable.data[rows], self.pivots, self.variable.scale)
        return np.asarray(entries @ self.weights[:, chosen] - self.means[chosen])


def factorise_plane(variable: Variable, for_pvalues: bool, workers: Workers) -> Plane | None:
    """Take a variable of a fixed scale. Return None if its rank is too high to pay."""
    m, scale = variable.rows, variable.scale
    cells, counts, others = _cells(variable.data, scale)
    most = min(int(7 * m**0.5), _MOST_PIVOTS)
    for _ in range(_ROUNDS if len(cells) <= _MOST_CELLS else 0):
        candidates = np.concatenate([cells, others])
        if (pivoted := _pivot(candidates, scale, most, workers)) is None:
            break
        chosen, features = pivoted
        pivots = candidates[chosen]
        inverse = np.asarray(np.linalg.inv(np.triu(features[:, chosen])), float)
        at_cells = features[:, : len(cells)].T
        mean, gram, left_out = _moments(variable, pivots, inverse, counts @ at_cells / m, workers)
        values, vectors = np.linalg.eigh(gram)
        values, vectors = values[::-1].clip(0), vectors[:, ::-1]

        summary = new_summary(m, scale, variable.unit)
        trace = summary["trace"] = values.sum()
        call_set_norm(summary, float(values @ values - trace * trace / (m - 1)))
        is_exact = left_out.sum() <= _TRACE_LEFT_OUT * summary["norm"]
        if is_exact or not np.ptp(variable.data, 0).any():
            means = mean @ vectors
            if for_pvalues and summary["norm"]:
                _add_invariants(summary, values, means, (at_cells - mean) @ vectors, counts)
                summary["log_ties"] = log_ties(variable, workers)
            return Plane(variable, summary, pivots, inverse @ vectors, means, values)
        if left_out.max() <= 2 * _PIVOT_LEFT_OUT:  # the kernel is too flat for more rows to help
            break
        worst = np.argsort(-left_out)[: np.count_nonzero(left_out > _PIVOT_LEFT_OUT)]
        picks = np.unique(np.geomspace(1, len(worst), _SAMPLED_ROWS).astype(np.int64)) - 1
        others = np.concatenate([others, variable.data[worst[picks]]])
    return None


def _moments(
    variable: Variable, pivots: Matrix, inverse: Matrix, centre: Vector, workers: Workers
) -> tuple[Vector, Matrix, Vector]:
    """Return the features' mean and centred products, and what they leave out of each row.

    `centre` is near enough to the mean that the sums do not cancel.
    """
    left_out = np.empty(variable.rows)

    def add(rows: slice, _: Workers) -> tuple[Matrix, Vector]:
        features = _entries(variable.data[rows], pivots, variable.scale) @ inverse
        left_out[rows] = abs(1 - np.einsum("ij,ij->i", features, features))
        features -= centre
        return features.T @ features, features.sum(axis=0)

    gram, sums = np.zeros(inverse.shape), np.zeros(len(centre))
    for part in workers.map(add, spans(variable.rows, CHUNK_ROWS)):
        gram, sums = gram + part[0], sums + part[1]
    return centre + sums / variable.rows, gram - np.outer(sums, sums / variable.rows), left_out


def _cells(points: Matrix, scale: float) -> tuple[Matrix, Vector, Matrix]:
    """Return the row nearest to the middle of each occupied cell, and the cell's number of rows.

    A cluster may fit in one cell, so also return a sample of the rows.
    """
    with np.errstate(all="ignore"):  # a far outlier needs only a cell apart from the others
        places = np.nan_to_num((points - np.median(points, axis=0)) * (scale / _CELL_WIDTH))
        keys = np.rint(places)
    order = np.lexsort([np.square(places - keys).sum(axis=1), *keys.T])
    keys = keys[order]
    starts = np.flatnonzero(np.append(True, (keys[1:] != keys[:-1]).any(axis=1)))
    sample = points[order[:: max(len(points) // _SAMPLED_ROWS, 1)]]
    return points[order[starts]], 1.0 * np.diff(starts, append=len(points)), sample


def _pivot(
    cells: Matrix, scale: float, most: int, workers: Workers
) -> tuple[list[int], Matrix] | None:
    """Return the pivots, and the features [feature, cell]."""
    features, left, chosen = np.empty((most, len(cells))), np.ones(len(cells)), list[int]()
    while left[pivot := int(left.argmax())] > _PIVOT_LEFT_OUT:
        if (rank := len(chosen)) == most:
            return None
        workers.check()
        column = _entries(cells[pivot, None], cells, scale)[0]
        column -= features[:rank, pivot] @ features[:rank]
        features[rank] = column / math.sqrt(left[pivot])
        left -= np.square(features[rank])
        chosen.append(pivot)
    return chosen, features[: len(chosen)]


def _add_invariants(
    summary: Summary, values: Vector, means: Vector, at_cells: Matrix, counts: Vector
) -> None:
    """Three sums are taken over the cells. They move the skewness by only about 1/m."""
    m, level = summary["rows"], summary["trace"] / (summary["rows"] - 1)
    d = -2 * at_cells @ means
    squares = summary["diagonal_squares"] = 4 * values @ means**2
    summary["diagonal_form"] = 4 * (values * means) @ (values * means) - level * squares
    summary["trace_cubed"] = ((values - level) ** 3).sum() - (m - 1 - len(values)) * level**3
    summary["diagonal_cubes"] = counts @ d**3
    summary["diagonal_rows"] = counts * d @ (np.square(at_cells) @ (values - 2 * level))
    leading = at_cells[:, : np.count_nonzero(values[::-1].cumsum() > 1e-3 * summary["trace"])]
    cubes = counts @ (d**3 - (d + summary["trace"] / m + level / m) ** 3)
    for rows in spans(len(counts), 64):
        entries = leading[rows] @ leading.T + level / m
        cubes += counts[rows] @ (np.square(entries) * entries) @ counts
    summary["entry_cubes"] = cubes
    summary["spectrum"][: min(LEADING, len(values))] = values[:LEADING]
    call_normalise(summary)


def _entries(points: Matrix, others: Matrix, scale: float) -> Matrix:
    out = np.empty(len(points) * len(others) + EXP_BLOCK)
    _fill_entries(points, others.T.copy(), scale, out)
    return out[:-EXP_BLOCK].reshape(len(points), len(others))


@kernel
def _fill_entries(points: Matrix, others: Matrix, scale: float, out: Vector) -> None:
    count = others.shape[1]
    for row in range(len(points)):
        line, a, b = out[row * count :], points[row, 0], points[row, 1]
        for k in range(count):
            across, down = (others[0, k] - a) * scale, (others[1, k] - b) * scale
            line[k] = across * across + down * down
        exponentiate(line, count, 1.0, 0.0)
