"""<A₀, B₀> for every pair of two batches, within TOLERANCE of ‖A₀‖‖B₀‖."""

import numpy as np

from ...runtime.workers import Workers
from ..batch import Batch
from ..features.maps import Accuracy
from ..jit.compiler import Matrix
from .multiply import Products, Terms
from .staircase import Spectra, cutoff_for, reach_above

TOLERANCE = 1e-4
ACCURACY = Accuracy(1e-5)
_OMITTED = 6e-5  # the most that omitted terms can add
_FINE = 3e-3  # a term with a larger aᵢbⱼ takes 16 bits
# Without it, equal values would share one rounding error, which would not average out.
_DITHER = np.random.default_rng(0).uniform(-0.499, 0.499, (7, 1021))


def cross_matrix(
    x: Batch, y: Batch, is_symmetric: bool, products: Products, workers: Workers
) -> Matrix:
    """The omitted terms are replaced by their mean under independence."""
    sides = [Spectra.of(side, 1 / side.summaries["norm"].clip(1e-100)) for side in (x, y)]
    a, b = (side.eigenvalues for side in sides)
    largest = a.max(axis=0), b.max(axis=0)
    coarse = reach_above(*largest, cutoff_for(*largest, _OMITTED))
    fine = np.minimum(reach_above(*largest, _FINE), coarse)
    sums = np.zeros((x.size, y.size), np.float32)
    for bits, terms in ((8, Terms(fine, coarse)), (16, Terms(0 * fine, fine))):
        left, right = (side.rounded(bits, workers, _DITHER) for side in sides)
        products.add_tile(left, right, terms, is_symmetric, sums, workers)
    leading = np.pad(a.cumsum(axis=1), ((0, 0), (1, 0)))
    cross = sums - leading[:, coarse] @ (b.T / (x.rows - 1))
    cross *= x.summaries["norm"][:, None]
    cross *= y.summaries["norm"]
    if is_symmetric:
        np.fill_diagonal(cross, np.square(x.summaries["norm"]))
    return np.asarray(cross)
