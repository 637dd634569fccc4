"""‖FᵀG‖² for a tile of pairs, from features rounded to 16-bit integers.

Integers multiply half again as fast as single precision, and their sums are exact. Each stretch of
up to 1,024 rows of a feature is scaled to one length, so no dot product can overflow, and
rounding moves the feature by at most ERROR of its length.
"""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.workers import spans
from ..jit.compiler import Indices, Matrix, ShortStack, kernel
from ..jit.simd import SHORT_LANES, aligned_zeros, round_up, set_short_dots

_DEPTH, _LENGTH = 1024, 32000.0
ERROR = 0.5 * math.sqrt(_DEPTH) / _LENGTH
BLOCK_FEATURES = 96  # a side, which keeps both in the second-level cache


class Codes(NamedTuple):
    values: ShortStack  # [stretch, feature, row]
    scales: Matrix  # [stretch, feature]


def stretches(rows: int) -> list[slice]:
    return spans(rows, round_up(-(-rows // -(-rows // _DEPTH)), SHORT_LANES))


def empty_codes(rows: int, features: int) -> Codes:
    cuts = stretches(rows)
    shape = len(cuts), max(features, 1), round_up(cuts[0].stop, SHORT_LANES)
    return Codes(aligned_zeros(shape, np.int16), np.zeros(shape[:2]))


def store(codes: Codes, stretch: int, first: int, features: Matrix) -> None:
    """Round `features` [feature, row] into place. This overwrites them."""
    count, rows = features.shape
    scales = np.sqrt(np.einsum("ij,ij->i", features, features)) / _LENGTH
    codes.scales[stretch, first : first + count] = scales
    features *= 1 / np.maximum(scales, 1e-300)[:, None]
    codes.values[stretch, first : first + count, :rows] = np.rint(features, out=features)


@kernel
def add_squared_products(
    a: Codes,
    a_features: Indices,
    a_owners: Indices,
    b: Codes,
    b_features: Indices,
    b_owners: Indices,
    out: Matrix,
) -> None:
    """Add the square of each listed pair of features' product to `out` at their owners."""
    products = np.empty((a_features.size + 3, BLOCK_FEATURES), np.float64)
    dots = np.empty(8, np.float64)
    a_last, b_last = a_features.size - 1, b_features.size - 1
    for left in range(0, b_features.size, BLOCK_FEATURES):
        width = min(BLOCK_FEATURES, b_features.size - left)
        for stretch in range(len(a.values)):
            a_values, a_scales = a.values[stretch], a.scales[stretch]
            b_values, b_scales = b.values[stretch], b.scales[stretch]
            for i in range(0, a_features.size, 4):
                down = (
                    a_features[i],
                    a_features[min(i + 1, a_last)],
                    a_features[min(i + 2, a_last)],
                    a_features[min(i + 3, a_last)],
                )
                for j in range(0, width, 2):
                    across = (b_features[left + j], b_features[min(left + j + 1, b_last)])
                    set_short_dots(dots, (a_values, b_values), down, across)
                    for k in range(8):
                        scale = (
                            a_scales[np.uint64(down[k // 2])] * b_scales[np.uint64(across[k % 2])]
                        )
                        at = np.uint64(i + k // 2), np.uint64(j + k % 2)
                        products[at] = dots[k] * scale + (products[at] if stretch else 0.0)
        for i in range(a_features.size):
            line = out[a_owners[i]]
            for j in range(width):
                line[np.uint64(b_owners[left + j])] += products[i, j] * products[i, j]
