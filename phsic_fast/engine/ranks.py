"""Mid-ranks, and the correlations built on them, for rows of a matrix with NaN as missing."""

import numpy as np

from .jit.compiler import IndexMatrix, Matrix, Vector
from .variable import MIN_ROWS

_LONG_ROWS = 2000


def sorting(values: Matrix) -> IndexMatrix:
    """Long columns of mostly zeros are sorted far sooner without them."""
    if values.shape[1] < _LONG_ROWS or 2 * np.count_nonzero(values) > values.size:
        return np.argsort(values, axis=1)
    orders = np.empty(values.shape, np.int64)
    for column, order in zip(values, orders, strict=True):
        is_zero = column == 0
        others = np.flatnonzero(~is_zero)
        others, below = others[np.argsort(column[others])], np.count_nonzero(column[others] < 0)
        np.concatenate([others[:below], np.flatnonzero(is_zero), others[below:]], out=order)
    return orders


def midranks(values: Matrix) -> Matrix:
    # scipy.stats has this too, but importing it would double the time to a first result.
    order = sorting(values)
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
    """Centre each row within `spans` and scale it to length 1; NaN and constants become 0."""
    rows, missing = values.copy(), np.isnan(values)
    rows[missing] = 0.0
    for span in spans or [slice(None)]:
        counts = np.maximum(rows[:, span].shape[1] - np.count_nonzero(missing[:, span], axis=1), 1)
        rows[:, span] -= (rows[:, span].sum(axis=1) / counts)[:, None]
    rows[missing] = 0.0
    lengths = np.sqrt(row_dots(rows, rows))
    rows /= np.where(lengths > 0, lengths, np.inf)[:, None]
    return rows


def correlations(x: Matrix, y: Matrix, groups: list[slice]) -> Matrix:
    """Correlate each row of x with each of y within groups, where both have a value."""
    a, b = unit_rows(x, groups), unit_rows(y, groups)
    has_x, has_y = ~np.isnan(x), ~np.isnan(y)
    if has_x.all() and has_y.all():
        return np.asarray(a @ b.T)
    products, x_squares, y_squares = np.zeros((3, len(x), len(y)))
    for rows in groups:
        f, g, u, v = a[:, rows], b[:, rows], 1.0 * has_x[:, rows], 1.0 * has_y[:, rows]
        n, x_sums, y_sums = (u @ v.T).clip(1), f @ v.T, u @ g.T
        products += (f @ g.T - x_sums * y_sums / n) * (n >= MIN_ROWS)
        x_squares += (np.square(f) @ v.T - x_sums**2 / n) * (n >= MIN_ROWS)
        y_squares += (u @ np.square(g).T - y_sums**2 / n) * (n >= MIN_ROWS)
    varies = np.minimum(x_squares, y_squares) > 1e-13
    lengths = np.sqrt(np.where(varies, x_squares * y_squares, np.inf))
    return np.asarray(products / lengths).clip(-1, 1)


def row_dots(a: Matrix, b: Matrix) -> Vector:
    return np.asarray(np.einsum("ij,ij->i", a, b))


def neighbours_correlation(values: Vector) -> float:
    """Return the autocorrelation of the ranks at lag 1."""
    (ranks,) = unit_rows(midranks(values[None]))
    return float(ranks[1:] @ ranks[:-1])
