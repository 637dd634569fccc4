"""Products of all features of many scalars, each in the least floating-point precision it needs.

Feature i of x and feature j of y add at most λᵢμⱼ to <A, B>, and both fall geometrically. So a
small corner of the pairs (i, j) needs double precision, a staircase around it needs single, and the
rest adds nothing.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...runtime.workers import Workers, spans
from ..batch import Batch
from ..devices.device import Array, Device
from ..jit.compiler import Indices, Matrix
from ..variable import LINEAR

DEPTH = 1024  # rows multiplied at once
_FEATURES = 6400  # a side, or half as many if the products must be kept between chunks of rows
BAND_FEATURES = 160  # in one product, for BLAS to reach its speed
_SINGLE_ERROR = 5e-7  # of a squared product in single precision

Keyed = Iterator[tuple[Any, Any]]  # products, each with a key that says what it is


def cut_by_rank(batch: Batch, device: Device) -> list[Indices]:
    """The variables with the most large features come first."""
    ranks = batch.maps.ranks.clip(1)
    order = np.argsort(-np.log(_shares(batch).clip(1e-12)).sum(axis=1), kind="stable")
    room, cuts, start, widest = _FEATURES * device.widening // (1 + (batch.rows > DEPTH)), [], 0, 0
    parts = -(-int(ranks.sum()) // room)
    for stop, rank in enumerate(ranks[order].tolist()):
        widest = max(widest, rank)
        if (stop - start) * parts >= batch.size or (stop - start) * widest > 1.5 * room:
            cuts.append(start := stop)
            widest = rank
    return np.split(order, cuts)


def _shares(batch: Batch) -> Matrix:
    """Return each eigenvalue over ‖A₀‖."""
    return np.asarray(batch.maps.eigenvalues / batch.summaries["norm"].clip(1e-100)[:, None])


class Sheets:
    """The features of a batch as [feature, variable, row], scaled so that each ‖A₀‖ is near 1."""

    def __init__(self, batch: Batch, device: Device) -> None:
        self.batch, self.device, self.rank = batch, device, max(int(batch.maps.ranks.max()), 1)
        # [feature, v]: the largest share among the variables from v on
        self._later_shares = np.maximum.accumulate(_shares(batch)[::-1, : self.rank])[::-1].T
        self.shares = self._later_shares[:, 0]
        self.bands = spans(self.rank, -(-BAND_FEATURES * device.widening // batch.size))
        # Single precision has little range.
        self._factors = np.ldexp(1.0, -np.frexp(batch.summaries["norm"])[1] // 2)
        self.units = self._factors**-2
        self._kept: tuple[Array, Array] | None = None

    def needing(self, band: slice, least: float) -> slice:
        """Return the first variables, beyond which a band's shares are all under `least`."""
        is_whole = band.stop > band.start + 1  # a part of it would not be contiguous
        return slice(None if is_whole else np.count_nonzero(self._later_shares[band.start] > least))

    def make(self, rows: slice) -> tuple[Array, Array]:
        """Return the features in double and in single precision."""
        if self._kept:
            return self._kept
        batch, values = self.batch, self.batch.read(rows)
        if batch.form.code == LINEAR:
            double = values[None]
        else:
            double = batch.maps.stacked_features(values, batch.summaries, self.rank)
        double = self.device.put(double)
        double *= self._factors[:, None]
        made = double, double.astype(np.float32)
        self._kept = made if batch.rows <= DEPTH else None
        return made


def is_single(share: float, tolerance: float) -> bool:
    return bool(share * _SINGLE_ERROR < tolerance)


def feature_products(x: Sheets, a: Any, y: Sheets, b: Any, tolerance: float) -> Keyed:
    """Yield FᵀG as [i, x, j, y], for bands of features and the variables that need them.

    `a` and `b` are what the sides have made. If they are one, only j ≥ i is yielded.
    """
    for place, down in enumerate(x.bands):
        for across in y.bands[place if x is y else 0 :]:
            shares = float(x.shares[down.start]), float(y.shares[across.start])
            if shares[0] * shares[1] > tolerance:
                xs = x.needing(down, tolerance / shares[1])
                ys = y.needing(across, tolerance / shares[0])
                kind = is_single(shares[0] * shares[1], tolerance)
                yield (down, xs, across, ys), multiply(a[kind][down, xs], b[kind][across, ys])


def multiply(a: Any, b: Any) -> Any:
    """Sum over the last axis of both."""
    product = a.reshape(-1, a.shape[-1]) @ b.reshape(-1, b.shape[-1]).T
    return product.reshape(a.shape[:-1] + b.shape[:-1])


def over_all_rows(rows: int, products: Callable[[slice], Keyed], workers: Workers) -> Keyed:
    """Add up the `products` of each chunk of rows."""

    def checked(rows: slice, workers: Workers) -> Keyed:
        for product in products(rows):
            workers.check()
            yield product

    def add_up(parts: Iterator[Any]) -> Any:
        totals = [(key, product.astype(np.float64)) for key, product in next(parts)]
        for part in parts:
            for (_, total), (_, product) in zip(totals, part, strict=True):
                total += product
        return totals

    chunks = spans(rows, DEPTH)
    if len(chunks) == 1:
        return checked(chunks[0], workers)
    runs = [chunks[span] for span in spans(len(chunks), 16)]
    totals: list[Any] = add_up(workers.map(lambda run, w: add_up(checked(c, w) for c in run), runs))
    return iter(totals)


def complete_terms(
    x: Sheets, y: Sheets, tolerance: float, with_diagonals: bool, workers: Workers
) -> list[Matrix]:
    """Return <A, B>, and if asked diag A₀ · diag B₀."""

    def diagonal(side: Sheets, features: Array) -> Any:
        mean = side.batch.summaries["trace"] / side.units / side.batch.rows
        return np.einsum("kvr,kvr->vr", features, features) - mean[:, None]

    def products(rows: slice) -> Keyed:
        a = x.make(rows)
        b = a if x is y else y.make(rows)
        yield from feature_products(x, a, y, b, tolerance)
        if with_diagonals:
            yield None, multiply(diagonal(x, a[0]), diagonal(y, b[0]))

    terms = x.device.zeros((1 + with_diagonals, x.batch.size, y.batch.size))
    for place, product in over_all_rows(x.batch.rows, products, workers):
        if place:
            add_term(terms[0], place, np.square(product, out=product), x is y)
        else:
            terms[1] = product
    return list(np.asarray(terms) * np.outer(x.units, y.units))


def add_term(out: Array, place: Any, values: Any, is_symmetric: bool) -> None:
    """Add up over their features the `values` at one `place` of `feature_products`."""
    down, xs, across, ys = place
    is_one = len(values) == values.shape[2] == 1
    summed = values[0, :, 0] if is_one else values.sum(axis=(0, 2), dtype=float)
    out[xs, ys] += summed
    if is_symmetric and down != across:
        out[ys, xs] += summed.T
