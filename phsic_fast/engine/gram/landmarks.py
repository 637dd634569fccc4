"""What p-values need from a Gaussian variable of a few columns, with no further pass.

Some columns of K give a matrix that lies below A (Williams and Seeger 2001), so none of its
eigenvalues is too large. If they nearly add up to the exact ‖A‖², none is much too small either.
"""

import math

import numpy as np

from ...runtime.workers import TASK_SECONDS, Workers, spans
from .. import costs
from ..jit.compiler import Indices, Matrix, Stack, Vector, as_helper, kernel
from ..jit.lanes import WIDTH, load, store
from ..jit.simd import (
    LANES,
    STRIP,
    add_rows,
    add_wide_product,
    aligned_zeros,
    round_up,
    set_squared_distances,
)
from ..jit.vectors import zero_strips
from ..summaries import LEADING, Summary, call_normalise
from ..variable import GAUSSIAN, Variable
from .direct import Centred
from .entries import apply_profile
from .invariants import Powers, set_entry_sums
from .points import TILE, plain_panels
from .tiles import Gram

_MISSED = 8e-3  # of ‖A‖². What is left in doubt is a fifth of that, in λ₁ and in tr A³.
_RIDGE = 1e-5  # of a typical entry on the diagonal; less would magnify rounding
_MOST = 384  # landmarks; even so many are too few for 16 columns, whose panels differ


def spread_over(rows: Indices, count: int) -> Indices:
    return rows[((np.arange(count) + 0.5) * len(rows) / count).astype(np.int64)]


def set_from_landmarks(
    variable: Variable, centred: Centred, summary: Summary, workers: Workers
) -> bool:
    """Complete the summary, or else leave it alone and return False."""
    m, needed = variable.rows, 4 * variable.columns**2
    width = round_up(min(5 * needed // 4 + 32, 4 * math.isqrt(m), _MOST), STRIP)
    if variable.form.code != GAUSSIAN or width < needed:
        return False
    count, level = width - 2, centred.trace / (m - 1)
    rows, e = centred.gram.points.rows, centred.diagonal * (m / (m - 2))
    landmarks = plain_panels(rows[spread_over(np.argsort(e, kind="stable"), count)])
    own, panels = np.empty((width, width)), centred.gram.points.panels
    _fill_columns(centred.gram, landmarks, landmarks, own)
    own = own[:count, :count] - own[:count, :count].mean(axis=0)
    own -= own.mean(axis=1, keepdims=True)
    try:
        factor = np.linalg.cholesky(own + _RIDGE * level * np.eye(count))
    except np.linalg.LinAlgError:  # the kernel is flat to rounding
        return False

    def multiply(span: slice, _: Workers) -> Matrix:
        products = aligned_zeros((width, width))
        _add_products(centred.gram, panels[span.start // LANES :], landmarks, e[span], products)
        return products

    step = round_up(int(TASK_SECONDS / costs.MULTIPLY / width**2), TILE)
    products = np.tril(sum(workers.map(multiply, spans(m, step))))
    sums, against_e = products[count:, :count]
    moments = products[:count, :count] + np.tril(products[:count, :count], -1).T
    moments -= np.outer(sums, sums / m)
    matrix = _whitened(factor, _whitened(factor, moments).T)
    missed = centred.squared_norm + level * centred.trace - np.vdot(matrix, matrix)
    if not abs(missed) <= _MISSED * centred.squared_norm:
        return False

    # What the landmarks miss is spread about evenly over the eigenvalues.
    values, trace = np.linalg.eigvalsh(matrix)[::-1], matrix.trace()
    values += missed / (trace + math.sqrt(max(trace * trace + count * missed, 0.0)))
    identity_part = level * (3 * centred.squared_norm + level * centred.trace)
    summary["trace_cubed"] = (values**3).sum() - identity_part
    summary["spectrum"][:LEADING] = values[:LEADING]

    # The diagonal is a smooth function of the rows, which the landmarks hold almost whole.
    form = np.square(_whitened(factor, against_e[:, None])).sum() - e @ (e * (level + e))
    set_entry_sums(summary, _powers(centred, e, float(form)))
    call_normalise(summary)
    return True


def _whitened(factor: Matrix, values: Matrix) -> Matrix:
    """Centre over the landmarks, and solve with their triangular factor."""
    out = aligned_zeros((len(values), round_up(values.shape[1], STRIP)))
    out[:, : values.shape[1]] = values - values.mean(axis=0)
    _substitute(-factor, out)
    return out[:, : values.shape[1]]


@kernel
def _substitute(negated: Matrix, rows: Matrix) -> None:
    for i in range(len(rows)):
        add_rows(rows[i], negated[i], rows, i)
        for j in range(0, rows.shape[1], WIDTH):
            store(rows[i], j, load(rows[i], j) * (-1 / negated[i, i]))


@kernel
def _add_products(gram: Gram, rows: Stack, landmarks: Stack, e: Vector, out: Matrix) -> None:
    """Add the lower triangle of CᵀC, where C has the landmarks' columns of K, then 1 and e."""
    columns = zero_strips(np.int64(TILE), len(out))
    for top in range(0, e.size, TILE):
        _fill_strips(gram, rows[top // LANES :], landmarks, columns)
        depth = min(TILE, e.size - top)
        for i in range(depth):
            columns[i, -2], columns[i, -1] = 1.0, e[top + i]
        for at in range(0, len(out), WIDTH):
            add_wide_product(out[at : at + WIDTH, : at + WIDTH], columns.T[at:], columns, depth)


def _powers(centred: Centred, e: Vector, form: float) -> Powers:
    """Expand the sums over the entries k = U + vᵢ + vⱼ, and solve for those over U."""
    m, (sums, squares, cubes) = len(e), centred.moments
    half = sums.sum() / (2 * m * (m - 1))
    v = half - e / 2
    rows = e @ (squares - (m - 4) * v * v - 2 * m * half * v) + form
    against_v = half * (centred.squared_norm - (m - 2) / m * (e @ e)) - rows / 2
    of_v = (2 * m - 8) * (v @ (v * v)) + 6 * m * half * (v @ v)
    of_u = cubes.sum() - 6 * against_v - 1.5 * form - of_v
    return Powers(float(e @ e), float(e @ (e * e)), of_u, rows, form)


def kernel_columns(variable: Variable, gram: Gram, landmarks: Indices) -> Matrix:
    """Return some columns of K, less a constant."""
    if variable.order is not None:
        cells = np.ix_(variable.order, variable.order[landmarks])
        return np.asarray(gram.scale * variable.data[cells])
    rows = gram.points.rows
    if variable.form.profile is None:
        return np.asarray(rows @ rows[landmarks].T)
    out = np.empty((round_up(len(rows)), round_up(len(landmarks))))
    _fill_columns(gram, plain_panels(rows), plain_panels(rows[landmarks]), out)
    return out[: len(rows), : len(landmarks)]


@kernel
def _fill_columns(gram: Gram, rows: Stack, landmarks: Stack, out: Matrix) -> None:
    for top in range(0, len(out), LANES):
        strip = out[top : top + LANES]
        set_squared_distances(strip, rows[top // LANES :], landmarks, rows.shape[1])
        apply_profile(gram.entries, strip, strip.size, True, gram.scale, gram.shift)


_fill_strips = as_helper(_fill_columns)
