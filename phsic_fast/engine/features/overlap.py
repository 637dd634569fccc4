"""Bounds on a scalar's Gram matrix on the rows that it shares with each of many partners.

The moments of a few features on those rows are the scalar's own, less those in the rows that
the partner misses.
The features left out make a positive semidefinite part, which dropping rows can only shrink.
"""

from typing import Annotated, Any

import numba
import numpy as np
from numpy.typing import NDArray

from ...runtime.workers import Workers, spans
from ..batch import Batch
from ..devices.device import Device
from ..jit.compiler import (
    IndexMatrix,
    Matrix,
    SingleMatrix,
    Stack,
    Vector,
    elementwise,
    helper,
    kernel,
)
from ..jit.lanes import WIDTH, in_lanes
from ..jit.listed import ROW_WIDTH, add_listed_rows
from ..jit.scalars import Fields, select
from ..jit.simd import aligned_zeros
from ..jit.vectors import zero_strips
from ..summaries import whole_norms

OVERLAP = np.dtype(
    [
        ("rows", "f4"),
        ("one", "f4"),  # an entry of 1, in the units of the others
        # The rest are bounds, from above or below, whose margins far exceed this rounding.
        ("most_shift", "f4"),  # the squared length of the sum of all features
        ("least_trace", "f4"),
        ("most_trace", "f4"),
        ("least_norm", "f4"),  # ‖A‖
        ("most_norm", "f4"),
        ("least_cubes", "f4"),  # tr A³
        ("least_top", "f4"),  # the largest eigenvalue
        ("most_diagonal", "f4"),  # Σd²
    ],
)
Overlaps = Annotated[NDArray[Any], numba.types.Array(numba.from_dtype(OVERLAP), 2, "C")]
_Rows = Annotated[NDArray[np.int32], numba.types.Array(numba.types.int32, 1, "C")]

# The lanes of a row: its first features, the products of the very first, 1, |f|² and |f|⁴.
_LINEAR, _QUADRATIC = 14, 5
_ONE, _LENGTH, _SQUARED_LENGTH = range(ROW_WIDTH - 3, ROW_WIDTH)
_RUN = 128  # rows added in single precision
_ROUNDING = 2 * (_RUN + 4) * 2.0**-24  # of the whole sum and the missing rows' together
_CELLS = 1 << 14  # whose features are made at once
_CACHED_ROWS, _LEAST_LISTED = 200, 40


def overlaps(batch: Batch, units: Vector, partners: Batch, device: Device, workers: Workers) -> Any:
    """Return records of OVERLAP as [variable, partner], for Gram matrices in these `units`."""
    unit = whole_norms(batch.summaries).clip(1e-100)  # since single precision has little range
    tails = [batch.maps.tail_norms(rank) / unit for rank in (_QUADRATIC, _LINEAR)]
    sizes = np.column_stack([unit, batch.summaries["trace"] / unit, *tails, unit / units])
    if not device.runs_kernels:
        return _by_products(batch, partners, sizes, device, workers)
    starts, missing = _missing_rows(partners)
    out = np.empty((batch.size, partners.size), OVERLAP)
    panel = aligned_zeros((batch.rows, ROW_WIDTH), np.float32)
    for span in spans(batch.size, max(1, _CELLS // batch.rows)):
        workers.check()
        _bound(*_features(batch.take(span)), sizes[span], starts, missing, panel, out[span])
    return out


def _missing_rows(batch: Batch) -> tuple[IndexMatrix, _Rows]:
    """List them by stretches of rows, and say where [stretch, variable] starts and the last ends.

    Where many are missing, a stretch is what the fastest cache holds of a panel.
    """
    share = 1 - batch.summaries["rows"].mean() / batch.rows
    length = max(_CACHED_ROWS, int(min(_LEAST_LISTED / max(share, 1e-9), 64 * _CELLS / batch.size)))
    counts, lists, cuts = [], [], spans(batch.rows, length)
    for rows in cuts:
        are_missing = np.isnan(batch.read(rows))
        counts.append(np.append(0, np.count_nonzero(are_missing, axis=1)))
        lists.append(np.flatnonzero(are_missing) % are_missing.shape[1] + rows.start)
    return np.cumsum(counts).reshape(len(cuts), -1), np.concatenate(lists, dtype=np.int32)


def _features(batch: Batch) -> tuple[Matrix, Stack]:
    """Return the values too."""
    values = batch.read()
    return values, batch.maps.stacked_features(values, batch.summaries, _LINEAR)


def _by_products(
    batch: Batch, partners: Batch, sizes: Matrix, device: Device, workers: Workers
) -> Fields:
    """A GPU sooner multiplies by the partners' masks than lists their missing rows."""
    masks = device.put(~np.isnan(partners.read())).astype(np.float64)
    whole, sums = (device.zeros((ROW_WIDTH, batch.size, width)) for width in (1, partners.size))

    def add_up(span: slice, _: Workers) -> None:
        values, features = _features(batch.take(span))
        lanes, factors = device.zeros((ROW_WIDTH, *values.shape)), sizes[span, :1] ** -0.5
        _fill_lanes(device.put(features), ~np.isnan(values), factors, lanes)
        whole[:, span, 0], sums[:, span] = lanes.sum(axis=2, dtype=float), lanes @ masks.T

    list(workers.map(add_up, spans(batch.size, max(1, 16 * _CELLS // batch.rows))))
    _bound_one(whole, sums, device.put(sizes.T[:, :, None]), out := Fields())
    return out


@kernel
def _bound(
    values: Matrix,
    features: Stack,
    sizes: Matrix,
    starts: IndexMatrix,
    missing: _Rows,
    panel: SingleMatrix,
    out: Overlaps,
) -> None:
    whole, sums = np.empty(ROW_WIDTH, np.float64), zero_strips(out.shape[1], ROW_WIDTH)
    zeros, rows = np.zeros(ROW_WIDTH, np.float64), values.shape[1]
    made, every_row = np.empty((ROW_WIDTH, WIDTH), np.float64), np.arange(rows).astype(np.int32)
    for v in range(len(values)):
        own = sizes[v, 0], sizes[v, 1], sizes[v, 2], sizes[v, 3], sizes[v, 4]
        for top in range(0, rows, WIDTH):
            column, part = in_lanes(values[v : v + 1, top:])[0], in_lanes(features[:, v, top:])
            _fill_lanes(part, select(column == column, 1.0, 0.0), own[0] ** -0.5, in_lanes(made))
            for row in range(min(WIDTH, rows - top)):
                for lane in range(ROW_WIDTH):
                    panel[np.uint64(top + row), lane] = made[lane, row]
        _add_up(panel, every_row, zeros, 1.0, whole)
        for stretch, ends in enumerate(starts):
            for k in range(out.shape[1]):
                before = sums[k] if stretch else whole
                _add_up(panel, missing[ends[k] : ends[k + 1]], before, -1.0, sums[k])
        for left in range(0, out.shape[1], WIDTH):
            _bound_one(whole, in_lanes(sums[left:].T), own, in_lanes(out[v, left:]))


@elementwise
def _fill_lanes(features: Any, is_present: Any, factor: Any, lanes: Any) -> None:
    length, lane = 0.0, _LINEAR
    for k in range(_LINEAR):
        lanes[k] = features[k] * factor
        length += lanes[k] * lanes[k]
    for k in range(_QUADRATIC):
        for l in range(k + 1):
            lanes[lane] = lanes[k] * lanes[l]
            lane += 1
    lanes[_ONE], lanes[_LENGTH], lanes[_SQUARED_LENGTH] = is_present, length, length * length


@helper
def _add_up(panel: SingleMatrix, rows: _Rows, start: Vector, sign: float, out: Vector) -> None:
    for top in range(0, max(rows.size, 1), _RUN):
        add_listed_rows(out, out if top else start, panel, rows[top : top + _RUN], sign)


@elementwise
def _bound_one(whole: Any, sums: Any, sizes: Any, out: Any) -> None:
    """`sizes` has ‖A‖; over that, tr A and the norms beyond the quadratic and the linear
    features; and ‖A‖ in the units of `out`."""
    whole_norm, whole_trace, rest, far, unit = sizes
    unseen = np.maximum(whole_trace - whole[_LENGTH], 0.0)
    n, lost = sums[_ONE], whole[_ONE] - sums[_ONE]
    share, shift = 1 / np.maximum(n, 1.0), 0.0
    error = _ROUNDING * whole[_LENGTH] * (2 + 2 * np.sqrt(whole[_ONE] * share))
    for k in range(_LINEAR):
        shift += sums[k] * sums[k]
    squares = cubes = top = 0.0
    lane = _LINEAR
    for k in range(_QUADRATIC):
        for l in range(k + 1):
            entry = sums[lane] - sums[k] * sums[l] * share
            squares += entry * entry * (1 + (l < k))
            lane += 1
        entry = np.maximum(entry - error, 0.0)
        cubes, top = cubes + entry * entry * entry, np.maximum(top, entry)
    norm, trace = np.sqrt(squares), sums[_LENGTH] - shift * share
    most_norm = np.minimum(norm + rest + error, 1.0)
    # A diagonal entry is |f|² − 2f·f̄ + |f̄|², plus that of the far features.
    spread = sums[_SQUARED_LENGTH] - sums[_LENGTH] * sums[_LENGTH] * share
    spread = np.sqrt(
        np.maximum(spread, 0.0)
        + 2 * _ROUNDING * whole[_SQUARED_LENGTH] * (1 + np.sqrt(whole[_ONE] * share))
    )
    spread += 2 * np.sqrt((shift + error) * most_norm) * share + far

    # A row's squared distance from the mean is at most 1 + the mean entry.
    longest = (
        2 - (whole[_LENGTH] + unseen) * whole_norm / np.maximum(whole[_ONE], 1.0)
    ) / whole_norm
    lost_unseen = (
        lost * longest - (whole[_LENGTH] - sums[_LENGTH]) + far * np.minimum(lost, n) * share
    )
    least_trace = trace + np.maximum(unseen - lost_unseen, 0.0) - 2 * error

    out.rows, out.one = n, unit / whole_norm
    out.most_shift = (
        shift * 1.01 + error * _ROUNDING * 100 * whole[_ONE] + far * np.minimum(lost, n)
    ) * unit
    out.least_trace, out.most_trace = (
        np.maximum(least_trace, 0.0) * unit,
        (trace + unseen + error) * unit,
    )
    out.least_norm, out.most_norm = np.maximum(norm - error, 0.0) * unit, most_norm * unit
    out.least_cubes, out.least_top = cubes * unit * unit * unit, top * unit
    out.most_diagonal = spread * spread * unit * unit
