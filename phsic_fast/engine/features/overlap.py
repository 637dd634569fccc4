"""Bounds on a scalar's Gram matrix on the rows that it shares with each of many partners.

The moments of a few features on those rows are the scalar's own, less those in the rows that
the partner misses.
The features left out make a positive semidefinite part, which dropping rows can only shrink.
"""

import math
from typing import Annotated, Any

import numba
import numpy as np
from numpy.typing import NDArray

from ...runtime.workers import Workers, spans
from ..batch import Batch
from ..jit.compiler import Indices, Matrix, SingleMatrix, Stack, Vector, helper, kernel
from ..jit.simd import ROW_WIDTH, add_listed_rows, aligned_zeros
from ..summaries import Summaries, whole_norms

OVERLAP = np.dtype(
    [
        ("rows", float),
        # The rest are bounds, from above or below.
        ("most_shift", float),  # the squared length of the sum of all features
        ("least_trace", float),
        ("most_trace", float),
        ("least_norm", float),  # ‖A‖
        ("most_norm", float),
        ("least_cubes", float),  # tr A³
        ("least_top", float),  # the largest eigenvalue
        ("most_diagonal", float),  # Σd²
    ],
    align=True,
)
Overlaps = Annotated[NDArray[Any], numba.types.Array(numba.from_dtype(OVERLAP), 2, "C")]

# The lanes of a row: its first features, the products of the very first, 1, |f|² and |f|⁴.
_LINEAR, _QUADRATIC = 14, 5
_ONE, _LENGTH, _SQUARED_LENGTH = range(ROW_WIDTH - 3, ROW_WIDTH)
_RUN = 128  # rows added in single precision
_ROUNDING = 2 * (_RUN + 4) * 2.0**-24  # of the whole sum and the missing rows' together
_CELLS = 1 << 14  # whose features are made at once


def overlaps(batch: Batch, partners: Batch, workers: Workers) -> Overlaps:
    """Return [variable, partner]."""
    steps = spans(partners.size, max(1, 64 * _CELLS // batch.rows))
    lists = [np.nonzero(np.isnan(partners.take(span).read())) for span in steps]
    owners = np.concatenate([at[0] + span.start for at, span in zip(lists, steps, strict=True)])
    starts = np.searchsorted(owners, np.arange(partners.size + 1))
    missing = np.concatenate([at[1] for at in lists])
    tails = [batch.maps.tail_norms(rank) for rank in (_QUADRATIC, _LINEAR)]
    norms = np.column_stack([whole_norms(batch.summaries).clip(1e-100), *tails])
    out = np.empty((batch.size, partners.size), OVERLAP)
    panel = aligned_zeros((batch.rows, ROW_WIDTH), np.float32)
    for span in spans(batch.size, max(1, _CELLS // batch.rows)):
        workers.check()
        part = batch.take(span)
        values = part.read()
        features = part.maps.stacked_features(values, part.summaries, _LINEAR)
        _bound(values, features, part.summaries, norms[span], starts, missing, panel, out[span])
    return out


@kernel
def _bound(
    values: Matrix,
    features: Stack,
    summaries: Summaries,
    norms: Matrix,
    starts: Indices,
    missing: Indices,
    panel: SingleMatrix,
    out: Overlaps,
) -> None:
    """`norms` has ‖A‖, then the norms beyond the quadratic and the linear features."""
    whole, sums = np.empty(ROW_WIDTH, np.float64), np.empty(ROW_WIDTH, np.float64)
    zeros, every_row = np.zeros(ROW_WIDTH, np.float64), np.arange(values.shape[1])
    for v in range(len(values)):
        unit = norms[v, 0]  # since single precision has little range
        _fill_panel(values[v], features[:, v], 1 / math.sqrt(unit), panel)
        _add_up(panel, every_row, zeros, 1.0, whole)
        rest, far = norms[v, 1] / unit, norms[v, 2] / unit
        unseen = max(summaries[v].trace / unit - whole[_LENGTH], 0.0)
        for partner in range(out.shape[1]):
            _add_up(panel, missing[starts[partner] : starts[partner + 1]], whole, -1.0, sums)
            _bound_one(whole, sums, rest, far, unseen, unit, out[v, partner])


@helper
def _fill_panel(values: Vector, features: Matrix, factor: float, panel: SingleMatrix) -> None:
    for row in range(values.size):
        line, length, lane = panel[row], np.float32(0), _LINEAR
        for k in range(_LINEAR):
            line[k] = features[k, row] * factor
            length += line[k] * line[k]
        for k in range(_QUADRATIC):
            for l in range(k + 1):
                line[lane] = line[k] * line[l]
                lane += 1
        line[_ONE] = not math.isnan(values[row])
        line[_LENGTH], line[_SQUARED_LENGTH] = length, length * length


@helper
def _add_up(panel: SingleMatrix, rows: Indices, start: Vector, sign: float, out: Vector) -> None:
    for top in range(0, max(rows.size, 1), _RUN):
        add_listed_rows(out, out if top else start, panel, rows[top : top + _RUN], sign)


@helper
def _bound_one(
    whole: Vector, sums: Vector, rest: float, far: float, unseen: float, unit: float, out: Any
) -> None:
    """`rest` and `far` are the norms beyond the quadratic and the linear features."""
    n, lost = sums[_ONE], whole[_ONE] - sums[_ONE]
    share, shift = 1 / max(n, 1.0), 0.0
    error = _ROUNDING * whole[_LENGTH] * (2 + 2 * math.sqrt(whole[_ONE] * share))
    for k in range(_LINEAR):
        shift += sums[k] * sums[k]
    squares = cubes = top = 0.0
    lane = _LINEAR
    for k in range(_QUADRATIC):
        for l in range(k + 1):
            entry = sums[lane] - sums[k] * sums[l] * share
            squares += entry * entry * (1 + (l < k))
            lane += 1
        entry = max(entry - error, 0.0)
        cubes, top = cubes + entry * entry * entry, max(top, entry)
    norm, trace = math.sqrt(squares), sums[_LENGTH] - shift * share
    most_norm = min(norm + rest + error, 1.0)
    # A diagonal entry is |f|² − 2f·f̄ + |f̄|², plus that of the far features.
    spread = sums[_SQUARED_LENGTH] - sums[_LENGTH] * sums[_LENGTH] * share
    spread = math.sqrt(
        max(spread, 0.0)
        + 2 * _ROUNDING * whole[_SQUARED_LENGTH] * (1 + math.sqrt(whole[_ONE] * share))
    )
    spread += 2 * math.sqrt((shift + error) * most_norm) * share + far

    # A row's squared distance from the mean is at most 1 + the mean entry.
    longest = (2 - (whole[_LENGTH] + unseen) * unit / max(whole[_ONE], 1.0)) / unit
    lost_unseen = lost * longest - (whole[_LENGTH] - sums[_LENGTH]) + far * min(lost, n) * share
    least_trace = trace + max(unseen - lost_unseen, 0.0) - 2 * error

    out.rows = n
    out.most_shift = (
        shift * 1.01 + error * _ROUNDING * 100 * whole[_ONE] + far * min(lost, n)
    ) * unit
    out.least_trace, out.most_trace = (
        max(least_trace, 0.0) * unit,
        (trace + unseen + error) * unit,
    )
    out.least_norm, out.most_norm = max(norm - error, 0.0) * unit, most_norm * unit
    out.least_cubes, out.least_top = cubes * unit * unit * unit, top * unit
    out.most_diagonal = spread * spread * unit * unit
