"""<A₀, B₀> for every pair of two batches, within TOLERANCE of ‖A₀‖‖B₀‖."""

import itertools
import math

import numpy as np

from ...runtime.workers import Workers, spans
from ..batch import Batch
from ..devices.device import Array, Device
from ..features.maps import Accuracy
from ..jit.compiler import Indices
from .instructions import COMMON_LEVELS
from .multiply import Terms
from .rounding import Rounding
from .staircase import Spectra, cutoff_for, reach_above

TOLERANCE = 1e-4
ACCURACY = Accuracy(1e-5)
_OMITTED = 8e-5  # the most that omitted terms can add
_FINE = 2e-4  # a term whose aᵢbⱼ is over this times √rows takes 16 bits
_RUN = 192  # variables of like spectra, which share a staircase
# Every processor rounds alike, and so gives the same matrix. Without the dither, equal values would
# share one rounding error, which would not average out.
_ROUNDING = Rounding(COMMON_LEVELS, np.random.default_rng(0).uniform(-0.499, 0.499, (7, 1021)))


def cross_matrix(x: Batch, y: Batch, is_symmetric: bool, device: Device, workers: Workers) -> Array:
    """The omitted terms are replaced by their mean under independence."""
    sides = [Spectra.of(side, 1 / side.summaries["norm"].clip(1e-100)) for side in (x, y)]
    least_fine = _FINE * math.sqrt(x.rows)
    # Only the first few features are ever in a fine term.
    depths = [np.count_nonzero(side.eigenvalues.max(axis=0) > least_fine / 2) for side in sides]
    firsts = [
        s._replace(ranks=s.ranks.clip(0, depth)) for s, depth in zip(sides, depths, strict=True)
    ]
    rounded = {
        bits: [side.rounded(bits, workers, _ROUNDING) for side in both]
        for bits, both in ((8, sides), (16, firsts))
    }
    downs, acrosses = (_runs(side, _RUN * device.widening) for side in sides)
    cross = device.zeros((x.size, y.size), np.float32)
    for (p, down), (q, across) in itertools.product(enumerate(downs), enumerate(acrosses)):
        if is_symmetric and q < p:
            continue
        a, b = sides[0].eigenvalues[down], sides[1].eigenvalues[across]
        largest, is_half = (a.max(axis=0), b.max(axis=0)), is_symmetric and p == q
        coarse = reach_above(*largest, cutoff_for(*largest, _OMITTED))
        fine = np.minimum(reach_above(*largest, least_fine), coarse).clip(0, depths[0])
        fine[depths[1] :] = 0
        sums = device.zeros((len(down), len(across)), np.float32)
        for bits, terms in ((8, Terms(fine, coarse)), (16, Terms(0 * fine, fine))):
            left, right = rounded[bits]
            device.add_tile(left.take(down), right.take(across), terms, is_half, sums, workers)
        leading = np.pad(a.cumsum(axis=1), ((0, 0), (1, 0)))
        sums -= device.put(leading[:, coarse]) @ (b.T / (x.rows - 1))
        if is_half:
            sums = np.triu(sums, 1) + np.triu(sums, 1).T
            sums[np.diag_indices(len(sums))] = 1.0
        cross[np.ix_(down, across)] = sums
        if is_symmetric:
            cross[np.ix_(across, down)] = sums.T
    return cross * (device.put(x.summaries["norm"][:, None]) * y.summaries["norm"])


def _runs(side: Spectra, length: int) -> list[Indices]:
    order = np.argsort(np.log(side.eigenvalues.clip(1e-7)).sum(axis=1), kind="stable")
    return [order[span] for span in spans(len(order), length)]
