"""The terms of all pairs of two batches with missing values, as matrix products.

Features are 0 where a value is missing, and each variable's mask is one more feature. On the n
rows that a pair shares, x's features sum to s and y's to t, and the centred product is
FᵀG − stᵀ/n.
"""

from typing import Any

import numpy as np

from ...runtime.workers import Workers
from ..devices.device import Array
from ..jit.compiler import Matrix
from .sheets import Keyed, Sheets, add_term, feature_products, is_single, multiply, over_all_rows

MIRROR = [0, 1, 2, 4, 3, 6, 5]  # which term each becomes when x and y change places


def terms_on_shared_rows(
    x: Sheets, y: Sheets, tolerance: float, with_diagonals: bool, workers: Workers
) -> list[Matrix]:
    """Return n, <A, B>, diag A · diag B if asked, tr A, tr B, ‖A‖² and ‖B‖², on the shared rows."""
    sides = x, y

    def products(rows: slice) -> Keyed:
        made = x.make(rows), y.make(rows)
        masks = [x.device.put(1.0 - np.isnan(side.batch.read(rows))) for side in sides]
        lengths = [np.einsum("kvr,kvr->vr", double, double) for double, _ in made]
        yield ("rows",), multiply(*masks)
        for at in range(2):
            yield ("sums", at), multiply(made[at][0], masks[1 - at])
            yield ("lengths", at), multiply(lengths[at], masks[1 - at])
            yield from _second_moments(sides[at], made[at], masks[1 - at], at, tolerance)
            if with_diagonals:
                yield ("weighted", at), multiply(made[at][0], lengths[1 - at])
        if with_diagonals:
            yield ("diagonals",), multiply(*lengths)
        for bands, product in feature_products(x, made[0], y, made[1], tolerance):
            yield ("cross", *bands), product

    totals: dict[Any, Any] = {}
    shapes = (x.batch.size, y.batch.size), (y.batch.size, x.batch.size)
    (cross, mixed, diagonals), norms = (
        x.device.zeros((3, *shapes[0])),
        [*map(x.device.zeros, shapes)],
    )
    means: list[Array] = []
    for key, product in over_all_rows(x.batch.rows, products, workers):
        match key:
            case ("moments", at, k, later):
                product = product - totals["sums", at][k] * means[at][later]
                norms[at] += 2 * np.einsum("lxy,lxy->xy", product, product)
                norms[at] -= np.square(product[0]) if later.start == k else 0.0
            case ("cross", down, xs, across, ys):
                s, t = means[0][down, xs, None, ys], means[1][across, ys, xs].transpose(2, 0, 1)
                product = product - totals["rows",][xs, None, ys] * s * t
                if with_diagonals:
                    add_term(mixed, key[1:], s * product * t, x is y)
                add_term(cross, key[1:], np.square(product, out=product), x is y)
            case ("sums", at):
                totals[key] = product
                means.append(product / (totals["rows",].T if at else totals["rows",]).clip(1))
            case _:
                totals[key] = product

    n, units = totals["rows",], (x.units[:, None], y.units)
    shifts = [np.einsum("kxy,kxy->xy", mean, mean) for mean in means]
    lengths = totals["lengths", 0], totals["lengths", 1].T
    a, b = shifts[0], shifts[1].T
    if with_diagonals:  # expand Σ|f − f̄|²|g − ḡ|²
        leans = [np.einsum("kxy,kxy->xy", means[at], totals["weighted", at]) for at in range(2)]
        diagonals = totals["diagonals",] - 2 * (leans[0] + leans[1].T) + 4 * mixed
        diagonals += b * lengths[0] + a * lengths[1] + n * a * b
    terms = [
        n,
        cross * units[0] * units[1],
        diagonals * units[0] * units[1],
        (lengths[0] - n * a) * units[0],
        (lengths[1] - n * b) * units[1],
        norms[0] * units[0] ** 2,
        norms[1].T * units[1] ** 2,
    ]
    return list(map(np.asarray, terms))


def _second_moments(side: Sheets, made: Any, masks: Array, at: int, tolerance: float) -> Keyed:
    """Yield Σ fₖfₗ over each partner's rows, for each k and runs of l from k on."""
    both, step = (masks, masks.astype(np.float32)), side.bands[0].stop
    for k in range(side.rank):
        for start in range(k, side.rank, step):
            if (share := side.shares[k] * side.shares[start]) > tolerance:
                kind, later = is_single(share, tolerance), slice(start, start + step)
                products = made[kind][k] * made[kind][later]
                yield ("moments", at, k, later), multiply(products, both[kind])
