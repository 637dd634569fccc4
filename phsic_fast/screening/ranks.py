"""Mid-ranks, and the correlations built on them, for rows of a matrix with NaN as a gap."""

import numpy as np

from ..engine.jit.compiler import Matrix, Vector


def midranks(values: Matrix) -> Matrix:
    # scipy.stats has this too, but importing it would double the time to a first result.
    order = np.argsort(values, axis=1)
    order += np.arange(len(values))[:, None] * values.shape[1]
    ordered = values.ravel()[order]
    is_first = np.ones(values.shape, bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=is_first[:, 1:])
    if is_first.all():
        ranked = np.broadcast_to(np.arange(values.shape[1], dtype=np.float64), values.shape)
    else:
        starts = np.flatnonzero(is_first)
        sizes = np.diff(starts, append=values.size)
        ranked = np.repeat(starts % values.shape[1] + (sizes - 1) / 2, sizes).reshape(values.shape)
    ranks = np.empty(values.shape)
    ranks.ravel()[order] = ranked
    ranks[np.isnan(values)] = np.nan
    return ranks


def unit_rows(values: Matrix, spans: list[slice] | None = None) -> Matrix:
    """Centre each row within `spans` and scale it to length 1; gaps and constants become 0."""
    rows, gaps = values.copy(), np.isnan(values)
    rows[gaps] = 0.0
    for span in spans or [slice(None)]:
        counts = np.maximum(rows[:, span].shape[1] - np.count_nonzero(gaps[:, span], axis=1), 1)
        rows[:, span] -= (rows[:, span].sum(axis=1) / counts)[:, None]
    rows[gaps] = 0.0
    lengths = np.sqrt(row_dots(rows, rows))
    rows /= np.where(lengths > 0, lengths, np.inf)[:, None]
    return rows


def row_dots(a: Matrix, b: Matrix) -> Vector:
    return np.asarray(np.einsum("ij,ij->i", a, b))
